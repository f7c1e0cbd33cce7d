// The thread pool, and how many threads it is given.
#include <sched.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cmocka.h>

#include "runtime/embed/host.h"

enum { WORKERS = 4, MOST_ITERATIONS = 3000 };

static TenonPool pool;

// The counters are plain, so that ThreadSanitizer reports a launch that fails to order them.
typedef struct {
  int visits[MOST_ITERATIONS];
  int64_t by_worker[WORKERS];
} Tally;

static void tally_task(void *data, int64_t begin, int64_t end, int32_t worker) {
  Tally *tally = data;
  for (int64_t i = begin; i < end; i++) tally->visits[i]++;
  tally->by_worker[worker] += end - begin;
}

// Makes one call of several launches. Returns whether each visited every iteration once.
static bool call_is_exact(int32_t wanted, int64_t count, int launches) {
  TenonThreads threads = tenon_pool_threads(&pool);
  TenonContext context = {.workers = threads.acquire(&pool, wanted),
                          .parallel_for = threads.parallel_for,
                          .threads = &pool};
  Tally tally = {0};
  for (int i = 0; i < launches; i++) tenon_launch(&context, tally_task, &tally, count);
  if (context.workers > 1) threads.release(&pool);
  bool exact = true;
  for (int i = 0; i < MOST_ITERATIONS; i++) exact &= tally.visits[i] == (i < count ? launches : 0);
  for (int i = context.workers; i < WORKERS; i++) exact &= !tally.by_worker[i];
  return exact;
}

static int stop_pool(void **state) {
  (void)state;
  tenon_pool_stop(&pool);
  return 0;
}

static void every_iteration_runs_once(void **state) {
  (void)state;
  for (int round = 0; round < 400; round++)
    assert_true(call_is_exact(round % WORKERS + 1, round < 40 ? round / 4 : round * 7, 20));
}

// Iterations that wait for each other finish only if every worker takes one.
static void meet_task(void *data, int64_t begin, int64_t end, int32_t worker) {
  atomic_int *arrived = data;
  (void)begin, (void)end;
  atomic_fetch_or(arrived, 1 << worker);
  while (atomic_load(arrived) != (1 << WORKERS) - 1) sched_yield();
}

static void meet(void) {
  TenonThreads threads = tenon_pool_threads(&pool);
  atomic_int arrived = 0;
  threads.acquire(&pool, WORKERS);
  threads.parallel_for(&pool, meet_task, &arrived, WORKERS);
  threads.release(&pool);
}

static void idle_workers_sleep_and_wake(void **state) {
  (void)state;
  for (int round = 0; round < 5; round++) {
    meet();
    for (int i = 1; i < WORKERS; i++)
      while (!atomic_load(&pool.workers[i].asleep)) usleep(100);
  }
  assert_int_equal(pool.started, WORKERS - 1);
}

// Whoever takes iteration 0 is stuck until most of the others are done, its own share included.
static void stall_task(void *data, int64_t begin, int64_t end, int32_t worker) {
  _Atomic int64_t *done = data;
  (void)worker;
  atomic_fetch_add(done, end - begin);
  while (begin == 0 && atomic_load(done) < 1000) sched_yield();
}

static void a_stalled_share_is_stolen(void **state) {
  (void)state;
  TenonThreads threads = tenon_pool_threads(&pool);
  _Atomic int64_t done = 0;
  assert_int_equal(threads.acquire(&pool, 2), 2);
  threads.parallel_for(&pool, stall_task, &done, 1000);
  threads.release(&pool);
  assert_int_equal(done, 1000);
}

static void threads_start_at_the_first_launch_and_end_at_stop(void **state) {
  (void)state;
  assert_true(call_is_exact(WORKERS, 1, 1));
  assert_int_equal(pool.started, 0);
  assert_true(call_is_exact(WORKERS, 2, 1));
  assert_int_equal(pool.started, WORKERS - 1);
  tenon_pool_stop(&pool);
  assert_int_equal(pool.started, 0);
  meet();
}

static void a_busy_pool_leaves_the_caller_alone(void **state) {
  (void)state;
  TenonThreads threads = tenon_pool_threads(&pool);
  assert_int_equal(threads.acquire(&pool, 3), 3);
  assert_int_equal(threads.acquire(&pool, 3), 1);
  threads.release(&pool);
  assert_int_equal(threads.acquire(&pool, 2), 2);
  threads.release(&pool);
}

static void *call_often(void *exact) {
  for (int i = 0; i < 200; i++) *(bool *)exact &= call_is_exact(WORKERS, 500 + i, 3);
  return NULL;
}

static void callers_can_compete(void **state) {
  (void)state;
  pthread_t callers[3];
  bool exact[3] = {true, true, true};
  for (int i = 0; i < 3; i++) pthread_create(&callers[i], NULL, call_often, &exact[i]);
  for (int i = 0; i < 3; i++) pthread_join(callers[i], NULL);
  assert_true(exact[0] && exact[1] && exact[2]);
}

// Defined only under ThreadSanitizer, where the child of a threaded process cannot start threads.
__attribute__((weak)) void __tsan_init(void);

static void a_forked_child_gets_threads_of_its_own(void **state) {
  (void)state;
  if (__tsan_init) skip();
  meet();
  TenonThreads threads = tenon_pool_threads(&pool);
  threads.acquire(&pool, WORKERS); // as if another thread were in a call
  pid_t child = fork();
  if (!child) {
    alarm(60);
    meet();
    tenon_pool_stop(&pool);
    _exit(0);
  }
  threads.release(&pool);
  int status = -1;
  waitpid(child, &status, 0);
  assert_int_equal(status, 0);
  meet();
}

static void the_environment_sets_the_default(void **state) {
  (void)state;
  setenv("TENON_NUM_THREADS", "7", 1);
  assert_int_equal(tenon_cpu_threads(0), 7);
  assert_int_equal(tenon_cpu_threads(3), 3);
  assert_int_equal(tenon_cpu_threads(100000), TENON_MAX_THREADS);
  setenv("TENON_NUM_THREADS", "2 or 3", 1);
  assert_int_equal(tenon_cpu_threads(0), 0);
  assert_non_null(strstr(tenon_error_get(), "TENON_NUM_THREADS is '2 or 3'"));
  unsetenv("TENON_NUM_THREADS");
  assert_int_equal(tenon_cpu_threads(-1), 0);
}

static void the_default_honours_affinity(void **state) {
  (void)state;
  cpu_set_t before, one;
  sched_getaffinity(0, sizeof before, &before);
  CPU_ZERO(&one);
  CPU_SET(sched_getcpu(), &one);
  sched_setaffinity(0, sizeof one, &one);
  int32_t threads = tenon_cpu_threads(0);
  sched_setaffinity(0, sizeof before, &before);
  assert_int_equal(threads, 1);
}

static int32_t quota_of(const char *membership) {
  char path[1024];
  snprintf(path, sizeof path, "%s/data/cgroup/%s", TEST_SOURCE_DIR, membership);
  return tenon_cpu_quota(path, TEST_SOURCE_DIR "/data/cgroup");
}

static void quotas_are_read_from_both_versions_of_cgroups(void **state) {
  (void)state;
  assert_int_equal(quota_of("member_v2"), 3); // 2.5 CPUs, set on the parent group
  assert_int_equal(quota_of("member_v1"), 4); // a container, whose path is the host's
  assert_int_equal(quota_of("no_such_file"), INT32_MAX);
}

int main(void) {
  alarm(300); // a lost wake-up shows as a hang
  const struct CMUnitTest tests[] = {
      cmocka_unit_test_teardown(every_iteration_runs_once, stop_pool),
      cmocka_unit_test_teardown(idle_workers_sleep_and_wake, stop_pool),
      cmocka_unit_test_teardown(a_stalled_share_is_stolen, stop_pool),
      cmocka_unit_test_teardown(threads_start_at_the_first_launch_and_end_at_stop, stop_pool),
      cmocka_unit_test_teardown(a_busy_pool_leaves_the_caller_alone, stop_pool),
      cmocka_unit_test_teardown(callers_can_compete, stop_pool),
      cmocka_unit_test_teardown(a_forked_child_gets_threads_of_its_own, stop_pool),
      cmocka_unit_test(the_environment_sets_the_default),
      cmocka_unit_test(the_default_honours_affinity),
      cmocka_unit_test(quotas_are_read_from_both_versions_of_cgroups),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
