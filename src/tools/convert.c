// NumPy makes float64 and int64 of Python's numbers, so an array is often of the right kind and the
// wrong width. A wrong kind is more likely a mistake, such as an image that was never scaled.
#include "tools/convert.h"

#include <math.h>
#include <string.h>

#include "ir/arithmetic.h"
#include "ir/floats.h"
#include "ir/spell.h"

static bool are_of_one_kind(DType a, DType b) {
  return (dtype_is_float(a) && dtype_is_float(b)) || (dtype_is_integer(a) && dtype_is_integer(b));
}

// A float may round, but not overflow, nor lose its sign or its being a NaN.
static bool survives(DType from, Scalar given, DType to, Scalar made) {
  if (!dtype_is_float(from))
    return given.integer == made.integer &&
           (given.integer >= 0 || (from == DTYPE_UINT64) == (to == DTYPE_UINT64));
  if (!isfinite(given.real)) return isnan(given.real) ? isnan(made.real) : made.real == given.real;
  if (dtype_is_tiny(to) && fabs(given.real) > float_largest(to)) return false;
  return isfinite(made.real) && !(given.real < 0 && made.real > 0);
}

static bool is_unnamed(DLDataType dtype) {
  return dtype.code == kDLOpaqueHandle && dtype.bits == 8;
}

DLTensor convert_unnamed(DLTensor array, DLDataType wanted) {
  if (is_unnamed(array.dtype) && dtype_is_tiny(array_element(wanted))) array.dtype = wanted;
  return array;
}

DLTensor convert_input(Context *c, const char *path, const TenonTensorInfo *port, DLTensor array,
                       StringList *notes) {
  array = convert_unnamed(array, port->dtype);
  if (!memcmp(&array.dtype, &port->dtype, sizeof port->dtype)) return array;
  DType from = array_element(array.dtype), to = array_element(port->dtype);
  DLTensor result = array;
  result.dtype = port->dtype;
  bool is_bytes = is_unnamed(array.dtype);
  const char *wanted = tenon_dtype_name(port->dtype);
  const char *mismatch = format(
      c, "input '%s' in '%s' is %s, but the model takes %s", port->name, path,
      is_bytes ? "of a type of ml_dtypes that the file does not name" : array_type_text(c, &array),
      array_port_text(c, port));
  if (!are_of_one_kind(from, to))
    fail(c, ERROR_INVALID, "%s; convert it with .astype(\"%s\")", mismatch,
         to == DTYPE_STRING ? "str" : wanted);
  array_allocate(c, &result);
  for (int64_t i = 0, count = array_count(&array); i < count; i++) {
    Scalar given, made;
    arithmetic_load(from, (const char *)array.data + i * dtype_bytes(from), 1, &given, 1);
    arithmetic_apply(EXPR_CAST, from, to, (const Scalar *[]){&given}, &made, 1);
    if (!survives(from, given, to, made))
      fail(c, ERROR_INVALID,
           "%s, which cannot hold its element %s; bring it into range, and convert it with "
           ".astype(\"%s\")",
           mismatch, spell_scalar(c, from, given), wanted);
    arithmetic_store(to, (char *)result.data + i * dtype_bytes(to), 1, &made, 1);
  }
  PUSH(c, *notes,
       format(c, "converting input '%s' from %s to %s", port->name, dtype_name(from), wanted));
  return result;
}
