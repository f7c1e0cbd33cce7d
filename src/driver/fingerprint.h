// What an artifact's weights depend on: its C, its inputs and outputs, and where each weight lies.
// Two compilations with the same fingerprint can exchange their weights.
#ifndef TENON_DRIVER_FINGERPRINT_H
#define TENON_DRIVER_FINGERPRINT_H

#include "driver/signature.h"
#include "lower/program.h"
#include "target/target.h"

// One call of a compute kernel.
typedef struct Layer {
  const char *name; // "layer 'conv1, relu1'"; it is no part of the hash
  uint64_t code;    // the hash of the kernel's C
  uint64_t places;  // and of the offsets of its weights
} Layer;

// `{0}` is that of nothing. The lists serve to say where two of them differ.
typedef struct Fingerprint {
  uint64_t hash;
  StringList inputs, outputs; // "'x' float32[?, 3]"
  LIST(Layer) layers;
} Fingerprint;

// Adds one entry's code for one target. `extents` is the kernel that gives its sizes.
void fingerprint_add(Context *c, Fingerprint *print, const Signature *signature,
                     const Target *target, const Program *program, const Kernel *extents);
// The first way in which `fresh` is not as `recorded`, as a sentence; or NULL.
const char *fingerprint_difference(Context *c, const Fingerprint *recorded,
                                   const Fingerprint *fresh);

#endif
