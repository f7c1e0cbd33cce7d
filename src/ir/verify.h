// Checks that a module keeps the rules that the headers of ir/ state, and fails with `blame` if
// not.
#ifndef TENON_IR_VERIFY_H
#define TENON_IR_VERIFY_H

#include "ir/graph.h"

void verify_kernel(Context *c, const Kernel *kernel, ErrorKind blame);
void verify_module(Context *c, const Module *module, ErrorKind blame);

#endif
