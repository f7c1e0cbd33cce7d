// Teams of threads that share a row's sums, for the rules in rows.c.
#ifndef TENON_SCHEDULE_GPU_SUMS_H
#define TENON_SCHEDULE_GPU_SUMS_H

#include "schedule/gpu/rules.h"

// A thread does a row of so few elements alone.
enum { SHORT_ROW = 16 };
// One block takes about as long over so many elements as a launch does.
enum { LONG_WORK = 1 << 15 };

bool is_commutative(Context *c, const Block *block);
// The loops that a team shares: a reduction's sums, and all of a map's.
NameList shared_loops(Schedule *s, Name name, Name at);
int64_t typical_count(Schedule *s, NameList loops);
// Makes one launch of blocks that lie inside the `rows`, which are the outermost loops.
void launch_rows(Schedule *s, BlockList blocks, NameList rows, bool side_by_side);
// Whether the results, and not the terms of one sum, are neighbours in memory.
bool lies_side_by_side(Schedule *s, const Block *block);
// Into how many parts the block's sums should fall; 1 if they had better stay whole. A length
// without a bound may be any, which matters to a lone sum whose rows cannot become many.
int64_t part_count(Schedule *s, const Block *block);
// Launches the sums of the parts, and leaves the block to add those. Equal parts need no test.
void sum_in_parts(Schedule *s, Name block, int64_t count);
// Makes a launch of one block in plain loops; or two, if it may split its sums.
void launch_alone(Schedule *s, const Block *block, bool may_split);

#endif
