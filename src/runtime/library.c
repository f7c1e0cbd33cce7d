// Opens an artifact's file. The file is examined before dlopen sees it, because the dynamic linker
// crashes on a truncated library and calls one for another processor missing.
//
// dlopen gives back a loaded library whose name matches, without looking at the file. So each file
// is opened under a spelling of its path that no other file gets.
#include "runtime/library.h"

#include <ar.h>
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <link.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "runtime/embed/host.h"
#include "runtime/error.h"
#include "runtime/lock.h"

#if defined(__x86_64__)
enum { THIS_MACHINE = EM_X86_64 };
#elif defined(__aarch64__)
enum { THIS_MACHINE = EM_AARCH64 };
#else
#error "Tenon's loader runs on x86-64 and AArch64"
#endif

// A path that `open` accepts is shorter than PATH_MAX, and spell_uniquely adds 96 bits to it.
enum { NAME_CAPACITY = PATH_MAX + 2 + 2 * 96 };

static TenonStatus refuse(TenonStatus status, const char *path, const char *reason) {
  return tenon_set_error(status, "cannot load '%s': %s", path, reason);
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

// A copy that is under way may have its full size already, and zeros for what is yet to come. The
// linker writes the section headers last.
static bool holds_last_section_header(int file, const ElfW(Ehdr) * header) {
  if (header->e_shnum < 2) return true;
  ElfW(Shdr) last;
  off_t offset = (off_t)(header->e_shoff + (header->e_shnum - 1U) * sizeof last);
  return pread(file, &last, sizeof last, offset) == sizeof last && last.sh_type != SHT_NULL;
}

static TenonStatus examine(const char *path, int file) {
  struct stat status;
  if (fstat(file, &status)) return refuse(TENON_ERROR_INVALID, path, strerror(errno));
  ElfW(Ehdr) header = {0};
  ssize_t length = S_ISREG(status.st_mode) ? pread(file, &header, sizeof header, 0) : 0;
  if (!memcmp(header.e_ident, ARMAG, SARMAG))
    return refuse(TENON_ERROR_INVALID, path,
                  "it is a static archive, which only a linker can use; compile with -o OUT.so");
  if (memcmp(header.e_ident, ELFMAG, SELFMAG))
    return refuse(TENON_ERROR_INVALID, path,
                  "it is not a compiled model; make one with `tenon compile MODEL -o OUT.so`");
  if (length == sizeof header && header.e_machine != THIS_MACHINE)
    return refuse(TENON_ERROR_UNSUPPORTED, path,
                  "it was built for another kind of processor; compile the model for this one");
  if (length != sizeof header || !holds_every_segment(file, &header, (uint64_t)status.st_size) ||
      !holds_last_section_header(file, &header))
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
  if (version != TENON_ABI_VERSION)
    return tenon_set_error(TENON_ERROR_UNSUPPORTED,
                           "cannot load '%s': it has ABI version %" PRId32 " and this Tenon reads "
                           "version %d; %scompile the model again",
                           path, version, TENON_ABI_VERSION,
                           version > TENON_ABI_VERSION ? "upgrade Tenon, or " : "");
  library->artifact = tenon_cpu_pick(library->first);
  return library->artifact ? TENON_OK : refuse(tenon_last_error_kind(), path, tenon_last_error());
}

// Writes the bits of the file's inode and device between its folder and its name, as "./" for a
// one and "/" for a zero. No other file can have those numbers while this one is mapped.
static void spell_uniquely(const char *path, const struct stat *file, char name[NAME_CAPACITY]) {
  const char *slash = strrchr(path, '/'), *base = slash ? slash + 1 : path;
  // Given a bare file name, dlopen would search the system's folders instead of this one.
  name = slash ? mempcpy(name, path, (size_t)(base - path)) : stpcpy(name, "./");
  for (unsigned __int128 bits = (unsigned __int128)file->st_ino << 32 | (uint32_t)file->st_dev;
       bits; bits >>= 1)
    name = stpcpy(name, bits & 1 ? "./" : "/");
  memcpy(name, base, strlen(base) + 1);
}

static TenonStatus map_library(const char *path, const struct stat *file, TenonLibrary *library) {
  char name[NAME_CAPACITY];
  spell_uniquely(path, file, name);
  tenon_lock_linker();
  library->handle = dlopen(name, RTLD_NOW | RTLD_LOCAL);
  tenon_unlock_linker();
  if (library->handle) return TENON_OK;
  const char *reason = dlerror();
  size_t length = strlen(name);
  if (!strncmp(reason, name, length) && reason[length] == ':') reason += length + strlen(": ");
  return refuse(TENON_ERROR_INVALID, path, reason);
}

// Leaves the library closed, with no error, if the path came to name another file meanwhile.
static TenonStatus try_open(const char *path, TenonLibrary *library) {
  struct stat before, after; // both by the path: on an overlay, fstat can give other numbers
  int file = stat(path, &before) ? -1 : open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  if (file < 0) return refuse(TENON_ERROR_INVALID, path, strerror(errno));
  TenonStatus status = examine(path, file);
  if (!status) status = map_library(path, &before, library);
  if (!status && !stat(path, &after) &&
      (after.st_ino != before.st_ino || after.st_dev != before.st_dev))
    tenon_library_close(library);
  close(file);
  return status;
}

TenonStatus tenon_library_open(const char *path, TenonLibrary *library) {
  *library = (TenonLibrary){0};
  TenonStatus status = TENON_OK;
  while (!status && !library->handle) status = try_open(path, library);
  if (!status) status = find_artifact(path, library);
  if (status) tenon_library_close(library);
  return status;
}

void tenon_library_close(TenonLibrary *library) {
  if (!library->handle) return;
  tenon_lock_linker();
  dlclose(library->handle);
  tenon_unlock_linker();
  *library = (TenonLibrary){0};
}
