// The reference meaning of the IR, at every stage. It evaluates each node over a whole innermost
// row at a time. A failed check or assertion fails as invalid input; an access out of range, as our
// bug.
#ifndef TENON_IR_INTERPRET_H
#define TENON_IR_INTERPRET_H

#include "ir/graph.h"

typedef LIST(void *) MemoryList;

// `memory` has the first element of each parameter (scratch may be left out), and `sizes` the value
// of each size. `site` words the faults, and may be NULL.
void interpret_kernel(Context *c, const Kernel *kernel, MemoryList memory, IntegerList sizes,
                      const Site *site);

// Row-major, in the arena.
typedef struct Array {
  DType type;
  IntegerList shape;
  void *data;
} Array;

typedef LIST(Array) ArrayList;

// The parameters are tensors. An output that is a tuple gives an array for each tensor in it.
ArrayList interpret_graph(Context *c, const Graph *graph, ArrayList inputs);

// Writes a constant's elements at the value's own strides, the first of them at `destination`.
// Whatever it is made from is evaluated on the way, and freed again.
void constant_evaluate(Context *c, const Value *constant, void *destination);

// The elements of a constant that is `type_is_readable`. False for any other value, and for one
// that training may change.
bool constant_elements(Context *c, const Value *value, ExprList *elements);

#endif
