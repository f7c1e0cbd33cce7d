// What the operators on quantised tensors share.
#ifndef TENON_OPS_QUANTIZATION_H
#define TENON_OPS_QUANTIZATION_H

#include "ops/definition.h"

// An argument that has one element, as a scalar; any other as it is. Left out, it is a zero.
Tensor quantization_parameter(Definition *d, const char *name, DType type);
// `steps`, a float32 that is already divided by its scale, as a quantised tensor: rounded to even,
// moved by the float32 `zero_point`, and saturated.
Tensor quantization_finish(Definition *d, Tensor steps, Tensor zero_point, DType type);

#endif
