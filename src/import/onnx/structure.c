// What the nodes that hold graphs have in common.
#include "import/onnx/structure.h"

static const struct {
  const char *op;
  Structure *add;
} structures[] = {
    {"If", importer_add_if},
    {"Loop", importer_add_loop},
    {"Scan", importer_add_scan},
    {"SequenceMap", importer_add_sequence_map},
    {"Optional", importer_add_optional},
    {"ai.onnx.preview.FlexAttention", importer_add_flex_attention},
};

Structure *structure_find(const Importer *im, const OnnxNode *node) {
  if (importer_function(im, node)) return importer_add_function;
  FOR_RANGE (i, COUNT_OF(structures))
    if (string_equal(structures[i].op, node->op)) return structures[i].add;
  return NULL;
}

const OnnxGraph *structure_graph(Context *c, const OnnxNode *node, const char *name, int inputs) {
  const OnnxAttribute *attribute = onnx_attribute(node, name);
  if (!attribute || !attribute->graph)
    fail(c, ERROR_INVALID, "%s needs a graph as its attribute '%s'", node->op, name);
  if (attribute->graph->inputs.count != inputs)
    fail(c, ERROR_INVALID, "'%s' has %d inputs, and must have %d", name,
         attribute->graph->inputs.count, inputs);
  return attribute->graph;
}

IntegerList structure_integers(Context *c, const OnnxNode *node, const char *name, int count) {
  const OnnxAttribute *attribute = onnx_attribute(node, name);
  IntegerList list = {0};
  if (attribute && attribute->plain.kind == ATTRIBUTE_INTEGERS) list = attribute->plain.integers;
  if (attribute && (attribute->plain.kind != ATTRIBUTE_INTEGERS || list.count > count))
    fail(c, ERROR_INVALID, "'%s' must be a list of %d integers", name, count);
  while (list.count < count) PUSH(c, list, 0);
  return list;
}

void structure_require_given(Context *c, ValueList arguments) {
  if (CONTAINS(arguments, NULL)) fail(c, ERROR_INVALID, "an input that it needs is left out");
}

Site structure_site(Context *c, const OnnxNode *node) {
  return (Site){.origins = LIST_OF(c, StringList, node->name)};
}

ValueList structure_drafts(const Importer *im, NameList names) {
  ValueList drafts = {0};
  FOR_EACH (name, names) APPEND(im->c, drafts, importer_draft(im, name, NULL));
  return drafts;
}

const Value *structure_step(Importer *im, const OnnxNode *node, const Operator *step,
                            ValueList arguments, AttributeList attributes, Name wish) {
  Context *c = im->c;
  Operator row = *step;
  row.name = node->op; // for its messages
  Binding draft = {BINDING_OPERATOR, im->constant, .arguments = arguments,
                   .site = structure_site(c, node), .call = {CLONE(c, &row), attributes, NULL}};
  draft.results =
      wish ? importer_draft(im, wish, NULL) : builder_draft(im->builder, step->graph, NULL, NULL);
  return builder_add(im->builder, draft)->results.items[0];
}

const Value *structure_single(Importer *im, const OnnxNode *node, const char *what,
                              const Value *value, DType type, int rank) {
  static const Operator single = {.signature = "x, *, rank: int", .graph = "control_single"};
  Context *c = im->c;
  int64_t count = type_count(c, value->type);
  if (value->type->element != type || (count >= 0 && count != 1))
    fail(c, ERROR_INVALID, "%s must be one %s, but '%s' is %s", what, dtype_name(type),
         value_label(value), type_spell(c, value->type));
  if (count == 1 && (rank < 0 || value->type->shape.count == rank)) return value;
  Attribute wanted = {name_of(c, "rank"), ATTRIBUTE_INTEGER, .integer = rank < 0 ? 0 : rank};
  return structure_step(im, node, &single, LIST_OF(c, ValueList, value),
                        LIST_OF(c, AttributeList, wanted), NULL);
}
