// The functions of an artifact's header and its packed function, on the handmade artifact.
#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

#include "runtime/embed/host.h"

#define scores_host tenon_host
#include "../data/handmade_artifact.c" // NOLINT(bugprone-suspicious-include)

static int open_scores(void **state) { return !(*state = scores_open(3)); }

static int close_scores(void **state) {
  scores_close(*state);
  return 0;
}

static void shapes_follow_the_sizes(void **state) {
  int64_t y[2], positive[1];
  assert_int_equal(scores_output_shapes(*state, 7, y, positive), 0);
  assert_memory_equal(y, ((int64_t[]){7, 4}), sizeof y);
  assert_int_equal(positive[0], -1);
  assert_int_equal(scores_output_shapes(*state, 7, NULL, NULL), 0);
  assert_int_equal(scores_output_shapes(*state, 0, y, NULL), 1);
  assert_string_equal(scores_error(), "batch is 0, but the model was compiled for 1 to 100000");
}

static bool scores_are_right(scores_instance *instance, int64_t batch, float offset) {
  float *x = calloc(batch * 4, sizeof *x), *y = malloc(batch * 4 * sizeof *y), *positive = NULL;
  int64_t *rows = calloc(batch, sizeof *rows), shape[1], kept = 0;
  for (int64_t i = 0; i < batch * 4; i++) x[i] = offset, rows[i / 4] = i / 4 % 3;
  bool right = !scores_run(instance, batch, x, rows, y, &positive, shape);
  for (int64_t i = 0; right && i < batch * 4; i++) {
    right = y[i] == 2 * (offset + (float)(i % 12));
    if (y[i] > 0) right &= positive[kept++] == y[i];
  }
  right = right && shape[0] == kept;
  scores_free(positive);
  free(x), free(y), free(rows);
  return right;
}

static void the_workspace_grows_and_is_reused(void **state) {
  const int64_t batches[] = {1, 5, 100000, 2, 30000};
  for (int i = 0; i < 5; i++) assert_true(scores_are_right(*state, batches[i], -3));
}

typedef struct {
  scores_instance *instance;
  int number;
  bool right;
} Caller;

static void *call_and_fail(void *argument) {
  Caller *caller = argument;
  for (int i = 0; i < 100; i++) {
    caller->right &= scores_are_right(caller->instance, 1 + i * 37, (float)-caller->number);
    scores_output_shapes(caller->instance, -caller->number, NULL, NULL);
    caller->right &= strtol(scores_error() + strlen("batch is"), NULL, 10) == -caller->number;
  }
  return NULL;
}

static void concurrent_callers_have_their_own_results_and_errors(void **state) {
  pthread_t threads[4];
  Caller callers[4];
  for (int i = 0; i < 4; i++) {
    callers[i] = (Caller){*state, i, true};
    pthread_create(&threads[i], NULL, call_and_fail, &callers[i]);
  }
  for (int i = 0; i < 4; i++) pthread_join(threads[i], NULL);
  for (int i = 0; i < 4; i++) assert_true(callers[i].right);
}

static void a_failed_check_is_an_error_of_that_call_only(void **state) {
  float x[12] = {0}, y[12], *positive;
  int64_t shape[1];
  assert_int_equal(scores_run(*state, 3, x, (int64_t[]){40000, 1, 40000}, y, &positive, shape), 1);
  assert_string_equal(scores_error(), "node 'pick': index 40000 is not in {0, 1, 2}");
  assert_true(scores_are_right(*state, 3, 0));
}

static void null_pointers_are_errors(void **state) {
  float x[4] = {0}, y[4], *positive;
  int64_t rows[1] = {0}, shape[1];
  assert_int_equal(scores_run(*state, 1, x, NULL, y, &positive, shape), 1);
  assert_string_equal(scores_error(), "the data of input 'rows' is NULL");
  assert_int_equal(scores_run(*state, 1, x, rows, NULL, &positive, shape), 1);
  assert_string_equal(scores_error(), "the data of output 'y' is NULL");
  assert_int_equal(scores_run(*state, 1, x, rows, y, NULL, shape), 1);
  assert_non_null(strstr(scores_error(), "'positive' is sized by data"));
  assert_int_equal(scores_run(NULL, 1, x, rows, y, &positive, shape), 1);
  assert_non_null(strstr(scores_error(), "instance is NULL"));
}

static void an_output_may_touch_an_input_but_not_overlap_it(void **state) {
  float room[12] = {0}, *x = room + 4, *positive;
  int64_t rows[1] = {0}, shape[1];
  for (int start = 0; start <= 8; start++) {
    bool overlaps = start % 8;
    assert_int_equal(scores_run(*state, 1, x, rows, room + start, &positive, shape), overlaps);
    if (overlaps)
      assert_non_null(strstr(scores_error(), "output 'y' overlaps input 'x'"));
    else
      scores_free(positive);
  }
}

static void the_packed_function_takes_only_tensors(void **state) {
  TenonCaller caller = {.instance = *state};
  TenonArgument arguments[3] = {{.code = 1, .as.integer = 5}}, result;
  assert_int_equal(tenon_host.packed(&caller, arguments, 2, &result), 1);
  assert_non_null(strstr(scores_error(), "takes 3 tensors"));
  assert_int_equal(tenon_host.packed(&caller, arguments, 3, &result), 1);
  assert_string_equal(scores_error(), "argument 0 is not a tensor (its type code is 1)");
}

static void missing_cpu_features_are_listed(void **state) {
  (void)state;
  TenonArtifact demanding = artifact;
#ifdef __x86_64__
  demanding.cpu_features = "sse2 neon sse dotprod";
  const char *expected = "lacks neon, dotprod,";
#else
  demanding.cpu_features = "avx2 neon fma";
  const char *expected = "lacks avx2, fma,";
#endif
  assert_null(tenon_host.open(&demanding, 1, NULL, NULL, NULL));
  assert_non_null(strstr(scores_error(), expected));
}

static void messages_are_filled_in_and_cut_to_fit(void **state) {
  (void)state;
  const char *whole = "-9223372036854775808 {0} 42}";
  for (size_t capacity = 1; capacity < 40; capacity++) {
    TenonContext context = {.error = malloc(capacity), .error_capacity = capacity};
    assert_int_equal(tenon_fail(&context, "{} {{{}}} {}}}", (int64_t[]){INT64_MIN, 0, 42}), 1);
    size_t length = capacity - 1 < strlen(whole) ? capacity - 1 : strlen(whole);
    assert_int_equal(strlen(context.error), length);
    assert_memory_equal(context.error, whole, length);
    free(context.error);
  }
}

#define WITH_SCORES(test) cmocka_unit_test_setup_teardown(test, open_scores, close_scores)

int main(void) {
  const struct CMUnitTest tests[] = {
      WITH_SCORES(shapes_follow_the_sizes),
      WITH_SCORES(the_workspace_grows_and_is_reused),
      WITH_SCORES(concurrent_callers_have_their_own_results_and_errors),
      WITH_SCORES(a_failed_check_is_an_error_of_that_call_only),
      WITH_SCORES(null_pointers_are_errors),
      WITH_SCORES(an_output_may_touch_an_input_but_not_overlap_it),
      WITH_SCORES(the_packed_function_takes_only_tensors),
      cmocka_unit_test(missing_cpu_features_are_listed),
      cmocka_unit_test(messages_are_filled_in_and_cut_to_fit),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
