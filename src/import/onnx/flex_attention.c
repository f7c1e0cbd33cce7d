// FlexAttention is attention with a subgraph on each side of its softmax. They are read in place,
// between the steps in ops/control.tns, so they fuse as any other operators do.
#include "import/onnx/structure.h"

// The subgraphs see the scores in their own precision, so these steps do their own widening.
static const Operator scores = {
    .signature = "q: any, k, v, *, scale: float=None, softmax_precision: int=None",
    .graph = "flex_scores"};
static const Operator softmax = {.signature = "scores: real", .graph = "flex_softmax"};
static const Operator output = {.signature = "weights: any, v: any", .graph = "flex_output"};

// NULL past an obstacle.
static const Value *modified(Importer *im, const OnnxNode *node, const char *name, const Value *x) {
  Context *c = im->c;
  if (!onnx_attribute(node, name)) return x;
  ValueList outputs;
  if (!importer_add_graph(im, structure_graph(c, node, name, 1), LIST_OF(c, ValueList, x),
                          &outputs))
    return NULL;
  if (outputs.count != 1 || !types_alike(x->type, outputs.items[0]->type))
    fail(c, ERROR_INVALID, "'%s' must give one value, of the type that it takes: %s", name,
         type_spell(c, x->type));
  static const Operator alike = {.signature = "x, like", .graph = "flex_alike"};
  return structure_step(im, node, &alike, LIST_OF(c, ValueList, outputs.items[0], x),
                        (AttributeList){0}, NULL);
}

bool importer_add_flex_attention(Importer *im, const OnnxNode *node, ValueList arguments,
                                 ValueList *results) {
  Context *c = im->c;
  AttributeList attributes = {0}, none = {0};
  FOR_EACH (attribute, node->attributes)
    if (!attribute.graph) PUSH(c, attributes, attribute.plain);
  const Value *x = structure_step(im, node, &scores, arguments, attributes, NULL);
  x = modified(im, node, "score_mod", x);
  if (x) x = structure_step(im, node, &softmax, LIST_OF(c, ValueList, x), none, NULL);
  if (x) x = modified(im, node, "prob_mod", x);
  if (!x) return false;
  ValueList operands = LIST_OF(c, ValueList, x, arguments.items[2]);
  PUSH(c, *results, structure_step(im, node, &output, operands, none, node->outputs.items[0]));
  return true;
}
