// Nests that follow some of another block's loops, and the buffers between the two.
#include <string.h>

#include "schedule/primitives.h"

const Buffer *tile_buffer(Schedule *s, Buffer draft) {
  FOR_EACH (extent, draft.shape)
    if (draft.scope != SCOPE_GLOBAL && !expr_is_constant(extent))
      refuse(s,
             "`%s` cannot be %s: its size is known only at run time; put it inside a tile's loop",
             draft.name, draft.scope == SCOPE_LOCAL ? "local" : "shared");
  return buffer_make(s->c, draft);
}

const char *without_block_name(Name loop, Name block) {
  size_t length = strlen(block);
  return strncmp(loop, block, length) == 0 && loop[length] == '.' ? loop + length + 1 : loop;
}

Mirror mirror_loops(Schedule *s, const Nest *nest, StmtList loops, ExprList indices, Name name,
                    DType type, Scope scope) {
  Context *c = s->c;
  Mirror mirror = {0};
  ExprList shape = {0};
  FOR_EACH (loop, loops) {
    const Expr *variable = loop->loop.variable;
    if (!exprs_use(c, indices, variable)) continue;
    if (expr_uses_any(c, loop->loop.extent, loop_variables(c, nest->loops)) ||
        !expr_is_pure(loop->loop.extent))
      refuse(s, "the extent of loop `%s` depends on data, or on a loop around it", variable->name);
    PUSH(c, mirror.from, variable);
    PUSH(c, mirror.to,
         fresh_variable(s, "%s.%s", name, without_block_name(variable->name, nest->block->name)));
    PUSH(c, mirror.loops, stmt_loop(c, (Loop){LAST(mirror.to), .extent = loop->loop.extent}));
    PUSH(c, shape, as_count(s, s->facts, loop->loop.extent));
  }
  mirror.buffer = tile_buffer(s, (Buffer){name, type, .scope = scope, .shape = shape});
  return mirror;
}

const Expr *mirror_predicate(Context *c, const Mirror *mirror, const Block *block, StmtList loops) {
  ExprList terms = {0}, variables = loop_variables(c, loops);
  FOR_EACH (term, expr_conjuncts(c, block->predicate)) {
    term = expr_substitute(c, term, mirror->from, mirror->to);
    if (!expr_uses_any(c, term, variables)) PUSH(c, terms, term);
  }
  return expr_all(c, terms);
}

const Expr *mirror_access(Context *c, const Mirror *mirror, const Block *block, ExprList loops) {
  loops = LIST_COPY(c, loops);
  FOR_RANGE (i, loops.count)
    FOR_EACH (axis, block->axes)
      if (axis.binding == loops.items[i] && axis.extent == mirror->buffer->shape.items[i] &&
          expr_is(block->predicate, true))
        loops.items[i] = axis.variable;
  return expr_load(c, mirror->buffer, loops);
}

static StmtList replace_access(Schedule *s, StmtList list, const Expr *from, const Expr *to) {
  Context *c = s->c;
  list = stmts_substitute(c, stmts_expand_lets(c, list), LIST_OF(c, ExprList, from),
                          LIST_OF(c, ExprList, to));
  return stmts_share(c, list, &s->names, "t");
}

const Stmt *with_access(Schedule *s, const Block *block, const Expr *from, const Expr *to) {
  if (block->opaque) refuse(s, "block `%s` is opaque", block->name);
  Block changed = *block;
  changed.init = replace_access(s, block->init, from, to);
  changed.body = replace_access(s, block->body, from, to);
  return stmt_block(s->c, changed);
}

const Expr *only_target(Schedule *s, const Block *block) {
  ExprList written = stmts_writes(s->c, block->body);
  if (block->opaque || written.count != 1)
    refuse(s, "block `%s` must store one element an instance", block->name);
  return written.items[0];
}

AxisList axes_for(Schedule *s, StmtList loops, bool reduces) {
  AxisList axes = {0};
  FOR_EACH (loop, loops)
    PUSH(s->c, axes,
         (Axis){fresh_variable(s, "v"), loop->loop.extent, loop->loop.variable, reduces});
  return axes;
}

AxisList spatial_axes(Context *c, const Block *block, const Mirror *mirror) {
  AxisList axes = {0};
  FOR_EACH (axis, block->axes) {
    axis.binding = expr_substitute(c, axis.binding, mirror->from, mirror->to);
    if (!axis.reduces) PUSH(c, axes, axis);
  }
  return axes;
}

void rebuild_around(Schedule *s, const Nest *nest, const Stmt *block, Name loop, StmtList before,
                    StmtList after) {
  if (loop && find_loop(s, loop).stmt->loop.kind == LOOP_VECTORIZED)
    refuse(s, "loop `%s` is vectorized, and can hold only its one block", loop);
  replace_stmt(s, nest->stmt, stmt_list(s->c, block));
  Nest changed = schedule_nest(s, block->block.name);
  const Stmt *top = top_of(&changed, loops_inside(s, &changed, loop));
  PUSH(s->c, before, top);
  APPEND(s->c, before, after);
  replace_stmt(s, top, before);
}

bool is_out_of_reach(const Stmt *loop, Scope scope) {
  if (loop->loop.kind != LOOP_PARALLEL && loop->loop.kind != LOOP_THREAD) return false;
  bool within_group = loop->loop.kind == LOOP_THREAD && !strstr(loop->loop.thread, "blockIdx");
  return scope != SCOPE_GLOBAL && !within_group;
}

void require_unshared(Schedule *s, StmtList loops, Scope scope) {
  FOR_EACH (loop, loops)
    if (is_out_of_reach(loop, scope))
      refuse(s, "a %s buffer cannot span parallel loop `%s`",
             scope == SCOPE_LOCAL ? "local" : "shared", name_of_loop(loop));
}

void follow_marks(Schedule *s, const Mirror *mirror) {
  if (mirror->to.count) PUSH(s->c, s->history.followers, (Followers){mirror->from, mirror->to});
}
