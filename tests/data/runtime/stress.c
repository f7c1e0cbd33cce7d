// stress RELAY.so TWICE.so: eight threads call one model 10,000 times each, while the function that
// it calls is replaced under them; and then they load and unload it 1,000 times. It prints nothing
// unless something is wrong, and is meant to be built with a sanitizer.
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

#include "tenon/runtime.h"

enum { THREADS = 8, CALLS = 10000, LOADS = 1000, WORKERS = 3, LONGEST = 24 };

static const char *relay_path, *twice_path;
static TenonModel *shared_model;
static TenonFunction *shared_function, *twice;

#define CHECK(condition)                                                                           \
  do {                                                                                             \
    if (condition) break;                                                                          \
    fprintf(stderr, "line %d: %s\n%s\n", __LINE__, #condition, tenon_last_error());                \
    _Exit(1);                                                                                      \
  } while (0)

// Its context lies on the heap, so a call that outlived the finaliser would be seen.
static int forward(void *self, const TenonValue *arguments, int32_t count, TenonValue *result) {
  return tenon_function_call(*(TenonFunction **)self, arguments, count, result);
}

static void replace_twice(void) {
  TenonFunction *function, **self = malloc(sizeof *self);
  *self = twice;
  CHECK(!tenon_function_create(forward, self, free, &function));
  CHECK(!tenon_registry_add("twice", function, true));
  tenon_release(function);
}

// Each round has a size and values of its own, and goes through the model or through the function.
static void call(TenonModel *model, TenonFunction *function, int round) {
  float x[LONGEST], y[LONGEST];
  int64_t count = 1 + round % LONGEST;
  for (int i = 0; i < count; i++) x[i] = (float)(round + i);
  DLTensor input = {x, {kDLCPU, 0}, 1, {kDLFloat, 32, 1}, &count, NULL, 0}, output = input;
  output.data = y;
  TenonValue argument = {TENON_TYPE_DLTENSOR, .as.dltensor = &input}, result = {0};
  if (round % 2) {
    CHECK(!tenon_model_run(model, &input, 1, &output, 1));
  } else {
    CHECK(!tenon_function_call(function, &argument, 1, &result));
    CHECK(!tenon_tensor_copy(tenon_value_tensor(&result), &output, NULL));
    tenon_value_release(&result);
  }
  for (int i = 0; i < count; i++) CHECK(y[i] == 2 * x[i] + 3);
  input.dtype.bits = 64;
  if (round % 25 == 0) CHECK(tenon_model_run(model, &input, 1, &output, 1) == TENON_ERROR_INVALID);
}

static void *call_shared(void *first) {
  for (int i = 0; i < CALLS; i++) {
    call(shared_model, shared_function, *(int *)first + i);
    if (i % 100 == 0) replace_twice();
  }
  return NULL;
}

static void *load_and_unload(void *first) {
  for (int i = 0; i < LOADS / THREADS; i++) {
    TenonModule *relay, *imported;
    TenonModel *model;
    TenonFunction *function;
    CHECK(!tenon_module_load(relay_path, WORKERS, &relay));
    CHECK(!tenon_module_load(twice_path, WORKERS, &imported));
    CHECK(!tenon_module_import(relay, imported) && !tenon_module_model(relay, NULL, &model) &&
          !tenon_module_function(relay, NULL, &function));
    tenon_release(imported);
    tenon_release(relay);
    call(model, function, *(int *)first + i);
    tenon_release(function);
    tenon_model_close(model);
  }
  return NULL;
}

static void on_all_threads(void *(*work)(void *)) {
  pthread_t threads[THREADS];
  int first[THREADS];
  for (int i = 0; i < THREADS; i++) {
    first[i] = i * (CALLS + 1);
    CHECK(!pthread_create(&threads[i], NULL, work, &first[i]));
  }
  for (int i = 0; i < THREADS; i++) pthread_join(threads[i], NULL);
}

int main(int count, char **words) {
  CHECK(count == 3);
  relay_path = words[1], twice_path = words[2];
  TenonModule *relay, *provider;
  CHECK(!tenon_module_load(relay_path, WORKERS, &relay));
  CHECK(!tenon_module_load(twice_path, WORKERS, &provider));
  CHECK(!tenon_module_model(relay, NULL, &shared_model) &&
        !tenon_module_function(relay, NULL, &shared_function) &&
        !tenon_module_function(provider, NULL, &twice));
  tenon_release(relay);
  tenon_release(provider);
  replace_twice();
  on_all_threads(call_shared);
  CHECK(!tenon_registry_remove("twice"));
  tenon_model_close(shared_model);
  tenon_release(shared_function);
  tenon_release(twice);
  shared_model = NULL, shared_function = twice = NULL; // or a leak of them would stay reachable

  on_all_threads(load_and_unload);
  return 0;
}
