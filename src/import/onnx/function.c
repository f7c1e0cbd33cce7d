// A model's local functions. The body is read in place of each call, at the arguments' types, and
// its nodes are named by the way that leads to them: "layer1/attention/Softmax:p".
#include "import/onnx/structure.h"

const OnnxFunction *importer_function(const Importer *im, const OnnxNode *node) {
  if (operator_find_node(im->c, node->op, node->version ? node->version : 1)) return NULL;
  FOR_EACH (function, im->model->functions)
    if (function->op == node->op && function->overload == node->overload) return function;
  return NULL;
}

// NULL if neither the call nor the function gives one.
static const OnnxAttribute *referred(const OnnxCall *call, Name name) {
  const OnnxNode defaults = {.attributes = call->function->defaults};
  const OnnxAttribute *given = onnx_attribute(call->node, name);
  return given ? given : onnx_attribute(&defaults, name);
}

static bool is_omitted(const Importer *im, Name name) {
  const OnnxScope *owner = importer_owner(im, name);
  if (!owner->call || owner->outer) return false;
  int position = INDEX_OF(owner->graph->inputs, name);
  NameList given = owner->call->node->inputs;
  return position >= 0 && (position >= given.count || !given.items[position]);
}

const OnnxNode *importer_bind_node(Importer *im, const OnnxNode *node) {
  Context *c = im->c;
  const OnnxCall *call = im->scope->call;
  FOR_EACH (attribute, node->attributes)
    if (attribute.graph) map_put(c, &im->homes, attribute.graph, im->scope);
  if (!call) return node;
  OnnxNode bound = *node;
  bound.name = name_format(c, "%s/%s", call->node->name, node->name);
  if (node->standard && !node->version) bound.version = im->model->opset;
  bound.inputs = (NameList){0};
  FOR_EACH (input, node->inputs) PUSH(c, bound.inputs, is_omitted(im, input) ? NULL : input);
  while (bound.inputs.count && !LAST(bound.inputs)) bound.inputs.count--;
  bound.attributes = (OnnxAttributeList){0};
  FOR_EACH (attribute, node->attributes) {
    const OnnxAttribute *value =
        attribute.reference ? referred(call, attribute.reference) : &attribute;
    if (!value) continue;
    PUSH(c, bound.attributes, *value);
    LAST(bound.attributes).plain.name = attribute.plain.name;
  }
  return CLONE(c, &bound);
}

static void check_call(const Importer *im, const OnnxNode *node, const OnnxFunction *function) {
  Context *c = im->c;
  const OnnxGraph *body = function->body;
  const char *path = node->op;
  for (const OnnxCall *call = im->scope->call; call; call = call->caller->call) {
    path = format(c, "%s calls %s", call->function->op, path);
    if (call->function == function)
      fail(c, ERROR_INVALID, "a local function cannot be recursive, but %s", path);
  }
  if (node->inputs.count > body->inputs.count || node->outputs.count > body->outputs.count)
    fail(c, ERROR_INVALID,
         "the node has %d inputs and %d outputs, but the local function has only %d and %d",
         node->inputs.count, node->outputs.count, body->inputs.count, body->outputs.count);
  if (body->captures.count)
    fail(c, ERROR_INVALID,
         "the local function reads '%s', which it does not define; export the model again",
         body->captures.items[0]);
}

bool importer_add_function(Importer *im, const OnnxNode *node, ValueList arguments,
                           ValueList *results) {
  const OnnxFunction *function = importer_function(im, node);
  check_call(im, node, function);
  // An output that the call leaves out may need an input that it leaves out too.
  OnnxGraph body = *function->body;
  body.outputs = SLICE(body.outputs, 0, node->outputs.count);
  OnnxCall call = {node, function, im->scope};
  OnnxScope scope = {.graph = CLONE(im->c, &body), .call = CLONE(im->c, &call)};
  return importer_add_scope(im, scope, arguments, results);
}
