// The types and the elements of ONNX's tensors.
#ifndef TENON_IMPORT_ONNX_TENSOR_H
#define TENON_IMPORT_ONNX_TENSOR_H

#include "import/onnx/model.h"

// Between ONNX's numbers for element types and ours. The first is false for an unsupported type.
bool onnx_element_type(int64_t element, DType *type);
int64_t onnx_element_number(DType type);
const char *onnx_element_name(Context *c, int64_t element);

// Fails unless a tensor of this shape can exist. `what` is its description.
void onnx_check_shape(Context *c, const char *what, ExprList shape);

typedef struct TensorData {
  const Type *type;
  const void *bytes;
  const char *path; // the file that the bytes are mapped from, or NULL if they had to be decoded
  int64_t offset;
  bool packed; // its elements have less than a byte each, and lie end to end from the lowest bit
} TensorData;

// `files` remembers the external files, so that each is mapped once.
TensorData onnx_tensor_data(Context *c, const OnnxModel *model, Map *files,
                            const OnnxTensor *tensor, const char *what);
// The same in two steps, of which the first may leave it packed.
TensorData onnx_stored_data(Context *c, const OnnxModel *model, Map *files,
                            const OnnxTensor *tensor, const char *what);
TensorData onnx_unpack(Context *c, TensorData data);
int64_t onnx_packed_size(Context *c, const Type *type);

#endif
