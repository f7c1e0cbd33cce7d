// `tenon compile`, and the other commands' way to the compiler.
#include "cli/command.h"

#include <stdio.h>
#include <sys/stat.h>

#include "base/system.h"

bool command_is_artifact(const char *path) {
  if (string_equal(path_extension(path), ".so")) return true;
  // Opening a pipe could wait for ever.
  struct stat status;
  char magic[5] = "";
  FILE *file = !stat(path, &status) && S_ISREG(status.st_mode) ? fopen(path, "rb") : NULL;
  if (!file) return false;
  bool is_library = fgets(magic, sizeof magic, file) && string_equal(magic, "\177ELF");
  fclose(file);
  return is_library;
}

static void print_text(void *user, const char *text, size_t length) {
  (void)user;
  terminal_clear_progress();
  fwrite(text, 1, length, stdout);
  fflush(stdout);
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
  if (terminal_is_interactive()) tenon_compiler_on_progress(compiler, terminal_show_progress, NULL);
  return compiler;
}

void command_check(Context *c, const TenonCompiler *compiler, TenonStatus status) {
  terminal_clear_progress();
  if (status)
    fail(c, status == TENON_ERROR_INTERNAL ? ERROR_INTERNAL : ERROR_INVALID, "%s",
         tenon_compiler_error(compiler));
}

void command_compile(Context *c, Invocation *invocation) {
  const char *output = flag_value(invocation, "output");
  if (!output) MISUSE(c, invocation, "no output is named: add -o OUT.so");
  TenonCompiler *compiler = command_compiler(c, invocation);
  if (command_is_artifact(invocation->file))
    fail(c, ERROR_INVALID, "'%s' is a library, not a model; name the model to compile",
         invocation->file);

  double start = system_seconds();
  terminal_defer_signals(compiler);
  command_check(c, compiler, tenon_compiler_compile(compiler, invocation->file, output));
  terminal_resume_signals();
  if (terminal_is_interactive())
    fprintf(stderr, "compiled %s in %.1f s\n", output, system_seconds() - start);
}
