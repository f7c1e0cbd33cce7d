// Between the compile-time values of scripts and what an operator's call holds.
#ifndef TENON_TEXT_ARGUMENT_H
#define TENON_TEXT_ARGUMENT_H

#include "text/script/script.h"

const char *spell_attribute(Context *c, Attribute attribute); // its value
Argument argument_of_attribute(Context *c, Attribute attribute);
// `at` is blamed for a value that no attribute can hold.
Attribute argument_as_attribute(Context *c, const Syntax *at, Name name, Argument argument);

// A number, or a list of them, as the argument at `position` of a call: a type with known elements.
// `types` has those of the other arguments, or NULLs; the operator's signature says which to
// follow.
const Type *argument_as_tensor(Context *c, const Syntax *at, Argument argument, const Operator *op,
                               TypeList types, int position);

#endif
