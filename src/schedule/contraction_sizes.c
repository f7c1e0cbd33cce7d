// The sizes of a contraction's tiles, blocks and partial sums, from a model of the core and its
// cache.
#include "base/integer.h"
#include "schedule/contraction.h"

// Each row of a tile has its address in a general register.
enum { MOST_ROWS = 8, MOST_VECTORS = 8 };
// With all panels in the cache, a block of rows need only be long enough to reuse one.
enum { SHORT_BLOCK = 16, LONGEST_BLOCK = 64 };
// Rows that may be few are not worth packing all panels ahead. Then each block packs them again,
// which, unless they stay in the cache, costs more than reading its rows from beyond it.
enum { PACKING_BLOCK = 256 };
// With fewer tiles of rows than this, a last tile of its own saves more than its code costs.
enum { FEW_TILES = 24 };
// What unknown rows are taken to be, if a panel has more steps than stay in the first cache.
enum { MANY_ROWS = 840, SHORT_PANEL = 128 };

// Cycles for one step of the sum, on a core with two multiply-adders of latency 4 and two load
// ports. Every load takes a little from the arithmetic, and more once a scalar feeds fewer than
// three.
static double step_cycles(int64_t rows, int64_t vectors) {
  int64_t bound = integer_max(integer_max(rows * vectors, rows + vectors), 8);
  return (double)bound / 2 + (vectors < 3 ? 0.2 : 0.1) * (double)rows + 0.2 * (double)vectors;
}

bool contraction_peels(int64_t rows, int64_t height) {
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
  // A low tile that would suit few rows loses far more on many, as it streams a long panel.
  bool many = !rows && !known_extent(p->column_count) && !p->at &&
              (!p->known_depth || p->depth > SHORT_PANEL);
  const Expr *row_count = many ? expr_index(p->s->c, MANY_ROWS) : p->row_count;
  double column = tiles_over(row_count, tile.rows) * step_cycles(tile.rows, tile.vectors);
  if (contraction_peels(rows, tile.rows))
    column += step_cycles(rows % tile.rows, tile.vectors) - step_cycles(tile.rows, tile.vectors);
  return column * tiles_over(p->column_count, tile.vectors * p->lanes);
}

ValueList contraction_weights(const Schedule *s, const Stage *stage) {
  ValueList weights = {0};
  ParameterList parameters = s->kernel->parameters;
  FOR_RANGE (i, parameters.count)
    if (parameters.items[i].buffer == stage->shape.panel->buffer &&
        parameters.items[i].role == ROLE_CONSTANT)
      FOR_EACH (call, s->calls) PUSH(s->c, weights, call->arguments.items[i]);
  return weights;
}

static Tile best_tile(const Contraction *p) {
  Schedule *s = p->s;
  int64_t width = precedent_find(s->c, s->precedents, "columns", contraction_weights(s, p->stage));
  if (p->stage->width) width = p->stage->width;
  int64_t fixed = width % p->lanes ? 0 : width / p->lanes;
  int64_t fewest = fixed ? fixed : 1, most = fixed ? fixed : MOST_VECTORS;
  Tile best = {1, fewest};
  for (int64_t rows = 1; rows <= MOST_ROWS; rows++)
    for (int64_t vectors = fewest; vectors <= most; vectors++) {
      // Beside the sums, the panel's vectors and one scalar are live.
      bool fits = rows * vectors + (rows > 1 ? vectors : 0) + 1 <= s->target->vector_registers;
      if (fits && tile_cycles(p, (Tile){rows, vectors}) < tile_cycles(p, best))
        best = (Tile){rows, vectors};
    }
  return best;
}

int64_t contraction_width(Schedule *s, const Stage *stage, int64_t rows) {
  const Expr *columns = block_axis(stage->anchor, stage->shape.inner)->extent;
  Contraction p = {s, stage, .row_count = expr_index(s->c, rows), .column_count = columns,
                   .lanes = lanes_for(s, stage->anchor, columns)};
  return best_tile(&p).vectors * p.lanes;
}

Contraction contraction_describe(Schedule *s, const Stage *stage, Name at) {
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
  if (stage->width) p.row_count = expr_index(c, 1);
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

static void schedule_stage(Schedule *s, const void *stage) { rule_alone(s, stage); }

void contraction_specialize(Schedule *s, const Stage *stage) {
  if (!stage->anchor || stage->shape.kind != BLOCK_CONTRACTION) return;
  Context *c = s->c;
  Contraction p = contraction_describe(s, stage, NULL);
  if (!p.constant || p.row_count->kind != EXPR_VARIABLE) return;
  // `== 1` would turn the size into a number, and the stage into another.
  const Expr *few = expr_le(c, p.row_count, expr_index(c, 1));
  Interval range = facts_interval(c, s->facts, p.row_count);
  if (range.low > 0 || range.high <= 1 || !choose_whether(s, "one row", true)) return;
  Stage narrow = *stage;
  narrow.width = p.tile.vectors * p.lanes;
  schedule_variant(s, few, schedule_stage, &narrow);
}

bool contraction_wants_slices(const Contraction *p) {
  return p->known_depth && p->panel_bytes > p->s->target->level2_bytes / 4;
}

int64_t contraction_block_length(const Contraction *p, bool sliced) {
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
  bool small = known_extent(expr_product(c, shape.panel->buffer->shape)) &&
               buffer_bytes(c, shape.panel->buffer) <= cache / 2;
  if (!known_extent(p->row_count)) return p->constant || small ? length : PACKING_BLOCK;
  int64_t tiles = integer_ceil_div(rows, p->tile.rows), blocks = integer_ceil_div(tiles, length);
  return blocks > 1 ? integer_ceil_div(tiles, blocks) : 0;
}

// Only in slices are the tiles of a panel one task. More blocks of rows would stream the weights
// more often, and narrower panels make poorer tiles; partial sums cost least.
static int64_t fewest_parts(const Contraction *p) {
  if (!contraction_wants_slices(p) || tiles_over(p->row_count, p->tile.rows) < 2) return 1;
  int64_t length = contraction_block_length(p, true), rows = known_extent(p->row_count);
  int64_t tasks = integer_ceil_div(known_extent(p->column_count), p->tile.vectors * p->lanes);
  if (length && rows) tasks *= integer_ceil_div(rows, length * p->tile.rows);
  FOR_EACH (loop, p->batch) tasks *= known_extent(loop_extent(p->s, loop));
  double cycles = tile_cycles(p, p->tile) * (double)p->depth;
  return tasks >= ENOUGH_TASKS || cycles < LONG_KERNEL ? 1 : integer_ceil_div(ENOUGH_TASKS, tasks);
}

bool contraction_split_sum(Schedule *s, const Stage *stage) {
  if (!stage->anchor || stage->shape.kind != BLOCK_CONTRACTION) return false;
  Context *c = s->c;
  Contraction p = contraction_describe(s, stage, NULL);
  if (!p.constant) return false;
  ValueList weights = contraction_weights(s, stage);
  int64_t least = precedent_find(c, s->precedents, "parts", weights);
  if (!least) least = fewest_parts(&p);
  precedent_set(c, s->precedents, "parts", weights, least);
  if (least == 1) return false;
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
