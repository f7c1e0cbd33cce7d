// Divides a device kernel between the host, which follows the sizes, and launches, which do all the
// work on memory. A launch is an outermost nest of parallel or blockIdx loops; whatever lies
// between two such nests is a launch of one block.
//
//   s = allocate(float32[()], "local")        s = allocate(float32[()])
//   s[()] = x[0]                              for block in bind("blockIdx.x", 1):
//   for i in parallel(n):             ->          for thread in bind("threadIdx.x", 1):
//       y[i] = x[i] - s[()]                           s[()] = x[0]
//                                             for block in bind("blockIdx.x", ceil_div(n, 128)):
//                                                 for thread in bind("threadIdx.x", 128): ...
#include "base/integer.h"
#include "loop/gpu/team.h"
#include "loop/statements.h"
#include "text/text.h"

enum {
  THREADS_FOR_PARALLEL = 128,
  MOST_BLOCKS_IN_Y_OR_Z = 65535,
  RESIDENT_THREADS = 2048, // on one processor
};

typedef struct Host {
  Context *c;
  const Target *target;
  Namer namer;
} Host;

static bool has_pure_expressions(Context *c, const Stmt *s) {
  FOR_EACH (e, stmt_expressions(c, s))
    if (!expr_is_pure(e)) return false;
  return true;
}

static bool is_parallel(const Stmt *s) {
  return s->kind == STMT_LOOP && s->loop.kind == LOOP_PARALLEL;
}

static bool declares(Context *c, const Stmt *s) {
  return (s->kind == STMT_LET || s->kind == STMT_ALLOCATE) && has_pure_expressions(c, s);
}

// The grid.

static bool lift_from_list(Context *c, StmtList *list, Loop *found);

// The two sides of a peeled tail each have a copy of the loop.
static bool lift_from_branch(Context *c, const Stmt **s, Loop *found) {
  BodyList sides = stmt_bodies(c, *s);
  FOR_RANGE (i, sides.count)
    if (sides.items[i].count && !lift_from_list(c, &sides.items[i], found)) return false;
  *s = stmt_rebuild(c, *s, stmt_expressions(c, *s), sides);
  return found->variable;
}

// Takes out of `list` a blockIdx loop that does all of its work. If `found` has a variable already,
// the loop must be like that one.
static bool lift_from_list(Context *c, StmtList *list, Loop *found) {
  if (!list->count) return false;
  StmtList rest = SLICE(*list, 0, list->count - 1);
  const Stmt *s = LAST(*list);
  if (!has_pure_expressions(c, s)) return false;
  if (grid_axis(s) >= 0) {
    if (!found->variable) *found = s->loop;
    if (s->loop.thread != found->thread || s->loop.extent != found->extent ||
        s->loop.variable != found->variable)
      return false;
    APPEND(c, rest, s->loop.body);
  } else if (s->kind == STMT_IF || thread_axis(s) >= 0) {
    if (!lift_from_branch(c, &s, found)) return false;
    if (s->kind == STMT_LOOP && expr_uses(c, found->extent, s->loop.variable)) return false;
    PUSH(c, rest, s);
  } else {
    return false;
  }
  FOR_EACH (earlier, SLICE(*list, 0, list->count - 1)) {
    if (!declares(c, earlier)) return false;
    if (stmt_variable(earlier) && expr_uses(c, found->extent, stmt_variable(earlier))) return false;
  }
  *list = rest;
  return true;
}

typedef struct Grid {
  const Expr *variables[AXES], *extents[AXES]; // NULL where it has no such axis
  StmtList body;
} Grid;

static Grid find_grid(Context *c, StmtList body) {
  Grid grid = {.body = body};
  ExprList taken = {0};
  for (Loop loop = {0}; lift_from_list(c, &body, &loop); loop = (Loop){0}) {
    int axis = grid_axis(stmt_loop(c, loop));
    if (grid.variables[axis] || expr_uses_any(c, loop.extent, taken)) break;
    PUSH(c, taken, grid.variables[axis] = loop.variable);
    grid.extents[axis] = loop.extent;
    grid.body = body;
  }
  return grid;
}

static const Expr *fresh_index(Host *h, const char *wish) {
  return expr_index_variable(h->c, namer_fresh(h->c, &h->namer, wish));
}

// One loop for two that nest perfectly.
static Loop fuse(Host *h, const Facts *facts, Loop outer, Loop inner) {
  Context *c = h->c;
  const Expr *both = fresh_index(h, "task");
  const Expr *width = simplify(c, facts, quote(c, "max(_1, 0)", inner.extent));
  const Expr *divisor = expr_is(width, 0) ? expr_index(c, 1) : width;
  outer.body = stmts_substitute(
      c, inner.body, LIST_OF(c, ExprList, outer.variable, inner.variable),
      LIST_OF(c, ExprList, expr_floor_div(c, both, divisor), expr_floor_mod(c, both, divisor)));
  outer.variable = both;
  outer.extent = expr_mul(c, outer.extent, width);
  return outer;
}

static Loop fuse_parallel(Host *h, const Facts *facts, Loop loop) {
  while (loop.body.count == 1 && is_parallel(loop.body.items[0])) {
    Loop inner = loop.body.items[0]->loop;
    if (!expr_is_pure(inner.extent) || expr_uses(h->c, inner.extent, loop.variable)) break;
    loop = fuse(h, facts, loop, inner);
  }
  return loop;
}

// An iteration is a thread, or a block if it binds threads itself.
static const Stmt *bind_parallel(Host *h, const Facts *facts, const Stmt *s) {
  Context *c = h->c;
  Loop loop = fuse_parallel(h, facts, s->loop);
  if (needs_team(c, s)) return bound_loop(c, "blockIdx", 0, loop.variable, loop.extent, loop.body);
  int64_t most = integer_min(THREADS_FOR_PARALLEL, h->target->gpu->max_threads);
  int64_t count = integer_min(most, integer_max(facts_interval(c, facts, loop.extent).high, 1));
  const Expr *threads = expr_index(c, count);
  const Expr *block = fresh_index(h, "block"), *thread = fresh_index(h, "lane");
  const Expr *task = quote(c, "_1*_2 + _3", block, threads, thread);
  StmtList body = guard(c, expr_lt(c, task, loop.extent),
                        stmts_substitute_one(c, loop.body, loop.variable, task));
  body = stmt_list(c, bound_loop(c, "threadIdx", 0, thread, threads, body));
  return bound_loop(c, "blockIdx", 0, block, expr_ceil_div(c, loop.extent, threads), body);
}

// A launch.

static StmtList thread_nest(Team *team, StmtList body) {
  Context *c = team->c;
  body = reduce_across_threads(team, size_team(team, body));
  body = house_buffers(team, spread_allocations(team, body));
  FOR_RANGE (axis, AXES)
    if (!axis || team->extents[axis] > 1)
      body = stmt_list(c, bound_loop(c, "threadIdx", axis, team->variables[axis],
                                     expr_index(c, team->extents[axis]), body));
  return body;
}

// Each block has its own slice of scratch, so a launch has no more blocks than can run at once.
static StmtList launch_in_parts(Host *h, const Facts *facts, const Team *team, Loop blocks) {
  Context *c = h->c;
  int64_t resident = integer_ceil_div(RESIDENT_THREADS, team_size(team));
  const Expr *most = expr_index(c, h->target->gpu->processors * resident);
  if (prove(c, facts, expr_le(c, blocks.extent, most))) return stmt_list(c, stmt_loop(c, blocks));
  const Expr *part = fresh_index(h, "part"), *first = expr_mul(c, part, most);
  StmtList body =
      stmts_substitute_one(c, blocks.body, blocks.variable, expr_add(c, first, blocks.variable));
  body = stmt_list(
      c, loop_with(c, blocks, expr_min(c, most, expr_sub(c, blocks.extent, first)), body));
  return stmt_list(c,
                   stmt_loop(c, (Loop){part, expr_ceil_div(c, blocks.extent, most), .body = body}));
}

static StmtList add_plainly(Context *c, const Facts *facts, const Stmt *s, void *unused) {
  (void)facts, (void)unused;
  return s->kind == STMT_ATOMIC ? stmt_atomic_alone(c, s) : stmt_list(c, s);
}

// Few blocks fit along y and z, so an axis that may be longer becomes part of x.
static StmtList launch(Host *h, const Facts *facts, Grid grid) {
  Context *c = h->c;
  if (!grid.variables[0]) {
    grid.variables[0] = fresh_index(h, "block");
    grid.extents[0] = expr_index(c, 1);
  }
  Team team = {c, h->target, &h->namer, .facts = facts};
  bool is_one_block = true;
  FOR_RANGE (axis, AXES) {
    if (!grid.variables[axis]) continue;
    team.facts = facts_loop(c, team.facts, grid.variables[axis], grid.extents[axis]);
    is_one_block &= expr_is(grid.extents[axis], 1);
  }
  StmtList body = thread_nest(&team, grid.body);
  if (is_one_block && team_size(&team) == 1)
    body = stmts_transform(c, NULL, body, add_plainly, NULL);
  bool has_scratch = stmts_need_scratch(c, body);
  Loop x = bound_loop(c, "blockIdx", 0, grid.variables[0], grid.extents[0], body)->loop;
  for (int axis = 1; axis < AXES; axis++) {
    const Expr *extent = grid.extents[axis];
    if (!extent) continue;
    if (!has_scratch && facts_interval(c, facts, extent).high <= MOST_BLOCKS_IN_Y_OR_Z) continue;
    x = fuse(h, facts, (Loop){grid.variables[axis], extent, x.kind, .thread = x.thread}, x);
    grid.extents[axis] = NULL;
  }
  body = has_scratch ? launch_in_parts(h, facts, &team, x) : stmt_list(c, stmt_loop(c, x));
  for (int axis = 1; axis < AXES; axis++)
    if (grid.extents[axis])
      body = stmt_list(
          c, bound_loop(c, "blockIdx", axis, grid.variables[axis], grid.extents[axis], body));
  return body;
}

// The host.

static bool holds_grid(Context *c, const Stmt *s) {
  FOR_EACH (loop, stmts_find(c, stmt_list(c, s), STMT_LOOP))
    if (is_parallel(loop) || grid_axis(loop) >= 0) return true;
  return false;
}

static bool surrounds_launches(Context *c, const Stmt *s) {
  if (!has_pure_expressions(c, s) || !holds_grid(c, s)) return false;
  if (s->kind != STMT_LOOP) return s->kind == STMT_IF;
  return (s->loop.kind == LOOP_SERIAL || s->loop.kind == LOOP_UNROLLED) &&
         !stmts_break(s->loop.body);
}

static bool opens_launch(Context *c, const Stmt *s) {
  StmtList alone = stmt_list(c, s);
  return is_parallel(s) ? has_pure_expressions(c, s) : lift_from_list(c, &alone, &(Loop){0});
}

static bool mentions(Context *c, StmtList list, const Buffer *buffer) {
  FOR_EACH (address, stmts_find_exprs(c, list, EXPR_ADDRESS))
    if (address->buffer == buffer) return true;
  return stmts_touch(c, list, buffer);
}

static bool sizes_a_buffer(Context *c, StmtList list, const Expr *variable) {
  return variable && stmts_use(c, stmts_find(c, list, STMT_ALLOCATE), variable);
}

// How many statements, from the first, go into a launch of one block. Only a launch can know the
// size of a buffer that follows the data, so then it takes them all.
static int count_serial(Context *c, StmtList list) {
  int count = 0;
  for (; count < list.count; count++) {
    const Stmt *s = list.items[count];
    if (surrounds_launches(c, s) || opens_launch(c, s)) break;
    if (sizes_a_buffer(c, SLICE(list, count + 1, list.count), stmt_variable(s))) return list.count;
  }
  return count;
}

// Moves to global memory, ahead of the first `count` statements, what the others need of them.
// Returns the allocations, and adjusts `count`.
static StmtList outlive(Host *h, StmtList *list, int *count) {
  Context *c = h->c;
  StmtList kept = {0}, run = {0}, rest = SLICE(*list, *count, list->count);
  for (int i = *count - 1; i >= 0; i--) {
    const Stmt *s = list->items[i];
    const Expr *variable = stmt_variable(s);
    const Buffer *buffer = s->kind == STMT_ALLOCATE ? s->allocate.buffer : NULL;
    StmtList front = stmt_list(c, s), declaration = {0};
    if (variable && stmts_use(c, rest, variable)) {
      Buffer draft = {.name = namer_fresh(c, &h->namer, variable->name), .type = variable->type};
      const Expr *copy = expr_load(c, buffer_make(c, draft), (ExprList){0});
      declaration = stmt_list(c, stmt_allocate(c, copy->buffer, NULL));
      PUSH(c, front, stmt_store(c, copy, variable));
      rest = stmts_substitute_one(c, rest, variable, copy);
    } else if (buffer && (mentions(c, rest, buffer) || mentions(c, kept, buffer))) {
      declaration = front;
      front = (StmtList){0};
    }
    kept = stmts_joined(c, declaration, kept);
    run = stmts_joined(c, front, run);
  }
  *count = run.count;
  *list = stmts_joined(c, run, rest);
  FOR_RANGE (i, kept.count) {
    const Buffer *buffer = kept.items[i]->allocate.buffer;
    const Buffer *global = buffer_in_scope(c, buffer, SCOPE_GLOBAL);
    kept = stmts_replace_buffer(c, kept, buffer, global);
    *list = stmts_replace_buffer(c, *list, buffer, global);
  }
  return kept;
}

static StmtList host_list(Context *c, const Facts *facts, StmtList list, void *data) {
  Host *h = data;
  StmtList result = {0};
  while (list.count) {
    const Stmt *s = list.items[0];
    int count = 1;
    if ((s->kind == STMT_LET || s->kind == STMT_ASSERT) && has_pure_expressions(c, s)) {
      PUSH(c, result, s);
      facts = stmt_facts_after(c, facts, s);
    } else if (surrounds_launches(c, s)) {
      PUSH(c, result, change_bodies(c, facts, s, host_list, h));
    } else if (opens_launch(c, s)) {
      if (is_parallel(s)) s = bind_parallel(h, facts, s);
      APPEND(c, result, launch(h, facts, find_grid(c, stmt_list(c, s))));
    } else {
      count = count_serial(c, list);
      APPEND(c, result, outlive(h, &list, &count));
      if (count) APPEND(c, result, launch(h, facts, (Grid){.body = SLICE(list, 0, count)}));
    }
    list = SLICE(list, count, list.count);
  }
  return result;
}

StmtList form_launches(Context *c, const Target *target, const Kernel *kernel) {
  Host host = {c, target, kernel_namer(c, kernel)};
  return host_list(c, symbols_facts(c, kernel->sizes), kernel->body, &host);
}
