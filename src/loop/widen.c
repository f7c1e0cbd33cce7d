// The statements of a loop, over vectors. A guard that cuts off the last lanes makes stores
// partial, the loop's own scalars become vector variables, and an update of one element combines
// the lanes first.
#include "loop/widen.h"

#include <stdlib.h>

#include "ir/races.h"
#include "ir/sums.h"
#include "loop/conditions.h"
#include "loop/statements.h"
#include "loop/widener.h"
#include "text/text.h"

// Whether the element that one lane writes at `target` is touched at `other` by no other lane.
static bool lanes_stay_apart(const Widener *w, const Expr *target, const Expr *other) {
  Context *c = w->c;
  const Expr *offset = buffer_offset(c, target->buffer, target->indices), *slope, *base;
  if (!lanes_are_linear(w, offset, &slope, &base)) return false;
  const Expr *gap = expr_sub(c, buffer_offset(c, other->buffer, other->indices), offset);
  if (expr_is(gap, 0)) return true;
  if (!expr_is_constant(slope) || lanes_differ(w, gap)) return false;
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

// The slower proof, which also tells the rows of a matrix apart.
static bool is_free_of_races(const Widener *w, Loop loop) {
  loop = loop_without_sums(w->c, loop);
  return !race_find(w->c, w->outside, &loop).first.element;
}

static const Stmt *widen_reduction(const Widener *w, const Stmt *s) {
  Context *c = w->c;
  ExprKind kind;
  const Expr *target = s->store.target, *term = store_summand(c, s, &kind);
  const Expr *vector = widen_expr(w, term);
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
  const Expr *term = erasure->count++ ? NULL : store_summand(c, s, &kind);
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
    if (!lanes_differ(&w, term))
      PUSH(c, uniform, term);
    else if (!s->branch.otherwise.count && cuts_lanes(c, term, w.variable) &&
             !lanes_differ(&w, limit))
      inner.active = inner.active ? expr_min(c, inner.active, limit) : limit;
    else
      widen_give_up(&w, term);
  }
  if (inner.active != w.active) {
    // With no lane active, not even the scalar parts may run.
    PUSH(c, uniform, expr_lt(c, expr_index(c, 0), inner.active));
    inner.outer_scalars = w.scalars.count;
  }
  inner.facts = stmt_facts_inside(c, w.facts, s, 0);
  w.facts = stmt_facts_inside(c, w.facts, s, 1);
  StmtList then = widen_list(inner, loop, s->branch.then);
  StmtList otherwise = widen_list(w, loop, s->branch.otherwise);
  return stmt_list(c, stmt_if(c, expr_all(c, uniform), then, otherwise));
}

static const Stmt *widen_assignment(const Widener *w, const Stmt *s) {
  Context *c = w->c;
  const Expr *variable = widen_expr(w, s->store.target), *value = widen_expr(w, s->store.value);
  if (INDEX_OF(w->scalars, stmt_target(s)->buffer) < w->outer_scalars)
    value = expr_ternary(c, EXPR_SELECT, lanes_below(c, w->facts, w->active, w->lanes), value,
                         variable);
  return *w->failed ? s : stmt_store(c, variable, value);
}

// The lanes go through an inner loop in step, each iteration for all of them at once.
static const Stmt *widen_inner_loop(Widener w, Loop loop, Loop inner) {
  if (lanes_differ(&w, inner.extent) || inner.kind == LOOP_PARALLEL) *w.failed = true;
  w.facts = facts_loop(w.c, w.facts, inner.variable, inner.extent);
  w.unguarded = facts_loop(w.c, w.unguarded, inner.variable, inner.extent);
  return loop_with(w.c, inner, inner.extent, widen_list(w, loop, inner.body));
}

static const Stmt *widen_store(const Widener *w, Loop loop, const Stmt *s) {
  const Expr *target = s->store.target;
  if (CONTAINS(w->scalars, stmt_target(s)->buffer)) return widen_assignment(w, s);
  if (target->lanes == 1 && !lanes_differ(w, target) && is_reduction(w->c, loop, s))
    return widen_reduction(w, s);
  if (lanes_differ(w, target) && (is_independent(w, stmt_target(s)) || is_free_of_races(w, loop))) {
    const Expr *vector = widen_expr(w, target), *value = widen_expr(w, s->store.value);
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
    if (*w.failed) break;
    switch (s->kind) {
    case STMT_LET:
      if (lanes_differ(&w, s->let.value)) {
        PUSH(c, w.varying, s->let.variable);
        s = stmt_let(c, widen_expr(&w, s->let.variable), widen_expr(&w, s->let.value));
      }
      PUSH(c, result, s);
      break;
    case STMT_STORE: PUSH(c, result, widen_store(&w, loop, s)); break;
    case STMT_IF: APPEND(c, result, widen_branch(w, loop, s)); break;
    case STMT_PREFETCH: {
      const Expr *first = expr_replace(c, s->prefetch.target, w.variable, expr_index(c, 0));
      if (!lanes_differ(&w, first)) PUSH(c, result, stmt_prefetch(c, first));
      break;
    }
    case STMT_LOOP: PUSH(c, result, widen_inner_loop(w, loop, s->loop)); break;
    case STMT_ALLOCATE:
      *w.failed |= !buffer_is_scalar(s->allocate.buffer) || s->allocate.address;
      PUSH(c, w.scalars, s->allocate.buffer);
      PUSH(c, result, stmt_allocate(c, widen_scalar(&w, s->allocate.buffer), NULL));
      break;
    case STMT_CHECK:
      *w.failed |= lanes_differ(&w, s->check.value) && s->check.value->holds & HOLDS_CHECK;
      if (s->check.value->holds & HOLDS_CHECK) PUSH(c, result, s);
      break;
    case STMT_BLOCK:
    case STMT_WHILE:
    case STMT_BREAK:
    case STMT_BARRIER:
    case STMT_SHUFFLE:
    case STMT_INSTRUCTION:
    case STMT_ATOMIC:
    case STMT_ASSERT:
    case STMT_CALL: *w.failed = true;
    }
  }
  return result;
}

bool widen_loop(Context *c, const Facts *facts, Loop loop, StmtList *result) {
  bool failed = false;
  const Facts *outside = facts;
  facts = facts_loop(c, facts, loop.variable, loop.extent);
  Widener w = {.c = c,
               .variable = loop.variable,
               .lanes = (int)loop.extent->constant.integer,
               .reads = stmts_reads(c, loop.body),
               .writes = stmts_writes(c, loop.body),
               .varying = LIST_OF(c, ExprList, loop.variable),
               .outside = outside,
               .unguarded = facts,
               .facts = facts,
               .failed = &failed};
  *result = widen_list(w, loop, loop.body);
  // `is_independent` compares accesses within one iteration of any inner loop, and no further.
  bool has_inner_loop = stmts_find(c, loop.body, STMT_LOOP).count;
  return !failed && (!has_inner_loop || is_free_of_races(&w, loop));
}
