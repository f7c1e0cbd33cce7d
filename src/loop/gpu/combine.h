// The statements with which the threads of a block combine their parts of a reduction.
#ifndef TENON_LOOP_GPU_COMBINE_H
#define TENON_LOOP_GPU_COMBINE_H

#include "ir/combiner.h"
#include "loop/gpu/team.h"

// How two results become one. A general combiner has no identity to start from, so its results end
// in one more value, a bool, which says whether they hold anything yet.
typedef struct Operation {
  const Combiner *general; // or NULL
  ExprKind *kinds;         // otherwise, one for each value
} Operation;

// Allocates the variables `parts`, and makes them the result of no elements.
StmtList start_parts(Context *c, const Operation *operation, ExprList parts);
// Stores the combination of two results to `targets`, which may leave out the last value.
StmtList combine_into(const Team *team, const Operation *operation, ExprList targets, ExprList left,
                      ExprList right);
// Leaves in every thread's `parts` the combination of all those along `axis`, in their order. All
// threads of the block must run it.
StmtList combine_across(const Team *team, const Operation *operation, ExprList parts, int axis);

#endif
