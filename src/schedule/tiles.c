// Steps that the default rules share.
#include "base/integer.h"
#include "ir/spell.h"
#include "schedule/rules.h"

// A costlier epilogue loops over its tile's rows: unrolled, it would only spill and compile slowly.
enum { MOST_UNROLLED_EPILOGUE = 12 };

Halves split_loop(Schedule *s, Name loop, const char *factor, const char *tail) {
  Nest nest = find_loop(s, loop);
  Name block = nests_below(s, nest.stmt).items[0].block->name;
  if (tail)
    schedule_step(s, "split(%s, %s, tail=\"%s\")", loop, factor, tail);
  else
    schedule_step(s, "split(%s, %s)", loop, factor);
  NameList names = loops_of(s, block, NULL);
  return (Halves){names.items[nest.loops.count], names.items[nest.loops.count + 1]};
}

Halves split_evenly(Schedule *s, Name loop, int64_t factor) {
  return split_loop(s, loop, format(s->c, "%lld", (long long)factor), NULL);
}

static const char *listed(Context *c, NameList names) {
  return join(c, (StringList){names.items, names.count, NULL}, ", ");
}

void reorder_loops(Schedule *s, NameList loops) {
  int depth = -1;
  FOR_EACH (loop, loops) {
    int outer = depth;
    depth = find_loop(s, loop).loops.count;
    if (depth > outer) continue;
    schedule_step(s, "reorder(%s)", listed(s->c, loops));
    return;
  }
}

// Where merge-axes has not run, loops of one iteration may lie between those that a rule names.
static NameList with_unit_loops(Schedule *s, NameList loops) {
  NameList all = {0};
  FOR_EACH (outer, find_loop(s, LAST(loops)).loops)
    if (CONTAINS(loops, name_of_loop(outer)) || (all.count && expr_is(outer->loop.extent, 1)))
      PUSH(s->c, all, name_of_loop(outer));
  PUSH(s->c, all, LAST(loops));
  return all.count > loops.count ? all : loops;
}

Name fuse_loops(Schedule *s, NameList loops, const char *wish) {
  if (loops.count < 2) return loops.count ? loops.items[0] : NULL;
  Name name = name_of(s->c, wish);
  for (int i = 2; namer_has(&s->names, name); i++) name = name_format(s->c, "%s_%d", wish, i);
  schedule_step(s, "fuse(%s, into=%s)", listed(s->c, with_unit_loops(s, loops)), name);
  return name;
}

// Work that is typically too little to share may be any amount, so the run counts the tasks. Where
// every iteration costs the same, a task has a fixed number of them, which keeps indices affine.
static void share_by_size(Schedule *s, Name loop) {
  Context *c = s->c;
  const Expr *cost = loop_cost_formula(s, loop), *extent = loop_extent(s, loop);
  const Expr *tasks = expr_min(c, expr_floor_div(c, cost, expr_index(c, WORTH_SHARING)), extent);
  if (facts_interval(c, s->facts, tasks).high < 2) return;
  Nest nest = find_loop(s, loop);
  Name block = nests_below(s, nest.stmt).items[0].block->name;
  int64_t each = expr_estimate(c, cost) / integer_max(expr_estimate(c, extent), 1);
  if (each && cost == expr_scale(c, extent, each))
    schedule_step(s, "split(%s, %lld)", loop, (long long)integer_ceil_div(WORTH_SHARING, each));
  else
    schedule_step(s, "split(%s, parts=max(%s, 1))", loop, spell_expr(c, tasks));
  schedule_step(s, "parallel(%s)", loops_of(s, block, NULL).items[nest.loops.count]);
}

void share_loops(Schedule *s, NameList loops) {
  NameList several = {0};
  FOR_EACH (loop, loops)
    if (!expr_is(loop_extent(s, loop), 1)) PUSH(s->c, several, loop);
  if (!several.count) return;
  if (choose_whether(s, "parallel", loop_cost(s, loops.items[0]) >= WORTH_SHARING))
    schedule_step(s, "parallel(%s)", fuse_loops(s, loops, "task"));
  else
    share_by_size(s, several.items[0]);
}

void mark_tile(Schedule *s, NameList loops) {
  EXPECT(s->c, loops.items);
  if (loops.count > 1)
    schedule_step(s, "unroll(%s)", listed(s->c, SLICE(loops, 0, loops.count - 1)));
  schedule_step(s, "vectorize(%s)", LAST(loops));
}

NameList loop_names(Context *c, StmtList loops) {
  NameList names = {0};
  FOR_EACH (variable, loop_variables(c, loops)) PUSH(c, names, variable->name);
  return names;
}

NameList names_joined(Context *c, NameList first, NameList second) {
  first = LIST_COPY(c, first);
  FOR_EACH (name, second) PUSH_UNIQUE(c, first, name);
  return first;
}

NameList loops_of(Schedule *s, Name block, Name at) {
  Nest nest = schedule_nest(s, block);
  return loop_names(s->c, loops_inside(s, &nest, at));
}

NameList innermost_loops(Schedule *s, Name block, int count) {
  NameList names = loops_of(s, block, NULL);
  return SLICE(names, names.count - count, names.count);
}

Name loop_for(Schedule *s, Name block, Name at, const Expr *variable) {
  const Axis *axis = block_axis(schedule_nest(s, block).block, variable);
  FOR_EACH (loop, loops_of(s, block, at))
    if (axis && expr_uses(s->c, axis->binding, expr_index_variable(s->c, loop))) return loop;
  return NULL;
}

TiledAxisList tiled_axes(Schedule *s, const Stage *stage, Name at, const Expr *lead) {
  Context *c = s->c;
  Nest nest = schedule_nest(s, stage->result);
  const Expr *target = block_target(stage->anchor),
             *read = nest_reads(c, &nest, target->buffer).items[0];
  TiledAxisList axes = {0};
  FOR_EACH (i, access_order(c, stage->anchor, lead))
    FOR_EACH (variable, expr_find(c, read->indices.items[i], EXPR_VARIABLE)) {
      Name loop = loop_for(s, stage->result, at, variable);
      if (loop) PUSH(c, axes, (TiledAxis){target->indices.items[i], loop});
    }
  return axes;
}

NameList summed_loops(Context *c, const Block *anchor, const Expr *lead) {
  NameList sums = {0}, unordered = {0};
  ExprList strides = {0};
  FOR_EACH (axis, anchor->axes) {
    if (!axis.reduces) continue;
    PUSH(c, unordered, axis.binding->name);
    PUSH(c, strides, expr_index(c, lead ? access_stride(c, lead, axis.variable) : 0));
  }
  if (!unordered.count) return sums;
  FOR_EACH (i, strides_order(c, strides)) PUSH(c, sums, unordered.items[i]);
  return sums;
}

void compute_tile(Schedule *s, const Stage *stage, Name at, NameList sums) {
  schedule_step(s, "compute_at(%s, %s, \"local\")", stage->anchor->name, at);
  reorder_loops(s, names_joined(s->c, sums, loops_of(s, stage->anchor->name, at)));
}

static bool stores_whole_vectors(Schedule *s, const Stage *stage, NameList tile) {
  Nest nest = schedule_nest(s, stage->result);
  const Expr *target = in_loop_terms(s->c, &nest, block_target(nest.block));
  return access_is_contiguous(s->c, target, expr_index_variable(s->c, LAST(tile)));
}

void finish_stored_tile(Schedule *s, const Stage *stage, NameList tile) {
  if (stores_whole_vectors(s, stage, tile))
    mark_tile(s, SLICE(tile, tile.count - 2, tile.count));
  else
    reorder_loops(s, names_joined(s->c, SLICE(tile, tile.count - 2, tile.count), tile));
}

void finish_tile(Schedule *s, const Stage *stage, Name at, NameList tile) {
  bool light = block_cost(s->c, schedule_nest(s, stage->result).block) <= MOST_UNROLLED_EPILOGUE;
  if (choose_whether(s, "epilogue in registers", light && stores_whole_vectors(s, stage, tile))) {
    mark_tile(s, tile);
  } else {
    schedule_step(s, "cache_write(%s, \"local\", at=%s)", stage->anchor->name, at);
    NestList nests = nests_below(s, find_loop(s, at).stmt);
    mark_tile(s, innermost_loops(s, nests.items[nests.count - 2].block->name, tile.count));
    finish_stored_tile(s, stage, tile);
  }
  mark_tile(s, innermost_loops(s, stage->anchor->name, tile.count));
}
