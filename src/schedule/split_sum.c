// The primitive that makes a reduction two: partial results that threads can share, and their
// total.
//
//   y[i] += x[i, k], k < 8    ->    y.parts[p, i] += x[i, 4*p + k], k < 4;  y[i] += y.parts[p, i]
//
// The number of parts belongs to the schedule, so the result does not depend on the threads.
#include "schedule/primitives.h"

static const Buffer *parts_buffer(Context *c, Name name, const Buffer *whole, const Expr *parts) {
  ExprList shape = LIST_OF(c, ExprList, parts);
  APPEND(c, shape, whole->shape);
  IntegerList order = LIST_OF(c, IntegerList, 0);
  FOR_EACH (axis, strides_order(c, whole->strides)) PUSH(c, order, axis + 1);
  return buffer_make(
      c, (Buffer){name, whole->type, .shape = shape, .strides = strides_in_order(c, shape, order)});
}

// A plain nest whose loops have names of their own.
static const Stmt *fresh_nest(Schedule *s, Block block) {
  const Stmt *nest = block_nest(s->c, block);
  stmts_reserve_names(s->c, stmt_list(s->c, nest), &s->names);
  return nest;
}

void primitive_split_sum(Schedule *s, Name name, Name loop, int64_t count) {
  Context *c = s->c;
  Nest nest = schedule_nest(s, name);
  const Block *block = nest.loops.count ? block_of_nest(c, nest.loops.items[0]) : NULL;
  if (!block || !expr_is(block->predicate, true) ||
      stmts_find_exprs(c, block->init, EXPR_LOAD).count > 1)
    refuse(s, "block `%s` must start from a constant, in loops that no step has changed", name);
  require_commutative(s, block);
  int at = INDEX_OF(block_bindings(c, block), expr_index_variable(c, loop));
  if (at < 0 || !block->axes.items[at].reduces)
    refuse(s, "`%s` is no reduction loop of `%s`", loop, name);
  Axis cut = block->axes.items[at];
  const Expr *parts = expr_index(c, count);
  if (count < 1 || count > INT32_MAX)
    refuse(s, "the number of parts is between 1 and %d, not %lld", INT32_MAX, (long long)count);
  bool even = expr_is(expr_floor_mod(c, cut.extent, parts), 0);

  ExprKind combiner;
  const Expr *term = block_term(c, block, &combiner), *target = block_target(block);
  const Expr *part = fresh_variable(s, "part"),
             *length = (even ? expr_floor_div : expr_ceil_div)(c, cut.extent, parts);
  Block partial = {fresh_variable(s, "%s.parts", name)->name,
                   LIST_OF(c, AxisList, {part, parts, NULL, false}), .predicate = NULL};
  Block total = {name, .init = block->init};
  FOR_EACH (axis, block->axes) {
    if (!axis.reduces) PUSH(c, total.axes, axis);
    if (axis.variable == cut.variable) axis.extent = length;
    PUSH(c, partial.axes, axis);
  }
  PUSH(c, total.axes, (Axis){part, parts, NULL, true});
  ExprList indices = LIST_OF(c, ExprList, part);
  APPEND(c, indices, target->indices);
  const Expr *sum = expr_load(c, parts_buffer(c, partial.name, target->buffer, parts), indices);
  const Expr *within = expr_is(length, 1) ? expr_index(c, 0) : cut.variable;
  const Expr *position = expr_add(c, expr_mul(c, part, length), within);
  const Expr *nothing = combiner_identity(c, combiner, sum->type);
  term = expr_replace(c, term, cut.variable, position);
  if (!even)
    term = expr_ternary(c, EXPR_CONDITIONAL, expr_lt(c, position, cut.extent), term, nothing);
  partial.init = stmt_list(c, stmt_store(c, sum, nothing));
  partial.body = stmts_share(
      c, stmt_list(c, stmt_store(c, sum, expr_binary(c, combiner, sum, term))), &s->names, "t");
  total.body = stmt_list(c, stmt_store(c, target, expr_binary(c, combiner, target, sum)));
  const Stmt *first = fresh_nest(s, partial);
  replace_stmt(
      s, nest.loops.items[0],
      LIST_OF(c, StmtList, stmt_allocate(c, sum->buffer, NULL), first, fresh_nest(s, total)));
}
