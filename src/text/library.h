// The compiler's own functions, written in the language: the files src/ops/*.tns. They share one
// namespace, in which a function may call any other, and each is read anew at every call.
#ifndef TENON_TEXT_LIBRARY_H
#define TENON_TEXT_LIBRARY_H

#include "ir/builder.h"
#include "text/syntax.h"

typedef struct ModuleReader Library;

// `statements` come from `syntax_parse_library`. Names outside a function hold no tensors.
Library *library_open(Context *c, SyntaxList statements);
const Syntax *library_find(const Library *library, const char *function); // its `def`

// Adds the bindings of the graph function that composes an operator, and gives what it returns.
// The call's attributes have their defaults filled in. `tables` has more arguments, by name.
ValueList library_compose(Library *library, Builder *b, const char *name, const Binding *call,
                          const Map *tables);

#endif
