// What the steps share that add a block to fill or copy a buffer.
#include "schedule/primitives.h"
#include "text/reader.h"

Block block_over(Schedule *s, Name name, ExprList shape) {
  Block block = {.name = name};
  FOR_RANGE (i, shape.count) {
    const Expr *variable = fresh_variable(s, "v"), *loop = fresh_variable(s, "%s.i%d", name, i);
    PUSH(s->c, block.axes, (Axis){variable, shape.items[i], loop, false});
  }
  return block;
}

const Stmt *own_nest(Schedule *s, Block block) {
  Context *c = s->c;
  StmtList loops = {0};
  if (block.axes.count) PUSH(c, s->history.copies, LAST(block.axes).binding->name);
  FOR_EACH (axis, block.axes)
    PUSH(c, loops, stmt_loop(c, (Loop){axis.binding, .extent = axis.extent}));
  return wrap_in_loops(c, loops, stmt_block(c, block));
}

ExprList range_tests(Context *c, const Facts *facts, const Expr *load) {
  ExprList tests = {0};
  FOR_RANGE (i, load->indices.count)
    FOR_EACH (term, expr_conjuncts(
                        c, expr_within(c, load->indices.items[i], load->buffer->shape.items[i])))
      if (!prove(c, facts, term)) PUSH(c, tests, term);
  return tests;
}

const Expr *read_or(Context *c, const Facts *facts, const Expr *load, const Expr *filler) {
  return expr_ternary(c, EXPR_CONDITIONAL, expr_all(c, range_tests(c, facts, load)), load, filler);
}

const Expr *read_filler(Context *c, const Syntax *number, DType type) {
  if (!number) return expr_integer(c, type, 0);
  if (!literal_is_number(number)) syntax_fail(c, number, "expected a number");
  return expr_constant(c, type, literal_number(c, number, type, false));
}
