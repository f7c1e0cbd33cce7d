// What the files behind tenon/compiler.h share.
#ifndef TENON_DRIVER_API_API_H
#define TENON_DRIVER_API_API_H

#include "base/system.h"
#include "driver/job.h"

struct TenonCompiler {
  Context *c; // owns the options, the user's passes and the latest error
  Options options;
  Listener listener;
  HeldFileList files;
  const char *error;
};

// Makes the message the compiler's latest error.
TenonStatus api_report(TenonCompiler *compiler, ErrorKind kind, const char *message);
// Every way in: `attempt`, in the "C" locale.
bool api_attempt(Context *c, void (*action)(Context *, void *), void *data);
// The same, which turns a failure into a status.
TenonStatus api_guard(TenonCompiler *compiler, Context *c, void (*action)(Context *, void *),
                      void *data);
// With the options as they are now, whatever a callback sets later.
Job api_job(Context *c, const TenonCompiler *compiler, const char *model);
// Fails if a string that must be given is NULL.
const char *api_string(Context *c, const char *string, const char *what);

// memory.c

TenonStatus api_hold(TenonCompiler *compiler, HeldFile file);

// user_pass.c

// The pass that calls `given`; `pass` has all but its function.
const Pass *user_pass(Context *c, const TenonCompiler *compiler, Pass pass, TenonPass given);
Instrument user_instrument(Context *c, const TenonCompiler *compiler, TenonInstrument given);

#endif
