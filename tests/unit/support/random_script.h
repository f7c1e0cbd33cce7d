// Draws scripts for tests of schedules: pipelines of maps, stencils, windows, products, row
// reductions, recurrences and imperfect nests, at odd, even and symbolic sizes.
#ifndef TENON_TESTS_SUPPORT_RANDOM_SCRIPT_H
#define TENON_TESTS_SUPPORT_RANDOM_SCRIPT_H

#include "support/test.h"

// The text of one function. Its symbolic sizes, if any, are `m` and `n`.
const char *random_script(Context *c, Random *random);

#endif
