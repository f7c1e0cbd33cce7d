// Extents as choices by axes that are known only at run time.
#include "ops/axes.h"

bool axes_are_fixed(Context *c, ExprList axes, IntegerList *fixed) {
  *fixed = (IntegerList){0};
  FOR_EACH (axis, axes) {
    if (!expr_is_constant(axis)) return false;
    PUSH(c, *fixed, axis->constant.integer);
  }
  return true;
}

ExprList call_any_axes(Definition *d, const char *name, int axis_count) {
  Context *c = d->c;
  ExprList given = {0}, axes = {0};
  FOR_EACH (element, call_elements(d, name)) PUSH(c, given, known_size(d, element));
  IntegerList fixed;
  if (axes_are_fixed(c, given, &fixed)) {
    FOR_EACH (axis, axes_normalise(d, name, fixed, axis_count)) PUSH(c, axes, expr_index(c, axis));
    return axes;
  }
  if (given.count > axis_count)
    invalid(d, "'%s' has %d values, but there are only %d axes", name, given.count, axis_count);
  const Expr *count = expr_index(c, axis_count);
  FOR_EACH (axis, given) {
    require(d, quote(c, "-_2 <= _1 and _1 < _2", axis, count),
            format(c, "'%s' names axis {}; it must be from %d to %d", name, -axis_count,
                   axis_count - 1),
            axis);
    const Expr *normal = expr_floor_mod(c, axis, count);
    FOR_EACH (earlier, axes)
      require(d, quote(c, "_1 != _2", normal, earlier), format(c, "'%s' names axis {} twice", name),
              normal);
    PUSH(c, axes, normal);
  }
  return axes;
}

const Expr *call_any_axis(Definition *d, const char *name, int axis_count) {
  ExprList axes = call_any_axes(d, name, axis_count);
  require_length(d, name, axes.count, 1);
  EXPECT(d->c, axes.count);
  return axes.items[0];
}

const Expr *axes_include(Context *c, ExprList axes, int axis) {
  const Expr *included = expr_bool(c, false);
  FOR_EACH (named, axes) included = expr_or(c, included, expr_eq(c, named, expr_index(c, axis)));
  return included;
}

ExprList axes_spread(Context *c, ExprList axes, ExprList values, ExprList otherwise) {
  ExprList spread = LIST_COPY(c, otherwise);
  FOR_RANGE (axis, spread.count)
    FOR_RANGE (i, axes.count)
      spread.items[axis] = quote(c, "select(_1 == _2, _3, _4)", axes.items[i], expr_index(c, axis),
                                 values.items[i], spread.items[axis]);
  return spread;
}

const Expr *shape_extent(Context *c, ExprList shape, const Expr *axis) {
  EXPECT(c, shape.count > 0);
  const Expr *size = LAST(shape);
  for (int i = shape.count - 2; i >= 0; i--)
    size = quote(c, "select(_1 <= _2, _3, _4)", axis, expr_index(c, i), shape.items[i], size);
  return size;
}

ExprList shape_with(Definition *d, ExprList shape, const Expr *axis, const Expr *size) {
  return axes_spread(d->c, LIST_OF(d->c, ExprList, axis), LIST_OF(d->c, ExprList, size), shape);
}

ExprList shape_around(Definition *d, ExprList shape, const Expr *axis) {
  Context *c = d->c;
  ExprList outer = {0}, inner = {0};
  FOR_RANGE (i, shape.count) {
    PUSH(c, outer, shape_count(d, SLICE(shape, 0, i)));
    PUSH(c, inner, shape_count(d, SLICE(shape, i + 1, shape.count)));
  }
  return LIST_OF(c, ExprList, shape_extent(c, outer, axis), shape_extent(c, shape, axis),
                 shape_extent(c, inner, axis));
}

// How many of `axes` come before `axis`.
static const Expr *axes_before(Context *c, ExprList axes, int axis) {
  const Expr *count = expr_index(c, 0);
  FOR_EACH (named, axes) count = quote(c, "_1 + index(_2 < _3)", count, named, expr_index(c, axis));
  return count;
}

ExprList shape_drop_axes(Context *c, ExprList shape, ExprList axes) {
  ExprList kept = {0};
  FOR_RANGE (position, shape.count - axes.count) {
    // It is the first axis up to which no more are dropped than it has moved.
    const Expr *size = shape.items[position + axes.count];
    for (int moved = axes.count - 1; moved >= 0; moved--)
      size = quote(c, "select(_1 <= _2, _3, _4)", axes_before(c, axes, position + moved + 1),
                   expr_index(c, moved), shape.items[position + moved], size);
    PUSH(c, kept, size);
  }
  return kept;
}

ExprList shape_insert_axes(Context *c, ExprList shape, ExprList axes) {
  ExprList wider = {0};
  FOR_RANGE (position, shape.count + axes.count) {
    const Expr *size = expr_index(c, 1);
    int first = position > axes.count ? position - axes.count : 0;
    int end = position < shape.count ? position + 1 : shape.count;
    if (first < end) {
      const Expr *source =
          expr_sub(c, expr_index(c, position - first), axes_before(c, axes, position));
      size = quote(c, "select(_1, 1, _2)", axes_include(c, axes, position),
                   shape_extent(c, SLICE(shape, first, end), source));
    }
    PUSH(c, wider, size);
  }
  return wider;
}
