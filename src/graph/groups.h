// Decides which blocks of a graph share a kernel.
#ifndef TENON_GRAPH_GROUPS_H
#define TENON_GRAPH_GROUPS_H

#include "graph/blocks.h"
#include "pass/pass.h"

extern const ConfigKey fuse_chains;

// Maps each call of a single block to the BindingList of its group, in the graph's order. The group
// can run where its last call stands.
Map groups_find(const PassContext *context, const Graph *graph, const Uses *uses, Map *blocks);

#endif
