// The primitives that bring data closer to a block: cache_write, cache_read and rfactor.

#include "schedule/primitives.h"

static const Expr *only_target(Schedule *s, const Block *block) {
  ExprList written = stmts_writes(s->c, block->body);
  if (block->opaque || written.count != 1)
    refuse(s, "block `%s` must store one element an instance", block->name);
  return written.items[0];
}

// The statement directly below the place that `inner` starts at.
static const Stmt *top_of(const Nest *nest, StmtList inner) {
  return inner.count ? inner.items[0] : nest->stmt;
}

// An axis for each loop, bound to it.
static AxisList axes_for(Schedule *s, StmtList loops, bool reduces) {
  AxisList axes = {0};
  FOR_EACH (loop, loops)
    PUSH(s->c, axes,
         (Axis){fresh_variable(s, "v"), loop->loop.extent, loop->loop.variable, reduces});
  return axes;
}

static AxisList spatial_axes(Context *c, const Block *block, const Mirror *mirror) {
  AxisList axes = {0};
  FOR_EACH (axis, block->axes) {
    axis.binding = expr_substitute(c, axis.binding, mirror->from, mirror->to);
    if (!axis.reduces) PUSH(c, axes, axis);
  }
  return axes;
}

// Replaces the block, and surrounds the statement that holds it below `loop`.
static void rebuild_around(Schedule *s, const Nest *nest, const Stmt *block, Name loop,
                           StmtList before, StmtList after) {
  if (loop && find_loop(s, loop).stmt->loop.kind == LOOP_VECTORIZED)
    refuse(s, "loop `%s` is vectorized, and can hold only its one block", loop);
  replace_stmt(s, nest->stmt, stmt_list(s->c, block));
  Nest changed = schedule_nest(s, block->block.name);
  const Stmt *top = top_of(&changed, loops_inside(s, &changed, loop));
  PUSH(s->c, before, top);
  APPEND(s->c, before, after);
  replace_stmt(s, top, before);
}

static void require_unshared(Schedule *s, StmtList loops, Scope scope) {
  FOR_EACH (loop, loops)
    if (scope == SCOPE_LOCAL && loop->loop.kind == LOOP_PARALLEL)
      refuse(s, "a local buffer cannot span parallel loop `%s`", loop->loop.variable->name);
}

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

void primitive_cache_write(Schedule *s, Name name, Name loop, Scope scope) {
  Context *c = s->c;
  Nest nest = schedule_nest(s, name);
  const Expr *target = only_target(s, nest.block);
  StmtList inner = loops_inside(s, &nest, loop), spatial = {0};
  require_unshared(s, inner, scope);
  StmtList outer_sums = {0}, inner_sums = {0};
  FOR_EACH (around, nest.loops) {
    bool reduces = block_reduces_over(c, nest.block, around->loop.variable),
         inside = CONTAINS(inner, around);
    StmtList *kind = !reduces ? &spatial : inside ? &inner_sums : &outer_sums;
    if (reduces || inside) PUSH(c, *kind, around);
  }
  if (outer_sums.count && !inner_sums.count)
    refuse(s, "no reduction loop of `%s` is inside `%s`", name, loop);
  FOR_EACH (other, nests_below(s, top_of(&nest, inner)))
    if (other.stmt != nest.stmt && nest_reads(c, &other, target->buffer).count)
      refuse(s, "block `%s` reads `%s` too early", other.block->name, target->buffer->name);
  require_allocated_outside(s, target->buffer, top_of(&nest, inner));

  Name cached = fresh_variable(s, "%s.cached", name)->name;
  Mirror mirror =
      mirror_loops(s, &nest, spatial, loop_variables(c, spatial), cached, target->type, scope);
  Block copy = {cached, spatial_axes(c, nest.block, &mirror),
                .predicate = mirror_predicate(c, &mirror, nest.block, inner)};
  copy.body = stmt_list(c, stmt_store(c, expr_substitute(c, target, mirror.from, mirror.to),
                                      mirror_access(c, &mirror, &copy, mirror.to)));
  const Expr *staged = mirror_access(c, &mirror, nest.block, mirror.from);
  Block block = with_access(s, nest.block, target, staged)->block;
  if (outer_sums.count) {
    // The tile resumes the sums that the copy has left, and the copy starts them.
    APPEND(c, copy.axes, axes_for(s, outer_sums, true));
    copy.init = stmts_substitute(c, nest.block->init, mirror.from, mirror.to);
    block = reducing_along(s, block, inner_sums);
    block.init = stmt_list(c, stmt_store(c, staged, target));
  }
  rebuild_around(s, &nest, stmt_block(c, block), loop,
                 stmt_list(c, stmt_allocate(c, mirror.buffer, NULL)),
                 stmt_list(c, wrap_in_loops(c, mirror.loops, stmt_block(c, copy))));
}

// The element, or 0 where a tail or a guard takes its indices out of range.
static const Expr *read_or_zero(Context *c, const Facts *facts, const Expr *load) {
  ExprList guards = {0};
  FOR_RANGE (i, load->indices.count)
    FOR_EACH (term, expr_conjuncts(
                        c, expr_within(c, load->indices.items[i], load->buffer->shape.items[i])))
      if (!prove(c, facts, term)) PUSH(c, guards, term);
  return expr_ternary(c, EXPR_CONDITIONAL, expr_all(c, guards), load,
                      expr_integer(c, load->type, 0));
}

void primitive_cache_read(Schedule *s, Name name, Name buffer, Name loop, Scope scope) {
  Context *c = s->c;
  Nest nest = schedule_nest(s, name);
  const Expr *load = only_read(s, &nest, buffer), *element = in_loop_terms(c, &nest, load);
  StmtList inner = loops_inside(s, &nest, loop);
  require_unshared(s, inner, scope);
  FOR_EACH (index, element->indices)
    if (index->holds & (HOLDS_LOAD | HOLDS_CHECK))
      refuse(s, "the index into `%s` depends on data", buffer);
  FOR_EACH (other, nests_below(s, top_of(&nest, inner)))
    if (nest_writes(c, &other, load->buffer))
      refuse(s, "block `%s` writes `%s` further in", other.block->name, buffer);
  if (CONTAINS(stmts_reads(c, nest.block->init), load))
    refuse(s, "the init of `%s` reads `%s`", name, buffer);

  Name packed = fresh_variable(s, "%s.packed", buffer)->name;
  Mirror mirror = mirror_loops(s, &nest, inner, element->indices, packed, load->type, scope);
  Block copy = {packed, .axes = axes_for(s, mirror.loops, false)};
  ExprList variables = block_variables(c, &copy);
  // The copy runs even where a loop that it does not follow is empty, so that loop tells it
  // nothing.
  const Facts *facts = symbols_facts(c, s->kernel->sizes);
  FOR_EACH (around, nest.loops)
    if (!CONTAINS(inner, around) || CONTAINS(mirror.from, around->loop.variable))
      facts = stmt_facts_inside(c, facts, around, 0);
  const Expr *value = expr_substitute(c, read_or_zero(c, facts, element), mirror.from, variables);
  copy.body = stmt_list(c, stmt_store(c, expr_load(c, mirror.buffer, variables), value));
  StmtList before = LIST_OF(c, StmtList, stmt_allocate(c, mirror.buffer, NULL),
                            wrap_in_loops(c, mirror.loops, stmt_block(c, copy)));
  rebuild_around(s, &nest,
                 with_access(s, nest.block, load, expr_load(c, mirror.buffer, mirror.from)), loop,
                 before, (StmtList){0});
}

// The block's reduction loops, which must be its innermost ones and hold nothing else.
static StmtList reduction_chain(Schedule *s, const Nest *nest) {
  StmtList chain = {0};
  FOR_EACH (loop, nest->loops) {
    bool reduces = block_reduces_over(s->c, nest->block, loop->loop.variable);
    if (reduces ? loop->loop.body.count > 1 : chain.count > 0)
      refuse(s, "the reduction loops of `%s` must be innermost, and alone", nest->block->name);
    if (reduces) PUSH(s->c, chain, loop);
  }
  return chain;
}

void primitive_rfactor(Schedule *s, Name name, NameList names) {
  Context *c = s->c;
  Nest nest = schedule_nest(s, name);
  require_commutative(s, nest.block);
  StmtList chain = reduction_chain(s, &nest), lanes = {0}, rest = {0};
  FOR_EACH (loop, chain) {
    StmtList *side = CONTAINS(names, loop->loop.variable->name) ? &lanes : &rest;
    PUSH(c, *side, loop);
  }
  if (lanes.count != names.count || !rest.count)
    refuse(s, "rfactor takes some of the reduction loops of `%s`, but not all", name);
  FOR_EACH (term, expr_conjuncts(c, nest.block->predicate))
    if (expr_uses_any(c, term, loop_variables(c, lanes)) &&
        !expr_uses_any(c, term, loop_variables(c, rest)))
      refuse(s, "the factored loops of `%s` have a tail of their own", name);

  ExprKind combiner;
  const Expr *term = block_term(c, nest.block, &combiner), *target = block_target(nest.block);
  Name partial = fresh_variable(s, "%s.partial", name)->name;
  Mirror mirror =
      mirror_loops(s, &nest, lanes, loop_variables(c, lanes), partial, target->type, SCOPE_LOCAL);

  // The old reduction variables become expressions over one new variable for each loop.
  Block part = {partial, axes_for(s, lanes, false), .predicate = nest.block->predicate};
  APPEND(c, part.axes, axes_for(s, rest, true));
  FOR_EACH (axis, nest.block->axes)
    if (axis.reduces)
      term = expr_replace(
          c, term, axis.variable,
          expr_substitute(c, axis.binding, block_bindings(c, &part), block_variables(c, &part)));
  APPEND(c, part.axes, spatial_axes(c, nest.block, &mirror));
  const Expr *sum = expr_load(c, mirror.buffer, mirror.from);
  part.init = stmt_list(c, stmt_store(c, sum, combiner_identity(c, combiner, sum->type)));
  part.body = stmts_share(c, stmt_list(c, stmt_store(c, sum, expr_binary(c, combiner, sum, term))),
                          &s->names, "t");

  Block total = {name, spatial_axes(c, nest.block, &mirror), .init = nest.block->init,
                 .predicate = mirror_predicate(c, &mirror, nest.block, chain)};
  APPEND(c, total.axes, axes_for(s, mirror.loops, true));
  const Expr *each = expr_load(c, mirror.buffer, mirror.to);
  total.body = stmt_list(c, stmt_store(c, target, expr_binary(c, combiner, target, each)));
  replace_stmt(s, chain.items[0],
               LIST_OF(c, StmtList, stmt_allocate(c, mirror.buffer, NULL),
                       wrap_in_loops(c, chain, stmt_block(c, part)),
                       wrap_in_loops(c, mirror.loops, stmt_block(c, total))));
}
