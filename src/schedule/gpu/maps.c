// Maps on a GPU. Neighbouring threads store neighbouring elements, or vectors if there are enough.
// Where the main operand lies the other way round, each block turns a square over in shared memory:
//
//   for square in bind("blockIdx.x"):
//       tile[j, i] = x[j, i]      the threads run along i
//       y[i, j] = f(tile[j, i])   the threads run along j
#include "base/integer.h"
#include "schedule/gpu/rules.h"

// Along a shorter axis, the threads of one warp use up the lines that they touch in any case.
enum { SHORTEST_SIDE = 8, SIDE = 32 };

// The loop along which the operand is contiguous, if that is not where the result is.
static Name transposed_loop(Schedule *s, const Nest *nest, const Expr *operand, NameList loops) {
  Context *c = s->c;
  if (!operand || nest_reads(c, nest, operand->buffer).count > 1) return NULL;
  FOR_EACH (index, operand->indices)
    if (!expr_is_pure(index)) return NULL;
  operand = in_loop_terms(c, nest, operand);
  if (access_stride(c, operand, expr_index_variable(c, LAST(loops))) < SHORTEST_SIDE ||
      expr_estimate(c, loop_extent(s, LAST(loops))) < SHORTEST_SIDE)
    return NULL;
  FOR_EACH (loop, loops)
    if (access_is_contiguous(c, operand, expr_index_variable(c, loop)) &&
        expr_estimate(c, loop_extent(s, loop)) >= SHORTEST_SIDE)
      return loop;
  return NULL;
}

static void turn_squares(Schedule *s, Name block, const Buffer *operand, NameList loops,
                         Name across) {
  Context *c = s->c;
  int64_t longest = SIDE;
  while (longest * (longest + 1) * dtype_bytes(operand->type) > s->target->gpu->shared_bytes)
    longest /= 2;
  Choice side = CHOOSE(s, "square", longest, 16, 32);
  Halves down = split_by_choice(s, across, side), along = split_by_choice(s, LAST(loops), side);
  loops.items[INDEX_OF(loops, across)] = down.outer;
  LAST(loops) = along.outer;
  NameList square = LIST_OF(c, NameList, down.inner, along.inner);
  reorder_loops(s, names_joined(c, loops, square));
  schedule_step(s, "cache_read(%s, %s, \"shared\", at=%s)", block, operand->name, along.outer);
  Name tile = nests_below(s, find_loop(s, along.outer).stmt).items[0].block->name;
  NameList copied = loops_of(s, tile, along.outer);
  // With rows of an odd length, a column's elements lie in different banks.
  schedule_step(s, "storage_align(%s, 0, 2, offset=1)", tile);
  Name squares = fuse_loops(s, loops, "square");
  bind_loop(s, squares, "blockIdx.x");
  Team team = {fixed_choice(c, gpu_block_threads(s)), "threadIdx.x", 1};
  team_deal(s, team, LIST_OF(c, NameList, copied.items[1], copied.items[0]));
  team_deal(s, team, square);
}

void gpu_rule_map(Schedule *s, Name name) {
  Context *c = s->c;
  Nest nest = schedule_nest(s, name);
  NameList loops = loops_by_stride(s, name, NULL, block_target(nest.block), false);
  if (!loops.count) return;
  const Expr *operand = block_main_operand(c, s->kernel, nest.block);
  Name across = transposed_loop(s, &nest, operand, loops);
  if (across && choose_whether(s, "shared square", true)) {
    turn_squares(s, name, operand->buffer, loops, across);
    return;
  }
  reorder_loops(s, loops);
  int64_t lanes = whole_lanes(s, name, LAST(loops));
  if (lanes > 1 && choose_whether(s, "vectors", modest_count(s, loops) >= gpu_busy_threads(s))) {
    Halves vectors = split_evenly(s, LAST(loops), lanes);
    LAST(loops) = vectors.outer;
    schedule_step(s, "vectorize(%s)", vectors.inner);
  }
  gpu_launch_loops(s, loops);
}
