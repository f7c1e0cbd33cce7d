// Uses the machine's truncating division wherever it equals floor division. This runs last, because
// the simplifier knows far more about floor division.
//
//   for p in range(n):                       for p in range(n):
//       y[p // 7] = x[p % 7]         ->          y[div(p, 7)] = x[rem(p, 7)]
#include "loop/passes.h"
#include "loop/statements.h"

static const Expr *lower(Context *c, const Facts *facts, const Expr *e, Map *done) {
  if (!(e->holds & HOLDS_DIVISION)) return e;
  const Expr *result = map_get(done, e);
  if (result) return result;

  ExprList operands = {0};
  if (e->kind == EXPR_CONDITIONAL) {
    const Facts *otherwise = facts_assume(c, facts, expr_unary(c, EXPR_NOT, e->condition));
    PUSH(c, operands, lower(c, facts, e->condition, done));
    PUSH(c, operands, lower(c, facts_assume(c, facts, e->condition), e->then, &(Map){0}));
    PUSH(c, operands, lower(c, otherwise, e->otherwise, &(Map){0}));
  } else {
    FOR_EACH (operand, expr_operands(e)) PUSH(c, operands, lower(c, facts, operand, done));
  }
  bool floors = e->kind == EXPR_FLOOR_DIV || e->kind == EXPR_FLOOR_MOD;
  if (floors && e->type == DTYPE_INDEX && e->lanes == 1 && prove_nonnegative(c, facts, e->left) &&
      prove_nonnegative(c, facts, e->right))
    result = expr_binary(c, e->kind == EXPR_FLOOR_DIV ? EXPR_DIV : EXPR_REM,
                         lower(c, facts, e->left, done), lower(c, facts, e->right, done));
  else
    result = expr_rebuild(c, e, operands);
  map_put(c, done, e, result);
  return result;
}

static StmtList lower_list(Context *c, const Facts *facts, StmtList list, void *unused) {
  StmtList result = {0};
  FOR_EACH (s, list) {
    ExprList expressions = {0};
    Map done = {0};
    FOR_EACH (e, stmt_expressions(c, s)) PUSH(c, expressions, lower(c, facts, e, &done));
    BodyList bodies = stmt_bodies(c, change_bodies(c, facts, s, lower_list, unused));
    PUSH(c, result, stmt_rebuild(c, s, expressions, bodies));
    facts = stmt_facts_after(c, facts, s);
  }
  return result;
}

static const Kernel *lower_divisions(const PassContext *context, const Kernel *kernel) {
  Context *c = context->c;
  return kernel_with_body(c, kernel,
                          lower_list(c, symbols_facts(c, kernel->sizes), kernel->body, NULL));
}

const Pass pass_lower_divisions = {
    .name = "lower-divisions",
    .summary = "Uses truncating division where it equals floor division",
    .on_kernel = lower_divisions,
};
