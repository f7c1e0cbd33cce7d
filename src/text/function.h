// The parts of the text that kernels and graphs have in common, and the readers and printers of
// each kind of function.
#ifndef TENON_TEXT_FUNCTION_H
#define TENON_TEXT_FUNCTION_H

#include "ir/builder.h"
#include "text/reader.h"
#include "text/section.h"

enum { TEXT_VERSION = 1 };

// The words for roles and scopes, in the order of their enums.
#define ROLE_WORDS                                                                                 \
  { "input", "constant", "output", "scratch" }
#define SCOPE_WORDS                                                                                \
  { "global", "shared", "local", "device" }

// The sizes of a function: those that it declares, then the other variables of `extents`.
SymbolList sizes_complete(Context *c, SymbolList declared, ExprList extents);
Symbol size_default(Context *c, const Expr *variable);
ExprList parameter_extents(Context *c, ParameterList parameters); // shapes and strides, as written
ExprList value_extents(Context *c, ValueList values);

// A kernel as it was written, kept so that a call may read it again at other sizes.
typedef struct KernelText {
  const Syntax *def;
  const char *trace;
  const Kernel *kernel;
} KernelText;

typedef struct Import {
  const char *path;
  const struct Function *function;
} Import;

typedef LIST(Import) ImportList;

// One file. Those that it imports have readers of their own, which build the same module.
typedef struct ModuleReader {
  Context *c;
  Builder *builder;
  const char *path;
  const ReadOptions *options;          // NULL unless it is a program
  const struct ModuleReader *importer; // or NULL
  SyntaxList statements;
  struct NameScope *scope;
  Map kernels, files; // by name: KernelText, Store
  Map *places;        // where each value and function of the module was written, by its name
  ImportList *imports;
  const char *after;
  int64_t steps;    // that reading its graph functions has taken
  bool is_printed;  // it has a heading
  bool names_lines; // errors of the run and profiles name its lines
} ModuleReader;

// Reads the `@size` decorators, and refuses any other but `also`.
SymbolList read_sizes(Names *names, const Syntax *def, const Syntax *also);
void names_check_new(const Names *names, const Syntax *name);
// `float32[m, 64]`, as an unnamed draft without strides.
Buffer read_tensor(Names *names, const Syntax *s);
ExprList read_strides(Names *names, const Syntax *s, ExprList shape); // `s` may be NULL
Message read_message(Names *names, const Syntax *s);
Site read_site(Names *names, const Syntax *call);
const Syntax *call_without_site(Context *c, const Syntax *call);

const Syntax *syntax_kind_decorator(const Syntax *def); // `@kernel` or `@host`; or NULL
// Reads the kernel with `values` in place of the variables in `sizes`, of which there may be none.
Kernel read_kernel(ModuleReader *module, const KernelText *text, ExprList sizes, ExprList values);
// Makes blocks of a script's plain nests. The buffers in `zeroed` start as zeros.
StmtList script_blocks(Context *c, const Kernel *kernel, BufferList zeroed);

const char *output_default_label(Context *c, int position);
// Fills in the bytes of `constant(...)`.
void read_data(ModuleReader *module, const Syntax *call, const Type *type, Binding *draft);
Attribute read_attribute(Names *names, const Syntax *keyword);

typedef struct Printer {
  Context *c;
  Text text;
  int depth; // of indentation
  Section section;
  HeldFileList *lent; // gets the large constants instead, as files in memory; or NULL
} Printer;

void print_line(Printer *p, const char *pattern, ...) PRINTF_LIKE(2, 3);
// Prints the `@size` lines that `sizes_complete` needs to arrive at `sizes`.
void print_sizes(Printer *p, SymbolList sizes, ExprList extents);
void print_def(Printer *p, Name name, StringList parameters);
const char *print_call(Context *c, const char *callee, StringList arguments);
const char *print_message_text(Context *c, Message message, Site site);
// These add to the arguments of a call whatever is not the default.
void print_strides(Context *c, StringList *arguments, ExprList shape, ExprList strides);
void print_site(Context *c, StringList *arguments, Site site);

void print_kernel_to(Printer *p, const Kernel *kernel);
void print_data(Printer *p, StringList *arguments, const Binding *data);
// Parts of a module, each as a text of its own.
const char *print_statement_alone(Context *c, const Stmt *s);
const char *print_type_alone(Context *c, const Type *type);
const char *print_binding_alone(Context *c, const Module *module, const Binding *binding);
const char *print_graph_alone(Context *c, const Module *module, const Graph *graph);
const char *print_attribute(Context *c, Attribute attribute);

#endif
