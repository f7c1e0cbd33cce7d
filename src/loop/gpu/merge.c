// Merges the nests of a block into the one program that each of its threads runs. A *phase* is a
// stretch of it in which no thread needs another, and a barrier goes before each.
//
//   for thread in bind("threadIdx.x", 32):        if thread < 32:
//       t[thread] = x[thread]                         t[thread] = x[thread]
//   y[64] = t[0]                            ->    barrier()
//   for thread in bind("threadIdx.x", 64):        if thread == 0:
//       y[thread] = t[thread // 2]                    y[64] = t[0]
//                                                 barrier()
//                                                 y[thread] = t[thread // 2]
//
// A condition in which threads may differ never stays around a barrier: it guards each phase. What
// stands outside of an axis's loops is run by the first thread along it, or, if it writes only
// registers, by all.
#include "loop/gpu/team.h"
#include "loop/statements.h"

typedef struct Place {
  const Team *team;
  Homes *homes;
  int bound;          // the axes
  const Expr *active; // the threads that are at work here
} Place;

static void note_writers(Place at, StmtList phase) {
  Context *c = at.team->c;
  FOR_EACH (buffer, outer_writes(c, phase)) {
    int64_t earlier = map_get_integer(&at.homes->writers, buffer);
    if (earlier && earlier != at.bound + 1) demote(c, at.homes, buffer, HOME_PRIVATE);
    map_put_integer(c, &at.homes->writers, buffer, at.bound + 1);
  }
}

// Whether several threads can run it, and all come to the same end.
static bool can_be_replicated(Place at, StmtList phase) {
  Context *c = at.team->c;
  FOR_EACH (buffer, outer_writes(c, phase))
    if (!CONTAINS(at.team->own, buffer) && home_of(at.homes, buffer) != HOME_REPLICATED)
      return false;
  FOR_EACH (s, stmts_find(c, phase, STMT_ALLOCATE))
    if (!s->allocate.address && s->allocate.buffer->scope != SCOPE_LOCAL) return false;
  return !stmts_find(c, phase, STMT_WHILE).count;
}

// The threads that run a phase which is for one thread along each axis that is not bound.
static const Expr *leaders(Place at, StmtList phase) {
  Context *c = at.team->c;
  FOR_EACH (buffer, outer_writes(c, phase)) {
    demote(c, at.homes, buffer, HOME_PRIVATE);
    // The other threads miss this share of a reduction, and so whatever follows from it.
    if (CONTAINS(at.team->own, buffer))
      FOR_EACH (other, at.homes->candidates) demote(c, at.homes, other, HOME_PRIVATE);
  }
  ExprList terms = LIST_OF(c, ExprList, at.active);
  FOR_EACH (variable, team_variables(at.team, team_axes(at.team) & ~at.bound))
    PUSH(c, terms, expr_eq(c, variable, expr_index(c, 0)));
  return expr_all(c, terms);
}

static void add_barrier(Context *c, StmtList *program) {
  if (!program->count || LAST(*program)->kind != STMT_BARRIER) PUSH(c, *program, stmt_barrier(c));
}

// Adds a let that idle threads bind too, without evaluating what they may not.
static void add_let(Place at, const Expr *variable, const Expr *value, StmtList *program) {
  Context *c = at.team->c;
  if (value->holds & HOLDS_LOAD) add_barrier(c, program);
  if (value->holds & (HOLDS_LOAD | HOLDS_CHECK | HOLDS_DIVISION))
    value = expr_ternary(c, EXPR_CONDITIONAL, at.active, value, expr_integer(c, value->type, 0));
  PUSH(c, *program, stmt_let(c, variable, value));
}

static void add_list(Place at, StmtList list, StmtList *program);

static StmtList merge_body(Context *c, const Facts *facts, StmtList body, void *at) {
  (void)c, (void)facts;
  StmtList program = {0};
  add_list(*(const Place *)at, body, &program);
  return program;
}

static void add_under(Place at, const Expr *condition, StmtList list, StmtList *program) {
  at.active = expr_and(at.team->c, at.active, condition);
  add_list(at, list, program);
}

static void add_thread_loop(Place at, const Stmt *s, StmtList *program) {
  Context *c = at.team->c;
  int axis = thread_axis(s);
  bool is_whole = expr_is(s->loop.extent, at.team->extents[axis]);
  at.bound |= 1 << axis;
  add_under(at, is_whole ? expr_bool(c, true) : expr_lt(c, s->loop.variable, s->loop.extent),
            s->loop.body, program);
}

static void add_divergent_branch(Place at, const Stmt *s, StmtList *program) {
  Context *c = at.team->c;
  const Expr *taken = s->branch.condition;
  if (!expr_is_pure(taken)) {
    taken = expr_variable(c, namer_fresh(c, at.team->namer, "taken"), DTYPE_BOOL, 1);
    add_let(at, taken, s->branch.condition, program);
  }
  add_under(at, taken, s->branch.then, program);
  add_under(at, expr_unary(c, EXPR_NOT, taken), s->branch.otherwise, program);
}

// One thread adds, and the others read what it found.
static StmtList announce_old_value(const Team *team, const Stmt *atomic) {
  Context *c = team->c;
  const Expr *old = atomic->atomic.old;
  const Expr *notice = team_scalar(team, old->name, old->type, SCOPE_SHARED);
  StmtList both = LIST_OF(c, StmtList, atomic, stmt_store(c, notice, old));
  return LIST_OF(c, StmtList, stmt_allocate(c, notice->buffer, NULL),
                 stmt_if(c, expr_bool(c, true), both, (StmtList){0}), stmt_let(c, old, notice));
}

// A statement that needs no other thread. `led` is the last phase that leaders ran.
static void add_phase(Place at, const Stmt *s, const Stmt **led, StmtList *program) {
  Context *c = at.team->c;
  StmtList phase = stmt_list(c, s);
  if (can_be_replicated(at, phase)) {
    note_writers(at, phase);
    add_barrier(c, program);
    APPEND(c, *program, guard(c, at.active, phase));
    return;
  }
  const Expr *condition = leaders(at, phase);
  if (program->count && LAST(*program) == *led) {
    phase = stmts_joined(c, (*led)->branch.then, phase);
    *program = SLICE(*program, 0, program->count - 1);
  } else {
    add_barrier(c, program);
  }
  PUSH(c, *program, *led = stmt_if(c, condition, phase, (StmtList){0}));
}

static StmtList drop_barrier(Context *c, const Facts *facts, const Stmt *s, void *unused) {
  (void)facts, (void)unused;
  return s->kind == STMT_BARRIER ? (StmtList){0} : stmt_list(c, s);
}

static void add_list(Place at, StmtList list, StmtList *program) {
  Context *c = at.team->c;
  if (at.bound == team_axes(at.team)) {
    note_writers(at, list);
    if (at.bound) add_barrier(c, program);
    APPEND(c, *program, guard(c, at.active, stmts_transform(c, NULL, list, drop_barrier, NULL)));
    return;
  }
  const Stmt *led = NULL;
  FOR_EACH (s, list) {
    if (s->kind == STMT_BARRIER) {
      add_barrier(c, program);
    } else if (s->kind == STMT_ALLOCATE || s->kind == STMT_BREAK ||
               map_get(&at.team->verbatim, s)) {
      PUSH(c, *program, s);
    } else if (s->kind == STMT_LET) {
      add_let(at, s->let.variable, s->let.value, program);
    } else if (s->kind == STMT_ATOMIC && s->atomic.old) {
      add_list(at, announce_old_value(at.team, s), program);
    } else if (thread_axis(s) >= 0) {
      add_thread_loop(at, s, program);
    } else if (!needs_team(c, s) && !stmts_break(stmt_list(c, s))) {
      add_phase(at, s, &led, program);
    } else if (s->kind == STMT_IF && at.bound) {
      add_divergent_branch(at, s, program);
    } else {
      add_barrier(c, program);
      PUSH(c, *program, change_bodies(c, NULL, s, merge_body, &at));
    }
  }
}

StmtList merge_nests(const Team *team, Homes *homes, StmtList body) {
  Place at = {team, homes, .active = expr_bool(team->c, true)};
  return merge_body(team->c, NULL, body, &at);
}
