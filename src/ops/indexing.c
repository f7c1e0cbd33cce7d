// Operators that pick elements by position: gathers, and masks.
#include "ops/indexing.h"

#include <inttypes.h>

// The check works on int64, as only a value that has passed it can be trusted not to overflow.
const Expr *data_index(Definition *d, const Expr *value, Tensor x, int axis, Tensor indices) {
  Context *c = d->c;
  const Expr *size = extent(x, axis), *count = shape_count(d, indices.shape);
  // An empty axis has no safe index.
  require(d, quote(c, "_1 > 0 or _2 == 0", size, count),
          format(c, "there are {} indices into axis %d, which is empty", axis), count);
  value = expr_cast(c, DTYPE_INT64, value);
  const Expr *low = expr_scale(c, size, -1), *high = expr_offset(c, size, -1);
  const Expr *valid = quote(c, "int64(_2) <= _1 and _1 <= int64(_3)", value, low, high);
  Message fault = {format(c, "the index {} is outside axis %d; it must be from {} to {}", axis),
                   LIST_OF(c, ExprList, low, high)};
  value = require_each(d, valid, value, expr_integer(c, DTYPE_INT64, 0), fault);
  return quote(c, "select(_1 < 0, _1 + _2, _1)", expr_cast(c, DTYPE_INDEX, value), size);
}

const Expr *data_up_to(Definition *d, const char *name, const Expr *value, const Expr *most) {
  Context *c = d->c;
  value = expr_cast(c, DTYPE_INT64, value);
  Message fault = {format(c, "'%s' holds {}; it must be from 0 to {}", name),
                   LIST_OF(c, ExprList, most)};
  const Expr *valid = quote(c, "0 <= _1 and _1 <= int64(_2)", value, most);
  return quote(c, "index(_1)",
               require_each(d, valid, value, expr_integer(c, DTYPE_INT64, 0), fault));
}

// The element of `x` at such indices. A tensor is not read by its index on an axis of extent 1, nor
// at all if it is a literal; that index must be checked nonetheless.
static const Expr *pick(Definition *d, Tensor x, ExprList at) {
  Context *c = d->c;
  const Expr *element = tensor_at(d, x, at);
  if (expr_find(c, element, EXPR_CHECKED).count == d->faults.count) return element;
  return expr_load(c, d->inputs.items[0], at);
}

static void gather(Definition *d) {
  Context *c = d->c;
  Tensor x = call_tensor(d, "x"), indices = call_tensor(d, "indices");
  int axis = call_axis(d, "axis", rank(x)), after = axis + rank(indices);
  ExprList shape = exprs_join(c, SLICE(x.shape, 0, axis), indices.shape), at = places(d, 0, axis);
  APPEND(c, shape, SLICE(x.shape, axis + 1, rank(x)));
  PUSH(c, at, data_index(d, tensor_at(d, indices, places(d, axis, after)), x, axis, indices));
  APPEND(c, at, places(d, after, shape.count));
  call_yield(d, tensor_of(shape, pick(d, x, at)));
}

ExprList indices_along(Definition *d, Tensor x, Tensor indices, int axis) {
  Context *c = d->c;
  require_rank(d, "indices", indices, rank(x), rank(x));
  FOR_RANGE (i, rank(x))
    if (i != axis)
      require(d, expr_le(c, extent(indices, i), extent(x, i)),
              format(c, "axis %d of 'indices' has size {}; it must be at most {}", i),
              extent(indices, i), extent(x, i));
  ExprList at = places(d, 0, rank(x));
  at.items[axis] = data_index(d, indices.value, x, axis, indices);
  return at;
}

static void gather_elements(Definition *d) {
  Tensor x = call_tensor(d, "x"), indices = call_tensor(d, "indices");
  ExprList at = indices_along(d, x, indices, call_axis(d, "axis", rank(x)));
  call_yield(d, tensor_of(indices.shape, pick(d, x, at)));
}

static void gather_nd(Definition *d) {
  Context *c = d->c;
  Tensor x = call_tensor(d, "x"), indices = call_tensor(d, "indices");
  require_rank(d, "x", x, 1, MAX_RANK);
  require_rank(d, "indices", indices, 1, MAX_RANK);
  int64_t batch_dims = call_integer(d, "batch_dims");
  int outer = rank(indices) - 1, most = outer < rank(x) - 1 ? outer : rank(x) - 1;
  if (batch_dims < 0 || batch_dims > most)
    invalid(d, "'batch_dims' is %" PRId64 "; it must be from 0 to %d", batch_dims, most);
  int batch = (int)batch_dims;
  const Expr *length = LAST(indices.shape);
  if (!expr_is_constant(length))
    unsupported(d, "the last axis of 'indices' has size %s; it must be a constant",
                spell_expr(c, length));
  require(d, quote(c, "1 <= _1 and _1 <= _2", length, expr_index(c, rank(x) - batch)),
          "the last axis of 'indices' has size {}; it must be from 1 to {}", length,
          expr_index(c, rank(x) - batch));
  FOR_RANGE (i, batch) require_extent(d, "indices", indices, i, extent(x, i));

  ExprList at = places(d, 0, batch);
  FOR_RANGE (i, length->constant.integer) {
    ExprList component = exprs_with(c, places(d, 0, outer + 1), outer, expr_index(c, i));
    PUSH(c, at, data_index(d, tensor_at(d, indices, component), x, batch + i, indices));
  }
  ExprList shape = exprs_join(c, SLICE(indices.shape, 0, outer), SLICE(x.shape, at.count, rank(x)));
  APPEND(c, at, places(d, outer, shape.count));
  call_yield(d, tensor_of(shape, pick(d, x, at)));
}

static void one_hot(Definition *d) {
  Context *c = d->c;
  Tensor indices = call_tensor(d, "indices"), values = call_tensor(d, "values");
  ExprList depths = call_elements(d, "depth");
  require_length(d, "depth", depths.count, 1);
  const Expr *depth = known_size(d, expr_cast(c, DTYPE_INT64, depths.items[0]));
  require(d, quote(c, "_1 >= 0", depth), "'depth' is {}; it must not be negative", depth);
  require_rank(d, "values", values, 1, 1);
  require_extent(d, "values", values, 0, expr_index(c, 2));
  int axis = call_axis(d, "axis", rank(indices) + 1);
  indices = tensor_insert_axes(d, indices, LIST_OF(c, IntegerList, axis));
  const Expr *index = expr_cast(c, DTYPE_INT64, indices.value);
  const Expr *hot = quote(c, "_1 == int64(_2)", index, place(d, axis));
  if (d->op->since >= 11)
    hot = quote(c, "_1 or _2 == int64(_3 - _4)", hot, index, place(d, axis), depth);
  const Expr *off = tensor_at(d, values, LIST_OF(c, ExprList, expr_index(c, 0)));
  const Expr *on = tensor_at(d, values, LIST_OF(c, ExprList, expr_index(c, 1)));
  ExprList shape = exprs_with(c, indices.shape, axis, depth);
  require_countable(d, shape);
  call_yield_exactly(d, tensor_of(shape, expr_ternary(c, EXPR_SELECT, hot, on, off)));
}

static void triangle(Definition *d) {
  Context *c = d->c;
  Tensor x = call_tensor(d, "x");
  require_rank(d, "x", x, 2, MAX_RANK);
  const Expr *diagonal = quote(c, "int64(_1 - _2)", place(d, rank(x) - 1), place(d, rank(x) - 2));
  const Expr *k = call_scalar(d, "k", DTYPE_INT64);
  if (expr_is_constant(k))
    k = quote(c, "min(max(_1, -_2), _2)", k, expr_integer(c, DTYPE_INT64, LARGEST_SIZE));
  const Expr *kept = call_integer(d, "upper") ? expr_le(c, k, diagonal) : expr_le(c, diagonal, k);
  const Expr *zero = expr_integer(c, x.value->type, 0);
  call_yield(d, tensor_of(x.shape, expr_ternary(c, EXPR_SELECT, kept, x.value, zero)));
}

#define ONE_HOT "indices: number, depth: number, values: any, *, axis=-1"

// clang-format off
const Operator indexing_operators[] = {
  {"Gather",         1,  "x, indices: integer, *, axis=0",       .build = gather},
  {"GatherElements", 11, "x, indices: integer, *, axis=0",       .build = gather_elements},
  {"GatherND",       11, "x, indices: integer",                  .build = gather_nd},
  {"GatherND",       12, "x, indices: integer, *, batch_dims=0", .build = gather_nd},
  {"OneHot",         9,  ONE_HOT,                                .build = one_hot},
  {"OneHot",         11, ONE_HOT,                                .build = one_hot},
  {"Trilu",          14, "x, k: integer=None, *, upper=1",       .build = triangle},
  {0},
};
// clang-format on
