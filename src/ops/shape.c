// Operators that rearrange elements: each is a single load.
#include <inttypes.h>

#include "ir/polynomial.h"
#include "ops/definition.h"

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
  require(
      d, quote(c, "_2 > 0 and _1 % _2 == 0", total, rest),
      "the input has {} elements; they must be a multiple of the {} that 'shape' gives beside -1",
      shape_count(d, input), shape_count(d, others));
  return expr_floor_div(c, total, rest);
}

// Without `allowzero`, a 0 stands for the input's size on that axis. A symbolic size is taken as it
// is, and so may be 0 only where both readings agree.
static const Expr *target_size(Definition *d, Tensor x, int axis, const Expr *size) {
  Context *c = d->c;
  require(d, quote(c, "_1 >= 0", size), "'shape' holds {}; it must not be negative, but for one -1",
          size);
  if (call_integer(d, "allowzero")) return size;
  if (expr_is(size, 0) && axis >= rank(x))
    invalid(d, "'shape' copies axis %d with a 0, but the input has rank %d", axis, rank(x));
  if (expr_is(size, 0)) return extent(x, axis);
  if (axis < rank(x) && size != extent(x, axis))
    require(d, quote(c, "_1 > 0 or _2 == 0", size, extent(x, axis)),
            "a size in 'shape' is {}, which would copy the input's {}; it must be positive", size,
            extent(x, axis));
  return size;
}

static void reshape(Definition *d) {
  Context *c = d->c;
  Tensor x = call_tensor(d, "x");
  ExprList shape = call_sizes(d, "shape");
  int open = INDEX_OF(shape, expr_index(c, -1));
  FOR_RANGE (axis, shape.count)
    shape.items[axis] =
        axis == open ? expr_index(c, 1) : target_size(d, x, axis, shape.items[axis]);
  if (open >= 0) {
    shape.items[open] = remaining_size(d, x.shape, shape);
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

static void squeeze(Definition *d) {
  Context *c = d->c;
  Tensor x = call_tensor(d, "x");
  IntegerList axes = call_axes(d, "axes", rank(x));
  FOR_EACH (axis, axes) require_extent(d, "x", x, (int)axis, expr_index(c, 1));
  bool automatic = !axes.count;
  for (int axis = 0; automatic && axis < rank(x); axis++) {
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
  call_yield(d, tensor_drop_axes(d, x, axes));
}

static void unsqueeze(Definition *d) {
  Tensor x = call_tensor(d, "x");
  IntegerList axes = call_integers(d, "axes");
  call_yield(d, tensor_insert_axes(d, x, axes_normalise(d, "axes", axes, rank(x) + axes.count)));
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
  call_yield(d, tensor_stretch(d, x, shape_broadcast(d, x.shape, call_shape(d, "shape"))));
}

static void tile(Definition *d) {
  Context *c = d->c;
  Tensor x = call_tensor(d, "x");
  ExprList repeats = call_shape(d, "repeats");
  require_length(d, "repeats", repeats.count, rank(x));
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
  {"Reshape",      5,  "x, shape: integer",                      .build = reshape},
  {"Reshape",      14, "x, shape: integer, *, allowzero=0",      .build = reshape},
  {"Flatten",      1,  "x, *, axis=1",                           .build = flatten},
  {"Squeeze",      1,  "x, *, axes: ints=None",                  .build = squeeze},
  {"Squeeze",      13, "x, axes: integer=None",                  .build = squeeze},
  {"Unsqueeze",    1,  "x, *, axes: ints",                       .build = unsqueeze},
  {"Unsqueeze",    13, "x, axes: integer",                       .build = unsqueeze},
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
