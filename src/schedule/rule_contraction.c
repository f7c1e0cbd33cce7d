// Contractions: matrix products and convolutions alike.
//
//   for batch, block of rows, panel of columns, tile of rows:     shared between threads
//     for sum:
//       tile[rows, vectors, lanes] += scalar[row, sum] * panel[sum, vectors, lanes]
//     result[rows, vectors, lanes] = epilogue(tile)
//
// All axes that only the scalar operand follows are one run of rows, so a tile's rows may be any
// positions. The panel operand is packed in the order in which it is read. A block of rows stays in
// the second-level cache while the panels pass over it, and each panel is prefetched during the
// last.
#include "base/integer.h"
#include "schedule/rules.h"

// Each row of a tile has its address in a general register.
enum { MOST_ROWS = 8, MOST_VECTORS = 8 };
// The multiply-adds in one trip of the innermost loop that hide its upkeep; and the longest sum
// that is unrolled whole.
enum { STEP_SIZE = 48, SHORT_SUM = 7 };
// With all panels in the cache, a block of rows need only be long enough to reuse one.
enum { SHORT_BLOCK = 16 };

typedef struct Contraction {
  NameList batch, rows;
  TiledAxis column;
  const Expr *row_count;
  int64_t lanes, depth; // the depth is the length of the sum
  bool constant;        // the panel operand
} Contraction;

static Contraction describe(Schedule *s, const Block *anchor, const Block *result,
                            BlockShape shape) {
  Context *c = s->c;
  const Parameter *panel = kernel_parameter(s->kernel, shape.panel->buffer);
  Contraction p = {
      .row_count = expr_index(c, 1), .depth = 1, .constant = panel && panel->role == ROLE_CONSTANT};
  FOR_EACH (tiled, tiled_axes(s, anchor, result, shape.scalar)) {
    if (tiled.axis->variable == shape.inner) {
      p.column = tiled;
    } else if (expr_uses(c, shape.panel, tiled.axis->variable)) {
      PUSH(c, p.batch, tiled.loop);
    } else {
      PUSH(c, p.rows, tiled.loop);
      p.row_count = expr_mul(c, p.row_count, tiled.axis->extent);
    }
  }
  FOR_EACH (axis, anchor->axes)
    if (axis.reduces) p.depth *= expr_estimate(c, axis.extent);
  // Packing is done at compile time only if every size of it is known then.
  FOR_EACH (axis, anchor->axes)
    if (expr_uses(c, shape.panel, axis.variable) && !known_extent(axis.extent)) p.constant = false;
  p.lanes = lanes_for(s, anchor, p.column.axis->extent);
  return p;
}

// The tiles that cover an extent; a size that is not known wastes half a tile of a typical one.
static double tiles_over(Context *c, const Expr *extent, int64_t tile) {
  if (known_extent(extent)) return (double)integer_ceil_div(known_extent(extent), tile);
  return (double)integer_min(expr_estimate(c, extent), 256) / (double)tile + 0.5;
}

// Cycles for one step of the sum, on a core with two multiply-adders of latency 4 and two load
// ports. Every load takes a little from the arithmetic, and the panel's, from further away, take
// more.
static double step_cycles(int64_t rows, int64_t vectors) {
  int64_t bound = integer_max(integer_max(rows * vectors, rows + vectors), 8);
  return (double)bound / 2 + 0.1 * (double)rows + 0.2 * (double)vectors;
}

typedef struct Tile {
  int64_t rows, vectors;
} Tile;

static Tile best_tile(Schedule *s, const Contraction *p) {
  Tile best = {1, 1};
  double least = 0;
  for (int64_t rows = 1; rows <= (p->rows.count ? MOST_ROWS : 1); rows++)
    for (int64_t vectors = 1; vectors <= MOST_VECTORS; vectors++) {
      // Beside the sums, the panel's vectors and one scalar are live.
      if (rows * vectors + vectors + 1 > s->target->vector_registers) continue;
      double cycles = tiles_over(s->c, p->row_count, rows) *
                      tiles_over(s->c, p->column.axis->extent, vectors * p->lanes) *
                      step_cycles(rows, vectors);
      if (least && cycles >= least) continue;
      least = cycles;
      best = (Tile){rows, vectors};
    }
  return best;
}

// Tiles in a block of rows, or 0 if all rows are one block.
static int64_t block_length(Schedule *s, const Contraction *p, BlockShape shape, Tile tile) {
  Context *c = s->c;
  int64_t columns = expr_estimate(c, p->column.axis->extent),
          bytes = dtype_bytes(shape.panel->type);
  int64_t rows = integer_max(expr_estimate(c, p->row_count), 1), room = s->target->level2_bytes / 2;
  if (!p->rows.count || (p->constant && columns <= tile.vectors * p->lanes)) return 0;
  // The rows of a convolution overlap, so a row brings less than its sum reads.
  int64_t held = expr_estimate(c, expr_product(c, shape.scalar->buffer->shape));
  int64_t row_bytes = bytes * integer_max(integer_min(p->depth, held / rows), 1);
  int64_t length = integer_max(room / (row_bytes * tile.rows), 1);
  if (p->constant && columns * p->depth * bytes <= room) length = integer_min(length, SHORT_BLOCK);
  if (!known_extent(p->row_count)) return integer_min(length, 4 * (int64_t)SHORT_BLOCK);
  int64_t tiles = integer_ceil_div(rows, tile.rows), blocks = integer_ceil_div(tiles, length);
  return blocks > 1 ? integer_ceil_div(tiles, blocks) : 0;
}

// Unrolls the innermost part of the sum, and returns the innermost loop that remains; or NULL.
static Name unroll_sum(Schedule *s, NameList sums, Tile tile) {
  int64_t extent = known_extent(find_loop(s, LAST(sums)).stmt->loop.extent);
  if (extent && extent <= SHORT_SUM) {
    schedule_step(s, "unroll(%s)", LAST(sums));
    return sums.count > 1 ? sums.items[sums.count - 2] : NULL;
  }
  int64_t steps = 4;
  while (steps > 1 && (!extent || extent % steps || steps * tile.rows * tile.vectors > STEP_SIZE))
    steps /= 2;
  Halves sum = split_loop(s, LAST(sums), CHOOSE(s, "unroll", steps, 1, 2, 4, 8).text, "peel");
  schedule_step(s, "unroll(%s)", sum.inner);
  return sum.outer;
}

void rule_contraction(Schedule *s, const Block *anchor, const Block *result, BlockShape shape) {
  Context *c = s->c;
  int64_t work = kernel_cost(s);
  Contraction p = describe(s, anchor, result, shape);
  Tile tile = best_tile(s, &p);
  NameList outer = p.batch, inner = {0}, order = p.batch;
  APPEND(c, order, p.rows);
  PUSH(c, order, p.column.loop);
  reorder_loops(s, order);

  int64_t lanes = p.lanes;
  Choice width = CHOOSE(s, "columns", tile.vectors * lanes, lanes, 2 * lanes, 3 * lanes, 4 * lanes);
  Halves panels = split_loop(s, p.column.loop, width.text, "pad");
  Halves vectors = split_loop(s, panels.inner, format(c, "%lld", (long long)lanes), NULL);
  Halves rows = {0};
  if (p.rows.count) {
    Choice height = CHOOSE(s, "rows", tile.rows, 2, 3, 4, 5, 6, 7, 8);
    rows = split_loop(s, fuse_loops(s, p.rows, "rows"), height.text, "pad");
    tile = (Tile){height.value, width.value / lanes};
    PUSH(c, inner, rows.inner);
  }
  int64_t length = block_length(s, &p, shape, tile);
  if (length) {
    Halves blocks =
        split_loop(s, rows.outer, CHOOSE(s, "block", length, 4, 8, 16, 32, 64).text, NULL);
    PUSH(c, outer, blocks.outer);
    rows.outer = blocks.inner;
  }
  PUSH(c, outer, panels.outer);
  NameList around_packing = outer;
  if (rows.outer) PUSH(c, outer, rows.outer);
  APPEND(c, inner, LIST_OF(c, NameList, vectors.outer, vectors.inner));
  order = outer;
  APPEND(c, order, inner);
  reorder_loops(s, order);

  Name step = unroll_sum(s, compute_tile(s, anchor, LAST(outer), shape.scalar), tile);
  Name panel = shape.panel->buffer->name;
  if (p.constant)
    schedule_step(s, "cache_read(%s, %s)", anchor->name, panel);
  else
    schedule_step(s, "cache_read(%s, %s, at=%s)", anchor->name, panel, panels.outer);
  const Block *packing =
      nests_below(s, p.constant ? NULL : find_loop(s, panels.outer).stmt).items[0].block;
  if (!p.constant && access_is_contiguous(c, shape.panel, shape.inner))
    mark_tile(s, innermost_loops(s, packing->name, width.value > lanes ? 2 : 1));
  finish_tile(s, anchor, result, LAST(outer), inner, p.column.loop);

  int64_t weight_bytes =
      p.depth * known_extent(p.column.axis->extent) * dtype_bytes(shape.panel->type);
  bool streams =
      weight_bytes > s->target->level1_bytes && known_extent(p.column.axis->extent) > width.value;
  if (p.constant && step && rows.outer && choose_whether(s, "prefetch", streams))
    schedule_step(s, "prefetch(%s, %s, ahead=%s, at=%s)", anchor->name, packing->name, panels.outer,
                  step);
  share_loops(s, p.constant ? outer : around_packing, work);
}
