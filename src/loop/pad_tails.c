// Drops the `pad` terms of a block whose excess instances would only fill spare room in a buffer of
// the kernel's own. Loads stay in range because the block's variables are clamped. The `pad` terms
// that cannot go become ordinary guards.
//
//   with block("y", spatial(r=6*o + i), reduce(s=k), where=pad(6*o + i < n)):
//       acc[i] = acc[i] + x[r, s]
// becomes
//   with block("y", spatial(r=min(6*o + i, n - 1)), reduce(s=k)):
//       acc[i] = acc[i] + x[r, s]
#include "loop/conditions.h"
#include "loop/passes.h"
#include "loop/statements.h"

// What encloses the statement at hand.
typedef struct Nest {
  ExprList loops;         // their variables, outermost first
  const Expr *vectorized; // the variable of that loop, or NULL
  Map *depths;            // for each allocated buffer, one more than the loops around it
} Nest;

// One attempt to widen a block by dropping some terms.
typedef struct Widening {
  Context *c;
  const Block *block;
  ExprList loops;    // the loop variables that the dropped terms use
  ExprList escaping; // the block's variables that may now leave their extents
  ExprList clamped;  // those of them that some load cannot bear to
} Widening;

static StmtList block_statements(Context *c, const Block *block) {
  StmtList all = block->init;
  APPEND(c, all, block->body);
  return all;
}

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

// An index that is not provably in range was in range for every instance of the block, so it is
// again once the block's variables are. That argument fails if it depends on anything else.
static bool secure_index(Widening *w, const Facts *facts, const Expr *index, const Expr *extent) {
  Context *c = w->c;
  if (prove(c, facts, expr_within(c, index, extent))) return true;
  if (!is_pure(index) || expr_uses_any(c, index, w->loops)) return false;
  FOR_EACH (variable, w->escaping)
    if (expr_uses(c, index, variable)) PUSH_UNIQUE(c, w->clamped, variable);
  return true;
}

static bool secure_loads(Widening *w, const Facts *facts, const Expr *e, Map *seen) {
  Context *c = w->c;
  if (!(e->holds & HOLDS_LOAD) || map_get(seen, e)) return true;
  map_put(c, seen, e, e);
  if (e->kind == EXPR_CONDITIONAL) {
    // A clamped index need not match an unclamped condition on the loops themselves.
    if (expr_uses_any(c, e->condition, w->loops)) return false;
    const Expr *negated = expr_unary(c, EXPR_NOT, e->condition);
    return secure_loads(w, facts, e->condition, seen) &&
           secure_loads(w, facts_assume(c, facts, e->condition), e->then, &(Map){0}) &&
           secure_loads(w, facts_assume(c, facts, negated), e->otherwise, &(Map){0});
  }
  ExprList operands = expr_operands(e);
  FOR_RANGE (i, operands.count) {
    const Expr *operand = operands.items[i];
    if (!secure_loads(w, facts, operand, seen)) return false;
    if (e->kind == EXPR_LOAD && !secure_index(w, facts, operand, e->buffer->shape.items[i]))
      return false;
  }
  return true;
}

static const Expr *clamped_binding(Context *c, Axis axis) {
  return expr_min(c, axis.binding, expr_offset(c, axis.extent, -1));
}

// Finds the variables that escape and those to clamp, and says whether clamping is enough.
static bool secure_block(Widening *w, const Facts *facts) {
  Context *c = w->c;
  FOR_EACH (axis, w->block->axes) {
    bool escapes = expr_uses_any(c, axis.binding, w->loops) &&
                   !prove(c, facts, expr_within(c, axis.binding, axis.extent));
    if (escapes) PUSH_UNIQUE(c, w->escaping, axis.variable);
    if (CONTAINS(w->clamped, axis.variable)) axis.binding = clamped_binding(c, axis);
    facts = escapes ? facts_let(c, facts, axis.variable, axis.binding)
                    : facts_loop(c, facts, axis.variable, axis.extent);
  }
  Map seen = {0};
  FOR_EACH (s, stmts_find(c, block_statements(c, w->block), STMT_LET))
    if (s->let.variable->type == DTYPE_INDEX) return false; // it would hide what an index uses
  FOR_EACH (s, block_statements(c, w->block))
    FOR_EACH (e, stmt_expressions(c, s))
      if (!secure_loads(w, facts, e, &seen)) return false;
  return true;
}

// The block without `dropped`, or NULL if its loads cannot be made safe at no cost to the vector.
static const Stmt *widen(Context *c, const Facts *facts, const Nest *nest, const Block *block,
                         ExprList dropped) {
  Widening w = {c, block, .loops = loops_used(c, nest, expr_all(c, dropped))};
  ExprList kept = {0}, from = {0}, to = {0};
  FOR_EACH (term, expr_conjuncts(c, block->predicate)) {
    if (CONTAINS(dropped, term)) continue;
    PUSH(c, kept, term->kind == EXPR_PAD ? term->value : term);
    facts = facts_assume(c, facts, expr_transform(c, term, drop_hint, NULL));
  }
  // A clamp for one load moves the others' indices too, so they are looked at again.
  for (int clamps = -1; dropped.count && clamps < w.clamped.count;) {
    clamps = w.clamped.count;
    if (!secure_block(&w, facts)) return NULL;
  }

  Block widened = {.name = block->name, .opaque = block->opaque};
  FOR_EACH (axis, block->axes) {
    if (CONTAINS(w.clamped, axis.variable)) {
      if (nest->vectorized && expr_uses(c, axis.binding, nest->vectorized)) return NULL;
      const Expr *has_room = expr_lt(c, expr_index(c, 0), axis.extent);
      if (!prove(c, facts, has_room)) PUSH_UNIQUE(c, kept, has_room);
      axis.binding = clamped_binding(c, axis);
    } else if (CONTAINS(w.escaping, axis.variable)) {
      // An axis promises to stay within its extent, so this one is an axis no longer.
      PUSH(c, from, axis.variable);
      PUSH(c, to, axis.binding);
      continue;
    }
    PUSH(c, widened.axes, axis);
  }
  widened.predicate = expr_all(c, kept);
  widened.init = stmts_substitute(c, block->init, from, to);
  widened.body = stmts_substitute(c, block->body, from, to);
  return stmt_block(c, widened);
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

const Pass pass_pad_tails = {"pad-tails", 0, .on_kernel = pad_tails};
