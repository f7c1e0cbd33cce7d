// Operators that rearrange elements: each is a single load.
#include <inttypes.h>

#include "ir/polynomial.h"
#include "ir/walk.h"
#include "ops/axes.h"

#define NO_MULTIPLE                                                                                \
  "the input has {} elements; they must be a multiple of the {} that 'shape' gives beside -1"

// The size that `-1` stands for, given the others.
static const Expr *remaining_size(Definition *d, ExprList input, ExprList others) {
  Context *c = d->c;
  // Sums such as `past + seq` cancel only while they are still factors.
  ExprList dividend = LIST_COPY(c, input), divisor = {0};
  FOR_EACH (size, others) {
    int same = expr_is(size, 0) ? -1 : INDEX_OF(dividend, size);
    if (same >= 0)
      dividend.items[same] = expr_index(c, 1);
    else
      PUSH(c, divisor, size);
  }
  const Expr *total = shape_count(d, dividend), *rest = shape_count(d, divisor), *quotient, *left;
  if (expr_is(rest, 0))
    invalid(d, "'shape' holds both -1 and a size of 0, which leaves the -1 open");
  polynomial_divide(c, total, rest, &quotient, &left);
  if (expr_is(left, 0)) return quotient;
  require(d, quote(c, "_2 > 0 and _1 % _2 == 0", total, rest), NO_MULTIPLE, shape_count(d, input),
          shape_count(d, others));
  return expr_floor_div(c, total, rest);
}

static bool follows_from(Definition *d, const Expr *size, ExprList shape) {
  FOR_EACH (variable, expr_find(d->c, size, EXPR_VARIABLE)) {
    bool shared = false;
    FOR_EACH (own, shape) shared |= expr_uses(d->c, own, variable);
    if (!shared) return false;
  }
  return true;
}

// Without `allowzero`, a 0 stands for the input's size on that axis. A size that is worked out from
// the input's own is taken as it is, so that later shapes stay simple; it may then be 0 only where
// both readings agree.
static const Expr *target_size(Definition *d, Tensor x, int axis, const Expr *size) {
  Context *c = d->c;
  if (call_integer(d, "allowzero")) return size;
  if (axis >= rank(x)) {
    if (expr_is(size, 0) || !follows_from(d, size, x.shape))
      require(
          d, quote(c, "_1 != 0", size),
          format(c, "'shape' copies axis %d with a {}, but the input has rank %d", axis, rank(x)),
          size);
    return size;
  }
  if (expr_is(size, 0) || !follows_from(d, size, x.shape))
    return simplify(c, d->facts, quote(c, "select(_1 == 0, _2, _1)", size, extent(x, axis)));
  if (size != extent(x, axis))
    require(d, quote(c, "_1 > 0 or _2 == 0", size, extent(x, axis)),
            "a size in 'shape' is {}, which would copy the input's {}; it must be positive", size,
            extent(x, axis));
  return size;
}

// The sizes in 'shape', with 1 for the -1. Sets `open[axis]` to the condition that it is there.
static ExprList target_shape(Definition *d, Tensor x, ExprList *open) {
  Context *c = d->c;
  ExprList shape = call_sizes(d, "shape");
  bool placed = CONTAINS(shape, expr_index(c, -1));
  const Expr *count = expr_index(c, 0);
  FOR_RANGE (axis, shape.count) {
    const Expr *size = shape.items[axis];
    bool may_open = expr_is(size, -1) || (!placed && !follows_from(d, size, x.shape));
    require(d, expr_le(c, expr_index(c, may_open ? -1 : 0), size),
            "'shape' holds {}; it must not be negative, but for one -1", size);
    PUSH(c, *open, simplify(c, d->facts, quote(c, "_1 < 0", size)));
    count = quote(c, "_1 + index(_2)", count, LAST(*open));
    size = expr_is(size, -1) ? size : target_size(d, x, axis, size);
    shape.items[axis] = quote(c, "select(_1, 1, _2)", LAST(*open), size);
  }
  require(d, quote(c, "_1 <= 1", count),
          "'shape' holds -1 {} times; it must not be negative, but for one -1", count);
  return shape;
}

// For a -1 that may be anywhere, or nowhere.
static ExprList fill_open_size(Definition *d, Tensor x, ExprList shape, ExprList open) {
  Context *c = d->c;
  const Expr *total = shape_count(d, x.shape), *rest = shape_count(d, shape);
  const Expr *any = expr_bool(c, false);
  FOR_EACH (condition, open) any = expr_or(c, any, condition);
  require(d, quote(c, "_1 or _2 == _3", any, total, rest),
          "the input has {} elements; 'shape' holds {}", total, rest);
  require(d, quote(c, "not _1 or _3 > 0 and _2 % max(_3, 1) == 0", any, total, rest), NO_MULTIPLE,
          total, rest);
  FOR_RANGE (axis, shape.count)
    shape.items[axis] = quote(c, "select(_1, _2 // max(_3, 1), _4)", open.items[axis], total, rest,
                              shape.items[axis]);
  return shape;
}

static void reshape(Definition *d) {
  Context *c = d->c;
  Tensor x = call_tensor(d, "x");
  ExprList open = {0}, shape = target_shape(d, x, &open);
  require_countable(d, shape);
  int placed = INDEX_OF(open, expr_bool(c, true));
  if (placed >= 0) {
    shape.items[placed] = remaining_size(d, x.shape, shape);
  } else if (!LISTS_EQUAL(open, exprs_repeat(c, expr_bool(c, false), open.count))) {
    shape = call_name_shape(d, fill_open_size(d, x, shape, open));
  } else {
    const Expr *before = shape_count(d, x.shape), *after = shape_count(d, shape);
    require_equal(d, before, after,
                  (Message){"the input has {} elements; 'shape' holds {}",
                            LIST_OF(c, ExprList, before, after)});
  }
  call_yield(d, tensor_reshape(d, x, shape));
}

static void flatten(Definition *d) {
  Tensor x = call_tensor(d, "x");
  int64_t axis = call_integer(d, "axis");
  if (axis < -rank(x) || axis > rank(x))
    invalid(d, "'axis' is %" PRId64 "; it must be from %d to %d", axis, -rank(x), rank(x));
  int cut = (int)(axis < 0 ? axis + rank(x) : axis);
  const Expr *rows = shape_count(d, SLICE(x.shape, 0, cut));
  const Expr *columns = shape_count(d, SLICE(x.shape, cut, rank(x)));
  call_yield(d, tensor_reshape(d, x, LIST_OF(d->c, ExprList, rows, columns)));
}

// The axes of extent 1. No other may turn out to be one.
static IntegerList unit_axes(Definition *d, Tensor x) {
  Context *c = d->c;
  IntegerList axes = {0};
  FOR_RANGE (axis, rank(x)) {
    if (expr_is(extent(x, axis), 1))
      PUSH(c, axes, axis);
    else
      require(d, quote(c, "_1 != 1", extent(x, axis)),
              format(c,
                     "axis %d has size {}, which would change the result's rank; give 'axes', "
                     "or compile for that size",
                     axis),
              extent(x, axis));
  }
  return axes;
}

static void squeeze(Definition *d) {
  Context *c = d->c;
  Tensor x = call_tensor(d, "x");
  ExprList axes = call_any_axes(d, "axes", rank(x));
  FOR_EACH (axis, axes) {
    const Expr *size = shape_extent(c, x.shape, axis);
    require(d, quote(c, "_1 == 1", size), "axis {} of 'x' has size {}; it must be 1", axis, size);
  }
  IntegerList fixed;
  if (axes_are_fixed(c, axes, &fixed))
    call_yield(d, tensor_drop_axes(d, x, fixed.count ? fixed : unit_axes(d, x)));
  else
    call_yield(d, tensor_reshape(d, x, call_name_shape(d, shape_drop_axes(c, x.shape, axes))));
}

static void unsqueeze(Definition *d) {
  Tensor x = call_tensor(d, "x");
  ExprList axes = call_any_axes(d, "axes", rank(x) + call_elements(d, "axes").count);
  IntegerList fixed;
  if (axes_are_fixed(d->c, axes, &fixed))
    call_yield(d, tensor_insert_axes(d, x, fixed));
  else
    call_yield(d, tensor_reshape(d, x, call_name_shape(d, shape_insert_axes(d->c, x.shape, axes))));
}

static void transpose(Definition *d) {
  Tensor x = call_tensor(d, "x");
  IntegerList order = call_axes(d, "perm", rank(x));
  if (!order.count)
    FOR_RANGE (i, rank(x)) PUSH(d->c, order, rank(x) - 1 - i);
  require_length(d, "perm", order.count, rank(x));
  call_yield(d, tensor_transpose(d, x, order));
}

static void expand(Definition *d) {
  Tensor x = call_tensor(d, "x");
  ExprList shape = shape_broadcast(d, x.shape, call_shape(d, "shape"));
  require_countable(d, shape);
  call_yield(d, tensor_stretch(d, x, shape));
}

static void tile(Definition *d) {
  Context *c = d->c;
  Tensor x = call_tensor(d, "x");
  ExprList repeats = call_shape(d, "repeats");
  require_length(d, "repeats", repeats.count, rank(x));
  require_countable(d, exprs_join(c, x.shape, repeats));
  FOR_RANGE (axis, rank(x)) {
    if (expr_is(repeats.items[axis], 1)) continue;
    const Expr *size = shape_count(d, LIST_OF(c, ExprList, extent(x, axis), repeats.items[axis]));
    x = tensor_along(d, x, axis, size, expr_floor_mod(c, place(d, axis), extent(x, axis)));
  }
  call_yield(d, x);
}

static const Expr *divide_axis(Definition *d, Tensor x, int axis, const Expr *divisor) {
  require(d, quote(d->c, "_1 % _2 == 0", extent(x, axis), divisor),
          format(d->c, "axis %d has size {}; it must be a multiple of {}", axis), extent(x, axis),
          divisor);
  return expr_floor_div(d->c, extent(x, axis), divisor);
}

static const Expr *block_size(Definition *d, Tensor x) {
  require_rank(d, "x", x, 4, 4);
  int64_t size = call_integer(d, "blocksize");
  if (size < 1 || size > UINT16_MAX)
    invalid(d, "'blocksize' is %" PRId64 "; it must be from 1 to %d", size, UINT16_MAX);
  return expr_index(d->c, size);
}

static void depth_to_space(Definition *d) {
  Context *c = d->c;
  Tensor x = call_tensor(d, "x");
  const Expr *size = block_size(d, x), *area = expr_mul(c, size, size);
  const Expr *depth = divide_axis(d, x, 1, area), *row = place(d, 2), *column = place(d, 3);
  const Expr *cell = quote(c, "_1 % _3 * _3 + _2 % _3", row, column, size);
  const Expr *channel = call_string_is(d, "mode", "CRD")
                            ? quote(c, "_1 * _2 + _3", place(d, 1), area, cell)
                            : quote(c, "_1 * _2 + _3", cell, depth, place(d, 1));
  ExprList shape = LIST_OF(c, ExprList, extent(x, 0), depth, expr_mul(c, extent(x, 2), size),
                           expr_mul(c, extent(x, 3), size));
  ExprList at = LIST_OF(c, ExprList, place(d, 0), channel, expr_floor_div(c, row, size),
                        expr_floor_div(c, column, size));
  call_yield(d, tensor_view(d, x, shape, at));
}

static void space_to_depth(Definition *d) {
  Context *c = d->c;
  Tensor x = call_tensor(d, "x");
  const Expr *size = block_size(d, x), *area = expr_mul(c, size, size), *depth = extent(x, 1);
  const Expr *height = divide_axis(d, x, 2, size);
  const Expr *width = divide_axis(d, x, 3, size);
  bool cells_inside = call_string_is(d, "mode", "CRD");
  const Expr *outer = expr_floor_div(c, place(d, 1), cells_inside ? area : depth);
  const Expr *inner = expr_floor_mod(c, place(d, 1), cells_inside ? area : depth);
  const Expr *cell = cells_inside ? inner : outer;
  ExprList shape = LIST_OF(c, ExprList, extent(x, 0), expr_mul(c, depth, area), height, width);
  ExprList at = LIST_OF(c, ExprList, place(d, 0), cells_inside ? outer : inner,
                        quote(c, "_1 * _3 + _2 // _3", place(d, 2), cell, size),
                        quote(c, "_1 * _3 + _2 % _3", place(d, 3), cell, size));
  call_yield(d, tensor_view(d, x, shape, at));
}

// clang-format off
const Operator shape_operators[] = {
  {"Reshape",      5,  "x, shape: integer, *, " NAMED,           .build = reshape},
  {"Reshape",      14, "x, shape: integer, *, allowzero=0, " NAMED, .build = reshape},
  {"Flatten",      1,  "x, *, axis=1",                           .build = flatten},
  {"Squeeze",      1,  "x, *, axes: ints=None",                  .build = squeeze},
  {"Squeeze",      13, "x, axes: integer=None, *, " NAMED,       .build = squeeze},
  {"Unsqueeze",    1,  "x, *, axes: ints",                       .build = unsqueeze},
  {"Unsqueeze",    13, "x, axes: integer, *, " NAMED,            .build = unsqueeze},
  {"Transpose",    1,  "x, *, perm: ints=None",                  .build = transpose},
  {"Expand",       8,  "x, shape: integer",                      .build = expand},
  {"Tile",         6,  "x, repeats: integer",                    .build = tile},
  {"DepthToSpace", 1,  "x, *, blocksize: int",                   .build = depth_to_space},
  {"DepthToSpace", 11, "x, *, blocksize: int, mode='DCR'|'CRD'", .build = depth_to_space},
  {"SpaceToDepth", 1,  "x, *, blocksize: int",                   .build = space_to_depth},
  {"SpaceToDepth", 28, "x, *, blocksize: int, mode='DCR'|'CRD'", .build = space_to_depth},
  {0},
};
// clang-format on
