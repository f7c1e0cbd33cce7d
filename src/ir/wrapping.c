// Moves casts to `index` inward, past each operation whose result is bounded well enough to fit.
//
//   index(int32(9*i) + v), with 0 <= v < 9 and i < n      ->      9*i + index(v), if 9*n < 2**31
#include "ir/wrapping.h"

#include "base/integer.h"
#include "ir/fact.h"
#include "ir/polynomial.h"
#include "ir/walk.h"

enum { MAX_BOUNDS = 4, SMALL_SIZE = 16, TIGHT = 1 << 24 };

typedef struct Unwrapper {
  Context *c;
  const Facts *facts;
  Premises *premises;
  Map values;
} Unwrapper;

static const Expr *magnitude(const Unwrapper *u, const Expr *index, int bounds);

// What the fact says that the atom does not exceed; or NULL.
static const Expr *upper_bound(Context *c, const Facts *fact, const Expr *atom) {
  if (fact->kind == FACT_RANGE) return fact->subject == atom ? fact->high : NULL;
  const Expr *slope, *rest;
  bool bounds = fact->kind == FACT_NONNEGATIVE &&
                polynomial_linear(c, fact->subject, atom, &slope, &rest) && expr_is(slope, -1);
  return bounds ? rest : NULL;
}

static const Expr *magnitude_of_atom(const Unwrapper *u, const Expr *atom, int bounds) {
  Context *c = u->c;
  if (CONTAINS(u->premises->sizes, atom)) return atom;
  Interval known = facts_interval(c, u->facts, atom);
  bool is_finite = known.low > INT64_MIN && known.high < INT64_MAX;
  int64_t most = is_finite ? integer_max(-known.low, known.high) : INT64_MAX;
  if (most <= TIGHT) return expr_index(c, most);
  for (const Facts *fact = u->facts; fact && bounds && known.low >= 0; fact = fact->previous) {
    const Expr *bound = upper_bound(c, fact, atom);
    if (bound && (bound = magnitude(u, bound, bounds - 1))) return bound;
    if (fact->binds && fact->subject == atom) break;
  }
  if (atom->kind == EXPR_FLOOR_DIV) return magnitude(u, atom->left, bounds);
  if (atom->kind == EXPR_FLOOR_MOD) return magnitude(u, atom->right, bounds);
  if (atom->kind == EXPR_MIN || atom->kind == EXPR_MAX) {
    const Expr *left = magnitude(u, atom->left, bounds), *right = magnitude(u, atom->right, bounds);
    if (left && right) return expr_add(c, left, right);
  }
  return is_finite ? expr_index(c, most) : NULL;
}

// A polynomial in the sizes that neither the index nor its negation exceeds; or NULL. It follows at
// most `bounds` facts in a row.
static const Expr *magnitude(const Unwrapper *u, const Expr *index, int bounds) {
  Context *c = u->c;
  const Expr *sum = expr_index(c, 0);
  FOR_EACH (term, polynomial_terms(c, index)) {
    const Expr *product = expr_unary(c, EXPR_ABS, expr_index(c, term.coefficient));
    FOR_EACH (atom, polynomial_atoms(c, term.product)) {
      const Expr *factor = magnitude_of_atom(u, atom, bounds);
      if (!factor) return NULL;
      product = expr_mul(c, product, factor);
    }
    sum = expr_add(c, sum, product);
  }
  return sum;
}

static bool fits(const Unwrapper *u, const Expr *index, DType type) {
  Context *c = u->c;
  int64_t most = type == DTYPE_INT32 ? INT32_MAX : INT64_MAX / 2;
  Interval known = facts_interval(c, u->facts, index);
  if (-most - 1 <= known.low && known.high <= most) return true;
  const Expr *bound = magnitude(u, index, MAX_BOUNDS);
  if (!bound) return false;
  const Expr *premise = expr_le(c, bound, expr_index(c, most));
  if (CONTAINS(u->premises->granted, premise) || prove(c, u->facts, premise)) return true;
  if (!u->premises->grants_more) return false;
  ExprList small = {0};
  FOR_RANGE (i, u->premises->sizes.count) PUSH(c, small, expr_index(c, SMALL_SIZE));
  if (!expr_is(expr_substitute(c, premise, u->premises->sizes, small), true)) return false;
  PUSH(c, u->premises->granted, premise);
  return true;
}

static bool has_index_value(DType type) {
  return type == DTYPE_INDEX || (dtype_is_integer(type) && type != DTYPE_UINT64);
}

static bool can_wrap(const Expr *e) {
  if (e->kind == EXPR_CAST) return e->type == DTYPE_INT32 && dtype_bits(e->value->type) >= 32;
  if (e->kind == EXPR_DIV || e->kind == EXPR_FLOOR_DIV) // the least number by -1
    return !expr_is_constant(e->right) || expr_is(e->right, -1);
  return (e->kind >= EXPR_ADD && e->kind <= EXPR_MUL) || e->kind == EXPR_SHIFT_LEFT ||
         e->kind == EXPR_NEG || e->kind == EXPR_ABS;
}

static bool works_on_indices(const Expr *e) {
  if (e->lanes > 1 || (e->type != DTYPE_INT32 && e->type != DTYPE_INT64)) return false;
  if (e->kind == EXPR_CAST) return has_index_value(e->value->type);
  return (e->kind >= EXPR_ADD && e->kind <= EXPR_SHIFT_RIGHT) || e->kind == EXPR_NEG ||
         e->kind == EXPR_ABS || e->kind == EXPR_SELECT;
}

typedef struct Step {
  Unwrapper *u;
  const Expr *e, *value;
} Step;

static const Expr *value_of(Unwrapper *u, const Expr *e);

static void take_step(Context *c, void *data) {
  Step *step = data;
  const Expr *e = step->e;
  ExprList operands = {0};
  FOR_EACH (operand, expr_operands(e))
    PUSH(c, operands, operand->type == DTYPE_BOOL ? operand : value_of(step->u, operand));
  const Expr *exact =
      e->kind == EXPR_CAST ? value_of(step->u, e->value) : expr_rebuild(c, e, operands);
  if (!can_wrap(e) || fits(step->u, exact, e->type)) step->value = exact;
}

// The integer as an index.
static const Expr *value_of(Unwrapper *u, const Expr *e) {
  Step step = {u, e, map_get(&u->values, e)};
  if (step.value) return step.value;
  step.value = expr_cast(u->c, DTYPE_INDEX, e);
  // The constructors refuse a polynomial with too many terms or too large a coefficient.
  if (works_on_indices(e)) (void)attempt(u->c, take_step, &step);
  map_put(u->c, &u->values, e, step.value);
  return step.value;
}

static bool compares_data(const Expr *e) {
  return expr_info(e->kind)->flags & IS_COMPARISON && has_index_value(e->left->type) &&
         e->left->type != DTYPE_INDEX && e->lanes == 1;
}

// A guard in the form from which facts follow.
static const Expr *as_fact(Context *c, const Expr *e, void *unused) {
  (void)unused;
  if (e->kind == EXPR_CONDITIONAL && e->type == DTYPE_BOOL && expr_is(e->otherwise, false))
    return expr_and(c, e->condition, e->then);
  if (!compares_data(e)) return e;
  const Expr *left = expr_cast(c, DTYPE_INDEX, e->left);
  return expr_binary(c, e->kind, left, expr_cast(c, DTYPE_INDEX, e->right));
}

static const Expr *unwrap_node(Context *c, const Expr *e, void *u) {
  if (e->kind == EXPR_CAST && e->type == DTYPE_INDEX) return value_of(u, e->value);
  if (!compares_data(e)) return e;
  const Expr *left = value_of(u, e->left);
  return expr_binary(c, e->kind, left, value_of(u, e->right));
}

typedef struct Request {
  Unwrapper u;
  ExprList guards, list;
} Request;

static void unwrap_all(Context *c, void *data) {
  Request *r = data;
  FOR_EACH (guard, r->guards)
    r->u.facts = facts_assume(c, r->u.facts, expr_transform(c, guard, as_fact, NULL));
  FOR_RANGE (i, r->list.count)
    r->list.items[i] = expr_transform(c, r->list.items[i], unwrap_node, &r->u);
}

ExprList exprs_unwrap(Context *c, const Facts *facts, ExprList guards, Premises *premises,
                      ExprList list) {
  Request request = {{c, facts, .premises = premises}, guards, LIST_COPY(c, list)};
  (void)attempt(c, unwrap_all, &request); // what remains is equal as it stands
  map_clear(c, &request.u.values);
  return request.list;
}
