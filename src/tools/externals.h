// Gives a model's external functions to the tools that run it.
#ifndef TENON_TOOLS_EXTERNALS_H
#define TENON_TOOLS_EXTERNALS_H

#include "base/text.h"
#include "tenon/runtime.h"

// Registers each function that the model calls, until the context ends. "blas.linear" is the packed
// function `blas_linear` of the first of these shared libraries that has one.
void externals_register(Context *c, const TenonModule *module, StringList libraries);

#endif
