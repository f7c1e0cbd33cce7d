// Decodes the messages of onnx.proto, a function each. Unknown fields are skipped. Subgraphs
// nest, to a limit.
#include "import/onnx/model.h"
#include "import/onnx/maps.h"

#include <string.h>

#include "import/onnx/declaration.h"

// The field numbers of onnx.proto.
enum { MODEL_IR_VERSION = 1, MODEL_PRODUCER, MODEL_PRODUCER_VERSION };
enum { MODEL_GRAPH = 7, MODEL_OPSET = 8, MODEL_FUNCTION = 25 };
enum { OPSET_DOMAIN = 1, OPSET_VERSION };
enum { FUNCTION_NAME = 1, FUNCTION_INPUT = 4, FUNCTION_OUTPUT, FUNCTION_NODE = 7 };
enum { FUNCTION_OPSET = 9, FUNCTION_DOMAIN, FUNCTION_DEFAULT, FUNCTION_VALUE_INFO };
enum { FUNCTION_OVERLOAD = 13 };
enum { GRAPH_NODE = 1, GRAPH_INITIALIZER = 5, GRAPH_SPARSE_INITIALIZER = 15 };
enum { GRAPH_INPUT = 11, GRAPH_OUTPUT, GRAPH_VALUE_INFO };
enum { NODE_INPUT = 1, NODE_OUTPUT, NODE_NAME, NODE_OP, NODE_ATTRIBUTE };
enum { NODE_DOMAIN = 7, NODE_OVERLOAD };
enum { HAS_NAME = 1, HAS_FLOAT, HAS_INT, HAS_STRING, HAS_TENSOR, HAS_GRAPH, HAS_FLOATS, HAS_INTS };
enum { HAS_STRINGS = 9, HAS_TENSORS, HAS_GRAPHS, HAS_TYPE_PROTO = 14, HAS_TYPE_PROTOS };
enum { HAS_KIND = 20, HAS_REFERENCE, HAS_SPARSE_TENSOR, HAS_SPARSE_TENSORS };
enum { TENSOR_DIMS = 1, TENSOR_TYPE, TENSOR_NAME = 8 };
enum { SPARSE_VALUES = 1, SPARSE_INDICES, SPARSE_DIMS };

enum { MAX_NESTING = 32 };

// What surrounds the nodes of a graph.
typedef struct Surroundings {
  const Map *versions; // by the domain's name, which is "" for the default one
  int depth;
} Surroundings;

static const OnnxGraph *read_graph(Context *c, Wire message, Surroundings around);

static Name optional_name(Context *c, Field field) {
  Name name = field_name(c, field);
  return *name ? name : NULL;
}

static void read_integers(Context *c, Field field, IntegerList *list) {
  for (Wire numbers = field_numbers(c, field, WIRE_VARINT); wire_size(numbers);)
    PUSH(c, *list, (int64_t)wire_number(c, &numbers, WIRE_VARINT));
}

static void read_reals(Context *c, Field field, RealList *list) {
  for (Wire numbers = field_numbers(c, field, WIRE_FIXED32); wire_size(numbers);) {
    uint32_t bits = (uint32_t)wire_number(c, &numbers, WIRE_FIXED32);
    float real;
    memcpy(&real, &bits, sizeof(real));
    PUSH(c, *list, real);
  }
}

static const OnnxTensor *read_tensor(Context *c, Wire message) {
  OnnxTensor tensor = {.message = message};
  FOR_FIELDS(field, message) {
    if (field.number == TENSOR_DIMS) read_integers(c, field, &tensor.shape);
    if (field.number == TENSOR_TYPE) tensor.element = field_integer(c, field);
    if (field.number == TENSOR_NAME) tensor.name = optional_name(c, field);
  }
  return CLONE(c, &tensor);
}

static const OnnxTensor *read_sparse_tensor(Context *c, Wire message) {
  OnnxTensor tensor = {0};
  FOR_FIELDS(field, message) {
    if (field.number == SPARSE_VALUES) tensor.values = read_tensor(c, field_message(c, field));
    if (field.number == SPARSE_INDICES) tensor.indices = read_tensor(c, field_message(c, field));
    if (field.number == SPARSE_DIMS) read_integers(c, field, &tensor.shape);
  }
  if (!tensor.values || !tensor.indices)
    fail(c, ERROR_INVALID, "has a sparse tensor without values or indices; export it again");
  tensor.name = tensor.values->name;
  tensor.element = tensor.values->element;
  return CLONE(c, &tensor);
}

// Writers omit a zero or an empty list, and old ones omit the kind, so either may tell the field.
static uint32_t field_of_kind(int64_t kind) {
  static const uint32_t fields[] = {0,
                                    HAS_FLOAT,
                                    HAS_INT,
                                    HAS_STRING,
                                    HAS_TENSOR,
                                    HAS_GRAPH,
                                    HAS_FLOATS,
                                    HAS_INTS,
                                    HAS_STRINGS,
                                    HAS_TENSORS,
                                    HAS_GRAPHS,
                                    HAS_SPARSE_TENSOR,
                                    HAS_SPARSE_TENSORS,
                                    HAS_TYPE_PROTO,
                                    HAS_TYPE_PROTOS};
  return kind > 0 && kind < COUNT_OF(fields) ? fields[kind] : 0;
}

static OnnxAttribute read_attribute(Context *c, Wire message, Surroundings around) {
  Name name = name_of(c, ""), string = name;
  Name reference = NULL;
  const OnnxTensor *tensor = NULL;
  Wire nested = {message.file, 0, 0};
  IntegerList integers = {0};
  RealList reals = {0};
  NameList strings = {0};
  uint32_t declared = 0, present = 0;
  bool is_cut = false; // by a NUL that does not merely end a string
  FOR_FIELDS(field, message) {
    uint32_t number = field.number;
    if (number == HAS_NAME) name = field_name(c, field);
    if (number == HAS_KIND) declared = field_of_kind(field_integer(c, field));
    if (number == HAS_REFERENCE) reference = optional_name(c, field);
    if (number == HAS_GRAPH || number == HAS_TYPE_PROTO) nested = field_message(c, field);
    if ((number > HAS_NAME && number <= HAS_GRAPHS) || number == HAS_TYPE_PROTO) present = number;
    if (number == HAS_FLOAT || number == HAS_FLOATS) read_reals(c, field, &reals);
    if (number == HAS_INT || number == HAS_INTS) read_integers(c, field, &integers);
    if (number == HAS_TENSOR) tensor = read_tensor(c, field_message(c, field));
    if (number == HAS_SPARSE_TENSOR) tensor = read_sparse_tensor(c, field_message(c, field));
    if (number == HAS_STRING || number == HAS_STRINGS) {
      Wire text = field_message(c, field);
      string = name_of_bytes(c, wire_bytes(text), strnlen(wire_bytes(text), wire_size(text)));
      is_cut |= strlen(string) + 1 < wire_size(text);
      PUSH(c, strings, string);
    }
  }
  if (reference) return (OnnxAttribute){.plain.name = name, .reference = reference};
  if (is_cut) return (OnnxAttribute){.plain.name = name, .exotic = "a string that holds a NUL"};
  int64_t integer = integers.count ? LAST(integers) : 0;
  double real = reals.count ? LAST(reals) : 0;
  switch (declared ? declared : present) {
  case HAS_FLOAT: return (OnnxAttribute){.plain = {name, ATTRIBUTE_REAL, .real = real}};
  case HAS_INT: return (OnnxAttribute){.plain = {name, ATTRIBUTE_INTEGER, .integer = integer}};
  case HAS_STRING: return (OnnxAttribute){.plain = {name, ATTRIBUTE_STRING, .string = string}};
  case HAS_FLOATS: return (OnnxAttribute){.plain = {name, ATTRIBUTE_REALS, .reals = reals}};
  case HAS_INTS: return (OnnxAttribute){.plain = {name, ATTRIBUTE_INTEGERS, .integers = integers}};
  case HAS_GRAPH:
    return (OnnxAttribute){
        .plain.name = name, .graph = read_graph(c, nested, around), .exotic = "a subgraph"};
  case HAS_GRAPHS: return (OnnxAttribute){.plain.name = name, .exotic = "a list of subgraphs"};
  case HAS_STRINGS: return (OnnxAttribute){.plain = {name, ATTRIBUTE_STRINGS, .strings = strings}};
  case HAS_TENSORS:
  case HAS_SPARSE_TENSORS:
    return (OnnxAttribute){.plain.name = name, .exotic = "a list of tensors"};
  case HAS_TYPE_PROTO:
    return (OnnxAttribute){
        .plain.name = name, .type = onnx_read_type(c, nested, name, 0), .exotic = "a type"};
  case HAS_TYPE_PROTOS: return (OnnxAttribute){.plain.name = name, .exotic = "a list of types"};
  default:
    if (tensor) return (OnnxAttribute){.plain.name = name, .tensor = tensor};
    fail(c, ERROR_INVALID, "has an attribute '%s' without a value; export it again", name);
  }
}

static bool is_default_domain(const char *domain) {
  return !*domain || string_equal(domain, "ai.onnx");
}

static Name domain_key(Context *c, const char *domain) {
  return name_of(c, is_default_domain(domain) ? "" : domain);
}

static Name qualify(Context *c, const char *domain, const char *op) {
  return is_default_domain(domain) ? name_of(c, op) : name_format(c, "%s.%s", domain, op);
}

static const OnnxNode *read_node(Context *c, Wire message, Surroundings around) {
  OnnxNode node = {0};
  const char *op = "", *domain = "";
  FOR_FIELDS(field, message) {
    if (field.number == NODE_INPUT) PUSH(c, node.inputs, optional_name(c, field));
    if (field.number == NODE_OUTPUT) PUSH(c, node.outputs, optional_name(c, field));
    if (field.number == NODE_NAME) node.name = optional_name(c, field);
    if (field.number == NODE_OP) op = field_name(c, field);
    if (field.number == NODE_DOMAIN) domain = field_name(c, field);
    if (field.number == NODE_OVERLOAD) node.overload = optional_name(c, field);
    if (field.number == NODE_ATTRIBUTE)
      PUSH(c, node.attributes, read_attribute(c, field_message(c, field), around));
  }
  FOR_EACH (attribute, node.attributes)
    if (attribute.graph) APPEND(c, node.captures, attribute.graph->captures);
  while (node.inputs.count && !LAST(node.inputs)) node.inputs.count--;
  while (node.outputs.count && !LAST(node.outputs)) node.outputs.count--;
  FOR_EACH (output, node.outputs)
    if (output && !node.name) node.name = format(c, "%s:%s", op, output);
  if (!*op) fail(c, ERROR_INVALID, "has a node without an operator; export it again");
  node.op = qualify(c, domain, op);
  node.domain = name_of(c, domain);
  node.standard = is_default_domain(domain);
  node.version = map_get_integer(around.versions, domain_key(c, domain));
  return CLONE(c, &node);
}

const OnnxAttribute *onnx_attribute(const OnnxNode *node, const char *name) {
  FOR_RANGE (i, node->attributes.count)
    if (string_equal(node->attributes.items[i].plain.name, name)) return &node->attributes.items[i];
  return NULL;
}

typedef LIST(const OnnxTensor *) OnnxTensorList;

static void define(Context *c, OnnxGraph *graph, Name name) {
  if (map_get(&graph->defined, name))
    fail(c, ERROR_INVALID, "defines the value '%s' twice; export it again", name);
  map_put(c, &graph->defined, name, name);
  PUSH(c, graph->values, name);
}

static void capture(Context *c, OnnxGraph *graph, Map *seen, NameList names) {
  FOR_EACH (name, names) {
    if (!name || map_get(&graph->defined, name) || map_get(seen, name)) continue;
    map_put(c, seen, name, name);
    PUSH(c, graph->captures, name);
  }
}

// Works out which names the graph defines, and which it takes from around it.
static void index_values(Context *c, OnnxGraph *graph, OnnxTensorList initializers) {
  Map seen = {0};
  FOR_EACH (input, graph->inputs) define(c, graph, input);
  FOR_EACH (node, graph->nodes)
    FOR_EACH (output, node->outputs) {
      if (!output) continue;
      define(c, graph, output);
      map_put(c, &graph->producers, output, node);
    }
  FOR_EACH (tensor, initializers)
    if (tensor->name && map_get(&graph->initializers, tensor->name) == tensor)
      define(c, graph, tensor->name);
  FOR_EACH (node, graph->nodes) {
    capture(c, graph, &seen, node->inputs);
    capture(c, graph, &seen, node->captures);
  }
  capture(c, graph, &seen, graph->outputs);
}

static const OnnxGraph *read_graph(Context *c, Wire message, Surroundings around) {
  if (around.depth++ > MAX_NESTING)
    fail(c, ERROR_UNSUPPORTED, "nests subgraphs more than %d deep", MAX_NESTING);
  OnnxGraph graph = {0};
  DeclarationList inputs = {0}, declarations = {0};
  OnnxTensorList initializers = {0};
  FOR_FIELDS(field, message) {
    uint32_t number = field.number;
    if (number == GRAPH_NODE) PUSH(c, graph.nodes, read_node(c, field_message(c, field), around));
    if (number == GRAPH_INITIALIZER) PUSH(c, initializers, read_tensor(c, field_message(c, field)));
    if (number == GRAPH_SPARSE_INITIALIZER)
      PUSH(c, initializers, read_sparse_tensor(c, field_message(c, field)));
    if (number == GRAPH_INPUT) PUSH(c, inputs, onnx_read_declaration(c, field_message(c, field)));
    if (number == GRAPH_OUTPUT || number == GRAPH_VALUE_INFO)
      PUSH(c, declarations, onnx_read_declaration(c, field_message(c, field)));
    if (number == GRAPH_OUTPUT) PUSH(c, graph.outputs, LAST(declarations)->name);
  }
  APPEND(c, declarations, inputs);
  onnx_declare(c, &graph, declarations);
  FOR_EACH (tensor, initializers)
    if (tensor->name) map_put(c, &graph.initializers, tensor->name, tensor);
  FOR_EACH (input, inputs)
    if (!map_get(&graph.initializers, input->name)) PUSH(c, graph.inputs, input->name);
  if (around.depth == 1) onnx_split_maps(c, &graph);
  index_values(c, &graph, initializers);
  return CLONE(c, &graph);
}

// The opsets that the fields of that number import.
static Map *read_versions(Context *c, Wire message, uint32_t number) {
  Map versions = {0};
  FOR_FIELDS(field, message) {
    if (field.number != number) continue;
    Wire opset = field_message(c, field);
    Name domain = name_of(c, "");
    int64_t version = 0;
    FOR_FIELDS(part, opset) {
      if (part.number == OPSET_DOMAIN) domain = domain_key(c, field_name(c, part));
      if (part.number == OPSET_VERSION) version = field_integer(c, part);
    }
    if (version > map_get_integer(&versions, domain))
      map_put_integer(c, &versions, domain, version);
  }
  return CLONE(c, &versions);
}

static const OnnxFunction *read_function(Context *c, Wire message) {
  Surroundings around = {read_versions(c, message, FUNCTION_OPSET), 1};
  OnnxFunction function = {0};
  OnnxGraph body = {0};
  DeclarationList declarations = {0};
  const char *name = "", *domain = "";
  FOR_FIELDS(field, message) {
    uint32_t number = field.number;
    if (number == FUNCTION_NAME) name = field_name(c, field);
    if (number == FUNCTION_DOMAIN) domain = field_name(c, field);
    if (number == FUNCTION_OVERLOAD) function.overload = optional_name(c, field);
    if (number == FUNCTION_INPUT) PUSH(c, body.inputs, field_name(c, field));
    if (number == FUNCTION_OUTPUT) PUSH(c, body.outputs, field_name(c, field));
    if (number == FUNCTION_NODE) PUSH(c, body.nodes, read_node(c, field_message(c, field), around));
    if (number == FUNCTION_VALUE_INFO)
      PUSH(c, declarations, onnx_read_declaration(c, field_message(c, field)));
    if (number == FUNCTION_DEFAULT)
      PUSH(c, function.defaults, read_attribute(c, field_message(c, field), around));
  }
  onnx_declare(c, &body, declarations);
  index_values(c, &body, (OnnxTensorList){0});
  function.op = qualify(c, domain, name);
  function.body = CLONE(c, &body);
  return CLONE(c, &function);
}

const OnnxModel *onnx_read(Context *c, const char *path, Bytes bytes) {
  OnnxModel model = {.path = path};
  StringList producer = {0};
  Wire message = {CLONE(c, &bytes), 0, bytes.size}, graph = {0};
  Map *versions = read_versions(c, message, MODEL_OPSET);
  int64_t ir_version = 0;
  FOR_FIELDS(field, message) {
    if (field.number == MODEL_IR_VERSION) ir_version = field_integer(c, field);
    if (field.number == MODEL_GRAPH) graph = field_message(c, field);
    if (field.number == MODEL_FUNCTION)
      PUSH(c, model.functions, read_function(c, field_message(c, field)));
    if (field.number == MODEL_PRODUCER || field.number == MODEL_PRODUCER_VERSION)
      if (wire_size(field.payload)) PUSH(c, producer, field_name(c, field));
  }
  if (!graph.file)
    fail(c, ERROR_INVALID,
         "holds no graph: it is truncated, or is not an ONNX model; download or export it again");
  model.producer = join(c, producer, " ");
  model.opset = map_get_integer(versions, name_of(c, ""));
  if (!model.opset && ir_version < 3) model.opset = 1; // Such files had no opsets.
  map_put_integer(c, versions, name_of(c, ""), model.opset);
  model.graph = read_graph(c, graph, (Surroundings){versions, 0});
  FOR_EACH (node, model.graph->nodes)
    if (node->standard && !model.opset)
      fail(c, ERROR_INVALID, "names no opset, so it may be truncated; download or export it again");
  return CLONE(c, &model);
}
