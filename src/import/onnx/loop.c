// Loop. ONNX's has a count and a condition, but exporters write a `for` with a condition that stays
// true. Such a loop loses it here, and so can write its scan outputs in place.
#include "import/onnx/structure.h"
#include "import/onnx/tensor.h"
#include "ir/growing.h"

enum { COUNT, CONDITION, FIRST_CARRIED }; // among the node's inputs, and among its body's

static bool is_true(const Builder *b, const Value *value) {
  const Type *type = value ? value->type : NULL;
  return type && type->element == DTYPE_BOOL && type->known && type->elements.count == 1 &&
         prove(b->c, b->facts, type->elements.items[0]);
}

static bool holds_true(Importer *im, const OnnxTensor *tensor) {
  if (tensor->element != onnx_element_number(DTYPE_BOOL)) return false;
  TensorData data = onnx_tensor_data(im->c, im->model, &im->files, tensor, "the condition");
  return type_count(im->c, data.type) == 1 && *(const char *)data.bytes;
}

static bool passes_on(const OnnxNode *node) {
  return (string_equal(node->op, "Identity") || string_equal(node->op, "Cast")) &&
         node->inputs.count == 1;
}

// Whether the body gives a constant true for its condition, or the one that it was given.
static bool stays_true(Importer *im, const OnnxGraph *body) {
  Name name = body->outputs.items[0];
  const OnnxNode *node = map_get(&body->producers, name);
  for (int steps = body->nodes.count; node && passes_on(node) && steps; steps--) {
    name = node->inputs.items[0];
    node = map_get(&body->producers, name);
  }
  if (name == body->inputs.items[CONDITION]) return true;
  if (!map_get(&body->defined, name)) return is_true(im->builder, importer_value(im, name, NULL));
  const OnnxAttribute *value =
      node && string_equal(node->op, "Constant") ? onnx_attribute(node, "value") : NULL;
  const OnnxTensor *tensor = value ? value->tensor : map_get(&body->initializers, name);
  return tensor && holds_true(im, tensor);
}

static const Value *add_true(Builder *b) {
  static const char one = 1;
  return builder_data(b, "true", DTYPE_BOOL, (ExprList){0}, &one);
}

// Scan outputs need the count beforehand.
static void set_count(Importer *im, Binding *draft, const Value *count, bool scans) {
  Context *c = im->c;
  if (scans) count = builder_known(im->builder, count, KNOWN_CLAMPED, draft->site);
  draft->control.by_tensor = !count->type->known;
  if (draft->control.by_tensor)
    PUSH(c, draft->arguments, count);
  else
    draft->control.expression = expr_cast(c, DTYPE_INDEX, count->type->elements.items[0]);
}

static Binding draft_loop(Importer *im, const OnnxNode *node, const OnnxGraph *body,
                          ValueList arguments) {
  static const Operator gated = {.signature = "count, condition: bool", .graph = "loop_count"};
  Context *c = im->c;
  const Value *count = arguments.items[COUNT], *condition = arguments.items[CONDITION];
  if (count) count = structure_single(im, node, "the count", count, DTYPE_INT64, 0);
  if (condition) condition = structure_single(im, node, "the condition", condition, DTYPE_BOOL, 0);
  Binding draft = {BINDING_LOOP, .site = structure_site(c, node),
                   .control.conditional = !count || !stays_true(im, body)};
  bool conditional = draft.control.conditional;
  if (!conditional && condition && !is_true(im->builder, condition))
    count = structure_step(im, node, &gated, LIST_OF(c, ValueList, count, condition),
                           (AttributeList){0}, NULL);
  bool scans = body->outputs.count >= arguments.count;
  if (count) set_count(im, &draft, count, scans && !conditional);
  if (conditional) {
    PUSH(c, draft.arguments, condition ? condition : add_true(im->builder));
    draft.results = builder_draft(im->builder, "going", NULL, NULL);
  }
  APPEND(c, draft.arguments, SLICE(arguments, FIRST_CARRIED, arguments.count));
  NameList outputs = node->outputs;
  while (outputs.count < body->outputs.count - 1) PUSH(c, outputs, NULL);
  APPEND(c, draft.results, structure_drafts(im, outputs));
  return draft;
}

// The number of the iteration and the condition are scalars, unless the body declares vectors.
static const Value *as_declared(Importer *im, const OnnxNode *node, const OnnxGraph *body,
                                int position, const Value *value) {
  const OnnxDeclaration *declared = map_get(&body->declarations, body->inputs.items[position]);
  bool is_vector = declared && declared->shape.count == 1;
  return structure_single(im, node, "the input", value, value->type->element, is_vector);
}

// Gives the next condition, if the loop has one, then the next carried values and the scan outputs.
static bool read_iteration(Importer *im, const OnnxNode *node, const OnnxGraph *body,
                           bool conditional, ValueList parameters, ValueList *outputs) {
  Context *c = im->c;
  ValueList inputs = {0};
  PUSH(c, inputs, as_declared(im, node, body, COUNT, parameters.items[0]));
  PUSH(c, inputs, as_declared(im, node, body, CONDITION, add_true(im->builder)));
  APPEND(c, inputs, SLICE(parameters, 1 + conditional, parameters.count));
  if (!importer_add_graph(im, body, inputs, outputs)) return false;
  if (conditional)
    outputs->items[0] =
        structure_single(im, node, "the body's condition", outputs->items[0], DTYPE_BOOL, 0);
  else
    *outputs = SLICE(*outputs, 1, outputs->count);
  return true;
}

bool importer_add_loop(Importer *im, const OnnxNode *node, ValueList arguments,
                       ValueList *results) {
  Context *c = im->c;
  while (arguments.count < FIRST_CARRIED) PUSH(c, arguments, NULL);
  structure_require_given(c, SLICE(arguments, FIRST_CARRIED, arguments.count));
  const OnnxGraph *body = structure_graph(c, node, "body", arguments.count);
  int carried = arguments.count - FIRST_CARRIED;
  if (body->outputs.count <= carried || body->outputs.count <= node->outputs.count)
    fail(c, ERROR_INVALID,
         "'body' gives %d values; it must give a condition, the %d that are carried, and one for "
         "each further output",
         body->outputs.count, carried);
  Binding draft = draft_loop(im, node, body, arguments);
  bool conditional = draft.control.conditional;
  NameList names = LIST_OF(c, NameList, body->inputs.items[COUNT]);
  APPEND(c, names, SLICE(body->inputs, FIRST_CARRIED - conditional, body->inputs.count));
  carried += conditional;

  OpenLoop *loop = loop_open(im->builder, draft);
  ValueList outputs;
  do {
    ValueList parameters = loop_begin(loop, structure_drafts(im, names));
    if (!read_iteration(im, node, body, conditional, parameters, &outputs)) return false;
  } while (!loop_end(loop, SLICE(outputs, 0, carried), SLICE(outputs, carried, outputs.count)));
  ValueList all = loop_add(loop);
  *results = SLICE(all, conditional, all.count);
  return true;
}
