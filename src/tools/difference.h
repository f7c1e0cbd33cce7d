// How far an array is from what it should be.
#ifndef TENON_TOOLS_DIFFERENCE_H
#define TENON_TOOLS_DIFFERENCE_H

#include "tools/array.h"

typedef struct Difference {
  // The largest error over the largest finite magnitude that is expected. It is infinite if the
  // shapes differ, or only one side has a NaN or an infinity.
  double error;
  bool exact;        // the elements are no floats, so any error is too much
  const char *worst; // "at [0, 3] it is 1.5, not 1.25"; NULL if they are equal
} Difference;

// Numbers of different types compare by value.
Difference difference_of(Context *c, const DLTensor *actual, const DLTensor *expected);
bool array_has_nan(const DLTensor *array);

#endif
