// `tenon verify`.
#include "cli/command.h"

#include <math.h>
#include <stdlib.h>

static double parse_tolerance(Context *c, Invocation *invocation) {
  const char *value = flag_value(invocation, "rtol");
  if (!value) return 0;
  char *end;
  double tolerance = strtod(value, &end);
  if (*end || !isfinite(tolerance) || tolerance <= 0)
    MISUSE(c, invocation, "--rtol takes a positive number, such as 1e-3, not '%s'", value);
  return tolerance;
}

void command_verify(Context *c, Invocation *invocation) {
  TenonVerification how = {flag_value(invocation, "inputs"), flag_value(invocation, "expect"),
                           parse_tolerance(c, invocation), flag_count(c, invocation, "threads"),
                           flag_value(invocation, "json")};
  if (how.expected && !how.inputs)
    MISUSE(c, invocation, "--expect needs --inputs: the arrays that gave those results");
  if (command_is_artifact(invocation->file))
    fail(c, ERROR_INVALID, "'%s' is a library; name the model, which is compiled anew",
         invocation->file);
  TenonCompiler *compiler = command_compiler(c, invocation);
  bool agrees = false;
  terminal_defer_signals(compiler);
  command_check(c, compiler, tenon_compiler_verify(compiler, invocation->file, &how, &agrees));
  terminal_resume_signals();
  if (!agrees) fail(c, ERROR_INVALID, "the compiled model differs from its reference");
}
