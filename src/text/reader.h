// What the readers of expressions, kernels and graphs share. They turn syntax trees into IR, and
// every complaint points into the source.
#ifndef TENON_TEXT_READER_H
#define TENON_TEXT_READER_H

#include "text/text.h"

enum { MAX_LANES = 4096 };

// The names that an expression may use.
typedef struct Names {
  Context *c;
  ExprList listed;        // variables, found by name; a formula's arguments, found by number
  Map variables, buffers; // by name
  bool formula;           // the compiler's own text, whose errors are its bugs
  bool declares_sizes;    // an unknown name is a new index variable
} Names;

const Expr *names_variable(const Names *names, Name name); // or NULL
const Buffer *names_buffer(const Names *names, const Syntax *name);

const Expr *read_value(Names *names, const Syntax *s);
// Bare numbers take the type, and a scalar is splatted; anything else must be of it already.
const Expr *read_typed(Names *names, const Syntax *s, DType type, int lanes);
const Expr *read_index(Names *names, const Syntax *s);
ExprList read_indices(Names *names, SyntaxList list);

// Literals: `3`, `-0.5`, `inf`, `nan(0x7ff8000000000001)`.
bool literal_is_number(const Syntax *s);
// A number that the type cannot hold is refused, unless it is `cast`.
Scalar literal_number(Context *c, const Syntax *s, DType type, bool cast);
int64_t literal_integer(Context *c, const Syntax *s, int64_t low, int64_t high);
bool literal_bool(Context *c, const Syntax *s);
Name literal_string(Context *c, const Syntax *s);
Name literal_name(Context *c, const Syntax *s);
// The items of a tuple or a list; anything else is its own only item.
SyntaxList literal_items(Context *c, const Syntax *s);
// `float32` or `float32x8`; `lanes` is 0 for the first.
bool literal_dtype(Context *c, const char *word, DType *type, int *lanes);

// Matches a call's arguments to a signature such as "condition, value, *, check=": a parameter that
// ends in `=` is optional. Gives one item for each parameter, NULL where it was left out.
const Syntax **call_arguments(Context *c, const Syntax *call, const char *signature);

#endif
