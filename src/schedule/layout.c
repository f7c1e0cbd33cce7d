// The primitives that change where a buffer's elements lie: transform_layout and storage_align.
// A parameter keeps its layout, so the kernel works on a copy that one more block packs or unpacks.
#include "ir/spell.h"
#include "schedule/primitives.h"

typedef struct Packing {
  const Buffer *old, *packed;
  ExprList variables, indices; // element `variables` of the old buffer lies at `indices`
  Block sweep;                 // over the packed buffer
  ExprList inverse;            // the old element, at the variables of `sweep`
  const Expr *occupied;        // whether there is one
} Packing;

static const Expr *into_packed(Context *c, const Expr *e, void *data) {
  const Packing *layout = data;
  if (e->kind != EXPR_LOAD || e->buffer != layout->old) return e;
  return expr_load(c, layout->packed,
                   exprs_substitute(c, layout->indices, layout->variables, e->indices));
}

static const Facts *facts_over(Context *c, const Facts *facts, const Block *block) {
  FOR_EACH (axis, block->axes) facts = facts_loop(c, facts, axis.variable, axis.extent);
  return facts;
}

// `written` are the indices as the user spelled them.
static ExprList packed_shape(Schedule *s, const Packing *layout, ExprList written) {
  Context *c = s->c;
  const Facts *outside = s->facts, *inside = outside;
  FOR_RANGE (i, layout->variables.count)
    inside = facts_loop(c, inside, layout->variables.items[i], layout->old->shape.items[i]);
  ExprList shape = {0};
  FOR_RANGE (i, written.count) {
    const Expr *index = layout->indices.items[i];
    Range range = range_over(c, outside, index, layout->variables, layout->old->shape);
    if (!range.high || !prove_nonnegative(c, inside, index))
      refuse(s, "the new index `%s` may be negative, or has no known bound",
             spell_expr(c, written.items[i]));
    PUSH(c, shape, as_count(s, outside, simplify(c, outside, expr_offset(c, range.high, 1))));
  }
  return shape;
}

static void find_inverse(Schedule *s, Packing *layout, ExprList written) {
  Context *c = s->c;
  const Facts *facts = s->facts;
  ExprList positions = block_variables(c, &layout->sweep);
  layout->inverse =
      invert_indices(c, facts, layout->variables, layout->old->shape, layout->indices, positions);
  if (layout->inverse.count != layout->variables.count)
    refuse(s,
           "the map is not one-to-one, or not seen to be: two elements of `%s` may land at (%s); "
           "permute, split with // and %%, merge, shift, reverse or skew the indices",
           layout->old->name, spell_exprs(c, written));
  facts = facts_over(c, facts, &layout->sweep);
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

static const Stmt *packing_nest(Context *c, const Packing *layout, const Expr *filler) {
  Block block = layout->sweep;
  const Expr *value = expr_ternary(c, EXPR_CONDITIONAL, layout->occupied,
                                   expr_load(c, layout->old, layout->inverse), filler);
  block.body = stmt_list(c, stmt_store(c, swept_element(c, layout), value));
  return own_nest(c, block);
}

static StmtList filling_nest(Context *c, const Packing *layout, const Expr *filler) {
  if (expr_is(layout->occupied, true)) return (StmtList){0};
  Block block = layout->sweep;
  block.predicate = expr_substitute(c, expr_unary(c, EXPR_NOT, layout->occupied),
                                    block_variables(c, &block), block_bindings(c, &block));
  block.body = stmt_list(c, stmt_store(c, swept_element(c, layout), filler));
  return stmt_list(c, own_nest(c, block));
}

static const Stmt *unpacking_nest(Schedule *s, Packing *layout) {
  Context *c = s->c;
  Block block =
      block_over(s, fresh_variable(s, "%s.unpacked", layout->old->name)->name, layout->old->shape);
  const Expr *element = expr_load(c, layout->old, block_variables(c, &block));
  block.body = stmt_list(c, stmt_store(c, element, into_packed(c, element, layout)));
  return own_nest(c, block);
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
  layout.sweep = block_over(s, input ? packed : fresh_variable(s, "%s.padding", name)->name, shape);
  find_inverse(s, &layout, indices);

  const Expr *value = read_filler(c, filler, old->type);
  StmtList start = stmt_list(c, stmt_allocate(c, layout.packed, NULL));
  APPEND(c, start,
         input ? stmt_list(c, packing_nest(c, &layout, value)) : filling_nest(c, &layout, value));
  StmtList body = stmts_transform_exprs(c, s->kernel->body, into_packed, &layout);
  if (allocation) {
    s->kernel = kernel_with_body(c, s->kernel, body);
    replace_stmt(s, allocation, start);
    return;
  }
  APPEND(c, start, body);
  if (!input) PUSH(c, start, unpacking_nest(s, &layout));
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
