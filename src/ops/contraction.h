// The product of matrices, for the operators that build on it.
#ifndef TENON_OPS_CONTRACTION_H
#define TENON_OPS_CONTRACTION_H

#include "ops/definition.h"

// NumPy's matmul, as a block.
Tensor contraction_multiply(Definition *d, Tensor a, Tensor b);

#endif
