// What each operation means, on rows of elements. The interpreter and the constructors' constant
// folding both come here, and generated code must agree.
#ifndef TENON_IR_ARITHMETIC_H
#define TENON_IR_ARITHMETIC_H

#include "ir/expr.h"

// result[i] = kind(operands[0][i], ...) for a kind that IS_ARITHMETIC. `from` is the type of the
// last operand, and `to` the result's. A cast from a float to an integer truncates and saturates,
// and NaN gives 0.
void arithmetic_apply(ExprKind kind, DType from, DType to, const Scalar *const *operands,
                      Scalar *result, int64_t count);
// *total = kind(*total, row[i]), for each element in turn.
void arithmetic_accumulate(ExprKind kind, DType type, Scalar *total, const Scalar *row,
                           int64_t count);

// Moves `count` elements, `stride` elements apart, between memory of any alignment and a row.
void arithmetic_load(DType type, const void *memory, int64_t stride, Scalar *row, int64_t count);
void arithmetic_store(DType type, void *memory, int64_t stride, const Scalar *row, int64_t count);
// The nearest value of a narrow float; see ir/floats.h.
double arithmetic_round(DType type, double value);

#endif
