// Weights that are too large to link lie beside the library, as `model.weights` beside `model.so`.
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "runtime/embed/host.h"

static bool weights_are_separate(const TenonArtifact *artifact) {
  return !artifact->weights && artifact->weight_bytes;
}

int32_t tenon_weights_open(const TenonArtifact *artifact, const unsigned char **weights) {
  *weights = artifact->weights;
  if (!weights_are_separate(artifact)) return 0;
  Dl_info library;
  if (!dladdr(artifact, &library)) return tenon_error_set("cannot tell where the library lies");
  const char *name = library.dli_fname, *slash = strrchr(name, '/');
  const char *base = slash ? slash + 1 : name, *dot = strrchr(base, '.');
  char path[PATH_MAX + sizeof ".weights"];
  snprintf(path, sizeof path, "%.*s.weights", dot && dot != base ? (int)(dot - name) : PATH_MAX,
           name);

  struct stat status;
  int file = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  if (file < 0)
    return tenon_error_set("cannot read '%s': %s; keep it beside the library", path,
                           strerror(errno));
  bool fits = !fstat(file, &status) && status.st_size == artifact->weight_bytes;
  void *memory = fits ? mmap(NULL, status.st_size, PROT_READ, MAP_PRIVATE, file, 0) : MAP_FAILED;
  const char *reason = fits ? strerror(errno) : "it is truncated, or is another model's";
  close(file);
  if (memory == MAP_FAILED) return tenon_error_set("cannot read '%s': %s", path, reason);
  *weights = memory;
  return 0;
}

void tenon_weights_close(const TenonArtifact *artifact, const unsigned char *weights) {
  if (weights && weights_are_separate(artifact)) munmap((void *)weights, artifact->weight_bytes);
}
