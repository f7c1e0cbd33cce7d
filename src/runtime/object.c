// Counts references.
#include "runtime/object.h"

#include <stdlib.h>
#include <string.h>

void *tenon_object_create(size_t bytes, TenonFinaliser *clear) {
  // In glibc, calloc passes by the thread's cache of small blocks.
  TenonObject *object = malloc(bytes);
  if (!object) return NULL;
  memset(object + 1, 0, bytes - sizeof *object);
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
