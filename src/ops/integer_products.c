// Products of quantised tensors. The contraction multiplies the stored elements themselves, exactly
// in int32, and the zero points are terms beside it:
//
//   sum((x - zx) * (w - zw))  =  sum(x * w)  -  zw * sum(x)  -  zx * sum(w - zw)
//
// The second term vanishes for symmetric weights, and the third is a bias, which folds if it is
// constant. A convolution pads with the zero point. 8-bit floats are summed in float32.
#include "ops/contraction.h"
#include "ops/quantization.h"
#include "ops/window.h"

static DType sum_type(Definition *d, const char *x, const char *w) {
  DType types[] = {call_type(d, x), call_type(d, w)};
  FOR_RANGE (i, 2)
    if (dtype_bits(types[i]) != 8 || (dtype_is_float(types[i]) && d->op->since < 21))
      invalid(d, "'%s' is %s; it must be int8 or uint8%s", i ? w : x, dtype_name(types[i]),
              d->op->since < 21 ? "" : ", or a float of 8 bits");
  return dtype_is_float(types[0]) || dtype_is_float(types[1]) ? DTYPE_FLOAT32 : DTYPE_INT32;
}

// Exporters spell out a zero for each channel.
static bool is_all_zeros(Definition *d, const char *name) {
  if (!call_has(d, name)) return true;
  const Value *value =
      d->arguments.items[formal_find(d->signature->arguments, name_of(d->c, name))];
  const Binding *data = value->definition;
  return data && data->kind == BINDING_DATA && !data->data.trainable &&
         type_count(d->c, value->type) > 0 && data_is_uniform(d->c, value) &&
         !*(const char *)data->data.bytes;
}

static Tensor zero_point(Definition *d, const char *name, DType type) {
  Tensor t = quantization_parameter(d, name, type);
  if (is_all_zeros(d, name)) t.value = expr_integer(d->c, type, 0);
  return t;
}

// `bias`, if there is one, less the third term; or no tensor if both vanish. `axes` are those that
// the product sums over.
static Tensor bias_term(Definition *d, Tensor bias, Tensor x_zero, Tensor w, Tensor w_zero,
                        IntegerList axes) {
  if (expr_is(x_zero.value, 0)) return bias;
  Tensor totals = tensor_reduce(d, EXPR_ADD, compute(d, "_1 - _2", w, w_zero), axes, true);
  Tensor term = bias.value ? compute(d, "_1 - _2 * _3", bias, x_zero, totals)
                           : compute(d, "-(_1 * _2)", x_zero, totals);
  return rank(x_zero) ? term : tensor_store(d, "offset", term);
}

static Tensor requantize(Definition *d, Tensor sums, Tensor x_scale, Tensor w_scale) {
  Context *c = d->c;
  Tensor y_scale = tensor_of((ExprList){0}, call_scalar(d, "y_scale", DTYPE_FLOAT32));
  Tensor y_zero = tensor_of((ExprList){0}, call_scalar(d, "y_zero_point", DTYPE_FLOAT32));
  Tensor factor = compute(d, "_1 * _2 / _3", x_scale, w_scale, y_scale);
  if (!rank(x_scale)) factor = tensor_store(d, "factor", factor);
  DType type = call_type(d, "y_zero_point");
  if (dtype_bits(type) != 8)
    fail(c, ERROR_INVALID, "'y_zero_point' is %s; it must have 8 bits", dtype_name(type));
  return quantization_finish(d, compute(d, "float32(_1) * _2", sums, factor), y_zero, type);
}

// A parameter of the left factor, which a vector gives for each row; and one of the right.
static Tensor for_rows(Definition *d, const char *name, Tensor t, Tensor a) {
  if (rank(t) == 1) t = tensor_insert_axes(d, t, LIST_OF(d->c, IntegerList, 1));
  ExprList shape = exprs_with(d->c, a.shape, rank(a) - 1, expr_index(d->c, 1));
  return rank(t) ? tensor_fit(d, name, t, shape) : t;
}

static Tensor for_columns(Definition *d, const char *name, Tensor t, Tensor b) {
  ExprList shape = exprs_with(d->c, b.shape, rank(b) - 2, expr_index(d->c, 1));
  return rank(t) ? tensor_fit(d, name, t, shape) : t;
}

static void matmul(Definition *d) {
  Context *c = d->c;
  DType type = sum_type(d, "a", "b");
  Tensor a = tensor_cast(d, call_tensor(d, "a"), type),
         b = tensor_cast(d, call_tensor(d, "b"), type);
  require_rank(d, "a", a, 1, MAX_RANK);
  require_rank(d, "b", b, 1, MAX_RANK);
  bool one_row = rank(a) == 1, one_column = rank(b) == 1;
  if (one_row) a = tensor_insert_axes(d, a, LIST_OF(c, IntegerList, 0));
  if (one_column) b = tensor_insert_axes(d, b, LIST_OF(c, IntegerList, 1));
  Tensor a_zero = for_rows(d, "a_zero_point", zero_point(d, "a_zero_point", type), a);
  Tensor b_zero = for_columns(d, "b_zero_point", zero_point(d, "b_zero_point", type), b);

  Tensor bias = bias_term(d, (Tensor){0}, a_zero, b, b_zero, LIST_OF(c, IntegerList, rank(b) - 2));
  Tensor rows = tensor_reduce(d, EXPR_ADD, a, LIST_OF(c, IntegerList, rank(a) - 1), true);
  Tensor y = contraction_multiply(d, a, b);
  if (!expr_is(b_zero.value, 0)) y = compute(d, "_1 - _2 * _3", y, b_zero, rows);
  if (bias.value) y = compute(d, "_1 + _2", y, bias);
  if (call_has(d, "y_scale")) {
    Tensor a_scale = for_rows(d, "a_scale", quantization_parameter(d, "a_scale", DTYPE_FLOAT32), a);
    Tensor b_scale =
        for_columns(d, "b_scale", quantization_parameter(d, "b_scale", DTYPE_FLOAT32), b);
    y = requantize(d, y, a_scale, b_scale);
  }
  IntegerList added = {0};
  if (one_row) PUSH(c, added, rank(y) - 2);
  if (one_column) PUSH(c, added, rank(y) - 1);
  call_yield(d, tensor_drop_axes(d, y, added));
}

// A scalar, or a vector for the channels of the result, at the rank of the weights.
static Tensor for_filters(Definition *d, const char *name, Tensor t, Tensor w) {
  if (!rank(t)) return t;
  require_rank(d, name, t, 1, 1);
  ExprList ones = exprs_repeat(d->c, expr_index(d->c, 1), rank(w));
  t = tensor_insert_axes(d, t, axes_between(d->c, 1, rank(w)));
  return tensor_fit(d, name, t, exprs_with(d->c, ones, 0, extent(w, 0)));
}

// From there to where the result has its channels.
static Tensor for_channels(Definition *d, Tensor t) {
  return rank(t) ? tensor_drop_axes(d, t, LIST_OF(d->c, IntegerList, 1)) : t;
}

// The sum of each window of each group, for each channel of `y`.
static Tensor window_sums(Definition *d, Tensor x, Tensor w, const Expr *fill, Tensor y) {
  Context *c = d->c;
  const Expr *groups = window_attribute(d, "group", 1, 1).items[0];
  Tensor ones = tensor_of(exprs_with(c, w.shape, 0, groups), expr_integer(c, fill->type, 1));
  const Expr *group = expr_floor_div(c, place(d, 1), expr_floor_div(c, extent(y, 1), groups));
  return tensor_along(d, convolution_sums(d, x, ones, fill), 1, extent(y, 1), group);
}

static void convolution(Definition *d) {
  DType type = sum_type(d, "x", "w");
  Tensor x = tensor_cast(d, call_tensor(d, "x"), type),
         w = tensor_cast(d, call_tensor(d, "w"), type);
  Tensor x_zero = tensor_of((ExprList){0}, call_scalar(d, "x_zero_point", type));
  Tensor y = convolution_sums(d, x, w, x_zero.value), bias = call_tensor(d, "bias");
  Tensor w_zero = for_filters(d, "w_zero_point", zero_point(d, "w_zero_point", type), w);
  if (!expr_is(w_zero.value, 0)) {
    Tensor sums = window_sums(d, x, w, x_zero.value, y);
    y = compute(d, "_1 - _2 * _3", y, for_channels(d, w_zero), sums);
  }
  if (bias.value) bias = for_filters(d, "bias", tensor_cast(d, bias, type), w);
  bias = bias_term(d, bias, x_zero, w, w_zero, axes_between(d->c, 1, rank(w)));
  if (bias.value) y = compute(d, "_1 + _2", y, for_channels(d, bias));
  if (call_has(d, "y_scale")) {
    Tensor x_scale = tensor_of((ExprList){0}, call_scalar(d, "x_scale", DTYPE_FLOAT32));
    Tensor w_scale =
        for_filters(d, "w_scale", quantization_parameter(d, "w_scale", DTYPE_FLOAT32), w);
    y = requantize(d, y, x_scale, for_channels(d, w_scale));
  }
  call_yield(d, y);
}

#define QUANTIZED(x) x ": number, " x "_scale: real, " x "_zero_point: " x ", "
#define RESULT "y_scale: real, y_zero_point: number"
#define FILTERS ", *, group=1, kernel_shape: ints=None, dilations: ints=None, " WINDOW

// clang-format off
const Operator integer_products_operators[] = {
  {"MatMulInteger", 10, "a: integer, b: integer, a_zero_point: a=None, b_zero_point: b=None",
   .build = matmul},
  {"QLinearMatMul", 10, QUANTIZED("a") QUANTIZED("b") RESULT, .build = matmul},
  {"QLinearMatMul", 21, QUANTIZED("a") QUANTIZED("b") RESULT, .build = matmul},
  {"ConvInteger",   10, "x: integer, w: integer, x_zero_point: x=None, w_zero_point: w=None" FILTERS,
   .build = convolution},
  {"QLinearConv",   10, QUANTIZED("x") QUANTIZED("w") RESULT ", bias: integer=None" FILTERS,
   .build = convolution},
  {0},
};
// clang-format on
