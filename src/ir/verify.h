// Checks that a module keeps the rules that the headers of ir/ state, and fails with `blame` if
// not.
#ifndef TENON_IR_VERIFY_H
#define TENON_IR_VERIFY_H

#include "ir/graph.h"

void verify_kernel(Context *c, const Kernel *kernel, ErrorKind blame);
void verify_module(Context *c, const Module *module, ErrorKind blame);
// The same; after a failure, `culprit` names the function or the value that was being checked.
void verify_module_naming(Context *c, const Module *module, ErrorKind blame, Name *culprit);

#endif
