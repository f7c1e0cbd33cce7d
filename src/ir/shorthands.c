// Expressions that many passes need, made with the constructors.
#include <math.h>

#include "ir/walk.h"

const Expr *combiner_identity(Context *c, ExprKind combiner, DType type) {
  if (combiner == EXPR_ADD || combiner == EXPR_MUL)
    return expr_integer(c, type, combiner == EXPR_MUL);
  if (type == DTYPE_BOOL) return expr_bool(c, combiner == EXPR_MIN);
  // A cast to an integer type saturates.
  return expr_number(c, type, combiner == EXPR_MIN ? INFINITY : -INFINITY);
}

const Expr *expr_offset(Context *c, const Expr *e, int64_t addend) {
  return expr_add(c, e, expr_index(c, addend));
}

const Expr *expr_scale(Context *c, const Expr *e, int64_t factor) {
  return expr_mul(c, e, expr_index(c, factor));
}

const Expr *expr_ceil_div(Context *c, const Expr *dividend, const Expr *divisor) {
  return expr_floor_div(c, expr_add(c, dividend, expr_offset(c, divisor, -1)), divisor);
}

const Expr *expr_product(Context *c, ExprList factors) {
  const Expr *product = expr_index(c, 1);
  FOR_EACH (factor, factors) product = expr_mul(c, product, factor);
  return product;
}

const Expr *expr_within(Context *c, const Expr *index, const Expr *extent) {
  return expr_and(c, expr_le(c, expr_index(c, 0), index), expr_lt(c, index, extent));
}

ExprList expr_conjuncts(Context *c, const Expr *condition) {
  ExprList terms = {0};
  if (condition->kind == EXPR_AND) {
    terms = expr_conjuncts(c, condition->left);
    condition = condition->right;
  }
  if (!expr_is(condition, true)) PUSH_UNIQUE(c, terms, condition);
  return terms;
}

const Expr *expr_all(Context *c, ExprList conditions) {
  const Expr *all = expr_bool(c, true);
  FOR_EACH (condition, conditions) all = expr_and(c, all, condition);
  return all;
}

const Expr *condition_without(Context *c, const Expr *condition, ExprList variables) {
  ExprList kept = {0};
  FOR_EACH (term, expr_conjuncts(c, condition))
    if (!expr_uses_any(c, term, variables)) PUSH(c, kept, term);
  return expr_all(c, kept);
}

static const Expr *note_wild_float(Context *c, const Expr *e, void *found) {
  (void)c;
  static const ExprKind tame[] = {EXPR_LOAD, EXPR_CAST,   EXPR_ADD,        EXPR_SUB,
                                  EXPR_MUL,  EXPR_NEG,    EXPR_ABS,        EXPR_MIN,
                                  EXPR_MAX,  EXPR_SELECT, EXPR_CONDITIONAL};
  bool finite = !dtype_is_float(e->type) || (expr_is_constant(e) && isfinite(e->constant.real)) ||
                (e->kind == EXPR_DIV && expr_is_constant(e->right) && !expr_is(e->right, 0));
  FOR_RANGE (i, COUNT_OF(tame)) finite = finite || e->kind == tame[i];
  if (!finite) *(bool *)found = true;
  return e;
}

bool expr_stays_finite(Context *c, const Expr *e) {
  bool found = false;
  expr_transform(c, e, note_wild_float, &found);
  return !found;
}
