// The primitives that take a reduction apart: rfactor and decompose_reduction.
#include "schedule/primitives.h"

enum { MOST_LOCAL_PARTIALS = 1024 };

// The loops from the block's first reduction loop inward.
static StmtList reduction_nest(Schedule *s, const Nest *nest) {
  FOR_RANGE (i, nest->loops.count)
    if (block_reduces_over(s->c, nest->block, nest->loops.items[i]->loop.variable))
      return loops_inside(s, nest, i ? name_of_loop(nest->loops.items[i - 1]) : NULL);
  refuse(s, "block `%s` has no reduction loop", nest->block->name);
}

static Name loop_around(const Nest *nest, StmtList inner) {
  int outer = nest->loops.count - inner.count;
  return outer ? name_of_loop(nest->loops.items[outer - 1]) : NULL;
}

// A few partial results for the innermost loop are a vector's lanes. Any others are for threads.
static Scope partial_scope(Context *c, StmtList kept, const Stmt *innermost) {
  FOR_EACH (loop, kept)
    if (!expr_is_constant(loop->loop.extent) || is_out_of_reach(loop, SCOPE_LOCAL))
      return SCOPE_GLOBAL;
  int64_t count = expr_product(c, loop_extents(c, kept))->constant.integer;
  return CONTAINS(kept, innermost) && count <= MOST_LOCAL_PARTIALS ? SCOPE_LOCAL : SCOPE_GLOBAL;
}

// The roles of the loops that the reduction spans.
typedef struct Factoring {
  StmtList factored, summed; // reduction loops
  StmtList kept;             // those that index the partial results: the factored and the spatial
} Factoring;

static Factoring sort_loops(Schedule *s, const Nest *nest, StmtList inner, NameList names) {
  Context *c = s->c;
  FOR_EACH (name, names) {
    const Stmt *loop = find_loop(s, name).stmt;
    if (!CONTAINS(inner, loop) || !block_reduces_over(c, nest->block, loop->loop.variable))
      refuse(s, "`%s` is no reduction loop of `%s`", name, nest->block->name);
  }
  Factoring f = {0};
  FOR_EACH (loop, inner) {
    bool factored = CONTAINS(names, name_of_loop(loop));
    bool summed = !factored && block_reduces_over(c, nest->block, loop->loop.variable);
    if (factored) PUSH(c, f.factored, loop);
    if (summed) PUSH(c, f.summed, loop);
    if (!summed) PUSH(c, f.kept, loop);
  }
  return f;
}

// The old reduction variables become expressions over one new variable for each loop.
static Block partial_block(Schedule *s, const Block *block, const Factoring *f, const Expr *sum) {
  Context *c = s->c;
  ExprKind combiner;
  const Expr *term = block_term(c, block, &combiner);
  Block part = {sum->buffer->name, axes_for(s, f->factored, false), .predicate = block->predicate};
  APPEND(c, part.axes, axes_for(s, f->summed, true));
  FOR_EACH (axis, block->axes)
    if (axis.reduces)
      term = expr_replace(
          c, term, axis.variable,
          expr_substitute(c, axis.binding, block_bindings(c, &part), block_variables(c, &part)));
  APPEND(c, part.axes, spatial_axes(c, block, &(Mirror){0}));
  if (f->summed.count) {
    part.init = stmt_list(c, stmt_store(c, sum, combiner_identity(c, combiner, sum->type)));
    term = expr_binary(c, combiner, sum, term);
  }
  part.body = stmts_share(c, stmt_list(c, stmt_store(c, sum, term)), &s->names, "t");
  return part;
}

void primitive_rfactor(Schedule *s, Name name, NameList names, const Scope *scope) {
  Context *c = s->c;
  Nest nest = schedule_nest(s, name);
  StmtList inner = reduction_nest(s, &nest);
  require_commutative(s, nest.block);
  const Expr *target = block_target(nest.block);
  require_sole_user(s, &nest, inner.items[0], target->buffer);
  require_steady_init(s, nest.block, inner.items[0]);
  Factoring f = sort_loops(s, &nest, inner, names);
  Scope usual = f.summed.count ? partial_scope(c, f.kept, LAST(inner)) : SCOPE_GLOBAL;
  if (scope) require_unshared(s, inner, *scope);
  Name partial = fresh_variable(s, "%s.partial", name)->name;
  Mirror mirror = mirror_loops(s, &nest, f.kept, loop_variables(c, f.kept), partial, target->type,
                               scope ? *scope : usual);
  Block part = partial_block(s, nest.block, &f, expr_load(c, mirror.buffer, mirror.from));

  Block total = {name, spatial_axes(c, nest.block, &mirror),
                 .predicate = mirror_predicate(c, &mirror, nest.block, inner),
                 .init = stmts_substitute(c, nest.block->init, mirror.from, mirror.to)};
  StmtList combined = {0};
  FOR_RANGE (i, f.kept.count)
    if (CONTAINS(f.factored, f.kept.items[i])) PUSH(c, combined, mirror.loops.items[i]);
  APPEND(c, total.axes, axes_for(s, combined, true));
  ExprKind combiner;
  block_term(c, nest.block, &combiner);
  target = expr_substitute(c, target, mirror.from, mirror.to);
  const Expr *each = expr_load(c, mirror.buffer, mirror.to);
  total.body = stmt_list(c, stmt_store(c, target, expr_binary(c, combiner, target, each)));
  rebuild_around(s, &nest, stmt_block(c, part), loop_around(&nest, inner),
                 stmt_list(c, stmt_allocate(c, mirror.buffer, NULL)),
                 stmt_list(c, wrap_in_loops(c, mirror.loops, stmt_block(c, total))));
}

// The loops that the init will run before: from `loop`, or from the first reduction loop, inward.
static StmtList loops_after_init(Schedule *s, const Nest *nest, Name loop) {
  Context *c = s->c;
  StmtList summed = reduction_nest(s, nest);
  if (!loop) return summed;
  int at = nest->loops.count - loops_inside(s, nest, loop).count - 1;
  StmtList inner = loops_inside(s, nest, at ? name_of_loop(nest->loops.items[at - 1]) : NULL);
  if (inner.count < summed.count)
    refuse(s, "the init of `%s` must run before its reduction loop `%s`, but `%s` is inside that",
           nest->block->name, name_of_loop(summed.items[0]), loop);
  if (inner.count == summed.count) return inner;
  FOR_EACH (buffer, buffers_written(c, nest->block->init)) {
    require_allocated_outside(s, buffer, inner.items[0]);
    require_sole_user(s, nest, inner.items[0], buffer);
  }
  require_steady_init(s, nest->block, inner.items[0]);
  FOR_EACH (passed, SLICE(inner, 0, inner.count - summed.count))
    if (is_shifted_loop(c, nest->block, passed->loop.variable) ||
        !exprs_use(c, block_bindings(c, nest->block), passed->loop.variable))
      refuse(s, "loop `%s` starts some elements of `%s` more than once", name_of_loop(passed),
             nest->block->name);
  return inner;
}

void primitive_decompose_reduction(Schedule *s, Name name, Name loop) {
  Context *c = s->c;
  Nest nest = schedule_nest(s, name);
  if (nest.block->opaque || !nest.block->init.count) refuse(s, "block `%s` has no init", name);
  StmtList inner = loops_after_init(s, &nest, loop), spatial = {0};
  FOR_EACH (around, inner)
    if (!block_reduces_over(c, nest.block, around->loop.variable)) PUSH(c, spatial, around);
  Name start = fresh_variable(s, "%s.init", name)->name;
  Mirror mirror =
      mirror_loops(s, &nest, spatial, loop_variables(c, spatial), start, DTYPE_BOOL, SCOPE_GLOBAL);
  Block init = {start, spatial_axes(c, nest.block, &mirror),
                mirror_predicate(c, &mirror, nest.block, inner),
                .body = stmts_substitute(c, nest.block->init, mirror.from, mirror.to)};
  Block update = *nest.block;
  update.init = (StmtList){0};
  follow_marks(s, &mirror);
  rebuild_around(s, &nest, stmt_block(c, update), loop_around(&nest, inner),
                 stmt_list(c, wrap_in_loops(c, mirror.loops, stmt_block(c, init))), (StmtList){0});
}
