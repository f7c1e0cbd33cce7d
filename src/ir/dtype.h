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

// X(kind, spelling, class, bits)
#define DTYPES(X)                                                                                  \
  X(BOOL, "bool", CLASS_BOOL, 8)                                                                   \
  X(INDEX, "index", CLASS_INDEX, 64)                                                               \
  X(INT4, "int4", CLASS_SIGNED, 4)                                                                 \
  X(INT8, "int8", CLASS_SIGNED, 8)                                                                 \
  X(INT16, "int16", CLASS_SIGNED, 16)                                                              \
  X(INT32, "int32", CLASS_SIGNED, 32)                                                              \
  X(INT64, "int64", CLASS_SIGNED, 64)                                                              \
  X(UINT4, "uint4", CLASS_UNSIGNED, 4)                                                             \
  X(UINT8, "uint8", CLASS_UNSIGNED, 8)                                                             \
  X(UINT16, "uint16", CLASS_UNSIGNED, 16)                                                          \
  X(UINT32, "uint32", CLASS_UNSIGNED, 32)                                                          \
  X(UINT64, "uint64", CLASS_UNSIGNED, 64)                                                          \
  X(FLOAT16, "float16", CLASS_FLOAT, 16)                                                           \
  X(BFLOAT16, "bfloat16", CLASS_FLOAT, 16)                                                         \
  X(FLOAT32, "float32", CLASS_FLOAT, 32)                                                           \
  X(FLOAT64, "float64", CLASS_FLOAT, 64)                                                           \
  X(STRING, "string", CLASS_HANDLE, 64)                                                            \
  X(ADDRESS, "address", CLASS_HANDLE, 64)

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
bool dtype_parse(const char *spelling, DType *type);

static inline int dtype_bytes(DType type) { return (dtype_bits(type) + 7) / 8; }
static inline bool dtype_is_float(DType type) { return dtype_class(type) == CLASS_FLOAT; }
static inline bool dtype_is_half(DType type) {
  return type == DTYPE_FLOAT16 || type == DTYPE_BFLOAT16;
}
// Data integers, which wrap; not `index` or `bool`.
static inline bool dtype_is_integer(DType type) {
  return dtype_class(type) == CLASS_SIGNED || dtype_class(type) == CLASS_UNSIGNED;
}

#endif
