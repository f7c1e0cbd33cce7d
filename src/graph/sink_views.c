// Moves the reshapes and transposes of a product's result below the element-wise calls that follow
// them. Those calls then become the product's epilogue, or fold into its weights.
//
//   h = Gemm(x, w)                          h = Gemm(x, w)
//   r = Reshape(h, shape)      becomes      g = Gelu(h)
//   y = Gelu(r)                             y = Reshape(g, shape)
//
// The call's other operands are viewed the opposite way. A transpose that so meets its inverse, as
// between the layers of a converted channels-last network, vanishes with it.
#include "graph/drafts.h"
#include "graph/passes.h"
#include "ops/ops.h"

// Bounds the work for each call.
enum { MOST_VIEWS = 8 };

typedef struct Sinker {
  Uses uses;
  Map epilogues; // the new values with one reader that a product's kernel could store or view
  Map shared;    // transposes of such values, with several readers
} Sinker;

static bool calls_any(const Binding *call, const char *const *names) {
  for (; call && call->kind == BINDING_OPERATOR && *names; names++)
    if (string_equal(call->call.op->name, *names)) return true;
  return false;
}

#define CALLS(call, ...) calls_any(call, (const char *const[]){__VA_ARGS__, NULL})

static bool is_product(const Binding *call) {
  return CALLS(call, "MatMul", "Gemm", "Conv", "ConvTranspose", "Einsum");
}

static bool is_view(const Binding *call) {
  return CALLS(call, "Transpose", "Reshape", "Flatten", "Squeeze", "Unsqueeze");
}

static bool is_elementwise(const Binding *call) {
  return CALLS(call, "Add", "Sub", "Mul", "Div", "Min", "Max", "Neg", "Clip", "Relu", "LeakyRelu",
               "Elu", "Sigmoid", "HardSigmoid", "Tanh", "Gelu", "Swish", "HardSwish", "Mish");
}

static const Value *source_of(const Binding *view) { return view->arguments.items[0]; }
static ExprList shape_of(const Value *value) { return value->type->shape; }

static const Value *add_view(Builder *b, const char *op, ValueList arguments, Attribute attribute) {
  Context *c = b->c;
  const Value *x = arguments.items[0];
  Binding draft = {BINDING_OPERATOR, .constant = true, .arguments = arguments,
                   .results = builder_draft(b, x->name, NULL, NULL)};
  FOR_EACH (argument, arguments) draft.constant = draft.constant && value_is_constant(argument);
  draft.call.op = c->operators->find(op, OPS_NEWEST_OPSET);
  draft.call.attributes = LIST_OF(c, AttributeList, attribute);
  return builder_add(b, draft)->results.items[0];
}

static const Value *reshaped(Builder *b, const Value *x, ExprList shape) {
  if (LISTS_EQUAL(shape_of(x), shape)) return x;
  Attribute literally = {name_of(b->c, "allowzero"), ATTRIBUTE_INTEGER, .integer = 1};
  return add_view(b, "Reshape", LIST_OF(b->c, ValueList, x, add_shape(b, x->name, shape)),
                  literally);
}

// Which axis of its source a transpose has at a position.
static int source_axis(const Binding *transpose, int position) {
  int rank = shape_of(source_of(transpose)).count;
  const Attribute *given = attribute_find(transpose->call.attributes, "perm");
  if (!given || !given->integers.count) return rank - 1 - position;
  return (int)(given->integers.items[position] + rank) % rank;
}

static bool undoes_transpose(const Binding *call) {
  if (!CALLS(call, "Transpose")) return false;
  const Binding *first = source_of(call)->definition;
  if (!CALLS(first, "Transpose")) return false;
  FOR_RANGE (i, shape_of(source_of(call)).count)
    if (source_axis(first, source_axis(call, i)) != i) return false;
  return true;
}

static const Value *transposed_back(Builder *b, const Binding *view, const Value *x) {
  Context *c = b->c;
  int rank = shape_of(source_of(view)).count;
  IntegerList inverse = {0};
  ExprList padded = {0};
  FOR_RANGE (i, rank) PUSH(c, inverse, 0);
  FOR_RANGE (i, rank) inverse.items[source_axis(view, i)] = i;
  FOR_RANGE (i, rank - shape_of(x).count) PUSH(c, padded, expr_index(c, 1));
  APPEND(c, padded, shape_of(x));
  const Value *back =
      add_view(b, "Transpose", LIST_OF(c, ValueList, reshaped(b, x, padded)),
               (Attribute){name_of(c, "perm"), ATTRIBUTE_INTEGERS, .integers = inverse});
  return undoes_transpose(back->definition) ? source_of(x->definition) : back;
}

static const Value *viewed_back(Builder *b, const Binding *view, const Value *other) {
  if (!other) return NULL;
  ExprList shape = shape_of(other);
  if (type_count(b->c, other->type) == 1) return reshaped(b, other, (ExprList){0});
  if (CALLS(view, "Transpose")) return transposed_back(b, view, other);
  bool whole = LISTS_EQUAL(shape, shape_of(view->results.items[0]));
  return reshaped(b, other,
                  whole ? shape_of(source_of(view)) : SLICE(shape, shape.count - 1, shape.count));
}

// Whether the call reads nothing else but constants, and so could be a product's second output.
static bool reads_only(const Binding *call, const Value *x) {
  FOR_EACH (other, call->arguments)
    if (other && other != x && !value_is_constant(other)) return false;
  return !is_view(call);
}

// The position of the argument that an element-wise call or a view would continue, or -1.
static int continued_argument(const Sinker *sinker, const Binding *call, const Value *result) {
  if (!is_view(call) && !is_elementwise(call)) return -1;
  FOR_RANGE (i, call->arguments.count) {
    const Value *x = call->arguments.items[i];
    if (!x || !(is_view(call) || LISTS_EQUAL(shape_of(x), shape_of(result)))) continue;
    if (map_get(&sinker->epilogues, x) || (map_get(&sinker->shared, x) && reads_only(call, x)))
      return i;
  }
  return -1;
}

// Whether `other`, broadcast against `x`, has a counterpart before each of the views that make `x`.
// A single number and a whole tensor always do. Anything does before transposes, and a row does
// before reshapes that keep the last axis.
static bool can_view_back(Context *c, const Value *x, const Value *other) {
  if (!other || type_count(c, other->type) == 1 || LISTS_EQUAL(shape_of(other), shape_of(x)))
    return true;
  bool transposes = true, keeps_rows = expr_product(c, shape_of(other)) == LAST(shape_of(other));
  for (const Binding *view = x->definition; is_view(view); view = source_of(view)->definition) {
    ExprList before = shape_of(source_of(view));
    bool turns = CALLS(view, "Transpose");
    transposes = transposes && turns;
    keeps_rows = keeps_rows && !turns && before.count && LAST(before) == LAST(shape_of(x));
  }
  return transposes || keeps_rows;
}

static bool can_sink(Context *c, const Binding *call, const Value *x) {
  int count = 0;
  for (const Binding *view = x->definition; is_view(view); view = source_of(view)->definition)
    if (++count > MOST_VIEWS) return false;
  FOR_EACH (other, call->arguments)
    if (!can_view_back(c, x, other)) return false;
  return count > 0;
}

// Adds `call` above the views that make its argument at `position`, and then those views.
static const Value *sink(Builder *b, Binding call, int position) {
  Context *c = b->c;
  const Binding *view = call.arguments.items[position]->definition;
  if (!is_view(view)) return builder_add(b, call)->results.items[0];
  Binding below = *view;
  below.results = call.results;
  call.results = builder_draft(b, format(c, "%s_early", call.results.items[0]->name), NULL, NULL);
  call.arguments = LIST_COPY(c, call.arguments);
  FOR_RANGE (i, call.arguments.count)
    call.arguments.items[i] =
        i == position ? source_of(view) : viewed_back(b, view, call.arguments.items[i]);
  call.call.instance = below.call.instance = NULL;
  below.arguments = LIST_COPY(c, below.arguments);
  below.arguments.items[0] = sink(b, call, position);
  return builder_add(b, below)->results.items[0];
}

static void visit(Builder *b, const Binding *old, void *data) {
  Sinker *sinker = data;
  if (old->results.count != 1) {
    builder_keep(b, old);
    return;
  }
  Binding draft = builder_redraft(b, old);
  if (undoes_transpose(&draft)) {
    builder_replace(b, old->results.items[0], source_of(source_of(&draft)->definition));
    return;
  }
  int position = continued_argument(sinker, &draft, old->results.items[0]);
  bool sinks =
      position >= 0 && !is_view(old) && can_sink(b->c, &draft, draft.arguments.items[position]);
  if (sinks)
    builder_replace(b, old->results.items[0], sink(b, draft, position));
  else
    builder_keep(b, old);
  // A call that stays below a view has left the product behind.
  bool follows = position >= 0 &&
                 (sinks || is_view(old) || !is_view(draft.arguments.items[position]->definition));
  if (!follows && !is_product(old)) return;
  const Value *result = builder_current(b, old->results.items[0]);
  if (uses_only_reader(&sinker->uses, old->results.items[0]))
    map_put(b->c, &sinker->epilogues, result, old);
  else if (CALLS(result->definition, "Transpose") &&
           !is_view(source_of(result->definition)->definition))
    map_put(b->c, &sinker->shared, result, old);
}

static void enter(Builder *b, const Graph *graph, void *data) {
  ((Sinker *)data)->uses = graph_uses(b->c, graph);
}

static const Module *run(const PassContext *context, const Module *module) {
  Sinker sinker = {0};
  module = module_rewrite(context->c, module, (Rewriter){enter, visit, .data = &sinker});
  return pass_eliminate_dead.on_module(context, module);
}

const Pass pass_sink_views = {
    .name = "sink-views",
    .summary = "Moves a product's reshapes below the element-wise calls after them",
    .level = 1,
    .until = "expand-operators",
    .on_module = run,
};
