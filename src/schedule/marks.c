// The primitives that say how a loop runs: parallel, vectorize, unroll and bind.
#include <string.h>

#include "ir/combiner.h"
#include "ir/sums.h"
#include "schedule/primitives.h"

enum { MOST_UNROLLED = 256 };

static StmtList loops_below(Context *c, const Stmt *loop) {
  return stmts_find(c, loop->loop.body, STMT_LOOP);
}

// Whether the loop only reduces, so that a block's threads can each take a part and combine them.
static bool reduces_across_threads(Schedule *s, const Stmt *loop) {
  Context *c = s->c;
  BufferList inside = {0};
  FOR_EACH (allocation, stmts_find(c, loop->loop.body, STMT_ALLOCATE))
    PUSH(c, inside, allocation->allocate.buffer);
  ExprList totals = {0};
  FOR_EACH (nest, nests_below(s, loop)) {
    const Block *block = nest.block;
    if (block->opaque || !block_reduces_over(c, block, loop->loop.variable) ||
        CONTAINS(inside, block_target(block)->buffer))
      continue;
    if (!combiner_find(c, stmts_expand_lets(c, block->body), &(Combiner){0}))
      refuse(s,
             "cannot bind `%s`: the parts of block `%s` cannot be combined, as its update is not "
             "associative",
             name_of_loop(loop), block->name);
    FOR_EACH (inner, loops_inside(s, &nest, name_of_loop(loop)))
      if (!block_reduces_over(c, block, inner->loop.variable))
        refuse(
            s,
            "cannot bind the reduction loop `%s` around `%s`, which does not reduce; see reorder",
            name_of_loop(loop), name_of_loop(inner));
    FOR_EACH (total, stmts_writes(c, block->body)) {
      require_sole_user(s, &nest, loop, total->buffer);
      PUSH(c, totals, total);
    }
  }
  FOR_EACH (target, stmts_writes(c, loop->loop.body))
    if (!CONTAINS(inside, target->buffer) && !CONTAINS(totals, target)) return false;
  return totals.count;
}

// `marked` is the nest's loop with its new mark.
static void require_concurrent(Schedule *s, const Nest *nest, const Stmt *marked) {
  Context *c = s->c;
  const Loop *loop = &marked->loop;
  StmtList related = nest->loops;
  APPEND(c, related, loops_below(c, marked));
  FOR_EACH (other, related) {
    if (other->loop.kind != loop->kind || other->loop.thread != loop->thread) continue;
    if (!loop->thread) refuse(s, "loop `%s` is parallel already; see fuse", name_of_loop(other));
    if (!string_equal(loop->thread, "vthread"))
      refuse(s, "loop `%s` is bound to %s already; see fuse", name_of_loop(other), loop->thread);
  }
  if (loop->thread && strstr(loop->thread, "threadIdx") && reduces_across_threads(s, nest->stmt))
    require_counted(s, nest->stmt, "bind");
  else if (nest->stmt->loop.kind != LOOP_PARALLEL)
    require_disjoint(s, nest->stmt, loop->thread ? "bind" : "parallelise");
  StmtList inside = stmts_find(c, loop->body, STMT_ALLOCATE);
  FOR_EACH (allocation, stmts_find(c, s->kernel->body, STMT_ALLOCATE)) {
    const Buffer *buffer = allocation->allocate.buffer;
    if (is_out_of_reach(marked, buffer->scope) && !CONTAINS(inside, allocation) &&
        stmts_touch(c, loop->body, buffer))
      refuse(s, "`%s` is local to one %s, and allocated outside of the loop", buffer->name,
             buffer->scope == SCOPE_LOCAL ? "thread" : "group of threads");
  }
}

// A vector is innermost, so the loops inside it move out.
static void sink_loop(Schedule *s, const Stmt *loop) {
  Context *c = s->c;
  NameList order = {0};
  StmtList below = loops_below(c, loop);
  FOR_RANGE (i, below.count) {
    if (loops_below(c, below.items[i]).count != below.count - i - 1)
      refuse(s, "cannot vectorize `%s`: it holds `%s` and `%s` side by side", name_of_loop(loop),
             name_of_loop(below.items[i]), name_of_loop(LAST(below)));
    PUSH(c, order, name_of_loop(below.items[i]));
  }
  PUSH(c, order, name_of_loop(loop));
  primitive_reorder(s, order);
}

static bool holds_blocks(Context *c, const Stmt *loop) {
  return stmts_find(c, loop->loop.body, STMT_BLOCK).count;
}

static void require_vectorizable(Schedule *s, const Nest *nest) {
  Context *c = s->c;
  const Loop *loop = &nest->stmt->loop;
  FOR_EACH (other, nest->loops)
    if (other->loop.kind == LOOP_VECTORIZED)
      refuse(s, "loop `%s` is vectorized already; see fuse", name_of_loop(other));
  if (stmts_find(c, loop->body, STMT_WHILE).count)
    refuse(s, "cannot vectorize `%s`: it holds a `while`", loop->variable->name);
  FOR_EACH (allocation, stmts_find(c, loop->body, STMT_ALLOCATE))
    if (allocation->allocate.buffer->shape.count ||
        (!nest->enclosed && holds_blocks(c, nest->stmt)))
      refuse(s, "cannot vectorize `%s`: each iteration has its own `%s`", loop->variable->name,
             allocation->allocate.buffer->name);
  const Stmt *only = loop->body.count == 1 ? loop->body.items[0] : NULL;
  if (only && only->kind == STMT_BLOCK && block_reduces_over(c, &only->block, loop->variable))
    require_commutative(s, &only->block);
  else
    require_disjoint(
        s, holds_blocks(c, nest->stmt) ? nest->stmt : stmt_loop(c, loop_without_sums(c, *loop)),
        "vectorize");
}

static void mark(Schedule *s, Name name, LoopKind kind, Name thread) {
  Context *c = s->c;
  Nest nest = find_loop(s, name);
  Loop loop = nest.stmt->loop;
  if (loop.kind == kind && loop.thread == thread) return;
  // A GPU's threads can stand in for a CPU's.
  bool rebinds = kind == LOOP_THREAD && loop.kind == LOOP_PARALLEL;
  if (loop.kind != LOOP_SERIAL && !rebinds)
    refuse(s, "loop `%s` is already marked %s", name, loop_kind_name(loop.kind));
  // Statements beside an inner loop keep it inside, and the lanes go through it in step.
  bool sinks = loop.body.count == 1 || holds_blocks(c, nest.stmt);
  if (kind == LOOP_VECTORIZED && sinks && loops_below(c, nest.stmt).count) {
    sink_loop(s, nest.stmt);
    nest = find_loop(s, name);
    loop = nest.stmt->loop;
  }
  loop.kind = kind;
  loop.thread = thread;
  const Stmt *marked = stmt_loop(c, loop);
  int64_t extent = expr_is_constant(loop.extent) ? loop.extent->constant.integer : -1;
  if (kind == LOOP_UNROLLED && (extent < 1 || extent > MOST_UNROLLED))
    refuse(s, "the extent of `%s` must be a constant from 1 to %d; see split", name, MOST_UNROLLED);
  if (kind == LOOP_VECTORIZED) require_vectorizable(s, &nest);
  if (kind == LOOP_PARALLEL || kind == LOOP_THREAD) require_concurrent(s, &nest, marked);
  replace_stmt(s, nest.stmt, stmt_list(c, marked));
  if (kind == LOOP_VECTORIZED && s->target->gpu) test_vectors_once(s, marked);
}

void primitive_mark(Schedule *s, Name name, LoopKind kind) { mark(s, name, kind, NULL); }

void primitive_bind(Schedule *s, Name name, Name thread) {
  StringList threads = thread_names(s->c);
  if (!CONTAINS(threads, thread)) refuse_unknown(s, "thread", thread, threads);
  mark(s, name, LOOP_THREAD, thread);
}
