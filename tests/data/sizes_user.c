// Calls a model whose memory and outputs are sized by data, while each allocation fails in turn.
// It prints what is wrong; the sanitizers find what leaks. The model is test_sizes_from_data.py's.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "model.h"

static int allocations, failing = -1;

int counted_memalign(void **block, size_t alignment, size_t size);

int counted_memalign(void **block, size_t alignment, size_t size) {
  return allocations++ == failing ? 1 : posix_memalign(block, alignment, size);
}

static int run(model_instance *instance, int64_t rows) {
  const int64_t shape[] = {rows, 200};
  const float x = 2;
  float *y = NULL, twice = 0;
  int64_t *places = NULL, y_shape[2], places_shape[2];
  allocations = 0;
  if (model_run(instance, shape, &x, &y, y_shape, &places, places_shape, &twice)) {
    if (!strstr(model_error(), "out of memory") || y || places) puts(model_error());
    return 1;
  }
  float error = y[rows * rows - 1] * (float)(rows * rows) - 200;
  if (y_shape[0] != rows || y_shape[1] != rows || error * error > 1e-3F) puts("y is wrong");
  if (places_shape[0] != 1 || places_shape[1] != 1 || places[0] || twice != 4) puts("wrong");
  model_free(y);
  model_free(places);
  return 0;
}

int main(void) {
  for (int failed = 1; failed;) {
    failing++;
    model_instance *instance = model_open(1);
    failed = !instance || run(instance, 100);
    model_close(instance);
  }
  if (failing < 3) puts("too few allocations have failed");
  failing = -1;

  model_instance *instance = model_open(1);
  int64_t y_shape[2], places_shape[2], twice_shape[1];
  if (model_output_shapes(instance, y_shape, places_shape, twice_shape) || y_shape[0] != -1 ||
      places_shape[0] != 1 || places_shape[1] != -1 || twice_shape[0] != 1)
    puts("the shapes are wrong");
  int failed = run(instance, 100), first = allocations;
  if (failed || run(instance, 90) || allocations >= first) puts("no block was kept");
  model_close(instance);
  return 0;
}
