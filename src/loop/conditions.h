// What the loop passes ask about a condition on indices: how it bounds a loop, and whether it holds
// for a whole tile.
#ifndef TENON_LOOP_CONDITIONS_H
#define TENON_LOOP_CONDITIONS_H

#include "ir/facts.h"
#include "ir/walk.h"

// For `expr_transform`: replaces each hint by its operand.
const Expr *drop_hint(Context *c, const Expr *e, void *unused);

// The index that is negative exactly when an inequality holds; NULL for any other condition.
const Expr *condition_excess(Context *c, const Expr *condition);

// An inequality solved for a variable: `variable < limit`, or `limit <= variable`.
typedef struct Bound {
  const Expr *limit; // NULL unless the condition is pure and linear, with a constant slope
  bool is_upper;
} Bound;

Bound condition_bound(Context *c, const Expr *condition, const Expr *variable);

// A test, free of `variables`, that passes only if `condition` is `truth` for all of their values
// below `extents`. It is exact for a linear inequality, and false where nothing is known.
const Expr *condition_throughout(Context *c, const Facts *facts, const Expr *condition, bool truth,
                                 ExprList variables, ExprList extents);

// Lane masks, compared in 32 bits because vectors of indices are slow: the lanes below `count`, and
// lane number `lane` alone. Both take any value.
const Expr *lanes_below(Context *c, const Facts *facts, const Expr *count, int lanes);
const Expr *lane_at(Context *c, const Facts *facts, const Expr *lane, int lanes);

#endif
