// Which values of a function lie in the device's memory. No type says so: it follows from the
// kernels that touch them. Values that share memory lie on one side, and so do those that a region
// is given and gives back and their partners outside it. Constants lie on both.
#ifndef TENON_IR_SIDES_H
#define TENON_IR_SIDES_H

#include "ir/graph.h"

typedef struct Sides {
  Map groups;
  const Value *torn;     // the first that is wanted on both sides; or NULL
  const Kernel *culprit; // the second to want it; NULL if that is an `if` or a loop
  Side wanted;
} Sides;

// Of a function and its regions.
Sides sides_of(Context *c, const Graph *function);
// What no kernel touches is on the host.
Side sides_value(const Sides *sides, const Value *value);
// Where an output must lie, even one that is a constant.
Side sides_output(const Sides *sides, const Graph *graph, int position);

#endif
