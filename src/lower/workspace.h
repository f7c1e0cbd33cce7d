// Where a function's temporary memory lies. The workspace holds the graph's temporary storages end
// to end, of which plan-memory leaves one. After them comes the memory of its regions, which all
// share it since one runs at a time; and last the scratch, which all kernels share.
// Each side has such a workspace. What has a late size lies in none.
#ifndef TENON_LOWER_WORKSPACE_H
#define TENON_LOWER_WORKSPACE_H

#include "ir/sides.h"
#include "lower/late.h"
#include "lower/weights.h"

typedef struct Workspace {
  // In bytes: of each temporary storage; and, under the parameters of a loop's body, of the number
  // of the iteration and of a second place for each carried value.
  Map offsets;
  const Expr *scratch_offset, *bytes;
  bool used; // even empty tensors need an address
  bool reads_weights;
} Workspace;

// It also places the constants that the function reads among the weights.
Workspace workspace_lay_out(Context *c, const Graph *function, const Sides *sides, Side side,
                            Weights *weights);

#endif
