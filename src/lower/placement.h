// Where each kernel of a function runs, and where each of its values lies.
#ifndef TENON_LOWER_PLACEMENT_H
#define TENON_LOWER_PLACEMENT_H

#include "pass/pass.h"

// All of it is about one function and its regions.
typedef struct Placement {
  Map reasons;  // for each call that stays on the host, why
  Map deciding; // the storages that an `if` or a loop goes by, or that lead straight to those
  Map homes;    // for each storage, its side plus one
  Map needs;    // for each storage, a bit for each side on which it is read, in regions too
} Placement;

// The first fills in where the kernels run; the second, from that, where the values lie.
void placement_of_kernels(const PassContext *context, const Graph *function, Placement *placement);
void placement_of_values(Context *c, const Graph *function, Placement *placement);

// The call's kernel, marked with its side.
const Kernel *placement_kernel(Context *c, const Placement *placement, const Binding *call);
// Where a value is made, or given.
Side placement_home(const Placement *placement, const Value *value);
bool placement_needs(const Placement *placement, const Value *value, Side side);

#endif
