// Dense tensors in the arena: allocation, elements of any type, filling and ranking.
#include "tools/array.h"

#include <inttypes.h>
#include <math.h>

#include "base/integer.h"
#include "ir/arithmetic.h"

enum { CACHE_LINE = 64 };

DLTensor array_describe(Context *c, DLDataType dtype, int rank, const int64_t *shape) {
  EXPECT(c, rank <= TENON_MAX_RANK);
  DLTensor array = {.device = {kDLCPU, 0}, .ndim = rank, .dtype = dtype};
  array.shape = NEW_ARRAY(c, int64_t, TENON_MAX_RANK);
  FOR_RANGE (axis, rank) array.shape[axis] = shape[axis];
  return array;
}

void array_allocate(Context *c, DLTensor *array) {
  size_t bytes = tenon_tensor_bytes(array);
  if (bytes == SIZE_MAX)
    fail(c, ERROR_INVALID, "an array of %s is too large for memory", array_type_text(c, array));
  char *block = allocate(c, bytes + CACHE_LINE);
  array->data = block + (CACHE_LINE - (uintptr_t)block % CACHE_LINE);
}

DType array_element(DLDataType dtype) {
  for (int type = DTYPE_STRING; type >= 0 && dtype.lanes == 1; type--) // the usual ones come last
    if (dtype_code((DType)type) == dtype.code && dtype_bits((DType)type) == dtype.bits)
      return (DType)type;
  return DTYPE_ADDRESS;
}

int64_t array_count(const DLTensor *array) {
  return (int64_t)(tenon_tensor_bytes(array) / ((array->dtype.bits + 7U) / 8));
}

double array_get(const DLTensor *array, int64_t index) {
  DType type = array_element(array->dtype);
  Scalar element;
  arithmetic_load(type, (const char *)array->data + index * dtype_bytes(type), 1, &element, 1);
  if (dtype_is_float(type)) return element.real;
  return type == DTYPE_UINT64 ? (double)(uint64_t)element.integer : (double)element.integer;
}

void array_fill(DLTensor *array, FillMode mode, uint64_t seed) {
  enum { STEPS = 1 << 14 }; // the smallest step is still a normal float16
  DType type = array_element(array->dtype);
  for (int64_t i = 0, count = array_count(array); i < count; i++) {
    uint64_t random = hash_mix(hash_mix(hash_mix(1, seed), i), 0) >> 32;
    Scalar element = {.integer = mode == FILL_RANDOM ? (int64_t)(random & 1) : mode == FILL_ONES};
    if (type == DTYPE_STRING) element.integer = (intptr_t)(element.integer ? "1" : "0");
    if (dtype_is_float(type))
      element.real = mode == FILL_RANDOM ? (double)(random % (2 * STEPS + 1)) / STEPS - 1
                                         : (double)element.integer;
    arithmetic_store(type, (char *)array->data + i * dtype_bytes(type), 1, &element, 1);
  }
}

static bool ranks_above(double a, double b) { return a > b || (isnan(a) && !isnan(b)); }

IntegerList array_top(Context *c, const DLTensor *array, int64_t begin, int64_t end, int wanted) {
  wanted = (int)integer_min(wanted, end - begin);
  IntegerList top = {.items = NEW_ARRAY(c, int64_t, (size_t)wanted + 1)};
  for (int64_t i = 0; i < end - begin; i++) {
    double value = array_get(array, begin + i);
    int place = top.count;
    for (; place > 0 && ranks_above(value, array_get(array, begin + top.items[place - 1])); place--)
      top.items[place] = top.items[place - 1];
    top.items[place] = i;
    top.count += top.count < wanted;
  }
  return top;
}

static const char *type_text(Context *c, DLDataType dtype, int rank, const int64_t *shape,
                             const char *const *names) {
  StringList extents = {0};
  FOR_RANGE (axis, rank)
    PUSH(c, extents, names && names[axis] ? names[axis] : format(c, "%" PRId64, shape[axis]));
  return format(c, "%s[%s]", tenon_dtype_name(dtype), join(c, extents, ", "));
}

const char *array_type_text(Context *c, const DLTensor *array) {
  return type_text(c, array->dtype, array->ndim, array->shape, NULL);
}

static const char *contents_text(Context *c, const TenonContentsInfo *contents) {
  const char *names[TENON_MAX_RANK] = {0};
  FOR_RANGE (axis, contents->rank) names[axis] = contents->shape[axis] < 0 ? "None" : NULL;
  const char *text = contents->rank < 0
                         ? tenon_dtype_name(contents->dtype)
                         : type_text(c, contents->dtype, contents->rank, contents->shape, names);
  if (contents->is_sequence) text = format(c, "sequence[%s]", text);
  return contents->is_optional ? format(c, "optional[%s]", text) : text;
}

const char *array_port_text(Context *c, const TenonTensorInfo *port) {
  if (tenon_port_is_object(port)) return contents_text(c, &port->contents);
  return type_text(c, port->dtype, port->rank, port->shape, port->dimension_names);
}
