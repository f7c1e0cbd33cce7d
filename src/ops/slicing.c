// Operators that cut tensors, join them, or give them a border.
#include <inttypes.h>

#include "base/integer.h"
#include "ops/axes.h"

static Tensor cut(Definition *d, Tensor x, int axis, const Expr *start, const Expr *size) {
  return tensor_along(d, x, axis, size, expr_add(d->c, start, place(d, axis)));
}

// The axes that the lists of a call are about: `axes`, or else the first `count`.
static ExprList listed_axes(Definition *d, Tensor x, int count) {
  if (call_has(d, "axes")) return call_any_axes(d, "axes", rank(x));
  ExprList axes = {0};
  FOR_EACH (axis, axes_normalise(d, "axes", axes_between(d->c, 0, count), rank(x)))
    PUSH(d->c, axes, expr_index(d->c, axis));
  return axes;
}

static ExprList zeros_for(Context *c, Tensor x) {
  return exprs_repeat(c, expr_index(c, 0), rank(x));
}

// A start or an end, counted from the front and clamped. "To the end" is any huge number.
static const Expr *slice_bound(Definition *d, const Expr *element, const Expr *size,
                               const Expr *low, const Expr *high) {
  Context *c = d->c;
  const Expr *bound = low;
  int64_t constant = expr_is_constant(element) ? element->constant.integer : 0;
  if (constant >= LARGEST_SIZE) return high;
  if (constant > -LARGEST_SIZE)
    bound = quote(c, "max(select(_1 < 0, _1 + _2, _1), _3)", known_size(d, element), size, low);
  return simplify(c, d->facts, expr_min(c, simplify(c, d->facts, bound), high));
}

// The positions that a slice takes along each axis that it lists.
typedef struct Strides {
  ExprList starts, steps, counts;
} Strides;

// A step past the axis's size takes one element, as does a step of that size.
static const Expr *slice_step(Definition *d, const Expr *element, const Expr *size) {
  Context *c = d->c;
  const Expr *step = known_size(d, element);
  require(d, quote(c, "_1 != 0", step), "'steps' holds {}; a step must be positive or negative",
          step);
  if (!expr_is_constant(step)) return quote(c, "min(max(_1, -_2 - 1), _2 + 1)", step, size);
  return expr_index(c,
                    integer_min(integer_max(step->constant.integer, -LARGEST_SIZE), LARGEST_SIZE));
}

static void add_stride(Definition *d, Strides *strides, const Expr *size, const Expr *start,
                       const Expr *end, const Expr *given_step) {
  Context *c = d->c;
  const Expr *step = slice_step(d, given_step, size);
  const Expr *back = simplify(c, d->facts, quote(c, "index(_1 < 0)", known_size(d, given_step)));
  const Expr *last = expr_sub(c, size, back);
  start = slice_bound(d, start, size, expr_index(c, 0), last);
  end = slice_bound(d, end, size, expr_scale(c, back, -1), last);
  const Expr *distance = quote(c, "max(select(_3 > 0, _1 - _2, _2 - _1), 0)", start, end, back);
  distance = simplify(c, d->facts, distance);
  bool huge = expr_is(step, LARGEST_SIZE) || expr_is(step, -LARGEST_SIZE);
  PUSH(c, strides->starts, start);
  PUSH(c, strides->steps, huge ? expr_index(c, 0) : step);
  PUSH(c, strides->counts,
       huge ? quote(c, "min(_1, 1)", distance)
            : expr_ceil_div(c, distance, quote(c, "max(abs(_1), 1)", step)));
}

static void slice(Definition *d) {
  Context *c = d->c;
  Tensor x = call_tensor(d, "x");
  ExprList starts = call_bounds(d, "starts");
  ExprList ends = call_bounds(d, "ends");
  ExprList axes = listed_axes(d, x, starts.count);
  ExprList steps = call_has(d, "steps")
                       ? call_bounds(d, "steps")
                       : exprs_repeat(c, expr_integer(c, DTYPE_INT64, 1), starts.count);
  require_length(d, "ends", ends.count, starts.count);
  require_length(d, "axes", axes.count, starts.count);
  require_length(d, "steps", steps.count, starts.count);
  IntegerList fixed;
  bool plain = axes_are_fixed(c, exprs_join(c, axes, steps), &fixed);
  Strides listed = {0};
  FOR_RANGE (i, starts.count)
    add_stride(d, &listed, shape_extent(c, x.shape, axes.items[i]), starts.items[i], ends.items[i],
               steps.items[i]);
  ExprList at = axes_spread(c, axes, listed.starts, zeros_for(c, x));
  steps = axes_spread(c, axes, listed.steps, exprs_repeat(c, expr_index(c, 1), rank(x)));
  FOR_RANGE (axis, rank(x))
    at.items[axis] = quote(c, "_1 + _2 * _3", at.items[axis], place(d, axis), steps.items[axis]);
  ExprList shape = axes_spread(c, axes, listed.counts, x.shape);
  call_yield(d, tensor_view(d, x, plain ? shape : call_name_shape(d, shape), at));
}

// From opset 18 the last part may be smaller.
static ExprList equal_parts(Definition *d, const Expr *size) {
  Context *c = d->c;
  const Expr *count = expr_index(c, d->result_count);
  if (call_has(d, "num_outputs") && call_integer(d, "num_outputs") != d->result_count)
    invalid(d, "'num_outputs' is %" PRId64 "; it must be the number of outputs, %d",
            call_integer(d, "num_outputs"), d->result_count);
  if (d->op->since < 18) {
    require(d, quote(c, "_1 % _2 == 0", size, count),
            "the axis has size {}; it must be a multiple of the {} outputs", size, count);
    return exprs_repeat(c, expr_floor_div(c, size, count), d->result_count);
  }
  ExprList parts = exprs_repeat(c, expr_ceil_div(c, size, count), d->result_count);
  LAST(parts) = quote(c, "_1 - _2 * (_3 - 1)", size, LAST(parts), count);
  require(d, quote(c, "_1 >= 0", LAST(parts)),
          "the axis has size {}, which is too small for {} parts of which only the last is smaller",
          size, count);
  return parts;
}

static void split(Definition *d) {
  Context *c = d->c;
  Tensor x = call_tensor(d, "x");
  int axis = call_axis(d, "axis", rank(x));
  ExprList parts = call_shape(d, "split"), starts = LIST_OF(c, ExprList, expr_index(c, 0));
  if (parts.count) require_length(d, "split", parts.count, d->result_count);
  bool listed = parts.count;
  if (!listed) parts = equal_parts(d, extent(x, axis));
  FOR_EACH (part, parts) PUSH(c, starts, expr_add(c, LAST(starts), part));
  if (listed)
    require(d, expr_eq(c, LAST(starts), extent(x, axis)),
            "'split' adds up to {}; it must be the size of the axis, {}", LAST(starts),
            extent(x, axis));
  FOR_RANGE (i, parts.count)
    call_yield(d, tensor_store(d, format(c, "part%d", i),
                               cut(d, x, axis, starts.items[i], parts.items[i])));
}

static void concat(Definition *d) {
  Context *c = d->c;
  TensorList parts = call_tensors(d);
  ExprList shape = LIST_COPY(c, parts.items[0].shape);
  int axis = call_axis(d, "axis", shape.count);
  FOR_RANGE (i, parts.count) {
    const char *what = format(c, "input %d", i);
    require_rank(d, what, parts.items[i], shape.count, shape.count);
    FOR_RANGE (other, shape.count)
      if (other != axis)
        shape.items[other] = require_extent(d, what, parts.items[i], other, shape.items[other]);
  }
  parts.items[0].shape = shape;
  call_yield(d, tensor_concatenate(d, parts, axis));
}

// Cuts off what negative widths stand for, and leaves the widths of the border.
static Tensor crop(Definition *d, Tensor x, ExprList before, ExprList after) {
  Context *c = d->c;
  FOR_RANGE (axis, rank(x)) {
    const Expr *lost_before = simplify(c, d->facts, quote(c, "max(-_1, 0)", before.items[axis]));
    const Expr *lost_after = simplify(c, d->facts, quote(c, "max(-_1, 0)", after.items[axis]));
    const Expr *lost = expr_add(c, lost_before, lost_after), *size = extent(x, axis);
    require(d, expr_le(c, lost, size),
            format(c, "'pads' removes {} elements from axis %d, which has only {}", axis), lost,
            size);
    x = cut(d, x, axis, lost_before, expr_sub(c, size, lost));
    before.items[axis] = expr_add(c, before.items[axis], lost_before);
    after.items[axis] = expr_add(c, after.items[axis], lost_after);
  }
  return x;
}

// A border that repeats the tensor's own elements.
static Tensor extend_axis(Definition *d, Tensor x, int axis, const Expr *before,
                          const Expr *after) {
  Context *c = d->c;
  const Expr *size = extent(x, axis), *added = expr_add(c, before, after);
  if (expr_is(added, 0)) return x;
  require(d, quote(c, "_1 > 0 or _2 == 0", size, added),
          format(c, "axis %d has size {}; it must not be empty to be padded in this mode", axis),
          size);
  const Expr *index = expr_sub(c, place(d, axis), before), *last = expr_offset(c, size, -1);
  if (call_string_is(d, "mode", "edge")) {
    index = quote(c, "min(max(_1, 0), _2)", index, last);
  } else if (call_string_is(d, "mode", "wrap")) {
    index = expr_floor_mod(c, index, size);
  } else {
    bool once = prove(c, d->facts, quote(c, "_1 <= _3 and _2 <= _3", before, after, last));
    index = once ? quote(c, "max(_1, -_1)", index) : quote(c, "_1 % max(2 * _2, 1)", index, last);
    index = quote(c, "min(_1, 2 * _2 - _1)", index, last);
  }
  return tensor_along(d, x, axis, expr_add(c, size, added), index);
}

static void pad(Definition *d) {
  Context *c = d->c;
  Tensor x = call_tensor(d, "x");
  ExprList axes = listed_axes(d, x, rank(x));
  ExprList pads = call_sizes(d, "pads");
  require_length(d, "pads", pads.count, 2 * axes.count);
  ExprList before = axes_spread(c, axes, SLICE(pads, 0, axes.count), zeros_for(c, x));
  ExprList after = axes_spread(c, axes, SLICE(pads, axes.count, pads.count), zeros_for(c, x));
  ExprList shape = {0};
  FOR_RANGE (axis, rank(x))
    PUSH(c, shape,
         quote(c, "_1 + _2 + _3", before.items[axis], extent(x, axis), after.items[axis]));
  IntegerList fixed;
  if (!axes_are_fixed(c, axes, &fixed)) {
    ExprList named = call_name_sizes(d, exprs_join(c, exprs_join(c, shape, before), after));
    shape = SLICE(named, 0, rank(x));
    before = SLICE(named, rank(x), 2 * rank(x));
    after = SLICE(named, 2 * rank(x), named.count);
  }
  FOR_EACH (size, shape)
    require(d, quote(c, "_1 >= 0", size),
            "'pads' leaves an axis of size {}; it must leave at least 0", size);
  require_countable(d, shape);
  if (call_string_is(d, "mode", "constant")) {
    x = tensor_pad(d, x, before, after, call_scalar(d, "value", x.value->type));
  } else {
    x = crop(d, x, before, after);
    FOR_RANGE (axis, rank(x)) x = extend_axis(d, x, axis, before.items[axis], after.items[axis]);
  }
  call_yield(d, tensor_of(shape, x.value));
}

static void center_crop_pad(Definition *d) {
  Context *c = d->c;
  Tensor x = call_tensor(d, "x");
  ExprList axes = listed_axes(d, x, rank(x));
  ExprList sizes = call_shape(d, "shape"), before = {0}, after = {0};
  require_length(d, "shape", sizes.count, axes.count);
  sizes = axes_spread(c, axes, sizes, x.shape);
  require_countable(d, sizes);
  FOR_EACH (size, sizes) {
    const Expr *added = expr_sub(c, size, extent(x, before.count));
    PUSH(c, before, quote(c, "max(_1, 0) // 2 - max(-_1, 0) // 2", added));
    PUSH(c, after, expr_sub(c, added, LAST(before)));
  }
  call_yield(d, tensor_pad(d, x, before, after, expr_integer(c, x.value->type, 0)));
}

#define PAD_MODE "mode='constant'|'reflect'|'edge'"

// clang-format off
const Operator slicing_operators[] = {
  {"Slice",  1,  "x, *, starts: ints, ends: ints, axes: ints=None",          .build = slice},
  {"Slice",  10, "x, starts: integer, ends: integer, axes: integer=None, steps: integer=None, *, " NAMED,
   .build = slice},
  {"Split",  2,  "x, *, axis=0, split: ints=None",                           .build = split},
  {"Split",  13, "x, split: integer=None, *, axis=0",                        .build = split},
  {"Split",  18, "x, split: integer=None, *, axis=0, num_outputs: int=None", .build = split},
  {"Concat", 4,  "*x, axis: int",                                            .build = concat},
  {"Pad",    2,  "x: real, *, pads: ints, value=0.0, " PAD_MODE,             .build = pad},
  {"Pad",    11, "x, pads: integer, value=None, *, " PAD_MODE,               .build = pad},
  {"Pad",    18, "x, pads: integer, value=None, axes: integer=None, *, " NAMED ", " PAD_MODE,
   .build = pad},
  {"Pad",    19, "x, pads: integer, value=None, axes: integer=None, *, " NAMED ", " PAD_MODE "|'wrap'",
   .build = pad},
  {"CenterCropPad", 18, "x, shape: integer, *, axes: ints=None", .build = center_crop_pad},
  {0},
};
// clang-format on
