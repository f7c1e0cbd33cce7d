// The primitives that bring data closer to a block: cache_write and cache_read.
#include "schedule/primitives.h"

// The block with a reduction axis for each of `loops` and no other; its old ones are spelled out.
static Block reducing_along(Schedule *s, Block block, StmtList loops) {
  Context *c = s->c;
  Block sums = {.axes = axes_for(s, loops, true)};
  ExprList from = {0}, to = {0};
  FOR_EACH (axis, block.axes) {
    if (!axis.reduces) continue;
    PUSH(c, from, axis.variable);
    PUSH(c, to,
         expr_substitute(c, axis.binding, block_bindings(c, &sums), block_variables(c, &sums)));
  }
  block.body = stmts_substitute(c, block.body, from, to);
  block.axes = spatial_axes(c, &block, &(Mirror){0});
  APPEND(c, block.axes, sums.axes);
  return block;
}

// The init of a block that goes on from what its target holds, now that it stores `staged`.
static StmtList starting_tile(Context *c, const Block *block, const Expr *target,
                              const Expr *staged) {
  StmtList init = stmts_expand_lets(c, block->init);
  return stmt_list(c, stmt_store(c, staged, init.count ? LAST(init)->store.value : target));
}

// A cache of the whole result is indexed like it, whatever has become of the block's loops. So its
// copy is a plain nest, which can still move.
static void cache_whole(Schedule *s, const Nest *nest, const Expr *target, Name cached,
                        Scope scope) {
  Context *c = s->c;
  const Buffer *whole = target->buffer;
  const Buffer *cache =
      tile_buffer(s, (Buffer){cached, whole->type, .scope = scope, .shape = whole->shape});
  Block copy = block_over(s, cached, whole->shape);
  ExprList element = block_variables(c, &copy);
  copy.body =
      stmt_list(c, stmt_store(c, expr_load(c, whole, element), expr_load(c, cache, element)));
  rebuild_around(s, nest, with_access(s, nest->block, target, expr_load(c, cache, target->indices)),
                 NULL, stmt_list(c, stmt_allocate(c, cache, NULL)),
                 stmt_list(c, own_nest(s, copy)));
}

static bool is_plain(Context *c, const Nest *nest) {
  return block_of_nest(c, top_of(nest, nest->loops)) && expr_is(nest->block->predicate, true);
}

// `outer_sums` and `inner_sums` are the reduction loops outside and inside of the place.
typedef struct Tile {
  StmtList spatial, outer_sums, inner_sums;
} Tile;

static Tile tile_of(Context *c, const Nest *nest, StmtList inner) {
  Tile tile = {0};
  FOR_EACH (loop, nest->loops) {
    bool reduces = block_reduces_over(c, nest->block, loop->loop.variable);
    bool inside = CONTAINS(inner, loop);
    StmtList *kind = !reduces ? &tile.spatial : inside ? &tile.inner_sums : &tile.outer_sums;
    if (reduces || inside) PUSH(c, *kind, loop);
  }
  return tile;
}

void primitive_cache_write(Schedule *s, Name name, Name loop, Scope scope) {
  Context *c = s->c;
  Nest nest = schedule_nest(s, name);
  const Expr *target = only_target(s, nest.block);
  StmtList inner = loops_inside(s, &nest, loop);
  require_unshared(s, inner, scope);
  Tile tile = tile_of(c, &nest, inner);
  if (tile.outer_sums.count && !tile.inner_sums.count)
    refuse(s, "no reduction loop of `%s` is inside `%s`", name, loop);
  require_sole_user(s, &nest, top_of(&nest, inner), target->buffer);
  require_allocated_outside(s, target->buffer, top_of(&nest, inner));

  Name cached = fresh_variable(s, "%s.cached", name)->name;
  if (!loop && !is_plain(c, &nest) && is_whole_block(s, nest.block) &&
      visits_whole(c, nest.block, target) && !starts_from_target(c, nest.block)) {
    cache_whole(s, &nest, target, cached, scope);
    return;
  }
  Mirror mirror = mirror_loops(s, &nest, tile.spatial, loop_variables(c, tile.spatial), cached,
                               target->type, scope);
  Block copy = {cached, spatial_axes(c, nest.block, &mirror),
                .predicate = mirror_predicate(c, &mirror, nest.block, inner)};
  copy.body = stmt_list(c, stmt_store(c, expr_substitute(c, target, mirror.from, mirror.to),
                                      mirror_access(c, &mirror, &copy, mirror.to)));
  const Expr *staged = mirror_access(c, &mirror, nest.block, mirror.from);
  Block block = with_access(s, nest.block, target, staged)->block;
  if (starts_from_target(c, nest.block)) block.init = starting_tile(c, nest.block, target, staged);
  if (tile.outer_sums.count) {
    // The tile resumes the sums that the copy has left, and the copy starts them.
    APPEND(c, copy.axes, axes_for(s, tile.outer_sums, true));
    copy.init = stmts_substitute(c, nest.block->init, mirror.from, mirror.to);
    block = reducing_along(s, block, tile.inner_sums);
    block.init = stmt_list(c, stmt_store(c, staged, target));
  }
  follow_marks(s, &mirror);
  rebuild_around(s, &nest, stmt_block(c, block), loop,
                 stmt_list(c, stmt_allocate(c, mirror.buffer, NULL)),
                 stmt_list(c, wrap_in_loops(c, mirror.loops, stmt_block(c, copy))));
}

// The tests of the block's padded tails.
static ExprList tail_tests(Context *c, const Nest *nest) {
  ExprList tests = {0};
  FOR_EACH (term, expr_conjuncts(c, nest->block->predicate))
    if (term->kind == EXPR_PAD) PUSH(c, tests, simplify(c, nest->facts, term->value));
  return tests;
}

// Those of the tails that run along the copy, and past which its source is not 0 already.
static const Expr *within_tails(Schedule *s, const Nest *nest, const Facts *facts, StmtList inner,
                                const Mirror *mirror, const Expr *element) {
  Context *c = s->c;
  ExprList others = {0}, tests = {0};
  FOR_EACH (variable, loop_variables(c, inner))
    if (!CONTAINS(mirror->from, variable)) PUSH(c, others, variable);
  FOR_EACH (test, tail_tests(c, nest)) {
    const Facts *excess = facts_assume(c, facts, expr_unary(c, EXPR_NOT, test));
    if (expr_uses_any(c, test, mirror->from) && !expr_uses_any(c, test, others) &&
        !is_zero_where(s, excess, nest->block, element))
      PUSH(c, tests, test);
  }
  return expr_all(c, tests);
}

// The copy is laid out as the loops inside read it.
static void cache_in_order(Schedule *s, Nest nest, const Expr *load, Name loop, Name packed,
                           Scope scope) {
  Context *c = s->c;
  const Expr *element = in_loop_terms(c, &nest, load);
  // A shared tile is 0 past a padded tail, so that its readers may drop the tail.
  if (scope == SCOPE_SHARED)
    element = simplify(c, facts_assume(c, nest.facts, expr_all(c, tail_tests(c, &nest))), element);
  StmtList inner = loops_inside(s, &nest, loop);
  Mirror mirror = mirror_loops(s, &nest, inner, element->indices, packed, load->type, scope);
  Block copy = {packed, .axes = axes_for(s, mirror.loops, false)};
  ExprList variables = block_variables(c, &copy);
  // The copy runs even where a loop that it does not follow is empty, so that loop tells it
  // nothing.
  const Facts *facts = s->facts;
  FOR_EACH (around, nest.loops)
    if (!CONTAINS(inner, around) || CONTAINS(mirror.from, around->loop.variable))
      facts = stmt_facts_inside(c, facts, around, 0);
  const Expr *inside = scope == SCOPE_SHARED
                           ? within_tails(s, &nest, facts, inner, &mirror, element)
                           : expr_bool(c, true);
  ExprList tests = expr_conjuncts(c, inside);
  APPEND(c, tests, range_tests(c, facts_assume(c, facts, inside), element));
  const Expr *value = expr_ternary(c, EXPR_CONDITIONAL, expr_all(c, tests), element,
                                   expr_integer(c, load->type, 0));
  value = expr_substitute(c, value, mirror.from, variables);
  copy.body = stmt_list(c, stmt_store(c, expr_load(c, mirror.buffer, variables), value));
  StmtList before = LIST_OF(c, StmtList, stmt_allocate(c, mirror.buffer, NULL), own_nest(s, copy));
  // A plain block stays so, and can still move.
  const Expr *cached = is_plain(c, &nest) ? mirror_access(c, &mirror, nest.block, mirror.from)
                                          : expr_load(c, mirror.buffer, mirror.from);
  rebuild_around(s, &nest, with_access(s, nest.block, load, cached), loop, before, (StmtList){0});
}

// Makes the readers read a copy of the box that holds all that they read, and returns its making.
static StmtList copy_box(Schedule *s, NestList readers, const Buffer *whole, Name loop, Name packed,
                         Scope scope) {
  Context *c = s->c;
  Box box = read_from_box(s, whole, readers, loop, packed, scope);
  Block copy = block_over(s, packed, box.size);
  ExprList within = block_variables(c, &copy), element = {0};
  const Facts *facts = box.facts;
  FOR_RANGE (i, within.count) {
    PUSH(c, element, expr_add(c, box.start.items[i], within.items[i]));
    facts = facts_loop(c, facts, within.items[i], box.size.items[i]);
  }
  const Expr *value =
      read_or(c, facts, expr_load(c, whole, element), expr_integer(c, whole->type, 0));
  copy.body = stmt_list(c, stmt_store(c, expr_load(c, box.tile, within), value));
  return LIST_OF(c, StmtList, stmt_allocate(c, box.tile, NULL), own_nest(s, copy));
}

void primitive_cache_read(Schedule *s, Name name, Name buffer, Name loop, Scope scope) {
  Context *c = s->c;
  Nest nest = schedule_nest(s, name);
  ExprList loads = operand_reads(s, &nest, buffer);
  const Buffer *whole = loads.items[0]->buffer;
  StmtList inner = loops_inside(s, &nest, loop);
  require_unshared(s, inner, scope);
  if (CONTAINS(buffers_written(c, stmt_list(c, top_of(&nest, inner))), whole))
    refuse(s, "`%s` is written further in, in loop `%s`", buffer,
           name_of_loop(top_of(&nest, inner)));
  require_init_inside(s, &nest, whole, loop);

  bool in_order = loads.count == 1 && !stmts_touch(c, nest.block->init, whole);
  FOR_EACH (index, loads.items[0]->indices) in_order = in_order && expr_is_pure(index);
  Name packed = fresh_variable(s, "%s.packed", buffer)->name;
  if (in_order) {
    cache_in_order(s, nest, loads.items[0], loop, packed, scope);
    return;
  }
  StmtList copy = copy_box(s, LIST_OF(c, NestList, nest), whole, loop, packed, scope);
  nest = schedule_nest(s, name);
  rebuild_around(s, &nest, nest.stmt, loop, copy, (StmtList){0});
}

void primitive_cache_read_for_all(Schedule *s, NameList names, Name buffer, Name loop,
                                  Scope scope) {
  Context *c = s->c;
  if (!loop) refuse(s, "a copy for several blocks needs `at`, a loop around them all");
  const Buffer *whole = find_buffer(s, buffer);
  const Stmt *place = find_loop(s, loop).stmt;
  if (stmts_write_to(c, place->loop.body, whole))
    refuse(s, "`%s` is written further in, in loop `%s`", buffer, loop);
  NestList readers = {0};
  FOR_RANGE (i, names.count) {
    Name name = names.items[i];
    if (INDEX_OF(names, name) != i) refuse(s, "block `%s` is named twice", name);
    Nest nest = schedule_nest(s, name);
    require_unshared(s, loops_inside(s, &nest, loop), scope);
    require_init_inside(s, &nest, whole, loop);
    if (nest.block->opaque || INDEX_OF(nest.loops, place) < nest.enclosed ||
        !nest_reads(c, &nest, whole).count)
      refuse(s, "block `%s` must read `%s`, and under no test that loop `%s` does not show", name,
             buffer, loop);
    PUSH(c, readers, nest);
  }
  Name packed = fresh_variable(s, "%s.packed", buffer)->name;
  prepend_to(s, loop, copy_box(s, readers, whole, loop, packed, scope));
}
