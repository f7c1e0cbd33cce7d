// A kernel is a function with loops over elements.
#ifndef TENON_IR_KERNEL_H
#define TENON_IR_KERNEL_H

#include "ir/stmt.h"

// A size that is known only at run time.
typedef struct Symbol {
  const Expr *variable; // an index, whose name has no dot
  int64_t low, high;    // inclusive; 0 and INT64_MAX unless narrowed
  const char *label;    // the model's name for it, or NULL
} Symbol;

typedef LIST(Symbol) SymbolList;

// What a message calls it.
static inline const char *symbol_label(Symbol symbol) {
  return symbol.label ? symbol.label : symbol.variable->name;
}

// Whether `value` lies in the symbol's range; and that range, as "at least 1" or "from 1 to 512".
const Expr *symbol_admits(Context *c, Symbol symbol, const Expr *value);
const char *symbol_range_words(Context *c, Symbol symbol);

typedef enum Role {
  ROLE_INPUT,
  ROLE_CONSTANT, // an input known at compile time, so that work on it alone can be hoisted
  ROLE_OUTPUT,   // shares no element with another parameter
  ROLE_SCRATCH,  // bytes of workspace, aligned to 64; its extent may use the size `workers`
} Role;

typedef struct Parameter {
  const Buffer *buffer;
  Role role;
} Parameter;

typedef LIST(Parameter) ParameterList;

typedef enum KernelKind {
  KERNEL_COMPUTE,
  KERNEL_HOST, // asserts and calls: what a graph is lowered to
} KernelKind;

typedef struct Kernel {
  Name name;
  KernelKind kind;
  ParameterList parameters; // inputs and constants, then outputs, then a scratch for each side
  SymbolList sizes;         // every variable that the kernel does not bind itself
  StmtList body;
  const char *trace; // schedule steps still to be applied, a line each; or NULL
  const Expr *work;  // arithmetic operations of one call, as defined; NULL until it is scheduled
  const struct External *external; // the function that does its work, see ir/external.h; or NULL
  // Its parameters lie in the memory of the target's device, and its nests are launched there.
  bool on_device;
  bool is_narrow; // every index that its launches compute fits an int32
  Name on_host;   // why it is not, where there is a device; or NULL
} Kernel;

typedef LIST(const Kernel *) KernelList;

typedef enum Side { SIDE_HOST, SIDE_DEVICE } Side;
enum { SIDES = 2 };

// In whose memory the parameter at that position lies.
static inline Side kernel_side(const Kernel *kernel, int position) {
  bool marked = kernel->parameters.items[position].buffer->scope == SCOPE_DEVICE;
  return kernel->on_device || marked ? SIDE_DEVICE : SIDE_HOST;
}

// A transfer copies its input to its output. Both are flat, and one at least has the scope
// "device". The driver does the work; the body says the same to the interpreter.
static inline bool kernel_is_transfer(const Kernel *kernel) {
  if (kernel->kind != KERNEL_COMPUTE || kernel->on_device || kernel->parameters.count != 2)
    return false;
  return kernel_side(kernel, 0) == SIDE_DEVICE || kernel_side(kernel, 1) == SIDE_DEVICE;
}

// Whether code is generated from its body, so that passes on kernels see it.
static inline bool kernel_is_generated(const Kernel *kernel) {
  return !kernel->external && !kernel_is_transfer(kernel);
}

// The size that counts the threads of a run. No model's symbol has its name.
Symbol symbol_workers(Context *c);
const Facts *symbols_facts(Context *c, SymbolList symbols);
const Facts *facts_of_symbols(Context *c, const Facts *facts, SymbolList symbols); // adds those
ExprList symbols_variables(Context *c, SymbolList symbols);

const Kernel *kernel_with_body(Context *c, const Kernel *kernel, StmtList body);
// Fills in `sizes` with those of `symbols` that the draft uses.
const Kernel *kernel_close(Context *c, Kernel draft, SymbolList symbols);
BufferList kernel_inputs(Context *c, const Kernel *kernel); // constants too
BufferList kernel_outputs(Context *c, const Kernel *kernel);
const Parameter *kernel_parameter(const Kernel *kernel, const Buffer *buffer); // or NULL
// A namer that has taken every name in the kernel.
Namer kernel_namer(Context *c, const Kernel *kernel);
// The kernel as a part of another: it reads `inputs` in place of its own, its checks are numbered
// from `first_check`, and its outputs and all that it binds take their names from `namer`.
const Kernel *kernel_inline(Context *c, const Kernel *kernel, BufferList inputs, Namer *namer,
                            int first_check);
// Counts the arithmetic of its blocks; a multiply-add is two.
const Expr *kernel_work(Context *c, const Kernel *kernel);

// Structural, and blind to the kernels' own names.
uint64_t kernel_hash(const Kernel *kernel);
bool kernel_equal(const Kernel *a, const Kernel *b);

// The plain loop nest of a block whose axes have no bindings yet: the loop of axis `i` in block `y`
// is `y.i`, and the loops are in the order of the axes. A reduction axis has its loop even when its
// extent is 1.
const Stmt *block_nest(Context *c, Block block);

#endif
