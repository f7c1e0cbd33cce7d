// Decides that some conditions on indices cannot all hold. Where `prove` answers one question about
// one point of a program quickly, this solves for many unknowns at once, as comparing two
// iterations of a loop needs.
#ifndef TENON_IR_CONFLICT_H
#define TENON_IR_CONFLICT_H

#include "ir/facts.h"

// True only if no integers meet both the facts and the conditions. Equal loads have equal values;
// what is not an index is unknown. The search takes its steps from `*work`, and gives up when that
// is negative.
bool conditions_conflict(Context *c, const Facts *facts, ExprList conditions, int64_t *work);

// The same for `<` and `==` between polynomials in plain variables.
bool comparisons_conflict(Context *c, ExprList comparisons, int64_t *work);

#endif
