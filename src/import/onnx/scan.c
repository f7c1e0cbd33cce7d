// Scan is a loop that scans and stacks along the first axis, with transposes and reversals around
// it. Opset 8's has a batch axis in front, and so is such a loop inside another.
#include "import/onnx/structure.h"
#include "ir/growing.h"
#include "ir/spell.h"

#define ARRANGEMENT "x: any, *, axis: int, direction: int"
static const Operator scan_input = {.signature = ARRANGEMENT, .graph = "scan_input"};
static const Operator scan_output = {.signature = ARRANGEMENT, .graph = "scan_output"};
static const Operator scan_prefix = {.signature = "x: any, length: integer",
                                     .graph = "scan_prefix"};
static const Operator scan_padded = {.signature = "x: any, like: any", .graph = "scan_padded"};

typedef struct Scan {
  Importer *im;
  const OnnxNode *node;
  const OnnxGraph *body;
  int states; // how many of the body's inputs and outputs, at the front
} Scan;

// Reads a loop's body, given its carried values and rows.
typedef bool Step(const Scan *scan, ValueList inputs, ValueList *outputs);

// The extent of the first axis, which they must share.
static const Expr *common_length(const Scan *scan, ValueList tensors) {
  Builder *b = scan->im->builder;
  Context *c = b->c;
  const Expr *length = NULL;
  FOR_EACH (tensor, tensors) {
    if (!tensor->type->shape.count)
      fail(c, ERROR_INVALID, "'%s' is %s, which has no axis to scan", value_label(tensor),
           type_spell(c, tensor->type));
    const Expr *own = tensor->type->shape.items[0];
    if (!length) length = own;
    if (prove(c, b->facts, expr_unary(c, EXPR_NOT, expr_eq(c, own, length))))
      fail(c, ERROR_INVALID, "its inputs have the lengths %s and %s, which must be equal",
           spell_expr(c, length), spell_expr(c, own));
    Message message = {
        format(c, "node '%s' (Scan): its inputs have the lengths {} and {}, which must be equal",
               spell_literally(c, scan->node->name)),
        LIST_OF(c, ExprList, length, own)};
    builder_add(b, (Binding){BINDING_CHECK, .site = structure_site(c, scan->node),
                             .check = {expr_eq(c, own, length), message}});
  }
  return length;
}

// The first `carried` arguments are carried, and the others scanned. `names` are for the results.
static bool add_loop(const Scan *scan, ValueList arguments, int carried, Step *step, NameList names,
                     ValueList *results) {
  Importer *im = scan->im;
  Context *c = im->c;
  ValueList scanned = SLICE(arguments, carried, arguments.count), outputs;
  Binding draft = {BINDING_LOOP, .arguments = arguments, .site = structure_site(c, scan->node),
                   .control = {common_length(scan, scanned), .scanned = scanned.count}};
  while (names.count < scan->body->outputs.count) PUSH(c, names, NULL);
  draft.results = structure_drafts(im, names);
  ValueList parameters = builder_draft(im->builder, "step", NULL, NULL);
  APPEND(c, parameters, structure_drafts(im, scan->body->inputs));
  if (parameters.count == arguments.count)
    APPEND(c, parameters, builder_draft(im->builder, "length", NULL, NULL));

  OpenLoop *loop = loop_open(im->builder, draft);
  do {
    ValueList inputs = loop_begin(loop, parameters);
    if (!step(scan, SLICE(inputs, 1, inputs.count), &outputs)) return false;
  } while (!loop_end(loop, SLICE(outputs, 0, carried), SLICE(outputs, carried, outputs.count)));
  *results = loop_add(loop);
  return true;
}

static bool read_body(const Scan *scan, ValueList inputs, ValueList *outputs) {
  return importer_add_graph(scan->im, scan->body, inputs, outputs);
}

// Moves the axes of the values that are not states. Either attribute may be absent.
static ValueList arranged(const Scan *scan, const Operator *how, ValueList values,
                          const char *axes_name, const char *directions_name) {
  Context *c = scan->im->c;
  int count = values.count - scan->states;
  IntegerList axes = structure_integers(c, scan->node, axes_name, count);
  IntegerList directions = structure_integers(c, scan->node, directions_name, count);
  values = LIST_COPY(c, values);
  FOR_RANGE (i, count) {
    const Value **value = &values.items[scan->states + i];
    AttributeList attributes =
        LIST_OF(c, AttributeList, {name_of(c, "axis"), ATTRIBUTE_INTEGER, .integer = axes.items[i]},
                {name_of(c, "direction"), ATTRIBUTE_INTEGER, .integer = directions.items[i]});
    if (axes.items[i] || directions.items[i])
      *value = structure_step(scan->im, scan->node, how, LIST_OF(c, ValueList, *value), attributes,
                              NULL);
  }
  return values;
}

// One item of opset 8's batch: its states, its inputs, and then its length, if it has one.
static bool read_item(const Scan *scan, ValueList inputs, ValueList *outputs) {
  Context *c = scan->im->c;
  EXPECT(c, scan->body->inputs.count > 0);
  const Value *length = inputs.count > scan->body->inputs.count ? LAST(inputs) : NULL;
  inputs = SLICE(inputs, 0, scan->body->inputs.count);
  const Value *whole = LAST(inputs);
  common_length(scan, SLICE(inputs, scan->states, inputs.count));
  for (int i = scan->states; length && i < inputs.count; i++)
    inputs.items[i] =
        structure_step(scan->im, scan->node, &scan_prefix,
                       LIST_OF(c, ValueList, inputs.items[i], length), (AttributeList){0}, NULL);
  inputs = arranged(scan, &scan_input, inputs, "scan_input_axes", "directions");
  if (!add_loop(scan, inputs, scan->states, read_body, (NameList){0}, outputs)) return false;
  for (int i = scan->states; length && i < outputs->count; i++)
    outputs->items[i] =
        structure_step(scan->im, scan->node, &scan_padded,
                       LIST_OF(c, ValueList, outputs->items[i], whole), (AttributeList){0}, NULL);
  return true;
}

static Scan open_scan(Importer *im, const OnnxNode *node, ValueList arguments) {
  Context *c = im->c;
  structure_require_given(c, arguments);
  const OnnxGraph *body = structure_graph(c, node, "body", arguments.count);
  const OnnxAttribute *given = onnx_attribute(node, "num_scan_inputs");
  int64_t scanned = given && given->plain.kind == ATTRIBUTE_INTEGER ? given->plain.integer : 0;
  if (scanned < 1 || scanned > arguments.count)
    fail(c, ERROR_INVALID, "'num_scan_inputs' must be from 1 to %d", arguments.count);
  int states = arguments.count - (int)scanned;
  if (body->outputs.count < states || body->outputs.count < node->outputs.count)
    fail(c, ERROR_INVALID,
         "'body' gives %d values; it must give the %d states, and one for each further output",
         body->outputs.count, states);
  return (Scan){im, node, body, states};
}

static bool add_batched(Importer *im, const OnnxNode *node, ValueList arguments,
                        ValueList *results) {
  if (!arguments.count) fail(im->c, ERROR_INVALID, "Scan needs an input to scan");
  const Value *lengths = arguments.items[0];
  arguments = SLICE(arguments, 1, arguments.count);
  Scan scan = open_scan(im, node, arguments);
  if (lengths) PUSH(im->c, arguments, lengths);
  return add_loop(&scan, arguments, 0, read_item, node->outputs, results);
}

bool importer_add_scan(Importer *im, const OnnxNode *node, ValueList arguments,
                       ValueList *results) {
  if (node->version < 9) return add_batched(im, node, arguments, results);
  Scan scan = open_scan(im, node, arguments);
  arguments = arranged(&scan, &scan_input, arguments, "scan_input_axes", "scan_input_directions");
  // A result that is rearranged afterwards is not what the model calls by that name.
  bool moved =
      onnx_attribute(node, "scan_output_axes") || onnx_attribute(node, "scan_output_directions");
  NameList names = moved ? (NameList){0} : node->outputs;
  if (!add_loop(&scan, arguments, scan.states, read_body, names, results)) return false;
  *results = arranged(&scan, &scan_output, *results, "scan_output_axes", "scan_output_directions");
  return true;
}
