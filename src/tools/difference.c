// Compares two arrays, element by element.
#include "tools/difference.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "ir/spell.h"
#include "tools/convert.h"
#include "tools/string_arrays.h"

static bool is_exact(DLDataType dtype) {
  return dtype.code == kDLInt || dtype.code == kDLUInt || dtype.code == DLPACK_BOOL ||
         array_element(dtype) == DTYPE_STRING;
}

bool array_has_nan(const DLTensor *array) {
  int64_t count = is_exact(array->dtype) ? 0 : array_count(array);
  for (int64_t i = 0; i < count; i++)
    if (isnan(array_get(array, i))) return true;
  return false;
}

static double error_at(const DLTensor *actual, const DLTensor *expected, int64_t i) {
  double a = array_get(actual, i), b = array_get(expected, i);
  if (isnan(a) && isnan(b)) return 0;
  if (a != b) return isfinite(a) && isfinite(b) ? fabs(a - b) : INFINITY;
  // A double cannot tell the largest integers apart.
  bool both_wide = is_exact(actual->dtype) && actual->dtype.bits == 64 &&
                   is_exact(expected->dtype) && expected->dtype.bits == 64;
  return both_wide && ((const int64_t *)actual->data)[i] != ((const int64_t *)expected->data)[i];
}

static const char *spell_position(Context *c, const DLTensor *array, int64_t flat) {
  StringList indices = {NEW_ARRAY(c, const char *, array->ndim), array->ndim, NULL};
  for (int axis = array->ndim; axis--; flat /= array->shape[axis])
    indices.items[axis] = format(c, "%" PRId64, flat % array->shape[axis]);
  return array->ndim ? format(c, "at [%s] ", join(c, indices, ", ")) : "";
}

// The error is 1 if any differs.
static Difference difference_of_strings(Context *c, const DLTensor *actual,
                                        const DLTensor *expected) {
  for (int64_t i = 0, count = array_count(actual); i < count; i++) {
    const char *a = array_strings(actual)[i], *b = array_strings(expected)[i];
    if (string_equal(a, b)) continue;
    return (Difference){.error = 1,
                        .exact = true,
                        .worst = format(c, "%sit is %s, not %s", spell_position(c, actual, i),
                                        spell_string(c, a), spell_string(c, b))};
  }
  return (Difference){.exact = true};
}

Difference difference_of(Context *c, const DLTensor *actual, const DLTensor *expected) {
  Difference result = {.exact = is_exact(actual->dtype)};
  DLTensor named = convert_unnamed(*expected, actual->dtype);
  expected = &named;
  if (!dtype_is_element(array_element(expected->dtype))) {
    result.error = INFINITY;
    result.worst =
        format(c, "it is %s, not of a one-byte type of ml_dtypes", array_type_text(c, actual));
    return result;
  }
  if (actual->ndim != expected->ndim ||
      array_holds_strings(actual) != array_holds_strings(expected) ||
      memcmp(actual->shape, expected->shape, sizeof(int64_t) * (size_t)actual->ndim)) {
    result.error = INFINITY;
    result.worst =
        format(c, "it is %s, not %s", array_type_text(c, actual), array_type_text(c, expected));
    return result;
  }
  if (array_holds_strings(actual)) return difference_of_strings(c, actual, expected);
  double largest = 0;
  int64_t worst = -1, count = array_count(actual);
  for (int64_t i = 0; i < count; i++) {
    double magnitude = fabs(array_get(expected, i)), error = error_at(actual, expected, i);
    if (isfinite(magnitude) && magnitude > largest) largest = magnitude;
    if (error > result.error) result.error = error, worst = i;
  }
  if (worst < 0) return result;
  if (largest > 0) result.error /= largest;
  int digits = result.exact ? 19 : 7;
  result.worst = format(c, "%sit is %.*g, not %.*g", spell_position(c, actual, worst), digits,
                        array_get(actual, worst), digits, array_get(expected, worst));
  return result;
}
