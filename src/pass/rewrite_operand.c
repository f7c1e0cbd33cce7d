// What the functions of rewrite rules read from their operands, and make of their results.
#include <limits.h>
#include <math.h>

#include "ir/arithmetic.h"
#include "pass/rewrite.h"

IntegerList operand_integers(Context *c, Operand operand) {
  IntegerList integers = {0};
  if (operand.attribute && operand.attribute->kind == ATTRIBUTE_INTEGERS)
    return operand.attribute->integers;
  if (!operand.value || !operand.value->type->known) return integers;
  FOR_EACH (element, operand.value->type->elements) {
    if (!expr_is_constant(element)) return (IntegerList){0};
    PUSH(c, integers, element->constant.integer);
  }
  return integers;
}

double operand_real(Operand operand) {
  const Type *type = operand.value ? operand.value->type : NULL;
  if (!type || !type->known || type->elements.count != 1 || !dtype_is_float(type->element))
    return NAN;
  const Expr *element = type->elements.items[0];
  return expr_is_constant(element) ? element->constant.real : NAN;
}

Operand operand_of(Context *c, Attribute attribute) {
  return (Operand){.attribute = CLONE(c, &attribute)};
}

static bool all_constant(ExprList list) {
  FOR_EACH (e, list)
    if (!expr_is_constant(e)) return false;
  return true;
}

static const void *element_bytes(Context *c, const Type *type) {
  size_t width = (size_t)dtype_bytes(type->element);
  char *bytes = allocate(c, width * (size_t)type->elements.count);
  FOR_RANGE (i, type->elements.count)
    arithmetic_store(type->element, bytes + width * i, 1, &type->elements.items[i]->constant, 1);
  return bytes;
}

Binding draft_known(Context *c, const Value *value) {
  const Type *type = value->type;
  Binding draft = {.kind = BINDING_DATA, .results = LIST_OF(c, ValueList, value)};
  if (all_constant(type->elements)) {
    draft.data.bytes = element_bytes(c, type);
    return draft;
  }
  IntegerList shape = {0};
  FOR_EACH (extent, type->shape) PUSH(c, shape, extent->constant.integer);
  draft.kind = BINDING_OPERATOR;
  draft.call.op = c->operators->find("tensor", INT_MAX);
  draft.call.attributes =
      LIST_OF(c, AttributeList,
              {name_of(c, "dtype"), ATTRIBUTE_STRING, .string = dtype_name(type->element)},
              {name_of(c, "shape"), ATTRIBUTE_INTEGERS, .integers = shape},
              {name_of(c, "elements"), ATTRIBUTE_EXPRESSIONS, .expressions = type->elements});
  if (value->definition) draft.site.origins = value->definition->site.origins;
  return draft;
}
