// Spells a nest as an operator's definition would, which is what fusion and the rules look for. An
// update becomes `y = y + term`, and a term's test for the border becomes a padded operand.
//
//   y[i] = (y[i] + w[r] * x[i + r - 1]       x_padded[p] = x[p - 1] if 1 <= p <= n else 0.0
//           if 0 <= i + r - 1 < n       ->   y[i] = y[i] + x_padded[i + r] * w[r]
//           else y[i])
#include "text/script/blocks.h"

// What `y = y + term` adds, or takes the maximum with, and so on. No term, no such form.
typedef struct Update {
  ExprKind combiner;
  const Expr *term;
} Update;

static const Expr *negated(Context *c, const Expr *e) {
  if (e->kind == EXPR_MUL) return expr_mul(c, negated(c, e->left), e->right);
  return expr_unary(c, EXPR_NEG, e);
}

// `x if best < x else best` is a maximum that passes over NaN.
static Update as_extreme(Context *c, const Expr *e, const Expr *old) {
  const Expr *test = e->condition, *x = e->then;
  if ((test->kind != EXPR_LT && test->kind != EXPR_LE) || e->otherwise != old ||
      expr_uses(c, x, old))
    return (Update){0};
  bool greater = test->left == old && test->right == x;
  if (!greater && !(test->left == x && test->right == old)) return (Update){0};
  ExprKind combiner = greater ? EXPR_MAX : EXPR_MIN;
  if (dtype_is_float(x->type))
    x = expr_ternary(c, EXPR_SELECT, expr_eq(c, x, x), x, combiner_identity(c, combiner, x->type));
  return (Update){combiner, x};
}

static Update as_update(Context *c, const Expr *e, const Expr *old) {
  Update none = {0};
  if (e->kind == EXPR_CONDITIONAL) {
    if (expr_uses(c, e->condition, old)) return as_extreme(c, e, old);
    Update a = as_update(c, e->then, old), b = as_update(c, e->otherwise, old);
    if (a.term && e->otherwise == old)
      b = (Update){a.combiner, combiner_identity(c, a.combiner, e->type)};
    if (b.term && e->then == old)
      a = (Update){b.combiner, combiner_identity(c, b.combiner, e->type)};
    if (!a.term || !b.term || a.combiner != b.combiner) return none;
    return (Update){a.combiner, expr_ternary(c, EXPR_CONDITIONAL, e->condition, a.term, b.term)};
  }
  ExprKind kind = e->kind == EXPR_SUB ? EXPR_ADD : e->kind;
  if (kind != EXPR_ADD && kind != EXPR_MIN && kind != EXPR_MAX) return none;
  const Expr *so_far = e->left, *term = e->kind == EXPR_SUB ? negated(c, e->right) : e->right;
  if (expr_uses(c, term, old)) {
    so_far = term;
    term = e->left;
  }
  if (expr_uses(c, term, old)) return none;
  if (so_far == old) return (Update){kind, term};
  Update inner = as_update(c, so_far, old);
  if (!inner.term || inner.combiner != kind) return none;
  return (Update){kind, expr_binary(c, kind, inner.term, term)};
}

typedef struct Restater {
  Former *f;
  const Nest *nest;
  const Facts *facts;
  ExprList variables;
  const Expr *fill; // the term that changes nothing
  NestList before;
  BufferList *staged;
} Restater;

// A value that counts only where a condition holds.
typedef struct Guarded {
  const Expr *value, *condition;
} Guarded;

static Guarded without_guards(const Restater *r, const Expr *e) {
  Context *c = r->f->c;
  Guarded g = {e, expr_bool(c, true)};
  while ((e = g.value)->kind == EXPR_CONDITIONAL && expr_is_pure(e->condition) &&
         (e->then == r->fill || e->otherwise == r->fill)) {
    bool inverted = e->then == r->fill;
    const Expr *test = inverted ? expr_unary(c, EXPR_NOT, e->condition) : e->condition;
    g = (Guarded){inverted ? e->otherwise : e->then, expr_and(c, g.condition, test)};
  }
  return g;
}

static const Expr *uncast(const Expr *e) {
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

// Computes the value for every element of its operand first, and returns the load of that; or NULL.
static const Expr *stage(Restater *r, Guarded g) {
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
  PUSH(c, r->before, nest);
  PUSH(c, *r->staged, buffer);
  const Expr *staged = expr_load(c, buffer, at);
  return widens ? expr_replace(c, g.value, lead, staged) : staged;
}

static const Expr *padded(Restater *r, Guarded g) {
  return expr_is(g.condition, true) ? NULL : stage(r, g);
}

// The axes of the result that `own` follows and `other` does not: how many, and the last.
typedef struct OwnAxes {
  int count, last;
} OwnAxes;

static OwnAxes own_axes(const Restater *r, const Expr *own, const Expr *other) {
  Context *c = r->f->c;
  ExprList indices = nest_target(r->nest)->indices;
  OwnAxes axes = {0};
  FOR_RANGE (i, indices.count)
    FOR_EACH (variable, r->variables)
      if (expr_uses(c, indices.items[i], variable) && expr_uses(c, own, variable) &&
          !expr_uses(c, other, variable))
        axes = (OwnAxes){axes.count + 1, i};
  return axes;
}

// A contraction multiplies loads of two buffers, and the one with the columns comes second.
static const Expr *restate_product(Restater *r, const Expr *a, const Expr *b) {
  Context *c = r->f->c;
  OwnAxes of_a = own_axes(r, a, b), of_b = own_axes(r, b, a);
  if (of_a.count < of_b.count || (of_a.count == of_b.count && of_a.last > of_b.last))
    return restate_product(r, b, a);
  const Expr *factors[] = {a, b};
  FOR_RANGE (i, 2) {
    Guarded g = without_guards(r, factors[i]);
    const Expr *load = uncast(factors[i]), *other = uncast(factors[!i]), *staged = padded(r, g);
    bool shares =
        i && load->kind == EXPR_LOAD && other->kind == EXPR_LOAD && load->buffer == other->buffer;
    if (!staged && of_b.count && (load->kind != EXPR_LOAD || shares)) staged = stage(r, g);
    if (staged) factors[i] = staged;
  }
  return expr_mul(c, factors[0], factors[1]);
}

static const Expr *restate_term(Restater *r, Update update) {
  Context *c = r->f->c;
  Guarded g = without_guards(r, update.term);
  if (update.combiner == EXPR_ADD && g.value->kind == EXPR_MUL) {
    const Expr *factors[] = {g.value->left, g.value->right};
    if (expr_is(g.condition, true)) return restate_product(r, factors[0], factors[1]);
    FOR_RANGE (i, 2) {
      if (!expr_is_safe(c, r->facts, factors[!i])) continue;
      const Expr *staged = stage(r, (Guarded){factors[i], g.condition});
      if (staged) return restate_product(r, staged, factors[!i]);
    }
  }
  const Expr *staged = padded(r, g);
  return staged ? staged : update.term;
}

// A choice that depends on the data is made lane by lane, so both sides are best computed.
static const Expr *prefer_select(Context *c, const Expr *e, void *data) {
  const Restater *r = data;
  if (e->kind != EXPR_CONDITIONAL || !(e->condition->holds & HOLDS_LOAD) ||
      !expr_is_safe(c, r->facts, e->then) || !expr_is_safe(c, r->facts, e->otherwise))
    return e;
  return expr_ternary(c, EXPR_SELECT, e->condition, e->then, e->otherwise);
}

NestList restate_nest(Former *f, Nest nest, BufferList *staged) {
  Context *c = f->c;
  Restater r = {f, &nest, nest_facts(f, &nest), nest_variables(c, &nest), .staged = staged};
  const Expr *target = nest_target(&nest);
  if (nest.stores.count == 1 && nest_reduces(c, &nest) && target->type != DTYPE_BOOL &&
      target->type != DTYPE_INDEX) {
    Update update = as_update(c, nest.stores.items[0]->store.value, target);
    if (update.term) {
      r.fill = combiner_identity(c, update.combiner, target->type);
      const Expr *value = expr_binary(c, update.combiner, target, restate_term(&r, update));
      nest.stores = stmt_list(c, stmt_store(c, target, value));
    }
  }
  nest.stores = stmts_transform_exprs(c, nest.stores, prefer_select, &r);
  PUSH(c, r.before, nest);
  return r.before;
}
