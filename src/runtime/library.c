// Opens an artifact's file. The file is examined before dlopen sees it, because the dynamic linker
// crashes on a truncated library and calls one for another processor missing.
#include "runtime/library.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <link.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "runtime/embed/host.h"

#if defined(__x86_64__)
enum { THIS_MACHINE = EM_X86_64 };
#elif defined(__aarch64__)
enum { THIS_MACHINE = EM_AARCH64 };
#else
#error "Tenon's loader runs on x86-64 and AArch64"
#endif

static TenonStatus refuse(TenonStatus status, const char *path, const char *reason) {
  tenon_error_set("cannot load '%s': %s", path, reason);
  return status;
}

static bool holds_every_segment(int file, const ElfW(Ehdr) * header, uint64_t size) {
  for (unsigned i = 0; i < header->e_phnum; i++) {
    ElfW(Phdr) segment;
    off_t offset = (off_t)(header->e_phoff + i * sizeof segment);
    if (pread(file, &segment, sizeof segment, offset) != sizeof segment ||
        segment.p_offset > size || segment.p_filesz > size - segment.p_offset)
      return false;
  }
  return true;
}

static TenonStatus examine(const char *path, int file) {
  struct stat status;
  if (fstat(file, &status)) return refuse(TENON_ERROR_INVALID, path, strerror(errno));
  ElfW(Ehdr) header = {0};
  ssize_t length = S_ISREG(status.st_mode) ? pread(file, &header, sizeof header, 0) : 0;
  if (memcmp(header.e_ident, ELFMAG, SELFMAG))
    return refuse(TENON_ERROR_INVALID, path,
                  "it is not a compiled model; make one with `tenon compile MODEL -o OUT.so`");
  if (length == sizeof header && header.e_machine != THIS_MACHINE)
    return refuse(TENON_ERROR_UNSUPPORTED, path,
                  "it was built for another kind of processor; compile the model for this one");
  if (length != sizeof header || !holds_every_segment(file, &header, (uint64_t)status.st_size))
    return refuse(TENON_ERROR_INVALID, path, "the file is truncated; copy or compile it again");
  return TENON_OK;
}

static TenonStatus find_artifact(const char *path, TenonLibrary *library) {
  const TenonArtifact *(*describe)(void) =
      (const TenonArtifact *(*)(void))dlsym(library->handle, "tenon_artifact");
  if (!describe)
    return refuse(TENON_ERROR_INVALID, path,
                  "it is a shared library, but not one that `tenon compile` made");
  library->first = describe();
  int32_t version = library->first->abi_version;
  if (version != TENON_ABI_VERSION) {
    tenon_error_set("cannot load '%s': it has ABI version %" PRId32 " and this Tenon reads version "
                    "%d; %scompile the model again",
                    path, version, TENON_ABI_VERSION,
                    version > TENON_ABI_VERSION ? "upgrade Tenon, or " : "");
    return TENON_ERROR_UNSUPPORTED;
  }
  library->artifact = tenon_cpu_pick(library->first);
  return library->artifact ? TENON_OK : refuse(TENON_ERROR_UNSUPPORTED, path, tenon_error_get());
}

TenonStatus tenon_library_open(const char *path, TenonLibrary *library) {
  *library = (TenonLibrary){0};
  int file = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  if (file < 0) return refuse(TENON_ERROR_INVALID, path, strerror(errno));
  TenonStatus status = examine(path, file);
  close(file);
  if (status) return status;

  // Given a bare file name, dlopen would search the system's folders instead of this one.
  char local[PATH_MAX + 2];
  snprintf(local, sizeof local, "%s%s", strchr(path, '/') ? "" : "./", path);
  library->handle = dlopen(local, RTLD_NOW | RTLD_LOCAL);
  if (!library->handle) return refuse(TENON_ERROR_INVALID, path, dlerror());
  status = find_artifact(path, library);
  if (status) tenon_library_close(library);
  return status;
}

void tenon_library_close(TenonLibrary *library) {
  if (library->handle) dlclose(library->handle);
  *library = (TenonLibrary){0};
}
