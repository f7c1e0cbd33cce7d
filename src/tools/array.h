// Dense tensors in the arena, for the tools that feed a model and read its results.
#ifndef TENON_TOOLS_ARRAY_H
#define TENON_TOOLS_ARRAY_H

#include "base/text.h"
#include "ir/dtype.h"
#include "tenon/runtime.h"

// DLPack's code for bool, which its older headers lack.
enum { DLPACK_BOOL = 6 };

typedef enum FillMode { FILL_ZEROS, FILL_ONES, FILL_RANDOM } FillMode;

// An array with no data yet. Its shape is a copy, with room for any rank.
DLTensor array_describe(Context *c, DLDataType dtype, int rank, const int64_t *shape);
// Gives it zeroed data, aligned to a cache line.
void array_allocate(Context *c, DLTensor *array);

DType array_element(DLDataType dtype); // DTYPE_ADDRESS for one that the compiler lacks
int64_t array_count(const DLTensor *array);
double array_get(const DLTensor *array, int64_t index);

// Random floats lie in [-1, 1]. Random integers are 0 or 1, which suits indices and masks alike.
void array_fill(DLTensor *array, FillMode mode, uint64_t seed);

// The positions of the `wanted` largest of the elements in [begin, end), largest first and counted
// from `begin`. NaN ranks above everything, so that it is seen; ties keep their order.
IntegerList array_top(Context *c, const DLTensor *array, int64_t begin, int64_t end, int wanted);

// "float32[1, 3]", and for a model's input or output "float32[batch, 3]".
const char *array_type_text(Context *c, const DLTensor *array);
const char *array_port_text(Context *c, const TenonTensorInfo *port);

#endif
