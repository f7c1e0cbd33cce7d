// An ONNX file as plain records. Names are interned, and an omitted one is NULL. A tensor's
// elements stay in the file until someone asks for them.
#ifndef TENON_IMPORT_ONNX_MODEL_H
#define TENON_IMPORT_ONNX_MODEL_H

#include "import/onnx/wire.h"
#include "ir/graph.h"

typedef struct OnnxDimension {
  int64_t extent; // -1 if it is unknown,
  Name name;      // and then this is the model's name for it, or one that no other dimension has
} OnnxDimension;

typedef LIST(OnnxDimension) OnnxShape;

typedef enum OnnxKind {
  ONNX_TENSOR,
  ONNX_SEQUENCE,
  ONNX_OPTIONAL,
  ONNX_MAP,
  ONNX_SPARSE_TENSOR,
  ONNX_OPAQUE,
} OnnxKind;

const char *onnx_kind_name(OnnxKind kind);

// What a model declares about a value.
typedef struct OnnxDeclaration {
  Name name;
  OnnxKind kind;
  int64_t element; // ONNX's number for a tensor's type or a map's keys; 0 if it is not declared
  bool has_shape;
  OnnxShape shape;
  // What a sequence, an optional or a map holds, under the same name; NULL if it is not declared.
  const struct OnnxDeclaration *inner;
} OnnxDeclaration;

typedef struct OnnxTensor {
  Name name;
  int64_t element;
  IntegerList shape;
  Wire message;
  const struct OnnxTensor *values, *indices; // of a sparse tensor, which has no message
} OnnxTensor;

typedef struct OnnxGraph OnnxGraph;

typedef struct OnnxAttribute {
  Attribute plain; // has the name, and the value unless one of the others is set
  const OnnxTensor *tensor;
  const OnnxGraph *graph;
  const OnnxDeclaration *type;
  const char *exotic; // "a subgraph", or another kind that the IR has no place for
  Name reference;     // in a function's body: the function's attribute that gives the value
} OnnxAttribute;

typedef LIST(OnnxAttribute) OnnxAttributeList;

typedef struct OnnxNode {
  const char *name; // an unnamed node goes by its operator and first output: "Relu:y"
  Name op;          // with its domain, unless that is the default: "com.microsoft.Gelu"
  Name domain, overload;
  bool standard;   // of the default domain
  int64_t version; // of its domain, where the node stands; 0 if that is not imported
  bool reads_map;  // and cannot; see maps.h
  NameList inputs, outputs;
  NameList captures; // what its subgraphs read from around the node
  OnnxAttributeList attributes;
} OnnxNode;

typedef LIST(const OnnxNode *) OnnxNodeList;

// NULL if the node has none of that name.
const OnnxAttribute *onnx_attribute(const OnnxNode *node, const char *name);

// The model's graph, a subgraph, or the body of a function.
struct OnnxGraph {
  OnnxNodeList nodes;
  NameList inputs, outputs; // initializers are not among the inputs
  NameList values;          // every name that it defines
  NameList captures;        // every name that it reads and does not define
  Map defined, declarations, initializers, producers; // by a value's name
};

typedef struct OnnxFunction {
  Name op, overload; // as its callers spell them
  OnnxAttributeList defaults;
  const OnnxGraph *body;
} OnnxFunction;

typedef LIST(const OnnxFunction *) OnnxFunctionList;

typedef struct OnnxModel {
  const char *path, *producer;
  int64_t opset; // of the default domain; 0 if it is not imported
  const OnnxGraph *graph;
  OnnxFunctionList functions;
} OnnxModel;

// A failure's words follow the file's name.
const OnnxModel *onnx_read(Context *c, const char *path, Bytes bytes);

#endif
