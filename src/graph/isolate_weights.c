// Keeps the values of trained weights from shaping the code, so that `tenon repack` accepts other
// values. Before training, biases are all zeros and norms all ones; exporters store such tensors
// once, and later passes would merge them or fold them away. So each call gets a `trainable` copy
// of its own, whose elements no pass knows. Equal matrices are tied weights, and stay one.
//
//   h = Gemm(x, w, zeros)                   b = constant([0.0, 0.0], trainable=True)
//   same = Identity(zeros)      becomes     same = constant([0.0, 0.0], trainable=True)
//   y = Gemm(h, w, same)                    h = Gemm(x, w, b)
//                                           y = Gemm(h, w, same)
#include "graph/passes.h"

static const ConfigKey matrices = {
    "isolate-weights.matrices", CONFIG_BOOL, "false",
    .summary = "Stores equal matrices apart too, so that training can change one of them"};
static const ConfigKey scalars = {
    "isolate-weights.scalars", CONFIG_BOOL, "false",
    .summary =
        "Keeps the numbers in Add, Sub, Mul and Div out of the code; hides GELU and the like"};

typedef struct Isolator {
  bool matrices, scalars;
  Map derived; // the values that come from constants alone
  Map shared;  // each weight's one copy, for the calls that spread it over a larger constant
} Isolator;

static bool calls_any(Context *c, const Binding *binding, const char *names) {
  return binding && binding->kind == BINDING_OPERATOR &&
         CONTAINS(string_split(c, names, " "), name_of(c, binding->call.op->name));
}

static bool is_vector(const Type *type) {
  int long_axes = 0;
  FOR_EACH (extent, type->shape) long_axes += !expr_is(extent, 1);
  return long_axes == 1;
}

// Most single numbers belong to a formula, but a layer with one channel has trained ones.
static bool is_trained_number(Context *c, const Isolator *isolator, const Binding *call,
                              const Value *x) {
  if (isolator->scalars && calls_any(c, call, "Add Sub Mul Div")) return true;
  if (!x->type->shape.count) return false;
  if (calls_any(c, call, "Add")) {
    const Value *other = call->arguments.items[call->arguments.items[0] == x];
    return calls_any(c, other->definition, "MatMul") && other->type->shape.count &&
           expr_is(LAST(other->type->shape), 1);
  }
  return calls_any(c, call,
                   "Conv ConvTranspose Gemm MatMul PRelu BatchNormalization InstanceNormalization");
}

// `x` is what now stands for `old`, an argument of the call.
static bool needs_copy(Context *c, const Isolator *isolator, const Binding *call, const Value *old,
                       const Value *x) {
  if (!x || !x->definition || x->definition->kind != BINDING_DATA ||
      !dtype_is_float(x->type->element))
    return false;
  // A user's operator may decide by an argument's elements what it computes.
  if (x->type->known && call->kind == BINDING_OPERATOR && call->call.op->def) return false;
  int64_t count = type_count(c, x->type);
  if (count <= 1) return count && is_trained_number(c, isolator, call, old);
  return isolator->matrices || is_vector(x->type) || x->type->known || data_is_uniform(c, x);
}

// It has the bytes of `x`, and the name of `named`.
static const Value *add_copy(Builder *b, const Value *x, const Value *named) {
  Binding draft = *x->definition;
  draft.data.trainable = true;
  draft.results = builder_draft(b, named->name, value_label(named), type_plain(b->c, x->type));
  return builder_add(b, draft)->results.items[0];
}

// An exporter drops a bias of zeros, and training brings it back.
static void restore_bias(Builder *b, Binding *call, const Type *result) {
  Context *c = b->c;
  ValueList arguments = call->arguments;
  const Value *weights = arguments.items[1];
  const Type *type = weights->type;
  if (!value_is_constant(weights) || !dtype_is_float(type->element) ||
      (arguments.count > 2 && arguments.items[2]))
    return;
  ExprList shape = SLICE(result->shape, 1, 2);
  const Type *row = type_tensor(c, type->element, shape);
  void *zeros = allocate(c, (size_t)(type_count(c, row) * dtype_bytes(type->element)));
  const char *label = format(c, "bias of %s", value_label(weights));
  Binding bias = {BINDING_DATA, .results = builder_draft(b, "bias", label, row),
                  .data = {zeros, .trainable = true}};
  call->arguments = SLICE(arguments, 0, 2);
  APPEND(c, call->arguments, builder_add(b, bias)->results);
}

static bool is_on_constants(const Isolator *isolator, const Binding *call) {
  FOR_EACH (x, call->arguments)
    if (x && !value_is_constant(x) && !map_get(&isolator->derived, x)) return false;
  return true;
}

static void visit(Builder *b, const Binding *old, void *data) {
  Context *c = b->c;
  Isolator *isolator = data;
  if (old->kind != BINDING_OPERATOR && old->kind != BINDING_KERNEL) {
    builder_keep(b, old);
    return;
  }
  bool on_constants = is_on_constants(isolator, old);
  if (on_constants)
    FOR_EACH (result, old->results) map_put(c, &isolator->derived, result, result);

  Binding draft = builder_redraft(b, old);
  FOR_RANGE (i, draft.arguments.count) {
    const Value *x = draft.arguments.items[i];
    if (!needs_copy(c, isolator, old, old->arguments.items[i], x)) continue;
    const Value *result = LAST(old->results);
    if (calls_any(c, old, "Identity")) {
      builder_replace(b, result, add_copy(b, x, result));
      return;
    }
    // A copy of a matrix's scales for each call would make a copy of the matrix for each.
    bool spreads = on_constants && type_count(c, x->type) < type_count(c, result->type);
    const Value *copy = spreads ? map_get(&isolator->shared, x) : NULL;
    draft.arguments.items[i] = copy ? copy : add_copy(b, x, x);
    if (spreads) map_put(c, &isolator->shared, x, draft.arguments.items[i]);
  }
  if (!on_constants && calls_any(c, old, "Conv ConvTranspose Gemm"))
    restore_bias(b, &draft, LAST(old->results)->type);
  builder_add_for(b, old, draft);
}

static Rewriter rewriter(const PassContext *context) {
  Context *c = context->c;
  Isolator isolator = {.matrices = config_get(c, context->config, &matrices).boolean,
                       .scalars = config_get(c, context->config, &scalars).boolean};
  return (Rewriter){.visit = visit, .data = CLONE(c, &isolator)};
}

const Pass pass_isolate_weights = {
    .name = "isolate-weights",
    .summary =
        "Keeps the values of weights from shaping the code; `--weights separate` requires it",
    .level = 4,
    .keys = {&matrices, &scalars},
    .on_graphs = rewriter,
};
