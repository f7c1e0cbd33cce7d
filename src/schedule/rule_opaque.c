// Kernels that are not all plain nests. Their plain nests are vectorized one by one, and in an
// opaque block the outermost loop whose iterations are independent is shared between threads.
// A nest in which the user has marked a loop is left as it is.
#include "schedule/rules.h"

// A loop that has fewer iterations leaves the threads to the loops inside it, if they can use them.
enum { FEW_ITERATIONS = 8 };

// Roughly how many instructions a scalar machine would spend.
static double statements_cost(Context *c, StmtList list) {
  double total = 0;
  FOR_EACH (s, list) {
    double cost = 0;
    FOR_EACH (e, stmt_expressions(c, s)) cost += expr_find(c, e, EXPR_LOAD).count + 1;
    FOR_EACH (body, stmt_bodies(c, s)) cost += statements_cost(c, body);
    if (s->kind == STMT_LOOP) cost *= (double)expr_estimate(c, s->loop.extent);
    total += s->kind == STMT_WHILE ? cost * FEW_ITERATIONS : cost;
  }
  return total;
}

// Work that is known only at run time is taken to be enough, unless it is one step of a longer
// loop.
static bool is_worth_sharing(Context *c, const Stmt *loop, bool outermost) {
  StmtList nest = stmt_list(c, loop);
  if (expr_is(loop->loop.extent, 1)) return false;
  FOR_EACH (inner, stmts_find(c, nest, STMT_LOOP))
    if (outermost && !expr_is_constant(inner->loop.extent)) return true;
  return statements_cost(c, nest) >= WORTH_SHARING;
}

typedef struct Trial {
  Schedule *s;
  Name loop;
} Trial;

static void take_parallel(Context *c, void *data) {
  (void)c;
  Trial *trial = data;
  schedule_step(trial->s, "parallel(%s)", trial->loop);
}

// The primitive is the judge of whether the iterations are independent. Atomic additions would
// pass, but their order would then depend on the threads.
static bool try_parallel(Schedule *s, const Stmt *loop, bool outermost) {
  if (!is_worth_sharing(s->c, loop, outermost) ||
      stmts_find(s->c, loop->loop.body, STMT_ATOMIC).count)
    return false;
  Schedule tried = schedule_start(s->c, s->target, s->kernel);
  Trial trial = {&tried, loop->loop.variable->name};
  if (!attempt(s->c, take_parallel, &trial) || !choose_whether(s, "parallel", true)) return false;
  take_parallel(s->c, &(Trial){s, trial.loop});
  return true;
}

static bool share_outermost(Schedule *s, StmtList list, bool outermost) {
  bool any = false;
  FOR_EACH (stmt, list) {
    if (stmt->kind != STMT_LOOP) {
      FOR_EACH (body, stmt_bodies(s->c, stmt))
        any |= share_outermost(s, body, outermost && stmt->kind != STMT_WHILE);
      continue;
    }
    const Loop *loop = &stmt->loop;
    int64_t extent = known_extent(loop->extent);
    bool inner_first = extent && extent < FEW_ITERATIONS && loop->body.count == 1;
    any |= (inner_first && share_outermost(s, loop->body, outermost)) ||
           try_parallel(s, stmt, outermost) ||
           (!inner_first && share_outermost(s, loop->body, false));
  }
  return any;
}

static bool has_iterations(const Block *block) {
  FOR_EACH (axis, block->axes)
    if (expr_is(axis.extent, 0)) return false;
  return true;
}

void rule_opaque(Schedule *s) {
  Context *c = s->c;
  FOR_EACH (stmt, s->kernel->body) {
    const Block *block = block_of_nest(c, stmt);
    if (block && has_iterations(block)) {
      NameList outer = rule_block(s, block->name, NULL);
      if (block_target(block)->buffer->scope == SCOPE_GLOBAL) share_loops(s, outer);
    } else if (stmt->kind == STMT_BLOCK && !stmts_have_marks(c, stmt->block.body)) {
      share_outermost(s, stmt->block.body, true);
    }
  }
}
