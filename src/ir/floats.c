// The table of narrow floats, and their values.
#include "ir/floats.h"

#include <math.h>

#include "base/integer.h"

enum { DOUBLE_FRACTION_BITS = 52, DOUBLE_BIAS = 1023 };

// clang-format off
static const FloatFormat formats[] = {
  //                   fraction  bias  sign    largest overflow NaN
  [DTYPE_FLOAT4_E2M1FN]   = {1,  1,    0x8,    0x7,    0x7,     0},
  [DTYPE_FLOAT6_E2M3FN]   = {3,  1,    0x20,   0x1f,   0x1f,    0},
  [DTYPE_FLOAT6_E3M2FN]   = {2,  3,    0x20,   0x1f,   0x1f,    0},
  [DTYPE_FLOAT8_E4M3FN]   = {3,  7,    0x80,   0x7e,   0x7f,    0x7f},
  [DTYPE_FLOAT8_E4M3FNUZ] = {3,  8,    0x80,   0x7f,   0x80,    0x80},
  [DTYPE_FLOAT8_E5M2]     = {2,  15,   0x80,   0x7b,   0x7c,    0x7e},
  [DTYPE_FLOAT8_E5M2FNUZ] = {2,  16,   0x80,   0x7f,   0x80,    0x80},
  [DTYPE_FLOAT8_E8M0FNU]  = {0,  127,  0,      0xfe,   0xff,    0xff},
  [DTYPE_FLOAT16]         = {10, 15,   0x8000, 0x7bff, 0x7c00,  0x7e00},
  [DTYPE_BFLOAT16]        = {7,  127,  0x8000, 0x7f7f, 0x7f80,  0x7fc0},
};
// clang-format on

FloatFormat float_format(DType type) { return formats[type]; }

double float_largest(DType type) { return float_decode(formats[type], formats[type].largest); }

double nan_widen(bool negative, uint64_t fraction, int fraction_bits) {
  uint64_t sign_and_exponent = (uint64_t)(negative ? 0xfff : 0x7ff) << DOUBLE_FRACTION_BITS;
  uint64_t bits = sign_and_exponent | fraction << (DOUBLE_FRACTION_BITS - fraction_bits);
  return (Scalar){.integer = (int64_t)bits}.real;
}

uint32_t nan_fraction(double value, int fraction_bits) {
  uint64_t bits = (uint64_t)(Scalar){.real = value}.integer;
  uint32_t one = 1u << fraction_bits;
  uint32_t fraction = (uint32_t)(bits >> (DOUBLE_FRACTION_BITS - fraction_bits)) & (one - 1);
  return fraction ? fraction : one / 2;
}

// For the exponents of normal doubles. Whole models' weights pass through here, and ldexp is slow.
static double power_of_two(int exponent) {
  return (Scalar){.integer = (int64_t)(exponent + DOUBLE_BIAS) << DOUBLE_FRACTION_BITS}.real;
}

double float_decode(FloatFormat f, uint32_t bits) {
  if (!f.sign) return bits == f.nan ? NAN : power_of_two((int)bits - f.bias);
  if (f.nan == f.sign && bits == f.nan) return NAN;
  bool negative = bits & f.sign;
  uint32_t code = bits & (f.sign - 1), one = 1u << f.fraction_bits, fraction = code & (one - 1);
  if (code > f.overflow) return nan_widen(negative, fraction, f.fraction_bits);
  int exponent = (int)(code >> f.fraction_bits);
  double place = power_of_two((exponent ? exponent : 1) - f.bias - f.fraction_bits);
  double magnitude = code <= f.largest       ? ((exponent ? one : 0) + fraction) * place
                     : float_has_infinity(f) ? INFINITY
                                             : NAN;
  return negative ? -magnitude : magnitude;
}

// A fraction that rounds up carries into the exponent.
static uint32_t code_of(FloatFormat f, double magnitude) {
  int64_t field = (Scalar){.real = magnitude}.integer >> DOUBLE_FRACTION_BITS;
  int exponent = (int)integer_max(field - DOUBLE_BIAS, (f.sign ? 1 : 0) - f.bias);
  if (exponent + f.bias > (int)(f.largest >> f.fraction_bits)) return f.overflow;
  int64_t significand = lrint(magnitude * power_of_two(f.fraction_bits - exponent));
  int64_t code = (exponent + f.bias - 1) * ((int64_t)1 << f.fraction_bits) + significand;
  return code > f.largest ? f.overflow : (uint32_t)integer_max(code, 0);
}

uint32_t float_encode(FloatFormat f, double value) {
  uint32_t sign = signbit(value) ? f.sign : 0;
  if (isnan(value) && float_has_infinity(f))
    return sign | f.overflow | nan_fraction(value, f.fraction_bits);
  if (isnan(value)) return f.nan ? sign | f.nan : 0;
  uint32_t code = code_of(f, fabs(value));
  return code || f.nan != f.sign ? sign | code : 0;
}
