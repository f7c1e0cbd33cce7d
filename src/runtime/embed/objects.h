// Counted tensors, and the objects that hold them. An object never changes, and several may share
// one store, of which each sees the first few tensors. So a sequence that is appended to grows in
// place, and still serves whoever has its older version.
//
// All of it is memory that the call holds, so a function that fails need not give anything back.
#ifndef TENON_RUNTIME_EMBED_OBJECTS_H
#define TENON_RUNTIME_EMBED_OBJECTS_H

#include <stdbool.h>

#include "runtime/embed/builtin.h"

enum { COUNTED_MAX_RANK = 32 };

typedef struct {
  int64_t references;
  char *data; // follows the shape, unless it is the caller's
  int64_t bytes;
  TenonElement type;
  int32_t rank;
  int64_t shape[];
} Counted;

typedef struct {
  int64_t references;
  int64_t seen; // by the objects that share it, in all
  int64_t used, capacity;
  Counted *tensors[];
} Store;

typedef struct {
  int64_t references, count;
  Store *store;
} Object;

// The size of a dense tensor; or -1 if an extent is negative or the size does not fit.
TENON_HELPER int64_t dense_bytes(TenonElement type, int32_t rank, const int64_t *shape) {
  int64_t bytes = (type.bits + 7) / 8, any = 1;
  for (int32_t axis = 0; axis < rank; axis++) {
    if (shape[axis] < 0 || shape[axis] > INT64_MAX / 4 / bytes) return -1;
    if (shape[axis]) bytes *= shape[axis];
    any &= shape[axis] != 0;
  }
  return any * bytes;
}

// Nothing refers to it yet. With `lent`, its elements stay there; else they are still to be
// written.
TENON_HELPER Counted *counted_create(TenonContext *context, TenonElement type, int32_t rank,
                                     const int64_t *shape, void *lent) {
  int64_t bytes = dense_bytes(type, rank, shape);
  int64_t head = (int64_t)(sizeof(Counted) + (size_t)rank * sizeof *shape);
  // Not borrowed: a block that the instance keeps is rounded up, and there may be thousands of
  // these.
  Counted *tensor = bytes < 0 ? NULL : tenon_hold_from(context, 0, head + (lent ? 0 : bytes));
  if (!tensor) return NULL;
  *tensor = (Counted){0, lent ? lent : (char *)tensor + head, bytes, type, rank};
  for (int32_t axis = 0; axis < rank; axis++) tensor->shape[axis] = shape[axis];
  return tensor;
}

TENON_HELPER void store_trim(TenonContext *context, Store *store, int64_t count) {
  while (store->used > count) {
    Counted *tensor = store->tensors[--store->used];
    if (!--tensor->references) tenon_drop(context, tensor);
  }
}

TENON_HELPER Object *object_over(TenonContext *context, Store *store, int64_t count) {
  Object *object = tenon_hold(context, sizeof *object);
  if (!object) return NULL;
  *object = (Object){1, count, store};
  store->references++;
  store->seen += count;
  return object;
}

// An empty one, with room for that many tensors.
TENON_HELPER Object *object_create(TenonContext *context, int64_t capacity) {
  if (capacity > INT64_MAX / 16) return NULL;
  Store *store = tenon_hold(context, (int64_t)sizeof *store + capacity * (int64_t)sizeof(void *));
  if (!store) return NULL;
  *store = (Store){0, 0, 0, capacity};
  return object_over(context, store, 0);
}

// Only for an object that is being made, which sees all of its store, and that has room.
TENON_HELPER void object_push(Object *object, Counted *tensor) {
  tensor->references++;
  object->store->tensors[object->store->used++] = tensor;
  object->store->seen++;
  object->count++;
}

TENON_HELPER void object_push_range(Object *object, const Object *from, int64_t begin,
                                    int64_t end) {
  for (int64_t i = begin; i < end; i++) object_push(object, from->store->tensors[i]);
}

TENON_HELPER void object_release(TenonContext *context, Object *object) {
  if (!object || --object->references) return;
  Store *store = object->store;
  store->seen -= object->count;
  tenon_drop(context, object);
  if (--store->references <= 1) store_trim(context, store, store->seen);
  if (!store->references) tenon_drop(context, store);
}

#endif
