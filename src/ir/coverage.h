// Which elements of a buffer a nest of loops reaches, and which iteration reaches each.
#ifndef TENON_IR_COVERAGE_H
#define TENON_IR_COVERAGE_H

#include "ir/kernel.h"

// An access, solved for the variables that it moves with:
//
//   y[g * 4 + m, h + 1]   ->   g = @0 // 4, m = @0 % 4, h = @1 - 1, where 1 <= @1 <= 56
typedef struct Coverage {
  ExprList places;    // a placeholder for each index of an element
  ExprList variables; // axis by axis, and within an axis from the longest step to the shortest
  ExprList values;    // of the variables, in terms of the places
  const Expr *where;  // which elements are reached, in terms of the places
  bool whole;         // all are
} Coverage;

ExprList buffer_places(Context *c, const Buffer *buffer);

// Each of `variables` runs from 0 below its extent. Returns false unless it is proved that no two
// settings of those that the access uses give one element.
bool access_coverage(Context *c, const Facts *facts, const Expr *access, ExprList variables,
                     ExprList extents, Coverage *coverage);

// The ranges of the kernel's sizes, and that no buffer of its outermost scope has a negative
// extent.
const Facts *kernel_facts(Context *c, const Kernel *kernel);

// Whether `e` makes no check and all its loads are in range, so that it needs no guard.
bool expr_is_safe(Context *c, const Facts *facts, const Expr *e);

#endif
