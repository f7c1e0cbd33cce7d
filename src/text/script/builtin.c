// The functions that every script knows.
#include <math.h>

#include "target/target.h"
#include "text/script/reader.h"

typedef struct Primitive Primitive;

// A call, with its arguments read if the function has a signature.
typedef struct Use {
  ScriptReader *r;
  const Primitive *primitive;
  const Syntax *call;
  Object a, b, d; // None where left out
} Use;

struct Primitive {
  const char *name, *signature;
  Object (*give)(Use *use);
  ExprKind kind;
  const Derived *derived;
};

static Object unary(Use *u) { return script_unary(u->r, u->call, u->primitive->kind, u->a); }

static Object apply(Use *u, ExprKind kind, Object a, Object b) {
  return script_binary(u->r, u->call, kind, a, b);
}

static Object binary(Use *u) { return apply(u, u->primitive->kind, u->a, u->b); }
static Object rsqrt(Use *u) { return apply(u, EXPR_DIV, object_integer(1), unary(u)); }
static Object fma_of(Use *u) { return apply(u, EXPR_ADD, binary(u), u->d); }

static Object sigmoid(Use *u) {
  Object x = as_number(u->r, u->call, u->a);
  NumberType type = number_type(script_unary(u->r, u->call, EXPR_EXP, x));
  return number_of(quote(u->r->c, "1 / (1 + exp(-_1))", as_type(u->r, u->call, x, type.type)),
                   type);
}

static Object pinned(Use *u, Object o) {
  return script_pin(u->r, as_number(u->r, u->call, o), "operand");
}

// The floor of the quotient, and 1 more if it is inexact and `rounds_up`.
static Object quotient(Use *u, Object a, Object b, const Expr *rounds_up) {
  ScriptReader *r = u->r;
  Object floor = apply(u, EXPR_FLOOR_DIV, a, b);
  const Expr *inexact = as_truth(r, u->call, apply(u, EXPR_FLOOR_MOD, a, b));
  const Expr *more = expr_and(r->c, inexact, rounds_up);
  return apply(u, EXPR_ADD, floor,
               expr_is_constant(more) ? object_integer(more->constant.integer)
                                      : object_scalar(more));
}

static Object ceil_div(Use *u) {
  ScriptReader *r = u->r;
  Context *c = r->c;
  Object a = pinned(u, u->a), b = pinned(u, u->b);
  if (a.kind == OBJECT_SCALAR && script_promote(r, u->call, a, b).type == DTYPE_INDEX) {
    const Expr *divisor = as_index(r, u->call, b);
    if (prove(c, r->place.facts, quote(c, "_1 > 0", divisor))) // in the form that the prover knows
      return object_scalar(expr_ceil_div(c, as_index(r, u->call, a), divisor));
  }
  return quotient(u, a, b, expr_bool(c, true));
}

static const Expr *is_negative(Use *u, Object number) {
  return script_compare(u->r, u->call, "<", number, object_integer(0));
}

static Object truncated_div(Use *u) {
  Object a = pinned(u, u->a), b = pinned(u, u->b);
  if (dtype_is_float(script_promote(u->r, u->call, a, b).type)) return apply(u, EXPR_DIV, a, b);
  return quotient(u, a, b, expr_binary(u->r->c, EXPR_NE, is_negative(u, a), is_negative(u, b)));
}

static Object divmod(Use *u) {
  Object a = pinned(u, u->a), b = pinned(u, u->b), whole = apply(u, EXPR_FLOOR_DIV, a, b);
  return object_list(LIST_OF(u->r->c, ObjectList, whole, apply(u, EXPR_FLOOR_MOD, a, b)));
}

static Object clamp(Use *u) { return apply(u, EXPR_MIN, binary(u), u->d); }

static Object derived(Use *u) {
  return derived_apply(u->r, u->call, u->primitive->derived, u->a, u->b);
}

static Object sign(Use *u) {
  Object x = pinned(u, u->a);
  return apply(u, EXPR_MIN, object_integer(1),
               script_branch(u->r, u->call, is_negative(u, x), arm_giving(u->r, object_integer(-1)),
                             arm_giving(u->r, script_unary(u->r, u->call, EXPR_CEIL, x))));
}

static Object truncated(Use *u) {
  ScriptReader *r = u->r;
  Object x = pinned(u, u->a);
  return script_branch(r, u->call, is_negative(u, x),
                       arm_giving(r, script_unary(r, u->call, EXPR_CEIL, x)),
                       arm_giving(r, script_unary(r, u->call, EXPR_FLOOR, x)));
}

static Object is_finite(Use *u) {
  return object_scalar(
      script_compare(u->r, u->call, "<", unary(u), object_real(u->r->c, INFINITY)));
}

static Object is_nan(Use *u) {
  Object x = pinned(u, u->a);
  return object_scalar(script_compare(u->r, u->call, "!=", x, x));
}

static Object is_infinite(Use *u) {
  return object_scalar(
      script_compare(u->r, u->call, "==", unary(u), object_real(u->r->c, INFINITY)));
}

// Of an integer type, its greatest or least value.
static Object infinity(Use *u) {
  Context *c = u->r->c;
  ExprKind kind = u->primitive->kind;
  if (u->a.kind == OBJECT_NONE) return object_real(c, kind == EXPR_MIN ? INFINITY : -INFINITY);
  return object_scalar(combiner_identity(c, kind, as_dtype(u->r, u->call, u->a)));
}

static Object likely(Use *u) {
  return object_scalar(expr_unary(u->r->c, EXPR_LIKELY, as_truth(u->r, u->call, u->a)));
}

static Object select_of(Use *u) {
  const Expr *condition = as_truth(u->r, u->call, u->a);
  Object then = pinned(u, u->b), otherwise = pinned(u, u->d);
  return script_branch(u->r, u->call, condition, arm_giving(u->r, then),
                       arm_giving(u->r, otherwise));
}

static Object max_num_threads(Use *u) {
  const Target *target = u->r->c->target;
  if (!target) syntax_fail(u->r->c, u->call, "`max_num_threads` needs a target, and there is none");
  return object_integer(target->max_num_threads);
}

static Object length(Use *u) {
  if (u->a.kind == OBJECT_LIST) return object_integer(u->a.items.count);
  const Expr *count = script_sequence(u->r, u->call, u->a).count;
  if (u->a.kind == OBJECT_SEQUENCE) count = expr_max(u->r->c, count, expr_index(u->r->c, 0));
  return object_scalar(count);
}

static Object list_of(Use *u) { return object_list(as_items(u->r, u->call, u->a)); }

static Object to_integer(Use *u) {
  if (u->a.kind == OBJECT_INTEGER) return u->a;
  // No literal even if it is constant, or the type of a sum would depend on what is known.
  return object_scalar(as_cast(u->r, u->call, u->a, DTYPE_INDEX));
}

static Object to_float(Use *u) {
  static const char *const words[] = {"inf", "-inf", "nan"};
  static const double reals[] = {INFINITY, -INFINITY, NAN};
  FOR_RANGE (i, u->a.kind == OBJECT_STRING ? COUNT_OF(words) : 0)
    if (string_equal(u->a.string, words[i])) return object_real(u->r->c, reals[i]);
  return number_of(as_cast(u->r, u->call, u->a, DTYPE_FLOAT64), (NumberType){DTYPE_FLOAT64, true});
}

static Object bitcast(Use *u) {
  DType type = as_dtype(u->r, u->call, u->a);
  Object x = as_number(u->r, u->call, u->b);
  return object_scalar(
      expr_bitcast(u->r->c, type, as_type(u->r, u->call, x, number_stored_type(x))));
}

static const Primitive primitives[] = {
    {"abs", "x", unary, .kind = EXPR_ABS},
    {"popcount", "x", unary, .kind = EXPR_POPCOUNT},
    {"rsqrt", "x", rsqrt, .kind = EXPR_SQRT},
    {"sigmoid", "x", .give = sigmoid},
    {"power", "x, y", binary, .kind = EXPR_POWER},
    {"pow", "x, y", binary, .kind = EXPR_POWER},
    {"rem", "x, y", binary, .kind = EXPR_REM},
    {"div", "x, y", .give = truncated_div},
    {"ceil_div", "x, y", .give = ceil_div},
    {"divmod", "x, y", .give = divmod},
    {"fma", "x, y, z", fma_of, .kind = EXPR_MUL},
    {"clamp", "x, low, high", clamp, .kind = EXPR_MAX},
    {"select", "condition, x, y", .give = select_of},
    {"where", "condition, x, y", .give = select_of},
    {"clip", "x, low, high", clamp, .kind = EXPR_MAX},
    {"minimum", "x, y", binary, .kind = EXPR_MIN},
    {"maximum", "x, y", binary, .kind = EXPR_MAX},
    {"sign", "x", .give = sign},
    {"trunc", "x", .give = truncated},
    {"isfinite", "x", is_finite, .kind = EXPR_ABS},
    {"isnan", "x", .give = is_nan},
    {"isinf", "x", is_infinite, .kind = EXPR_ABS},
    {"inf", "dtype=", infinity, .kind = EXPR_MIN},
    {"ninf", "dtype=", infinity, .kind = EXPR_MAX},
    {"likely", "condition", .give = likely},
    {"max_num_threads", "allow_none=", .give = max_num_threads},
    {"len", "x", .give = length},
    {"list", "x", .give = list_of},
    {"tuple", "x", .give = list_of},
    {"int", "x", .give = to_integer},
    {"float", "x", .give = to_float},
    {"bitcast", "dtype, x", .give = bitcast},
};

static const struct {
  const char *name;
  ExprKind combiner;
} reductions[] = {{"sum", EXPR_ADD}, {"prod", EXPR_MUL}, {"min", EXPR_MIN},
                  {"max", EXPR_MAX}, {"all", EXPR_AND},  {"any", EXPR_OR}};

// These read their arguments themselves.
static const struct {
  const char *name;
  Object (*read)(ScriptReader *r, const Syntax *call, Wish wish);
} forms[] = {{"output_tensor", script_read_allocation}, {"allocate", script_read_allocation},
             {"compute", script_read_compute},          {"mean", script_read_axes_reduction},
             {"amax", script_read_axes_reduction},      {"amin", script_read_axes_reduction},
             {"atomic_add", script_read_atomic}};

// `exp`, `round` and the others that the IR has for one float.
static bool is_math(ExprKind kind) {
  return expr_info(kind)->flags & IS_MATH && expr_info(kind)->arity == 1;
}

static bool is_elementwise(const Primitive *primitive) {
  return primitive->give != length && primitive->give != list_of && primitive->give != divmod &&
         primitive->give != to_integer && primitive->give != to_float;
}

static Object give(ScriptReader *r, const Object *values, const void *data) {
  const Use *u = data;
  return u->primitive->give(&(Use){r, u->primitive, u->call, values[0], values[1], values[2]});
}

static Object use(ScriptReader *r, const Syntax *call, const Primitive *primitive, Wish wish) {
  Context *c = r->c;
  const Syntax **given = call_arguments(c, call, primitive->signature);
  SyntaxList present = {0};
  FOR_RANGE (i, string_split(c, primitive->signature, ",").count)
    if (given[i]) PUSH(c, present, given[i]);
  ObjectList values = script_read_all(r, present);
  if (values.count != present.count) syntax_fail(c, call, "`*` cannot spread a list here");
  while (values.count < 3) PUSH(c, values, (Object){0});
  Use u = {.primitive = primitive, .call = call};
  if (!is_elementwise(primitive)) return give(r, values.items, &u);
  return script_map(r, call, values, give, &u, wish);
}

bool script_read_builtin(ScriptReader *r, const Syntax *call, Wish wish, Object *result) {
  Name name = call->value->word;
  Primitive math = {name, "x", unary, .kind = expr_kind_spelled(name, 1)};
  const Primitive *found = is_math(math.kind) ? &math : NULL;
  FOR_RANGE (i, COUNT_OF(primitives))
    if (string_equal(name, primitives[i].name)) found = &primitives[i];
  for (int i = 0; derived_function(i); i++) {
    const Derived *function = derived_function(i);
    if (!string_equal(name, function->name)) continue;
    math = (Primitive){name, function->signature, derived, .derived = function};
    found = &math;
  }
  if (found) {
    *result = use(r, call, found, wish);
    return true;
  }
  FOR_RANGE (i, COUNT_OF(reductions)) {
    if (!string_equal(name, reductions[i].name)) continue;
    *result = script_read_reduction(r, call, reductions[i].combiner);
    return true;
  }
  FOR_RANGE (i, COUNT_OF(forms)) {
    if (!string_equal(name, forms[i].name)) continue;
    *result = forms[i].read(r, call, wish);
    return true;
  }
  return script_read_sequence(r, call, result);
}

StringList script_builtin_names(Context *c) {
  StringList names = LIST_OF(c, StringList, "range", "parallel", "vectorize", "unroll", "bind",
                             "const_range", "enumerate", "zip", "reversed");
  FOR_RANGE (kind, expr_kind_count())
    if (is_math((ExprKind)kind)) PUSH(c, names, expr_info((ExprKind)kind)->spelling);
  FOR_RANGE (i, COUNT_OF(primitives)) PUSH(c, names, primitives[i].name);
  for (int i = 0; derived_function(i); i++) PUSH(c, names, derived_function(i)->name);
  FOR_RANGE (i, COUNT_OF(reductions)) PUSH(c, names, reductions[i].name);
  FOR_RANGE (i, COUNT_OF(forms)) PUSH(c, names, forms[i].name);
  for (DType type = DTYPE_BOOL; type <= DTYPE_FLOAT64; type++) PUSH(c, names, dtype_name(type));
  return names;
}
