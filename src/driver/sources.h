// The C files of an artifact. runtime/embed/artifact.h says what each kind holds.
#ifndef TENON_DRIVER_SOURCES_H
#define TENON_DRIVER_SOURCES_H

#include "driver/signature.h"
#include "lower/program.h"
#include "target/target.h"

typedef struct Sources {
  Context *c;
  const Target *target;
  Signature signature;
  Program program;
  const char *header;
  bool separate_weights;

  StmtList calls; // of compute kernels, in the order of their numbers
  // Two kernels that only the wrapper calls. One stores the outputs' extents and then the size of
  // the workspace; the other, the operations and the bytes of each compute kernel.
  const Kernel *extents, *costs;
} Sources;

// `module` is lowered, and `model` is the name of its file.
Sources sources_create(Context *c, const Target *target, const Module *module, Signature signature,
                       const char *model);

// The generated code, as at most `limit` files of about the same size.
StringList sources_kernels(const Sources *s, int limit);
const char *sources_wrapper(const Sources *s);
const char *sources_host(Context *c, const char *name);
// Defines the weights as the bytes of the file at `path`.
const char *sources_weights(const Sources *s, const char *path);

// A file of runtime/embed, ready to be pasted.
const char *sources_embedded(Context *c, const char *name);

#endif
