// `tenon inspect`.
#include "cli/command.h"

#include <stdio.h>

#include "tools/report.h"

void command_inspect(Context *c, Invocation *invocation) {
  bool values = flag_value(invocation, "values");
  if (!command_is_artifact(invocation->file)) {
    TenonCompiler *compiler = command_compiler(c, invocation);
    command_check(c, compiler, tenon_compiler_inspect(compiler, invocation->file, values));
    return;
  }
  flags_refuse_compiler_options(c, invocation);
  InputRequest request = flags_sizes(c, invocation);
  const Session *session = session_open(c, invocation->file, 0);
  StringList notes = {0};
  const DLTensor *inputs = inputs_gather(c, session->signature, &request, &notes);
  terminal_notes(notes);
  fputs(report_artifact(c, session, inputs, values), stdout);
}
