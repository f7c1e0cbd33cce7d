// Operators that change the type of each element. The IR's cast rounds to nearest and overflows as
// the type does; what ONNX wants beyond that is arithmetic before it.
#include "ops/conversion.h"

#include <math.h>

#include "ir/floats.h"

static bool saturates(Definition *d) {
  return !call_has(d, "saturate") || call_integer(d, "saturate");
}

// A value that is already the power of two which `real` rounds to, or NaN.
static const Expr *rounded_to_power(Definition *d, const Expr *real, DType type) {
  Context *c = d->c;
  const Expr *largest = expr_number(c, real->type, float_largest(type));
  const Expr *size = quote(c, "abs(_1)", real);
  const Expr *held = quote(c, "max(min(_1, _2), 1 / _2)", size, largest);
  const Expr *power = expr_cast(c, real->type, expr_cast(c, type, held));
  if (call_string_is(d, "round_mode", "down"))
    power = quote(c, "select(_1 > _2, _1 / 2, _1)", power, held);
  else if (!call_string_is(d, "round_mode", "nearest"))
    power = quote(c, "select(_1 < _2, _1 * 2, _1)", power, held);
  if (saturates(d)) return power;
  return quote(c, "select(_1 == _2, _3, _4)", held, size, power, expr_number(c, real->type, NAN));
}

static const Expr *to_tiny_float(Definition *d, const Expr *value, DType type) {
  Context *c = d->c;
  if (value->type != DTYPE_FLOAT64) value = expr_cast(c, DTYPE_FLOAT32, value);
  FloatFormat format = float_format(type);
  if (!format.sign) return rounded_to_power(d, value, type);
  if (!saturates(d) || format.overflow == format.largest) return value;
  return quote(c, "max(min(_1, _2), -_2)", value, expr_number(c, value->type, float_largest(type)));
}

// ONNX leaves a float that is out of range undefined. Its tests, through ml_dtypes, expect 0.
static const Expr *to_tiny_integer(Context *c, const Expr *real, DType type) {
  const Expr *whole = expr_cast(c, DTYPE_INT32, real);
  const Expr *wrapped = expr_cast(c, DTYPE_INT32, expr_cast(c, type, whole));
  return quote(c, "select(_1 == _2, _1, 0)", whole, wrapped);
}

Tensor tensor_convert(Definition *d, Tensor t, DType type) {
  if (t.value->type == type || !dtype_is_tiny(type)) return tensor_cast(d, t, type);
  if (dtype_is_float(type))
    t.value = to_tiny_float(d, t.value, type);
  else if (dtype_is_float(t.value->type))
    t.value = to_tiny_integer(d->c, t.value, type);
  return tensor_cast(d, t, type);
}

static void cast(Definition *d) {
  DType type = call_has(d, "to") ? call_dtype(d, "to") : call_type(d, "target");
  call_yield_exactly(d, tensor_convert(d, call_tensor(d, "x"), type));
}

static void bit_cast(Definition *d) {
  Tensor x = call_tensor(d, "x");
  DType from = x.value->type, to = call_dtype(d, "to");
  if (dtype_bits(from) != dtype_bits(to))
    invalid(d, "%s has %d bits and %s has %d; they must be equal", dtype_name(from),
            dtype_bits(from), dtype_name(to), dtype_bits(to));
  Context *c = d->c;
  if (from == DTYPE_BOOL) x = tensor_cast(d, x, DTYPE_UINT8);
  x.value = expr_bitcast(c, to == DTYPE_BOOL ? DTYPE_UINT8 : to, x.value);
  call_yield(d, tensor_cast(d, x, to));
}

#define SATURATE "saturate=1"
#define ROUND_MODE "saturate=1, round_mode='up'|'down'|'nearest'"

// clang-format off
const Operator conversion_operators[] = {
  {"Cast",     6,  "x, *, to: int",                  .build = cast},
  {"Cast",     19, "x, *, to: int, " SATURATE,       .build = cast},
  {"Cast",     24, "x, *, to: int, " ROUND_MODE,     .build = cast},
  {"CastLike", 15, "x, target: any",                 .build = cast},
  {"CastLike", 19, "x, target: any, *, " SATURATE,   .build = cast},
  {"CastLike", 24, "x, target: any, *, " ROUND_MODE, .build = cast},
  {"BitCast",  26, "x, *, to: int",                  .build = bit_cast},
  {0},
};
// clang-format on
