// Which power of two each address and each index is sure to be a multiple of. A misaligned vector
// faults on a GPU, so only what is proved here is accessed as a whole.
#ifndef TENON_EMIT_ALIGNMENT_H
#define TENON_EMIT_ALIGNMENT_H

#include "ir/kernel.h"

// In bytes. No alignment is said to be greater.
enum { WIDEST_ACCESS = 16 };

// `known` maps the Names of buffers and of variables to their alignments. These give that of an
// ADDRESS in bytes or of an index, and add what a let or an allocation binds.
int alignment_of(const Map *known, const Expr *e);
void alignment_learn(Context *c, Map *known, const Stmt *s);

// For the Name of each of an entry's kernels, such a Map of what holds for its parameters in all
// of its calls. Those of a kernel that none calls are fully aligned. Callees come first.
Map alignment_of_parameters(Context *c, KernelList kernels);

#endif
