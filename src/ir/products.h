// Nearly all of a model's arithmetic, for the interpreter: y += a * b over a box of float32.
#ifndef TENON_IR_PRODUCTS_H
#define TENON_IR_PRODUCTS_H

#include "ir/copy.h"

// Its first element, of any alignment, and its stride in elements along each loop.
typedef struct Strand {
  char *first;
  int64_t strides[MAX_COPY_AXES];
} Strand;

// Rounds each product and each sum. An element of `y` takes its terms in the order of the loops.
void products_add(Strand y, Strand a, Strand b, const int64_t *extents, int loops);

#endif
