// A node becomes a call of the operator's row for the model's opset, and a Constant node or an
// initializer becomes data.
#include <ctype.h>
#include <limits.h>
#include <string.h>

#include "base/integer.h"
#include "import/diagnose.h"
#include "import/onnx/maps.h"
#include "import/onnx/structure.h"
#include "import/onnx/tensor.h"
#include "ir/arithmetic.h"
#include "ir/spell.h"
#include "ops/ops.h"
#include "ops/tables.h"
#include "text/syntax.h"

enum { MAX_ATTRIBUTE_ELEMENTS = 4096 };

// What an `attempt` works on.
typedef struct Task {
  Importer *importer;
  const OnnxNode *node;
  Name name; // of an initializer
  Binding draft;
  bool stopped; // by an obstacle in a subgraph
} Task;

static const Value *data_value(Importer *im, Name name, TensorData data) {
  Binding draft = {.kind = BINDING_DATA, .results = importer_draft(im, name, data.type)};
  draft.data.bytes = data.bytes;
  draft.data.path = data.path;
  draft.data.offset = data.offset;
  im->weight_bytes += type_count(im->c, data.type) * dtype_bytes(data.type->element);
  return builder_add(im->builder, draft)->results.items[0];
}

// A constant call on the bytes as the file has them, which is all that an artifact need store.
static const Value *packed_value(Importer *im, Name name, TensorData data) {
  Context *c = im->c;
  const Type *type = data.type;
  IntegerList shape = {0};
  FOR_EACH (extent, type->shape) PUSH(c, shape, extent->constant.integer);
  data.type =
      type_tensor(c, DTYPE_UINT8, LIST_OF(c, ExprList, expr_index(c, onnx_packed_size(c, type))));
  const Value *bytes = data_value(im, name_format(c, "%s.packed", name), data);
  Binding draft = {BINDING_OPERATOR, .constant = true, .arguments = LIST_OF(c, ValueList, bytes),
                   .results = importer_draft(im, name, type),
                   .call.op = c->operators->find("unpack_elements", 1)};
  draft.call.attributes = LIST_OF(
      c, AttributeList,
      {name_of(c, "dtype"), ATTRIBUTE_INTEGER, .integer = onnx_element_number(type->element)},
      {name_of(c, "shape"), ATTRIBUTE_INTEGERS, .integers = shape});
  return builder_add(im->builder, draft)->results.items[0];
}

static const Value *add_data(Importer *im, Name name, TensorData data) {
  bool stays_packed = data.packed && type_count(im->c, data.type) > MAX_KNOWN_ELEMENTS;
  return stays_packed ? packed_value(im, name, data)
                      : data_value(im, name, onnx_unpack(im->c, data));
}

// A graph may be read many times, and its tensors only once.
static const Value *add_tensor(Importer *im, Name name, const OnnxTensor *tensor,
                               const char *what) {
  Context *c = im->c;
  if (!map_get(im->weights, tensor))
    map_put(c, im->weights, tensor,
            add_data(im, name, onnx_stored_data(c, im->model, &im->files, tensor, what)));
  return map_get(im->weights, tensor);
}

static void add_initializer(Context *c, void *data) {
  const Task *task = data;
  OnnxScope *owner = importer_owner(task->importer, task->name);
  const OnnxTensor *tensor = map_get(&owner->graph->initializers, task->name);
  const char *what = format(c, "the tensor '%s'", task->name);
  map_put(c, &owner->values, task->name, add_tensor(task->importer, task->name, tensor, what));
}

const Value *importer_value(Importer *im, Name name, const OnnxNode *reader) {
  const OnnxScope *owner = importer_owner(im, name);
  bool is_supplied = !owner->depth && map_get(&im->inputs, name);
  bool unread =
      !map_get(&owner->values, name) && !is_supplied && map_get(&owner->graph->initializers, name);
  if (unread && !attempt(im->c, add_initializer, &(Task){.importer = im, .name = name}))
    importer_note_failure(im, im->c->error_kind == ERROR_UNSUPPORTED ? reader : NULL);
  if (im->scope->untyped) return NULL;
  if (is_supplied && im->scope->depth && !importer_check_namesakes(im, name, reader)) return NULL;
  return map_get(&owner->values, name);
}

// The value of a Constant node that is written as one element or a list of them.
static TensorData plain_data(Context *c, Attribute value) {
  Column column = column_of_attribute(c, &value);
  void *bytes = allocate(c, (size_t)column.count * (size_t)dtype_bytes(column.type));
  arithmetic_store(column.type, bytes, 1, column.items, column.count);
  ExprList shape = {0};
  if (value.kind >= ATTRIBUTE_INTEGERS) PUSH(c, shape, expr_index(c, column.count));
  return (TensorData){.type = type_tensor(c, column.type, shape), .bytes = bytes};
}

static void add_constant(Context *c, void *data) {
  Importer *im = ((Task *)data)->importer;
  const OnnxNode *node = ((Task *)data)->node;
  if (node->attributes.count != 1 || node->outputs.count != 1 || node->inputs.count)
    fail(c, ERROR_INVALID, "Constant takes one attribute and no input, and has one output");
  OnnxAttribute value = node->attributes.items[0];
  if (value.exotic) fail(c, ERROR_UNSUPPORTED, "a constant that is %s", value.exotic);
  Name name = node->outputs.items[0];
  importer_define(im, name,
                  value.tensor ? add_tensor(im, name, value.tensor, "its value")
                               : add_data(im, name, plain_data(c, value.plain)));
}

static Attribute tensor_attribute(Importer *im, const OnnxNode *node, OnnxAttribute attribute) {
  Context *c = im->c;
  const char *what = format(c, "the attribute '%s' of %s", attribute.plain.name, node->op);
  TensorData data = onnx_tensor_data(c, im->model, &im->files, attribute.tensor, what);
  int64_t count = type_count(c, data.type);
  if (count > MAX_ATTRIBUTE_ELEMENTS)
    fail(c, ERROR_UNSUPPORTED, "more than %d elements in %s", MAX_ATTRIBUTE_ELEMENTS, what);
  Scalar *row = NEW_ARRAY(c, Scalar, count);
  arithmetic_load(data.type->element, data.bytes, 1, row, count);
  Attribute result = {attribute.plain.name, ATTRIBUTE_EXPRESSIONS, .expressions = {0}};
  FOR_RANGE (i, count) PUSH(c, result.expressions, expr_constant(c, data.type->element, row[i]));
  return result;
}

static bool names_a_type(Attribute attribute) {
  return attribute.kind == ATTRIBUTE_INTEGER &&
         (string_equal(attribute.name, "to") || string_equal(attribute.name, "dtype"));
}

// A tensor may be as large as a model, so a row takes it as an argument of the attribute's name.
// Gives that argument's position, or -1.
static int argument_position(Context *c, const Operator *op, OnnxAttribute attribute) {
  if (!attribute.tensor || !op->tables) return -1;
  return formal_find(c->operators->signature(c, op)->arguments, attribute.plain.name);
}

static void add_tensor_arguments(Context *c, void *data) {
  Task *task = data;
  Importer *im = task->importer;
  FOR_EACH (attribute, task->node->attributes) {
    int position = argument_position(c, task->draft.call.op, attribute);
    if (position < task->node->inputs.count) continue;
    const char *what = format(c, "the attribute '%s'", attribute.plain.name);
    while (task->draft.arguments.count <= position) PUSH(c, task->draft.arguments, NULL);
    task->draft.arguments.items[position] =
        add_tensor(im, attribute.plain.name, attribute.tensor, what);
  }
}

static void convert_attributes(Context *c, void *data) {
  Task *task = data;
  const OnnxNode *node = task->node;
  FOR_EACH (attribute, node->attributes) {
    if (argument_position(c, task->draft.call.op, attribute) >= 0) continue;
    Attribute plain = attribute.plain;
    DType type;
    if (attribute.reference)
      fail(c, ERROR_INVALID, "the attribute '%s' refers to a function's, outside any function",
           plain.name);
    if (attribute.exotic)
      fail(c, ERROR_UNSUPPORTED, "%s as the attribute '%s' of %s", attribute.exotic, plain.name,
           node->op);
    if (attribute.tensor) plain = tensor_attribute(task->importer, node, attribute);
    if (!task->draft.call.op->def && names_a_type(plain) &&
        !onnx_element_type(plain.integer, &type))
      fail(c, ERROR_UNSUPPORTED, "the type %s", onnx_element_name(c, plain.integer));
    PUSH(c, task->draft.call.attributes, plain);
  }
}

// Refuses the node, and returns NULL, if there is no row for it.
static const Operator *find_operator(Importer *im, const OnnxNode *node) {
  Context *c = im->c;
  // Rows that are not ONNX's start in lower case.
  bool ours = !islower((unsigned char)node->op[node->standard ? 0 : strlen(node->domain) + 1]);
  int64_t version = node->version;
  const Operator *op = operator_find_node(c, node->op, version ? version : 1);
  if (!op && ours) op = c->operators->find(node->op, (int)integer_min(version, INT_MAX));
  if (op) return op;
  const char *reason = format(c, "the operator %s%s", node->op, diagnose_omission(node->op));
  for (int opset = OPS_NEWEST_OPSET; ours && opset > version; opset--)
    if (c->operators->find(node->op, opset))
      reason = format(c, "the operator %s at opset %lld (it is supported from opset %d)", node->op,
                      (long long)version, opset);
  const Operator *later = operator_find_node(c, node->op, INT64_MAX);
  while (later && operator_find_node(c, node->op, later->since - 1))
    later = operator_find_node(c, node->op, later->since - 1);
  if (later)
    reason = format(c, "%s at version %lld (%s defines it since %d)", reason, (long long)version,
                    syntax_place(c, later->def), later->since);
  else if (!im->undefined && !c->operators->find(node->op, OPS_NEWEST_OPSET))
    im->undefined = node;
  importer_note(im, node, ERROR_UNSUPPORTED, reason);
  return NULL;
}

static bool check_call(Importer *im, const OnnxNode *node, const Operator *op) {
  Context *c = im->c;
  NameList names = {0};
  FOR_EACH (attribute, node->attributes)
    if (argument_position(c, op, attribute) < node->inputs.count)
      PUSH(c, names, attribute.plain.name);
  MismatchList mismatches = ops_check_call(c, op, node->inputs.count, names);
  FOR_EACH (mismatch, mismatches) importer_note(im, node, mismatch.kind, mismatch.text);
  return !mismatches.count;
}

static void add_call(Context *c, void *data) {
  Task *task = data;
  Importer *im = task->importer;
  NameList outputs = task->node->outputs;
  const Value *first = task->draft.arguments.count ? task->draft.arguments.items[0] : NULL;
  if (first && first->type->contents && string_equal(task->node->op, "Identity")) {
    FOR_EACH (output, outputs) importer_define(im, output, first); // an object never changes
    return;
  }
  task->draft.results = structure_drafts(im, outputs);
  if (outputs.count && outputs.items[0])
    onnx_settle_ranks(im->builder, &task->draft, importer_hint(im, outputs.items[0]));
  ValueList results = builder_add(im->builder, task->draft)->results;
  FOR_EACH (result, results) onnx_check_shape(c, "its result", result->type->shape);
  FOR_RANGE (i, outputs.count) importer_define(im, outputs.items[i], results.items[i]);
}

static void add_structure(Context *c, void *data) {
  Task *task = data;
  Importer *im = task->importer;
  NameList outputs = task->node->outputs;
  ValueList results = {0};
  task->stopped = !structure_find(im, task->node)(im, task->node, task->draft.arguments, &results);
  if (task->stopped) return;
  if (results.count < outputs.count)
    fail(c, ERROR_INVALID, "the node has %d outputs, and can have %d", outputs.count,
         results.count);
  FOR_RANGE (i, outputs.count) importer_define(im, outputs.items[i], results.items[i]);
}

static void check_subgraphs(Context *c, void *data) {
  (void)c;
  importer_check_subgraphs(((Task *)data)->importer, ((Task *)data)->node);
}

// A step that does not come to its end leaves no region or scope open.
static bool try_step(Task *task, void (*step)(Context *, void *)) {
  Importer *im = task->importer;
  Builder *b = im->builder;
  OpenRegion before = {b->graph, b->facts, b->frame};
  OnnxScope *scope = im->scope;
  bool failed = !attempt(im->c, step, task);
  if (!failed && !task->stopped) return true;
  builder_resume_region(b, before);
  im->scope = scope;
  if (!failed) return false;
  bool is_first = !im->invalid;
  importer_note_failure(im, task->node);
  if (is_first) im->misfit = step == add_call;
  return false;
}

// Returns whether all that are given have types.
static bool gather_arguments(Task *task) {
  bool typed = !task->importer->scope->untyped;
  FOR_EACH (input, task->node->inputs) {
    const Value *value = input ? importer_value(task->importer, input, task->node) : NULL;
    typed &= value || !input;
    PUSH(task->importer->c, task->draft.arguments, value);
  }
  return typed;
}

bool importer_add_node(Importer *im, const OnnxNode *node) {
  node = importer_bind_node(im, node);
  const char *misuse = onnx_misuse_of_map(im->c, node, im->scope->depth > 0);
  if (misuse) {
    importer_note(im, node, ERROR_UNSUPPORTED, misuse);
    return false;
  }
  Task task = {.importer = im, .node = node, .draft = {BINDING_OPERATOR, .constant = im->constant}};
  if (string_equal(node->op, "Constant")) return try_step(&task, add_constant);
  if (structure_find(im, node)) {
    if (gather_arguments(&task) || importer_function(im, node))
      return try_step(&task, add_structure);
    try_step(&task, check_subgraphs);
    return false;
  }
  const Operator *op = find_operator(im, node);
  task.draft.call.op = op;
  bool ready = op && check_call(im, node, op);
  if (op) ready &= try_step(&task, convert_attributes);
  ready &= gather_arguments(&task);
  task.draft.site = structure_site(im->c, node);
  return ready && try_step(&task, add_tensor_arguments) && try_step(&task, add_call);
}
