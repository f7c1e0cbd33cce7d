// The constants that a graph reads at run time, laid end to end as one constant of bytes.
#ifndef TENON_LOWER_WEIGHTS_H
#define TENON_LOWER_WEIGHTS_H

#include "ir/builder.h"

typedef struct Weight {
  const Value *constant; // it owns its memory
  int64_t offset, bytes;
} Weight;

typedef LIST(Weight) WeightList;

// `{0}` is empty. Several modules can place their constants in turn, and then share equal ones.
typedef struct Weights {
  int64_t bytes, inherited_bytes; // the latter are those of the earlier modules
  Set recipes, kin;
  char *room; // in which to compare two constants
  int64_t room_bytes;
  Map originals, offsets;
  WeightList parts; // those that the current module reads, aligned, in the order of first use
  Map listed;       // the same, as the first module to use each placed it
} Weights;

// Makes `module` the current one, and learns which of its constants equal others.
void weights_begin(Context *c, Weights *weights, const Module *module);
// Where a constant lies. It is added unless it, or an equal one, is there.
int64_t weights_place(Context *c, Weights *weights, const Value *constant);

// Binds the constant that holds the current parts, as a call that copies each part to its place.
const Value *weights_bind(Builder *b, const Weights *weights);
// The parts of such a constant, so that they can be written out one at a time.
WeightList weights_parts(Context *c, const Value *whole);

#endif
