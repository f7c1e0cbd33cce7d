// reopen WEIGHTS COMMAND...: opens a model, runs a command that replaces its weights, and opens it
// again. Prints what each of the two instances then makes of an input of zeros.
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

#include "old.h"

static int print_result(model_instance *instance) {
  float x[24] = {0}, y;
  if (!instance || model_run(instance, 1, x, &y)) return fprintf(stderr, "%s\n", model_error());
  printf("%.9g\n", y);
  model_close(instance);
  return 0;
}

int main(int argc, char **argv) {
  if (argc < 3) return 2;
  model_instance *before = model_open(1);
  if (!fork()) {
    execv(argv[2], argv + 2);
    _exit(1);
  }
  int status = 1;
  wait(&status);
  return status || print_result(before) || print_result(model_open_with_weights(1, argv[1]));
}
