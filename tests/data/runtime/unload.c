// unload RUNTIME.so TWICE.so: unloads the runtime itself while a model is open, its workers live
// and another thread holds an error. Prints how many threads there were before and after.
#include <dirent.h>
#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tenon/runtime.h"

static void *runtime;
static pthread_barrier_t barrier;

#define FIND(name) ((__typeof__(name) *)dlsym(runtime, #name))

static void *hold_an_error(void *unused) {
  FIND(tenon_registry_remove)("absent");
  pthread_barrier_wait(&barrier);
  pthread_barrier_wait(&barrier);
  return unused;
}

static int count_threads(void) {
  int count = 0;
  DIR *threads = opendir("/proc/self/task");
  for (struct dirent *each; (each = readdir(threads));) count += *each->d_name != '.';
  closedir(threads);
  return count;
}

int main(int count, char **words) {
  if (count != 3 || !(runtime = dlopen(words[1], RTLD_NOW))) return 2;
  float x[64] = {0}, y[64];
  DLTensor input = {x, {kDLCPU, 0}, 1, {kDLFloat, 32, 1}, &(int64_t){64}, NULL, 0}, output = input;
  output.data = y;
  pthread_t thread;
  pthread_barrier_init(&barrier, NULL, 2);
  pthread_create(&thread, NULL, hold_an_error, NULL);
  pthread_barrier_wait(&barrier);
  TenonModel *model;
  if (FIND(tenon_model_load)(words[2], 4, &model) ||
      FIND(tenon_model_run)(model, &input, 1, &output, 1))
    return 3;

  int before = count_threads();
  if (dlclose(runtime) || dlopen(words[1], RTLD_NOW | RTLD_NOLOAD)) return 4;
  pthread_barrier_wait(&barrier);
  pthread_join(thread, NULL);
  if (!fork()) _exit(0); // the runtime's fork handlers must be gone too
  wait(NULL);
  // A thread that has been joined may stay listed for a moment.
  for (int tries = 0; count_threads() > 1 && tries < 1000; tries++) usleep(10000);
  printf("%d %d\n", before, count_threads());
  return 0;
}
