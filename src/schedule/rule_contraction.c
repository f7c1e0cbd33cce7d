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
#include "schedule/contraction.h"

// The multiply-adds in one trip of the innermost loop that hide its upkeep; and the longest sum
// that is unrolled whole.
enum { STEP_SIZE = 48, SHORT_SUM = 7 };
// So many blocks of rows may each pack their panels, which then stay in the cache.
enum { FEW_BLOCKS = 2 };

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

NameList rule_contraction(Schedule *s, const Stage *stage, Name at) {
  Context *c = s->c;
  Contraction p = contraction_describe(s, stage, at);
  reorder_loops(s,
                names_joined(c, names_joined(c, p.batch, p.rows), LIST_OF(c, NameList, p.column)));

  int64_t lanes = p.lanes;
  Choice width =
      CHOOSE(s, "columns", p.tile.vectors * lanes, lanes, 2 * lanes, 3 * lanes, 4 * lanes);
  precedent_set(c, s->precedents, "columns", contraction_weights(s, stage), width.value);
  Halves panels = split_loop(s, p.column, width.text, "pad"), rows = {0};
  Halves vectors = split_evenly(s, panels.inner, lanes);
  NameList outer = p.batch, tile = LIST_OF(c, NameList, vectors.outer, vectors.inner);
  p.tile.vectors = width.value / lanes;
  p.panel_bytes = p.depth * width.value * dtype_bytes(stage->shape.panel->type);
  bool sliced = false;
  if (p.rows.count) {
    Choice height = CHOOSE(s, "rows", p.tile.rows, 2, 3, 4, 5, 6, 7, 8);
    bool peel =
        choose_whether(s, "peel rows", contraction_peels(known_extent(p.row_count), height.value));
    rows = split_loop(s, fuse_loops(s, p.rows, "rows"), height.text, peel ? "peel" : "pad");
    p.tile.rows = height.value;
    tile = names_joined(c, LIST_OF(c, NameList, rows.inner), tile);
    sliced = p.constant && !at && !expr_is(loop_extent(s, rows.outer), 1) &&
             choose_whether(s, "slices", contraction_wants_slices(&p));
  }
  int64_t length = contraction_block_length(&p, sliced);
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
  const Expr *packed = contraction_pack(&p, ahead || at ? NULL : panels.outer);
  if (ahead && step) contraction_prefetch_panels(&p, packed, step);
  if (step && !sliced && p.rows.count == 1) contraction_prefetch_epilogue(&p, step);
  return ahead && !sliced ? outer : down_to_panels;
}
