// Arrays of strings, whose elements point to UTF-8 that ends with a NUL; and NumPy's forms of them,
// in which every string is padded with zeros to one width.
#ifndef TENON_TOOLS_STRING_ARRAYS_H
#define TENON_TOOLS_STRING_ARRAYS_H

#include "base/system.h"
#include "tools/array.h"

static inline bool array_holds_strings(const DLTensor *array) {
  return array_element(array->dtype) == DTYPE_STRING;
}
static inline const char **array_strings(const DLTensor *array) {
  return (const char **)array->data;
}

// Gives the pointers for `count` strings of one of NumPy's types, such as "<U5" or "|S3".
Bytes strings_from_numpy(Context *c, const char *what, const char *type, Bytes data, int64_t count);
// The other way, as "<U...". A byte that is no UTF-8 becomes a lone surrogate, as in Python.
const char *strings_numpy_type(Context *c, const DLTensor *array);
Bytes strings_to_numpy(Context *c, const DLTensor *array);

// The interpreter has handles in place of pointers. Both give new elements.
void *strings_to_handles(Context *c, const DLTensor *array);
void *strings_from_handles(Context *c, const DLTensor *array);

#endif
