// Data integers wrap, so algebra does not apply to them. Where an int32 or int64 operation is shown
// not to wrap, it is the same operation on indices, to which algebra does.
#ifndef TENON_IR_WRAPPING_H
#define TENON_IR_WRAPPING_H

#include "ir/facts.h"

// Conditions such as `9*n + 8 < 2**31`, which someone else will check.
typedef struct Premises {
  ExprList sizes; // all that they may speak of
  ExprList granted;
  bool grants_more; // any that is needed and that holds for small sizes
} Premises;

// Equal expressions wherever the facts, the guards and the premises hold. Comparisons of integers
// become comparisons of indices, and `index(a + b)` becomes `index(a) + index(b)`.
ExprList exprs_unwrap(Context *c, const Facts *facts, ExprList guards, Premises *premises,
                      ExprList list);

#endif
