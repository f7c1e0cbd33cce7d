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

const Value *draft_with_element(Context *c, const Value *draft, DType element) {
  if (draft->type->element == element) return draft;
  Value changed = *draft;
  changed.type =
      type_with_layout(c, type_tensor(c, element, draft->type->shape), draft->type->layout);
  return CLONE(c, &changed);
}

void keep_view(Builder *b, const Binding *old) {
  Binding draft = builder_redraft(b, old);
  const Value *view = draft.results.items[0];
  draft.results.items[0] = draft_with_element(b->c, view, value_storage(view)->type->element);
  builder_add_for(b, old, draft);
}

bool rule_is_constant(Builder *b, const Operand *operands) {
  (void)b;
  return value_is_constant(operands[0].value);
}

Operand rule_inverse(Builder *b, const Operand *operands) {
  DType type = operands[0].value->type->element;
  return (Operand){.value = add_scalar(b, type, 1 / operand_real(operands[0]))};
}
