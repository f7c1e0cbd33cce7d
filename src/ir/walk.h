// Traversals of expressions. Shared subexpressions are visited once, so cost follows the number of
// distinct nodes.
#ifndef TENON_IR_WALK_H
#define TENON_IR_WALK_H

#include "ir/buffer.h"

// Rebuilds bottom-up: `change` gets each node over its changed operands, and returns it or another.
typedef const Expr *ExprChange(Context *c, const Expr *e, void *data);
const Expr *expr_transform(Context *c, const Expr *e, ExprChange *change, void *data);

// Replaces each of `from` (variables, or any other nodes) by its partner in `to`, all at once.
const Expr *expr_substitute(Context *c, const Expr *e, ExprList from, ExprList to);
ExprList exprs_substitute(Context *c, ExprList list, ExprList from, ExprList to);
const Expr *expr_replace(Context *c, const Expr *e, const Expr *from, const Expr *to);

// Adds to `found` the distinct nodes of one kind, operands first, left to right.
void expr_collect(Context *c, const Expr *e, ExprKind kind, ExprList *found);
ExprList expr_find(Context *c, const Expr *e, ExprKind kind);

bool expr_uses(Context *c, const Expr *e, const Expr *variable);
bool expr_uses_any(Context *c, const Expr *e, ExprList variables);
bool exprs_use(Context *c, ExprList list, const Expr *variable);
ExprList exprs_join(Context *c, ExprList first, ExprList second);

#endif
