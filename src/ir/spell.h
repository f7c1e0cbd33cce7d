// How expressions, types and names are written. Diagnostics use this, and so does the printer.
#ifndef TENON_IR_SPELL_H
#define TENON_IR_SPELL_H

#include "ir/graph.h"

const char *spell_expr(Context *c, const Expr *e);
const char *spell_exprs(Context *c, ExprList list);                  // "a, b"
const char *spell_dtype(Context *c, DType type, int lanes);          // "float32x8"
const char *spell_tensor(Context *c, DType element, ExprList shape); // "float32[batch, 64]"
const char *spell_string(Context *c, const char *string);            // in quotes, with escapes
// The bytes of the UTF-8 character at `p`; or 0 if it is none, or a control character.
int spell_character_size(const unsigned char *p);

// A number as it is written where its type goes without saying: `3`, `0.5`, `-inf`, `True`.
const char *spell_scalar(Context *c, DType type, Scalar value);

// Python takes a dot only in some places, but this letter in any name; it reads as a dot.
#define RAISED_DOT "\xc2\xb7"
const char *spell_name(Context *c, Name name);
const char *spell_undotted(Context *c, Name name); // for a parameter, a keyword or a function
// Whether the text would read back as a name.
bool spell_is_name(const char *text);

typedef enum Precedence {
  PRECEDENCE_NONE,
  PRECEDENCE_CONDITIONAL,
  PRECEDENCE_OR,
  PRECEDENCE_AND,
  PRECEDENCE_NOT,
  PRECEDENCE_COMPARISON,
  PRECEDENCE_BIT_OR,
  PRECEDENCE_BIT_XOR,
  PRECEDENCE_BIT_AND,
  PRECEDENCE_SHIFT,
  PRECEDENCE_SUM,
  PRECEDENCE_PRODUCT,
  PRECEDENCE_SIGN,
  PRECEDENCE_POWER,
  PRECEDENCE_ATOM,
} Precedence;

// How tightly an infix operator binds; NONE for any other word.
Precedence spell_precedence(const char *word);

// Any text as an identifier without dots that is no word of the language.
const char *spell_identifier(Context *c, const char *text);
// A name as a module's function may have it: with a `_`, if the language has a call of that name.
const char *spell_function(Context *c, const char *name);
// Any text as part of a `Message`: its braces are doubled.
const char *spell_literally(Context *c, const char *text);
// A message as it reads, with its values in their places.
const char *spell_message(Context *c, Message message);

#endif
