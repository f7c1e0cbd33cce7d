// Between the compile-time values of scripts and what an operator's call holds.
#ifndef TENON_TEXT_ARGUMENT_H
#define TENON_TEXT_ARGUMENT_H

#include "text/matching.h"
#include "text/script/script.h"

const char *spell_attribute(Context *c, Attribute attribute); // its value
Argument argument_of_attribute(Context *c, Attribute attribute);
// `at` is blamed for what is no number, and for a value that no attribute can hold.
const Expr *argument_number(Context *c, const Syntax *at, Argument argument);
Attribute argument_as_attribute(Context *c, const Syntax *at, Name name, Argument argument);

// A call of an operator, as it is written in a script or in a graph function.
typedef struct OperatorCall {
  const Operator *op;
  Matching matching;
  ArgumentList inputs; // NONE where one is left out
  AttributeList attributes;
} OperatorCall;

// Refuses an operator whose work cannot become a part of another kernel.
void operator_check_inlined(Context *c, const Syntax *at, const Operator *op);
OperatorCall operator_call_begin(Context *c, const Operator *op, const Syntax *at);
// An input or an attribute, by position or by name. `Concat([a, b])` is `Concat(a, b)`.
void operator_call_add(Context *c, OperatorCall *call, Argument argument);
// As many as the names that it is unpacked into; in an expression, `num_outputs` or one.
int operator_call_results(const OperatorCall *call, int names);
// The element type of an input: for numbers, that of the tensor which they must match.
DType operator_input_type(Context *c, const Operator *op, ArgumentList inputs, int position);
// Refuses a number that `type` cannot hold.
void operator_check_input(Context *c, const Syntax *at, const Operator *op, Argument input,
                          DType type);

// A number, or a list of them, as the argument at `position` of a call: a type with known elements.
// `types` has those of the other arguments, or NULLs; the operator's signature says which to
// follow.
const Type *argument_as_tensor(Context *c, const Syntax *at, Argument argument, const Operator *op,
                               TypeList types, int position);

#endif
