// The constants that a graph reads at run time, laid end to end as one constant of bytes.
#ifndef TENON_LOWER_WEIGHTS_H
#define TENON_LOWER_WEIGHTS_H

#include "ir/builder.h"

typedef struct Weight {
  const Value *constant; // it owns its memory
  int64_t offset, bytes;
} Weight;

typedef LIST(Weight) WeightList;

typedef struct Weights {
  WeightList parts; // aligned, in the order of first use
  int64_t bytes;
  Map originals, offsets;
} Weights;

// Empty, but knowing which of the module's constants are equal.
Weights weights_create(Context *c, const Module *module);
// Where a constant lies. It is added unless it, or an equal one, is there.
int64_t weights_place(Context *c, Weights *weights, const Value *constant);

// Binds the constant that holds them all, as a call that copies each part to its place.
const Value *weights_bind(Builder *b, const Weights *weights);
// The parts of such a constant, so that they can be written out one at a time.
WeightList weights_parts(Context *c, const Value *whole);

#endif
