// An online softmax on a GPU, with the product that makes its scores: attention as one launch.
//
//   for block = (batch, tile of rows):
//     for run of scores:                          all in shared memory
//       scores[rows, run] = a product and its epilogue
//       peak[rows], weights[rows, run], their total[rows]
//       sum[rows, columns] = a product of the weights
//       each thread, in registers: its results so far fade, and take in the run's
//     result[rows, columns] = epilogue(results)
//
// `split_online` gives each run plain blocks, so both products have the rule for contractions.
#include "base/integer.h"
#include "ir/online.h"
#include "schedule/gpu/product.h"

enum { FEWEST_ROWS = 16, LONGEST_RUN = 64, SHORTEST_RUN = 16, THREADS = 128, MOST_ROUNDS = 32 };
enum { MOST_SHRINKING = 4 };

typedef struct Attention {
  Schedule *s;
  const Stage *stage, *scores; // there may be no stage of scores
  const Block *online;
  const Axis *row, *column, *key;
  int64_t threads, room; // for a product: the bytes of shared memory that the rest leaves
  int64_t shrinking;     // what the usual tile and run are divided by
  Name run;              // the loop
} Attention;

// The columns are what only the terms follow, and the rows the last axis that only the score does.
static bool find_axes(Attention *a, Online parts) {
  Context *c = a->s->c;
  FOR_RANGE (i, a->online->axes.count) {
    const Axis *axis = &a->online->axes.items[i];
    bool in_score = expr_uses(c, parts.score, axis->variable);
    if (axis->reduces)
      a->key = axis;
    else if (in_score != exprs_use(c, parts.terms, axis->variable))
      *(in_score ? &a->row : &a->column) = axis;
  }
  return a->row && a->column && known_extent(a->column->extent);
}

// The result's loop along one of the online block's axes.
static Name result_loop(const Attention *a, const Axis *axis) {
  Context *c = a->s->c;
  Nest result = schedule_nest(a->s, a->stage->result);
  const Expr *sum = stmts_writes(c, a->online->body).items[0];
  ExprList reads = nest_reads(c, &result, sum->buffer);
  int position = INDEX_OF(sum->indices, axis->variable);
  Name loop = reads.count == 1
                  ? loop_for(a->s, a->stage->result, NULL, reads.items[0]->indices.items[position])
                  : NULL;
  if (!loop) refuse(a->s, "the result does not follow the axes of `%s`", a->online->name);
  return loop;
}

// Cuts the result into tiles of rows, and returns the loops around a tile.
static NameList cut_rows(Attention *a, int64_t *height) {
  Schedule *s = a->s;
  Context *c = s->c;
  Name row = result_loop(a, a->row), column = result_loop(a, a->column);
  NameList outer = {0};
  FOR_EACH (loop, loops_of(s, a->stage->result, NULL))
    if (loop != row && loop != column) PUSH(c, outer, loop);
  PUSH(c, outer, row);
  bool many = modest_count(s, outer) >= 2 * FEWEST_ROWS * s->target->gpu->processors;
  bool fits = 2 * FEWEST_ROWS * known_extent(a->column->extent) <= THREADS * MOST_ROUNDS / 2;
  bool fills = expr_estimate(c, a->row->extent) > 2 * FEWEST_ROWS;
  int64_t usual = (many && fits && fills ? 2 : 1) * FEWEST_ROWS;
  Choice rows = CHOOSE(s, "queries", usual / a->shrinking, 16, 32, 64);
  Halves tiles = split_loop(s, row, rows.text, "pad");
  LAST(outer) = tiles.outer;
  reorder_loops(s, names_joined(c, outer, LIST_OF(c, NameList, tiles.inner, column)));
  *height = rows.value;
  return outer;
}

// As long as leaves the terms of a run half of the shared memory. A lone run is only as long as the
// keys are, and threads cannot share an odd number of them well.
static int64_t run_length(const Attention *a) {
  int64_t length = LONGEST_RUN, keys = known_extent(a->key->extent);
  int64_t bytes = known_extent(a->column->extent) * dtype_bytes(block_target(a->online)->type);
  while (length > SHORTEST_RUN &&
         (2 * length * bytes > a->s->target->gpu->shared_bytes ||
          (keys && keys <= length && (2 * keys <= length || keys % SHORTEST_RUN))))
    length /= 2;
  return length;
}

// Splits the online block, and returns those that it has for each run.
static BlockList cut_runs(Attention *a, int64_t height) {
  Schedule *s = a->s;
  Context *c = s->c;
  NameList before = {0};
  FOR_EACH (nest, nests_below(s, NULL)) PUSH(c, before, nest.block->name);
  Choice length = CHOOSE(s, "keys", run_length(a) / a->shrinking, 16, 32, 64, 128);
  schedule_step(s, "split_online(%s, %s, %s%s)", a->online->name, a->key->binding->name,
                length.text, s->target->gpu->has_tensor_cores ? ", weights=\"narrow\"" : "");
  // Beside a product there are the weights and the peaks, or else its own result.
  int64_t widest = integer_max(length.value, known_extent(a->column->extent));
  a->room = s->target->gpu->shared_bytes -
            height * (length.value + widest + 16) * dtype_bytes(block_target(a->online)->type);
  BlockList made = {0};
  FOR_EACH (nest, nests_below(s, NULL))
    if (!CONTAINS(before, nest.block->name)) PUSH(c, made, nest.block);
  return made;
}

// A row is an odd number of vectors long, so that each thread that goes along one has its own
// banks.
static void place_in_run(const Attention *a, const Block *block) {
  Schedule *s = a->s;
  Context *c = s->c;
  schedule_step(s, "compute_at(%s, %s, \"shared\", shape=\"box\")", block->name, a->run);
  const Buffer *tile = block_target(schedule_nest(s, block->name).block)->buffer;
  IntegerList long_axes = {0};
  FOR_EACH (axis, strides_order(c, tile->strides))
    if (!expr_is(tile->shape.items[axis], 1)) PUSH(c, long_axes, axis);
  long long lanes = target_lanes(s->target, dtype_bytes(tile->type));
  if (long_axes.count == 2)
    schedule_step(s, "storage_align(%s, %lld, %lld, offset=%lld)", tile->name,
                  (long long)long_axes.items[0], 2 * lanes, lanes);
}

static void multiply_in_run(const Attention *a, Stage stage) {
  place_in_run(a, schedule_nest(a->s, stage.result).block);
  gpu_contraction_inside(a->s, &stage, a->run, a->threads, a->room);
}

// A contraction's tile goes to its result through an epilogue, if only a copy.
static Stage with_copy(Schedule *s, const Block *product) {
  schedule_step(s, "cache_write(%s)", product->name);
  Nest nest = schedule_nest(s, product->name);
  const Block *copy = block_of_nest(s->c, statements_after(s, own_root(s->c, &nest)).items[0]);
  EXPECT(s->c, copy);
  return (Stage){nest.block, block_shape(s->c, s->kernel, nest.block),
                 LIST_OF(s->c, BlockList, nest.block, copy), .result = copy->name};
}

// A thread takes a whole row of a reduction: rows are short, and a team would need an axis of its
// own.
static void share_in_run(const Attention *a, const Block *block) {
  Schedule *s = a->s;
  place_in_run(a, block);
  gpu_share_block(s, block->name, a->run, a->threads, MOST_ROUNDS);
}

static bool reads_any(Schedule *s, const Block *block, BlockList producers) {
  FOR_EACH (load, block_operands(s->c, block))
    FOR_EACH (producer, producers)
      if (load->buffer == block_target(producer)->buffer) return true;
  return false;
}

// Each goes to the start of the run, so the last is first. A padded operand joins its copy.
static void fill_runs(const Attention *a, BlockList blocks) {
  Schedule *s = a->s;
  NameList borders = {0};
  for (int i = blocks.count - 1; i >= 0; i--) {
    const Block *block = blocks.items[i];
    if (block_shape(s->c, s->kernel, block).kind == BLOCK_CONTRACTION)
      multiply_in_run(a, with_copy(s, block));
    else if (block_reduces(block) || reads_any(s, block, blocks))
      share_in_run(a, block);
    else
      PUSH(s->c, borders, block->name);
  }
  FOR_EACH (border, borders) schedule_step(s, "compute_inline(%s)", border);
  if (a->scores) multiply_in_run(a, *a->scores);
}

static void launch_attention(Schedule *s, const void *data) {
  Context *c = s->c;
  Attention a = *(const Attention *)data;
  a.s = s;
  FOR_EACH (block, SLICE(a.stage->blocks, 0, a.stage->blocks.count - 1))
    if (block != a.online) schedule_step(s, "compute_inline(%s)", block->name);
  int64_t height;
  NameList tiles = cut_rows(&a, &height);
  BlockList per_run = cut_runs(&a, height);
  Name online = a.online->name;
  schedule_step(s, "compute_at(%s, %s, \"local\")", online, LAST(tiles));
  NameList loops = loops_of(s, online, LAST(tiles));
  a.run = LAST(loops);
  reorder_loops(s, names_joined(c, LIST_OF(c, NameList, a.run), loops));
  fill_runs(&a, per_run);

  // The same thread has an element in both blocks, and so keeps it in a register.
  Team team = {fixed_choice(c, a.threads), "threadIdx.x", 1};
  team_deal(s, team, loops_of(s, online, a.run));
  team_deal(s, team, loops_of(s, a.stage->result, LAST(tiles)));
  bind_loop(s, fuse_loops(s, tiles, "tile"), "blockIdx.x");
}

bool gpu_rule_attention(Schedule *s, StageList stages) {
  Context *c = s->c;
  Attention a = {s, &stages.items[0], .threads = integer_min(THREADS, s->target->gpu->max_threads),
                 .shrinking = 1};
  Online parts;
  FOR_EACH (block, a.stage->blocks)
    if (!a.online && block_is_online(c, block, &parts)) a.online = block;
  if (!a.online || a.online->name == a.stage->result || !find_axes(&a, parts)) return false;
  if (stages.count > 1) a.scores = &stages.items[1];
  if (stages.count > 2 ||
      (a.scores && (!a.scores->anchor || a.scores->shape.kind != BLOCK_CONTRACTION)))
    return false;
  if (schedule_try(s, launch_attention, &a)) return true;
  // Odd widths need more threads, and a small device smaller tiles.
  a.threads = gpu_block_threads(s);
  for (; a.shrinking <= MOST_SHRINKING; a.shrinking *= 2)
    if (schedule_try(s, launch_attention, &a)) return true;
  return false;
}
