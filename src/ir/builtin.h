// Calls of the built-in functions of runtime/embed/builtin.h. Such a call is an external kernel
// whose function is named "tenon.LIBRARY.NAME".
#ifndef TENON_IR_BUILTIN_H
#define TENON_IR_BUILTIN_H

#include "ir/builder.h"
#include "ir/external.h"
#include "runtime/embed/builtin.h"

typedef struct BuiltinRow {
  const char *library;
  int position; // in the library's table
  TenonBuiltinFunction *call;
} BuiltinRow;

// Fails if there is none of that name.
BuiltinRow builtin_find(Context *c, const char *function);

// Adds a call. `draft` has the site, the arguments, of which any may be NULL, and results with
// types.
const Binding *builder_builtin(Builder *b, const char *function, Binding draft,
                               AttributeList attributes);
// Whether a binding, which may be NULL, is such a call.
bool binding_calls_builtin(const Binding *binding, const char *function);

// What comes before the message of an external or built-in function: "node 'a': ".
const char *external_place(Context *c, const Kernel *kernel, StringList origins);

#endif
