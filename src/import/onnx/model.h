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

// What a model declares about a value.
typedef struct OnnxDeclaration {
  Name name;
  const char *container; // "sequence" and the like; NULL for a tensor
  int64_t element;       // ONNX's number for the type; 0 if it is not declared
  bool has_shape;
  OnnxShape shape;
} OnnxDeclaration;

typedef struct OnnxTensor {
  Name name;
  int64_t element;
  IntegerList shape;
  Wire message;
  const struct OnnxTensor *values, *indices; // of a sparse tensor, which has no message
} OnnxTensor;

typedef struct OnnxAttribute {
  Attribute plain; // has the name, and the value unless one of the others is set
  const OnnxTensor *tensor;
  const char *exotic; // "a subgraph", or another kind that the IR has no place for
} OnnxAttribute;

typedef LIST(OnnxAttribute) OnnxAttributeList;

typedef struct OnnxNode {
  const char *name; // an unnamed node goes by its operator and first output: "Relu:y"
  Name op;          // with its domain, unless that is the default: "com.microsoft.Gelu"
  Name domain;
  bool standard; // of the default domain
  NameList inputs, outputs;
  OnnxAttributeList attributes;
} OnnxNode;

typedef LIST(const OnnxNode *) OnnxNodeList;

typedef struct OnnxModel {
  const char *path, *producer;
  int64_t opset; // of the default domain; 0 if it is not imported
  Map versions;  // of the other domains, by name
  OnnxNodeList nodes;
  NameList inputs, outputs;                  // initializers are not among the inputs
  NameList values;                           // every name that is defined
  NameList functions;                        // spelled as a node's `op`
  Map declarations, initializers, producers; // by a value's name
} OnnxModel;

// A failure's words follow the file's name.
const OnnxModel *onnx_read(Context *c, const char *path, Bytes bytes);

#endif
