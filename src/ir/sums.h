// Sums that a loop spells as plain stores. The lanes of a vector may each take a part of one.
#ifndef TENON_IR_SUMS_H
#define TENON_IR_SUMS_H

#include "ir/stmt.h"

// For `target = target + term`, also an FMA, `-`, min or max: the term, and the operation.
const Expr *store_summand(Context *c, const Stmt *store, ExprKind *combiner);
// Whether the load is of the same element whatever the variables, and memory, hold.
bool element_stays_put(Context *c, const Expr *load, ExprList changing);

// The loop with only the term of each statement that sums into one element, of a buffer which it
// has no other use for. Whatever dependence remains is not a sum's.
Loop loop_without_sums(Context *c, Loop loop);

#endif
