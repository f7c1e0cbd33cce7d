// The primitive that takes an online softmax a run of scores at a time. Each run has a softmax of
// its own, in plain reductions, and the online one only combines the runs.
//
//   y[i, e] over k:                         y.peak[i, r] = max over k of s[i, 64*r + k]
//     score s[i, k], terms v[k, e], 1  ->   y.weights[i, r, k] = exp(s[i, 64*r + k] - y.peak[i, r])
//                                           y.sum[i, r, e] += y.weights[i, r, k] * v[64*r + k, e]
//                                           y.sum_2[i, r] += y.weights[i, r, k]
//                                           y[i, e] over r: score y.peak, terms y.sum, y.sum_2
#include <math.h>

#include "ir/online.h"
#include "schedule/primitives.h"

typedef struct Splitter {
  Schedule *s;
  const Block *block;
  Axis run, within;
  const Expr *position, *exists; // in the old loop
  StmtList made;
} Splitter;

typedef enum Within { WITHIN_STORED, WITHIN_REDUCED } Within;

// A block over the spatial axes that `value` uses, the runs, and the places within one.
static Block block_for(Splitter *p, const char *part, const Expr *value, Within within) {
  Context *c = p->s->c;
  Block block = {.name = fresh_variable(p->s, "%s.%s", p->block->name, part)->name};
  block.axes = LIST_OF(c, AxisList, p->run, p->within);
  LAST(block.axes).reduces = within == WITHIN_REDUCED;
  AxisList spatial = {0};
  FOR_EACH (axis, p->block->axes)
    if (!axis.reduces && expr_uses(c, value, axis.variable)) PUSH(c, spatial, axis);
  APPEND(c, spatial, block.axes);
  block.axes = spatial;
  return block;
}

// The element that the block stores. Its axes lie as `model` has them, or else in order.
static const Expr *target_for(Splitter *p, const Block *block, DType type, const Expr *model) {
  Context *c = p->s->c;
  ExprList shape = {0}, indices = {0}, steps = {0};
  FOR_EACH (axis, block->axes) {
    if (axis.reduces) continue;
    PUSH(c, shape, axis.extent);
    PUSH(c, indices, axis.variable);
    PUSH(c, steps, expr_index(c, model ? access_stride(c, model, axis.variable) : 0));
  }
  ExprList strides = strides_in_order(c, shape, strides_order(c, steps));
  Buffer buffer = {block->name, type, .shape = shape, .strides = strides};
  return expr_load(c, buffer_make(c, buffer), indices);
}

static const Expr *add_block(Splitter *p, Block block) {
  Context *c = p->s->c;
  const Stmt *nest = block_nest(c, block);
  stmts_reserve_names(c, stmt_list(c, nest), &p->s->names);
  APPEND(c, p->made,
         LIST_OF(c, StmtList, stmt_allocate(c, block_target(&block)->buffer, NULL), nest));
  return block_target(&block);
}

static const Expr *add_map(Splitter *p, const char *part, const Expr *value, const Expr *model) {
  Context *c = p->s->c;
  Block block = block_for(p, part, value, WITHIN_STORED);
  block.body = stmt_list(c, stmt_store(c, target_for(p, &block, value->type, model), value));
  return add_block(p, block);
}

static const Expr *add_reduction(Splitter *p, const char *part, ExprKind combiner,
                                 const Expr *first, const Expr *term) {
  Context *c = p->s->c;
  Block block = block_for(p, part, term, WITHIN_REDUCED);
  const Expr *target = target_for(p, &block, term->type, NULL);
  block.init = stmt_list(c, stmt_store(c, target, first));
  block.body = stmt_list(c, stmt_store(c, target, expr_binary(c, combiner, target, term)));
  return add_block(p, block);
}

// The value at a place in a run, or `filler` past the end of the last.
static const Expr *in_run(const Splitter *p, const Expr *value, double filler) {
  Context *c = p->s->c;
  value = expr_replace(c, value, p->within.variable, p->position);
  return expr_ternary(c, EXPR_CONDITIONAL, p->exists, value, expr_number(c, value->type, filler));
}

// A product has no test in its inner loop, so the last run's terms come from a padded copy.
static const Expr *padded_term(Splitter *p, const Expr *term) {
  Context *c = p->s->c;
  if (term->kind == EXPR_CAST) return expr_cast(c, term->type, padded_term(p, term->value));
  const Expr *model = expr_replace(c, term, p->within.variable, p->position);
  if (expr_is(p->exists, true)) return model;
  return add_map(p, "padded", in_run(p, term, 0), term->kind == EXPR_LOAD ? model : NULL);
}

static Splitter start(Schedule *s, const Block *block, Name loop, int64_t length) {
  Context *c = s->c;
  Splitter p = {s, block, .made = {0}};
  FOR_EACH (axis, block->axes) {
    if (!axis.reduces) continue;
    if (axis.binding->name != loop)
      refuse(s, "block `%s` must reduce along `%s` alone, but does along `%s`", block->name, loop,
             axis.binding->name);
    p.within = axis;
  }
  if (length < 1 || length > INT32_MAX)
    refuse(s, "a length is between 1 and %d, not %lld", INT32_MAX, (long long)length);
  const Expr *whole = p.within.extent, *size = expr_index(c, length);
  p.run = (Axis){fresh_variable(s, "run"), expr_ceil_div(c, whole, size), NULL, false};
  p.within.extent = size;
  p.position = expr_add(c, expr_mul(c, p.run.variable, size), p.within.variable);
  bool even = expr_is(simplify(c, s->facts, expr_floor_mod(c, whole, size)), 0);
  p.exists = even ? expr_bool(c, true) : expr_lt(c, p.position, whole);
  return p;
}

void primitive_split_online(Schedule *s, Name name, Name loop, int64_t length, bool narrow) {
  Context *c = s->c;
  Nest nest = schedule_nest(s, name);
  const Block *block = nest.loops.count ? block_of_nest(c, nest.loops.items[0]) : NULL;
  Online online;
  if (!block || !expr_is(block->predicate, true) || !block_is_online(c, block, &online))
    refuse(s, "block `%s` must be an online softmax, in loops that no step has changed", name);
  Splitter p = start(s, block, loop, length);
  DType type = online.peak->type;
  const Expr *score = in_run(&p, online.score, -INFINITY);
  online.score = add_reduction(&p, "peak", EXPR_MAX, online_floor(c, type), score);
  const Expr *weight = expr_unary(c, EXPR_EXP, expr_sub(c, score, online.score));
  FOR_EACH (term, online.terms)
    if (narrow && term->kind == EXPR_CAST && dtype_is_half(term->value->type))
      weight = expr_cast(c, term->value->type, weight);
  weight = expr_cast(c, type, add_map(&p, "weights", weight, NULL));
  FOR_RANGE (i, online.terms.count) {
    const Expr *term = online.terms.items[i];
    term = term == expr_number(c, type, 1) ? weight : expr_mul(c, weight, padded_term(&p, term));
    online.terms.items[i] = add_reduction(&p, "sum", EXPR_ADD, expr_number(c, type, 0), term);
  }

  const Mirror none = {0};
  Block rest = {name, .axes = spatial_axes(c, block, &none)};
  p.run.reduces = true;
  PUSH(c, rest.axes, p.run);
  PUSH(c, p.made, block_nest(c, block_with_online(c, rest, online)));
  stmts_reserve_names(c, p.made, &s->names);
  replace_stmt(s, nest.loops.items[0], p.made);
}
