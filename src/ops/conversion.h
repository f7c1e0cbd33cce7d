// Conversions as ONNX has them, for the operators that cast and those that quantise.
#ifndef TENON_OPS_CONVERSION_H
#define TENON_OPS_CONVERSION_H

#include "ops/definition.h"

// Casts by the call's `saturate` and `round_mode`. A row without the first saturates.
Tensor tensor_convert(Definition *d, Tensor t, DType type);

#endif
