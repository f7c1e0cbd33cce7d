// `tenon compile`, and the other commands' way to the compiler.
#include "cli/command.h"

#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "base/elf.h"

bool command_is_artifact(const char *path) {
  const char *extension = path_extension(path);
  if (string_equal(extension, ".so") || string_equal(extension, ".a")) return true;
  // Opening a pipe could wait for ever.
  struct stat status;
  unsigned char start[8];
  FILE *file = !stat(path, &status) && S_ISREG(status.st_mode) ? fopen(path, "rb") : NULL;
  if (!file) return false;
  bool is_library = elf_recognizes((Bytes){start, fread(start, 1, sizeof start, file)});
  fclose(file);
  return is_library;
}

static void print_text(void *user, const char *text, size_t length) {
  (void)user;
  terminal_clear_progress();
  fwrite(text, 1, length, stdout);
  fflush(stdout);
}

static void print_note(void *c, const char *note) {
  terminal_clear_progress();
  terminal_notes(LIST_OF((Context *)c, StringList, note));
}

static void free_compiler(void *compiler) { tenon_compiler_free(compiler); }

TenonCompiler *command_compiler(Context *c, Invocation *invocation) {
  TenonCompiler *compiler = tenon_compiler_new();
  if (!compiler) fail(c, ERROR_UNSUPPORTED, "out of memory");
  context_defer(c, free_compiler, compiler);
  FOR_EACH (setting, invocation->settings) {
    if (!setting.flag->for_compiler) continue;
    TenonStatus status = tenon_compiler_set(compiler, setting.flag->name, setting.value);
    if (status == TENON_ERROR_INVALID) MISUSE(c, invocation, "%s", tenon_compiler_error(compiler));
    command_check(c, compiler, status);
  }
  tenon_compiler_on_text(compiler, print_text, NULL);
  tenon_compiler_on_note(compiler, print_note, c);
  if (terminal_is_interactive()) tenon_compiler_on_progress(compiler, terminal_show_progress, NULL);
  return compiler;
}

void command_check(Context *c, const TenonCompiler *compiler, TenonStatus status) {
  terminal_clear_progress();
  if (status)
    fail(c, status == TENON_ERROR_INTERNAL ? ERROR_INTERNAL : ERROR_INVALID, "%s",
         tenon_compiler_error(compiler));
}

// A file may have an equals sign in its name too.
static TenonEntrySource read_entry(Context *c, const char *word) {
  struct stat status;
  int length = (int)strcspn(word, "=/");
  if (word[length] != '=' || !stat(word, &status)) return (TenonEntrySource){.model = word};
  return (TenonEntrySource){format(c, "%.*s", length, word), word + length + 1};
}

EntrySourceList command_entries(Context *c, Invocation *invocation, StringList words) {
  EntrySourceList entries = {0};
  FOR_EACH (word, words) {
    TenonEntrySource entry = read_entry(c, word);
    if (!entry.name && words.count > 1)
      MISUSE(c, invocation,
             "expected one file, but got '%s'; name several as in encode=A.onnx decode=B.onnx",
             join(c, words, "' and '"));
    if (command_is_artifact(entry.model))
      fail(c, ERROR_INVALID, "'%s' is a library, not a model; name the model to compile",
           entry.model);
    PUSH(c, entries, entry);
  }
  return entries;
}

void command_compile(Context *c, Invocation *invocation) {
  const char *output = flag_value(invocation, "output");
  if (!output) MISUSE(c, invocation, "no output is named: add -o OUT.so");
  TenonCompiler *compiler = command_compiler(c, invocation);
  StringList words = LIST_OF(c, StringList, invocation->file);
  APPEND(c, words, invocation->others);
  EntrySourceList entries = command_entries(c, invocation, words);

  double start = system_seconds();
  terminal_defer_signals(compiler);
  command_check(c, compiler,
                tenon_compiler_compile_entries(compiler, entries.items, entries.count, output));
  terminal_resume_signals();
  if (terminal_is_interactive())
    fprintf(stderr, "compiled %s in %.1f s\n", output, system_seconds() - start);
}
