// Views of tensors. None of them makes a block.
#include <inttypes.h>

#include "ops/definition.h"

const Expr *place(Definition *d, int axis) {
  // No symbol or axis can have such a name.
  while (d->places.count <= axis)
    PUSH(d->c, d->places, expr_index_variable(d->c, format(d->c, "@%d", d->places.count)));
  return d->places.items[axis];
}

ExprList places(Definition *d, int begin, int end) {
  ExprList list = {0};
  for (int axis = begin; axis < end; axis++) PUSH(d->c, list, place(d, axis));
  return list;
}

ExprList exprs_with(Context *c, ExprList list, int position, const Expr *replacement) {
  list = LIST_COPY(c, list);
  list.items[position] = replacement;
  return list;
}

ExprList exprs_repeat(Context *c, const Expr *item, int count) {
  ExprList list = {0};
  FOR_RANGE (i, count) PUSH(c, list, item);
  return list;
}

IntegerList axes_between(Context *c, int begin, int end) {
  IntegerList axes = {0};
  for (int axis = begin; axis < end; axis++) PUSH(c, axes, axis);
  return axes;
}

const Expr *shape_count(Definition *d, ExprList shape) {
  double count = 1;
  FOR_EACH (size, shape)
    if (expr_is_constant(size) && size->constant.integer) count *= (double)size->constant.integer;
  if (count > (double)LARGEST_SIZE)
    invalid(d, "the shape [%s] is too large; a tensor has at most %" PRId64 " elements",
            spell_exprs(d->c, shape), LARGEST_SIZE);
  return expr_product(d->c, shape);
}

const Expr *shape_flatten(Definition *d, ExprList shape, ExprList indices) {
  return strides_offset(d->c, strides_row_major(d->c, shape), indices);
}

const Expr *tensor_add_axis(Definition *d, Tensor *t, const char *label, const Expr *size) {
  PUSH(d->c, t->shape, size);
  PUSH(d->c, t->labels, label);
  return place(d, rank(*t) - 1);
}

const Expr *tensor_at(Definition *d, Tensor t, ExprList indices) {
  EXPECT(d->c, indices.count == rank(t));
  ExprList from = places(d, 0, rank(t));
  return LISTS_EQUAL(from, indices) ? t.value : expr_substitute(d->c, t.value, from, indices);
}

Tensor tensor_view(Definition *d, Tensor t, ExprList shape, ExprList indices) {
  return tensor_of(shape, tensor_at(d, t, indices));
}

Tensor tensor_along(Definition *d, Tensor t, int axis, const Expr *size, const Expr *index) {
  return tensor_of(exprs_with(d->c, t.shape, axis, size),
                   expr_replace(d->c, t.value, place(d, axis), index));
}

Tensor tensor_cast(Definition *d, Tensor t, DType type) {
  return tensor_of(t.shape, expr_cast(d->c, type, t.value));
}

Tensor tensor_transpose(Definition *d, Tensor t, IntegerList order) {
  ExprList shape = {0}, at = exprs_repeat(d->c, expr_index(d->c, 0), rank(t));
  FOR_EACH (axis, order) {
    at.items[axis] = place(d, shape.count);
    PUSH(d->c, shape, t.shape.items[axis]);
  }
  return tensor_view(d, t, shape, at);
}

Tensor tensor_drop_axes(Definition *d, Tensor t, IntegerList axes) {
  IntegerList kept = {0};
  FOR_RANGE (axis, rank(t))
    if (!CONTAINS(axes, axis)) PUSH(d->c, kept, axis);
  return tensor_transpose(d, t, kept);
}

Tensor tensor_insert_axes(Definition *d, Tensor t, IntegerList axes) {
  ExprList shape = {0}, at = {0};
  FOR_RANGE (axis, rank(t) + axes.count) {
    bool inserted = at.count >= rank(t) || CONTAINS(axes, axis);
    PUSH(d->c, shape, inserted ? expr_index(d->c, 1) : extent(t, at.count));
    if (!inserted) PUSH(d->c, at, place(d, axis));
  }
  return tensor_view(d, t, shape, at);
}

static IntegerList unit_axes(Context *c, ExprList shape) {
  IntegerList axes = {0};
  FOR_RANGE (axis, shape.count)
    if (expr_is(shape.items[axis], 1)) PUSH(c, axes, axis);
  return axes;
}

// Whether the first `i` axes of `a` cover the same elements as the first `j` of `b`.
static bool splits_alike(Context *c, ExprList a, int i, ExprList b, int j) {
  return expr_product(c, SLICE(a, 0, i)) == expr_product(c, SLICE(b, 0, j)) ||
         expr_product(c, SLICE(a, i, a.count)) == expr_product(c, SLICE(b, j, b.count));
}

// Adds the indices of the element at position `flat` of `shape`.
static void unflatten(Context *c, const Expr *flat, ExprList shape, ExprList *indices) {
  FOR_RANGE (axis, shape.count) {
    const Expr *inner = expr_product(c, SLICE(shape, axis + 1, shape.count));
    const Expr *index = expr_floor_div(c, flat, inner);
    PUSH(c, *indices, axis ? expr_floor_mod(c, index, shape.items[axis]) : index);
  }
}

// Cuts both shapes wherever they split alike, so that only axes that really merge or split meet.
static Tensor regroup(Definition *d, Tensor t, ExprList shape) {
  Context *c = d->c;
  ExprList at = {0};
  int done = 0;
  for (int i = 1; i <= rank(t); i++) {
    int j = i == rank(t) ? shape.count : done + 1;
    while (j < shape.count && !splits_alike(c, t.shape, i, shape, j)) j++;
    if (j >= shape.count && i < rank(t)) continue;
    const Expr *flat = shape_flatten(d, SLICE(shape, done, j), places(d, done, j));
    unflatten(c, flat, SLICE(t.shape, at.count, i), &at);
    done = j;
  }
  return tensor_view(d, t, shape, at);
}

Tensor tensor_reshape(Definition *d, Tensor t, ExprList shape) {
  Context *c = d->c;
  if (expr_is(shape_count(d, shape), 0)) return tensor_of(shape, expr_integer(c, t.value->type, 0));
  ExprList wide = {0};
  FOR_EACH (size, shape)
    if (!expr_is(size, 1)) PUSH(c, wide, size);
  t = regroup(d, tensor_drop_axes(d, t, unit_axes(c, t.shape)), wide);
  return tensor_insert_axes(d, t, unit_axes(c, shape));
}

Tensor tensor_pad(Definition *d, Tensor t, ExprList before, ExprList after, const Expr *fill) {
  Context *c = d->c;
  ExprList shape = {0}, at = {0}, inside = {0};
  FOR_RANGE (axis, rank(t)) {
    const Expr *index = expr_sub(c, place(d, axis), before.items[axis]);
    PUSH(c, at, index);
    PUSH(c, shape,
         quote(c, "_1 + _2 + _3", before.items[axis], extent(t, axis), after.items[axis]));
    if (!expr_is(before.items[axis], 0)) PUSH(c, inside, expr_le(c, expr_index(c, 0), index));
    if (!expr_is(after.items[axis], 0)) PUSH(c, inside, expr_lt(c, index, extent(t, axis)));
  }
  if (expr_is(shape_count(d, t.shape), 0)) return tensor_of(shape, fill);
  const Expr *value = tensor_at(d, t, at);
  return tensor_of(shape, expr_ternary(c, EXPR_CONDITIONAL, expr_all(c, inside), value, fill));
}

// Beyond this many cases a chain of tests becomes a balanced tree.
enum { LONGEST_CHAIN = 64 };

// The first of `cases` whose end is past `index`.
static const Expr *choose(Context *c, const Expr *index, ExprList cases, ExprList ends,
                          bool chain) {
  EXPECT(c, cases.count > 0 && ends.count == cases.count);
  if (cases.count == 1) return cases.items[0];
  int cut = chain ? 1 : cases.count / 2, count = cases.count;
  const Expr *early = choose(c, index, SLICE(cases, 0, cut), SLICE(ends, 0, cut), chain);
  const Expr *late = choose(c, index, SLICE(cases, cut, count), SLICE(ends, cut, count), chain);
  return expr_ternary(c, EXPR_CONDITIONAL, expr_lt(c, index, ends.items[cut - 1]), early, late);
}

Tensor tensor_concatenate(Definition *d, TensorList parts, int axis) {
  Context *c = d->c;
  const Expr *index = place(d, axis), *total = expr_index(c, 0);
  ExprList cases = {0}, ends = {0};
  FOR_EACH (part, parts) {
    if (expr_is(extent(part, axis), 0)) continue;
    PUSH(c, cases, expr_replace(c, part.value, index, expr_sub(c, index, total)));
    total = expr_add(c, total, extent(part, axis));
    PUSH(c, ends, total);
  }
  if (!cases.count) return parts.items[0];
  return tensor_of(exprs_with(c, parts.items[0].shape, axis, total),
                   choose(c, index, cases, ends, cases.count <= LONGEST_CHAIN));
}

Tensor tensor_list(Definition *d, DType type, ExprList values) {
  Context *c = d->c;
  ExprList empty = LIST_OF(c, ExprList, expr_index(c, 0));
  ExprList single = LIST_OF(c, ExprList, expr_index(c, 1));
  TensorList parts = LIST_OF(c, TensorList, tensor_of(empty, expr_integer(c, type, 0)));
  FOR_EACH (value, values) PUSH(c, parts, tensor_of(single, expr_cast(c, type, value)));
  return tensor_concatenate(d, parts, 0);
}
