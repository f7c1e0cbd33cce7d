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

static bool fills_its_storage(Builder *b, const Value *value) {
  Context *c = b->c;
  const Type *type = value->type, *whole = value_storage(value)->type;
  return type_is_row_major(c, type) && expr_is(type->layout.offset, 0) &&
         type->element == whole->element &&
         has_symbols_of(c, type, whole, symbols_variables(c, graph_read_symbols(c, &b->graph))) &&
         prove_equal(c, b->facts, storage_size(c, b->facts, type),
                     storage_size(c, b->facts, whole));
}

static const Value *dense_copy(Builder *b, const Value *value, Side side) {
  return add_copy_on(b, side, value, strides_row_major(b->c, value->type->shape), (Site){0});
}

static void enter(Builder *b, const Graph *graph, void *sides) {
  if (!b->frame) *(Sides *)sides = sides_of(b->c, graph);
}

static void keep(Builder *b, const Binding *old, void *sides) {
  if (old->kind != BINDING_LOOP) {
    builder_keep(b, old);
    return;
  }
  Binding draft = builder_redraft(b, old);
  ValueList carried = control_carried(&draft);
  FOR_RANGE (i, carried.count)
    if (!type_is_row_major(b->c, carried.items[i]->type))
      carried.items[i] = dense_copy(b, carried.items[i], sides_value(sides, old->results.items[i]));
  builder_add_for(b, old, draft);
}

static void separate(Builder *b, const Graph *old, void *sides) {
  Map claimed = {0};
  b->graph.outputs = LIST_COPY(b->c, b->graph.outputs);
  FOR_RANGE (i, b->graph.outputs.count) {
    Output *output = &b->graph.outputs.items[i];
    const Value *storage = value_storage(output->value);
    if (storage_is_temporary(&claimed, storage) && fills_its_storage(b, output->value))
      map_put_integer(b->c, &claimed, storage, i + 1);
    else
      output->value = dense_copy(b, output->value, sides_output(sides, old, i));
  }
}

static Rewriter rewriter(const PassContext *context) {
  return (Rewriter){enter, keep, separate, NEW(context->c, Sides)};
}

const Pass pass_separate_outputs = {
    .name = "separate-outputs",
    .summary = "Gives each output dense memory of its own",
    .essential = true,
    .on_graphs = rewriter,
};
