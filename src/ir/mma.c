// Recognises a tensor core's nest. The thread's number and the sum's are spelled as their digits,
// and then each access must be linear in those, with the slopes of the instruction's layout.
#include "ir/mma.h"

#include "ir/polynomial.h"
#include "ir/spell.h"

// A row of a matrix is 16 bytes, and aligned to those.
enum { SIDE = 8 };

typedef enum Digit { ROW, LOWER_HALF, PAIR, IN_PAIR, TERM, DIGITS } Digit;

typedef struct Digits {
  const Expr *warp, *of[DIGITS];
  const Facts *facts;
  ExprList from, to;
} Digits;

const Instruction *mma_named(const char *name) {
  const Instruction *op = instruction_named(name);
  return op && op->kind == INSTRUCTION_MMA ? op : NULL;
}

static Digits digits_of(Context *c, const MmaNest *nest) {
  static const int extents[DIGITS] = {8, 2, 4, 2, MMA_TERMS};
  Digits d = {expr_index_variable(c, "@warp"), .facts = nest->facts};
  d.facts = facts_loop(c, d.facts, d.warp, expr_index(c, nest->threads / MMA_THREADS));
  FOR_RANGE (i, DIGITS) {
    d.of[i] = expr_index_variable(c, format(c, "@digit%d", i));
    d.facts = facts_loop(c, d.facts, d.of[i], expr_index(c, extents[i]));
  }
  const Expr *lane = expr_add(c, expr_scale(c, d.of[ROW], 4), d.of[PAIR]);
  d.from = LIST_OF(c, ExprList, nest->thread, nest->sum, nest->term);
  d.to = LIST_OF(c, ExprList, expr_add(c, expr_scale(c, d.warp, MMA_THREADS), lane),
                 expr_add(c, expr_scale(c, d.of[LOWER_HALF], 2), d.of[IN_PAIR]), d.of[TERM]);
  return d;
}

static const Expr *in_digits(Context *c, const Digits *d, const Expr *e) {
  return simplify(c, d->facts, expr_substitute(c, e, d->from, d->to));
}

bool is_same_in_warp(Context *c, const MmaNest *nest, const Expr *e) {
  if (!expr_is_pure(e)) return false;
  if (!expr_uses(c, e, nest->thread)) return true;
  const Expr *warp = expr_index_variable(c, "@warp"), *lane = expr_index_variable(c, "@lane");
  const Facts *facts = facts_loop(c, NULL, lane, expr_index(c, MMA_THREADS));
  if (e->kind == EXPR_AND || e->kind == EXPR_OR)
    return is_same_in_warp(c, nest, e->left) && is_same_in_warp(c, nest, e->right);
  if (e->kind == EXPR_LT || e->kind == EXPR_LE) { // as `thread < 64` is
    const Expr *excess = expr_offset(c, expr_sub(c, e->left, e->right), -(e->kind == EXPR_LE));
    e = expr_floor_div(c, excess, expr_index(c, MMA_THREADS));
  }
  e = expr_replace(c, e, nest->thread, expr_add(c, expr_scale(c, warp, MMA_THREADS), lane));
  return !expr_uses(c, simplify(c, facts, e), lane);
}

// An offset as a constant slope for each digit, and the rest in terms of the thread.
typedef struct Slopes {
  int64_t of[DIGITS];
  const Expr *base;
  bool is_aligned; // the base is a multiple of SIDE
} Slopes;

static bool find_slopes(Context *c, const MmaNest *nest, const Expr *load, Slopes *slopes) {
  Digits d = digits_of(c, nest);
  const Expr *rest = in_digits(c, &d, buffer_offset(c, load->buffer, load->indices)), *slope;
  FOR_RANGE (i, DIGITS) {
    if (!expr_is_pure(rest) || !polynomial_linear(c, rest, d.of[i], &slope, &rest) ||
        !expr_is_constant(slope))
      return false;
    slopes->of[i] = slope->constant.integer;
  }
  slopes->is_aligned =
      expr_is(simplify(c, d.facts, expr_floor_mod(c, rest, expr_index(c, SIDE))), 0);
  slopes->base =
      expr_replace(c, rest, d.warp, expr_floor_div(c, nest->thread, expr_index(c, MMA_THREADS)));
  return true;
}

// (thread // unit % count) * stride
static const Expr *lane_part(Context *c, const MmaNest *nest, int unit, int count, int64_t stride) {
  const Expr *units = expr_floor_div(c, nest->thread, expr_index(c, unit));
  return expr_scale(c, expr_floor_mod(c, units, expr_index(c, count)), stride);
}

// The rows' operand is four matrices, down and then across; the columns' is two.
static bool find_fragment(Context *c, const MmaNest *nest, const Expr *load, bool of_rows,
                          Fragment *fragment) {
  Slopes s;
  if (!find_slopes(c, nest, load, &s) || !s.is_aligned) return false;
  int64_t along = s.of[of_rows ? ROW : IN_PAIR], term = s.of[TERM];
  bool follows = of_rows ? s.of[LOWER_HALF] == SIDE * along && !s.of[PAIR] && !s.of[IN_PAIR]
                         : s.of[PAIR] == 2 * along && !s.of[ROW] && !s.of[LOWER_HALF];
  bool transposes = term != 1;
  int64_t pitch = transposes ? term : along;
  if (!follows || (transposes && along != 1) || pitch % SIDE) return false;
  const Expr *offset = expr_add(c, s.base, lane_part(c, nest, 1, SIDE, pitch));
  if (of_rows) offset = expr_add(c, offset, lane_part(c, nest, SIDE, 2, SIDE * along));
  offset = expr_add(c, offset, lane_part(c, nest, of_rows ? 2 * SIDE : SIDE, 2, SIDE * term));
  fragment->address = expr_address(c, load->buffer, offset);
  fragment->load =
      instruction_named(format(c, "ldmatrix_x%d%s", of_rows ? 4 : 2, transposes ? "_trans" : ""));
  return true;
}

static bool widens_load(const Expr *e, DType type) {
  return e->kind == EXPR_CAST && e->value->kind == EXPR_LOAD && e->value->type == type;
}

// The two loads of `y += float32(a) * float32(b)`, fused or not; none for any other store.
static ExprList find_factors(Context *c, const MmaNest *nest) {
  const Expr *value = nest->store->store.value;
  bool is_fused = value->kind == EXPR_FMA && value->addend == nest->store->store.target;
  const Expr *term = value->kind == EXPR_ADD ? stmt_term(nest->store) : NULL;
  const Expr *product = is_fused ? value : term && term->kind == EXPR_MUL ? term : NULL;
  if (!product || value->type != DTYPE_FLOAT32 || value->lanes > 1 ||
      !widens_load(product->left, nest->op->factors) ||
      !widens_load(product->right, nest->op->factors))
    return (ExprList){0};
  return LIST_OF(c, ExprList, product->left->value, product->right->value);
}

const char *mma_match(Context *c, const MmaNest *nest, Mma *mma) {
  ExprList factors = find_factors(c, nest);
  if (!factors.count)
    return format(c, "it does `y += float32(a) * float32(b)` for a and b of %s",
                  dtype_name(nest->op->factors));
  if (nest->threads % MMA_THREADS)
    return format(c, "it takes whole warps of %d threads, not %d", MMA_THREADS, (int)nest->threads);
  const Expr *target = nest->store->store.target, *slope;
  mma->sums = target->buffer;
  const Expr *offset = simplify(c, nest->facts, buffer_offset(c, mma->sums, target->indices));
  if (!polynomial_linear(c, offset, nest->sum, &slope, &mma->first) || !expr_is(slope, 1) ||
      expr_uses(c, offset, nest->term))
    return format(c, "a thread's %d sums must be neighbours, which cache_write makes them",
                  MMA_SUMS);
  FOR_RANGE (first, 2)
    if (find_fragment(c, nest, factors.items[first], true, &mma->a) &&
        find_fragment(c, nest, factors.items[1 - first], false, &mma->b))
      return NULL;
  return format(c,
                "a thread's sums are at rows `lane // 4 + sum // 2 * 8` and columns `lane %% 4 * 2 "
                "+ sum %% 2`, and each operand lies in aligned runs of %d; `%s` and `%s` do not",
                SIDE, spell_expr(c, factors.items[0]), spell_expr(c, factors.items[1]));
}
