#include "schedule/border.h"

#include "ir/spell.h"

static const Expr *into_padded(Context *c, const Expr *e, void *data) {
  const Border *border = data;
  if (e->kind != EXPR_LOAD || e->buffer != border->whole) return e;
  ExprList indices = LIST_COPY(c, e->indices);
  FOR_RANGE (i, indices.count)
    indices.items[i] = expr_sub(c, indices.items[i], border->low.items[i]);
  return expr_load(c, border->padded, indices);
}

// The extent of an axis, widened to all that the block reads of it without its tests.
static Range reach(Schedule *s, const Nest *nest, const Border *border, int axis) {
  Context *c = s->c;
  const Facts *facts = s->facts;
  ExprList variables = loop_variables(c, nest->loops), extents = loop_extents(c, nest->loops);
  FOR_EACH (own, nest->block->axes) {
    PUSH(c, variables, own.variable);
    PUSH(c, extents, own.extent);
  }
  const Expr *extent = border->whole->shape.items[axis];
  Range all = {expr_index(c, 0), expr_offset(c, extent, -1)};
  FOR_EACH (load, nest_reads(c, nest, border->whole)) {
    const Expr *index = load->indices.items[axis];
    if (prove(c, border->facts, expr_within(c, index, extent))) continue;
    Range range = range_over(c, facts, index, variables, extents);
    if (!expr_is_pure(index) || !range.low || !expr_is_pure(range.high))
      refuse(s, "it is not known how far `%s` reaches", spell_expr(c, load));
    if (!prove_nonnegative(c, border->facts, index)) all.low = expr_min(c, all.low, range.low);
    all.high = expr_max(c, all.high, range.high);
  }
  return (Range){simplify(c, facts, all.low), simplify(c, facts, all.high)};
}

void add_border(Schedule *s, const Nest *nest, Block *block, Border border, StmtList *before) {
  Context *c = s->c;
  ExprList shape = {0}, element = {0};
  FOR_RANGE (axis, border.whole->shape.count) {
    Range range = reach(s, nest, &border, axis);
    PUSH(c, border.low, range.low);
    PUSH(c, shape, expr_offset(c, expr_sub(c, range.high, range.low), 1));
  }
  Block copy = block_over(s, fresh_variable(s, "%s.padded", border.whole->name)->name, shape);
  border.padded = buffer_make(c, (Buffer){copy.name, border.whole->type, .shape = shape});
  const Facts *facts = s->facts;
  FOR_RANGE (i, shape.count) {
    PUSH(c, element, expr_add(c, copy.axes.items[i].variable, border.low.items[i]));
    facts = facts_loop(c, facts, copy.axes.items[i].variable, shape.items[i]);
  }
  const Expr *value = read_or(c, facts, expr_load(c, border.whole, element), border.filler);
  copy.body =
      stmt_list(c, stmt_store(c, expr_load(c, border.padded, block_variables(c, &copy)), value));
  PUSH(c, *before, stmt_allocate(c, border.padded, NULL));
  PUSH(c, *before, own_nest(s, copy));
  block->init = stmts_transform_exprs(c, block->init, into_padded, &border);
  block->body = stmts_transform_exprs(c, block->body, into_padded, &border);
}

static const Expr *drop_identity(Context *c, const Expr *e, void *data) {
  (void)data;
  if (e->kind != EXPR_ADD && e->kind != EXPR_MUL && e->kind != EXPR_MIN && e->kind != EXPR_MAX)
    return e->kind == EXPR_SUB && expr_is(e->right, 0) ? e->left : e;
  if (e->kind == EXPR_MUL && (expr_is(e->left, 0) || expr_is(e->right, 0)) &&
      expr_stays_finite(c, e))
    return expr_integer(c, e->type, 0);
  const Expr *identity = combiner_identity(c, e->kind, e->type);
  if (e->left == identity || (e->kind == EXPR_ADD && expr_is(e->left, 0))) return e->right;
  return e->right == identity || (e->kind == EXPR_ADD && expr_is(e->right, 0)) ? e->left : e;
}

const Expr *without_identities(Context *c, const Expr *e) {
  return expr_transform(c, e, drop_identity, NULL);
}

const Facts *facts_in(Schedule *s, const Nest *nest) {
  const Facts *facts = s->facts;
  FOR_EACH (loop, nest->loops) facts = stmt_facts_inside(s->c, facts, loop, 0);
  return block_facts(s->c, facts, nest->block);
}
