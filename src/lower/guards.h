// What the host function makes sure of before it does anything else.
#ifndef TENON_LOWER_GUARDS_H
#define TENON_LOWER_GUARDS_H

#include "ir/graph.h"

// Asserts that each symbol is in its range, that no size of the graph or of `workspaces`
// overflows, and then the graph's own checks, in order.
StmtList guards_for(Context *c, const Graph *graph, ExprList workspaces);
// Only the graph's own checks, with which a region starts.
StmtList guards_of_checks(Context *c, const Graph *graph);

#endif
