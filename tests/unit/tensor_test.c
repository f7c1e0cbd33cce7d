// The runtime's tensors and devices. tests/test_runtime.py runs this with DLPack 1.x's header too.
#include <stdlib.h>

#include "runtime/dlpack_versioned.h"
#include "support/status.h"

static void tensors_are_dense_and_aligned(void **state) {
  (void)state;
  TenonTensor *tensor;
  for (int64_t rows = 0; rows < 20; rows++) {
    assert_ok(tenon_tensor_create((int64_t[]){rows, 3, 5}, 3, FLOAT32, CPU, &tensor));
    const DLTensor *view = tenon_value_tensor(&VALUE(TENSOR, tensor, tensor));
    assert_int_equal((uintptr_t)view->data % 64, 0);
    assert_int_equal(tenon_tensor_bytes(view), 60 * rows);
    memset(view->data, 1, tenon_tensor_bytes(view));
    assert_memory_equal(view->strides, ((int64_t[]){15, 5, 1}), 3 * sizeof(int64_t));
    tenon_release(tensor);
  }

  assert_ok(tenon_tensor_create((int64_t[]){3}, 1, (DLDataType){kDLInt, 4, 1}, CPU, &tensor));
  assert_int_equal(tenon_tensor_bytes(tenon_tensor_view(tensor)), 3);
  assert_error(tenon_tensor_to_dlpack(tensor, &(DLManagedTensor *){NULL}), INVALID, "pads its");
  tenon_release(tensor);
  assert_ok(tenon_tensor_create((int64_t[]){0, INT64_MAX, INT64_MAX}, 3, FLOAT32, CPU, &tensor));
  tenon_release(tensor);
}

static void impossible_tensors_are_refused(void **state) {
  (void)state;
  TenonTensor *tensor;
  int64_t shape[] = {INT64_MAX, 2, -3};
  assert_error(tenon_tensor_create(shape, 3, FLOAT32, CPU, &tensor), INVALID, "-3 on axis 2");
  assert_error(tenon_tensor_create(shape, 2, FLOAT32, CPU, &tensor), INVALID, "too large");
  assert_error(tenon_tensor_create(shape, -1, FLOAT32, CPU, &tensor), INVALID, "-1 axes");
  assert_error(tenon_tensor_create(NULL, 1, FLOAT32, CPU, &tensor), INVALID, "NULL shape");
  assert_error(tenon_tensor_create(NULL, 0, (DLDataType){0}, CPU, &tensor), INVALID, "0 bits");
  assert_error(tenon_tensor_create(NULL, 0, FLOAT32, (DLDevice){kDLROCM, 1}, &tensor), UNSUPPORTED,
               "rocm:1");
  assert_null(tensor);
}

static void count_deletion(DLManagedTensor *managed) { ++*(int *)managed->manager_ctx; }

static void count_versioned(DLManagedTensorVersioned *managed) { ++*(int *)managed->manager_ctx; }

static void dlpack_shares_data_until_the_last_owner_goes(void **state) {
  (void)state;
  int deleted = 0;
  float data[6];
  DLManagedTensor given = {{data, CPU, 2, FLOAT32, (int64_t[]){2, 3}, NULL, 0},
                           &deleted,
                           count_deletion},
                  *plain;
  DLManagedTensorVersioned *versioned;
  TenonTensor *first, *second;
  assert_ok(tenon_tensor_from_dlpack(&given, &first));
  assert_ok(tenon_tensor_to_dlpack_versioned(first, &versioned));
  assert_true(versioned->version.major == 1 && !versioned->flags);
  assert_ok(tenon_tensor_from_dlpack_versioned(versioned, &second));
  assert_ok(tenon_tensor_to_dlpack(second, &plain));
  tenon_release(first);
  tenon_release(second);
  assert_true(!deleted && plain->dl_tensor.data == data && plain->dl_tensor.strides[0] == 3);
  plain->deleter(plain);
  assert_int_equal(deleted, 1);
}

static void dlpack_versions_and_flags_are_honoured(void **state) {
  (void)state;
  int deleted = 0;
  const uint64_t flags = DLPACK_FLAG_BITMASK_READ_ONLY | DLPACK_FLAG_BITMASK_IS_SUBBYTE_TYPE_PADDED;
  DLManagedTensorVersioned *exported,
      given = {{2, 0}, &deleted, count_versioned, 0, {.device = CPU, .dtype = {kDLInt, 4, 1}}};
  DLManagedTensor *plain;
  TenonTensor *tensor;
  assert_error(tenon_tensor_from_dlpack_versioned(&given, &tensor), UNSUPPORTED, "DLPack 2.0");
  given.version = (DLPackVersion){1, 99};
  assert_error(tenon_tensor_from_dlpack_versioned(&given, &tensor), UNSUPPORTED, "packs its 4-bit");
  given.flags = flags;
  assert_ok(tenon_tensor_from_dlpack_versioned(&given, &tensor));
  assert_true(tenon_tensor_is_read_only(tensor));
  assert_error(tenon_tensor_to_dlpack(tensor, &plain), INVALID, "read-only");
  assert_ok(tenon_tensor_to_dlpack_versioned(tensor, &exported));
  assert_int_equal(exported->flags, flags);
  tenon_release(tensor);
  assert_int_equal(deleted, 0);
  exported->deleter(exported);
  assert_int_equal(deleted, 1);
  assert_error(tenon_tensor_from_dlpack(NULL, &tensor), INVALID, "`managed` is NULL");
}

enum { RANK = 4, ROOM = 1 << 16 };

// Lays a tensor out densely, or else with its axes rotated, spread out and perhaps reversed.
static void lay_out(DLTensor *tensor, int64_t *strides, unsigned *seed) {
  bool dense = rand_r(seed) % 3 == 0;
  int turn = dense ? 0 : rand_r(seed);
  int64_t step = 1, start = 0;
  for (int i = tensor->ndim - 1; i >= 0; i--) {
    int axis = (i + turn % RANK) % tensor->ndim, choice = dense ? 2 : rand_r(seed) % 4;
    if (choice == 0) step *= 2;
    strides[axis] = choice == 1 ? -step : step;
    if (choice == 1) start += step * (tensor->shape[axis] - 1);
    step *= tensor->shape[axis];
  }
  tensor->strides = dense ? NULL : strides;
  tensor->byte_offset = (uint64_t)start * tensor->dtype.lanes;
}

static int64_t offset_of(const DLTensor *tensor, const int64_t *strides, int64_t element) {
  int64_t offset = (int64_t)tensor->byte_offset;
  for (int axis = tensor->ndim - 1; axis >= 0; element /= tensor->shape[axis--])
    offset += element % tensor->shape[axis] * strides[axis] * tensor->dtype.lanes;
  return offset;
}

static void copies_follow_any_strides(void **state) {
  (void)state;
  static char source[ROOM], actual[ROOM], expected[ROOM];
  unsigned seed = 1;
  for (int i = 0; i < ROOM; i++) source[i] = (char)rand_r(&seed);
  for (int round = 0; round < 500; round++) {
    int64_t shape[RANK], from_strides[RANK], to_strides[RANK], count = 1;
    uint16_t size = (uint16_t)(1 + round % 8);
    DLTensor from = {source, CPU, round % (RANK + 1), {kDLUInt, 8, size}, shape, NULL, 0},
             to = from;
    for (int axis = 0; axis < from.ndim; axis++) count *= shape[axis] = 1 + rand_r(&seed) % 4;
    to.data = actual;
    lay_out(&from, from_strides, &seed);
    lay_out(&to, to_strides, &seed);
    for (int64_t i = 0; i < count; i++)
      memcpy(expected + offset_of(&to, to_strides, i), source + offset_of(&from, from_strides, i),
             size);
    assert_ok(tenon_tensor_copy(&from, &to, NULL));
    assert_int_equal(memcmp(actual, expected, ROOM), 0);
  }
}

static void unlike_tensors_are_not_copied(void **state) {
  (void)state;
  float data[4];
  DLTensor from = {data, CPU, 1, FLOAT32, (int64_t[]){2}, NULL, 0}, to = from;
  to.device.device_type = kDLVulkan;
  assert_error(tenon_tensor_copy(&from, &to, NULL), UNSUPPORTED, "vulkan:0");
  to.strides = (int64_t[]){2};
  assert_error(tenon_tensor_copy(&from, &to, NULL), UNSUPPORTED, "with strides");
  to.data = NULL;
  assert_error(tenon_tensor_copy(&from, &to, NULL), INVALID, "`to->data` is NULL");
  to.shape = (int64_t[]){3};
  assert_error(tenon_tensor_copy(&from, &to, NULL), INVALID, "of 2 to one of 3 on axis 0");
  to.ndim = 0;
  assert_error(tenon_tensor_copy(&from, &to, NULL), INVALID, "1 axes to 0");
  to.dtype.code = kDLInt;
  assert_error(tenon_tensor_copy(&from, &to, NULL), INVALID, "float32 to int32");
}

static TenonValue attribute(DLDevice device, TenonDeviceAttribute which) {
  TenonValue value;
  assert_ok(tenon_device_attribute(device, which, &value));
  return value;
}

static void devices_go_by_name(void **state) {
  (void)state;
  DLDevice device;
  assert_ok(tenon_device_parse("cuda:12", &device));
  assert_true(device.device_type == kDLCUDA && device.device_id == 12);
  assert_ok(tenon_device_parse("opencl", &device));
  assert_string_equal(tenon_device_type_name(device.device_type), "opencl");
  assert_int_equal(device.device_id, 0);
  const char *wrong[] = {"",      "cud",     "cudas",   "CUDA",
                         "cuda:", "cuda:-1", "cuda:1x", "cpu:9999999999"};
  for (size_t i = 0; i < sizeof wrong / sizeof *wrong; i++)
    assert_error(tenon_device_parse(wrong[i], &device), INVALID, "use cpu, opencl or cuda");
}

static void the_cpu_is_a_device(void **state) {
  (void)state;
  const DLDevice second = {kDLCPU, 1}, gpu = {kDLROCM, 0}, strange = {(DLDeviceType)99, 0};
  assert_true(attribute(CPU, TENON_DEVICE_EXISTS).as.integer);
  assert_false(attribute(second, TENON_DEVICE_EXISTS).as.integer);
  assert_false(attribute(gpu, TENON_DEVICE_EXISTS).as.integer);
  assert_true(attribute(CPU, TENON_DEVICE_PROCESSORS).as.integer > 0);
  assert_true(attribute(CPU, TENON_DEVICE_MEMORY_BYTES).as.integer > 1 << 20);
  assert_int_equal(attribute(CPU, TENON_DEVICE_WARP_SIZE).code, TENON_TYPE_NONE);
  TenonValue value = attribute(CPU, TENON_DEVICE_NAME);
  assert_non_null(strstr(tenon_value_string(&value), "64"));
  tenon_value_release(&value);

  void *stream, *buffer;
  assert_ok(tenon_device_create_stream(CPU, &stream) || tenon_device_synchronise(CPU, stream));
  tenon_device_destroy_stream(CPU, stream);
  assert_error(tenon_device_allocate(CPU, SIZE_MAX, &buffer), UNSUPPORTED, "out of memory");
  assert_error(tenon_device_allocate(second, 1, &buffer), INVALID, "no device cpu:1");
  assert_error(tenon_device_create_stream(gpu, &stream), UNSUPPORTED, "rocm:0");
  assert_error(tenon_device_synchronise(strange, NULL), UNSUPPORTED, "device type 99");
  assert_error(tenon_device_attribute(gpu, TENON_DEVICE_NAME, &value), UNSUPPORTED, "rocm:0");
  assert_error(tenon_device_attribute(CPU, (TenonDeviceAttribute)77, &value), INVALID, "77 is no");
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(tensors_are_dense_and_aligned),
      cmocka_unit_test(impossible_tensors_are_refused),
      cmocka_unit_test(dlpack_shares_data_until_the_last_owner_goes),
      cmocka_unit_test(dlpack_versions_and_flags_are_honoured),
      cmocka_unit_test(copies_follow_any_strides),
      cmocka_unit_test(unlike_tensors_are_not_copied),
      cmocka_unit_test(devices_go_by_name),
      cmocka_unit_test(the_cpu_is_a_device),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
