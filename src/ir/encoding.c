// How each type's elements lie in memory: the loads and stores of ir/arithmetic.h.
#include <math.h>
#include <string.h>

#include "ir/arithmetic.h"
#include "ir/floats.h"

enum { FLOAT_FRACTION_BITS = 23 };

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

double arithmetic_round(DType type, double value) {
  FloatFormat f = float_format(type);
  return float_decode(f, float_encode(f, isnan(value) ? copysign(NAN, value) : value));
}

#define CASE_TINY_FLOATS                                                                           \
  case DTYPE_FLOAT4_E2M1FN:                                                                        \
  case DTYPE_FLOAT6_E2M3FN:                                                                        \
  case DTYPE_FLOAT6_E3M2FN:                                                                        \
  case DTYPE_FLOAT8_E4M3FN:                                                                        \
  case DTYPE_FLOAT8_E4M3FNUZ:                                                                      \
  case DTYPE_FLOAT8_E5M2:                                                                          \
  case DTYPE_FLOAT8_E5M2FNUZ:                                                                      \
  case DTYPE_FLOAT8_E8M0FNU

// The bits of its byte that an element has.
static int byte_mask(DType type) {
  return dtype_bits(type) < 8 ? (1 << dtype_bits(type)) - 1 : 0xff;
}

static FloatFormat format_if_narrow(DType type) {
  return dtype_is_narrow(type) ? float_format(type) : (FloatFormat){0};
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
  FloatFormat f = format_if_narrow(type);
  int mask = byte_mask(type), sign = mask / 2 + 1;
  switch (type) {
#define X(kind, c_type, field)                                                                     \
  case DTYPE_##kind: READ(c_type, field, element)
    PLAIN_TYPES(X) // NOLINT(bugprone-signed-char-misuse): int8 is a number
#undef X
  case DTYPE_BOOL: READ(uint8_t, integer, element != 0)
  case DTYPE_INT2:
  case DTYPE_INT4: READ(uint8_t, integer, ((element & mask) ^ sign) - sign)
  case DTYPE_UINT2:
  case DTYPE_UINT4:
    READ(uint8_t, integer, element & mask)
  CASE_TINY_FLOATS:
    READ(uint8_t, real, float_decode(f, element & mask))
  case DTYPE_FLOAT16:
  case DTYPE_BFLOAT16: READ(uint16_t, real, float_decode(f, element))
  case DTYPE_FLOAT32: READ(uint32_t, real, single_decode(element))
  }
}

#define WRITE(type, ...)                                                                           \
  for (int64_t i = 0; i < count; i++) {                                                            \
    type element = (type)(__VA_ARGS__);                                                            \
    memcpy((char *)memory + i * stride * (int64_t)sizeof(type), &element, sizeof(type));           \
  }                                                                                                \
  break;

void arithmetic_store(DType type, void *memory, int64_t stride, const Scalar *row, int64_t count) {
  FloatFormat f = format_if_narrow(type);
  int mask = byte_mask(type);
  switch (type) {
#define X(kind, c_type, field)                                                                     \
  case DTYPE_##kind: WRITE(c_type, row[i].field)
    PLAIN_TYPES(X)
#undef X
  case DTYPE_BOOL:
  case DTYPE_INT2:
  case DTYPE_INT4:
  case DTYPE_UINT2:
  case DTYPE_UINT4:
    WRITE(uint8_t, row[i].integer & mask)
  CASE_TINY_FLOATS:
    WRITE(uint8_t, float_encode(f, row[i].real))
  case DTYPE_FLOAT16:
  case DTYPE_BFLOAT16: WRITE(uint16_t, float_encode(f, row[i].real))
  case DTYPE_FLOAT32: WRITE(uint32_t, single_encode(row[i].real))
  }
}
