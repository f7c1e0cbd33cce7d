// Looks for a contradiction among comparisons of polynomials. Equations go first: one that is a
// number in some base falls into its digits, and one that can be solved is substituted.
//
//   i*n + j == k*n + l, with 0 <= j, l < n      ->      i == k and j == l
//
// Inequalities then lose one unknown after another, by Fourier and Motzkin's method. There a
// product of variables is just one more unknown.
#include <stdlib.h>

#include "ir/conflict.h"
#include "ir/polynomial.h"
#include "ir/walk.h"

// Leaving out a row can only hide a conflict.
enum { MAX_ROWS = 128, LARGEST_COEFFICIENT = 1 << 30 };

static const Expr *gap_of(Context *c, const Expr *comparison) {
  return expr_sub(c, comparison->right, comparison->left);
}

static int64_t coefficient_of(Context *c, const Expr *row, const Expr *product) {
  Sum sum;
  sum.count = 0;
  sum_add(c, &sum, row, 1);
  FOR_RANGE (i, sum.count)
    if (sum.terms[i].product == product) return sum.terms[i].coefficient;
  return 0;
}

// Polynomials that are not negative.
typedef struct Rows {
  ExprList list;
  ExprList naturals; // the variables that are known not to be
  bool conflict;
  int64_t *work;
} Rows;

static void add_row(Context *c, Rows *rows, const Expr *row) {
  if (--*rows->work < 0) return;
  const Expr *tight = expr_le(c, expr_index(c, 0), row); // this divides and rounds
  rows->conflict |= expr_is(tight, false);
  if (expr_is_constant(tight) || rows->list.count >= MAX_ROWS) return;
  row = expr_offset(c, gap_of(c, tight), -1);
  FOR_EACH (term, polynomial_terms(c, row))
    if (llabs(term.coefficient) > LARGEST_COEFFICIENT) return;
  if (CONTAINS(rows->list, row)) return;
  PUSH(c, rows->list, row);

  // A natural number times `other` is positive only if `other` is: w*h - w*q > 0 means h > q.
  int64_t constant = polynomial_constant(row);
  const Expr *varying = expr_offset(c, row, -constant), *other, *rest;
  if (varying->kind == EXPR_VARIABLE && constant <= 0) PUSH_UNIQUE(c, rows->naturals, varying);
  if (constant >= 0 || !expr_find(c, varying, EXPR_MUL).count) return;
  FOR_EACH (natural, rows->naturals) {
    polynomial_divide(c, varying, natural, &other, &rest);
    if (expr_is(rest, 0)) add_row(c, rows, expr_offset(c, other, -1));
  }
}

static ExprList products_of(Context *c, ExprList rows) {
  ExprList products = {0};
  FOR_EACH (row, rows)
    FOR_EACH (term, polynomial_terms(c, row))
      if (term.product) PUSH_UNIQUE(c, products, term.product);
  return products;
}

// The unknown that makes the fewest new rows. Products and their factors wait, as `add_row` may
// still learn about them.
static const Expr *cheapest_unknown(Context *c, ExprList rows) {
  ExprList products = products_of(c, rows), nonlinear = {0};
  FOR_EACH (product, products)
    if (product->kind == EXPR_MUL) PUSH(c, nonlinear, product);
  const Expr *best = NULL;
  int64_t least = INT64_MAX;
  FOR_EACH (product, products) {
    int64_t lower = 0, upper = 0;
    FOR_EACH (row, rows) {
      int64_t coefficient = coefficient_of(c, row, product);
      lower += coefficient > 0;
      upper += coefficient < 0;
    }
    bool waits = product->kind == EXPR_MUL || exprs_use(c, nonlinear, product);
    int64_t cost = lower * upper + (waits ? MAX_ROWS * MAX_ROWS : 0);
    if (cost < least) best = product, least = cost;
  }
  return best;
}

static Rows eliminate(Context *c, Rows rows, const Expr *unknown) {
  Rows left = {.naturals = rows.naturals, .work = rows.work};
  *rows.work -= rows.list.count;
  FOR_EACH (row, rows.list)
    if (!coefficient_of(c, row, unknown)) PUSH(c, left.list, row);
  FOR_EACH (lower, rows.list) {
    int64_t a = coefficient_of(c, lower, unknown);
    if (a <= 0) continue;
    FOR_EACH (upper, rows.list) {
      int64_t b = -coefficient_of(c, upper, unknown);
      if (b > 0) add_row(c, &left, expr_add(c, expr_scale(c, lower, b), expr_scale(c, upper, a)));
    }
  }
  return left;
}

static bool inequalities_conflict(Context *c, ExprList comparisons, int64_t *work) {
  enum { MAX_STEPS = 64 };
  Rows rows = {0};
  rows.work = work;
  FOR_EACH (e, comparisons) {
    if (expr_is(e, false)) return true;
    if (e->kind == EXPR_LT) add_row(c, &rows, expr_offset(c, gap_of(c, e), -1));
    if (e->kind != EXPR_EQ) continue;
    add_row(c, &rows, gap_of(c, e));
    add_row(c, &rows, expr_scale(c, gap_of(c, e), -1));
  }
  FOR_EACH (product, products_of(c, rows.list)) {
    bool is_natural = true;
    FOR_EACH (atom, polynomial_atoms(c, product)) is_natural &= CONTAINS(rows.naturals, atom);
    if (is_natural) add_row(c, &rows, product);
  }
  for (int step = 0; step < MAX_STEPS && rows.list.count && !rows.conflict; step++)
    rows = eliminate(c, rows, cheapest_unknown(c, rows.list));
  return rows.conflict;
}

static bool implies(Context *c, ExprList comparisons, const Expr *inequality, int64_t *work) {
  PUSH(c, comparisons, expr_unary(c, EXPR_NOT, inequality));
  return inequalities_conflict(c, comparisons, work);
}

// What multiplies a variable of the polynomial, other than 1, and without its sign.
static ExprList bases_of(Context *c, const Expr *polynomial) {
  ExprList bases = {0};
  FOR_EACH (variable, expr_find(c, polynomial, EXPR_VARIABLE)) {
    const Expr *slope, *rest;
    polynomial_divide(c, polynomial, variable, &slope, &rest);
    if (polynomial_terms(c, slope).items[0].coefficient < 0) slope = expr_scale(c, slope, -1);
    if (!expr_is(slope, 1)) PUSH_UNIQUE(c, bases, slope);
  }
  return bases;
}

// high*base + low is 0, with -base < low < base, only if both digits are.
static bool split_digits(Context *c, ExprList *others, const Expr *zero, int64_t *work) {
  FOR_EACH (base, bases_of(c, zero)) {
    const Expr *high, *low;
    polynomial_divide(c, zero, base, &high, &low);
    if (expr_is_constant(high)) continue;
    if (!implies(c, *others, expr_lt(c, low, base), work)) {
      low = expr_sub(c, low, base);
      high = expr_offset(c, high, 1);
      if (!implies(c, *others, expr_lt(c, low, base), work)) continue;
    }
    if (!implies(c, *others, expr_lt(c, expr_scale(c, base, -1), low), work)) continue;
    PUSH(c, *others, expr_eq(c, high, expr_index(c, 0)));
    PUSH(c, *others, expr_eq(c, low, expr_index(c, 0)));
    return true;
  }
  return false;
}

static bool substitute_solution(Context *c, ExprList *others, const Expr *zero) {
  FOR_EACH (variable, expr_find(c, zero, EXPR_VARIABLE)) {
    const Expr *slope, *rest;
    if (!polynomial_linear(c, zero, variable, &slope, &rest)) continue;
    if (!expr_is(slope, 1) && !expr_is(slope, -1)) continue;
    ExprList solution = LIST_OF(c, ExprList, expr_scale(c, rest, -slope->constant.integer));
    *others = exprs_substitute(c, *others, LIST_OF(c, ExprList, variable), solution);
    return true;
  }
  return false;
}

static ExprList all_but(Context *c, ExprList comparisons, const Expr *equation) {
  ExprList others = {0};
  FOR_EACH (e, comparisons)
    if (e != equation && !expr_is(e, true)) PUSH_UNIQUE(c, others, e);
  return others;
}

// The comparisons without one of their equations. Splitting comes first, since a substitution may
// blur the digits.
static ExprList reduce_equations(Context *c, ExprList comparisons, const Expr *simplest,
                                 int64_t *work) {
  FOR_EACH (e, comparisons) {
    if (e->kind != EXPR_EQ) continue;
    ExprList others = all_but(c, comparisons, e);
    if (split_digits(c, &others, gap_of(c, e), work)) return others;
  }
  ExprList others = all_but(c, comparisons, simplest);
  if (substitute_solution(c, &others, gap_of(c, simplest))) return others;
  PUSH(c, others, expr_le(c, simplest->left, simplest->right));
  PUSH(c, others, expr_le(c, simplest->right, simplest->left));
  return others;
}

bool comparisons_conflict(Context *c, ExprList comparisons, int64_t *work) {
  enum { MAX_EQUATIONS = 64 };
  FOR_RANGE (step, MAX_EQUATIONS) {
    const Expr *simplest = NULL;
    FOR_EACH (e, comparisons) {
      if (expr_is(e, false)) return true;
      if (e->kind == EXPR_EQ && (!simplest || e->size < simplest->size)) simplest = e;
    }
    if (!simplest || *work < 0) break;
    comparisons = reduce_equations(c, comparisons, simplest, work);
  }
  return inequalities_conflict(c, comparisons, work);
}
