// Modules of compiled models: entries, imports, external functions, loans, forks and replaced
// files.
#include <dirent.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/system.h"
#include "support/status.h"
#include "tenon/compiler.h"

#define DATA TEST_SOURCE_DIR "/data/runtime/"

enum { COUNT = 40, LONG_NAME = 1500 };

static char folder[] = "/tmp/tenon-module-XXXXXX";

// `text`, if any, is the file "text".
static void compile(const char *output, const char *text, const char *weights, int count,
                    const TenonEntrySource *entries) {
  TenonCompiler *compiler = tenon_compiler_new();
  if ((text && tenon_compiler_add_text(compiler, "text", text)) ||
      (weights && tenon_compiler_set(compiler, "weights", weights)) ||
      tenon_compiler_compile_entries(compiler, entries, count, output))
    fail_msg("%s", tenon_compiler_error(compiler));
  tenon_compiler_free(compiler);
}

static int compile_models(void **state) {
  (void)state;
  if (!mkdtemp(folder) || chdir(folder)) return 1;
  char name[LONG_NAME + 1] = "", text[4 * LONG_NAME];
  memset(name, 'q', LONG_NAME);
  snprintf(text, sizeof text,
           "def main(x: float32[%s], at: int64[1]):\n    y = Gather(x, at, origins=[\"%s\"])\n"
           "    return y\n",
           name, name);
  compile("pair.so", text, NULL, 2,
          (TenonEntrySource[]){{"pick", "text"}, {"twice", DATA "twice.tns"}});
  compile("relay.so", NULL, NULL, 1, &(TenonEntrySource){NULL, DATA "relay.tns"});
  for (int i = 0; i < 2; i++) {
    snprintf(text, sizeof text,
             "def main(x: float32[2]):\n    w: float32[2] = constant([10, 20])\n"
             "    return %s(x, w)\n",
             i ? "Mul" : "Add");
    compile(i ? "big.so" : "ten.so", text, "separate", 1, &(TenonEntrySource){NULL, "text"});
  }
  return 0;
}

static int remove_models(void **state) {
  (void)state;
  folder_remove(folder);
  return 0;
}

static TenonModule *load(const char *path) {
  TenonModule *module;
  assert_ok(tenon_module_load(path, 3, &module));
  return module;
}

static TenonModel *open_model(const char *path, const char *entry) {
  TenonModule *module = load(path);
  TenonModel *model;
  assert_ok(tenon_module_model(module, entry, &model));
  tenon_release(module);
  return model;
}

// Runs a model on `count` threes, and leaves the last element of its output in `last`.
static float last;
static TenonStatus run(TenonModel *model, const TenonResources *resources, int64_t count) {
  float x[COUNT], y[COUNT] = {0};
  for (int i = 0; i < COUNT; i++) x[i] = 3;
  DLTensor input = {x, CPU, 1, FLOAT32, &count, NULL, 0}, output = input;
  output.data = y;
  TenonStatus status = tenon_model_run_with(model, resources, &input, 1, &output, 1);
  last = y[count - 1];
  return status;
}

#define assert_gives(model, count, expected)                                                       \
  do {                                                                                             \
    assert_ok(run(model, NULL, count));                                                            \
    assert_int_equal((int)last, expected);                                                         \
  } while (0)

static void offer(TenonPacked *call, void *self) {
  TenonFunction *function;
  assert_ok(tenon_function_create(call, self, NULL, &function));
  assert_ok(tenon_registry_add("twice", function, true));
  tenon_release(function);
}

static int copy(void *self, const TenonValue *arguments, int32_t count, TenonValue *result) {
  (void)self, (void)count, (void)result;
  return tenon_tensor_copy(tenon_value_tensor(arguments), tenon_value_tensor(arguments + 1), NULL);
}

static void entries_are_found_by_name(void **state) {
  (void)state;
  TenonModule *module = load("pair.so");
  TenonFunction *function;
  TenonModel *model;
  assert_int_equal(tenon_module_entry_count(module), 2);
  assert_string_equal(tenon_module_entry_name(module, 1), "twice");
  assert_null(tenon_module_entry_name(module, 2));
  assert_error(tenon_module_function(module, "thrice", &function), INVALID,
               "no entry 'thrice'; it has 'pick', 'twice'");
  assert_error(tenon_model_load("pair.so", 1, &model), INVALID, "name one of 'pick', 'twice'");
  assert_ok(tenon_module_model(module, "twice", &model));
  tenon_release(module);
  assert_string_equal(tenon_model_signature(model)->entry, "twice");
  assert_gives(model, COUNT, 6);
  tenon_model_close(model);
}

static void the_source_comes_in_three_formats(void **state) {
  (void)state;
  TenonModule *module = load("relay.so");
  const char *const cases[][2] = {
      {"c", "tenon_launch("}, {"definition", "with block("}, {"trace", "parallel(i)"}};
  TenonValue source;
  for (int i = 0; i < 3; i++) {
    assert_ok(tenon_module_source(module, cases[i][0], &source));
    for (int j = 0; j < 3; j++)
      assert_int_equal(strstr(tenon_value_string(&source), cases[j][1]) != NULL, i == j);
    tenon_value_release(&source);
  }
  assert_error(tenon_module_source(module, "name", &source), INVALID, "c, definition or trace");
  tenon_release(module);
}

static void long_names_are_not_cut(void **state) {
  (void)state;
  TenonModel *model = open_model("pair.so", "pick");
  int64_t one = 1, at = 7;
  float x = 0, y;
  DLTensor inputs[] = {{&x, CPU, 1, FLOAT32, &one, NULL, 0},
                       {&at, CPU, 1, {kDLInt, 64, 1}, &one, NULL, 0}};
  DLTensor output = {&y, CPU, 1, FLOAT32, &one, NULL, 0};
  assert_error(tenon_model_run(model, inputs, 2, &output, 1), INVALID, "index 7");
  assert_true(strlen(tenon_last_error()) > LONG_NAME);
  inputs[0].ndim = 0;
  assert_error(tenon_model_run(model, inputs, 2, &output, 1), INVALID, "qq]");
  tenon_model_close(model);
}

static void externals_come_from_the_imports_and_then_the_registry(void **state) {
  (void)state;
  TenonModule *relay = load("relay.so"), *middle = load("ten.so"), *pair = load("pair.so");
  TenonModel *model, *imported;
  assert_string_equal(tenon_module_external_name(relay, 0), "twice");
  assert_null(tenon_module_external_name(relay, 1));
  assert_ok(tenon_module_model(relay, NULL, &model));
  assert_error(run(model, NULL, COUNT), INVALID, "no function is registered as 'twice'");
  offer(copy, NULL);
  assert_gives(model, COUNT, 5);

  assert_ok(tenon_module_import(relay, middle) || tenon_module_import(middle, pair));
  assert_error(tenon_module_import(pair, relay), INVALID, "cycle");
  assert_error(tenon_module_import(pair, pair), INVALID, "cycle");
  tenon_release(middle);
  tenon_release(pair);
  assert_gives(model, COUNT, 9);
  assert_ok(tenon_module_model(relay, "twice", &imported));
  tenon_release(relay);
  tenon_model_close(model);
  assert_gives(imported, COUNT, 6);
  tenon_model_close(imported);
  assert_ok(tenon_registry_remove("twice"));
}

static int complain(void *self, const TenonValue *arguments, int32_t count, TenonValue *result) {
  (void)self, (void)arguments, (void)count, (void)result;
  tenon_registry_remove("twice");
  return tenon_set_error(TENON_ERROR_INTERNAL, "{} %5000s", "the end");
}

static int give_text(void *self, const TenonValue *arguments, int32_t count, TenonValue *result) {
  (void)self, (void)arguments, (void)count;
  return tenon_value_copy(&VALUE(STRING, string, "text"), result);
}

static void failures_of_externals_reach_the_caller(void **state) {
  (void)state;
  TenonModule *relay = load("relay.so");
  TenonModel *model;
  assert_ok(tenon_module_model(relay, NULL, &model));
  offer(complain, NULL);
  assert_error(run(model, NULL, COUNT), INTERNAL, "'twice' failed: {} ");
  assert_non_null(strstr(tenon_last_error(), "the end"));
  offer(give_text, NULL);
  assert_error(run(model, NULL, COUNT), INVALID, "returned a value (string)");

  TenonFunction *itself;
  assert_ok(tenon_module_function(relay, NULL, &itself));
  assert_ok(tenon_registry_add("twice", itself, true));
  assert_error(run(model, NULL, COUNT), INVALID, "does 'twice' call itself?");
  assert_ok(tenon_registry_remove("twice"));
  tenon_release(itself);
  tenon_release(relay);
  tenon_model_close(model);
}

static int thread_count(void) {
  int count = 0;
  DIR *threads = opendir("/proc/self/task");
  for (struct dirent *each; threads && (each = readdir(threads));) count += *each->d_name != '.';
  if (threads) closedir(threads);
  return count;
}

// Runs the iterations backwards, one at a time, each as the worker that `self` holds.
static void run_backwards(void *self, TenonTask *task, void *data, int64_t count) {
  int *worker_and_launches = self;
  worker_and_launches[1]++;
  while (count--) task(data, count, count + 1, worker_and_launches[0]);
}

static void the_host_may_lend_a_workspace_and_threads(void **state) {
  (void)state;
  TenonModel *model = open_model("relay.so", NULL);
  offer(copy, NULL);
  int64_t count = COUNT, bytes;
  assert_ok(tenon_model_workspace_bytes(model, &(DLTensor){NULL, CPU, 1, FLOAT32, &count, NULL, 0},
                                        1, &bytes));
  float *workspace = memset(aligned_alloc(64, (size_t)(bytes + 63) / 64 * 64), 0, (size_t)bytes);
  int worker_and_launches[] = {2, 0};
  TenonResources lent = {workspace, bytes, run_backwards, worker_and_launches, NULL};
  assert_ok(run(model, &lent, COUNT));
  assert_true(last == 5 && workspace[0] == 4 && worker_and_launches[1] == 2);
  assert_false(thread_count() > 2); // ThreadSanitizer has one of its own

  worker_and_launches[0] = 3;
  assert_error(run(model, &lent, COUNT), INVALID, "a worker outside 0 to 2");
  lent.workspace_bytes--;
  assert_error(run(model, &lent, COUNT), INVALID, "but this run needs");
  lent.workspace = workspace + 1;
  assert_error(run(model, &lent, COUNT), INVALID, "multiple of 64");
  free(workspace);
  tenon_model_close(model);
  assert_ok(tenon_registry_remove("twice"));
}

// What the kernel says of the other threads: how many are asleep, and how often they have stopped.
static int sleeping_threads(long *switches) {
  int count = 0;
  *switches = 0;
  DIR *threads = opendir("/proc/self/task");
  for (struct dirent *each; threads && (each = readdir(threads));) {
    char line[512];
    if (*each->d_name == '.' || strtol(each->d_name, NULL, 10) == getpid()) continue;
    snprintf(line, sizeof line, "/proc/self/task/%s/status", each->d_name);
    FILE *file = fopen(line, "r");
    while (file && fgets(line, sizeof line, file)) {
      count += !strncmp(line, "State:\tS", strlen("State:\tS"));
      if (strstr(line, "ctxt_switches:")) *switches += strtol(strchr(line, ':') + 1, NULL, 10);
    }
    if (file) fclose(file);
  }
  if (threads) closedir(threads);
  return count;
}

static void idle_workers_sleep_and_closing_ends_them(void **state) {
  (void)state;
  TenonModel *model = open_model("pair.so", "twice");
  assert_gives(model, COUNT, 6);
  int threads = thread_count();
  assert_true(threads >= 3);
  // Workers that spun or polled would never be seen twice asleep with no switch between.
  long before = -1, now = 0;
  for (int tries = 0; sleeping_threads(&now) < threads - 1 || now != before; tries++) {
    assert_true(tries < 1000);
    before = now;
    usleep(20000);
  }
  tenon_model_close(model);
  for (int tries = 0; thread_count() > threads - 2; tries++) {
    assert_true(tries < 1000);
    usleep(20000);
  }
}

static atomic_bool churning;

static void *churn(void *model) {
  float x[COUNT] = {0}, y[COUNT];
  DLTensor input = {x, CPU, 1, FLOAT32, &(int64_t){COUNT}, NULL, 0}, output = input;
  output.data = y;
  while (atomic_load(&churning)) tenon_model_run(model, &input, 1, &output, 1);
  return NULL;
}

// Another thread is forever taking the pool and the lock, so some forks find them held.
static void a_forked_child_can_do_everything(void **state) {
  (void)state;
#ifdef __SANITIZE_THREAD__
  skip(); // it lets no forked child start a thread
#endif
  TenonModel *model = open_model("relay.so", NULL), *other;
  offer(copy, NULL);
  atomic_store(&churning, true);
  pthread_t thread;
  pthread_create(&thread, NULL, churn, model);
  // AddressSanitizer does not guard its allocator across a fork, so let the thread settle first.
  for (int i = 0; i < 2000; i++) assert_gives(model, COUNT, 5);
  for (int i = 0; i < 20; i++) {
    pid_t child = fork();
    if (!child) {
      alarm(60);
      bool good = !run(model, NULL, COUNT) && last == 5 && thread_count() == 3 &&
                  !tenon_registry_remove("twice") && run(model, NULL, COUNT) &&
                  strstr(tenon_last_error(), "'twice'") && !tenon_model_load("ten.so", 1, &other);
      tenon_model_close(model);
      _exit(!good);
    }
    int status;
    waitpid(child, &status, 0);
    assert_int_equal(status, 0);
  }
  atomic_store(&churning, false);
  pthread_join(thread, NULL);
  tenon_model_close(model);
  assert_ok(tenon_registry_remove("twice"));
}

static void replace(const char *path, const char *with) {
  assert_false(link(with, "new") || rename("new", path));
}

static void a_replaced_file_gives_the_new_model(void **state) {
  (void)state;
  replace("m.so", "ten.so");
  TenonModel *old, *new, *again;
  assert_error(tenon_model_load("m.so", 1, &old), INVALID, "cannot read 'm.weights'");
  replace("m.weights", "ten.weights");
  assert_ok(tenon_model_load("m.so", 1, &old));
  replace("m.so", "big.so");
  assert_error(tenon_model_load("m.so", 1, &new), INVALID, "weights for another graph");
  replace("m.weights", "big.weights");
  assert_ok(tenon_model_load("m.so", 1, &new));

  // The old library is still loaded, but its weights are now those beside its other name.
  assert_ok(tenon_model_load("ten.so", 1, &again));
  assert_gives(old, 2, 23);
  assert_gives(new, 2, 60);
  assert_gives(again, 2, 23);
  tenon_model_close(old);
  tenon_model_close(new);
  tenon_model_close(again);
}

static void overwrite(const char *path, const char *with) {
  FILE *from = fopen(with, "r"), *to = fopen(path, "w");
  assert_true(from && to);
  for (int byte; (byte = getc(from)) != EOF;) putc(byte, to);
  fclose(from);
  fclose(to);
}

static void a_file_that_is_not_open_may_be_overwritten(void **state) {
  (void)state;
  for (int i = 0; i < 2; i++) {
    overwrite("copy.so", i ? "big.so" : "ten.so");
    overwrite("copy.weights", i ? "big.weights" : "ten.weights");
    TenonModel *model = open_model("copy.so", NULL);
    assert_gives(model, 2, i ? 60 : 23);
    tenon_model_close(model);
  }
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(entries_are_found_by_name),
      cmocka_unit_test(the_source_comes_in_three_formats),
      cmocka_unit_test(long_names_are_not_cut),
      cmocka_unit_test(externals_come_from_the_imports_and_then_the_registry),
      cmocka_unit_test(failures_of_externals_reach_the_caller),
      cmocka_unit_test(the_host_may_lend_a_workspace_and_threads),
      cmocka_unit_test(idle_workers_sleep_and_closing_ends_them),
      cmocka_unit_test(a_forked_child_can_do_everything),
      cmocka_unit_test(a_replaced_file_gives_the_new_model),
      cmocka_unit_test(a_file_that_is_not_open_may_be_overwritten),
  };
  return cmocka_run_group_tests(tests, compile_models, remove_models);
}
