// Runs all the iterations of one loop at once, each in a lane of a vector.
#ifndef TENON_LOOP_WIDEN_H
#define TENON_LOOP_WIDEN_H

#include "ir/stmt.h"

// Sets `result` to vector statements that do what `loop` does, and returns false if there are none:
// its iterations depend on each other, or take different ways. `facts` are those around the loop.
bool widen_loop(Context *c, const Facts *facts, Loop loop, StmtList *result);

// Whether `condition` only cuts off the last lanes of the loop over `variable`.
bool cuts_lanes(Context *c, const Expr *condition, const Expr *variable);

#endif
