// Undoes a map of indices. Each new index gives an equation; a sum is read as digits, and a
// quotient and a remainder give their dividend. That finds a candidate, which is then proved. A
// small map that has no such inverse, such as a swizzle, can be tried on every element instead.
//
//   (c // 16, s, c % 16) = (p, q, r)    ->    s = q, c = 16*p + r
#include "ir/polynomial.h"
#include "ir/spell.h"
#include "schedule/primitives.h"

typedef struct Solver {
  Context *c;
  const Facts *facts;
  ExprList variables, extents;
  ExprList atoms, values; // what is known, in terms of the positions
  ExprList sums, totals;  // the equations; a solved one has a NULL total
} Solver;

// `e` in terms of the positions, or NULL.
static const Expr *known(const Solver *solver, const Expr *e) {
  e = expr_substitute(solver->c, e, solver->atoms, solver->values);
  return expr_uses_any(solver->c, e, solver->variables) ? NULL : e;
}

// A term `weight * atom`, with a positive weight unless it `falls`.
typedef struct Digit {
  const Expr *atom, *weight;
  bool falls;
} Digit;

typedef LIST(Digit) DigitList;

// Moves what is known to the total, and gives the rest, the weightiest first.
static bool find_digits(const Solver *solver, const Expr *sum, const Expr **total,
                        DigitList *digits) {
  Context *c = solver->c;
  FOR_EACH (term, polynomial_terms(c, sum)) {
    const Expr *value = known(solver, polynomial_term(c, term));
    if (value) {
      *total = expr_sub(c, *total, value);
      continue;
    }
    Digit digit = {.falls = term.coefficient < 0};
    digit.weight = expr_scale(c, expr_index(c, term.coefficient), digit.falls ? -1 : 1);
    FOR_EACH (atom, polynomial_atoms(c, term.product)) {
      bool varies = expr_uses_any(c, atom, solver->variables);
      if (varies && digit.atom) return false;
      if (varies) digit.atom = atom;
      if (!varies) digit.weight = expr_mul(c, digit.weight, atom);
    }
    PUSH(c, *digits, digit);
    int at = digits->count - 1;
    for (; at && expr_estimate(c, digits->items[at - 1].weight) < expr_estimate(c, digit.weight);
         at--)
      digits->items[at] = digits->items[at - 1];
    digits->items[at] = digit;
  }
  return true;
}

static bool solve(Solver *solver, int equation, bool several) {
  Context *c = solver->c;
  const Expr *total = solver->totals.items[equation];
  DigitList digits = {0};
  if (!total || !find_digits(solver, solver->sums.items[equation], &total, &digits)) return false;
  if (digits.count > 1 && !several) return false;
  // Each digit counts from the end of its range at which its term is least.
  ExprList origins = {0};
  FOR_EACH (digit, digits) {
    Range range = range_over(c, solver->facts, digit.atom, solver->variables, solver->extents);
    if (!range.low) return false;
    PUSH(c, origins, digit.falls ? range.high : range.low);
    const Expr *least = expr_mul(c, LAST(origins), digit.weight);
    total = expr_binary(c, digit.falls ? EXPR_ADD : EXPR_SUB, total, least);
  }
  FOR_RANGE (i, digits.count) {
    Digit digit = digits.items[i];
    const Expr *count = expr_floor_div(c, total, digit.weight);
    total = expr_floor_mod(c, total, digit.weight);
    PUSH(c, solver->atoms, digit.atom);
    PUSH(c, solver->values,
         expr_binary(c, digit.falls ? EXPR_SUB : EXPR_ADD, origins.items[i], count));
  }
  solver->totals.items[equation] = NULL;
  return true;
}

// Adds the equation for the dividend of a known quotient or remainder.
static bool rejoin(Solver *solver, const Expr *atom) {
  Context *c = solver->c;
  if (atom->kind != EXPR_FLOOR_DIV && atom->kind != EXPR_FLOOR_MOD) return false;
  const Expr *dividend = atom->left, *divisor = known(solver, atom->right);
  if (!divisor || known(solver, dividend) || CONTAINS(solver->sums, dividend)) return false;
  const Expr *quotient =
      known(solver, simplify(c, solver->facts, expr_floor_div(c, dividend, atom->right)));
  const Expr *rest =
      known(solver, simplify(c, solver->facts, expr_floor_mod(c, dividend, atom->right)));
  if (!quotient || !rest) return false;
  PUSH(c, solver->sums, dividend);
  PUSH(c, solver->totals, expr_add(c, expr_mul(c, quotient, divisor), rest));
  return true;
}

// What is certain comes before reading a sum as digits, which is a guess.
static bool advance(Solver *solver) {
  FOR_RANGE (i, solver->sums.count)
    if (solve(solver, i, false)) return true;
  FOR_EACH (atom, solver->atoms)
    if (rejoin(solver, atom)) return true;
  FOR_RANGE (i, solver->sums.count)
    if (solve(solver, i, true)) return true;
  return false;
}

ExprList invert_indices(Context *c, const Facts *facts, ExprList variables, ExprList extents,
                        ExprList indices, ExprList positions) {
  FOR_RANGE (i, variables.count) facts = facts_loop(c, facts, variables.items[i], extents.items[i]);
  Solver solver = {c,
                   facts,
                   variables,
                   extents,
                   .sums = simplify_all(c, facts, indices),
                   .totals = LIST_COPY(c, positions)};
  while (advance(&solver)) continue;
  ExprList inverse = {0};
  FOR_RANGE (i, variables.count) {
    const Expr *variable = variables.items[i];
    const Expr *value = expr_is(extents.items[i], 1) ? expr_index(c, 0) : known(&solver, variable);
    if (!value) return (ExprList){0};
    const Expr *round_trip = simplify(c, facts, expr_substitute(c, value, positions, indices));
    if (!prove_equal(c, facts, round_trip, variable)) return (ExprList){0};
    PUSH(c, inverse, value);
  }
  return inverse;
}

// The variables' values at the element of this number, in row-major order.
static ExprList digits_of(Context *c, int64_t number, ExprList extents) {
  ExprList digits = LIST_COPY(c, extents);
  for (int i = digits.count - 1; i >= 0; number /= extents.items[i--]->constant.integer)
    digits.items[i] = expr_index(c, number % extents.items[i]->constant.integer);
  return digits;
}

bool try_every_element(Context *c, ExprList variables, ExprList extents, ExprList indices,
                       ExprList *shape) {
  const Expr *count = expr_product(c, extents);
  if (!expr_is_constant(count) || count->constant.integer > MOST_TRIED_ELEMENTS) return false;
  ExprList reach = LIST_COPY(c, indices);
  FOR_RANGE (i, reach.count) reach.items[i] = expr_index(c, 0);
  Map taken = {0};
  FOR_RANGE (number, (int)count->constant.integer) {
    ExprList place = exprs_substitute(c, indices, variables, digits_of(c, number, extents));
    FOR_RANGE (i, reach.count) {
      const Expr *index = place.items[i];
      if (!expr_is_constant(index) || index->constant.integer < 0 ||
          index->constant.integer >= INT32_MAX)
        return false;
      reach.items[i] = expr_max(c, reach.items[i], expr_offset(c, index, 1));
    }
    Name key = name_of(c, spell_exprs(c, place));
    if (map_get(&taken, key)) return false;
    map_put(c, &taken, key, key);
  }
  *shape = reach;
  return true;
}
