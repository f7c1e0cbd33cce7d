// Symbols for the sizes that an operator works out from arguments of the run; see naming.c.
#ifndef TENON_OPS_NAMING_H
#define TENON_OPS_NAMING_H

#include "ops/definition.h"

// The attribute of a row that names sizes.
#define NAMED "named: exprs=None"

// A definition calls one of these, at most once, before it stores anything. The sizes are its
// result's shape, and for the first any others after that; it gives those that may be negative too.
ExprList call_name_sizes(Definition *d, ExprList sizes);
ExprList call_name_shape(Definition *d, ExprList shape);
// The same sizes, or their first few, with the names that the call has.
ExprList sizes_as_named(Definition *d, ExprList sizes);

#endif
