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
bool gpu_rule_columns(Schedule *s, const Stage *stage); // a window whose sums are few and long
void gpu_rule_window(Schedule *s, const Stage *stage);
void gpu_rule_rows(Schedule *s, const Stage *stage); // of which some block reduces
void gpu_rule_map(Schedule *s, Name name);
// The same for a whole kernel whose last stage has an online softmax.
bool gpu_rule_attention(Schedule *s, StageList stages);

// plain.c: the schedule that every kernel can have.

// Makes a launch of each of these nests that has none yet.
void gpu_launch_nests(Schedule *s, StmtList nests);
// Makes a launch of a block in plain loops, with a thread for each element.
void gpu_launch_block(Schedule *s, Name name);
// Makes a launch of each plain nest that only fills an output.
void gpu_launch_fills(Schedule *s);
// Gives a thread to each iteration of these outermost loops, and returns the loop over the threads.
Name gpu_launch_loops(Schedule *s, NameList loops);

// teams.c: sizes and steps that the rules share.

// The threads of a block, unless a rule has a reason for another number.
int64_t gpu_block_threads(const Schedule *s);
// So many threads hide the latency of memory on every processor.
int64_t gpu_busy_threads(const Schedule *s);
// How many iterations the loops have at small sizes, for which parallelism is the hardest to find.
int64_t modest_count(Schedule *s, NameList loops);
// The block's spatial or summed loops inside `at`, outermost first as `lead` has them.
NameList loops_by_stride(Schedule *s, Name block, Name at, const Expr *lead, bool summed);
// The lanes of the vectors that the block can move along a loop, without a tail or a gather.
int64_t whole_lanes(Schedule *s, Name block, Name loop);

// The threads that work on something together, along one axis of their block.
typedef struct Team {
  Choice threads;
  const char *axis;
  int64_t lanes;
} Team;

// Deals the iterations of nested loops to a team, a vector at a time, so that neighbours touch
// neighbouring memory.
void team_deal(Schedule *s, Team team, NameList loops);
void bind_loop(Schedule *s, Name loop, const char *axis);
Halves split_by_choice(Schedule *s, Name loop, Choice factor);
Choice fixed_choice(Context *c, int64_t value);

#endif
