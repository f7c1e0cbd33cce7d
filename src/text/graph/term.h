// What a name or an expression of a graph function stands for while the text is read. Only values
// reach the graph; the rest is known at compile time, and becomes a tensor where one is needed.
#ifndef TENON_TEXT_GRAPH_TERM_H
#define TENON_TEXT_GRAPH_TERM_H

#include "ir/graph.h"
#include "text/syntax.h"

typedef enum TermKind {
  TERM_NONE,
  TERM_NUMBER, // Python's bool, int or float: a bool, an index or a float64, over the symbols
  TERM_STRING,
  TERM_DTYPE,
  TERM_LIST,
  TERM_TUPLE,
  TERM_VALUE,
  TERM_FUNCTION,
  TERM_UNSET, // a name that has no one meaning after a region; `string` says why
} TermKind;

typedef struct Term Term;
typedef LIST(Term) TermList;

struct Term {
  TermKind kind;
  const Syntax *at;  // where it was written
  Name keyword;      // of a call's argument; or NULL
  const char *label; // its name as an output; or NULL
  bool weak;    // a value that holds a Python number, such as a loop's counter, and promotes as one
  bool literal; // an integer that is made of no size, so that it takes the type of its neighbour
  union {
    const Expr *number;
    const char *string;
    DType dtype;
    TermList items;
    const Value *value;
    const struct Function *function;
  };
};

static inline Term term_number(const Syntax *at, const Expr *number) {
  return (Term){TERM_NUMBER, at, .number = number};
}
static inline Term term_value(const Syntax *at, const Value *value) {
  return (Term){TERM_VALUE, at, .value = value};
}
static inline bool term_has_items(Term t) { return t.kind == TERM_LIST || t.kind == TERM_TUPLE; }
static inline bool term_is_tensor(Term t) {
  return t.kind == TERM_VALUE && t.value->type->kind == TYPE_TENSOR;
}
static inline bool term_is_constant(Term t) {
  return t.kind == TERM_NUMBER && expr_is_constant(t.number);
}
static inline bool term_is_weak(Term t) { return t.kind == TERM_NUMBER || t.weak; }

Term term_integer(Context *c, const Syntax *at, int64_t integer);
Term term_indices(Context *c, const Syntax *at, ExprList indices);
// One value, or a tuple of any other number of them.
Term term_of_values(Context *c, const Syntax *at, ValueList values);

// Whether it is a number, or lists of nothing else.
bool term_is_numeric(Term t);
int64_t term_size(Term t);     // with the items of lists, at any depth
bool term_holds_value(Term t); // at any depth
// A tensor's element type, or the one that numbers have alone: bool, int64 or float32.
DType term_dtype(Term t);
bool terms_same(Term a, Term b);
// "a list", "float32[n]"
const char *term_describe(Context *c, Term t);
_Noreturn void term_refuse(Context *c, Term t, const char *wanted);

// These refuse anything else.
const Expr *term_index(Context *c, Term t);
int64_t term_constant(Context *c, Term t);
// The elements of numbers in nested lists, row-major, and their shape. Each must fit the type.
ExprList term_elements(Context *c, Term t, DType type, ExprList *shape);

// Names and their terms. A region's scope lies inside its function's, and that inside the file's.
typedef struct NameScope {
  const struct NameScope *outer;
  NameList names; // in the order of their first binding
  Map terms;
} NameScope;

NameScope *scope_inside(Context *c, const NameScope *outer);
void scope_bind(Context *c, NameScope *scope, Name name, Term term);
const Term *scope_find(const NameScope *scope, Name name); // or NULL
// Values hide no function from a call, since a model may name one `Relu`.
const Term *scope_find_callee(const NameScope *scope, Name name);
StringList scope_names(Context *c, const NameScope *scope, bool callees);

#endif
