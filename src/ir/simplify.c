// Simplifies indices and conditions with what is known. The constructors have already done all that
// needs no facts.
#include "base/integer.h"
#include "ir/fact.h"
#include "ir/polynomial.h"
#include "ir/walk.h"

enum { WORTH_REMEMBERING = 8 };

typedef struct Simplifier {
  Context *c;
  const Facts *facts;
  Map done;
} Simplifier;

static const Expr *visit(Simplifier *s, const Expr *e);

static const Expr *visit_assuming(Simplifier *s, const Expr *condition, bool truth, const Expr *e) {
  if (expr_is_constant(e)) return e;
  if (!truth) condition = expr_unary(s->c, EXPR_NOT, condition);
  return simplify(s->c, facts_assume(s->c, s->facts, condition), e);
}

// (16*a + b) // 64 is a // 4 if 0 <= b < 16; `unit` is the 16.
static const Expr *divide_in_units(Simplifier *s, const Expr *e, int64_t unit) {
  Context *c = s->c;
  const Expr *units, *rest, *divisor, *uneven;
  polynomial_divide(c, e->right, expr_index(c, unit), &divisor, &uneven);
  polynomial_divide(c, e->left, expr_index(c, unit), &units, &rest);
  Interval small = facts_interval(c, s->facts, rest);
  if (!expr_is(uneven, 0) || small.low < 0 || small.high >= unit) return NULL;
  const Expr *divided = visit(s, expr_binary(c, e->kind, units, divisor));
  return e->kind == EXPR_FLOOR_DIV ? divided : expr_add(c, expr_scale(c, divided, unit), rest);
}

static const Expr *known_quotient(Simplifier *s, const Expr *x, const Expr *d) {
  Context *c = s->c;
  Interval quotient = facts_interval(c, s->facts, expr_floor_div(c, x, d));
  if (quotient.low == quotient.high && facts_interval(c, s->facts, d).low > 0)
    return expr_index(c, quotient.low);
  if (prove(c, s->facts, expr_within(c, x, d))) return expr_index(c, 0);
  if (quotient.low < 0 && prove(c, s->facts, expr_within(c, expr_add(c, x, d), d)))
    return expr_index(c, -1);
  return NULL;
}

static const Expr *simplify_division(Simplifier *s, const Expr *e) {
  Context *c = s->c;
  const Expr *quotient = known_quotient(s, e->left, e->right);
  if (quotient)
    return e->kind == EXPR_FLOOR_DIV ? quotient
                                     : expr_sub(c, e->left, expr_mul(c, quotient, e->right));
  if (facts_interval(c, s->facts, e->right).low <= 0) return e;
  // The constructors merge nested quotients only by constants, whose signs they know.
  if (e->kind == EXPR_FLOOR_DIV && e->left->kind == EXPR_FLOOR_DIV &&
      facts_interval(c, s->facts, e->left->right).low > 0)
    return visit(s, expr_floor_div(c, e->left->left, expr_mul(c, e->left->right, e->right)));
  int64_t content = 0;
  FOR_EACH (term, polynomial_terms(c, e->right)) content = integer_gcd(content, term.coefficient);
  FOR_EACH (term, polynomial_terms(c, e->left)) {
    int64_t unit = integer_gcd(content, term.coefficient);
    const Expr *divided = term.product && unit > 1 ? divide_in_units(s, e, unit) : NULL;
    if (divided) return divided;
  }
  return e;
}

static int count_divisions(Context *c, const Expr *e) {
  int count = 0;
  FOR_EACH (term, polynomial_terms(c, e))
    count += term.product && (term.product->holds & HOLDS_DIVISION);
  return count;
}

// Writes x % d as x - x // d * d wherever that cancels a quotient: x // 8 * 8 + x % 8 is x. This is
// how a fused loop's digits become one offset again.
static const Expr *recombine(Simplifier *s, const Expr *e) {
  Context *c = s->c;
  int divisions = count_divisions(c, e);
  if (divisions < 2) return e;
  FOR_EACH (term, polynomial_terms(c, e))
    FOR_EACH (atom, polynomial_atoms(c, term.product)) {
      if (atom->kind != EXPR_FLOOR_MOD || facts_interval(c, s->facts, atom->right).low <= 0)
        continue;
      const Expr *quotient = visit(s, expr_floor_div(c, atom->left, atom->right)), *slope, *rest;
      polynomial_divide(c, e, atom, &slope, &rest);
      const Expr *spelled = expr_sub(c, atom->left, expr_mul(c, quotient, atom->right));
      const Expr *whole = expr_add(c, expr_mul(c, slope, spelled), rest);
      // A dividend may bring quotients of its own, as its strides.
      bool cancels = quotient->kind == EXPR_FLOOR_DIV && expr_uses(c, e, quotient) &&
                     !expr_uses(c, whole, quotient);
      if (cancels || count_divisions(c, whole) < divisions) return recombine(s, whole);
    }
  return e;
}

static const Expr *simplify_index(Simplifier *s, const Expr *e) {
  Context *c = s->c;
  if (e->kind == EXPR_ADD || e->kind == EXPR_SUB)
    return e->holds & HOLDS_DIVISION ? recombine(s, e) : e;
  if (e->kind == EXPR_MUL || e->kind == EXPR_NEG || (e->holds & HOLDS_CHECK)) return e;
  Interval known = facts_interval(c, s->facts, e);
  if (known.low == known.high) return expr_index(c, known.low);
  if (e->kind == EXPR_FLOOR_DIV || e->kind == EXPR_FLOOR_MOD) return simplify_division(s, e);
  if (e->kind == EXPR_SELECT) { // a chain such as `a or b` may be a fact only as a whole
    if (prove(c, s->facts, e->condition)) return e->then;
    return prove(c, s->facts, expr_unary(c, EXPR_NOT, e->condition)) ? e->otherwise : e;
  }
  if (e->kind == EXPR_ABS) return prove_nonnegative(c, s->facts, e->value) ? e->value : e;
  if (e->kind == EXPR_BROADCAST) {
    const Expr *one = expr_index(c, 1);
    if (prove_equal(c, s->facts, e->left, e->right) || prove(c, s->facts, expr_lt(c, one, e->left)))
      return e->left;
    return prove(c, s->facts, expr_lt(c, one, e->right)) ? e->right : e;
  }
  if (e->kind != EXPR_MIN && e->kind != EXPR_MAX) return e;
  // No index reaches the largest integer, which slices use for "to the end".
  bool ordered =
      expr_is(e->right, INT64_MAX) ||
      (!expr_is(e->right, INT64_MIN) && prove(c, s->facts, expr_le(c, e->left, e->right)));
  if (ordered) return e->kind == EXPR_MIN ? e->left : e->right;
  if (expr_is(e->right, INT64_MIN) || prove(c, s->facts, expr_le(c, e->right, e->left)))
    return e->kind == EXPR_MIN ? e->right : e->left;
  return e;
}

// Whether the second operand is simplified with the first in mind. A hinted term may be dropped
// later, and its neighbours must not change meaning then.
static bool is_chain(const Expr *e) {
  return (e->kind == EXPR_AND || e->kind == EXPR_OR) && expr_is_pure(e) && !(e->holds & HOLDS_HINT);
}

static const Expr *simplify_condition(Simplifier *s, const Expr *e) {
  // A chain's terms have been tried one by one, which is all that a proof of it would do.
  if ((e->holds & HOLDS_CHECK) || is_chain(e)) return e;
  if (prove(s->c, s->facts, e)) return expr_bool(s->c, true);
  return prove(s->c, s->facts, expr_unary(s->c, EXPR_NOT, e)) ? expr_bool(s->c, false) : e;
}

// An operand may lean on a condition only if it is harmless to evaluate where that does not hold.
static const Expr *visit_operands(Simplifier *s, const Expr *e) {
  const Expr *changed[MAX_RANK];
  ExprList operands = expr_operands(e);
  bool chooses = e->kind == EXPR_CONDITIONAL ||
                 (e->kind == EXPR_SELECT && expr_is_pure(e) && !choice_is_opaque(e));
  FOR_RANGE (i, operands.count) {
    if (i && chooses)
      changed[i] = visit_assuming(s, changed[0], i == 1, operands.items[i]);
    else if (i && is_chain(e))
      changed[i] = visit_assuming(s, changed[0], e->kind == EXPR_AND, operands.items[i]);
    else
      changed[i] = visit(s, operands.items[i]);
    if (!i && chooses && expr_is_constant(changed[0]))
      return visit(s, expr_is(changed[0], true) ? e->then : e->otherwise);
  }
  return expr_rebuild(s->c, e, (ExprList){changed, operands.count, NULL});
}

static const Expr *visit(Simplifier *s, const Expr *e) {
  if (expr_is_constant(e)) return e;
  bool remember = e->size >= WORTH_REMEMBERING;
  const Expr *result = remember ? map_get(&s->done, e) : NULL;
  if (result) return result;
  result = visit_operands(s, e);
  if (result != e && e->type == DTYPE_INDEX &&
      (e->kind == EXPR_FLOOR_DIV || e->kind == EXPR_FLOOR_MOD))
    result = visit(s, result); // rebuilding a division makes new ones
  else if (result->lanes == 1 && result->type == DTYPE_INDEX)
    result = simplify_index(s, result);
  else if (result->lanes == 1 && result->type == DTYPE_BOOL && !expr_is_constant(result))
    result = simplify_condition(s, result);
  if (remember) map_put(s->c, &s->done, e, result);
  return result;
}

const Expr *simplify(Context *c, const Facts *facts, const Expr *e) {
  Simplifier s = {.c = c, .facts = facts};
  e = visit(&s, e);
  map_clear(c, &s.done);
  return e;
}

ExprList simplify_all(Context *c, const Facts *facts, ExprList list) {
  Simplifier s = {.c = c, .facts = facts};
  list = LIST_COPY(c, list);
  FOR_RANGE (i, list.count) list.items[i] = visit(&s, list.items[i]);
  map_clear(c, &s.done);
  return list;
}
