// Recording facts, and the bounds that follow from them.
#include "base/integer.h"
#include "ir/fact.h"
#include "ir/polynomial.h"
#include "ir/walk.h"

static const Interval unbounded = {INT64_MIN, INT64_MAX};

static const Facts *add_range(Context *c, const Facts *facts, const Expr *subject, const Expr *low,
                              const Expr *high) {
  Facts fact = {facts, FACT_RANGE, subject, low, high, unbounded, false};
  if (low) fact.interval.low = facts_interval(c, facts, low).low;
  if (high) fact.interval.high = facts_interval(c, facts, high).high;
  return CLONE(c, &fact);
}

const Facts *facts_range(Context *c, const Facts *facts, const Expr *variable, const Expr *low,
                         const Expr *high) {
  Facts *fact = (Facts *)add_range(c, facts, variable, low, high);
  fact->binds = true;
  return fact;
}

const Facts *facts_loop(Context *c, const Facts *facts, const Expr *variable, const Expr *extent) {
  const Expr *zero = expr_index(c, 0);
  if (extent->holds & HOLDS_LOAD) return facts_range(c, facts, variable, zero, NULL);
  if (!expr_is_constant(extent)) facts = facts_assume(c, facts, expr_lt(c, zero, extent));
  // Nothing is true or false inside an empty loop; one iteration keeps the facts consistent.
  if (expr_is_constant(extent) && extent->constant.integer < 1) extent = expr_index(c, 1);
  return facts_range(c, facts, variable, zero, expr_offset(c, extent, -1));
}

const Facts *facts_let(Context *c, const Facts *facts, const Expr *variable, const Expr *value) {
  if (variable->type != DTYPE_INDEX || variable->lanes != 1) return facts;
  if (!(value->holds & HOLDS_LOAD)) return facts_range(c, facts, variable, value, value);
  // Memory may change, so only the numbers carry over.
  Facts fact = {facts, FACT_RANGE, variable, NULL, NULL, facts_interval(c, facts, value), true};
  return CLONE(c, &fact);
}

static const Facts *assume_nonnegative(Context *c, const Facts *facts, const Expr *e);

// What `sign * product + rest >= 0` says about the parts of the product.
static const Facts *assume_parts(Context *c, const Facts *facts, int64_t sign, const Expr *product,
                                 const Expr *rest) {
  if (product->kind == (sign > 0 ? EXPR_MIN : EXPR_MAX)) {
    facts = assume_nonnegative(c, facts, expr_add(c, expr_scale(c, product->left, sign), rest));
    return assume_nonnegative(c, facts, expr_add(c, expr_scale(c, product->right, sign), rest));
  }
  if (product->kind == EXPR_FLOOR_DIV && facts_interval(c, facts, product->right).low > 0) {
    const Expr *d = product->right, *scaled = expr_mul(c, rest, d);
    if (sign < 0) scaled = expr_add(c, scaled, expr_offset(c, d, -1));
    return assume_nonnegative(c, facts, expr_add(c, expr_scale(c, product->left, sign), scaled));
  }
  if (product->kind == EXPR_MUL && sign > 0 && facts_interval(c, facts, rest).high < 0)
    FOR_EACH (atom, polynomial_atoms(c, product))
      if (facts_interval(c, facts, atom).low == 0)
        facts = assume_nonnegative(c, facts, expr_offset(c, atom, -1));
  return facts;
}

static const Facts *assume_nonnegative(Context *c, const Facts *facts, const Expr *e) {
  if (expr_is_constant(e) || facts_interval(c, facts, e).low >= 0) return facts;
  TermList terms = polynomial_terms(c, e);
  int64_t constant = polynomial_constant(e);
  if (terms.count - (constant != 0) > 1) {
    facts = CLONE(c, (&(Facts){facts, FACT_NONNEGATIVE, .subject = e}));
    FOR_EACH (term, terms)
      if (term.product && (term.coefficient == 1 || term.coefficient == -1))
        facts = assume_parts(c, facts, term.coefficient, term.product,
                             expr_sub(c, e, polynomial_term(c, term)));
    return facts;
  }
  Term term = terms.items[0];
  int64_t sign = term.coefficient > 0 ? 1 : -1;
  int64_t rest = integer_floor_div(constant, sign * term.coefficient);
  const Expr *bound = expr_index(c, -sign * rest);
  facts = add_range(c, facts, term.product, sign > 0 ? bound : NULL, sign > 0 ? NULL : bound);
  return assume_parts(c, facts, sign, term.product, expr_index(c, rest));
}

const Facts *facts_assume(Context *c, const Facts *facts, const Expr *condition) {
  if (expr_is_constant(condition) || condition->lanes != 1) return facts;
  if (expr_info(condition->kind)->flags & IS_HINT) return facts_assume(c, facts, condition->value);
  if (condition->kind == EXPR_AND)
    return facts_assume(c, facts_assume(c, facts, condition->left), condition->right);
  if (condition->kind == EXPR_NOT && condition->value->kind == EXPR_OR) {
    facts = facts_assume(c, facts, expr_unary(c, EXPR_NOT, condition->value->left));
    return facts_assume(c, facts, expr_unary(c, EXPR_NOT, condition->value->right));
  }
  if ((expr_info(condition->kind)->flags & IS_COMPARISON) && condition->left->type == DTYPE_INDEX) {
    const Expr *gap = expr_sub(c, condition->right, condition->left);
    if (condition->kind == EXPR_LT) return assume_nonnegative(c, facts, expr_offset(c, gap, -1));
    if (condition->kind == EXPR_EQ)
      return assume_nonnegative(c, assume_nonnegative(c, facts, gap), expr_scale(c, gap, -1));
    Interval known = facts_interval(c, facts, gap);
    if (known.low == 0) return assume_nonnegative(c, facts, expr_offset(c, gap, -1));
    if (known.high == 0)
      return assume_nonnegative(c, facts, expr_offset(c, expr_scale(c, gap, -1), -1));
  }
  return CLONE(c, (&(Facts){facts, FACT_TRUE, .subject = condition}));
}

static bool infinite(int64_t bound) { return bound == INT64_MIN || bound == INT64_MAX; }

static int64_t saturating_multiply(int64_t a, int64_t b) {
  int64_t product;
  if (!a || !b) return 0;
  if (!infinite(a) && !infinite(b) && !__builtin_mul_overflow(a, b, &product)) return product;
  return (a < 0) == (b < 0) ? INT64_MAX : INT64_MIN;
}

static int64_t add_bounds(int64_t a, int64_t b, int64_t unknown) {
  int64_t sum;
  return infinite(a) || infinite(b) || __builtin_add_overflow(a, b, &sum) ? unknown : sum;
}

static Interval interval_add(Interval a, Interval b) {
  return (Interval){add_bounds(a.low, b.low, INT64_MIN), add_bounds(a.high, b.high, INT64_MAX)};
}

static Interval interval_union(Interval a, Interval b) {
  return (Interval){integer_min(a.low, b.low), integer_max(a.high, b.high)};
}

static Interval interval_scale(Interval a, int64_t factor) {
  int64_t first = saturating_multiply(a.low, factor), last = saturating_multiply(a.high, factor);
  return (Interval){integer_min(first, last), integer_max(first, last)};
}

static Interval interval_divide(Interval x, Interval d) {
  if (d.low < 0) return unbounded;
  int64_t least = integer_max(d.low, 1), most = integer_max(d.high, 1);
  Interval quotient = x;
  if (!infinite(x.low)) quotient.low = integer_floor_div(x.low, x.low < 0 ? least : most);
  if (!infinite(x.high)) quotient.high = integer_floor_div(x.high, x.high < 0 ? most : least);
  return d.low ? quotient : interval_union(quotient, (Interval){0, 0});
}

static Interval interval_modulo(Interval x, Interval d) {
  if (d.low < 0) return unbounded;
  int64_t high = infinite(d.high) ? d.high : integer_max(d.high - 1, 0);
  return (Interval){0, x.low >= 0 ? integer_min(high, x.high) : high};
}

static Interval interval_of_type(DType from) {
  if (from == DTYPE_BOOL) return (Interval){0, 1};
  if (!dtype_is_integer(from) || dtype_bits(from) == 64) return unbounded;
  int64_t count = (int64_t)1 << dtype_bits(from);
  int64_t low = dtype_class(from) == CLASS_SIGNED ? -count / 2 : 0;
  return (Interval){low, low + count - 1};
}

static Interval interval_of_bits(ExprKind kind, Interval a, Interval b) {
  if (kind == EXPR_BIT_AND && (a.low >= 0 || b.low >= 0))
    return (Interval){
        0, integer_min(a.low >= 0 ? a.high : INT64_MAX, b.low >= 0 ? b.high : INT64_MAX)};
  bool is_short = b.low >= 0 && b.low <= b.high && b.high < 32;
  Interval scale = is_short ? (Interval){(int64_t)1 << b.low, (int64_t)1 << b.high} : unbounded;
  if (kind == EXPR_SHIFT_RIGHT)
    return is_short ? interval_divide(a, scale) : a.low >= 0 ? (Interval){0, a.high} : unbounded;
  if (a.low < 0 || b.low < 0) return unbounded;
  if (kind == EXPR_SHIFT_LEFT)
    return is_short ? (Interval){saturating_multiply(a.low, scale.low),
                                 saturating_multiply(a.high, scale.high)}
                    : (Interval){0, INT64_MAX};
  int64_t ones = 0;
  while (ones < integer_max(a.high, b.high)) ones = ones * 2 + 1;
  return (Interval){0, ones};
}

static Interval interval_of_binary(ExprKind kind, Interval a, Interval b) {
  if (kind == EXPR_ADD) return interval_add(a, b);
  if (kind == EXPR_SUB) return interval_add(a, interval_scale(b, -1));
  if (kind == EXPR_MUL) return interval_union(interval_scale(a, b.low), interval_scale(a, b.high));
  if (kind == EXPR_MIN) return (Interval){integer_min(a.low, b.low), integer_min(a.high, b.high)};
  if (kind == EXPR_MAX) return (Interval){integer_max(a.low, b.low), integer_max(a.high, b.high)};
  if (kind == EXPR_BROADCAST) return interval_union(a, b);
  if (kind >= EXPR_BIT_AND && kind <= EXPR_SHIFT_RIGHT) return interval_of_bits(kind, a, b);
  if (kind == EXPR_FLOOR_DIV || (kind == EXPR_DIV && a.low >= 0)) return interval_divide(a, b);
  if (kind == EXPR_FLOOR_MOD || (kind == EXPR_REM && a.low >= 0)) return interval_modulo(a, b);
  return unbounded;
}

enum { DATA_DEPTH = 4 };

// Data integers wrap, so the bounds of an operation count only if they lie within its type. This
// spares `table[x & 255]` a check.
static Interval interval_of_data(const Expr *e, int depth) {
  Interval all = interval_of_type(e->type), result = all;
  if (!dtype_is_integer(e->type) || e->type == DTYPE_UINT64 || !depth) return all;
  if (expr_is_constant(e)) return (Interval){e->constant.integer, e->constant.integer};
  if (e->kind == EXPR_POPCOUNT) result = (Interval){0, dtype_bits(e->type)};
  if (e->kind == EXPR_CAST) result = interval_of_data(e->value, depth - 1);
  if (expr_info(e->kind)->arity == 2 && expr_info(e->kind)->flags & IS_ARITHMETIC) {
    Interval left = interval_of_data(e->left, depth - 1);
    result = interval_of_binary(e->kind, left, interval_of_data(e->right, depth - 1));
  }
  bool may_wrap = infinite(result.low) || infinite(result.high);
  bool is_clamp = e->kind == EXPR_MIN || e->kind == EXPR_MAX;
  return (may_wrap && !is_clamp) || result.low < all.low || result.high > all.high ? all : result;
}

static Interval interval_by_kind(Context *c, const Facts *facts, const Expr *e) {
  if (e->kind == EXPR_WORKER) return (Interval){0, INT64_MAX};
  if (e->kind == EXPR_CAST) return interval_of_data(e->value, DATA_DEPTH);
  if (e->kind == EXPR_SPLAT) return facts_interval(c, facts, e->value);
  if (e->kind == EXPR_NEG) return interval_scale(facts_interval(c, facts, e->value), -1);
  if (e->kind == EXPR_ABS) return (Interval){0, INT64_MAX};
  if (e->kind == EXPR_RAMP) {
    Interval last = interval_scale(facts_interval(c, facts, e->stride), e->lanes - 1);
    return interval_add(facts_interval(c, facts, e->base), interval_union(last, (Interval){0, 0}));
  }
  if (choice_is_opaque(e))
    return interval_union(facts_interval(c, facts, e->then),
                          facts_interval(c, facts, e->otherwise));
  if (e->kind == EXPR_SELECT || e->kind == EXPR_CONDITIONAL || e->kind == EXPR_CHECKED) {
    const Facts *unless = facts_assume(c, facts, expr_unary(c, EXPR_NOT, e->condition));
    Interval otherwise = facts_interval(c, unless, e->otherwise);
    return interval_union(facts_interval(c, facts_assume(c, facts, e->condition), e->then),
                          otherwise);
  }
  if (expr_info(e->kind)->arity != 2 || e->kind == EXPR_PARTIAL) return unbounded;
  return interval_of_binary(e->kind, facts_interval(c, facts, e->left),
                            facts_interval(c, facts, e->right));
}

Interval facts_interval(Context *c, const Facts *facts, const Expr *index) {
  if (index->type != DTYPE_INDEX) return unbounded;
  if (expr_is_constant(index)) return (Interval){index->constant.integer, index->constant.integer};
  Interval result = interval_by_kind(c, facts, index);
  if (index->kind == EXPR_ADD || index->kind == EXPR_SUB) return result;
  for (const Facts *fact = facts; fact; fact = fact->previous) {
    if (fact->subject != index || fact->kind != FACT_RANGE) continue;
    result.low = integer_max(result.low, fact->interval.low);
    result.high = integer_min(result.high, fact->interval.high);
    if (fact->binds) break;
  }
  return result;
}
