// The reader of graph functions runs them at compile time: it evaluates each expression to a term,
// and adds a binding for each step that only the run can take. So printed text, which has one call
// to a line, and hand-written text are read alike. It does no arithmetic itself: numbers and lists
// are the script reader's.
#ifndef TENON_TEXT_GRAPH_READER_H
#define TENON_TEXT_GRAPH_READER_H

#include "text/function.h"
#include "text/graph/term.h"
#include "text/matching.h"
#include "text/script/script.h"

typedef enum FunctionKind {
  FUNCTION_KERNEL,  // exact IR
  FUNCTION_SCRIPT,  // read at each call
  FUNCTION_GRAPH,   // a graph of the module
  FUNCTION_INLINED, // a graph function that is read at each call: generic, or another file's entry
  FUNCTION_MODEL,
} FunctionKind;

typedef struct Function {
  FunctionKind kind;
  ModuleReader *home; // the file that defines it
  const Syntax *def;  // for a model, the string that names its file
  const char *trace;
  union {
    const KernelText *kernel;
    const Graph *graph;
    struct Model *model;
  };
} Function;

// Beyond the depth of any one function, for the calls around it.
enum { SPARE_DEPTH = 200 };
enum { STEPS_OF_BINDING = 16 };

typedef struct GraphReader {
  Context *c;
  Builder *builder;
  ModuleReader *module;
  NameScope *scope;
  Map annotations; // by name, from lines such as `a: float32[n]`, until the name is bound
  bool constant;   // outside any function, so that bindings are the module's
  bool in_region;
  int depth; // of expressions, regions and inlined calls together
} GraphReader;

// A reader with a scope of its own inside `outer`'s, or inside the file's.
GraphReader reader_for_region(const GraphReader *outer);
GraphReader reader_for_function(ModuleReader *module, int depth);
// These refuse a text that would take too long, or too much stack. `r->depth--` undoes the second.
void reader_count_steps(GraphReader *r, const Syntax *at, int64_t steps);
void reader_descend(GraphReader *r, const Syntax *at);

// A call with its arguments evaluated. `wish` has the drafts of the values that it is bound to, or
// none if it is part of an expression.
typedef struct Call {
  const Syntax *at;
  TermList arguments;
  Site site;
  ValueList wish;
} Call;

// Expressions.
Term evaluate(GraphReader *r, const Syntax *s);
Term evaluate_for(GraphReader *r, const Syntax *s, ValueList wish);
Term evaluate_unary(GraphReader *r, const Syntax *s, ValueList wish);
Term evaluate_binary(GraphReader *r, const Syntax *s, ValueList wish);
Term evaluate_subscript(GraphReader *r, const Syntax *s, ValueList wish);
Term evaluate_call(GraphReader *r, const Syntax *whole, ValueList wish);
Term apply_infix(GraphReader *r, const Syntax *at, const char *word, Term a, Term b,
                 ValueList wish);
Term apply_cast(GraphReader *r, DType type, Term t, ValueList wish);
// The type in which two operands meet, and an operand as a tensor of it.
DType common_dtype(Context *c, Term a, Term b);
DType real_dtype(Context *c, const Syntax *at, DType type); // for math
Term operand_as(GraphReader *r, DType type, Term t);
// Whether operators take its type; and whether they compare the two exactly, as a script does.
bool operators_take(Term t);
bool operators_compare(Context *c, Term a, Term b);
bool builtin_exists(Context *c, const char *name);
Term call_builtin(GraphReader *r, const char *name, Call call);
StringList builtin_names(Context *c);
// The items of a list or a tuple, or of a value that is a tuple.
TermList items_of(GraphReader *r, Term t);

// Conditions. Each is a bool over the symbols if it is known as one, or else a tensor of rank 0.
Term condition_of(GraphReader *r, Term t);
Term evaluate_condition(GraphReader *r, const Syntax *s);
Term condition_and(GraphReader *r, Term first, const Syntax *second);
Term evaluate_logic(GraphReader *r, const Syntax *s);  // `and` and `or`
Term evaluate_choice(GraphReader *r, const Syntax *s); // `a if c else b`

// Reads one of two values, only where the condition picks it.
typedef struct Choice {
  Term (*read)(GraphReader *r, const void *data);
  const void *data;
} Choice;

Term choose_between(GraphReader *r, const Syntax *at, Term condition, Choice then,
                    Choice otherwise);

// Steps that the script reader takes. `step` is an expression over the names that `operand_syntax`
// gives to `operands`. It folds to a term, or is computed by a kernel.
const Syntax *operand_syntax(Context *c, TermList *operands, Term t);
Term fold_step(GraphReader *r, Syntax step, TermList operands);
Term fold_expression(GraphReader *r, const Syntax *s); // over the names in scope
Term compute_step(GraphReader *r, Syntax step, TermList operands, ValueList wish);
Term compute_call(GraphReader *r, const char *name, Call call);
Argument argument_of_term(GraphReader *r, Term t, TermList *passed);
Argument value_argument(Context *c, Term t, TermList *passed);
Term term_of_argument(Context *c, Argument argument, TermList passed);

// Bindings. A failure points at `at`.
ValueList drafts_for(GraphReader *r, ValueList wish, int count, const char *name);
Site site_for(const GraphReader *r, const Syntax *at, Site written);
ValueList add_binding(GraphReader *r, const Syntax *at, Binding draft);
void add_check(GraphReader *r, const Syntax *at, const Expr *condition, Message message);
// Numbers become a tensor of `type`; a tensor stays as it is.
const Value *tensor_of_term(GraphReader *r, Term t, DType type, ValueList wish);
// The same, with the numbers' own type if `type` is NULL; and a tuple of values becomes one value.
const Value *value_of_term(GraphReader *r, Term t, const Type *type, ValueList wish);

// Calls. For an operator, the arguments with keywords are inputs or attributes.
#define APPLY(r, place, name, drafts, ...)                                                         \
  apply_named(r, name, (Call){place, LIST_OF((r)->c, TermList, __VA_ARGS__), .wish = (drafts)})
#define NO_WISH ((ValueList){0})
Term apply_named(GraphReader *r, const char *name, Call written);
Term call_operator(GraphReader *r, const Operator *op, const Syntax *s, Call written);
Term call_function(GraphReader *r, const Function *function, Call call);
Term call_kernel(GraphReader *r, const Function *function, Call call);
Term add_kernel_call(GraphReader *r, Call call, Binding draft);
// The tensors at the top of a file, which its scripts may use; each is added to `passed`.
ArgumentList script_constants(GraphReader *r, const ModuleReader *home, TermList *passed);
Term call_script(GraphReader *r, const Function *function, Call call);
Term call_compute(GraphReader *r, const Syntax *s, Call call);
Term call_model(GraphReader *r, const Function *function, Call call);
// In the library, `refuse("mode ", mode, ...)` fails as unsupported input.
Term call_refuse(GraphReader *r, Call call);
// There too, `is_constant(n)` says whether a number depends on no size.
Term call_is_constant(GraphReader *r, Call call);
Term import_function(GraphReader *r, Call call);
Term with_keyword(Context *c, const char *keyword, Term t);
// Orders a call's arguments as the parameters; those that are left out are UNSET.
TermList match_arguments(Context *c, Matching *m, TermList arguments);
TermList match_all_arguments(GraphReader *r, const char *callee, StringList parameters, Call call);
void evaluate_argument(GraphReader *r, const Syntax *s, TermList *arguments);
Site read_call_site(GraphReader *r, const Syntax *s);
// With a plain message for each check of the kernel that has none.
MessageList faults_completed(Context *c, const Kernel *kernel, MessageList faults);

// The sizes of a callee, as they are at one call.
typedef struct Fit {
  const char *callee;
  ExprList sizes, values;
} Fit;

void fit_shape(Context *c, Fit *fit, ExprList written, const Type *actual);
// Makes each argument a value, refuses one of another type, and checks what is not proved.
Fit fit_arguments(GraphReader *r, const char *callee, const Syntax *at, const Graph *signature,
                  TermList arguments);

// Types. A draft has no name; `s` may be NULL, and may give a label alone.
Value read_annotation(GraphReader *r, Names *names, const Syntax *s);
const Type *read_object_type(GraphReader *r, Names *names, const Syntax *s); // or NULL
// `s` for the readers of exact IR: what it takes from the scope is spelled out, or put in `names`.
const Syntax *exact_syntax(GraphReader *r, Names *names, const Syntax *s);
// The function's sizes, and those of its parameters that have types.
Graph read_signature(GraphReader *r, const Syntax *def);
bool parameter_is_typed(const Syntax *parameter); // `k: int` is a note to the reader, and no type

// Statements.
typedef enum Flow { FLOW_ON, FLOW_RETURN, FLOW_LEAVE_ITERATION } Flow;

// What is returned, and whether a loop goes on, are bound to these names, which no text can spell.
#define RETURNED "return"
#define GOING "break"

Flow read_suite(GraphReader *r, SyntaxList statements);
void read_assignment(GraphReader *r, const Syntax *s);
void read_check(GraphReader *r, const Syntax *s); // an `assert`
void bind_target(GraphReader *r, const Syntax *target, Term t);
ValueList declared_drafts(GraphReader *r, SyntaxList targets);
// `rest` follows the statement in its suite, and is read too if a branch jumps.
Flow read_if(GraphReader *r, const Syntax *s, SyntaxList rest, bool *took_rest);
Flow read_loop(GraphReader *r, const Syntax *s);
// The tensors whose rows a loop goes over, and how `zip` and `enumerate` arrange its items.
typedef struct Rows {
  ValueList tensors;
  bool zipped, numbered;
} Rows;

// Gives the items; or, if they are rows, sets `rows` and gives their number.
Term evaluate_iterable(GraphReader *r, const Syntax *s, Rows *rows);
Term rows_item(Context *c, const Syntax *at, Rows rows, Term number, ValueList inputs);
// The lists that a loop appends to; in its body, they are begun, and ended to get their rows.
NameList stacked_names(GraphReader *r, const Syntax *loop);
void begin_stacking(GraphReader *inner, const Syntax *loop, NameList names);
bool read_append(GraphReader *r, const Syntax *s); // gives false for any other statement
ValueList end_stacking(GraphReader *inner, NameList names);
// Adds the names that a statement may bind.
void bound_names(Context *c, const Syntax *s, NameList *names);
// An `if` or a loop without regions yet. `decider` is a number, a tensor or None.
Binding draft_control(GraphReader *r, BindingKind kind, const Syntax *at, Term decider);
// `if branch(...)` and `for i in loop(...)`, as they are printed. Gives false for anything else.
bool read_exact_region(GraphReader *r, const Syntax *s);
// Reads the body of a function, and gives what it returns.
Term read_body(GraphReader *r, const Syntax *def);
void add_outputs(GraphReader *r, const Syntax *def, Term returned);

// The top level. Gives the entry its graph, if it has none.
const Function *read_function(ModuleReader *module, const Syntax *def, const char *trace,
                              bool is_last);
ModuleReader *module_reader(Builder *builder, const char *path, const ReadOptions *options);
// Both read a whole file, and give its last function; or NULL.
const Function *read_statements(ModuleReader *module);
const Function *read_file(ModuleReader *module, const char *text);

#endif
