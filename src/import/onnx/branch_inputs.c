// Inputs that only one branch of an If reads. While the other runs, callers pass anything for them:
// the first step of a merged decoder gets an empty cache, whose length is named like the encoder's.
// So such an input's sizes are symbols of their own, and equal their namesakes only in that branch.
#include "import/onnx/importer.h"
#include "ir/spell.h"

// The attribute of the one branch that reads an input, or NULL.
static const OnnxAttribute *only_branch(const OnnxGraph *graph, Name input) {
  const OnnxAttribute *found = NULL;
  if (CONTAINS(graph->outputs, input)) return NULL;
  FOR_EACH (node, graph->nodes) {
    if (CONTAINS(node->inputs, input)) return NULL;
    FOR_RANGE (i, node->captures.count ? node->attributes.count : 0) {
      const OnnxAttribute *attribute = &node->attributes.items[i];
      if (!attribute->graph || !CONTAINS(attribute->graph->captures, input)) continue;
      if (found || !string_equal(node->op, "If")) return NULL;
      found = attribute;
    }
  }
  return found;
}

static bool has_dimension(const OnnxDeclaration *input, Name name) {
  FOR_EACH (dimension, input->shape)
    if (dimension.name == name) return true;
  return false;
}

OnnxDeclarationList onnx_separate_branches(Context *c, const OnnxGraph *graph,
                                           OnnxDeclarationList inputs) {
  Map branches = {0};
  FOR_EACH (input, inputs) map_put(c, &branches, input, only_branch(graph, input->name));
  OnnxDeclarationList separate = LIST_COPY(c, inputs);
  FOR_RANGE (i, inputs.count) {
    const OnnxAttribute *branch = map_get(&branches, inputs.items[i]);
    if (!branch) continue;
    OnnxDeclaration *own = CLONE(c, inputs.items[i]);
    own->shape = LIST_COPY(c, own->shape);
    // Callers do keep to the batch, which comes first.
    for (int axis = 1; axis < own->shape.count; axis++) {
      Name name = own->shape.items[axis].name;
      FOR_EACH (other, inputs)
        if (name && map_get(&branches, other) != branch && has_dimension(other, name))
          own->shape.items[axis].name = name_format(c, "%s in %s", name, branch->plain.name);
    }
    separate.items[i] = own;
  }
  return separate;
}

typedef struct Capture {
  Importer *im;
  const OnnxDeclaration *declared; // in the file
  ExprList shape;
} Capture;

static void check_namesakes(Context *c, void *data) {
  const Capture *capture = data;
  FOR_RANGE (axis, capture->shape.count) {
    Name name = capture->declared->shape.items[axis].name;
    const Expr *shared = name ? map_get(&capture->im->extents, name) : NULL;
    const Expr *own = capture->shape.items[axis];
    if (!shared || shared == own) continue;
    const char *text =
        format(c, "%s is {}, but {} in input '%s'; where that is read, the two must be equal",
               spell_literally(c, name), spell_literally(c, capture->declared->name));
    Message message = {text, LIST_OF(c, ExprList, shared, own)};
    builder_add(capture->im->builder,
                (Binding){BINDING_CHECK, .check = {expr_eq(c, shared, own), message}});
  }
}

bool importer_check_namesakes(Importer *im, Name input, const OnnxNode *reader) {
  const OnnxScope *owner = importer_owner(im, input);
  const Value *value = map_get(&owner->values, input);
  const OnnxDeclaration *declared = map_get(&owner->graph->declarations, input);
  if (!value || !declared || !CONTAINS(owner->graph->inputs, input) ||
      declared->shape.count != value->type->shape.count ||
      attempt(im->c, check_namesakes, &(Capture){im, declared, value->type->shape}))
    return true;
  bool is_first = !im->invalid;
  importer_note_failure(im, reader);
  if (is_first) im->misfit = true;
  return false;
}
