// Finds the sums among a loop's statements.
#include "ir/sums.h"

const Expr *store_summand(Context *c, const Stmt *store, ExprKind *combiner) {
  const Expr *target = store->store.target, *e = store->store.value;
  *combiner = e->kind == EXPR_FMA || e->kind == EXPR_SUB ? EXPR_ADD : e->kind;
  if (e->kind == EXPR_SUB) return e->left == target ? expr_unary(c, EXPR_NEG, e->right) : NULL;
  if (e->kind == EXPR_FMA) return e->addend == target ? expr_mul(c, e->left, e->right) : NULL;
  return e->kind == EXPR_ADD || e->kind == EXPR_MIN || e->kind == EXPR_MAX ? stmt_term(store)
                                                                           : NULL;
}

bool element_stays_put(Context *c, const Expr *load, ExprList changing) {
  FOR_EACH (index, load->indices)
    if (!expr_is_pure(index) || expr_uses_any(c, index, changing)) return false;
  return true;
}

Loop loop_without_sums(Context *c, Loop loop) {
  ExprList changing = LIST_OF(c, ExprList, loop.variable);
  loop.body = LIST_COPY(c, loop.body);
  FOR_RANGE (i, loop.body.count) {
    const Stmt *s = loop.body.items[i];
    if (stmt_variable(s)) PUSH(c, changing, stmt_variable(s));
    ExprKind combiner;
    const Expr *term = s->kind == STMT_STORE ? store_summand(c, s, &combiner) : NULL;
    if (!term || !element_stays_put(c, stmt_target(s), changing)) continue;
    loop.body.items[i] = stmt_let(c, expr_variable(c, "@term", term->type, term->lanes), term);
    if (stmts_touch(c, loop.body, stmt_target(s)->buffer)) loop.body.items[i] = s;
  }
  return loop;
}
