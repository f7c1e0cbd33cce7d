// Spells a nest as an operator's definition would, which is what fusion and the rules look for. An
// update becomes `y = y + term`, and a term's test for the border becomes a padded operand.
//
//   y[i] = (y[i] + w[r] * x[i + r - 1]       x_padded[p] = x[p - 1] if 1 <= p <= n else 0.0
//           if 0 <= i + r - 1 < n       ->   y[i] = y[i] + x_padded[i + r] * w[r]
//           else y[i])
#include "text/script/blocks.h"

// A sum of more products than this stays one reduction.
enum { MOST_PRODUCTS = 32 };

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

static const Expr *padded(Restater *r, Guarded g) {
  return expr_is(g.condition, true) ? NULL : stage_operand(r, g);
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
    if (!staged && of_b.count && (load->kind != EXPR_LOAD || shares)) staged = stage_operand(r, g);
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
      if (!expr_is_safe(c, r->facts, factors[!i]) || !expr_stays_finite(c, factors[!i])) continue;
      const Expr *staged = stage_operand(r, (Guarded){factors[i], g.condition});
      if (!staged) continue;
      // The border stays at every level, since a trace may name it.
      const Expr *product = restate_product(r, staged, factors[!i]);
      if (!c->keeps_border_tests || !dtype_is_float(product->type)) return product;
      return expr_ternary(c, EXPR_CONDITIONAL, g.condition, product, r->fill);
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

// The parts of a sum, each under its own guard, as unrolled `if`s around `+=` leave them.
static void add_summands(const Restater *r, const Expr *e, const Expr *guard, ExprList *summands) {
  Context *c = r->f->c;
  Guarded g = without_guards(r, e);
  guard = expr_and(c, guard, g.condition);
  e = g.value;
  if (e->kind == EXPR_CONDITIONAL && expr_is_pure(e->condition) && e->then->kind == EXPR_ADD &&
      e->then->left == e->otherwise) {
    add_summands(r, e->otherwise, guard, summands);
    add_summands(r, e->then->right, expr_and(c, guard, e->condition), summands);
  } else if (e->kind == EXPR_ADD && summands->count <= MOST_PRODUCTS) {
    add_summands(r, e->left, guard, summands);
    add_summands(r, e->right, guard, summands);
  } else {
    PUSH(c, *summands, expr_ternary(c, EXPR_CONDITIONAL, guard, e, r->fill));
  }
}

// A sum of contractions is done one contraction at a time.
static ExprList separate_terms(const Restater *r, Update update) {
  Context *c = r->f->c;
  ExprList summands = {0}, whole = LIST_OF(c, ExprList, update.term);
  if (update.combiner != EXPR_ADD) return whole;
  add_summands(r, update.term, expr_bool(c, true), &summands);
  FOR_EACH (summand, summands) {
    const Expr *e = without_guards(r, summand).value;
    if (e->kind != EXPR_MUL || !own_axes(r, e->left, e->right).count ||
        !own_axes(r, e->right, e->left).count)
      return whole;
  }
  return summands;
}

static void add_with_stores(Restater *r, StmtList stores) {
  Nest nest = *r->nest;
  nest.stores = stmts_transform_exprs(r->f->c, stores, prefer_select, r);
  PUSH(r->f->c, r->result, nest);
}

NestList restate_nest(Former *f, Nest nest, BufferList *staged) {
  Context *c = f->c;
  Restater r = {f, &nest, nest_facts(f, &nest), nest_variables(c, &nest), .staged = staged};
  const Expr *target = nest_target(&nest);
  Update update = {0};
  if (nest.stores.count == 1 && nest_reduces(c, &nest) && target->type != DTYPE_BOOL &&
      target->type != DTYPE_INDEX)
    update = as_update(c, nest.stores.items[0]->store.value, target);
  if (!update.term) {
    add_with_stores(&r, nest.stores);
    return r.result;
  }
  r.fill = combiner_identity(c, update.combiner, target->type);
  FOR_EACH (term, separate_terms(&r, update)) {
    const Expr *restated = restate_term(&r, (Update){update.combiner, term});
    const Expr *value = expr_binary(c, update.combiner, target, restated);
    add_with_stores(&r, stmt_list(c, stmt_store(c, target, value)));
  }
  return r.result;
}
