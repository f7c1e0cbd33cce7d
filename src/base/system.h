// Everything that the compiler asks of the operating system. Whatever is opened, made or started
// here is released with the context. A failure is invalid input, and its message has the path and
// the system's reason.
#ifndef TENON_BASE_SYSTEM_H
#define TENON_BASE_SYSTEM_H

#include "base/text.h"

// Paths. The folder of a bare name is ".", and an extension includes its dot or is empty.
const char *path_folder(Context *c, const char *path);
const char *path_base(const char *path);
const char *path_extension(const char *path);
bool path_has_extension(const char *path, const char *extension); // in either case
const char *path_with_extension(Context *c, const char *path, const char *extension);
// `path` as the file `from` means it: a relative one starts at that file's folder.
const char *path_beside(Context *c, const char *from, const char *path);
const char *path_absolute(Context *c, const char *path);

typedef struct Bytes {
  const unsigned char *data;
  size_t size;
} Bytes;

// Memory that is read in place of the file at `path`, whether or not there is one.
typedef struct HeldFile {
  const char *path;
  Bytes bytes;
  bool is_text;       // IR text, whatever its extension
  const char *origin; // a real file that has these bytes at `offset`; or NULL
  int64_t offset;
} HeldFile;

typedef LIST(HeldFile) HeldFileList;

void file_hold(Context *c, const HeldFile *file);
const HeldFile *file_held(Context *c, const char *path); // or NULL

bool file_exists(const char *path);
bool file_same(const char *a, const char *b);
// Read-only. `data` is never NULL.
Bytes file_map(Context *c, const char *path);
// Without a byte-order mark, and with "\n" for "\r\n". A file that holds a NUL is refused.
const char *file_read_text(Context *c, const char *path);

// A file that appears whole or not at all. It is written under another name beside `path`, and
// removed unless it is committed.
typedef struct PendingFile PendingFile;

PendingFile *file_begin(Context *c, const char *path);
void file_append(Context *c, PendingFile *file, const void *bytes, size_t size);
const char *file_pending_path(const PendingFile *file); // for another program to write
void file_commit(Context *c, PendingFile *file);
// Fails as writing would, and leaves nothing behind.
void file_require_writable(Context *c, const char *path);
void file_write(Context *c, const char *path, const void *bytes, size_t size); // all three steps

void folder_make(Context *c, const char *path); // and its parents
// A new folder under TMPDIR. It is removed with the files in it.
const char *folder_temporary(Context *c);
void folder_remove(const char *path); // a temporary one, before the context ends

// A program to run, found in PATH and given its arguments as they are: there is no shell.
typedef struct Command {
  StringList arguments;
  bool finished;
  int status;         // 0 for success; COMMAND_NOT_STARTED; 128 + N if signal N ended it
  const char *output; // both streams; or why it could not be started
} Command;

enum { COMMAND_NOT_STARTED = -1 };

// Runs commands in the order added, `width` at a time. Those still running when the context ends
// are stopped.
typedef struct Batch Batch;

Batch *batch_create(Context *c, int width);
const Command *batch_add(Context *c, Batch *batch, StringList arguments);
// Waits for up to `milliseconds`, starts what there is room for, and returns how many commands
// have not finished.
int batch_advance(Context *c, Batch *batch, int milliseconds);

// A shared library, loaded by its path; and a function of it, or NULL.
typedef void AnyFunction(void);
void *shared_library_open(Context *c, const char *path);
AnyFunction *shared_library_function(void *library, const char *symbol);

// NULL if the variable is unset or empty.
const char *system_variable(const char *name);
// From an arbitrary start; it never runs backwards.
double system_seconds(void);
// The most memory that this process has held.
int64_t system_peak_bytes(void);
// Those that this process may run on.
int system_cpu_count(void);

#endif
