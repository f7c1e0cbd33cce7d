// Sizes and steps that the rules for GPUs share.
#include "base/integer.h"
#include "schedule/gpu/rules.h"

enum { USUAL_THREADS = 256, MODEST_SIZE = 4, MOST_LANES = 8, MOST_UNROLLED_ROUNDS = 32 };

int64_t gpu_block_threads(const Schedule *s) {
  return integer_min(USUAL_THREADS, s->target->gpu->max_threads);
}

int64_t gpu_busy_threads(const Schedule *s) {
  return (int64_t)s->target->gpu->processors * USUAL_THREADS;
}

int64_t modest_count(Schedule *s, NameList loops) {
  Context *c = s->c;
  const Expr *count = expr_index(c, 1);
  FOR_EACH (loop, loops) count = expr_mul(c, count, loop_extent(s, loop));
  FOR_EACH (size, s->kernel->sizes) {
    int64_t modest = integer_min(integer_max(MODEST_SIZE, size.low), size.high);
    count = expr_replace(c, count, size.variable, expr_index(c, modest));
  }
  return integer_max(expr_estimate(c, count), 1);
}

NameList loops_by_stride(Schedule *s, Name block, Name at, const Expr *lead, bool summed) {
  Context *c = s->c;
  Nest nest = schedule_nest(s, block);
  if (lead) lead = in_loop_terms(c, &nest, lead);
  NameList loops = {0}, sorted = {0};
  ExprList strides = {0};
  FOR_EACH (variable, loop_variables(c, loops_inside(s, &nest, at))) {
    if (block_reduces_over(c, nest.block, variable) != summed) continue;
    PUSH(c, loops, variable->name);
    PUSH(c, strides, expr_index(c, lead ? access_stride(c, lead, variable) : 0));
  }
  if (!loops.count) return loops;
  FOR_EACH (i, strides_order(c, strides)) PUSH(c, sorted, loops.items[i]);
  return sorted;
}

// Whether the loop decides between branches, as it does along a concatenation.
static bool is_tested(Context *c, const Nest *nest, const Expr *variable) {
  FOR_EACH (choice, stmts_find_exprs(c, block_stores(c, nest->block), EXPR_CONDITIONAL))
    FOR_EACH (term, expr_conjuncts(c, choice->condition))
      if (expr_is_pure(term) && expr_uses(c, in_loop_terms(c, nest, term), variable)) return true;
  return expr_uses(c, nest->block->predicate, variable);
}

int64_t whole_lanes(Schedule *s, Name block, Name loop) {
  Context *c = s->c;
  Nest nest = schedule_nest(s, block);
  const Expr *variable = expr_index_variable(c, loop);
  if (is_tested(c, &nest, variable)) return 1;
  int64_t lanes = integer_min(MOST_LANES, s->target->gpu->max_lanes);
  FOR_EACH (access, stmts_find_exprs(c, block_stores(c, nest.block), EXPR_LOAD)) {
    access = in_loop_terms(c, &nest, access);
    if (!expr_uses(c, access, variable)) continue;
    if (!access_is_contiguous(c, access, variable)) return 1;
    lanes = integer_min(lanes, target_lanes(s->target, dtype_bytes(access->type)));
  }
  const Expr *extent = loop_extent(s, loop);
  while (!expr_is(simplify(c, s->facts, expr_floor_mod(c, extent, expr_index(c, lanes))), 0))
    lanes /= 2;
  return lanes;
}

Choice fixed_choice(Context *c, int64_t value) {
  return (Choice){value, format(c, "%lld", (long long)value)};
}

Halves split_by_choice(Schedule *s, Name loop, Choice factor) {
  schedule_step(s, "split(%s, %s)", loop, factor.text);
  return (Halves){LAST(s->history.splits).outer, LAST(s->history.splits).inner};
}

void bind_loop(Schedule *s, Name loop, const char *axis) {
  schedule_step(s, "bind(%s, \"%s\")", loop, axis);
}

void team_deal(Schedule *s, Team team, NameList loops) {
  Context *c = s->c;
  if (!loops.count) return;
  reorder_loops(s, loops);
  Halves vectors = {LAST(loops), NULL};
  if (team.lanes > 1) vectors = split_evenly(s, LAST(loops), team.lanes);
  loops = LIST_COPY(c, loops);
  LAST(loops) = vectors.outer;
  Halves rounds = split_by_choice(s, fuse_loops(s, loops, "element"), team.threads);
  reorder_loops(s, LIST_OF(c, NameList, rounds.inner, rounds.outer));
  bind_loop(s, rounds.inner, team.axis);
  int64_t count = known_extent(loop_extent(s, rounds.outer));
  if (count > 1 && count <= MOST_UNROLLED_ROUNDS) schedule_step(s, "unroll(%s)", rounds.outer);
  if (vectors.inner) schedule_step(s, "vectorize(%s)", vectors.inner);
}
