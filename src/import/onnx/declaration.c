// Decodes the types that a model declares.
#include "import/onnx/declaration.h"

#include <string.h>

// The field numbers of onnx.proto.
enum { INFO_NAME = 1, INFO_TYPE };
enum { OF_TENSOR = 1, OF_SEQUENCE = 4, OF_MAP, OF_OPAQUE = 7, OF_SPARSE, OF_OPTIONAL };
enum { TENSOR_TYPE_ELEMENT = 1, TENSOR_TYPE_SHAPE };
enum { CONTAINER_ITEM = 1, MAP_KEY = 1, MAP_VALUE };
enum { SHAPE_DIMENSION = 1 };
enum { DIMENSION_VALUE = 1, DIMENSION_PARAM };

enum { MAX_NESTING = 32 };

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

const char *onnx_kind_name(OnnxKind kind) {
  static const char *const names[] = {"tensor", "sequence",      "optional",
                                      "map",    "sparse tensor", "opaque"};
  return names[kind];
}

OnnxDeclaration *onnx_read_type(Context *c, Wire message, Name name, int depth) {
  static const OnnxKind kinds[] = {[OF_SEQUENCE] = ONNX_SEQUENCE,
                                   [OF_MAP] = ONNX_MAP,
                                   [OF_OPAQUE] = ONNX_OPAQUE,
                                   [OF_SPARSE] = ONNX_SPARSE_TENSOR,
                                   [OF_OPTIONAL] = ONNX_OPTIONAL};
  if (depth > MAX_NESTING) fail(c, ERROR_UNSUPPORTED, "nests types more than %d deep", MAX_NESTING);
  OnnxDeclaration type = {.name = name};
  FOR_FIELDS(field, message) {
    if (field.number == OF_TENSOR) read_tensor_type(c, field_message(c, field), &type);
    if (field.number > OF_OPTIONAL || !kinds[field.number]) continue;
    type.kind = kinds[field.number];
    if (type.kind == ONNX_OPAQUE || type.kind == ONNX_SPARSE_TENSOR) continue;
    Wire container = field_message(c, field);
    FOR_FIELDS(part, container) {
      if (type.kind == ONNX_MAP && part.number == MAP_KEY) type.element = field_integer(c, part);
      if (part.number == (type.kind == ONNX_MAP ? MAP_VALUE : CONTAINER_ITEM))
        type.inner = onnx_read_type(c, field_message(c, part), name, depth + 1);
    }
  }
  return CLONE(c, &type);
}

OnnxDeclaration *onnx_read_declaration(Context *c, Wire message) {
  Name name = name_of(c, "");
  Wire type = {message.file, 0, 0};
  FOR_FIELDS(field, message) {
    if (field.number == INFO_NAME) name = field_name(c, field);
    if (field.number == INFO_TYPE) type = field_message(c, field);
  }
  return onnx_read_type(c, type, name, 0);
}

static OnnxShape innermost_shape(const OnnxDeclaration *declaration) {
  while (declaration->inner) declaration = declaration->inner;
  return declaration->shape;
}

void onnx_declare(Context *c, OnnxGraph *graph, DeclarationList declarations) {
  Namer names = {0};
  FOR_EACH (declaration, declarations) {
    OnnxShape shape = innermost_shape(declaration);
    FOR_EACH (dimension, shape)
      if (dimension.name) namer_reserve(c, &names, dimension.name);
    map_put(c, &graph->declarations, declaration->name, declaration);
  }
  FOR_EACH (declaration, declarations) {
    if (map_get(&graph->declarations, declaration->name) != declaration) continue;
    OnnxShape shape = innermost_shape(declaration);
    FOR_RANGE (axis, shape.count) {
      OnnxDimension *dimension = &shape.items[axis];
      if (dimension->extent < 0 && !dimension->name)
        dimension->name = namer_fresh(c, &names, format(c, "%s_dim%d", declaration->name, axis));
    }
  }
}
