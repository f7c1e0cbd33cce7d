// Makes each output a dense tensor with memory of its own, so that it can be computed in the
// caller's buffer. An output that is one already costs nothing, even as a view; any other is
// copied. So it is with a region's outputs, and what a loop carries is dense from the start.
//
//   y: float32[n] = relu(x)               y: float32[n] = relu(x)
//   return y, x                    =>     x_2: float32[n] = copy(x)
//                                         return y, x_2
#include "graph/blocks.h"
#include "ir/sides.h"
#include "lower/late.h"
#include "lower/passes.h"
#include "lower/storage.h"

// The sizes may agree only by a check on data, which comes after the storage has been written.
static bool has_symbols_of(Context *c, const Type *type, const Type *whole, Late late) {
  FOR_EACH (variable, late)
    if (exprs_use(c, layout_sizes(c, whole), variable) && !exprs_use(c, type->shape, variable))
      return false;
  return true;
}

static bool fills_its_storage(Builder *b, Late read, const Value *value) {
  Context *c = b->c;
  const Type *type = value->type, *whole = value_storage(value)->type;
  return type_is_row_major(c, type) && expr_is(type->layout.offset, 0) &&
         type->element == whole->element && has_symbols_of(c, type, whole, read) &&
         prove_equal(c, b->facts, storage_size(c, b->facts, type),
                     storage_size(c, b->facts, whole));
}

static const Value *dense_copy(Builder *b, const Value *value, Side side) {
  return add_copy_on(b, side, value, strides_row_major(b->c, value->type->shape), (Site){0});
}

typedef struct Separator {
  Sides sides;
  Map controls; // the binding of each old region
} Separator;

static void enter(Builder *b, const Graph *graph, void *data) {
  if (!b->frame) ((Separator *)data)->sides = sides_of(b->c, graph);
}

static void keep(Builder *b, const Binding *old, void *data) {
  Separator *s = data;
  FOR_EACH (region, binding_regions(old)) map_put(b->c, &s->controls, region, old);
  if (old->kind != BINDING_LOOP) {
    builder_keep(b, old);
    return;
  }
  Binding draft = builder_redraft(b, old);
  ValueList carried = control_carried(&draft);
  FOR_RANGE (i, carried.count)
    if (!type_is_row_major(b->c, carried.items[i]->type))
      carried.items[i] =
          dense_copy(b, carried.items[i], sides_value(&s->sides, old->results.items[i]));
  builder_add_for(b, old, draft);
}

// A region's output may be spelled with a size that the region reads, and that its checks show to
// agree with the result. It is copied after those checks, and takes the result's extents.
static const Value *as_result(Builder *b, const Value *value, const Value *result, Side side) {
  Context *c = b->c;
  const Value *copy = dense_copy(b, value, side);
  ExprList shape = result->type->shape; // that of a stacked result has one more axis
  shape = SLICE(shape, shape.count - value->type->shape.count, shape.count);
  const Type *type = type_tensor(c, value->type->element, shape);
  type = type_with_layout(c, type, (Layout){copy, NULL, type->layout.strides});
  Binding view = {BINDING_VIEW, .arguments = LIST_OF(c, ValueList, copy),
                  .results = builder_draft(b, value->name, NULL, type)};
  return builder_add(b, view)->results.items[0];
}

static void separate(Builder *b, const Graph *old, void *data) {
  Context *c = b->c;
  const Separator *s = data;
  const Binding *control = map_get(&s->controls, old);
  Late read = symbols_variables(c, graph_read_symbols(c, &b->graph));
  Map claimed = {0};
  b->graph.outputs = LIST_COPY(c, b->graph.outputs);
  FOR_RANGE (i, b->graph.outputs.count) {
    Output *output = &b->graph.outputs.items[i];
    const Value *storage = value_storage(output->value);
    Side side = sides_output(&s->sides, old, i);
    if (control && late_has_type(c, read, output->value->type))
      output->value = as_result(b, output->value, control->results.items[i], side);
    else if (storage_is_temporary(&claimed, storage) && fills_its_storage(b, read, output->value))
      map_put_integer(c, &claimed, storage, i + 1);
    else
      output->value = dense_copy(b, output->value, side);
  }
}

static Rewriter rewriter(const PassContext *context) {
  return (Rewriter){enter, keep, separate, NEW(context->c, Separator)};
}

const Pass pass_separate_outputs = {
    .name = "separate-outputs",
    .summary = "Gives each output dense memory of its own",
    .essential = true,
    .on_graphs = rewriter,
};
