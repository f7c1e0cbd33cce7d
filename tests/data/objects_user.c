// Calls the model of test_objects.py through its header. The model's sources are built with this
// file's allocator in place of posix_memalign, so that it can count, and can fail each in turn.
#include <assert.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "model.h"

size_t __sanitizer_get_current_allocated_bytes(void);

static long allocations, doomed;
static size_t total_bytes, peak_bytes;

int counted_memalign(void **block, size_t alignment, size_t bytes) {
  if (++allocations == doomed) return 1;
  int status = posix_memalign(block, alignment, bytes);
  size_t live = __sanitizer_get_current_allocated_bytes();
  if (live > peak_bytes) peak_bytes = live;
  total_bytes += bytes;
  return status;
}

static const float numbers[] = {1, 2, 3, 4, 5};
static const int64_t two = 2, three = 3;
static const model_tensor tensors[] = {{numbers, 1, &two}, {numbers + 2, 1, &three}};

typedef struct {
  model_sequence xs;
  const model_tensor *extra;
  int64_t appends, growths, position;
} Case;

static int run(Case c, model_sequence **ys, model_tensor **maybe, float *sum) {
  model_instance *instance = model_open(1);
  allocations = 0;
  total_bytes = peak_bytes = 0;
  int status =
      model_run(instance, &c.xs, c.extra, &c.appends, &c.growths, &c.position, ys, maybe, sum);
  model_close(instance);
  return status;
}

static int attempt(Case c) {
  model_sequence *ys = NULL;
  model_tensor *maybe = NULL;
  float sum;
  int status = run(c, &ys, &maybe, &sum);
  assert(!status || (!ys && !maybe));
  model_free(ys);
  model_free(maybe);
  return status;
}

static void check_results(Case c) {
  model_sequence *ys;
  model_tensor *maybe;
  float sum;
  assert(!run(c, &ys, &maybe, &sum));
  assert(ys->count == 2 + c.appends && ys->tensors[1].shape[0] == 3);
  assert(((const float *)ys->tensors[ys->count - 1].data)[2] == 5 + (float)c.appends);
  assert(c.extra ? maybe->rank == 1 && !memcmp(maybe->data, numbers, 2 * sizeof(float)) : !maybe);
  assert(sum == 3 * (float)(1 + c.growths));
  model_free(ys);
  model_free(maybe);
}

static void check_refusal(Case c, const char *words) {
  assert(attempt(c));
  if (!strstr(model_error(), words)) printf("'%s' lacks '%s'\n", model_error(), words);
}

int main(void) {
  const model_sequence xs = {2, tensors};
  check_results((Case){xs, tensors, 9, 4, 0});
  check_results((Case){xs, NULL, 0, 0, -2});

  check_refusal((Case){xs, tensors, 9, 4, 11}, "the position is 11; it must be from -11 to 10");
  check_refusal((Case){{0, NULL}, NULL, 1, 0, 0}, "the sequence is empty");
  check_refusal((Case){{-1, tensors}, NULL, 0, 0, 0}, "'xs': the count is -1");
  check_refusal((Case){{1, &(model_tensor){numbers, 0, NULL}}, NULL, 0, 0, 0}, "has 0 axes");
  check_refusal((Case){{1, &(model_tensor){NULL, 1, &two}}, NULL, 0, 0, 0}, "tensor 0 is NULL");
  for (doomed = 1; attempt((Case){xs, tensors, 9, 4, 0}); doomed++)
    assert(strstr(model_error(), "out of memory"));
  assert(doomed > 30);
  doomed = 0;

  // Appending is linear, and the old versions of what grows, 16 MB in all, do not pile up.
  assert(!attempt((Case){xs, NULL, 1000, 0, 0}));
  size_t for_a_thousand = total_bytes;
  assert(!attempt((Case){xs, NULL, 4000, 0, 0}) && total_bytes < 5 * for_a_thousand);
  assert(!attempt((Case){xs, NULL, 0, 2000, 0}) && peak_bytes < 1 << 20);
  return 0;
}
