// Gives each value its strides, from how its block indexes its operands. A contraction puts its
// columns innermost, a window an axis that it does not slide along, and every other block follows
// its main operand; so one layout runs through a whole network. A copy that strides can express
// becomes a view.
//
//   y: [1, 64, 56, 56] = conv(x, w)        y: [1, 64, 56, 56] strided (0, 1, 3584, 64) = conv(x, w)
//   t: [1, 56, 56, 64] = transpose(y)  ->  t: [1, 56, 56, 64] within y = view(y)
#include "graph/blocks.h"
#include "graph/drafts.h"
#include "graph/passes.h"
#include "ir/polynomial.h"

// A window with fewer channels than this is not worth a transposing copy.
enum { FEWEST_CHANNELS = 8 };
// Nor is one whose rows are this long, if it is a pool or no contraction could share the copy.
enum { LONG_ROW = 48 };

typedef struct Chooser {
  Uses uses;
  Map blocks;
  Map tiled; // the new values that will be stored tile by tile
  bool has_contraction;
  bool for_gpu; // whose threads can run along any axis, and where a copy costs a launch
} Chooser;

static IntegerList moved_innermost(Context *c, IntegerList order, int axis) {
  IntegerList moved = {0};
  FOR_EACH (other, order)
    if (other != axis) PUSH(c, moved, other);
  PUSH(c, moved, axis);
  return moved;
}

static bool follows_every_axis(Context *c, const Block *block, const Expr *load) {
  FOR_EACH (axis, block->axes)
    if (!axis.reduces && !expr_is(axis.extent, 1) && !access_stride(c, load, axis.variable))
      return false;
  return true;
}

// A transform's cases are written together, so they lie side by side, a vector apart.
static IntegerList transform_order(Context *c, const Block *block, const Expr *lead) {
  IntegerList order = access_order(c, block, lead);
  int inner = (int)LAST(order);
  FOR_EACH (cases, block_switches(c, block))
    if (!expr_uses(c, lead, cases.variable))
      order = moved_innermost(c, order, INDEX_OF(block_target(block)->indices, cases.variable));
  return moved_innermost(c, order, inner);
}

static bool is_long(const Axis *axis, int64_t least) {
  return axis && !axis->reduces && expr_is_constant(axis->extent) &&
         axis->extent->constant.integer >= least;
}

// The index into the operand's innermost axis; or NULL.
static const Expr *innermost_index(const Expr *load) {
  FOR_RANGE (i, load->indices.count)
    if (expr_is(load->buffer->strides.items[i], 1)) return load->indices.items[i];
  return NULL;
}

// Of the variables that move along the operand's innermost axis, one that does so evenly has the
// long runs there: a pixel shuffle's channel, say, and not the remainders of its positions.
static IntegerList with_even_run(Context *c, const Block *block, const Expr *lead,
                                 IntegerList order) {
  const Expr *index = innermost_index(lead), *slope;
  ExprList variables = block_target(block)->indices;
  for (int i = 0; index && index->holds & HOLDS_DIVISION && i < variables.count; i++)
    if (is_long(block_axis(block, variables.items[i]), FEWEST_CHANNELS) &&
        polynomial_linear(c, index, variables.items[i], &slope, NULL) && !expr_is(slope, 0))
      return moved_innermost(c, order, i);
  return order;
}

static IntegerList natural_order(Context *c, const Kernel *kernel, const Block *block) {
  BlockShape shape = block_shape(c, kernel, block);
  if (shape.kind == BLOCK_CONTRACTION)
    return moved_innermost(c, access_order(c, block, shape.scalar),
                           INDEX_OF(block_target(block)->indices, shape.inner));
  const Expr *lead = block_main_operand(c, kernel, block);
  if (lead && block_switches(c, block).count) return transform_order(c, block, lead);
  if (!lead || !follows_every_axis(c, block, lead)) return access_order(c, block, NULL);
  return with_even_run(c, block, lead, access_order(c, block, lead));
}

// The load of a block that only copies.
static const Expr *copied_load(Context *c, const Block *block) {
  const Expr *value = block && expr_is(block->predicate, true) ? block_value(c, block) : NULL;
  if (!value || value->kind != EXPR_LOAD) return NULL;
  FOR_EACH (index, value->indices)
    if (index->holds & (HOLDS_LOAD | HOLDS_CHECK)) return NULL;
  return value;
}

// If the value is only ever transposed, and its innermost axis stays where it is, it is made in the
// transposed order: then the reshape that so often follows is a view too.
static IntegerList with_reader_in_mind(Context *c, Chooser *chooser, const Value *value,
                                       IntegerList order) {
  const Block *reader = call_block(c, &chooser->blocks, uses_only_reader(&chooser->uses, value));
  const Expr *load = copied_load(c, reader);
  if (!load || !order.count || block_target(reader)->indices.count != order.count) return order;
  IntegerList transposed = {0};
  FOR_RANGE (i, order.count)
    if (expr_is(value->type->shape.items[i], 1)) PUSH(c, transposed, i);
  FOR_EACH (variable, block_target(reader)->indices) {
    int axis = INDEX_OF(load->indices, variable);
    if (axis >= 0) PUSH_UNIQUE(c, transposed, axis);
  }
  return transposed.count == order.count && LAST(transposed) == LAST(order) ? transposed : order;
}

static bool as_view(Builder *b, const Binding *old, const Binding *draft, const Block *block) {
  Context *c = b->c;
  const Expr *load = copied_load(c, block);
  if (!load) return false;
  const Value *source = call_value(draft, load->buffer);
  const Facts *facts = block_facts(c, b->facts, block);
  const Expr *offset = simplify(c, facts, buffer_offset(c, load->buffer, load->indices));
  ExprList variables = block_target(block)->indices, strides = {0};
  FOR_EACH (variable, variables) {
    const Expr *stride;
    if (!polynomial_linear(c, offset, variable, &stride, &offset) ||
        expr_uses_any(c, stride, variables) || !prove_nonnegative(c, facts, stride))
      return false;
    PUSH(c, strides, stride);
  }
  const Value *result = old->results.items[0];
  Layout layout = {value_storage(source), expr_add(c, source->type->layout.offset, offset),
                   strides};
  Binding view = {BINDING_VIEW, .arguments = LIST_OF(c, ValueList, source),
                  .results = builder_draft(b, result->name, result->label,
                                           type_with_layout(c, result->type, layout)),
                  .site = {.origins = old->site.origins}};
  builder_add_for(b, old, view);
  return true;
}

static const Type *in_order(Context *c, const Type *type, IntegerList order) {
  return type_with_layout(c, type, (Layout){.strides = strides_in_order(c, type->shape, order)});
}

// The axis of a window's, a transform's or an interpolation's operand that should be innermost and
// is not, or -1.
static int wanted_innermost(Context *c, const Block *block, const Expr *load) {
  int wanted = -1;
  bool slides_inside = false;
  FOR_RANGE (i, load->indices.count) {
    const Expr *index = load->indices.items[i];
    const Axis *axis = block_axis(block, index);
    slides_inside = slides_inside || (expr_is(load->buffer->strides.items[i], 1) && !axis &&
                                      (!block_reduces(block) || index_slides(c, block, index)));
    if (is_long(axis, FEWEST_CHANNELS)) wanted = i;
  }
  return slides_inside ? wanted : -1;
}

// Whether a map reads several elements of one operand, at uneven steps along its innermost axis.
static bool interpolates(Context *c, const Block *block, const Expr *lead) {
  const Expr *index = lead && !block_reduces(block) ? innermost_index(lead) : NULL;
  if (!index || !(index->holds & HOLDS_DIVISION)) return false;
  FOR_EACH (load, block_operands(c, block))
    if (load != lead && load->buffer == lead->buffer) return true;
  return false;
}

// Whether data picks the element along the innermost axis, so that no row is read as vectors.
static bool gathers(const Expr *load) {
  const Expr *index = load ? innermost_index(load) : NULL;
  return index && index->holds & HOLDS_LOAD;
}

static Binding with_channels_innermost(Builder *b, const Chooser *chooser, Binding draft,
                                       const Block *block) {
  Context *c = b->c;
  BlockShape shape = block_shape(c, draft.kernel, block);
  const Expr *load = block_main_operand(c, draft.kernel, block);
  if (shape.kind != BLOCK_WINDOW && !block_switches(c, block).count &&
      !interpolates(c, block, load))
    return draft;
  if (shape.kind == BLOCK_WINDOW && !gathers(load) &&
      (block_operands(c, block).count == 1 || !chooser->has_contraction) &&
      is_long(block_axis(block, shape.inner), LONG_ROW))
    return draft;
  int channels = wanted_innermost(c, block, load);
  if (channels < 0) return draft;
  const Value *source = call_value(&draft, load->buffer);
  IntegerList order = {0};
  FOR_RANGE (i, load->indices.count) PUSH(c, order, i);
  ExprList strides = strides_in_order(c, source->type->shape, moved_innermost(c, order, channels));
  const Value *copy = add_copy(b, source, strides, draft.site);
  draft.arguments = LIST_COPY(c, draft.arguments);
  draft.arguments.items[INDEX_OF(kernel_inputs(c, draft.kernel), load->buffer)] = copy;
  return call_with_strides(b, draft_with_roles(c, draft));
}

// Whether the block is a contraction, a window or a transform, or the epilogue of one.
static bool is_tiled(Context *c, const Chooser *chooser, const Binding *call, const Block *block) {
  BlockKind kind = block_shape(c, call->kernel, block).kind;
  if (kind != BLOCK_MAP) return kind != BLOCK_ROW;
  FOR_EACH (load, block_operands(c, block))
    if (access_is_aligned(block, load) && map_get(&chooser->tiled, call_value(call, load->buffer)))
      return true;
  return block_switches(c, block).count;
}

// An output is row-major. But a tile would store that lane by lane if its vectors run another way;
// then it is cheaper to leave the transposition to the copy that `separate-outputs` makes.
static bool suits_output(const Type *type, IntegerList order) {
  int last = order.count - 1, inner = last;
  while (last >= 0 && expr_is(type->shape.items[last], 1)) last--;
  while (inner >= 0 && expr_is(type->shape.items[order.items[inner]], 1)) inner--;
  return inner < 0 || order.items[inner] == last;
}

// Copies the arguments that lie otherwise than the kernel says.
static Binding with_declared_strides(Builder *b, Binding draft) {
  draft.arguments = LIST_COPY(b->c, draft.arguments);
  FOR_RANGE (i, draft.arguments.count) {
    ExprList strides = draft.kernel->parameters.items[i].buffer->strides;
    if (!LISTS_EQUAL(draft.arguments.items[i]->type->layout.strides, strides))
      draft.arguments.items[i] = add_copy(b, draft.arguments.items[i], strides, draft.site);
  }
  return draft_with_roles(b->c, draft);
}

static void choose(Builder *b, const Binding *old, void *data) {
  Context *c = b->c;
  Chooser *chooser = data;
  if (old->kind != BINDING_KERNEL) {
    builder_keep(b, old);
    return;
  }
  if (call_keeps_strides(c, old)) {
    builder_add_for(b, old, with_declared_strides(b, builder_redraft(b, old)));
    return;
  }
  Binding draft = call_with_strides(b, builder_redraft(b, old));
  draft.kernel = builder_kernel(b, draft.kernel); // so that equal calls share the analysis
  const Block *block = call_block(c, &chooser->blocks, &draft);
  if (block && as_view(b, old, &draft, block)) return;
  if (block && !chooser->for_gpu) draft = with_channels_innermost(b, chooser, draft, block);
  const Value *result = old->results.items[0];
  bool tiled = false;
  if (block) {
    block = call_block(c, &chooser->blocks, &draft);
    tiled = is_tiled(c, chooser, &draft, block);
    IntegerList order = natural_order(c, draft.kernel, block);
    order = with_reader_in_mind(c, chooser, result, order);
    if (!uses_is_output(&chooser->uses, result) || (tiled && !suits_output(result->type, order)))
      draft.results =
          builder_draft(b, result->name, result->label, in_order(c, result->type, order));
  }
  const Binding *call = builder_add_for(b, old, call_with_strides(b, draft));
  if (tiled) map_put(c, &chooser->tiled, call->results.items[0], call);
}

static void enter(Builder *b, const Graph *graph, void *data) {
  Chooser *chooser = data;
  chooser->uses = graph_uses(b->c, graph);
  FOR_EACH (call, graph->bindings) {
    if (chooser->has_contraction) break;
    const Block *block = call_block(b->c, &chooser->blocks, call);
    chooser->has_contraction =
        block && block_shape(b->c, call->kernel, block).kind == BLOCK_CONTRACTION;
  }
}

static Rewriter rewriter(const PassContext *context) {
  Chooser chooser = {.for_gpu = context->target->device != NULL};
  return (Rewriter){enter, choose, .data = CLONE(context->c, &chooser)};
}

const Pass pass_choose_layouts = {
    .name = "choose-layouts",
    .summary = "Gives each value its strides, and makes copies views",
    .level = 1,
    .on_graphs = rewriter,
};
