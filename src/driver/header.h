// The header that goes beside an artifact.
#ifndef TENON_DRIVER_HEADER_H
#define TENON_DRIVER_HEADER_H

#include "driver/signature.h"

// The heads of one entry's functions.
typedef struct Heads {
  const char *output_shapes, *workspace_bytes, *run, *run_with;
} Heads;

Heads header_heads(Context *c, const Signature *s);
// `models` are the names of the entries' files, and `externals` the functions that they call.
// `device` is the kind that they run on, or NULL.
const char *header_text(Context *c, SignatureList entries, StringList models, StringList externals,
                        bool draws, const char *device);

#endif
