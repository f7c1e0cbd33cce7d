// Reduces conditions to comparisons of polynomials. Every other atom becomes an unknown, with what
// defines it, and each `or` becomes two cases:
//
//   i % 2 == 0 and i != 0      ->      i == 2*q,  0 <= i - 2*q < 2,  and i < 0 or 0 < i
#include "ir/conflict.h"

#include "ir/fact.h"
#include "ir/polynomial.h"
#include "ir/walk.h"

enum { MAX_CASES = 128 };

typedef struct Unknown {
  const Expr *atom, *value;
} Unknown;

// Passed by value, so that each case extends a copy.
typedef struct System {
  const Facts *facts;
  int64_t *work;
  ExprList comparisons, alternatives; // the second are `or`s, still as they were given
  LIST(Unknown) unknowns;
} System;

static void assume(Context *c, System *s, const Expr *e);

static const Expr *negation(Context *c, const Expr *e) { return expr_unary(c, EXPR_NOT, e); }

static void assume_choice(Context *c, System *s, const Expr *unknown, const Expr *condition,
                          const Expr *then, const Expr *otherwise) {
  assume(c, s,
         expr_or(c, expr_and(c, condition, expr_eq(c, unknown, then)),
                 expr_and(c, negation(c, condition), expr_eq(c, unknown, otherwise))));
}

static void assume_interval(Context *c, System *s, const Expr *e, Interval known) {
  if (known.low > INT32_MIN) assume(c, s, expr_le(c, expr_index(c, known.low), e));
  if (known.high < INT32_MAX) assume(c, s, expr_le(c, e, expr_index(c, known.high)));
}

static const Expr *polynomial_of(Context *c, System *s, const Expr *e);

// Like all of algebra, this takes a symbolic divisor not to be 0.
static bool has_positive_divisor(Context *c, System *s, const Expr *atom) {
  if (atom->kind != EXPR_FLOOR_DIV && atom->kind != EXPR_FLOOR_MOD) return false;
  if (prove_nonnegative(c, s->facts, atom->right)) return true;
  const Expr *is_negative = expr_lt(c, polynomial_of(c, s, atom->right), expr_index(c, 0));
  ExprList comparisons = s->comparisons;
  PUSH(c, comparisons, is_negative);
  return comparisons_conflict(c, comparisons, s->work);
}

static const Expr *equivalence(Context *c, const Expr *a, const Expr *b) {
  return expr_or(c, expr_and(c, a, b), expr_and(c, negation(c, a), negation(c, b)));
}

// Flipping the same bits of two numbers keeps them apart, and flipping them twice undoes it.
static void relate_flips(Context *c, System *s, const Expr *a, const Expr *b) {
  FOR_RANGE (side, 2) {
    if (a->operands[side] != b->operands[side]) continue;
    const Expr *x = a->operands[!side], *y = b->operands[!side];
    assume(c, s, equivalence(c, expr_eq(c, a, b), expr_eq(c, x, y)));
    assume(c, s, equivalence(c, expr_eq(c, a, y), expr_eq(c, x, b)));
  }
}

static void define(Context *c, System *s, const Expr *unknown, const Expr *atom) {
  if (atom->kind == EXPR_BIT_XOR)
    FOR_EACH (other, SLICE(s->unknowns, 0, s->unknowns.count - 1))
      if (other.atom->kind == EXPR_BIT_XOR) relate_flips(c, s, atom, other.atom);
  if (has_positive_divisor(c, s, atom)) {
    const Expr *quotient = expr_floor_div(c, atom->left, atom->right);
    const Expr *rest = expr_sub(c, atom->left, expr_mul(c, quotient, atom->right));
    assume(c, s, expr_within(c, atom == quotient ? rest : unknown, atom->right));
    if (atom != quotient) assume(c, s, expr_eq(c, unknown, rest));
  } else if (atom->kind == EXPR_MIN || atom->kind == EXPR_MAX) {
    int64_t sign = atom->kind == EXPR_MAX ? 1 : -1;
    FOR_EACH (operand, expr_operands(atom))
      assume(c, s, expr_le(c, expr_scale(c, operand, sign), expr_scale(c, unknown, sign)));
    assume(c, s, expr_or(c, expr_eq(c, unknown, atom->left), expr_eq(c, unknown, atom->right)));
  } else if (atom->kind == EXPR_SELECT || atom->kind == EXPR_CONDITIONAL ||
             atom->kind == EXPR_CHECKED) {
    assume_choice(c, s, unknown, atom->condition, atom->then, atom->otherwise);
  } else {
    assume_interval(c, s, unknown, facts_interval(c, s->facts, atom));
  }
}

// Brings in what the facts say about a variable, and so about the variables that they mention.
static void assume_facts(Context *c, System *s, const Expr *variable) {
  for (const Facts *fact = s->facts; fact; fact = fact->previous) {
    if (!expr_uses(c, fact->subject, variable)) continue;
    if (fact->kind == FACT_TRUE) assume(c, s, fact->subject);
    if (fact->kind == FACT_NONNEGATIVE) assume(c, s, expr_le(c, expr_index(c, 0), fact->subject));
    if (fact->kind != FACT_RANGE) continue;
    assume_interval(c, s, fact->subject, fact->interval);
    if (fact->low && !expr_is_constant(fact->low))
      assume(c, s, expr_le(c, fact->low, fact->subject));
    if (fact->high && !expr_is_constant(fact->high))
      assume(c, s, expr_le(c, fact->subject, fact->high));
    if (fact->binds && fact->subject == variable) break;
  }
}

// A shift by a constant is a product or a quotient, and a mask of low bits is a remainder.
static const Expr *without_bits(Context *c, const Expr *atom) {
  bool has_count =
      atom->kind >= EXPR_BIT_AND && atom->kind <= EXPR_SHIFT_RIGHT && expr_is_constant(atom->right);
  int64_t n = has_count ? atom->right->constant.integer : -1;
  if (atom->kind == EXPR_BIT_AND && n > 0 && n < INT32_MAX && !(n & (n + 1)))
    return expr_floor_mod(c, atom->left, expr_index(c, n + 1));
  if (n < 0 || n > 30 || atom->kind < EXPR_SHIFT_LEFT) return atom;
  return expr_binary(c, atom->kind == EXPR_SHIFT_LEFT ? EXPR_MUL : EXPR_FLOOR_DIV, atom->left,
                     expr_index(c, (int64_t)1 << n));
}

static const Expr *polynomial_of_atom(Context *c, System *s, const Expr *atom) {
  FOR_EACH (unknown, s->unknowns)
    if (unknown.atom == atom) return unknown.value;
  const Expr *plainer = without_bits(c, atom);
  if (plainer != atom) return polynomial_of(c, s, plainer);
  if (atom->kind == EXPR_VARIABLE) {
    PUSH(c, s->unknowns, (Unknown){atom, atom});
    assume_facts(c, s, atom);
    return atom;
  }
  const Expr *unknown = expr_index_variable(c, format(c, "#%d", s->unknowns.count));
  PUSH(c, s->unknowns, (Unknown){atom, unknown});
  define(c, s, unknown, atom);
  return unknown;
}

static const Expr *polynomial_of(Context *c, System *s, const Expr *e) {
  const Expr *sum = expr_index(c, 0);
  FOR_EACH (term, polynomial_terms(c, e)) {
    const Expr *product = expr_index(c, term.coefficient);
    FOR_EACH (atom, polynomial_atoms(c, term.product))
      product = expr_mul(c, product, polynomial_of_atom(c, s, atom));
    sum = expr_add(c, sum, product);
  }
  return sum;
}

static void assume_negation(Context *c, System *s, const Expr *e) {
  if (expr_info(e->kind)->flags & IS_HINT) assume(c, s, negation(c, e->value));
  if (e->kind == EXPR_AND) assume(c, s, expr_or(c, negation(c, e->left), negation(c, e->right)));
  if (e->kind == EXPR_OR) assume(c, s, expr_and(c, negation(c, e->left), negation(c, e->right)));
}

// What is not about indices is left out, which can only hide a conflict.
static void assume(Context *c, System *s, const Expr *e) {
  if (--*s->work < 0) return;
  int flags = expr_info(e->kind)->flags;
  if (expr_is(e, false)) {
    PUSH(c, s->comparisons, e);
  } else if (flags & IS_HINT) {
    assume(c, s, e->value);
  } else if (e->kind == EXPR_NOT) {
    assume_negation(c, s, e->value);
  } else if (e->kind == EXPR_AND) {
    assume(c, s, e->left);
    assume(c, s, e->right);
  } else if (e->kind == EXPR_CONDITIONAL || e->kind == EXPR_SELECT) {
    assume(c, s,
           expr_or(c, expr_and(c, e->condition, e->then),
                   expr_and(c, negation(c, e->condition), e->otherwise)));
  } else if (e->kind == EXPR_OR) {
    PUSH_UNIQUE(c, s->alternatives, e);
  } else if (flags & IS_COMPARISON && e->left->type == DTYPE_INDEX && e->kind == EXPR_NE) {
    assume(c, s, expr_or(c, expr_lt(c, e->left, e->right), expr_lt(c, e->right, e->left)));
  } else if (flags & IS_COMPARISON && e->left->type == DTYPE_INDEX) {
    const Expr *left = polynomial_of(c, s, e->left);
    const Expr *plain = expr_binary(c, e->kind, left, polynomial_of(c, s, e->right));
    PUSH_UNIQUE(c, s->comparisons, plain);
  }
}

// Decides the alternatives from number `next` on, as far as it must.
static bool cases_conflict(Context *c, System s, int next, int *cases) {
  if (comparisons_conflict(c, s.comparisons, s.work)) return true;
  if (next == s.alternatives.count || ++*cases > MAX_CASES || *s.work < 0) return false;
  FOR_EACH (side, expr_operands(s.alternatives.items[next])) {
    System narrower = s;
    assume(c, &narrower, side);
    if (!cases_conflict(c, narrower, next + 1, cases)) return false;
  }
  return true;
}

typedef struct Question {
  System system;
  ExprList conditions;
  bool conflict;
} Question;

static void answer(Context *c, void *data) {
  Question *question = data;
  FOR_EACH (condition, question->conditions) assume(c, &question->system, condition);
  question->conflict = cases_conflict(c, question->system, 0, &(int){0});
}

bool conditions_conflict(Context *c, const Facts *facts, ExprList conditions, int64_t *work) {
  Question question = {.system.facts = facts, .conditions = conditions};
  question.system.work = work;
  // The constructors refuse a polynomial with too many terms or too large a coefficient.
  return attempt(c, answer, &question) && question.conflict;
}
