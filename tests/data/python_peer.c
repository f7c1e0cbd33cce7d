// The C side of tests/python/test_packed_functions.py: functions that call Python's, and fail.
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

#include "tenon/runtime.h"

#define PACKED(name)                                                                               \
  static int name(void *self, const TenonValue *arguments, int32_t count, TenonValue *result)

static TenonValue integer(int64_t n) { return (TenonValue){TENON_TYPE_INT, .as.integer = n}; }
static TenonValue text(const char *s) { return (TenonValue){TENON_TYPE_STRING, .as.string = s}; }

static int pair(TenonValue first, TenonValue second, TenonValue *result) {
  result->code = TENON_TYPE_ARRAY;
  return tenon_array_create((TenonValue[]){first, second}, 2, &result->as.array);
}

// The type code and the bits that C sees.
PACKED(look) { return pair(integer(arguments[0].code), integer(arguments[0].as.integer), result); }

// The reverse.
PACKED(forge) {
  *result = (TenonValue){(int32_t)arguments[0].as.integer, .as = arguments[1].as};
  return 0;
}

PACKED(fail) {
  return tenon_set_error(arguments[0].as.integer, "%s", tenon_value_string(&arguments[1]));
}

PACKED(call) {
  return tenon_function_call(arguments[0].as.function, arguments + 1, count - 1, result);
}

PACKED(catch) {
  TenonStatus status = tenon_function_call(arguments[0].as.function, NULL, 0, NULL);
  return pair(integer(status), text(status ? tenon_last_error() : ""), result);
}

PACKED(replace_error) {
  tenon_function_call(arguments[0].as.function, NULL, 0, NULL);
  return tenon_set_error(TENON_ERROR_UNSUPPORTED, "plan B failed too");
}

static void *call_and_release(void *function) {
  intptr_t status = tenon_function_call(function, NULL, 0, NULL);
  tenon_release(function);
  return (void *)status;
}

// Calls a function on four threads that Python has never seen, and counts the failures.
PACKED(on_threads) {
  pthread_t threads[4];
  for (int i = 0; i < 4; i++) {
    tenon_retain(arguments[0].as.function);
    pthread_create(&threads[i], NULL, call_and_release, arguments[0].as.function);
  }
  *result = integer(0);
  for (int i = 0; i < 4; i++) {
    void *status;
    pthread_join(threads[i], &status);
    result->as.integer += status != NULL;
  }
  return 0;
}

static TenonStatus lend(TenonFunction *function, const int32_t *data, int64_t stride) {
  DLTensor tensor = {(void *)data, {kDLCPU, 0}, 1, {kDLInt, 32, 1}, (int64_t[]){2}, &stride, 0};
  return tenon_function_call(function, &(TenonValue){TENON_TYPE_DLTENSOR, .as.dltensor = &tensor},
                             1, NULL);
}

PACKED(lend_constant) {
  static const int32_t data[] = {1, 2};
  return lend(arguments[0].as.function, data, 1);
}

// Lends the first and last of three numbers, and returns the last two.
PACKED(lend_strided) {
  int32_t data[] = {1, 2, 3};
  TenonStatus status = lend(arguments[0].as.function, data, 2);
  return status ? (int)status : pair(integer(data[1]), integer(data[2]), result);
}

static TenonValue kept[2];

static void use_kept(void) {
  if (tenon_function_call(kept[0].as.function, NULL, 0, NULL)) puts(tenon_last_error());
  tenon_value_release(&kept[0]);
  tenon_value_release(&kept[1]);
}

// Keeps a function and a tensor until Python has gone.
PACKED(keep) {
  atexit(use_kept);
  return tenon_value_copy(&arguments[0], &kept[0]) || tenon_value_copy(&arguments[1], &kept[1]);
}

static void add(const char *name, TenonPacked *packed) {
  TenonFunction *function;
  if (tenon_function_create(packed, NULL, NULL, &function) ||
      tenon_registry_add(name, function, false))
    abort();
  tenon_release(function);
}

__attribute__((constructor)) static void add_all(void) {
  add("peer.look", look);
  add("peer.forge", forge);
  add("peer.fail", fail);
  add("peer.call", call);
  add("peer.catch", catch);
  add("peer.replace_error", replace_error);
  add("peer.on_threads", on_threads);
  add("peer.lend_constant", lend_constant);
  add("peer.lend_strided", lend_strided);
  add("peer.keep", keep);
}
