// The primitive that rounds a block's loops up to whole tiles. The added instances read borders,
// and store to spare room or add nothing.
//
//   for k in range(n):           ->    for k in range((n + 3) // 4 * 4):
//       y[()] += x[k]                      y[()] += x.padded[k]
#include "ir/spell.h"
#include "schedule/border.h"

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
  if (without_identities(c, value) != update->store.target)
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
  PUSH(c, *after, own_nest(s, copy));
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
