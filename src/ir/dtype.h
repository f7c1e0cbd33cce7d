// The types of single elements.
#ifndef TENON_IR_DTYPE_H
#define TENON_IR_DTYPE_H

#include "base/context.h"

typedef enum DTypeClass {
  CLASS_BOOL,
  CLASS_INDEX, // sizes and positions: never overflows, and alone obeys the rules of algebra
  CLASS_SIGNED,
  CLASS_UNSIGNED,
  CLASS_FLOAT,
  CLASS_HANDLE,
} DTypeClass;

// X(kind, spelling, class, bits). The spellings are NumPy's and those of its package ml_dtypes.
// As there, an element of fewer than 8 bits lies in the low bits of a byte of its own.
#define DTYPES(X)                                                                                  \
  X(BOOL, "bool", CLASS_BOOL, 8)                                                                   \
  X(INDEX, "index", CLASS_INDEX, 64)                                                               \
  X(INT2, "int2", CLASS_SIGNED, 2)                                                                 \
  X(INT4, "int4", CLASS_SIGNED, 4)                                                                 \
  X(INT8, "int8", CLASS_SIGNED, 8)                                                                 \
  X(INT16, "int16", CLASS_SIGNED, 16)                                                              \
  X(INT32, "int32", CLASS_SIGNED, 32)                                                              \
  X(INT64, "int64", CLASS_SIGNED, 64)                                                              \
  X(UINT2, "uint2", CLASS_UNSIGNED, 2)                                                             \
  X(UINT4, "uint4", CLASS_UNSIGNED, 4)                                                             \
  X(UINT8, "uint8", CLASS_UNSIGNED, 8)                                                             \
  X(UINT16, "uint16", CLASS_UNSIGNED, 16)                                                          \
  X(UINT32, "uint32", CLASS_UNSIGNED, 32)                                                          \
  X(UINT64, "uint64", CLASS_UNSIGNED, 64)                                                          \
  X(FLOAT4_E2M1FN, "float4_e2m1fn", CLASS_FLOAT, 4)                                                \
  X(FLOAT6_E2M3FN, "float6_e2m3fn", CLASS_FLOAT, 6)                                                \
  X(FLOAT6_E3M2FN, "float6_e3m2fn", CLASS_FLOAT, 6)                                                \
  X(FLOAT8_E4M3FN, "float8_e4m3fn", CLASS_FLOAT, 8)                                                \
  X(FLOAT8_E4M3FNUZ, "float8_e4m3fnuz", CLASS_FLOAT, 8)                                            \
  X(FLOAT8_E5M2, "float8_e5m2", CLASS_FLOAT, 8)                                                    \
  X(FLOAT8_E5M2FNUZ, "float8_e5m2fnuz", CLASS_FLOAT, 8)                                            \
  X(FLOAT8_E8M0FNU, "float8_e8m0fnu", CLASS_FLOAT, 8)                                              \
  X(FLOAT16, "float16", CLASS_FLOAT, 16)                                                           \
  X(BFLOAT16, "bfloat16", CLASS_FLOAT, 16)                                                         \
  X(FLOAT32, "float32", CLASS_FLOAT, 32)                                                           \
  X(FLOAT64, "float64", CLASS_FLOAT, 64)                                                           \
  X(STRING, "string", CLASS_HANDLE, 64)                                                            \
  X(ADDRESS, "address", CLASS_HANDLE, 64)                                                          \
  X(OBJECT, "object", CLASS_HANDLE, 64) /* a sequence or an optional; see ir/object.h */

typedef enum DType {
#define X(kind, spelling, class, bits) DTYPE_##kind,
  DTYPES(X)
#undef X
} DType;

// One element of any type: `real` for floats, already rounded to the type; `integer` for the rest,
// already wrapped (a uint64 keeps its bits).
typedef union Scalar {
  int64_t integer;
  double real;
} Scalar;

const char *dtype_name(DType type);
DTypeClass dtype_class(DType type);
int dtype_bits(DType type);
int dtype_code(DType type); // DLPack's
bool dtype_parse(const char *spelling, DType *type);

static inline int dtype_bytes(DType type) { return (dtype_bits(type) + 7) / 8; }
static inline bool dtype_is_float(DType type) { return dtype_class(type) == CLASS_FLOAT; }
static inline bool dtype_is_half(DType type) {
  return type == DTYPE_FLOAT16 || type == DTYPE_BFLOAT16;
}
// The floats that are computed as float32.
static inline bool dtype_is_narrow(DType type) {
  return dtype_is_float(type) && dtype_bits(type) < 32;
}
// Floats of at most a byte and integers of less: they are converted and moved, and no more.
static inline bool dtype_is_tiny(DType type) {
  return dtype_bits(type) < (dtype_is_float(type) ? 16 : 8);
}
// What a model's tensors hold, unlike addresses and objects.
static inline bool dtype_is_element(DType type) {
  return dtype_class(type) != CLASS_HANDLE || type == DTYPE_STRING;
}
// Data integers, which wrap; not `index` or `bool`.
static inline bool dtype_is_integer(DType type) {
  return dtype_class(type) == CLASS_SIGNED || dtype_class(type) == CLASS_UNSIGNED;
}

#endif
