// The passes that take a graph of kernels to its host function, in the order in which they run.
#ifndef TENON_LOWER_PASSES_H
#define TENON_LOWER_PASSES_H

#include "pass/pass.h"

extern const Pass pass_plan_devices;
extern const Pass pass_separate_outputs; // before scheduling, as is the one above
extern const Pass pass_hoist_constants;
extern const Pass pass_count_objects;
extern const Pass pass_plan_memory;
extern const Pass pass_lower_graphs;

// For the interpreter: an entry for the module that takes sequences and optionals as an artifact
// does.
const Graph *graph_receiving_objects(Context *c, const Module *module, const Graph *entry);

#endif
