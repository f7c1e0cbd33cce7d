// Folds a scale and a shift for each channel into the constant weights and the bias of the product
// before them. The new constants are calls of ordinary operators, evaluated when they are needed.
//
//   h = Conv(x, w)                                     s = scale / sqrt(variance + epsilon)
//   y = BatchNormalization(h, scale, shift,   becomes
//                          mean, variance)             y = Conv(x, w * s, shift - mean * s)
//
// Mul and Add by constants fold too. MatMul has no bias, so one Add stays after it.
#include <math.h>

#include "graph/drafts.h"
#include "graph/passes.h"
#include "ir/arithmetic.h"
#include "ops/ops.h"

typedef struct Folder {
  Uses uses;
  Map absorbed;
} Folder;

// A product, and what has been folded into it so far.
typedef struct Product {
  Builder *b;
  const Binding *call;
  const Value *weights;
  int axis, weight_axis; // of the channels, in the result and in the weights
  int64_t channels;
  bool shared;               // scaling would store the weights twice
  const Value *scale, *bias; // each has an element for each channel, or is NULL
} Product;

static int64_t integer_attribute(const Binding *call, const char *name, int64_t fallback) {
  const Attribute *attribute = attribute_find(call->call.attributes, name);
  return attribute ? attribute->integer : fallback;
}

static double real_attribute(const Binding *call, const char *name, double fallback) {
  const Attribute *attribute = attribute_find(call->call.attributes, name);
  if (!attribute) return fallback;
  return attribute->kind == ATTRIBUTE_INTEGER ? (double)attribute->integer : attribute->real;
}

// Constants.

static const Value *constant_call(const Product *p, const char *op, const Value *x,
                                  const Value *y) {
  Context *c = p->b->c;
  Binding draft = {BINDING_OPERATOR, .constant = true, .site.origins = p->call->site.origins};
  draft.arguments = y ? LIST_OF(c, ValueList, x, y) : LIST_OF(c, ValueList, x);
  draft.results = builder_draft(p->b, format(c, "%s_folded", p->weights->name), NULL, NULL);
  draft.call.op = c->operators->find(op, OPS_NEWEST_OPSET);
  return builder_add(p->b, draft)->results.items[0];
}

static const Value *number(const Product *p, double value) {
  return add_scalar(p->b, p->weights->type->element, value);
}

// `op` is Reshape or Expand.
static const Value *shaped(const Product *p, const char *op, const Value *x, IntegerList extents) {
  Context *c = p->b->c;
  ExprList shape = {0}, rank = LIST_OF(c, ExprList, expr_index(c, extents.count));
  FOR_EACH (extent, extents) PUSH(c, shape, expr_index(c, extent));
  if (LISTS_EQUAL(shape, x->type->shape)) return x;
  return constant_call(p, op, x, builder_data(p->b, "shape", DTYPE_INT64, rank, extents.items));
}

static const Value *per_channel(const Product *p, const Value *x) {
  Context *c = p->b->c;
  x = shaped(p, "Reshape", x, LIST_OF(c, IntegerList, type_count(c, x->type)));
  return shaped(p, "Expand", x, LIST_OF(c, IntegerList, p->channels));
}

static void multiply(Product *p, const Value *factor) {
  p->scale = p->scale ? constant_call(p, "Mul", p->scale, factor) : factor;
  if (p->bias) p->bias = constant_call(p, "Mul", p->bias, factor);
}

static void add(Product *p, const Value *term) {
  p->bias = p->bias ? constant_call(p, "Add", p->bias, term) : term;
}

// A transposed convolution's weights are [groups * inputs, outputs, ...], so that its channels are
// the pairs of a group and an output.
static const Value *scaled_weights(const Product *p) {
  Context *c = p->b->c;
  IntegerList shape = {0}, spread = LIST_OF(c, IntegerList, p->channels);
  FOR_EACH (extent, p->weights->type->shape) PUSH(c, shape, extent->constant.integer);
  EXPECT(c, shape.count >= 2);
  int64_t outputs = shape.items[p->weight_axis], groups = p->channels / outputs;
  if (groups == 1) {
    for (int axis = p->weight_axis + 1; axis < shape.count; axis++) PUSH(c, spread, 1);
    return constant_call(p, "Mul", p->weights, shaped(p, "Reshape", p->scale, spread));
  }
  IntegerList grouped = LIST_OF(c, IntegerList, groups, shape.items[0] / groups, outputs, -1);
  const Value *weights = shaped(p, "Reshape", p->weights, grouped);
  const Value *scale =
      shaped(p, "Reshape", p->scale, LIST_OF(c, IntegerList, groups, 1, outputs, 1));
  return shaped(p, "Reshape", constant_call(p, "Mul", weights, scale), shape);
}

// What can be folded.

static bool is_like_weights(const Product *p, const Value *x) {
  return x && value_is_constant(x) && x->type->element == p->weights->type->element;
}

// Whether `x` is a constant that, broadcast against the result, varies along the channels alone.
static bool is_per_channel(const Product *p, const Value *x) {
  if (!is_like_weights(p, x)) return false;
  int axis = p->call->results.items[0]->type->shape.count - x->type->shape.count;
  if (axis < 0) return false;
  FOR_EACH (extent, x->type->shape) {
    if (!expr_is(extent, 1) && !(axis == p->axis && expr_is(extent, p->channels))) return false;
    axis++;
  }
  return true;
}

// Infinite weights of both signs would sum to NaN.
static bool has_infinity(Context *c, const Value *x) {
  const Type *type = x->type;
  for (int64_t i = 0; x->definition->kind == BINDING_DATA && i < type_count(c, type); i++) {
    Scalar element;
    const char *bytes = x->definition->data.bytes;
    arithmetic_load(type->element, bytes + i * dtype_bytes(type->element), 1, &element, 1);
    if (isinf(element.real)) return true;
  }
  return false;
}

static bool absorb_batch_norm(Product *p, const Binding *norm) {
  if (p->axis != 1 || p->shared || integer_attribute(norm, "training_mode", 0)) return false;
  const Value *const *arguments = norm->arguments.items;
  for (int i = 1; i < norm->arguments.count; i++)
    if (!is_like_weights(p, arguments[i]) || arguments[i]->type->shape.count != 1) return false;
  const Value *scale = arguments[1], *shift = arguments[2], *mean = arguments[3];
  const Value *epsilon = number(p, real_attribute(norm, "epsilon", 1e-5));
  const Value *variance = constant_call(p, "Add", arguments[4], epsilon);
  add(p, constant_call(p, "Neg", mean, NULL));
  multiply(p, constant_call(p, "Div", scale, constant_call(p, "Sqrt", variance, NULL)));
  add(p, shift);
  return true;
}

// Returns whether `step`, the one reader of `value`, is now part of the product.
static bool absorb(Product *p, const Binding *step, const Value *value) {
  if (step->results.count != 1) return false;
  if (binding_calls(step, "BatchNormalization")) return absorb_batch_norm(p, step);
  if (!binding_calls(step, "Mul") && !binding_calls(step, "Add")) return false;
  const Value *other = step->arguments.items[step->arguments.items[0] == value];
  if (!is_per_channel(p, other)) return false;
  if (binding_calls(step, "Add")) {
    add(p, per_channel(p, other));
    return true;
  }
  if (p->shared || has_infinity(p->b->c, other)) return false;
  multiply(p, per_channel(p, other));
  return true;
}

static const Value *bias_of(const Binding *call) {
  return call->arguments.count > 2 ? call->arguments.items[2] : NULL;
}

static bool find_product(Product *p, const Uses *uses) {
  const Binding *call = p->call;
  bool gemm = binding_calls(call, "Gemm"), matmul = binding_calls(call, "MatMul");
  if (!gemm && !matmul && !binding_calls(call, "Conv") && !binding_calls(call, "ConvTranspose"))
    return false;
  p->weights = call->arguments.items[1];
  const Type *type = p->weights->type, *result = call->results.items[0]->type;
  if (!value_is_constant(p->weights) || !dtype_is_float(type->element) || type->shape.count < 2 ||
      type_count(p->b->c, type) == 0)
    return false;
  p->axis = matmul ? result->shape.count - 1 : 1;
  p->weight_axis = matmul ? type->shape.count - 1
                   : gemm ? !integer_attribute(call, "transB", 0)
                          : binding_calls(call, "ConvTranspose");
  p->channels = result->shape.items[p->axis]->constant.integer;
  p->shared = uses_only_reader(uses, p->weights) != call;
  p->bias = bias_of(call);
  if (!p->bias) return true;
  if (!gemm) return is_like_weights(p, p->bias);
  if (!is_per_channel(p, p->bias)) return false;
  double beta = real_attribute(call, "beta", 1);
  p->bias = per_channel(p, p->bias);
  if (beta != 1) p->bias = constant_call(p, "Mul", p->bias, number(p, beta));
  return true;
}

// Builds the product anew, to give the result of `last`.
static void rebuild(const Product *p, const Binding *last, StringList origins) {
  Builder *b = p->b;
  Context *c = b->c;
  Binding draft = builder_redraft(b, p->call);
  draft.site = (Site){.origins = origins};
  draft.arguments =
      LIST_OF(c, ValueList, draft.arguments.items[0], p->scale ? scaled_weights(p) : p->weights);
  draft.call.attributes = (AttributeList){0};
  FOR_EACH (attribute, p->call->call.attributes)
    if (!string_equal(attribute.name, "beta")) PUSH(c, draft.call.attributes, attribute);
  if (p->bias && binding_calls(p->call, "MatMul")) {
    draft.site.origins = p->call->site.origins;
    draft = (Binding){BINDING_OPERATOR, .arguments = builder_add(b, draft)->results,
                      .site.origins = SLICE(origins, draft.site.origins.count, origins.count),
                      .call.op = c->operators->find("Add", OPS_NEWEST_OPSET)};
  }
  if (p->bias) PUSH(c, draft.arguments, p->bias);
  draft.results = builder_redraft(b, last).results;
  builder_add_for(b, last, draft);
}

static void visit(Builder *b, const Binding *old, void *data) {
  Folder *folder = data;
  if (map_get(&folder->absorbed, old)) return;
  Product product = {.b = b, .call = old};
  const Binding *last = old, *step;
  StringList origins = old->site.origins;
  bool found = find_product(&product, &folder->uses);
  while (found && (step = uses_only_reader(&folder->uses, last->results.items[0])) &&
         absorb(&product, step, last->results.items[0])) {
    map_put(b->c, &folder->absorbed, step, old);
    APPEND(b->c, origins, step->site.origins);
    last = step;
  }
  if (last == old)
    builder_keep(b, old);
  else
    rebuild(&product, last, origins);
}

static void enter(Builder *b, const Graph *graph, void *data) {
  ((Folder *)data)->uses = graph_uses(b->c, graph);
}

static Rewriter rewriter(const PassContext *context) {
  return (Rewriter){enter, visit, .data = NEW(context->c, Folder)};
}

const Pass pass_fold_batch_norm = {
    .name = "fold-batch-norm",
    .summary = "Folds scales and shifts into the weights before them",
    .level = 1,
    .until = "expand-operators",
    .on_graphs = rewriter,
};
