// Gives each row a team of threads. A team is a warp or a few, and grows while the rows are too few
// to fill the device. Where the rows lie side by side in memory, as the columns of a matrix do, the
// teams run along "threadIdx.y" and the rows along "threadIdx.x". A few long rows are summed in
// parts by many blocks, and a second launch adds the parts.
#include "schedule/gpu/sums.h"

#include "base/integer.h"

enum { WARP = 32 };
// How many vectors of a row one thread has, if the team can grow.
enum { USUAL_ROUNDS = 8 };
// The elements of one part of a long sum.
enum { PART_WORK = LONG_WORK / 4 };

// What the teams of a launch face.
typedef struct Work {
  int64_t rows, length, lanes;
  bool side_by_side;
} Work;

typedef struct Teams {
  Team team;
  Choice rows; // in a block
  const char *row_axis;
} Teams;

static int64_t team_size(Schedule *s, Work work, int64_t least, int64_t most) {
  int64_t size = least, units = integer_ceil_div(work.length, work.lanes);
  while (2 * size <= most) {
    bool fills = units % (2 * size) == 0 || units >= 4 * size;
    if (units <= size * USUAL_ROUNDS && !(fills && work.rows * size < gpu_busy_threads(s))) break;
    size *= 2;
  }
  return size;
}

static Teams form_teams(Schedule *s, Work work) {
  int64_t most = gpu_block_threads(s), size, rows;
  if (work.side_by_side) {
    rows = integer_min(WARP, most);
    while (rows / 2 >= work.rows) rows /= 2;
    size = team_size(s, work, 1, most / rows);
  } else {
    size = team_size(s, work, integer_min(WARP, most), most);
    rows = integer_max(most / 2 / size, 1);
    while (rows > 1 && work.rows / rows < s->target->gpu->processors) rows /= 2;
  }
  Teams teams = {.team = {.lanes = work.lanes}};
  teams.team.threads = CHOOSE(s, "team", size, integer_max(size / 2, 1), 2 * size);
  if (teams.team.threads.value * rows > s->target->gpu->max_threads) rows = (rows + 1) / 2;
  teams.rows = CHOOSE(s, "rows in block", rows, 1, integer_max(rows / 2, 1));
  teams.team.axis = work.side_by_side ? "threadIdx.y" : "threadIdx.x";
  teams.row_axis = work.side_by_side ? "threadIdx.x" : "threadIdx.y";
  return teams;
}

static const Expr *lead_of(Schedule *s, const Block *block) {
  if (!block_reduces(block)) return block_target(block);
  BlockShape shape = block_shape(s->c, s->kernel, block);
  return shape.panel ? shape.panel : block_main_operand(s->c, s->kernel, block);
}

bool is_commutative(Context *c, const Block *block) {
  ExprKind combiner;
  return block_term(c, block, &combiner);
}

NameList shared_loops(Schedule *s, Name name, Name at) {
  const Block *block = schedule_nest(s, name).block;
  bool reduces = block_reduces(block), any_order = !reduces || is_commutative(s->c, block);
  NameList loops = {0};
  FOR_EACH (loop, loops_by_stride(s, name, at, any_order ? lead_of(s, block) : NULL, reduces))
    if (!expr_is(loop_extent(s, loop), 1)) PUSH(s->c, loops, loop);
  return loops;
}

int64_t typical_count(Schedule *s, NameList loops) {
  const Expr *count = expr_index(s->c, 1);
  FOR_EACH (loop, loops) count = expr_mul(s->c, count, loop_extent(s, loop));
  return integer_max(expr_estimate(s->c, count), 1);
}

static Work work_of(Schedule *s, BlockList blocks, NameList rows, bool side_by_side) {
  Work work = {modest_count(s, rows), 1, side_by_side ? 1 : INT64_MAX, side_by_side};
  FOR_EACH (block, blocks) {
    NameList loops = shared_loops(s, block->name, rows.count ? LAST(rows) : NULL);
    if (!loops.count) continue;
    work.length = integer_max(work.length, typical_count(s, loops));
    bool in_vectors = !block_reduces(block) || is_commutative(s->c, block);
    work.lanes = integer_min(work.lanes, in_vectors ? whole_lanes(s, block->name, LAST(loops)) : 1);
  }
  while (work.lanes > 1 && work.length / work.lanes < WARP) work.lanes = (work.lanes + 1) / 2;
  return work;
}

// A selection's ties go by position, so each thread takes one stretch of the row.
static void deal_block(Schedule *s, Team team, Name name, Name at) {
  const Block *block = schedule_nest(s, name).block;
  NameList loops = shared_loops(s, name, at);
  if (!block_reduces(block) || is_commutative(s->c, block)) {
    team_deal(s, team, loops);
    return;
  }
  schedule_step(s, "split(%s, parts=%s)", fuse_loops(s, loops, "element"), team.threads.text);
  bind_loop(s, LAST(s->history.splits).outer, team.axis);
}

void launch_rows(Schedule *s, BlockList blocks, NameList rows, bool side_by_side) {
  Work work = work_of(s, blocks, rows, side_by_side);
  if (work.length <= SHORT_ROW && rows.count) {
    gpu_launch_loops(s, rows);
    return;
  }
  Teams teams = form_teams(s, work);
  Name row = fuse_loops(s, rows, "row");
  if (row && teams.rows.value > 1) {
    Halves halves = split_by_choice(s, row, teams.rows);
    bind_loop(s, halves.outer, "blockIdx.x");
    bind_loop(s, row = halves.inner, teams.row_axis);
  } else if (row) {
    bind_loop(s, row, "blockIdx.x");
  }
  FOR_EACH (block, blocks) deal_block(s, teams.team, block->name, row);
}

bool lies_side_by_side(Schedule *s, const Block *block) {
  const Expr *lead = lead_of(s, block);
  int64_t least[2] = {INT64_MAX, INT64_MAX};
  FOR_EACH (axis, block->axes) {
    int64_t stride =
        lead && !expr_is(axis.extent, 1) ? access_stride(s->c, lead, axis.variable) : 0;
    if (stride) least[axis.reduces] = integer_min(least[axis.reduces], stride);
  }
  return least[false] < least[true];
}

// Puts the block's spatial loops outside of its sums, and returns them.
static NameList results_first(Schedule *s, Name name) {
  const Block *block = schedule_nest(s, name).block;
  NameList rows = loops_by_stride(s, name, NULL, lead_of(s, block), false);
  reorder_loops(s, names_joined(s->c, rows, loops_of(s, name, NULL)));
  return rows;
}

static void launch_reduction(Schedule *s, const void *name) {
  const Block *block = schedule_nest(s, name).block;
  launch_rows(s, LIST_OF(s->c, BlockList, block), results_first(s, name),
              lies_side_by_side(s, block));
}

int64_t part_count(Schedule *s, const Block *block) {
  Context *c = s->c;
  if (!block_reduces(block) || !is_commutative(c, block) || !expr_is(block->predicate, true) ||
      stmts_reads(c, block->init).count)
    return 1;
  NameList rows = loops_by_stride(s, block->name, NULL, NULL, false);
  NameList sums = shared_loops(s, block->name, NULL);
  int64_t count = modest_count(s, rows), processors = s->target->gpu->processors;
  int64_t in_block = lies_side_by_side(s, block) ? integer_min(count, WARP) : 1;
  int64_t blocks = count / in_block, work = typical_count(s, sums) * in_block;
  if (2 * blocks > processors) return 1;
  bool is_lone = kernel_plain_blocks(c, s->history.definition).count <= 2, is_unbounded = false;
  FOR_EACH (loop, rows) is_lone = is_lone && known_extent(loop_extent(s, loop));
  FOR_EACH (loop, sums)
    is_unbounded |= facts_interval(c, s->facts, loop_extent(s, loop)).high > INT32_MAX;
  if (is_lone && is_unbounded) return processors / blocks;
  return work > LONG_WORK ? integer_min(work / PART_WORK, 4 * processors / blocks) : 1;
}

void sum_in_parts(Schedule *s, Name block, int64_t count) {
  NameList sums = shared_loops(s, block, NULL);
  Name longest = NULL;
  FOR_EACH (loop, sums)
    if (!longest ||
        expr_estimate(s->c, loop_extent(s, loop)) > expr_estimate(s->c, loop_extent(s, longest)))
      longest = loop;
  int64_t extent = known_extent(loop_extent(s, longest));
  if (extent) count = integer_min(count, extent);
  int64_t even = count;
  while (extent % even) even--;
  Choice parts = CHOOSE(s, "sum parts", 2 * even > count ? even : count, 8, 32, 128);
  schedule_step(s, "split_sum(%s, %s, %s)", block, longest, parts.text);
  NestList nests = nests_below(s, NULL);
  FOR_RANGE (i, nests.count)
    if (nests.items[i].block->name == block) launch_reduction(s, nests.items[i - 1].block->name);
}

void launch_alone(Schedule *s, const Block *block, bool may_split) {
  int64_t parts = may_split ? part_count(s, block) : 1;
  if (parts > 1) sum_in_parts(s, block->name, parts);
  if (!block_reduces(block))
    gpu_rule_map(s, block->name);
  else if (!schedule_try(s, launch_reduction, block->name))
    gpu_launch_block(s, block->name);
}
