// `tenon run`.
#include "cli/command.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/system.h"
#include "tools/externals.h"
#include "tools/npz.h"
#include "tools/report.h"

static FillMode parse_fill_mode(Context *c, Invocation *invocation, const char *mode) {
  if (!mode || string_equal(mode, "random")) return FILL_RANDOM;
  if (string_equal(mode, "zeros")) return FILL_ZEROS;
  if (string_equal(mode, "ones")) return FILL_ONES;
  MISUSE(c, invocation, "--fill-mode takes zeros, ones or random, not '%s'", mode);
}

static uint64_t parse_seed(Context *c, Invocation *invocation, const char *text) {
  char *end;
  errno = 0;
  uint64_t seed = strtoull(text, &end, 10);
  if (*text < '0' || *text > '9' || *end || errno)
    MISUSE(c, invocation, "--seed takes a whole number from 0 to %" PRIu64 ", not '%s'", UINT64_MAX,
           text);
  return seed;
}

// All zeros if the flag is absent.
static DLDevice parse_device(Context *c, Invocation *invocation) {
  const char *name = flag_value(invocation, "device");
  DLDevice device = {0};
  if (name && tenon_device_parse(name, &device))
    MISUSE(c, invocation, "--device: %s", tenon_last_error());
  return device;
}

// A model is compiled for the device that it is to run on, unless a target is named.
static TenonCompiler *compiler_for(Context *c, Invocation *invocation, DLDevice device) {
  TenonCompiler *compiler = command_compiler(c, invocation);
  if (device.device_type > kDLCPU && !flag_value(invocation, "target"))
    command_check(
        c, compiler,
        tenon_compiler_set(compiler, "target", tenon_device_type_name(device.device_type)));
  return compiler;
}

// The temporary artifact is removed as soon as it is loaded, so nothing that ends the run can
// leave it behind. The model is the `text` of a program or, without that, a file.
static Session *compile_and_open(Context *c, TenonCompiler *compiler, const char *file,
                                 const char *text, Opening opening) {
  terminal_defer_signals(compiler);
  const char *folder = folder_temporary(c), *path = format(c, "%s/model.so", folder);
  if (text) {
    file = format(c, "%s/model.tns", folder);
    file_write(c, file, text, strlen(text));
  }
  command_check(c, compiler, tenon_compiler_compile(compiler, file, path));
  Session *session = session_open(c, path, opening);
  folder_remove(folder);
  terminal_resume_signals();
  return session;
}

typedef struct Survey {
  const Session *session;
  Roofs roofs;
} Survey;

// On the instruction set and the number of threads that the model ran on.
static void measure_roofs(Context *c, void *data) {
  Survey *survey = data;
  const char *target = survey->session->signature->target;
  if (survey->session->signature->device.device_type != kDLCPU)
    fail(c, ERROR_UNSUPPORTED, "they are measured only on the CPU");
  int threads = tenon_model_threads(survey->session->model);
  TenonCompiler *compiler = command_compiler(c, &(Invocation){0});
  command_check(c, compiler, tenon_compiler_set(compiler, "target", target));
  const char *program = roofs_program(c, target, threads);
  survey->roofs =
      roofs_measure(c, compile_and_open(c, compiler, NULL, program, (Opening){.threads = threads}));
}

static void save_text(Context *c, const char *path, const char *text) {
  terminal_defer_signals(NULL);
  file_write(c, path, text, strlen(text));
  terminal_resume_signals();
}

// An artifact runs where there is no C compiler, and its profile is still worth having there.
static void save_page(Context *c, const Invocation *invocation, const Report *report,
                      const char *path) {
  Survey survey = {.session = report->session};
  bool measured = attempt(c, measure_roofs, &survey);
  if (terminal_was_interrupted()) fail(c, ERROR_INVALID, "interrupted");
  if (!measured)
    terminal_notes(LIST_OF(c, StringList, format(c, "the plot has no roofs: %s", c->error)));
  save_text(c, path,
            report_page(c, report, path_base(invocation->file), measured ? &survey.roofs : NULL));
}

// The file that a flag asks for, or NULL. Every file is checked before any is written.
static const char *result_path(Context *c, const Invocation *invocation, const char *flag,
                               StringList *taken) {
  const char *path = flag_value(invocation, flag);
  if (!path) return NULL;
  if (file_same(path, invocation->file))
    fail(c, ERROR_INVALID, "'%s' is the model itself; name another file for --%s", path, flag);
  FOR_EACH (other, *taken)
    if (string_equal(path, other) || file_same(path, other))
      fail(c, ERROR_INVALID, "'%s' is named twice; name another file for --%s", path, flag);
  file_require_writable(c, path);
  PUSH(c, *taken, path);
  return path;
}

static void save_outputs(Context *c, const Session *session, const char *path) {
  NamedArrays outputs = session_outputs(c, session);
  terminal_defer_signals(NULL);
  npz_write(c, path, outputs.names, outputs.arrays.items);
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

static StringList external_libraries(Context *c, const Invocation *invocation) {
  StringList paths = {0};
  FOR_EACH (setting, invocation->settings)
    if (string_equal(setting.flag->name, "externals")) PUSH(c, paths, setting.value);
  return paths;
}

void command_run(Context *c, Invocation *invocation) {
  Opening opening = {flag_count(c, invocation, "threads"), flag_value(invocation, "entry"),
                     flag_value(invocation, "weights-file"), .device = parse_device(c, invocation)};
  int repeat = flag_count(c, invocation, "repeat");
  const char *seeded = flag_value(invocation, "seed");
  uint64_t seed = seeded ? parse_seed(c, invocation, seeded) : 0;
  Report report = {.top = flag_count(c, invocation, "print-top")};
  StringList taken = {0};
  const char *outputs = result_path(c, invocation, "outputs", &taken);
  const char *page = result_path(c, invocation, "profile-html", &taken);
  const char *trace = result_path(c, invocation, "profile-trace", &taken);
  bool timed = flag_value(invocation, "print-time");
  bool profiled = flag_value(invocation, "profile") || page || trace;
  bool is_artifact = command_is_artifact(invocation->file);
  if (is_artifact) flags_refuse_compiler_options(c, invocation);
  InputRequest request = request_inputs(c, invocation, is_artifact);

  Session *session = is_artifact ? session_open(c, invocation->file, opening)
                                 : compile_and_open(c, compiler_for(c, invocation, opening.device),
                                                    invocation->file, NULL, opening);
  StringList libraries = external_libraries(c, invocation), notes = {0};
  if (seeded) tenon_model_seed(session->model, seed);
  externals_register(c, session->module, libraries);
  if (libraries.count && !tenon_module_external_count(session->module))
    PUSH(c, notes, "--externals is not used: the model calls no external function");
  session_bind(c, session, inputs_gather(c, session->signature, &request, &notes));
  terminal_notes(notes);
  inputs_fill(c, session->signature, session->inputs, request.fill_mode);

  Timing timing = timed ? session_time(c, session, repeat) : (Timing){0};
  Profile profile = profiled ? session_profile(c, session, repeat) : (Profile){0};
  if (!timed && !profiled)
    FOR_RANGE (run, repeat ? repeat : 1) session_run(c, session);
  if (seeded && (timed || profiled)) { // the clock chose how many runs have drawn
    tenon_model_seed(session->model, seed);
    session_run(c, session);
  }
  if (outputs) save_outputs(c, session, outputs);

  report.session = session;
  report.timing = timed ? &timing : NULL;
  report.profile = profiled ? &profile : NULL;
  report.summary = !outputs && !report.top && !timed && !profiled;
  if (trace) save_text(c, trace, report_trace(c, &report));
  if (page) save_page(c, invocation, &report, page);
  fputs(flag_value(invocation, "json") ? report_json(c, &report) : report_text(c, &report), stdout);
}
