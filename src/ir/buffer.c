// Interned buffers, and arithmetic on strides.
#include "ir/buffer.h"

#include "ir/facts.h"

static bool same_buffer(const void *stored, const void *candidate) {
  const Buffer *a = stored, *b = candidate;
  return a->name == b->name && a->type == b->type && a->lanes == b->lanes && a->scope == b->scope &&
         LISTS_EQUAL(a->shape, b->shape) && LISTS_EQUAL(a->strides, b->strides);
}

const Buffer *buffer_make(Context *c, Buffer draft) {
  if (draft.shape.count > MAX_RANK)
    fail(c, ERROR_UNSUPPORTED, "a tensor has %d axes, and the limit is %d", draft.shape.count,
         MAX_RANK);
  draft.name = name_of(c, draft.name);
  if (!draft.lanes) draft.lanes = 1;
  draft.strides = draft.strides.count ? strides_normalise(c, draft.shape, draft.strides)
                                      : strides_row_major(c, draft.shape);
  uint64_t hash = hash_pointer(draft.type, draft.name);
  FOR_RANGE (i, draft.shape.count)
    hash = hash_pointer(hash_pointer(hash, draft.shape.items[i]), draft.strides.items[i]);
  if (!c->buffers) c->buffers = NEW(c, Set);
  const Buffer *buffer = set_find(c->buffers, hash, same_buffer, &draft);
  if (buffer) return buffer;
  draft.shape = LIST_COPY(c, draft.shape);
  draft.strides = LIST_COPY(c, draft.strides);
  buffer = CLONE(c, &draft);
  set_add(c, c->buffers, hash, buffer);
  return buffer;
}

const Expr *buffer_offset(Context *c, const Buffer *buffer, ExprList indices) {
  const Expr *offset = strides_offset(c, buffer->strides, indices);
  // An axis of extent 1 has the stride 0, which must not take the check of its index away.
  FOR_RANGE (i, indices.count)
    if (indices.items[i]->holds & HOLDS_CHECK && expr_is(buffer->shape.items[i], 1))
      offset = expr_add(c, offset, indices.items[i]);
  return offset;
}

const Expr *buffer_span(Context *c, const Buffer *buffer) {
  return strides_span(c, buffer->shape, buffer->strides);
}

ExprList strides_row_major(Context *c, ExprList shape) {
  int64_t order[MAX_RANK];
  if (shape.count > MAX_RANK)
    fail(c, ERROR_UNSUPPORTED, "a tensor has %d axes, and the limit is %d", shape.count, MAX_RANK);
  FOR_RANGE (i, shape.count) order[i] = i;
  return strides_in_order(c, shape, (IntegerList){order, shape.count, NULL});
}

ExprList strides_in_order(Context *c, ExprList shape, IntegerList order) {
  ExprList strides = LIST_COPY(c, shape);
  const Expr *stride = expr_index(c, 1);
  for (int i = order.count; i-- > 0;) {
    const Expr *extent = shape.items[order.items[i]];
    strides.items[order.items[i]] = expr_is(extent, 1) ? expr_index(c, 0) : stride;
    if (i) stride = expr_mul(c, stride, extent);
  }
  return strides;
}

IntegerList strides_order(Context *c, ExprList strides) {
  IntegerList order = {0}, sizes = {0};
  FOR_RANGE (axis, strides.count) {
    int64_t size = expr_estimate(c, strides.items[axis]);
    PUSH(c, sizes, size ? size : INT64_MAX);
    PUSH(c, order, axis);
    int at = axis;
    for (; at && sizes.items[order.items[at - 1]] < LAST(sizes); at--)
      order.items[at] = order.items[at - 1];
    order.items[at] = axis;
  }
  return order;
}

ExprList strides_normalise(Context *c, ExprList shape, ExprList strides) {
  if (strides.count != shape.count)
    fail(c, ERROR_INVALID, "%d strides are given for %d axes", strides.count, shape.count);
  FOR_RANGE (i, shape.count) {
    if (!expr_is(shape.items[i], 1) || expr_is(strides.items[i], 0)) continue;
    strides = LIST_COPY(c, strides);
    strides.items[i] = expr_index(c, 0);
  }
  return strides;
}

const Expr *strides_offset(Context *c, ExprList strides, ExprList indices) {
  const Expr *offset = expr_index(c, 0);
  FOR_RANGE (i, indices.count)
    offset = expr_add(c, offset, expr_mul(c, indices.items[i], strides.items[i]));
  return offset;
}

// Whether the sum has only added terms, so that it cannot be negative for sizes that are not.
static bool only_adds(const Expr *e) {
  if (e->kind == EXPR_ADD) return only_adds(e->left) && only_adds(e->right);
  if (e->kind == EXPR_MUL && expr_is_constant(e->right)) return only_adds(e->right);
  return expr_is_constant(e) ? e->constant.integer >= 0
                             : e->kind != EXPR_SUB && e->kind != EXPR_NEG;
}

const Expr *strides_span(Context *c, ExprList shape, ExprList strides) {
  const Expr *span = expr_index(c, 1);
  FOR_RANGE (i, shape.count) {
    if (expr_is(shape.items[i], 0)) return shape.items[i];
    span = expr_add(c, span, expr_mul(c, expr_offset(c, shape.items[i], -1), strides.items[i]));
  }
  if (only_adds(span) || span == expr_product(c, shape)) return span;
  return expr_max(c, span, expr_index(c, 0));
}

ExprList shape_indices(Context *c, ExprList shape, int64_t flat) {
  ExprList indices = LIST_COPY(c, shape);
  for (int axis = shape.count - 1; axis >= 0; axis--) {
    int64_t size = shape.items[axis]->constant.integer;
    indices.items[axis] = expr_index(c, flat % size);
    flat /= size;
  }
  return indices;
}
