// Scripts: functions over elements, with Python's meaning. A script is read at a call, at the types
// and compile-time values of its arguments, and gives what an operator's definition gives.
#ifndef TENON_TEXT_SCRIPT_SCRIPT_H
#define TENON_TEXT_SCRIPT_SCRIPT_H

#include "ir/operator.h"
#include "text/syntax.h"

typedef enum ArgumentKind {
  ARGUMENT_NONE,
  ARGUMENT_TENSOR,   // type, position
  ARGUMENT_INTEGER,  // integer; like a literal, it takes the type of its neighbour
  ARGUMENT_REAL,     // real; likewise
  ARGUMENT_SCALAR,   // scalar: a bool, a typed constant, or any expression of the caller's symbols
  ARGUMENT_STRING,   // string
  ARGUMENT_DTYPE,    // dtype
  ARGUMENT_LIST,     // items, of a list or a tuple
  ARGUMENT_FUNCTION, // def, at the top level of the file
} ArgumentKind;

typedef struct Argument Argument;
typedef LIST(Argument) ArgumentList;

struct Argument {
  ArgumentKind kind;
  Name keyword;     // the parameter that it is for; NULL to take the next
  const Syntax *at; // where it was written, or NULL
  int position;     // the caller's number for a tensor, which `Instance.arguments` gives back
  bool weak;        // a float, or a tensor of rank 0, that stands for one of Python's own numbers
  union {
    const Type *type;
    int64_t integer;
    double real;
    const Expr *scalar;
    Name string;
    DType dtype;
    ArgumentList items;
    const Syntax *def;
  };
};

typedef struct ScriptCall {
  const Syntax *at; // the call, or NULL if it is in no text
  SyntaxList
      globals; // the top level of the file, for the functions and numbers (`TILE = 16`) there
  SymbolList symbols; // the caller's
  const Facts *facts;
  ArgumentList arguments;
  ArgumentList constants; // the file's tensors, by keyword; those that are used become inputs too
  int depth;              // of the reader that calls, whose stack it shares
  const char *trace;      // the script's schedule, or NULL
} ScriptCall;

// Whether the function is marked `@script`, stores elements, has concurrent loops, `output_tensor`,
// `allocate` or `output(...)` parameters, and is no exact IR (`@kernel`, `@host`).
bool syntax_defines_script(const Syntax *def);
// Whether it loops over the elements of its typed parameters, and touches no whole tensor: a sum, a
// search. That is a script too, although it stores nothing.
bool syntax_loops_over_elements(Context *c, const Syntax *def);
// Whether a parameter has neither a type nor a default, so that only a call can be read.
bool script_is_generic(const Syntax *def);
// The call that the annotations of a script describe: its sizes, and a tensor for each typed input,
// with the parameter's name as its keyword, at positions 0, 1, ...
ScriptCall script_declared_call(Context *c, const Syntax *def, SyntaxList globals);

// The kernel is named after the function, and is over row-major buffers and the caller's symbols.
// It has an input for each tensor among the arguments, in order. Decorators but `@size` are
// ignored.
const Instance *script_instantiate(Context *c, const Syntax *def, ScriptCall call);
// The same for one expression that gives tensors, such as `compute((m, n), lambda i, j: ...)`. The
// keywords of the arguments are the names that it may use, besides the symbols. Tensors that it
// does not use are no inputs.
const Instance *script_instantiate_expression(Context *c, Name name, const Syntax *expression,
                                              ScriptCall call);
// The value of an expression that is known at compile time, with names as above: `x.shape[0] // 2`,
// `[1, TILE]`, `float32`. Fails if it needs an element of a tensor.
Argument script_evaluate(Context *c, const Syntax *expression, ScriptCall call);
// The same for a caller that checks what the value requires of the sizes. The tensors and the
// functions among the arguments may come back in it, as they do from `zip(a, b)`.
Argument script_fold(Context *c, const Syntax *expression, ScriptCall call,
                     RequirementList *requirements);
// The functions and types that every script knows.
StringList script_builtin_names(Context *c);

#endif
