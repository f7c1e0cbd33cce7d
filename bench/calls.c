// calls MODEL.so: prints what a call of a trivial model costs through tenon/runtime.h, in
// nanoseconds: the median of many short blocks, of each way in turn. The model maps float32[4] to
// float32[4].
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include "tenon/runtime.h"

enum { BLOCKS = 201, CALLS = 5000 };
enum { MODEL_RUN, FUNCTION_CALL, ALLOCATING_CALL, WAYS };

static void check(TenonStatus status) {
  if (status == TENON_OK) return;
  fprintf(stderr, "%s\n", tenon_last_error());
  exit(1);
}

static double nanoseconds(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return 1e9 * (double)now.tv_sec + (double)now.tv_nsec;
}

static double time_block(int way, TenonModel *model, TenonFunction *function) {
  float x[4] = {0}, y[4];
  DLTensor input = {x, {kDLCPU, 0}, 1, {kDLFloat, 32, 1}, &(int64_t){4}, NULL, 0}, output = input;
  output.data = y;
  TenonValue arguments[] = {{TENON_TYPE_DLTENSOR, .as.dltensor = &input},
                            {TENON_TYPE_DLTENSOR, .as.dltensor = &output}};
  double start = nanoseconds();
  for (int i = 0; i < CALLS; i++)
    check(way == MODEL_RUN
              ? tenon_model_run(model, &input, 1, &output, 1)
              : tenon_function_call(function, arguments, way == FUNCTION_CALL ? 2 : 1, NULL));
  return (nanoseconds() - start) / CALLS;
}

static int compare(const void *a, const void *b) {
  return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

int main(int count, char **words) {
  TenonModule *module;
  TenonModel *model;
  TenonFunction *function;
  check(tenon_module_load(count == 2 ? words[1] : NULL, 0, &module));
  check(tenon_module_model(module, NULL, &model));
  check(tenon_module_function(module, NULL, &function));
  double times[WAYS][BLOCKS];
  for (int block = 0; block < BLOCKS; block++)
    for (int way = 0; way < WAYS; way++) times[way][block] = time_block(way, model, function);
  for (int way = 0; way < WAYS; way++) {
    qsort(times[way], BLOCKS, sizeof **times, compare);
    printf("%.1f\n", times[way][BLOCKS / 2]);
  }
  tenon_release(function);
  tenon_model_close(model);
  tenon_release(module);
  return 0;
}
