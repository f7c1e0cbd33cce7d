// Counts references.
#include "runtime/object.h"

#include <stdlib.h>

void *tenon_object_create(size_t bytes, TenonFinaliser *clear) {
  TenonObject *object = calloc(1, bytes);
  if (!object) return NULL;
  atomic_init(&object->references, 1);
  object->clear = clear;
  return object;
}

void tenon_retain(void *object) {
  TenonObject *header = object;
  if (header) atomic_fetch_add_explicit(&header->references, 1, memory_order_relaxed);
}

void tenon_release(void *object) {
  TenonObject *header = object;
  if (!header || atomic_fetch_sub_explicit(&header->references, 1, memory_order_acq_rel) > 1)
    return;
  if (header->clear) header->clear(object);
  free(object);
}
