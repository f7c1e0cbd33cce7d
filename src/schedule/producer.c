// What a block must be for a step to move it, and who reads its result.
#include "schedule/primitives.h"

// The nest that the block had before any step; its `block` is NULL if a step has made it.
static Nest defined_nest(Schedule *s, Name name) {
  Schedule before = {s->c, .kernel = s->history.definition, .facts = s->facts};
  FOR_EACH (nest, nests_below(&before, NULL))
    if (nest.block->name == name) return nest;
  return (Nest){0};
}

bool is_whole_block(Schedule *s, const Block *block) {
  Nest defined = defined_nest(s, block->name);
  if (!defined.block) return true;
  if (defined.block->opaque || !expr_is(defined.block->predicate, true)) return false;
  ExprList variables = loop_variables(s->c, defined.loops), bound = {0};
  FOR_EACH (axis, defined.block->axes) {
    int at = INDEX_OF(variables, axis.binding);
    if (at < 0 || defined.loops.items[at]->loop.extent != axis.extent) return false;
    PUSH_UNIQUE(s->c, bound, axis.binding);
  }
  return bound.count == defined.block->axes.count;
}

// A loop for each axis, with the name and in the order that the definition gave it.
static StmtList defined_loops(Schedule *s, Block *block) {
  Context *c = s->c;
  Nest defined = defined_nest(s, block->name);
  ExprList order = {0}, names = {0};
  FOR_EACH (loop, defined.loops)
    FOR_EACH (axis, defined.block->axes)
      if (axis.binding == loop->loop.variable && block_axis(block, axis.variable)) {
        PUSH(c, order, axis.variable);
        PUSH(c, names, axis.binding);
      }
  FOR_EACH (axis, block->axes) PUSH_UNIQUE(c, order, axis.variable);
  StmtList loops = {0};
  block->axes = LIST_COPY(c, block->axes);
  FOR_RANGE (i, order.count) {
    Axis *axis = &block->axes.items[INDEX_OF(block_variables(c, block), order.items[i])];
    axis->binding = i < names.count && !loop_named(s, names.items[i]->name)
                        ? names.items[i]
                        : fresh_variable(s, "%s.i%d", block->name, i);
    PUSH(c, loops, stmt_loop(c, (Loop){axis->binding, .extent = axis->extent}));
  }
  return loops;
}

// Whether the block is a function of its axes, which only the loops of `root` move.
static bool follows_own_loops(Schedule *s, const Nest *nest, const Stmt *root) {
  Context *c = s->c;
  StmtList own = stmts_find(c, stmt_list(c, root), STMT_LOOP);
  FOR_EACH (loop, nest->loops)
    if (CONTAINS(own, loop) ? stmts_use(c, block_statements(c, nest->block), loop->loop.variable)
                            : exprs_use(c, block_bindings(c, nest->block), loop->loop.variable) ||
                                  expr_uses(c, nest->block->predicate, loop->loop.variable))
      return false;
  return true;
}

Nest plain_nest(Schedule *s, Name name) {
  Context *c = s->c;
  Nest nest = schedule_nest(s, name);
  const Stmt *root = own_root(c, &nest);
  if (block_of_nest(c, root) && expr_is(nest.block->predicate, true)) return nest;
  if (nest.block->opaque) refuse(s, "block `%s` is opaque, and stays where it is", name);
  if (!is_whole_block(s, nest.block) || !follows_own_loops(s, &nest, root))
    refuse(s, "block `%s` must store a whole buffer, in loops that it shares with nothing", name);
  // The old loops go first, so that their names are free.
  Block block = *nest.block;
  block.predicate = NULL;
  const Stmt *mark = stmt_block(c, block);
  replace_stmt(s, root, stmt_list(c, mark));
  StmtList loops = defined_loops(s, &block);
  const Stmt *plain = wrap_in_loops(c, loops, stmt_block(c, block));
  if (!block_of_nest(c, plain))
    refuse(s, "block `%s` must store a whole buffer, and start each element itself", name);
  replace_stmt(s, mark, stmt_list(c, plain));
  return schedule_nest(s, name);
}

// What follows the producer, up to the last statement that reads its result.
static StmtList lifetime(Schedule *s, const Producer *p) {
  StmtList later = statements_after(s, p->root);
  while (later.count && !stmts_touch(s->c, stmt_list(s->c, LAST(later)), p->target->buffer))
    later.count--;
  return SLICE(later, 0, later.count);
}

// Only plain loads follow a buffer that moves; a prefetch or a vector would be left behind.
static void require_movable(Schedule *s, const Producer *p, StmtList later) {
  Context *c = s->c;
  const Buffer *buffer = p->target->buffer;
  FOR_EACH (prefetch, stmts_find(c, later, STMT_PREFETCH))
    if (prefetch->prefetch.target->buffer == buffer)
      refuse(s, "`%s` is pinned by a prefetch", buffer->name);
  require_elementwise(s, buffer);
  Schedule rest = *s;
  replace_stmt(&rest, p->root, (StmtList){0});
  FOR_EACH (stmt, later) replace_stmt(&rest, stmt, (StmtList){0});
  BufferList written = buffers_written(c, later);
  if (CONTAINS(written, buffer) || stmts_touch(c, rest.kernel->body, buffer))
    refuse(s, "`%s` is pinned: something else than block `%s` writes it, or reads it earlier",
           buffer->name, p->nest.block->name);
  FOR_EACH (operand, block_operands(c, p->nest.block))
    if (CONTAINS(written, operand->buffer))
      refuse(s, "`%s`, which block `%s` reads, is overwritten before `%s` is used",
             operand->buffer->name, p->nest.block->name, buffer->name);
}

static Producer producer_of(Schedule *s, Nest nest, const Expr *target) {
  Context *c = s->c;
  Producer p = {nest, own_root(c, &nest), find_allocation(s, target->buffer), .target = target};
  require_movable(s, &p, lifetime(s, &p));
  FOR_EACH (other, nests_below(s, NULL))
    if (other.stmt != p.nest.stmt && stmts_touch(c, stmt_list(c, other.stmt), p.target->buffer))
      PUSH(c, p.readers, other);
  return p;
}

Producer find_producer(Schedule *s, Name name) {
  Nest nest = plain_nest(s, name);
  Producer p = producer_of(s, nest, only_target(s, nest.block));
  if (!lifetime(s, &p).count) refuse(s, "no block reads the result of `%s`", name);
  return p;
}

static bool is_read_with(Schedule *s, const Producer *first, const Producer *p) {
  Context *c = s->c;
  if (!p->allocation || !LISTS_EQUAL(p->target->indices, first->target->indices)) return false;
  const Nest *reader = &first->readers.items[0];
  FOR_EACH (other, p->readers)
    if (other.stmt != reader->stmt) return false;
  ExprList at = nest_reads(c, reader, first->target->buffer).items[0]->indices;
  FOR_EACH (load, nest_reads(c, reader, p->target->buffer))
    if (!LISTS_EQUAL(load->indices, at)) return false;
  return !stmts_touch(c, reader->block->init, p->target->buffer);
}

Producer find_joint_producer(Schedule *s, Name name) {
  Context *c = s->c;
  Nest nest = plain_nest(s, name);
  ExprList targets = stmts_writes(c, nest.block->body);
  if (targets.count == 1) return find_producer(s, name);
  LIST(Producer) all = {0};
  Producer first = {0};
  FOR_EACH (target, targets) {
    PUSH(c, all, producer_of(s, nest, target));
    if (!first.readers.count) first = LAST(all);
  }
  if (!first.readers.count) refuse(s, "no block reads the result of `%s`", name);
  FOR_EACH (p, all) {
    if (!is_read_with(s, &first, &p))
      refuse(s,
             "block `%s` stores several buffers, so one block alone must read them, all at the "
             "same element, and none may be an output",
             name);
    if (p.target != first.target) PUSH(c, first.siblings, p.target);
  }
  return first;
}

void remove_producer(Schedule *s, const Producer *p) {
  replace_stmt(s, p->root, (StmtList){0});
  if (p->allocation) replace_stmt(s, p->allocation, (StmtList){0});
}

ExprList variables_at(Context *c, const Producer *p, const Expr *load) {
  ExprList values = block_variables(c, p->nest.block);
  FOR_RANGE (i, values.count) {
    int at = INDEX_OF(p->target->indices, values.items[i]);
    values.items[i] = at < 0 ? expr_index(c, 0) : load->indices.items[at];
  }
  return values;
}
