// Reading the call of an operator on sequences, and the small tensors and checks that it adds.
#include "ops/sequences.h"

int64_t step_integer(const Step *s, const char *attribute) {
  return attribute_find(s->call->call.attributes, attribute)->integer;
}

const Value *step_element(Maker at, DType type, int rank, const Expr *element) {
  Context *c = at.b->c;
  const Type *one = type_tensor(c, type, exprs_repeat(c, expr_index(c, 1), rank));
  one = type_with_elements(c, one, LIST_OF(c, ExprList, expr_cast(c, type, element)));
  return builder_add(at.b, draft_known(c, builder_draft(at.b, at.name, NULL, one).items[0]))
      ->results.items[0];
}

const Value *step_list(const Step *s, const Expr *element) {
  return step_element(maker_aside(s->at, "list"), DTYPE_INT64, 1, element);
}

void step_require(const Step *s, const Expr *condition, const char *text, ExprList values) {
  Message message = {text, values};
  if (prove(s->c, s->at.b->facts, expr_unary(s->c, EXPR_NOT, condition)) && !s->at.b->frame)
    fail(s->c, ERROR_INVALID, "%s", spell_message(s->c, message));
  builder_add(s->at.b,
              (Binding){BINDING_CHECK,
                        .check = {condition, builder_naming_node(s->at.b, s->call, message)}});
}

int step_axis(const Step *s, int rank) {
  return (int)axes_normalise(&(Definition){.c = s->c}, "axis",
                             LIST_OF(s->c, IntegerList, step_integer(s, "axis")), rank)
      .items[0];
}

void step_require_integers(const Step *s, const char *what, const Value *value) {
  if (value && value->type->element != DTYPE_INT64 && value->type->element != DTYPE_INT32)
    fail(s->c, ERROR_INVALID, "'%s' is %s; it must be int32 or int64", what,
         dtype_name(value->type->element));
}
