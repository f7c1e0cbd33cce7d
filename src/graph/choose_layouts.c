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

typedef struct Chooser {
  Uses uses;
  Map blocks;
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

static IntegerList natural_order(Context *c, const Kernel *kernel, const Block *block) {
  BlockShape shape = block_shape(c, kernel, block);
  if (shape.kind == BLOCK_CONTRACTION)
    return moved_innermost(c, access_order(c, block, shape.scalar),
                           INDEX_OF(block_target(block)->indices, shape.inner));
  const Expr *lead = block_main_operand(c, kernel, block);
  if (lead && block_switches(c, block).count) return transform_order(c, block, lead);
  return access_order(c, block, lead && follows_every_axis(c, block, lead) ? lead : NULL);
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

// The axis of a window's or a transform's operand that should be innermost and is not, or -1.
static int wanted_innermost(Context *c, const Block *block, const Expr *load) {
  int wanted = -1;
  bool slides_inside = false;
  FOR_RANGE (i, load->indices.count) {
    const Expr *index = load->indices.items[i];
    const Axis *axis = block_axis(block, index);
    slides_inside = slides_inside || (expr_is(load->buffer->strides.items[i], 1) && !axis &&
                                      (!block_reduces(block) || index_slides(c, block, index)));
    if (axis && !axis->reduces && expr_is_constant(axis->extent) &&
        axis->extent->constant.integer >= FEWEST_CHANNELS)
      wanted = i;
  }
  return slides_inside ? wanted : -1;
}

static Binding with_channels_innermost(Builder *b, Binding draft, const Block *block) {
  Context *c = b->c;
  BlockShape shape = block_shape(c, draft.kernel, block);
  if (shape.kind != BLOCK_WINDOW && !block_switches(c, block).count) return draft;
  const Expr *load = block_main_operand(c, draft.kernel, block);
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

// An output ends up row-major. A block that computes would lose its vectors by writing it so if its
// innermost axis is another, and a transposing copy afterwards costs less.
static bool is_better_copied(Context *c, const Block *block, const Type *natural) {
  const Expr *value = block_value(c, block), *one = expr_index(c, 1);
  ExprList row_major = strides_row_major(c, natural->shape);
  bool computes = !value || (value->kind != EXPR_LOAD && value->kind != EXPR_CONDITIONAL) ||
                  block_switches(c, block).count;
  return computes && INDEX_OF(natural->layout.strides, one) != INDEX_OF(row_major, one);
}

static void choose(Builder *b, const Binding *old, void *data) {
  Context *c = b->c;
  Chooser *chooser = data;
  if (old->kind != BINDING_KERNEL) {
    builder_keep(b, old);
    return;
  }
  Binding draft = call_with_strides(b, builder_redraft(b, old));
  draft.kernel = builder_kernel(b, draft.kernel); // so that equal calls share the analysis
  const Block *block = call_block(c, &chooser->blocks, &draft);
  if (block && as_view(b, old, &draft, block)) return;
  if (block) draft = with_channels_innermost(b, draft, block);
  const Value *result = old->results.items[0];
  if (block) {
    block = call_block(c, &chooser->blocks, &draft);
    IntegerList order =
        with_reader_in_mind(c, chooser, result, natural_order(c, draft.kernel, block));
    const Type *type = in_order(c, result->type, order);
    if (!uses_is_output(&chooser->uses, result) || is_better_copied(c, block, type))
      draft.results = builder_draft(b, result->name, result->label, type);
  }
  builder_add_for(b, old, call_with_strides(b, draft));
}

static void enter(Builder *b, const Graph *graph, void *data) {
  ((Chooser *)data)->uses = graph_uses(b->c, graph);
}

static const Module *run(const PassContext *context, const Module *module) {
  return module_rewrite(context->c, module,
                        (Rewriter){enter, choose, NULL, NEW(context->c, Chooser)});
}

const Pass pass_choose_layouts = {"choose-layouts", 1, .on_module = run};
