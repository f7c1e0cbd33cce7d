// Every stage of the compiler is a pass from a module to a module.
#ifndef TENON_PASS_PASS_H
#define TENON_PASS_PASS_H

#include "ir/builder.h"
#include "target/target.h"

typedef struct Pass Pass;
typedef struct PassContext PassContext;

// Watches the passes run. Both functions are optional.
typedef struct Instrument {
  void (*before)(const PassContext *context, const Pass *pass, const Module *module, void *data);
  void (*after)(const PassContext *context, const Pass *pass, const Module *module, void *data);
  void *data;
} Instrument;

typedef LIST(Instrument) InstrumentList;

struct PassContext {
  Context *c;
  const Target *target;
  int level; // of optimisation, 0 to 3
  InstrumentList instruments;
  struct Weights *weights; // shared with the other modules of the same artifact; or NULL
  const char *row;         // of the pipeline, while that runs: the pass, with `.2` the second time
};

// A pass has one of the two functions. A kernel pass sees each kernel that runs at run time, and
// keeps its inputs and outputs.
struct Pass {
  const char *name;
  int level; // the lowest at which it runs
  const Module *(*on_module)(const PassContext *context, const Module *module);
  const Kernel *(*on_kernel)(const PassContext *context, const Kernel *kernel);
};

// Runs the pass, between the instruments, if the level asks for it.
const Module *pass_run(const PassContext *context, const Pass *pass, const Module *module);

#endif
