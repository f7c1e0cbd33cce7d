// Legality. A block promises that its own instances are independent but for its reductions, and the
// primitives keep bindings one-to-one. So what is left to check is what passes between blocks.
#include "schedule/primitives.h"

const Expr *in_loop_terms(Context *c, const Nest *nest, const Expr *e) {
  const Block *block = nest->block;
  e = expr_substitute(c, e, block_variables(c, block), block_bindings(c, block));
  return simplify(c, nest->facts, e);
}

ExprList nest_reads(Context *c, const Nest *nest, const Buffer *buffer) {
  ExprList reads = {0};
  FOR_EACH (load, stmts_reads(c, block_stores(c, nest->block)))
    if (load->buffer == buffer) PUSH(c, reads, load);
  return reads;
}

bool nest_writes(Context *c, const Nest *nest, const Buffer *buffer) {
  FOR_EACH (target, stmts_writes(c, nest->block->body))
    if (target->buffer == buffer) return true;
  return false;
}

// What the block writes that outlives one iteration of the loop.
static BufferList lasting_writes(Context *c, const Stmt *loop, const Block *block) {
  BufferList inside = {0}, lasting = {0};
  FOR_EACH (allocation, stmts_find(c, loop->loop.body, STMT_ALLOCATE))
    PUSH(c, inside, allocation->allocate.buffer);
  FOR_EACH (target, stmts_writes(c, block->body))
    if (!CONTAINS(inside, target->buffer)) PUSH_UNIQUE(c, lasting, target->buffer);
  return lasting;
}

void require_independent(Schedule *s, const Stmt *loop, const char *action) {
  Context *c = s->c;
  Name name = loop->loop.variable->name;
  NestList nests = nests_below(s, loop);
  int stores = 0;
  FOR_EACH (nest, nests) {
    stores += stmts_find(c, stmt_list(c, nest.stmt), STMT_STORE).count;
    if (nest.block->opaque)
      refuse(s, "cannot %s `%s`: the instances of opaque block `%s` keep their order", action, name,
             nest.block->name);
    FOR_EACH (buffer, lasting_writes(c, loop, nest.block))
      FOR_EACH (other, nests)
        if (other.stmt != nest.stmt &&
            (nest_writes(c, &other, buffer) || nest_reads(c, &other, buffer).count))
          refuse(s,
                 "cannot %s `%s`: block `%s` uses `%s`, which block `%s` writes in any iteration",
                 action, name, other.block->name, buffer->name, nest.block->name);
  }
  if (stores != stmts_find(c, loop->loop.body, STMT_STORE).count)
    refuse(s, "cannot %s `%s`: it holds stores that belong to no block", action, name);
}

void require_commutative(Schedule *s, const Block *block) {
  ExprKind combiner;
  if (!block_term(s->c, block, &combiner))
    refuse(s,
           "the result of block `%s` depends on the order of its updates; only +, *, min and max "
           "may be reordered",
           block->name);
}

bool is_shifted_loop(Context *c, const Block *block, const Expr *variable) {
  FOR_EACH (axis, block->axes)
    FOR_EACH (start, expr_find(c, axis.binding, EXPR_MIN))
      if (expr_uses(c, start, variable)) return true;
  return false;
}

void require_disjoint(Schedule *s, const Stmt *loop, const char *action) {
  Context *c = s->c;
  const Expr *variable = loop->loop.variable;
  require_independent(s, loop, action);
  FOR_EACH (nest, nests_below(s, loop))
    FOR_EACH (buffer, lasting_writes(c, loop, nest.block)) {
      if (block_reduces_over(c, nest.block, variable))
        refuse(s, "cannot %s `%s`: its iterations update the same elements of `%s`; see rfactor",
               action, variable->name, buffer->name);
      if (is_shifted_loop(c, nest.block, variable))
        refuse(s, "cannot %s `%s`: its shifted tail writes some elements of `%s` twice", action,
               variable->name, buffer->name);
    }
}

const Expr *only_read(Schedule *s, const Nest *nest, Name buffer) {
  ExprList loads = {0};
  if (!nest->block->opaque)
    FOR_EACH (load, block_operands(s->c, nest->block))
      if (load->buffer->name == buffer) PUSH(s->c, loads, load);
  if (loads.count != 1)
    refuse(s, "block `%s` must read `%s` in one place, not %d", nest->block->name, buffer,
           loads.count);
  return loads.items[0];
}

void require_allocated_outside(Schedule *s, const Buffer *buffer, const Stmt *stmt) {
  FOR_EACH (allocation, stmts_find(s->c, stmt_list(s->c, stmt), STMT_ALLOCATE))
    if (allocation->allocate.buffer == buffer)
      refuse(s, "`%s` exists only further in", buffer->name);
}

// The one axis of `load` whose index uses the variable, or -1.
static int axis_using(Context *c, const Expr *load, const Expr *variable) {
  int found = -1, count = 0;
  FOR_RANGE (i, load->indices.count)
    if (variable && expr_uses(c, load->indices.items[i], variable)) {
      found = i;
      count += 1 + ((load->indices.items[i]->holds & HOLDS_LOAD) != 0);
    }
  return count == 1 ? found : -1;
}

ExprList follow_axis(Context *c, BlockList blocks, const Expr *variable) {
  ExprList along = {NEW_ARRAY(c, const Expr *, blocks.count), blocks.count, NULL};
  LAST(along) = variable;
  for (int i = blocks.count - 2; i >= 0; i--) {
    const Expr *target = block_target(blocks.items[i]);
    IntegerList axes = {0};
    for (int j = i + 1; j < blocks.count; j++)
      FOR_EACH (load, block_operands(c, blocks.items[j]))
        if (load->buffer == target->buffer)
          PUSH_UNIQUE(c, axes, axis_using(c, load, along.items[j]));
    if (axes.count == 1 && axes.items[0] >= 0 && stmts_writes(c, blocks.items[i]->body).count == 1)
      along.items[i] = target->indices.items[axes.items[0]];
  }
  return along;
}
