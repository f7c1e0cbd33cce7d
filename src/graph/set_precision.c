// Stores weights, and the values between kernels, in a half type. It runs on fused kernels, so the
// conversions are parts of loads and stores, and all arithmetic stays in float32.
//
//   def dense_relu(x: float32, w: float32, y: float32)
//       t[i, j] += x[i, k] * w[k, j]            t[i, j] += float32(x[i, k]) * float32(w[k, j])
//       y[i, j] = max(t[i, j], 0)         ->    y[i, j] = float16(max(t[i, j], 0))
//
// A value stays in float32 if it is a port of the model or of a region, if a kernel that is not
// plain blocks touches it, or if graph/magnitudes.h says that a half would not do.
#include "graph/blocks.h"
#include "graph/drafts.h"
#include "graph/magnitudes.h"
#include "graph/passes.h"
#include "ir/online.h"

const ConfigKey precision_type = {
    "set-precision.type", CONFIG_CHOICE, "float32",
    "The type of weights and of values between kernels; --precision sets it",
    .choices = "float32,float16,bfloat16"};

// How many times its typical size a value that is computed at run time must be able to reach.
static const double headroom = 16;

typedef struct Narrower {
  DType half;
  bool
      feeds_tensor_cores; // which take two halves, so a contraction's other operand is narrowed too
  Magnitudes magnitudes;
  Map pinned, multiplied; // storages: those that keep their type, and operands of contractions
  Map conversions;        // of old values, in the graph that is being built
} Narrower;

static BlockList free_blocks(Context *c, const Binding *binding) {
  if (binding->kind != BINDING_KERNEL || call_keeps_strides(c, binding)) return (BlockList){0};
  return kernel_plain_blocks(c, binding->kernel);
}

// The weights of an online softmax multiply its terms as a contraction would.
static BufferList contraction_operands(Context *c, const Kernel *kernel, BlockList blocks) {
  BufferList operands = {0};
  FOR_EACH (block, blocks) {
    BlockShape shape = block_shape(c, kernel, block);
    if (shape.kind == BLOCK_CONTRACTION)
      APPEND(c, operands, LIST_OF(c, BufferList, shape.scalar->buffer, shape.panel->buffer));
    Online online;
    if (!block_is_online(c, block, &online)) continue;
    FOR_EACH (term, online.terms)
      if (term->kind == EXPR_LOAD) PUSH(c, operands, term->buffer);
  }
  return operands;
}

// Whether `e` is an element or a number as it stands, or a choice between such.
static bool only_moves(const Expr *e, DType half) {
  if (e->kind == EXPR_CONDITIONAL)
    return only_moves(e->then, half) && only_moves(e->otherwise, half);
  return e->kind == EXPR_LOAD || expr_is_constant(e) ||
         (e->kind == EXPR_CAST && e->value->type == half);
}

static void mark(Context *c, Map *set, ValueList values) {
  FOR_EACH (value, values) map_put(c, set, value_storage(value), value);
}

// The parts of a concatenation that stays in float32 do too, so that they can be made in place.
static bool assembles_pinned(Context *c, const Narrower *n, const Binding *call, BlockList blocks) {
  const Expr *value = blocks.count == 1 ? block_value(c, blocks.items[0]) : NULL;
  return value && value->kind == EXPR_CONDITIONAL && only_moves(value, n->half) &&
         map_get(&n->pinned, value_storage(call->results.items[0]));
}

static void enter(Builder *b, const Graph *graph, void *data) {
  Context *c = b->c;
  Narrower *n = data;
  if (!b->frame) magnitudes_estimate(c, &n->magnitudes, graph);
  map_clear(c, &n->conversions);
  mark(c, &n->pinned, graph->parameters);
  mark(c, &n->pinned, graph_results(c, graph));
  for (int i = graph->bindings.count - 1; i >= 0; i--) {
    const Binding *binding = graph->bindings.items[i];
    BlockList blocks = free_blocks(c, binding);
    if (binding->kind == BINDING_VIEW) continue;
    if (!blocks.count || assembles_pinned(c, n, binding, blocks))
      mark(c, &n->pinned, binding_values(c, binding));
    if (!blocks.count) continue;
    FOR_EACH (operand, contraction_operands(c, binding->kernel, blocks))
      if (kernel_parameter(binding->kernel, operand))
        mark(c, &n->multiplied, LIST_OF(c, ValueList, call_value(binding, operand)));
  }
}

// One call, while its buffers get their types.
typedef struct Call {
  Builder *b;
  Narrower *n;
  const Binding *old;
  BlockList blocks;
  BufferList operands; // of its contractions
  BufferList wide, narrow;
} Call;

static bool could_be_half(const Call *call, const Buffer *buffer) {
  Magnitude m = magnitude_of_buffer(&call->n->magnitudes, call->old, buffer);
  return buffer->type == DTYPE_FLOAT32 && m.measured && magnitude_fits(m, call->n->half, headroom);
}

static bool is_half_weight(const Call *call, const Buffer *buffer) {
  Magnitude m = magnitude_of_buffer(&call->n->magnitudes, call->old, buffer);
  if (buffer->type != DTYPE_FLOAT32 || !magnitude_fits(m, call->n->half, 1)) return false;
  FOR_EACH (block, call->blocks)
    FOR_EACH (load, block_operands(call->b->c, block))
      if (load->buffer == buffer && load_is_weight(call->old->kernel, block, load)) return true;
  return false;
}

static bool goes_to_tensor_cores(const Call *call, const Buffer *buffer) {
  return call->n->feeds_tensor_cores && CONTAINS(call->operands, buffer) &&
         could_be_half(call, buffer);
}

static bool is_half_result(const Call *call, const Block *block, const Buffer *buffer) {
  const Narrower *n = call->n;
  if (!kernel_parameter(call->old->kernel, buffer))
    return !block_reduces(block) && goes_to_tensor_cores(call, buffer);
  const Value *value = call_value(call->old, buffer);
  return !value->type->layout.storage && !map_get(&n->pinned, value) &&
         could_be_half(call, buffer) &&
         (!magnitude_of_buffer(&n->magnitudes, call->old, buffer).statistic ||
          map_get(&n->multiplied, value));
}

static void narrow_buffer(Call *call, const Buffer *buffer) {
  Buffer draft = *buffer;
  draft.type = call->n->half;
  PUSH(call->b->c, call->wide, buffer);
  PUSH(call->b->c, call->narrow, buffer_make(call->b->c, draft));
}

static const Value *narrow_argument(Call *call, const Buffer *buffer) {
  Builder *b = call->b;
  Narrower *n = call->n;
  const Value *old = call_value(call->old, buffer), *value = builder_current(b, old);
  if (value->type->element == DTYPE_FLOAT32 &&
      (is_half_weight(call, buffer) || goes_to_tensor_cores(call, buffer))) {
    if (!map_get(&n->conversions, old))
      map_put(b->c, &n->conversions, old, add_conversion(b, value, n->half, call->old->site));
    value = map_get(&n->conversions, old);
  }
  if (value->type->element != buffer->type) narrow_buffer(call, buffer);
  return value;
}

static const Expr *widen_load(Context *c, const Expr *e, void *data) {
  const Call *call = data;
  int at = e->kind == EXPR_LOAD ? INDEX_OF(call->wide, e->buffer) : -1;
  return at < 0 ? e : expr_cast(c, e->type, expr_load(c, call->narrow.items[at], e->indices));
}

// A copy or a pad of halves converts nothing, so later passes still know it for what it is.
static const Expr *narrowed(Context *c, const Expr *e, DType half) {
  if (e->kind == EXPR_CAST && e->value->type == half) return e->value;
  if (e->kind != EXPR_CONDITIONAL || !only_moves(e, half)) return expr_cast(c, half, e);
  return expr_ternary(c, EXPR_CONDITIONAL, e->condition, narrowed(c, e->then, half),
                      narrowed(c, e->otherwise, half));
}

static StmtList convert_accesses(Context *c, const Facts *facts, const Stmt *s, void *data) {
  (void)facts;
  Call *call = data;
  if (s->kind == STMT_ALLOCATE && CONTAINS(call->wide, s->allocate.buffer))
    s = stmt_allocate(c, call->narrow.items[INDEX_OF(call->wide, s->allocate.buffer)], NULL);
  if (s->kind == STMT_LET)
    s = stmt_let(c, s->let.variable, expr_transform(c, s->let.value, widen_load, call));
  if (s->kind != STMT_STORE) return stmt_list(c, s);
  const Expr *target = expr_transform(c, s->store.target, widen_load, call);
  const Expr *value = expr_transform(c, s->store.value, widen_load, call);
  if (target->kind != EXPR_CAST) return stmt_list(c, stmt_store(c, target, value));
  return stmt_list(c, stmt_store(c, target->value, narrowed(c, value, call->n->half)));
}

// A reduction cannot keep its partial results in a half; so it gets a buffer of its own, and a map
// stores the totals.
static StmtList with_wide_totals(Context *c, const Call *call, Namer *names, const Stmt *nest) {
  const Block *defined = block_of_nest(c, nest);
  if (!defined || !block_reduces(defined)) return stmt_list(c, nest);
  Block block = *defined;
  StmtList before = {0}, after = {0};
  FOR_EACH (target, stmts_writes(c, defined->body)) {
    if (!CONTAINS(call->wide, target->buffer)) continue;
    Buffer draft = *target->buffer;
    draft.name = namer_fresh(c, names, format(c, "%s_wide", draft.name));
    const Buffer *totals = buffer_make(c, draft);
    block = block_with_buffers(c, block, LIST_OF(c, BufferList, target->buffer),
                               LIST_OF(c, BufferList, totals));
    if (block.name == target->buffer->name) block.name = totals->name;
    Block map = {target->buffer->name,
                 .body =
                     stmt_list(c, stmt_store(c, target, expr_load(c, totals, target->indices)))};
    FOR_EACH (axis, block.axes)
      if (!axis.reduces) PUSH(c, map.axes, axis);
    PUSH(c, before, stmt_allocate(c, totals, NULL));
    PUSH(c, after, block_nest(c, map));
  }
  if (!after.count) return stmt_list(c, nest);
  PUSH(c, before, block_nest_where(c, block, block_condition(c, defined)));
  APPEND(c, before, after);
  return before;
}

static const Kernel *narrow_kernel(Context *c, Call *call) {
  Kernel kernel = *call->old->kernel;
  Namer names = kernel_namer(c, &kernel);
  StmtList body = {0};
  FOR_EACH (s, kernel.body) APPEND(c, body, with_wide_totals(c, call, &names, s));
  kernel.body = stmts_transform(c, NULL, body, convert_accesses, call);
  kernel.parameters = LIST_COPY(c, kernel.parameters);
  FOR_RANGE (i, kernel.parameters.count) {
    int at = INDEX_OF(call->wide, kernel.parameters.items[i].buffer);
    if (at >= 0) kernel.parameters.items[i].buffer = call->narrow.items[at];
  }
  return CLONE(c, &kernel);
}

static void narrow_call(Builder *b, Narrower *n, const Binding *old, BlockList blocks) {
  Context *c = b->c;
  Call call = {b, n, old, blocks, .operands = contraction_operands(c, old->kernel, blocks)};
  Binding draft = builder_redraft(b, old);
  BufferList inputs = kernel_inputs(c, old->kernel), outputs = kernel_outputs(c, old->kernel);
  FOR_RANGE (i, inputs.count) draft.arguments.items[i] = narrow_argument(&call, inputs.items[i]);
  FOR_EACH (block, blocks)
    FOR_EACH (target, stmts_writes(c, block->body))
      if (is_half_result(&call, block, target->buffer)) narrow_buffer(&call, target->buffer);
  FOR_RANGE (i, outputs.count)
    if (CONTAINS(call.wide, outputs.items[i]))
      draft.results.items[i] = draft_with_element(c, draft.results.items[i], n->half);
  draft.kernel = narrow_kernel(c, &call);
  builder_add_for(b, old, call_with_strides(b, draft));
}

static void visit(Builder *b, const Binding *old, void *data) {
  BlockList blocks = free_blocks(b->c, old);
  if (blocks.count)
    narrow_call(b, data, old, blocks);
  else if (old->kind == BINDING_VIEW)
    keep_view(b, old);
  else
    builder_keep(b, old);
}

DType precision_of(const PassContext *context) {
  DType type = DTYPE_FLOAT32;
  dtype_parse(config_get(context->c, context->config, &precision_type).choice, &type);
  return type;
}

static const Module *run(const PassContext *context, const Module *module) {
  const Target *device = context->target->device;
  Narrower n = {precision_of(context),
                .feeds_tensor_cores = device && device->gpu->has_tensor_cores};
  if (n.half == DTYPE_FLOAT32) return module;
  return module_rewrite(context->c, module, (Rewriter){enter, visit, .data = &n});
}

const Pass pass_set_precision = {
    .name = "set-precision",
    .summary = "Stores weights and the values between kernels in a half type, if asked to",
    .keys = {&precision_type},
    .on_module = run,
};
