// For the constructors only: the one node with these fields, without checks or folding.
#ifndef TENON_IR_INTERN_H
#define TENON_IR_INTERN_H

#include "ir/expr.h"

const Expr *expr_intern(Context *c, const Expr *draft);
// A scalar node of one or two operands.
const Expr *expr_raw(Context *c, ExprKind kind, DType type, const Expr *left, const Expr *right);

#endif
