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

static bool sizes_agree(Context *c, const Facts *facts, const Type *first, const Type *second) {
  return prove_equal(c, facts, storage_size(c, facts, first), storage_size(c, facts, second));
}

static bool fills_its_storage(Builder *b, const Value *value) {
  const Type *type = value->type, *whole = value_storage(value)->type;
  return type_is_row_major(b->c, type) && expr_is(type->layout.offset, 0) &&
         type->element == whole->element && sizes_agree(b->c, b->facts, type, whole);
}

static const Value *dense_copy(Builder *b, const Value *value, Side side) {
  return add_copy_on(b, side, value, strides_row_major(b->c, value->type->shape), (Site){0});
}

typedef struct Separator {
  Sides sides;
  Map controls; // the binding of each old region
  const Facts *on_entry;
} Separator;

static void enter(Builder *b, const Graph *graph, void *data) {
  Separator *s = data;
  if (!b->frame) s->sides = sides_of(b->c, graph);
  s->on_entry = b->facts;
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

// What the caller of a graph has room for: the output, or what a region's binding makes of it.
static const Type *room_for(Context *c, const Binding *control, int position, const Type *output) {
  if (!control) return output;
  ExprList shape = control->results.items[position]->type->shape; // a stacked one has one more axis
  return type_tensor(c, output->element,
                     SLICE(shape, shape.count - output->shape.count, shape.count));
}

// A region's output may be spelled with a size that the region reads, and that its checks show to
// agree with the result. It is copied after those checks, and takes the result's extents.
static const Value *as_result(Builder *b, const Value *value, const Type *room, Side side) {
  Context *c = b->c;
  const Value *copy = dense_copy(b, value, side);
  const Type *type = type_with_layout(c, room, (Layout){copy, NULL, room->layout.strides});
  Binding view = {BINDING_VIEW, .arguments = LIST_OF(c, ValueList, copy),
                  .results = builder_draft(b, value->name, NULL, type)};
  return builder_add(b, view)->results.items[0];
}

static void separate(Builder *b, const Graph *old, void *data) {
  Context *c = b->c;
  const Separator *s = data;
  const Binding *control = map_get(&s->controls, old);
  Late read = symbols_variables(c, graph_read_symbols(c, &b->graph));
  const Facts *early = read.count ? late_excluded(c, read, s->on_entry, &b->graph) : NULL;
  Map claimed = {0};
  b->graph.outputs = LIST_COPY(c, b->graph.outputs);
  FOR_RANGE (i, b->graph.outputs.count) {
    Output *output = &b->graph.outputs.items[i];
    const Value *value = output->value, *storage = value_storage(value);
    const Type *room = room_for(c, control, i, value->type);
    Side side = sides_output(&s->sides, old, i);
    bool is_late = late_has_type(c, read, value->type);
    // A check on data may come after the storage has been written, so it cannot vouch for the room.
    // The entry's late output has a block of its storage's size.
    bool has_room = !read.count || is_late || sizes_agree(c, early, room, storage->type);
    if (control && is_late)
      output->value = as_result(b, value, room, side);
    else if (has_room && storage_is_temporary(&claimed, storage) && fills_its_storage(b, value))
      map_put_integer(c, &claimed, storage, i + 1);
    else
      output->value = dense_copy(b, value, side);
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
