// Finds the C compiler, runs it, and keeps what it makes.
#include "driver/toolchain.h"

#include <string.h>

#include "driver/cache.h"
#include "driver/glibc.h"

enum { POLL_MILLISECONDS = 50, MAX_QUOTED_BYTES = 2000 };

// Contraction stays off because the IR says where each FMA is.
static const char common_flags[] =
    "-O2 -ffp-contract=off -fPIC -fvisibility=hidden -fno-math-errno";

// What one run of the compiler makes.
typedef struct Object {
  const char *path, *key;
  const Command *command; // NULL once the object is ready
  bool generated;
} Object;

struct Toolchain {
  const Job *job;
  StringList compiler; // with any arguments of its own
  const char *setting; // what a user changes to get another
  StringList options;  // from --cross-compiler-options
  const char *version;
  const char *folder;
  Batch *batch;
  LIST(Object) objects;
};

// Splits as a shell would, but knows only blanks and quotes.
static StringList split_words(Context *c, const char *text) {
  StringList words = {0};
  while (*(text += strspn(text, " \t"))) {
    Text word = {0};
    char quote = 0;
    for (; *text && (quote || !strchr(" \t", *text)); text++) {
      if (quote ? *text == quote : *text == '"' || *text == '\'')
        quote ^= *text;
      else
        text_add_bytes(c, &word, text, 1);
    }
    if (quote)
      fail(c, ERROR_INVALID, "the quote in the C compiler's option `%s` is not closed",
           text_string(&word));
    PUSH(c, words, text_string(&word));
  }
  return words;
}

// A path may have blanks in it.
static StringList split_command(Context *c, const char *text) {
  return strchr(text, '/') && file_exists(text) ? LIST_OF(c, StringList, text)
                                                : split_words(c, text);
}

static const Command *start(const Toolchain *t, StringList arguments) {
  StringList command = t->compiler;
  APPEND(t->job->c, command, arguments);
  return batch_add(t->job->c, t->batch, command);
}

static const char *quotation(Context *c, const Command *command) {
  const char *output = command->output;
  int length = (int)strnlen(output, MAX_QUOTED_BYTES);
  while (length && output[length - 1] == '\n') length--;
  return length ? format(c, ". It said:\n%.*s", length, output) : "";
}

static void check(const Toolchain *t, const Command *command) {
  Context *c = t->job->c;
  if (!command->status) return;
  if (command->status == COMMAND_NOT_STARTED)
    fail(c, ERROR_INVALID, "cannot run the C compiler '%s': %s; install %s, or set %s to %s",
         t->compiler.items[0], command->output,
         t->job->options->cross_compiler ? "it" : "GCC or Clang (apt install gcc)", t->setting,
         t->job->options->cross_compiler ? "another" : "one");
  fail(c, ERROR_INVALID,
       "the C compiler '%s' failed with status %d; check that it can build a C program for the "
       "target %s, or set %s to a GCC or Clang that can%s",
       join(c, t->compiler, " "), command->status, t->job->target->name, t->setting,
       quotation(c, command));
}

// A status of 0 proves little: it is also all that we learn if the host program ignores SIGCHLD.
static void check_written(const Toolchain *t, const Command *command, const char *path,
                          const char *what) {
  Context *c = t->job->c;
  if (!file_exists(path) || !file_map(c, path).size)
    fail(c, ERROR_INVALID, "'%s' wrote no %s; set %s to GCC or Clang%s", join(c, t->compiler, " "),
         what, t->setting, quotation(c, command));
}

static void check_generated(const Toolchain *t, const Command *command) {
  Context *c = t->job->c;
  if (command->status && command->status != COMMAND_NOT_STARTED)
    fail(c, ERROR_INTERNAL,
         "the C compiler '%s' works, but failed on generated code with status %d; unless it is too "
         "old for the target %s, this is a bug in Tenon, and --dump-code c shows the code%s",
         join(c, t->compiler, " "), command->status, t->job->target->name, quotation(c, command));
}

static void await(const Toolchain *t, const char *stage, const Command *command) {
  while (batch_advance(t->job->c, t->batch, POLL_MILLISECONDS) && !command->finished)
    job_progress(t->job, stage, 0, 0);
}

static const char *run(const Toolchain *t, const char *stage, StringList arguments) {
  const Command *command = start(t, arguments);
  await(t, stage, command);
  check(t, command);
  return command->output;
}

static void check_architecture(const Toolchain *t) {
  Context *c = t->job->c;
  const Target *target = t->job->target;
  if (!target->architecture) return;
  StringList arguments = t->options;
  PUSH(c, arguments, "-dumpmachine");
  StringList lines = string_split(c, run(t, "starting", arguments), "\n");
  const char *wanted = format(c, "%s-", target->architecture);
  if (lines.count && strncmp(LAST(lines), wanted, strlen(wanted)))
    fail(c, ERROR_INVALID,
         "the C compiler '%s' builds for %s, but the target is %s; name its CPU with "
         "--target, or use --cross-compiler %slinux-gnu-gcc",
         join(c, t->compiler, " "), LAST(lines), target->name, wanted);
}

// Our polynomials round on purpose, and a library linked so changes its host's floats too.
static void refuse_fast_math(Context *c, StringList words) {
  static const char *const unsafe[] = {"-Ofast",
                                       "-ffast-math",
                                       "-funsafe-math-optimizations",
                                       "-fassociative-math",
                                       "-ffinite-math-only",
                                       "-ffp-model=fast"};
  FOR_EACH (word, words)
    FOR_RANGE (i, COUNT_OF(unsafe))
      if (string_equal(word, unsafe[i]))
        fail(c, ERROR_INVALID, "the C compiler's option %s would make results wrong; leave it out",
             word);
}

Toolchain *toolchain_open(const Job *job) {
  Context *c = job->c;
  Toolchain *t = NEW(c, Toolchain);
  t->job = job;
  const Options *options = job->options;
  const char *chosen = options->cross_compiler ? options->cross_compiler : system_variable("CC");
  t->setting = options->cross_compiler ? "--cross-compiler" : "CC";
  if (options->cross_compiler_options) t->options = split_words(c, options->cross_compiler_options);
  if (chosen) t->compiler = split_command(c, chosen);
  if (!t->compiler.count) PUSH(c, t->compiler, "cc");
  refuse_fast_math(c, t->compiler);
  refuse_fast_math(c, t->options);
  t->folder = folder_temporary(c); // before the batch, so that it outlives the compilers
  t->batch = batch_create(c, system_cpu_count());
  t->version = run(t, "starting", LIST_OF(c, StringList, "--version"));
  check_architecture(t);
  return t;
}

const char *toolchain_folder(const Toolchain *toolchain) { return toolchain->folder; }

// Takes in what has finished, and returns how many objects are ready.
static int collect(Toolchain *t, int milliseconds) {
  Context *c = t->job->c;
  batch_advance(c, t->batch, milliseconds);
  int ready = 0;
  FOR_RANGE (i, t->objects.count) {
    Object *object = &t->objects.items[i];
    // Until the first file has compiled, a failure could be anyone's fault.
    if (object->command && object->command->finished && !(i && t->objects.items[0].command)) {
      if (object->generated) check_generated(t, object->command);
      check(t, object->command);
      check_written(t, object->command, object->path, "object file");
      if (object->key) cache_store(c, object->key, file_map(c, object->path));
      object->command = NULL;
    }
    ready += !object->command;
  }
  return ready;
}

void toolchain_tend(Toolchain *toolchain) { collect(toolchain, 0); }

static const char *write_text(const Toolchain *t, const char *name, const char *text) {
  const char *path = format(t->job->c, "%s/%s", t->folder, name);
  file_write(t->job->c, path, text, strlen(text));
  return path;
}

// All that decides what the compiler makes of `input`.
static const char *cache_key(const Toolchain *t, StringList arguments, const char *name,
                             const char *input) {
  Context *c = t->job->c;
  return format(c, "%s\n%s\n%s %s\n%s", t->version, join(c, t->compiler, " "),
                join(c, arguments, " "), name, input);
}

static bool restore(const Toolchain *t, Object object) {
  Bytes cached = object.key ? cache_find(t->job->c, object.key) : (Bytes){0};
  if (cached.data) file_write(t->job->c, object.path, cached.data, cached.size);
  return cached.data;
}

void toolchain_add(Toolchain *toolchain, Unit unit) {
  Context *c = toolchain->job->c;
  StringList arguments = string_split(c, common_flags, " ");
  APPEND(c, arguments, toolchain->options);
  // Whatever -march the compiler defaults to or was given, it may use only what the artifact
  // checks.
  APPEND(c, arguments, toolchain->job->target->baseline_flags);
  APPEND(c, arguments, unit.flags);
  const char *name = format(c, "%s.c", unit.name);
  Object object = {.path = format(c, "%s/%s.o", toolchain->folder, unit.name),
                   .generated = unit.generated};
  if (!unit.includes_files) object.key = cache_key(toolchain, arguments, name, unit.source);
  if (!restore(toolchain, object)) {
    const char *path = write_text(toolchain, name, unit.source);
    APPEND(c, arguments, LIST_OF(c, StringList, "-c", path, "-o", object.path));
    object.command = start(toolchain, arguments);
  }
  PUSH(c, toolchain->objects, object);
  toolchain_tend(toolchain);
}

static const char *preprocess(const Toolchain *t, const char *source) {
  Context *c = t->job->c;
  StringList arguments = t->options;
  APPEND(c, arguments, LIST_OF(c, StringList, "-E", "-P"));
  const char *key = cache_key(t, arguments, "probe.c", source);
  Bytes cached = cache_find(c, key);
  if (cached.data) return name_of_bytes(c, (const char *)cached.data, cached.size);
  PUSH(c, arguments, write_text(t, "probe.c", source));
  const char *output = run(t, "compiling C", arguments);
  cache_store(c, key, (Bytes){(const unsigned char *)output, strlen(output)});
  return output;
}

static void add_stand_in(Toolchain *t, StandIn stand_in) {
  Context *c = t->job->c;
  StringList arguments = t->options;
  APPEND(c, arguments, string_split(c, "-shared -fPIC -fno-builtin -w", " "));
  PUSH(c, arguments, format(c, "-Wl,-soname,%s", stand_in.soname));
  // Not under its own name, or a linker would take it for the real one's file.
  const char *name = format(c, "old-%s", stand_in.soname);
  Object library = {.path = format(c, "%s/%s", t->folder, name),
                    .key = cache_key(t, arguments, stand_in.version_script, stand_in.source)};
  if (!restore(t, library)) {
    const char *script = write_text(t, format(c, "%s.map", name), stand_in.version_script);
    const char *source = write_text(t, format(c, "%s.c", name), stand_in.source);
    APPEND(c, arguments,
           LIST_OF(c, StringList, "-Xlinker", format(c, "--version-script=%s", script), "-o",
                   library.path, source));
    library.command = start(t, arguments);
  }
  PUSH(c, t->objects, library);
}

// Waits for every file, and returns their paths.
static StringList finish_objects(Toolchain *t) {
  for (int ready = 0, total = t->objects.count; ready < total;) {
    ready = collect(t, POLL_MILLISECONDS);
    job_progress(t->job, "compiling C", ready, total);
  }
  StringList paths = {0};
  FOR_EACH (object, t->objects) PUSH(t->job->c, paths, object.path);
  return paths;
}

// The library gets no soname. A program then finds it by the path that it was linked with, as in
// `cc main.c ./model.so`, or by the usual search; and its bytes do not depend on its file's name.
void toolchain_link(Toolchain *toolchain, const char *output) {
  Context *c = toolchain->job->c;
  FOR_EACH (stand_in, glibc_stand_ins(c, preprocess(toolchain, glibc_probe)))
    add_stand_in(toolchain, stand_in);
  StringList arguments = LIST_OF(c, StringList, "-shared", "-Wl,--as-needed", "-o", output);
  APPEND(c, arguments, finish_objects(toolchain));
  APPEND(c, arguments, toolchain->options);
  APPEND(c, arguments, LIST_OF(c, StringList, "-lm", "-ldl", "-pthread"));
  const Command *command = start(toolchain, arguments);
  await(toolchain, "linking", command);
  check(toolchain, command);
  check_written(toolchain, command, output, "library");
}

// A cross compiler knows the archiver that goes with it.
static const char *find_archiver(const Toolchain *t) {
  Context *c = t->job->c;
  StringList arguments = t->options;
  PUSH(c, arguments, "-print-prog-name=ar");
  StringList lines = string_split(c, run(t, "archiving", arguments), "\n");
  return lines.count ? LAST(lines) : "ar";
}

// It is made in our own folder, since `ar` leaves temporary files beside it when interrupted.
void toolchain_archive(Toolchain *toolchain, PendingFile *output) {
  Context *c = toolchain->job->c;
  StringList objects = finish_objects(toolchain);
  const char *archiver = find_archiver(toolchain);
  const char *path = format(c, "%s/archive.a", toolchain->folder);
  StringList words = LIST_OF(c, StringList, archiver, "rcsD", path); // D: no times or owners
  APPEND(c, words, objects);
  const Command *command = batch_add(c, toolchain->batch, words);
  await(toolchain, "archiving", command);
  if (command->status == COMMAND_NOT_STARTED)
    fail(c, ERROR_INVALID, "cannot run the archiver '%s': %s; install it (apt install binutils)",
         archiver, command->output);
  if (command->status)
    fail(c, ERROR_INVALID, "the archiver '%s' failed with status %d%s", archiver, command->status,
         quotation(c, command));
  Bytes archive = file_map(c, path);
  file_append(c, output, archive.data, archive.size);
}
