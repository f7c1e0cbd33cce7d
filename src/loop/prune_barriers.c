// Drops each barrier that protects nothing. One is needed where a thread may write what another has
// read or written since the last barrier, or read what another has written; in a loop, "since" goes
// round from the iteration before.
//
//   for k in range(n):                          for k in range(n):
//       barrier()                                   t[k % 2, thread] = x[k, thread]
//       t[k % 2, thread] = x[k, thread]    ->       barrier()
//       barrier()                                   s[()] += t[k % 2, 63 - thread]
//       s[()] += t[k % 2, 63 - thread]
//
// It relies on what `lower-threads` leaves: no thread needs another between two barriers, and all
// reach each barrier together.
#include "loop/gpu/accesses.h"
#include "loop/gpu/team.h"
#include "loop/passes.h"
#include "loop/statements.h"
#include "text/text.h"

typedef struct Pruner {
  Context *c;
  ThreadProgram program;
  StmtList allocations; // those of the host that the launch can see
  Map addresses;        // of each buffer that lies in another
} Pruner;

// Some statements with their barriers settled.
typedef struct Stretch {
  StmtList statements;
  AccessList head, tail, all; // those that may come before any barrier, and after every one
  bool is_closed;             // each way through it passes a barrier
} Stretch;

// The bytes that a buffer takes in the one that holds it; all of them, if that is not known.
typedef struct Region {
  const Buffer *owner;
  int64_t begin, end;
} Region;

static Region region_of(const Pruner *p, const Buffer *buffer) {
  const Expr *address = map_get(&p->addresses, buffer), *span = buffer_span(p->c, buffer);
  if (!address) return (Region){buffer, 0, INT64_MAX};
  Region region = region_of(p, address->buffer);
  if (region.owner != address->buffer || !expr_is_constant(address->value) ||
      !expr_is_constant(span))
    return region;
  region.begin = address->value->constant.integer * dtype_bytes(region.owner->type);
  region.end = region.begin + span->constant.integer * dtype_bytes(buffer->type);
  return region;
}

static bool only_adds(Access access) {
  return access.writes && access.stmt->kind == STMT_ATOMIC && !access.stmt->atomic.old;
}

static bool may_clash(const Pruner *p, const Facts *facts, Access a, Access b,
                      const Expr *premise) {
  if (!a.writes && !b.writes) return false;
  if (a.buffer == b.buffer)
    return !(only_adds(a) && only_adds(b)) &&
           threads_may_meet(p->c, facts, a, b, p->program.threads, premise);
  Region first = region_of(p, a.buffer), second = region_of(p, b.buffer);
  return first.owner == second.owner && first.begin < second.end && second.begin < first.end;
}

static bool needs_barrier(const Pruner *p, const Facts *facts, AccessList before, AccessList after,
                          const Expr *premise) {
  FOR_EACH (a, before)
    FOR_EACH (b, after)
      if (may_clash(p, facts, a, b, premise)) return true;
  return false;
}

// For a statement that holds no barrier, or whose barriers are left as they are.
static Stretch as_it_is(const Pruner *p, const Stmt *s) {
  Context *c = p->c;
  Stretch stretch = {.statements = stmt_list(c, s)};
  FOR_EACH (access, accesses_in(c, &p->program, stretch.statements))
    if (access.buffer->scope != SCOPE_LOCAL) PUSH(c, stretch.all, access);
  stretch.head = stretch.tail = stretch.all;
  return stretch;
}

static Stretch in_sequence(Context *c, Stretch first, Stretch second) {
  APPEND(c, first.statements, second.statements);
  APPEND(c, first.all, second.all);
  if (!first.is_closed) APPEND(c, first.head, second.head);
  if (second.is_closed) first.tail = (AccessList){0};
  APPEND(c, first.tail, second.tail);
  first.is_closed |= second.is_closed;
  return first;
}

static Stretch barrier(Context *c) {
  return (Stretch){stmt_list(c, stmt_barrier(c)), .is_closed = true};
}

// What a loop or a branch reads before it runs a body.
static Stretch opening(const Pruner *p, const Stmt *s) {
  BodyList empty = {NEW_ARRAY(p->c, StmtList, 2), stmt_bodies(p->c, s).count, NULL};
  Stretch stretch = as_it_is(p, stmt_rebuild(p->c, s, stmt_expressions(p->c, s), empty));
  stretch.statements = (StmtList){0};
  return stretch;
}

static AccessList in_any_iteration(Context *c, const Loop *loop, AccessList accesses) {
  AccessList result = {0};
  FOR_EACH (access, accesses) {
    PUSH(c, access.own, loop->variable);
    PUSH(c, access.guards, expr_within(c, loop->variable, loop->extent));
    PUSH(c, result, access);
  }
  return result;
}

static Stretch prune_list(const Pruner *p, const Facts *facts, Stretch done, StmtList list);

static Stretch prune_loop(const Pruner *p, const Facts *facts, const Stmt *s) {
  Context *c = p->c;
  const Loop *loop = &s->loop;
  Stretch extent = opening(p, s);
  Stretch body = prune_list(p, stmt_facts_inside(c, facts, s, 0), extent, loop->body);
  body.head = in_any_iteration(c, loop, body.head);
  body.tail = in_any_iteration(c, loop, body.tail);
  body.all = in_any_iteration(c, loop, body.all);
  const Expr *now = loop->variable, *later = variable_twin(c, now);
  const Expr *order =
      body.is_closed ? quote(c, "_1 + 1 == _2", now, later) : expr_lt(c, now, later);
  if (needs_barrier(p, facts, body.tail, body.head, order)) body = in_sequence(c, barrier(c), body);
  if (stmts_break(loop->body)) body.tail = body.all;
  body.is_closed &= !stmts_break(loop->body) && prove(c, facts, quote(c, "0 < _1", loop->extent));
  body.statements = stmt_list(c, loop_with_body(c, s, body.statements));
  return in_sequence(c, extent, body);
}

static Stretch prune_branch(const Pruner *p, const Facts *facts, const Stmt *s) {
  Context *c = p->c;
  Stretch test = opening(p, s);
  Stretch both = prune_list(p, stmt_facts_inside(c, facts, s, 0), test, s->branch.then);
  Stretch other = prune_list(p, stmt_facts_inside(c, facts, s, 1), test, s->branch.otherwise);
  both.statements =
      stmt_list(c, stmt_if(c, s->branch.condition, both.statements, other.statements));
  APPEND(c, both.head, other.head);
  APPEND(c, both.tail, other.tail);
  APPEND(c, both.all, other.all);
  both.is_closed &= other.is_closed;
  return both;
}

static Stretch prune_statement(const Pruner *p, const Facts *facts, const Stmt *s) {
  if (!needs_team(p->c, s)) return as_it_is(p, s);
  if (s->kind == STMT_LOOP) return prune_loop(p, facts, s);
  return s->kind == STMT_IF ? prune_branch(p, facts, s) : as_it_is(p, s);
}

// Each barrier goes unless what follows it, up to the next, needs it. `done` comes before `list`.
static Stretch prune_list(const Pruner *p, const Facts *facts, Stretch done, StmtList list) {
  Context *c = p->c;
  while (list.count) {
    bool has_barrier = list.items[0]->kind == STMT_BARRIER;
    if (has_barrier) take_first(&list);
    Stretch phase = {0};
    while (list.count && list.items[0]->kind != STMT_BARRIER)
      phase = in_sequence(c, phase, prune_statement(p, facts, take_first(&list)));
    if (has_barrier && needs_barrier(p, facts, done.tail, phase.head, expr_bool(c, true)))
      done = in_sequence(c, done, barrier(c));
    done = in_sequence(c, done, phase);
  }
  return done;
}

// Another launch may have an equal buffer at another address, so each has its own map.
static StmtList prune_program(Pruner p, const Facts *facts, StmtList body) {
  APPEND(p.c, p.allocations, stmts_find(p.c, body, STMT_ALLOCATE));
  FOR_EACH (s, p.allocations) map_put(p.c, &p.addresses, s->allocate.buffer, s->allocate.address);
  return prune_list(&p, facts, (Stretch){0}, body).statements;
}

static StmtList prune_launches(Context *c, const Facts *facts, StmtList list, void *data) {
  const Pruner *outer = data;
  if (outer->program.threads.count && !(list.count == 1 && thread_axis(list.items[0]) >= 0))
    return prune_program(*outer, facts, list);
  StmtList result = {0}, allocations = outer->allocations;
  FOR_EACH (s, list) {
    if (s->kind == STMT_ALLOCATE) PUSH(c, allocations, s);
    Pruner p = *outer;
    p.allocations = allocations;
    if (thread_axis(s) >= 0) {
      PUSH(c, p.program.threads, s->loop.variable);
      PUSH(c, p.program.extents, s->loop.extent);
    }
    PUSH(c, result, change_bodies(c, facts, s, prune_launches, &p));
  }
  return result;
}

static const Kernel *prune_barriers(const PassContext *context, const Kernel *kernel) {
  Context *c = context->c;
  if (!kernel->on_device || !stmts_find(c, kernel->body, STMT_BARRIER).count) return kernel;
  Pruner p = {c, thread_program(c, kernel->body, (ExprList){0}, (ExprList){0}), .addresses = {{0}}};
  const Facts *facts = symbols_facts(c, kernel->sizes);
  return kernel_with_body(c, kernel, prune_launches(c, facts, kernel->body, &p));
}

const Pass pass_prune_barriers = {
    .name = "prune-barriers",
    .summary = "Drops the barriers between which no thread needs another",
    .on_kernel = prune_barriers,
};
