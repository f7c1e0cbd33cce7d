// The integer algebra is sound, and finds what schedules depend on.
//
// A random formula is built twice: by the constructors, and as a table of its values at every point
// of a small space, by plain C. TENON_TEST_SEEDS sets how many spaces are drawn.
#include <stdlib.h>

#include "base/integer.h"
#include "base/system.h"
#include "ir/walk.h"
#include "support/test.h"

enum { DEFAULT_SEEDS = 600, FORMULAS = 6 };

// Two sizes, of which `d` is positive, and two loops.
enum { N, D, I, J, VARIABLES };
static const char *const names[VARIABLES] = {"n", "d", "i", "j"};

typedef struct Point {
  int64_t at[VARIABLES], lane;
} Point;

typedef struct Space {
  Context *c;
  Random random;
  const Expr *variables[VARIABLES], *extents[VARIABLES];
  const Facts *facts;
  LIST(Point) points;
  const char *text;
} Space;

typedef struct Formula {
  const Expr *e;
  int64_t *values; // at each point
  const char *text;
} Formula;

static int64_t apply(ExprKind kind, int64_t a, int64_t b) {
  if (kind == EXPR_ADD) return a + b;
  if (kind == EXPR_SUB) return a - b;
  if (kind == EXPR_MUL) return a * b;
  if (kind == EXPR_FLOOR_DIV) return b ? integer_floor_div(a, b) : 0;
  if (kind == EXPR_FLOOR_MOD) return b ? integer_floor_mod(a, b) : 0;
  if (kind == EXPR_DIV) return b ? a / b : 0;
  if (kind == EXPR_REM) return b ? a % b : 0;
  if (kind == EXPR_BIT_AND) return a & b;
  if (kind == EXPR_BIT_OR) return a | b;
  if (kind == EXPR_BIT_XOR) return a ^ b;
  if (kind == EXPR_SHIFT_LEFT) return a * ((int64_t)1 << b);
  if (kind == EXPR_SHIFT_RIGHT) return integer_floor_div(a, (int64_t)1 << b);
  if (kind == EXPR_NEG) return -a;
  if (kind == EXPR_ABS) return a < 0 ? -a : a;
  if (kind == EXPR_NOT) return !a;
  if (kind == EXPR_LIKELY || kind == EXPR_CAST || kind == EXPR_SPLAT) return a;
  if (kind == EXPR_MIN) return integer_min(a, b);
  if (kind == EXPR_MAX) return integer_max(a, b);
  if (kind == EXPR_BROADCAST) return a == 1 ? b : a;
  if (kind == EXPR_LT) return a < b;
  if (kind == EXPR_LE) return a <= b;
  if (kind == EXPR_EQ) return a == b;
  if (kind == EXPR_NE) return a != b;
  if (kind == EXPR_AND) return a && b;
  if (kind == EXPR_OR) return a || b;
  fail_msg("unexpected `%s`", expr_info(kind)->spelling);
}

static int64_t evaluate(const Space *s, const Expr *e, Point point) {
  if (expr_is_constant(e)) return e->constant.integer;
  FOR_RANGE (v, VARIABLES)
    if (e == s->variables[v]) return point.at[v];
  int64_t first = evaluate(s, e->operands[0], point);
  if (expr_info(e->kind)->arity == 1) return apply(e->kind, first, 0);
  if (e->kind == EXPR_RAMP) return first + point.lane * evaluate(s, e->stride, point);
  if (e->kind == EXPR_SELECT || e->kind == EXPR_CONDITIONAL)
    return evaluate(s, first ? e->then : e->otherwise, point);
  return apply(e->kind, first, evaluate(s, e->right, point));
}

static int64_t draw(Space *s, int64_t low, int64_t high) {
  return random_between(&s->random, low, high);
}

static Formula leaf(Space *s, const Expr *e) {
  Formula f = {e, NEW_ARRAY(s->c, int64_t, s->points.count), spell_expr(s->c, e)};
  FOR_RANGE (p, s->points.count) f.values[p] = evaluate(s, e, s->points.items[p]);
  return f;
}

static Formula number(Space *s, int64_t value) { return leaf(s, expr_index(s->c, value)); }

// Models do their arithmetic on sizes in int64, which has rules of its own.
static const Expr *operate(Space *s, ExprKind kind, const Expr *a, const Expr *b) {
  if (a->type != DTYPE_INDEX || kind == EXPR_BROADCAST || random_between(&s->random, 0, 15))
    return expr_binary(s->c, kind, a, b);
  const Expr *e =
      expr_binary(s->c, kind, expr_cast(s->c, DTYPE_INT64, a), expr_cast(s->c, DTYPE_INT64, b));
  return e->type == DTYPE_BOOL ? e : expr_cast(s->c, DTYPE_INDEX, e);
}

static Formula combine(Space *s, ExprKind kind, Formula a, Formula b) {
  Formula f = {operate(s, kind, a.e, b.e), NEW_ARRAY(s->c, int64_t, s->points.count),
               format(s->c, "(%s %s %s)", a.text, expr_info(kind)->spelling, b.text)};
  FOR_RANGE (p, s->points.count) f.values[p] = apply(kind, a.values[p], b.values[p]);
  return f;
}

// A cast makes an index of a condition.
static Formula change(Space *s, ExprKind kind, Formula a) {
  Formula f = {kind == EXPR_CAST ? expr_cast(s->c, DTYPE_INDEX, a.e) : expr_unary(s->c, kind, a.e),
               NEW_ARRAY(s->c, int64_t, s->points.count),
               format(s->c, "%s(%s)", expr_info(kind)->spelling, a.text)};
  FOR_RANGE (p, s->points.count) f.values[p] = apply(kind, a.values[p], 0);
  return f;
}

static Formula choose(Space *s, Formula condition, Formula a, Formula b) {
  Formula f = {
      expr_ternary(s->c, draw(s, 0, 1) ? EXPR_SELECT : EXPR_CONDITIONAL, condition.e, a.e, b.e),
      NEW_ARRAY(s->c, int64_t, s->points.count),
      format(s->c, "select(%s, %s, %s)", condition.text, a.text, b.text)};
  FOR_RANGE (p, s->points.count) f.values[p] = condition.values[p] ? a.values[p] : b.values[p];
  return f;
}

static Formula draw_index(Space *s, int depth);
static Formula draw_condition(Space *s, int depth);

static Formula draw_divisor(Space *s) {
  static const int constants[] = {1, 2, 2, 3, 4, 4, 6, 8, -2, -3};
  if (draw(s, 0, 2)) return number(s, random_item(&s->random, constants));
  Formula scaled = combine(s, EXPR_MUL, leaf(s, s->variables[D]), number(s, draw(s, 1, 2)));
  return draw(s, 0, 2) ? scaled : combine(s, EXPR_ADD, scaled, leaf(s, s->variables[N]));
}

// Two sizes broadcast only if they are equal or one of them is 1.
static Formula draw_broadcast(Space *s, int depth) {
  Formula size = leaf(s, s->variables[draw(s, N, D)]);
  Formula other = choose(s, draw_condition(s, depth), size, number(s, 1));
  return draw(s, 0, 1) ? combine(s, EXPR_BROADCAST, size, other)
                       : combine(s, EXPR_BROADCAST, other, size);
}

// a * (x // d) + b * (x % d), as a fused loop's digits are.
static Formula draw_digits(Space *s, Formula x) {
  Formula d = draw_divisor(s), scale = draw(s, 0, 3) ? d : draw_divisor(s);
  Formula high = combine(s, EXPR_MUL, combine(s, EXPR_FLOOR_DIV, x, d), scale);
  return combine(s, EXPR_ADD, high, combine(s, EXPR_FLOOR_MOD, x, d));
}

// What scripts index with, and schedules seldom do.
static Formula draw_rarity(Space *s, int depth) {
  static const ExprKind kinds[] = {EXPR_DIV,     EXPR_REM,        EXPR_BIT_AND,     EXPR_BIT_OR,
                                   EXPR_BIT_XOR, EXPR_SHIFT_LEFT, EXPR_SHIFT_RIGHT, EXPR_NEG,
                                   EXPR_ABS,     EXPR_CAST};
  ExprKind kind = random_item(&s->random, kinds);
  if (kind == EXPR_CAST) return change(s, kind, draw_condition(s, depth - 1));
  Formula a = draw_index(s, depth - 1);
  if (expr_info(kind)->arity == 1) return change(s, kind, a);
  if (kind == EXPR_SHIFT_LEFT || kind == EXPR_SHIFT_RIGHT)
    return combine(s, kind, a, number(s, draw(s, 0, 3)));
  return combine(s, kind, a,
                 kind == EXPR_DIV || kind == EXPR_REM ? draw_divisor(s) : draw_index(s, 0));
}

static Formula draw_index(Space *s, int depth) {
  static const ExprKind kinds[] = {EXPR_ADD,       EXPR_ADD,       EXPR_ADD,       EXPR_SUB,
                                   EXPR_SUB,       EXPR_MUL,       EXPR_MUL,       EXPR_MUL,
                                   EXPR_FLOOR_DIV, EXPR_FLOOR_DIV, EXPR_FLOOR_MOD, EXPR_FLOOR_MOD,
                                   EXPR_MIN,       EXPR_MAX,       EXPR_SELECT,    EXPR_BROADCAST};
  if (depth <= 0 || !draw(s, 0, 7))
    return draw(s, 0, 3) ? leaf(s, s->variables[draw(s, N, J)]) : number(s, draw(s, -4, 8));
  if (!draw(s, 0, 7)) return draw_rarity(s, depth);
  ExprKind kind = random_item(&s->random, kinds);
  if (kind == EXPR_BROADCAST) return draw_broadcast(s, 0);
  Formula a = draw_index(s, depth - 1);
  if (kind == EXPR_FLOOR_DIV && !draw(s, 0, 3)) return draw_digits(s, a);
  if (kind == EXPR_FLOOR_DIV || kind == EXPR_FLOOR_MOD) return combine(s, kind, a, draw_divisor(s));
  if (kind == EXPR_MUL)
    return combine(s, kind, a, draw(s, 0, 2) ? draw_divisor(s) : draw_index(s, 0));
  Formula b = draw_index(s, depth - 1);
  return kind == EXPR_SELECT ? choose(s, draw_condition(s, depth - 2), a, b)
                             : combine(s, kind, a, b);
}

static Formula draw_condition(Space *s, int depth) {
  static const ExprKind comparisons[] = {EXPR_LT, EXPR_LT, EXPR_LE, EXPR_LE, EXPR_EQ, EXPR_NE};
  if (depth > 0 && !draw(s, 0, 5))
    return change(s, draw(s, 0, 2) ? EXPR_NOT : EXPR_LIKELY, draw_condition(s, depth));
  bool joins = depth > 0 && !draw(s, 0, 3);
  ExprKind kind = !joins          ? random_item(&s->random, comparisons)
                  : draw(s, 0, 1) ? EXPR_AND
                                  : EXPR_OR;
  Formula a = joins ? draw_condition(s, depth - 1) : draw_index(s, depth);
  return combine(s, kind, a, joins ? draw_condition(s, depth - 1) : draw_index(s, depth));
}

static void add_loop(Space *s, int v, const char *extent) {
  s->extents[v] = test_expr(s->c, extent, "n, d, i");
  s->facts = facts_loop(s->c, s->facts, s->variables[v], s->extents[v]);
  s->text = format(s->c, "%s, %s < %s", s->text, names[v], extent);
  __typeof__(s->points) outer = s->points;
  s->points = SLICE(outer, 0, 0);
  FOR_EACH (point, outer)
    for (; point.at[v] < evaluate(s, s->extents[v], point); point.at[v]++)
      PUSH(s->c, s->points, point);
}

// Half of the spaces do not tell the facts how large the sizes get.
static void add_sizes(Space *s) {
  Context *c = s->c;
  int64_t low = draw(s, 0, 2), high = low + draw(s, 0, 6), most = draw(s, 1, 4);
  bool bounded = draw(s, 0, 1);
  s->facts = facts_range(c, NULL, s->variables[N], expr_index(c, low),
                         bounded ? expr_index(c, high) : NULL);
  s->facts = facts_range(c, s->facts, s->variables[D], expr_index(c, 1),
                         bounded ? expr_index(c, most) : NULL);
  s->text = format(c, "n in %d..%d, d in 1..%d%s", (int)low, (int)high, (int)most,
                   bounded ? "" : " and up");
  for (int64_t n = low; n <= high; n++)
    for (int64_t d = 1; d <= most; d++) PUSH(c, s->points, (Point){.at = {n, d}});
}

static void assume(Space *s, Formula condition) {
  s->facts = facts_assume(s->c, s->facts, condition.e);
  s->text = format(s->c, "%s, %s", s->text, condition.text);
  int kept = 0;
  FOR_RANGE (p, s->points.count)
    if (condition.values[p]) s->points.items[kept++] = s->points.items[p];
  s->points = SLICE(s->points, 0, kept);
}

static void expect(const Space *s, bool holds, const char *who, Formula f, int p) {
  const int64_t *at = s->points.items[p].at;
  if (!holds)
    fail_msg("%s is wrong about %s, built as %s\nwhere %s\nat n=%d d=%d i=%d j=%d, where it is %d",
             who, f.text, spell_expr(s->c, f.e), s->text, (int)at[N], (int)at[D], (int)at[I],
             (int)at[J], (int)f.values[p]);
}

static void check_values(const Space *s, Formula f) {
  const Expr *simple = simplify(s->c, s->facts, f.e);
  FOR_RANGE (p, s->points.count) {
    expect(s, evaluate(s, f.e, s->points.items[p]) == f.values[p], "a constructor", f, p);
    expect(s, evaluate(s, simple, s->points.items[p]) == f.values[p], "simplify", f, p);
  }
}

// Returns whether it was proved.
static bool check_condition(const Space *s, Formula f) {
  check_values(s, f);
  bool proved = prove(s->c, s->facts, f.e);
  FOR_RANGE (p, s->points.count) expect(s, !proved || f.values[p], "prove", f, p);
  return proved && s->points.count && !expr_is_constant(f.e);
}

static void check_bounds(Space *s, Formula f) {
  Interval known = facts_interval(s->c, s->facts, f.e), seen = {INT64_MAX, INT64_MIN};
  FOR_RANGE (p, s->points.count) {
    expect(s, known.low <= f.values[p] && f.values[p] <= known.high, "facts_interval", f, p);
    seen = (Interval){integer_min(seen.low, f.values[p]), integer_max(seen.high, f.values[p])};
  }
  // A claim that is false by the least amount is the likeliest to be proved by mistake.
  if (!s->points.count) return;
  check_condition(s, combine(s, EXPR_LT, number(s, seen.low), f));
  check_condition(s, combine(s, EXPR_LT, f, number(s, seen.high)));
}

// Arithmetic on ramps and splats is that of their lanes, and so are its bounds.
static void check_lanes(Space *s, Formula f) {
  enum { LANES = 4 };
  static const ExprKind kinds[] = {EXPR_ADD, EXPR_SUB, EXPR_MUL, EXPR_MIN, EXPR_FLOOR_DIV};
  ExprKind kind = random_item(&s->random, kinds);
  const Expr *sides[2];
  FOR_RANGE (i, 2) {
    const Expr *base = i ? draw_index(s, 1).e : f.e;
    const Expr *stride = draw(s, 0, 2) ? draw_index(s, 0).e : expr_index(s->c, 0);
    sides[i] = expr_ramp(s->c, base, stride, LANES);
  }
  if (kind == EXPR_FLOOR_DIV) sides[1] = expr_splat(s->c, draw_divisor(s).e, LANES);
  const Expr *e = simplify(s->c, s->facts, expr_binary(s->c, kind, sides[0], sides[1]));
  Formula lane = {e, NEW_ARRAY(s->c, int64_t, s->points.count),
                  format(s->c, "%s %s %s", spell_expr(s->c, sides[0]), expr_info(kind)->spelling,
                         spell_expr(s->c, sides[1]))};
  Interval known = facts_interval(s->c, s->facts, e);
  FOR_RANGE (p, s->points.count)
    for (Point at = s->points.items[p]; at.lane < LANES; at.lane++) {
      int64_t value = apply(kind, evaluate(s, sides[0], at), evaluate(s, sides[1], at));
      lane.values[p] = value;
      expect(s, evaluate(s, e, at) == value, "simplify", lane, p);
      expect(s, known.low <= value && value <= known.high, "facts_interval", lane, p);
    }
}

// Returns whether there was a range.
static bool check_range(const Space *s, const Facts *outside, int first, Formula f) {
  ExprList variables = {(const Expr **)s->variables + first, VARIABLES - first, NULL};
  ExprList extents = {(const Expr **)s->extents + first, VARIABLES - first, NULL};
  Range range = range_over(s->c, outside, f.e, variables, extents);
  if (!range.low) return false;
  assert_false(expr_uses_any(s->c, range.low, variables));
  assert_false(expr_uses_any(s->c, range.high, variables));
  FOR_RANGE (p, s->points.count) {
    expect(s, evaluate(s, range.low, s->points.items[p]) <= f.values[p], "range_over", f, p);
    expect(s, evaluate(s, range.high, s->points.items[p]) >= f.values[p], "range_over", f, p);
  }
  return true;
}

typedef struct Tally {
  int seed, proofs, ranges;
} Tally;

static void check_space(Context *c, void *data) {
  static const char *const outer[] = {"n", "(n + 3) // 4", "n * d", "5", "1", "(n + d - 1) // d"};
  static const char *const inner[] = {"4", "d", "2", "min(n - i * 4, 4)", "i + 1", "n - i"};
  Tally *tally = data;
  Space space = {c, .random = {(uint64_t)tally->seed}}, *s = &space;
  FOR_RANGE (v, VARIABLES) s->variables[v] = expr_index_variable(c, names[v]);
  add_sizes(s);
  const Facts *outside_i = s->facts;
  add_loop(s, I, random_item(&s->random, outer));
  const Facts *outside_j = s->facts;
  add_loop(s, J, random_item(&s->random, inner));
  for (int64_t left = draw(s, 0, 2); left > 0; left--) assume(s, draw_condition(s, 2));
  FOR_RANGE (round, FORMULAS) {
    Formula index = draw_index(s, (int)draw(s, 1, 4));
    check_values(s, index);
    check_bounds(s, index);
    check_lanes(s, index);
    tally->ranges += check_range(s, outside_i, I, index) + check_range(s, outside_j, J, index);
    tally->proofs += check_condition(s, draw_condition(s, (int)draw(s, 1, 3)));
  }
}

static void random_formulas_keep_their_values(void **state) {
  (void)state;
  const char *setting = system_variable("TENON_TEST_SEEDS");
  int seeds = setting ? (int)strtol(setting, NULL, 10) : DEFAULT_SEEDS;
  Tally tally = {0};
  for (; tally.seed < seeds; tally.seed++) test_with_data(check_space, &tally);
  // Answering "unknown" is always sound, and must not pass.
  assert_true(tally.proofs >= seeds / 4 && tally.ranges >= seeds * FORMULAS);
}

// The loops `i` and `j` run below these extents; `n` and `m` are sizes.
static const struct {
  const char *i, *j, *formula, *simplest;
} findings[] = {
    // Digits of a fused loop.
    {"n * 8", "1", "i // 8 * 8 + i % 8", "i"},
    {"n * m", "1", "i // m * m + i % m", "i"},
    {"n * 15", "1", "i // 15 * 30 + i // 5 % 3 * 10 + i % 5 * 2", "i * 2"},
    {"n * m * 3", "1", "i // (m * 3) * m * 3 + i // 3 % m * 3 + i % 3", "i"},
    {"n * m", "1", "i // m < n and i % m < m", "True"},
    // Digits of a split one.
    {"n", "8", "(i * 8 + j) // 8", "i"},
    {"n", "8", "(i * 8 + j) % 8", "j"},
    {"n", "m", "(i * m + j) // m", "i"},
    {"n", "m", "(i * m + j) % m", "j"},
    {"n", "16", "(i * 16 + j) // 64", "i // 4"},
    {"n", "m", "i * m + j < n * m", "True"},
    {"n", "1", "i // 4 // 2", "i // 8"},
    {"n", "1", "i % 8 % 4", "i % 4"},
    // Tiles.
    {"(n + 5) // 6", "6", "i * 6 < n", "True"},
    {"(n + 5) // 6", "6", "i * 6 + j < n", "i * 6 + j < n"},
    {"n // 6", "6", "i * 6 + j < n", "True"},
    {"n // 6", "1", "min(n - i * 6, 6)", "6"},
    {"(n + 5) // 6", "min(n - i * 6, 6)", "i * 6 + j < n and j < 6", "True"},
    {"(n + 5) // 6", "6", "min(i * 6, n - 6) + j < n", "True"},
    {"1", "1", "n <= (n + 7) // 8 * 8", "True"},
    // One for each remaining rule, which no test of soundness would miss if it were gone.
    {"n", "16", "(i * 16 + j) % 64", "i % 4 * 16 + j"},
    {"n", "1", "i // (m + 1) // 3", "i // (m * 3 + 3)"},
    {"n", "4", "(j + 8) // 4", "2"},
    {"n", "1", "(i - n) // n", "-1"},
    {"n", "1", "(i - n) % n", "i"},
    {"n", "1", "abs(i)", "i"},
    {"n", "1", "broadcast(n + 2, m)", "n + 2"},
    {"n", "1", "broadcast(m, n + 2)", "n + 2"},
    {"1", "1", "broadcast(n + i, n)", "n"},
    {"n", "1", "min(n - m, 9223372036854775807)", "n - m"},
    {"n", "1", "max(n - m, -9223372036854775808)", "n - m"},
    {"n", "1", "i < m and i <= m", "i < m"},
    {"n", "1", "i < m or m <= i", "True"},
    {"n", "1", "select(i < m, min(i, m), 0)", "select(i < m, i, 0)"},
    {"n", "4", "not (n <= i or 4 <= j)", "True"},
    {"n", "1", "div(i, 4) <= i and rem(i, 4) < 4", "True"},
    // Windows and shapes.
    {"(n + 1) // 2", "3", "i * 2 + j < n + 2", "True"},
    {"n", "3", "i + j < 0", "False"},
    {"n", "1", "max(min(i, n - 1), 0)", "i"},
    {"n", "1", "i + n if i < 0 else i", "i"},
    {"1", "1", "n * m * 12 // (m * 4)", "n * 3"},
    {"1", "1", "broadcast(broadcast(n, m), broadcast(1, n))", "broadcast(m, n)"},
};

TEST(finds_what_schedules_depend_on) {
  const char *variables = "n, m, i, j";
  FOR_RANGE (row, COUNT_OF(findings)) {
    const Facts *facts = facts_range(c, NULL, expr_index_variable(c, "n"), expr_index(c, 0), NULL);
    facts = facts_range(c, facts, expr_index_variable(c, "m"), expr_index(c, 0), NULL);
    facts =
        facts_loop(c, facts, expr_index_variable(c, "i"), test_expr(c, findings[row].i, "n, m"));
    facts =
        facts_loop(c, facts, expr_index_variable(c, "j"), test_expr(c, findings[row].j, variables));
    const Expr *found = simplify(c, facts, test_expr(c, findings[row].formula, variables));
    if (found != test_expr(c, findings[row].simplest, variables))
      fail_msg("%s gives %s", findings[row].formula, spell_expr(c, found));
  }
}

TEST(bounds_a_tile_of_windows) {
  ExprList loops = LIST_OF(c, ExprList, expr_index_variable(c, "i"), expr_index_variable(c, "r"));
  Range range = range_over(c, NULL, test_expr(c, "(o * 6 + i) * 2 - r", "o, i, r"), loops,
                           LIST_OF(c, ExprList, expr_index(c, 6), expr_index_variable(c, "k")));
  assert_ptr_equal(range.low, test_expr(c, "o * 12 - k + 1", "o, k"));
  assert_ptr_equal(range.high, test_expr(c, "o * 12 + 10", "o"));
}

TEST(bounds_of_data_hold_for_every_value) {
  static const struct {
    const char *formula;
    Interval expected;
  } cases[] = {
      {"x & 15", {0, 15}},           {"x >> 4", {-8, 7}},
      {"x % 10 * 3 + 1", {1, 28}},   {"min(max(x, 2), 9)", {2, 9}},
      {"popcount(x)", {0, 8}},       {"int64(uint8(x)) // 16", {0, 15}},
      {"(x & 15) * 9", {-128, 127}}, {"uint8(x >> 4)", {0, 255}},
      {"x & -2", {-128, 127}},
  };
  const Expr *x = expr_variable(c, "x", DTYPE_INT8, 1);
  FOR_RANGE (i, COUNT_OF(cases)) {
    const Expr *e = expr_cast(c, DTYPE_INDEX, test_expr(c, cases[i].formula, "x: int8"));
    Interval known = facts_interval(c, NULL, e);
    assert_memory_equal(&known, &cases[i].expected, sizeof known);
    FOR_RANGE (bits, 256) {
      int64_t value = expr_replace(c, e, x, expr_integer(c, DTYPE_INT8, bits))->constant.integer;
      assert_true(known.low <= value && value <= known.high);
    }
  }
}

int main(void) {
  return RUN_TESTS(cmocka_unit_test(random_formulas_keep_their_values),
                   cmocka_unit_test(finds_what_schedules_depend_on),
                   cmocka_unit_test(bounds_of_data_hold_for_every_value),
                   cmocka_unit_test(bounds_a_tile_of_windows));
}
