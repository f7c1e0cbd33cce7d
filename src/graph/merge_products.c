// Makes one product of several that multiply the same value by constant matrices, as the queries',
// keys' and values' projections do. On a GPU that saves launches, and fills the device better.
//
//   q = Add(MatMul(x, wq), bq)            all = Add(MatMul(x, Concat(wq, wk)), Concat(bq, bk))
//   k = Add(MatMul(x, wk), bk)     ->     q, k = Split(all)
//
// The parts are views. A product that has more of an epilogue than a bias stays, and keeps it.
#include "graph/drafts.h"
#include "graph/passes.h"
#include "ops/ops.h"
#include "pass/pins.h"

typedef struct Projection {
  const Binding *product, *last; // the second adds the bias, or is the first
  const Value *weights, *bias;
} Projection;

typedef LIST(Projection) ProjectionList;

typedef struct Merger {
  const PassContext *context;
  Uses uses;
  Map merged; // the bindings that an earlier product has taken along
} Merger;

static bool is_only_viewed(const Uses *uses, const Value *value) {
  FOR_EACH (reader, uses_readers(uses, value))
    if (!binding_calls(reader, "Reshape") && !binding_calls(reader, "Transpose") &&
        !binding_calls(reader, "MatMul") && !binding_calls(reader, "online_attention") &&
        !binding_calls(reader, "Attention"))
      return false;
  return !uses_is_output(uses, value);
}

static bool find_projection(const Uses *uses, const Binding *call, const Value *x, Projection *p) {
  if (!binding_calls(call, "MatMul") || call->arguments.items[0] != x) return false;
  *p = (Projection){call, call, call->arguments.items[1], NULL};
  ExprList shape = p->weights->type->shape;
  // Weights that another call reads would be stored twice.
  if (!value_is_constant(p->weights) || shape.count != 2 ||
      uses_only_reader(uses, p->weights) != call)
    return false;
  const Value *y = call->results.items[0];
  const Binding *add = uses_only_reader(uses, y);
  const Value *bias =
      binding_calls(add, "Add") ? add->arguments.items[add->arguments.items[0] == y] : NULL;
  if (bias && value_is_constant(bias) && bias->type->shape.count == 1 &&
      LAST(bias->type->shape) == LAST(shape)) {
    p->last = add;
    p->bias = bias;
  }
  return is_only_viewed(uses, p->last->results.items[0]);
}

static Binding draft_call(Builder *b, const char *op, ValueList arguments, StringList origins) {
  return (Binding){BINDING_OPERATOR, .arguments = arguments,
                   .results = builder_draft(b, "projections", NULL, NULL), .site.origins = origins,
                   .call.op = b->c->operators->find(op, OPS_NEWEST_OPSET)};
}

static AttributeList along_columns(Context *c) {
  return LIST_OF(c, AttributeList, {name_of(c, "axis"), ATTRIBUTE_INTEGER, .integer = -1});
}

// `op` of `x` and of the constants side by side.
static const Value *apply_joined(Builder *b, const char *op, const Value *x, ValueList constants,
                                 StringList origins) {
  Binding concat = draft_call(b, "Concat", constants, origins);
  concat.constant = true;
  concat.call.attributes = along_columns(b->c);
  ValueList arguments = LIST_OF(b->c, ValueList, x, builder_add(b, concat)->results.items[0]);
  return builder_add(b, draft_call(b, op, arguments, origins))->results.items[0];
}

// Adding -0.0 changes nothing, not even a zero's sign.
static const Value *no_bias(Builder *b, Projection p) {
  const Type *type = p.weights->type;
  const Value *zero = add_scalar(b, type->element, -0.0);
  const Value *shape = add_shape(b, zero->name, SLICE(type->shape, 1, 2));
  Binding call =
      draft_call(b, "Expand", LIST_OF(b->c, ValueList, zero, shape), p.product->site.origins);
  call.constant = true;
  return builder_add(b, call)->results.items[0];
}

static void merge(Builder *b, const Value *x, ProjectionList all) {
  Context *c = b->c;
  ValueList weights = {0}, biases = {0}, parts = {0};
  StringList origins = {0};
  ExprList widths = {0};
  bool has_bias = false;
  FOR_EACH (p, all) has_bias = has_bias || p.bias;
  FOR_EACH (p, all) {
    PUSH(c, weights, builder_current(b, p.weights));
    if (has_bias) PUSH(c, biases, p.bias ? builder_current(b, p.bias) : no_bias(b, p));
    APPEND(c, origins, p.product->site.origins);
    if (p.bias) APPEND(c, origins, p.last->site.origins);
    PUSH(c, widths, LAST(p.weights->type->shape));
    const Value *old = p.last->results.items[0];
    APPEND(c, parts, builder_draft(b, old->name, old->label, NULL));
  }
  const Value *y = apply_joined(b, "MatMul", builder_current(b, x), weights, origins);
  if (has_bias) y = apply_joined(b, "Add", y, biases, origins);
  Binding split =
      draft_call(b, "Split", LIST_OF(c, ValueList, y, add_shape(b, y->name, widths)), origins);
  split.call.attributes = along_columns(c);
  split.results = parts;
  parts = builder_add(b, split)->results;
  FOR_RANGE (i, all.count) builder_replace(b, all.items[i].last->results.items[0], parts.items[i]);
}

static bool can_merge(const Merger *m, const Binding *leader, const Binding *call, Projection *p) {
  Context *c = m->context->c;
  const Pins *pins = m->context->pins;
  return !map_get(&m->merged, call) &&
         find_projection(&m->uses, call, leader->arguments.items[0], p) &&
         pins_agree(c, pins, leader, call) && pins_agree(c, pins, leader, p->last);
}

static void visit(Builder *b, const Binding *old, void *data) {
  Merger *m = data;
  if (map_get(&m->merged, old)) return;
  bool applies = m->context->target->device && binding_calls(old, "MatMul");
  const Value *x = applies ? old->arguments.items[0] : NULL;
  ProjectionList all = {0};
  Projection first, other;
  if (x && can_merge(m, old, old, &first))
    FOR_EACH (reader, uses_readers(&m->uses, x))
      if (can_merge(m, old, reader, &other)) PUSH(b->c, all, other);
  if (all.count < 2) {
    builder_keep(b, old);
    return;
  }
  merge(b, x, all);
  FOR_EACH (p, all) {
    map_put(b->c, &m->merged, p.product, old);
    map_put(b->c, &m->merged, p.last, old);
  }
}

static void enter(Builder *b, const Graph *graph, void *data) {
  ((Merger *)data)->uses = graph_uses(b->c, graph);
}

static Rewriter rewriter(const PassContext *context) {
  Merger merger = {.context = context};
  return (Rewriter){enter, visit, .data = CLONE(context->c, &merger)};
}

const Pass pass_merge_products = {
    .name = "merge-products",
    .summary = "On a GPU, makes one product of several with the same left factor",
    .level = 2,
    .until = "expand-operators",
    .on_graphs = rewriter,
};
