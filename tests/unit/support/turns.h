// Runs a device kernel's launches in the interpreter. The threads of a block take turns, each going
// all the way to its next barrier, so one that lacks a barrier sees stale values in one of the two
// orders. An assertion fails if the threads stop at different barriers.
#ifndef TENON_TESTS_SUPPORT_TURNS_H
#define TENON_TESTS_SUPPORT_TURNS_H

#include "ir/kernel.h"

// A sequential kernel that does so, for one that `lower-threads` has seen.
const Kernel *kernel_taking_turns(Context *c, const Kernel *kernel, bool backwards);

#endif
