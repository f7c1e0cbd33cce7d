// The primitives that move a producer to its consumers: compute_inline and compute_at.
#include "ir/polynomial.h"
#include "ir/spell.h"
#include "schedule/primitives.h"

typedef struct Producer {
  Nest nest;
  const Stmt *root, *allocation; // the allocation is NULL for an output
  const Expr *target;
  NestList readers;
} Producer;

// Only blocks follow a buffer that moves; a prefetch or a bare statement would be left behind.
static void require_movable(Schedule *s, StmtList list, const Buffer *buffer) {
  FOR_EACH (stmt, list) {
    if (stmt->kind == STMT_BLOCK) continue;
    if (stmt->kind == STMT_LOOP) {
      require_movable(s, stmt->loop.body, buffer);
      continue;
    }
    FOR_EACH (load, stmts_find_exprs(s->c, stmt_list(s->c, stmt), EXPR_LOAD))
      if (load->buffer == buffer)
        refuse(s, "`%s` is pinned by a %s outside of any block", buffer->name,
               stmt->kind == STMT_PREFETCH ? "prefetch" : "statement");
  }
}

static Producer find_producer(Schedule *s, Name name) {
  Context *c = s->c;
  Producer p = {.nest = schedule_nest(s, name)};
  p.root = p.nest.loops.count ? p.nest.loops.items[0] : p.nest.stmt;
  ExprList written = stmts_writes(c, p.nest.block->body);
  if (!block_of_nest(c, p.root) || written.count != 1 || !expr_is(p.nest.block->predicate, true))
    refuse(s, "block `%s` must store one whole buffer, in loops that no step has changed", name);
  p.target = written.items[0];
  require_movable(s, s->kernel->body, p.target->buffer);
  FOR_EACH (stmt, s->kernel->body)
    if (stmt->kind == STMT_ALLOCATE && stmt->allocate.buffer == p.target->buffer)
      p.allocation = stmt;
  bool after = false;
  FOR_EACH (other, nests_below(s, NULL)) {
    after = after || other.stmt == p.nest.stmt;
    if (other.stmt == p.nest.stmt) continue;
    bool reads = nest_reads(c, &other, p.target->buffer).count;
    if (nest_writes(c, &other, p.target->buffer) || (reads && (!after || other.block->opaque)))
      refuse(s, "block `%s` uses `%s` in a way that pins it", other.block->name,
             p.target->buffer->name);
    FOR_EACH (operand, block_operands(c, p.nest.block))
      if (after && nest_writes(c, &other, operand->buffer))
        refuse(s, "block `%s` overwrites `%s`, which `%s` reads", other.block->name,
               operand->buffer->name, name);
    if (reads) PUSH(c, p.readers, other);
  }
  if (!p.readers.count) refuse(s, "no block reads the result of `%s`", name);
  return p;
}

static void remove_producer(Schedule *s, const Producer *p) {
  replace_stmt(s, p->root, (StmtList){0});
  if (p->allocation) replace_stmt(s, p->allocation, (StmtList){0});
}

// What the producer's variables are for the element that `load` reads.
static ExprList variables_at(Context *c, const Producer *p, const Expr *load) {
  ExprList values = block_variables(c, p->nest.block);
  FOR_RANGE (i, values.count) {
    int at = INDEX_OF(p->target->indices, values.items[i]);
    values.items[i] = at < 0 ? expr_index(c, 0) : load->indices.items[at];
  }
  return values;
}

static const Expr *inline_load(Context *c, const Expr *e, void *data) {
  const Producer *p = data;
  if (e->kind != EXPR_LOAD || e->buffer != p->target->buffer) return e;
  return expr_substitute(c, block_value(c, p->nest.block), block_variables(c, p->nest.block),
                         variables_at(c, p, e));
}

// An output can be inlined too, if a map that visits every element stores it on the way.
static const Expr *output_store(Schedule *s, const Producer *p) {
  Context *c = s->c;
  const Nest *heir = &LAST(p->readers);
  const Expr *load = nest_reads(c, heir, p->target->buffer).items[0];
  if (!block_of_nest(c, heir->loops.count ? heir->loops.items[0] : heir->stmt) ||
      block_reduces(heir->block) || !expr_is(heir->block->predicate, true) ||
      !access_is_aligned(heir->block, load))
    refuse(s, "`%s` is an output, and its last reader `%s` does not visit each element once",
           p->target->buffer->name, heir->block->name);
  return load;
}

static StmtList inlined(Schedule *s, Producer *p, StmtList list, const Expr *also_stored) {
  Context *c = s->c;
  StmtList stores = {0};
  if (also_stored) PUSH(c, stores, stmt_store(c, also_stored, inline_load(c, also_stored, p)));
  APPEND(c, stores, stmts_transform_exprs(c, stmts_expand_lets(c, list), inline_load, p));
  return stmts_share(c, stores, &s->names, "t");
}

void primitive_compute_inline(Schedule *s, Name name) {
  Context *c = s->c;
  Producer p = find_producer(s, name);
  if (!block_value(c, p.nest.block)) refuse(s, "block `%s` is a reduction; see compute_at", name);
  const Expr *output = p.allocation ? NULL : output_store(s, &p);
  FOR_EACH (reader, p.readers) {
    Block block = *reader.block;
    block.init = inlined(s, &p, block.init, NULL);
    block.body = inlined(s, &p, block.body, reader.stmt == LAST(p.readers).stmt ? output : NULL);
    replace_stmt(s, reader.stmt, stmt_list(c, stmt_block(c, block)));
  }
  remove_producer(s, &p);
}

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

// The reader's predicate, and what keeps a load that the reader guards within its buffer.
static const Expr *predicate_for(Context *c, const Nest *reader, const Expr *load) {
  const Block *block = reader->block;
  const Facts *facts = stmt_facts_inside(c, reader->facts, reader->stmt, 1);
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
  guarded.predicate = predicate_for(c, reader, load);
  const Stmt *changed =
      with_access(s, reader->block, load, expr_load(c, mirror.buffer, mirror.from));
  replace_stmt(s, reader->stmt, stmt_list(c, changed));
  return tile_nest(s, p, mirror.loops, exprs_substitute(c, bindings, mirror.from, mirror.to),
                   mirror_predicate(c, &mirror, &guarded, inner),
                   expr_load(c, mirror.buffer, mirror.to));
}

typedef struct Box {
  const Buffer *whole, *tile;
  ExprList start, size;
} Box;

// The values that an index takes in the loops `inner`, where the reader's predicate holds.
static Range range_read(Context *c, const Facts *facts, const Nest *reader, StmtList inner,
                        const Expr *index) {
  ExprList variables = loop_variables(c, inner), extents = loop_extents(c, inner);
  const Facts *guarded = reader->facts;
  FOR_EACH (term, expr_conjuncts(c, reader->block->predicate)) {
    term = simplify(c, reader->facts, term);
    guarded = facts_assume(c, guarded, term);
    // A term that also uses an outer loop would make the box's size vary.
    bool inside = true;
    FOR_EACH (loop, reader->loops)
      inside = inside && (CONTAINS(inner, loop) || !expr_uses(c, term, loop->loop.variable));
    if (inside && expr_find(c, term, EXPR_VARIABLE).count > 1) facts = facts_assume(c, facts, term);
  }
  FOR_RANGE (i, variables.count) {
    int64_t last = facts_interval(c, guarded, variables.items[i]).high;
    if (expr_is_constant(extents.items[i]) && last >= 0) extents.items[i] = expr_index(c, last + 1);
  }
  return range_over(c, facts, index, variables, extents);
}

// The part of one axis that the readers touch in an iteration of `loop`; all of it, if in doubt.
static void bound_axis(Schedule *s, const Producer *p, Name loop, const Facts *facts, Box *box) {
  Context *c = s->c;
  int axis = box->start.count;
  const Expr *extent = box->whole->shape.items[axis];
  Range all = {0};
  bool known = true;
  FOR_EACH (reader, p->readers) {
    StmtList inner = loops_inside(s, &reader, loop);
    FOR_EACH (load, nest_reads(c, &reader, box->whole)) {
      const Expr *index = in_loop_terms(c, &reader, load->indices.items[axis]);
      Range range = range_read(c, facts, &reader, inner, index);
      known = known && range.low && !(index->holds & (HOLDS_LOAD | HOLDS_CHECK));
      if (!known) break;
      all = all.low ? (Range){expr_min(c, all.low, range.low), expr_max(c, all.high, range.high)}
                    : range;
    }
  }
  const Expr *start = known ? simplify(c, facts, all.low) : NULL;
  const Expr *size =
      known ? simplify(c, facts, expr_offset(c, expr_sub(c, all.high, start), 1)) : NULL;
  if (known && !expr_is_constant(size)) {
    int64_t most = facts_interval(c, facts, size).high;
    size = expr_index(c, most);
    known = most < INT32_MAX;
  }
  known = known && size->constant.integer > 0 && !prove(c, facts, expr_le(c, extent, size));
  PUSH(c, box->start, known ? start : expr_index(c, 0));
  PUSH(c, box->size, known ? size : extent);
}

static const Expr *into_box(Context *c, const Expr *e, void *data) {
  const Box *box = data;
  if (e->kind != EXPR_LOAD || e->buffer != box->whole) return e;
  ExprList indices = LIST_COPY(c, e->indices);
  FOR_RANGE (i, indices.count)
    indices.items[i] = expr_is(box->size.items[i], 1)
                           ? expr_index(c, 0)
                           : expr_sub(c, indices.items[i], box->start.items[i]);
  return expr_load(c, box->tile, indices);
}

static StmtList place_box(Schedule *s, const Producer *p, Name loop, Scope scope) {
  Context *c = s->c;
  Nest at = find_loop(s, loop);
  const Facts *facts = stmt_facts_inside(c, at.facts, at.stmt, 0);
  Box box = {.whole = p->target->buffer};
  while (box.start.count < box.whole->shape.count) bound_axis(s, p, loop, facts, &box);
  IntegerList order = strides_order(c, box.whole->strides);
  box.tile =
      tile_buffer(s, (Buffer){box.whole->name, box.whole->type, .scope = scope, .shape = box.size,
                              .strides = strides_in_order(c, box.size, order)});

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
  FOR_EACH (reader, p->readers)
    replace_stmt(s, reader.stmt,
                 stmts_transform_exprs(c, stmt_list(c, reader.stmt), into_box, &box));
  return tile_nest(s, p, loops, variables_at(c, p, expr_load(c, box.whole, element)),
                   expr_all(c, guards), expr_load(c, box.tile, within));
}

void primitive_compute_at(Schedule *s, Name name, Name loop, Scope scope, bool box) {
  Context *c = s->c;
  Producer p = find_producer(s, name);
  if (!p.allocation) refuse(s, "`%s` is an output; see cache_write", p.target->buffer->name);
  FOR_EACH (reader, p.readers) {
    loops_inside(s, &reader, loop);
    FOR_EACH (load, stmts_reads(c, reader.block->init))
      if (load->buffer == p.target->buffer)
        refuse(s, "the init of `%s` reads `%s`", reader.block->name, spell_expr(c, load));
  }
  const Expr *load = box ? NULL : pointwise_read(c, &p);
  StmtList tile = load ? place_pointwise(s, &p, load, loop, scope) : place_box(s, &p, loop, scope);
  remove_producer(s, &p);
  prepend_to(s, loop, tile);
}
