// The primitives that cut loops into tiles: split and tile. Iterations keep their order.
#include "schedule/primitives.h"

// Whether the statements do nothing where the predicates of their blocks are false.
static bool is_guardable(StmtList list) {
  FOR_EACH (stmt, list) {
    bool inert = stmt->kind == STMT_ALLOCATE || stmt->kind == STMT_PREFETCH ||
                 stmt->kind == STMT_BLOCK ||
                 (stmt->kind == STMT_LET && expr_is_pure(stmt->let.value));
    if (!inert && !(stmt->kind == STMT_LOOP && expr_is_pure(stmt->loop.extent) &&
                    is_guardable(stmt->loop.body)))
      return false;
  }
  return true;
}

static StmtList guard_blocks(Context *c, StmtList list, const Expr *guard) {
  StmtList guarded = {0};
  FOR_EACH (stmt, list) {
    if (stmt->kind == STMT_LOOP)
      stmt = loop_with_body(c, stmt, guard_blocks(c, stmt->loop.body, guard));
    if (stmt->kind == STMT_BLOCK) {
      Block block = stmt->block;
      block.predicate = expr_and(c, block.predicate, guard);
      stmt = stmt_block(c, block);
    }
    PUSH(c, guarded, stmt);
  }
  return guarded;
}

// Only a block's excess can land in spare room, so other statements are peeled instead.
static StmtList guard_tail(Context *c, StmtList body, const Expr *guard, Tail tail) {
  bool in_blocks = expr_is_pure(guard) && is_guardable(body);
  if (tail != TAIL_GUARD && expr_is_pure(guard))
    guard = expr_unary(c, tail == TAIL_PAD && in_blocks ? EXPR_PAD : EXPR_PEEL, guard);
  return in_blocks ? guard_blocks(c, body, guard)
                   : stmt_list(c, stmt_if(c, guard, body, (StmtList){0}));
}

// Some iterations will run twice, so each must start afresh.
static void require_shiftable(Schedule *s, const Nest *nest, const Expr *factor) {
  Context *c = s->c;
  const Loop *loop = &nest->stmt->loop;
  Name name = loop->variable->name;
  if (!prove(c, nest->facts, expr_le(c, factor, loop->extent)))
    refuse(s, "cannot shift the tail of `%s`: it may be shorter than one tile", name);
  if (loop->kind == LOOP_PARALLEL || loop->kind == LOOP_THREAD)
    refuse(s, "cannot shift the tail of `%s`: two threads would write the same elements", name);
  require_disjoint(s, nest->stmt, "shift the tail of");
  if (!is_independent(s, nest->stmt))
    refuse(s, "cannot shift the tail of `%s`: what it holds may not bear repeating", name);
  FOR_EACH (below, nests_below(s, nest->stmt)) {
    FOR_EACH (outer, nest->loops)
      if (block_reduces_over(c, below.block, outer->loop.variable))
        refuse(s, "cannot shift the tail of `%s`: it would repeat updates inside of `%s`", name,
               name_of_loop(outer));
    if (starts_from_target(c, below.block))
      refuse(s, "cannot shift the tail of `%s`: block `%s` would update some elements twice", name,
             below.block->name);
  }
}

// Threads take whole tiles, a vector is one tile, and both halves of an unrolled loop are unrolled.
static void pass_marks(Schedule *s, const Loop *loop, Loop *outer, Loop *inner) {
  if (loop->kind == LOOP_PARALLEL || loop->kind == LOOP_THREAD || loop->kind == LOOP_UNROLLED) {
    outer->kind = loop->kind;
    outer->thread = loop->thread;
  } else if (loop->kind != LOOP_SERIAL && loop->kind != LOOP_VECTORIZED) {
    refuse(s, "loop `%s` is already marked %s", loop->variable->name, loop_kind_name(loop->kind));
  }
  if (loop->kind == LOOP_VECTORIZED || loop->kind == LOOP_UNROLLED) inner->kind = loop->kind;
}

static void split_by(Schedule *s, Nest nest, const Expr *tiles, const Expr *size, Tail tail) {
  Context *c = s->c;
  const Loop *loop = &nest.stmt->loop;
  Name name = loop->variable->name;
  require_counted(s, nest.stmt, "split");
  Loop outer = {fresh_variable(s, "%s.o", name), .extent = tiles};
  Loop inner = {fresh_variable(s, "%s.i", name), .extent = size};
  pass_marks(s, loop, &outer, &inner);
  bool even = expr_is_constant(size)
                  ? expr_is(simplify(c, nest.facts, expr_floor_mod(c, loop->extent, size)), 0) &&
                        tiles == expr_ceil_div(c, loop->extent, size)
                  : prove_equal(c, nest.facts, expr_mul(c, tiles, size), loop->extent);
  const Expr *start = expr_mul(c, outer.variable, size);
  if (!even && tail == TAIL_SHIFT) {
    require_shiftable(s, &nest, size);
    start = expr_min(c, start, expr_sub(c, loop->extent, size));
  }
  const Expr *index = expr_add(c, start, inner.variable);
  inner.body = stmts_substitute(c, loop->body, LIST_OF(c, ExprList, loop->variable),
                                LIST_OF(c, ExprList, index));
  if (!even && tail != TAIL_SHIFT)
    inner.body = guard_tail(c, inner.body, expr_lt(c, index, loop->extent), tail);
  outer.body = stmt_list(c, stmt_loop(c, inner));
  replace_stmt(s, nest.stmt, stmt_list(c, stmt_loop(c, outer)));
  PUSH(c, s->history.splits, (SplitRecord){name, outer.variable->name, inner.variable->name, size});
}

static const Expr *checked_count(Schedule *s, const char *what, int64_t count) {
  if (count < 1 || count > INT32_MAX)
    refuse(s, "%s is between 1 and %d, not %lld", what, INT32_MAX, (long long)count);
  return expr_index(s->c, count);
}

void primitive_split(Schedule *s, Name name, int64_t factor, Tail tail) {
  Nest nest = find_loop(s, name);
  const Expr *size = checked_count(s, "a factor", factor);
  split_by(s, nest, expr_ceil_div(s->c, nest.stmt->loop.extent, size), size, tail);
}

void primitive_split_into(Schedule *s, Name name, const Expr *parts, Tail tail) {
  Context *c = s->c;
  Nest nest = find_loop(s, name);
  Interval range = facts_interval(c, s->facts, parts);
  const Expr *tiles =
      range.low == range.high ? checked_count(s, "the number of parts", range.low) : parts;
  if (range.low < 1) refuse(s, "the number of parts may be less than 1; see max");
  const Expr *size = expr_ceil_div(c, nest.stmt->loop.extent, tiles);
  if (expr_is_constant(size) && size->constant.integer < 1) size = expr_index(c, 1);
  split_by(s, nest, tiles, size, tail);
}

void primitive_tile(Schedule *s, NameList names, IntegerList factors, Tail tail) {
  Context *c = s->c;
  if (names.count != factors.count || !names.count)
    refuse(s, "tile takes a factor for each loop, but has %d for %d", factors.count, names.count);
  NameList order = {0}, inner = {0};
  FOR_RANGE (i, names.count) {
    primitive_split(s, names.items[i], factors.items[i], tail);
    PUSH(c, order, LAST(s->history.splits).outer);
    PUSH(c, inner, LAST(s->history.splits).inner);
  }
  APPEND(c, order, inner);
  primitive_reorder(s, order);
}
