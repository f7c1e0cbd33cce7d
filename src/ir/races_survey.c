// Lists the accesses of one iteration, each with the conditions under which it happens.
#include "ir/races_survey.h"

// A larger expression is one unknown. Lets that use each other twice would double it at each step.
enum { MAX_EXPRESSION = 256 };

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
  bool is_unknown = changes || e->kind == EXPR_WORKER || e->size > MAX_EXPRESSION;
  return is_unknown ? unknown(s, e->type, e->lanes) : e;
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
  if (!(e->holds & HOLDS_LOAD) || map_get(seen, e) || --s->work < 0) return;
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

static bool draws_ticket(const Stmt *s) {
  if (s->kind != STMT_ATOMIC || !s->atomic.old) return false;
  const Expr *amount = s->atomic.value;
  return dtype_is_integer(amount->type) && dtype_bits(amount->type) >= 32 &&
         expr_is_constant(amount) && 0 < amount->constant.integer &&
         amount->constant.integer <= INT32_MAX;
}

static void note_accesses(Survey *s, Place place) {
  const Stmt *stmt = place.stmt;
  const Expr *target = stmt_target(stmt);
  ExprList read = stmt->kind == STMT_PREFETCH ? (ExprList){0} : stmt_expressions(s->c, stmt);
  if (target) {
    if (!draws_ticket(stmt)) map_put(s->c, &s->irregular, owner_of(s, target->buffer), stmt);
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
  Ticket ticket = {old, expr_cast(c, DTYPE_INDEX, atomic->atomic.value),
                   .counters = target->buffer};
  FOR_EACH (index, target->indices) PUSH(c, ticket.indices, resolve(s, index));
  bool is_common =
      owner_of(s, target->buffer) == target->buffer && !map_get(&s->fresh, target->buffer);
  if (is_common && draws_ticket(atomic)) PUSH(c, s->tickets, ticket);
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

void survey_iteration(Survey *s, const Loop *loop) {
  Context *c = s->c;
  survey_memory(s, loop->body);
  survey_loop(s, (Place){0}, loop);
  FOR_EACH (own, s->own)
    PUSH(c, s->others, expr_variable(c, format(c, "%s'", own->name), own->type, own->lanes));
}
