// Decides that some conditions on indices cannot all hold. Where `prove` answers one question about
// one point of a program quickly, this solves for many unknowns at once, as comparing two
// iterations of a loop needs.
#ifndef TENON_IR_CONFLICT_H
#define TENON_IR_CONFLICT_H

#include "ir/facts.h"

// True only if no integers meet both the facts and the conditions. Equal loads have equal values,
// and int32 and int64 arithmetic with moderate constants is taken not to wrap.
bool conditions_conflict(Context *c, const Facts *facts, ExprList conditions);

// The same for `<` and `==` between polynomials in plain variables.
bool comparisons_conflict(Context *c, ExprList comparisons);

#endif
