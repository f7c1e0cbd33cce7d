// The one grammar, a subset of Python's, as a tree without meaning. IR text, operator definitions,
// rewrite rules and traces are all read from it.
#ifndef TENON_TEXT_SYNTAX_H
#define TENON_TEXT_SYNTAX_H

#include "base/text.h"

enum { MAX_NESTING = 2000 };

typedef struct PythonImport {
  Name module, alias; // import numpy as np
} PythonImport;

// A line `#line 12 "model.py"` tells where the lines after it were written. With a column, as in
// `#line 12:5 "model.py"`, they were all made by what stands at that one place.
typedef struct LineMark {
  int line; // the first of those, counted from 0
  int number, column;
  Name file;
} LineMark;

typedef struct Source {
  const char *name, *text;
  IntegerList lines; // the offset at which each begins
  LIST(PythonImport) imports;
  LIST(LineMark) marks;
  bool is_library; // the compiler's own, whose lines mean nothing to a user
} Source;

typedef enum SyntaxKind {
  SYNTAX_NAME,      // word, with its dots: `k.o`. So are True, False, None and `...`.
  SYNTAX_INTEGER,   // integer; a minus sign before a number is folded in
  SYNTAX_REAL,      // real
  SYNTAX_STRING,    // word
  SYNTAX_TUPLE,     // (items)
  SYNTAX_LIST,      // [items]
  SYNTAX_UNARY,     // word value
  SYNTAX_BINARY,    // left word right; `a < b < c` arrives as `a < b and b < c`. Besides
                    // the symbols there are `and`, `or`, `in`, `not in`, `is` and `is not`.
  SYNTAX_TERNARY,   // left if condition else right
  SYNTAX_CALL,      // value(items)
  SYNTAX_KEYWORD,   // word=value, among a call's items
  SYNTAX_SUBSCRIPT, // value[items]; `x[()]` has none
  SYNTAX_SLICE,     // left:right:value, among a subscript's items; each part is optional
  SYNTAX_ATTRIBUTE, // value.word, where the value is no name; see `syntax_attribute`
  SYNTAX_GENERATOR, // value items, in either brackets; each item is a FOR without a body, and with
                    // the condition of its `if`, if it has one
  SYNTAX_LAMBDA,    // lambda items: value
  SYNTAX_PARAMETER, // word: annotation = value; both optional. `*` and `*rest` keep the star.

  SYNTAX_ASSIGN, // left: annotation word right, where the word is `=`, `+=`, ...; a bare
                 // declaration has no right
  SYNTAX_FOR,    // for left in right: body
  SYNTAX_WHILE,  // while condition: body
  SYNTAX_BREAK,
  SYNTAX_CONTINUE,
  SYNTAX_IF,     // if condition: body else: otherwise
  SYNTAX_WITH,   // with value: body
  SYNTAX_DEF,    // @decorators def word(items) -> annotation: body
  SYNTAX_RETURN, // return value
  SYNTAX_YIELD,  // yield value
  SYNTAX_ASSERT, // assert condition, value
} SyntaxKind;

typedef struct Syntax Syntax;
typedef LIST(const Syntax *) SyntaxList;

// An expression may stand as a statement; `pass` leaves nothing.
struct Syntax {
  SyntaxKind kind;
  const Source *source;
  int begin, end;   // offsets in the source
  int height;       // of an expression's tree
  bool above_int64; // INTEGER: `integer` holds the bits of a uint64
  Name word;
  union {
    int64_t integer;
    double real;
  };
  const Syntax *value, *left, *right, *condition, *annotation;
  SyntaxList items, body, otherwise, decorators;
};

// Reads the mark that the text starts with, but for its `line`. Its `file` is NULL if there is
// none.
LineMark line_mark_at(Context *c, const char *text);

SyntaxList syntax_parse(Context *c, const char *name, const char *text);
SyntaxList syntax_parse_library(Context *c, const char *name, const char *text);
const Syntax *syntax_parse_expression(Context *c, const char *name, const char *text);
SyntaxList syntax_parse_parameters(Context *c, const char *name, const char *text);

bool syntax_is_name(const Syntax *s, const char *word);
bool syntax_is_call(const Syntax *s, const char *callee);
bool syntax_is_logic(const Syntax *s);                              // `and` or `or`
const Syntax *syntax_keyword(const Syntax *call, const char *word); // its value, or NULL
SyntaxList syntax_positional(const Syntax *call);                   // the items before the keywords
const char *syntax_text(Context *c, const Syntax *s);               // as written
const char *syntax_place(Context *c, const Syntax *s);              // "file:line:column"
// An ATTRIBUTE as it is, a name with dots as one (`x.shape` is `shape` of `x`), or else NULL.
const Syntax *syntax_attribute(Context *c, const Syntax *s);
// The expressions and statements directly inside `s`, but for a function's decorators.
SyntaxList syntax_parts(Context *c, const Syntax *s);
bool syntax_mentions(Context *c, const Syntax *s, Name name); // as a NAME, at any depth

// Fails as invalid input, with the file, line and column, and the line with a caret.
_Noreturn void syntax_fail(Context *c, const Syntax *at, const char *pattern, ...)
    PRINTF_LIKE(3, 4);
// The same for a fault of the arguments, which in the library is told without a place.
_Noreturn void syntax_reject(Context *c, const Syntax *at, const char *message);
// Runs an action that builds what `at` says. A failure that has no place yet is made to point
// there.
void syntax_blame(Context *c, const Syntax *at, void (*action)(Context *, void *), void *data);

#endif
