// A product's inner tile on tensor cores. A block's warps form a grid over its rows, its columns
// and the parts of a step, and each warp keeps its share of the sums in registers, in tiles of 16
// by 8 that are laid out as ir/mma.h says.
//
//   for thread = (part, warp down, warp across, lane // 4, lane % 4):
//     for slice of the step, tile down, tile across:
//       for sum in 4, term in 16: one instruction
#include <math.h>

#include "base/integer.h"
#include "ir/mma.h"
#include "schedule/gpu/product.h"

// A warp's threads stand 8 down and 4 across, and each has 2 sums either way.
enum { LANES_DOWN = 8, LANES_ACROSS = 4, PAIR = 2 };
// So few rows wait for their weights, whatever multiplies them.
enum { FEW_ROWS = 4 };
enum { MOST_WARPS = 8, MOST_SUMS = 128, MOST_STAGES = 4, DEEPEST_STEP = 256, MOST_SLICES = 4 };

const char *product_instruction(const Product *p) {
  DType type = p->rows.operand->type;
  int64_t rows = known_extent(p->rows.count);
  if (!p->s->target->gpu->has_tensor_cores || !dtype_is_half(type) ||
      p->columns.operand->type != type || block_target(p->stage->anchor)->type != DTYPE_FLOAT32 ||
      (rows && rows <= FEW_ROWS))
    return NULL;
  // An element that passes through a third type on its way is rounded otherwise.
  ExprKind combiner;
  const Expr *term = block_term(p->s->c, p->stage->anchor, &combiner);
  FOR_RANGE (i, 2)
    if (term->operands[i]->kind != EXPR_CAST || term->operands[i]->value->kind != EXPR_LOAD)
      return NULL;
  return format(p->s->c, "mma_%s", dtype_name(type));
}

// Sizes.

static void add_steps(Context *c, ProductTile t, int64_t warps, ProductTile fixed, int64_t depth,
                      ProductTileList *tiles) {
  for (t.depth = MMA_TERMS; t.depth <= DEEPEST_STEP; t.depth *= 2)
    for (t.parts = 1; t.parts * warps <= MOST_WARPS && t.parts * MMA_TERMS <= t.depth; t.parts *= 2)
      for (t.stages = 1; t.stages <= integer_min(MOST_STAGES, integer_ceil_div(depth, t.depth));
           t.stages++)
        if ((!fixed.depth || t.depth == fixed.depth) &&
            t.depth / t.parts <= MOST_SLICES * MMA_TERMS)
          PUSH(c, *tiles, t);
}

ProductTileList product_core_tiles(Context *c, ProductTile fixed, ProductExtents n) {
  ProductTileList tiles = {0};
  IntegerList heights = LIST_OF(c, IntegerList, 16, 32, 64, 128),
              widths = LIST_OF(c, IntegerList, 8, 16, 32, 48, 64, 96, 128);
  FOR_EACH (rows, product_lengths(c, heights, fixed.rows, n.rows))
    FOR_EACH (columns, product_lengths(c, widths, fixed.columns, n.columns))
      for (int64_t down = 1; rows % (down * MMA_ROWS) == 0; down *= 2)
        for (int64_t across = 1; columns % (across * MMA_COLUMNS) == 0; across *= 2) {
          ProductTile t = {rows, columns, .down = down * LANES_DOWN,
                           .across = across * LANES_ACROSS};
          if (rows * columns <= MOST_SUMS * t.down * t.across)
            add_steps(c, t, down * across, fixed, n.depth, &tiles);
        }
  return tiles;
}

// Tensor cores are so fast that a block mostly waits for its operands. They come from the
// second-level cache at a fixed rate, if enough of them are on their way to hide its latency.
double product_core_cycles(const Product *p, ProductTile t, ProductExtents n,
                           int64_t shared_bytes) {
  enum { CACHE_BYTES = 30, SHARED_BYTES = 128, PRODUCTS = 2048 }; // in a cycle, on one processor
  enum {
    LATENCY = 600,
    BARRIER = 120,
    REGISTERS = 1 << 16,
    OTHER_REGISTERS = 64,
    IDLE_THREADS = 32
  };
  const Gpu *gpu = p->s->target->gpu;
  double threads = (double)product_threads(t), steps = (double)integer_ceil_div(n.depth, t.depth);
  double rows = (double)t.rows, columns = (double)t.columns, depth = (double)t.depth;
  double each = ceil((double)n.batch * ceil((double)n.rows / rows) *
                     ceil((double)n.columns / columns) / gpu->processors);
  double registers = rows * columns * (double)t.parts + OTHER_REGISTERS * threads;
  double resident =
      fmin(each, fmax(1, floor(fmin(REGISTERS / registers,
                                    (double)gpu->shared_bytes / (double)shared_bytes))));

  double bytes = 2 * depth * (rows + columns);
  double fragments =
      2 * depth * (rows * (double)t.across / LANES_ACROSS + columns * (double)t.down / LANES_DOWN);
  double issue = (fragments / SHARED_BYTES + rows * columns * depth / PRODUCTS) *
                 (1 + IDLE_THREADS / (resident * threads));
  double step = bytes / CACHE_BYTES + issue + BARRIER / sqrt(resident);
  double wait = t.stages > 1 ? fmax(0, LATENCY / (resident * (double)(t.stages - 1)) - step)
                             : LATENCY / resident;
  double sums = 8 * rows * columns * (double)t.parts / SHARED_BYTES;
  double ends = (2 * LATENCY + bytes / CACHE_BYTES / 2) / resident + sums;
  // Of two that take as long, the one with more stages bears a cold cache better.
  return each * (steps * step + (steps - 1) * wait + ends) - (double)t.stages;
}

// Loops.

// A side's loop, as `for warp: for tile:`, around the two loops through one instruction's tile.
typedef struct Share {
  Name warp, tile, outer, inner;
} Share;

static Share share_side(Schedule *s, Name loop, int64_t length, int64_t inner, int64_t *warps,
                        const char *name) {
  Choice choice = CHOOSE(s, name, *warps, 1, 2, 4, 8);
  int64_t extent = known_extent(loop_extent(s, loop));
  if (extent % (choice.value * length)) refuse(s, "the warps do not divide the tile");
  *warps = choice.value;
  Halves tiles = split_evenly(s, loop, length), within = split_evenly(s, tiles.inner, inner);
  schedule_step(s, "split(%s, parts=%s)", tiles.outer, choice.text);
  SplitRecord shares = LAST(s->history.splits);
  return (Share){shares.outer, shares.inner, within.outer, within.inner};
}

// Each thread stores its sums in pairs. Rows that start 8 banks apart keep those from colliding.
static void store_sums(const Product *p, const Buffer *tile) {
  Schedule *s = p->s;
  const Buffer *registers = block_target(schedule_nest(s, p->sums).block)->buffer;
  NameList loops = loops_of(s, registers->name, p->at);
  Halves pairs = split_evenly(s, LAST(loops), PAIR);
  LAST(loops) = pairs.outer;
  FOR_EACH (loop, SLICE(loops, 1, loops.count)) schedule_step(s, "unroll(%s)", loop);
  schedule_step(s, "vectorize(%s); bind(%s, \"threadIdx.x\")", pairs.inner, loops.items[0]);
  schedule_step(s, "storage_align(%s, %d, %d, offset=%d)", tile->name, tile->shape.count - 2,
                2 * MMA_COLUMNS, MMA_COLUMNS);
}

void product_multiply_on_cores(Product *p) {
  Schedule *s = p->s;
  Context *c = s->c;
  if (p->tile.depth % MMA_TERMS) refuse(s, "the instruction does not divide the step");
  Name run, part = product_split_step(p, MMA_TERMS, &run);
  int64_t down = p->tile.down / LANES_DOWN, across = p->tile.across / LANES_ACROSS;
  Share rows = share_side(s, p->rows.loop, MMA_ROWS, LANES_DOWN, &down, "warps down");
  Share columns = share_side(s, p->columns.loop, MMA_COLUMNS, PAIR, &across, "warps across");
  p->tile.down = down * LANES_DOWN;
  p->tile.across = across * LANES_ACROSS;

  NameList threads = LIST_OF(c, NameList, rows.warp, columns.warp, rows.inner, columns.outer);
  if (part) threads = names_joined(c, LIST_OF(c, NameList, part), threads);
  NameList tiles = LIST_OF(c, NameList, p->terms, rows.tile, columns.tile),
           own = LIST_OF(c, NameList, rows.outer, columns.inner, run);
  reorder_loops(s, names_joined(c, names_joined(c, threads, tiles), own));
  Name thread = fuse_loops(s, threads, "thread"), sum = fuse_loops(s, SLICE(own, 0, 2), "sum");
  const Buffer *tile = block_target(schedule_nest(s, p->sums).block)->buffer;
  schedule_step(s, "cache_write(%s, \"local\", at=%s)", p->sums, p->at);
  store_sums(p, tile);
  FOR_EACH (loop, tiles) schedule_step(s, "unroll(%s)", loop);
  schedule_step(s, "bind(%s, \"threadIdx.x\")", thread);
  schedule_step(s, "tensorize(%s, \"%s\")", sum, p->instruction);
}
