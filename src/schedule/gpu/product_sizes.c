// The sizes of a product's tiles on a GPU, from a model of its processors. Work is counted in
// multiply-adds of one thread, and the weights were fitted to products that ran on an H200. A small
// product comes out as about one block for each processor, with its sum split across the warps.
#include <math.h>

#include "base/integer.h"
#include "ir/mma.h"
#include "ir/polynomial.h"
#include "schedule/gpu/product.h"

enum { MOST_THREADS = 256, MOST_OWN_BYTES = 256, ASYNCHRONOUS_STAGES = 3 };
// A processor's multiply-adds in a cycle, its registers and blocks, and the threads of a warp.
enum { PROCESSOR_WIDTH = 128, PROCESSOR_REGISTERS = 1 << 16, PROCESSOR_BLOCKS = 16, WARP = 32 };
// No processor has more; and one whose blocks may use less than half of this holds two of them.
enum { PROCESSOR_SHARED_BYTES = 228 << 10 };
enum { OTHER_REGISTERS = 32 }; // of a thread, beside its sums and operands
// A longer step or more parts pay only where the panel passes through no shared memory.
enum { DEEPEST_STAGE = 128, MOST_PARTS = 16, DEEPEST_STEP = 1024, MOST_TERMS = 32 };
// A shorter step is over before the loads of the next ones can arrive.
enum { SHALLOWEST_STEP = 16 };
// What a size that is not known is taken to be: at least typical, and at times so much larger.
enum { TYPICAL_SIZE = 128, LARGER = 16 };

int64_t product_lanes(const Product *p) {
  int bytes = dtype_bytes(block_target(p->stage->anchor)->type);
  return target_lanes(p->s->target, (int)integer_max(bytes, 4));
}

static int64_t stage_bytes(const Product *p, const Factor *side, int64_t length, int64_t depth) {
  int64_t bytes = depth * dtype_bytes(side->operand->type), vector = p->s->target->vector_bytes;
  if (p->instruction && !side->runs_along_sum) length += MMA_COLUMNS;
  if (side->runs_along_sum) bytes = integer_round_up(bytes + vector, 2 * vector) - vector;
  return side->is_staged ? integer_round_up(length * bytes, vector) : 0;
}

// The sums come to shared memory once the operands have left it.
static int64_t shared_bytes(const Product *p, ProductTile t) {
  int64_t operands =
      stage_bytes(p, &p->rows, t.rows, t.depth) + stage_bytes(p, &p->columns, t.columns, t.depth);
  int64_t pitch = t.columns + (p->instruction ? MMA_COLUMNS : 0);
  int64_t sums = t.rows * pitch * dtype_bytes(block_target(p->stage->anchor)->type);
  sums = integer_round_up(sums, p->s->target->vector_bytes);
  return integer_max(t.stages * operands, sums * (t.parts + (t.parts > 1)));
}

bool product_tile_fits(const Product *p, ProductTile tile) {
  return product_threads(tile) <= p->most_threads && shared_bytes(p, tile) <= p->most_bytes;
}

// The multiply-adds that a term of the sum is worth to a block. Shared memory delivers an element
// in the time of two, and bringing one there from the second-level cache takes ten or twelve.
static double term_work(ProductTile t) {
  double scalars = (double)(t.rows * t.across), panels = (double)(t.columns * t.down);
  double issued =
      fmax((double)(t.rows * t.columns) + 0.1 * scalars + 0.2 * panels, 2 * (scalars + panels));
  double idle = (double)integer_round_up(product_threads(t), WARP) / (double)product_threads(t);
  return issued * idle + 12.4 * (double)t.rows + 9.9 * (double)t.columns;
}

// How many blocks a processor runs at once.
static int64_t resident_blocks(const Product *p, ProductTile t) {
  int64_t rows = t.rows / t.down, columns = t.columns / t.across;
  int64_t each = rows * columns + 4 * rows + 2 * columns + OTHER_REGISTERS;
  int64_t registers = integer_round_up(product_threads(t), WARP) * each;
  int64_t most = integer_min(PROCESSOR_REGISTERS / registers, PROCESSOR_BLOCKS);
  int64_t room = integer_min(2 * p->s->target->gpu->shared_bytes, PROCESSOR_SHARED_BYTES);
  return integer_max(integer_min(most, room / integer_max(shared_bytes(p, t), 1)), 1);
}

// The blocks of the busiest processor run in waves. Each wave waits as it starts and ends, and in
// every step whose loads do not overlap the step before; and few threads leave pipelines empty.
static double cycles(const Product *p, ProductTile t, ProductExtents n) {
  if (p->instruction) return product_core_cycles(p, t, n, shared_bytes(p, t));
  enum { WAVE = 5200, BARRIER = 5, MEMORY_LATENCY = 500, ADDITION = 8, IDLE_THREADS = 27 };
  double threads = (double)product_threads(t), steps = (double)integer_ceil_div(n.depth, t.depth);
  double blocks = (double)n.batch * (double)integer_ceil_div(n.rows, t.rows) *
                  (double)integer_ceil_div(n.columns, t.columns);
  double each = ceil(blocks / p->s->target->gpu->processors);
  double waves = ceil(each / (double)resident_blocks(p, t));

  double work = steps * ((double)t.depth * term_work(t) + 1.4 * threads) +
                4.2 * (double)(t.rows * t.columns * t.parts);
  double first_fill = 1.15 * (double)(t.depth * (t.rows + t.columns));
  double wait = t.stages > 1 && p->columns.is_staged ? BARRIER : MEMORY_LATENCY;
  return work / PROCESSOR_WIDTH * (each + waves * IDLE_THREADS / threads) +
         waves * (WAVE + first_fill / PROCESSOR_WIDTH + (steps - 1) * wait +
                  (double)(ADDITION * t.parts));
}

// A count such as `batch * 3136` is taken at its least.
static int64_t likely_size(const Product *p, const Expr *count, int64_t typical) {
  int64_t factor = 0;
  FOR_EACH (term, polynomial_terms(p->s->c, count)) factor = integer_gcd(factor, term.coefficient);
  if (expr_is_constant(count)) return integer_max(factor, 1);
  int64_t most = facts_interval(p->s->c, p->s->facts, count).high;
  return integer_max(integer_min(integer_max(factor, typical), most), 1);
}

typedef struct Search {
  Product p;
  ProductExtents likely, large;
  ProductTile best;
  double least;
} Search;

static void consider(Search *search, ProductTile t) {
  const Product *p = &search->p;
  if (!t.stages) t.stages = p->s->target->gpu->has_async_copy ? ASYNCHRONOUS_STAGES : 1;
  t.stages = integer_min(t.stages, integer_ceil_div(search->likely.depth, t.depth));
  if (product_threads(t) > MOST_THREADS || !product_tile_fits(p, t)) return;
  double cost = cycles(p, t, search->likely);
  if (search->large.rows) cost += cycles(p, t, search->large) / LARGER;
  if (search->best.rows && cost >= search->least) return;
  search->best = t;
  search->least = cost;
}

static void try_steps(Search *search, ProductTile t, int64_t fixed_depth) {
  int64_t lanes = product_lanes(&search->p);
  bool is_staged = search->p.columns.is_staged;
  for (t.depth = lanes; t.depth <= (is_staged ? DEEPEST_STAGE : DEEPEST_STEP); t.depth *= 2) {
    if (fixed_depth ? t.depth != fixed_depth
                    : t.depth < integer_min(SHALLOWEST_STEP, search->likely.depth))
      continue;
    for (t.parts = 1; t.parts * lanes <= t.depth && (!is_staged || t.parts <= MOST_PARTS);
         t.parts *= 2)
      if (t.depth / t.parts <= MOST_TERMS) consider(search, t);
  }
}

static void try_threads(Search *search, ProductTile t, int64_t fixed_depth) {
  Product *p = &search->p;
  int64_t most = MOST_OWN_BYTES * product_lanes(p) / p->s->target->vector_bytes;
  for (int64_t rows = 1; rows <= 8 && t.rows % rows == 0; rows *= 2)
    for (int64_t columns = 1; columns <= 8 && t.columns % columns == 0; columns *= 2) {
      if (rows * columns > most || columns > integer_max(rows, 4)) continue;
      t.down = t.rows / rows;
      t.across = t.columns / columns;
      p->columns.is_staged = product_stages_panel(p, t);
      try_steps(search, t, fixed_depth);
    }
}

bool product_stages_panel(const Product *p, ProductTile tile) {
  return p->instruction || !p->columns.is_packed || tile.down > 1 || tile.rows > 4;
}

IntegerList product_lengths(Context *c, IntegerList all, int64_t fixed, int64_t size) {
  if (fixed) return LIST_OF(c, IntegerList, fixed);
  int count = 1;
  while (count < all.count && all.items[count - 1] < size) count++;
  return SLICE(all, 0, count);
}

ProductTile product_best_tile(const Product *p, ProductTile fixed) {
  Context *c = p->s->c;
  Search search = {*p, .likely = {likely_size(p, p->batch, 1),
                                  likely_size(p, p->rows.count, TYPICAL_SIZE),
                                  likely_size(p, p->columns.count, TYPICAL_SIZE),
                                  likely_size(p, p->depth, TYPICAL_SIZE)}};
  ProductExtents likely = search.likely;
  if (!expr_is_constant(p->rows.count)) {
    search.large = likely;
    search.large.rows = likely_size(p, p->rows.count, LARGER * likely.rows);
  }
  // A tile that is given is one of many, which keep every processor busy.
  if (fixed.rows) search.likely.batch = p->s->target->gpu->processors;
  if (p->instruction) {
    FOR_EACH (tile, product_core_tiles(c, fixed, likely)) consider(&search, tile);
    return search.best;
  }
  IntegerList heights = LIST_OF(c, IntegerList, 1, 2, 4, 8, 16, 32, 64, 128),
              widths = LIST_OF(c, IntegerList, 4, 8, 16, 24, 32, 48, 64);
  FOR_EACH (rows, product_lengths(c, heights, fixed.rows, likely.rows))
    FOR_EACH (columns, product_lengths(c, widths, fixed.columns, likely.columns))
      try_threads(&search, (ProductTile){.rows = rows, .columns = columns}, fixed.depth);
  return search.best;
}
