// The primitive that moves a producer into its readers' loops: compute_at.
#include "ir/polynomial.h"
#include "schedule/primitives.h"

// The producer's nest for one tile: `loops` and then its reduction loops, storing to `target`.
static StmtList tile_nest(Schedule *s, const Producer *p, StmtList loops, ExprList bindings,
                          const Expr *predicate, const Expr *target) {
  Context *c = s->c;
  Block block = with_access(s, p->nest.block, p->target, target)->block;
  block.predicate = predicate;
  block.axes = LIST_COPY(c, block.axes);
  FOR_RANGE (i, block.axes.count)
    if (!block.axes.items[i].reduces) block.axes.items[i].binding = bindings.items[i];
  FOR_EACH (loop, p->nest.loops)
    if (block_reduces_over(c, p->nest.block, loop->loop.variable)) PUSH(c, loops, loop);
  return LIST_OF(c, StmtList, stmt_allocate(c, target->buffer, NULL),
                 wrap_in_loops(c, loops, stmt_block(c, block)));
}

// The one load of the one reader, if each index is one of its variables, give or take a constant.
static const Expr *pointwise_read(Context *c, const Producer *p) {
  const Nest *reader = &p->readers.items[0];
  ExprList loads = nest_reads(c, reader, p->target->buffer);
  if (p->readers.count > 1 || loads.count > 1) return NULL;
  if (stmts_touch(c, reader->block->init, p->target->buffer)) return NULL;
  FOR_EACH (index, loads.items[0]->indices) {
    const Expr *variable = expr_offset(c, index, -polynomial_constant(index));
    if (!expr_is(index, 0) && !block_axis(reader->block, variable)) return NULL;
  }
  return loads.items[0];
}

// The terms that keep `index` below `extent` and that are not known to hold. Where they fail there
// is spare room in the tile.
static void add_range_guards(Context *c, const Facts *facts, const Expr *index, const Expr *extent,
                             ExprList *guards) {
  FOR_EACH (term, expr_conjuncts(c, expr_within(c, index, extent)))
    if (!prove(c, facts, term)) PUSH(c, *guards, expr_unary(c, EXPR_PAD, term));
}

// The reader's predicate, and what keeps a load that the reader guards within its buffer. The
// producer runs even where an axis that the load does not use is empty, so that one tells nothing.
static const Expr *predicate_for(Context *c, Nest place, const Block *block, const Expr *load) {
  const Facts *facts = stmt_facts_inside(c, place.facts, place.stmt, 0);
  FOR_EACH (axis, block->axes)
    if (expr_uses(c, load, axis.variable)) facts = facts_loop(c, facts, axis.variable, axis.extent);
  ExprList guards = {0};
  FOR_RANGE (i, load->indices.count)
    add_range_guards(c, facts, load->indices.items[i], load->buffer->shape.items[i], &guards);
  return expr_and(
      c, block->predicate,
      expr_substitute(c, expr_all(c, guards), block_variables(c, block), block_bindings(c, block)));
}

static StmtList place_pointwise(Schedule *s, const Producer *p, const Expr *load, Name loop,
                                Scope scope) {
  Context *c = s->c;
  const Nest *reader = &p->readers.items[0];
  StmtList inner = loops_inside(s, reader, loop);
  ExprList bindings =
      exprs_substitute(c, variables_at(c, p, load), block_variables(c, reader->block),
                       block_bindings(c, reader->block));
  // A tail's guard is copied whole, so with one of its loops come all of them.
  ExprList needed = bindings, variables = loop_variables(c, inner);
  FOR_RANGE (round, inner.count)
    FOR_EACH (term, expr_conjuncts(c, reader->block->predicate))
      FOR_EACH (variable, variables)
        if (expr_uses(c, term, variable) && exprs_use(c, needed, variable))
          PUSH_UNIQUE(c, needed, term);
  Mirror mirror = mirror_loops(s, reader, inner, needed, load->buffer->name, load->type, scope);
  Block guarded = *reader->block;
  guarded.predicate = predicate_for(c, find_loop(s, loop), reader->block, load);
  const Stmt *changed =
      with_access(s, reader->block, load, expr_load(c, mirror.buffer, mirror.from));
  replace_stmt(s, reader->stmt, stmt_list(c, changed));
  return tile_nest(s, p, mirror.loops, exprs_substitute(c, bindings, mirror.from, mirror.to),
                   mirror_predicate(c, &mirror, &guarded, inner),
                   expr_load(c, mirror.buffer, mirror.to));
}

static StmtList place_box(Schedule *s, const Producer *p, Name loop, Scope scope) {
  Context *c = s->c;
  const Buffer *whole = p->target->buffer;
  Box box = read_from_box(s, whole, p->readers, loop, whole->name, scope);
  PUSH(c, s->history.boxes, whole->name);
  const Facts *facts = box.facts;
  IntegerList order = strides_order(c, whole->strides);
  StmtList loops = {0};
  ExprList within = LIST_COPY(c, box.size), element = LIST_COPY(c, box.size), guards = {0};
  EXPECT(c, order.count == box.size.count);
  FOR_EACH (i, order) {
    const Axis *axis = block_axis(p->nest.block, p->target->indices.items[i]);
    within.items[i] = expr_is(box.size.items[i], 1) ? expr_index(c, 0) : axis->binding;
    element.items[i] = expr_add(c, box.start.items[i], within.items[i]);
    if (!expr_is(box.size.items[i], 1)) {
      PUSH(c, loops, stmt_loop(c, (Loop){axis->binding, .extent = box.size.items[i]}));
      facts = facts_loop(c, facts, axis->binding, box.size.items[i]);
    }
    add_range_guards(c, facts, element.items[i], box.whole->shape.items[i], &guards);
  }
  return tile_nest(s, p, loops, variables_at(c, p, expr_load(c, box.whole, element)),
                   expr_all(c, guards), expr_load(c, box.tile, within));
}

// A second producer of the same values, for `readers` alone.
static Name duplicate(Schedule *s, const Producer *p, NestList readers) {
  Context *c = s->c;
  const Buffer *whole = p->target->buffer;
  Name name = fresh_variable(s, "%s.copy", p->nest.block->name)->name;
  const Buffer *own = buffer_make(c, (Buffer){name, whole->type, .shape = whole->shape});
  FOR_EACH (reader, readers)
    replace_stmt(s, reader.stmt, stmts_replace_buffer(c, stmt_list(c, reader.stmt), whole, own));
  StmtList loops = stmts_find(c, stmt_list(c, p->root), STMT_LOOP), copies = {0};
  FOR_EACH (loop, loops) {
    const Expr *variable = fresh_variable(
        s, "%s.%s", name, without_block_name(name_of_loop(loop), p->nest.block->name));
    PUSH(c, copies, stmt_loop(c, (Loop){variable, .extent = loop->loop.extent}));
  }
  Block block = *p->nest.block;
  block.name = name;
  StmtList copy = stmts_substitute(c, stmt_list(c, stmt_block(c, block)), loop_variables(c, loops),
                                   loop_variables(c, copies));
  copy = stmts_replace_buffer(c, copy, whole, own);
  replace_stmt(s, p->root,
               LIST_OF(c, StmtList, p->root, stmt_allocate(c, own, NULL),
                       wrap_in_loops(c, copies, copy.items[0])));
  return name;
}

// The blocks that read the producer inside of `loop`.
static NestList readers_inside(Schedule *s, const Producer *p, Name name, Scope scope) {
  Context *c = s->c;
  const Stmt *loop = find_loop(s, name).stmt;
  const Buffer *buffer = p->target->buffer;
  if (CONTAINS(p->nest.loops, loop))
    refuse(s, "block `%s` is inside loop `%s` already", p->nest.block->name, name);
  NestList inside = {0};
  FOR_EACH (reader, p->readers) {
    if (!CONTAINS(reader.loops, loop)) continue;
    if (reader.block->opaque || INDEX_OF(reader.loops, loop) < reader.enclosed)
      refuse(s, "block `%s` reads `%s` under tests or values that loop `%s` does not show",
             reader.block->name, buffer->name, name);
    require_init_inside(s, &reader, buffer, name);
    require_unshared(s, loops_inside(s, &reader, name), scope);
    PUSH(c, inside, reader);
  }
  if (!inside.count) refuse(s, "no block inside loop `%s` reads `%s`", name, buffer->name);
  return inside;
}

static bool is_read_outside_of_blocks(Context *c, StmtList list, const Buffer *buffer) {
  FOR_EACH (stmt, list) {
    if (stmt->kind == STMT_BLOCK) continue;
    for (int i = 0; stmt_expression(stmt, i); i++)
      FOR_EACH (load, expr_find(c, stmt_expression(stmt, i), EXPR_LOAD))
        if (load->buffer == buffer) return true;
    for (int i = 0; stmt_body(stmt, i); i++)
      if (is_read_outside_of_blocks(c, *stmt_body(stmt, i), buffer)) return true;
  }
  return false;
}

// Makes the tile's other buffers like its first, which `tile` allocates.
static StmtList with_siblings(Schedule *s, const Producer *p, const Expr *load, StmtList tile) {
  Context *c = s->c;
  const Buffer *first = tile.items[0]->allocate.buffer;
  const Stmt *nest = LAST(tile);
  Name reader = p->readers.items[0].block->name;
  tile = SLICE(tile, 0, 1);
  ExprList written = {0};
  FOR_EACH (target, stmts_writes(c, stmt_list(c, nest)))
    if (target->buffer == first) written = target->indices;
  FOR_EACH (sibling, p->siblings) {
    Buffer draft = *first;
    draft.name = sibling->buffer->name;
    draft.type = sibling->type;
    const Buffer *own = buffer_make(c, draft);
    PUSH(c, tile, stmt_allocate(c, own, NULL));
    nest =
        stmts_substitute_one(c, stmt_list(c, nest), sibling, expr_load(c, own, written)).items[0];
    Nest reading = schedule_nest(s, reader);
    const Expr *read = expr_load(c, own, nest_reads(c, &reading, first).items[0]->indices);
    const Stmt *changed =
        with_access(s, reading.block, expr_load(c, sibling->buffer, load->indices), read);
    replace_stmt(s, reading.stmt, stmt_list(c, changed));
    replace_stmt(s, find_allocation(s, sibling->buffer), (StmtList){0});
  }
  PUSH(c, tile, nest);
  return tile;
}

void primitive_compute_at(Schedule *s, Name name, Name loop, Scope scope, bool box) {
  Context *c = s->c;
  Producer p = find_joint_producer(s, name);
  NestList inside = readers_inside(s, &p, loop, scope);
  bool stays = !p.allocation || inside.count < p.readers.count ||
               is_read_outside_of_blocks(c, s->kernel->body, p.target->buffer);
  FOR_EACH (sibling, p.siblings)
    if (stays || box || !pointwise_read(c, &p) ||
        is_read_outside_of_blocks(c, s->kernel->body, sibling->buffer))
      refuse(s, "block `%s` stores several buffers, so it must be read element by element", name);
  if (stays) p = find_producer(s, duplicate(s, &p, inside));
  const Expr *load = box ? NULL : pointwise_read(c, &p);
  StmtList tile = load ? place_pointwise(s, &p, load, loop, scope) : place_box(s, &p, loop, scope);
  if (load && p.siblings.count) tile = with_siblings(s, &p, load, tile);
  remove_producer(s, &p);
  prepend_to(s, loop, tile);
}
