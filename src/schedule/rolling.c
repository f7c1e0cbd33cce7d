// The primitive that keeps the overlap of a sliding box instead of computing it again. The box
// becomes a ring, in which an element stays where it is while the window passes over it.
//
//   for i in range(n):                        t = allocate(float32[3])
//       t = allocate(float32[3])              for i in range(n):
//       for h in range(3):              ->        for h in range(3):
//           t[h] = f(i + h)                           if 2*min(i, 1) <= h: t[(i + h) % 3] = f(i +
//           h)
//       y[i] = t[0] + t[2]                        y[i] = t[i % 3] + t[(i + 2) % 3]
#include "ir/polynomial.h"
#include "schedule/primitives.h"

typedef struct Ring {
  const Buffer *buffer;
  int axis;
  const Expr *start, *step, *within; // `within` is the variable of the producer's loop along it
} Ring;

static const Expr *into_ring(Context *c, const Expr *e, void *data) {
  const Ring *ring = data;
  if (e->kind != EXPR_LOAD || e->buffer != ring->buffer) return e;
  ExprList indices = LIST_COPY(c, e->indices);
  indices.items[ring->axis] = expr_floor_mod(c, expr_add(c, indices.items[ring->axis], ring->start),
                                             e->buffer->shape.items[ring->axis]);
  return expr_load(c, e->buffer, indices);
}

// The one axis along which the box moves, by a constant step that is less than its size.
static Ring find_ring(Schedule *s, const Nest *nest, const Stmt *loop) {
  Context *c = s->c;
  const Expr *target = block_target(nest->block), *variable = loop->loop.variable, *moving = NULL;
  Ring ring = {target->buffer, .axis = -1};
  int count = 0;
  FOR_EACH (axis, nest->block->axes)
    if (expr_uses(c, axis.binding, variable)) moving = axis.binding, count++;
  StmtList inner = loops_inside(s, nest, name_of_loop(loop));
  FOR_EACH (own, count == 1 ? inner : (StmtList){0}) {
    int at = INDEX_OF(target->indices, own->loop.variable);
    if (at < 0 || !expr_uses(c, moving, own->loop.variable)) continue;
    ring = (Ring){target->buffer, at, expr_sub(c, moving, own->loop.variable),
                  .within = own->loop.variable};
  }
  if (ring.axis < 0 || expr_uses_any(c, ring.start, loop_variables(c, inner)) ||
      !polynomial_linear(c, ring.start, variable, &ring.step, NULL) ||
      !expr_is_constant(ring.step) || ring.step->constant.integer < 1 ||
      !prove(c, NULL, expr_lt(c, ring.step, target->buffer->shape.items[ring.axis])))
    refuse(s,
           "the boxes of `%s` must overlap, and advance evenly along one axis with loop `%s`; its "
           "own loop along that axis must not be split yet",
           target->buffer->name, variable->name);
  return ring;
}

// Whatever is skipped now must have been computed in the iteration before.
static const Expr *rolling_predicate(Schedule *s, const Nest *nest, const Stmt *loop, Ring ring) {
  Context *c = s->c;
  const Expr *variable = loop->loop.variable;
  const Expr *overlap = expr_sub(c, ring.buffer->shape.items[ring.axis], ring.step);
  ExprList terms = {0};
  FOR_EACH (term, expr_conjuncts(c, nest->block->predicate))
    PUSH(c, terms, expr_info(term->kind)->flags & IS_HINT ? term->value : term);
  const Facts *facts = facts_assume(c, nest->facts, expr_all(c, terms));
  facts = facts_assume(c, facts, expr_lt(c, expr_index(c, 0), variable));
  facts = facts_assume(c, facts, expr_lt(c, ring.within, overlap));
  ExprList now = LIST_OF(c, ExprList, variable, ring.within);
  ExprList before =
      LIST_OF(c, ExprList, expr_offset(c, variable, -1), expr_add(c, ring.within, ring.step));
  FOR_EACH (term, exprs_substitute(c, terms, now, before))
    if (!CONTAINS(terms, term) && !prove(c, facts, term))
      refuse(s, "block `%s` may skip an iteration of `%s`", nest->block->name, variable->name);
  const Expr *known = expr_mul(c, overlap, expr_min(c, variable, expr_index(c, 1)));
  PUSH(c, terms, expr_le(c, known, ring.within));
  return expr_all(c, terms);
}

void primitive_rolling_buffer(Schedule *s, Name name) {
  Context *c = s->c;
  Nest nest = schedule_nest(s, name);
  const Buffer *buffer = only_target(s, nest.block)->buffer;
  const Stmt *allocation = find_allocation(s, buffer), *loop = NULL;
  FOR_EACH (around, nest.loops)
    if (CONTAINS(around->loop.body, allocation)) loop = around;
  if (!loop || !CONTAINS(s->history.boxes, buffer->name))
    refuse(s, "block `%s` must compute a box in each iteration of a loop; see compute_at", name);
  Name along = name_of_loop(loop);
  if (loop->loop.kind != LOOP_SERIAL && loop->loop.kind != LOOP_UNROLLED)
    refuse(s,
           "each iteration of `%s` would need `%s` from the one before, but the loop is marked %s",
           along, buffer->name, loop_kind_name(loop->loop.kind));
  FOR_EACH (other, nests_below(s, loop))
    if (other.stmt != nest.stmt && nest_writes(c, &other, buffer))
      refuse(s, "block `%s` writes `%s` too", other.block->name, buffer->name);
  Ring ring = find_ring(s, &nest, loop);
  Block block = *nest.block;
  block.predicate = rolling_predicate(s, &nest, loop, ring);
  replace_stmt(s, nest.stmt, stmt_list(c, stmt_block(c, block)));
  replace_stmt(s, allocation, (StmtList){0});
  loop = loop_named(s, along);
  StmtList rolled = stmt_list(c, allocation);
  APPEND(c, rolled, stmts_transform_exprs(c, stmt_list(c, loop), into_ring, &ring));
  replace_stmt(s, loop, rolled);
}
