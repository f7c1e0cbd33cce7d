// What lower-graphs leaves of a graph, taken apart for whoever builds an artifact around it.
#ifndef TENON_LOWER_PROGRAM_H
#define TENON_LOWER_PROGRAM_H

#include "lower/weights.h"

typedef struct Program {
  const Graph *graph; // the signature
  // Takes the inputs, the weights if there are any, the outputs, and the workspace if there is one.
  // The weights and the workspace come once for each side that uses them.
  const Kernel *entry;
  const Kernel *guard; // takes sizes only, and is the first thing that the entry calls; or NULL
  const Expr *workspace_bytes, *device_workspace_bytes;
  WeightList weights;
  int64_t weight_bytes;
  KernelList kernels;   // all that run at run time, callees first
  SymbolList read;      // the sizes that those take from data
  StringList externals; // the functions that those call, each once
  StringList libraries; // of the built-in ones, which are not among them
} Program;

// The call of a host function that a lowered graph is, apart from receiving the outputs that it has
// allocated; or NULL.
const Binding *program_call(const Graph *graph);
// Of the module's entry.
Program program_of(Context *c, const Module *module);
// Where the entry wants an input or an output, counting through both in that order.
Side program_port_side(const Program *program, int port);
// Of the inputs and outputs that it wants on the device.
const Expr *program_device_port_bytes(Context *c, const Program *program);
// Whether a run only launches and copies within the device, in a way that no data decides.
bool program_is_replayable(Context *c, const Program *program);
// The calls of compute kernels that one kernel makes itself.
StmtList program_calls(Context *c, const Kernel *kernel);

typedef struct Work {
  const Expr *operations; // an `if` counts as its costlier branch, unless the sizes decide it
  bool per_iteration;     // the data decides how often some loop runs, so it counts once
} Work;

Work program_work(Context *c, const Program *program);

#endif
