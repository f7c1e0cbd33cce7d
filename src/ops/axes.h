// Axes that may arrive at run time. Such an axis is an index over the symbols, and changes extents
// but not code. With constant axes every function here gives plain extents.
//
//   shape_around([2, 3, 4], 1)    is [2, 3, 4]
//   shape_around([2, 3, 4], a)    is [select(a < 1, 1, select(a < 2, 2, 6)), ..., ...]
#ifndef TENON_OPS_AXES_H
#define TENON_OPS_AXES_H

#include "ops/naming.h"

// Checked, counted from the front, and distinct.
ExprList call_any_axes(Definition *d, const char *name, int axis_count);
const Expr *call_any_axis(Definition *d, const char *name, int axis_count);
// Whether all are constants, which then go to `fixed`.
bool axes_are_fixed(Context *c, ExprList axes, IntegerList *fixed);

// The condition that `axis` is among `axes`.
const Expr *axes_include(Context *c, ExprList axes, int axis);
// `values` has an item for each of `axes`. This has one for every axis: its value, or
// `otherwise`'s.
ExprList axes_spread(Context *c, ExprList axes, ExprList values, ExprList otherwise);

const Expr *shape_extent(Context *c, ExprList shape, const Expr *axis);
ExprList shape_with(Definition *d, ExprList shape, const Expr *axis, const Expr *size);
// [outer, n, inner], where n is the extent of `axis`.
ExprList shape_around(Definition *d, ExprList shape, const Expr *axis);
ExprList shape_drop_axes(Context *c, ExprList shape, ExprList axes);
// The new axes have extent 1, and are counted in the result.
ExprList shape_insert_axes(Context *c, ExprList shape, ExprList axes);

#endif
