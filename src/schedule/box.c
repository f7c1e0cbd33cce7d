// The box of a buffer that some blocks read in one iteration of a loop. Its size is a constant
// along each axis, or else the whole extent.
#include "schedule/primitives.h"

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
    if (expr_is_constant(extents.items[i]) && last >= 0 &&
        last < extents.items[i]->constant.integer)
      extents.items[i] = expr_index(c, last + 1);
  }
  return range_over(c, facts, index, variables, extents);
}

// An init reads even where the reduction's loops are empty, so those tell nothing.
static Nest as_at_init(Schedule *s, Nest reader) {
  Block *block = CLONE(s->c, reader.block);
  block->predicate = expr_bool(s->c, true);
  reader.block = block;
  reader.facts = s->facts;
  FOR_EACH (loop, reader.loops)
    if (!block_reduces_over(s->c, block, loop->loop.variable))
      reader.facts = stmt_facts_inside(s->c, reader.facts, loop, 0);
  return reader;
}

// The part of one axis that the readers touch in an iteration of `loop`; all of it, if in doubt.
static void bound_axis(Schedule *s, NestList readers, Name loop, Scope scope, Box *box) {
  Context *c = s->c;
  const Facts *facts = box->facts;
  int axis = box->start.count;
  const Expr *extent = box->whole->shape.items[axis];
  Range all = {0};
  bool known = true;
  FOR_EACH (reader, readers) {
    StmtList inner = loops_inside(s, &reader, loop);
    FOR_EACH (around, inner) known = known && expr_is_pure(around->loop.extent);
    if (stmts_touch(c, reader.block->init, box->whole)) reader = as_at_init(s, reader);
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
  // Only a global buffer can have a size that is not constant.
  bool may_be_whole = scope == SCOPE_GLOBAL || expr_is_constant(extent);
  known = known && size->constant.integer > 0 &&
          !(may_be_whole && prove(c, facts, expr_le(c, extent, size)));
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

Box read_from_box(Schedule *s, const Buffer *whole, NestList readers, Name loop, Name name,
                  Scope scope) {
  Context *c = s->c;
  Box box = {whole, .facts = s->facts};
  if (loop) {
    Nest at = find_loop(s, loop);
    box.facts = stmt_facts_inside(c, at.facts, at.stmt, 0);
  }
  while (box.start.count < whole->shape.count) bound_axis(s, readers, loop, scope, &box);
  ExprList strides = strides_in_order(c, box.size, strides_order(c, whole->strides));
  box.tile = tile_buffer(
      s, (Buffer){name, whole->type, .scope = scope, .shape = box.size, .strides = strides});
  FOR_EACH (reader, readers)
    replace_stmt(s, reader.stmt,
                 stmts_transform_exprs(c, stmt_list(c, reader.stmt), into_box, &box));
  return box;
}
