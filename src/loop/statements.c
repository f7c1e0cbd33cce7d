// Small constructions over statements.
#include "loop/statements.h"

const Stmt *change_bodies(Context *c, const Facts *facts, const Stmt *s, BodyChange *change,
                          void *data) {
  BodyList bodies = stmt_bodies(c, s), changed = {0};
  if (!bodies.count) return s;
  FOR_RANGE (i, bodies.count)
    PUSH(c, changed, change(c, stmt_facts_inside(c, facts, s, i), bodies.items[i], data));
  return stmt_rebuild(c, s, stmt_expressions(c, s), changed);
}

// An earlier statement may bind the same name inside itself, so only the later ones are edited.
StmtList rename_bindings(Context *c, Namer *namer, StmtList list) {
  StmtList renamed = {0};
  while (list.count) {
    const Stmt *s = take_first(&list);
    const Expr *old = stmt_variable(s);
    if (old) {
      const Expr *fresh = expr_variable(c, namer_fresh(c, namer, old->name), old->type, old->lanes);
      list = stmts_substitute_one(c, list, old, fresh);
      s = stmt_with_variable(c, s, fresh);
    } else if (s->kind == STMT_ALLOCATE) {
      Buffer draft = *s->allocate.buffer;
      draft.name = namer_fresh(c, namer, draft.name);
      const Buffer *fresh = buffer_make(c, draft);
      list = stmts_replace_buffer(c, list, s->allocate.buffer, fresh);
      s = stmt_allocate(c, fresh, s->allocate.address);
    }
    PUSH(c, renamed, s);
  }
  return renamed;
}

BufferList outer_writes(Context *c, StmtList list) {
  BufferList inner = {0}, outer = {0};
  FOR_EACH (s, stmts_find(c, list, STMT_ALLOCATE))
    if (!s->allocate.address) PUSH(c, inner, s->allocate.buffer);
  FOR_EACH (target, stmts_writes(c, list))
    if (!CONTAINS(inner, target->buffer)) PUSH_UNIQUE(c, outer, target->buffer);
  return outer;
}

StmtList stmts_joined(Context *c, StmtList first, StmtList second) {
  APPEND(c, first, second);
  return first;
}

ExprList stmts_lets(Context *c, StmtList list) {
  ExprList lets = {0};
  FOR_EACH (s, list) {
    if (stmt_variable(s)) PUSH(c, lets, stmt_variable(s));
    FOR_EACH (body, stmt_bodies(c, s)) APPEND(c, lets, stmts_lets(c, body));
  }
  return lets;
}

bool stmts_need_scratch(Context *c, StmtList list) {
  FOR_EACH (s, stmts_find(c, list, STMT_ALLOCATE))
    if (!s->allocate.address && s->allocate.buffer->scope == SCOPE_GLOBAL) return true;
  return false;
}

const Buffer *buffer_in_scope(Context *c, const Buffer *buffer, Scope scope) {
  Buffer draft = *buffer;
  draft.scope = scope;
  return buffer_make(c, draft);
}

StmtList guard(Context *c, const Expr *condition, StmtList body) {
  if (!body.count || expr_is(condition, false)) return (StmtList){0};
  if (expr_is(condition, true)) return body;
  return stmt_list(c, stmt_if(c, condition, body, (StmtList){0}));
}

const Stmt *only_guard(StmtList list) {
  if (list.count != 1) return NULL;
  const Stmt *s = list.items[0];
  return s->kind == STMT_IF && !s->branch.otherwise.count ? s : NULL;
}

const Stmt *loop_with(Context *c, Loop loop, const Expr *extent, StmtList body) {
  loop.extent = extent;
  loop.body = body;
  return stmt_loop(c, loop);
}

const Stmt *loop_slice(Context *c, Loop loop, const Expr *begin, const Expr *end) {
  const Expr *shifted = expr_add(c, loop.variable, begin);
  StmtList body =
      expr_is(begin, 0) ? loop.body : stmts_substitute_one(c, loop.body, loop.variable, shifted);
  return loop_with(c, loop, expr_sub(c, end, begin), body);
}
