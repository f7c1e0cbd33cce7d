// The passes that take a model to its host function, in order.
#ifndef TENON_DRIVER_PIPELINE_H
#define TENON_DRIVER_PIPELINE_H

#include "pass/pass.h"

// The pass of this name, or NULL.
const Pass *pipeline_find(const char *name);
StringList pipeline_names(Context *c); // each once

// Runs the passes from `first` through `last`, as far as the level asks for them. NULL stands for
// either end, but a dump resumes where it was made.
// Of a pass that runs twice, `first` names the first run and `last` the last.
const Module *pipeline_run(const PassContext *context, const Module *module, const char *first,
                           const char *last);

#endif
