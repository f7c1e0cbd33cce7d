// Decides where each kernel of a function runs, and where each of its values lies.
#ifndef TENON_LOWER_PLACEMENT_H
#define TENON_LOWER_PLACEMENT_H

#include "pass/pass.h"

typedef struct Placement {
  Map reasons; // for each call that stays on the host, why
  Map homes;   // for each storage, its side plus one
  Map needs;   // for each value, a bit for each side on which it is read, in regions too
} Placement;

// Of a function and its regions.
Placement placement_decide(const PassContext *context, const Graph *function);

// The call's kernel, marked with its side.
const Kernel *placement_kernel(Context *c, const Placement *placement, const Binding *call);
// Where a value is made, or given.
Side placement_home(const Placement *placement, const Value *value);
bool placement_needs(const Placement *placement, const Value *value, Side side);

#endif
