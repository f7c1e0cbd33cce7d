// What the host function makes sure of before it does anything else.
#ifndef TENON_LOWER_GUARDS_H
#define TENON_LOWER_GUARDS_H

#include "lower/late.h"

// Asserts that each symbol is in its range, that no size of the graph or of `workspaces`
// overflows, and then the graph's own checks, in order. It leaves out what is late.
StmtList guards_for(Context *c, const Graph *graph, Late late, ExprList workspaces);
// Only the graph's own checks, with which a region starts.
StmtList guards_of_checks(Context *c, const Graph *graph, Late late);

// Asserts that `size` can be computed; NULL if the symbols' ranges leave no doubt. `lead` opens the
// message.
const Stmt *guard_overflow(Context *c, SymbolList symbols, const Expr *size, const char *lead);
// The products in the condition of a check or of an `if`, or in the count of a loop.
ExprList guards_tested_products(Context *c, const Binding *binding);

#endif
