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

static StmtList edit_list(Context *c, StmtList list, const Edit *edit) {
  list = LIST_COPY(c, list);
  FOR_RANGE (i, list.count) {
    const Stmt *s = list.items[i];
    if (s->kind == STMT_ALLOCATE && s->allocate.buffer == edit->from)
      s = stmt_allocate(c, edit->to, s->allocate.address);
    ExprList expressions = stmt_expressions(c, s);
    BodyList bodies = stmt_bodies(c, s);
    bool changed = bodies.count;
    FOR_RANGE (j, expressions.count) {
      const Expr *before = expressions.items[j];
      expressions.items[j] = edit->change(c, before, edit->data);
      changed = changed || expressions.items[j] != before;
    }
    FOR_RANGE (j, bodies.count) bodies.items[j] = edit_list(c, bodies.items[j], edit);
    list.items[i] = changed ? stmt_rebuild(c, s, expressions, bodies) : s;
  }
  return list;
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
  return edit_list(c, list, &(Edit){.change = substitute_whole, .data = pairs});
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

// Every statement, outermost first.
static void flatten(Context *c, StmtList list, StmtList *all) {
  FOR_EACH (s, list) {
    PUSH(c, *all, s);
    FOR_EACH (body, stmt_bodies(c, s)) flatten(c, body, all);
  }
}

static StmtList every_stmt(Context *c, StmtList list) {
  StmtList all = {0};
  flatten(c, list, &all);
  return all;
}

StmtList stmts_find(Context *c, StmtList list, StmtKind kind) {
  StmtList found = {0};
  FOR_EACH (s, every_stmt(c, list))
    if (s->kind == kind) PUSH(c, found, s);
  return found;
}

ExprList stmts_find_exprs(Context *c, StmtList list, ExprKind kind) {
  ExprList found = {0};
  FOR_EACH (s, every_stmt(c, list))
    FOR_EACH (e, stmt_expressions(c, s)) expr_collect(c, e, kind, &found);
  return found;
}

ExprList stmts_reads(Context *c, StmtList list) {
  ExprList found = {0};
  FOR_EACH (s, every_stmt(c, list)) {
    ExprList read = stmt_expressions(c, s);
    if (s->kind == STMT_STORE) {
      read = stmt_target(s)->indices;
      if (s->store.target->kind == EXPR_PARTIAL) PUSH(c, read, s->store.target->active);
      PUSH(c, read, s->store.value);
    }
    FOR_EACH (e, read) expr_collect(c, e, EXPR_LOAD, &found);
  }
  return found;
}

ExprList stmts_writes(Context *c, StmtList list) {
  ExprList found = {0};
  FOR_EACH (store, stmts_find(c, list, STMT_STORE)) PUSH_UNIQUE(c, found, stmt_target(store));
  return found;
}

bool stmts_use(Context *c, StmtList list, const Expr *variable) {
  FOR_EACH (s, list) {
    if (exprs_use(c, stmt_expressions(c, s), variable)) return true;
    if (s->kind == STMT_ALLOCATE && (exprs_use(c, s->allocate.buffer->shape, variable) ||
                                     exprs_use(c, s->allocate.buffer->strides, variable)))
      return true;
    FOR_EACH (body, stmt_bodies(c, s))
      if (stmts_use(c, body, variable)) return true;
  }
  return false;
}

void stmts_reserve_names(Context *c, StmtList list, Namer *namer) {
  FOR_EACH (s, every_stmt(c, list)) {
    if (s->kind == STMT_LOOP) namer_reserve(c, namer, s->loop.variable->name);
    if (s->kind == STMT_LET) namer_reserve(c, namer, s->let.variable->name);
    if (s->kind == STMT_ALLOCATE) namer_reserve(c, namer, s->allocate.buffer->name);
    if (s->kind == STMT_BLOCK)
      FOR_EACH (axis, s->block.axes) namer_reserve(c, namer, axis.variable->name);
  }
}

StmtList stmts_expand_lets(Context *c, StmtList list) {
  ExprList variables = {0}, values = {0};
  StmtList stores = {0};
  FOR_EACH (s, list) {
    ExprList expanded = exprs_substitute(c, stmt_expressions(c, s), variables, values);
    if (s->kind == STMT_LET) {
      PUSH(c, variables, s->let.variable);
      PUSH(c, values, expanded.items[0]);
    } else {
      EXPECT(c, s->kind == STMT_STORE);
      PUSH(c, stores, stmt_store(c, expanded.items[0], expanded.items[1]));
    }
  }
  return stores;
}

typedef struct Sharing {
  Map uses;
  ExprList order; // operands first
} Sharing;

static void count_uses(Context *c, Sharing *sharing, const Expr *e) {
  int64_t uses = map_get_integer(&sharing->uses, e);
  map_put_integer(c, &sharing->uses, e, uses + 1);
  if (uses) return;
  ExprList operands = expr_operands(e);
  if (e->kind == EXPR_PARTIAL) operands = e->access->indices;
  if (e->kind == EXPR_CONDITIONAL) operands.count = 1;
  FOR_EACH (operand, operands) count_uses(c, sharing, operand);
  PUSH(c, sharing->order, e);
}

StmtList stmts_share(Context *c, StmtList stores, Namer *namer, const char *prefix) {
  Sharing sharing = {0};
  FOR_EACH (store, stores) count_uses(c, &sharing, store->store.value);
  ExprList written = stmts_writes(c, stores), named = {0}, variables = {0};
  StmtList result = {0};
  FOR_EACH (e, sharing.order) {
    // Indices stay spelled out, where analyses can see that they are affine.
    bool costly = e->type != DTYPE_INDEX && e->kind != EXPR_CONSTANT && e->kind != EXPR_VARIABLE &&
                  (e->holds & HOLDS_LOAD);
    bool overwritten = stores.count > 1 && CONTAINS(written, e);
    if (!overwritten && !(costly && map_get_integer(&sharing.uses, e) > 1)) continue;
    const Expr *variable = expr_variable(c, namer_fresh(c, namer, prefix), e->type, e->lanes);
    PUSH(c, result, stmt_let(c, variable, expr_substitute(c, e, named, variables)));
    PUSH(c, named, e);
    PUSH(c, variables, variable);
  }
  FOR_EACH (store, stores) {
    const Expr *value = expr_substitute(c, store->store.value, named, variables);
    PUSH(c, result, stmt_store(c, store->store.target, value));
  }
  return result;
}
