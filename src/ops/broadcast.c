// Broadcasting over symbolic sizes. A size that may be 1 at run time must then stretch, which costs
// an index multiplied by 0 or 1; so first we try to show that it is 1 only when its partner is.
#include "base/integer.h"
#include "ops/definition.h"

// Whether `size` is 1 only if `other` is too, so that it never has to stretch.
static bool is_rigid(Definition *d, const Expr *size, const Expr *other) {
  Context *c = d->c;
  if (size == other || expr_is(other, 1)) return true;
  if (expr_is_constant(size)) return !expr_is(size, 1);
  if (size->kind == EXPR_BROADCAST)
    return is_rigid(d, size->left, other) || is_rigid(d, size->right, other);
  if ((size->kind == EXPR_MIN || size->kind == EXPR_MAX) && is_rigid(d, size->left, other) &&
      is_rigid(d, size->right, other))
    return true;
  const Expr *one = expr_index(c, 1);
  if (prove(c, d->facts, expr_binary(c, EXPR_NE, size, one))) return true;
  return prove_equal(c, d->facts, size, other) ||
         prove_equal(c, facts_assume(c, d->facts, expr_eq(c, size, one)), other, one);
}

// Whether `size` came from broadcasting `part` already.
static bool includes(const Expr *size, const Expr *part) {
  if (size == part || expr_is(part, 1)) return true;
  return size->kind == EXPR_BROADCAST &&
         (includes(size->left, part) || includes(size->right, part));
}

static const Expr *size_broadcast(Definition *d, const Expr *a, const Expr *b, Message message) {
  Context *c = d->c;
  bool a_rigid = is_rigid(d, a, b), b_rigid = is_rigid(d, b, a);
  if (a_rigid && b_rigid) return require_equal(d, a, b, message);
  if (a_rigid || b_rigid) {
    const Expr *rigid = a_rigid ? a : b, *loose = a_rigid ? b : a;
    require_that(d, quote(c, "_1 == _2 or _1 == 1", loose, rigid), message);
    return rigid;
  }
  require_that(d, quote(c, "_1 == _2 or _1 == 1 or _2 == 1", a, b), message);
  return expr_binary(c, EXPR_BROADCAST, a, b);
}

// "[{}, {}]"
static const char *shape_pattern(Context *c, ExprList shape) {
  StringList gaps = {0};
  FOR_RANGE (i, shape.count) PUSH(c, gaps, "{}");
  return format(c, "[%s]", join(c, gaps, ", "));
}

// The extent of the axis that is `back` from the last, which is 1 where there is none.
static const Expr *extent_from_back(Context *c, ExprList shape, int back) {
  return back < shape.count ? shape.items[shape.count - 1 - back] : expr_index(c, 1);
}

ExprList shape_broadcast(Definition *d, ExprList a, ExprList b) {
  Context *c = d->c;
  ExprList shape = {0};
  for (int back = (int)integer_max(a.count, b.count) - 1; back >= 0; back--) {
    const Expr *left = extent_from_back(c, a, back), *right = extent_from_back(c, b, back);
    if (includes(left, right) || includes(right, left)) {
      PUSH(c, shape, includes(left, right) ? left : right);
      continue;
    }
    const char *text = format(c,
                              "the shapes %s and %s do not broadcast: {} and {} must be equal, "
                              "or one of them 1",
                              shape_pattern(c, a), shape_pattern(c, b));
    ExprList values = exprs_join(c, exprs_join(c, a, b), LIST_OF(c, ExprList, left, right));
    PUSH(c, shape, size_broadcast(d, left, right, (Message){text, values}));
  }
  return shape;
}

Tensor tensor_stretch(Definition *d, Tensor t, ExprList shape) {
  Context *c = d->c;
  if (LISTS_EQUAL(t.shape, shape)) return t;
  int added = shape.count - rank(t);
  ExprList at = places(d, added, shape.count);
  FOR_RANGE (axis, rank(t)) {
    if (is_rigid(d, extent(t, axis), shape.items[added + axis])) continue;
    const Expr *moves = expr_binary(c, EXPR_NE, extent(t, axis), expr_index(c, 1));
    at.items[axis] = expr_mul(c, at.items[axis], expr_cast(c, DTYPE_INDEX, moves));
  }
  return tensor_view(d, t, shape, at);
}

Tensor tensor_fit(Definition *d, const char *what, Tensor t, ExprList shape) {
  Context *c = d->c;
  require_rank(d, what, t, 0, shape.count);
  FOR_RANGE (axis, rank(t)) {
    const Expr *size = extent(t, axis), *target = shape.items[shape.count - rank(t) + axis];
    if (includes(target, size)) continue;
    const char *text = format(c, "axis %d of '%s' has size {}; it must be {} or 1", axis, what);
    require(d, quote(c, "_1 == _2 or _1 == 1", size, target), text, size, target);
  }
  return tensor_stretch(d, t, shape);
}
