// Finds the term that each total takes from an element, and tests what is left for associativity.
#include "ir/combiner.h"

#include <math.h>

enum { TRIALS = 400 };

static ExprList placeholders(Context *c, const char *side, ExprList totals) {
  ExprList list = {0};
  FOR_EACH (total, totals)
    PUSH(c, list, expr_variable(c, format(c, "%s#%d", side, list.count), total->type, 1));
  return list;
}

ExprList combiner_apply(Context *c, const Combiner *combiner, ExprList left, ExprList right) {
  ExprList from = placeholders(c, "left", combiner->totals);
  APPEND(c, from, placeholders(c, "right", combiner->totals));
  APPEND(c, left, right);
  return exprs_substitute(c, combiner->updates, from, left);
}

static bool uses_one_of(Context *c, const Expr *e, ExprList nodes) {
  FOR_EACH (node, nodes)
    if (expr_uses(c, e, node)) return true;
  return false;
}

static bool chooses(const Expr *e) { return e->kind == EXPR_SELECT || e->kind == EXPR_CONDITIONAL; }

// The x of `t = t + x`, or of `t = select(..., x, t)`; or NULL.
static const Expr *direct_term(Context *c, const Stmt *store, ExprList totals) {
  const Expr *total = store->store.target, *value = store->store.value, *term = stmt_term(store);
  if (chooses(value) && (value->then == total || value->otherwise == total))
    term = value->then == total ? value->otherwise : value->then;
  // A term is evaluated for every element, even one that loses.
  if (term && value->kind == EXPR_CONDITIONAL && !expr_is_pure(term) &&
      !expr_uses(c, value->condition, term))
    return NULL;
  return term && !uses_one_of(c, term, totals) ? term : NULL;
}

// The update of `t = t*scale + weight*share`, where the weight may be missing, over `right` in the
// weight's place. NULL for any other form.
static const Expr *weigh(Context *c, const Stmt *store, ExprList totals, const Expr *right,
                         const Expr **weight) {
  const Expr *value = store->store.value;
  if (value->kind != EXPR_ADD) return NULL;
  bool keeps_left = expr_uses(c, value->left, store->store.target);
  const Expr *kept = value->operands[!keeps_left], *share = value->operands[keeps_left];
  *weight = expr_integer(c, value->type, 1);
  FOR_RANGE (side, share->kind == EXPR_MUL ? 2 : 0) {
    if (uses_one_of(c, share->operands[side], totals)) continue;
    *weight = share->operands[side];
    share = share->operands[!side];
    break;
  }
  return expr_add(c, kept, expr_mul(c, right, share));
}

// Other constants could hide a threshold that no trial reaches.
static bool is_closed(Context *c, const Expr *update, ExprList operands) {
  FOR_EACH (variable, expr_find(c, update, EXPR_VARIABLE))
    if (!CONTAINS(operands, variable)) return false;
  FOR_EACH (e, expr_find(c, update, EXPR_CONSTANT))
    if (!expr_is(e, 0) && !expr_is(e, 1) && !expr_is(e, -1) &&
        !(dtype_is_float(e->type) && isinf(e->constant.real)))
      return false;
  return expr_is_pure(update);
}

// Whether total number `i` is a float that is compared or chosen, rather than summed.
static bool is_key(const Combiner *f, int i) {
  return dtype_is_float(f->terms.items[i]->type) && f->updates.items[i]->kind != EXPR_ADD;
}

// Positions are never negative, and only what is compared gets to be infinite or NaN.
static ExprList sample(Context *c, const Combiner *combiner, uint64_t seed) {
  static const double values[] = {0, 1, 2, 3, -1, -2, 0.75, -INFINITY, NAN};
  ExprList list = {0};
  FOR_RANGE (i, combiner->terms.count) {
    const Expr *term = combiner->terms.items[i];
    bool is_position = (term->kind == EXPR_CAST ? term->value : term)->type == DTYPE_INDEX;
    uint64_t count = is_position ? 4 : is_key(combiner, i) ? 9 : 7;
    seed = hash_mix(seed, (uint64_t)i);
    PUSH(c, list, expr_number(c, term->type, values[(seed >> 24) % count]));
  }
  return list;
}

static bool are_close(const Expr *a, const Expr *b) {
  if (a == b) return true;
  if (!expr_is_constant(a) || !expr_is_constant(b) || !dtype_is_float(a->type)) return false;
  double x = a->constant.real, y = b->constant.real;
  return (isnan(x) && isnan(y)) || fabs(x - y) <= 1e-5 * (1 + fmin(fabs(x), fabs(y)));
}

static bool all_close(ExprList a, ExprList b) {
  FOR_RANGE (i, a.count)
    if (i >= b.count || !are_close(a.items[i], b.items[i])) return false;
  return true;
}

static const Expr *has_no_nan(Context *c, const Combiner *f, ExprList result) {
  ExprList tests = {0};
  FOR_RANGE (i, result.count)
    if (is_key(f, i)) PUSH(c, tests, expr_eq(c, result.items[i], result.items[i]));
  return expr_all(c, tests);
}

// If it `skips_nan`, an element with one must change nothing, and takes no further part.
static bool is_associative(Context *c, const Combiner *f, bool skips_nan) {
  for (uint64_t trial = 1; trial <= TRIALS; trial++) {
    ExprList x = sample(c, f, hash_mix(trial, 1)), y = sample(c, f, hash_mix(trial, 2));
    ExprList z = sample(c, f, hash_mix(trial, 3)), xy = combiner_apply(c, f, x, y);
    if (skips_nan && !expr_is(has_no_nan(c, f, y), true)) {
      if (!all_close(xy, x)) return false;
    } else if (!skips_nan || expr_is(has_no_nan(c, f, z), true)) {
      ExprList yz = combiner_apply(c, f, y, z);
      if (!all_close(combiner_apply(c, f, xy, z), combiner_apply(c, f, x, yz))) return false;
    }
  }
  return true;
}

static bool find_plain(Context *c, StmtList stores, Combiner *f) {
  ExprList left = placeholders(c, "left", f->totals), right = placeholders(c, "right", f->totals);
  Combiner plain = *f;
  plain.is_plain = true;
  FOR_RANGE (i, stores.count) {
    const Expr *term = stmt_term(stores.items[i]);
    if (!term || uses_one_of(c, term, f->totals)) return false;
    PUSH(c, plain.terms, term);
    PUSH(c, plain.updates,
         expr_binary(c, stores.items[i]->store.value->kind, left.items[i], right.items[i]));
  }
  *f = plain;
  return true;
}

bool combiner_find(Context *c, StmtList stores, Combiner *f) {
  *f = (Combiner){.totals = stmts_writes(c, stores), .counts = expr_bool(c, true)};
  if (f->totals.count != stores.count) return false;
  FOR_EACH (store, stores)
    if (store->store.target->kind != EXPR_LOAD || store->store.target->lanes > 1) return false;
  if (find_plain(c, stores, f)) return true;

  ExprList right = placeholders(c, "right", f->totals);
  ExprList from = f->totals, to = placeholders(c, "left", f->totals), operands = to;
  APPEND(c, operands, right);
  FOR_RANGE (i, stores.count) {
    const Expr *term = direct_term(c, stores.items[i], f->totals);
    const Expr *update = stores.items[i]->store.value;
    if (term) {
      if (expr_is_constant(term) || CONTAINS(from, term)) return false;
      PUSH(c, from, term);
      PUSH(c, to, right.items[i]);
    } else if (!(update = weigh(c, stores.items[i], f->totals, right.items[i], &term))) {
      return false;
    }
    PUSH(c, f->terms, term);
    PUSH(c, f->updates, update);
  }
  f->updates = exprs_substitute(c, f->updates, from, to);
  FOR_EACH (update, f->updates)
    if (!is_closed(c, update, operands)) return false;
  if (is_associative(c, f, false)) return true;
  f->counts = has_no_nan(c, f, f->terms);
  return is_associative(c, f, true);
}
