// Windows: depthwise convolutions, pools, and every other reduction whose vectors run across
// results.
//
//   for outer axes, run of positions, vector of channels:     shared between threads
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

static void pack_constants(Schedule *s, const Block *anchor, const Expr *inner) {
  Context *c = s->c;
  Nest nest = schedule_nest(s, anchor->name);
  FOR_EACH (load, block_operands(c, anchor)) {
    const Parameter *parameter = kernel_parameter(s->kernel, load->buffer);
    bool packs = parameter && parameter->role == ROLE_CONSTANT && expr_uses(c, load, inner) &&
                 nest_reads(c, &nest, load->buffer).count == 1;
    FOR_EACH (index, load->indices) {
      const Axis *axis = block_axis(anchor, index);
      packs = packs && axis && known_extent(axis->extent);
    }
    if (packs) schedule_step(s, "cache_read(%s, %s)", anchor->name, load->buffer->name);
  }
}

void rule_window(Schedule *s, const Block *anchor, const Block *result, BlockShape shape) {
  Context *c = s->c;
  int64_t work = kernel_cost(s);
  const Expr *lead = block_main_operand(c, s->kernel, anchor);
  TiledAxis channel = {0}, position = {0};
  NameList outer = {0}, inner = {0};
  FOR_EACH (tiled, tiled_axes(s, anchor, result, lead)) {
    if (tiled.axis->variable == shape.inner) {
      channel = tiled;
    } else {
      PUSH(c, outer, tiled.loop);
      position = CONTAINS(lead->indices, tiled.axis->variable) ? (TiledAxis){0} : tiled;
    }
  }

  int64_t lanes = lanes_for(s, anchor, channel.axis->extent),
          vectors = position.loop ? 1 : MOST_VECTORS;
  if (known_extent(channel.axis->extent))
    vectors = integer_min(vectors, integer_ceil_div(known_extent(channel.axis->extent), lanes));
  if (position.loop) {
    Choice length = CHOOSE(s, "positions", run_length(position.axis->extent), 2, 4, 6, 8);
    Halves runs = split_loop(s, position.loop, length.text, "peel");
    LAST(outer) = runs.outer;
    PUSH(c, inner, runs.inner);
  }
  Choice width = CHOOSE(s, "channels", vectors * lanes, lanes, 2 * lanes, 4 * lanes);
  Halves channels = split_loop(s, channel.loop, width.text, "peel");
  Halves vector = split_loop(s, channels.inner, format(c, "%lld", (long long)lanes), NULL);
  APPEND(c, inner, LIST_OF(c, NameList, vector.outer, vector.inner));
  NameList tasks = outer;
  PUSH(c, outer, channels.outer);
  NameList order = outer;
  APPEND(c, order, inner);
  reorder_loops(s, order);

  ExprKind combiner;
  NameList sums =
      compute_tile(s, anchor, channels.outer, block_term(c, anchor, &combiner) ? lead : NULL);
  int64_t extent = known_extent(find_loop(s, LAST(sums)).stmt->loop.extent);
  if (extent && extent <= SHORT_WINDOW) schedule_step(s, "unroll(%s)", LAST(sums));
  pack_constants(s, anchor, shape.inner);
  finish_tile(s, anchor, result, channels.outer, inner, channel.loop);
  share_loops(s, position.loop ? tasks : outer, work);
}
