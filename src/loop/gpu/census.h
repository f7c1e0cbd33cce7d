// Compares two accesses by listing every element that each thread reaches. For a tile of constant
// extents that is exact, and much quicker than solving.
#ifndef TENON_LOOP_GPU_CENSUS_H
#define TENON_LOOP_GPU_CENSUS_H

#include "loop/gpu/accesses.h"

typedef enum Verdict { VERDICT_NONE, VERDICT_APART, VERDICT_MAY_MEET } Verdict;

// For threads that differ in one of `variables`. There is none if the elements are too many, or
// follow the sizes or the data.
Verdict census_compare(Context *c, Access first, Access second, ExprList variables);

#endif
