// A compiler and its options. Each job gets a context of its own, and whatever fails inside it
// arrives here as a status and a message.
#include <locale.h>
#include <stdlib.h>
#include <string.h>

#include "driver/api/api.h"
#include "driver/pipeline.h"
#include "ops/ops.h"

void job_say(const Job *job, const char *text) {
  const Listener *listener = job->listener;
  if (listener->on_text) listener->on_text(listener->text_user, text, strlen(text));
}

void job_note(const Job *job, const char *note) {
  const Listener *listener = job->listener;
  if (listener->on_note) listener->on_note(listener->note_user, note);
}

void job_progress(const Job *job, const char *stage, int done, int total) {
  const Listener *listener = job->listener;
  if (listener->on_progress) listener->on_progress(listener->progress_user, stage, done, total);
  context_poll(job->c);
}

const char *tenon_version(void) { return TENON_VERSION; }

static void set_defaults(Context *c, void *options) { *(Options *)options = options_default(c); }

TenonCompiler *tenon_compiler_new(void) {
  TenonCompiler *compiler = calloc(1, sizeof *compiler);
  Context *c = compiler ? context_create() : NULL;
  if (!c || !attempt(c, set_defaults, &compiler->options)) {
    context_destroy(c);
    free(compiler);
    return NULL;
  }
  compiler->c = c;
  compiler->error = "";
  return compiler;
}

void tenon_compiler_free(TenonCompiler *compiler) {
  if (compiler) context_destroy(compiler->c);
  free(compiler);
}

void tenon_compiler_on_text(TenonCompiler *compiler, TenonTextCallback *callback, void *user) {
  compiler->listener.on_text = callback;
  compiler->listener.text_user = user;
}

void tenon_compiler_on_note(TenonCompiler *compiler, TenonNoteCallback *callback, void *user) {
  compiler->listener.on_note = callback;
  compiler->listener.note_user = user;
}

void tenon_compiler_on_progress(TenonCompiler *compiler, TenonProgressCallback *callback,
                                void *user) {
  compiler->listener.on_progress = callback;
  compiler->listener.progress_user = user;
}

void tenon_compiler_interrupt(TenonCompiler *compiler) {
  atomic_store(&compiler->listener.interrupted, true);
}

const char *tenon_compiler_error(const TenonCompiler *compiler) { return compiler->error; }

static void copy_error(Context *c, void *data) {
  TenonCompiler *compiler = data;
  compiler->error = name_of(c, compiler->error);
}

TenonStatus api_report(TenonCompiler *compiler, ErrorKind kind, const char *message) {
  compiler->error = message;
  if (!attempt(compiler->c, copy_error, compiler)) compiler->error = "out of memory";
  switch (kind) {
  case ERROR_NONE: return TENON_OK;
  case ERROR_INVALID: return TENON_ERROR_INVALID;
  case ERROR_UNSUPPORTED: return TENON_ERROR_UNSUPPORTED;
  case ERROR_INTERNAL: break;
  }
  return TENON_ERROR_INTERNAL;
}

// Numbers are read and written with a point, whatever locale the host program has set.
bool api_attempt(Context *c, void (*action)(Context *, void *), void *data) {
  locale_t plain = newlocale(LC_ALL_MASK, "C", NULL);
  if (!plain) {
    c->error_kind = ERROR_UNSUPPORTED;
    c->error = "out of memory";
    return false;
  }
  locale_t previous = uselocale(plain);
  bool succeeded = attempt(c, action, data);
  freelocale(uselocale(previous));
  return succeeded;
}

TenonStatus api_guard(TenonCompiler *compiler, Context *c, void (*action)(Context *, void *),
                      void *data) {
  if (!c) return api_report(compiler, ERROR_UNSUPPORTED, "out of memory");
  bool succeeded = api_attempt(c, action, data);
  bool interrupted = c != compiler->c && atomic_exchange(&compiler->listener.interrupted, false);
  if (succeeded) return TENON_OK;
  // On its way out, an interruption may have been taken for another failure.
  return interrupted ? api_report(compiler, ERROR_INVALID, "interrupted")
                     : api_report(compiler, c->error_kind, c->error);
}

const char *api_string(Context *c, const char *string, const char *what) {
  if (!string) fail(c, ERROR_INVALID, "%s is NULL", what);
  return name_of(c, string);
}

Job api_job(Context *c, const TenonCompiler *compiler, const char *model) {
  const Options *options = CLONE(c, &compiler->options);
  if (!c->operators) ops_install(c);
  c->interrupted = &compiler->listener.interrupted;
  FOR_RANGE (i, compiler->files.count) file_hold(c, &compiler->files.items[i]);
  return (Job){c, options, target_parse(c, options->target), &compiler->listener,
               .model = api_string(c, model, "the model's path")};
}

typedef struct Setting {
  Options *options;
  const char *option, *value;
} Setting;

static void apply(Context *c, void *data) {
  const Setting *setting = data;
  options_set(c, setting->options, api_string(c, setting->option, "the option"),
              api_string(c, setting->value, "the option's value"));
}

TenonStatus tenon_compiler_set(TenonCompiler *compiler, const char *option, const char *value) {
  return api_guard(compiler, compiler->c, apply, &(Setting){&compiler->options, option, value});
}

typedef struct Request {
  TenonCompiler *compiler;
  const char *model, *output;
  bool values;
  const TenonEntrySource *entries;
  int count;
  const char *artifact;
} Request;

static TenonStatus serve(void (*action)(Context *, void *), Request request) {
  Context *c = context_create();
  TenonStatus status = api_guard(request.compiler, c, action, &request);
  context_destroy(c);
  return status;
}

static void compile(Context *c, void *data) {
  const Request *request = data;
  const char *output = api_string(c, request->output, "the output's path");
  Job job = api_job(c, request->compiler, request->model);
  job_compile(job_start_entries(&job, request->entries, request->count), output);
}

TenonStatus tenon_compiler_compile(TenonCompiler *compiler, const char *model, const char *output) {
  TenonEntrySource lone = {.model = model};
  return serve(compile, (Request){compiler, model, output, .entries = &lone, .count = 1});
}

TenonStatus tenon_compiler_compile_entries(TenonCompiler *compiler, const TenonEntrySource *entries,
                                           int count, const char *output) {
  return serve(compile, (Request){compiler, "", output, .entries = entries, .count = count});
}

static void repack(Context *c, void *data) {
  const Request *request = data;
  const char *artifact = api_string(c, request->artifact, "the artifact's path");
  const char *output = api_string(c, request->output, "the output's path");
  Job job = api_job(c, request->compiler, "");
  job_repack(&job, artifact, request->entries, request->count, output);
}

TenonStatus tenon_compiler_repack(TenonCompiler *compiler, const char *artifact,
                                  const TenonEntrySource *entries, int count, const char *output) {
  return serve(repack, (Request){compiler, .output = output, .entries = entries, .count = count,
                                 .artifact = artifact});
}

static void inspect(Context *c, void *data) {
  const Request *request = data;
  Job job = api_job(c, request->compiler, request->model);
  job_inspect(&job, request->values);
}

TenonStatus tenon_compiler_inspect(TenonCompiler *compiler, const char *model, bool values) {
  return serve(inspect, (Request){compiler, model, .values = values});
}

static void list_passes(Context *c, void *data) {
  const Request *request = data;
  Job job = api_job(c, request->compiler, "");
  job_say(&job, pipeline_describe(c, &job.options->pipeline));
}

TenonStatus tenon_compiler_list_passes(TenonCompiler *compiler) {
  return serve(list_passes, (Request){.compiler = compiler});
}
