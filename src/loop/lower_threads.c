// Decides what runs on several threads of a CPU: the outermost loops that are parallel or bound to
// a block index. Every other such loop becomes serial, and an atomic addition that no second thread
// can meet becomes a plain one.
//
//   for b in bind("blockIdx.x", m):                   for b in parallel(m):
//       t = allocate(int32[1], "shared")                  t = allocate(int32[1])
//       for x in bind("threadIdx.x", n):      ->          for x in range(n):
//           atomic_add(t[0], 1)                               t[0] = t[0] + 1
//           atomic_add(y[x], 1)                               atomic_add(y[x], 1)
//
// A local buffer that the threads write together cannot live in registers, and becomes global.
//
// A kernel on a device becomes launches instead, by the steps of gpu/team.h.
#include <string.h>

#include "loop/gpu/team.h"
#include "loop/passes.h"
#include "loop/statements.h"

typedef struct Crew {
  const Target *target;
  bool is_forked;
  BufferList own; // what each thread has allocated for itself
} Crew;

static BufferList allocated_in(Context *c, StmtList body) {
  BufferList buffers = {0};
  FOR_EACH (s, stmts_find(c, body, STMT_ALLOCATE))
    if (!s->allocate.address) PUSH(c, buffers, s->allocate.buffer);
  return buffers;
}

static bool forks(Context *c, const Crew *crew, const Loop *loop) {
  bool counts_blocks = loop->kind == LOOP_THREAD && strstr(loop->thread, "blockIdx");
  if (crew->is_forked || !(loop->kind == LOOP_PARALLEL || counts_blocks)) return false;
  if (counts_blocks && expr_is(loop->extent, 1)) return false;
  if (crew->target->has_atomics) return true;
  FOR_EACH (atomic, stmts_find(c, loop->body, STMT_ATOMIC))
    if (!CONTAINS(allocated_in(c, loop->body), atomic->atomic.target->buffer)) return false;
  return true;
}

static StmtList assign_list(Context *c, const Facts *facts, StmtList list, void *data) {
  const Crew *crew = data;
  StmtList result = {0};
  FOR_EACH (s, list) {
    if (s->kind == STMT_BARRIER) continue;
    Crew inner = *crew;
    if (s->kind == STMT_LOOP && (s->loop.kind == LOOP_PARALLEL || s->loop.kind == LOOP_THREAD)) {
      Loop loop = {s->loop.variable, s->loop.extent, LOOP_SERIAL, .body = s->loop.body};
      if (forks(c, crew, &s->loop)) {
        loop.kind = LOOP_PARALLEL;
        inner = (Crew){crew->target, true, allocated_in(c, loop.body)};
      }
      s = stmt_loop(c, loop);
    }
    if (s->kind == STMT_ATOMIC && (!crew->is_forked || CONTAINS(crew->own, stmt_target(s)->buffer)))
      APPEND(c, result, stmt_atomic_alone(c, s));
    else
      PUSH(c, result, change_bodies(c, facts, s, assign_list, &inner));
  }
  return result;
}

static bool is_written_in_parallel(Context *c, StmtList scope, const Buffer *buffer) {
  FOR_EACH (s, stmts_find(c, scope, STMT_LOOP))
    if (s->loop.kind == LOOP_PARALLEL && stmts_write_to(c, s->loop.body, buffer)) return true;
  return false;
}

static StmtList rescope_list(Context *c, const Facts *facts, StmtList list, void *unused) {
  StmtList result = {0};
  while (list.count) {
    const Stmt *s = take_first(&list);
    const Buffer *buffer = s->kind == STMT_ALLOCATE ? s->allocate.buffer : NULL;
    if (buffer && buffer->scope != SCOPE_GLOBAL && buffer->lanes == 1 &&
        (buffer->scope == SCOPE_SHARED || is_written_in_parallel(c, list, buffer))) {
      s = stmt_allocate(c, buffer_in_scope(c, buffer, SCOPE_GLOBAL), s->allocate.address);
      list = stmts_replace_buffer(c, list, buffer, s->allocate.buffer);
    }
    PUSH(c, result, change_bodies(c, facts, s, rescope_list, unused));
  }
  return result;
}

static const Kernel *lower_threads(const PassContext *context, const Kernel *kernel) {
  Context *c = context->c;
  if (kernel->on_device)
    return kernel_with_body(c, kernel, form_launches(c, context->target, kernel));
  StmtList body = assign_list(c, NULL, kernel->body, &(Crew){.target = context->target});
  return kernel_with_body(c, kernel, rescope_list(c, NULL, body, NULL));
}

const Pass pass_lower_threads = {
    .name = "lower-threads",
    .summary = "Maps parallel and bound loops, atomics and shared buffers to threads",
    .essential = true,
    .on_kernel = lower_threads,
};
