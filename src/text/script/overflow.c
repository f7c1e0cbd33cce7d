// Python's integers are exact, and an `index` has 64 bits. Sizes and positions fit by their nature.
// What comes from data, from a huge literal, or from a name that keeps growing may not, so the
// reader estimates how large each integer can get, and checks only the arithmetic that may
// overflow.
//
//   x[i * n + j], count += 1, (low + high) // 2     are not checked
//   int(k[i]) * 4 of an int64, p *= i, 1 << k       are
#include <math.h>

#include "text/script/reader.h"

#define TYPICAL_SIZE 0x1p31 // of any product of sizes and positions
#define LIMIT 0x1p63
// A cell is steady while each store to it is at most one step beyond what steady cells hold, since
// no loop runs for long enough to overflow in that way.
#define STEADY 0x1p60
#define STEP 0x1p34

// An integer is at most `plain + sized * TYPICAL_SIZE` away from 0.
typedef struct Magnitude {
  double plain, sized;
} Magnitude;

static double bound(Magnitude m) { return m.plain + m.sized * TYPICAL_SIZE; }
static Magnitude at_most(double plain) { return (Magnitude){plain, 0}; }
static Magnitude larger(Magnitude a, Magnitude b) { return bound(a) > bound(b) ? a : b; }
static Magnitude smaller(Magnitude a, Magnitude b) { return bound(a) > bound(b) ? b : a; }

static Magnitude of_type(DType type) {
  if (dtype_is_float(type)) return at_most(LIMIT);
  return at_most(fmin(LIMIT, ldexp(1, dtype_bits(type) - (dtype_class(type) == CLASS_SIGNED))));
}

// `b` is the magnitude of `right`.
static Magnitude combined(ScriptReader *r, ExprKind kind, Magnitude a, Magnitude b,
                          const Expr *right) {
  if (kind == EXPR_ADD || kind == EXPR_SUB) // to a float64, LIMIT + 1 is LIMIT
    return bound(larger(a, b)) >= LIMIT ? at_most(2 * LIMIT)
                                        : (Magnitude){a.plain + b.plain, a.sized + b.sized};
  if (kind == EXPR_MUL)
    return (Magnitude){a.plain * b.plain, a.plain * b.sized + a.sized * (b.plain + b.sized)};
  if (kind == EXPR_SHIFT_LEFT || kind == EXPR_POWER) {
    double count = fmin(64, (double)facts_interval(r->c, r->place.facts, right).high);
    if (kind == EXPR_POWER) return at_most(fmin(2 * LIMIT, pow(fmax(1, bound(a)), count)));
    return (Magnitude){a.plain * exp2(count), a.sized * exp2(count)};
  }
  if (kind == EXPR_FLOOR_MOD || kind == EXPR_REM) return b;
  if (kind == EXPR_FLOOR_DIV || kind == EXPR_DIV) {
    double divisor = expr_is_constant(right) && b.plain > 0 && bound(a) <= LIMIT ? b.plain : 1;
    return (Magnitude){a.plain / divisor, a.sized / divisor};
  }
  if (kind == EXPR_SHIFT_RIGHT) return a;
  if (kind == EXPR_MIN || kind == EXPR_MAX) return larger(a, b);
  if (kind == EXPR_BIT_AND && expr_is_constant(right) && right->constant.integer >= 0) return b;
  if (kind == EXPR_BIT_AND || kind == EXPR_BIT_OR || kind == EXPR_BIT_XOR)
    return smaller(at_most(2 * bound(larger(a, b))), at_most(LIMIT));
  return at_most(LIMIT);
}

static Magnitude magnitude_of(ScriptReader *r, const Expr *e);

static Magnitude of_operation(ScriptReader *r, ExprKind kind, const Expr *left, const Expr *right) {
  return combined(r, kind, magnitude_of(r, left), magnitude_of(r, right), right);
}

static Magnitude of_floats(ScriptReader *r, const Expr *e) {
  const Expr *right = e->right;
  bool is_whole = right->kind == EXPR_CAST && !dtype_is_float(right->value->type);
  bool divides =
      e->kind == EXPR_DIV && (is_whole || (expr_is_constant(right) && right->constant.real != 0));
  if (!divides && e->kind != EXPR_ADD && e->kind != EXPR_SUB && e->kind != EXPR_MUL)
    return at_most(LIMIT);
  Magnitude a = magnitude_of(r, e->left), b = magnitude_of(r, right);
  return bound(larger(a, b)) >= LIMIT ? at_most(LIMIT) : combined(r, e->kind, a, b, right);
}

// Floats are followed too, for positions such as `int(i * scale)`.
static Magnitude magnitude_of(ScriptReader *r, const Expr *e) {
  if (expr_is_constant(e))
    return at_most(fmin(LIMIT, fabs(expr_cast(r->c, DTYPE_FLOAT64, e)->constant.real)));
  if (e->type != DTYPE_INDEX && !dtype_is_float(e->type)) return of_type(e->type);
  if (e->kind == EXPR_VARIABLE || e->kind == EXPR_LOAD) {
    const Magnitude *known =
        map_get(&r->magnitudes, e->kind == EXPR_LOAD ? e->buffer->name : e->name);
    if (known) return *known;
    return e->kind == EXPR_VARIABLE && e->type == DTYPE_INDEX ? (Magnitude){0, 1} : at_most(LIMIT);
  }
  Magnitude m = at_most(LIMIT);
  if (e->kind == EXPR_SELECT || e->kind == EXPR_CONDITIONAL || e->kind == EXPR_CHECKED)
    m = larger(magnitude_of(r, e->then), magnitude_of(r, e->otherwise));
  else if (expr_info(e->kind)->arity == 2)
    m = dtype_is_float(e->type) ? of_floats(r, e) : of_operation(r, e->kind, e->left, e->right);
  else if (e->kind == EXPR_CAST || e->kind == EXPR_NEG || e->kind == EXPR_ABS ||
           e->kind == EXPR_FLOOR || e->kind == EXPR_CEIL || e->kind == EXPR_ROUND)
    m = magnitude_of(r, e->value);
  else if (e->kind == EXPR_POPCOUNT)
    m = at_most(64);
  return smaller(m, at_most(e->type == DTYPE_INDEX ? 2 * LIMIT : LIMIT));
}

static void note(ScriptReader *r, Name name, Magnitude m) {
  map_put(r->c, &r->magnitudes, name, CLONE(r->c, &m));
}

void overflow_note_let(ScriptReader *r, const Expr *variable, const Expr *value) {
  note(r, variable->name, magnitude_of(r, value));
}

void overflow_note_counter(ScriptReader *r, const Expr *variable, const Expr *count) {
  note(r, variable->name, smaller(magnitude_of(r, count), (Magnitude){0, 1}));
}

void overflow_note_choice(ScriptReader *r, const Expr *cell, const Expr *a, const Expr *b) {
  note(r, cell->buffer->name, larger(magnitude_of(r, a), magnitude_of(r, b)));
}

static Name growth_key(ScriptReader *r, const Cell *cell) {
  return name_format(r->c, "%s grows", cell->key);
}

void overflow_note_cell(ScriptReader *r, const Cell *cell) {
  if (cell->type.type == DTYPE_INDEX && !script_knows(r, growth_key(r, cell)))
    note(r, cell->element->buffer->name, at_most(STEADY));
}

void overflow_note_store(ScriptReader *r, const Cell *cell, const Expr *value) {
  if (value->type == DTYPE_INDEX && bound(magnitude_of(r, value)) > STEADY + STEP &&
      !script_knows(r, growth_key(r, cell)))
    script_learn(r, growth_key(r, cell));
}

bool overflow_is_like_size(ScriptReader *r, const Expr *e) {
  return script_is_of_sizes(r, e) || magnitude_of(r, e).plain <= 0x1p16;
}

bool overflow_is_possible(ScriptReader *r, const Expr *e) {
  if (script_is_of_sizes(r, e)) return false;
  if (e->type == DTYPE_INDEX) return bound(magnitude_of(r, e)) > LIMIT;
  FOR_EACH (operand, e->kind == EXPR_LOAD ? (ExprList){0} : expr_operands(e))
    if (overflow_is_possible(r, operand)) return true;
  return false;
}

static bool may_overflow(ScriptReader *r, ExprKind kind, const Expr *left, const Expr *right) {
  bool grows = kind == EXPR_ADD || kind == EXPR_SUB || kind == EXPR_MUL ||
               kind == EXPR_SHIFT_LEFT || kind == EXPR_POWER;
  if (!grows || left->type != DTYPE_INDEX || expr_is(right, 0)) return false;
  if (script_is_of_sizes(r, left) && script_is_of_sizes(r, right)) return false;
  return bound(of_operation(r, kind, left, right)) >= LIMIT;
}

// As uint64s, since an int64 that is cast from an index is taken for a size.
static const Expr *wrapped(Context *c, ExprKind kind, const Expr *left, const Expr *right) {
  const Expr *a = expr_cast(c, DTYPE_UINT64, left), *b = expr_cast(c, DTYPE_UINT64, right);
  return expr_bitcast(c, DTYPE_INT64, expr_binary(c, kind, a, b));
}

Object overflow_wrapped(ScriptReader *r, const Syntax *at, ExprKind kind, Object a, Object b) {
  Context *c = r->c;
  if (!object_is_number(a) || !object_is_number(b) || number_type(a).type != DTYPE_INDEX ||
      number_type(b).type != DTYPE_INDEX || kind == EXPR_POWER)
    return (Object){0};
  const Expr *left = as_cast(r, at, a, DTYPE_INDEX), *right = as_cast(r, at, b, DTYPE_INDEX);
  if (!may_overflow(r, kind, left, right) ||
      (kind == EXPR_SHIFT_LEFT && !prove_nonnegative(c, r->place.facts, right)))
    return (Object){0};
  return object_scalar(expr_cast(c, DTYPE_INDEX, wrapped(c, kind, left, right)));
}

// Of the operands and the wrapped result, as int64s. A product that has wrapped is off by 2^64 or
// more, which no rounding of a float64 hides.
static const char *exactness(ExprKind kind) {
  if (kind == EXPR_ADD) return "(_1 ^ _3) & (_2 ^ _3) >= 0";
  if (kind == EXPR_SUB) return "(_1 ^ _2) & (_1 ^ _3) >= 0";
  if (kind == EXPR_SHIFT_LEFT) return "_3 >> _2 == _1";
  if (kind == EXPR_MUL) return "abs(float64(_1) * float64(_2) - float64(_3)) < 4e18";
  return "abs(power(float64(_1), float64(_2))) < 9223372036854775808.0";
}

void overflow_check(ScriptReader *r, const Syntax *at, ExprKind kind, const Expr **left,
                    const Expr **right) {
  Context *c = r->c;
  if (!may_overflow(r, kind, *left, *right)) return;
  *left = script_pin_scalar(r, *left, "operand");
  *right = script_pin_scalar(r, *right, "operand");
  const Expr *a = expr_cast(c, DTYPE_INT64, *left), *b = expr_cast(c, DTYPE_INT64, *right);
  const Expr *result = kind == EXPR_POWER ? a : wrapped(c, kind, *left, *right);
  script_emit_check(r, at, quote(c, exactness(kind), a, b, result), expr_index(c, 0),
                    "this integer needs more than 64 bits; cast it to `uint64` to let it wrap, or "
                    "to `float64`");
}
