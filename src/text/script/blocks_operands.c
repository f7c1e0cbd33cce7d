// Computes an operand of a reduction ahead of it, once for each element of the buffer that it comes
// from. Where the reduction tested for that buffer's ends, the result has a border instead.
#include "text/script/blocks.h"

const Expr *uncast(const Expr *e) {
  while (e->kind == EXPR_CAST) e = e->value;
  return e;
}

// The load whose element decides `e`: the others follow its indices, and nothing else moves.
static const Expr *deciding_load(const Restater *r, const Expr *e) {
  Context *c = r->f->c;
  ExprList loads = expr_find(c, e, EXPR_LOAD);
  const Expr *lead = NULL;
  FOR_EACH (load, loads)
    if (!lead || load->indices.count > lead->indices.count) lead = load;
  if (!lead || (e->holds & HOLDS_CHECK)) return NULL;
  FOR_EACH (load, loads) {
    FOR_RANGE (i, load->indices.count) {
      const Expr *index = load->indices.items[i];
      int at = INDEX_OF(lead->indices, index);
      if (!expr_is_pure(index)) return NULL;
      if (load == lead || !expr_uses_any(c, index, r->variables)) continue;
      if (at < 0 || lead->buffer->shape.items[at] != load->buffer->shape.items[i]) return NULL;
    }
    if (load != lead && !expr_is_safe(c, r->facts, load)) return NULL;
  }
  ExprList blanks = {0};
  FOR_EACH (load, loads) PUSH(c, blanks, expr_variable(c, "@", load->type, 1));
  return expr_uses_any(c, expr_substitute(c, e, loads, blanks), r->variables) ? NULL : lead;
}

// A number that is at least 0 and at least `excess`.
static const Expr *margin(const Restater *r, const Expr *excess) {
  Context *c = r->f->c;
  int64_t most = facts_interval(c, r->f->facts, excess).high;
  const Expr *bound = most == INT64_MAX ? excess : expr_index(c, most);
  return simplify(c, r->f->facts, expr_max(c, bound, expr_index(c, 0)));
}

// Finds how far the load strays on either side, if the guard says just that it must not.
static bool find_border(const Restater *r, const Expr *load, const Expr *guard, ExprList *before,
                        ExprList *after) {
  Context *c = r->f->c;
  const Facts *inside = r->facts;
  FOR_RANGE (i, load->indices.count) {
    const Expr *index = load->indices.items[i], *extent = load->buffer->shape.items[i];
    const Expr *within = expr_within(c, index, extent);
    Range range = {expr_index(c, 0), expr_offset(c, extent, -1)};
    if (!prove(c, r->facts, within))
      range = range_over(c, r->f->facts, index, r->variables, nest_extents(c, r->nest));
    if (!range.low) return false;
    PUSH(c, *before, margin(r, expr_scale(c, range.low, -1)));
    PUSH(c, *after, margin(r, expr_sub(c, expr_offset(c, range.high, 1), extent)));
    inside = facts_assume(c, inside, within);
  }
  return prove(c, inside, guard) && expr_is_safe(c, facts_assume(c, r->facts, guard), load);
}

const Expr *stage_operand(Restater *r, Guarded g) {
  Context *c = r->f->c;
  const Expr *lead = deciding_load(r, g.value);
  ExprList before = {0}, after = {0}, shape = {0}, at = {0}, source = {0}, inside = {0};
  if (!lead || !find_border(r, lead, g.condition, &before, &after)) return NULL;
  bool widens = uncast(g.value) == lead && expr_is(r->fill, 0); // that can wait until it is read
  const Expr *value = widens ? lead : g.value;
  FOR_RANGE (i, before.count) {
    const Expr *border = expr_add(c, before.items[i], after.items[i]);
    PUSH(c, shape, expr_add(c, lead->buffer->shape.items[i], border));
    PUSH(c, at, expr_add(c, lead->indices.items[i], before.items[i]));
  }
  const char *role = expr_is(g.condition, true) ? "operand" : "padded";
  Name name = namer_fresh(c, &r->f->names, format(c, "%s_%s", lead->buffer->name, role));
  const Buffer *buffer = buffer_make(c, (Buffer){name, value->type, .shape = shape});
  const Expr *element;
  Nest nest = nest_over(r->f, buffer, name, &element);
  FOR_RANGE (i, before.count) {
    PUSH(c, source, expr_sub(c, element->indices.items[i], before.items[i]));
    if (!expr_is(before.items[i], 0)) PUSH(c, inside, expr_le(c, expr_index(c, 0), LAST(source)));
    if (!expr_is(after.items[i], 0))
      PUSH(c, inside, expr_lt(c, LAST(source), lead->buffer->shape.items[i]));
  }
  ExprList loads = expr_find(c, value, EXPR_LOAD), moved = {0};
  FOR_EACH (load, loads) {
    ExprList indices = {0};
    FOR_EACH (index, load->indices) {
      bool moves = expr_uses_any(c, index, r->variables);
      PUSH(c, indices, moves ? expr_substitute(c, index, lead->indices, source) : index);
    }
    PUSH(c, moved, expr_load(c, load->buffer, load == lead ? source : indices));
  }
  value = expr_ternary(c, EXPR_CONDITIONAL, expr_all(c, inside),
                       expr_substitute(c, value, loads, moved), expr_cast(c, value->type, r->fill));
  nest.stores = stmt_list(c, stmt_store(c, element, value));
  PUSH(c, r->result, nest);
  PUSH(c, *r->staged, buffer);
  const Expr *staged = expr_load(c, buffer, at);
  return widens ? expr_replace(c, g.value, lead, staged) : staged;
}
