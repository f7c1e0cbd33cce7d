// Building a host function: what lower_graphs.c and lower_control.c share.
#ifndef TENON_LOWER_HOST_H
#define TENON_LOWER_HOST_H

#include "lower/workspace.h"

// The host function of a graph function or of a region. It takes the graph's parameters, the
// weights if there are any, its outputs, and the workspace if there is one. Where there is
// a device, the weights and the workspace may each come twice, the host's first.
typedef struct Host {
  Builder *b;
  const Graph *graph;
  SymbolList symbols; // the graph's, then `workers`
  Weights *weights;
  const Sides *sides;
  const Workspace *workspaces; // of each side

  Namer names;
  ParameterList parameters;
  Map buffers; // the parameter that holds each input, and each output's storage
  const Buffer *weights_buffers[SIDES], *workspace_buffers[SIDES];
} Host;

// `side` says which copy of a constant is meant. Any other value has only one.
const Expr *host_address(Host *host, const Value *value, Side side);
ExprList host_addresses(Host *host, ValueList values); // of no constants
const Stmt *host_call(Host *host, const Kernel *kernel, ExprList addresses, Site site);
// The host function of a region of this graph, and a call of it.
const Kernel *host_of_region(const Host *host, const Graph *region, const char *suffix);
const Stmt *host_call_region(Host *host, const Kernel *region, ExprList inputs, ExprList outputs);

StmtList host_branch(Host *host, const Binding *branch);
StmtList host_loop(Host *host, const Binding *loop);

#endif
