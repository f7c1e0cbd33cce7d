// Python's arithmetic, in NumPy's types, out of the operations of the IR.
#include <math.h>

#include "text/script/reader.h"

// Literals stay below 2 to this power, so that a sum of two cannot overflow.
enum { MAX_LITERAL_BITS = 120 };
// A float is raised to a literal power up to this one by multiplying.
enum { MAX_MULTIPLIED_POWER = 4 };

static void check_size(ScriptReader *r, const Syntax *at, double estimate) {
  if (fabs(estimate) >= ldexp(1, MAX_LITERAL_BITS))
    syntax_fail(r->c, at, "this integer needs more than 64 bits; write it with a float");
}

static Wide floor_quotient(Wide a, Wide b) { return a / b - (a % b != 0 && (a < 0) != (b < 0)); }

// Gives false where the result is no integer, or a fault.
static bool fold_literals(ScriptReader *r, const Syntax *at, ExprKind kind, Wide a, Wide b,
                          Wide *result) {
  bool divides = kind == EXPR_FLOOR_DIV || kind == EXPR_FLOOR_MOD || kind == EXPR_REM;
  bool counts = kind == EXPR_SHIFT_LEFT || kind == EXPR_SHIFT_RIGHT || kind == EXPR_POWER;
  if (kind == EXPR_DIV || (divides && !b) || (counts && b < 0)) return false;
  int count = b > MAX_LITERAL_BITS ? MAX_LITERAL_BITS + (int)(b & 1) : counts ? (int)b : 0;
  if (kind == EXPR_MUL) check_size(r, at, (double)a * (double)b);
  if (kind == EXPR_SHIFT_LEFT) check_size(r, at, ldexp((double)a, count));
  if (kind == EXPR_POWER) check_size(r, at, pow((double)a, count));
  *result = 1;
  if (kind == EXPR_ADD) *result = a + b;
  if (kind == EXPR_SUB) *result = a - b;
  if (kind == EXPR_MUL) *result = a * b;
  if (kind == EXPR_FLOOR_DIV) *result = floor_quotient(a, b);
  if (kind == EXPR_FLOOR_MOD) *result = a - floor_quotient(a, b) * b;
  if (kind == EXPR_REM) *result = a % b;
  if (kind == EXPR_MIN) *result = a < b ? a : b;
  if (kind == EXPR_MAX) *result = a > b ? a : b;
  if (kind == EXPR_BIT_AND) *result = a & b;
  if (kind == EXPR_BIT_OR) *result = a | b;
  if (kind == EXPR_BIT_XOR) *result = a ^ b;
  if (kind == EXPR_SHIFT_LEFT) *result = a * ((Wide)1 << count);
  if (kind == EXPR_SHIFT_RIGHT) *result = floor_quotient(a, (Wide)1 << count);
  if (kind == EXPR_POWER)
    FOR_RANGE (i, count) *result *= a;
  check_size(r, at, (double)*result);
  return true;
}

static _Noreturn void fail_mixing(ScriptReader *r, const Syntax *at, Object a, Object b) {
  syntax_fail(r->c, at, "no type holds both %s and %s; cast one side, as in `int64(...)`",
              object_describe(r->c, a), object_describe(r->c, b));
}

NumberType script_promote(ScriptReader *r, const Syntax *at, Object a, Object b) {
  NumberType type;
  if (!number_promote(number_type(a), number_type(b), &type)) fail_mixing(r, at, a, b);
  return type;
}

static const Expr *nonzero(ScriptReader *r, const Syntax *at, const Expr *divisor) {
  divisor = script_pin_scalar(r, divisor, "divisor");
  return script_checked(r, at, quote(r->c, "_1 != 0", divisor), divisor,
                        expr_integer(r->c, divisor->type, 1), "division by zero");
}

static const Expr *nonnegative(ScriptReader *r, const Syntax *at, const Expr *e, const char *text) {
  if (dtype_class(e->type) == CLASS_UNSIGNED) return e;
  e = script_pin_scalar(r, e, "amount");
  return script_checked(r, at, quote(r->c, "_1 >= 0", e), e, expr_integer(r->c, e->type, 0), text);
}

// Two integers give a float: Python's own if neither is data, and otherwise a float64.
static Object true_divide(ScriptReader *r, const Syntax *at, Object a, Object b) {
  DType left = number_type(a).type, right = number_type(b).type;
  NumberType type = {DTYPE_FLOAT64, !dtype_is_integer(left) && !dtype_is_integer(right)};
  if (dtype_is_float(left) || dtype_is_float(right))
    type = script_promote(r, at, a, b);
  else if (b.kind != OBJECT_INTEGER || !b.integer)
    b = object_scalar(nonzero(r, at, as_type(r, at, b, right == DTYPE_BOOL ? DTYPE_INDEX : right)));
  const Expr *dividend = as_type(r, at, a, type.type), *divisor = as_type(r, at, b, type.type);
  return number_of(expr_binary(r->c, EXPR_DIV, dividend, divisor), type);
}

static const Expr *constant_power(ScriptReader *r, const Expr *base, uint64_t exponent) {
  if (exponent <= 1) return exponent ? base : expr_integer(r->c, base->type, 1);
  base = script_pin_scalar(r, base, "base");
  const Expr *even = constant_power(r, expr_mul(r->c, base, base), exponent / 2);
  return exponent % 2 ? expr_mul(r->c, even, base) : even;
}

// Squares and multiplies. An index is computed as an int64, since the last square may wrap.
static const Expr *variable_power(ScriptReader *r, const Expr *base, const Expr *exponent) {
  Context *c = r->c;
  DType type = base->type == DTYPE_INDEX ? DTYPE_INT64 : base->type;
  const Expr *starts[] = {expr_integer(c, type, 1), base, exponent}, *cells[COUNT_OF(starts)];
  static const char *const names[] = {"raised", "square", "bits"};
  FOR_RANGE (i, COUNT_OF(starts)) {
    cells[i] = cell_allocate(r, &r->body, names[i], type);
    script_emit(r, stmt_store(c, cells[i], expr_cast(c, type, starts[i])));
  }
  const Expr *result = cells[0], *square = cells[1], *bits = cells[2];
  StmtList step = LIST_OF(
      c, StmtList,
      stmt_store(c, result, quote(c, "select(_3 & 1 != 0, _1 * _2, _1)", result, square, bits)),
      stmt_store(c, square, expr_mul(c, square, square)),
      stmt_store(c, bits, quote(c, "_1 >> 1", bits)));
  script_emit(r, stmt_while(c, quote(c, "_1 != 0", bits), step));
  return expr_cast(c, base->type, result);
}

static Object power(ScriptReader *r, const Syntax *at, Object a, Object b, NumberType type) {
  Context *c = r->c;
  if (b.kind == OBJECT_SCALAR && b.scalar->type == DTYPE_INDEX && expr_is_constant(b.scalar))
    b = object_integer(b.scalar->constant.integer); // an extent
  bool literal = b.kind == OBJECT_INTEGER;
  if (literal && b.integer < 0 && type.type == DTYPE_INDEX)
    type = (NumberType){DTYPE_FLOAT64, true};
  const Expr *base = as_type(r, at, a, type.type);
  Wide most = dtype_is_float(type.type) ? MAX_MULTIPLIED_POWER : UINT64_MAX;
  bool multiplies = literal && b.integer >= 0 && b.integer <= most;
  const Expr *exponent = multiplies ? as_cast(r, at, b, type.type) : as_type(r, at, b, type.type);
  if (!multiplies && !dtype_is_float(type.type))
    exponent = nonnegative(r, at, exponent,
                           "an integer is raised to the negative power {}; make it a float");
  if (expr_is(exponent, 2) && multiplies)
    overflow_check(r, at, EXPR_MUL, &base, (const Expr *[]){base});
  else
    overflow_check(r, at, EXPR_POWER, &base, &exponent);
  if (multiplies) return number_of(constant_power(r, base, (uint64_t)b.integer), type);
  if (dtype_is_float(type.type)) return number_of(expr_binary(c, EXPR_POWER, base, exponent), type);
  if (expr_is(base, 2)) return number_of(quote(c, "1 << _1", exponent), type);
  return number_of(variable_power(r, base, exponent), type);
}

// An index is shifted and masked by arithmetic where it can be, which the prover understands.
static const Expr *on_bits(ScriptReader *r, const Syntax *at, ExprKind kind, const Expr *a,
                           const Expr *b) {
  Context *c = r->c;
  if (dtype_is_float(a->type))
    syntax_fail(c, at, "`%s` takes integers, but this is %s", expr_info(kind)->spelling,
                dtype_name(a->type));
  int64_t known = a->type == DTYPE_INDEX && expr_is_constant(b) ? b->constant.integer : -1;
  bool shifts = kind == EXPR_SHIFT_LEFT || kind == EXPR_SHIFT_RIGHT;
  if (shifts && known >= 0 && known < 31)
    return expr_binary(c, kind == EXPR_SHIFT_LEFT ? EXPR_MUL : EXPR_FLOOR_DIV, a,
                       expr_index(c, (int64_t)1 << known));
  if (kind == EXPR_BIT_AND && known >= 0 && known < INT32_MAX && !(known & (known + 1)))
    return expr_floor_mod(c, a, expr_index(c, known + 1));
  if (shifts) b = nonnegative(r, at, b, "a shift by {}; the count cannot be negative");
  if (a->type == DTYPE_BOOL)
    kind = kind == EXPR_BIT_AND ? EXPR_AND : kind == EXPR_BIT_OR ? EXPR_OR : EXPR_NE;
  return expr_binary(c, kind, a, b);
}

// The result is one of the two, so the type must hold both.
static Object extreme(ScriptReader *r, const Syntax *at, ExprKind kind, Object a, Object b) {
  NumberType type;
  if (!number_join(a, b, &type)) fail_mixing(r, at, a, b);
  NumberType index = {DTYPE_INDEX, false};
  bool has_index =
      number_types_equal(number_type(a), index) || number_types_equal(number_type(b), index);
  if (has_index && dtype_is_integer(type.type) && type.type != DTYPE_UINT64) type = index;
  if (type.type == DTYPE_BOOL) kind = kind == EXPR_MIN ? EXPR_AND : EXPR_OR;
  const Expr *left = as_type(r, at, a, type.type), *right = as_type(r, at, b, type.type);
  return number_of(expr_binary(r->c, kind, left, right), type);
}

Object script_binary(ScriptReader *r, const Syntax *at, ExprKind kind, Object a, Object b) {
  a = as_number(r, at->kind == SYNTAX_BINARY ? at->left : at, a);
  b = as_number(r, at->kind == SYNTAX_BINARY ? at->right : at, b);
  Wide folded;
  if (a.kind == OBJECT_INTEGER && b.kind == OBJECT_INTEGER &&
      fold_literals(r, at, kind, a.integer, b.integer, &folded))
    return object_integer(folded);
  if (kind == EXPR_DIV) return true_divide(r, at, a, b);
  if (kind == EXPR_MIN || kind == EXPR_MAX) return extreme(r, at, kind, a, b);
  NumberType type = script_promote(r, at, a, b);
  bool masks = kind == EXPR_BIT_AND || kind == EXPR_BIT_OR || kind == EXPR_BIT_XOR;
  if (type.type == DTYPE_BOOL && !masks) type.type = DTYPE_INDEX;
  if (kind == EXPR_POWER) return power(r, at, a, b, type);

  const Expr *left = as_type(r, at, a, type.type), *right = as_type(r, at, b, type.type);
  overflow_check(r, at, kind, &left, &right);
  if (masks || kind == EXPR_SHIFT_LEFT || kind == EXPR_SHIFT_RIGHT)
    return number_of(on_bits(r, at, kind, left, right), type);
  bool divides = kind == EXPR_FLOOR_DIV || kind == EXPR_FLOOR_MOD || kind == EXPR_REM;
  if (divides && !dtype_is_float(type.type)) right = nonzero(r, at, right);
  return number_of(expr_binary(r->c, kind, left, right), type);
}

Object script_unary(ScriptReader *r, const Syntax *at, ExprKind kind, Object value) {
  value = as_number(r, at, value);
  bool rounds = kind == EXPR_FLOOR || kind == EXPR_CEIL || kind == EXPR_ROUND;
  NumberType type = number_type(value);
  if (rounds && !dtype_is_float(type.type)) return value;
  if (value.kind == OBJECT_INTEGER && (kind == EXPR_NEG || kind == EXPR_ABS))
    return object_integer(kind == EXPR_NEG || value.integer < 0 ? -value.integer : value.integer);
  if (type.type == DTYPE_BOOL) type.type = DTYPE_INDEX;
  if (kind == EXPR_NEG && type.type == DTYPE_INDEX)
    return script_binary(r, at, EXPR_SUB, object_integer(0), value);
  if (kind == EXPR_POPCOUNT && dtype_is_float(type.type))
    syntax_fail(r->c, at, "`popcount` takes an integer, but this is %s", dtype_name(type.type));
  if (expr_info(kind)->flags & IS_MATH) type = number_real_type(type);
  Object result = number_of(expr_unary(r->c, kind, as_type(r, at, value, type.type)), type);
  return rounds && type.weak ? object_scalar(as_cast(r, at, result, DTYPE_INDEX)) : result;
}
