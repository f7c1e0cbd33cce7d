// Replaces float32 exp, erf, gelu, tanh and log by polynomials, which work on whole vectors.
//
//   y[i] = exp(x[i])      ->      y[i] = polynomial(x[i] - n*ln2) * 2**n
//
// The coefficients are weighted minimax fits, rounded one at a time. These are the largest errors
// over every 101st float32, with or without a fused multiply-add:
//
//   exp    2.2 ulp; with a fused multiply-add, which saves a step, 6 ulp at the ends of its range
//   log    1.2 ulp
//   tanh   3.8 ulp, and 1.1e-7 absolutely
//   erf    11 ulp (near 0), and 9e-8 absolutely
//   gelu   1.5e-6 * |x| up to 1, then 6e-7 and the result's rounding; exactly -0 or x beyond 6
//
// NaN and the infinities give what libm gives, and gelu gives its limit, -0, at minus infinity. exp
// is exactly 0 below -87, where its true value is under 1.7e-38; it makes no denormal on the way,
// as those are slow.
#include "loop/approximate_math.h"

#include <math.h>

#include "loop/passes.h"
#include "text/text.h"

// 2 * exp(r), for |r| <= ln2 / 2.
static const double twice_exp[] = {2,           1.9999994,    0.999982953,
                                   0.333353072, 0.0837963521, 0.0165782291};
// (2**r - 1) / r, for |r| <= 1/2.
static const double exp2_slope[] = {0.693147182,   0.240226492,   0.0555036739,
                                    0.00961830933, 0.00133873988, 0.000153826695};
// log2(erfc(a)) / a, for 0 <= a <= 4.
static const double log_erfc[] = {-1.62790787,     -0.918427706,   -0.148424149,   0.0281208307,
                                  -0.000616523204, -0.00158923003, 0.000477075664, -4.92781692e-05};
// The fourth root of the normal distribution's tail beyond a, over 6 - a, for 0 <= a <= 6.
static const double tail_root[] = {0.140149444,    -0.00459935749, -0.00912051369,  -0.000774306944,
                                   0.000536916428, 6.31855073e-05, -3.38762911e-05, 2.91967058e-06};
// (log(1 + f) - f) / f**2, for 1 + f within a factor of sqrt(2) of 1.
static const double log_curve[] = {-0.499999911, 0.333339483, -0.250017881, 0.199621603,
                                   -0.165699258, 0.149166062, -0.143107325, 0.0874221325};

static const Expr *number_like(Context *c, const Expr *x, double value) {
  const Expr *number = expr_number(c, x->type, value);
  return x->lanes > 1 ? expr_splat(c, number, x->lanes) : number;
}

#define HORNER(c, x, coefficients) horner(c, x, coefficients, COUNT_OF(coefficients))
static const Expr *horner(Context *c, const Expr *x, const double *coefficients, int count) {
  const Expr *lowest = number_like(c, x, coefficients[0]);
  if (count == 1) return lowest;
  return expr_ternary(c, EXPR_FMA, horner(c, x, coefficients + 1, count - 1), x, lowest);
}

// A product rounded to an integer n, as a float, and 2**(n + shift).
typedef struct Exponent {
  const Expr *whole, *power;
} Exponent;

// Adding 1.5 * 2**23 leaves the rounded product in the low bits, whence a shift takes it to the
// exponent field.
static Exponent split_exponent(Context *c, const Expr *a, const Expr *b, int shift) {
  const Expr *magic = number_like(c, a, 0x1.8p23 + 127 + shift);
  const Expr *sum = expr_ternary(c, EXPR_FMA, a, b, magic);
  const Expr *bits = quote(c, "_1 << 23", expr_bitcast(c, DTYPE_UINT32, sum));
  return (Exponent){expr_sub(c, sum, magic), expr_bitcast(c, DTYPE_FLOAT32, bits)};
}

// Half the power times twice the polynomial reaches the largest floats, and at the lower clamp the
// power's bits are all zero.
static const Expr *approximate_exp(Context *c, const Expr *x, bool has_fma) {
  x = quote(c, "min(max(_1, -87.3), 89.0)", x);
  Exponent n = split_exponent(c, x, number_like(c, x, M_LOG2E), -1);
  // Unless products are exact anyway, ln2 comes in two parts, the first so short that its own is.
  const Expr *rest = quote(c,
                           has_fma ? "fma(_2, -0.693147181, _1)"
                                   : "fma(_2, 2.12194440e-4, fma(_2, -0.693359375, _1))",
                           x, n.whole);
  return expr_mul(c, HORNER(c, rest, twice_exp), n.power);
}

// 2**(a*b) - 1, which keeps its precision near 0. The product must be moderate.
static const Expr *exp2_minus_one(Context *c, const Expr *a, const Expr *b) {
  Exponent n = split_exponent(c, a, b, 0);
  const Expr *rest = quote(c, "fma(_1, _2, -_3)", a, b, n.whole);
  return quote(c, "fma(_1, _2*_3, _1 - 1)", n.power, rest, HORNER(c, rest, exp2_slope));
}

static const Expr *with_sign_of(Context *c, const Expr *value, const Expr *x) {
  const Expr *bits = quote(c, "(_1 & 2147483647) | (_2 & 2147483648)",
                           expr_bitcast(c, DTYPE_UINT32, value), expr_bitcast(c, DTYPE_UINT32, x));
  return expr_bitcast(c, DTYPE_FLOAT32, bits);
}

static const Expr *approximate_erf(Context *c, const Expr *x) {
  const Expr *a = quote(c, "min(abs(_1), 4.0)", x);
  return with_sign_of(c, exp2_minus_one(c, a, HORNER(c, a, log_erfc)), x);
}

// gelu(x) = max(x, 0) - |x| * tail(|x|). The tail's fourth root is gentle enough for a polynomial,
// so this takes fifteen operations, without a division or an exponential.
static const Expr *approximate_gelu(Context *c, const Expr *x) {
  const Expr *a = quote(c, "min(abs(_1), 6.0)", x);
  const Expr *root = quote(c, "(6 - _1) * _2", a, HORNER(c, a, tail_root));
  const Expr *positive = expr_max(c, number_like(c, x, -0.0), x);
  return quote(c, "fma(-_1, (_2*_2) * (_2*_2), _3)", a, root, positive);
}

static const Expr *approximate_tanh(Context *c, const Expr *x) {
  const Expr *a = quote(c, "min(abs(_1), 10.0)", x);
  const Expr *grown = exp2_minus_one(c, a, number_like(c, x, 2 * M_LOG2E));
  return with_sign_of(c, quote(c, "_1 / (_1 + 2)", grown), x);
}

// x = 2**n * (1 + f). Counting the bits from those of sqrt(1/2) centres 1 + f on 1.
static const Expr *approximate_log(Context *c, const Expr *x) {
  const Expr *root_half = expr_integer(c, DTYPE_INT32, 0x3f3504f3);
  const Expr *denormal = expr_lt(c, x, number_like(c, x, 0x1p-126));
  const Expr *normal = quote(c, "select(_2, _1 * 8388608.0, _1)", x, denormal);
  const Expr *bits = expr_sub(c, expr_bitcast(c, DTYPE_INT32, normal), root_half);
  const Expr *n = expr_cast(c, DTYPE_FLOAT32, quote(c, "_1 >> 23", bits));
  n = quote(c, "select(_2, _1 - 23, _1)", n, denormal);
  const Expr *mantissa = quote(c, "(_1 & 8388607) + _2", bits, root_half);
  const Expr *f = quote(c, "_1 - 1", expr_bitcast(c, DTYPE_FLOAT32, mantissa));
  const Expr *finite =
      quote(c, "fma(_1, 0.693147181, fma(_2*_2, _3, _2))", n, f, HORNER(c, f, log_curve));
  return quote(c, "select(_1 > 0, select(_1 < _3, _2, _1), select(_1 == 0, -_3, _4))", x, finite,
               number_like(c, x, INFINITY), number_like(c, x, NAN));
}

const Expr *approximate_function(Context *c, const Expr *e, bool has_fma) {
  if (e->type != DTYPE_FLOAT32) return e;
  if (e->kind == EXPR_EXP) return approximate_exp(c, e->value, has_fma);
  if (e->kind == EXPR_GELU) return approximate_gelu(c, e->value);
  if (e->kind == EXPR_ERF) return approximate_erf(c, e->value);
  if (e->kind == EXPR_TANH) return approximate_tanh(c, e->value);
  if (e->kind == EXPR_LOG) return approximate_log(c, e->value);
  return e;
}

static const Expr *approximate(Context *c, const Expr *e, void *has_fma) {
  return approximate_function(c, e, *(bool *)has_fma);
}

static const ConfigKey exact = {"approximate-math.exact", CONFIG_BOOL, "false",
                                .summary = "Calls the C library's functions instead, lane by lane"};

static const Kernel *approximate_math(const PassContext *context, const Kernel *kernel) {
  Context *c = context->c;
  if (config_get(c, context->config, &exact).boolean) return kernel;
  bool has_fma = context->target->has_fma;
  return kernel_with_body(c, kernel, stmts_transform_exprs(c, kernel->body, approximate, &has_fma));
}

const Pass pass_approximate_math = {
    .name = "approximate-math",
    .summary = "Replaces exp, log, tanh, erf and GELU by polynomials",
    .level = 2,
    .keys = {&exact},
    .on_kernel = approximate_math,
};
