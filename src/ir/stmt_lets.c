// The two forms of a block's statements: lets and then stores, or stores that spell everything out.
//
//   t = x[i] + 1
//   y[i] = t * t        <->        y[i] = (x[i] + 1) * (x[i] + 1)
#include "ir/stmt.h"

StmtList stmts_expand_lets(Context *c, StmtList list) {
  if (list.count == 1 && list.items[0]->kind == STMT_STORE) return list;
  ExprList names = {0}, values = {0};
  StmtList stores = {0};
  FOR_EACH (s, list) {
    EXPECT(c, s->kind == STMT_LET || s->kind == STMT_STORE);
    bool is_let = s->kind == STMT_LET;
    const Expr *name = is_let ? s->let.variable : s->store.target;
    const Expr *value = expr_substitute(c, is_let ? s->let.value : s->store.value, names, values);
    if (!is_let) {
      ExprList indices = exprs_substitute(c, expr_operands(name), names, values);
      PUSH(c, stores, stmt_store(c, expr_rebuild(c, name, indices), value));
    }
    // An element that has been stored is one more name for its value.
    PUSH(c, names, name);
    PUSH(c, values, value);
    values.items[INDEX_OF(names, name)] = value; // it may have been stored before
  }
  return stores;
}

StmtList block_stores(Context *c, const Block *block) {
  if (block->opaque) return block_statements(c, block);
  Block expanded = {.init = stmts_expand_lets(c, block->init),
                    .body = stmts_expand_lets(c, block->body)};
  return block_statements(c, &expanded);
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
  // An element that is about to be stored can be read outside of any guard.
  if (stores.count > 1)
    FOR_EACH (read, stmts_reads(c, stores))
      if (CONTAINS(written, read)) count_uses(c, &sharing, read);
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
  map_clear(c, &sharing.uses);
  return result;
}
