// How each type's elements lie in memory: the loads and stores of ir/arithmetic.h.
#include <math.h>
#include <string.h>

#include "base/integer.h"
#include "ir/arithmetic.h"

enum { DOUBLE_FRACTION_BITS = 52, DOUBLE_BIAS = 1023, FLOAT_FRACTION_BITS = 23 };

// A NaN that is only loaded and stored keeps its payload, which a conversion in C would change if
// it signals. A double holds that payload in its highest bits.
static double nan_widen(bool negative, uint64_t fraction, int fraction_bits) {
  uint64_t sign_and_exponent = (uint64_t)(negative ? 0xfff : 0x7ff) << DOUBLE_FRACTION_BITS;
  uint64_t bits = sign_and_exponent | fraction << (DOUBLE_FRACTION_BITS - fraction_bits);
  return (Scalar){.integer = (int64_t)bits}.real;
}

static uint32_t nan_fraction(double value, int fraction_bits) {
  uint64_t bits = (uint64_t)(Scalar){.real = value}.integer;
  uint32_t one = 1u << fraction_bits;
  uint32_t fraction = (uint32_t)(bits >> (DOUBLE_FRACTION_BITS - fraction_bits)) & (one - 1);
  return fraction ? fraction : one / 2;
}

typedef union Single {
  uint32_t bits;
  float real;
} Single;

static double single_decode(uint32_t bits) {
  if ((bits & 0x7fffffff) <= 0x7f800000) return (Single){bits}.real;
  return nan_widen(bits >> 31, bits & 0x7fffff, FLOAT_FRACTION_BITS);
}

static uint32_t single_encode(double value) {
  if (!isnan(value)) return (Single){.real = (float)value}.bits;
  return (signbit(value) ? 0xff800000 : 0x7f800000) | nan_fraction(value, FLOAT_FRACTION_BITS);
}

// A binary floating-point format of 16 bits.
typedef struct Half {
  int fraction_bits, bias;
} Half;

static Half half_format(DType type) {
  return type == DTYPE_FLOAT16 ? (Half){10, 15} : (Half){7, 127};
}

// For the exponents of normal doubles. Whole models' weights pass through here, and ldexp is slow.
static double power_of_two(int exponent) {
  return (Scalar){.integer = (int64_t)(exponent + DOUBLE_BIAS) << DOUBLE_FRACTION_BITS}.real;
}

static double half_decode(Half half, uint16_t bits) {
  int one = 1 << half.fraction_bits, fraction = bits & (one - 1);
  int exponent = (bits & 0x7fff) >> half.fraction_bits;
  if (exponent > 2 * half.bias && fraction)
    return nan_widen(bits >> 15, (uint64_t)fraction, half.fraction_bits);
  double place = power_of_two((exponent ? exponent : 1) - half.bias - half.fraction_bits);
  double magnitude =
      exponent > 2 * half.bias ? INFINITY : ((exponent ? one : 0) + fraction) * place;
  return bits & 0x8000 ? -magnitude : magnitude;
}

// Rounds to nearest, ties to even. A fraction that rounds up carries into the exponent.
static uint16_t half_encode(Half half, double value) {
  int one = 1 << half.fraction_bits, infinity = (2 * half.bias + 1) * one;
  int sign = signbit(value) ? 0x8000 : 0;
  if (isnan(value))
    return (uint16_t)(sign | infinity | (int)nan_fraction(value, half.fraction_bits));
  int64_t field = (Scalar){.real = fabs(value)}.integer >> DOUBLE_FRACTION_BITS;
  int exponent = (int)integer_max(field - DOUBLE_BIAS, 1 - half.bias);
  if (exponent > half.bias) return (uint16_t)(sign | infinity);
  int significand = (int)lrint(fabs(value) * power_of_two(half.fraction_bits - exponent));
  return (uint16_t)(sign | ((exponent + half.bias - 1) * one + significand));
}

double arithmetic_round_half(DType type, double value) {
  Half half = half_format(type);
  return isnan(value) ? copysign(NAN, value) : half_decode(half, half_encode(half, value));
}

// X(kind, C type, field): the types that C can read as they are.
#define PLAIN_TYPES(X)                                                                             \
  X(INDEX, int64_t, integer)                                                                       \
  X(INT8, int8_t, integer)                                                                         \
  X(INT16, int16_t, integer)                                                                       \
  X(INT32, int32_t, integer)                                                                       \
  X(INT64, int64_t, integer)                                                                       \
  X(UINT8, uint8_t, integer)                                                                       \
  X(UINT16, uint16_t, integer)                                                                     \
  X(UINT32, uint32_t, integer)                                                                     \
  X(UINT64, int64_t, integer)                                                                      \
  X(FLOAT64, double, real)                                                                         \
  X(STRING, int64_t, integer)                                                                      \
  X(ADDRESS, int64_t, integer)                                                                     \
  X(OBJECT, int64_t, integer)

#define READ(type, field, ...)                                                                     \
  for (int64_t i = 0; i < count; i++) {                                                            \
    type element;                                                                                  \
    memcpy(&element, (const char *)memory + i * stride * (int64_t)sizeof(type), sizeof(type));     \
    row[i].field = (__VA_ARGS__);                                                                  \
  }                                                                                                \
  break;

void arithmetic_load(DType type, const void *memory, int64_t stride, Scalar *row, int64_t count) {
  switch (type) {
#define X(kind, c_type, field)                                                                     \
  case DTYPE_##kind: READ(c_type, field, element)
    PLAIN_TYPES(X) // NOLINT(bugprone-signed-char-misuse): int8 is a number
#undef X
  case DTYPE_INT2:
  case DTYPE_UINT2:
  case DTYPE_FLOAT4_E2M1FN:
  case DTYPE_FLOAT6_E2M3FN:
  case DTYPE_FLOAT6_E3M2FN:
  case DTYPE_FLOAT8_E4M3FN:
  case DTYPE_FLOAT8_E4M3FNUZ:
  case DTYPE_FLOAT8_E5M2:
  case DTYPE_FLOAT8_E5M2FNUZ:
  case DTYPE_FLOAT8_E8M0FNU: break;
  case DTYPE_BOOL: READ(uint8_t, integer, element != 0)
  case DTYPE_INT4: READ(uint8_t, integer, ((element & 15) ^ 8) - 8)
  case DTYPE_UINT4: READ(uint8_t, integer, element & 15)
  case DTYPE_FLOAT32: READ(uint32_t, real, single_decode(element))
  case DTYPE_FLOAT16:
  case DTYPE_BFLOAT16: READ(uint16_t, real, half_decode(half_format(type), element))
  }
}

#define WRITE(type, ...)                                                                           \
  for (int64_t i = 0; i < count; i++) {                                                            \
    type element = (type)(__VA_ARGS__);                                                            \
    memcpy((char *)memory + i * stride * (int64_t)sizeof(type), &element, sizeof(type));           \
  }                                                                                                \
  break;

void arithmetic_store(DType type, void *memory, int64_t stride, const Scalar *row, int64_t count) {
  switch (type) {
#define X(kind, c_type, field)                                                                     \
  case DTYPE_##kind: WRITE(c_type, row[i].field)
    PLAIN_TYPES(X)
#undef X
  case DTYPE_INT2:
  case DTYPE_UINT2:
  case DTYPE_FLOAT4_E2M1FN:
  case DTYPE_FLOAT6_E2M3FN:
  case DTYPE_FLOAT6_E3M2FN:
  case DTYPE_FLOAT8_E4M3FN:
  case DTYPE_FLOAT8_E4M3FNUZ:
  case DTYPE_FLOAT8_E5M2:
  case DTYPE_FLOAT8_E5M2FNUZ:
  case DTYPE_FLOAT8_E8M0FNU: break;
  case DTYPE_BOOL:
  case DTYPE_INT4:
  case DTYPE_UINT4: WRITE(uint8_t, row[i].integer & 15)
  case DTYPE_FLOAT32: WRITE(uint32_t, single_encode(row[i].real))
  case DTYPE_FLOAT16:
  case DTYPE_BFLOAT16: WRITE(uint16_t, half_encode(half_format(type), row[i].real))
  }
}
