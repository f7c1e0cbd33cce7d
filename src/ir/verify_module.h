// What verify_graph.c and verify_control.c share.
#ifndef TENON_IR_VERIFY_MODULE_H
#define TENON_IR_VERIFY_MODULE_H

#include "ir/graph.h"
#include "ir/verifier.h"

typedef struct ModuleVerifier {
  Verifier verifier;     // its scope has the symbols of the graph at hand
  Map names;             // of functions and values
  Map functions;         // the kernels and graphs seen so far
  Map constants, locals; // the values defined so far, outside and inside the graph at hand
  Name *culprit;
  const Facts *facts;
} ModuleVerifier;

void verify_definition(ModuleVerifier *m, const Value *value, const Binding *definition);
void verify_bindings(ModuleVerifier *m, const Graph *graph); // and its outputs

void verify_graph_call(const ModuleVerifier *m, const Binding *call);
void verify_tuple(const ModuleVerifier *m, const Binding *tuple);
void verify_item(const ModuleVerifier *m, const Binding *item);
void verify_control(ModuleVerifier *m, const Binding *binding);

void verify_kernel_sides(const Verifier *v, const Kernel *kernel);
void verify_graph_sides(ModuleVerifier *m, const Graph *function);

#endif
