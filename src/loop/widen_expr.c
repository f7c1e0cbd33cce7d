// The expressions of a loop, over vectors. Linear indices become ramps, and loads in the last
// lanes, which a guard may cut off, become partial.
#include "ir/polynomial.h"
#include "loop/conditions.h"
#include "loop/widener.h"
#include "text/text.h"

const Expr *widen_give_up(const Widener *w, const Expr *e) {
  *w->failed = true;
  return e->lanes > 1 ? e : expr_splat(w->c, e, w->lanes);
}

bool lanes_differ(const Widener *w, const Expr *e) {
  if (w->scalars.count)
    FOR_EACH (load, expr_find(w->c, e, EXPR_LOAD))
      if (CONTAINS(w->scalars, load->buffer)) return true;
  return expr_uses_any(w->c, e, w->varying);
}

const Buffer *widen_scalar(const Widener *w, const Buffer *scalar) {
  Buffer draft = *scalar;
  draft.lanes = w->lanes;
  return buffer_make(w->c, draft);
}

bool lanes_are_linear(const Widener *w, const Expr *index, const Expr **slope, const Expr **base) {
  return index->type == DTYPE_INDEX && polynomial_linear(w->c, index, w->variable, slope, base) &&
         !lanes_differ(w, *slope) && !lanes_differ(w, *base);
}

// A comparison of linear indices picks a run of lanes, which needs no vector of indices.
static const Expr *compare_by_lane(const Widener *w, const Expr *e) {
  Context *c = w->c;
  const Expr *slope, *base;
  if (!lanes_are_linear(w, expr_sub(c, e->left, e->right), &slope, &base)) return NULL;
  Bound bound = condition_bound(c, e, w->variable);
  const Expr *mask = NULL;
  if (bound.limit)
    mask = lanes_below(c, w->facts, bound.limit, w->lanes);
  else if (!condition_excess(c, e) && (expr_is(slope, 1) || expr_is(slope, -1)))
    mask = lane_at(c, w->facts, quote(c, "0 - _1*_2", base, slope), w->lanes);
  return !mask || bound.is_upper || e->kind == EXPR_EQ ? mask : expr_unary(c, EXPR_NOT, mask);
}

static bool is_in_range(Context *c, const Facts *facts, const Expr *load) {
  FOR_RANGE (i, load->indices.count)
    if (!prove(c, facts, expr_within(c, load->indices.items[i], load->buffer->shape.items[i])))
      return false;
  return true;
}

// Whether the lanes that would not have evaluated `e` may do so all the same.
static bool can_speculate(const Widener *w, const Expr *e, ExprList loaded_anyway) {
  if (e->holds & HOLDS_CHECK) return false;
  FOR_EACH (load, expr_find(w->c, e, EXPR_LOAD))
    if (!CONTAINS(loaded_anyway, load) && !is_in_range(w->c, w->facts, load)) return false;
  return true;
}

static const Expr *widen_conditional(const Widener *w, const Expr *e) {
  Context *c = w->c;
  if (!lanes_differ(w, e->condition))
    return expr_ternary(c, e->kind, e->condition, widen_expr(w, e->then),
                        widen_expr(w, e->otherwise));
  bool is_eager = !expr_find(c, e->condition, EXPR_CONDITIONAL).count;
  ExprList loaded = is_eager ? expr_find(c, e->condition, EXPR_LOAD) : (ExprList){0};
  if (!can_speculate(w, e->then, loaded) || !can_speculate(w, e->otherwise, loaded))
    return widen_give_up(w, e);
  return expr_ternary(c, EXPR_SELECT, widen_expr(w, e->condition), widen_expr(w, e->then),
                      widen_expr(w, e->otherwise));
}

// An inactive lane reads as 0, which must not reach a divisor.
static bool divides_by_lane(const Widener *w, const Expr *e) {
  bool divides = e->kind == EXPR_DIV || e->kind == EXPR_REM || e->kind == EXPR_FLOOR_DIV ||
                 e->kind == EXPR_FLOOR_MOD;
  return divides && !dtype_is_float(e->type) && lanes_differ(w, e->right);
}

static const Expr *in_active_lanes(const Widener *w, const Expr *load, const Expr *vector) {
  if (!w->active) return vector;
  // A register is cheaper to read whole, and the inactive lanes go nowhere.
  bool whole = load->buffer->scope == SCOPE_LOCAL && is_in_range(w->c, w->unguarded, load);
  return whole ? vector : expr_binary(w->c, EXPR_PARTIAL, vector, w->active);
}

// A broadcast that is decided at run time reads either neighbours or one element.
static const Expr *widen_load(const Widener *w, const Expr *load, const Expr *vector) {
  Context *c = w->c;
  const Expr *index = vector->indices.count == 1 ? vector->indices.items[0] : vector;
  if (index->kind != EXPR_RAMP || expr_is_constant(index->stride) ||
      !prove(c, w->facts, expr_within(c, index->stride, expr_index(c, 2))))
    return in_active_lanes(w, load, vector);
  const Expr *run = expr_ramp(c, index->base, expr_index(c, 1), w->lanes);
  const Expr *neighbours = in_active_lanes(w, load, expr_replace(c, vector, index, run));
  return expr_ternary(c, EXPR_CONDITIONAL, expr_eq(c, index->stride, expr_index(c, 1)), neighbours,
                      expr_replace(c, vector, index, index->base));
}

// Words that follow each other are one longer vector.
static const Expr *widen_words(const Widener *w, const Expr *e) {
  Context *c = w->c;
  const Expr *load = e->value, *slope, *base;
  if (load->kind != EXPR_LOAD || load->indices.count != 1) return widen_give_up(w, e);
  const Expr *run = load->indices.items[0];
  if (run->kind != EXPR_RAMP || !expr_is(run->stride, 1) ||
      !lanes_are_linear(w, run->base, &slope, &base) || !expr_is(slope, run->lanes))
    return widen_give_up(w, e);
  load = expr_replace(c, load, run, expr_ramp(c, base, run->stride, w->lanes * run->lanes));
  if (w->active) load = expr_binary(c, EXPR_PARTIAL, load, expr_scale(c, w->active, run->lanes));
  return expr_unary(c, EXPR_WORDS, load);
}

static const Expr *widen_varying(const Widener *w, const Expr *e) {
  Context *c = w->c;
  const Expr *slope, *base, *mask;
  if (lanes_are_linear(w, e, &slope, &base)) return expr_ramp(c, base, slope, w->lanes);
  if (e->lanes > 1 || e->kind == EXPR_CHECKED || (w->active && divides_by_lane(w, e)))
    return widen_give_up(w, e);
  if (e->kind == EXPR_VARIABLE) return expr_variable(c, e->name, e->type, w->lanes);
  if (e->kind == EXPR_LOAD && CONTAINS(w->scalars, e->buffer))
    return expr_load(c, widen_scalar(w, e->buffer), e->indices);
  if (e->kind == EXPR_CONDITIONAL) return widen_conditional(w, e);
  if (e->kind == EXPR_WORDS) return widen_words(w, e);
  bool compares = expr_info(e->kind)->flags & IS_COMPARISON && e->left->type == DTYPE_INDEX;
  if (compares && (mask = compare_by_lane(w, e))) return mask;
  if (e->kind != EXPR_LOAD && !(expr_info(e->kind)->flags & IS_ARITHMETIC))
    return widen_give_up(w, e);

  ExprList operands = {0};
  FOR_EACH (operand, expr_operands(e)) PUSH(c, operands, widen_expr(w, operand));
  if (*w->failed) return widen_give_up(w, e);
  const Expr *vector = expr_rebuild(c, e, operands);
  return e->kind == EXPR_LOAD ? widen_load(w, e, vector) : vector;
}

const Expr *widen_expr(const Widener *w, const Expr *e) {
  const Expr *vector = map_get(w->done, e);
  if (vector) return vector;
  if (e->lanes > 1)
    vector = widen_give_up(w, e);
  else
    vector = lanes_differ(w, e) ? widen_varying(w, e) : expr_splat(w->c, e, w->lanes);
  map_put(w->c, w->done, e, vector);
  return vector;
}
