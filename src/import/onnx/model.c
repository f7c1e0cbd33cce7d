// Decodes the messages of onnx.proto, a function each. Unknown fields are skipped, and subgraphs
// are not entered, so nothing here recurses.
#include "import/onnx/model.h"

#include <string.h>

// The field numbers of onnx.proto.
enum { MODEL_IR_VERSION = 1, MODEL_PRODUCER, MODEL_PRODUCER_VERSION };
enum { MODEL_GRAPH = 7, MODEL_OPSET = 8, MODEL_FUNCTION = 25 };
enum { OPSET_DOMAIN = 1, OPSET_VERSION };
enum { FUNCTION_NAME = 1, FUNCTION_DOMAIN = 10 };
enum { GRAPH_NODE = 1, GRAPH_INITIALIZER = 5, GRAPH_SPARSE_INITIALIZER = 15 };
enum { GRAPH_INPUT = 11, GRAPH_OUTPUT, GRAPH_VALUE_INFO };
enum { NODE_INPUT = 1, NODE_OUTPUT, NODE_NAME, NODE_OP, NODE_ATTRIBUTE, NODE_DOMAIN = 7 };
enum { HAS_NAME = 1, HAS_FLOAT, HAS_INT, HAS_STRING, HAS_TENSOR, HAS_GRAPH, HAS_FLOATS, HAS_INTS };
enum { HAS_STRINGS = 9, HAS_TENSORS, HAS_GRAPHS, HAS_TYPE_PROTO = 14, HAS_TYPE_PROTOS };
enum { HAS_KIND = 20, HAS_SPARSE_TENSOR = 22, HAS_SPARSE_TENSORS };
enum { TENSOR_DIMS = 1, TENSOR_TYPE, TENSOR_NAME = 8 };
enum { SPARSE_VALUES = 1, SPARSE_INDICES, SPARSE_DIMS };
enum { INFO_NAME = 1, INFO_TYPE };
enum { OF_TENSOR = 1, OF_SEQUENCE = 4, OF_MAP, OF_OPAQUE = 7, OF_SPARSE, OF_OPTIONAL };
enum { TENSOR_TYPE_ELEMENT = 1, TENSOR_TYPE_SHAPE };
enum { SHAPE_DIMENSION = 1 };
enum { DIMENSION_VALUE = 1, DIMENSION_PARAM };

#define FOR_FIELDS(field, message) for (Field field; wire_next(c, &(message), &(field));)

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

static OnnxAttribute read_attribute(Context *c, Wire message) {
  Name name = name_of(c, ""), string = name;
  const OnnxTensor *tensor = NULL;
  IntegerList integers = {0};
  RealList reals = {0};
  NameList strings = {0};
  uint32_t declared = 0, present = 0;
  FOR_FIELDS(field, message) {
    uint32_t number = field.number;
    if (number == HAS_NAME) name = field_name(c, field);
    if (number == HAS_KIND) declared = field_of_kind(field_integer(c, field));
    if (number > HAS_NAME && number <= HAS_GRAPHS) present = number;
    if (number == HAS_FLOAT || number == HAS_FLOATS) read_reals(c, field, &reals);
    if (number == HAS_INT || number == HAS_INTS) read_integers(c, field, &integers);
    if (number == HAS_TENSOR) tensor = read_tensor(c, field_message(c, field));
    if (number == HAS_SPARSE_TENSOR) tensor = read_sparse_tensor(c, field_message(c, field));
    if (number == HAS_STRING || number == HAS_STRINGS) {
      Wire text = field_message(c, field);
      string = name_of_bytes(c, wire_bytes(text), strnlen(wire_bytes(text), wire_size(text)));
      PUSH(c, strings, string);
    }
  }
  int64_t integer = integers.count ? LAST(integers) : 0;
  double real = reals.count ? LAST(reals) : 0;
  switch (declared ? declared : present) {
  case HAS_FLOAT: return (OnnxAttribute){.plain = {name, ATTRIBUTE_REAL, .real = real}};
  case HAS_INT: return (OnnxAttribute){.plain = {name, ATTRIBUTE_INTEGER, .integer = integer}};
  case HAS_STRING: return (OnnxAttribute){.plain = {name, ATTRIBUTE_STRING, .string = string}};
  case HAS_FLOATS: return (OnnxAttribute){.plain = {name, ATTRIBUTE_REALS, .reals = reals}};
  case HAS_INTS: return (OnnxAttribute){.plain = {name, ATTRIBUTE_INTEGERS, .integers = integers}};
  case HAS_GRAPH:
  case HAS_GRAPHS: return (OnnxAttribute){.plain.name = name, .exotic = "a subgraph"};
  case HAS_STRINGS: return (OnnxAttribute){.plain = {name, ATTRIBUTE_STRINGS, .strings = strings}};
  case HAS_TENSORS:
  case HAS_SPARSE_TENSORS:
    return (OnnxAttribute){.plain.name = name, .exotic = "a list of tensors"};
  case HAS_TYPE_PROTO:
  case HAS_TYPE_PROTOS: return (OnnxAttribute){.plain.name = name, .exotic = "a type"};
  default:
    if (tensor) return (OnnxAttribute){.plain.name = name, .tensor = tensor};
    fail(c, ERROR_INVALID, "has an attribute '%s' without a value; export it again", name);
  }
}

static bool is_default_domain(const char *domain) {
  return !*domain || string_equal(domain, "ai.onnx");
}

static Name qualify(Context *c, const char *domain, const char *op) {
  return is_default_domain(domain) ? name_of(c, op) : name_format(c, "%s.%s", domain, op);
}

static const OnnxNode *read_node(Context *c, Wire message) {
  OnnxNode node = {0};
  const char *op = "", *domain = "";
  FOR_FIELDS(field, message) {
    if (field.number == NODE_INPUT) PUSH(c, node.inputs, optional_name(c, field));
    if (field.number == NODE_OUTPUT) PUSH(c, node.outputs, optional_name(c, field));
    if (field.number == NODE_NAME) node.name = optional_name(c, field);
    if (field.number == NODE_OP) op = field_name(c, field);
    if (field.number == NODE_DOMAIN) domain = field_name(c, field);
    if (field.number == NODE_ATTRIBUTE)
      PUSH(c, node.attributes, read_attribute(c, field_message(c, field)));
  }
  while (node.inputs.count && !LAST(node.inputs)) node.inputs.count--;
  while (node.outputs.count && !LAST(node.outputs)) node.outputs.count--;
  FOR_EACH (output, node.outputs)
    if (output && !node.name) node.name = format(c, "%s:%s", op, output);
  if (!*op) fail(c, ERROR_INVALID, "has a node without an operator; export it again");
  node.op = qualify(c, domain, op);
  node.domain = name_of(c, domain);
  node.standard = is_default_domain(domain);
  return CLONE(c, &node);
}

static OnnxDimension read_dimension(Context *c, Wire message) {
  static const char *const anonymous[] = {"", "?", "*", "-1", "None"};
  OnnxDimension dimension = {-1, NULL};
  FOR_FIELDS(field, message) {
    if (field.number == DIMENSION_VALUE) dimension = (OnnxDimension){field_integer(c, field), NULL};
    if (field.number == DIMENSION_PARAM) dimension = (OnnxDimension){-1, field_name(c, field)};
  }
  if (dimension.extent < 0) dimension.extent = -1;
  FOR_RANGE (i, COUNT_OF(anonymous)) {
    const char *name = dimension.name;
    if (name && string_equal(name + strspn(name, " "), anonymous[i])) dimension.name = NULL;
  }
  return dimension;
}

static void read_tensor_type(Context *c, Wire message, OnnxDeclaration *declaration) {
  FOR_FIELDS(field, message) {
    if (field.number == TENSOR_TYPE_ELEMENT) declaration->element = field_integer(c, field);
    if (field.number != TENSOR_TYPE_SHAPE) continue;
    declaration->has_shape = true;
    Wire shape = field_message(c, field);
    FOR_FIELDS(axis, shape)
    if (axis.number == SHAPE_DIMENSION)
      PUSH(c, declaration->shape, read_dimension(c, field_message(c, axis)));
  }
}

static OnnxDeclaration *read_declaration(Context *c, Wire message) {
  static const char *const containers[] = {[OF_SEQUENCE] = "sequence",
                                           [OF_MAP] = "map",
                                           [OF_OPAQUE] = "opaque",
                                           [OF_SPARSE] = "sparse tensor",
                                           [OF_OPTIONAL] = "optional"};
  OnnxDeclaration declaration = {.name = name_of(c, "")};
  FOR_FIELDS(field, message) {
    if (field.number == INFO_NAME) declaration.name = field_name(c, field);
    if (field.number != INFO_TYPE) continue;
    Wire type = field_message(c, field);
    FOR_FIELDS(kind, type) {
      if (kind.number == OF_TENSOR) read_tensor_type(c, field_message(c, kind), &declaration);
      if (kind.number <= OF_OPTIONAL && containers[kind.number])
        declaration.container = containers[kind.number];
    }
  }
  return CLONE(c, &declaration);
}

typedef LIST(OnnxDeclaration *) DeclarationList;

// Indexes the declarations, of which the last for each name counts, and names unknown dimensions.
static void declare(Context *c, OnnxModel *model, DeclarationList declarations) {
  Namer names = {0};
  FOR_EACH (declaration, declarations)
    FOR_EACH (dimension, declaration->shape)
      if (dimension.name) namer_reserve(c, &names, dimension.name);
  FOR_EACH (declaration, declarations)
    map_put(c, &model->declarations, declaration->name, declaration);
  FOR_EACH (declaration, declarations) {
    if (map_get(&model->declarations, declaration->name) != declaration) continue;
    FOR_RANGE (axis, declaration->shape.count) {
      OnnxDimension *dimension = &declaration->shape.items[axis];
      if (dimension->extent < 0 && !dimension->name)
        dimension->name = namer_fresh(c, &names, format(c, "%s_dim%d", declaration->name, axis));
    }
  }
}

static void define(Context *c, OnnxModel *model, Map *defined, Name name) {
  if (map_get(defined, name))
    fail(c, ERROR_INVALID, "defines the value '%s' twice; export it again", name);
  map_put(c, defined, name, name);
  PUSH(c, model->values, name);
}

static void read_graph(Context *c, Wire message, OnnxModel *model) {
  DeclarationList inputs = {0}, declarations = {0};
  LIST(const OnnxTensor *) initializers = {0};
  FOR_FIELDS(field, message) {
    uint32_t number = field.number;
    if (number == GRAPH_NODE) PUSH(c, model->nodes, read_node(c, field_message(c, field)));
    if (number == GRAPH_INITIALIZER) PUSH(c, initializers, read_tensor(c, field_message(c, field)));
    if (number == GRAPH_SPARSE_INITIALIZER)
      PUSH(c, initializers, read_sparse_tensor(c, field_message(c, field)));
    if (number == GRAPH_INPUT) PUSH(c, inputs, read_declaration(c, field_message(c, field)));
    if (number == GRAPH_OUTPUT || number == GRAPH_VALUE_INFO)
      PUSH(c, declarations, read_declaration(c, field_message(c, field)));
    if (number == GRAPH_OUTPUT) PUSH(c, model->outputs, LAST(declarations)->name);
  }
  APPEND(c, declarations, inputs);
  declare(c, model, declarations);

  Map defined = {0};
  FOR_EACH (tensor, initializers)
    if (tensor->name) map_put(c, &model->initializers, tensor->name, tensor);
  FOR_EACH (input, inputs)
    if (!map_get(&model->initializers, input->name)) PUSH(c, model->inputs, input->name);
  FOR_EACH (input, model->inputs) define(c, model, &defined, input);
  FOR_EACH (node, model->nodes)
    FOR_EACH (output, node->outputs) {
      if (!output) continue;
      define(c, model, &defined, output);
      map_put(c, &model->producers, output, node);
    }
  FOR_EACH (tensor, initializers)
    if (tensor->name && map_get(&model->initializers, tensor->name) == tensor)
      define(c, model, &defined, tensor->name);
}

static void read_opset(Context *c, Wire message, OnnxModel *model) {
  const char *domain = "";
  int64_t version = 0;
  FOR_FIELDS(field, message) {
    if (field.number == OPSET_DOMAIN) domain = field_name(c, field);
    if (field.number == OPSET_VERSION) version = field_integer(c, field);
  }
  if (is_default_domain(domain) && version > model->opset) model->opset = version;
  map_put_integer(c, &model->versions, name_of(c, domain), version);
}

static Name read_function(Context *c, Wire message) {
  const char *name = "", *domain = "";
  FOR_FIELDS(field, message) {
    if (field.number == FUNCTION_NAME) name = field_name(c, field);
    if (field.number == FUNCTION_DOMAIN) domain = field_name(c, field);
  }
  return qualify(c, domain, name);
}

const OnnxModel *onnx_read(Context *c, const char *path, Bytes bytes) {
  OnnxModel model = {.path = path};
  StringList producer = {0};
  Wire message = {CLONE(c, &bytes), 0, bytes.size}, graph = {0};
  int64_t ir_version = 0;
  FOR_FIELDS(field, message) {
    if (field.number == MODEL_IR_VERSION) ir_version = field_integer(c, field);
    if (field.number == MODEL_GRAPH) graph = field_message(c, field);
    if (field.number == MODEL_OPSET) read_opset(c, field_message(c, field), &model);
    if (field.number == MODEL_FUNCTION)
      PUSH(c, model.functions, read_function(c, field_message(c, field)));
    if (field.number == MODEL_PRODUCER || field.number == MODEL_PRODUCER_VERSION)
      if (wire_size(field.payload)) PUSH(c, producer, field_name(c, field));
  }
  if (!graph.file)
    fail(c, ERROR_INVALID,
         "holds no graph: it is truncated, or is not an ONNX model; download or export it again");
  read_graph(c, graph, &model);
  model.producer = join(c, producer, " ");
  if (!model.opset && ir_version < 3) model.opset = 1; // Such files had no opsets.
  FOR_EACH (node, model.nodes)
    if (node->standard && !model.opset)
      fail(c, ERROR_INVALID, "names no opset, so it may be truncated; download or export it again");
  return CLONE(c, &model);
}
