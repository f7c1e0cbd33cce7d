// The primitive that lets a tile's sum run over whole tiles: drop_tails. The instances that it adds
// store to spare room, or add a product of zeros.
//
//   with block("t", ..., where=pad(8*k.o + k.i < n)):      with block("t", ...):
//       t[i, j] += a.packed[i, k.i] * b.packed[k.i, j]  ->     t[i, j] += ...
#include "schedule/primitives.h"

// The map that fills the whole buffer, before `reader` and alone; or NULL.
static const Block *filler_of(Schedule *s, const Block *reader, const Buffer *buffer) {
  const Block *filler = NULL;
  bool is_earlier = true;
  FOR_EACH (stmt, stmts_find(s->c, s->kernel->body, STMT_BLOCK)) {
    is_earlier = is_earlier && stmt->block.name != reader->name;
    if (!stmts_write_to(s->c, stmt->block.body, buffer)) continue;
    if (filler || !is_earlier) return NULL;
    filler = &stmt->block;
  }
  if (!filler || !block_value(s->c, filler) || !expr_is(filler->predicate, true)) return NULL;
  return is_whole_block(s, filler) && visits_whole(s->c, filler, block_target(filler)) ? filler
                                                                                       : NULL;
}

bool is_zero_where(Schedule *s, const Facts *facts, const Block *reader, const Expr *e) {
  Context *c = s->c;
  if (e->kind == EXPR_CAST) return is_zero_where(s, facts, reader, e->value);
  if (e->kind == EXPR_CONDITIONAL)
    return is_zero_where(s, facts, reader, e->otherwise) &&
           (expr_is(simplify(c, facts, e->condition), false) ||
            is_zero_where(s, facts, reader, e->then));
  const Block *filler = e->kind == EXPR_LOAD ? filler_of(s, reader, e->buffer) : NULL;
  if (!filler) return expr_is(e, 0);
  ExprList variables = {0}, indices = {0};
  FOR_RANGE (i, e->indices.count) {
    if (expr_is_constant(block_target(filler)->indices.items[i])) continue;
    PUSH(c, variables, block_target(filler)->indices.items[i]);
    PUSH(c, indices, e->indices.items[i]);
  }
  return is_zero_where(s, facts, filler,
                       expr_substitute(c, block_value(c, filler), variables, indices));
}

// Both factors, since the product of 0 and an infinite element would not be 0.
static bool adds_nothing_without(Schedule *s, const Nest *nest, const Expr *test) {
  Context *c = s->c;
  ExprKind combiner;
  const Expr *term = block_term(c, nest->block, &combiner);
  if (!term || combiner != EXPR_ADD) return false;
  term = in_loop_terms(c, nest, term);
  const Facts *excess = facts_assume(c, nest->facts, expr_unary(c, EXPR_NOT, test));
  if (term->kind != EXPR_MUL) return is_zero_where(s, excess, nest->block, term);
  return is_zero_where(s, excess, nest->block, term->left) &&
         is_zero_where(s, excess, nest->block, term->right);
}

// `own` are the loops inside of the target's allocation.
static bool is_harmless(Schedule *s, const Nest *nest, StmtList own, const Expr *test) {
  Context *c = s->c;
  FOR_EACH (loop, nest->loops)
    if (block_reduces_over(c, nest->block, loop->loop.variable) &&
        expr_uses(c, test, loop->loop.variable))
      return adds_nothing_without(s, nest, test);
  FOR_EACH (variable, loop_variables(c, own))
    if (expr_uses(c, test, variable) && !CONTAINS(block_target(nest->block)->indices, variable))
      return false;
  return true;
}

static bool is_safe_under(Context *c, const Nest *nest, StmtList statements, const Expr *test) {
  const Facts *facts = facts_assume(c, nest->facts, test);
  FOR_EACH (access, stmts_find_exprs(c, stmts_expand_lets(c, statements), EXPR_LOAD))
    if (range_tests(c, facts, in_loop_terms(c, nest, access)).count) return false;
  return !stmts_find_exprs(c, statements, EXPR_CHECKED).count;
}

// A test that uses a reduction loop does not guard the init.
static bool stays_in_range(Context *c, const Nest *nest, ExprList tests) {
  ExprList summed = {0};
  FOR_EACH (variable, loop_variables(c, nest->loops))
    if (block_reduces_over(c, nest->block, variable)) PUSH(c, summed, variable);
  const Expr *all = expr_all(c, tests);
  return is_safe_under(c, nest, nest->block->init, condition_without(c, all, summed)) &&
         is_safe_under(c, nest, nest->block->body, all);
}

static ExprList bare_tests(Context *c, ExprList terms) {
  ExprList tests = {0};
  FOR_EACH (term, terms) PUSH(c, tests, term->kind == EXPR_PAD ? term->value : term);
  return tests;
}

static StmtList loops_within_tile(Schedule *s, const Nest *nest, const Buffer *tile) {
  const Stmt *allocation = find_allocation(s, tile);
  FOR_RANGE (i, allocation ? nest->loops.count : 0)
    if (CONTAINS(nest->loops.items[i]->loop.body, allocation))
      return SLICE(nest->loops, i + 1, nest->loops.count);
  refuse(s, "block `%s` must store a tile; see compute_at and cache_write", nest->block->name);
}

void primitive_drop_tails(Schedule *s, Name name) {
  Context *c = s->c;
  Nest nest = schedule_nest(s, name);
  StmtList own = loops_within_tile(s, &nest, only_target(s, nest.block)->buffer);
  ExprList terms = expr_conjuncts(c, nest.block->predicate), kept = terms;
  FOR_EACH (term, terms) {
    if (term->kind != EXPR_PAD || !is_harmless(s, &nest, own, term->value)) continue;
    ExprList fewer = {0};
    FOR_EACH (other, kept)
      if (other != term) PUSH(c, fewer, other);
    if (stays_in_range(c, &nest, bare_tests(c, fewer))) kept = fewer;
  }
  if (kept.count == terms.count) return;

  // An axis promises to stay within its extent, so the tile's loops become the axes.
  ExprList variables = block_variables(c, nest.block), bindings = block_bindings(c, nest.block);
  Block block = {name, .predicate = expr_all(c, kept),
                 .init = stmts_substitute(c, nest.block->init, variables, bindings),
                 .body = stmts_substitute(c, nest.block->body, variables, bindings)};
  FOR_EACH (loop, own)
    APPEND(c, block.axes,
           axes_for(s, stmt_list(c, loop), block_reduces_over(c, nest.block, loop->loop.variable)));
  replace_stmt(s, nest.stmt, stmt_list(c, stmt_block(c, block)));
}
