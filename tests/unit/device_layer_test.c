// An artifact's device layer, on a device that is as late as it may be: staging, streams, replay,
// the fault record, and failures.
#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cmocka.h>

#include "support/lazy_device.h"

// The artifact: y = 3 x + 1, through the workspace. CHECKED refuses a negative x, and ON_HOST
// launches nothing.

enum { PLAIN, CHECKED, ON_HOST, ENTRIES, ROOM = 64 };

static void scale(void *const *pointers, const int64_t *scalars) {
  const int32_t *x = pointers[0], *factor = pointers[1];
  int64_t *fault = pointers[3];
  for (int64_t i = 0; i < scalars[0]; i++) {
    if (fault && x[i] < 0 && !*fault) memcpy(fault, (int64_t[]){1, 5, 6, x[i]}, 4 * sizeof *fault);
    ((int32_t *)pointers[2])[i] = x[i] * *factor;
  }
}

static void increment(void *const *pointers, const int64_t *scalars) {
  for (int64_t i = 0; i < scalars[0]; i++)
    ((int32_t *)pointers[1])[i] = ((int32_t *)pointers[0])[i] + 1;
}

static int32_t measure(TenonContext *context, const int64_t *sizes, int64_t *extents,
                       int64_t *workspace_bytes) {
  (void)context;
  extents[0] = sizes[0];
  workspace_bytes[1] = 4 * sizes[0];
  return 0;
}

static int32_t run_on_device(TenonContext *context, const int64_t *sizes, const void *const *inputs,
                             void **outputs, int64_t *extents) {
  (void)extents;
  const TenonDeviceCall *call = context->device;
  const TenonAddress *x = inputs[0], *y = outputs[0];
  const TenonAddress addresses[2][4] = {{*x, call->weights, call->workspace, call->fault},
                                        {call->workspace, *y}};
  for (int32_t i = 0; i < 2; i++) {
    int32_t count = i ? 2 : 3 + (call->fault.buffer != NULL);
    tenon_observe(context, i, 0);
    tenon_device_launch(
        context, &(TenonLaunch){i, {sizes[0], 1, 1}, {2, 1, 1}, 0, count, 1, addresses[i], sizes});
    tenon_observe(context, i, 1);
  }
  return 0;
}

static int32_t run_on_host(TenonContext *context, const int64_t *sizes, const void *const *inputs,
                           void **outputs, int64_t *extents) {
  (void)extents;
  scale((void *[]){(void *)inputs[0], (void *)context->weights, outputs[0], NULL}, sizes);
  increment((void *[]){outputs[0], outputs[0]}, sizes);
  return 0;
}

static int32_t explain(TenonContext *context, const int64_t *sizes, int64_t call, int64_t check,
                       int64_t value) {
  return tenon_fail(context, "call {}, check {}: {} among {}",
                    (int64_t[]){call, check, value, sizes[0]});
}

static const int32_t factor = 3;
static LazyFunction *const functions[] = {scale, increment};
static const TenonProgram program = {.image = functions, .function_count = 2};
static const TenonSymbol symbol = {"n", 0, INT64_MAX};
static const TenonDimension shape = {-1, 0, "n"};
static const TenonPort ports[] = {{"x", {0, 32, 1}, 1, &shape, 0, NULL},
                                  {"y", {0, 32, 1}, 1, &shape, 0, NULL},
                                  {"x", {0, 32, 1}, 1, &shape, 1, NULL},
                                  {"y", {0, 32, 1}, 1, &shape, 1, NULL}};

#define ENTRY(port, ...)                                                                           \
  { "main", 1, 1, 1, 2, &symbol, &ports[port], &ports[(port) + 1], .measure = measure, __VA_ARGS__ }
static const TenonEntry entries[ENTRIES] = {
    ENTRY(2, .run = run_on_device, .program = &program, .is_replayable = true),
    ENTRY(2, .run = run_on_device, .program = &program, .is_replayable = true, .explain = explain),
    ENTRY(0, .run = run_on_host)};

static const TenonArtifact artifact = {.cpu_features = "",
                                       .entry_count = ENTRIES,
                                       .entries = entries,
                                       .weights = (const unsigned char *)&factor,
                                       .weight_bytes = sizeof factor,
                                       .device = &lazy_table};

// Calling it.

static TenonInstance *instance;
static void *buffer; // on the device, of ROOM elements

static int open_instance(void **state) {
  (void)state;
  lazy = (LazyDevice){.largest_buffer = 4096};
  buffer = lazy_table.allocate(&lazy, sizeof(int32_t[ROOM]));
  for (int32_t i = 0; i < ROOM; i++) ((int32_t *)lazy_memory(buffer))[i] = i;
  return !(instance = tenon_host.open(&artifact, 1, NULL, NULL, NULL));
}

static int close_without_leaks(void **state) {
  (void)state;
  tenon_host.close(instance);
  lazy_table.free(&lazy, buffer);
  return lazy.buffers || lazy.streams || lazy.programs || lazy.recordings || lazy.openings;
}

static TenonTensorView on_host(int32_t *data) {
  return (TenonTensorView){data, TENON_DLPACK_CPU, .rank = 1, .type = {0, 32, 1}};
}

static TenonTensorView on_device(int element) {
  return (TenonTensorView){buffer, lazy_table.type, .rank = 1, .type = {0, 32, 1},
                           .byte_offset = sizeof(int32_t) * (size_t)element};
}

static int32_t *element_at(int element) { return (int32_t *)lazy_memory(buffer) + element; }

static int call_as(TenonCaller caller, int64_t count, TenonTensorView x, TenonTensorView y) {
  caller.instance = instance;
  x.shape = y.shape = &count;
  TenonArgument result, arguments[] = {{TENON_VALUE_TENSOR, .as.pointer = &x},
                                       {TENON_VALUE_TENSOR, .as.pointer = &y}};
  return tenon_host.packed(&caller, arguments, 2, &result);
}

static int call(int32_t entry, int64_t count, TenonTensorView x, TenonTensorView y) {
  return call_as((TenonCaller){.entry = entry}, count, x, y);
}

static int call_on(void *stream, int32_t entry, int x, int y) {
  TenonCaller caller = {.entry = entry, .loan = &(TenonLoan){.stream = stream}};
  return call_as(caller, 4, on_device(x), on_device(y));
}

static void assert_works(int32_t entry, int64_t count, int32_t value) {
  int32_t x[ROOM], y[ROOM] = {0};
  for (int i = 0; i < ROOM; i++) x[i] = value + i;
  assert_int_equal(call(entry, count, on_host(x), on_host(y)), 0);
  for (int i = 0; i < ROOM; i++) assert_int_equal(y[i], i < count ? 3 * x[i] + 1 : 0);
}

static void assert_refused(int status, const char *message) {
  assert_int_equal(status, 1);
  assert_string_equal(tenon_host.error(), message);
}

// The tests.

static void every_tensor_may_lie_anywhere(void **state) {
  (void)state;
  enum { HOST, ALIGNED, MISALIGNED, PLACES };
  for (int number = 0; number < ENTRIES * PLACES * PLACES; number++) {
    int from = number % PLACES, to = number / PLACES % PLACES;
    int32_t x[4] = {8, 9, 10, 11}, y[4] = {0};
    int32_t *result = to == HOST ? y : memset(element_at(31 + to), 0, sizeof y);
    TenonTensorView input = from == HOST ? on_host(x) : on_device(7 + from);
    TenonTensorView output = to == HOST ? on_host(y) : on_device(31 + to);
    assert_int_equal(call(number / PLACES / PLACES, 4, input, output), 0);
    for (int i = 0; i < 4; i++) assert_int_equal(result[i], 3 * (8 + (from == MISALIGNED) + i) + 1);
  }
}

static void tensors_on_the_device_are_not_copied(void **state) {
  (void)state;
  for (int i = 0; i < 3; i++) assert_int_equal(call(PLAIN, 4, on_device(0), on_device(4)), 0);
  assert_memory_equal(lazy.copies, ((int[]){[TENON_TO_DEVICE] = 1, 0, 0}), sizeof lazy.copies);
  assert_int_equal(lazy.allocations, 3); // the test's, the weights and one workspace
  assert_int_equal(lazy.streams, 1);
}

static void a_call_comes_after_the_default_stream(void **state) {
  (void)state;
  lazy_table.copy(&lazy, NULL, TENON_WITHIN_DEVICE, (TenonAddress){buffer, 0},
                  (TenonAddress){buffer, 40}, 4);
  assert_int_equal(call(PLAIN, 1, on_device(0), on_device(4)), 0);
  assert_int_equal(*element_at(4), 31);
}

static void a_repeated_call_is_replayed_on_new_data(void **state) {
  (void)state;
  for (int32_t value = 0; value < 5; value++) assert_works(CHECKED, 7, value);
  assert_int_equal(lazy.launches, 4); // one call as it is, and one to record
  assert_int_equal(lazy.replays, 4);
}

static void a_recording_serves_only_its_own_sizes_and_addresses(void **state) {
  (void)state;
  unsigned seed = 1;
  for (int i = 0; i < 2000; i++) {
    int count = rand_r(&seed) % (2 + i / 300), x = 8 * (rand_r(&seed) % 2);
    int y = 32 + 8 * (rand_r(&seed) % 2), entry = rand_r(&seed) % 2;
    if (i % 100 == 99) assert_works(entry, 8 + i / 100, i); // which moves the workspace
    memset(element_at(32), 0, sizeof(int32_t[16]));
    assert_int_equal(call(entry, count, on_device(x), on_device(y)), 0);
    for (int at = 32; at < 48; at++)
      assert_int_equal(*element_at(at), at >= y && at < y + count ? 3 * (x + at - y) + 1 : 0);
  }
  assert_true(lazy.replays > 500);
  assert_in_range(lazy.recordings, 1, 16);
}

static void a_driver_that_cannot_record_is_asked_once(void **state) {
  (void)state;
  lazy.refuses_to_record = true;
  for (int32_t value = 0; value < 4; value++) assert_works(PLAIN, 3, value);
  assert_int_equal(lazy.launches, 2 * (4 + 1));
}

static void a_spoiled_recording_fails_no_call(void **state) {
  (void)state;
  lazy.spoils_recordings = true;
  for (int32_t value = 0; value < 4; value++) assert_works(CHECKED, 3, value);
  assert_int_equal(lazy.replays, 0);
}

static void the_stream_of_each_thread_is_waited_for(void **state) {
  (void)state;
  assert_int_equal(call_on((void *)2, PLAIN, 0, 4), 0);
  assert_int_equal(*element_at(6), 7);
}

static void a_lent_stream_is_not_waited_for(void **state) {
  (void)state;
  void *stream = lazy_table.create_stream(&lazy);
  for (int i = 0; i < 3; i++) assert_int_equal(call_on(stream, PLAIN, 4 * i, 4 * i + 4), 0);
  assert_int_equal(*element_at(13), 13);
  assert_int_equal(lazy.buffers, 3);
  assert_works(PLAIN, 4, 100);
  assert_int_equal(lazy.buffers, 5); // a workspace and staging of its own
  lazy_table.synchronise(&lazy, stream);
  assert_int_equal(*element_at(13), 40);

  assert_int_equal(call_on(stream, CHECKED, 0, 20), 0); // whose record must be read
  assert_int_equal(*element_at(21), 4);
  lazy_table.destroy_stream(&lazy, stream);
}

static void streams_that_never_come_back_hold_bounded_memory(void **state) {
  (void)state;
  void *streams[20];
  for (int i = 0; i < 20; i++)
    assert_int_equal(call_on(streams[i] = lazy_table.create_stream(&lazy), PLAIN, 0, 4), 0);
  assert_int_equal(lazy.buffers, 2 + 8 + 1);
  for (int i = 0; i < 20; i++) {
    lazy_table.synchronise(&lazy, streams[i]);
    lazy_table.destroy_stream(&lazy, streams[i]);
  }
}

static void a_fault_fails_only_its_own_call(void **state) {
  (void)state;
  int32_t x[] = {1, -7, -8}, y[3];
  for (int i = 0; i < 3; i++) {
    assert_refused(call(CHECKED, 3, on_host(x), on_host(y)), "call 5, check 6: -7 among 3");
    assert_works(CHECKED, 3, i);
  }
}

static void the_instance_outlives_what_the_driver_refuses(void **state) {
  (void)state;
  static int32_t x[2000], y[2000];
  assert_works(PLAIN, 5, 0);
  assert_refused(call(PLAIN, 2000, on_host(x), on_host(y)),
                 "no room for the workspace; use smaller inputs: the device is full");
  assert_int_equal(tenon_error_kind(), TENON_FAILURE_UNSUPPORTED);
  assert_refused(call(PLAIN, 1000, on_host(x), on_host(y)),
                 "no room for the inputs and outputs; use smaller inputs: the device is full");
  lazy.refuses_launches = true;
  for (int i = 0; i < 3; i++) assert_refused(call(CHECKED, 5, on_host(x), on_host(y)), "no launch");
  lazy.refuses_launches = false;
  assert_works(CHECKED, 5, 1);
}

static void tensors_on_the_device_are_checked(void **state) {
  (void)state;
  TenonTensorView x = on_device(0), y = on_device(3);
  assert_refused(call(PLAIN, 4, x, y), "output 'y' overlaps input 'x'; give it its own memory");
  y.device_id = 1;
  assert_refused(call(PLAIN, 3, x, y),
                 "output 'y' is on lazy:1, and the model on lazy:0; copy it there or to the CPU");
  x.data = NULL;
  assert_refused(call(PLAIN, 3, x, on_device(4)), "the data of input 'x' is NULL");
}

static void note_progress(void *seen, int32_t number, int64_t tasks) {
  if (tasks) ((int64_t *)seen)[number] = 100 * tasks + *element_at(5);
}

static void an_observer_hears_of_finished_kernels(void **state) {
  (void)state;
  for (int i = 0; i < 3; i++) {
    int64_t seen[2] = {0};
    *element_at(5) = 0;
    TenonCaller caller = {.observe = note_progress, .observer = seen};
    assert_int_equal(call_as(caller, 4, on_device(0), on_device(4)), 0);
    assert_memory_equal(seen, ((int64_t[]){800, 804}), sizeof seen);
  }
}

static void opening_may_fail(void **state) {
  (void)state;
  assert_null(tenon_host.open(&artifact, 1, NULL, NULL, &(TenonPlacement){.id = 2}));
  assert_string_equal(tenon_host.error(), "there is no device lazy:2; the last is lazy:1");
  lazy.largest_buffer = 0;
  assert_null(tenon_host.open(&artifact, 1, NULL, NULL, NULL));
  assert_string_equal(tenon_host.error(), "cannot upload the weights: the device is full");
}

static void a_forked_child_leaves_the_driver_alone(void **state) {
  (void)state;
  assert_works(PLAIN, 4, 0);
  pid_t child = fork();
  if (!child) {
    bool cannot_run =
        call(PLAIN, 4, on_device(0), on_device(4)) && strstr(tenon_host.error(), "fork");
    bool cannot_open = !tenon_host.open(&artifact, 1, NULL, NULL, NULL);
    tenon_host.close(instance);
    _exit(!(cannot_run && cannot_open && lazy.launches == 2 && lazy.openings == 1));
  }
  int status;
  assert_int_equal(waitpid(child, &status, 0), child);
  assert_int_equal(status, 0);
}

#define OPENED(test) cmocka_unit_test_setup_teardown(test, open_instance, close_without_leaks)

int main(void) {
  const struct CMUnitTest tests[] = {
      OPENED(every_tensor_may_lie_anywhere),
      OPENED(tensors_on_the_device_are_not_copied),
      OPENED(a_call_comes_after_the_default_stream),
      OPENED(a_repeated_call_is_replayed_on_new_data),
      OPENED(a_recording_serves_only_its_own_sizes_and_addresses),
      OPENED(a_driver_that_cannot_record_is_asked_once),
      OPENED(a_spoiled_recording_fails_no_call),
      OPENED(the_stream_of_each_thread_is_waited_for),
      OPENED(a_lent_stream_is_not_waited_for),
      OPENED(streams_that_never_come_back_hold_bounded_memory),
      OPENED(a_fault_fails_only_its_own_call),
      OPENED(the_instance_outlives_what_the_driver_refuses),
      OPENED(tensors_on_the_device_are_checked),
      OPENED(an_observer_hears_of_finished_kernels),
      OPENED(opening_may_fail),
      OPENED(a_forked_child_leaves_the_driver_alone),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
