// IR text: the parser and the printer. What is printed reads back as the same module.
#ifndef TENON_TEXT_TEXT_H
#define TENON_TEXT_TEXT_H

#include "base/system.h"
#include "ir/graph.h"
#include "text/syntax.h"

// The module is verified. Whatever is wrong with the text fails as invalid input.
const Module *read_module(Context *c, const char *name, const char *text);

struct Builder;

// What `import_model` finds in a file.
typedef struct LoadedModel {
  StringList inputs;      // by name
  const Module *module;   // NULL if it can be imported only once its inputs' shapes are given
  struct OpenModel *open; // for its calls
} LoadedModel;

// What a program needs from the folders that come later.
typedef struct ReadOptions {
  // `inputs` are drafts with the inputs' names and types. Without any, sizes stay as declared.
  LoadedModel (*load)(Context *c, const char *path, ValueList inputs);
  // Adds the model's nodes to the graph being built, or to the module's constants.
  OutputList (*call)(struct OpenModel *model, struct Builder *b, ValueList inputs, bool constant);
  // May narrow the symbols of the entry, which has only them and its parameters so far. One that is
  // left with a single value becomes that number.
  void (*narrow)(Context *c, Graph *entry, const void *data);
  const void *data;
} ReadOptions;

// The same for the file at `path`, as a program: it may import models, its last graph is its entry
// or calls it, and calls that were written by hand have their lines for origins.
const Module *read_program(Context *c, const char *path, const char *text,
                           const ReadOptions *options);

// `variables` are the names in scope. A bare integer is an index unless its neighbour says
// otherwise.
const Expr *read_expr(Context *c, const Syntax *syntax, ExprList variables);
// The body of `def f(x: [m, n], y)` over the given buffers, for use inside another kernel. An
// annotation names a buffer's extents. Whatever the body binds takes its name from `namer`.
StmtList read_inlined(Context *c, const Syntax *def, BufferList arguments, Namer *namer);

// The text for `Kernel.trace`, comments included: of the suite of a `with`, or of bare steps.
const char *trace_read(Context *c, const Syntax *with);
const char *trace_read_steps(Context *c, SyntaxList steps);
// The trace of a kernel in which `values` have replaced the variables `sizes`. If it speaks of any,
// it gains a first line such as `m = batch`. NULL stays NULL.
const char *trace_with_sizes(Context *c, const char *trace, ExprList sizes, ExprList values);
// A kernel's trace as statements, which point into the file that it was read from.
SyntaxList trace_steps(Context *c, const Kernel *kernel);

// Large constants go to a section at the end of the text, but for those that are mapped from a
// file, which the text names by its absolute path.
const char *print_module(Context *c, const Module *module);
// The text for a file in `folder`. All large constants are written to one file there, which is
// named after its contents, so the two can be moved together and equal modules print alike.
const char *print_module_into(Context *c, const Module *module, const char *folder);
// Text for another context of this process. Large constants stay where they are, as `files`.
const char *print_module_lending(Context *c, const Module *module, HeldFileList *files);
// The same for this context, which then holds those files.
const char *print_module_to_reread(Context *c, const Module *module);
const char *print_kernel(Context *c, const Kernel *kernel); // with its trace, if it has one

// A formula over expressions: quote(c, "_1 + _2 if _1 < 0 else _1", index, extent). A bare number
// takes the type and lanes of its neighbour. The formula must be a literal: it is parsed once.
#define quote(c, formula, ...) quote_list(c, formula, LIST_OF(c, ExprList, __VA_ARGS__))
const Expr *quote_list(Context *c, const char *formula, ExprList arguments);
// What has been parsed of the compiler's own texts and of traces, by the address of the text or of
// its row.
Map *parsed_literals(Context *c);

#endif
