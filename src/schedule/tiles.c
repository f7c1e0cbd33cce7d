// Steps and estimates that the default rules share.
#include "base/integer.h"
#include "schedule/rules.h"

// Less scalar work than this is done before a second thread could have started on it.
enum { WORTH_SHARING = 1 << 16 };
// A costlier epilogue loops over its tile's rows: unrolled, it would only spill and compile slowly.
enum { MOST_UNROLLED_EPILOGUE = 16 };
enum { COST_OF_MATH = 12, FEWEST_LANES = 4 };

Halves split_loop(Schedule *s, Name loop, const char *factor, const char *tail) {
  int depth = find_loop(s, loop).loops.count;
  Name block = nests_below(s, find_loop(s, loop).stmt).items[0].block->name;
  if (tail)
    schedule_step(s, "split(%s, %s, tail=\"%s\")", loop, factor, tail);
  else
    schedule_step(s, "split(%s, %s)", loop, factor);
  NameList names = loop_names(s->c, schedule_nest(s, block).loops);
  return (Halves){names.items[depth], names.items[depth + 1]};
}

static const char *listed(Context *c, NameList names) {
  return join(c, (StringList){names.items, names.count, NULL}, ", ");
}

void reorder_loops(Schedule *s, NameList loops) {
  bool in_order = true;
  for (int i = 1; i < loops.count; i++)
    in_order = in_order && find_loop(s, loops.items[i - 1]).loops.count <
                               find_loop(s, loops.items[i]).loops.count;
  if (!in_order) schedule_step(s, "reorder(%s)", listed(s->c, loops));
}

Name fuse_loops(Schedule *s, NameList loops, const char *wish) {
  if (loops.count < 2) return loops.count ? loops.items[0] : NULL;
  Name name = name_of(s->c, wish);
  while (namer_has(&s->names, name)) name = name_format(s->c, "%s_", name);
  schedule_step(s, "fuse(%s, into=%s)", listed(s->c, loops), name);
  return name;
}

void share_loops(Schedule *s, NameList loops, int64_t work) {
  int64_t tasks = 1;
  FOR_EACH (loop, loops)
    tasks =
        integer_min(tasks * expr_estimate(s->c, find_loop(s, loop).stmt->loop.extent), INT32_MAX);
  bool symbolic = s->kernel->sizes.count && loops.count;
  if ((tasks > 1 || symbolic) && choose_whether(s, "parallel", work >= WORTH_SHARING))
    schedule_step(s, "parallel(%s)", fuse_loops(s, loops, "task"));
}

void mark_tile(Schedule *s, NameList loops) {
  if (loops.count > 1)
    schedule_step(s, "unroll(%s)", listed(s->c, SLICE(loops, 0, loops.count - 1)));
  schedule_step(s, "vectorize(%s)", LAST(loops));
}

NameList loop_names(Context *c, StmtList loops) {
  NameList names = {0};
  FOR_EACH (variable, loop_variables(c, loops)) PUSH(c, names, variable->name);
  return names;
}

int64_t known_extent(const Expr *extent) {
  return expr_is_constant(extent) ? extent->constant.integer : 0;
}

int64_t lanes_for(Schedule *s, const Block *block, const Expr *extent) {
  int bytes = dtype_bytes(DTYPE_FLOAT32);
  FOR_EACH (access, stmts_find_exprs(s->c, block->body, EXPR_LOAD))
    if (dtype_bytes(access->type) > bytes && LAST(block->body)->store.target->type != DTYPE_FLOAT32)
      bytes = dtype_bytes(access->type);
  int64_t lanes = target_lanes(s->target, bytes), known = known_extent(extent);
  while (known && lanes > FEWEST_LANES && known <= lanes / 2) lanes /= 2;
  return lanes;
}

static int64_t expr_cost(Context *c, Map *seen, const Expr *e) {
  if (e->type == DTYPE_INDEX || expr_is_constant(e) || e->kind == EXPR_VARIABLE || map_get(seen, e))
    return 0;
  map_put(c, seen, e, e);
  bool slow = e->kind == EXPR_DIV || (expr_info(e->kind)->flags & IS_MATH);
  int64_t cost = slow ? COST_OF_MATH : 1;
  FOR_EACH (operand, expr_operands(e)) cost += expr_cost(c, seen, operand);
  return cost;
}

int64_t block_cost(Context *c, const Block *block) {
  Map seen = {0};
  int64_t cost = 0;
  FOR_EACH (store, stmts_expand_lets(c, block->body))
    cost += expr_cost(c, &seen, store->store.value);
  return integer_max(cost, 1);
}

int64_t kernel_cost(Schedule *s) {
  double total = 0;
  FOR_EACH (nest, nests_below(s, NULL)) {
    double cost = (double)block_cost(s->c, nest.block);
    FOR_EACH (extent, loop_extents(s->c, nest.loops)) cost *= (double)expr_estimate(s->c, extent);
    total += cost;
  }
  return total < 1e18 ? (int64_t)total : INT64_MAX;
}

TiledAxisList tiled_axes(Schedule *s, const Block *anchor, const Block *result, const Expr *lead) {
  Nest nest = schedule_nest(s, result->name);
  const Expr *target = block_target(anchor),
             *read = nest_reads(s->c, &nest, target->buffer).items[0];
  TiledAxisList axes = {0};
  FOR_EACH (i, access_order(s->c, anchor, lead)) {
    const Axis *own = block_axis(anchor, target->indices.items[i]);
    const Axis *theirs = block_axis(result, read->indices.items[i]);
    if (own && theirs) PUSH(s->c, axes, (TiledAxis){own, theirs->binding->name});
  }
  return axes;
}

NameList compute_tile(Schedule *s, const Block *anchor, Name at, const Expr *lead) {
  Context *c = s->c;
  schedule_step(s, "compute_at(%s, %s, \"local\")", anchor->name, at);
  NameList sums = {0}, unordered = {0};
  ExprList strides = {0};
  FOR_EACH (axis, anchor->axes) {
    if (!axis.reduces) continue;
    PUSH(c, unordered, axis.binding->name);
    PUSH(c, strides, expr_index(c, lead ? access_stride(c, lead, axis.variable) : 0));
  }
  FOR_EACH (i, strides_order(c, strides)) PUSH(c, sums, unordered.items[i]);
  Nest nest = schedule_nest(s, anchor->name);
  NameList order = sums;
  FOR_EACH (loop, loop_names(c, loops_inside(s, &nest, at))) PUSH_UNIQUE(c, order, loop);
  reorder_loops(s, order);
  return sums;
}

NameList innermost_loops(Schedule *s, Name block, int count) {
  NameList names = loop_names(s->c, schedule_nest(s, block).loops);
  return SLICE(names, names.count - count, names.count);
}

void finish_tile(Schedule *s, const Block *anchor, const Block *result, Name at, NameList tile,
                 Name inner) {
  Context *c = s->c;
  bool contiguous = false;
  FOR_EACH (axis, result->axes)
    if (axis.binding->name == inner)
      contiguous = access_is_contiguous(c, block_target(result), axis.variable);
  bool unrolled = contiguous && block_cost(c, result) <= MOST_UNROLLED_EPILOGUE;
  if (choose_whether(s, "epilogue in registers", unrolled)) {
    mark_tile(s, tile);
  } else {
    schedule_step(s, "cache_write(%s, \"local\", at=%s)", anchor->name, at);
    NestList nests = nests_below(s, find_loop(s, at).stmt);
    mark_tile(s, innermost_loops(s, nests.items[nests.count - 2].block->name, tile.count));
    if (contiguous) mark_tile(s, SLICE(tile, tile.count - 2, tile.count));
  }
  mark_tile(s, innermost_loops(s, anchor->name, tile.count));
}
