// Builds and recognises the reduction of an online softmax.
#include "ir/online.h"

#include <float.h>

const Expr *online_floor(Context *c, DType type) {
  return expr_number(c, type, type == DTYPE_FLOAT64 ? -DBL_MAX : -FLT_MAX);
}

static const Expr *relative_to(Context *c, const Expr *top, const Expr *score) {
  return expr_unary(c, EXPR_EXP, expr_sub(c, score, top));
}

Block block_with_online(Context *c, Block block, Online online) {
  DType type = online.peak->type;
  const Expr *top = expr_max(c, online.peak, online.score);
  const Expr *fade = relative_to(c, top, online.peak), *weight = relative_to(c, top, online.score);
  block.init = block.body = (StmtList){0};
  FOR_RANGE (i, online.sums.count) {
    const Expr *sum = online.sums.items[i], *term = online.terms.items[i];
    const Expr *added = term == expr_number(c, type, 1) ? weight : expr_mul(c, weight, term);
    PUSH(c, block.init, stmt_store(c, sum, expr_number(c, type, 0)));
    PUSH(c, block.body, stmt_store(c, sum, expr_add(c, expr_mul(c, sum, fade), added)));
  }
  // The peak goes last, as the sums need the one before.
  PUSH(c, block.init, stmt_store(c, online.peak, online_floor(c, type)));
  PUSH(c, block.body, stmt_store(c, online.peak, top));
  return block;
}

static bool same_stores(StmtList a, StmtList b) {
  if (a.count != b.count) return false;
  FOR_RANGE (i, a.count)
    if (a.items[i]->store.target != b.items[i]->store.target ||
        a.items[i]->store.value != b.items[i]->store.value)
      return false;
  return true;
}

// Takes the parts from where they would be, and sees whether they make this block.
bool block_is_online(Context *c, const Block *block, Online *online) {
  if (block->opaque || block->init.count < 2) return false;
  StmtList stores = stmts_expand_lets(c, block->body);
  const Expr *top = LAST(stores)->store.value;
  if (top->kind != EXPR_MAX || !dtype_is_float(top->type) || dtype_is_narrow(top->type))
    return false;
  Online parts = {.peak = LAST(stores)->store.target, .score = top->right};
  FOR_EACH (store, SLICE(stores, 0, stores.count - 1)) {
    if (store->store.value->kind != EXPR_ADD || store->store.value->type != top->type) return false;
    const Expr *added = store->store.value->right;
    PUSH(c, parts.sums, store->store.target);
    PUSH(c, parts.terms, added->kind == EXPR_MUL ? added->right : expr_number(c, top->type, 1));
  }
  FOR_EACH (store, stores)
    if (expr_uses(c, parts.score, store->store.target) ||
        exprs_use(c, parts.terms, store->store.target))
      return false;
  Block expected = block_with_online(c, *block, parts);
  *online = parts;
  return same_stores(expected.body, stores) &&
         same_stores(expected.init, stmts_expand_lets(c, block->init));
}
