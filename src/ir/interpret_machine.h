// The inside of the interpreter. A kernel is first planned: names become pointers, expressions
// become formulas, and statements become steps. A step then runs for a row of iterations at once.
//
//   interpret_plan.c   statements to steps      interpret.c        runs steps and calls
//   interpret_rows.c   formulas and accesses    interpret_nest.c   picks the loop that is the row
//   interpret_copy.c   nests that only copy     interpret_graph.c  graphs and constants
//   interpret_builtin.c  built-in functions
#ifndef TENON_IR_INTERPRET_MACHINE_H
#define TENON_IR_INTERPRET_MACHINE_H

#include "ir/copy.h"
#include "ir/interpret.h"

enum { ROW_SIZE = 256, MAX_NEST_DEPTH = MAX_COPY_AXES };

typedef struct Machine {
  Context *c;
  struct HeapBlock *heap;
  Map plans;

  int width;          // iterations in the current row; 1 wherever there are vectors
  const bool *active; // those of them that the guards so far let through; NULL for all
  const Kernel *kernel;
  bool breaking; // between a `break` and the end of its loop

  bool faulted; // the first check to fail, until the caller words it
  int64_t fault_check, fault_value;

  StringList origins;           // of the call that is running
  struct TenonContext *context; // for built-in functions, once one is called
} Machine;

// Runs `action` on a new machine, and frees the machine's heap even if that fails.
void machine_run(Context *c, void (*action)(Machine *, void *), void *data);
void *machine_allocate(Machine *m, int64_t bytes);
void machine_free(Machine *m, void *memory);
// Fills memory with what reads as NaN in every float type.
void memory_poison(void *memory, int64_t bytes);

// A value for each iteration of the row, or for each lane of a vector. Without `items` it is
// first, first + step, and so on; only an index has a step.
typedef struct Row {
  const Scalar *items;
  Scalar first;
  int64_t step;
} Row;

static inline bool row_is_uniform(Row row) { return !row.items && !row.step; }

static inline Scalar row_at(Row row, int i) {
  if (row.items) return row.items[i];
  return (Scalar){.integer = (int64_t)((uint64_t)row.first.integer + (uint64_t)row.step * i)};
}

typedef struct Node Node;
typedef LIST(Node *) NodeList;

// Nodes in the order of evaluation. `result` may also be a constant or a variable.
typedef struct Formula {
  NodeList nodes;
  Node *result;
} Formula;

typedef LIST(const Formula *) FormulaList;

// A buffer, as it lies in memory now.
typedef struct Tensor {
  const Buffer *buffer;
  FormulaList shape_formulas, stride_formulas;
  int64_t *shape, *strides;
  char *data;
  int64_t low, high; // the bytes that it covers, counted from `data`
  bool aliases;      // lies in another buffer of the same kernel
  char *owned;
  int64_t owned_bytes;
} Tensor;

typedef LIST(Tensor *) TensorList;

struct Node {
  const Expr *e;
  const Formula *owner;
  NodeList operands; // of a LOAD, its indices; of a PARTIAL, those and then `active`
  Tensor *tensor;
  const Formula *then, *otherwise; // of a CONDITIONAL

  Row row;
  Scalar *space; // for `row.items`, or for the first `spread` elements of a row without items
  int spread;
};

// What the names in scope stand for.
typedef struct Planner {
  Machine *m;
  Map variables, tensors, nodes;
  Map initialised;  // blocks whose init has been placed before a loop
  bool needs_order; // has met something that cannot run a row of iterations at a time
} Planner;

Node *plan_variable(Planner *p, const Expr *variable);
Tensor *plan_tensor(Planner *p, const Buffer *buffer);
const Formula *plan_formula(Planner *p, const Expr *e);
// Its result is the access of a store: the formula evaluates the indices and reads nothing.
const Formula *plan_target(Planner *p, const Expr *target);

void node_set(Node *node, int64_t first, int64_t step);
Node *formula_run(Machine *m, const Formula *formula);
int64_t formula_integer(Machine *m, const Formula *formula);
// Marks the active iterations at which `condition` is `wanted`, and says whether there are any.
bool rows_select(const Machine *m, Row condition, bool wanted, bool *chosen);
void rows_store(Machine *m, Node *target, Node *value);
// target = kind(target, value), one iteration after another.
void rows_update(Machine *m, Node *target, ExprKind kind, Node *value);
void tensor_check_index(Machine *m, const Tensor *tensor, int axis, int64_t index);

typedef struct Step Step;
typedef LIST(const Step *) StepList;

typedef struct Level {
  Node *variable;
  const Formula *extent;
  bool movable; // may run innermost
} Level;

// Loops directly inside each other, whose extents do not depend on each other.
typedef struct Nest {
  LIST(Level) levels;
  StepList body;
  bool by_rows;
  FormulaList probes; // offsets of elements that iterations must not share, to run together
  TensorList written, touched;
  const struct CopyPlan *copy; // if the body only copies, or only sums products
} Nest;

typedef struct Address {
  const Tensor *tensor;
  const Formula *offset;
} Address;

typedef struct Wording {
  const char *text;
  FormulaList values;
} Wording;

typedef LIST(Wording) WordingList;

typedef enum StepKind {
  STEP_NEST,
  STEP_LET,
  STEP_STORE,
  STEP_UPDATE,
  STEP_ALLOCATE,
  STEP_HAND_OVER,
  STEP_IF,
  STEP_WHILE,
  STEP_BREAK,
  STEP_ASSERT,
  STEP_CALL,
  STEP_BUILTIN,
} StepKind;

typedef struct BuiltinCall BuiltinCall;

struct Step {
  StepKind kind;
  union {
    const Nest *nest;
    const Formula *let;
    const BuiltinCall *builtin;
    struct {
      const Formula *target, *value;
      ExprKind combiner; // of an update
    } store;
    struct {
      Tensor *tensor;
      Address address; // its tensor is NULL for fresh memory
    } allocate;        // also of a hand-over, whose address is the slot
    struct {
      const Formula *condition;
      StepList then, otherwise;
    } branch; // also of a `while`, whose body is `then`
    struct {
      const Formula *condition;
      Wording wording;
    } assertion;
    struct {
      const Kernel *kernel;
      LIST(Address) addresses;
      FormulaList sizes;
      WordingList faults;
      StringList origins;
    } call;
  };
};

typedef struct Plan {
  const Kernel *kernel;
  NodeList sizes;
  TensorList parameters;
  StepList body;
} Plan;

const Plan *plan_kernel(Machine *m, const Kernel *kernel);
Wording plan_wording(Planner *p, Message message);
WordingList plan_faults(Planner *p, MessageList faults);
// The `stmt_term` of a scalar store, or NULL.
const Expr *store_update(const Stmt *store);

void steps_run(Machine *m, StepList steps);
// `memory` is as for `interpret_kernel`. The plan's sizes must have been set.
void plan_run(Machine *m, const Plan *plan, MemoryList memory);
_Noreturn void wording_fail(Machine *m, Wording wording);
// Fails if a check has, in the words of `faults` if there are any.
void machine_report(Machine *m, WordingList faults);

// The call of a built-in function that is the body of `plan`, whose parameters exist.
const BuiltinCall *builtin_plan(Context *c, const Plan *plan);
void builtin_run(Machine *m, const BuiltinCall *call);
struct TenonContext *machine_context(Machine *m);

// Decides how the planned `nest`, whose innermost loop has `body`, may run.
void nest_analyse(Planner *p, Nest *nest, StmtList body);
void nest_run(Machine *m, const Nest *nest);

// NULL unless `block` only copies or fills, at addresses that are affine in `variables`.
const struct CopyPlan *copy_plan(Planner *p, ExprList variables, const Block *block);
const struct CopyPlan *products_plan(Planner *p, ExprList variables, const Block *block);
void copy_run(Machine *m, const Nest *nest, const int64_t *extents);

#endif
