// Indices that come from data. Each is checked where it is read.
#ifndef TENON_OPS_INDEXING_H
#define TENON_OPS_INDEXING_H

#include "ops/definition.h"

// An element of `indices` as an index into an axis of `x`, counted from the front.
const Expr *data_index(Definition *d, const Expr *value, Tensor x, int axis, Tensor indices);
// Where in `x` each element of `indices` points: along `axis`, and otherwise to its own place.
ExprList indices_along(Definition *d, Tensor x, Tensor indices, int axis);
// An element of the argument `name` as an index from 0 through `most`.
const Expr *data_up_to(Definition *d, const char *name, const Expr *value, const Expr *most);

#endif
