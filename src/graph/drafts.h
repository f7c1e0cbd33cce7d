// Drafts of bindings that several graph passes build.
#ifndef TENON_GRAPH_DRAFTS_H
#define TENON_GRAPH_DRAFTS_H

#include "ir/operator.h"
#include "pass/rewrite.h"

// Whether the binding, which may be NULL, is a call of this operator.
static inline bool binding_calls(const Binding *binding, const char *op) {
  return binding && binding->kind == BINDING_OPERATOR && string_equal(binding->call.op->name, op);
}

// Adds a constant of rank 0, and a vector of a value's extents.
const Value *add_scalar(Builder *b, DType type, double number);
const Value *add_shape(Builder *b, Name owner, ExprList shape);

// The same kernel call, with ROLE_CONSTANT for exactly the inputs that constants feed.
Binding draft_with_roles(Context *c, Binding call);
// A result like this one, with elements of another type.
const Value *draft_with_element(Context *c, const Value *draft, DType element);
// Keeps a view, which takes whatever type its storage now has.
void keep_view(Builder *b, const Binding *old);

// For rewrite rules: whether a value is a constant, and 1 over a known number.
bool rule_is_constant(Builder *b, const Operand *operands);
Operand rule_inverse(Builder *b, const Operand *operands);

#endif
