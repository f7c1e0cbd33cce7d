// What the functions of rewrite rules read from their operands, and make of their results.
#include <math.h>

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
