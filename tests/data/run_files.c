// Runs an artifact of two inputs and two outputs, on files of their bytes. The tests
// build it for other processors, where there is no `tenon` command.
//
//   run_files IN IN OUT OUT      each OUT exists, and has its output's size
#include <fcntl.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#include "model.h"

static void *map_file(const char *path) {
  int file = open(path, O_RDWR);
  return mmap(NULL, lseek(file, 0, SEEK_END), PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
}

int main(int argc, char **argv) {
  if (argc != 5) return 2;
  model_instance *instance = model_open(2);
  int failed = !instance || model_run(instance, map_file(argv[1]), map_file(argv[2]),
                                      map_file(argv[3]), map_file(argv[4]));
  if (failed) fprintf(stderr, "%s\n", model_error());
  model_close(instance);
  return failed;
}
