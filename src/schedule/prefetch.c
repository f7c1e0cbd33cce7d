// The primitives that fetch memory before it is needed. Both spread the fetches over the steps of a
// sum, so that they arrive at the pace of the arithmetic: a burst would stall the core instead.
#include "base/integer.h"
#include "ir/polynomial.h"
#include "schedule/primitives.h"

enum { MOST_LINES = 16 }; // in one step

// The number of the iteration of the innermost of `loops`, counted through all of them.
static const Expr *step_number(Context *c, StmtList loops) {
  const Expr *step = expr_index(c, 0);
  FOR_EACH (loop, loops)
    step = expr_add(c, expr_mul(c, step, loop->loop.extent), loop->loop.variable);
  return step;
}

// The loop's extent, or fewer where a guard on symbolic sizes ends it early.
static const Expr *iterations_of(Context *c, const Nest *nest, const Stmt *loop) {
  const Expr *count = loop->loop.extent, *slope, *room;
  StmtList inside = SLICE(nest->loops, INDEX_OF(nest->loops, loop) + 1, nest->loops.count);
  FOR_EACH (term, expr_conjuncts(c, nest->block->predicate))
    if (term->kind == EXPR_LT && !expr_is_constant(term->right) &&
        !expr_uses_any(c, term, loop_variables(c, inside)) &&
        polynomial_linear(c, expr_sub(c, term->right, term->left), loop->loop.variable, &slope,
                          &room) &&
        expr_is(slope, -1))
      count = expr_max(c, expr_min(c, count, room), expr_index(c, 1));
  return count;
}

// Spreads the part of the buffer that the next iteration of `ahead` reads over the loops down to
// `at`.
void primitive_prefetch(Schedule *s, Name name, Name buffer, Name ahead, Name at) {
  Context *c = s->c;
  Nest nest = schedule_nest(s, name);
  const Expr *element = in_loop_terms(c, &nest, only_read(s, &nest, buffer));
  const Expr *next = find_loop(s, ahead).stmt->loop.variable, *part;
  StmtList inner = loops_inside(s, &nest, ahead);
  int spread = inner.count - loops_inside(s, &nest, at).count;
  if (spread < 1) refuse(s, "loop `%s` is not inside `%s`", at, ahead);
  if (!polynomial_linear(c, buffer_offset(c, element->buffer, element->indices), next, &part,
                         NULL) ||
      !expr_is_constant(part) || part->constant.integer < 1 ||
      !expr_is(LAST(element->buffer->strides), 1) ||
      (buffer_offset(c, element->buffer, element->indices)->holds & (HOLDS_LOAD | HOLDS_CHECK)))
    refuse(s, "each iteration of `%s` must read its own contiguous part of `%s`", ahead, buffer);
  require_allocated_outside(s, element->buffer, inner.items[0]);

  const Expr *step = step_number(c, SLICE(inner, 0, spread)), *steps = expr_index(c, 1);
  FOR_EACH (loop, SLICE(inner, 0, spread))
    steps = expr_mul(c, steps, iterations_of(c, &nest, loop));
  const Expr *share = expr_ceil_div(c, part, steps);
  // Where the pace is known only at run time, four lines a step serve a few rows, and
  // cost many rows nothing.
  enum { LINES_AT_ANY_PACE = 4 };
  int64_t line = s->target->cache_line_bytes / dtype_bytes(element->type),
          lines = LINES_AT_ANY_PACE;
  if (expr_is_constant(share))
    lines = integer_min(integer_ceil_div(share->constant.integer, line), MOST_LINES);
  ExprList indices = element->indices;
  FOR_EACH (loop, inner)
    indices = exprs_substitute(c, indices, LIST_OF(c, ExprList, loop->loop.variable),
                               LIST_OF(c, ExprList, expr_index(c, 0)));
  const Expr *start = expr_add(c, expr_add(c, LAST(indices), part), expr_mul(c, step, share));
  StmtList prefetches = {0};
  FOR_RANGE (i, lines) {
    LAST(indices) = expr_offset(c, start, i * line);
    PUSH(c, prefetches, stmt_prefetch(c, expr_load(c, element->buffer, indices)));
  }
  prepend_to(s, at, prefetches);
}

// The tile is the block's loops inside the last one that it shares with `at`. Steps beyond those
// that it needs run on into the tiles after it.
void primitive_prefetch_tile(Schedule *s, Name name, Name buffer, Name at) {
  Context *c = s->c;
  Nest nest = schedule_nest(s, name), sum = find_loop(s, at);
  const Expr *element = in_loop_terms(c, &nest, only_read(s, &nest, buffer));
  PUSH(c, sum.loops, sum.stmt);
  int shared = 0;
  while (shared < sum.loops.count && CONTAINS(nest.loops, sum.loops.items[shared])) shared++;
  StmtList steps = SLICE(sum.loops, shared, sum.loops.count),
           tile = SLICE(nest.loops, shared, nest.loops.count);
  if (!steps.count || !tile.count || LAST(tile)->loop.kind != LOOP_VECTORIZED)
    refuse(s, "loop `%s` must be beside a vectorized tile of `%s`", at, name);
  if (!kernel_parameter(s->kernel, element->buffer) ||
      !expr_is_pure(buffer_offset(c, element->buffer, element->indices)))
    refuse(s, "`%s` must be an argument, at indices that depend on no data", buffer);

  ExprList extents = loop_extents(c, SLICE(tile, 0, tile.count - 1));
  int64_t vectors = expr_estimate(c, expr_product(c, extents));
  int64_t count = integer_max(expr_estimate(c, expr_product(c, loop_extents(c, steps))), 1);
  int64_t each = integer_min(integer_ceil_div(vectors, count), MOST_LINES);
  StmtList prefetches = {0};
  FOR_RANGE (i, each) {
    const Expr *rest = expr_offset(c, expr_scale(c, step_number(c, steps), each), i);
    ExprList digits = LIST_COPY(c, extents);
    for (int j = digits.count - 1; j >= 0; j--) {
      digits.items[j] = j ? expr_floor_mod(c, rest, extents.items[j]) : rest;
      rest = expr_floor_div(c, rest, extents.items[j]);
    }
    PUSH(c, digits, expr_index(c, 0));
    PUSH(c, prefetches,
         stmt_prefetch(c, expr_substitute(c, element, loop_variables(c, tile), digits)));
  }
  prepend_to(s, at, prefetches);
}
