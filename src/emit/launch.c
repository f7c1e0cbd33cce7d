// Finds the launches of a device kernel, and what each takes from the host code around it.
#include "emit/launch.h"

#include <string.h>

#include "base/integer.h"
#include "emit/alignment.h"

int launch_axis(const Loop *loop) { return loop->thread[strlen(loop->thread) - 1] - 'x'; }
bool launch_counts_blocks(const Loop *loop) { return strstr(loop->thread, "blockIdx"); }

int64_t launch_shared_bytes(Context *c, const Buffer *buffer) {
  const Expr *span = buffer_span(c, buffer);
  EXPECT(c, expr_is_constant(span));
  int64_t bytes = integer_max(span->constant.integer, 1) * dtype_bytes(buffer->type);
  return (bytes + WIDEST_ACCESS - 1) / WIDEST_ACCESS * WIDEST_ACCESS;
}

static bool is_bound(const Stmt *s) { return s->kind == STMT_LOOP && s->loop.kind == LOOP_THREAD; }

static bool has_checks(Context *c, StmtList list) {
  return stmts_find_exprs(c, list, EXPR_CHECKED).count;
}

// No name shadows another, so whatever a launch does not bind itself comes from the host.
static void capture(Context *c, Launch *launch, const Expr *e, Map *known) {
  if (map_get(known, e)) return;
  map_put(c, known, e, e);
  if (e->kind == EXPR_VARIABLE) PUSH(c, launch->scalars, e);
  if ((e->kind == EXPR_LOAD || e->kind == EXPR_ADDRESS) && !map_get(known, e->buffer))
    PUSH_UNIQUE(c, launch->buffers, e->buffer);
  FOR_EACH (operand, expr_operands(e)) capture(c, launch, operand, known);
}

static void set_extent(Context *c, Launch *launch, const Loop *loop) {
  int axis = launch_axis(loop);
  EXPECT(c, axis >= 0 && axis < 3);
  if (launch_counts_blocks(loop)) {
    launch->grid[axis] = loop->extent;
  } else {
    EXPECT(c, expr_is_constant(loop->extent));
    launch->block[axis] = loop->extent->constant.integer;
  }
}

static void survey(Context *c, Launch *launch, const Stmt *s, Map *known) {
  const Expr *variable = s->kind == STMT_LOOP ? s->loop.variable : stmt_variable(s);
  if (variable) map_put(c, known, variable, variable);
  if (s->kind == STMT_ALLOCATE) {
    const Buffer *buffer = s->allocate.buffer;
    map_put(c, known, buffer, buffer);
    if (buffer->scope == SCOPE_SHARED && !s->allocate.address)
      PUSH_UNIQUE(c, launch->shared, buffer);
  }
  if (is_bound(s))
    set_extent(c, launch, &s->loop);
  else
    FOR_EACH (e, stmt_expressions(c, s)) capture(c, launch, e, known);
  FOR_EACH (body, stmt_bodies(c, s))
    FOR_EACH (inner, body) survey(c, launch, inner, known);
}

static Launch launch_of(Context *c, const Kernel *kernel, const Stmt *nest, StmtList around,
                        const Facts *facts) {
  const Expr *one = expr_index(c, 1);
  Launch launch = {nest, around, facts, {one, one, one}, .block = {1, 1, 1}};
  survey(c, &launch, nest, &(Map){0});
  // A `while` ends once any check of the kernel has failed.
  bool waits = stmts_find(c, nest->loop.body, STMT_WHILE).count;
  launch.has_checks = has_checks(c, waits ? kernel->body : nest->loop.body);
  return launch;
}

static void find(Context *c, const Kernel *kernel, StmtList list, StmtList around,
                 const Facts *facts, LaunchList *found) {
  FOR_EACH (s, list) {
    if (is_bound(s))
      PUSH(c, *found, launch_of(c, kernel, s, around, facts));
    else
      for (int i = 0; stmt_body(s, i); i++)
        find(c, kernel, *stmt_body(s, i), around, stmt_facts_inside(c, facts, s, i), found);
    if (s->kind == STMT_LET || s->kind == STMT_ALLOCATE) PUSH(c, around, s);
    facts = stmt_facts_after(c, facts, s);
  }
}

LaunchList launches_of(Context *c, const Kernel *kernel) {
  LaunchList launches = {0};
  if (kernel->on_device)
    find(c, kernel, kernel->body, (StmtList){0}, symbols_facts(c, kernel->sizes), &launches);
  return launches;
}

bool kernel_checks_on_device(Context *c, const Kernel *kernel) {
  if (!kernel->on_device || !has_checks(c, kernel->body)) return false;
  FOR_EACH (launch, launches_of(c, kernel))
    if (launch.has_checks) return true;
  return false;
}

static bool checks_outside_launches(Context *c, StmtList list) {
  FOR_EACH (s, list) {
    bool is_thread = is_bound(s) && !launch_counts_blocks(&s->loop);
    if (is_thread) continue;
    FOR_EACH (e, stmt_expressions(c, s))
      if (e->holds & HOLDS_CHECK) return true;
    FOR_EACH (body, stmt_bodies(c, s))
      if (checks_outside_launches(c, body)) return true;
  }
  return false;
}

bool kernel_checks_on_host(Context *c, const Kernel *kernel) {
  return !kernel->on_device || checks_outside_launches(c, kernel->body);
}
