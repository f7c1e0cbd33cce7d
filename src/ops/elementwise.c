// Operators that compute each element from the matching elements of their arguments.
#include <math.h>

#include "ops/definition.h"

// The row's formula between all the arguments, by halves so that many stay shallow.
static Tensor combine_all(Definition *d, TensorList terms) {
  EXPECT(d->c, terms.count > 0);
  if (terms.count == 1) return terms.items[0];
  int half = (terms.count + 1) / 2;
  Tensor left = combine_all(d, SLICE(terms, 0, half));
  Tensor right = combine_all(d, SLICE(terms, half, terms.count));
  return compute(d, d->op->as, left, right);
}

static void variadic(Definition *d) { call_yield(d, combine_all(d, call_tensors(d))); }

static void mean(Definition *d) {
  Tensor sum = combine_all(d, call_tensors(d));
  const Expr *count = expr_integer(d->c, sum.value->type, d->arguments.count);
  call_yield(d, compute(d, "_1 / _2", sum, tensor_of((ExprList){0}, count)));
}

// Exact, by squaring, for the exponents from 0 to 63. No other base than 0, 1 and -1 has a larger
// power that fits, and for those `otherwise` is exact.
static const Expr *integer_power(Context *c, const Expr *base, const Expr *exponent,
                                 const Expr *otherwise) {
  exponent = expr_cast(c, DTYPE_INT64, exponent);
  const Expr *product = expr_integer(c, base->type, 1);
  for (int bit = 1; bit < 64; bit *= 2) {
    const Expr *set = quote(c, "(_1 & _2) != 0", exponent, expr_integer(c, DTYPE_INT64, bit));
    product = quote(c, "_1 * select(_2, _3, 1)", product, set, base);
    base = expr_mul(c, base, base);
  }
  return quote(c, "select(0 <= _1 and _1 < 64, _2, _3)", exponent, product, otherwise);
}

static const Expr *real_power(Context *c, const Expr *base, const Expr *exponent) {
  const Expr *known = expr_cast(c, DTYPE_FLOAT64, exponent);
  double n = expr_is_constant(known) ? known->constant.real : NAN;
  if (n == 1) return base;
  if (n == 2) return quote(c, "_1 * _1", base);
  if (n == 3) return quote(c, "_1 * _1 * _1", base);
  if (n == 4) return quote(c, "(_1 * _1) * (_1 * _1)", base);
  if (n == -1) return quote(c, "1 / _1", base);
  if (n == 0.5) // A square root, but for the powers of -0 and -inf.
    return quote(c, "abs(select(_1 == _2, _2, sqrt(_1)))", base,
                 expr_number(c, base->type, -INFINITY));
  if (base->type == exponent->type) return expr_binary(c, EXPR_POWER, base, exponent);
  const Expr *wide = expr_binary(c, EXPR_POWER, expr_cast(c, DTYPE_FLOAT64, base), known);
  return expr_cast(c, base->type, wide);
}

static void power(Definition *d) {
  Context *c = d->c;
  Tensor x = call_tensor(d, "x"), y = call_tensor(d, "exponent");
  ExprList shape = shape_broadcast(d, x.shape, y.shape);
  const Expr *base = tensor_stretch(d, x, shape).value,
             *exponent = tensor_stretch(d, y, shape).value;
  bool real = dtype_is_float(base->type);
  const Expr *value = real_power(c, real ? base : expr_cast(c, DTYPE_FLOAT64, base), exponent);
  value = expr_cast(c, base->type, value);
  if (!real && dtype_is_integer(exponent->type)) value = integer_power(c, base, exponent, value);
  call_yield(d, tensor_of(shape, value));
}

static void dropout(Definition *d) {
  Tensor x = call_tensor(d, "x");
  call_yield(d, x);
  DType mask = d->op->since < 10 ? x.value->type : DTYPE_BOOL;
  call_yield(d, tensor_of(x.shape, expr_integer(d->c, mask, 1)));
}

// clang-format off
const Operator elementwise_operators[] = {
  // Arithmetic.
  {"Add",        7,  "a: number, b",               .as = "a + b", .commutes = true},
  {"Sub",        7,  "a: number, b",               .as = "a - b"},
  {"Mul",        7,  "a: number, b",               .as = "a * b", .commutes = true},
  {"Div",        7,  "a: number, b",               .as = "div(a, divisor(b))"},
  {"Mod",        10, "a: number, b, *, fmod=0",
   .as = "rem(a, divisor(b)) if fmod else a % divisor(b)"},
  {"Pow",        7,  "x: number, exponent: number", .build = power},
  {"Sum",        6,  "*x: number",                 .as = "_1 + _2", .build = variadic},
  {"Min",        6,  "*x: number",                 .as = "min(_1, _2)", .build = variadic, .commutes = true},
  {"Max",        6,  "*x: number",                 .as = "max(_1, _2)", .build = variadic, .commutes = true},
  {"Mean",       6,  "*x: real",                   .as = "_1 + _2", .build = mean},
  {"Neg",        6,  "x: number",                  .as = "-x"},
  {"Abs",        6,  "x: number",                  .as = "abs(x)"},
  {"Sign",       9,  "x: number",                  .as = "1 if x > 0 else -1 if x < 0 else x"},
  {"Reciprocal", 6,  "x: real",                    .as = "1 / x"},
  {"Floor",      6,  "x: real",                    .as = "floor(x)"},
  {"Ceil",       6,  "x: real",                    .as = "ceil(x)"},
  {"Round",      11, "x: real",                    .as = "round(x)"},
  {"Clip",       6,  "x: real, *, min=-3.4028234e38, max=3.4028234e38", .as = "clamp(x, min, max)"},
  {"Clip",       11, "x: number, low=None, high=None",
   .as = "(clamp(x, only(low), only(high)) if given(high) else max(x, only(low))) if given(low)"
         " else min(x, only(high)) if given(high) else x"},

  // Functions of reals. The longer forms keep small results exact and large ones finite.
  {"Sqrt",  6,  "x: real",   .as = "sqrt(x)"},
  {"Exp",   6,  "x: real",   .as = "exp(x)"},
  {"Expm1", 29, "x: real",   .as = "expm1(x)"},
  {"Log",   6,  "x: real",   .as = "log(x)"},
  {"Log1p", 29, "x: real",   .as = "log1p(x)"},
  {"Erf",   9,  "x: number", .as = "like(erf(real(x)), x)"},
  {"Sin",   7,  "x: real",   .as = "sin(x)"},
  {"Cos",   7,  "x: real",   .as = "cos(x)"},
  {"Tan",   7,  "x: real",   .as = "sin(x) / cos(x)"},
  {"Asin",  7,  "x: real",   .as = "atan(x / sqrt((1 - x) * (1 + x)))"},
  {"Acos",  7,  "x: real",   .as = "2 * atan(sqrt((1 - x) / (1 + x)))"},
  {"Atan",  7,  "x: real",   .as = "atan(x)"},
  {"Sinh",  9,  "x: real",   .as = "tanh(x) * cosh(x)"},
  {"Cosh",  9,  "x: real",   .as = "cosh(x)"},
  {"Tanh",  6,  "x: real",   .as = "tanh(x)"},
  {"Asinh", 9,  "x: real",
   .as = "with_sign(log(abs(x)) + log(2) if abs(x) > 1e9"
         "          else log1p(abs(x) + x * x / (1 + sqrt(1 + x * x))), x)"},
  {"Acosh", 9,  "x: real",
   .as = "log(x) + log(2) if x > 1e9 else log1p(x - 1 + sqrt(x - 1) * sqrt(x + 1))"},
  {"Atanh", 9,  "x: real",   .as = "0.5 * (log1p(x) - log1p(-x))"},

  // Activations.
  {"Relu",            6,  "x: number",                .as = "max(x, 0)"},
  {"LeakyRelu",       6,  "x: real, *, alpha=0.01",   .as = "alpha * x if x < 0 else x"},
  {"PRelu",           7,  "x: number, slope",         .as = "fit(slope, x) * x if x < 0 else x"},
  {"ThresholdedRelu", 10, "x: real, *, alpha=1.0",    .as = "x if x > alpha else 0"},
  {"Elu",             6,  "x: real, *, alpha=1.0",    .as = "alpha * expm1(x) if x < 0 else x"},
  {"Celu",            12, "x: real, *, alpha=1.0",
   .as = "max(x, 0) + min(alpha * expm1(x / alpha), 0)"},
  {"Selu",            6,  "x: real, *, alpha=1.67326324, gamma=1.05070099",
   .as = "gamma * (x if x > 0 else alpha * expm1(x))"},
  {"Sigmoid",         6,  "x: real",                  .as = "sigmoid(x)"},
  {"HardSigmoid",     6,  "x: real, *, alpha=0.2, beta=0.5", .as = "clamp(alpha * x + beta, 0, 1)"},
  {"Swish",           24, "x: real, *, alpha=1.0",    .as = "swish(x, alpha)"},
  {"HardSwish",       14, "x: real",                  .as = "x * clamp(fma(x, 1 / 6, 0.5), 0, 1)"},
  {"Softplus",        1,  "x: real",                  .as = "softplus(x)"},
  {"Softsign",        1,  "x: real",                  .as = "x / (1 + abs(x))"},
  {"Mish",            18, "x: real",                  .as = "x * tanh(softplus(x))"},
  {"Gelu",            20, "x: real, *, approximate='none'|'tanh'", .as = "gelu_as(x, approximate)"},
  {"GeGLU",           29, "a: real, b, *, approximate='none'|'tanh'",
   .as = "gelu_as(a, approximate) * fit(b, a)"},
  {"SwiGLU",          28, "a: real, b, *, alpha=1.0", .as = "swish(a, alpha) * fit(b, a)"},
  {"Shrink",          9,  "x: number, *, bias=0.0, lambd=0.5",
   .as = "like(real(x) + bias if real(x) < -lambd"
         "     else real(x) - bias if real(x) > lambd else 0, x)"},

  // Comparisons, logic and bits.
  {"Equal",          7,  "a, b",         .as = "a == b", .commutes = true},
  {"Less",           7,  "a: number, b", .as = "a < b"},
  {"LessOrEqual",    12, "a: number, b", .as = "a <= b"},
  {"Greater",        7,  "a: number, b", .as = "a > b"},
  {"GreaterOrEqual", 12, "a: number, b", .as = "a >= b"},
  {"IsNaN",          9,  "x: real",      .as = "x != x"},
  {"IsInf",          10, "x: real, *, detect_negative=1, detect_positive=1",
   .as = "x == -inf and detect_negative != 0 or x == inf and detect_positive != 0"},
  {"Not",            1,  "x: bool",      .as = "not x"},
  {"And",            7,  "a: bool, b",   .as = "a and b", .commutes = true},
  {"Or",             7,  "a: bool, b",   .as = "a or b", .commutes = true},
  {"Xor",            7,  "a: bool, b",   .as = "a != b", .commutes = true},
  {"Where",          9,  "condition: bool, a: any, b: a", .as = "select(condition, a, b)"},
  {"BitwiseNot",     18, "x: integer",    .as = "like(int64(-1), x) ^ x"},
  {"BitwiseAnd",     18, "a: integer, b", .as = "a & b", .commutes = true},
  {"BitwiseOr",      18, "a: integer, b", .as = "a | b", .commutes = true},
  {"BitwiseXor",     18, "a: integer, b", .as = "a ^ b", .commutes = true},
  {"BitShift",       11, "a: integer, b, *, direction: 'LEFT'|'RIGHT'",
   .as = "a << b if direction == 'LEFT' else a >> b"},

  // Copies.
  {"Identity", 1,  "x",                               .as = "x"},
  {"Dropout",  7,  "x: real, *, ratio=0.5",           .build = dropout},
  {"Dropout",  10, "x: real, *, ratio=0.5",           .build = dropout},
  {"Dropout",  12, "x: real, ratio: real=None, training_mode: bool=None, *, seed: int=None",
   .graph = "dropout"},
  {0},
};
// clang-format on
