// Casts to and from the types that no target computes with, as arithmetic on their bits. Every
// dialect prints these formulas, unless its target has an instruction.
#ifndef TENON_EMIT_CONVERSIONS_H
#define TENON_EMIT_CONVERSIONS_H

#include "ir/expr.h"

// Whether generated code holds a type as bits: a narrow float, or an integer of less than a byte.
static inline bool dtype_is_encoded(DType type) {
  return dtype_is_narrow(type) || dtype_is_tiny(type);
}
// The type that such a one is computed in.
static inline DType dtype_widened(DType type) {
  return dtype_is_float(type)                ? DTYPE_FLOAT32
         : dtype_class(type) == CLASS_SIGNED ? DTYPE_INT8
                                             : DTYPE_UINT8;
}
// The unsigned integer that holds its bits.
static inline DType dtype_holder(DType type) {
  return dtype_bytes(type) == 2 ? DTYPE_UINT16 : DTYPE_UINT8;
}

// An encoded value in its widened type; and a value of that type as an encoded one.
const Expr *conversion_widen(Context *c, const Expr *value);
const Expr *conversion_narrow(Context *c, DType type, const Expr *wide);
// A value of the type that `type` widens to, which narrows as any `value` would by itself: the two
// steps round once. Without `has_float64`, only a float64 takes a step in that type.
const Expr *conversion_prepare(Context *c, DType type, const Expr *value, bool has_float64);

#endif
