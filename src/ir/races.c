// Lists the accesses of one iteration, each with the conditions under which it happens. Two of them
// race unless this cannot be: both happen, in different iterations, and at equal indices.
#include "ir/races.h"

#include "ir/conflict.h"
#include "ir/spell.h"

typedef struct Visit {
  Touch touch;
  const Buffer *memory;     // where the element lies
  ExprList indices, guards; // in terms of loop variables and of unknowns
} Visit;

// The old value of a counter that only ever goes up. Nobody else draws a number from there on for
// `amount`, as long as the counter stays between 0 and its greatest value.
typedef struct Ticket {
  const Expr *number, *amount;
  const Buffer *counters;
  ExprList indices;
} Ticket;

typedef struct Survey {
  Context *c;
  Map values;      // of lets and axes
  Map owners;      // of each buffer that lies in another
  Map fresh;       // buffers that each iteration allocates for itself
  Map written;     // buffers, by their owners
  ExprList own;    // the variables of which each iteration has its own; the loop's comes first
  ExprList others; // their twins in another iteration
  Map irregular;   // buffers that change otherwise than by counting up
  LIST(Visit) visits;
  LIST(Ticket) tickets;
} Survey;

// Where the statement at hand stands.
typedef struct Place {
  const Stmt *stmt;
  const Block *block;
  ExprList guards;
} Place;

static const Buffer *owner_of(const Survey *s, const Buffer *buffer) {
  const Buffer *owner = map_get(&s->owners, buffer);
  return owner ? owner : buffer;
}

static const Expr *unknown(Survey *s, DType type, int lanes) {
  PUSH(s->c, s->own, expr_variable(s->c, format(s->c, "?%d", s->own.count), type, lanes));
  return LAST(s->own);
}

// A failed check ends in an error whatever else happens, so checks are taken to pass.
static const Expr *resolve_node(Context *c, const Expr *e, void *data) {
  (void)c;
  Survey *s = data;
  if (e->kind == EXPR_CHECKED) return e->then;
  if (e->kind == EXPR_VARIABLE && map_get(&s->values, e)) return map_get(&s->values, e);
  const Buffer *memory = e->kind == EXPR_LOAD ? owner_of(s, e->buffer) : NULL;
  bool changes = memory && (map_get(&s->written, memory) || memory != e->buffer);
  return changes || e->kind == EXPR_WORKER ? unknown(s, e->type, e->lanes) : e;
}

static const Expr *resolve(Survey *s, const Expr *e) {
  bool is_opaque = e->lanes > 1 || dtype_is_float(e->type);
  return is_opaque ? unknown(s, e->type, e->lanes) : expr_transform(s->c, e, resolve_node, s);
}

static Place guarded(Survey *s, Place place, const Expr *condition) {
  PUSH(s->c, place.guards, resolve(s, condition));
  return place;
}

static Place guarded_against(Survey *s, Place place, const Expr *condition) {
  return guarded(s, place, expr_unary(s->c, EXPR_NOT, condition));
}

// The index of any one lane.
static const Expr *lane_index(Survey *s, Place *place, const Expr *index) {
  Context *c = s->c;
  if (index->kind == EXPR_SPLAT) index = index->value;
  if (index->lanes == 1) return resolve(s, index);
  const Expr *lane = unknown(s, DTYPE_INDEX, 1);
  if (index->kind != EXPR_RAMP) return lane;
  *place = guarded(s, *place, expr_within(c, lane, expr_index(c, index->lanes)));
  return resolve(s, expr_add(c, index->base, expr_mul(c, index->stride, lane)));
}

static void note_access(Survey *s, Place place, const Expr *element, bool writes) {
  const Buffer *memory = owner_of(s, element->buffer);
  if (!map_get(&s->written, memory) || map_get(&s->fresh, memory)) return;
  Visit visit = {{place.stmt, element, place.block, writes}, .memory = memory};
  if (memory == element->buffer)
    FOR_EACH (index, element->indices) PUSH(s->c, visit.indices, lane_index(s, &place, index));
  visit.guards = place.guards;
  PUSH(s->c, s->visits, visit);
}

static void note_reads(Survey *s, Place place, const Expr *e, Map *seen) {
  if (!(e->holds & HOLDS_LOAD) || map_get(seen, e)) return;
  map_put(s->c, seen, e, e);
  if (e->kind == EXPR_CONDITIONAL) {
    note_reads(s, place, e->condition, seen);
    note_reads(s, guarded(s, place, e->condition), e->then, &(Map){0});
    note_reads(s, guarded_against(s, place, e->condition), e->otherwise, &(Map){0});
    return;
  }
  if (e->kind == EXPR_LOAD) note_access(s, place, e, false);
  FOR_EACH (operand, expr_operands(e)) note_reads(s, place, operand, seen);
}

static bool counts_up(Context *c, const Stmt *s) {
  if (s->kind != STMT_ATOMIC) return false;
  const Expr *amount = s->atomic.value;
  return !dtype_is_float(amount->type) && dtype_bits(amount->type) >= 32 &&
         expr_is_constant(amount) && expr_cast(c, DTYPE_INDEX, amount)->constant.integer > 0;
}

static void note_accesses(Survey *s, Place place) {
  const Stmt *stmt = place.stmt;
  const Expr *target = stmt_target(stmt);
  ExprList read = stmt->kind == STMT_PREFETCH ? (ExprList){0} : stmt_expressions(s->c, stmt);
  if (target) {
    if (!counts_up(s->c, stmt)) map_put(s->c, &s->irregular, owner_of(s, target->buffer), stmt);
    note_access(s, place, target, true);
    const Expr *whole = read.items[0];
    read = SLICE(read, 1, read.count);
    APPEND(s->c, read, target->indices);
    if (whole != target) PUSH(s->c, read, whole->active);
  }
  Map seen = {0};
  FOR_EACH (e, read) note_reads(s, place, e, &seen);
}

static const Expr *draw_old_value(Survey *s, const Stmt *atomic) {
  Context *c = s->c;
  const Expr *target = atomic->atomic.target, *old = unknown(s, target->type, 1);
  Ticket ticket = {expr_cast(c, DTYPE_INDEX, old), expr_cast(c, DTYPE_INDEX, atomic->atomic.value),
                   .counters = target->buffer};
  FOR_EACH (index, target->indices) PUSH(c, ticket.indices, resolve(s, index));
  bool is_common =
      owner_of(s, target->buffer) == target->buffer && !map_get(&s->fresh, target->buffer);
  if (is_common && counts_up(c, atomic)) PUSH(c, s->tickets, ticket);
  return old;
}

static void survey_list(Survey *s, Place place, StmtList list);

static void survey_loop(Survey *s, Place place, const Loop *loop) {
  map_put(s->c, &s->values, loop->variable, NULL); // an earlier let may have had the name
  PUSH_UNIQUE(s->c, s->own, loop->variable);
  survey_list(s, guarded(s, place, expr_within(s->c, loop->variable, loop->extent)), loop->body);
}

static void survey_block(Survey *s, Place place, const Block *block) {
  Context *c = s->c;
  place.block = block;
  Place init = place = guarded(s, place, block->predicate);
  ExprList summed = {0};
  FOR_EACH (axis, block->axes) {
    const Expr *binding = resolve(s, axis.binding);
    map_put(c, &s->values, axis.variable, binding);
    place = guarded(s, place, expr_within(c, axis.variable, axis.extent));
    if (axis.reduces) expr_collect(c, binding, EXPR_VARIABLE, &summed);
  }
  init.guards = LIST_OF(c, ExprList, condition_without(c, expr_all(c, init.guards), summed));
  survey_list(s, init, block->init);
  survey_list(s, place, block->body);
}

static void survey_list(Survey *s, Place place, StmtList list) {
  FOR_EACH (stmt, list) {
    place.stmt = stmt;
    note_accesses(s, place);
    const Expr *variable = stmt_variable(stmt);
    if (variable)
      map_put(s->c, &s->values, variable,
              stmt->kind == STMT_LET ? resolve(s, stmt->let.value) : draw_old_value(s, stmt));
    if (stmt->kind == STMT_LOOP) survey_loop(s, place, &stmt->loop);
    if (stmt->kind == STMT_BLOCK) survey_block(s, place, &stmt->block);
    if (stmt->kind == STMT_WHILE)
      survey_list(s, guarded(s, place, stmt->repeat.condition), stmt->repeat.body);
    if (stmt->kind != STMT_IF) continue;
    survey_list(s, guarded(s, place, stmt->branch.condition), stmt->branch.then);
    survey_list(s, guarded_against(s, place, stmt->branch.condition), stmt->branch.otherwise);
  }
}

static void survey_memory(Survey *s, StmtList body) {
  Context *c = s->c;
  FOR_EACH (stmt, stmts_find(c, body, STMT_ALLOCATE)) {
    const Buffer *buffer = stmt->allocate.buffer;
    if (stmt->allocate.address)
      map_put(c, &s->owners, buffer, owner_of(s, stmt->allocate.address->buffer));
    else
      map_put(c, &s->fresh, buffer, buffer);
  }
  FOR_EACH (target, stmts_writes(c, body))
    map_put(c, &s->written, owner_of(s, target->buffer), target);
}

// The expressions as they are in the other iteration.
static ExprList elsewhere(const Survey *s, ExprList list) {
  return exprs_substitute(s->c, list, s->own, s->others);
}

static ExprList equations(Context *c, ExprList left, ExprList right) {
  ExprList list = {0};
  if (left.count == right.count)
    FOR_RANGE (i, left.count) PUSH(c, list, expr_eq(c, left.items[i], right.items[i]));
  return list;
}

// What holds between any two iterations.
static ExprList differences(const Survey *s) {
  Context *c = s->c;
  ExprList list =
      LIST_OF(c, ExprList, expr_binary(c, EXPR_NE, s->own.items[0], s->others.items[0]));
  FOR_EACH (a, s->tickets)
    FOR_EACH (b, s->tickets) {
      if (a.counters != b.counters || map_get(&s->irregular, a.counters)) continue;
      const Expr *other = expr_substitute(c, b.number, s->own, s->others);
      const Expr *same = expr_all(c, equations(c, a.indices, elsewhere(s, b.indices)));
      const Expr *before = expr_le(c, expr_add(c, a.number, a.amount), other);
      const Expr *after = expr_le(c, expr_add(c, other, b.amount), a.number);
      PUSH_UNIQUE(c, list, expr_le(c, expr_index(c, 0), expr_min(c, a.number, other)));
      PUSH(c, list, expr_or(c, expr_unary(c, EXPR_NOT, same), expr_or(c, before, after)));
    }
  return list;
}

static bool may_meet(const Survey *s, const Facts *facts, Visit a, Visit b) {
  Context *c = s->c;
  ExprList same = equations(c, a.indices, elsewhere(s, b.indices));
  if (CONTAINS(same, expr_bool(c, false))) return false;
  if (CONTAINS(same, expr_eq(c, s->own.items[0], s->others.items[0]))) return false;
  ExprList conditions = differences(s);
  APPEND(c, conditions, a.guards);
  APPEND(c, conditions, elsewhere(s, b.guards));
  APPEND(c, conditions, same);
  return !conditions_conflict(c, facts, conditions);
}

static bool is_atomic(Touch touch) { return touch.writes && touch.stmt->kind == STMT_ATOMIC; }

Race race_find(Context *c, const Facts *facts, const Loop *loop) {
  Survey s = {.c = c};
  survey_memory(&s, loop->body);
  survey_loop(&s, (Place){0}, loop);
  FOR_EACH (own, s.own)
    PUSH(c, s.others, expr_variable(c, format(c, "%s'", own->name), own->type, own->lanes));
  // Two writes come first, as they make the plainest message.
  for (int writes = 1; writes >= 0; writes--)
    FOR_RANGE (i, s.visits.count)
      for (int j = writes ? i : 0; j < s.visits.count; j++) {
        Visit a = s.visits.items[i], b = s.visits.items[j];
        if (!a.touch.writes || b.touch.writes != writes || a.memory != b.memory) continue;
        if (is_atomic(a.touch) && is_atomic(b.touch)) continue;
        if (may_meet(&s, facts, a, b)) return (Race){a.touch, b.touch};
      }
  return (Race){0};
}

static const char *spell_element(Context *c, const Expr *element) {
  return element->indices.count ? spell_expr(c, element) : spell_name(c, element->buffer->name);
}

// Drops what a script adds to an index: its check, and the counting from the end if it is negative.
static const Expr *as_written(Context *c, const Expr *e, void *unused) {
  (void)unused;
  bool wraps = e->kind == EXPR_SELECT && e->type == DTYPE_INDEX &&
               e->condition == expr_lt(c, e->otherwise, expr_index(c, 0));
  return wraps ? e->otherwise : e->kind == EXPR_CHECKED ? e->then : e;
}

const char *race_describe(Context *c, Race race) {
  const char *first = spell_element(c, expr_transform(c, race.first.element, as_written, NULL));
  const char *second = spell_element(c, expr_transform(c, race.second.element, as_written, NULL));
  if (race.second.writes && race.first.element == race.second.element)
    return format(c, "two iterations may both write `%s`", first);
  return format(c, "one iteration may write `%s` while another %s `%s`", first,
                race.second.writes ? "writes" : "reads", second);
}
