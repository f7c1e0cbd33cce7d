// Drafts of bindings that several graph passes build.
#include "graph/drafts.h"

#include "ir/arithmetic.h"

const Value *add_scalar(Builder *b, DType type, double number) {
  void *bytes = allocate(b->c, (size_t)dtype_bytes(type));
  arithmetic_store(type, bytes, 1, &expr_number(b->c, type, number)->constant, 1);
  return builder_data(b, "number", type, (ExprList){0}, bytes);
}

const Value *add_shape(Builder *b, Name owner, ExprList shape) {
  Context *c = b->c;
  ExprList extents = {0};
  FOR_EACH (extent, shape) PUSH(c, extents, expr_cast(c, DTYPE_INT64, extent));
  const Type *type =
      type_tensor(c, DTYPE_INT64, LIST_OF(c, ExprList, expr_index(c, extents.count)));
  Value draft = {name_format(c, "%s_shape", owner), .type = type_with_elements(c, type, extents)};
  return builder_add(b, draft_known(c, CLONE(c, &draft)))->results.items[0];
}

Binding draft_with_roles(Context *c, Binding call) {
  Kernel kernel = *call.kernel;
  kernel.parameters = LIST_COPY(c, kernel.parameters);
  FOR_RANGE (i, call.arguments.count) {
    Role role = value_is_constant(call.arguments.items[i]) ? ROLE_CONSTANT : ROLE_INPUT;
    if (kernel.parameters.items[i].role == role) continue;
    kernel.parameters.items[i].role = role;
    call.kernel = NULL;
  }
  if (!call.kernel) call.kernel = CLONE(c, &kernel);
  return call;
}

bool rule_is_constant(Builder *b, const Operand *operands) {
  (void)b;
  return value_is_constant(operands[0].value);
}

Operand rule_inverse(Builder *b, const Operand *operands) {
  DType type = operands[0].value->type->element;
  return (Operand){.value = add_scalar(b, type, 1 / operand_real(operands[0]))};
}
