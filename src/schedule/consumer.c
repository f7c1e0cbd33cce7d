// The primitive that moves a consumer into its producer's loops: reverse_compute_at.
//
//   for i.o: for i.i: t[8*i.o + i.i] = ...         for i.o:
//   for h: y[h] = f(t[h])                    ->        for i.i: t[i.i] = ...
//                                                      for y.i.i: y[8*i.o + y.i.i] = f(t[y.i.i])
#include "ir/spell.h"
#include "schedule/primitives.h"

typedef struct Move {
  Nest consumer, producer;
  const Stmt *root, *loop;
  const Expr *load, *target; // the buffer between them, as each accesses it
  StmtList outer, tile;      // the producer's loops down to `loop`, and its spatial ones inside
} Move;

// The last block inside the loop whose result the consumer reads.
static void find_source(Schedule *s, Move *m) {
  Context *c = s->c;
  Name name = m->consumer.block->name, loop = name_of_loop(m->loop);
  if (CONTAINS(m->consumer.loops, m->loop))
    refuse(s, "block `%s` is inside loop `%s` already", name, loop);
  FOR_EACH (nest, nests_below(s, m->loop))
    FOR_EACH (operand, block_operands(c, m->consumer.block))
      if (nest_writes(c, &nest, operand->buffer)) {
        m->producer = nest;
        m->load = operand;
      }
  if (!m->load) refuse(s, "block `%s` reads nothing that loop `%s` writes", name, loop);
  if (m->producer.block->opaque) refuse(s, "block `%s` is opaque", m->producer.block->name);
  FOR_EACH (target, stmts_writes(c, m->producer.block->body))
    if (target->buffer == m->load->buffer) m->target = target;
}

// Each iteration of the loop must finish its own elements, and the consumer need just those.
static void find_tile(Schedule *s, Move *m) {
  Context *c = s->c;
  const Block *producer = m->producer.block, *consumer = m->consumer.block;
  const Buffer *buffer = m->load->buffer;
  if (!is_whole_block(s, producer) || !visits_whole(c, producer, m->target))
    refuse(s, "block `%s` must store each element of `%s` at its own variables", producer->name,
           buffer->name);
  if (nest_reads(c, &m->consumer, buffer).count > 1 || !visits_whole(c, consumer, m->load) ||
      stmts_touch(c, consumer->init, buffer))
    refuse(s, "block `%s` reads `%s`, which is not one element for each instance; see compute_at",
           consumer->name, spell_expr(c, m->load));
  StmtList inner = loops_inside(s, &m->producer, name_of_loop(m->loop));
  int shared = CONTAINS(m->consumer.loops, m->root) ? INDEX_OF(m->consumer.loops, m->root)
                                                    : m->consumer.loops.count;
  m->outer = SLICE(m->producer.loops, shared, m->producer.loops.count - inner.count);
  if (!m->outer.count || !CONTAINS(statements_after(s, m->outer.items[0]), m->root) ||
      m->producer.enclosed > INDEX_OF(m->producer.loops, m->outer.items[0]))
    refuse(s, "block `%s` must follow the loops around `%s`, under the same tests", consumer->name,
           producer->name);
  FOR_EACH (loop, m->outer) {
    if (block_reduces_over(c, producer, loop->loop.variable) ||
        !exprs_use(c, block_bindings(c, producer), loop->loop.variable))
      refuse(s, "`%s` is not finished until loop `%s` ends", buffer->name, name_of_loop(loop));
  }
  FOR_EACH (loop, inner)
    if (!block_reduces_over(c, producer, loop->loop.variable)) PUSH(c, m->tile, loop);
}

static bool has_other_user(Schedule *s, const Move *m, const Stmt *within, bool writing) {
  FOR_EACH (nest, nests_below(s, within))
    if (nest.stmt != m->producer.stmt && nest.stmt != m->consumer.stmt &&
        (writing ? nest_writes(s->c, &nest, m->load->buffer)
                 : stmts_touch(s->c, stmt_list(s->c, nest.stmt), m->load->buffer)))
      return true;
  return false;
}

// The consumer overtakes the rest of the producer's loops, and whatever follows them. It takes
// along the allocations of its results, which are returned.
static StmtList require_clear_way(Schedule *s, const Move *m) {
  Context *c = s->c;
  const Block *consumer = m->consumer.block;
  StmtList later = statements_after(s, m->outer.items[0]), allocations = {0};
  later = SLICE(later, 0, INDEX_OF(later, m->root));
  StmtList passed = SLICE(m->outer, 0, 1), moved = stmt_list(c, m->root);
  APPEND(c, passed, later);
  FOR_EACH (operand, block_operands(c, consumer))
    if (CONTAINS(buffers_written(c, operand == m->load ? later : passed), operand->buffer))
      refuse(s, "block `%s` reads `%s`, which is not finished in loop `%s`", consumer->name,
             operand->buffer->name, name_of_loop(m->loop));
  FOR_EACH (buffer, buffers_written(c, moved))
    if (stmts_touch(c, passed, buffer))
      refuse(s, "block `%s` would write `%s` before its earlier uses", consumer->name,
             buffer->name);
  FOR_EACH (stmt, later) {
    if (stmt_variable(stmt) && stmts_use(c, moved, stmt_variable(stmt)))
      refuse(s, "block `%s` uses `%s`, which is computed later", consumer->name,
             stmt_variable(stmt)->name);
    if (stmt->kind == STMT_ALLOCATE && stmts_touch(c, moved, stmt->allocate.buffer))
      PUSH(c, allocations, stmt);
  }
  FOR_EACH (loop, m->outer) {
    require_counted(s, loop, "add a block to");
    if (has_other_user(s, m, m->outer.items[0], true)) require_disjoint(s, loop, "add a block to");
  }
  FOR_EACH (allocation, stmts_find(c, s->kernel->body, STMT_ALLOCATE))
    if (stmts_touch(c, moved, allocation->allocate.buffer) &&
        allocation->allocate.buffer != m->load->buffer)
      require_unshared(s, m->outer, allocation->allocate.buffer->scope);
  return allocations;
}

// A consumer that sums along the producer's axes now does so in the producer's loops.
static void require_summable(Schedule *s, const Move *m, const Block *moved, StmtList loops) {
  Context *c = s->c;
  const Mirror none = {0};
  Block spatial = {.axes = spatial_axes(c, moved, &none)};
  const Stmt *sum = NULL;
  FOR_EACH (loop, loops) {
    const Expr *variable = loop->loop.variable;
    bool reduces = block_reduces_over(c, moved, variable);
    if (reduces) sum = loop;
    if ((sum && is_shifted_loop(c, moved, variable)) ||
        (reduces && (exprs_use(c, block_bindings(c, &spatial), variable) ||
                     is_out_of_reach(loop, SCOPE_LOCAL))))
      refuse(s, "block `%s` cannot reduce in loop `%s`, which is fused, shifted or parallel",
             moved->name, variable->name);
    if (reduces && CONTAINS(m->outer, loop))
      require_allocated_outside(s, block_target(moved)->buffer, loop);
  }
  if (sum) require_commutative(s, moved);
}

// The consumer's nest for one tile.
static const Stmt *follow_tile(Schedule *s, const Move *m, const Mirror *mirror, Block block) {
  Context *c = s->c;
  const Block *producer = m->producer.block;
  EXPECT(c, m->target);
  ExprList elements = exprs_substitute(c, m->target->indices, block_variables(c, producer),
                                       block_bindings(c, producer));
  elements = exprs_substitute(c, elements, mirror->from, mirror->to);
  StmtList loops = mirror->loops, around = m->outer;
  APPEND(c, around, loops);
  FOR_EACH (own, stmts_find(c, stmt_list(c, m->root), STMT_LOOP))
    FOR_EACH (axis, block.axes)
      if (axis.binding == own->loop.variable && !CONTAINS(m->load->indices, axis.variable))
        PUSH(c, loops, own);
  block.axes = LIST_COPY(c, block.axes);
  FOR_RANGE (i, block.axes.count) {
    int at = INDEX_OF(m->load->indices, block.axes.items[i].variable);
    if (at >= 0) block.axes.items[i].binding = elements.items[at];
  }
  block.predicate =
      mirror_predicate(c, mirror, producer, loops_inside(s, &m->producer, name_of_loop(m->loop)));
  require_summable(s, m, &block, around);
  if (loops.count == mirror->loops.count && !block_reduces(&block)) follow_marks(s, mirror);
  return wrap_in_loops(c, loops, stmt_block(c, block));
}

// Whether nothing else needs the whole buffer, so that one tile of it is enough.
static bool passes_alone(Schedule *s, const Move *m) {
  Schedule rest = *s;
  replace_stmt(&rest, m->consumer.stmt, (StmtList){0});
  replace_stmt(&rest, m->producer.stmt, (StmtList){0});
  return !kernel_parameter(s->kernel, m->load->buffer) &&
         !starts_from_target(s->c, m->producer.block) &&
         !stmts_touch(s->c, rest.kernel->body, m->load->buffer);
}

void primitive_reverse_compute_at(Schedule *s, Name name, Name loop, const Scope *scope) {
  Context *c = s->c;
  Move m = {.consumer = plain_nest(s, name)};
  m.root = own_root(c, &m.consumer);
  m.loop = find_loop(s, loop).stmt;
  if (m.loop->loop.kind == LOOP_VECTORIZED)
    refuse(s, "loop `%s` is vectorized, and can hold only its one block", loop);
  find_source(s, &m);
  find_tile(s, &m);
  StmtList allocations = require_clear_way(s, &m);
  const Buffer *whole = m.load->buffer;
  bool shrinks = passes_alone(s, &m);
  if (scope && !shrinks) refuse(s, "all of `%s` is needed, so it keeps its scope", whole->name);
  Mirror mirror = mirror_loops(s, &m.producer, m.tile, loop_variables(c, m.tile), name, whole->type,
                               SCOPE_GLOBAL);
  Block consumer = *m.consumer.block;
  const Buffer *tile = NULL;
  if (shrinks) {
    tile = tile_buffer(s, (Buffer){whole->name, whole->type, .scope = scope ? *scope : whole->scope,
                                   .shape = mirror.buffer->shape});
    require_unshared(s, m.tile, tile->scope);
    consumer = with_access(s, &consumer, m.load, expr_load(c, tile, mirror.to))->block;
  }
  StmtList body = m.loop->loop.body;
  PUSH(c, body, follow_tile(s, &m, &mirror, consumer));

  replace_stmt(s, m.root, (StmtList){0});
  FOR_EACH (allocation, allocations) replace_stmt(s, allocation, (StmtList){0});
  PUSH(c, allocations, m.outer.items[0]);
  replace_stmt(s, m.outer.items[0], allocations);
  replace_stmt(s, m.loop, stmt_list(c, loop_with_body(c, m.loop, body)));
  if (!shrinks) return;
  const Stmt *producer =
      with_access(s, m.producer.block, m.target, expr_load(c, tile, mirror.from));
  replace_stmt(s, m.producer.stmt, stmt_list(c, producer));
  replace_stmt(s, find_allocation(s, whole), (StmtList){0});
  prepend_to(s, loop, stmt_list(c, stmt_allocate(c, tile, NULL)));
}
