// Arithmetic on whole tensors, as in NumPy: `exp(x - top) * (x > 0)`. The operands broadcast, and
// each element is what the same text gives for numbers.
#include "text/script/reader.h"

static bool has_axes(Object o) { return o.kind == OBJECT_LIST || object_is_whole_tensor(o); }

static ExprList shape_of(Context *c, Object o) {
  if (o.kind == OBJECT_LIST) return LIST_OF(c, ExprList, expr_index(c, o.items.count));
  return o.kind == OBJECT_TENSOR ? view_shape(o.view) : (ExprList){0};
}

// Stretches `shape` over `other`. Gives false if only the run can tell which extents stretch.
static bool broadcast(ScriptReader *r, ExprList *shape, ExprList other) {
  Context *c = r->c;
  ExprList longer = LIST_COPY(c, other.count > shape->count ? other : *shape);
  ExprList shorter = other.count > shape->count ? *shape : other;
  FOR_RANGE (i, shorter.count) {
    const Expr **extent = &longer.items[longer.count - shorter.count + i], *own = shorter.items[i];
    if (expr_is(*extent, 1)) *extent = own;
    if (!expr_is(own, 1) && !prove(c, r->place.facts, expr_eq(c, *extent, own))) return false;
  }
  *shape = longer;
  return true;
}

static Object expanded(ScriptReader *r, const Syntax *at, Object operand, ExprList shape) {
  ActualList actuals =
      LIST_OF(r->c, ActualList, {NULL, at, operand}, {NULL, at, object_shape(r->c, shape)});
  return script_apply_operator(r, at, "Expand", actuals, (Wish){0});
}

// Expands those of the operands whose extents are neither 1 nor plainly the result's.
static ExprList common_shape(ScriptReader *r, const Syntax *at, ObjectList operands) {
  ExprList shape = {0};
  for (int round = 0; round < 2; round++) // the second is for those before one that was expanded
    FOR_RANGE (i, operands.count) {
      if (broadcast(r, &shape, shape_of(r->c, operands.items[i]))) continue;
      operands.items[i] = expanded(r, at, operands.items[i], shape);
      shape = shape_of(r->c, operands.items[i]);
    }
  return shape;
}

typedef struct Mapping {
  const Syntax *at;
  ObjectList operands;
  Elementwise *function;
  const void *data;
} Mapping;

static Object map_element(ScriptReader *r, ObjectList indices, void *data) {
  const Mapping *m = data;
  ObjectList numbers = {0};
  FOR_EACH (operand, m->operands) {
    ExprList shape = shape_of(r->c, operand);
    FOR_RANGE (axis, shape.count) {
      Object index = indices.items[indices.count - shape.count + axis];
      if (expr_is(shape.items[axis], 1)) index = object_integer(0);
      operand = script_subscript(r, m->at, operand, index);
    }
    PUSH(r->c, numbers, shape.count ? as_number(r, m->at, operand) : operand);
  }
  return m->function(r, numbers.items, m->data);
}

static Object map_tensors(ScriptReader *r, Mapping m, Wish wish) {
  m.operands = script_pin(r, object_list(m.operands), "operand").items;
  ExprList shape = common_shape(r, m.at, m.operands);
  return script_fill(r, m.at, wish.name ? wish.name : "computed", shape, map_element, &m);
}

Object script_map(ScriptReader *r, const Syntax *at, ObjectList operands, Elementwise *function,
                  const void *data, Wish wish) {
  FOR_EACH (operand, operands)
    if (object_is_whole_tensor(operand))
      return map_tensors(r, (Mapping){at, operands, function, data}, wish);
  return function(r, operands.items, data);
}

typedef struct Cast {
  const Syntax *at;
  DType type;
} Cast;

static Object cast_number(ScriptReader *r, const Object *numbers, const void *data) {
  const Cast *cast = data;
  return object_scalar(as_cast(r, cast->at, numbers[0], cast->type));
}

Object script_cast(ScriptReader *r, const Syntax *at, Object o, DType type, Wish wish) {
  Cast cast = {at, type};
  if (!has_axes(o)) return cast_number(r, &o, &cast);
  return map_tensors(r, (Mapping){at, LIST_OF(r->c, ObjectList, o), cast_number, &cast}, wish);
}
