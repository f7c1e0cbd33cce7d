// Decides where each buffer of a launch lies. One whose elements are each used by a single thread
// shrinks to that thread's share, in registers:
//
//   t = allocate(float32[64, 4], "local")         t = allocate(float32[1, 4], "local")
//   t[thread, i] = 0                        ->    t[0, i] = 0
//
// A local buffer through which threads pass values becomes shared. A global one stays in scratch,
// where each block has its own.
#include "base/integer.h"
#include "ir/polynomial.h"
#include "ir/spell.h"
#include "loop/gpu/accesses.h"
#include "loop/gpu/team.h"
#include "loop/statements.h"

enum { MOST_PROMOTED_BYTES = 256 }; // of a global buffer, in each thread's registers

static bool has_constant_layout(const Buffer *buffer) {
  FOR_RANGE (i, buffer->shape.count)
    if (!expr_is_constant(buffer->shape.items[i]) || !expr_is_constant(buffer->strides.items[i]))
      return false;
  return true;
}

static bool fits_thread(const Team *team, const Buffer *buffer) {
  int64_t most = buffer->scope == SCOPE_GLOBAL ? MOST_PROMOTED_BYTES : team->target->stack_bytes;
  return has_constant_layout(buffer) &&
         buffer_span(team->c, buffer)->constant.integer <= most / dtype_bytes(buffer->type);
}

// A buffer's accesses, moved to another buffer at indices `(index - start) // step`, after
// `leading`.
typedef struct Move {
  const Buffer *from, *to;
  ExprList leading, starts, steps;
} Move;

static const Expr *divide_exactly(Context *c, const Expr *e, const Expr *divisor) {
  const Expr *quotient, *rest;
  polynomial_divide(c, e, divisor, &quotient, &rest);
  EXPECT(c, expr_is(rest, 0));
  return quotient;
}

static const Expr *move_access(Context *c, const Expr *e, void *data) {
  const Move *move = data;
  if ((e->kind != EXPR_LOAD && e->kind != EXPR_ADDRESS) || e->buffer != move->from) return e;
  if (e->kind == EXPR_ADDRESS) {
    ExprList strides = SLICE(move->to->strides, 0, move->leading.count);
    return expr_address(c, move->to,
                        expr_add(c, strides_offset(c, strides, move->leading), e->value));
  }
  ExprList indices = move->leading;
  FOR_RANGE (i, e->indices.count) {
    const Expr *index = e->indices.items[i];
    if (move->starts.count) index = expr_sub(c, index, move->starts.items[i]);
    if (move->starts.count) index = divide_exactly(c, index, move->steps.items[i]);
    PUSH(c, indices, index);
  }
  return expr_load(c, move->to, indices);
}

static StmtList apply_move(Context *c, Move move, StmtList scope) {
  return stmts_transform_exprs(c, scope, move_access, &move);
}

// Allocations in bound loops.

typedef struct Place {
  Team *team;
  StmtList allocations; // all of the launch's
  int bound;            // the axes
  bool is_alone;        // the statements need no other thread
  bool is_merged;       // their list is about to become part of the one around it
} Place;

// The buffer with a leading axis for each bound one.
static Move spread(Place at, Buffer draft) {
  Context *c = at.team->c;
  Move move = {.leading = team_variables(at.team, at.bound)};
  ExprList extents = {0};
  FOR_RANGE (axis, AXES)
    if (at.bound >> axis & 1) PUSH(c, extents, expr_index(c, at.team->extents[axis]));
  const Expr *span = buffer_span(c, &draft);
  const Expr *slice = range_over(c, at.team->facts, span, move.leading, extents).high;
  if (!slice)
    fail(c, ERROR_UNSUPPORTED,
         "the size of `%s`, (%s), has no bound that holds for all threads; make it depend only on "
         "the kernel's sizes and loops",
         draft.name, spell_exprs(c, draft.shape));
  ExprList strides = {0};
  FOR_EACH (stride, strides_row_major(c, extents)) PUSH(c, strides, expr_mul(c, stride, slice));
  APPEND(c, extents, draft.shape);
  APPEND(c, strides, draft.strides);
  draft.shape = extents;
  draft.strides = strides;
  move.to = buffer_make(c, draft);
  return move;
}

static bool has_namesake(Place at, Name name) {
  int count = 0;
  FOR_EACH (s, at.allocations) count += s->allocate.buffer->name == name;
  return count > 1;
}

static Move place_allocation(Place at, const Stmt *s) {
  Context *c = at.team->c;
  Buffer draft = *s->allocate.buffer;
  if (at.is_merged) draft.name = namer_fresh(c, at.team->namer, draft.name);
  if (s->allocate.address) return (Move){.to = buffer_make(c, draft)};
  if (at.is_alone && fits_thread(at.team, &draft)) {
    // An equal buffer of the whole block must not pass for the thread's own.
    if (has_namesake(at, draft.name)) draft.name = namer_fresh(c, at.team->namer, draft.name);
    draft.scope = SCOPE_LOCAL;
    return (Move){.to = buffer_make(c, draft)};
  }
  if (at.is_alone || !has_constant_layout(&draft)) draft.scope = SCOPE_GLOBAL;
  return spread(at, draft);
}

static StmtList spread_list(Context *c, const Facts *facts, StmtList list, void *data) {
  Place at = *(const Place *)data;
  at.is_alone |= at.bound == team_axes(at.team);
  StmtList result = {0};
  while (list.count) {
    const Stmt *s = take_first(&list);
    if (map_get(&at.team->verbatim, s)) {
      PUSH(c, result, s);
      continue;
    }
    const Expr *old = stmt_variable(s);
    if (old && at.is_merged) {
      Name name = namer_fresh(c, at.team->namer, old->name);
      s = stmt_with_variable(c, s, expr_variable(c, name, old->type, old->lanes));
      list = stmts_substitute_one(c, list, old, stmt_variable(s));
    } else if (s->kind == STMT_ALLOCATE) {
      Move move = place_allocation(at, s);
      move.from = s->allocate.buffer;
      if (move.to != move.from) list = apply_move(c, move, list);
      if (at.is_alone && move.to->scope == SCOPE_LOCAL && !s->allocate.address)
        PUSH(c, at.team->own, move.to);
      s = stmt_allocate(c, move.to, s->allocate.address);
    }
    Place inner = at;
    if (thread_axis(s) >= 0) inner.bound |= 1 << thread_axis(s);
    inner.is_alone |= !needs_team(c, s) && !stmts_break(stmt_list(c, s));
    inner.is_merged = inner.bound && !inner.is_alone && (s->kind == STMT_IF || thread_axis(s) >= 0);
    PUSH(c, result, change_bodies(c, facts, s, spread_list, &inner));
  }
  return result;
}

StmtList spread_allocations(Team *team, StmtList body) {
  Place at = {team, .allocations = stmts_find(team->c, body, STMT_ALLOCATE)};
  return spread_list(team->c, NULL, body, &at);
}

// A thread's share.

// What the accesses reach along one axis, counted from `start`.
typedef struct Reach {
  const Expr *start;
  Interval range;
  int64_t step;
} Reach;

typedef struct Share {
  const Buffer *buffer;
  ExprList inner; // the variables that are bound where the buffer exists
  Reach axes[MAX_RANK];
} Share;

// The terms of an index that are the same for as long as the buffer lives.
static const Expr *steady_part(Context *c, const Share *share, const Expr *index) {
  const Expr *sum = expr_index(c, 0);
  FOR_EACH (term, polynomial_terms(c, index))
    if (!term.product ||
        (expr_is_pure(term.product) && !expr_uses_any(c, term.product, share->inner)))
      sum = expr_add(c, sum, polynomial_term(c, term));
  return sum;
}

static void extend_reach(Context *c, const Facts *facts, Share *share, int axis,
                         const Expr *index) {
  Reach *reach = &share->axes[axis];
  if (index->lanes > 1) {
    *reach = (Reach){expr_index(c, 0), {INT64_MIN, INT64_MAX}, 1};
    return;
  }
  if (!reach->start) *reach = (Reach){steady_part(c, share, index), {INT64_MAX, INT64_MIN}, 0};
  const Expr *rest = expr_sub(c, index, reach->start);
  Interval range = facts_interval(c, facts, rest);
  reach->range.low = integer_min(reach->range.low, range.low);
  reach->range.high = integer_max(reach->range.high, range.high);
  FOR_EACH (term, polynomial_terms(c, rest))
    reach->step = integer_gcd(reach->step, integer_max(term.coefficient, -term.coefficient));
}

static StmtList note_reach(Context *c, const Facts *facts, const Stmt *s, void *data) {
  Share *share = data;
  FOR_EACH (e, stmt_expressions(c, s))
    FOR_EACH (load, expr_find(c, e, EXPR_LOAD))
      FOR_RANGE (i, load->buffer == share->buffer ? load->indices.count : 0)
        extend_reach(c, facts, share, i, load->indices.items[i]);
  return stmt_list(c, s);
}

// Any start will do, since it only shifts what one thread sees.
static Move shrink(Context *c, const Facts *facts, const Buffer *buffer, StmtList scope) {
  Share share = {buffer, stmts_lets(c, scope), {{0}}};
  FOR_EACH (s, stmts_find(c, scope, STMT_LOOP)) PUSH(c, share.inner, s->loop.variable);
  stmts_transform(c, facts, scope, note_reach, &share);
  Move move = {.from = buffer};
  Buffer draft = {buffer->name, buffer->type, buffer->lanes, .scope = buffer->scope};
  FOR_RANGE (i, buffer->shape.count) {
    Reach reach = share.axes[i];
    int64_t extent = buffer->shape.items[i]->constant.integer, step = integer_max(reach.step, 1);
    int64_t first = integer_floor_div(reach.range.low, step);
    int64_t last = integer_floor_div(reach.range.high, step);
    bool shrinks = reach.start && -extent < first && first <= last && last < first + extent - 1;
    PUSH(c, draft.shape, expr_index(c, shrinks ? last - first + 1 : extent));
    PUSH(c, move.starts, shrinks ? expr_offset(c, reach.start, first * step) : expr_index(c, 0));
    PUSH(c, move.steps, expr_index(c, shrinks ? step : 1));
  }
  move.to = buffer_make(c, draft);
  return move;
}

// Homes.

Home home_of(const Homes *homes, const Buffer *buffer) {
  if (!CONTAINS(homes->candidates, buffer)) return HOME_MEMORY;
  return (Home)map_get_integer(&homes->home, buffer);
}

void demote(Context *c, Homes *homes, const Buffer *buffer, Home home) {
  if (home_of(homes, buffer) >= home) return;
  map_put_integer(c, &homes->home, buffer, home);
  homes->has_changed = true;
}

typedef struct Housing {
  const Team *team;
  Homes homes;
  ThreadProgram program;
} Housing;

// Whether threads that differ along `axes` keep to different elements.
static bool is_partitioned(Housing *h, const Facts *facts, const Buffer *buffer, StmtList scope,
                           int axes) {
  Context *c = h->team->c;
  ExprList variables = team_variables(h->team, axes);
  AccessList accesses = {0};
  FOR_EACH (access, accesses_in(c, &h->program, scope))
    if (access.buffer == buffer) PUSH(c, accesses, access);
  FOR_RANGE (i, accesses.count)
    FOR_EACH (b, SLICE(accesses, 0, i + 1)) {
      Access a = accesses.items[i];
      if ((a.writes || b.writes) && threads_may_meet(c, facts, a, b, variables, expr_bool(c, true)))
        return false;
    }
  return true;
}

// Demotes the buffer if the program disproves its home.
static Move house(Housing *h, const Facts *facts, const Buffer *buffer, StmtList scope) {
  Context *c = h->team->c;
  Home home = home_of(&h->homes, buffer);
  if (home == HOME_MEMORY) {
    Scope scope_now = buffer->scope == SCOPE_LOCAL ? SCOPE_SHARED : buffer->scope;
    return (Move){.from = buffer, .to = buffer_in_scope(c, buffer, scope_now)};
  }
  int all = team_axes(h->team), writers = (int)map_get_integer(&h->homes.writers, buffer) - 1;
  int axes = home == HOME_REPLICATED && writers >= 0 ? writers : all;
  Move move = shrink(c, facts, buffer, scope);
  if (!fits_thread(h->team, move.to) || !is_partitioned(h, facts, buffer, scope, axes))
    demote(c, &h->homes, buffer, axes == all ? HOME_MEMORY : HOME_PRIVATE);
  move.to = buffer_in_scope(c, move.to, SCOPE_LOCAL);
  return move;
}

static StmtList house_list(Context *c, const Facts *facts, StmtList list, void *data) {
  Housing *h = data;
  StmtList result = {0};
  while (list.count) {
    const Stmt *s = take_first(&list);
    const Buffer *buffer = s->kind == STMT_ALLOCATE ? s->allocate.buffer : NULL;
    if (buffer && !CONTAINS(h->team->own, buffer)) {
      const Expr *address = s->allocate.address;
      Move move = {.from = buffer};
      if (address)
        move.to = buffer_in_scope(c, buffer, address->buffer->scope);
      else
        move = house(h, facts, buffer, list);
      if (move.to != buffer) list = apply_move(c, move, list);
      PUSH(c, h->program.changing, move.to);
      s = stmt_allocate(c, move.to, address);
    }
    if (s->kind == STMT_ATOMIC && stmt_target(s)->buffer->scope == SCOPE_LOCAL)
      APPEND(c, result, stmt_atomic_alone(c, s));
    else
      PUSH(c, result, change_bodies(c, facts, s, house_list, h));
    facts = stmt_facts_after(c, facts, s);
  }
  return result;
}

static BufferList find_candidates(const Team *team, StmtList body) {
  Context *c = team->c;
  BufferList unfit = team->own, candidates = {0};
  FOR_EACH (address, stmts_find_exprs(c, body, EXPR_ADDRESS)) PUSH(c, unfit, address->buffer);
  FOR_EACH (s, stmts_find(c, body, STMT_ALLOCATE)) {
    const Buffer *buffer = s->allocate.buffer;
    if (!s->allocate.address && buffer->scope != SCOPE_SHARED && has_constant_layout(buffer) &&
        !CONTAINS(unfit, buffer))
      PUSH_UNIQUE(c, candidates, buffer);
  }
  return candidates;
}

StmtList house_buffers(const Team *team, StmtList body) {
  Context *c = team->c;
  Housing h = {.team = team, .homes.candidates = find_candidates(team, body)};
  ExprList extents = {0};
  FOR_RANGE (axis, AXES)
    if (team->extents[axis] > 1) PUSH(c, extents, expr_index(c, team->extents[axis]));
  for (;;) {
    h.homes.has_changed = false;
    StmtList program = merge_nests(team, &h.homes, body);
    if (h.homes.has_changed) continue;
    h.program = thread_program(c, program, team_variables(team, team_axes(team)), extents);
    program = house_list(c, team->facts, program, &h);
    if (!h.homes.has_changed) return program;
  }
}
