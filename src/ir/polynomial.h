// The normal form of `index` expressions: a sum of terms, each a coefficient times a product of
// atoms. An atom is whatever is not a sum, a product or a constant.
#ifndef TENON_IR_POLYNOMIAL_H
#define TENON_IR_POLYNOMIAL_H

#include "ir/expr.h"

typedef struct Term {
  int64_t coefficient;
  const Expr *product; // NULL in the constant term
} Term;

typedef LIST(Term) TermList;

TermList polynomial_terms(Context *c, const Expr *e);
ExprList polynomial_atoms(Context *c, const Expr *product);
const Expr *polynomial_term(Context *c, Term term);
int64_t polynomial_constant(const Expr *e);

// Writes `e` as slope * atom + rest, where neither part uses the atom, or, if it is a variable,
// anything made of it. Returns false when `e` is not of that form. `rest` may be NULL.
bool polynomial_linear(Context *c, const Expr *e, const Expr *atom, const Expr **slope,
                       const Expr **rest);
// Writes `e` as quotient * divisor + rest, moving as much as it can into the quotient.
void polynomial_divide(Context *c, const Expr *e, const Expr *divisor, const Expr **quotient,
                       const Expr **rest);

// The terms of a sum, in no order, for work on the stack. Start one with `count = 0`.
enum { MAX_TERMS = 128 };

typedef struct Sum {
  int count;
  Term terms[MAX_TERMS];
} Sum;

void sum_add_term(Context *c, Sum *sum, Term term);
void sum_add(Context *c, Sum *sum, const Expr *e, int64_t factor);
const Expr *sum_expr(Context *c, Sum *sum);

// For the constructors: an operation on scalar indices in normal form, or NULL if it has none.
const Expr *polynomial_combine(Context *c, ExprKind kind, const Expr *left, const Expr *right);

#endif
