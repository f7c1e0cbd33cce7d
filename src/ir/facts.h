// What is known about indices at some point of a program, and what follows from it. Facts form an
// immutable chain, innermost first; NULL knows nothing. Every answer is sound, and may be
// "unknown".
#ifndef TENON_IR_FACTS_H
#define TENON_IR_FACTS_H

#include "ir/expr.h"

typedef struct Facts Facts;

// low <= variable <= high; either may be NULL.
const Facts *facts_range(Context *c, const Facts *facts, const Expr *variable, const Expr *low,
                         const Expr *high);
// 0 <= variable < extent
const Facts *facts_loop(Context *c, const Facts *facts, const Expr *variable, const Expr *extent);
const Facts *facts_let(Context *c, const Facts *facts, const Expr *variable, const Expr *value);
const Facts *facts_assume(Context *c, const Facts *facts, const Expr *condition);

// Inclusive; INT64_MIN and INT64_MAX stand for no bound.
typedef struct Interval {
  int64_t low, high;
} Interval;

Interval facts_interval(Context *c, const Facts *facts, const Expr *index);
bool prove(Context *c, const Facts *facts, const Expr *condition);
bool prove_equal(Context *c, const Facts *facts, const Expr *a, const Expr *b);
bool prove_nonnegative(Context *c, const Facts *facts, const Expr *index);

// An equal expression of any type, with decided conditions, minima and divisions resolved. Lets are
// not substituted, and floats are left as they are.
const Expr *simplify(Context *c, const Facts *facts, const Expr *e);
ExprList simplify_all(Context *c, const Facts *facts, ExprList list);

// The least and greatest value of `index` while each of `variables` runs from 0 below its extent,
// in terms of the other variables. Both are NULL where that is unknown.
typedef struct Range {
  const Expr *low, *high;
} Range;

Range range_over(Context *c, const Facts *facts, const Expr *index, ExprList variables,
                 ExprList extents);

// A stand-in for sizes when weighing costs: the value with every variable at a typical size.
int64_t expr_estimate(Context *c, const Expr *index);

#endif
