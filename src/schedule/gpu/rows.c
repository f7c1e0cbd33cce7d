// Reductions on a GPU whose threads share each sum: softmax, the norms, global pools, column sums.
//
//   for rows in bind("blockIdx.x"):
//     for row in bind("threadIdx.y"):
//       each block in turn, dealt to the row's team along "threadIdx.x"
//
// Every thread gets each sum in a register, and keeps there its share of an input or a map that
// several blocks read. sums.c forms the teams.
#include "schedule/gpu/sums.h"

// The elements of a row that one thread keeps.
enum { MOST_KEPT = 32 };

// A stage whose blocks go through the rows together.
typedef struct Rows {
  const Stage *stage;
  NameList loops;      // the result's
  ExprList *variables; // for each block
} Rows;

static Rows find_rows(Schedule *s, const Stage *stage) {
  Context *c = s->c;
  BlockList blocks = stage->blocks;
  Rows rows = {stage, .variables = NEW_ARRAY(c, ExprList, blocks.count)};
  const Expr *target = block_target(LAST(blocks));
  FOR_EACH (i, access_order(c, LAST(blocks), target)) {
    ExprList along = follow_axis(c, blocks, target->indices.items[i]);
    Name loop = CONTAINS(along, NULL) ? NULL : loop_for(s, stage->result, NULL, LAST(along));
    if (!loop) continue;
    PUSH(c, rows.loops, loop);
    FOR_RANGE (j, blocks.count) PUSH(c, rows.variables[j], along.items[j]);
  }
  return rows;
}

// The extents of what block `i` stores in one row.
static ExprList extents_in_row(Context *c, const Rows *rows, int i) {
  ExprList extents = {0};
  FOR_EACH (axis, rows->stage->blocks.items[i]->axes)
    if (!axis.reduces && !expr_is(axis.extent, 1) && !CONTAINS(rows->variables[i], axis.variable))
      PUSH(c, extents, axis.extent);
  return extents;
}

// Each reduction must give one number for a row, and only the last block may store an output.
static bool go_together(Schedule *s, const Rows *rows) {
  BlockList blocks = rows->stage->blocks;
  FOR_RANGE (i, blocks.count) {
    const Block *block = blocks.items[i];
    if (block_reduces(block) && extents_in_row(s->c, rows, i).count) return false;
    FOR_EACH (target, stmts_writes(s->c, block->body))
      if (i < blocks.count - 1 && kernel_parameter(s->kernel, target->buffer)) return false;
  }
  NameList loops = loops_of(s, rows->stage->result, NULL);
  return rows->loops.count ||
         (loops.count && !block_reduces(LAST(blocks)) && typical_count(s, loops) <= LONG_WORK);
}

// Whether a team's registers hold the row of a map; if not, each reader computes it again.
static bool fits_registers(Schedule *s, ExprList extents) {
  int64_t length = extents.count == 1 ? known_extent(extents.items[0]) : 0;
  return !extents.count || (length && length <= MOST_KEPT * gpu_block_threads(s) / 2);
}

// Whether the block reads the whole of a row, each element in the thread that others do too.
static bool reads_along_row(Schedule *s, const Nest *nest, const Buffer *buffer, Name row) {
  Context *c = s->c;
  ExprList reads = nest_reads(c, nest, buffer);
  StmtList loops = loops_inside(s, nest, row);
  if (reads.count != 1 || loops.count != 1 || !fits_registers(s, loop_extents(c, loops)))
    return false;
  int axis = INDEX_OF(in_loop_terms(c, nest, reads.items[0])->indices, LAST(loops)->loop.variable);
  FOR_EACH (index, reads.items[0]->indices)
    if (!block_axis(nest->block, index)) return false;
  return axis >= 0 && buffer->shape.items[axis] == LAST(loops)->loop.extent;
}

// An input that several blocks pass over is fetched once.
static void keep_inputs(Schedule *s, Name row) {
  Context *c = s->c;
  FOR_EACH (input, kernel_inputs(c, s->kernel)) {
    StringList readers = {0};
    FOR_EACH (nest, nests_below(s, find_loop(s, row).stmt))
      if (reads_along_row(s, &nest, input, row)) PUSH(c, readers, nest.block->name);
    if (readers.count > 1)
      schedule_step(s, "cache_read([%s], %s, \"local\", at=%s)", join(c, readers, ", "),
                    input->name, row);
  }
}

static void launch_together(Schedule *s, const void *data) {
  Context *c = s->c;
  const Rows *rows = data;
  BlockList blocks = rows->stage->blocks;
  NameList loops = rows->loops, all = loops_of(s, rows->stage->result, NULL);
  reorder_loops(s, names_joined(c, loops, all));
  if (!loops.count) {
    schedule_step(s, "split(%s, parts=1)", all.items[0]);
    PUSH(c, loops, LAST(s->history.splits).outer);
  }
  bool side_by_side = false;
  for (int i = blocks.count - 2; i >= 0; i--) {
    const Block *block = blocks.items[i];
    if (!block_reduces(block) && !fits_registers(s, extents_in_row(c, rows, i))) {
      schedule_step(s, "compute_inline(%s)", block->name);
      continue;
    }
    side_by_side |= block_reduces(block) && lies_side_by_side(s, block);
    schedule_step(s, "compute_at(%s, %s, \"local\")", block->name, LAST(loops));
  }
  keep_inputs(s, LAST(loops));
  BlockList placed = {0};
  FOR_EACH (nest, nests_below(s, find_loop(s, LAST(loops)).stmt)) PUSH(c, placed, nest.block);
  launch_rows(s, placed, loops, side_by_side);
}

// The parts of a first sum can be had before the stage, but a later one needs what comes before it.
void gpu_rule_rows(Schedule *s, const Stage *stage) {
  bool in_parts = false;
  FOR_EACH (block, SLICE(stage->blocks, 1, stage->blocks.count))
    in_parts = in_parts || part_count(s, block) > 1;
  Stage rest = *stage;
  rest.blocks = LIST_COPY(s->c, stage->blocks);
  const Block **first = &rest.blocks.items[0];
  int64_t parts = part_count(s, *first);
  if (parts > 1) {
    sum_in_parts(s, (*first)->name, parts);
    *first = schedule_nest(s, (*first)->name).block;
  }
  Rows rows = find_rows(s, &rest);
  if (rest.blocks.count > 1 && !in_parts && go_together(s, &rows) &&
      schedule_try(s, launch_together, &rows))
    return;
  FOR_EACH (block, rest.blocks) launch_alone(s, block, block != *first);
}

bool gpu_rule_columns(Schedule *s, const Stage *stage) {
  Context *c = s->c;
  Name anchor = stage->anchor->name;
  int64_t results = modest_count(s, loops_by_stride(s, anchor, NULL, NULL, false));
  if (block_slides(c, stage->anchor) || !is_commutative(c, stage->anchor) ||
      typical_count(s, shared_loops(s, anchor, NULL)) <= SHORT_ROW ||
      !choose_whether(s, "shared sums", results < gpu_busy_threads(s)))
    return false;
  gpu_rule_rows(s, stage);
  return true;
}
