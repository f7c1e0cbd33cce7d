// The primitive that trades the tests around a block's reads for a copy with a border.
//
//   y[i] += (x[i + k - 1] if 0 <= i + k - 1 < n else 0) * w[k]
// becomes
//   x.padded[h] = x[h - 1] if 0 <= h - 1 < n else 0
//   y[i] += x.padded[i + k] * w[k]
#include "ir/spell.h"
#include "schedule/border.h"

// Whether `guarded` can be evaluated where `test` fails, and then gives `fallback` by the border.
static bool border_replaces(Context *c, const Border *border, const Facts *facts, const Expr *test,
                            const Expr *guarded, const Expr *fallback) {
  if (!expr_is_pure(test) || (guarded->holds & HOLDS_CHECK)) return false;
  const Expr *value = guarded;
  FOR_EACH (load, expr_find(c, guarded, EXPR_LOAD)) {
    ExprList tests = range_tests(c, facts, load);
    if (load->buffer != border->whole) {
      if (tests.count) return false;
    } else if (prove(c, facts_assume(c, facts, expr_all(c, tests)), test)) {
      value = expr_replace(c, value, load, border->filler);
    }
  }
  return value != guarded && without_identities(c, value) == fallback;
}

static const Facts *assuming_others(Context *c, const Facts *facts, ExprList terms, int except) {
  FOR_RANGE (i, terms.count)
    if (i != except) facts = facts_assume(c, facts, terms.items[i]);
  return facts;
}

// The terms of `not condition`.
static ExprList negated(Context *c, const Expr *condition) {
  if (condition->kind != EXPR_OR) return LIST_OF(c, ExprList, expr_unary(c, EXPR_NOT, condition));
  ExprList terms = negated(c, condition->left);
  APPEND(c, terms, negated(c, condition->right));
  return terms;
}

static const Expr *drop_guards(Context *c, const Expr *e, void *data) {
  const Border *border = data;
  if (e->kind != EXPR_CONDITIONAL) return e;
  FOR_RANGE (flipped, 2) {
    ExprList terms = flipped ? negated(c, e->condition) : expr_conjuncts(c, e->condition);
    const Expr *guarded = flipped ? e->otherwise : e->then,
               *fallback = flipped ? e->then : e->otherwise;
    bool dropped = false;
    FOR_RANGE (i, terms.count)
      if (border_replaces(c, border, assuming_others(c, border->facts, terms, i), terms.items[i],
                          guarded, fallback)) {
        terms.items[i] = expr_bool(c, true);
        dropped = true;
      }
    if (dropped) return expr_ternary(c, EXPR_CONDITIONAL, expr_all(c, terms), guarded, fallback);
  }
  return e;
}

// The predicate without the terms that only skip updates which the border makes void.
static const Expr *needed_predicate(Context *c, const Nest *nest, const Border *border) {
  const Block *block = nest->block;
  ExprList terms = expr_conjuncts(c, block->predicate), sums = {0};
  if (block->body.count != 1) return block->predicate;
  const Stmt *update =
      stmts_substitute(c, block->body, block_variables(c, block), block_bindings(c, block))
          .items[0];
  FOR_EACH (loop, nest->loops)
    if (block_reduces_over(c, block, loop->loop.variable)) PUSH(c, sums, loop->loop.variable);
  FOR_RANGE (i, terms.count) {
    const Facts *facts = assuming_others(c, nest->facts, terms, i);
    bool void_update = expr_uses_any(c, terms.items[i], sums);
    FOR_EACH (axis, block->axes)
      void_update = void_update && prove(c, facts, expr_within(c, axis.binding, axis.extent));
    if (void_update && border_replaces(c, border, facts, terms.items[i], update->store.value,
                                       update->store.target))
      terms.items[i] = expr_bool(c, true);
  }
  return expr_all(c, terms);
}

void primitive_pad_operand(Schedule *s, Name name, Name buffer, const Syntax *filler) {
  Context *c = s->c;
  Nest nest = schedule_nest(s, name);
  const Buffer *whole = operand_reads(s, &nest, buffer).items[0]->buffer;
  const Stmt *top = top_of(&nest, loops_inside(s, &nest, NULL));
  if (CONTAINS(buffers_written(c, stmt_list(c, top)), whole))
    refuse(s, "`%s` is written further in, in loop `%s`; pad it first", buffer, name_of_loop(top));
  if (stmts_touch(c, nest.block->init, whole))
    refuse(s, "the init of `%s` reads `%s`", name, buffer);
  Border border = {whole, .filler = read_filler(c, filler, whole->type),
                   .facts = facts_in(s, &nest)};
  Block block = *nest.block;
  Nest draft = nest;
  draft.block = &block;
  StmtList guarded = stmts_expand_lets(c, block.body), before = {0};
  block.body = stmts_transform_exprs(c, guarded, drop_guards, &border);
  block.predicate = needed_predicate(c, &draft, &border);
  bool changed = !LISTS_EQUAL(block.body, guarded) || block.predicate != nest.block->predicate;
  // The reader of scripts gives a guarded operand of a sum its border by itself.
  if (!changed && whole->name != buffer) return;
  if (!changed)
    refuse(s, "a border of %s around `%s` would replace no test in block `%s`; see value=",
           spell_expr(c, border.filler), buffer, name);
  add_border(s, &draft, &block, border, &before);
  block.body = stmts_share(c, block.body, &s->names, "t");
  rebuild_around(s, &nest, stmt_block(c, block), NULL, before, (StmtList){0});
}
