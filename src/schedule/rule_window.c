// Windows: depthwise convolutions, pools, and every other reduction whose vectors run across
// results.
//
//   for outer axes, run of positions, vector of channels:
//     for window:
//       tile[positions, vectors, lanes] += x[position + window, vectors, lanes] * ...
//     result[positions, vectors, lanes] = epilogue(tile)
//
// Neighbouring positions read the same elements, so a tile is a run of them, with the innermost
// axis of the window unrolled. Without a sliding axis, a tile is several vectors instead.
#include "base/integer.h"
#include "schedule/rules.h"

enum { MOST_POSITIONS = 8, FEWEST_POSITIONS = 4, MOST_VECTORS = 4, SHORT_WINDOW = 7 };

// The longest run that leaves no tail, if there is a good one.
static int64_t run_length(const Expr *extent) {
  int64_t known = known_extent(extent);
  if (known && known <= MOST_POSITIONS) return known;
  for (int64_t length = MOST_POSITIONS; known && length >= FEWEST_POSITIONS; length--)
    if (known % length == 0) return length;
  return MOST_POSITIONS - 2;
}

void pack_constants(Schedule *s, const Block *defined, const Expr *variable) {
  Context *c = s->c;
  Nest nest = schedule_nest(s, defined->name);
  FOR_EACH (load, block_operands(c, defined)) {
    bool packs = is_constant(s, load->buffer) && expr_uses(c, load, variable) &&
                 nest_reads(c, &nest, load->buffer).count == 1;
    FOR_EACH (index, load->indices) {
      const Axis *axis = block_axis(defined, index);
      packs = packs && axis && known_extent(axis->extent);
    }
    if (packs) schedule_step(s, "cache_read(%s, %s)", defined->name, load->buffer->name);
  }
}

NameList rule_window(Schedule *s, const Stage *stage, Name at) {
  Context *c = s->c;
  const Block *anchor = stage->anchor;
  const Expr *lead = block_main_operand(c, s->kernel, anchor);
  Name channel = NULL, position = NULL;
  NameList outer = {0}, tile = {0};
  FOR_EACH (axis, tiled_axes(s, stage, at, lead)) {
    if (axis.variable == stage->shape.inner) {
      channel = axis.loop;
    } else {
      PUSH(c, outer, axis.loop);
      position = CONTAINS(lead->indices, axis.variable) ? NULL : axis.loop;
    }
  }

  const Expr *channels = loop_extent(s, channel);
  int64_t lanes = lanes_for(s, anchor, channels), vectors = position ? 1 : MOST_VECTORS;
  if (known_extent(channels))
    vectors = integer_min(vectors, integer_ceil_div(known_extent(channels), lanes));
  if (position) {
    Choice length = CHOOSE(s, "positions", run_length(loop_extent(s, position)), 2, 4, 6, 8);
    Halves runs = split_loop(s, position, length.text, "peel");
    LAST(outer) = runs.outer;
    PUSH(c, tile, runs.inner);
  }
  Choice width = CHOOSE(s, "channels", vectors * lanes, lanes, 2 * lanes, 4 * lanes);
  Halves groups = split_loop(s, channel, width.text, "peel"),
         vector = split_evenly(s, groups.inner, lanes);
  APPEND(c, tile, LIST_OF(c, NameList, vector.outer, vector.inner));
  NameList down_to_runs = outer;
  PUSH(c, outer, groups.outer);
  reorder_loops(s, names_joined(c, outer, tile));

  ExprKind combiner;
  NameList sums = summed_loops(c, anchor, block_term(c, anchor, &combiner) ? lead : NULL);
  compute_tile(s, stage, groups.outer, sums);
  int64_t extent = known_extent(loop_extent(s, LAST(sums)));
  if (extent && extent <= SHORT_WINDOW) schedule_step(s, "unroll(%s)", LAST(sums));
  pack_constants(s, anchor, stage->shape.inner);
  finish_tile(s, stage, groups.outer, tile);
  return position ? down_to_runs : outer;
}
