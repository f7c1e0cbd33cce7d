// Runs any compiled model on zeros, knowing nothing about it but its path.
//
//   cc examples/runtime/main.c -I include -L build -ltenon_runtime -Wl,-rpath,build -o describe
//   tenon compile examples/digits/digits.onnx -o digits.so
//   ./describe digits.so
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "tenon/runtime.h"

static void check(TenonStatus status) {
  if (status == TENON_OK) return;
  fprintf(stderr, "%s\n", tenon_last_error());
  exit(1);
}

static void print_tensor(const char *role, const char *name, const TenonValue *value) {
  const DLTensor *tensor = tenon_value_tensor(value);
  printf("  %s %s: %s[", role, name, tenon_dtype_name(tensor->dtype));
  for (int axis = 0; axis < tensor->ndim; axis++)
    printf("%s%" PRId64, axis ? ", " : "", tensor->shape[axis]);
  puts("]");
}

// A symbolic dimension gets its least size, but at least 1.
static int64_t choose_extent(const TenonSignature *signature, const char *symbol) {
  for (int i = 0; i < signature->symbol_count; i++)
    if (!strcmp(signature->symbols[i].name, symbol) && signature->symbols[i].min > 1)
      return signature->symbols[i].min;
  return 1;
}

static TenonValue make_zeros(const TenonSignature *signature, const TenonTensorInfo *input) {
  int64_t shape[TENON_MAX_RANK];
  for (int axis = 0; axis < input->rank; axis++) {
    const char *symbol = input->dimension_names[axis];
    shape[axis] = symbol ? choose_extent(signature, symbol) : input->shape[axis];
  }
  TenonValue value = {.code = TENON_TYPE_TENSOR};
  DLDevice cpu = {kDLCPU, 0};
  check(tenon_tensor_create(shape, input->rank, input->dtype, cpu, &value.as.tensor));
  const DLTensor *view = tenon_tensor_view(value.as.tensor);
  memset(view->data, 0, tenon_tensor_bytes(view));
  return value;
}

static void run_entry(TenonModule *module, const char *name) {
  TenonModel *model;
  TenonFunction *function;
  check(tenon_module_model(module, name, &model));
  check(tenon_module_function(module, name, &function));
  const TenonSignature *signature = tenon_model_signature(model);
  printf("%s\n", name);

  TenonValue inputs[signature->input_count + 1], result;
  for (int i = 0; i < signature->input_count; i++) {
    inputs[i] = make_zeros(signature, &signature->inputs[i]);
    print_tensor("input", signature->inputs[i].name, &inputs[i]);
  }
  // Given only the inputs, an entry returns its output, or an array of them.
  check(tenon_function_call(function, inputs, signature->input_count, &result));
  const TenonValue *outputs =
      result.code == TENON_TYPE_ARRAY ? tenon_array_items(result.as.array) : &result;
  for (int i = 0; i < signature->output_count; i++)
    print_tensor("output", signature->outputs[i].name, &outputs[i]);

  tenon_value_release(&result);
  for (int i = 0; i < signature->input_count; i++) tenon_value_release(&inputs[i]);
  tenon_release(function);
  tenon_model_close(model);
}

int main(int count, char **words) {
  if (count != 2) {
    fprintf(stderr, "usage: %s MODEL.so\n", words[0]);
    return 2;
  }
  TenonModule *module;
  check(tenon_module_load(words[1], 0, &module));
  for (int i = 0; i < tenon_module_entry_count(module); i++)
    run_entry(module, tenon_module_entry_name(module, i));
  tenon_release(module);
  return 0;
}
