// How large the floats of a graph typically are, and what they are made of: enough to tell which of
// them a half type can hold. These are estimates, not bounds. An input counts as about 1, and so
// does any constant of an ordinary size; what stands out is a mask or a scale far from that.
#ifndef TENON_GRAPH_MAGNITUDES_H
#define TENON_GRAPH_MAGNITUDES_H

#include "ir/graph.h"

typedef struct Magnitude {
  double low, high; // of the finite elements
  bool measured;    // it follows from a float input or a weight, not from integers and sizes alone
  bool statistic;   // a sum that is no product's, or a function of such sums alone; or a square
} Magnitude;

typedef struct Magnitudes {
  Map values;  // by storage
  Map buffers; // for each call of plain blocks, a Map of all its kernel's buffers
  char *room;  // for the elements of one constant
  int64_t room_bytes;
} Magnitudes;

// Adds all values of a function and of its regions.
void magnitudes_estimate(Context *c, Magnitudes *known, const Graph *function);
Magnitude magnitude_of_value(Context *c, Magnitudes *known, const Value *value);
Magnitude magnitude_of_buffer(const Magnitudes *known, const Binding *call, const Buffer *buffer);
// Whether `type` has normal numbers for this magnitude, and for `headroom` times as much.
bool magnitude_fits(Magnitude magnitude, DType type, double headroom);

// Whether the load reads a weight: a constant matrix that a sum runs over, or a table of them that
// data picks from. Biases, scales and other constants are too few to be worth narrowing.
bool load_is_weight(const Kernel *kernel, const Block *block, const Expr *load);

#endif
