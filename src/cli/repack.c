// `tenon repack`.
#include "cli/command.h"

#include <stdio.h>

#include "base/system.h"

static void print_note(void *c, const char *text, size_t length) {
  terminal_clear_progress();
  terminal_notes(string_split(c, name_of_bytes(c, text, length), "\n"));
}

void command_repack(Context *c, Invocation *invocation) {
  const char *output = flag_value(invocation, "output");
  if (!invocation->others.count)
    MISUSE(c, invocation, "name the library and then the new model: tenon repack %s",
           invocation->command->operands);
  if (!output) MISUSE(c, invocation, "no output is named: add -o NEW.weights");
  if (file_exists(invocation->file) && !command_is_artifact(invocation->file))
    fail(c, ERROR_INVALID, "'%s' is not a library; name what tenon compile wrote first",
         invocation->file);
  EntrySourceList entries = command_entries(c, invocation, invocation->others);
  TenonCompiler *compiler = command_compiler(c, invocation);
  tenon_compiler_on_text(compiler, print_note, c);

  double start = system_seconds();
  terminal_defer_signals(compiler);
  command_check(
      c, compiler,
      tenon_compiler_repack(compiler, invocation->file, entries.items, entries.count, output));
  terminal_resume_signals();
  if (terminal_is_interactive())
    fprintf(stderr, "packed %s in %.1f s\n", output, system_seconds() - start);
}
