// The rows of the operators on stacks of matrices, which matrices.tns defines.
#include "ops/definition.h"

const Operator matrices_operators[] = {
    {"Det", 11, "x: real", .graph = "det"},
    {"GroupedMatMul", 29, "x: real, weights, groups: integer, bias=None, *, transB=0",
     .graph = "grouped_mat_mul"},
    {0},
};
