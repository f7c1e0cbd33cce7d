// The meaning of each arithmetic kind. A row is computed in 64 bits and then narrowed to its type,
// which for + - * / and sqrt rounds exactly as computing in that type would.
#include "ir/arithmetic.h"

#include <math.h>

#include "base/integer.h"
#include "ir/dot.h"

#define EACH(field, ...)                                                                           \
  do {                                                                                             \
    for (int64_t i = 0; i < count; i++) row[i].field = (__VA_ARGS__);                              \
  } while (0)

static int64_t shift_right_signed(int64_t a, uint64_t places) {
  if (places > 63) places = 63;
  return a < 0 ? ~(~a >> places) : a >> places;
}

// Rounds or wraps a row of 64-bit results to `type`.
static void narrow(DType type, Scalar *row, int64_t count) {
  int excess = 64 - dtype_bits(type);
  if (type == DTYPE_FLOAT32)
    EACH(real, (float)row[i].real);
  else if (dtype_is_narrow(type))
    EACH(real, arithmetic_round(type, row[i].real));
  else if (type == DTYPE_BOOL)
    EACH(integer, row[i].integer != 0);
  else if (excess && dtype_class(type) == CLASS_UNSIGNED)
    EACH(integer, row[i].integer & (int64_t)(UINT64_MAX >> excess));
  else if (excess)
    EACH(integer, shift_right_signed((int64_t)((uint64_t)row[i].integer << excess), excess));
}

static int64_t saturate(DType type, double value) {
  if (isnan(value)) return 0;
  bool is_signed = dtype_class(type) != CLASS_UNSIGNED;
  uint64_t greatest = UINT64_MAX >> (64 - dtype_bits(type) + is_signed);
  int64_t least = is_signed ? -(int64_t)greatest - 1 : 0;
  if (value >= (double)greatest) return (int64_t)greatest;
  if (value <= (double)least) return least;
  return is_signed ? (int64_t)value : (int64_t)(uint64_t)value;
}

// Bits that a double cannot hold become one sticky bit, so that narrowing rounds only once.
static double integer_to_real(DType from, DType to, int64_t value) {
  bool negative = value < 0 && from != DTYPE_UINT64;
  uint64_t magnitude = negative ? 0 - (uint64_t)value : (uint64_t)value;
  if (to != DTYPE_FLOAT64 && magnitude >> 53 && magnitude & 0x7ff)
    magnitude = (magnitude | 0x800) & ~(uint64_t)0x7ff;
  return negative ? -(double)magnitude : (double)magnitude;
}

static void cast(DType from, DType to, const Scalar *x, Scalar *row, int64_t count) {
  if (dtype_is_float(from) == dtype_is_float(to))
    EACH(integer, x[i].integer);
  else if (dtype_is_float(to))
    EACH(real, integer_to_real(from, to, x[i].integer));
  else if (to == DTYPE_BOOL)
    EACH(integer, x[i].real != 0);
  else
    EACH(integer, saturate(to, x[i].real));
}

static void bitcast(DType from, DType to, const Scalar *x, Scalar *row, int64_t count) {
  for (int64_t i = 0; i < count; i++) {
    char bytes[sizeof(Scalar)] = {0};
    arithmetic_store(from, bytes, 1, &x[i], 1);
    arithmetic_load(to, bytes, 1, &row[i], 1);
  }
}

static double real_floor_mod(double a, double b) {
  double rest = fmod(a, b);
  if (rest == 0) return copysign(0, b);
  return (rest < 0) != (b < 0) ? rest + b : rest;
}

// As in Python, this goes with the remainder: 1.0 // 0.1 is 9, although 1.0 / 0.1 rounds to 10.
static double real_floor_div(double a, double b) {
  if (b == 0) return a / b;
  double rest = fmod(a, b), whole = (a - rest) / b - (rest != 0 && (rest < 0) != (b < 0));
  return whole == 0 ? a / b * 0 : nearbyint(whole);
}

// The two divisions' signed cases; C leaves x / 0 and INT64_MIN / -1 undefined.
static int64_t quotient(int64_t a, int64_t b, bool floored) {
  if (b == 0 || b == -1) return (int64_t)((uint64_t)a * (uint64_t)b);
  return floored ? integer_floor_div(a, b) : a / b;
}

static int64_t remainder_of(int64_t a, int64_t b, bool floored) {
  if (b == 0 || b == -1) return 0;
  return floored ? integer_floor_mod(a, b) : a % b;
}

static int count_ones(uint64_t bits) {
  int ones = 0;
  for (; bits; bits &= bits - 1) ones++;
  return ones;
}

static int64_t word_element(DType type, int64_t word, int position) {
  Scalar element = {.integer = shift_right_signed(word, position * dtype_bits(type))};
  narrow(type, &element, 1);
  return element.integer;
}

static int64_t sum_products(const Dot *dot, int64_t left, int64_t right, int64_t sum) {
  FOR_RANGE (i, dot_group(dot))
    sum += word_element(dot->left, left, i) * word_element(dot->right, right, i);
  return sum;
}

// The operands of element i: as reals, as signed integers, and as unsigned ones.
#define A x[i].real
#define B y[i].real
#define M x[i].integer
#define N y[i].integer
#define U ((uint64_t)M)
#define V ((uint64_t)N)

#define REAL(...) EACH(real, __VA_ARGS__)
#define INTEGER(...) EACH(integer, (int64_t)(__VA_ARGS__))
#define BY_CLASS(field, on_reals, on_signed, on_unsigned)                                          \
  if (class == CLASS_FLOAT)                                                                        \
    EACH(field, on_reals);                                                                         \
  else if (class == CLASS_UNSIGNED)                                                                \
    INTEGER(on_unsigned);                                                                          \
  else                                                                                             \
    INTEGER(on_signed)
#define NUMBER(...) BY_CLASS(real, __VA_ARGS__)
#define COMPARE(op) BY_CLASS(integer, A op B, M op N, U op V)

static void compute(ExprKind kind, DType from, DType to, const Scalar *const *operands, Scalar *row,
                    int64_t count) {
  int arity = expr_info(kind)->arity;
  const Scalar *x = operands[0], *y = operands[arity > 1], *z = operands[arity - 1];
  DTypeClass class = dtype_class(from);
  switch (kind) {
  case EXPR_CAST: cast(from, to, x, row, count); break;
  case EXPR_BITCAST: bitcast(from, to, x, row, count); break;
  case EXPR_ADD: NUMBER(A + B, U + V, U + V); break;
  case EXPR_SUB: NUMBER(A - B, U - V, U - V); break;
  case EXPR_MUL: NUMBER(A * B, U * V, U * V); break;
  case EXPR_DIV: NUMBER(A / B, quotient(M, N, false), V ? U / V : 0); break;
  case EXPR_REM: NUMBER(fmod(A, B), remainder_of(M, N, false), V ? U % V : 0); break;
  case EXPR_FLOOR_DIV: NUMBER(real_floor_div(A, B), quotient(M, N, true), V ? U / V : 0); break;
  case EXPR_FLOOR_MOD: NUMBER(real_floor_mod(A, B), remainder_of(M, N, true), V ? U % V : 0); break;
  case EXPR_MIN: NUMBER(A < B || isnan(A) ? A : B, M < N ? M : N, U < V ? U : V); break;
  case EXPR_MAX: NUMBER(A > B || isnan(A) ? A : B, M > N ? M : N, U > V ? U : V); break;
  case EXPR_BROADCAST: INTEGER(M == 1 ? N : M); break;
  case EXPR_LT: COMPARE(<); break;
  case EXPR_LE: COMPARE(<=); break;
  case EXPR_EQ: COMPARE(==); break;
  case EXPR_NE: COMPARE(!=); break;
  case EXPR_NOT: INTEGER(!M); break;
  case EXPR_AND:
  case EXPR_BIT_AND: INTEGER(M & N); break;
  case EXPR_OR:
  case EXPR_BIT_OR: INTEGER(M | N); break;
  case EXPR_BIT_XOR: INTEGER(M ^ N); break;
  case EXPR_SHIFT_LEFT: INTEGER(V < 64 ? U << V : 0); break;
  case EXPR_SHIFT_RIGHT: NUMBER(0, shift_right_signed(M, V), V < 64 ? U >> V : 0); break;
  case EXPR_POPCOUNT: INTEGER(count_ones(U & UINT64_MAX >> (64 - dtype_bits(from)))); break;
  case EXPR_NEG: NUMBER(-A, 0 - U, 0 - U); break;
  case EXPR_ABS: NUMBER(fabs(A), M < 0 ? 0 - U : U, U); break;
  case EXPR_FMA: REAL(A * B + z[i].real); break;
  case EXPR_POWER: REAL(pow(A, B)); break;
  case EXPR_SQRT: REAL(sqrt(A)); break;
  case EXPR_FLOOR: REAL(floor(A)); break;
  case EXPR_CEIL: REAL(ceil(A)); break;
  case EXPR_ROUND: REAL(nearbyint(A)); break;
  case EXPR_EXP: REAL(exp(A)); break;
  case EXPR_EXPM1: REAL(expm1(A)); break;
  case EXPR_LOG: REAL(log(A)); break;
  case EXPR_LOG1P: REAL(log1p(A)); break;
  case EXPR_TANH: REAL(tanh(A)); break;
  case EXPR_ERF: REAL(erf(A)); break;
  case EXPR_GELU: REAL(A == -INFINITY ? -0.0 : A / 2 * erfc(-A * M_SQRT1_2)); break;
  case EXPR_SIN: REAL(sin(A)); break;
  case EXPR_COS: REAL(cos(A)); break;
  case EXPR_ATAN: REAL(atan(A)); break;
  case EXPR_DOT_UINT8_INT8:
  case EXPR_DOT_INT8:
  case EXPR_DOT_UINT8:
  case EXPR_DOT_INT16: INTEGER(sum_products(dot_of_kind(kind), M, N, z[i].integer)); break;
  case EXPR_SELECT: INTEGER(M ? N : z[i].integer); break;
  case EXPR_CONSTANT:
  case EXPR_VARIABLE:
  case EXPR_WORKER:
  case EXPR_LOAD:
  case EXPR_ADDRESS:
  case EXPR_CONDITIONAL:
  case EXPR_CHECKED:
  case EXPR_SPLAT:
  case EXPR_RAMP:
  case EXPR_PARTIAL:
  case EXPR_LANE_SUM:
  case EXPR_LANE_MIN:
  case EXPR_LANE_MAX:
  case EXPR_WORDS:
  case EXPR_ZIP_LOW:
  case EXPR_ZIP_HIGH:
  case EXPR_EVEN_LANES:
  case EXPR_ODD_LANES:
  case EXPR_LIKELY:
  case EXPR_PEEL:
  case EXPR_PAD: break;
  }
}

void arithmetic_apply(ExprKind kind, DType from, DType to, const Scalar *const *operands,
                      Scalar *result, int64_t count) {
  compute(kind, from, to, operands, result, count);
  bool exact =
      expr_info(kind)->flags & IS_COMPARISON || kind == EXPR_BITCAST || kind == EXPR_SELECT;
  if (!exact) narrow(to, result, count);
}

void arithmetic_accumulate(ExprKind kind, DType type, Scalar *total, const Scalar *row,
                           int64_t count) {
  if (kind == EXPR_ADD && type == DTYPE_FLOAT32) { // nearly all of a model's arithmetic
    float sum = (float)total->real;
    for (int64_t i = 0; i < count; i++) sum += (float)row[i].real;
    total->real = sum;
    return;
  }
  for (int64_t i = 0; i < count; i++)
    arithmetic_apply(kind, type, type, (const Scalar *[]){total, row + i}, total, 1);
}
