// Hands a block that only moves elements to `copy_strided`:
//
//   p[a, k, v] = w[a * 16 + v, k] if a * 16 + v < 1000 else 0
//
// The box of iterations is halved until every condition is decided within it. Each piece is then
// one copy or one fill. A block that sums products of floats goes to `products_add`, whole.
#include <stdlib.h>

#include "base/integer.h"
#include "ir/arithmetic.h"
#include "ir/block.h"
#include "ir/interpret_machine.h"
#include "ir/polynomial.h"
#include "ir/products.h"

// origin + slopes[0] * loop 0 + ..., measured each time that the nest runs.
typedef struct Affine {
  const Formula *formula;
  int64_t origin, *slopes;
} Affine;

typedef LIST(Affine *) AffineList;

// Elements to copy from or to, or a choice between two sources. NULL stores nothing.
typedef struct Source {
  const Tensor *tensor; // NULL for a constant
  AffineList indices;
  char constant[sizeof(Scalar)];

  const Affine *test; // `then` where this is not negative
  const struct Source *then, *otherwise;
} Source;

typedef struct CopyPlan {
  const Source *target, *source;
  const Source *factor; // if it is not NULL, source * factor is added to the target
  AffineList affines;
} CopyPlan;

typedef struct Matcher {
  Planner *p;
  ExprList variables;
  CopyPlan plan;
  bool refused;
} Matcher;

static Affine *match_affine(Matcher *matcher, const Expr *e) {
  Context *c = matcher->p->m->c;
  matcher->refused |= !expr_is_pure(e);
  FOR_EACH (variable, matcher->variables) {
    const Expr *slope;
    if (!matcher->refused && expr_uses(c, e, variable))
      matcher->refused = !polynomial_linear(c, e, variable, &slope, NULL) ||
                         expr_uses_any(c, slope, matcher->variables);
  }
  if (matcher->refused) return NULL;
  Affine affine = {plan_formula(matcher->p, e), 0, NEW_ARRAY(c, int64_t, matcher->variables.count)};
  PUSH(c, matcher->plan.affines, CLONE(c, &affine));
  return LAST(matcher->plan.affines);
}

static const Source *match_sign(Matcher *matcher, const Expr *e, const Source *then,
                                const Source *otherwise) {
  Source choice = {.test = match_affine(matcher, e), .then = then, .otherwise = otherwise};
  return CLONE(matcher->p->m->c, &choice);
}

static const Source *match_choice(Matcher *matcher, const Expr *e, const Source *then,
                                  const Source *otherwise) {
  Context *c = matcher->p->m->c;
  if (expr_is_constant(e)) return expr_is(e, true) ? then : otherwise;
  if (expr_info(e->kind)->flags & IS_HINT) return match_choice(matcher, e->value, then, otherwise);
  if (e->kind == EXPR_AND)
    return match_choice(matcher, e->left, match_choice(matcher, e->right, then, otherwise),
                        otherwise);
  if (e->kind == EXPR_OR)
    return match_choice(matcher, e->left, then, match_choice(matcher, e->right, then, otherwise));
  if ((e->kind == EXPR_LT || e->kind == EXPR_LE) && e->left->type == DTYPE_INDEX) {
    const Expr *margin = expr_offset(c, expr_sub(c, e->right, e->left), -(e->kind == EXPR_LT));
    return match_sign(matcher, margin, then, otherwise);
  }
  matcher->refused = true;
  return NULL;
}

static const Source *match_source(Matcher *matcher, const Expr *e) {
  Context *c = matcher->p->m->c;
  if (e->kind == EXPR_CONDITIONAL) {
    const Source *then = match_source(matcher, e->then);
    return match_choice(matcher, e->condition, then, match_source(matcher, e->otherwise));
  }
  Source *source = NEW(c, Source);
  if (expr_is_constant(e)) {
    arithmetic_store(e->type, source->constant, 1, &e->constant, 1);
  } else if (e->kind == EXPR_LOAD) {
    source->tensor = plan_tensor(matcher->p, e->buffer);
    FOR_EACH (index, e->indices) PUSH(c, source->indices, match_affine(matcher, index));
  } else {
    matcher->refused = true;
  }
  return source;
}

const CopyPlan *copy_plan(Planner *p, ExprList variables, const Block *block) {
  Context *c = p->m->c;
  StmtList stores = stmts_expand_lets(c, block->body);
  if (stores.count != 1 || stores.items[0]->kind != STMT_STORE) return NULL;
  ExprList axes = block_variables(c, block), bindings = block_bindings(c, block);
  const Expr *target = expr_substitute(c, stores.items[0]->store.target, axes, bindings);
  const Expr *value = expr_substitute(c, stores.items[0]->store.value, axes, bindings);
  if (CONTAINS(expr_find(c, value, EXPR_LOAD), target)) return NULL;

  Matcher matcher = {.p = p, .variables = variables};
  const Source *source = match_source(&matcher, value);
  source = match_choice(&matcher, block->predicate, source, NULL);
  matcher.plan.source = source;
  const Source *destination = match_source(&matcher, target);
  matcher.plan.target = destination;
  return matcher.refused ? NULL : CLONE(c, &matcher.plan);
}

const CopyPlan *products_plan(Planner *p, ExprList variables, const Block *block) {
  Context *c = p->m->c;
  if (block->body.count != 1 || !expr_is(block->predicate, true)) return NULL;
  const Stmt *store = block->body.items[0];
  const Expr *term = store->kind == STMT_STORE ? store_update(store) : NULL;
  if (!term || store->store.value->kind != EXPR_ADD || term->kind != EXPR_MUL ||
      term->type != DTYPE_FLOAT32)
    return NULL;
  ExprList loads = LIST_OF(c, ExprList, store->store.target, term->left, term->right);
  Matcher matcher = {.p = p, .variables = variables};
  const Source **sources[] = {&matcher.plan.target, &matcher.plan.source, &matcher.plan.factor};
  FOR_RANGE (i, COUNT_OF(sources)) {
    if (loads.items[i]->kind != EXPR_LOAD) return NULL;
    *sources[i] =
        match_source(&matcher, expr_substitute(c, loads.items[i], block_variables(c, block),
                                               block_bindings(c, block)));
  }
  return matcher.refused ? NULL : CLONE(c, &matcher.plan);
}

typedef struct Box {
  int rank;
  int64_t begin[MAX_NEST_DEPTH], extents[MAX_NEST_DEPTH];
} Box;

static int64_t affine_at_corner(const Affine *affine, const Box *box) {
  int64_t value = affine->origin;
  FOR_RANGE (i, box->rank) value += affine->slopes[i] * box->begin[i];
  return value;
}

static Interval affine_over(const Affine *affine, const Box *box) {
  int64_t corner = affine_at_corner(affine, box);
  Interval range = {corner, corner};
  FOR_RANGE (i, box->rank) {
    int64_t reach = affine->slopes[i] * (box->extents[i] - 1);
    range.low += integer_min(reach, 0);
    range.high += integer_max(reach, 0);
  }
  return range;
}

// Checks an access over the box, and gives its first element and its stride along each loop.
static char *source_locate(Machine *m, const Source *source, const Box *box, int64_t *strides) {
  const Tensor *tensor = source->tensor;
  int64_t offset = 0;
  FOR_RANGE (axis, source->indices.count) {
    const Affine *index = source->indices.items[axis];
    Interval range = affine_over(index, box);
    tensor_check_index(m, tensor, axis, range.low);
    tensor_check_index(m, tensor, axis, range.high);
    offset += affine_at_corner(index, box) * tensor->strides[axis];
    FOR_RANGE (i, box->rank) strides[i] += index->slopes[i] * tensor->strides[axis];
  }
  return tensor->data + offset * dtype_bytes(tensor->buffer->type);
}

static void copy_piece(Machine *m, const Source *target, const Source *source, const Box *box) {
  int64_t to_strides[MAX_NEST_DEPTH] = {0}, from_strides[MAX_NEST_DEPTH] = {0};
  char *to = source_locate(m, target, box, to_strides);
  const char *from =
      source->tensor ? source_locate(m, source, box, from_strides) : source->constant;
  CopyAxis axes[MAX_NEST_DEPTH];
  FOR_RANGE (i, box->rank) axes[i] = (CopyAxis){box->extents[i], to_strides[i], from_strides[i]};
  copy_strided(to, from, dtype_bytes(target->tensor->buffer->type), axes, box->rank);
}

// The loop that moves `test` the most in one step, among those that still move.
static int steepest_loop(const Affine *test, const Box *box) {
  int best = 0;
  int64_t steepest = 0;
  FOR_RANGE (i, box->rank)
    if (box->extents[i] > 1 && llabs(test->slopes[i]) > steepest) {
      steepest = llabs(test->slopes[i]);
      best = i;
    }
  return best;
}

static void copy_pieces(Machine *m, const Source *target, const Source *source, Box box) {
  while (source && source->test) {
    Interval range = affine_over(source->test, &box);
    if (range.low >= 0 || range.high < 0) {
      source = range.low >= 0 ? source->then : source->otherwise;
      continue;
    }
    int loop = steepest_loop(source->test, &box);
    Box half = box;
    half.extents[loop] /= 2;
    copy_pieces(m, target, source, half);
    box.begin[loop] += half.extents[loop];
    box.extents[loop] -= half.extents[loop];
  }
  if (source) copy_piece(m, target, source, &box);
}

static Strand strand_of(Machine *m, const Source *source, const Box *box) {
  Strand strand = {0};
  strand.first = source_locate(m, source, box, strand.strides);
  return strand;
}

void copy_run(Machine *m, const Nest *nest, const int64_t *extents) {
  Box box = {.rank = nest->levels.count};
  FOR_EACH (affine, nest->copy->affines) affine->origin = formula_integer(m, affine->formula);
  FOR_RANGE (i, box.rank) {
    box.extents[i] = extents[i];
    node_set(nest->levels.items[i].variable, 1, 0);
    FOR_EACH (affine, nest->copy->affines)
      affine->slopes[i] = formula_integer(m, affine->formula) - affine->origin;
    node_set(nest->levels.items[i].variable, 0, 0);
  }
  const CopyPlan *plan = nest->copy;
  context_poll(m->c);
  if (plan->factor)
    products_add(strand_of(m, plan->target, &box), strand_of(m, plan->source, &box),
                 strand_of(m, plan->factor, &box), box.extents, box.rank);
  else
    copy_pieces(m, plan->target, plan->source, box);
}
