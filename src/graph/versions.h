// Restates a kernel so that each buffer is written once, as the values of a graph are.
#ifndef TENON_GRAPH_VERSIONS_H
#define TENON_GRAPH_VERSIONS_H

#include "ir/block.h"

// Statements that set all of some buffers which nothing else writes: one plain nest, or what could
// not be made plain. It allocates only what no other step touches.
typedef struct Step {
  StmtList body;
  const Block *block; // of a plain nest
} Step;

typedef LIST(Step) StepList;

// The steps that compute the kernel's outputs; none if it must stay whole. With `takes_parallel`, a
// block in `parallel` loops becomes a plain nest too.
StepList kernel_steps(Context *c, const Kernel *kernel, bool takes_parallel);

#endif
