// Built programs on disk, in the folder `programs` of Tenon's cache. A file is named by its key's
// hash, and holds the whole key, the binary and a checksum. It appears at once and never changes,
// so processes need no lock, and neither a collision nor damage can give the wrong binary.
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "runtime/embed/opencl.h"

// FNV-1a.
static uint64_t cache_hash(const void *data, size_t bytes) {
  uint64_t hash = 0xcbf29ce484222325;
  for (size_t i = 0; i < bytes; i++) hash = (hash ^ ((const uint8_t *)data)[i]) * 0x100000001b3;
  return hash;
}

static bool cache_path(const char *key, const char *suffix, char path[PATH_MAX]) {
  static const struct {
    const char *variable, *below;
  } places[] = {{"TENON_CACHE_DIR", ""}, {"XDG_CACHE_HOME", "/tenon"}, {"HOME", "/.cache/tenon"}};
  const char *wanted = getenv("TENON_CACHE_PROGRAMS");
  if (wanted && !strcmp(wanted, "0")) return false;
  for (size_t i = 0; i < sizeof places / sizeof *places; i++) {
    const char *root = secure_getenv(places[i].variable);
    if (root && *root)
      return snprintf(path, PATH_MAX, "%s%s/programs/%016" PRIx64 "%s", root, places[i].below,
                      cache_hash(key, strlen(key)), suffix) < PATH_MAX;
  }
  return false;
}

static unsigned char *cache_read_file(const char *path, size_t *bytes) {
  int file = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  if (file < 0) return NULL;
  off_t size = lseek(file, 0, SEEK_END);
  unsigned char *content = size > 0 && size < INT32_MAX ? malloc((size_t)size) : NULL;
  *bytes = content && pread(file, content, (size_t)size, 0) == size ? (size_t)size : 0;
  close(file);
  return content;
}

unsigned char *tenon_opencl_cache_find(const char *key, size_t *bytes) {
  char path[PATH_MAX];
  size_t size = 0, key_size = strlen(key) + 1;
  unsigned char *content = cache_path(key, "", path) ? cache_read_file(path, &size) : NULL;
  if (content && size > key_size + sizeof(uint64_t) && !memcmp(content, key, key_size)) {
    *bytes = size - key_size - sizeof(uint64_t);
    uint64_t checksum = cache_hash(content + key_size, *bytes);
    if (!memcmp(content + key_size + *bytes, &checksum, sizeof checksum))
      return memmove(content, content + key_size, *bytes);
  }
  free(content);
  return NULL;
}

bool tenon_opencl_cache_prepare(const char *key) {
  char path[PATH_MAX];
  if (!cache_path(key, "", path)) return false;
  strrchr(path, '/')[1] = '\0';
  for (char *slash = path; (slash = strchr(slash + 1, '/'));) {
    *slash = '\0';
    mkdir(path, 0777);
    *slash = '/';
  }
  return !access(path, W_OK);
}

static bool cache_write(int file, const void *data, size_t bytes) {
  return write(file, data, bytes) == (ssize_t)bytes;
}

void tenon_opencl_cache_store(const char *key, const unsigned char *binary, size_t bytes) {
  char path[PATH_MAX], draft[PATH_MAX];
  if (!cache_path(key, "", path) || !cache_path(key, ".XXXXXX", draft)) return;
  int file = mkostemp(draft, O_CLOEXEC);
  if (file < 0) return;
  uint64_t checksum = cache_hash(binary, bytes);
  bool is_whole = cache_write(file, key, strlen(key) + 1) && cache_write(file, binary, bytes) &&
                  cache_write(file, &checksum, sizeof checksum);
  if (close(file) || !is_whole || rename(draft, path)) unlink(draft);
}
