// Resampling, one axis after another. Coordinates are exact fractions of indices, so that rounding
// never depends on a float, and doubling an image reads it at `i // 2`.
#include <math.h>

#include "ir/polynomial.h"
#include "ops/definition.h"

typedef struct Fraction {
  const Expr *numerator, *denominator;
} Fraction;

// One axis: its new size, and the scale that maps coordinates.
typedef struct Stretch {
  int axis;
  const Expr *input, *output;
  Fraction scale;
} Stretch;

typedef LIST(Stretch) StretchList;

// The simplest fraction that rounds to this float32: 3/5 for 0.6.
static Fraction read_scale(Definition *d, double scale) {
  if (!(scale >= 0x1p-16 && scale <= 0x1p16))
    invalid(d, "'scales' holds %g; a scale must be from 1/65536 to 65536", scale);
  // The convergents of its continued fraction.
  double above[2] = {0, 1}, below[2] = {1, 0}, rest = scale;
  do {
    double whole = floor(rest);
    double next_above = whole * above[1] + above[0], next_below = whole * below[1] + below[0];
    above[0] = above[1], above[1] = next_above;
    below[0] = below[1], below[1] = next_below;
    rest = 1 / (rest - whole);
  } while ((float)(above[1] / below[1]) != (float)scale);
  return (Fraction){expr_index(d->c, (int64_t)above[1]), expr_index(d->c, (int64_t)below[1])};
}

// In lower terms where one size is a multiple of the other, as `2 * height` is of `height`.
static Fraction ratio(Context *c, const Expr *output, const Expr *input) {
  const Expr *multiple, *rest, *one = expr_index(c, 1);
  if (output == input) return (Fraction){one, one};
  if (expr_is(input, 0)) return (Fraction){output, input};
  polynomial_divide(c, output, input, &multiple, &rest);
  return expr_is(rest, 0) ? (Fraction){multiple, one} : (Fraction){output, input};
}

// Gives every axis the least scale, or the greatest.
static void keep_aspect_ratio(Definition *d, StretchList stretches, bool least) {
  Context *c = d->c;
  Fraction common = stretches.items[0].scale;
  FOR_EACH (s, stretches) {
    const Expr *less = quote(c, "_1 * _4 < _3 * _2", s.scale.numerator, s.scale.denominator,
                             common.numerator, common.denominator);
    if (!expr_is_constant(less))
      unsupported(d, "'keep_aspect_ratio_policy' needs sizes that are known at compile time");
    if (expr_is(less, least)) common = s.scale;
  }
  FOR_RANGE (i, stretches.count) {
    Stretch *s = &stretches.items[i];
    s->scale = common;
    s->output =
        quote(c, "(2 * _1 * _2 + _3) // (2 * _3)", s->input, common.numerator, common.denominator);
  }
}

static StretchList read_stretches(Definition *d, Tensor x) {
  Context *c = d->c;
  IntegerList axes = call_axes(d, "axes", rank(x));
  if (!axes.count) axes = axes_between(c, 0, rank(x));
  RealList scales = call_reals(d, "scales");
  ExprList sizes = call_shape(d, "sizes");
  if (!scales.count == !sizes.count)
    invalid(d, "exactly one of 'scales' and 'sizes' must be given");
  require_length(d, sizes.count ? "sizes" : "scales", sizes.count + scales.count, axes.count);
  StretchList stretches = {0};
  FOR_RANGE (i, axes.count) {
    Stretch s = {.axis = (int)axes.items[i], .input = extent(x, (int)axes.items[i])};
    if (sizes.count) {
      s.output = sizes.items[i];
      s.scale = ratio(c, s.output, s.input);
      if (s.output != s.input)
        require(d, quote(c, "_1 > 0 or _2 == 0", s.input, s.output),
                format(c, "axis %d is empty, and cannot be resized to {}", s.axis), s.output);
    } else {
      s.scale = read_scale(d, scales.items[i]);
      s.output = quote(c, "_1 * _2 // _3", s.input, s.scale.numerator, s.scale.denominator);
    }
    PUSH(c, stretches, s);
  }
  bool least = call_string_is(d, "keep_aspect_ratio_policy", "not_larger");
  if (stretches.count && sizes.count &&
      (least || call_string_is(d, "keep_aspect_ratio_policy", "not_smaller")))
    keep_aspect_ratio(d, stretches, least);
  return stretches;
}

static bool transforms_by(Definition *d, const char *mode) {
  return call_string_is(d, "coordinate_transformation_mode", mode);
}

// Where in the input the element at the axis's placeholder lies.
static Fraction source_of(Definition *d, Stretch s) {
  Context *c = d->c;
  const Expr *i = place(d, s.axis), *p = s.scale.numerator, *q = s.scale.denominator;
  if (d->op->since < 11 || transforms_by(d, "asymmetric")) return (Fraction){expr_mul(c, i, q), p};
  if (transforms_by(d, "align_corners"))
    return (Fraction){quote(c, "_1 * (_2 - 1)", i, s.input), quote(c, "max(_1 - 1, 1)", s.output)};
  const Expr *centre = quote(c, "(2 * _1 + 1) * _2", i, q);
  if (!transforms_by(d, "tf_half_pixel_for_nn")) centre = expr_sub(c, centre, p);
  if (transforms_by(d, "half_pixel_symmetric"))
    centre = quote(c, "_1 + _2 * _3 - _4 * _5", centre, s.input, p, s.output, q);
  if (transforms_by(d, "pytorch_half_pixel"))
    centre = quote(c, "select(_1 > 1, _2, 0)", s.output, centre);
  return (Fraction){centre, expr_scale(c, p, 2)};
}

static const Expr *read_clamped(Definition *d, Tensor x, Stretch s, const Expr *index) {
  index = quote(d->c, "min(max(_1, 0), _2 - 1)", index, s.input);
  return tensor_along(d, x, s.axis, s.output, index).value;
}

static const Expr *nearest(Definition *d, Tensor x, Stretch s) {
  Context *c = d->c;
  Fraction at = source_of(d, s);
  const char *rounding = "_1 // _2";
  // Before opset 11 the rounding was unspecified; runtimes round up when they shrink.
  bool shrinks =
      d->op->since < 11 && expr_is(expr_lt(c, s.scale.numerator, s.scale.denominator), true);
  if (shrinks || call_string_is(d, "nearest_mode", "ceil")) rounding = "(_1 + _2 - 1) // _2";
  if (call_string_is(d, "nearest_mode", "round_prefer_floor"))
    rounding = "(2 * _1 + _2 - 1) // (2 * _2)";
  if (call_string_is(d, "nearest_mode", "round_prefer_ceil"))
    rounding = "(2 * _1 + _2) // (2 * _2)";
  return read_clamped(d, x, s, quote(c, rounding, at.numerator, at.denominator));
}

// The weight of the neighbour `tap` steps after the one at or before the source, which lies
// `fraction` past that one.
static const Expr *tap_weight(Definition *d, int tap, const Expr *fraction) {
  Context *c = d->c;
  const Expr *offset = expr_integer(c, fraction->type, tap);
  if (call_string_is(d, "mode", "linear")) return tap ? fraction : quote(c, "1 - _1", fraction);
  const Expr *distance = tap > 0 ? expr_sub(c, offset, fraction) : expr_sub(c, fraction, offset);
  const Expr *a = call_scalar(d, "cubic_coeff_a", fraction->type);
  return tap == 0 || tap == 1 ? quote(c, "((_2 + 2) * _1 - (_2 + 3)) * _1 * _1 + 1", distance, a)
                              : quote(c, "_2 * (((_1 - 5) * _1 + 8) * _1 - 4)", distance, a);
}

static const Expr *interpolated(Definition *d, Tensor x, Stretch s) {
  Context *c = d->c;
  DType type = x.value->type;
  if (!dtype_is_float(type))
    unsupported(d, "'x' is %s; integers are resized only in the mode \"nearest\"",
                dtype_name(type));
  if (call_integer(d, "antialias") &&
      !prove(c, d->facts, expr_le(c, s.scale.denominator, s.scale.numerator)))
    unsupported(d, "'antialias' is 1 on an axis that may shrink; only 0 is supported there");
  Fraction at = source_of(d, s);
  const Expr *base = expr_floor_div(c, at.numerator, at.denominator);
  const Expr *past = expr_cast(c, type, expr_floor_mod(c, at.numerator, at.denominator));
  const Expr *fraction = expr_binary(c, EXPR_DIV, past, expr_cast(c, type, at.denominator));
  int reach = call_string_is(d, "mode", "cubic") ? 2 : 1;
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

static void resize(Definition *d) {
  if (transforms_by(d, "tf_crop_and_resize"))
    unsupported(d, "'coordinate_transformation_mode' is \"tf_crop_and_resize\"; only the modes "
                   "that do not crop are supported");
  Tensor x = call_tensor(d, "x");
  bool picks = call_string_is(d, "mode", "nearest");
  FOR_EACH (s, read_stretches(d, x)) {
    if (s.scale.numerator == s.scale.denominator) continue;
    x = tensor_of(exprs_with(d->c, x.shape, s.axis, s.output),
                  picks ? nearest(d, x, s) : interpolated(d, x, s));
    if (!picks) x = tensor_store(d, "resized", x);
  }
  call_yield(d, x);
}

#define SAMPLING                                                                                   \
  "*, mode='nearest'|'linear'|'cubic', cubic_coeff_a=-0.75, exclude_outside=0, "                   \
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
  {"Upsample", 9,  "x, scales: real, *, mode='nearest'|'linear'",   .build = resize},
  {"Resize",   10, "x, scales: real, *, mode='nearest'|'linear'",   .build = resize},
  {"Resize",   11, RESIZE "|'tf_half_pixel_for_nn'",                .build = resize},
  {"Resize",   13, RESIZE,                                          .build = resize},
  {"Resize",   18, RESIZE FRAMING,                                  .build = resize},
  {"Resize",   19, RESIZE "|'half_pixel_symmetric'" FRAMING,        .build = resize},
  {0},
};
// clang-format on
