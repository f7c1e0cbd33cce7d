// Names and their values. A subgraph's scope lies inside that of its node, and its own names hide
// those around it. A function's body sees nothing but its inputs.
#include "import/onnx/importer.h"
#include "import/onnx/part.h"
#include "ir/spell.h"

// A body is read again at each call, and when what a loop carries turns out to change. A small file
// could make that last for ever.
enum { MAX_DEPTH = 128, MAX_INNER_NODES = 1 << 18 };

OnnxScope *importer_owner(const Importer *im, Name name) {
  OnnxScope *scope = im->scope;
  while (scope->outer && !map_get(&scope->graph->defined, name)) scope = scope->outer;
  return scope;
}

const OnnxDeclaration *importer_hint(const Importer *im, Name name) {
  return name ? map_get(&im->scope->graph->declarations, name) : NULL;
}

// What a function returns goes by the caller's name for it.
static const char *label_in(Context *c, const OnnxScope *scope, Name name) {
  const OnnxCall *call = scope->call;
  if (!call || !name) return name;
  int position = scope->outer ? -1 : INDEX_OF(scope->graph->outputs, name);
  NameList outputs = call->node->outputs;
  if (position >= 0 && position < outputs.count && outputs.items[position])
    return label_in(c, call->caller, outputs.items[position]);
  return format(c, "%s/%s", call->node->name, name);
}

ValueList importer_draft(const Importer *im, Name name, const Type *type) {
  return builder_draft(im->builder, spell_identifier(im->c, name ? name : "unused"),
                       label_in(im->c, im->scope, name), type);
}

void importer_define(Importer *im, Name name, const Value *value) {
  if (!name || (!im->scope->depth && map_get(&im->inputs, name))) return;
  map_put(im->c, &im->scope->values, name, value);
  const OnnxDeclaration *hint = importer_hint(im, name);
  if (hint && hint->has_shape && hint->shape.count != value->type->shape.count) im->objections++;
}

static OnnxScope scope_for(const Importer *im, const OnnxGraph *graph) {
  OnnxScope *outer = map_get(&im->homes, graph);
  if (!outer) outer = im->scope;
  return (OnnxScope){.graph = graph, .outer = outer, .call = outer->call};
}

bool importer_add_scope(Importer *im, OnnxScope scope, ValueList inputs, ValueList *outputs) {
  Context *c = im->c;
  const OnnxGraph *graph = scope.graph;
  OnnxScope *around = im->scope;
  OnnxNodeList nodes = onnx_sort_graph(c, graph);
  scope.depth = around->depth + 1;
  scope.untyped |= around->untyped;
  im->inner_nodes += scope.depth > MAX_DEPTH ? MAX_INNER_NODES : nodes.count + 1;
  if (im->inner_nodes > MAX_INNER_NODES)
    fail(c, ERROR_UNSUPPORTED,
         "subgraphs and functions that nest more than %d deep, or come to more than %d nodes",
         MAX_DEPTH, MAX_INNER_NODES);
  im->scope = CLONE(c, &scope);
  FOR_RANGE (i, inputs.count)
    if (inputs.items[i]) map_put(c, &im->scope->values, graph->inputs.items[i], inputs.items[i]);
  FOR_EACH (node, nodes) {
    context_poll(c);
    importer_add_node(im, node);
  }
  bool complete = true;
  *outputs = (ValueList){0};
  FOR_EACH (name, graph->outputs) {
    PUSH(c, *outputs, importer_value(im, name, NULL));
    complete = complete && LAST(*outputs);
  }
  im->scope = around;
  return complete;
}

bool importer_add_graph(Importer *im, const OnnxGraph *graph, ValueList inputs,
                        ValueList *outputs) {
  EXPECT(im->c, inputs.count == graph->inputs.count);
  return importer_add_scope(im, scope_for(im, graph), inputs, outputs);
}

void importer_check_subgraphs(Importer *im, const OnnxNode *node) {
  FOR_EACH (attribute, node->attributes) {
    if (!attribute.graph) continue;
    OnnxScope scope = scope_for(im, attribute.graph);
    scope.untyped = true;
    importer_add_scope(im, scope, (ValueList){0}, &(ValueList){0});
  }
}
