// The primitive that trades a block's tests for a larger copy of an operand: a border in place of
// the guards around its reads, or room for loops that are rounded up to whole tiles.
//
//   y[i] += (x[i + k - 1] if 0 <= i + k - 1 < n else 0) * w[k]
// becomes
//   x.padded[h] = x[h - 1] if 0 <= h - 1 < n else 0
//   y[i] += x.padded[i + k] * w[k]
#include "ir/spell.h"
#include "schedule/primitives.h"

typedef struct Border {
  const Buffer *whole, *padded;
  const Expr *filler;
  ExprList low;       // the index in `whole` at which each axis of `padded` starts
  const Facts *facts; // in the block
} Border;

static const Expr *into_padded(Context *c, const Expr *e, void *data) {
  const Border *border = data;
  if (e->kind != EXPR_LOAD || e->buffer != border->whole) return e;
  ExprList indices = LIST_COPY(c, e->indices);
  FOR_RANGE (i, indices.count)
    indices.items[i] = expr_sub(c, indices.items[i], border->low.items[i]);
  return expr_load(c, border->padded, indices);
}

// The extent of an axis, widened to all that the block reads of it without its tests.
static Range reach(Schedule *s, const Nest *nest, const Border *border, int axis) {
  Context *c = s->c;
  const Facts *facts = symbols_facts(c, s->kernel->sizes);
  ExprList variables = loop_variables(c, nest->loops), extents = loop_extents(c, nest->loops);
  FOR_EACH (own, nest->block->axes) {
    PUSH(c, variables, own.variable);
    PUSH(c, extents, own.extent);
  }
  const Expr *extent = border->whole->shape.items[axis];
  Range all = {expr_index(c, 0), expr_offset(c, extent, -1)};
  FOR_EACH (load, nest_reads(c, nest, border->whole)) {
    const Expr *index = load->indices.items[axis];
    if (prove(c, border->facts, expr_within(c, index, extent))) continue;
    Range range = range_over(c, facts, index, variables, extents);
    if (!expr_is_pure(index) || !range.low || !expr_is_pure(range.high))
      refuse(s, "it is not known how far `%s` reaches", spell_expr(c, load));
    if (!prove_nonnegative(c, border->facts, index)) all.low = expr_min(c, all.low, range.low);
    all.high = expr_max(c, all.high, range.high);
  }
  return (Range){simplify(c, facts, all.low), simplify(c, facts, all.high)};
}

// Adds the padded copy to `before`, and makes the nest's block, which is a draft, read it.
static void add_border(Schedule *s, const Nest *nest, Block *block, Border border,
                       StmtList *before) {
  Context *c = s->c;
  ExprList shape = {0}, element = {0};
  FOR_RANGE (axis, border.whole->shape.count) {
    Range range = reach(s, nest, &border, axis);
    PUSH(c, border.low, range.low);
    PUSH(c, shape, expr_offset(c, expr_sub(c, range.high, range.low), 1));
  }
  Block copy = block_over(s, fresh_variable(s, "%s.padded", border.whole->name)->name, shape);
  border.padded = buffer_make(c, (Buffer){copy.name, border.whole->type, .shape = shape});
  const Facts *facts = symbols_facts(c, s->kernel->sizes);
  FOR_RANGE (i, shape.count) {
    PUSH(c, element, expr_add(c, copy.axes.items[i].variable, border.low.items[i]));
    facts = facts_loop(c, facts, copy.axes.items[i].variable, shape.items[i]);
  }
  const Expr *value = read_or(c, facts, expr_load(c, border.whole, element), border.filler);
  copy.body =
      stmt_list(c, stmt_store(c, expr_load(c, border.padded, block_variables(c, &copy)), value));
  PUSH(c, *before, stmt_allocate(c, border.padded, NULL));
  PUSH(c, *before, own_nest(c, copy));
  block->init = stmts_transform_exprs(c, block->init, into_padded, &border);
  block->body = stmts_transform_exprs(c, block->body, into_padded, &border);
}

// Drops what changes nothing. A product with 0 counts as 0, as in every padded convolution.
static const Expr *drop_identity(Context *c, const Expr *e, void *data) {
  (void)data;
  if (e->kind != EXPR_ADD && e->kind != EXPR_MUL && e->kind != EXPR_MIN && e->kind != EXPR_MAX)
    return e->kind == EXPR_SUB && expr_is(e->right, 0) ? e->left : e;
  if (e->kind == EXPR_MUL && (expr_is(e->left, 0) || expr_is(e->right, 0)))
    return expr_integer(c, e->type, 0);
  const Expr *identity = combiner_identity(c, e->kind, e->type);
  if (e->left == identity || (e->kind == EXPR_ADD && expr_is(e->left, 0))) return e->right;
  return e->right == identity || (e->kind == EXPR_ADD && expr_is(e->right, 0)) ? e->left : e;
}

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
  return value != guarded && expr_transform(c, value, drop_identity, NULL) == fallback;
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

static const Facts *facts_in(Schedule *s, const Nest *nest) {
  const Facts *facts = symbols_facts(s->c, s->kernel->sizes);
  FOR_EACH (loop, nest->loops) facts = stmt_facts_inside(s->c, facts, loop, 0);
  FOR_EACH (axis, nest->block->axes) facts = facts_loop(s->c, facts, axis.variable, axis.extent);
  return facts;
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

// The updates beyond the old extent of a reduction axis must read fillers that change nothing.
static void require_void_excess(Schedule *s, const Nest *nest, Axis old, const Syntax *filler) {
  Context *c = s->c;
  const Facts *facts = facts_assume(c, facts_in(s, nest), expr_le(c, old.extent, old.variable));
  const Stmt *update = LAST(nest->block->body);
  const Expr *value = update->store.value;
  FOR_EACH (load, block_operands(c, nest->block))
    FOR_RANGE (i, load->indices.count) {
      const Expr *index = load->indices.items[i];
      if (expr_uses(c, index, old.variable) &&
          prove(c, facts, expr_le(c, load->buffer->shape.items[i], index)))
        value = expr_replace(c, value, load, read_filler(c, filler, load->type));
    }
  if (expr_transform(c, value, drop_identity, NULL) != update->store.target)
    refuse(s, "more iterations of `%s` would change the result of `%s`, to `%s`; see value=",
           old.binding->name, nest->block->name, spell_expr(c, value));
}

// The block stores a larger buffer, of which a block that is added to `after` copies a part.
static void widen_target(Schedule *s, Block *block, StmtList *before, StmtList *after) {
  Context *c = s->c;
  const Expr *target = block_target(block);
  const Buffer *whole = target->buffer;
  ExprList shape = LIST_COPY(c, whole->shape);
  FOR_RANGE (i, shape.count)
    if (block_axis(block, target->indices.items[i]))
      shape.items[i] = block_axis(block, target->indices.items[i])->extent;
  if (LISTS_EQUAL(shape, whole->shape)) return;
  Name name = fresh_variable(s, "%s.padded", whole->name)->name;
  const Buffer *padded = buffer_make(c, (Buffer){name, whole->type, .shape = shape});
  block->init = stmts_replace_buffer(c, block->init, whole, padded);
  block->body = stmts_replace_buffer(c, block->body, whole, padded);
  Block copy = block_over(s, name, whole->shape);
  ExprList element = block_variables(c, &copy);
  copy.body =
      stmt_list(c, stmt_store(c, expr_load(c, whole, element), expr_load(c, padded, element)));
  PUSH(c, *before, stmt_allocate(c, padded, NULL));
  PUSH(c, *after, own_nest(c, copy));
}

// Rounds up the extents of the block's loops and axes, and returns the axes as they were.
static AxisList round_up(Schedule *s, Block *block, StmtList *own, NameList loops,
                         IntegerList multiples) {
  Context *c = s->c;
  if (loops.count != multiples.count)
    refuse(s, "pad takes a multiple for each loop, but has %d for %d", multiples.count,
           loops.count);
  AxisList grown = {0};
  block->axes = LIST_COPY(c, block->axes);
  FOR_RANGE (i, loops.count) {
    Nest at = find_loop(s, loops.items[i]);
    Loop loop = at.stmt->loop;
    if (!CONTAINS(*own, at.stmt))
      refuse(s, "`%s` is no loop of block `%s`, or is named twice", loops.items[i], block->name);
    if (multiples.items[i] < 1 || multiples.items[i] > INT32_MAX)
      refuse(s, "a multiple is between 1 and %d", INT32_MAX);
    const Expr *tiles = expr_ceil_div(c, loop.extent, expr_index(c, multiples.items[i]));
    loop.extent = expr_scale(c, tiles, multiples.items[i]);
    Axis *axis = &block->axes.items[INDEX_OF(block_bindings(c, block), loop.variable)];
    if (loop.extent != axis->extent) PUSH(c, grown, *axis);
    axis->extent = loop.extent;
    own->items[INDEX_OF(*own, at.stmt)] = stmt_loop(c, loop);
  }
  return grown;
}

void primitive_pad_loops(Schedule *s, Name name, NameList loops, IntegerList multiples,
                         const Syntax *filler) {
  Context *c = s->c;
  Nest nest = schedule_nest(s, name);
  const Stmt *root = own_root(c, &nest);
  const Expr *target = only_target(s, nest.block);
  if (!block_of_nest(c, root) || !expr_is(nest.block->predicate, true) ||
      starts_from_target(c, nest.block) || (nest.loops.count && root != nest.loops.items[0]))
    refuse(s, "block `%s` must store all of `%s`, in loops that no step has changed", name,
           target->buffer->name);
  if (stmts_find_exprs(c, stmt_list(c, root), EXPR_CHECKED).count)
    refuse(s, "block `%s` makes checks, which more iterations might fail", name);
  Block block = *nest.block;
  block.init = stmts_expand_lets(c, block.init);
  block.body = stmts_expand_lets(c, block.body);
  Nest draft = {.block = &block, .loops = LIST_COPY(c, nest.loops)};
  Block grown = {.axes = round_up(s, &block, &draft.loops, loops, multiples)};
  FOR_EACH (axis, grown.axes)
    if (axis.reduces) require_void_excess(s, &draft, axis, filler);

  StmtList before = {0}, after = {0};
  BufferList exceeded = {0};
  FOR_EACH (load, block_operands(c, &block))
    if (expr_uses_any(c, load, block_variables(c, &grown))) PUSH_UNIQUE(c, exceeded, load->buffer);
  FOR_EACH (whole, exceeded) {
    Border border = {whole, .filler = read_filler(c, filler, whole->type),
                     .facts = facts_in(s, &draft)};
    add_border(s, &draft, &block, border, &before);
  }
  widen_target(s, &block, &before, &after);
  block.body = stmts_share(c, block.body, &s->names, "t");
  PUSH(c, before, wrap_in_loops(c, draft.loops, stmt_block(c, block)));
  APPEND(c, before, after);
  replace_stmt(s, root, before);
}
