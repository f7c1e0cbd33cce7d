// The state of reading a script, and what the parts of that reader offer each other.
//
// The reader runs the script as Python would, as far as compile time allows, and writes down the
// rest as statements. A variable is bound to an object, and bound again by each assignment. Only
// where paths meet at run time does a number need a cell, which is a local buffer of rank 0. A
// cell's type is the promotion of all that it is given; when that turns out wider than was thought,
// the reader notes it and goes over the script once more.
#ifndef TENON_TEXT_SCRIPT_READER_H
#define TENON_TEXT_SCRIPT_READER_H

#include "text/function.h"
#include "text/script/object.h"

enum {
  MAX_CALL_DEPTH = 64,       // scripts inlined in each other
  MAX_EXPANSION = 4096,      // iterations of one loop that is unrolled while it is read
  MAX_EVALUATIONS = 1 << 20, // statements and expressions, after all inlining and unrolling
};

typedef struct Cell {
  const Expr *element; // a LOAD
  NumberType type;
  Name key;        // under which its type is remembered for the next reading
  int concurrency; // of the place where it was made
} Cell;

typedef struct Variable {
  Name name;
  Object value;
  const Cell *cell; // that holds it while a loop changes it; or NULL
  bool annotated;   // `x: float32 = ...`: whatever it is given becomes `type`
  DType type;
  Name wanted; // of a finished loop's counter: the key that makes the next reading keep it
} Variable;

typedef LIST(Variable) VariableList;

// What holds where the reader is. Each branch and each loop has its own.
typedef struct Place {
  const Facts *facts;
  int guards;      // the branches and loops around it that are left for run time
  int concurrency; // the parallel, vectorize and bind loops among them
  bool doubtful;   // its facts come from arithmetic that may have overflowed
  // Unless it is `uncertain`, the place is reached exactly if the premises hold, and then once for
  // each point of the loops. Premises and extents are of sizes alone.
  bool uncertain;
  ExprList premises, loops, extents;
} Place;

// The end of an iteration or of a function, to which `continue` or `return` jumps.
typedef struct Exit {
  int guards, followed; // of its own place; from a place with the same, the jump is no jump
  const Expr *flag;     // a cell that says it has been taken; NULL until that is needed
  StmtList prologue;    // makes the flag, and the cells of a function's result
} Exit;

typedef struct OpenLoop {
  struct OpenLoop *outer; // in the same function
  LoopKind kind;
  Name key;
  bool expands; // it has no loop in the kernel
  bool breaks, returns;
  Exit next;
} OpenLoop;

typedef struct Frame {
  const struct Frame *outer; // whose variables it sees
  struct Frame *caller;
  const Syntax *function; // or NULL
  VariableList variables;
  OpenLoop *loop;
  Exit end;
  Name key;
  Object result;        // of a function that returns from the middle: elements of cells
  const Syntax *ending; // the last `return` that was read
} Frame;

// Why no more of a suite is read; a set of these.
enum { LEFT_BY_CONTINUE = 1, LEFT_BY_BREAK = 2, LEFT_BY_RETURN = 4, LEFT_AT_END = 8 };

typedef struct ScriptReader {
  Context *c;
  const ScriptCall *call;
  Map *learned;       // by key, from earlier readings
  bool again;         // this reading has learned something, so its result is void
  bool has_no_kernel; // only a value is wanted, so every check is a requirement

  Frame *frame;
  Name path; // tells apart the copies that inlining and unrolling make of one piece of text
  Place place;
  int left;         // how the current path has ended, or 0
  int followed;     // the suites and loops around the reader that have more to come
  ExprList pending; // the flags of exits that may have been taken
  int depth, evaluations;
  const Syntax *masked; // the next expression, if only its low bits are wanted

  StmtList body; // of the suite being read
  Namer names;
  ExprList sizes;                     // the symbols' variables
  ExprList size_lets, size_values;    // the lets whose values follow from sizes
  ExprList named_sizes, named_values; // what the annotations of the called script have bound
  BufferList inputs, zeroed;
  IntegerList positions; // of the inputs
  Map kept;              // Views, by name: of the file's tensors, and of the tables
  Map magnitudes;        // of lets, counters and cells, by name
  Map globals;           // Frames, by the assignment at the top level that has filled each
  StmtList tables;       // fills the tables, before all else
  RequirementList requirements;
  MessageList faults;
} ScriptReader;

// How the value of a call will be used.
typedef struct Wish {
  const char *name; // for a tensor that it makes; or NULL
  int count;        // of the names that it is unpacked into; or 0
} Wish;

// variable.c
Name script_fresh(ScriptReader *r, const char *wish);
void script_emit(ScriptReader *r, const Stmt *s);
void script_insert(ScriptReader *r, int mark, StmtList list); // before statement number `mark`
// Gives the object's present value a name, unless it may be computed again anywhere at no cost.
Object script_pin(ScriptReader *r, Object o, const char *wish);
const Expr *script_pin_scalar(ScriptReader *r, const Expr *e, const char *wish);
// Pins, before statement number `mark`, what the statements since then would change.
Object script_protect(ScriptReader *r, Object o, int mark);
Variable *frame_find(const Frame *frame, Name name); // in this frame alone; or NULL
Variable *frame_bind(ScriptReader *r, Name name, Object value);
// Looks through the enclosing frames too. Returns false if none has the name.
bool script_lookup(ScriptReader *r, const Syntax *name, Object *found);
_Noreturn void script_fail_unknown(ScriptReader *r, const Syntax *name);
void script_assign_name(ScriptReader *r, const Syntax *name, Object value);
Name script_key(ScriptReader *r, const Syntax *at, const char *what);
const Expr *cell_allocate(ScriptReader *r, StmtList *list, const char *wish, DType type);
// A cell of this type, or of the one that an earlier reading found for `key`.
const Cell *cell_create(ScriptReader *r, StmtList *list, const char *wish, Name key,
                        NumberType type);
void cell_store(ScriptReader *r, const Syntax *at, const Cell *cell, Object number);
// Notes for the next reading that `key` holds; and asks whether an earlier one has.
void script_learn(ScriptReader *r, Name key);
bool script_knows(const ScriptReader *r, Name key);

// convert.c: each fails, pointing `at` its text, if the object is of another kind.
Object as_number(ScriptReader *r, const Syntax *at, Object o); // a tensor of rank 0 is read
// As an assignment converts: a literal must fit, and anything else is cast.
const Expr *as_type(ScriptReader *r, const Syntax *at, Object o, DType type);
const Expr *as_cast(ScriptReader *r, const Syntax *at, Object o, DType type); // literals wrap too
const Expr *as_index(ScriptReader *r, const Syntax *at, Object o);
const Expr *as_truth(ScriptReader *r, const Syntax *at, Object o);
int64_t as_constant(ScriptReader *r, const Syntax *at, Object o);
DType as_dtype(ScriptReader *r, const Syntax *at, Object o);
Name as_string(ScriptReader *r, const Syntax *at, Object o);
ObjectList as_items(ScriptReader *r, const Syntax *at, Object o);
DType number_stored_type(Object number); // the element type of a tensor that is made for it

// evaluate.c
Object script_read(ScriptReader *r, const Syntax *s);
Object script_read_for(ScriptReader *r, const Syntax *s, Wish wish);
Object script_read_masked(ScriptReader *r, const Syntax *s, Wish wish); // for its low 64 bits
ObjectList script_read_all(ScriptReader *r, SyntaxList list); // left to right; `*list` is spread
const Expr *script_read_condition(ScriptReader *r, const Syntax *s);
// What the BINARY `s` gives for these operands, which may be lists or whole tensors.
Object script_combine(ScriptReader *r, const Syntax *s, Object a, Object b, Wish wish);
void script_descend(ScriptReader *r, const Syntax *at); // to be undone by `r->depth--`

// arithmetic.c and compare.c
Object script_unary(ScriptReader *r, const Syntax *at, ExprKind kind, Object value);
Object script_binary(ScriptReader *r, const Syntax *at, ExprKind kind, Object a, Object b);
NumberType script_promote(ScriptReader *r, const Syntax *at, Object a, Object b);
const Expr *script_compare(ScriptReader *r, const Syntax *at, Name word, Object a, Object b);

// overflow.c. The notes tell it what each name may hold.
void overflow_note_let(ScriptReader *r, const Expr *variable, const Expr *value);
void overflow_note_counter(ScriptReader *r, const Expr *variable, const Expr *count);
void overflow_note_choice(ScriptReader *r, const Expr *cell, const Expr *a, const Expr *b);
void overflow_note_cell(ScriptReader *r, const Cell *cell);
void overflow_note_store(ScriptReader *r, const Cell *cell, const Expr *value);
// Whether an index is made of sizes, positions and small numbers alone.
bool overflow_is_like_size(ScriptReader *r, const Expr *e);
bool overflow_is_possible(ScriptReader *r, const Expr *e); // of an index, or one in a condition
// The low 64 bits of an operation on Python's integers that may overflow; or else None.
Object overflow_wrapped(ScriptReader *r, const Syntax *at, ExprKind kind, Object a, Object b);
// Stops the run if the operation on two indices overflows. It may pin them.
void overflow_check(ScriptReader *r, const Syntax *at, ExprKind kind, const Expr **left,
                    const Expr **right);

// check.c
bool script_is_of_sizes(ScriptReader *r, const Expr *e);
void script_assume(ScriptReader *r, const Expr *condition);
// A message that starts with the file, line and column.
Message script_message(ScriptReader *r, const Syntax *at, const char *text, ExprList values);
// Stops the call unless a condition on sizes holds or the premises do not. Refuses one that never
// holds, at compile time.
void script_require(ScriptReader *r, const Syntax *at, const Expr *condition, const char *text,
                    ExprList values);
// Gives `value`, or `safe` where the condition fails and is reported. The text has a `{}` for the
// value, or none.
const Expr *script_checked(ScriptReader *r, const Syntax *at, const Expr *condition,
                           const Expr *value, const Expr *safe, const char *text);
// The same as a statement, after which the kernel goes on.
void script_emit_check(ScriptReader *r, const Syntax *at, const Expr *condition, const Expr *value,
                       const char *text);
// An index from -extent below extent, as one from 0. Adds to `checks` what is left for run time.
const Expr *script_check_index(ScriptReader *r, const Syntax *at, const Expr *index,
                               const Expr *extent, const char *what, ExprList *checks);
void script_read_assert(ScriptReader *r, const Syntax *s);

// access.c
Object script_subscript(ScriptReader *r, const Syntax *at, Object owner, Object index);
// `owner[...]`, where an element of a tensor stays a view of rank 0.
Object script_read_subscript(ScriptReader *r, const Syntax *s);
const Expr *view_load(ScriptReader *r, const View *view);
const View *script_read_target(ScriptReader *r, const Syntax *s); // to be written
void view_store(ScriptReader *r, const Syntax *at, const View *view, Object value);
Object script_read_atomic(ScriptReader *r, const Syntax *call, Wish wish);

// slice.c. Axes are counted among the view's own.
View view_spelled_out(Context *c, View view); // the same elements as a slice
void view_advance(Context *c, View *view, int axis, const Expr *position); // of a slice
Object view_transposed(Context *c, const View *whole);
Object view_sliced(ScriptReader *r, const Syntax *s, const View *whole, int axis);
// Stores a value that broadcasts to every element; or what the BINARY `operation` makes of the two.
void view_store_all(ScriptReader *r, const Syntax *at, const View *view, const Syntax *operation,
                    Object value);

// derived.c
typedef struct Derived {
  const char *name, *signature, *formula;
} Derived;

const Derived *derived_function(int number); // NULL after the last
Object derived_apply(ScriptReader *r, const Syntax *at, const Derived *function, Object a,
                     Object b);

// branch.c. An arm reads one side, and gives its value or None.
typedef struct Arm {
  Object (*read)(ScriptReader *r, const void *data);
  const void *data;
} Arm;

Object script_branch(ScriptReader *r, const Syntax *at, const Expr *condition, Arm then,
                     Arm otherwise);
Arm arm_giving(ScriptReader *r, Object value);
Arm arm_reading(const Syntax *expression);
// The condition as a constant, if what is known about sizes decides it.
const Expr *script_decide(ScriptReader *r, const Expr *condition);

// statement.c and exit.c
void script_read_suite(ScriptReader *r, SyntaxList suite);
void script_assign(ScriptReader *r, const Syntax *target, Object value);
void script_read_exit(ScriptReader *r, const Syntax *s); // break, continue or return
Exit exit_here(const ScriptReader *r);
// Puts the prologue before the statements from `mark` on, and ends the exit's effect.
void exit_close(ScriptReader *r, const Exit *exit, int mark);
void script_resume_return(ScriptReader *r); // after a loop that a `return` may have left
Object script_read_body(ScriptReader *r);   // of the frame's function; gives its result

// sequence.c, loop.c and for.c
bool suite_changes(Context *c, SyntaxList suite, Name name); // by assignment, or as a counter
Sequence sequence_below(Context *c, const Expr *count);
Sequence script_sequence(ScriptReader *r, const Syntax *at, Object iterable);
Object sequence_item(ScriptReader *r, const Syntax *at, const Sequence *s, Object position);
bool script_read_sequence(ScriptReader *r, const Syntax *call, Object *sequence);
typedef void Iteration(ScriptReader *r, Object item, void *data);
// Writes the loop, or unrolls it. `at` is the `for` whose suite the iteration reads, if it has one.
void script_loop(ScriptReader *r, const Syntax *at, const Sequence *sequence, const char *wish,
                 Iteration *iteration, void *data);
const char *script_counter_name(const Syntax *clause, const Sequence *sequence);
void script_read_for_loop(ScriptReader *r, const Syntax *s);
void script_read_while(ScriptReader *r, const Syntax *s);

// kind.c
bool is_script_decorator(const Syntax *decorator);

// race.c
// The body of a concurrent loop, with the checks that keep its iterations apart.
StmtList script_prevent_races(ScriptReader *r, const Syntax *at, const Loop *loop);

// call.c, signature.c and declared.c
Object script_read_call(ScriptReader *r, const Syntax *call, Wish wish);
Frame *frame_enter(ScriptReader *r, const Syntax *function, const Frame *outer);
void frame_leave(ScriptReader *r);
typedef struct Actual {
  Name keyword;
  const Syntax *at;
  Object value;
} Actual;

typedef LIST(Actual) ActualList;
ActualList script_read_actuals(ScriptReader *r, const Syntax *call);
Object script_inline(ScriptReader *r, const Syntax *at, Closure function, ActualList actuals);
// Binds the parameters of the frame's function, and gives the tensors of its `output(...)` ones.
ObjectList script_bind_parameters(ScriptReader *r, const Syntax *at, ActualList actuals);
bool annotated_as_output(const Syntax *parameter);
// The annotation, without `output(...)` or its like around it; or NULL.
const Syntax *annotated_type(Context *c, const Syntax *parameter);
SymbolList script_declared_sizes(Context *c, const Syntax *def, Names *names); // by `@size`
// The extents in `float32[n, 64]`, over the symbols of the call.
ExprList script_evaluate_shape(Context *c, const Syntax *type, ScriptCall call);
const Syntax *globals_find(SyntaxList globals, Name name); // a `def` or an assignment; or NULL

// builtin.c, reduce.c, tensor.c and operator.c. Each `bool` says whether the call is one of theirs.
bool script_read_builtin(ScriptReader *r, const Syntax *call, Wish wish, Object *result);
Object script_read_reduction(ScriptReader *r, const Syntax *call, ExprKind combiner);
Object script_read_comprehension(ScriptReader *r, const Syntax *generator);
Object script_read_allocation(ScriptReader *r, const Syntax *call, Wish wish);
Object script_read_compute(ScriptReader *r, const Syntax *call, Wish wish);
ExprList script_shape(ScriptReader *r, const Syntax *at, Object extents);
void script_check_sized(ScriptReader *r, const Syntax *at, ExprList shape); // of a view
Object script_zeros(ScriptReader *r, const Syntax *at, const char *wish, Buffer draft);
// A new tensor that holds what the formula gives for the indices of each element.
typedef Object Formula(ScriptReader *r, ObjectList indices, void *data);
Object script_fill(ScriptReader *r, const Syntax *at, const char *wish, ExprList shape,
                   Formula *formula, void *data);
// A new tensor with the elements of a tensor, or with a number or a list of numbers as `type`.
Object script_copy(ScriptReader *r, const Syntax *at, Object o, DType type);
Object script_apply_operator(ScriptReader *r, const Syntax *at, const char *name,
                             ActualList actuals, Wish wish);

// exchange.c
Object script_input(ScriptReader *r, Argument tensor, const char *wish);
Object script_object_of(ScriptReader *r, Argument argument, const char *wish);
// A tensor has the position -1 unless it is a whole input.
Argument script_argument_of(ScriptReader *r, const Syntax *at, Object o);
// Refuses what the run alone can tell; and inputs and functions too, unless they may `pass`.
void script_check_known(ScriptReader *r, Argument argument, bool pass);

// whole.c. What gives a number for numbers gives a tensor where an operand is a whole tensor.
typedef Object Elementwise(ScriptReader *r, const Object *numbers, const void *data);
Object script_map(ScriptReader *r, const Syntax *at, ObjectList operands, Elementwise *function,
                  const void *data, Wish wish);
Object script_multiply(ScriptReader *r, const Syntax *s, Object a, Object b, Wish wish); // `a @ b`
// `sum(x, axis=, keepdims=)` and its like: whether the callee is one, and a call with `x` read or
// not.
bool script_reduces_axes(const Syntax *call);
Object script_reduce_axes(ScriptReader *r, const Syntax *call, Object x, Wish wish);
Object script_read_axes_reduction(ScriptReader *r, const Syntax *call, Wish wish);
Object script_cast(ScriptReader *r, const Syntax *at, Object o, DType type, Wish wish);

// tidy.c: drops the lets and cells that nothing reads.
StmtList script_tidy(Context *c, StmtList body, BufferList tensors);

#endif
