// Decides how many threads a block has, and fits its bound loops to them. A loop whose extent may
// be larger takes several rounds.
//
//   for i in bind("threadIdx.x", n):          for i.round in range(ceil_div(n, 256)):
//       y[i] = 0                       ->         for thread.x in bind("threadIdx.x", 256):
//                                                     if 256*i.round + thread.x < n:
//                                                         y[256*i.round + thread.x] = 0
//
// All threads must reach a barrier together. So inside a loop that some of them may leave earlier
// than others, nothing more is bound; a bound loop means the same when it is serial.
#include "base/integer.h"
#include "loop/gpu/team.h"
#include "loop/statements.h"
#include "text/text.h"

enum {
  USUAL_THREADS = 256,
  ABSURD_THREADS = 1 << 20, // `check-limits` refuses so many, and their cube does not overflow
  MOST_VIRTUAL_THREADS = 16,
};

// Where the statement at hand stands.
typedef struct Place {
  Team *team;
  int bound;        // the axes
  ExprList varying; // the variables in which threads may differ
  bool is_serial;   // nothing more may be bound
  int64_t *wishes;  // for each axis, of the loops that can take rounds
} Place;

static bool is_uniform(Place at, const Expr *e) {
  return !at.bound || (expr_is_pure(e) && !expr_uses_any(at.team->c, e, at.varying));
}

static int64_t most_iterations(Context *c, const Facts *facts, const Loop *loop) {
  return integer_max(facts_interval(c, facts, loop->extent).high, 1);
}

// A parallel or blockIdx loop that is not part of the grid can still have the block's threads.
static bool is_stray(const Stmt *s) {
  return s->kind == STMT_LOOP && (s->loop.kind == LOOP_PARALLEL || grid_axis(s) >= 0);
}

// The axis that the loop gets, or -1.
static int choose_axis(Place at, const Facts *facts, const Stmt *s) {
  Context *c = at.team->c;
  int axis = is_stray(s) && !at.bound && !needs_team(c, s) ? 0 : thread_axis(s);
  if (axis < 0 || at.is_serial || at.bound >> axis & 1) return -1;
  bool can_count_rounds =
      is_uniform(at, s->loop.extent) || most_iterations(c, facts, &s->loop) <= USUAL_THREADS;
  return can_count_rounds ? axis : -1;
}

static StmtList choose_list(Context *c, const Facts *facts, StmtList list, void *data);

static StmtList choose_loop(Place at, const Facts *facts, const Stmt *s) {
  Context *c = at.team->c;
  Loop loop = s->loop;
  int axis = choose_axis(at, facts, s);
  int64_t most = most_iterations(c, facts, &loop);
  if (axis < 0) {
    if (loop.kind == LOOP_THREAD || loop.kind == LOOP_PARALLEL) {
      bool unrolls = loop.thread && string_equal(loop.thread, "vthread") &&
                     expr_is_constant(loop.extent) && most <= MOST_VIRTUAL_THREADS;
      loop.kind = unrolls ? LOOP_UNROLLED : LOOP_SERIAL;
      loop.thread = NULL;
    }
    at.is_serial |= loop.kind == LOOP_VECTORIZED || loop.kind == LOOP_TENSORIZED ||
                    !is_uniform(at, loop.extent) || (at.bound && stmts_break(loop.body));
    return stmt_list(c, change_bodies(c, facts, stmt_loop(c, loop), choose_list, &at));
  }
  int64_t *size = expr_is_constant(loop.extent) && !is_stray(s) ? at.team->extents : at.wishes;
  size[axis] = integer_max(size[axis], integer_min(most, ABSURD_THREADS));
  StmtList result = {0};
  if (!expr_is_pure(loop.extent)) {
    loop.extent = expr_index_variable(c, namer_fresh(c, at.team->namer, "extent"));
    PUSH(c, result, stmt_let(c, loop.extent, s->loop.extent));
  }
  if (!is_uniform(at, s->loop.extent)) {
    loop.body = guard(c, expr_lt(c, loop.variable, loop.extent), loop.body);
    loop.extent = expr_index(c, most);
  }
  at.bound |= 1 << axis;
  PUSH(c, at.varying, loop.variable);
  s = bound_loop(c, "threadIdx", axis, loop.variable, loop.extent, loop.body);
  PUSH(c, result, change_bodies(c, facts, s, choose_list, &at));
  return result;
}

// A `while` also ends once a check has failed, which threads learn at different times. So one of
// them asks, and tells the others.
static const Stmt *agree_on_end(const Team *team, const Stmt *s) {
  Context *c = team->c;
  const Expr *goes_on = team_scalar(team, "goes_on", DTYPE_INT32, SCOPE_SHARED);
  const Expr *no = expr_integer(c, DTYPE_INT32, 0), *yes = expr_integer(c, DTYPE_INT32, 1);
  StmtList once = LIST_OF(c, StmtList, stmt_store(c, goes_on, yes), stmt_break(c));
  StmtList body = LIST_OF(c, StmtList, stmt_allocate(c, goes_on->buffer, NULL),
                          stmt_store(c, goes_on, no), stmt_while(c, s->repeat.condition, once));
  APPEND(c, body, guard(c, expr_eq(c, goes_on, no), stmt_list(c, stmt_break(c))));
  APPEND(c, body, s->repeat.body);
  const Expr *turn = expr_index_variable(c, namer_fresh(c, team->namer, "turn"));
  return stmt_loop(c, (Loop){turn, expr_index(c, INT64_C(1) << 60), .body = body});
}

static StmtList choose_list(Context *c, const Facts *facts, StmtList list, void *data) {
  Place at = *(const Place *)data;
  StmtList result = {0};
  FOR_EACH (s, list) {
    if (s->kind == STMT_LOOP) {
      APPEND(c, result, choose_loop(at, facts, s));
    } else if (s->kind != STMT_BARRIER || !at.is_serial) {
      Place inner = at;
      inner.is_serial |= s->kind == STMT_WHILE && at.bound;
      s = change_bodies(c, facts, s, choose_list, &inner);
      PUSH(c, result, s->kind == STMT_WHILE && needs_team(c, s) ? agree_on_end(at.team, s) : s);
    }
    if (stmt_variable(s) && at.bound) PUSH(c, at.varying, stmt_variable(s));
    facts = stmt_facts_after(c, facts, s);
  }
  return result;
}

static StmtList fit_loop(Context *c, const Facts *facts, const Stmt *s, void *data) {
  const Team *team = data;
  int axis = thread_axis(s);
  if (axis < 0) return stmt_list(c, s);
  Loop loop = s->loop;
  int64_t most = most_iterations(c, facts, &loop), count = integer_min(most, team->extents[axis]);
  const Expr *threads = expr_index(c, count), *round = NULL;
  const Expr *iteration = team->extents[axis] > 1 ? team->variables[axis] : expr_index(c, 0);
  if (most > count) {
    const char *wish = format(c, "%s.round", loop.variable->name);
    round = expr_index_variable(c, namer_fresh(c, team->namer, wish));
    iteration = quote(c, "_1*_2 + _3", round, threads, iteration);
  }
  StmtList body = stmts_substitute_one(c, loop.body, loop.variable, iteration);
  if (loop.extent != threads) body = guard(c, expr_lt(c, iteration, loop.extent), body);
  if (team->extents[axis] > 1)
    body = stmt_list(c, bound_loop(c, "threadIdx", axis, team->variables[axis], threads, body));
  if (!round) return rename_bindings(c, team->namer, body);
  const Expr *rounds = expr_ceil_div(c, loop.extent, threads);
  return stmt_list(c, stmt_loop(c, (Loop){round, rounds, .body = body}));
}

StmtList size_team(Team *team, StmtList body) {
  Context *c = team->c;
  int64_t wishes[AXES] = {0};
  FOR_RANGE (axis, AXES) team->extents[axis] = 1;
  body = choose_list(c, team->facts, body, &(Place){team, .wishes = wishes});
  int64_t most = integer_min(USUAL_THREADS, team->target->gpu->max_threads);
  FOR_RANGE (axis, AXES) {
    int64_t *extent = &team->extents[axis], room = most / (team_size(team) / *extent);
    *extent = integer_max(*extent, integer_min(wishes[axis], room));
    Name name = namer_fresh(c, team->namer, format(c, "thread.%c", 'x' + axis));
    team->variables[axis] = expr_index_variable(c, name);
    team->facts = facts_loop(c, team->facts, team->variables[axis], expr_index(c, *extent));
  }
  return stmts_transform(c, team->facts, body, fit_loop, team);
}
