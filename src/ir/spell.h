// How expressions, types and names are written. Diagnostics use this, and so does the printer.
#ifndef TENON_IR_SPELL_H
#define TENON_IR_SPELL_H

#include "ir/graph.h"

const char *spell_expr(Context *c, const Expr *e);
const char *spell_exprs(Context *c, ExprList list);                  // "a, b"
const char *spell_dtype(Context *c, DType type, int lanes);          // "float32x8"
const char *spell_tensor(Context *c, DType element, ExprList shape); // "float32[batch, 64]"
const char *spell_string(Context *c, const char *string);            // in quotes, with escapes

// Any text as an identifier without dots that is no word of the language.
const char *spell_identifier(Context *c, const char *text);
// Any text as part of a `Message`: its braces are doubled.
const char *spell_literally(Context *c, const char *text);

#endif
