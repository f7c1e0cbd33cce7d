// Contractions: matrix products, convolutions, Winograd's products and attention's alike.
//
//   for batch, block of rows, panel of columns, tile of rows:
//     for sum:
//       tile[rows, vectors, lanes] += scalar[row, sum] * panel[sum, vectors, lanes]
//     result[rows, vectors, lanes] = epilogue(tile)
//
// All axes that only the scalar operand follows are one run of rows, so a tile's rows may be any
// positions. The panel operand is packed in the order in which it is read. A block of rows stays in
// the second-level cache while the panels pass over it, and each panel is prefetched during the one
// before. A panel too long for that passes in slices, with the block's sums kept in scratch.
#include "base/integer.h"
#include "schedule/rules.h"

// Each row of a tile has its address in a general register.
enum { MOST_ROWS = 8, MOST_VECTORS = 8 };
// The multiply-adds in one trip of the innermost loop that hide its upkeep; and the longest sum
// that is unrolled whole.
enum { STEP_SIZE = 48, SHORT_SUM = 7 };
// With all panels in the cache, a block of rows need only be long enough to reuse one.
enum { SHORT_BLOCK = 16, LONGEST_BLOCK = 64 };
// So many blocks of rows may each pack their panels, which then stay in the cache.
enum { FEW_BLOCKS = 2 };
// With fewer tiles of rows than this, a last tile of its own saves more than its code costs.
enum { FEW_TILES = 24 };
// A longer sum gives the hardware time enough to fetch what the epilogue reads.
enum { SHORT_DEPTH = 256 };

typedef struct Tile {
  int64_t rows, vectors;
} Tile;

typedef struct Contraction {
  Schedule *s;
  const Stage *stage;
  Name at;
  NameList batch, rows;
  Name column;
  const Expr *row_count, *column_count;
  int64_t lanes, depth; // the depth is the length of the sum
  bool constant;        // the panel operand, so that it is packed at compile time
  bool known_depth;
  Tile tile;
  int64_t panel_bytes;
} Contraction;

// Cycles for one step of the sum, on a core with two multiply-adders of latency 4 and two load
// ports. Every load takes a little from the arithmetic, and more once a scalar feeds fewer than
// three.
static double step_cycles(int64_t rows, int64_t vectors) {
  int64_t bound = integer_max(integer_max(rows * vectors, rows + vectors), 8);
  return (double)bound / 2 + (vectors < 3 ? 0.2 : 0.1) * (double)rows + 0.2 * (double)vectors;
}

static bool peels(int64_t rows, int64_t height) {
  return rows % height && rows > height && rows < FEW_TILES * height;
}

// A size that is not known is taken to be a round one more often than not.
static double tiles_over(const Expr *extent, int64_t tile) {
  enum { ROUND_SIZE = 128 };
  if (known_extent(extent)) return (double)integer_ceil_div(known_extent(extent), tile);
  return (double)integer_ceil_div(ROUND_SIZE, tile) + 0.2;
}

static double tile_cycles(const Contraction *p, Tile tile) {
  int64_t rows = known_extent(p->row_count);
  double column = tiles_over(p->row_count, tile.rows) * step_cycles(tile.rows, tile.vectors);
  if (peels(rows, tile.rows))
    column += step_cycles(rows % tile.rows, tile.vectors) - step_cycles(tile.rows, tile.vectors);
  return column * tiles_over(p->column_count, tile.vectors * p->lanes);
}

static Tile best_tile(const Contraction *p) {
  Tile best = {1, 1};
  for (int64_t rows = 1; rows <= MOST_ROWS; rows++)
    for (int64_t vectors = 1; vectors <= MOST_VECTORS; vectors++) {
      // Beside the sums, the panel's vectors and one scalar are live.
      bool fits = rows * vectors + (rows > 1 ? vectors : 0) + 1 <= p->s->target->vector_registers;
      if (fits && tile_cycles(p, (Tile){rows, vectors}) < tile_cycles(p, best))
        best = (Tile){rows, vectors};
    }
  return best;
}

int64_t contraction_width(Schedule *s, const Stage *stage, int64_t rows) {
  const Expr *columns = block_axis(stage->anchor, stage->shape.inner)->extent;
  Contraction p = {s, .row_count = expr_index(s->c, rows), .column_count = columns,
                   .lanes = lanes_for(s, stage->anchor, columns)};
  return best_tile(&p).vectors * p.lanes;
}

static Contraction describe(Schedule *s, const Stage *stage, Name at) {
  Context *c = s->c;
  BlockShape shape = stage->shape;
  Contraction p = {s,          stage,
                   at,         .row_count = expr_index(c, 1),
                   .depth = 1, .constant = is_constant(s, shape.panel->buffer)};
  FOR_EACH (axis, tiled_axes(s, stage, at, shape.scalar)) {
    if (axis.variable == shape.inner) {
      p.column = axis.loop;
    } else if (expr_uses(c, shape.panel, axis.variable)) {
      PUSH(c, p.batch, axis.loop);
    } else {
      PUSH(c, p.rows, axis.loop);
      p.row_count = expr_mul(c, p.row_count, loop_extent(s, axis.loop));
    }
  }
  p.known_depth = true;
  FOR_EACH (axis, stage->anchor->axes) {
    if (axis.reduces && !known_extent(axis.extent)) p.known_depth = false;
    if (axis.reduces) p.depth = integer_min(p.depth * expr_estimate(c, axis.extent), INT32_MAX);
    if (expr_uses(c, shape.panel, axis.variable) && !known_extent(axis.extent)) p.constant = false;
  }
  p.column_count = loop_extent(s, p.column);
  p.lanes = lanes_for(s, stage->anchor, p.column_count);
  p.tile = best_tile(&p);
  p.panel_bytes = p.depth * p.tile.vectors * p.lanes * dtype_bytes(shape.panel->type);
  return p;
}

static bool wants_slices(const Contraction *p) {
  return p->known_depth && p->panel_bytes > p->s->target->level2_bytes / 4;
}

// Tiles in a block of rows, or 0 if all rows are one block.
static int64_t block_length(const Contraction *p, bool sliced) {
  Context *c = p->s->c;
  BlockShape shape = p->stage->shape;
  int64_t rows = integer_max(expr_estimate(c, p->row_count), 1), cache = p->s->target->level2_bytes;
  bool one_panel = expr_estimate(c, p->column_count) <= p->tile.vectors * p->lanes;
  if (!p->rows.count || p->at || (p->constant && one_panel && !sliced)) return 0;
  // The rows of a convolution overlap, so a row brings less than its sum reads.
  int64_t row_bytes = integer_min(p->depth * dtype_bytes(shape.scalar->type),
                                  buffer_bytes(c, shape.scalar->buffer) / rows);
  int64_t length = integer_max(cache * 2 / 3 / integer_max(row_bytes * p->tile.rows, 1), 1);
  bool resident = p->constant && buffer_bytes(c, shape.panel->buffer) <= cache / 2;
  length = integer_min(length, resident ? SHORT_BLOCK : LONGEST_BLOCK);
  if (!known_extent(p->row_count)) return length;
  int64_t tiles = integer_ceil_div(rows, p->tile.rows), blocks = integer_ceil_div(tiles, length);
  return blocks > 1 ? integer_ceil_div(tiles, blocks) : 0;
}

// Only in slices are the tiles of a panel one task. More blocks of rows would stream the weights
// more often, and narrower panels make poorer tiles; partial sums cost least.
bool contraction_split_sum(Schedule *s, const Stage *stage) {
  if (!stage->anchor || stage->shape.kind != BLOCK_CONTRACTION) return false;
  Context *c = s->c;
  Contraction p = describe(s, stage, NULL);
  if (!p.constant || !wants_slices(&p) || tiles_over(p.row_count, p.tile.rows) < 2) return false;
  int64_t length = block_length(&p, true), rows = known_extent(p.row_count);
  int64_t tasks = integer_ceil_div(known_extent(p.column_count), p.tile.vectors * p.lanes);
  if (length && rows) tasks *= integer_ceil_div(rows, length * p.tile.rows);
  FOR_EACH (loop, p.batch) tasks *= known_extent(loop_extent(s, loop));
  double cycles = tile_cycles(&p, p.tile) * (double)p.depth;
  if (tasks >= ENOUGH_TASKS || cycles < LONG_KERNEL) return false;
  int64_t least = integer_ceil_div(ENOUGH_TASKS, tasks);
  FOR_EACH (loop, summed_loops(c, stage->anchor, stage->shape.scalar))
    for (int64_t parts = least; parts <= 2 * least; parts++) {
      if (known_extent(loop_extent(s, loop)) % parts) continue;
      if (!choose_whether(s, "split sum", true)) return false;
      schedule_step(s, "split_sum(%s, %s, %s)", stage->anchor->name, loop,
                    CHOOSE(s, "parts", parts, parts).text);
      return true;
    }
  return false;
}

// Cuts `sums` where what lies inside is one slice, and returns how many loops are outside.
static int slice_sum(const Contraction *p, NameList *sums) {
  Schedule *s = p->s;
  int64_t room = integer_max(s->target->level2_bytes / 8 * p->depth / p->panel_bytes, 1),
          inside = 1;
  int outside = sums->count;
  for (; outside > 1 && inside * known_extent(loop_extent(s, sums->items[outside - 1])) <= room;
       outside--)
    inside *= known_extent(loop_extent(s, sums->items[outside - 1]));
  if (2 * inside > room && outside < sums->count) return outside;
  int64_t extent = known_extent(loop_extent(s, sums->items[outside - 1]));
  int64_t slices = integer_max(integer_ceil_div(extent * inside, room), 1), most = 2 * slices;
  while (extent % slices && slices < most) slices++;
  Choice length = CHOOSE(s, "slice", integer_ceil_div(extent, slices), 128, 256, 512);
  Halves halves = split_loop(s, sums->items[outside - 1], length.text, NULL);
  NameList cut = SLICE(*sums, 0, outside - 1);
  APPEND(s->c, cut, LIST_OF(s->c, NameList, halves.outer, halves.inner));
  *sums = names_joined(s->c, cut, SLICE(*sums, outside, sums->count));
  return outside;
}

// Unrolls the innermost part of the sum, and returns the innermost loop that remains; or NULL.
static Name unroll_sum(const Contraction *p, NameList sums) {
  Schedule *s = p->s;
  EXPECT(s->c, sums.count > 0);
  int64_t extent = known_extent(loop_extent(s, LAST(sums)));
  if (extent && extent <= SHORT_SUM) {
    schedule_step(s, "unroll(%s)", LAST(sums));
    return sums.count > 1 ? sums.items[sums.count - 2] : NULL;
  }
  int64_t steps = 4, size = p->tile.rows * p->tile.vectors;
  while (steps > 1 && (!extent || extent % steps || steps * size > STEP_SIZE)) steps /= 2;
  Halves sum = split_loop(s, LAST(sums), CHOOSE(s, "unroll", steps, 1, 2, 4, 8).text, "peel");
  schedule_step(s, "unroll(%s)", sum.inner);
  return sum.outer;
}

// Both return the loop of the sum in which to prefetch.
static Name compute_whole(const Contraction *p, Name at, NameList tile) {
  NameList sums = summed_loops(p->s->c, p->stage->anchor, p->stage->shape.scalar);
  compute_tile(p->s, p->stage, at, sums);
  Name step = unroll_sum(p, sums);
  finish_tile(p->s, p->stage, at, tile);
  return step;
}

static Name compute_in_slices(const Contraction *p, Name panel, NameList tile) {
  Schedule *s = p->s;
  Context *c = s->c;
  Name anchor = p->stage->anchor->name;
  schedule_step(s, "compute_at(%s, %s)", anchor, panel);
  NameList own = loops_of(s, anchor, panel),
           sums = summed_loops(c, p->stage->anchor, p->stage->shape.scalar);
  reorder_loops(s, names_joined(c, sums, own));
  int outside = slice_sum(p, &sums);
  NameList order = SLICE(sums, 0, outside);
  PUSH(c, order, own.items[0]);
  reorder_loops(s, names_joined(c, order, sums));
  Name step = unroll_sum(p, SLICE(sums, outside, sums.count));
  schedule_step(s, "cache_write(%s, \"local\", at=%s)", anchor, own.items[0]);
  FOR_EACH (nest, nests_below(s, find_loop(s, own.items[0]).stmt))
    mark_tile(s, innermost_loops(s, nest.block->name, tile.count));
  finish_stored_tile(s, p->stage, tile);
  return step;
}

// Returns the packed operand as the anchor reads it.
static const Expr *pack_panels(const Contraction *p, Name at) {
  Schedule *s = p->s;
  Name anchor = p->stage->anchor->name, operand = p->stage->shape.panel->buffer->name;
  Nest nest = schedule_nest(s, anchor);
  ExprList before = block_operands(s->c, nest.block);
  if (at)
    schedule_step(s, "cache_read(%s, %s, at=%s)", anchor, operand, at);
  else
    schedule_step(s, "cache_read(%s, %s)", anchor, operand);
  const Expr *packed = NULL;
  FOR_EACH (load, block_operands(s->c, schedule_nest(s, anchor).block))
    if (!CONTAINS(before, load)) packed = load;
  EXPECT(s->c, packed);
  NameList outer = p->constant ? (NameList){0} : rule_block(s, packed->buffer->name, at);
  if (!at) share_loops(s, outer);
  return packed;
}

// What comes next is the next iteration of the innermost loop that is outside of the rows and that
// moves through the weights.
static void prefetch_panels(const Contraction *p, const Expr *packed, Name step) {
  Schedule *s = p->s;
  Name anchor = p->stage->anchor->name, ahead = NULL, last = NULL;
  NameList loops = loops_of(s, anchor, NULL);
  FOR_EACH (loop, SLICE(loops, 0, INDEX_OF(loops, step))) {
    bool moves = expr_uses(s->c, packed, expr_index_variable(s->c, loop));
    if (!moves) ahead = last;
    if (moves && !expr_is(loop_extent(s, loop), 1)) last = loop;
  }
  if (!p->rows.count) ahead = last;
  bool streams = buffer_bytes(s->c, packed->buffer) > s->target->level2_bytes / 8;
  if (ahead && choose_whether(s, "prefetch", streams))
    schedule_step(s, "prefetch(%s, %s, ahead=%s, at=%s)", anchor, packed->buffer->name, ahead,
                  step);
}

// A residual that has left the cache would stall every tile's epilogue.
static void prefetch_epilogue(const Contraction *p, Name step) {
  Schedule *s = p->s;
  const Block *result = LAST(p->stage->blocks);
  Nest nest = schedule_nest(s, result->name);
  if (p->depth > SHORT_DEPTH || LAST(nest.loops)->loop.kind != LOOP_VECTORIZED) return;
  FOR_EACH (load, block_operands(s->c, result))
    if (kernel_parameter(s->kernel, load->buffer) && access_is_aligned(result, load) &&
        nest_reads(s->c, &nest, load->buffer).count == 1 &&
        choose_whether(s, "prefetch tile",
                       buffer_bytes(s->c, load->buffer) > s->target->level2_bytes / 4))
      schedule_step(s, "prefetch_tile(%s, %s, at=%s)", result->name, load->buffer->name, step);
}

NameList rule_contraction(Schedule *s, const Stage *stage, Name at) {
  Context *c = s->c;
  Contraction p = describe(s, stage, at);
  reorder_loops(s,
                names_joined(c, names_joined(c, p.batch, p.rows), LIST_OF(c, NameList, p.column)));

  int64_t lanes = p.lanes;
  Choice width =
      CHOOSE(s, "columns", p.tile.vectors * lanes, lanes, 2 * lanes, 3 * lanes, 4 * lanes);
  Halves panels = split_loop(s, p.column, width.text, "pad"), rows = {0};
  Halves vectors = split_evenly(s, panels.inner, lanes);
  NameList outer = p.batch, tile = LIST_OF(c, NameList, vectors.outer, vectors.inner);
  p.tile.vectors = width.value / lanes;
  p.panel_bytes = p.depth * width.value * dtype_bytes(stage->shape.panel->type);
  bool sliced = false;
  if (p.rows.count) {
    Choice height = CHOOSE(s, "rows", p.tile.rows, 2, 3, 4, 5, 6, 7, 8);
    bool peel = choose_whether(s, "peel rows", peels(known_extent(p.row_count), height.value));
    rows = split_loop(s, fuse_loops(s, p.rows, "rows"), height.text, peel ? "peel" : "pad");
    p.tile.rows = height.value;
    tile = names_joined(c, LIST_OF(c, NameList, rows.inner), tile);
    sliced = p.constant && !at && !expr_is(loop_extent(s, rows.outer), 1) &&
             choose_whether(s, "slices", wants_slices(&p));
  }
  int64_t length = block_length(&p, sliced);
  if (length) {
    Halves blocks =
        split_loop(s, rows.outer, CHOOSE(s, "block", length, 4, 8, 16, 32, 64).text, NULL);
    PUSH(c, outer, blocks.outer);
    rows.outer = blocks.inner;
  }
  PUSH(c, outer, panels.outer);
  NameList down_to_panels = outer;
  if (rows.outer) PUSH(c, outer, rows.outer);
  reorder_loops(s, names_joined(c, outer, tile));

  Name step =
      sliced ? compute_in_slices(&p, panels.outer, tile) : compute_whole(&p, LAST(outer), tile);
  // Every band of a stage would pack the same panels again, and so would every block of rows.
  bool many = known_extent(p.row_count) > FEW_BLOCKS * length * p.tile.rows;
  bool ahead = p.constant || (length && choose_whether(s, "pack once", many));
  const Expr *packed = pack_panels(&p, ahead || at ? NULL : panels.outer);
  if (ahead && step) prefetch_panels(&p, packed, step);
  if (step && !sliced && p.rows.count == 1) prefetch_epilogue(&p, step);
  return ahead && !sliced ? outer : down_to_panels;
}
