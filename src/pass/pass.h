// Every stage of the compiler is a pass from a module to a module. This is one pass and what it
// sees; pass/manager.h decides which passes run, and in what order.
#ifndef TENON_PASS_PASS_H
#define TENON_PASS_PASS_H

#include "ir/builder.h"
#include "pass/choices.h"
#include "pass/config.h"
#include "target/target.h"

typedef struct Pass Pass;
typedef struct PassContext PassContext;
typedef LIST(const Pass *) PassList;

// Watches the passes run. Every function is optional, and may fail.
typedef struct Instrument {
  // Around a whole run. Whatever was entered is left, last first, even if the run fails.
  void (*enter)(const PassContext *context, const Module *module, void *data);
  void (*exit)(const PassContext *context, void *data);
  // Not asked about a pass that is essential, required, or needed by another.
  bool (*should_run)(const PassContext *context, const Pass *pass, const Module *module,
                     void *data);
  // The `after`s are called last first too, so the last instrument is the nearest to the pass.
  void (*before)(const PassContext *context, const Pass *pass, const Module *module, void *data);
  void (*after)(const PassContext *context, const Pass *pass, const Module *module, void *data);
  void *data;
} Instrument;

typedef LIST(Instrument) InstrumentList;

struct PassContext {
  Context *c;
  const Target *target;
  int level;                   // of optimisation, 0 to 3
  PassList required, disabled; // whatever the level says
  Config config;
  InstrumentList instruments;
  struct Weights *weights;       // shared with the other modules of the same artifact; or NULL
  struct Precedents *precedents; // of the artifact's earlier entries; or NULL
  const struct ScheduleFile *schedules; // the user's traces that wait for their kernels; or NULL
  const struct Pins *pins;              // where the user wants some of the nodes to run; or NULL
  Choices *choices;                     // or NULL, for the defaults
  bool resumed;                         // from a dump, which may be edited or have skipped passes
  const Pass *pass;                     // the one that is running
};

enum { MAX_PASS_KEYS = 4 };

struct Pass {
  const char *name;
  int level;           // the lowest at which the pipeline runs it
  const char *summary; // one line, for --list-passes
  // Lowering cannot do without it. So it cannot be disabled, and every later pass needs it.
  bool essential;
  const char *needs; // other passes that must have run, as "a,b"; or NULL
  // With this, it may run any number of times, in any order, until the pass of that name has run.
  // Without, it runs only at its places in the pipeline.
  const char *until;
  const ConfigKey *keys[MAX_PASS_KEYS]; // those that it reads
  // Names something in the module that only this pass can remove, or gives NULL. Optional.
  const char *(*find_work)(Context *c, const Module *module);

  // It has one of these four.
  const Module *(*on_module)(const PassContext *context, const Module *module);
  // Gives the rewriter that is then shown each graph function.
  Rewriter (*on_graphs)(const PassContext *context);
  // Sees each kernel that runs at run time, and keeps its inputs and outputs.
  const Kernel *(*on_kernel)(const PassContext *context, const Kernel *kernel);
  const Pass *const *steps; // of a sequence, up to a NULL
};

// The passes of a sequence, however deep; or else the pass alone.
PassList pass_leaves(Context *c, const Pass *pass);
// What a kernel is compiled for. A pass on kernels finds that as its context's target.
const Target *pass_kernel_target(const PassContext *context, const Kernel *kernel);
// Whether the context asks for it: by its level, or by name.
bool pass_is_enabled(const PassContext *context, const Pass *pass);
// Does the pass's work, with no regard to levels, prerequisites or instruments.
const Module *pass_run(const PassContext *context, const Pass *pass, const Module *module);

#endif
