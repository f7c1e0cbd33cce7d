// The tensor expressions that definitions are written in. A tensor is a shape and the value of its
// element at the placeholder indices `place(d, 0)`, `place(d, 1)`, ... Tensors compose by
// substitution and cost nothing; only storing or folding one makes a block.
//
//   Tensor x = call_tensor(d, "x");
//   ExprList at = LIST_OF(c, ExprList, place(d, 1), place(d, 0));
//   ExprList shape = LIST_OF(c, ExprList, extent(x, 1), extent(x, 0));
//   call_yield(d, tensor_view(d, x, shape, at));                       // a transpose
#ifndef TENON_OPS_TENSOR_H
#define TENON_OPS_TENSOR_H

#include "ir/kernel.h"

typedef struct Definition Definition;

typedef struct Tensor {
  ExprList shape;
  const Expr *value; // NULL for an argument that is left out
  StringList labels; // what its block calls the axes; optional
} Tensor;

typedef LIST(Tensor) TensorList;

static inline int rank(Tensor t) { return t.shape.count; }
static inline const Expr *extent(Tensor t, int axis) { return t.shape.items[axis]; }
static inline Tensor tensor_of(ExprList shape, const Expr *value) {
  return (Tensor){.shape = shape, .value = value};
}

// A placeholder; and a fresh list of those from `begin` up to `end`, whose items may be assigned.
const Expr *place(Definition *d, int axis);
ExprList places(Definition *d, int begin, int end);

ExprList exprs_with(Context *c, ExprList list, int position, const Expr *replacement);
ExprList exprs_repeat(Context *c, const Expr *item, int count);
IntegerList axes_between(Context *c, int begin, int end);

// The number of elements. Fails if there are too many.
const Expr *shape_count(Definition *d, ExprList shape);
// The position of an element in row-major order.
const Expr *shape_flatten(Definition *d, ExprList shape, ExprList indices);

// Gives a tensor in the making one more axis, and returns its placeholder.
const Expr *tensor_add_axis(Definition *d, Tensor *t, const char *label, const Expr *size);
const Expr *tensor_at(Definition *d, Tensor t, ExprList indices);
const Expr *tensor_only(Definition *d, const char *what, Tensor t); // requires one element
Tensor tensor_view(Definition *d, Tensor t, ExprList shape, ExprList indices);
// The view in which one axis has a new extent, and reads `t` at `index`.
Tensor tensor_along(Definition *d, Tensor t, int axis, const Expr *size, const Expr *index);
Tensor tensor_cast(Definition *d, Tensor t, DType type);
// Axis `i` of the result is axis `order[i]` of `t`. An axis of extent 1 may be left out.
Tensor tensor_transpose(Definition *d, Tensor t, IntegerList order);
// The caller sees to it that the numbers of elements are equal.
Tensor tensor_reshape(Definition *d, Tensor t, ExprList shape);
Tensor tensor_drop_axes(Definition *d, Tensor t, IntegerList axes);
Tensor tensor_insert_axes(Definition *d, Tensor t, IntegerList axes); // counted in the result
// A border of `fill`, with a width before and after each axis. A negative width cuts.
Tensor tensor_pad(Definition *d, Tensor t, ExprList before, ExprList after, const Expr *fill);
// A vector with one of `values` at each position.
Tensor tensor_list(Definition *d, DType type, ExprList values);
// Along `axis`; the caller sees to it that the other extents agree.
Tensor tensor_concatenate(Definition *d, TensorList parts, int axis);

// Broadcasting, as in NumPy. The shape that two shapes make, which requires that they fit; `t` at
// such a shape; and `t` at a shape that it must fit without changing it.
ExprList shape_broadcast(Definition *d, ExprList a, ExprList b);
Tensor tensor_stretch(Definition *d, Tensor t, ExprList shape);
Tensor tensor_fit(Definition *d, const char *what, Tensor t, ExprList shape);

// Blocks. Each function returns the loads of what it has stored.
Tensor tensor_load(Definition *d, const Buffer *buffer);
Tensor tensor_store(Definition *d, const char *name, Tensor t);
// Combines all axes after the first `kept` with ADD, MUL, MIN or MAX.
Tensor tensor_fold(Definition *d, const char *name, ExprKind combiner, Tensor t, int kept);
// The same over any axes. They remain in the result with extent 1, and in its buffer if `keep`.
Tensor tensor_reduce(Definition *d, ExprKind combiner, Tensor t, IntegerList axes, bool keep);
// Folds with MIN or MAX, and also keeps the `position` (an index over the placeholders) of the
// first such element, or the last. A NaN wins; an element at a negative position wins no tie.
typedef struct Best {
  Tensor value, position;
} Best;

Best tensor_fold_best(Definition *d, ExprKind combiner, Tensor t, int kept, const Expr *position,
                      bool last);
// Sums `terms` over their last axis with the weights exp(score - greatest score), in one pass; see
// ir/online.h. The total is that of the weights.
typedef struct Weighed {
  Tensor sum, total;
} Weighed;

Weighed tensor_fold_online(Definition *d, Tensor terms, const Expr *score);

#endif
