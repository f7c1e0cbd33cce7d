// `tenon opt`.
#include "cli/command.h"

#include "base/system.h"
#include "driver/pipeline.h"

static void free_ir(void *ir) { tenon_ir_free(ir); }

void command_opt(Context *c, Invocation *invocation) {
  TenonCompiler *compiler = command_compiler(c, invocation);
  if (flag_value(invocation, "list-passes")) {
    command_check(c, compiler, tenon_compiler_list_passes(compiler));
    return;
  }
  StringList lists = {0};
  FOR_EACH (setting, invocation->settings)
    if (string_equal(setting.flag->name, "passes")) PUSH(c, lists, setting.value);
  const char *passes = join(c, lists, ","), *output = flag_value(invocation, "output");
  Pipeline pipeline = pipeline_standard(c);
  invocation->misused = true; // if a name is wrong
  pipeline_passes(c, &pipeline, passes);
  invocation->misused = false;
  if (command_is_artifact(invocation->file))
    fail(c, ERROR_INVALID, "'%s' is a library, not a model; name the model", invocation->file);
  if (output) file_require_writable(c, output);

  TenonIr *ir;
  command_check(c, compiler, tenon_ir_load(compiler, invocation->file, &ir));
  context_defer(c, free_ir, ir);
  command_check(c, compiler, tenon_ir_run(ir, passes));
  terminal_defer_signals(compiler);
  command_check(c, compiler, tenon_ir_save(ir, output));
  terminal_resume_signals();
}
