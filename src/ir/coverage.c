// An index is read as a number in a mixed radix: its variables are the digits, and each step must
// be longer than all that the shorter ones add up to.
#include "ir/coverage.h"

#include "ir/polynomial.h"

typedef struct Digit {
  const Expr *variable, *extent, *step;
  bool backwards;
} Digit;

typedef LIST(Digit) DigitList;

// Writes `index` as `first` plus a multiple of each digit, the longest step first.
static bool find_digits(Context *c, const Expr *index, ExprList variables, ExprList extents,
                        DigitList *digits, const Expr **first) {
  DigitList found = {0};
  ExprList steps = {0};
  *first = index;
  FOR_RANGE (i, variables.count) {
    Digit digit = {variables.items[i], .extent = extents.items[i]};
    if (!expr_uses(c, index, digit.variable)) continue;
    if (!polynomial_linear(c, *first, digit.variable, &digit.step, first) ||
        expr_uses_any(c, digit.step, variables))
      return false;
    digit.backwards = expr_estimate(c, digit.step) < 0;
    if (digit.backwards) {
      *first = expr_add(c, *first, expr_mul(c, digit.step, expr_offset(c, digit.extent, -1)));
      digit.step = expr_scale(c, digit.step, -1);
    }
    PUSH(c, found, digit);
    PUSH(c, steps, digit.step);
  }
  if (!found.count) return true;
  FOR_EACH (i, strides_order(c, steps)) PUSH(c, *digits, found.items[i]);
  return true;
}

// How far the digits reach together, or NULL if two settings of them may be equal.
static const Expr *digits_span(Context *c, const Facts *facts, DigitList digits, bool *dense) {
  const Expr *span = expr_index(c, 1);
  *dense = true;
  for (int i = digits.count - 1; i >= 0; i--) {
    Digit digit = digits.items[i];
    if (expr_is(digit.extent, 1)) continue;
    if (!prove(c, facts, expr_le(c, span, digit.step))) return NULL;
    *dense = *dense && span == digit.step;
    span = expr_add(c, span, expr_mul(c, digit.step, expr_offset(c, digit.extent, -1)));
  }
  return span;
}

// Adds the digits of `offset` to the coverage, and returns the condition that it has such digits.
static const Expr *solve(Context *c, DigitList digits, const Expr *offset, Coverage *coverage) {
  const Expr *zero = expr_index(c, 0), *exists = expr_bool(c, true);
  FOR_EACH (digit, digits) {
    const Expr *value = zero;
    if (!expr_is(digit.extent, 1)) {
      value = expr_floor_div(c, offset, digit.step);
      exists = expr_and(c, exists, expr_within(c, value, digit.extent));
      offset = expr_floor_mod(c, offset, digit.step);
    }
    PUSH(c, coverage->variables, digit.variable);
    PUSH(c, coverage->values,
         digit.backwards ? expr_sub(c, expr_offset(c, digit.extent, -1), value) : value);
  }
  return expr_and(c, exists, expr_eq(c, offset, zero));
}

ExprList buffer_places(Context *c, const Buffer *buffer) {
  ExprList places = {0};
  FOR_RANGE (axis, buffer->shape.count)
    PUSH(c, places, expr_index_variable(c, format(c, "@%d", axis)));
  return places;
}

bool access_coverage(Context *c, const Facts *facts, const Expr *access, ExprList variables,
                     ExprList extents, Coverage *coverage) {
  *coverage = (Coverage){buffer_places(c, access->buffer), .where = expr_bool(c, true)};
  const Facts *running = facts;
  FOR_RANGE (i, variables.count)
    if (exprs_use(c, access->indices, variables.items[i]))
      running = facts_loop(c, running, variables.items[i], extents.items[i]);
  FOR_RANGE (axis, access->indices.count) {
    const Expr *size = access->buffer->shape.items[axis], *first, *span;
    const Expr *place = coverage->places.items[axis];
    // A variable that an earlier axis has settled only says where along this one the element is.
    const Expr *index =
        expr_substitute(c, access->indices.items[axis], coverage->variables, coverage->values);
    DigitList digits = {0};
    bool dense;
    if (!expr_is_pure(index) || !find_digits(c, index, variables, extents, &digits, &first) ||
        !(span = digits_span(c, running, digits, &dense)))
      return false;
    facts = facts_loop(c, facts, place, size);
    const Expr *exists = solve(c, digits, expr_sub(c, place, first), coverage);
    if (!dense || !expr_is(first, 0) || span != size)
      coverage->where = expr_and(c, coverage->where, simplify(c, facts, exists));
  }
  coverage->whole = expr_is(coverage->where, true);
  return true;
}

const Facts *kernel_facts(Context *c, const Kernel *kernel) {
  const Facts *facts = symbols_facts(c, kernel->sizes);
  ExprList extents = {0};
  FOR_EACH (parameter, kernel->parameters) APPEND(c, extents, parameter.buffer->shape);
  FOR_EACH (s, kernel->body)
    if (s->kind == STMT_ALLOCATE) APPEND(c, extents, s->allocate.buffer->shape);
  FOR_EACH (extent, extents)
    if (!prove_nonnegative(c, facts, extent))
      facts = facts_assume(c, facts, expr_le(c, expr_index(c, 0), extent));
  return facts;
}

bool expr_is_safe(Context *c, const Facts *facts, const Expr *e) {
  if (e->holds & HOLDS_CHECK) return false;
  FOR_EACH (load, expr_find(c, e, EXPR_LOAD))
    FOR_RANGE (i, load->indices.count)
      if (!prove(c, facts, expr_within(c, load->indices.items[i], load->buffer->shape.items[i])))
        return false;
  return true;
}
