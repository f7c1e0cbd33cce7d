// Arithmetic on whole tensors, as in NumPy: `exp(x - top) * (x > 0)`. The operands broadcast, and
// each element is what the same text gives for numbers. `@` and `sum(x, axis)` are operators.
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

// Beside a tensor, a list's literals take its type as one literal does, if that holds them.
static Object as_tensor_beside(ScriptReader *r, const Syntax *at, Object list, DType element) {
  NumberType type = {element, false};
  FOR_EACH (item, list.items)
    if (!object_is_number(item) || !number_widen(type, item, &type)) return list;
  return script_copy(r, at, list, type.type);
}

static Object map_tensors(ScriptReader *r, Mapping m, Wish wish) {
  m.operands = script_pin(r, object_list(m.operands), "operand").items;
  FOR_EACH (tensor, m.operands)
    FOR_RANGE (i, object_is_whole_tensor(tensor) ? m.operands.count : 0)
      if (m.operands.items[i].kind == OBJECT_LIST)
        m.operands.items[i] =
            as_tensor_beside(r, m.at, m.operands.items[i], tensor.view->buffer->type);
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

static Object as_tensor_of(ScriptReader *r, const Syntax *at, Object tensor, DType type) {
  return tensor.view->buffer->type == type ? tensor : script_cast(r, at, tensor, type, (Wish){0});
}

Object script_multiply(ScriptReader *r, const Syntax *s, Object a, Object b, Wish wish) {
  NumberType type;
  if (a.kind == OBJECT_TENSOR && b.kind == OBJECT_TENSOR &&
      number_promote((NumberType){a.view->buffer->type, false},
                     (NumberType){b.view->buffer->type, false}, &type)) {
    a = as_tensor_of(r, s->left, a, type.type);
    b = as_tensor_of(r, s->right, b, type.type);
  }
  ActualList actuals = LIST_OF(r->c, ActualList, {NULL, s->left, a}, {NULL, s->right, b});
  return script_apply_operator(r, s, "MatMul", actuals, (Wish){wish.name, 0});
}

static const char *reducer_named(const Syntax *call) {
  static const char *const reducers[][2] = {
      {"sum", "ReduceSum"},  {"prod", "ReduceProd"}, {"mean", "ReduceMean"}, {"max", "ReduceMax"},
      {"amax", "ReduceMax"}, {"min", "ReduceMin"},   {"amin", "ReduceMin"}};
  FOR_RANGE (i, COUNT_OF(reducers))
    if (syntax_is_call(call, reducers[i][0])) return reducers[i][1];
  return NULL;
}

bool script_reduces_axes(const Syntax *call) { return reducer_named(call) != NULL; }

// Small integers are summed in int32, as by a loop, and their mean is a float.
static DType reduced_type(const Syntax *call, DType element) {
  NumberType type = {element, false};
  if (syntax_is_call(call, "mean")) return dtype_is_float(element) ? element : DTYPE_FLOAT64;
  if (syntax_is_call(call, "sum") || syntax_is_call(call, "prod"))
    number_promote((NumberType){DTYPE_INDEX, false}, type, &type);
  return type.type == DTYPE_INDEX ? DTYPE_INT64 : type.type;
}

Object script_reduce_axes(ScriptReader *r, const Syntax *call, Object x, Wish wish) {
  Context *c = r->c;
  const Syntax **given = call_arguments(c, call, "x, axis=, *, keepdims=");
  if (x.kind != OBJECT_TENSOR)
    syntax_fail(c, given[0], "expected a tensor, but this is %s", object_describe(c, x));
  Object axis = given[1] ? script_read(r, given[1]) : (Object){0};
  ObjectList axes = axis.kind == OBJECT_LIST ? axis.items : (ObjectList){0};
  if (axis.kind == OBJECT_NONE)
    FOR_RANGE (i, view_shape(x.view).count) PUSH(c, axes, object_integer(i));
  else if (axis.kind != OBJECT_LIST)
    PUSH(c, axes, axis);
  Object keeps = given[2] ? script_read(r, given[2]) : object_integer(0);
  x = as_tensor_of(r, given[0], x, reduced_type(call, x.view->buffer->type));
  ActualList actuals = LIST_OF(c, ActualList, {NULL, given[0], x}, {NULL, call, object_list(axes)},
                               {name_of(c, "keepdims"), call, keeps},
                               {name_of(c, "noop_with_empty_axes"), call, object_integer(1)});
  Object reduced =
      script_apply_operator(r, call, reducer_named(call), actuals, (Wish){wish.name, 0});
  return object_is_whole_tensor(reduced) ? reduced : as_number(r, call, reduced);
}

Object script_read_axes_reduction(ScriptReader *r, const Syntax *call, Wish wish) {
  const Syntax *x = call_arguments(r->c, call, "x, axis=, *, keepdims=")[0];
  return script_reduce_axes(r, call, script_read(r, x), wish);
}
