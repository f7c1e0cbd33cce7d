// Sizes are *late* if they depend on data: they use a symbol that the function reads as it runs.
// Nothing that is settled on entry, such as the workspace, may use them or rely on their checks.
#ifndef TENON_LOWER_LATE_H
#define TENON_LOWER_LATE_H

#include "ir/graph.h"

// The variables that a function and its regions read.
typedef ExprList Late;

Late late_of(Context *c, const Graph *function);
static inline bool late_has(Context *c, Late late, const Expr *e) {
  return late.count && expr_uses_any(c, e, late);
}
// The extents, the strides and the offset.
ExprList layout_sizes(Context *c, const Type *type);
bool late_has_type(Context *c, Late late, const Type *type);
// The condition and what the message shows.
ExprList check_sizes(Context *c, const Binding *check);
bool late_has_check(Context *c, Late late, const Binding *check);
// What follows from those checks of a graph that are not late.
const Facts *late_excluded(Context *c, Late late, const Facts *facts, const Graph *graph);

#endif
