// Gives each map of a graph a second value for its keys.
#include "import/onnx/maps.h"

static Name keys_of(Context *c, Name map) { return name_format(c, "keys(%s)", map); }

// Returns false if it is no map of single elements.
static bool split_input(Context *c, OnnxGraph *graph, Name name) {
  const OnnxDeclaration *map = map_get(&graph->declarations, name);
  if (!map || map->kind != ONNX_MAP || !map->inner || map->inner->kind != ONNX_TENSOR) return false;
  OnnxShape shape = LIST_OF(c, OnnxShape, {-1, name_format(c, "%s_size", name)});
  OnnxDeclaration values = {name, ONNX_TENSOR, map->inner->element, true, .shape = shape};
  OnnxDeclaration keys = {keys_of(c, name), ONNX_TENSOR, map->element, true, .shape = shape};
  map_put(c, &graph->declarations, values.name, CLONE(c, &values));
  map_put(c, &graph->declarations, keys.name, CLONE(c, &keys));
  return true;
}

static bool is(const OnnxNode *node, const char *op) {
  return string_equal(node->op, op) && node->inputs.count == 1 && node->outputs.count == 1;
}

// Nodes may be out of order, so a map may pass through several of Identity before it is found.
static void find_results(Context *c, const OnnxGraph *graph, NameList *maps) {
  FOR_EACH (node, graph->nodes)
    if (is(node, "ai.onnx.ml.ZipMap")) PUSH(c, *maps, node->outputs.items[0]);
  FOR_RANGE (i, maps->count)
    FOR_EACH (node, graph->nodes)
      if (is(node, "Identity") && node->inputs.items[0] == maps->items[i])
        PUSH_UNIQUE(c, *maps, node->outputs.items[0]);
}

static void split_node(Context *c, OnnxNode node, NameList maps, OnnxNodeList *nodes) {
  bool reads_map = false;
  FOR_EACH (name, maps) reads_map |= CONTAINS(node.inputs, name) || CONTAINS(node.captures, name);
  if (reads_map && is(&node, "Identity")) {
    OnnxNode keys = node;
    keys.inputs = LIST_OF(c, NameList, keys_of(c, node.inputs.items[0]));
    keys.outputs = LIST_OF(c, NameList, keys_of(c, node.outputs.items[0]));
    PUSH(c, *nodes, CLONE(c, &keys));
  } else if (reads_map &&
             (is(&node, "ai.onnx.ml.DictVectorizer") || is(&node, "ai.onnx.ml.CastMap"))) {
    PUSH(c, node.inputs, keys_of(c, node.inputs.items[0]));
  } else if (reads_map) {
    node.reads_map = true;
  } else if (is(&node, "ai.onnx.ml.ZipMap")) {
    PUSH(c, node.outputs, keys_of(c, node.outputs.items[0]));
  }
  PUSH(c, *nodes, CLONE(c, &node));
}

static NameList with_keys(Context *c, NameList ports, NameList maps) {
  NameList all = {0};
  FOR_EACH (name, ports) {
    PUSH(c, all, name);
    if (CONTAINS(maps, name)) PUSH(c, all, keys_of(c, name));
  }
  return all;
}

void onnx_split_maps(Context *c, OnnxGraph *graph) {
  NameList maps = {0};
  FOR_EACH (input, graph->inputs)
    if (split_input(c, graph, input)) PUSH(c, maps, input);
  find_results(c, graph, &maps);
  if (!maps.count) return;
  OnnxNodeList nodes = {0};
  FOR_EACH (node, graph->nodes) split_node(c, *node, maps, &nodes);
  graph->nodes = nodes;
  graph->inputs = with_keys(c, graph->inputs, maps);
  graph->outputs = with_keys(c, graph->outputs, maps);
}

const char *onnx_misuse_of_map(Context *c, const OnnxNode *node, bool is_nested) {
  if (node->reads_map) return format(c, "a map as an input of %s", node->op);
  if (is_nested && string_equal(node->op, "ai.onnx.ml.ZipMap"))
    return "ZipMap inside a subgraph or a function";
  return NULL;
}
