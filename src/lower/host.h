// Building a host function: what lower_graphs.c and the files that it calls share.
#ifndef TENON_LOWER_HOST_H
#define TENON_LOWER_HOST_H

#include "lower/workspace.h"

typedef enum HostStepKind {
  STEP_CALLS,
  STEP_ASSERTS,  // what follows may rely on it
  STEP_DECLARES, // starts with an allocation, and binds names for the rest of the function
} HostStepKind;

typedef struct HostStep {
  HostStepKind kind;
  StmtList body;
  SymbolList symbols; // in scope before it
} HostStep;

typedef LIST(HostStep) HostStepList;

// The host function of a graph function or of a region. It takes the graph's parameters, the
// weights if there are any, its outputs, and the workspace if there is one. Where there is
// a device, the weights and the workspace may each come twice, the host's first.
//
// For an output of a late size, the entry takes a slot for the address of its block. After all the
// outputs it then takes the extents of each of those, to be filled in.
typedef struct Host {
  Builder *b;
  const Graph *graph;
  SymbolList symbols; // the graph's, then `workers`, then those that have been read
  Weights *weights;
  const Sides *sides;
  const Workspace *workspaces; // of each side
  Late late;

  Namer names;
  ParameterList parameters;
  Map buffers; // the parameter that holds each input, and each output's storage
  const Buffer *weights_buffers[SIDES], *workspace_buffers[SIDES];
  Map slots;     // for the storage of each output of a late size
  Map blocks;    // the allocated memory of each storage that has some by now
  Map last_uses; // of the temporary storages of a late size
  HostStepList steps;
} Host;

// `side` says which copy of a constant is meant. Any other value has only one.
const Expr *host_address(Host *host, const Value *value, Side side);
ExprList host_addresses(Host *host, ValueList values); // of no constants
const Stmt *host_call(Host *host, const Kernel *kernel, ExprList addresses, Site site);
// The host function of a region of this graph, and a call of it.
const Kernel *host_of_region(const Host *host, const Graph *region, const char *suffix);
const Stmt *host_call_region(Host *host, const Kernel *region, ExprList inputs, ExprList outputs);

// outline.c
void host_add_step(Host *host, StmtList body, HostStepKind kind);
StmtList host_body(Host *host); // of all the steps
const Kernel *host_function(Host *host, const char *suffix, ParameterList parameters, StmtList body,
                            SymbolList symbols);

// lower_late.c. These add steps.
void host_read(Host *host, const Binding *read);
void host_guard_tests(Host *host, const Binding *binding); // against overflow in its condition
const Buffer *host_allocate(Host *host, const char *name, const Expr *bytes, Side side, Site site);
void host_release(Host *host, const Buffer *block);
// Once the parameters are declared; and then before and after each binding.
void host_plan_blocks(Host *host);
void host_allocate_blocks(Host *host, const Binding *binding);
void host_release_blocks(Host *host, const Binding *binding);
void host_store_shape(Host *host, const Buffer *extents, const Type *type);
// Adds the value that stands for an output of a late size, after the call of the entry.
const Value *host_receive(Host *host, const Value *old, const Value *slot, const Value *extents);

// lower_control.c
StmtList host_branch(Host *host, const Binding *branch);
StmtList host_loop(Host *host, const Binding *loop);

#endif
