// Conditions on indices, as bounds of loops and as tests of whole tiles.
#include "loop/conditions.h"

#include "ir/polynomial.h"
#include "text/text.h"

const Expr *drop_hint(Context *c, const Expr *e, void *unused) {
  (void)c, (void)unused;
  return expr_info(e->kind)->flags & IS_HINT ? e->value : e;
}

static bool compares_indices(const Expr *e) {
  return expr_info(e->kind)->flags & IS_COMPARISON && e->left->type == DTYPE_INDEX && e->lanes == 1;
}

const Expr *condition_excess(Context *c, const Expr *condition) {
  if (condition->kind == EXPR_LIKELY) return condition_excess(c, condition->value);
  if (condition->kind == EXPR_NOT) {
    const Expr *opposite = condition_excess(c, condition->value);
    return opposite ? expr_offset(c, expr_scale(c, opposite, -1), -1) : NULL;
  }
  bool strict = condition->kind == EXPR_LT;
  if (!compares_indices(condition) || !(strict || condition->kind == EXPR_LE)) return NULL;
  return expr_offset(c, expr_sub(c, condition->left, condition->right), strict ? 0 : -1);
}

Bound condition_bound(Context *c, const Expr *condition, const Expr *variable) {
  const Expr *excess = expr_is_pure(condition) ? condition_excess(c, condition) : NULL, *slope,
             *rest;
  if (!excess || !polynomial_linear(c, excess, variable, &slope, &rest)) return (Bound){0};
  if (!expr_is_constant(slope) || expr_is(slope, 0)) return (Bound){0};
  if (slope->constant.integer > 0)
    return (Bound){expr_ceil_div(c, expr_scale(c, rest, -1), slope), true};
  return (Bound){expr_offset(c, expr_floor_div(c, rest, expr_scale(c, slope, -1)), 1), false};
}

const Expr *condition_throughout(Context *c, const Facts *facts, const Expr *condition, bool truth,
                                 ExprList variables, ExprList extents) {
  if (!expr_is_pure(condition)) return expr_bool(c, false);
  if (!expr_uses_any(c, condition, variables))
    return truth ? condition : expr_unary(c, EXPR_NOT, condition);
  if (condition->kind == EXPR_NOT)
    return condition_throughout(c, facts, condition->value, !truth, variables, extents);
  if (condition->kind == EXPR_AND || condition->kind == EXPR_OR) {
    const Expr *left = condition_throughout(c, facts, condition->left, truth, variables, extents);
    const Expr *right = condition_throughout(c, facts, condition->right, truth, variables, extents);
    return expr_binary(c, (condition->kind == EXPR_AND) == truth ? EXPR_AND : EXPR_OR, left, right);
  }
  if (!compares_indices(condition)) return expr_bool(c, false);

  const Expr *excess = condition_excess(c, condition);
  const Expr *difference = excess ? excess : expr_sub(c, condition->left, condition->right);
  Range range = range_over(c, facts, difference, variables, extents);
  if (!range.low || !range.high) return expr_bool(c, false);
  if (excess) return truth ? quote(c, "_1 < 0", range.high) : quote(c, "0 <= _1", range.low);
  if ((condition->kind == EXPR_EQ) == truth)
    return quote(c, "0 <= _1 and _2 <= 0", range.low, range.high);
  return quote(c, "0 < _1 or _2 < 0", range.low, range.high);
}

static const Expr *compare_lanes(Context *c, const Facts *facts, ExprKind kind, const Expr *number,
                                 int lanes) {
  const Expr *ramp = expr_ramp(c, expr_index(c, 0), expr_index(c, 1), lanes);
  number = simplify(c, facts, quote(c, "max(min(_1, _2), -1)", number, expr_index(c, lanes)));
  return expr_binary(c, kind, expr_cast(c, DTYPE_INT32, ramp), expr_cast(c, DTYPE_INT32, number));
}

const Expr *lanes_below(Context *c, const Facts *facts, const Expr *count, int lanes) {
  return compare_lanes(c, facts, EXPR_LT, count, lanes);
}

const Expr *lane_at(Context *c, const Facts *facts, const Expr *lane, int lanes) {
  return compare_lanes(c, facts, EXPR_EQ, lane, lanes);
}
