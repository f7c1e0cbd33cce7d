// Traversals of statements.
#include "ir/stmt.h"

StmtList stmts_transform(Context *c, const Facts *facts, StmtList list, StmtChange *change,
                         void *data) {
  StmtList result = {0};
  FOR_EACH (s, list) {
    BodyList bodies = stmt_bodies(c, s);
    FOR_RANGE (i, bodies.count)
      if (bodies.items[i].count)
        bodies.items[i] =
            stmts_transform(c, stmt_facts_inside(c, facts, s, i), bodies.items[i], change, data);
    if (bodies.count) s = stmt_rebuild(c, s, stmt_expressions(c, s), bodies);
    FOR_EACH (changed, change(c, facts, s, data)) {
      PUSH(c, result, changed);
      facts = stmt_facts_after(c, facts, changed);
    }
  }
  return result;
}

// A change to whole expressions, and perhaps to one allocation.
typedef struct Edit {
  ExprChange *change;
  void *data;
  const Buffer *from, *to;
} Edit;

static StmtList edit_list(Context *c, StmtList list, const Edit *edit);

static const Stmt *edit_stmt(Context *c, const Stmt *s, const Edit *edit) {
  if (s->kind == STMT_ALLOCATE && s->allocate.buffer == edit->from)
    s = stmt_allocate(c, edit->to, s->allocate.address);
  ExprList expressions = {0};
  const Expr *before;
  for (int i = 0; (before = stmt_expression(s, i)); i++) {
    const Expr *after = edit->change(c, before, edit->data);
    if (after == before) continue;
    if (!expressions.count) expressions = stmt_expressions(c, s);
    expressions.items[i] = after;
  }
  BodyList bodies = {0};
  const StmtList *body;
  for (int i = 0; (body = stmt_body(s, i)); i++) {
    StmtList after = edit_list(c, *body, edit);
    if (after.items == body->items) continue;
    if (!bodies.count) bodies = stmt_bodies(c, s);
    bodies.items[i] = after;
  }
  if (!expressions.count && !bodies.count) return s;
  return stmt_rebuild(c, s, expressions.count ? expressions : stmt_expressions(c, s),
                      bodies.count ? bodies : stmt_bodies(c, s));
}

// What does not change is shared, and costs no memory.
static StmtList edit_list(Context *c, StmtList list, const Edit *edit) {
  StmtList edited = list;
  FOR_RANGE (i, list.count) {
    const Stmt *s = edit_stmt(c, list.items[i], edit);
    if (s == list.items[i]) continue;
    if (edited.items == list.items) edited = LIST_COPY(c, list);
    edited.items[i] = s;
  }
  return edited;
}

static const Expr *transform_whole(Context *c, const Expr *e, void *data) {
  const Edit *each_node = data;
  return expr_transform(c, e, each_node->change, each_node->data);
}

StmtList stmts_transform_exprs(Context *c, StmtList list, ExprChange *change, void *data) {
  Edit each_node = {.change = change, .data = data};
  return edit_list(c, list, &(Edit){.change = transform_whole, .data = &each_node});
}

static const Expr *substitute_whole(Context *c, const Expr *e, void *data) {
  const ExprList *pairs = data;
  return expr_substitute(c, e, pairs[0], pairs[1]);
}

StmtList stmts_substitute(Context *c, StmtList list, ExprList from, ExprList to) {
  ExprList pairs[] = {from, to};
  list = edit_list(c, list, &(Edit){.change = substitute_whole, .data = pairs});
  FOR_EACH (s, stmts_find(c, list, STMT_ALLOCATE)) {
    Buffer draft = *s->allocate.buffer;
    draft.shape = exprs_substitute(c, draft.shape, from, to);
    draft.strides = exprs_substitute(c, draft.strides, from, to);
    const Buffer *resized = buffer_make(c, draft);
    if (resized != s->allocate.buffer)
      list = stmts_replace_buffer(c, list, s->allocate.buffer, resized);
  }
  return list;
}

static const Expr *move_access(Context *c, const Expr *e, void *data) {
  const Edit *move = data;
  if (e->kind == EXPR_LOAD && e->buffer == move->from) return expr_load(c, move->to, e->indices);
  if (e->kind == EXPR_ADDRESS && e->buffer == move->from)
    return expr_address(c, move->to, e->value);
  return e;
}

StmtList stmts_replace_buffer(Context *c, StmtList list, const Buffer *from, const Buffer *to) {
  Edit each_node = {move_access, &each_node, from, to};
  return edit_list(c, list, &(Edit){transform_whole, &each_node, from, to});
}

// Shows every statement to `look`, outermost first, until that returns true.
typedef bool Look(Context *c, const Stmt *s, void *data);

static bool search(Context *c, StmtList list, Look *look, void *data) {
  FOR_EACH (s, list) {
    if (look(c, s, data)) return true;
    for (int i = 0; stmt_body(s, i); i++)
      if (search(c, *stmt_body(s, i), look, data)) return true;
  }
  return false;
}

typedef struct FoundStmts {
  StmtKind kind;
  StmtList list;
} FoundStmts;

static bool note_stmt(Context *c, const Stmt *s, void *data) {
  FoundStmts *found = data;
  if (s->kind == found->kind) PUSH(c, found->list, s);
  return false;
}

StmtList stmts_find(Context *c, StmtList list, StmtKind kind) {
  FoundStmts found = {.kind = kind};
  search(c, list, note_stmt, &found);
  return found.list;
}

typedef struct FoundExprs {
  ExprKind kind;
  ExprList list;
} FoundExprs;

static bool note_exprs(Context *c, const Stmt *s, void *data) {
  FoundExprs *found = data;
  for (int i = 0; stmt_expression(s, i); i++)
    expr_collect(c, stmt_expression(s, i), found->kind, &found->list);
  return false;
}

ExprList stmts_find_exprs(Context *c, StmtList list, ExprKind kind) {
  FoundExprs found = {.kind = kind};
  search(c, list, note_exprs, &found);
  return found.list;
}

static bool note_reads(Context *c, const Stmt *s, void *data) {
  if (s->kind != STMT_STORE) return note_exprs(c, s, data);
  ExprList *reads = &((FoundExprs *)data)->list;
  FOR_EACH (index, stmt_target(s)->indices) expr_collect(c, index, EXPR_LOAD, reads);
  if (s->store.target->kind == EXPR_PARTIAL)
    expr_collect(c, s->store.target->active, EXPR_LOAD, reads);
  expr_collect(c, s->store.value, EXPR_LOAD, reads);
  return false;
}

ExprList stmts_reads(Context *c, StmtList list) {
  FoundExprs found = {.kind = EXPR_LOAD};
  search(c, list, note_reads, &found);
  return found.list;
}

static bool note_write(Context *c, const Stmt *s, void *writes) {
  if (stmt_target(s)) PUSH_UNIQUE(c, *(ExprList *)writes, stmt_target(s));
  return false;
}

ExprList stmts_writes(Context *c, StmtList list) {
  ExprList writes = {0};
  search(c, list, note_write, &writes);
  return writes;
}

bool stmts_write_to(Context *c, StmtList list, const Buffer *buffer) {
  FOR_EACH (target, stmts_writes(c, list))
    if (target->buffer == buffer) return true;
  return false;
}

bool stmts_break(StmtList body) {
  FOR_EACH (s, body) {
    if (s->kind == STMT_BREAK) return true;
    if (s->kind == STMT_IF && (stmts_break(s->branch.then) || stmts_break(s->branch.otherwise)))
      return true;
  }
  return false;
}

static bool uses_variable(Context *c, const Stmt *s, void *variable) {
  for (int i = 0; stmt_expression(s, i); i++)
    if (expr_uses(c, stmt_expression(s, i), variable)) return true;
  return s->kind == STMT_ALLOCATE && (exprs_use(c, s->allocate.buffer->shape, variable) ||
                                      exprs_use(c, s->allocate.buffer->strides, variable));
}

bool stmts_use(Context *c, StmtList list, const Expr *variable) {
  return search(c, list, uses_variable, (void *)variable);
}

static bool reserve_names(Context *c, const Stmt *s, void *namer) {
  if (s->kind == STMT_LOOP) namer_reserve(c, namer, s->loop.variable->name);
  if (stmt_variable(s)) namer_reserve(c, namer, stmt_variable(s)->name);
  if (s->kind == STMT_ALLOCATE) namer_reserve(c, namer, s->allocate.buffer->name);
  if (s->kind == STMT_BLOCK)
    FOR_EACH (axis, s->block.axes) namer_reserve(c, namer, axis.variable->name);
  return false;
}

void stmts_reserve_names(Context *c, StmtList list, Namer *namer) {
  search(c, list, reserve_names, namer);
}

bool stmts_touch(Context *c, StmtList list, const Buffer *buffer) {
  FOR_EACH (access, stmts_find_exprs(c, list, EXPR_LOAD))
    if (access->buffer == buffer) return true;
  return false;
}

StmtList stmts_substitute_one(Context *c, StmtList list, const Expr *from, const Expr *to) {
  return stmts_substitute(c, list, LIST_OF(c, ExprList, from), LIST_OF(c, ExprList, to));
}
