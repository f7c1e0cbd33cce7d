// A buffer is how a kernel sees memory: a name, an element type, and an extent and a stride for
// each axis. Buffers are interned like expressions.
#ifndef TENON_IR_BUFFER_H
#define TENON_IR_BUFFER_H

#include "ir/expr.h"

enum { MAX_RANK = 16 };

typedef enum Scope {
  SCOPE_GLOBAL, // an argument, or scratch in the workspace
  SCOPE_SHARED, // seen by one group of device threads
  SCOPE_LOCAL,  // registers or the stack; extents are constant
  SCOPE_DEVICE, // the device's memory as the host sees it: it has addresses, but no elements
} Scope;

typedef struct Buffer {
  Name name;
  DType type;
  int lanes; // above 1 only for a local buffer of rank 0, which is a vector variable
  Scope scope;
  ExprList shape;
  ExprList strides; // in elements; an axis of extent 1 has stride 0
} Buffer;

typedef LIST(const Buffer *) BufferList;

// Interns a draft. Without strides it is row-major; without lanes, scalar.
const Buffer *buffer_make(Context *c, Buffer draft);
// Whether it is what a program would call a variable.
static inline bool buffer_is_scalar(const Buffer *buffer) {
  return buffer->scope == SCOPE_LOCAL && !buffer->shape.count && buffer->lanes == 1;
}
// The flat offset of an element, and the number of elements from the first through the last.
const Expr *buffer_offset(Context *c, const Buffer *buffer, ExprList indices);
const Expr *buffer_span(Context *c, const Buffer *buffer);

// The indices of the element at position `flat` of a constant shape, row-major.
ExprList shape_indices(Context *c, ExprList shape, int64_t flat);

// Strides without gaps: row-major, or with the axes in `order`, outermost first.
ExprList strides_row_major(Context *c, ExprList shape);
ExprList strides_in_order(Context *c, ExprList shape, IntegerList order);
// The axes from the largest stride to the smallest, at typical sizes; those of stride 0 come first.
IntegerList strides_order(Context *c, ExprList strides);
// Gives each axis of extent 1 the stride 0, so that equal layouts are equal lists.
ExprList strides_normalise(Context *c, ExprList shape, ExprList strides);
const Expr *strides_offset(Context *c, ExprList strides, ExprList indices);
// Exact for strides that are not negative and a shape that is not empty; never negative.
const Expr *strides_span(Context *c, ExprList shape, ExprList strides);

static inline bool buffer_is_bytes(const Buffer *buffer) {
  return buffer->type == DTYPE_UINT8 && buffer->lanes == 1 && buffer->shape.count == 1 &&
         expr_is(buffer->strides.items[0], 1);
}

#endif
