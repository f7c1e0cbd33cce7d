// One run of a graph in the interpreter: what interpret_graph.c and interpret_function.c share.
#ifndef TENON_IR_INTERPRET_RUN_H
#define TENON_IR_INTERPRET_RUN_H

#include "ir/interpret_machine.h"

// The values of a function's symbols, which its regions share.
typedef struct Symbols {
  Planner planner;
  Map formulas;
} Symbols;

// The memory of a value that owns some. A tuple's holds its tensors row-major, end to end.
typedef struct Storage {
  char *data, *owned;
  int last_use; // a position in the order
} Storage;

typedef struct Run {
  Machine *m;
  Symbols *symbols;
  Map storages, visited;
  BindingList order;
  Map inner; // the run of each call and region, which is ordered once however often it runs
} Run;

// Without `symbols` it has its own.
Run *run_create(Machine *m, Symbols *symbols);
void run_set_symbol(Run *run, const Expr *variable, int64_t size);
int64_t run_size(Run *run, const Expr *e);
Storage *run_storage(Run *run, const Value *value);
void run_allocate(Run *run, const Value *value);
char *run_address(Run *run, const Value *value); // of the first element

// A value as row-major bytes. `run_load` returns their end; `run_store` allocates the value.
int64_t run_bytes(Run *run, const Type *type);
char *run_load(Run *run, const Value *value, char *destination);
const char *run_store(Run *run, const Value *value, const char *source);

// Puts `bindings`, and all that they and `wanted` depend on, in order.
void run_arrange(Run *run, BindingList bindings, ValueList wanted);
// Runs that order, and frees each value but for the wanted ones after its last use.
void run_execute(Run *run);
void run_release(Run *run, const Value *value);

void run_call(Run *run, const Binding *call);
void run_branch(Run *run, const Binding *branch);
void run_loop(Run *run, const Binding *loop);

#endif
