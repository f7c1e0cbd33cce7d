// Finds an instance's weights: in the file that the program names, or else inside the library, or
// else beside it, as `model.weights` beside `model.so`. A file is mapped, and only its ends read.
// A program that holds an archive's artifacts has `NAME.weights` beside it for each.
#include <errno.h>
#include <fcntl.h>
#include <link.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "runtime/embed/host.h"

enum { MAGIC_BYTES = sizeof TENON_WEIGHTS_MAGIC - 1 };

static size_t weights_file_bytes(const TenonArtifact *artifact) {
  return sizeof(TenonWeightsHeader) + (size_t)artifact->weight_bytes + MAGIC_BYTES;
}

static int32_t weights_check(const TenonArtifact *artifact, const char *path, int file) {
  TenonWeightsHeader header = {0};
  ssize_t got = read(file, &header, sizeof header);
  long long size = lseek(file, 0, SEEK_END), wanted = (long long)weights_file_bytes(artifact);
  if (got < 0 || size < 0) return tenon_error_set("cannot read '%s': %s", path, strerror(errno));
  if (memcmp(header.magic, TENON_WEIGHTS_MAGIC, sizeof header.magic))
    return tenon_error_set("'%s' is not a weights file; tenon compile and tenon repack write one",
                           path);
  bool has_header = got == sizeof header;
  if (has_header && header.version != TENON_WEIGHTS_VERSION)
    return tenon_error_set("'%s' is a weights file of version %u, and the library reads version %d",
                           path, (unsigned)header.version, TENON_WEIGHTS_VERSION);
  if (has_header && header.fingerprint != artifact->fingerprint)
    return tenon_error_set("'%s' holds weights for another graph, target or set of options; "
                           "tenon repack makes them for this library",
                           path);
  if (size != wanted)
    return tenon_error_set("'%s' is %s: it has %lld bytes, not %lld", path,
                           size < wanted ? "truncated" : "too long", size, wanted);
  char end[MAGIC_BYTES];
  if (pread(file, end, sizeof end, size - MAGIC_BYTES) != sizeof end ||
      memcmp(end, TENON_WEIGHTS_MAGIC, sizeof end))
    return tenon_error_set("'%s' is incomplete: its end is not written; copy it again", path);
  return 0;
}

static int32_t weights_map(const TenonArtifact *artifact, const char *path, const char *advice,
                           const unsigned char **weights) {
  int file = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  if (file < 0) return tenon_error_set("cannot read '%s': %s%s", path, strerror(errno), advice);
  int32_t status = weights_check(artifact, path, file);
  if (!status) {
    unsigned char *start =
        mmap(NULL, weights_file_bytes(artifact), PROT_READ, MAP_PRIVATE, file, 0);
    if (start == MAP_FAILED)
      status = tenon_error_set("cannot map '%s': %s", path, strerror(errno));
    else
      *weights = start + sizeof(TenonWeightsHeader);
  }
  close(file);
  return status;
}

typedef struct {
  uintptr_t address;
  int visited;
  const char *library;
} LibrarySearch;

// The program itself is visited first.
static int visit_library(struct dl_phdr_info *object, size_t size, void *data) {
  (void)size;
  LibrarySearch *search = data;
  for (int i = 0; search->visited && i < object->dlpi_phnum; i++) {
    const ElfW(Phdr) *segment = &object->dlpi_phdr[i];
    uintptr_t offset = search->address - object->dlpi_addr - segment->p_vaddr;
    if (segment->p_type == PT_LOAD && offset < segment->p_memsz)
      search->library = object->dlpi_name;
  }
  search->visited++;
  return search->library != NULL;
}

// NULL if the artifact is part of the program. dladdr would need libdl before glibc 2.34.
static const char *find_library(const TenonArtifact *artifact) {
  LibrarySearch search = {.address = (uintptr_t)artifact};
  dl_iterate_phdr(visit_library, &search);
  return search.library;
}

static int32_t weights_map_beside_program(const TenonArtifact *artifact,
                                          const unsigned char **weights) {
  char program[PATH_MAX] = "", path[PATH_MAX];
  TenonPhrase advice = {""};
  tenon_phrase_add(&advice, "; keep it beside the program, or call %s_open_with_weights",
                   artifact->name);
  const char *slash =
      readlink("/proc/self/exe", program, sizeof program - 1) > 0 ? strrchr(program, '/') : NULL;
  if (!slash || snprintf(path, sizeof path, "%.*s/%s.weights", (int)(slash - program), program,
                         artifact->name) >= (int)sizeof path)
    return tenon_error_set("cannot tell where the program lies; call %s_open_with_weights",
                           artifact->name);
  return weights_map(artifact, path, advice.text, weights);
}

bool tenon_weights_are_separate(const TenonArtifact *artifact) {
  return !artifact->weights && artifact->weight_bytes;
}

const char *tenon_weights_beside(const char *library, char path[TENON_WEIGHTS_PATH_CAPACITY]) {
  const char *slash = strrchr(library, '/');
  const char *base = slash ? slash + 1 : library, *dot = strrchr(base, '.');
  snprintf(path, TENON_WEIGHTS_PATH_CAPACITY, "%.*s.weights",
           dot && dot != base ? (int)(dot - library) : PATH_MAX, library);
  return path;
}

int32_t tenon_weights_open(const TenonArtifact *artifact, const char *path,
                           const unsigned char **weights) {
  *weights = artifact->weights;
  bool separate = tenon_weights_are_separate(artifact);
  const char *advice = separate ? "; keep it beside the library, or give its path" : "";
  if (path) return weights_map(artifact, path, advice, weights);
  if (!separate) return 0;

  const char *library = find_library(artifact);
  if (!library) return weights_map_beside_program(artifact, weights);
  char beside[TENON_WEIGHTS_PATH_CAPACITY];
  return weights_map(artifact, tenon_weights_beside(library, beside), advice, weights);
}

void tenon_weights_close(const TenonArtifact *artifact, const unsigned char *weights) {
  if (weights != artifact->weights)
    munmap((void *)(weights - sizeof(TenonWeightsHeader)), weights_file_bytes(artifact));
}
