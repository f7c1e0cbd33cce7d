// Proves that an index is not negative by eliminating its atoms, innermost first, until intervals
// decide. Each step replaces an atom by a bound that can only make the sum smaller:
//
//   n - 6*i - 1, with i < (n + 5) // 6   ->   n + 5 - 6*((n + 5) // 6)   ->   0
#include <stdlib.h>

#include "ir/fact.h"
#include "ir/polynomial.h"
#include "ir/walk.h"

// Most questions that cannot be answered in a few steps cannot be answered at all.
enum { QUICK_STEPS = 2, MAX_STEPS = 96, MAX_DEPTH = 12, MAX_GOAL_TERMS = 24 };
// Eliminating multiplies coefficients, which must not overflow on the way to an answer.
static const int64_t largest_coefficient = INT32_MAX;

typedef struct Proof {
  Context *c;
  const Facts *facts;
  const Expr *question;
  int steps, depth;
} Proof;

// slope * atom + rest, where the slope's sign is known.
typedef struct Goal {
  const Facts *facts;
  const Expr *whole, *slope, *atom, *rest;
  bool rising;
} Goal;

static bool nonnegative(Proof *p, const Facts *facts, const Expr *e);

static bool holds_at(Proof *p, const Goal *goal, const Facts *facts, const Expr *value) {
  return nonnegative(p, facts, expr_add(p->c, expr_mul(p->c, goal->slope, value), goal->rest));
}

static bool holds_either_way(Proof *p, const Goal *goal, const Expr *condition, const Expr *then,
                             const Expr *otherwise) {
  const Facts *unless = facts_assume(p->c, goal->facts, expr_unary(p->c, EXPR_NOT, condition));
  return holds_at(p, goal, facts_assume(p->c, goal->facts, condition), then) &&
         holds_at(p, goal, unless, otherwise);
}

static bool by_division(Proof *p, const Goal *goal, bool quotient) {
  Context *c = p->c;
  const Expr *x = goal->atom->left, *d = goal->atom->right, *last = expr_offset(c, d, -1);
  if (!nonnegative(p, goal->facts, last)) return false;
  if (!quotient) return holds_at(p, goal, goal->facts, goal->rising ? expr_index(c, 0) : last);
  // d * (x // d) lies within x - (d - 1) and x, and d * e > -d means e >= 0.
  const Expr *scaled = expr_mul(c, goal->slope, goal->rising ? expr_sub(c, x, last) : x);
  return nonnegative(p, goal->facts,
                     expr_add(c, expr_add(c, scaled, expr_mul(c, goal->rest, d)), last));
}

static bool by_definition(Proof *p, const Goal *goal) {
  Context *c = p->c;
  const Expr *atom = goal->atom;
  if (choice_is_opaque(atom)) return false;
  if (atom->kind == EXPR_MIN || atom->kind == EXPR_MAX) {
    bool needs_both = goal->rising == (atom->kind == EXPR_MIN);
    bool left = holds_at(p, goal, goal->facts, atom->left);
    return left != needs_both ? left : holds_at(p, goal, goal->facts, atom->right);
  }
  if (atom->kind == EXPR_SELECT || atom->kind == EXPR_CONDITIONAL || atom->kind == EXPR_CHECKED)
    return holds_either_way(p, goal, atom->condition, atom->then, atom->otherwise);
  if (atom->kind == EXPR_BROADCAST)
    return holds_either_way(p, goal, expr_eq(c, atom->left, expr_index(c, 1)), atom->right,
                            atom->left);
  if (atom->kind == EXPR_FLOOR_DIV || atom->kind == EXPR_FLOOR_MOD)
    return by_division(p, goal, atom->kind == EXPR_FLOOR_DIV);
  if (atom->kind == EXPR_DIV || atom->kind == EXPR_REM)
    return nonnegative(p, goal->facts, atom->left) && by_division(p, goal, atom->kind == EXPR_DIV);
  return false;
}

// Subtracts the multiple of a known sum that cancels the atom.
static bool by_known_sum(Proof *p, const Goal *goal, const Expr *known) {
  Context *c = p->c;
  if (!expr_uses(c, known, goal->atom)) return false;
  const Expr *slope, *rest;
  polynomial_divide(c, known, goal->atom, &slope, &rest);
  if (slope == goal->slope) return nonnegative(p, goal->facts, expr_sub(c, goal->rest, rest));
  if (!expr_is_constant(slope) || expr_is(slope, 0) ||
      (slope->constant.integer > 0) != goal->rising)
    return false;
  int64_t scale = llabs(slope->constant.integer);
  const Expr *taken = expr_mul(c, known, expr_scale(c, goal->slope, goal->rising ? 1 : -1));
  const Expr *left = expr_sub(c, expr_scale(c, goal->whole, scale), taken);
  return nonnegative(p, goal->facts, expr_offset(c, left, scale - 1));
}

static bool by_facts(Proof *p, const Goal *goal) {
  for (const Facts *fact = goal->facts; fact; fact = fact->previous) {
    if (fact->kind == FACT_NONNEGATIVE && by_known_sum(p, goal, fact->subject)) return true;
    if (fact->kind != FACT_RANGE || fact->subject != goal->atom) continue;
    const Expr *bound = goal->rising ? fact->low : fact->high;
    if (bound && !expr_is_constant(bound) && holds_at(p, goal, goal->facts, bound)) return true;
    if (fact->binds) break;
  }
  return false;
}

static bool by_interval(Proof *p, const Goal *goal) {
  Interval known = facts_interval(p->c, goal->facts, goal->atom);
  int64_t bound = goal->rising ? known.low : known.high;
  return bound >= -largest_coefficient && bound <= largest_coefficient &&
         holds_at(p, goal, goal->facts, expr_index(p->c, bound));
}

// Whether eliminating the atom could tell more than its interval does.
static bool worth_eliminating(const Facts *facts, const Expr *atom, const Expr *product) {
  if (atom != product || atom->kind != EXPR_VARIABLE) return true;
  for (const Facts *fact = facts; fact; fact = fact->previous) {
    if (fact->kind == FACT_NONNEGATIVE && (fact->subject->variables & atom->variables)) return true;
    if (fact->subject != atom || !fact->binds) continue;
    return (fact->low && !expr_is_constant(fact->low)) ||
           (fact->high && !expr_is_constant(fact->high));
  }
  return false;
}

// How many bindings ago the atom's newest variable began.
static int age_of(Context *c, const Facts *facts, const Expr *atom) {
  int age = 0;
  for (const Facts *fact = facts; fact; fact = fact->previous, age++)
    if (fact->binds && expr_uses(c, atom, fact->subject)) break;
  return age;
}

static bool choose_goal(Context *c, const Facts *facts, const Expr *e, Goal *goal) {
  Sum sum;
  sum.count = 0;
  sum_add(c, &sum, e, 1);
  if (sum.count > MAX_GOAL_TERMS) return false; // eliminating would only multiply them
  int best_age = 0;
  *goal = (Goal){.facts = facts, .whole = e};
  FOR_RANGE (i, sum.count) {
    if (llabs(sum.terms[i].coefficient) > largest_coefficient) return false;
    const Expr *product = sum.terms[i].product;
    for (const Expr *left = product; left; left = left->kind == EXPR_MUL ? left->left : NULL) {
      const Expr *atom = left->kind == EXPR_MUL ? left->right : left;
      if (!worth_eliminating(facts, atom, product)) continue;
      int age = age_of(c, facts, atom);
      if (goal->atom && (age > best_age || (age == best_age && atom->size <= goal->atom->size)))
        continue;
      const Expr *slope, *rest;
      polynomial_divide(c, e, atom, &slope, &rest);
      Interval sign = facts_interval(c, facts, slope);
      if (sign.low < 0 && sign.high > 0) continue;
      *goal = (Goal){facts, e, slope, atom, rest, sign.low >= 0};
      best_age = age;
    }
  }
  return goal->atom;
}

static bool nonnegative(Proof *p, const Facts *facts, const Expr *e) {
  Interval known = facts_interval(p->c, facts, e);
  if (known.low >= 0) return true;
  if (known.high < 0 || p->steps > MAX_STEPS) return false;
  for (const Facts *fact = facts; fact; fact = fact->previous)
    if (fact->kind == FACT_NONNEGATIVE && (fact->subject->variables & e->variables) &&
        facts_interval(p->c, facts, expr_sub(p->c, e, fact->subject)).low >= 0)
      return true;
  if (p->steps == QUICK_STEPS && facts_allow_negative(p->facts, p->question)) p->steps = MAX_STEPS;
  Goal goal;
  if (++p->steps > MAX_STEPS || p->depth == MAX_DEPTH || !choose_goal(p->c, facts, e, &goal))
    return false;
  p->depth++;
  bool proved = by_definition(p, &goal) || by_facts(p, &goal) || by_interval(p, &goal);
  p->depth--;
  return proved;
}

bool prove_nonnegative(Context *c, const Facts *facts, const Expr *index) {
  if (index->lanes > 1) return facts_interval(c, facts, index).low >= 0;
  return nonnegative(&(Proof){c, facts, .question = index}, facts, index);
}

bool prove_equal(Context *c, const Facts *facts, const Expr *a, const Expr *b) {
  if (a == b) return true;
  if (a->type != DTYPE_INDEX || b->type != DTYPE_INDEX || a->lanes > 1 || b->lanes > 1)
    return false;
  const Expr *gap = expr_sub(c, a, b);
  if (gap->holds & (HOLDS_DIVISION | HOLDS_SELECT)) gap = simplify(c, facts, gap);
  return prove_nonnegative(c, facts, gap) && prove_nonnegative(c, facts, expr_scale(c, gap, -1));
}

static bool prove_comparison(Context *c, const Facts *facts, const Expr *e) {
  if (e->kind == EXPR_EQ) return prove_equal(c, facts, e->left, e->right);
  // Limits such as INT64_MAX are compared by their intervals, since a difference could overflow.
  Interval a = facts_interval(c, facts, e->left), b = facts_interval(c, facts, e->right);
  if (a.high < b.low) return true;
  if (e->kind == EXPR_LT && a.low >= b.high) return false;
  const Expr *gap = expr_sub(c, e->right, e->left);
  return prove_nonnegative(c, facts, expr_offset(c, gap, -1)) ||
         (e->kind == EXPR_NE &&
          prove_nonnegative(c, facts, expr_offset(c, expr_scale(c, gap, -1), -1)));
}

bool prove(Context *c, const Facts *facts, const Expr *condition) {
  const Expr *e = condition;
  if (expr_is_constant(e)) return expr_is(e, true);
  if (e->kind == EXPR_SPLAT || (expr_info(e->kind)->flags & IS_HINT))
    return prove(c, facts, e->value);
  if (e->lanes > 1) return false;
  for (const Facts *fact = facts; fact; fact = fact->previous)
    if (fact->kind == FACT_TRUE && fact->subject == e) return true;
  if (e->kind == EXPR_AND) return prove(c, facts, e->left) && prove(c, facts, e->right);
  if (e->kind == EXPR_OR)
    return prove(c, facts, e->left) ||
           prove(c, facts_assume(c, facts, expr_unary(c, EXPR_NOT, e->left)), e->right);
  if (e->kind == EXPR_NOT) {
    const Expr *inner = e->value;
    if (expr_info(inner->kind)->flags & IS_HINT)
      return prove(c, facts, expr_unary(c, EXPR_NOT, inner->value));
    if (inner->kind != EXPR_AND && inner->kind != EXPR_OR) return false;
    return prove(c, facts,
                 expr_binary(c, inner->kind == EXPR_AND ? EXPR_OR : EXPR_AND,
                             expr_unary(c, EXPR_NOT, inner->left),
                             expr_unary(c, EXPR_NOT, inner->right)));
  }
  return (expr_info(e->kind)->flags & IS_COMPARISON) && e->left->type == DTYPE_INDEX &&
         prove_comparison(c, facts, e);
}
