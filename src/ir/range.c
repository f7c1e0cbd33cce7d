// What an index comes to while its variables run: its symbolic bounds, and its typical value.
#include "ir/fact.h"
#include "ir/polynomial.h"
#include "ir/walk.h"

typedef struct Sweep {
  Context *c;
  const Facts *facts;
  ExprList variables, extents;
} Sweep;

static Range sweep_sum(const Sweep *sweep, const Expr *e);

static Range sweep_atom(const Sweep *sweep, const Expr *atom) {
  Context *c = sweep->c;
  int at = INDEX_OF(sweep->variables, atom);
  if (at >= 0) {
    const Expr *last = sweep_sum(sweep, expr_offset(c, sweep->extents.items[at], -1)).high;
    return last ? (Range){expr_index(c, 0), last} : (Range){0};
  }
  bool by_fixed = (atom->kind == EXPR_FLOOR_DIV || atom->kind == EXPR_FLOOR_MOD) &&
                  !expr_uses_any(c, atom->right, sweep->variables) &&
                  facts_interval(c, sweep->facts, atom->right).low > 0;
  if (by_fixed && atom->kind == EXPR_FLOOR_MOD)
    return (Range){expr_index(c, 0), expr_offset(c, atom->right, -1)};
  if (by_fixed || atom->kind == EXPR_MIN || atom->kind == EXPR_MAX) {
    Range a = sweep_sum(sweep, atom->left), b = sweep_sum(sweep, atom->right);
    if (a.low && b.low)
      return (Range){expr_binary(c, atom->kind, a.low, b.low),
                     expr_binary(c, atom->kind, a.high, b.high)};
  }
  Interval known = facts_interval(c, sweep->facts, atom);
  if (known.low == INT64_MIN || known.high == INT64_MAX) return (Range){0};
  return (Range){expr_index(c, known.low), expr_index(c, known.high)};
}

static Range sweep_term(const Sweep *sweep, Term term) {
  Context *c = sweep->c;
  const Expr *factor = expr_index(c, term.coefficient), *varying = NULL;
  FOR_EACH (atom, polynomial_atoms(c, term.product)) {
    if (!expr_uses_any(c, atom, sweep->variables))
      factor = expr_mul(c, factor, atom);
    else if (varying)
      return (Range){0};
    else
      varying = atom;
  }
  if (!varying) return (Range){factor, factor};
  Range range = sweep_atom(sweep, varying);
  if (!range.low) return range;
  const Expr *a = expr_mul(c, range.low, factor), *b = expr_mul(c, range.high, factor);
  Interval sign = facts_interval(c, sweep->facts, factor);
  if (sign.low >= 0) return (Range){a, b};
  return sign.high <= 0 ? (Range){b, a} : (Range){expr_min(c, a, b), expr_max(c, a, b)};
}

static Range sweep_terms(const Sweep *sweep, const Expr *e) {
  Context *c = sweep->c;
  if (!expr_uses_any(c, e, sweep->variables)) return (Range){e, e};
  Range total = {expr_index(c, 0), expr_index(c, 0)};
  FOR_EACH (term, polynomial_terms(c, e)) {
    Range range = sweep_term(sweep, term);
    if (!range.low) return range;
    total = (Range){expr_add(c, total.low, range.low), expr_add(c, total.high, range.high)};
  }
  return total;
}

// Adds to `e` the multiple of a sum known not to be negative that cancels one of the variables.
static const Expr *raised_by(const Sweep *sweep, const Expr *e, const Expr *known) {
  Context *c = sweep->c;
  FOR_EACH (variable, sweep->variables) {
    const Expr *falls, *rises;
    if (expr_uses(c, known, variable) && polynomial_linear(c, known, variable, &falls, NULL) &&
        expr_is(falls, -1) && polynomial_linear(c, e, variable, &rises, NULL) &&
        expr_is_constant(rises) && rises->constant.integer > 0)
      return expr_add(c, e, expr_mul(c, known, rises));
  }
  return NULL;
}

// A tail's guard may stop the variables short of their extents.
static Range sweep_sum(const Sweep *sweep, const Expr *e) {
  Range range = sweep_terms(sweep, e);
  for (const Facts *fact = sweep->facts; fact && range.high; fact = fact->previous) {
    const Expr *raised = fact->kind == FACT_NONNEGATIVE ? raised_by(sweep, e, fact->subject) : NULL;
    if (!raised || ((raised->holds & ~e->holds) & HOLDS_DIVISION)) continue;
    const Expr *high = sweep_terms(sweep, raised).high;
    const Expr *gain = high ? expr_sub(sweep->c, range.high, high) : NULL;
    if (gain && expr_is_constant(gain) && gain->constant.integer > 0) range.high = high;
  }
  return range;
}

Range range_over(Context *c, const Facts *facts, const Expr *index, ExprList variables,
                 ExprList extents) {
  Sweep sweep = {c, facts, variables, extents};
  FOR_RANGE (i, variables.count)
    sweep.facts = facts_loop(c, sweep.facts, variables.items[i], extents.items[i]);
  return sweep_sum(&sweep, index);
}

static const Expr *at_typical_size(Context *c, const Expr *e, void *data) {
  (void)data;
  enum { TYPICAL_SIZE = 64 };
  bool unknown = e->kind == EXPR_VARIABLE || e->kind == EXPR_LOAD || e->kind == EXPR_WORKER;
  return unknown ? expr_splat(c, expr_integer(c, e->type, TYPICAL_SIZE), e->lanes) : e;
}

int64_t expr_estimate(Context *c, const Expr *index) {
  // The bits of a float that the run reads are no size; 1 is a typical scale.
  FOR_EACH (real, expr_find(c, index, EXPR_BITCAST))
    index = expr_replace(c, index, real, expr_splat(c, expr_number(c, real->type, 1), real->lanes));
  if (!expr_is_constant(index)) index = expr_transform(c, index, at_typical_size, NULL);
  return expr_is_constant(index) ? index->constant.integer : 1;
}
