// Types of graph values, and who uses each value.
#include "ir/graph.h"

const Type *type_tensor(Context *c, DType element, ExprList shape) {
  Type type = {TYPE_TENSOR, .element = element, .shape = shape};
  type.layout = (Layout){NULL, expr_index(c, 0), strides_row_major(c, shape)};
  return CLONE(c, &type);
}

const Type *type_of_buffer(Context *c, const Buffer *buffer) {
  Type type = {TYPE_TENSOR, .element = buffer->type, .shape = buffer->shape};
  type.layout = (Layout){NULL, expr_index(c, 0), buffer->strides};
  return CLONE(c, &type);
}

const Type *type_with_layout(Context *c, const Type *type, Layout layout) {
  Type *copy = CLONE(c, type);
  copy->layout = (Layout){layout.storage, layout.offset ? layout.offset : expr_index(c, 0),
                          strides_normalise(c, type->shape, layout.strides)};
  return copy;
}

const Type *type_with_elements(Context *c, const Type *type, ExprList elements) {
  Type *copy = CLONE(c, type);
  copy->known = true;
  copy->elements = elements;
  return copy;
}

bool type_is_row_major(Context *c, const Type *type) {
  ExprList dense = strides_row_major(c, type->shape);
  return LISTS_EQUAL(type->layout.strides, dense);
}

int64_t type_count(Context *c, const Type *type) {
  const Expr *count = expr_product(c, type->shape);
  return expr_is_constant(count) ? count->constant.integer : -1;
}

const char *value_label(const Value *value) { return value->label ? value->label : value->name; }

bool value_is_constant(const Value *value) {
  return value->definition && value->definition->constant;
}

const Value *value_storage(const Value *value) {
  return value->type->layout.storage ? value->type->layout.storage : value;
}

ValueList binding_values(Context *c, const Binding *binding) {
  ValueList values = {0};
  FOR_EACH (argument, binding->arguments)
    if (argument) PUSH(c, values, argument);
  APPEND(c, values, binding->results);
  return values;
}

Uses graph_uses(Context *c, const Graph *graph) {
  Uses uses = {0};
  FOR_EACH (binding, graph->bindings)
    FOR_EACH (argument, binding->arguments) {
      if (!argument) continue;
      BindingList *readers = map_get(&uses.readers, argument);
      if (!readers) map_put(c, &uses.readers, argument, readers = NEW(c, BindingList));
      PUSH(c, *readers, binding);
    }
  FOR_EACH (output, graph->outputs) map_put(c, &uses.outputs, output.value, output.value);
  return uses;
}

BindingList uses_readers(const Uses *uses, const Value *value) {
  const BindingList *readers = map_get(&uses->readers, value);
  return readers ? *readers : (BindingList){0};
}

bool uses_is_output(const Uses *uses, const Value *value) { return map_get(&uses->outputs, value); }

const Binding *uses_only_reader(const Uses *uses, const Value *value) {
  BindingList readers = uses_readers(uses, value);
  if (!readers.count || uses_is_output(uses, value)) return NULL;
  return readers.items[0] == LAST(readers) ? readers.items[0] : NULL;
}
