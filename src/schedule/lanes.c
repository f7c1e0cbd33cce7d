// Tests of indices that all lanes of a vector pass or fail together. A GPU has no masked accesses,
// so it has a vector's test made once, of its first lane.
//
//   for v in vectorize(4):
//       t[v] = x[4*o + v] if 4*o + v < 100 else 0    ->    t[v] = x[4*o + v] if o < 25 else 0
#include "schedule/primitives.h"

const Expr *test_for_all_lanes(Context *c, const Facts *facts, const Expr *test, const Expr *lane,
                               const Expr *lanes) {
  if (!expr_uses(c, test, lane)) return test;
  if (test->kind == EXPR_PAD) {
    const Expr *bare = test_for_all_lanes(c, facts, test->value, lane, lanes);
    return bare ? expr_unary(c, EXPR_PAD, bare) : NULL;
  }
  if ((test->kind != EXPR_LT && test->kind != EXPR_LE) || test->left->type != DTYPE_INDEX ||
      !expr_is_pure(test))
    return NULL;
  const Expr *excess =
      expr_offset(c, expr_sub(c, test->left, test->right), test->kind == EXPR_LT ? 0 : -1);
  const Expr *vectors = simplify(c, facts, expr_floor_div(c, excess, lanes));
  return expr_uses(c, vectors, lane) ? NULL : expr_lt(c, vectors, expr_index(c, 0));
}

typedef struct Lanes {
  Nest nest;
  const Loop *loop;
} Lanes;

static const Expr *tested_once(Context *c, const Lanes *lanes, const Expr *condition) {
  const Block *block = lanes->nest.block;
  ExprList terms = {0};
  FOR_EACH (term, expr_conjuncts(c, condition)) {
    const Expr *spelled =
        expr_substitute(c, term, block_variables(c, block), block_bindings(c, block));
    const Expr *whole = test_for_all_lanes(c, lanes->nest.facts, spelled, lanes->loop->variable,
                                           lanes->loop->extent);
    PUSH(c, terms, whole && whole != spelled ? whole : term);
  }
  return expr_all(c, terms);
}

static const Expr *choose_once(Context *c, const Expr *e, void *lanes) {
  if (e->kind != EXPR_CONDITIONAL) return e;
  return expr_ternary(c, e->kind, tested_once(c, lanes, e->condition), e->then, e->otherwise);
}

void test_vectors_once(Schedule *s, const Stmt *loop) {
  Context *c = s->c;
  if (!expr_is_constant(loop->loop.extent)) return;
  FOR_EACH (nest, nests_below(s, loop)) {
    if (nest.block->opaque) continue;
    Lanes lanes = {nest, &loop->loop};
    Block block = *nest.block;
    block.predicate = tested_once(c, &lanes, block.predicate);
    block.body = stmts_transform_exprs(c, block.body, choose_once, &lanes);
    replace_stmt(s, nest.stmt, stmt_list(c, stmt_block(c, block)));
  }
}
