// The geometry of Resize, which resize_geometry.c reads from a call and resize.c samples by.
#ifndef TENON_OPS_RESIZE_H
#define TENON_OPS_RESIZE_H

#include "ops/naming.h"

// How far, relative to itself, a float32 may be from the fraction that it stands for. A size or a
// position that misses a whole number by no more is taken to be there, as it is with fractions.
#define SCALE_ERROR 0x1p-24

// Of indices, and so exact; or of float64, where it comes from floats that only the run knows.
typedef struct Fraction {
  const Expr *numerator, *denominator;
} Fraction;

// One axis: its new size, and the scale that maps coordinates.
typedef struct Stretch {
  int axis;
  const Expr *input, *output;
  Fraction scale;
  const Expr *start, *end; // the part to crop, as float64 from 0 to 1; NULL without a crop
} Stretch;

typedef LIST(Stretch) StretchList;

StretchList stretches_read(Definition *d, Tensor x);
// The condition that it leaves its axis as it is.
const Expr *stretch_is_identity(Context *c, Stretch s);
// Whether `stretch_source` has an exact answer.
bool stretch_is_exact(Stretch s);
// Where in the input the result's element `i` lies: exactly, or in any case as a float64.
Fraction stretch_source(Definition *d, Stretch s, const Expr *i);
const Expr *stretch_position(Definition *d, Stretch s, const Expr *i);

#endif
