// Looks for values of the variables that meet all the facts and make an index negative. A search
// for a proof that does not exist is long, and a few tries here usually spare it.
#include "base/integer.h"
#include "ir/fact.h"

enum { TRIES = 32, MOST_VARIABLES = 48 };
// Larger numbers could overflow in the next operation.
static const int64_t largest_value = INT32_MAX;

typedef struct Point {
  const Expr *variables[MOST_VARIABLES];
  int64_t values[MOST_VARIABLES];
  int count;
  uint32_t random;
  bool unknown; // something had no value
} Point;

static int64_t give_up(Point *point) {
  point->unknown = true;
  return 0;
}

static int64_t combine(Point *point, ExprKind kind, int64_t a, int64_t b) {
  if (kind == EXPR_ADD) return a + b;
  if (kind == EXPR_SUB) return a - b;
  if (kind == EXPR_MUL) return a * b;
  if (kind == EXPR_MIN) return integer_min(a, b);
  if (kind == EXPR_MAX) return integer_max(a, b);
  if (kind == EXPR_FLOOR_DIV && b > 0) return integer_floor_div(a, b);
  if (kind == EXPR_FLOOR_MOD && b > 0) return integer_floor_mod(a, b);
  if (kind == EXPR_LT) return a < b;
  if (kind == EXPR_EQ || kind == EXPR_NE) return (a == b) == (kind == EXPR_EQ);
  if (kind == EXPR_AND || kind == EXPR_OR) return kind == EXPR_AND ? a && b : a || b;
  return give_up(point);
}

// The prover knows nothing of floats, so to it what follows from one may be anything.
static bool is_of_floats(const Expr *e) {
  bool converts = e->kind == EXPR_CAST || expr_info(e->kind)->flags & IS_COMPARISON;
  return converts && expr_is_pure(e) && dtype_is_float(e->operands[0]->type);
}

static int64_t value_at(Point *point, const Expr *e) {
  for (int i = point->count - 1; e->kind == EXPR_VARIABLE && i >= 0; i--)
    if (point->variables[i] == e) return point->values[i];
  int64_t value;
  if (expr_is_constant(e)) {
    value = e->constant.integer;
  } else if (e->kind == EXPR_NEG) {
    value = -value_at(point, e->value);
  } else if (is_of_floats(e)) {
    value = ((point->random >> 16) + (uint32_t)e->size) % (e->type == DTYPE_BOOL ? 2 : 8);
  } else if (e->kind == EXPR_SELECT) {
    value = value_at(point, value_at(point, e->condition) ? e->then : e->otherwise);
  } else if (e->kind == EXPR_CAST && e->value->type == DTYPE_BOOL) {
    value = value_at(point, e->value);
  } else if (expr_info(e->kind)->arity == 2 &&
             (e->left->type == DTYPE_INDEX || e->left->type == DTYPE_BOOL)) {
    int64_t left = value_at(point, e->left);
    value = combine(point, e->kind, left, value_at(point, e->right));
  } else {
    value = give_up(point);
  }
  return -largest_value <= value && value <= largest_value ? value : give_up(point);
}

// Counterexamples lie at the ends of ranges and at small sizes.
static int64_t draw(Point *point, int64_t low, int64_t high) {
  point->random = point->random * 1664525 + 1013904223;
  uint32_t bits = point->random >> 16;
  // A number that the run reads may be far below 0, but the facts seldom hold there.
  if (low == -largest_value && high > 0) low = bits % 16 == 5 ? -2 : 1;
  if (bits % 4 == 0 && high < largest_value) return high;
  return low + (bits / 4) % integer_min(high - low + 1, bits % 4 == 1 ? 3 : 40);
}

static int64_t bound_at(Point *point, const Expr *bound, int64_t known) {
  if (bound && !expr_is_constant(bound)) return value_at(point, bound);
  return integer_max(-largest_value, integer_min(known, largest_value));
}

static void draw_variables(Point *point, const Facts *fact) {
  if (!fact) return;
  draw_variables(point, fact->previous);
  if (!fact->binds || point->unknown) return;
  int64_t low = bound_at(point, fact->low, fact->interval.low);
  int64_t high = bound_at(point, fact->high, fact->interval.high);
  if (low > high || point->count == MOST_VARIABLES) {
    give_up(point);
    return;
  }
  point->variables[point->count] = fact->subject;
  point->values[point->count++] = draw(point, low, high);
}

// The prover makes nothing of FACT_TRUE in arithmetic, so a point need not meet those.
static bool meets_facts(Point *point, const Facts *facts) {
  for (const Facts *fact = facts; fact; fact = fact->previous) {
    if (fact->binds || fact->kind == FACT_TRUE) continue;
    int64_t value = value_at(point, fact->subject);
    if (value < (fact->kind == FACT_RANGE ? fact->interval.low : 0)) return false;
    if (fact->kind == FACT_RANGE && value > fact->interval.high) return false;
  }
  return !point->unknown;
}

bool facts_allow_negative(const Facts *facts, const Expr *index) {
  Point point = {0};
  FOR_RANGE (i, TRIES) {
    point.count = 0;
    point.unknown = false;
    draw_variables(&point, facts);
    if (!point.unknown && value_at(&point, index) < 0 && meets_facts(&point, facts)) return true;
  }
  return false;
}
