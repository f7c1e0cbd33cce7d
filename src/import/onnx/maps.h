// The IR has no maps. A map NAME is two tensors instead: its values under that name, and its keys
// as `keys(NAME)`. ZipMap's sequence of maps has a row of values for each, and they share their
// keys.
#ifndef TENON_IMPORT_ONNX_MAPS_H
#define TENON_IMPORT_ONNX_MAPS_H

#include "import/onnx/model.h"

// Rewrites the model's graph, which has its declarations and is still to be indexed. A node that
// cannot take a map, and reads one, is marked.
void onnx_split_maps(Context *c, OnnxGraph *graph);
// Why a node is refused, or NULL. No map enters or leaves a subgraph or a function.
const char *onnx_misuse_of_map(Context *c, const OnnxNode *node, bool is_nested);

#endif
