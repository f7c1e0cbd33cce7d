// The schedule that every kernel can have on a GPU: each nest is a launch, with a thread for each
// element of a block, or for each iteration of the outer loops that are independent.
//
//   for i, j:                      for task.o in bind("blockIdx.x"):
//       for k:              ->         for task.i in bind("threadIdx.x"):
//           y[i, j] += ...                 for k: sum += ...
//                                          y[i, j] = sum
#include "base/integer.h"
#include "schedule/gpu/rules.h"

enum { FEWEST_THREADS = 32 };

// Smaller blocks, where large ones would leave processors idle.
static int64_t threads_for(Schedule *s, const Expr *extent) {
  int64_t known = known_extent(extent), threads = gpu_block_threads(s);
  while (known && threads > FEWEST_THREADS && known < threads * s->target->gpu->processors)
    threads /= 2;
  return known ? integer_min(threads, known) : threads;
}

Name gpu_launch_loops(Schedule *s, NameList loops) {
  Name all = fuse_loops(s, loops, "task");
  int64_t threads = threads_for(s, loop_extent(s, all));
  Halves halves = split_by_choice(
      s, all, CHOOSE(s, "threads", threads, (threads + 1) / 2, gpu_block_threads(s)));
  bind_loop(s, halves.outer, "blockIdx.x");
  bind_loop(s, halves.inner, "threadIdx.x");
  return halves.inner;
}

void gpu_launch_block(Schedule *s, Name name) {
  Context *c = s->c;
  const Block *block = schedule_nest(s, name).block;
  NameList spatial = loops_by_stride(s, name, NULL, block_target(block), false);
  if (!spatial.count) return;
  reorder_loops(s, names_joined(c, spatial, loops_of(s, name, NULL)));
  Name thread = gpu_launch_loops(s, spatial);
  if (block_reduces(block) && stmts_writes(c, block->body).count == 1)
    schedule_step(s, "cache_write(%s, \"local\", at=%s)", name, thread);
}

// The loop, and those that nest perfectly inside it.
static StmtList perfect_loops(Context *c, const Stmt *loop) {
  StmtList loops = stmt_list(c, loop);
  for (StmtList body = loop->loop.body; body.count == 1;) {
    const Stmt *only = body.items[0];
    if (only->kind != STMT_LOOP || expr_uses_any(c, only->loop.extent, loop_variables(c, loops)))
      break;
    PUSH(c, loops, only);
    body = only->loop.body;
  }
  return loops;
}

// The host counts a launch's threads, and cannot see the data. Atomic additions would be legal, but
// the order of the threads would show in a float's rounding, and in what a counter hands out.
static bool may_be_bound(Schedule *s, const Stmt *loop) {
  if (!expr_is_pure(loop->loop.extent) || expr_is(loop->loop.extent, 0)) return false;
  if (loop->loop.kind == LOOP_PARALLEL) return true;
  return loop->loop.kind == LOOP_SERIAL && !stmts_find(s->c, loop->loop.body, STMT_ATOMIC).count &&
         steps_are_legal(s, format(s->c, "bind(%s, \"blockIdx.x\")", name_of_loop(loop)));
}

typedef struct Spread {
  NameList free, all;
} Spread;

static void spread_free_loops(Schedule *s, const void *data) {
  const Spread *spread = data;
  reorder_loops(s, names_joined(s->c, spread->free, spread->all));
  gpu_launch_loops(s, spread->free);
}

// As many of the independent loops as can be one, outside of the others.
static bool try_launch(Schedule *s, const Stmt *loop) {
  StmtList chain = perfect_loops(s->c, loop);
  Spread spread = {.all = loop_names(s->c, chain)};
  FOR_EACH (each, chain)
    if (may_be_bound(s, each)) PUSH(s->c, spread.free, name_of_loop(each));
  for (; spread.free.count; spread.free.count--)
    if (schedule_try(s, spread_free_loops, &spread)) return true;
  // A promise of `parallel` holds for the loop as it is, even if nothing proves it of its halves.
  if (!may_be_bound(s, loop)) return false;
  schedule_step(s, "bind(%s, \"blockIdx.x\")", name_of_loop(loop));
  return true;
}

// Whether the host can run the statement around the launches in it.
static bool follows_sizes(Context *c, const Stmt *stmt) {
  FOR_EACH (e, stmt_expressions(c, stmt))
    if (!expr_is_pure(e)) return false;
  return stmt->kind != STMT_WHILE && !(stmt->kind == STMT_LOOP && stmts_break(stmt->loop.body));
}

static bool has_bound_loops(Context *c, const Stmt *stmt) {
  FOR_EACH (loop, stmts_find(c, stmt_list(c, stmt), STMT_LOOP))
    if (loop->loop.kind == LOOP_THREAD) return true;
  return false;
}

static void launch_list(Schedule *s, StmtList list) {
  Context *c = s->c;
  FOR_EACH (stmt, list) {
    if (stmt->kind == STMT_LOOP && (has_bound_loops(c, stmt) || try_launch(s, stmt))) continue;
    if (!follows_sizes(c, stmt) || (stmt->kind == STMT_LOOP && loop_is_tile(&stmt->loop))) continue;
    FOR_EACH (body, stmt_bodies(c, stmt)) launch_list(s, body);
  }
}

static bool is_spreadable(const Block *block) {
  FOR_EACH (axis, block->axes)
    if (expr_is(axis.extent, 0) || !expr_is_pure(axis.extent)) return false;
  return block_target(block)->buffer->scope == SCOPE_GLOBAL;
}

void gpu_launch_nests(Schedule *s, StmtList nests) {
  FOR_EACH (stmt, nests) {
    const Block *block = block_of_nest(s->c, stmt);
    if (block && is_spreadable(block))
      gpu_launch_block(s, block->name);
    else
      launch_list(s, stmt_list(s->c, stmt));
  }
}

// A script's output starts as zeros, by a nest that its author has not written and would not bind.
void gpu_launch_fills(Schedule *s) {
  FOR_EACH (stmt, s->kernel->body) {
    const Block *block = block_of_nest(s->c, stmt);
    if (block && is_spreadable(block) && !block_operands(s->c, block).count &&
        kernel_parameter(s->kernel, block_target(block)->buffer))
      gpu_launch_block(s, block->name);
  }
}
