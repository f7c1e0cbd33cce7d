// Dense tensors in the arena: allocation, elements of any type, filling and ranking.
#include "tools/array.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/integer.h"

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

int64_t array_count(const DLTensor *array) {
  return (int64_t)(tenon_tensor_bytes(array) / (array->dtype.bits / 8));
}

// How a float type divides its bits.
typedef struct {
  int fraction, exponent, bias;
} FloatFormat;

static bool is_float(DLDataType dtype) { return dtype.code == kDLFloat || dtype.code == kDLBfloat; }

static FloatFormat float_format(DLDataType dtype) {
  int exponent = dtype.bits == 64 ? 11 : dtype.bits == 32 || dtype.code == kDLBfloat ? 8 : 5;
  return (FloatFormat){dtype.bits - 1 - exponent, exponent, (1 << (exponent - 1)) - 1};
}

static double decode_float(DLDataType dtype, uint64_t bits) {
  FloatFormat format = float_format(dtype);
  uint64_t one = UINT64_C(1) << format.fraction, fraction = bits & (one - 1);
  int all_ones = (1 << format.exponent) - 1, exponent = (int)(bits >> format.fraction) & all_ones;
  if (exponent == all_ones && fraction) return NAN;
  double magnitude = exponent == all_ones
                         ? INFINITY
                         : ldexp((double)(exponent ? one | fraction : fraction),
                                 (exponent ? exponent : 1) - format.bias - format.fraction);
  return bits >> (dtype.bits - 1) ? -magnitude : magnitude;
}

// Rounds towards zero. The value is zero or normal in every float type.
static uint64_t encode_float(DLDataType dtype, double value) {
  if (value == 0) return 0;
  FloatFormat format = float_format(dtype);
  int exponent;
  double fraction = 2 * frexp(fabs(value), &exponent) - 1;
  return (uint64_t)(value < 0) << (dtype.bits - 1) |
         (uint64_t)(exponent - 1 + format.bias) << format.fraction |
         (uint64_t)ldexp(fraction, format.fraction);
}

double array_get(const DLTensor *array, int64_t index) {
  int size = array->dtype.bits / 8;
  uint64_t bits = 0, sign = UINT64_C(1) << (array->dtype.bits - 1);
  memcpy(&bits, (const char *)array->data + index * size, size);
  if (is_float(array->dtype)) return decode_float(array->dtype, bits);
  return array->dtype.code == kDLInt ? (double)(int64_t)((bits ^ sign) - sign) : (double)bits;
}

void array_fill(DLTensor *array, FillMode mode, uint64_t seed) {
  enum { STEPS = 1 << 14 }; // the smallest step is still a normal float16
  int size = array->dtype.bits / 8;
  for (int64_t i = 0, count = array_count(array); i < count; i++) {
    uint64_t random = hash_mix(hash_mix(hash_mix(1, seed), i), 0) >> 32;
    uint64_t bits = mode == FILL_RANDOM ? random & 1 : mode == FILL_ONES;
    if (is_float(array->dtype)) {
      double real = (double)(random % (2 * STEPS + 1)) / STEPS - 1;
      bits = encode_float(array->dtype, mode == FILL_RANDOM ? real : (double)bits);
    }
    memcpy((char *)array->data + i * size, &bits, size);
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

const char *array_port_text(Context *c, const TenonTensorInfo *port) {
  return type_text(c, port->dtype, port->rank, port->shape, port->dimension_names);
}
