// One pair of formulas serves every narrow float, with the numbers of its format (ir/floats.h).
#include "emit/conversions.h"

#include <math.h>

#include "ir/floats.h"
#include "text/text.h"

enum { SINGLE_FRACTION_BITS = 23, SINGLE_BIAS = 127 };

static const Expr *word(Context *c, int64_t value) { return expr_integer(c, DTYPE_UINT32, value); }

static const Expr *as_bits(Context *c, const Expr *real) {
  return expr_bitcast(c, DTYPE_UINT32, real);
}

static const Expr *as_real(Context *c, const Expr *bits) {
  return expr_bitcast(c, DTYPE_FLOAT32, bits);
}

static const Expr *power_of_two(Context *c, int exponent) {
  return expr_number(c, DTYPE_FLOAT32, ldexp(1, exponent));
}

// What a float32's exponent field has more than this format's, in its place.
static const Expr *excess_bias(Context *c, FloatFormat f) {
  return word(c, (int64_t)(SINGLE_BIAS - f.bias) << SINGLE_FRACTION_BITS);
}

// The bits of a float32. With the least normal exponent, a denormal's fraction gives its value plus
// just that power of two.
static const Expr *decoded(Context *c, FloatFormat f, const Expr *bits) {
  const Expr *sign = word(c, f.sign), *least = power_of_two(c, 1 - f.bias);
  const Expr *code = quote(c, "_1 & _2 - 1", bits, sign);
  const Expr *fields = quote(c, "_1 << _2", code, word(c, SINGLE_FRACTION_BITS - f.fraction_bits));
  const Expr *denormal = expr_sub(c, as_real(c, expr_add(c, fields, as_bits(c, least))), least);
  const Expr *size = quote(c, "select(_1 < 0x00800000, _2, _1 + _3)", fields, as_bits(c, denormal),
                           excess_bias(c, f));
  if (f.nan == f.sign)
    size = quote(c, "select(_1 == _2, 0x7fc00000, _3)", bits, sign, size);
  else if (f.nan)
    size = quote(c, "select(_1 > _2, _3 | 0x7f800000, _4)", code, word(c, f.largest), fields, size);
  return quote(c, "_1 | (_2 & _3) * _4", size, bits, sign, word(c, 0x80000000 / f.sign));
}

const Expr *conversion_widen(Context *c, const Expr *value) {
  DType type = value->type, wide = dtype_widened(type);
  if (dtype_class(type) == CLASS_UNSIGNED) return expr_bitcast(c, wide, value);
  if (dtype_class(type) == CLASS_SIGNED)
    return quote(c, "(_1 ^ _2) - _2", expr_bitcast(c, wide, value),
                 expr_integer(c, wide, 1 << (dtype_bits(type) - 1)));
  const Expr *bits = expr_cast(c, DTYPE_UINT32, expr_bitcast(c, dtype_holder(type), value));
  if (type == DTYPE_BFLOAT16) return as_real(c, quote(c, "_1 << 16", bits));
  if (type == DTYPE_FLOAT8_E8M0FNU)
    return as_real(
        c, quote(c, "_1 << 23 | select(_1 == 0 or _1 == 255, _2, 0)", bits, word(c, 0x00400000)));
  return as_real(c, decoded(c, float_format(type), bits));
}

// The code for a float32's magnitude, which is no NaN. Adding just under half of the last place,
// and one more if that place is odd, rounds ties to even.
static const Expr *encoded(Context *c, FloatFormat f, const Expr *size) {
  if (!f.sign) return quote(c, "select(_1 < 0x00600000, 0, _1 + 0x00400000 >> 23)", size);
  int lost = SINGLE_FRACTION_BITS - f.fraction_bits;
  const Expr *below_half = expr_sub(c, word(c, (1 << (lost - 1)) - 1), excess_bias(c, f));
  const Expr *normal = quote(c, "_1 + _2 + (_1 >> _3 & 1) >> _3", size, below_half, word(c, lost));
  if (f.bias == SINGLE_BIAS) return normal;
  // The last place of `carrier` is that of a denormal, so the addition does the rounding.
  const Expr *carrier = power_of_two(c, 1 - f.bias + lost);
  const Expr *denormal = as_bits(c, expr_add(c, as_real(c, size), carrier));
  return quote(c, "select(_1 < _2, _3 - _4, min(_5, _6))", size,
               as_bits(c, power_of_two(c, 1 - f.bias)), denormal, as_bits(c, carrier), normal,
               word(c, f.overflow));
}

const Expr *conversion_narrow(Context *c, DType type, const Expr *wide) {
  if (!dtype_is_float(type)) return expr_bitcast(c, type, wide);
  FloatFormat f = float_format(type);
  const Expr *bits = as_bits(c, wide), *size = quote(c, "_1 & 0x7fffffff", bits);
  const Expr *is_nan = quote(c, "_1 > 0x7f800000", size);
  const Expr *code = quote(c, "select(_1, _2, _3)", is_nan, word(c, f.nan), encoded(c, f, size));
  const Expr *sign = word(c, f.sign);
  const Expr *whole =
      quote(c, "_1 | _2 >> _3 & _4", code, bits, word(c, 32 - dtype_bits(type)), sign);
  if (f.nan == f.sign) whole = quote(c, "select(_1 == 0, _1, _2)", code, whole);
  if (!f.nan) whole = quote(c, "select(_1, _2, _3)", is_nan, code, whole);
  return expr_bitcast(c, type, expr_cast(c, dtype_holder(type), whole));
}

// Wherever bits are lost, the last one kept is set.
static const Expr *rounded_to_odd(Context *c, const Expr *value) {
  if (!dtype_is_float(value->type) && dtype_bits(value->type) == 64) {
    const Expr *sticky = quote(c, "(_1 | (_1 & 0x7ff) + 0x7ff) >> 11 << 11", value);
    value = quote(c, "select(abs(_1) >> 53 == 0, _1, _2)", value, sticky);
  }
  value = expr_cast(c, DTYPE_FLOAT64, value);
  const Expr *nearest = expr_cast(c, DTYPE_FLOAT32, value);
  return as_real(c, quote(c, "select(_1 == _2, _3, select(abs(_1) < abs(_2), _3 - 1, _3) | 1)",
                          value, expr_cast(c, DTYPE_FLOAT64, nearest), as_bits(c, nearest)));
}

// The same of an integer, without a float64: each step rounds ten more bits to odd.
static const Expr *integer_rounded_to_odd(Context *c, const Expr *value) {
  const Expr *kept = value;
  for (int lost = 10; lost + 14 < dtype_bits(value->type); lost += 10) {
    const Expr *count = expr_integer(c, value->type, lost);
    const Expr *mask = expr_integer(c, value->type, (INT64_C(1) << lost) - 1);
    const Expr *sticky = quote(c, "(_1 | (_1 & _2) + _2) >> _3 << _3", value, mask, count);
    kept = quote(c, "select(abs(_1) >> _2 + 14 == 0, _3, _4)", value, count, kept, sticky);
  }
  return expr_cast(c, DTYPE_FLOAT32, kept);
}

const Expr *conversion_prepare(Context *c, DType type, const Expr *value, bool has_float64) {
  DType wide = dtype_widened(type);
  bool is_float = dtype_is_float(value->type);
  if (dtype_is_float(type) && dtype_bits(value->type) >= 32 && value->type != wide)
    return (is_float || has_float64 ? rounded_to_odd : integer_rounded_to_odd)(c, value);
  value = expr_cast(c, wide, value);
  if (dtype_is_float(type) || !is_float) return value;
  return quote(c, "max(min(_1, _2), _3)", value, expr_cast(c, wide, expr_number(c, type, INFINITY)),
               expr_cast(c, wide, expr_number(c, type, -INFINITY)));
}
