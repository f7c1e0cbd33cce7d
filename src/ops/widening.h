// How every operator computes with floats that are narrower than float32, without knowing of them.
// An argument that must be a number is widened where it is read, and a float32 result is rounded
// where it is yielded. An argument of any type stays as it is, so what only moves keeps its bits.
#ifndef TENON_OPS_WIDENING_H
#define TENON_OPS_WIDENING_H

#include "ir/operator.h"

// Whether the definition sees this argument of a call as float32.
bool widening_applies(Context *c, const Operator *op, ValueList arguments, int position);
// The type of the results that the definition gives as float32: that of the first float argument,
// if it is narrow and no attribute names a type.
DType widening_result_type(const Operator *op, ValueList arguments, AttributeList attributes);

const Expr *expr_widen(Context *c, const Expr *value); // only a narrow float changes
// For a value that only chooses between widened elements of one type and numbers which that type
// holds: the same choice between the elements themselves. Otherwise NULL.
const Expr *expr_unwiden(Context *c, const Expr *value);

#endif
