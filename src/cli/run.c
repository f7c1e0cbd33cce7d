// `tenon run`.
#include "cli/command.h"

#include <stdio.h>

#include "base/system.h"
#include "tools/npz.h"
#include "tools/report.h"

static FillMode parse_fill_mode(Context *c, Invocation *invocation, const char *mode) {
  if (!mode || string_equal(mode, "random")) return FILL_RANDOM;
  if (string_equal(mode, "zeros")) return FILL_ZEROS;
  if (string_equal(mode, "ones")) return FILL_ONES;
  MISUSE(c, invocation, "--fill-mode takes zeros, ones or random, not '%s'", mode);
}

// The temporary artifact is removed as soon as it is loaded, so nothing that ends the run can
// leave it behind.
static Session *compile_and_open(Context *c, Invocation *invocation, int threads) {
  TenonCompiler *compiler = command_compiler(c, invocation);
  terminal_defer_signals(compiler);
  const char *folder = folder_temporary(c), *path = format(c, "%s/model.so", folder);
  command_check(c, compiler, tenon_compiler_compile(compiler, invocation->file, path));
  Session *session = session_open(c, path, threads);
  folder_remove(folder);
  terminal_resume_signals();
  return session;
}

static void save_outputs(Context *c, const Session *session, const char *path) {
  StringList names = {0};
  FOR_RANGE (i, session->signature->output_count)
    PUSH(c, names, session->signature->outputs[i].name);
  terminal_defer_signals(NULL);
  npz_write(c, path, names, session->outputs);
  terminal_resume_signals();
}

// A model is compiled for the sizes in the flags, so only an artifact still needs them.
static InputRequest request_inputs(Context *c, Invocation *invocation, bool is_artifact) {
  const char *mode = flag_value(invocation, "fill-mode");
  InputRequest request = is_artifact ? flags_sizes(c, invocation) : (InputRequest){0};
  request.path = flag_value(invocation, "inputs");
  request.may_fill = mode;
  request.fill_mode = parse_fill_mode(c, invocation, mode);
  return request;
}

void command_run(Context *c, Invocation *invocation) {
  int threads = flag_count(c, invocation, "threads"), repeat = flag_count(c, invocation, "repeat");
  Report report = {.top = flag_count(c, invocation, "print-top")};
  bool timed = flag_value(invocation, "print-time"), profiled = flag_value(invocation, "profile");
  const char *outputs = flag_value(invocation, "outputs");
  if (outputs && file_same(outputs, invocation->file))
    fail(c, ERROR_INVALID, "'%s' is the model itself; name a .npz file for the outputs", outputs);
  bool is_artifact = command_is_artifact(invocation->file);
  if (is_artifact) flags_refuse_compiler_options(c, invocation);
  InputRequest request = request_inputs(c, invocation, is_artifact);

  Session *session = is_artifact ? session_open(c, invocation->file, threads)
                                 : compile_and_open(c, invocation, threads);
  StringList notes = {0};
  session_bind(c, session, inputs_gather(c, session->signature, &request, &notes));
  terminal_notes(notes);
  inputs_fill(c, session->signature, session->inputs, request.fill_mode);

  Timing timing = timed ? session_time(c, session, repeat) : (Timing){0};
  if (profiled) report.profile = session_profile(c, session, repeat);
  if (!timed && !profiled)
    FOR_RANGE (run, repeat ? repeat : 1) session_run(c, session);
  if (outputs) save_outputs(c, session, outputs);

  report.session = session;
  report.timing = timed ? &timing : NULL;
  report.summary = !outputs && !report.top && !timed && !profiled;
  fputs(flag_value(invocation, "json") ? report_json(c, &report) : report_text(c, &report), stdout);
}
