// Functions for tests/test_external.py, as a library for `tenon run --externals`. Each refuses a
// tensor that is not dense, row-major and on the CPU.
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "tenon/runtime.h"

TenonPacked test_scale, test_extremes, test_describe, test_fail, test_fail_silently, test_copy;

static int refuse(TenonValue *result, const char *message) {
  *result = (TenonValue){TENON_TYPE_STRING, .as.string = message};
  return 1;
}

static int64_t elements(const DLTensor *t) {
  int64_t count = 1;
  for (int axis = 0; axis < t->ndim; axis++) count *= t->shape[axis];
  return count;
}

static bool are_tensors(const TenonValue *arguments, int count) {
  for (int i = 0; i < count; i++) {
    const DLTensor *t = arguments[i].as.dltensor;
    if (arguments[i].code != TENON_TYPE_DLTENSOR || t->strides || t->byte_offset ||
        t->device.device_type != kDLCPU)
      return false;
  }
  return true;
}

// y[i] = x[i] * by + i, which shows the order of the elements too.
int test_scale(void *self, const TenonValue *arguments, int32_t count, TenonValue *result) {
  (void)self;
  if (count != 3 || !are_tensors(arguments, 2) || arguments[2].code != TENON_TYPE_FLOAT)
    return refuse(result, "expected two tensors and a float");
  const float *x = arguments[0].as.dltensor->data;
  const DLTensor *y = arguments[1].as.dltensor;
  for (int64_t i = 0; i < elements(y); i++)
    ((float *)y->data)[i] = x[i] * (float)arguments[2].as.real + (float)i;
  return 0;
}

// The greatest element of each row, and its position.
int test_extremes(void *self, const TenonValue *arguments, int32_t count, TenonValue *result) {
  (void)self;
  if (count != 3 || !are_tensors(arguments, 3)) return refuse(result, "expected three tensors");
  const DLTensor *x = arguments[0].as.dltensor;
  float *best = arguments[1].as.dltensor->data;
  int64_t *where = arguments[2].as.dltensor->data;
  for (int64_t i = 0; i < x->shape[0]; i++) {
    const float *row = (const float *)x->data + i * x->shape[1];
    where[i] = 0;
    for (int64_t j = 0; j < x->shape[1]; j++)
      if (row[j] > row[where[i]]) where[i] = j;
    best[i] = row[where[i]];
  }
  return 0;
}

int test_copy(void *self, const TenonValue *arguments, int32_t count, TenonValue *result) {
  (void)self;
  if (count != 2 || !are_tensors(arguments, 2)) return refuse(result, "expected two tensors");
  const DLTensor *x = arguments[0].as.dltensor;
  memcpy(arguments[1].as.dltensor->data, x->data, elements(x) * x->dtype.bits / 8);
  return 0;
}

static void describe_tensor(const DLTensor *t, bool with_elements) {
  printf("code%d:%d[", t->dtype.code, t->dtype.bits);
  for (int axis = 0; axis < t->ndim; axis++) printf("%s%" PRId64, axis ? "," : "", t->shape[axis]);
  printf("]");
  for (int64_t i = 0; with_elements && i < elements(t); i++)
    printf(" %g", t->dtype.code == kDLInt ? ((int64_t *)t->data)[i] : ((double *)t->data)[i]);
  printf("\n");
}

// Prints a line for each argument. Its output is one bool, and what follows that is an attribute.
int test_describe(void *self, const TenonValue *arguments, int32_t count, TenonValue *result) {
  (void)self, (void)result;
  bool in_attributes = false;
  for (const TenonValue *value = arguments; value < arguments + count; value++) {
    if (value->code == TENON_TYPE_NONE) puts("none");
    if (value->code == TENON_TYPE_INT) printf("int %" PRId64 "\n", value->as.integer);
    if (value->code == TENON_TYPE_FLOAT) printf("float %g\n", value->as.real);
    if (value->code == TENON_TYPE_STRING) printf("string %s\n", value->as.string);
    if (value->code != TENON_TYPE_DLTENSOR) continue;
    const DLTensor *t = value->as.dltensor;
    describe_tensor(t, in_attributes);
    if (t->dtype.code == 6) *(bool *)t->data = in_attributes = true;
  }
  return 0;
}

int test_fail(void *self, const TenonValue *arguments, int32_t count, TenonValue *result) {
  (void)self;
  return refuse(result, arguments[count - 1].as.string);
}

int test_fail_silently(void *self, const TenonValue *arguments, int32_t count, TenonValue *result) {
  (void)self, (void)arguments, (void)count, (void)result;
  return -1;
}
