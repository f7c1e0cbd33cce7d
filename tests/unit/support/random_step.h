// Draws schedule steps. Their arguments come from the nest of one block, so that many are legal.
#ifndef TENON_TESTS_SUPPORT_RANDOM_STEP_H
#define TENON_TESTS_SUPPORT_RANDOM_STEP_H

#include "schedule/schedule.h"
#include "support/test.h"

// One or a few lines of a trace, which the schedule may well refuse; or NULL. An `early` one is
// likely to concern the last block, so that the others are still free to move into its loops.
const char *random_step(Schedule *s, Random *random, bool early);
// Likewise a step towards a GPU's schedule, which binds one of a block's loops: the outermost to
// blocks, or any to threads.
const char *random_binding(Schedule *s, Random *random);

#endif
