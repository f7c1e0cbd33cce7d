// Files, folders, programs and the clock, on POSIX.
#include "base/system.h"

#include <dirent.h>
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static _Noreturn void refuse(Context *c, const char *action, const char *path, int code) {
  fail(c, ERROR_INVALID, "cannot %s '%s': %s", action, path, strerror(code));
}

// Paths.

const char *path_base(const char *path) {
  const char *slash = strrchr(path, '/');
  return slash ? slash + 1 : path;
}

const char *path_folder(Context *c, const char *path) {
  int length = (int)(path_base(path) - path);
  return length ? format(c, "%.*s", length > 1 ? length - 1 : 1, path) : ".";
}

const char *path_extension(const char *path) {
  const char *base = path_base(path), *dot = strrchr(base, '.');
  return dot && dot != base ? dot : base + strlen(base);
}

bool path_has_extension(const char *path, const char *extension) {
  return strcasecmp(path_extension(path), extension) == 0;
}

const char *path_with_extension(Context *c, const char *path, const char *extension) {
  return format(c, "%.*s%s", (int)(path_extension(path) - path), path, extension);
}

const char *path_beside(Context *c, const char *from, const char *path) {
  return *path == '/' ? path : format(c, "%.*s%s", (int)(path_base(from) - from), from, path);
}

const char *path_absolute(Context *c, const char *path) {
  char folder[PATH_MAX];
  if (*path == '/') return path;
  if (!getcwd(folder, sizeof folder)) refuse(c, "find", path, errno);
  return format(c, "%s/%s", folder, path);
}

// Reading.

void file_hold(Context *c, const HeldFile *file) {
  if (!c->held_files) c->held_files = NEW(c, Map);
  map_put(c, c->held_files, name_of(c, file->path), file);
}

const HeldFile *file_held(Context *c, const char *path) {
  return c->held_files ? map_get(c->held_files, name_of(c, path)) : NULL;
}

bool file_exists(const char *path) { return access(path, F_OK) == 0; }

bool file_same(const char *a, const char *b) {
  struct stat x, y;
  return !stat(a, &x) && !stat(b, &y) && x.st_dev == y.st_dev && x.st_ino == y.st_ino;
}

static void unmap(void *resource) {
  const Bytes *bytes = resource;
  munmap((void *)bytes->data, bytes->size);
}

Bytes file_map(Context *c, const char *path) {
  const HeldFile *held = file_held(c, path);
  if (held) return held->bytes;
  struct stat status;
  if (stat(path, &status)) refuse(c, "read", path, errno);
  if (S_ISDIR(status.st_mode)) refuse(c, "read", path, EISDIR);
  if (!S_ISREG(status.st_mode))
    fail(c, ERROR_INVALID, "cannot read '%s': it is a pipe or a device; save it to a file", path);
  if (!status.st_size) return (Bytes){(const unsigned char *)"", 0};

  int descriptor = open(path, O_RDONLY | O_CLOEXEC);
  if (descriptor < 0) refuse(c, "read", path, errno);
  Bytes bytes = {mmap(NULL, status.st_size, PROT_READ, MAP_PRIVATE, descriptor, 0), status.st_size};
  int code = errno;
  close(descriptor);
  if (bytes.data == MAP_FAILED) refuse(c, "read", path, code);
  context_defer(c, unmap, CLONE(c, &bytes));
  return bytes;
}

const char *file_read_text(Context *c, const char *path) {
  Bytes file = file_map(c, path);
  if (memchr(file.data, 0, file.size))
    fail(c, ERROR_INVALID, "cannot read '%s': it is not text; save it as UTF-8", path);
  char *text = allocate(c, file.size + 1), *end = text;
  bool marked = file.size >= 3 && !memcmp(file.data, "\xef\xbb\xbf", 3);
  for (size_t i = marked ? 3 : 0; i < file.size; i++)
    if (file.data[i] != '\r' || i + 1 == file.size || file.data[i + 1] != '\n')
      *end++ = (char)file.data[i];
  return text;
}

// Writing.

struct PendingFile {
  const char *path, *temporary;
  int descriptor; // -1 once it is committed
};

static void discard(void *resource) {
  PendingFile *file = resource;
  if (file->descriptor < 0) return;
  close(file->descriptor);
  file->descriptor = -1;
  unlink(file->temporary);
}

PendingFile *file_begin(Context *c, const char *path) {
  struct stat status;
  if (!*path) refuse(c, "write", path, ENOENT);
  if (!stat(path, &status) && !S_ISREG(status.st_mode))
    fail(c, ERROR_INVALID, "cannot write '%s': it is %s; name a file", path,
         S_ISDIR(status.st_mode) ? "a folder" : "a pipe or a device");

  PendingFile *file = CLONE(c, (&(PendingFile){.path = path, .descriptor = -1}));
  context_defer(c, discard, file);
  // Not mkstemp, whose files ignore the user's umask.
  while (file->descriptor < 0) {
    file->temporary =
        format(c, "%s/.tenon-%d-%.0f", path_folder(c, path), (int)getpid(), system_seconds() * 1e9);
    file->descriptor = open(file->temporary, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    if (file->descriptor >= 0 || errno == EEXIST) continue;
    if (errno == ENOENT && access(path_folder(c, path), F_OK))
      fail(c, ERROR_INVALID, "cannot write '%s': the folder '%s' does not exist; make it first",
           path, path_folder(c, path));
    const char *reason = strerror(errno);
    fail(c, ERROR_INVALID, "cannot write '%s': %s; choose another place", path, reason);
  }
  return file;
}

void file_append(Context *c, PendingFile *file, const void *bytes, size_t size) {
  for (size_t done = 0; done < size;) {
    ssize_t written = write(file->descriptor, (const char *)bytes + done, size - done);
    if (written >= 0)
      done += written;
    else if (errno != EINTR)
      refuse(c, "write", file->path, errno);
  }
}

const char *file_pending_path(const PendingFile *file) { return file->temporary; }

void file_commit(Context *c, PendingFile *file) {
  int descriptor = file->descriptor;
  file->descriptor = -1;
  if (!close(descriptor) && !rename(file->temporary, file->path)) return;
  int code = errno;
  unlink(file->temporary);
  refuse(c, "write", file->path, code);
}

void file_require_writable(Context *c, const char *path) { discard(file_begin(c, path)); }

void file_write(Context *c, const char *path, const void *bytes, size_t size) {
  PendingFile *file = file_begin(c, path);
  file_append(c, file, bytes, size);
  file_commit(c, file);
}

// Folders.

void folder_make(Context *c, const char *path) {
  struct stat status;
  if (!stat(path, &status) && S_ISDIR(status.st_mode)) return;
  const char *parent = path_folder(c, path);
  if (!file_exists(parent) && strlen(parent) < strlen(path)) folder_make(c, parent);
  if (!mkdir(path, 0777)) return;
  int code = errno;
  if (stat(path, &status) || !S_ISDIR(status.st_mode)) refuse(c, "make the folder", path, code);
}

void folder_remove(const char *path) {
  DIR *folder = opendir(path);
  if (!folder) return;
  for (const struct dirent *entry; (entry = readdir(folder));)
    unlinkat(dirfd(folder), entry->d_name, 0);
  closedir(folder);
  rmdir(path);
}

static void remove_folder(void *path) { folder_remove(path); }

const char *folder_temporary(Context *c) {
  const char *root = system_variable("TMPDIR");
  if (!root) root = "/tmp";
  char *path = (char *)format(c, "%s/tenon-XXXXXX", root);
  if (!mkdtemp(path))
    fail(c, ERROR_INVALID, "cannot make a temporary folder in '%s': %s; set TMPDIR to another",
         root, strerror(errno));
  context_defer(c, remove_folder, path);
  return path;
}

// Programs.

typedef struct Lane {
  Command *command; // NULL while the lane is free
  pid_t process;
  Text output;
} Lane;

struct Batch {
  LIST(Command *) commands;
  int started, finished, width;
  Lane *lanes;
  struct pollfd *pipes; // one for each lane; `poll` skips those that are negative
};

static int reap(pid_t process) {
  int status = 0;
  while (waitpid(process, &status, 0) < 0 && errno == EINTR) continue;
  return WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
}

static void stop_batch(void *resource) {
  const Batch *batch = resource;
  FOR_RANGE (i, batch->width) {
    if (!batch->lanes[i].command) continue;
    kill(-batch->lanes[i].process, SIGTERM);
    close(batch->pipes[i].fd);
    reap(batch->lanes[i].process);
  }
}

Batch *batch_create(Context *c, int width) {
  Batch *batch = NEW(c, Batch);
  batch->width = width;
  batch->lanes = NEW_ARRAY(c, Lane, width);
  batch->pipes = NEW_ARRAY(c, struct pollfd, width);
  FOR_RANGE (i, width) batch->pipes[i] = (struct pollfd){.fd = -1, .events = POLLIN};
  context_defer(c, stop_batch, batch);
  return batch;
}

const Command *batch_add(Context *c, Batch *batch, StringList arguments) {
  Command *command = CLONE(c, &(Command){.arguments = arguments});
  PUSH(c, batch->commands, command);
  return command;
}

// The process leads a group of its own, so that stopping it stops its children too. It inherits no
// signal that the host program ignores or blocks: it could then neither be stopped, nor wait for
// those children.
static int spawn(pid_t *process, char *const *arguments, int output) {
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO);
  posix_spawn_file_actions_adddup2(&actions, output, STDERR_FILENO);
  posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  sigset_t signals;
  sigemptyset(&signals);
  posix_spawnattr_setsigmask(&attributes, &signals);
  sigfillset(&signals);
  posix_spawnattr_setsigdefault(&attributes, &signals);
  posix_spawnattr_setflags(&attributes,
                           POSIX_SPAWN_SETPGROUP | POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF);
  int code = posix_spawnp(process, arguments[0], &actions, &attributes, arguments, environ);
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&actions);
  return code;
}

static void finish(Batch *batch, Command *command, int status, const char *output) {
  *command = (Command){command->arguments, true, status, output};
  batch->finished++;
}

static void start_next(Context *c, Batch *batch, int lane) {
  Command *command = batch->commands.items[batch->started++];
  StringList arguments = command->arguments;
  PUSH(c, arguments, NULL);
  int ends[2];
  if (pipe2(ends, O_CLOEXEC)) refuse(c, "run", arguments.items[0], errno);
  pid_t process;
  int code = spawn(&process, (char *const *)arguments.items, ends[1]);
  close(ends[1]);
  if (code) {
    close(ends[0]);
    finish(batch, command, COMMAND_NOT_STARTED, strerror(code));
    return;
  }
  batch->lanes[lane] = (Lane){.command = command, .process = process};
  batch->pipes[lane].fd = ends[0];
}

static void fill_lanes(Context *c, Batch *batch) {
  FOR_RANGE (i, batch->width)
    while (!batch->lanes[i].command && batch->started < batch->commands.count)
      start_next(c, batch, i);
}

static void drain(Context *c, Batch *batch, int index) {
  Lane *lane = &batch->lanes[index];
  char bytes[4096];
  ssize_t size = read(batch->pipes[index].fd, bytes, sizeof bytes);
  if (size > 0) text_add_bytes(c, &lane->output, bytes, size);
  if (size > 0 || (size < 0 && errno == EINTR)) return;
  close(batch->pipes[index].fd);
  batch->pipes[index].fd = -1;
  finish(batch, lane->command, reap(lane->process), text_string(&lane->output));
  lane->command = NULL;
}

int batch_advance(Context *c, Batch *batch, int milliseconds) {
  fill_lanes(c, batch);
  if (batch->finished < batch->started && poll(batch->pipes, batch->width, milliseconds) > 0) {
    FOR_RANGE (i, batch->width)
      if (batch->pipes[i].revents) drain(c, batch, i);
    fill_lanes(c, batch);
  }
  return batch->commands.count - batch->finished;
}

// The rest.

// It stays mapped when closed, since a library may leave threads behind.
static void close_library(void *library) { dlclose(library); }

void *shared_library_open(Context *c, const char *path) {
  void *library = dlopen(path_absolute(c, path), RTLD_NOW | RTLD_LOCAL | RTLD_NODELETE);
  if (!library) fail(c, ERROR_INVALID, "cannot load '%s': %s", path, dlerror());
  context_defer(c, close_library, library);
  return library;
}

AnyFunction *shared_library_function(void *library, const char *symbol) {
  void *address = dlsym(library, symbol);
  AnyFunction *function;
  memcpy((void *)&function, (const void *)&address, sizeof function);
  return function;
}

const char *system_variable(const char *name) {
  const char *value = getenv(name);
  return value && *value ? value : NULL;
}

double system_seconds(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

int64_t system_peak_bytes(void) {
  struct rusage usage = {0};
  getrusage(RUSAGE_SELF, &usage);
  return (int64_t)usage.ru_maxrss * 1024;
}

int system_cpu_count(void) {
  cpu_set_t allowed;
  return sched_getaffinity(0, sizeof allowed, &allowed) ? 1 : CPU_COUNT(&allowed);
}
