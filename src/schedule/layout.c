// The primitives that change where a buffer's elements lie: transform_layout and storage_align.
// A parameter keeps its layout, so the kernel works on a copy that one more block packs or unpacks.
#include "ir/spell.h"
#include "schedule/primitives.h"

typedef struct Packing {
  const Buffer *old, *packed;
  ExprList variables, indices; // element `variables` of the old buffer lies at `indices`
  Block sweep;                 // over the packed buffer
  bool is_inverted;            // or else the rest is not known
  ExprList positions, inverse; // the old element at `positions`, and later at the sweep's variables
  const Expr *occupied;        // whether there is one
} Packing;

static const Expr *into_packed(Context *c, const Expr *e, void *data) {
  const Packing *layout = data;
  if (e->kind != EXPR_LOAD || e->buffer != layout->old) return e;
  return expr_load(c, layout->packed,
                   exprs_substitute(c, layout->indices, layout->variables, e->indices));
}

// The extents of the new indices, up to the first that may be negative or has no bound.
static ExprList bounded_shape(Schedule *s, const Packing *layout) {
  Context *c = s->c;
  const Facts *outside = s->facts, *inside = outside;
  FOR_RANGE (i, layout->variables.count)
    inside = facts_loop(c, inside, layout->variables.items[i], layout->old->shape.items[i]);
  ExprList shape = {0};
  FOR_EACH (index, layout->indices) {
    Range range = range_over(c, outside, index, layout->variables, layout->old->shape);
    if (!range.high || !prove_nonnegative(c, inside, index)) break;
    PUSH(c, shape, as_count(s, outside, simplify(c, outside, expr_offset(c, range.high, 1))));
  }
  return shape;
}

// Refuses a map that is not one-to-one. `written` are the indices as the user spelled them.
static ExprList packed_shape(Schedule *s, Packing *layout, ExprList written) {
  Context *c = s->c;
  const Buffer *old = layout->old;
  ExprList shape = bounded_shape(s, layout);
  FOR_RANGE (i, written.count)
    PUSH(c, layout->positions, expr_index_variable(c, format(c, "@%d", i)));
  layout->inverse = invert_indices(c, s->facts, layout->variables, old->shape, layout->indices,
                                   layout->positions);
  layout->is_inverted = shape.count == written.count && layout->inverse.count == old->shape.count;
  if (layout->is_inverted ||
      try_every_element(c, layout->variables, old->shape, layout->indices, &shape))
    return shape;
  if (shape.count < written.count)
    refuse(s,
           "the new index `%s` may be negative, or has no known bound; for constant extents, a map "
           "of up to %d elements may be any that is one-to-one",
           spell_expr(c, written.items[shape.count]), MOST_TRIED_ELEMENTS);
  refuse(s,
         "the map is not one-to-one, or not seen to be: two elements of `%s` may land at (%s); "
         "permute, split with // and %%, merge, shift, reverse or skew the indices",
         old->name, spell_exprs(c, written));
}

// Puts the inverse in terms of the sweep, and finds where it gives an element.
static void find_occupied(Schedule *s, Packing *layout) {
  Context *c = s->c;
  ExprList positions = block_variables(c, &layout->sweep);
  layout->inverse = exprs_substitute(c, layout->inverse, layout->positions, positions);
  const Facts *facts = block_facts(c, s->facts, &layout->sweep);
  layout->inverse = simplify_all(c, facts, layout->inverse);
  ExprList tests = range_tests(c, facts, expr_load(c, layout->old, layout->inverse));
  facts = facts_assume(c, facts, expr_all(c, tests));
  FOR_RANGE (i, positions.count) {
    const Expr *back = simplify(
        c, facts, expr_substitute(c, layout->indices.items[i], layout->variables, layout->inverse));
    if (!prove_equal(c, facts, back, positions.items[i]))
      PUSH(c, tests, expr_eq(c, back, positions.items[i]));
  }
  layout->occupied = expr_all(c, tests);
}

static const Expr *swept_element(Context *c, const Packing *layout) {
  return expr_load(c, layout->packed, block_variables(c, &layout->sweep));
}

static const Stmt *packing_nest(Schedule *s, const Packing *layout, const Expr *filler) {
  Context *c = s->c;
  Block block = layout->sweep;
  const Expr *value = expr_ternary(c, EXPR_CONDITIONAL, layout->occupied,
                                   expr_load(c, layout->old, layout->inverse), filler);
  block.body = stmt_list(c, stmt_store(c, swept_element(c, layout), value));
  return own_nest(s, block);
}

// Without an inverse the gaps are not known, so it fills everything.
static StmtList filling_nest(Schedule *s, const Packing *layout, const Expr *filler) {
  Context *c = s->c;
  Block block = layout->sweep;
  if (layout->is_inverted)
    block.predicate = expr_substitute(c, expr_unary(c, EXPR_NOT, layout->occupied),
                                      block_variables(c, &block), block_bindings(c, &block));
  if (layout->is_inverted
          ? expr_is(layout->occupied, true)
          : expr_product(c, layout->packed->shape) == expr_product(c, layout->old->shape))
    return (StmtList){0};
  block.body = stmt_list(c, stmt_store(c, swept_element(c, layout), filler));
  return stmt_list(c, own_nest(s, block));
}

// Copies each of the old buffer's elements to its new place, or back.
static const Stmt *moving_nest(Schedule *s, Packing *layout, Name name, bool back) {
  Context *c = s->c;
  Block block = block_over(s, name, layout->old->shape);
  const Expr *old = expr_load(c, layout->old, block_variables(c, &block));
  const Expr *packed = into_packed(c, old, layout);
  block.body = stmt_list(c, back ? stmt_store(c, old, packed) : stmt_store(c, packed, old));
  return own_nest(s, block);
}

void primitive_transform_layout(Schedule *s, Name name, ExprList variables, ExprList indices,
                                const Syntax *filler) {
  Context *c = s->c;
  Packing layout = {.old = find_buffer(s, name)};
  const Buffer *old = layout.old;
  if (variables.count != old->shape.count)
    refuse(s, "`%s` has %d axes, but the map takes %d", name, old->shape.count, variables.count);
  require_elementwise(s, old);
  const Stmt *allocation = find_allocation(s, old);
  bool input = !allocation && kernel_parameter(s->kernel, old)->role < ROLE_OUTPUT;
  FOR_RANGE (i, variables.count) PUSH(c, layout.variables, fresh_variable(s, "v"));
  layout.indices = exprs_substitute(c, indices, variables, layout.variables);
  ExprList shape = packed_shape(s, &layout, indices);
  Name packed = allocation ? name : fresh_variable(s, "%s.packed", name)->name;
  layout.packed = tile_buffer(s, (Buffer){packed, old->type, .scope = old->scope, .shape = shape});
  bool gathers = input && layout.is_inverted;
  layout.sweep =
      block_over(s, gathers ? packed : fresh_variable(s, "%s.padding", name)->name, shape);
  if (layout.is_inverted) find_occupied(s, &layout);

  const Expr *value = read_filler(c, filler, old->type);
  StmtList start = stmt_list(c, stmt_allocate(c, layout.packed, NULL));
  APPEND(c, start,
         gathers ? stmt_list(c, packing_nest(s, &layout, value)) : filling_nest(s, &layout, value));
  if (input && !gathers) PUSH(c, start, moving_nest(s, &layout, packed, false));
  StmtList body = stmts_transform_exprs(c, s->kernel->body, into_packed, &layout);
  if (allocation) {
    s->kernel = kernel_with_body(c, s->kernel, body);
    replace_stmt(s, allocation, start);
    return;
  }
  APPEND(c, start, body);
  if (!input)
    PUSH(c, start, moving_nest(s, &layout, fresh_variable(s, "%s.unpacked", name)->name, true));
  s->kernel = kernel_with_body(c, s->kernel, start);
}

void primitive_storage_align(Schedule *s, Name name, int64_t axis, int64_t factor, int64_t offset) {
  Context *c = s->c;
  const Buffer *old = find_buffer(s, name);
  if (!find_allocation(s, old))
    refuse(s, "`%s` is a parameter, and keeps its strides; see cache_read and cache_write", name);
  int rank = old->shape.count;
  if (axis < -rank || axis >= rank)
    refuse(s, "`%s` has %d axes, and no axis %lld", name, rank, (long long)axis);
  if (factor < 1 || factor > INT32_MAX || offset < 0 || offset >= factor)
    refuse(s, "the factor is between 1 and %d, and the offset is below it", INT32_MAX);
  require_elementwise(s, old);
  if (axis < 0) axis += rank;

  // The axes inside keep their strides, and those outside make room.
  Buffer aligned = *old;
  aligned.strides = LIST_COPY(c, old->strides);
  IntegerList order = strides_order(c, old->strides);
  const Expr *stride = old->strides.items[axis], *period = expr_index(c, factor);
  stride =
      expr_add(c, stride, expr_floor_mod(c, expr_sub(c, expr_index(c, offset), stride), period));
  for (int i = INDEX_OF(order, axis); i >= 0 && !expr_is(old->shape.items[axis], 1); i--) {
    aligned.strides.items[order.items[i]] = stride;
    stride = expr_mul(c, stride, old->shape.items[order.items[i]]);
  }
  s->kernel = kernel_with_body(
      c, s->kernel, stmts_replace_buffer(c, s->kernel->body, old, buffer_make(c, aligned)));
}
