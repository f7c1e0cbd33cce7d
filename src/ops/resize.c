// Resampling, one axis after another. The taps are written out, but an axis that is smoothed as it
// shrinks sums over a table of weights, whose width follows from the scale.
#include "ops/resize.h"
#include "ops/widening.h"

static const Expr *read_clamped(Definition *d, Tensor x, Stretch s, const Expr *index) {
  index = quote(d->c, "min(max(_1, 0), _2 - 1)", index, s.input);
  return tensor_along(d, x, s.axis, s.output, index).value;
}

// A table with `value` for each position along the result's axis, read at that axis's placeholder.
static const Expr *tabulate(Definition *d, const char *name, Stretch s, const Expr *value) {
  Tensor table = tensor_store(d, name, tensor_of(LIST_OF(d->c, ExprList, s.output), value));
  return tensor_at(d, table, places(d, s.axis, s.axis + 1));
}

// Before opset 11 the rounding was unspecified; runtimes round up when they shrink.
static const Expr *rounds_up(Definition *d, Stretch s) {
  if (d->op->since >= 11) return expr_bool(d->c, call_string_is(d, "nearest_mode", "ceil"));
  return simplify(d->c, d->facts, expr_lt(d->c, s.scale.numerator, s.scale.denominator));
}

static const Expr *nearest_index(Definition *d, Stretch s) {
  Context *c = d->c;
  bool down = call_string_is(d, "nearest_mode", "round_prefer_floor");
  bool up = call_string_is(d, "nearest_mode", "round_prefer_ceil");
  if (stretch_is_exact(s)) {
    Fraction at = stretch_source(d, s, place(d, s.axis));
    return quote(c,
                 down ? "(2 * _1 + _2 - 1) // (2 * _2)"
                 : up ? "(2 * _1 + _2) // (2 * _2)"
                      : "(_1 + select(_3, _2 - 1, 0)) // _2",
                 at.numerator, at.denominator, rounds_up(d, s));
  }
  // The shift makes a position positive, so a factor moves it off a tie in the right direction.
  const Expr *ceils = down ? expr_bool(c, true) : rounds_up(d, s);
  const Expr *shift = expr_number(c, DTYPE_FLOAT64, down ? 0.5 : up ? 1.5 : 1);
  const Expr *index =
      quote(c, "int64(select(_3, ceil((_1 + _2) * (1 - _4)), floor((_1 + _2) * (1 + _4))) - 1)",
            stretch_position(d, s, place(d, 0)), shift, ceils,
            expr_number(c, DTYPE_FLOAT64, SCALE_ERROR));
  return expr_cast(c, DTYPE_INDEX, tabulate(d, "source", s, index));
}

// How far the filter reaches to either side.
static int filter_reach(Definition *d) { return call_string_is(d, "mode", "cubic") ? 2 : 1; }

static const Expr *cubic_weight(Definition *d, const Expr *distance, bool near) {
  const Expr *a = call_scalar(d, "cubic_coeff_a", distance->type);
  return near ? quote(d->c, "((_2 + 2) * _1 - (_2 + 3)) * _1 * _1 + 1", distance, a)
              : quote(d->c, "_2 * (((_1 - 5) * _1 + 8) * _1 - 4)", distance, a);
}

// The weight of the neighbour `tap` steps after the one at or before the source, which lies
// `fraction` past that one.
static const Expr *tap_weight(Definition *d, int tap, const Expr *fraction) {
  Context *c = d->c;
  const Expr *offset = expr_integer(c, fraction->type, tap);
  if (filter_reach(d) == 1) return tap ? fraction : quote(c, "1 - _1", fraction);
  const Expr *distance = tap > 0 ? expr_sub(c, offset, fraction) : expr_sub(c, fraction, offset);
  return cubic_weight(d, distance, tap == 0 || tap == 1);
}

// A crop may lie anywhere; outside the input its results are replaced.
static Tensor positions(Definition *d, Stretch s) {
  const Expr *near =
      quote(d->c, "min(max(_1, -1), float64(_2))", stretch_position(d, s, place(d, 0)), s.input);
  return tensor_store(d, "position", tensor_of(LIST_OF(d->c, ExprList, s.output), near));
}

// `base` is the neighbour at or before the source.
static const Expr *sum_taps(Definition *d, Tensor x, Stretch s, const Expr *base,
                            const Expr *fraction) {
  Context *c = d->c;
  int reach = filter_reach(d);
  bool excludes = call_integer(d, "exclude_outside");
  const Expr *sum = NULL, *weights = NULL;
  for (int tap = 1 - reach; tap <= reach; tap++) {
    const Expr *index = expr_offset(c, base, tap), *weight = tap_weight(d, tap, fraction);
    if (excludes) weight = quote(c, "select(_1, _2, 0)", expr_within(c, index, s.input), weight);
    const Expr *term = expr_mul(c, weight, read_clamped(d, x, s, index));
    sum = sum ? expr_add(c, sum, term) : term;
    weights = weights ? expr_add(c, weights, weight) : weight;
  }
  return excludes ? expr_binary(c, EXPR_DIV, sum, weights) : sum;
}

static const Expr *interpolate_exactly(Definition *d, Tensor x, Stretch s) {
  Context *c = d->c;
  DType type = x.value->type;
  Fraction at = stretch_source(d, s, place(d, s.axis));
  const Expr *past = expr_cast(c, type, expr_floor_mod(c, at.numerator, at.denominator));
  const Expr *fraction = expr_binary(c, EXPR_DIV, past, expr_cast(c, type, at.denominator));
  return sum_taps(d, x, s, expr_floor_div(c, at.numerator, at.denominator), fraction);
}

// An axis that turns out to stay as it is is copied, so no NaN reaches its neighbours along it.
static const Expr *interpolate_by_table(Definition *d, Tensor x, Stretch s) {
  Context *c = d->c;
  const Expr *position = tensor_at(d, positions(d, s), places(d, s.axis, s.axis + 1));
  const Expr *base = quote(c, "index(floor(_1))", position);
  const Expr *fraction = expr_cast(c, x.value->type, quote(c, "_1 - floor(_1)", position));
  return quote(c, "select(_1, _2, _3)", stretch_is_identity(c, s), read_clamped(d, x, s, base),
               sum_taps(d, x, s, base, fraction));
}

// The condition that the filter is stretched, so that every element of the input counts.
static const Expr *is_smoothed(Definition *d, Stretch s) {
  if (!call_integer(d, "antialias")) return expr_bool(d->c, false);
  return simplify(d->c, d->facts, expr_lt(d->c, s.scale.numerator, s.scale.denominator));
}

// How many taps lie on either side of a position.
static const Expr *half_width(Definition *d, Stretch s) {
  Context *c = d->c;
  const Expr *reach = expr_index(c, filter_reach(d)), *p = s.scale.numerator;
  const Expr *wide =
      p->type == DTYPE_INDEX
          ? expr_ceil_div(c, expr_mul(c, reach, s.scale.denominator), quote(c, "max(_1, 1)", p))
          : quote(c, "index(ceil(float64(_1) / _2))", reach, p);
  return quote(c, "select(_1, max(_2, 1), _3)", is_smoothed(d, s), wide, reach);
}

// [output, taps], for taps that start at `first`. Each row adds up to 1.
static Tensor filter_weights(Definition *d, Stretch s, Tensor position, const Expr *first,
                             const Expr *taps, DType type) {
  Context *c = d->c;
  const Expr *index = expr_add(c, first, place(d, 1));
  const Expr *squeeze = quote(c, "select(_1, float64(_2) / float64(_3), 1)", is_smoothed(d, s),
                              s.scale.numerator, s.scale.denominator);
  const Expr *distance = quote(c, "abs(float64(_1) - _2) * _3", index, position.value, squeeze);
  const Expr *weight = quote(c, "max(1 - _1, 0)", distance);
  if (filter_reach(d) == 2)
    weight = quote(c, "select(_1 <= 1, _2, select(_1 < 2, _3, 0))", distance,
                   cubic_weight(d, distance, true), cubic_weight(d, distance, false));
  if (call_integer(d, "exclude_outside"))
    weight = quote(c, "select(_1, _2, 0)", expr_within(c, index, s.input), weight);
  Tensor raw = tensor_store(d, "filter", tensor_of(LIST_OF(c, ExprList, s.output, taps), weight));
  Tensor shares = compute(d, "total = sum(_1, 1); _1 / (1 if total == 0 else total)", raw);
  return tensor_store(d, "weights", tensor_cast(d, shares, type));
}

// An axis that turns out to stay as it is has one tap.
static Tensor filter(Definition *d, Tensor x, Stretch s) {
  Context *c = d->c;
  const Expr *half = half_width(d, s), *same = stretch_is_identity(c, s);
  const Expr *taps = quote(c, "select(_1, 1, 2 * _2)", same, half);
  Tensor position = positions(d, s);
  const Expr *start =
      quote(c, "int64(floor(_1)) - int64(select(_2, 0, _3 - 1))", position.value, same, half);
  Tensor first =
      tensor_cast(d, tensor_store(d, "first", tensor_of(position.shape, start)), DTYPE_INDEX);
  Tensor weights = filter_weights(d, s, position, first.value, taps, x.value->type);

  const Expr *i = place(d, s.axis), *tap = place(d, rank(x));
  const Expr *index = expr_add(c, tensor_at(d, first, LIST_OF(c, ExprList, i)), tap);
  Tensor terms = {.shape = exprs_with(c, x.shape, s.axis, s.output)};
  PUSH(c, terms.shape, taps);
  terms.value = expr_mul(c, tensor_at(d, weights, LIST_OF(c, ExprList, i, tap)),
                         read_clamped(d, x, s, index));
  return tensor_fold(d, "resized", EXPR_ADD, terms, rank(x));
}

static Tensor resize_axis(Definition *d, Tensor x, Stretch s) {
  if (call_string_is(d, "mode", "nearest"))
    return tensor_of(exprs_with(d->c, x.shape, s.axis, s.output),
                     read_clamped(d, x, s, nearest_index(d, s)));
  if (!expr_is(is_smoothed(d, s), false)) return filter(d, x, s);
  bool exact = stretch_is_exact(s) && !size_is_from_data(d, s.output);
  const Expr *value = exact ? interpolate_exactly(d, x, s) : interpolate_by_table(d, x, s);
  return tensor_store(d, "resized", tensor_of(exprs_with(d->c, x.shape, s.axis, s.output), value));
}

static Tensor extrapolate(Definition *d, Tensor y, StretchList stretches) {
  Context *c = d->c;
  const Expr *fill = call_scalar(d, "extrapolation_value", y.value->type);
  FOR_EACH (s, stretches) {
    if (!s.start) continue;
    const Expr *inside = quote(c, "-_3 <= _1 and _1 <= float64(_2 - 1) * (1 + _3)",
                               stretch_position(d, s, place(d, 0)), s.input,
                               expr_number(c, DTYPE_FLOAT64, SCALE_ERROR));
    y.value = expr_ternary(c, EXPR_SELECT, tabulate(d, "inside", s, inside), y.value, fill);
  }
  return y;
}

// Integers are interpolated as floats that hold them, and then rounded.
static void resize(Definition *d) {
  Context *c = d->c;
  Tensor x = call_tensor(d, "x");
  StretchList stretches = {0};
  FOR_EACH (s, stretches_read(d, x))
    if (!expr_is(stretch_is_identity(c, s), true)) PUSH(c, stretches, s);
  DType type = x.value->type;
  bool rounds = stretches.count && !dtype_is_float(type) && !call_string_is(d, "mode", "nearest");
  if (rounds && !dtype_is_integer(type))
    invalid(d, "'x' is %s, which is resized only in the mode \"nearest\"", dtype_name(type));
  if (!call_string_is(d, "mode", "nearest")) x.value = expr_widen(c, x.value);
  if (rounds) x = tensor_cast(d, x, dtype_bits(type) <= 16 ? DTYPE_FLOAT32 : DTYPE_FLOAT64);
  FOR_EACH (s, stretches) x = resize_axis(d, x, s);
  x = extrapolate(d, x, stretches);
  call_yield(d, rounds ? tensor_cast(d, compute(d, "round(_1)", x), type) : x);
}

#define SAMPLING                                                                                   \
  "*, " NAMED ", mode='nearest'|'linear'|'cubic', cubic_coeff_a=-0.75, exclude_outside=0, "        \
  "extrapolation_value=0.0, "                                                                      \
  "nearest_mode='round_prefer_floor'|'round_prefer_ceil'|'floor'|'ceil', "                         \
  "coordinate_transformation_mode='half_pixel'|'pytorch_half_pixel'|'align_corners'|'asymmetric'"  \
  "|'tf_crop_and_resize'"
#define RESIZE "x, roi: real=None, scales: real=None, sizes: integer=None, " SAMPLING
#define FRAMING                                                                                    \
  ", antialias=0, axes: ints=None, keep_aspect_ratio_policy='stretch'|'not_larger'|'not_smaller'"

// clang-format off
const Operator resize_operators[] = {
  {"Upsample", 7,  "x, *, scales: floats, mode='nearest'|'linear'", .build = resize},
  {"Upsample", 9,  "x, scales: real, *, mode='nearest'|'linear', " NAMED, .build = resize},
  {"Resize",   10, "x, scales: real, *, mode='nearest'|'linear', " NAMED, .build = resize},
  {"Resize",   11, RESIZE "|'tf_half_pixel_for_nn'",                .build = resize},
  {"Resize",   13, RESIZE,                                          .build = resize},
  {"Resize",   18, RESIZE FRAMING,                                  .build = resize},
  {"Resize",   19, RESIZE "|'half_pixel_symmetric'" FRAMING,        .build = resize},
  {0},
};
// clang-format on
