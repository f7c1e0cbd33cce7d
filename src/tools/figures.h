// The memory and arithmetic of a compiled entry, from the formulas of its description.
#ifndef TENON_TOOLS_FIGURES_H
#define TENON_TOOLS_FIGURES_H

#include "driver/description.h"

typedef struct Figures {
  const char *refusal; // why the entry does not take these sizes; then the rest is unknown
  double workspace_bytes, device_workspace_bytes, device_port_bytes;
  double *operations, *bytes; // of each kernel
} Figures;

// `sizes` has a value for each of the entry's symbols.
Figures figures_at(Context *c, const DescribedEntry *entry, const int64_t *sizes, int threads);

#endif
