// The default rules for GPUs. Like those for CPUs, they know four kinds of block and no operator,
// and work only by taking steps.
#ifndef TENON_SCHEDULE_GPU_RULES_H
#define TENON_SCHEDULE_GPU_RULES_H

#include "schedule/rules.h"

// Schedules a kernel of plain nests, whose maps are inlined already.
void gpu_rules(Schedule *s);

// Each rule makes launches of a stage's blocks, which are still in their plain loops. One that
// returns false has taken no step, and leaves the stage to the next.
bool gpu_rule_contraction(Schedule *s, const Stage *stage);

// plain.c: the schedule that every kernel can have.

// Makes a launch of each nest that has none yet and that the user has not scheduled.
void gpu_launch_nests(Schedule *s);
// Makes a launch of a block in plain loops, with a thread for each element.
void gpu_launch_block(Schedule *s, Name block);
// Gives a thread to each iteration of these outermost loops, and returns the loop over the threads.
Name gpu_spread_loops(Schedule *s, NameList loops);

#endif
