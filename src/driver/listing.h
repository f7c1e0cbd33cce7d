// The text of an artifact's kernels, which it carries so that a profile can show them. Packed, it
// has the form that runtime/listing.h describes.
#ifndef TENON_DRIVER_LISTING_H
#define TENON_DRIVER_LISTING_H

#include "base/system.h"

typedef struct KernelText {
  const char *name;
  const char *definition; // as IR, before it is scheduled
  const char *trace;
  const char *source; // its C functions
} KernelText;

typedef LIST(KernelText) Listing;

Bytes listing_pack(Context *c, Listing listing);
// No bytes are an empty listing.
Listing listing_unpack(Context *c, Bytes packed);

#endif
