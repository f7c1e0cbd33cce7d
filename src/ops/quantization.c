// Between floats and quantised tensors: real = (quantised - zero point) * scale.
#include "ops/quantization.h"

#include <math.h>

#include "ops/conversion.h"

Tensor quantization_parameter(Definition *d, const char *name, DType type) {
  Tensor t = call_tensor(d, name);
  if (t.value && !expr_is(shape_count(d, t.shape), 1)) return tensor_cast(d, t, type);
  return tensor_of((ExprList){0}, call_scalar(d, name, type));
}

Tensor quantization_finish(Definition *d, Tensor steps, Tensor zero_point, DType type) {
  Context *c = d->c;
  if (!dtype_is_float(type)) steps = compute(d, "round(_1)", steps);
  if (!expr_is(zero_point.value, 0)) steps = compute(d, "_1 + _2", steps, zero_point);
  if (dtype_is_float(type)) return tensor_convert(d, steps, type);
  const Expr *least = expr_cast(c, DTYPE_FLOAT32, expr_number(c, type, -INFINITY));
  const Expr *greatest = expr_cast(c, DTYPE_FLOAT32, expr_number(c, type, INFINITY));
  steps.value = quote(c, "int32(max(min(_1, _3), _2))", steps.value, least, greatest);
  return tensor_cast(d, steps, type);
}

static Tensor by_blocks(Definition *d, const char *name, Tensor t, Tensor x, int axis) {
  Context *c = d->c;
  const Expr *size = call_shape(d, "block_size").items[0];
  require_rank(d, name, t, rank(x), rank(x));
  FOR_RANGE (i, rank(x))
    require_extent(d, name, t, i, i == axis ? expr_ceil_div(c, extent(x, i), size) : extent(x, i));
  return tensor_view(
      d, t, x.shape,
      exprs_with(c, places(d, 0, rank(x)), axis, expr_floor_div(c, place(d, axis), size)));
}

// A scale or a zero point, for each element of `x`: one for the whole, for each position along the
// axis, or for each block along it.
static Tensor spread(Definition *d, const char *name, Tensor x) {
  Tensor t = quantization_parameter(d, name, DTYPE_FLOAT32);
  if (!rank(t)) return t;
  if (!call_has(d, "axis")) return tensor_of((ExprList){0}, tensor_only(d, name, t));
  int axis = call_axis(d, "axis", rank(x));
  if (call_integer(d, "block_size")) return by_blocks(d, name, t, x, axis);
  require_rank(d, name, t, 1, 1);
  t = tensor_insert_axes(d, t, axes_between(d->c, 1, rank(x) - axis));
  return tensor_fit(d, name, t, x.shape);
}

// The type that an attribute names, unless that is 0.
static DType type_or(Definition *d, const char *name, DType fallback) {
  return call_integer(d, name) ? call_dtype(d, name) : fallback;
}

// Computing in a narrow float is computing in float32 and rounding.
static Tensor rounded(Definition *d, Tensor t, DType precision) {
  return tensor_cast(d, dtype_is_half(precision) ? tensor_cast(d, t, precision) : t, DTYPE_FLOAT32);
}

static DType quantized_type(Definition *d) {
  bool has_zero = call_has(d, "zero_point");
  DType implied = has_zero ? call_type(d, "zero_point") : DTYPE_UINT8;
  DType type = type_or(d, "output_dtype", implied);
  if (has_zero && type != implied)
    invalid(d, "'output_dtype' is %s; it must be %s, like 'zero_point'", dtype_name(type),
            dtype_name(implied));
  if (!dtype_is_tiny(type) && (!dtype_is_integer(type) || dtype_bits(type) > 16))
    invalid(
        d,
        "the quantised type is %s; it must be an integer of up to 16 bits, or a float of up to 8",
        dtype_name(type));
  return type;
}

static void quantize(Definition *d) {
  DType precision = type_or(d, "precision", call_type(d, "scale"));
  Tensor x = rounded(d, call_tensor(d, "x"), precision);
  Tensor scale = rounded(d, spread(d, "scale", x), precision);
  Tensor steps = rounded(d, compute(d, "_1 / _2", x, scale), precision);
  Tensor zero_point = spread(d, "zero_point", x);
  call_yield(d, quantization_finish(d, steps, zero_point, quantized_type(d)));
}

static void dequantize(Definition *d) {
  DType type = type_or(d, "output_dtype", call_type(d, "scale"));
  if (!dtype_is_float(type) || dtype_is_tiny(type))
    invalid(d, "the result would be %s; 'output_dtype' must name a float of 16 bits or more",
            dtype_name(type));
  Tensor x = tensor_cast(d, call_tensor(d, "x"), DTYPE_FLOAT32);
  Tensor zero_point = spread(d, "zero_point", x);
  Tensor scale = spread(d, "scale", x);
  if (!expr_is(zero_point.value, 0)) x = compute(d, "_1 - _2", x, zero_point);
  call_yield_exactly(d, tensor_cast(d, compute(d, "_1 * _2", x, scale), type));
}

// The range always holds 0. If it holds no more, the scale is 1.
static void quantize_dynamically(Definition *d) {
  Tensor x = tensor_cast(d, call_tensor(d, "x"), DTYPE_FLOAT32);
  Tensor low = compute(d, "min(_1, 0)", tensor_fold(d, "least", EXPR_MIN, x, 0));
  Tensor high = compute(d, "max(_1, 0)", tensor_fold(d, "greatest", EXPR_MAX, x, 0));
  Tensor scale = compute(d, "scale = 1 if _1 == _2 else (_2 - _1) / 255; scale", low, high);
  Tensor zero_point = compute(d, "zero = uint8(round(-_1 / _2)); zero", low, scale);
  Tensor steps = compute(d, "_1 / _2", x, scale);
  call_yield(d,
             quantization_finish(d, steps, tensor_cast(d, zero_point, DTYPE_FLOAT32), DTYPE_UINT8));
  call_yield_exactly(d, scale);
  call_yield(d, zero_point);
}

#define QUANTIZE "x: number, scale: number, zero_point: any=None"
#define DEQUANTIZE "x: any, scale: real, zero_point: x=None"
#define BLOCKS ", *, axis=1, block_size=0"

// clang-format off
const Operator quantization_operators[] = {
  {"QuantizeLinear",   10, QUANTIZE,                                        .build = quantize},
  {"QuantizeLinear",   13, QUANTIZE ", *, axis=1",                          .build = quantize},
  {"QuantizeLinear",   19, QUANTIZE ", *, axis=1, saturate=1",              .build = quantize},
  {"QuantizeLinear",   21, QUANTIZE BLOCKS ", saturate=1, output_dtype=0",  .build = quantize},
  {"QuantizeLinear",   23, QUANTIZE BLOCKS ", saturate=1, output_dtype=0, precision=0",
   .build = quantize},
  {"DequantizeLinear", 10, DEQUANTIZE,                                      .build = dequantize},
  {"DequantizeLinear", 13, DEQUANTIZE ", *, axis=1",                        .build = dequantize},
  {"DequantizeLinear", 21, DEQUANTIZE BLOCKS,                               .build = dequantize},
  {"DequantizeLinear", 23, DEQUANTIZE BLOCKS ", output_dtype=0",            .build = dequantize},
  {"DynamicQuantizeLinear", 11, "x: real", .build = quantize_dynamically},
  {0},
};
// clang-format on
