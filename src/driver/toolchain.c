// Finds the C compiler, runs it, and keeps what it makes.
#include "driver/toolchain.h"

#include <string.h>

#include "driver/cache.h"

enum { POLL_MILLISECONDS = 50, MAX_QUOTED_BYTES = 2000 };

// Contraction stays off because the IR says where each FMA is.
static const char common_flags[] =
    "-O2 -ffp-contract=off -fPIC -fvisibility=hidden -fno-math-errno";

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

static void check_generated(const Toolchain *t, const Command *command) {
  Context *c = t->job->c;
  if (command->status && command->status != COMMAND_NOT_STARTED)
    fail(c, ERROR_INTERNAL,
         "the C compiler '%s' works, but failed on generated code with status %d; unless it is too "
         "old for the target %s, this is a bug in Tenon, and --dump-code c shows the code%s",
         join(c, t->compiler, " "), command->status, t->job->target->name, quotation(c, command));
}

static const char *run(const Toolchain *t, const char *stage, StringList arguments) {
  const Command *command = start(t, arguments);
  while (batch_advance(t->job->c, t->batch, POLL_MILLISECONDS)) job_progress(t->job, stage, 0, 0);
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
      if (!file_exists(object->path))
        fail(c, ERROR_INVALID, "'%s' wrote no object file; set %s to GCC or Clang",
             join(c, t->compiler, " "), t->setting);
      if (object->key) cache_store(c, object->key, file_map(c, object->path));
      object->command = NULL;
    }
    ready += !object->command;
  }
  return ready;
}

void toolchain_tend(Toolchain *toolchain) { collect(toolchain, 0); }

void toolchain_add(Toolchain *toolchain, Unit unit) {
  Context *c = toolchain->job->c;
  StringList arguments = string_split(c, common_flags, " ");
  APPEND(c, arguments, toolchain->options);
  // Whatever -march the compiler defaults to or was given, it may use only what the artifact
  // checks.
  APPEND(c, arguments, toolchain->job->target->baseline_flags);
  APPEND(c, arguments, unit.flags);
  Object object = {.path = format(c, "%s/%s.o", toolchain->folder, unit.name),
                   .generated = unit.generated};
  if (!unit.includes_files)
    object.key =
        format(c, "%s\n%s\n%s %s.c\n%s", toolchain->version, join(c, toolchain->compiler, " "),
               join(c, arguments, " "), unit.name, unit.source);

  Bytes cached = object.key ? cache_find(c, object.key) : (Bytes){0};
  if (cached.data) {
    file_write(c, object.path, cached.data, cached.size);
  } else {
    const char *path = path_with_extension(c, object.path, ".c");
    file_write(c, path, unit.source, strlen(unit.source));
    APPEND(c, arguments, LIST_OF(c, StringList, "-c", path, "-o", object.path));
    object.command = start(toolchain, arguments);
  }
  PUSH(c, toolchain->objects, object);
  toolchain_tend(toolchain);
}

// The library gets no soname. A program then finds it by the path that it was linked with, as in
// `cc main.c ./model.so`, or by the usual search; and its bytes do not depend on its file's name.
void toolchain_link(Toolchain *toolchain, const char *output) {
  Context *c = toolchain->job->c;
  for (int ready = 0, total = toolchain->objects.count; ready < total;) {
    ready = collect(toolchain, POLL_MILLISECONDS);
    job_progress(toolchain->job, "compiling C", ready, total);
  }
  StringList arguments = LIST_OF(c, StringList, "-shared", "-o", output);
  FOR_EACH (object, toolchain->objects) PUSH(c, arguments, object.path);
  APPEND(c, arguments, toolchain->options);
  APPEND(c, arguments, LIST_OF(c, StringList, "-lm", "-pthread"));
  run(toolchain, "linking", arguments);
}
