// Drops the lets and cells that nothing reads. The reader makes them before it can know.
#include "text/script/reader.h"

typedef struct Tidier {
  Context *c;
  Map read;     // the expressions that what is kept holds, and the buffers that it loads
  Map was_read; // the same, of the round before
  bool knows_cells, changed;
} Tidier;

static void note(Tidier *t, const Expr *e) {
  if (map_get(&t->read, e)) return;
  map_put(t->c, &t->read, e, e);
  if (e->kind == EXPR_LOAD) map_put(t->c, &t->read, e->buffer, e);
  FOR_EACH (operand, expr_operands(e)) note(t, operand);
}

static bool is_cell(const Buffer *buffer) {
  return buffer->scope == SCOPE_LOCAL && !buffer->shape.count;
}

static bool is_unread(const Tidier *t, const Buffer *buffer) {
  return t->knows_cells && is_cell(buffer) && !map_get(&t->was_read, buffer);
}

static bool is_needless(Tidier *t, const Stmt *s) {
  if (s->kind == STMT_ALLOCATE) return is_unread(t, s->allocate.buffer);
  if (s->kind == STMT_LET)
    return !map_get(&t->read, s->let.variable) && !(s->let.value->holds & HOLDS_CHECK);
  if (s->kind == STMT_STORE)
    return is_unread(t, s->store.target->buffer) && !(s->store.value->holds & HOLDS_CHECK);
  if (s->kind == STMT_LOOP) return !s->loop.body.count && expr_is_pure(s->loop.extent);
  return s->kind == STMT_IF && !s->branch.then.count && !s->branch.otherwise.count &&
         !(s->branch.condition->holds & HOLDS_CHECK);
}

static void note_statement(Tidier *t, const Stmt *s) {
  // A cell that is only written is not read, unless a check has to stay in what it is given.
  bool writes_only = s->kind == STMT_STORE && is_cell(s->store.target->buffer) &&
                     !(s->store.value->holds & HOLDS_CHECK);
  for (int i = writes_only; stmt_expression(s, i); i++) note(t, stmt_expression(s, i));
}

// Last first, so that a let comes after all that might read it.
static StmtList tidy_list(Tidier *t, StmtList list) {
  Context *c = t->c;
  StmtList kept = {0}, ordered = {0};
  for (int i = list.count - 1; i >= 0; i--) {
    const Stmt *s = list.items[i];
    BodyList bodies = stmt_bodies(c, s);
    FOR_RANGE (j, bodies.count) bodies.items[j] = tidy_list(t, bodies.items[j]);
    if (bodies.count) s = stmt_rebuild(c, s, stmt_expressions(c, s), bodies);
    if (s->kind == STMT_ATOMIC && s->atomic.old && !map_get(&t->read, s->atomic.old))
      s = stmt_atomic(c, s->atomic.target, s->atomic.value, NULL);
    if (is_needless(t, s)) {
      t->changed = true;
      continue;
    }
    note_statement(t, s);
    PUSH(c, kept, s);
  }
  while (kept.count) PUSH(c, ordered, POP(kept));
  return ordered;
}

StmtList script_tidy(Context *c, StmtList body, BufferList tensors) {
  Tidier t = {.c = c};
  for (bool more = true; more; t.knows_cells = true) {
    t.was_read = t.read;
    t.read = (Map){0};
    t.changed = false;
    FOR_EACH (tensor, tensors) map_put(c, &t.read, tensor, tensor);
    body = tidy_list(&t, body);
    more = t.changed || !t.knows_cells;
  }
  return body;
}
