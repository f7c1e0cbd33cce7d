// Turns a guard on a serial loop's own variable into the loop's bounds.
//
//   for i in range(8):                      for i in range(min(8, n - 8*o)):
//       if 8*o + i < n:            ->           y[8*o + i] = 0
//           y[8*o + i] = 0
#include "loop/conditions.h"
#include "loop/passes.h"
#include "loop/statements.h"

static StmtList narrow(Context *c, const Facts *facts, const Stmt *s, void *unused) {
  (void)unused;
  if (s->kind != STMT_LOOP || s->loop.kind != LOOP_SERIAL) return stmt_list(c, s);
  Loop loop = s->loop;
  const Expr *begin = expr_index(c, 0), *end = loop.extent;
  ExprList others = {0};
  for (const Stmt *test; (test = only_guard(loop.body)) && expr_is_pure(test->branch.condition);) {
    FOR_EACH (term, expr_conjuncts(c, test->branch.condition)) {
      Bound bound = condition_bound(c, term, loop.variable);
      if (!bound.limit)
        PUSH(c, others, term);
      else if (bound.is_upper)
        end = simplify(c, facts, expr_min(c, end, bound.limit));
      else
        begin = simplify(c, facts, expr_max(c, begin, bound.limit));
    }
    loop.body = test->branch.then;
  }
  loop.body = guard(c, expr_all(c, others), loop.body);
  return stmt_list(c, loop_slice(c, loop, begin, end));
}

static const Kernel *narrow_loops(const PassContext *context, const Kernel *kernel) {
  Context *c = context->c;
  const Facts *facts = symbols_facts(c, kernel->sizes);
  return kernel_with_body(c, kernel, stmts_transform(c, facts, kernel->body, narrow, NULL));
}

const Pass pass_narrow_loops = {
    .name = "narrow-loops",
    .summary = "Turns guards on a loop's variable into its bounds",
    .on_kernel = narrow_loops,
};
