// `tenon inspect`.
#include "cli/command.h"

#include <stdio.h>

#include "tools/report.h"

void command_inspect(Context *c, Invocation *invocation) {
  bool values = flag_value(invocation, "values");
  int threads = flag_count(c, invocation, "threads");
  if (!command_is_artifact(invocation->file)) {
    if (threads) MISUSE(c, invocation, "--threads is for an artifact; compile the model first");
    TenonCompiler *compiler = command_compiler(c, invocation);
    command_check(c, compiler, tenon_compiler_inspect(compiler, invocation->file, values));
    return;
  }
  flags_refuse_compiler_options(c, invocation);
  ArtifactQuery query = {flags_sizes(c, invocation), threads ? threads : 1, values};
  StringList notes = {0};
  const char *report = report_artifact(c, invocation->file, &query, &notes);
  terminal_notes(notes);
  fputs(report, stdout);
}
