// Windows on a GPU: depthwise convolutions, pools, and every other reduction with results enough to
// give each thread its own.
//
//   for each thread:                       neighbours have neighbouring channels
//     for window:
//       tile[positions, lanes] += x[position + window, lanes] * ...
//     result[positions, lanes] = epilogue(tile)
//
// A tile grows only while the threads stay many: first to a vector of channels, then to a run of
// positions, which share their loads.
#include "base/integer.h"
#include "schedule/gpu/rules.h"

enum { MOST_POSITIONS = 4, SHORT_WINDOW = 7, MOST_UNROLLED_TERMS = 64 };

// The threads read a constant along the channels, so that axis goes innermost.
static void pack_along(Schedule *s, const Block *anchor, const Expr *channel) {
  Context *c = s->c;
  Nest nest = schedule_nest(s, anchor->name);
  FOR_EACH (load, block_operands(c, anchor)) {
    int axis = INDEX_OF(load->indices, channel);
    if (!is_constant(s, load->buffer) || axis < 0 || access_is_contiguous(c, load, channel) ||
        nest_reads(c, &nest, load->buffer).count > 1)
      continue;
    StringList old = {0}, packed = {0};
    FOR_RANGE (i, load->indices.count) {
      PUSH(c, old, format(c, "a%d", i));
      if (i != axis) PUSH(c, packed, LAST(old));
    }
    PUSH(c, packed, format(c, "a%d", axis));
    schedule_step(s, "transform_layout(%s, lambda %s: (%s,))", load->buffer->name,
                  join(c, old, ", "), join(c, packed, ", "));
  }
}

static int64_t run_length(Schedule *s, Name position, int64_t threads) {
  int64_t length = MOST_POSITIONS, extent = known_extent(loop_extent(s, position));
  while (length > 1 && (!extent || extent % length || threads / length < gpu_busy_threads(s)))
    length /= 2;
  return length;
}

static void unroll_window(Schedule *s, NameList sums) {
  int64_t terms = 1;
  for (int i = sums.count - 1; i >= 0; i--) {
    int64_t extent = known_extent(loop_extent(s, sums.items[i]));
    terms *= extent;
    if (!extent || extent > SHORT_WINDOW || terms > MOST_UNROLLED_TERMS) return;
    schedule_step(s, "unroll(%s)", sums.items[i]);
  }
}

// Cuts the tile from the last two of `outer`, and returns its loops; the lanes are last, if any.
static NameList cut_tile(Schedule *s, NameList outer, int64_t lanes, bool slides) {
  Context *c = s->c;
  NameList tile = {0};
  if (slides) {
    Name *position = &outer.items[outer.count - 2];
    int64_t preferred = run_length(s, *position, modest_count(s, outer) / lanes);
    Halves runs = split_by_choice(s, *position, CHOOSE(s, "positions", preferred, 1, 2, 4));
    *position = runs.outer;
    PUSH(c, tile, runs.inner);
  }
  if (lanes > 1) {
    Halves vectors = split_evenly(s, LAST(outer), lanes);
    LAST(outer) = vectors.outer;
    PUSH(c, tile, vectors.inner);
  }
  return tile;
}

static void mark_window_tile(Schedule *s, NameList tile, bool has_lanes) {
  if (has_lanes)
    mark_tile(s, tile);
  else
    FOR_EACH (loop, tile) schedule_step(s, "unroll(%s)", loop);
}

void gpu_rule_window(Schedule *s, const Stage *stage) {
  Context *c = s->c;
  const Block *anchor = stage->anchor;
  const Expr *lead = block_main_operand(c, s->kernel, anchor);
  TiledAxisList axes = tiled_axes(s, stage, NULL, stage->shape.panel ? block_target(anchor) : lead);
  NameList outer = {0};
  FOR_EACH (axis, axes) PUSH(c, outer, axis.loop);
  if (!outer.count) return;
  const Expr *channel = LAST(axes).variable;
  pack_along(s, anchor, channel);

  int64_t lanes =
      integer_min(whole_lanes(s, anchor->name, block_axis(anchor, channel)->binding->name),
                  whole_lanes(s, stage->result, LAST(outer)));
  if (lanes > 1 &&
      !choose_whether(s, "vectors", modest_count(s, outer) / lanes >= gpu_busy_threads(s) / 2))
    lanes = 1;
  bool slides = axes.count > 1 && block_slides(c, anchor) &&
                !CONTAINS(lead->indices, axes.items[axes.count - 2].variable);
  NameList tile = cut_tile(s, outer, lanes, slides);
  NameList all = names_joined(c, outer, tile), units = {0};
  FOR_EACH (loop, loops_of(s, stage->result, NULL))
    if (!CONTAINS(all, loop)) PUSH(c, units, loop);
  reorder_loops(s, names_joined(c, units, all));

  ExprKind combiner;
  NameList sums = summed_loops(c, anchor, block_term(c, anchor, &combiner) ? lead : NULL);
  compute_tile(s, stage, LAST(outer), sums);
  unroll_window(s, sums);
  mark_window_tile(s, tile, lanes > 1);
  mark_window_tile(s, innermost_loops(s, anchor->name, tile.count), lanes > 1);
  gpu_launch_loops(s, outer);
}
