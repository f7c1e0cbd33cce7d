// The primitives that merge and permute nested loops: fuse and reorder.
#include "schedule/primitives.h"

// The loops from the outermost of `names` to the innermost.
static StmtList find_chain(Schedule *s, NameList names) {
  Context *c = s->c;
  Nest deepest = find_loop(s, names.items[0]);
  int first = deepest.loops.count;
  FOR_RANGE (i, names.count) {
    if (INDEX_OF(names, names.items[i]) != i) refuse(s, "loop `%s` is named twice", names.items[i]);
    Nest nest = find_loop(s, names.items[i]);
    if (nest.loops.count > deepest.loops.count) deepest = nest;
    if (nest.loops.count < first) first = nest.loops.count;
  }
  PUSH(c, deepest.loops, deepest.stmt);
  StmtList chain = SLICE(deepest.loops, first, deepest.loops.count);
  FOR_EACH (name, names)
    if (!CONTAINS(chain, find_loop(s, name).stmt))
      refuse(s, "loops `%s` and `%s` are not nested", name, deepest.stmt->loop.variable->name);
  FOR_EACH (loop, chain)
    if (expr_uses_any(c, loop->loop.extent, loop_variables(c, chain)))
      refuse(s, "the extent of loop `%s` depends on a loop around it", name_of_loop(loop));
  return chain;
}

// The same, once whatever stood between those loops has loops of its own.
static StmtList perfect_chain(Schedule *s, NameList names, const char *action) {
  StmtList chain = find_chain(s, names);
  FOR_RANGE (i, chain.count - 1)
    while (!CONTAINS(chain.items[i]->loop.body, chain.items[i + 1]) &&
           sink_test(s, chain.items[i], chain.items[i + 1]))
      chain = find_chain(s, names);
  for (int i = chain.count - 2; i >= 0; i--) {
    const Stmt *loop = chain.items[i], *next = chain.items[i + 1];
    if (!CONTAINS(loop->loop.body, next))
      refuse(s, "cannot %s `%s` and `%s`: a test of data, or a `while`, lies between them", action,
             name_of_loop(loop), name_of_loop(next));
    if (loop->loop.body.count == 1) continue;
    distribute_loop(s, name_of_loop(loop), next);
    chain = find_chain(s, names);
  }
  FOR_EACH (loop, chain) {
    require_counted(s, loop, action);
    if (loop != chain.items[0] && !expr_is_pure(loop->loop.extent))
      refuse(s, "cannot %s `%s`: its extent depends on data", action, name_of_loop(loop));
  }
  return chain;
}

static bool is_reduction_of(Context *c, const Nest *nest, const Stmt *loop) {
  return block_reduces_over(c, nest->block, loop->loop.variable);
}

static bool uses_reduction_loop(Context *c, const Nest *nest, const Expr *e) {
  FOR_EACH (loop, nest->loops)
    if (is_reduction_of(c, nest, loop) && expr_uses(c, e, loop->loop.variable)) return true;
  return false;
}

// A fused loop of one iteration is just 0. A guard that is thus left without a reduction loop would
// come to hold back the init too.
static void require_same_inits(Schedule *s, StmtList chain) {
  Context *c = s->c;
  FOR_EACH (nest, nests_below(s, LAST(chain)))
    FOR_EACH (term, expr_conjuncts(c, nest.block->predicate)) {
      if (!uses_reduction_loop(c, &nest, term)) continue;
      FOR_EACH (loop, chain) {
        if (!expr_is(loop->loop.extent, 1)) continue;
        term = expr_replace(c, term, loop->loop.variable, expr_index(c, 0));
        if (!uses_reduction_loop(c, &nest, term) && !prove(c, nest.facts, term))
          refuse(s, "loop `%s` has one iteration, and the tail of `%s` is tested in it",
                 loop->loop.variable->name, nest.block->name);
      }
    }
}

// The mark that the fused loop takes over from its parts.
static LoopKind fused_kind(Schedule *s, StmtList chain) {
  LoopKind kind = chain.items[0]->loop.kind;
  FOR_EACH (loop, chain) {
    LoopKind own = loop->loop.kind;
    if (own != LOOP_SERIAL && own != LOOP_PARALLEL && own != LOOP_UNROLLED &&
        own != LOOP_VECTORIZED)
      refuse(s, "loop `%s` is already marked %s", name_of_loop(loop), loop_kind_name(own));
    if (kind == LOOP_SERIAL) kind = own;
    if (own != LOOP_SERIAL && own != kind)
      refuse(s, "loops that are marked %s and %s cannot be fused", loop_kind_name(kind),
             loop_kind_name(own));
  }
  return kind;
}

// Two negative extents must not make a positive one.
static const Expr *fused_extent(Schedule *s, StmtList chain) {
  const Facts *facts = find_loop(s, name_of_loop(chain.items[0])).facts;
  ExprList extents = loop_extents(s->c, chain);
  bool doubted = false;
  FOR_RANGE (i, extents.count) {
    const Expr *count = as_count(s, facts, extents.items[i]);
    if (doubted) extents.items[i] = count;
    doubted = doubted || count != extents.items[i];
  }
  return expr_product(s->c, extents);
}

void primitive_fuse(Schedule *s, NameList names, Name fused) {
  Context *c = s->c;
  StmtList chain = perfect_chain(s, names, "fuse");
  LoopKind kind = fused_kind(s, chain);
  FOR_RANGE (i, chain.count) {
    if (i >= names.count || name_of_loop(chain.items[i]) != names.items[i])
      refuse(s, "fused loops are neighbours, named from the outermost in; see reorder");
    if (expr_is(chain.items[i]->loop.extent, 0)) refuse(s, "loop `%s` is empty", names.items[i]);
    FOR_EACH (nest, nests_below(s, LAST(chain)))
      if (is_reduction_of(c, &nest, chain.items[i]) != is_reduction_of(c, &nest, LAST(chain)))
        refuse(s, "block `%s` reduces along only one of `%s` and `%s`", nest.block->name,
               names.items[i], LAST(names));
  }
  require_same_inits(s, chain);
  const Expr *variable = fresh_variable(s, "%s", fused), *inside = expr_index(c, 1);
  if (variable->name != fused) refuse(s, "the name `%s` is taken", fused);
  ExprList digits = loop_extents(c, chain);
  for (int i = chain.count - 1; i >= 0; i--) {
    const Expr *extent = digits.items[i], *quotient = expr_floor_div(c, variable, inside);
    digits.items[i] = i ? expr_floor_mod(c, quotient, extent) : quotient;
    inside = expr_mul(c, inside, extent);
  }
  StmtList body = stmts_substitute(c, LAST(chain)->loop.body, loop_variables(c, chain), digits);
  Loop loop = {variable, fused_extent(s, chain), .body = body};
  replace_stmt(s, chain.items[0], stmt_list(c, stmt_loop(c, loop)));
  PUSH(c, s->history.fusions, (FuseRecord){names, fused});
  if (kind != LOOP_SERIAL) primitive_mark(s, fused, kind);
}

static StmtList reduction_loops(Context *c, const Nest *nest, StmtList loops) {
  StmtList found = {0};
  FOR_EACH (loop, loops)
    if (is_reduction_of(c, nest, loop)) PUSH(c, found, loop);
  return found;
}

// The chain with one of its loops outermost.
static const Stmt *led_by(Context *c, StmtList chain, const Stmt *first) {
  StmtList body = LAST(chain)->loop.body;
  for (int i = chain.count - 1; i >= 0; i--)
    if (chain.items[i] != first) body = stmt_list(c, loop_with_body(c, chain.items[i], body));
  return loop_with_body(c, first, body);
}

// Accesses to one element agree in every loop that carries no dependence. So they keep their order
// if the other loops do.
static void require_permutable(Schedule *s, StmtList chain, StmtList order) {
  Context *c = s->c;
  bool independent = true;
  FOR_EACH (loop, chain) independent = independent && is_independent(s, loop);
  if (independent) return;
  const Facts *facts = find_loop(s, name_of_loop(chain.items[0])).facts;
  StmtList carrying = {0};
  FOR_EACH (loop, chain) {
    const char *dependence = carried_dependence(s, facts, led_by(c, chain, loop));
    if (!dependence) continue;
    FOR_EACH (outer, carrying)
      if (INDEX_OF(order, loop) < INDEX_OF(order, outer))
        refuse(s, "cannot move `%s` outside of `%s`: both carry dependences, and in the first, %s",
               name_of_loop(loop), name_of_loop(outer), dependence);
    PUSH(c, carrying, loop);
  }
}

// The chain's loops, with those that are named in that order.
static StmtList permuted(Schedule *s, StmtList chain, NameList names) {
  StmtList order = {0};
  int next = 0;
  FOR_EACH (loop, chain)
    PUSH(s->c, order,
         CONTAINS(names, name_of_loop(loop)) ? loop_named(s, names.items[next++]) : loop);
  return order;
}

// Without the loops at either end that keep their places, which need not nest perfectly.
static NameList moving_loops(Schedule *s, NameList names) {
  StmtList chain = find_chain(s, names), order = permuted(s, chain, names);
  NameList moving = {0};
  FOR_RANGE (i, chain.count)
    if (chain.items[i] != order.items[i]) PUSH(s->c, moving, name_of_loop(order.items[i]));
  return moving;
}

void primitive_reorder(Schedule *s, NameList names) {
  Context *c = s->c;
  names = moving_loops(s, names);
  if (!names.count) return;
  StmtList chain = perfect_chain(s, names, "reorder"), order = permuted(s, chain, names);
  EXPECT(c, order.count && chain.count);
  require_permutable(s, chain, order);
  if (LAST(chain)->loop.kind == LOOP_VECTORIZED && LAST(order) != LAST(chain))
    refuse(s, "vectorized loop `%s` must stay innermost", LAST(chain)->loop.variable->name);
  FOR_EACH (nest, nests_below(s, LAST(chain))) {
    StmtList before = reduction_loops(c, &nest, chain), after = reduction_loops(c, &nest, order);
    if (!LISTS_EQUAL(before, after)) require_commutative(s, nest.block);
    // A shifted tile starts its elements afresh, so its loop must stay outside of the reduction.
    for (int i = after.count ? INDEX_OF(order, after.items[0]) : order.count; i < order.count; i++)
      if (is_shifted_loop(c, nest.block, order.items[i]->loop.variable))
        refuse(s, "loop `%s` has a shifted tail, and would repeat updates inside of `%s`",
               order.items[i]->loop.variable->name, after.items[0]->loop.variable->name);
  }
  const Stmt *innermost = loop_with_body(c, LAST(order), LAST(chain)->loop.body);
  replace_stmt(s, chain.items[0],
               stmt_list(c, wrap_in_loops(c, SLICE(order, 0, order.count - 1), innermost)));
}
