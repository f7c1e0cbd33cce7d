// The count of references with which every object of the runtime begins.
#ifndef TENON_RUNTIME_OBJECT_H
#define TENON_RUNTIME_OBJECT_H

#include <stdatomic.h>

#include "runtime/error.h"

typedef struct {
  _Atomic int64_t references;
  TenonFinaliser *clear; // gives up what the object holds, just before it is freed; or NULL
} TenonObject;

// Zeroed memory that starts with a TenonObject of one reference, or NULL.
TENON_HIDDEN void *tenon_object_create(size_t bytes, TenonFinaliser *clear);

#endif
