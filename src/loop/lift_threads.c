// Moves a block's thread loops outside of its serial ones. Here it is still known that no iteration
// needs another's element; later only a barrier in each round could make sure of that.
//
//   for o in unroll(4):                           for t in bind("threadIdx.x", 64):
//       for t in bind("threadIdx.x", 64):    ->       for o in unroll(4):
//           with block(...): ...                          with block(...): ...
#include "ir/block.h"
#include "loop/gpu/team.h"
#include "loop/passes.h"
#include "loop/statements.h"

// The block at the bottom of a perfect nest, or NULL.
static const Block *only_block(const Stmt *s) {
  while (s->kind == STMT_LOOP && s->loop.body.count == 1) s = s->loop.body.items[0];
  return s->kind == STMT_BLOCK && !s->block.opaque ? &s->block : NULL;
}

static bool may_swap(Context *c, const Loop *outer, const Stmt *inner) {
  const Block *block = only_block(inner);
  if (!block || thread_axis(inner) < 0) return false;
  ExprList bindings = block_bindings(c, block);
  // The tiles of a shifted tail overlap.
  FOR_EACH (binding, bindings)
    if (expr_find(c, binding, EXPR_MIN).count) return false;
  return expr_is_pure(outer->extent) && expr_is_pure(inner->loop.extent) &&
         !expr_uses(c, inner->loop.extent, outer->variable) &&
         exprs_use(c, bindings, outer->variable) &&
         !block_reduces_over(c, block, inner->loop.variable);
}

static const Stmt *sink(Context *c, const Stmt *s) {
  if (s->loop.body.count != 1 || !may_swap(c, &s->loop, s->loop.body.items[0])) return s;
  const Stmt *inner = s->loop.body.items[0];
  return loop_with_body(c, inner, stmt_list(c, sink(c, loop_with_body(c, s, inner->loop.body))));
}

static StmtList lift(Context *c, const Facts *facts, const Stmt *s, void *unused) {
  (void)facts, (void)unused;
  bool is_serial =
      s->kind == STMT_LOOP && (s->loop.kind == LOOP_SERIAL || s->loop.kind == LOOP_UNROLLED);
  return stmt_list(c, is_serial ? sink(c, s) : s);
}

static const Kernel *lift_threads(const PassContext *context, const Kernel *kernel) {
  Context *c = context->c;
  if (!kernel->on_device) return kernel;
  return kernel_with_body(c, kernel, stmts_transform(c, NULL, kernel->body, lift, NULL));
}

const Pass pass_lift_threads = {
    .name = "lift-threads",
    .summary = "Moves a block's thread loops outside of its serial ones",
    .on_kernel = lift_threads,
};
