// Arrays of values. They never change, so none can come to hold itself.
#include <inttypes.h>

#include "runtime/object.h"

// Releasing an array recurses into the arrays that it holds.
enum { MAX_DEPTH = 256 };

struct TenonArray {
  TenonObject object;
  int64_t count;
  int32_t depth; // of the arrays within it
  TenonValue items[];
};

static void clear_array(void *object) {
  TenonArray *array = object;
  for (int64_t i = 0; i < array->count; i++) tenon_value_release(&array->items[i]);
}

static TenonStatus append(TenonArray *array, const TenonValue *item) {
  TenonStatus status = tenon_value_copy(item, &array->items[array->count++]);
  if (status || item->code != TENON_TYPE_ARRAY) return status;
  if (item->as.array->depth >= array->depth) array->depth = item->as.array->depth + 1;
  if (array->depth < MAX_DEPTH) return TENON_OK;
  return tenon_set_error(TENON_ERROR_UNSUPPORTED, "arrays can be nested at most %d deep",
                         MAX_DEPTH);
}

TenonStatus tenon_array_create(const TenonValue *items, int64_t count, TenonArray **array) {
  CLEAR_RESULT(array);
  if (count < 0)
    return tenon_set_error(TENON_ERROR_INVALID, "an array cannot have %" PRId64 " items", count);
  if (count) REFUSE_NULL(items);
  if ((uint64_t)count > SIZE_MAX / 2 / sizeof *items) return tenon_out_of_memory();
  TenonArray *made = tenon_object_create(sizeof *made + (size_t)count * sizeof *items, clear_array);
  if (!made) return tenon_out_of_memory();
  TenonStatus status = TENON_OK;
  for (int64_t i = 0; !status && i < count; i++) status = append(made, &items[i]);
  if (status)
    tenon_release(made);
  else
    *array = made;
  return status;
}

int64_t tenon_array_count(const TenonArray *array) { return array ? array->count : 0; }

const TenonValue *tenon_array_items(const TenonArray *array) { return array ? array->items : NULL; }
