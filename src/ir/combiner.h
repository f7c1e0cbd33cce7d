// A reduction's update as an operation on two results, so that parts of it can be computed apart
// and then combined, in their order. One element is a result too: for ArgMax its value and its
// position, for a softmax's running sum its value and the weight 1.
#ifndef TENON_IR_COMBINER_H
#define TENON_IR_COMBINER_H

#include "ir/stmt.h"

typedef struct Combiner {
  ExprList totals;    // the LOADs that the stores update
  ExprList terms;     // the result of this element alone
  ExprList updates;   // over placeholders; equal for equal operations
  const Expr *counts; // false for an element that changes no result, as a NaN that never wins
  bool is_plain;      // each total has its own +, *, min, max, `and` or `or`, in any order
} Combiner;

// For stores that all read before any writes. False unless the operation is associative, up to the
// rounding of floats.
bool combiner_find(Context *c, StmtList stores, Combiner *combiner);
ExprList combiner_apply(Context *c, const Combiner *combiner, ExprList left, ExprList right);

#endif
