// The statements of a loop, over vectors. Linear indices become ramps, a guard that cuts off the
// last lanes becomes partial accesses, and an update of one element combines the lanes first.
#include "loop/widen.h"

#include <stdlib.h>

#include "ir/polynomial.h"
#include "loop/conditions.h"
#include "loop/statements.h"
#include "text/text.h"

typedef struct Widener {
  Context *c;
  const Expr *variable; // the loop's
  int lanes;
  ExprList reads, writes; // of the whole loop
  ExprList varying;       // that variable, and the lets that differ from lane to lane
  const Facts *unguarded; // what holds in every lane
  const Facts *facts;     // what holds in every active lane
  const Expr *active;     // how many lanes are, at least one; NULL if all
  Map *done;              // expressions widened under these
  bool *failed;
} Widener;

static const Expr *give_up(const Widener *w, const Expr *e) {
  *w->failed = true;
  return e->lanes > 1 ? e : expr_splat(w->c, e, w->lanes);
}

static bool varies(const Widener *w, const Expr *e) { return expr_uses_any(w->c, e, w->varying); }

// Writes an index as base + slope * lane, if it is that.
static bool is_linear(const Widener *w, const Expr *index, const Expr **slope, const Expr **base) {
  return index->type == DTYPE_INDEX && polynomial_linear(w->c, index, w->variable, slope, base) &&
         !varies(w, *slope) && !varies(w, *base);
}

static const Expr *widen(const Widener *w, const Expr *e);

// A comparison of linear indices picks a run of lanes, which needs no vector of indices.
static const Expr *compare_by_lane(const Widener *w, const Expr *e) {
  Context *c = w->c;
  const Expr *slope, *base;
  if (!is_linear(w, expr_sub(c, e->left, e->right), &slope, &base)) return NULL;
  Bound bound = condition_bound(c, e, w->variable);
  const Expr *mask = NULL;
  if (bound.limit)
    mask = lanes_below(c, w->facts, bound.limit, w->lanes);
  else if (!condition_excess(c, e) && (expr_is(slope, 1) || expr_is(slope, -1)))
    mask = lane_at(c, w->facts, quote(c, "0 - _1*_2", base, slope), w->lanes);
  return !mask || bound.is_upper || e->kind == EXPR_EQ ? mask : expr_unary(c, EXPR_NOT, mask);
}

static bool is_in_range(Context *c, const Facts *facts, const Expr *load) {
  FOR_RANGE (i, load->indices.count)
    if (!prove(c, facts, expr_within(c, load->indices.items[i], load->buffer->shape.items[i])))
      return false;
  return true;
}

// Whether the lanes that would not have evaluated `e` may do so all the same.
static bool can_speculate(const Widener *w, const Expr *e, ExprList loaded_anyway) {
  if (e->holds & HOLDS_CHECK) return false;
  FOR_EACH (load, expr_find(w->c, e, EXPR_LOAD))
    if (!CONTAINS(loaded_anyway, load) && !is_in_range(w->c, w->facts, load)) return false;
  return true;
}

static const Expr *widen_conditional(const Widener *w, const Expr *e) {
  Context *c = w->c;
  if (!varies(w, e->condition))
    return expr_ternary(c, e->kind, e->condition, widen(w, e->then), widen(w, e->otherwise));
  bool is_eager = !expr_find(c, e->condition, EXPR_CONDITIONAL).count;
  ExprList loaded = is_eager ? expr_find(c, e->condition, EXPR_LOAD) : (ExprList){0};
  if (!can_speculate(w, e->then, loaded) || !can_speculate(w, e->otherwise, loaded))
    return give_up(w, e);
  return expr_ternary(c, EXPR_SELECT, widen(w, e->condition), widen(w, e->then),
                      widen(w, e->otherwise));
}

// An inactive lane reads as 0, which must not reach a divisor.
static bool divides_by_lane(const Widener *w, const Expr *e) {
  bool divides = e->kind == EXPR_DIV || e->kind == EXPR_REM || e->kind == EXPR_FLOOR_DIV ||
                 e->kind == EXPR_FLOOR_MOD;
  return divides && !dtype_is_float(e->type) && varies(w, e->right);
}

static const Expr *in_active_lanes(const Widener *w, const Expr *load, const Expr *vector) {
  if (!w->active) return vector;
  // A register is cheaper to read whole, and the inactive lanes go nowhere.
  bool whole = load->buffer->scope == SCOPE_LOCAL && is_in_range(w->c, w->unguarded, load);
  return whole ? vector : expr_binary(w->c, EXPR_PARTIAL, vector, w->active);
}

// A broadcast that is decided at run time reads either neighbours or one element.
static const Expr *widen_load(const Widener *w, const Expr *load, const Expr *vector) {
  Context *c = w->c;
  const Expr *index = vector->indices.count == 1 ? vector->indices.items[0] : vector;
  if (index->kind != EXPR_RAMP || expr_is_constant(index->stride) ||
      !prove(c, w->facts, expr_within(c, index->stride, expr_index(c, 2))))
    return in_active_lanes(w, load, vector);
  const Expr *run = expr_ramp(c, index->base, expr_index(c, 1), w->lanes);
  const Expr *neighbours = in_active_lanes(w, load, expr_replace(c, vector, index, run));
  return expr_ternary(c, EXPR_CONDITIONAL, expr_eq(c, index->stride, expr_index(c, 1)), neighbours,
                      expr_replace(c, vector, index, index->base));
}

// Words that follow each other are one longer vector.
static const Expr *widen_words(const Widener *w, const Expr *e) {
  Context *c = w->c;
  const Expr *load = e->value, *slope, *base;
  if (load->kind != EXPR_LOAD || load->indices.count != 1) return give_up(w, e);
  const Expr *run = load->indices.items[0];
  if (run->kind != EXPR_RAMP || !expr_is(run->stride, 1) ||
      !is_linear(w, run->base, &slope, &base) || !expr_is(slope, run->lanes))
    return give_up(w, e);
  load = expr_replace(c, load, run, expr_ramp(c, base, run->stride, w->lanes * run->lanes));
  if (w->active) load = expr_binary(c, EXPR_PARTIAL, load, expr_scale(c, w->active, run->lanes));
  return expr_unary(c, EXPR_WORDS, load);
}

static const Expr *widen_varying(const Widener *w, const Expr *e) {
  Context *c = w->c;
  const Expr *slope, *base, *mask;
  if (is_linear(w, e, &slope, &base)) return expr_ramp(c, base, slope, w->lanes);
  if (e->lanes > 1 || e->kind == EXPR_CHECKED || (w->active && divides_by_lane(w, e)))
    return give_up(w, e);
  if (e->kind == EXPR_VARIABLE) return expr_variable(c, e->name, e->type, w->lanes);
  if (e->kind == EXPR_CONDITIONAL) return widen_conditional(w, e);
  if (e->kind == EXPR_WORDS) return widen_words(w, e);
  bool compares = expr_info(e->kind)->flags & IS_COMPARISON && e->left->type == DTYPE_INDEX;
  if (compares && (mask = compare_by_lane(w, e))) return mask;
  if (e->kind != EXPR_LOAD && !(expr_info(e->kind)->flags & IS_ARITHMETIC)) return give_up(w, e);

  ExprList operands = {0};
  FOR_EACH (operand, expr_operands(e)) PUSH(c, operands, widen(w, operand));
  if (*w->failed) return give_up(w, e);
  const Expr *vector = expr_rebuild(c, e, operands);
  return e->kind == EXPR_LOAD ? widen_load(w, e, vector) : vector;
}

static const Expr *widen(const Widener *w, const Expr *e) {
  const Expr *vector = map_get(w->done, e);
  if (vector) return vector;
  if (e->lanes > 1)
    vector = give_up(w, e);
  else
    vector = varies(w, e) ? widen_varying(w, e) : expr_splat(w->c, e, w->lanes);
  map_put(w->c, w->done, e, vector);
  return vector;
}

// Whether the element that one lane writes at `target` is touched at `other` by no other lane.
static bool lanes_stay_apart(const Widener *w, const Expr *target, const Expr *other) {
  Context *c = w->c;
  const Expr *offset = buffer_offset(c, target->buffer, target->indices), *slope, *base;
  if (!is_linear(w, offset, &slope, &base)) return false;
  const Expr *gap = expr_sub(c, buffer_offset(c, other->buffer, other->indices), offset);
  if (expr_is(gap, 0)) return true;
  if (!expr_is_constant(slope) || varies(w, gap)) return false;
  int64_t step = llabs(slope->constant.integer);
  if (expr_is_constant(gap) && step && gap->constant.integer % step) return true;
  return prove(c, w->facts,
               quote(c, "_1 >= _2 or _1 + _2 <= 0", gap, expr_index(c, step * w->lanes)));
}

// Lanes are stored in order, so a target that the loop touches nowhere else may be any.
static bool is_independent(const Widener *w, const Expr *target) {
  FOR_EACH (read, w->reads)
    if (read->buffer == target->buffer && !lanes_stay_apart(w, target, read)) return false;
  FOR_EACH (write, w->writes)
    if (write != target && write->buffer == target->buffer && !lanes_stay_apart(w, target, write))
      return false;
  return true;
}

// For `target = target + term`, or the like with min or max: the term, and the operation.
static const Expr *reduced_term(Context *c, const Stmt *store, ExprKind *kind) {
  const Expr *target = store->store.target, *e = store->store.value;
  *kind = e->kind == EXPR_FMA ? EXPR_ADD : e->kind;
  if (e->kind == EXPR_FMA) return e->addend == target ? expr_mul(c, e->left, e->right) : NULL;
  return *kind == EXPR_ADD || *kind == EXPR_MIN || *kind == EXPR_MAX ? stmt_term(store) : NULL;
}

static const Stmt *widen_reduction(const Widener *w, const Stmt *s) {
  Context *c = w->c;
  ExprKind kind;
  const Expr *target = s->store.target, *term = reduced_term(c, s, &kind);
  const Expr *vector = widen(w, term);
  if (w->active) {
    const Expr *neutral = kind == EXPR_ADD ? expr_number(c, target->type, 0) : target;
    vector = expr_ternary(c, EXPR_SELECT, lanes_below(c, w->facts, w->active, w->lanes), vector,
                          expr_splat(c, neutral, w->lanes));
  }
  ExprKind combiner = kind == EXPR_ADD   ? EXPR_LANE_SUM
                      : kind == EXPR_MIN ? EXPR_LANE_MIN
                                         : EXPR_LANE_MAX;
  return stmt_store(c, target, expr_binary(c, kind, target, expr_unary(c, combiner, vector)));
}

typedef struct Erasure {
  const Stmt *store;
  int count;
} Erasure;

static StmtList keep_only_term(Context *c, const Facts *facts, const Stmt *s, void *data) {
  (void)facts;
  Erasure *erasure = data;
  const Stmt *store = erasure->store;
  if (s->kind != STMT_STORE || s->store.target != store->store.target) return stmt_list(c, s);
  ExprKind kind;
  const Expr *term = erasure->count++ ? NULL : reduced_term(c, s, &kind);
  return stmt_list(c, term ? stmt_let(c, expr_variable(c, "term", term->type, 1), term) : s);
}

// Whether `store` updates one element whose buffer the loop has no other use for.
static bool is_reduction(Context *c, Loop loop, const Stmt *store) {
  StmtList rest = stmts_transform(c, NULL, loop.body, keep_only_term, &(Erasure){store, 0});
  FOR_EACH (access, stmts_find_exprs(c, rest, EXPR_LOAD))
    if (access->buffer == stmt_target(store)->buffer) return false;
  return true;
}

bool cuts_lanes(Context *c, const Expr *condition, const Expr *variable) {
  return condition_bound(c, condition, variable).is_upper;
}

static StmtList widen_list(Widener w, Loop loop, StmtList list);

static StmtList widen_branch(Widener w, Loop loop, const Stmt *s) {
  Context *c = w.c;
  ExprList uniform = {0};
  Widener inner = w;
  FOR_EACH (term, expr_conjuncts(c, s->branch.condition)) {
    const Expr *limit = condition_bound(c, term, w.variable).limit;
    if (!varies(&w, term))
      PUSH(c, uniform, term);
    else if (!s->branch.otherwise.count && cuts_lanes(c, term, w.variable) && !varies(&w, limit))
      inner.active = inner.active ? expr_min(c, inner.active, limit) : limit;
    else
      give_up(&w, term);
  }
  // With no lane active, not even the scalar parts may run.
  if (inner.active != w.active) PUSH(c, uniform, expr_lt(c, expr_index(c, 0), inner.active));
  inner.facts = stmt_facts_inside(c, w.facts, s, 0);
  w.facts = stmt_facts_inside(c, w.facts, s, 1);
  StmtList then = widen_list(inner, loop, s->branch.then);
  StmtList otherwise = widen_list(w, loop, s->branch.otherwise);
  return stmt_list(c, stmt_if(c, expr_all(c, uniform), then, otherwise));
}

static const Stmt *widen_store(const Widener *w, Loop loop, const Stmt *s) {
  const Expr *target = s->store.target;
  if (target->lanes == 1 && !varies(w, target) && is_reduction(w->c, loop, s))
    return widen_reduction(w, s);
  if (varies(w, target) && is_independent(w, stmt_target(s))) {
    const Expr *vector = widen(w, target), *value = widen(w, s->store.value);
    if (w->active && vector->kind == EXPR_LOAD)
      vector = expr_binary(w->c, EXPR_PARTIAL, vector, w->active);
    if (!*w->failed && vector->kind != EXPR_CONDITIONAL) return stmt_store(w->c, vector, value);
  }
  *w->failed = true;
  return s;
}

static StmtList widen_list(Widener w, Loop loop, StmtList list) {
  Context *c = w.c;
  StmtList result = {0};
  w.done = NEW(c, Map);
  FOR_EACH (s, list) {
    switch (s->kind) {
    case STMT_LET:
      if (varies(&w, s->let.value)) {
        PUSH(c, w.varying, s->let.variable);
        s = stmt_let(c, widen(&w, s->let.variable), widen(&w, s->let.value));
      }
      PUSH(c, result, s);
      break;
    case STMT_STORE: PUSH(c, result, widen_store(&w, loop, s)); break;
    case STMT_IF: APPEND(c, result, widen_branch(w, loop, s)); break;
    case STMT_PREFETCH: {
      const Expr *first = expr_replace(c, s->prefetch.target, w.variable, expr_index(c, 0));
      if (!varies(&w, first)) PUSH(c, result, stmt_prefetch(c, first));
      break;
    }
    case STMT_LOOP:
    case STMT_BLOCK:
    case STMT_ALLOCATE:
    case STMT_WHILE:
    case STMT_BREAK:
    case STMT_ATOMIC:
    case STMT_CHECK:
    case STMT_ASSERT:
    case STMT_CALL: *w.failed = true;
    }
  }
  return result;
}

bool widen_loop(Context *c, const Facts *facts, Loop loop, StmtList *result) {
  bool failed = false;
  facts = facts_loop(c, facts, loop.variable, loop.extent);
  Widener w = {.c = c,
               .variable = loop.variable,
               .lanes = (int)loop.extent->constant.integer,
               .reads = stmts_reads(c, loop.body),
               .writes = stmts_writes(c, loop.body),
               .varying = LIST_OF(c, ExprList, loop.variable),
               .unguarded = facts,
               .facts = facts,
               .failed = &failed};
  *result = widen_list(w, loop, loop.body);
  return !failed;
}
