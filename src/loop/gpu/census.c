// Evaluates an access's indices at every point of its loops, a row of points at a time.
#include "loop/gpu/census.h"

#include "base/integer.h"
#include "ir/arithmetic.h"
#include "ir/polynomial.h"

enum { MOST_POINTS = 1 << 18, ROW = 64, SEVERAL_THREADS = -1 };

// An access over variables that each run from 0 below a constant.
typedef struct Domain {
  ExprList variables; // first those that tell threads apart
  int64_t *extents;
  int64_t threads, points;
  ExprList indices, common; // their two parts: the second is the same for all threads and points
  const Expr *guard;
} Domain;

static bool can_evaluate(const Expr *e, ExprList variables) {
  if (e->kind == EXPR_VARIABLE) return CONTAINS(variables, e) && e->type == DTYPE_INDEX;
  FOR_EACH (operand, expr_operands(e))
    if (!can_evaluate(operand, variables)) return false;
  return expr_is_constant(e) || expr_info(e->kind)->flags & IS_ARITHMETIC;
}

static bool find_extents(Context *c, Access access, int telling, Domain *d) {
  const Facts *facts = NULL;
  FOR_EACH (guard, access.guards) facts = facts_assume(c, facts, guard);
  d->threads = d->points = 1;
  d->extents = NEW_ARRAY(c, int64_t, d->variables.count);
  FOR_RANGE (i, d->variables.count) {
    Interval range = facts_interval(c, facts, d->variables.items[i]);
    if (range.low < 0 || range.high < 0 || range.high >= MOST_POINTS / d->points) return false;
    d->points *= d->extents[i] = range.high + 1;
    if (i < telling) d->threads = d->points;
  }
  return true;
}

static bool find_domain(Context *c, Access access, ExprList telling, Domain *d) {
  *d = (Domain){.variables = telling, .guard = expr_bool(c, true)};
  FOR_EACH (index, access.indices) {
    const Expr *common = expr_index(c, 0);
    FOR_EACH (term, polynomial_terms(c, index))
      if (term.product && !expr_uses_any(c, term.product, access.own))
        common = expr_add(c, common, polynomial_term(c, term));
    PUSH(c, d->common, common);
    PUSH(c, d->indices, expr_sub(c, index, common));
    FOR_EACH (variable, expr_find(c, LAST(d->indices), EXPR_VARIABLE))
      if (CONTAINS(access.own, variable)) PUSH_UNIQUE(c, d->variables, variable);
    if (!can_evaluate(LAST(d->indices), d->variables)) return false;
  }
  FOR_EACH (guard, access.guards)
    if (can_evaluate(guard, d->variables)) d->guard = expr_and(c, d->guard, guard);
  return find_extents(c, access, telling.count, d);
}

// At the points from `first` on.
static void evaluate(const Domain *d, const Expr *e, int64_t first, Scalar row[ROW]) {
  if (expr_is_constant(e)) {
    FOR_RANGE (i, ROW) row[i] = e->constant;
  } else if (e->kind == EXPR_VARIABLE) {
    int position = INDEX_OF(d->variables, e);
    uint32_t stride = 1, extent = (uint32_t)d->extents[position];
    FOR_RANGE (i, position) stride *= (uint32_t)d->extents[i];
    FOR_RANGE (i, ROW) row[i].integer = (uint32_t)(first + i) / stride % extent;
  } else {
    Scalar rows[3][ROW];
    ExprList operands = expr_operands(e);
    FOR_RANGE (i, operands.count) evaluate(d, operands.items[i], first, rows[i]);
    arithmetic_apply(e->kind, LAST(operands)->type, e->type,
                     (const Scalar *[]){rows[0], rows[1], rows[2]}, row, ROW);
  }
}

// The thread at a point, as a number that does not depend on the extents.
static int64_t thread_at(const Domain *d, int64_t point) {
  int64_t number = 0, rest = point % d->threads;
  for (int i = 0; rest; rest /= d->extents[i++]) number |= rest % d->extents[i] << 20 * i;
  return number + 1;
}

// Notes in `visitors` who reaches each element or, if `compares`, looks for one that another has
// reached. Elements are known by a hash, and two that share it only seem to meet.
static bool visit(Context *c, const Domain *d, Map *visitors, bool compares) {
  for (int64_t first = 0; first < d->points; first += ROW) {
    Scalar happens[ROW], index[ROW];
    uint64_t elements[ROW] = {0};
    evaluate(d, d->guard, first, happens);
    FOR_EACH (e, d->indices) {
      evaluate(d, e, first, index);
      FOR_RANGE (i, ROW) elements[i] = hash_mix(elements[i] + 1, (uint64_t)index[i].integer);
    }
    FOR_RANGE (i, integer_min(ROW, d->points - first)) {
      if (!happens[i].integer) continue;
      const void *key = (const void *)(uintptr_t)(elements[i] | 1); // NOLINT(*-int-to-ptr)
      int64_t thread = thread_at(d, first + i), earlier = map_get_integer(visitors, key);
      bool is_shared = earlier && earlier != thread;
      if (compares && is_shared) return true;
      if (!compares) map_put_integer(c, visitors, key, is_shared ? SEVERAL_THREADS : thread);
    }
  }
  return false;
}

Verdict census_compare(Context *c, Access first, Access second, ExprList variables) {
  Domain a, b;
  if (!find_domain(c, first, variables, &a) || !find_domain(c, second, variables, &b) ||
      !LISTS_EQUAL(a.common, b.common))
    return VERDICT_NONE;
  Map visitors = {0};
  visit(c, a.points < b.points ? &a : &b, &visitors, false);
  bool meet = visit(c, a.points < b.points ? &b : &a, &visitors, true);
  map_clear(c, &visitors);
  return meet ? VERDICT_MAY_MEET : VERDICT_APART;
}
