// Nests that follow some of another block's loops, and the buffers between the two.
#include <string.h>

#include "schedule/primitives.h"

const Buffer *tile_buffer(Schedule *s, Buffer draft) {
  FOR_EACH (extent, draft.shape)
    if (draft.scope == SCOPE_LOCAL && !expr_is_constant(extent))
      refuse(s, "`%s` cannot be local: its size is known only at run time", draft.name);
  return buffer_make(s->c, draft);
}

// `relu.h.i` is `h.i` to block `relu`.
static const char *without_block_name(Name loop, Name block) {
  size_t length = strlen(block);
  return strncmp(loop, block, length) == 0 && loop[length] == '.' ? loop + length + 1 : loop;
}

Mirror mirror_loops(Schedule *s, const Nest *nest, StmtList loops, ExprList indices, Name name,
                    DType type, Scope scope) {
  Context *c = s->c;
  Mirror mirror = {0};
  FOR_EACH (loop, loops) {
    const Expr *variable = loop->loop.variable;
    if (!exprs_use(c, indices, variable)) continue;
    if (expr_uses_any(c, loop->loop.extent, loop_variables(c, nest->loops)))
      refuse(s, "the extent of loop `%s` depends on a loop around it", variable->name);
    PUSH(c, mirror.from, variable);
    PUSH(c, mirror.to,
         fresh_variable(s, "%s.%s", name, without_block_name(variable->name, nest->block->name)));
    PUSH(c, mirror.loops, stmt_loop(c, (Loop){LAST(mirror.to), .extent = loop->loop.extent}));
  }
  mirror.buffer =
      tile_buffer(s, (Buffer){name, type, .scope = scope, .shape = loop_extents(c, mirror.loops)});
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
