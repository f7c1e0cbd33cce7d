// The polynomials of approximate-math, for a target whose library lacks one of the functions.
#ifndef TENON_LOOP_APPROXIMATE_MATH_H
#define TENON_LOOP_APPROXIMATE_MATH_H

#include "ir/expr.h"

// `e` itself unless it is exp, log, tanh, erf or gelu of a float32.
const Expr *approximate_function(Context *c, const Expr *e, bool has_fma);

#endif
