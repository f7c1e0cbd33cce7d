// The registry, for those to whom a missing name is no error.
#ifndef TENON_RUNTIME_REGISTRY_H
#define TENON_RUNTIME_REGISTRY_H

#include "runtime/error.h"

// A new reference, or NULL.
TENON_HIDDEN TenonFunction *tenon_registry_find(const char *name);

#endif
