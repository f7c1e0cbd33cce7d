// Where Resize's results lie in its input. Coordinates are exact fractions of indices wherever the
// scales allow, so that rounding never depends on a float, and doubling an image reads it at `i //
// 2`.
#include <math.h>

#include "ir/polynomial.h"
#include "ops/resize.h"

#define SCALE_RANGE "a scale must be from 1/65536 to 65536"

// The simplest fraction that rounds to this float32: 3/5 for 0.6.
static Fraction simplest_fraction(Definition *d, double scale) {
  if (!(scale >= 0x1p-16 && scale <= 0x1p16)) invalid(d, "'scales' holds %g; " SCALE_RANGE, scale);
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

// A constant, a quotient of sizes as exporters compute it, or any float of the run.
static Fraction read_scale(Definition *d, const Expr *scale) {
  Context *c = d->c;
  if (expr_is_constant(scale)) return simplest_fraction(d, scale->constant.real);
  const Expr *above = known_size(d, scale->kind == EXPR_DIV ? scale->left : scale);
  const Expr *below = scale->kind == EXPR_DIV ? known_size(d, scale->right) : expr_index(c, 1);
  if (above && below) {
    require(d, quote(c, "0 < _2 and _2 <= _1 * 65536 and _1 <= _2 * 65536", above, below),
            "'scales' holds {}/{}; " SCALE_RANGE, above, below);
    return ratio(c, above, below);
  }
  scale = expr_cast(c, DTYPE_FLOAT64, scale);
  require_that(d, quote(c, "1 <= _1 * 65536 and _1 <= 65536", scale),
               (Message){.text = SCALE_RANGE});
  return (Fraction){scale, expr_number(c, DTYPE_FLOAT64, 1)};
}

static const Expr *scaled_size(Context *c, const Expr *size, Fraction scale) {
  if (scale.numerator->type == DTYPE_INDEX)
    return quote(c, "_1 * _2 // _3", size, scale.numerator, scale.denominator);
  const Expr *real = quote(c, "float64(_1) * _2", size, scale.numerator);
  return quote(c, "max(index(_1 + min(_1 * _2, 0.5)), 0)", real,
               expr_number(c, DTYPE_FLOAT64, SCALE_ERROR));
}

// Gives every axis the least scale, or the greatest.
static void keep_aspect_ratio(Definition *d, StretchList stretches, bool least) {
  Context *c = d->c;
  EXPECT(c, stretches.count > 0);
  Fraction common = stretches.items[0].scale;
  const Expr *input = expr_index(c, 1), *output = input;
  FOR_EACH (s, stretches) {
    input = expr_max(c, input, s.input);
    output = expr_max(c, output, s.output);
  }
  require_countable(d, LIST_OF(c, ExprList, input, output));
  FOR_EACH (s, stretches) {
    const Expr *own = expr_mul(c, s.scale.numerator, common.denominator);
    const Expr *other = expr_mul(c, common.numerator, s.scale.denominator);
    const Expr *wins = least ? expr_lt(c, own, other) : expr_le(c, other, own);
    common.numerator = expr_ternary(c, EXPR_SELECT, wins, s.scale.numerator, common.numerator);
    common.denominator =
        expr_ternary(c, EXPR_SELECT, wins, s.scale.denominator, common.denominator);
  }
  FOR_RANGE (i, stretches.count) {
    Stretch *s = &stretches.items[i];
    s->scale = common;
    s->output =
        quote(c, "(2 * _1 * _2 + _3) // (2 * _3)", s->input, common.numerator, common.denominator);
  }
}

static bool transforms_by(Definition *d, const char *mode) {
  return call_string_is(d, "coordinate_transformation_mode", mode);
}

static void read_crop(Definition *d, StretchList stretches) {
  ExprList roi = call_elements(d, "roi");
  require_length(d, "roi", roi.count, 2 * stretches.count);
  FOR_RANGE (i, stretches.count) {
    stretches.items[i].start = expr_cast(d->c, DTYPE_FLOAT64, roi.items[i]);
    stretches.items[i].end = expr_cast(d->c, DTYPE_FLOAT64, roi.items[stretches.count + i]);
  }
}

StretchList stretches_read(Definition *d, Tensor x) {
  Context *c = d->c;
  IntegerList axes = call_axes(d, "axes", rank(x));
  if (!axes.count) axes = axes_between(c, 0, rank(x));
  ExprList scales = call_elements(d, "scales");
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
      s.output = scaled_size(c, s.input, s.scale);
    }
    PUSH(c, stretches, s);
  }
  bool least = call_string_is(d, "keep_aspect_ratio_policy", "not_larger");
  bool keeps_ratio =
      sizes.count && (least || call_string_is(d, "keep_aspect_ratio_policy", "not_smaller"));
  if (keeps_ratio) keep_aspect_ratio(d, stretches, least);
  if (transforms_by(d, "tf_crop_and_resize")) read_crop(d, stretches);
  ExprList shape = LIST_COPY(c, x.shape);
  FOR_EACH (s, stretches) shape.items[s.axis] = s.output;
  bool involved = keeps_ratio;
  FOR_EACH (s, stretches) involved |= s.scale.numerator->type != DTYPE_INDEX;
  if (involved) shape = call_name_shape(d, shape);
  FOR_RANGE (i, stretches.count) stretches.items[i].output = shape.items[stretches.items[i].axis];
  require_countable(d, shape);
  return stretches;
}

const Expr *stretch_is_identity(Context *c, Stretch s) {
  const Expr *same = expr_eq(c, s.scale.numerator, s.scale.denominator);
  return s.start ? quote(c, "_1 and _2 == 0 and _3 == 1", same, s.start, s.end) : same;
}

bool stretch_is_exact(Stretch s) { return s.scale.numerator->type == DTYPE_INDEX && !s.start; }

Fraction stretch_source(Definition *d, Stretch s, const Expr *i) {
  Context *c = d->c;
  const Expr *p = s.scale.numerator, *q = s.scale.denominator;
  const Expr *input = expr_cast(c, p->type, s.input), *output = expr_cast(c, p->type, s.output);
  i = expr_cast(c, p->type, i);
  if (d->op->since < 11 || transforms_by(d, "asymmetric")) return (Fraction){expr_mul(c, i, q), p};
  if (transforms_by(d, "align_corners"))
    return (Fraction){quote(c, "_1 * (_2 - 1)", i, input), quote(c, "max(_1 - 1, 1)", output)};
  const Expr *centre = quote(c, "(2 * _1 + 1) * _2", i, q);
  if (!transforms_by(d, "tf_half_pixel_for_nn")) centre = expr_sub(c, centre, p);
  if (transforms_by(d, "half_pixel_symmetric"))
    centre = quote(c, "_1 + _2 * _3 - _4 * _5", centre, input, p, output, q);
  if (transforms_by(d, "pytorch_half_pixel"))
    centre = quote(c, "select(_1 > 1, _2, 0)", s.output, centre);
  return (Fraction){centre, quote(c, "2 * _1", p)};
}

const Expr *stretch_position(Definition *d, Stretch s, const Expr *i) {
  Context *c = d->c;
  const Expr *position;
  if (s.start) {
    const Expr *along =
        quote(c, "select(_2 > 1, float64(_1) / float64(_2 - 1), float64(0.5))", i, s.output);
    position = quote(c, "(_1 + _3 * (_2 - _1)) * float64(_4 - 1)", s.start, s.end, along, s.input);
  } else {
    Fraction at = stretch_source(d, s, i);
    position = quote(c, "float64(_1) / float64(_2)", at.numerator, at.denominator);
  }
  return quote(c, "select(_1, float64(_2), _3)", stretch_is_identity(c, s), i, position);
}
