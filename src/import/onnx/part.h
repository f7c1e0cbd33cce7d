// The part of a model's graph that lies between some values and others.
#ifndef TENON_IMPORT_ONNX_PART_H
#define TENON_IMPORT_ONNX_PART_H

#include "import/onnx/model.h"

typedef struct Part {
  NameList inputs, outputs;
  OnnxNodeList nodes; // those that the outputs need, each after those that it reads
} Part;

// An empty list stands for the model's own. If either is given, the inputs are those named, and
// then those of the model that the outputs still need.
Part onnx_select_part(Context *c, const OnnxModel *model, StringList inputs, StringList outputs);

// The nodes that the outputs of a subgraph or a function need, in such an order.
OnnxNodeList onnx_sort_graph(Context *c, const OnnxGraph *graph);

#endif
