// A row's signature, read as a Python function's: tensor arguments, then `*`, then attributes.
//
//   "x: real, weight, bias=None, *, group=1, pads: ints=None, mode='constant'|'edge'"
//
// An argument's annotation is a family of element types (any, number, real, integer, bool, text) or
// an earlier argument; without one it has the type of the first. An attribute takes its kind from
// its annotation (int, float, str, ints, floats, strs, exprs) or its default. `|` separates the
// accepted strings, of which a default's first is the default.
//
// In a user's signature, an argument without an annotation has any type, and an attribute without
// one or a default has any kind. A parameter with a default other than None is an attribute even
// before the `*`.
#ifndef TENON_OPS_SIGNATURE_H
#define TENON_OPS_SIGNATURE_H

#include "ops/ops.h"
#include "text/syntax.h"

// Among a family's classes, for `sequence` and `value`. Only a composition in C takes those.
enum { FAMILY_OBJECTS = 1 << 16 };

// Both parse a text once per context.
const Formals *signature_read(Context *c, const Operator *op);
SyntaxList formula_syntax(Context *c, const char *formula);

const char *signature_describe(AttributeKind kind); // "a list of integers"
// Whether an annotation in a user's signature is a script's: `float32[n]`, `[m, n]`, `output(...)`.
bool signature_is_type(const Syntax *annotation);

// Fails unless the attribute suits the formal. Returns it in the formal's kind.
Attribute signature_fit(Context *c, Formal formal, Attribute given);
// Fails unless the call fits its row. Returns its attributes, with the defaults filled in.
AttributeList signature_bind(Context *c, const Binding *call);
// Fails for an element type that operators do not compute with.
void signature_check_type(Context *c, const char *what, DType type);
// Whether an attribute of this name holds ONNX's number for the type of a result.
bool signature_names_type(const char *attribute);
static inline bool formal_takes_any(Formal argument) {
  return argument.family->classes >> CLASS_BOOL & 1;
}

// What has been parsed in this context, by the address of its text.
Map *ops_parsed(Context *c);

#endif
