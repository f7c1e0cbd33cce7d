// The primitives that change loops and leave blocks where they are: split, fuse, reorder, and the
// marks parallel, vectorize and unroll.
#include "schedule/primitives.h"

enum { MOST_UNROLLED = 256, MOST_LANES = 64 };

static Nest find_serial_loop(Schedule *s, Name name) {
  Nest nest = find_loop(s, name);
  LoopKind kind = nest.stmt->loop.kind;
  if (kind != LOOP_SERIAL) refuse(s, "loop `%s` is already marked %s", name, loop_kind_name(kind));
  return nest;
}

static StmtList add_guard(Context *c, const Facts *facts, const Stmt *stmt, void *guard) {
  (void)facts;
  if (stmt->kind != STMT_BLOCK) return stmt_list(c, stmt);
  Block block = stmt->block;
  block.predicate = expr_and(c, block.predicate, guard);
  return stmt_list(c, stmt_block(c, block));
}

static void require_shiftable(Schedule *s, const Nest *nest, const Expr *factor) {
  Context *c = s->c;
  const Loop *loop = &nest->stmt->loop;
  if (!prove(c, nest->facts, expr_le(c, factor, loop->extent)))
    refuse(s, "cannot shift the tail of `%s`: it may be shorter than one tile",
           loop->variable->name);
  require_disjoint(s, nest->stmt, "shift the tail of");
  FOR_EACH (below, nests_below(s, nest->stmt))
    FOR_EACH (outer, nest->loops)
      if (block_reduces_over(c, below.block, outer->loop.variable))
        refuse(s, "cannot shift the tail of `%s`: it would repeat updates inside of `%s`",
               loop->variable->name, outer->loop.variable->name);
}

void primitive_split(Schedule *s, Name name, int64_t factor, Tail tail) {
  Context *c = s->c;
  Nest nest = find_serial_loop(s, name);
  Loop loop = nest.stmt->loop;
  if (factor < 1 || factor > INT32_MAX)
    refuse(s, "a factor is between 1 and %d, not %lld", INT32_MAX, (long long)factor);
  const Expr *size = expr_index(c, factor);
  const Expr *outer = fresh_variable(s, "%s.o", name), *inner = fresh_variable(s, "%s.i", name);
  bool even = expr_is(simplify(c, nest.facts, expr_floor_mod(c, loop.extent, size)), 0);
  const Expr *start = expr_mul(c, outer, size);
  if (!even) require_independent(s, nest.stmt, "leave a tail in");
  if (!even && tail == TAIL_SHIFT) {
    require_shiftable(s, &nest, size);
    start = expr_min(c, start, expr_sub(c, loop.extent, size));
  }
  const Expr *index = expr_add(c, start, inner);
  StmtList body = stmts_substitute(c, loop.body, LIST_OF(c, ExprList, loop.variable),
                                   LIST_OF(c, ExprList, index));
  if (!even && tail != TAIL_SHIFT) {
    const Expr *guard = expr_lt(c, index, loop.extent);
    if (tail != TAIL_GUARD) guard = expr_unary(c, tail == TAIL_PEEL ? EXPR_PEEL : EXPR_PAD, guard);
    body = stmts_transform(c, NULL, body, add_guard, (void *)guard);
  }
  body = stmt_list(c, stmt_loop(c, (Loop){inner, size, .body = body}));
  const Expr *tiles = expr_ceil_div(c, loop.extent, size);
  replace_stmt(s, nest.stmt, stmt_list(c, stmt_loop(c, (Loop){outer, tiles, .body = body})));
}

// The loops from the outermost of `names` to the innermost, which must be nested perfectly.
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
  FOR_EACH (loop, chain) {
    Name name = loop->loop.variable->name;
    if (loop != LAST(chain) && loop->loop.body.count > 1)
      refuse(s, "loop `%s` holds more than the next loop", name);
    if (expr_uses_any(c, loop->loop.extent, loop_variables(c, chain)))
      refuse(s, "the extent of loop `%s` depends on a loop around it", name);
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

void primitive_fuse(Schedule *s, NameList names, Name fused) {
  Context *c = s->c;
  StmtList chain = find_chain(s, names);
  FOR_RANGE (i, chain.count) {
    if (i >= names.count || chain.items[i] != find_serial_loop(s, names.items[i]).stmt)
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
  replace_stmt(s, chain.items[0],
               stmt_list(c, stmt_loop(c, (Loop){variable, inside, .body = body})));
}

static StmtList reduction_loops(Context *c, const Nest *nest, StmtList loops) {
  StmtList found = {0};
  FOR_EACH (loop, loops)
    if (is_reduction_of(c, nest, loop)) PUSH(c, found, loop);
  return found;
}

void primitive_reorder(Schedule *s, NameList names) {
  Context *c = s->c;
  StmtList chain = find_chain(s, names), order = {0};
  int next = 0;
  FOR_EACH (loop, chain)
    PUSH(c, order,
         CONTAINS(names, loop->loop.variable->name) ? find_loop(s, names.items[next++]).stmt
                                                    : loop);
  if (!order.count || !chain.count || LISTS_EQUAL(chain, order)) return;
  require_independent(s, LAST(chain), "reorder");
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
  const Stmt *innermost = with_body(c, LAST(order), LAST(chain)->loop.body);
  replace_stmt(s, chain.items[0],
               stmt_list(c, wrap_in_loops(c, SLICE(order, 0, order.count - 1), innermost)));
}

static void require_parallel(Schedule *s, const Nest *nest) {
  Context *c = s->c;
  StmtList related = nest->loops;
  APPEND(c, related, stmts_find(c, nest->stmt->loop.body, STMT_LOOP));
  FOR_EACH (other, related)
    if (other->loop.kind == LOOP_PARALLEL)
      refuse(s, "loop `%s` is parallel already; see fuse", other->loop.variable->name);
  require_disjoint(s, nest->stmt, "parallelise");
  StmtList inside = stmts_find(c, nest->stmt->loop.body, STMT_ALLOCATE);
  FOR_EACH (allocation, stmts_find(c, s->kernel->body, STMT_ALLOCATE)) {
    const Buffer *buffer = allocation->allocate.buffer;
    if (buffer->scope == SCOPE_GLOBAL || CONTAINS(inside, allocation)) continue;
    FOR_EACH (load, stmts_find_exprs(c, nest->stmt->loop.body, EXPR_LOAD))
      if (load->buffer == buffer)
        refuse(s, "`%s` is local to one thread, and allocated outside of the loop", buffer->name);
  }
}

static void require_vectorizable(Schedule *s, const Stmt *stmt, int64_t lanes) {
  const Loop *loop = &stmt->loop;
  Name name = loop->variable->name;
  if (lanes > MOST_LANES || (lanes & (lanes - 1)))
    refuse(s, "a vector has a power of two lanes up to %d, not %lld; see split", MOST_LANES,
           (long long)lanes);
  if (loop->body.count != 1 || loop->body.items[0]->kind != STMT_BLOCK)
    refuse(s, "loop `%s` is not innermost around one block; see reorder", name);
  const Block *block = &loop->body.items[0]->block;
  if (block_reduces_over(s->c, block, loop->variable))
    require_commutative(s, block);
  else
    require_disjoint(s, stmt, "vectorize");
}

void primitive_mark(Schedule *s, Name name, LoopKind kind) {
  Nest nest = find_serial_loop(s, name);
  Loop loop = nest.stmt->loop;
  int64_t extent = expr_is_constant(loop.extent) ? loop.extent->constant.integer : -1;
  if (kind == LOOP_PARALLEL)
    require_parallel(s, &nest);
  else if (extent < 1 || extent > MOST_UNROLLED)
    refuse(s, "the extent of `%s` must be a constant from 1 to %d; see split", name, MOST_UNROLLED);
  if (kind == LOOP_VECTORIZED) require_vectorizable(s, nest.stmt, extent);
  loop.kind = kind;
  replace_stmt(s, nest.stmt, stmt_list(s->c, stmt_loop(s->c, loop)));
}
