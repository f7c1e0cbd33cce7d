// The process's functions by name, in a sorted array.
//
// Whatever is still registered at exit is left alone: by then a finaliser's own code, or the
// interpreter that it belongs to, may be gone.
#include "runtime/registry.h"

#include <stdlib.h>
#include <string.h>

#include "runtime/lock.h"

typedef struct {
  char *name;
  TenonFunction *function;
} Row;

static Row *rows;
static size_t row_count;

// Finds where `name` is, or else where it belongs.
static bool locate(const char *name, size_t *place) {
  size_t low = 0, high = row_count;
  while (low < high) {
    size_t middle = low + (high - low) / 2;
    if (strcmp(rows[middle].name, name) < 0)
      low = middle + 1;
    else
      high = middle;
  }
  *place = low;
  return low < row_count && !strcmp(rows[low].name, name);
}

static TenonStatus insert_row(size_t place, const char *name) {
  Row *grown = realloc(rows, (row_count + 1) * sizeof *rows);
  if (grown) rows = grown;
  char *copy = grown ? strdup(name) : NULL;
  if (!copy) return tenon_out_of_memory();
  memmove(&rows[place + 1], &rows[place], (row_count++ - place) * sizeof *rows);
  rows[place] = (Row){copy, NULL};
  return TENON_OK;
}

static Row extract_row(size_t place) {
  Row row = rows[place];
  memmove(&rows[place], &rows[place + 1], (--row_count - place) * sizeof *rows);
  if (!row_count) {
    free(rows);
    rows = NULL;
  }
  return row;
}

static TenonStatus refuse_missing(const char *name) {
  return tenon_set_error(TENON_ERROR_INVALID, "no function is registered as '%s'", name);
}

TenonStatus tenon_registry_add(const char *name, TenonFunction *function, bool replace) {
  REFUSE_NULL(name);
  REFUSE_NULL(function);
  TenonStatus status = TENON_OK;
  TenonFunction *replaced = NULL;
  size_t place;
  tenon_lock();
  if (!locate(name, &place))
    status = insert_row(place, name);
  else if (!replace)
    status = tenon_set_error(TENON_ERROR_INVALID,
                             "a function is already registered as '%s'; ask to replace it, or "
                             "choose another name",
                             name);
  if (!status) {
    replaced = rows[place].function;
    tenon_retain(rows[place].function = function);
  }
  tenon_unlock();
  tenon_release(replaced);
  return status;
}

TenonFunction *tenon_registry_find(const char *name) {
  size_t place;
  tenon_lock();
  TenonFunction *function = locate(name, &place) ? rows[place].function : NULL;
  tenon_retain(function);
  tenon_unlock();
  return function;
}

TenonStatus tenon_registry_get(const char *name, TenonFunction **function) {
  CLEAR_RESULT(function);
  REFUSE_NULL(name);
  *function = tenon_registry_find(name);
  return *function ? TENON_OK : refuse_missing(name);
}

TenonStatus tenon_registry_remove(const char *name) {
  REFUSE_NULL(name);
  size_t place;
  tenon_lock();
  Row row = locate(name, &place) ? extract_row(place) : (Row){0};
  tenon_unlock();
  if (!row.name) return refuse_missing(name);
  free(row.name);
  tenon_release(row.function);
  return TENON_OK;
}

TenonStatus tenon_registry_list(TenonArray **names) {
  CLEAR_RESULT(names);
  tenon_lock();
  TenonValue *items = calloc(row_count + 1, sizeof *items);
  for (size_t i = 0; items && i < row_count; i++)
    items[i] = (TenonValue){.code = TENON_TYPE_STRING, .as.string = rows[i].name};
  TenonStatus status =
      items ? tenon_array_create(items, (int64_t)row_count, names) : tenon_out_of_memory();
  tenon_unlock();
  free(items);
  return status;
}
