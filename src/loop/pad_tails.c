// Drops the `pad` terms of a block whose excess instances would only fill spare room in a buffer of
// the kernel's own. Loads stay in range because their indices are clamped, and a tile that is all
// excess is still skipped. The `pad` terms that cannot go become ordinary guards.
//
//   with block("y", spatial(r=6*o + i), reduce(s=k), where=pad(6*o + i < n)):
//       acc[i] = acc[i] + x[r, s]
// becomes
//   with block("y", reduce(s=k)):
//       acc[i] = acc[i] + x[min(6*o + i, n - 1), s]
#include "ir/polynomial.h"
#include "loop/conditions.h"
#include "loop/passes.h"
#include "loop/statements.h"

// What encloses the statement at hand.
typedef struct Nest {
  ExprList loops;              // their variables, outermost first
  ExprList tile, tile_extents; // of the unrolled and vectorized ones
  const Expr *vectorized;      // the variable of that loop, or NULL
  Map *depths;                 // for each allocated buffer, one more than the loops around it
} Nest;

// One attempt to widen a block by dropping some terms.
typedef struct Widening {
  Context *c;
  const Nest *nest;
  ExprList loops;             // the loop variables that the dropped terms use
  ExprList sums, sum_extents; // the reduction variables that run through all of their extents
  ExprList sum_loops;         // the loop variables that those are bound to
  bool guarded, failed;
} Widening;

static bool lands_in_spare_room(Context *c, const Facts *facts, const Nest *nest,
                                const Expr *target, const Expr *term) {
  int depth = (int)map_get_integer(nest->depths, target->buffer) - 1;
  if (depth < 0) return false;
  FOR_RANGE (i, target->indices.count) {
    const Expr *index = target->indices.items[i];
    if (!expr_is_constant(index) && !CONTAINS(nest->loops, index)) return false;
    if (!prove(c, facts, expr_within(c, index, target->buffer->shape.items[i]))) return false;
  }
  for (int i = depth; i < nest->loops.count; i++) {
    const Expr *variable = nest->loops.items[i];
    if (expr_uses(c, term, variable) && !CONTAINS(target->indices, variable)) return false;
  }
  return true;
}

static ExprList loops_used(Context *c, const Nest *nest, const Expr *e) {
  ExprList used = {0};
  FOR_EACH (variable, nest->loops)
    if (expr_uses(c, e, variable)) PUSH(c, used, variable);
  return used;
}

static bool excess_is_harmless(Context *c, const Facts *facts, const Nest *nest, const Block *block,
                               const Expr *term) {
  ExprList loops = loops_used(c, nest, term), variables = {0}, bindings = {0};
  if (block->opaque || !loops.count) return false;
  FOR_EACH (axis, block->axes) {
    if (axis.reduces && expr_uses_any(c, axis.binding, loops)) return false;
    PUSH(c, variables, axis.variable);
    PUSH(c, bindings, axis.binding);
  }
  StmtList statements = block_statements(c, block);
  if (stmts_find_exprs(c, statements, EXPR_CHECKED).count) return false;
  FOR_EACH (target, stmts_writes(c, statements)) {
    target = expr_substitute(c, target, variables, bindings);
    if (!lands_in_spare_room(c, facts, nest, target, term)) return false;
  }
  return true;
}

// Clamps the part of an index that is the same throughout the sum. That changes nothing for the
// instances that the block had before, whose whole sums were in range. Of a sum that a guard cuts
// short that is not known, so its variable is clamped with the rest.
static const Expr *secure_index(Widening *w, const Facts *facts, const Expr *index,
                                const Expr *extent) {
  Context *c = w->c;
  if (!expr_is_pure(index)) w->failed = true;
  if (!expr_uses_any(c, index, w->loops) || prove(c, facts, expr_within(c, index, extent)))
    return index;
  const Expr *summed = expr_index(c, 0);
  FOR_EACH (term, polynomial_terms(c, index))
    if (term.product && expr_uses_any(c, term.product, w->sums))
      summed = expr_add(c, summed, polynomial_term(c, term));
  // An index into a tile that is placed inside the sum moves with the sum's loop as well.
  if (expr_uses_any(c, index, w->sum_loops)) summed = expr_index(c, 0);
  const Expr *fixed = expr_sub(c, index, summed);
  Range reach = range_over(c, NULL, summed, w->sums, w->sum_extents);
  if (!reach.low || expr_uses_any(c, summed, w->loops) || (w->guarded && !expr_is(summed, 0)) ||
      (w->nest->vectorized && expr_uses(c, fixed, w->nest->vectorized))) {
    w->failed = true;
    return index;
  }
  if (!prove(c, facts, expr_lt(c, index, extent)))
    fixed = expr_min(c, fixed, expr_sub(c, expr_offset(c, extent, -1), reach.high));
  if (!prove_nonnegative(c, facts, index)) fixed = expr_max(c, fixed, expr_scale(c, reach.low, -1));
  w->failed = w->failed || !prove(c, facts, expr_lt(c, expr_sub(c, reach.high, reach.low), extent));
  return expr_add(c, fixed, summed);
}

static const Expr *secure_loads(Widening *w, const Facts *facts, const Expr *e, Map *done) {
  Context *c = w->c;
  const Expr *secured = e->holds & HOLDS_LOAD ? map_get(done, e) : e;
  if (secured) return secured;
  ExprList operands = LIST_COPY(c, expr_operands(e));
  FOR_RANGE (i, operands.count) {
    const Expr **operand = &operands.items[i];
    if (e->kind == EXPR_LOAD) {
      *operand = secure_index(w, facts, *operand, e->buffer->shape.items[i]);
    } else if (e->kind == EXPR_CONDITIONAL && i) {
      const Expr *condition = i == 1 ? e->condition : expr_unary(c, EXPR_NOT, e->condition);
      bool guarded = w->guarded;
      w->guarded = true;
      *operand = secure_loads(w, facts_assume(c, facts, condition), *operand, &(Map){0});
      w->guarded = guarded;
    } else {
      *operand = secure_loads(w, facts, *operand, done);
    }
  }
  secured = expr_rebuild(c, e, operands);
  map_put(c, done, e, secured);
  return secured;
}

static StmtList secure_statements(Widening *w, const Facts *facts, StmtList list) {
  Context *c = w->c;
  StmtList secured = {0};
  Map done = {0};
  FOR_EACH (s, list) {
    // A let of an index would hide what a load uses.
    if (s->kind == STMT_LET && s->let.variable->type == DTYPE_INDEX) w->failed = true;
    ExprList expressions = stmt_expressions(c, s);
    FOR_RANGE (i, expressions.count)
      expressions.items[i] = secure_loads(w, facts, expressions.items[i], &done);
    PUSH(c, secured, stmt_rebuild(c, s, expressions, (BodyList){0}));
  }
  return secured;
}

// The terms that stay; of each one dropped, that it holds somewhere in the tile.
static ExprList kept_terms(Context *c, const Facts *facts, const Nest *nest, const Block *block,
                           ExprList dropped) {
  ExprList kept = {0};
  FOR_EACH (term, expr_conjuncts(c, block->predicate)) {
    const Expr *bare = term->kind == EXPR_PAD ? term->value : term;
    if (CONTAINS(dropped, term)) {
      bare = condition_throughout(c, facts, bare, false, nest->tile, nest->tile_extents);
      bare = simplify(c, facts, expr_unary(c, EXPR_NOT, bare));
    }
    PUSH(c, kept, bare);
  }
  return kept;
}

// The block without `dropped`, or NULL if its loads cannot be made safe at no cost to the vector.
static const Stmt *widen(Context *c, const Facts *facts, const Nest *nest, const Block *block,
                         ExprList dropped) {
  Block widened = *block;
  widened.predicate = expr_all(c, kept_terms(c, facts, nest, block, dropped));
  if (!dropped.count) return stmt_block(c, widened);
  facts = facts_assume(c, facts, widened.predicate);

  // An axis promises to stay within its extent, so the spatial ones are spelled out.
  Widening w = {c, nest, .loops = loops_used(c, nest, expr_all(c, dropped))};
  ExprList from = {0}, to = {0};
  widened.axes = (AxisList){0};
  FOR_EACH (axis, block->axes) {
    if (axis.reduces) {
      PUSH(c, widened.axes, axis);
      ExprList loops = loops_used(c, nest, axis.binding);
      if (expr_uses_any(c, block->predicate, loops)) continue;
      APPEND(c, w.sum_loops, loops);
      PUSH(c, w.sums, axis.variable);
      PUSH(c, w.sum_extents, axis.extent);
    } else {
      PUSH(c, from, axis.variable);
      PUSH(c, to, axis.binding);
      if (!prove(c, facts, expr_lt(c, expr_index(c, 0), axis.extent))) return NULL;
    }
  }
  widened.init = secure_statements(&w, facts, stmts_substitute(c, block->init, from, to));
  FOR_EACH (axis, widened.axes) facts = facts_loop(c, facts, axis.variable, axis.extent);
  widened.body = secure_statements(&w, facts, stmts_substitute(c, block->body, from, to));
  return w.failed ? NULL : stmt_block(c, widened);
}

static const Stmt *pad_block(Context *c, const Facts *facts, const Nest *nest, const Block *block) {
  ExprList dropped = {0};
  const Stmt *best = widen(c, facts, nest, block, dropped);
  FOR_EACH (term, expr_conjuncts(c, block->predicate)) {
    if (term->kind != EXPR_PAD || !excess_is_harmless(c, facts, nest, block, term)) continue;
    ExprList more = dropped;
    PUSH(c, more, term);
    const Stmt *wider = widen(c, facts, nest, block, more);
    if (!wider) continue;
    best = wider;
    dropped = more;
  }
  return best;
}

static StmtList pad_list(Context *c, const Facts *facts, StmtList list, void *data) {
  const Nest *nest = data;
  StmtList result = {0};
  FOR_EACH (s, list) {
    Nest inner = *nest;
    if (s->kind == STMT_ALLOCATE && !s->allocate.address)
      map_put_integer(c, nest->depths, s->allocate.buffer, nest->loops.count + 1);
    if (s->kind == STMT_LOOP) {
      PUSH(c, inner.loops, s->loop.variable);
      if (loop_is_tile(&s->loop)) {
        PUSH(c, inner.tile, s->loop.variable);
        PUSH(c, inner.tile_extents, s->loop.extent);
      }
      if (s->loop.kind == LOOP_VECTORIZED) inner.vectorized = s->loop.variable;
    }
    if (s->kind == STMT_BLOCK && s->block.predicate->holds & HOLDS_HINT)
      PUSH(c, result, pad_block(c, facts, nest, &s->block));
    else
      PUSH(c, result, change_bodies(c, facts, s, pad_list, &inner));
    facts = stmt_facts_after(c, facts, s);
  }
  return result;
}

static const Kernel *pad_tails(const PassContext *context, const Kernel *kernel) {
  Context *c = context->c;
  Nest nest = {.depths = NEW(c, Map)};
  return kernel_with_body(c, kernel,
                          pad_list(c, symbols_facts(c, kernel->sizes), kernel->body, &nest));
}

const Pass pass_pad_tails = {
    .name = "pad-tails",
    .summary = "Drops the guards of tails that land in spare room",
    .on_kernel = pad_tails,
};
