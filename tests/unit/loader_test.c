// tenon/runtime.h, on the handmade artifact. tests/test_cli.py covers files that do not load.
#include "runtime/dlpack_versioned.h"
#include "support/status.h"

// A correct call on a batch of two, for a test to make or to spoil.
typedef struct {
  TenonModel *model;
  float x[9], y[8];
  int64_t rows[2], shapes[4][2];
  DLTensor inputs[2], outputs[2];
} Call;

static int prepare(void **state) {
  Call *call = *state = test_malloc(sizeof *call);
  *call = (Call){.x = {-9, -9, -9, -9, 1, 1, 1, -9}, .rows = {2, 0}, .shapes = {{2, 4}, {2}}};
  call->inputs[0] =
      (DLTensor){call->x, {kDLCPU, 0}, 2, {kDLFloat, 32, 1}, call->shapes[0], NULL, 0};
  call->inputs[1] =
      (DLTensor){call->rows, {kDLCPU, 0}, 1, {kDLInt, 64, 1}, call->shapes[1], NULL, 0};
  call->outputs[0].shape = call->shapes[2];
  call->outputs[1].shape = call->shapes[3];
  if (tenon_model_load(HANDMADE_ARTIFACT, 2, &call->model) ||
      tenon_model_describe_outputs(call->model, call->inputs, 2, call->outputs, 2))
    return 1;
  call->outputs[0].data = call->y;
  return 0;
}

static int finish(void **state) {
  tenon_model_close(((Call *)*state)->model);
  test_free(*state);
  return 0;
}

static void assert_runs(Call *call) {
  memset(call->y, 0, sizeof call->y);
  assert_int_equal(tenon_model_run(call->model, call->inputs, 2, call->outputs, 2), TENON_OK);
  assert_memory_equal(call->y, ((float[]){-2, 0, 2, 4, 2, 4, 6, -12}), sizeof call->y);
  assert_int_equal(call->outputs[1].shape[0], 5);
  assert_memory_equal(call->outputs[1].data, ((float[]){2, 4, 2, 4, 6}), 5 * sizeof(float));
  tenon_model_free(call->model, call->outputs[1].data);
}

static void assert_refused(Call *call, const char *message) {
  assert_int_equal(tenon_model_run(call->model, call->inputs, 2, call->outputs, 2),
                   TENON_ERROR_INVALID);
  assert_string_equal(tenon_last_error(), message);
}

static void the_signature_is_read(void **state) {
  Call *call = *state;
  const TenonSignature *signature = tenon_model_signature(call->model);
  assert_string_equal(signature->inputs[1].name, "rows");
  assert_string_equal(tenon_dtype_name(signature->inputs[1].dtype), "int64");
  assert_string_equal(signature->inputs[0].dimension_names[0], "batch");
  assert_null(signature->inputs[0].dimension_names[1]);
  assert_string_equal(signature->outputs[1].dimension_names[0], "?");
  assert_int_equal(signature->symbols[0].max, 100000);
  assert_int_equal(tenon_model_threads(call->model), 2);
  assert_int_equal(tenon_tensor_bytes(&call->outputs[0]), 32);
  assert_int_equal(tenon_tensor_bytes(&call->outputs[1]), SIZE_MAX);
  int64_t bytes;
  assert_int_equal(tenon_model_workspace_bytes(call->model, call->inputs, 2, &bytes), TENON_OK);
  assert_int_equal(bytes, 32);
}

static void models_outlive_each_other(void **state) {
  Call *call = *state;
  assert_runs(call);
  TenonModel *first = call->model;
  assert_int_equal(tenon_model_load(HANDMADE_ARTIFACT, 4, &call->model), TENON_OK);
  assert_runs(call);
  tenon_model_close(first);
  assert_runs(call);
}

static void offsets_and_dense_strides_are_accepted(void **state) {
  Call *call = *state;
  memmove(call->x + 1, call->x, 8 * sizeof(float));
  call->inputs[0].byte_offset = sizeof(float);
  call->inputs[0].strides = (int64_t[]){4, 1};
  assert_runs(call);
}

static void wrong_counts_types_and_shapes_are_refused(void **state) {
  Call *call = *state;
  assert_int_equal(tenon_model_run(call->model, call->inputs, 1, call->outputs, 2),
                   TENON_ERROR_INVALID);
  assert_string_equal(tenon_last_error(), "the model has 2 inputs ('x', 'rows'), but got 1");
  call->shapes[2][0] = 1;
  assert_refused(call, "output 'y' is float32[1, 4], but these inputs give float32[2, 4]");
  call->shapes[1][0] = 1;
  assert_refused(call, "batch is 2 in input 'x' but 1 in input 'rows'; the two must be equal");
  call->inputs[1].dtype.bits = 32;
  assert_refused(call, "input 'rows' is int32[1], but the model takes int64[batch]");
  call->shapes[0][1] = 3;
  assert_refused(call, "input 'x' is float32[2, 3], but the model takes float32[batch, 4]");
  call->inputs[0].ndim = 0;
  assert_refused(call, "input 'x' is float32[], but the model takes float32[batch, 4]");
}

static void unusable_memory_is_refused(void **state) {
  Call *call = *state;
  call->outputs[0].data = (float *)call->inputs[0].data + 7;
  assert_refused(call, "output 'y' overlaps input 'x'; give it its own memory");
  call->outputs[0].byte_offset = 1;
  assert_refused(call, "output 'y' must start at a multiple of 4 bytes");
  call->inputs[1].device.device_type = kDLCUDA;
  assert_refused(call, "input 'rows' is on DLPack device type 2; copy it to the CPU");
  call->inputs[0].strides = (int64_t[]){1, 2};
  assert_refused(call, "input 'x' is strided; pass a dense, row-major copy");
}

static void a_profile_has_each_call(void **state) {
  Call *call = *state;
  TenonCallProfile calls[2];
  assert_int_equal(tenon_model_profile(call->model, call->inputs, 2, call->outputs, 2, calls), 0);
  tenon_model_free(call->model, call->outputs[1].data);
  assert_string_equal(calls[0].nodes, "pick, shift");
  assert_string_equal(calls[1].kernel, "scale");
  assert_true(calls[0].seconds > 0 && calls[1].operations == 8 && calls[1].bytes == 64);
}

static void null_pointers_are_refused(void **state) {
  Call *call = *state;
  TenonModel *model = call->model, *other;
  DLTensor *inputs = call->inputs, *outputs = call->outputs;
  assert_error(tenon_model_load(NULL, 0, &other), INVALID, "tenon_model_load: `path` is NULL");
  assert_error(tenon_model_load(HANDMADE_ARTIFACT, 0, NULL), INVALID, "`model` is NULL");
  assert_error(tenon_module_model(NULL, NULL, &other), INVALID, "`module` is NULL");
  assert_error(tenon_model_run(NULL, inputs, 2, outputs, 2), INVALID, "`model` is NULL");
  assert_error(tenon_model_run(model, NULL, 2, outputs, 2), INVALID, "'rows'), but got NULL");
  assert_error(tenon_model_run(model, inputs, 2, NULL, 2), INVALID, "'positive'), but got NULL");
  assert_error(tenon_model_workspace_bytes(model, inputs, 2, NULL), INVALID, "`bytes` is NULL");
  assert_error(tenon_model_profile(model, inputs, 2, outputs, 2, NULL), INVALID, "`calls` is NULL");
  inputs[0].data = NULL;
  assert_refused(call, "the data of input 'x' is NULL");
  outputs[0].shape = NULL;
  assert_error(tenon_model_describe_outputs(model, inputs, 2, outputs, 2), INVALID, "NULL shape");
  assert_true(!tenon_model_signature(NULL) && !tenon_module_entry_name(NULL, 0));
}

// The function is all that keeps its module alive.
static TenonFunction *load_function(const Call *call, TenonValue arguments[3]) {
  TenonModule *module;
  TenonFunction *function;
  assert_ok(tenon_module_load(HANDMADE_ARTIFACT, 1, &module));
  assert_ok(tenon_module_function(module, NULL, &function));
  tenon_release(module);
  arguments[0] = VALUE(DLTENSOR, dltensor, &call->inputs[0]);
  arguments[1] = VALUE(DLTENSOR, dltensor, &call->inputs[1]);
  arguments[2] = VALUE(DLTENSOR, dltensor, &call->outputs[0]);
  return function;
}

static void an_entry_returns_the_outputs_that_it_is_not_given(void **state) {
  Call *call = *state;
  TenonValue arguments[3], rest, all;
  TenonFunction *function = load_function(call, arguments);
  assert_ok(tenon_function_call(function, arguments, 3, &rest));
  assert_ok(tenon_function_call(function, arguments, 2, &all));
  assert_ok(tenon_function_call(function, arguments, 2, NULL));
  tenon_release(function);
  tenon_model_close(call->model); // the results outlive the library
  call->model = NULL;

  const TenonValue *items = tenon_array_items(all.as.array);
  assert_true(call->y[7] == -12 && tenon_value_tensor(&rest)->shape[0] == 5);
  assert_int_equal(tenon_array_count(all.as.array), 2);
  assert_memory_equal(tenon_value_tensor(&items[0])->data, call->y, sizeof call->y);
  assert_memory_equal(tenon_value_tensor(&items[1])->data, tenon_value_tensor(&rest)->data,
                      5 * sizeof(float));
  tenon_value_release(&rest);
  tenon_value_release(&all);
}

static void an_entry_refuses_wrong_arguments(void **state) {
  Call *call = *state;
  TenonValue arguments[3];
  TenonFunction *function = load_function(call, arguments);
  assert_error(tenon_function_call(function, arguments, 1, NULL), INVALID,
               "takes 2 inputs ('x', 'rows') and then, if you like, 1 output, but got 1 argument");
  call->rows[1] = 3;
  assert_error(tenon_function_call(function, arguments, 2, NULL), INVALID, "index 3");

  DLManagedTensorVersioned frozen = {
      .version = {1, 0}, .flags = DLPACK_FLAG_BITMASK_READ_ONLY, .dl_tensor = call->outputs[0]};
  arguments[2].code = TENON_TYPE_TENSOR;
  assert_ok(tenon_tensor_from_dlpack_versioned(&frozen, &arguments[2].as.tensor));
  assert_error(tenon_function_call(function, arguments, 3, NULL), INVALID, "'y' is a read-only");
  call->rows[1] = 0;
  arguments[0] = arguments[2];
  assert_ok(tenon_function_call(function, arguments, 2, NULL));
  tenon_value_release(&arguments[2]);

  arguments[0] = VALUE(FLOAT, real, 1);
  assert_error(tenon_function_call(function, arguments, 2, NULL), INVALID,
               "input 'x' must be a tensor, but got float");
  arguments[0] = VALUE(DLTENSOR, dltensor, NULL);
  assert_error(tenon_function_call(function, arguments, 2, NULL), INVALID, "but got NULL");
  tenon_release(function);
}

#define WITH_CALL(test) cmocka_unit_test_setup_teardown(test, prepare, finish)

int main(void) {
  const struct CMUnitTest tests[] = {
      WITH_CALL(the_signature_is_read),
      WITH_CALL(models_outlive_each_other),
      WITH_CALL(offsets_and_dense_strides_are_accepted),
      WITH_CALL(wrong_counts_types_and_shapes_are_refused),
      WITH_CALL(unusable_memory_is_refused),
      WITH_CALL(a_profile_has_each_call),
      WITH_CALL(null_pointers_are_refused),
      WITH_CALL(an_entry_returns_the_outputs_that_it_is_not_given),
      WITH_CALL(an_entry_refuses_wrong_arguments),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
