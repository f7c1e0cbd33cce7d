// Kernels that are not all plain nests. Their plain nests are vectorized one by one, and in an
// opaque block the outermost loop whose iterations are independent is shared between threads, and
// the innermost ones become vectors. A nest that the user has scheduled is left as it is.
#include "ir/polynomial.h"
#include "schedule/rules.h"

// A loop that has fewer iterations leaves the threads to the loops inside it, if they can use them.
enum { FEW_ITERATIONS = 8 };
// A loop of at most so many iterations is unrolled inside a vector, whose lanes may be as far
// apart.
enum { SHORT_LOOP = 4 };
// The iterations in a task of an innermost loop that is parallel.
enum { VECTOR_RUN = 64 };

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

// Atomic additions would pass, but their order would then depend on the threads.
static bool try_parallel(Schedule *s, const Stmt *loop, bool outermost) {
  if (!is_worth_sharing(s->c, loop, outermost) ||
      stmts_find(s->c, loop->loop.body, STMT_ATOMIC).count)
    return false;
  const char *step = format(s->c, "parallel(%s)", name_of_loop(loop));
  if (!steps_are_legal(s, step) || !choose_whether(s, "parallel", true)) return false;
  schedule_step(s, "%s", step);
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

static bool is_short(const Stmt *loop) {
  return known_extent(loop->loop.extent) && known_extent(loop->loop.extent) <= SHORT_LOOP;
}

// Whether the lanes would store neighbours, and load them or nearly so.
static bool suits_vectors(Context *c, const Stmt *loop) {
  StmtList body = loop->loop.body;
  const Expr *variable = loop->loop.variable, *step;
  if (is_short(loop) || stmts_find(c, body, STMT_ATOMIC).count) return false;
  FOR_EACH (inner, stmts_find(c, body, STMT_LOOP))
    if (!is_short(inner)) return false;
  ExprList from = {0}, to = {0};
  FOR_EACH (let, stmts_find(c, body, STMT_LET)) {
    PUSH(c, to, expr_substitute(c, let->let.value, from, to));
    PUSH(c, from, let->let.variable);
  }
  FOR_EACH (stmt, stmts_find(c, body, STMT_BLOCK)) {
    APPEND(c, from, block_variables(c, &stmt->block));
    APPEND(c, to, block_bindings(c, &stmt->block));
  }
  ExprList targets = stmts_writes(c, body);
  bool moves = false;
  FOR_EACH (access, stmts_find_exprs(c, body, EXPR_LOAD)) {
    if (access->lanes > 1) return false;
    const Expr *offset = buffer_offset(c, access->buffer, access->indices);
    if (!polynomial_linear(c, expr_substitute(c, offset, from, to), variable, &step, NULL) ||
        !expr_is_constant(step) || step->constant.integer < 0 ||
        step->constant.integer > (CONTAINS(targets, access) ? 1 : SHORT_LOOP))
      return false;
    moves = moves || step->constant.integer;
  }
  return moves;
}

// A parallel loop keeps its threads, each of which takes whole vectors.
static bool try_vectors(Schedule *s, const Stmt *loop) {
  Context *c = s->c;
  Name name = name_of_loop(loop);
  const char *steps = format(c, "vectorize(%s)", name);
  if (loop->loop.kind == LOOP_PARALLEL)
    steps = format(c, "split(%s, %d, tail=\"peel\"); vectorize(%s.i)", name, VECTOR_RUN, name);
  if (!suits_vectors(c, loop) || !steps_are_legal(s, steps)) return false;
  schedule_step(s, "%s", steps);
  FOR_EACH (inner, stmts_find(c, loop->loop.body, STMT_LOOP))
    if (inner->loop.kind == LOOP_SERIAL) schedule_step(s, "unroll(%s)", name_of_loop(inner));
  return true;
}

static void vectorize_innermost(Schedule *s, StmtList list) {
  FOR_EACH (stmt, list) {
    if (stmt->kind == STMT_LOOP && try_vectors(s, find_loop(s, name_of_loop(stmt)).stmt)) continue;
    FOR_EACH (body, stmt_bodies(s->c, stmt)) vectorize_innermost(s, body);
  }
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
      continue;
    }
    StmtList nest = stmt_list(c, stmt);
    // Exact IR without blocks is taken as it is.
    if (!stmts_find(c, nest, STMT_BLOCK).count || stmts_are_scheduled(c, nest)) continue;
    if (!stmts_have_marks(c, nest)) share_outermost(s, nest, true);
    if (s->target->vector_bytes) vectorize_innermost(s, nest);
  }
}
