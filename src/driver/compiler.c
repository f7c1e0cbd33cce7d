// The public interface of the compiler. Each job gets a context of its own, and whatever fails
// inside it arrives here as a status and a message.
#include "tenon/compiler.h"

#include <locale.h>
#include <stdlib.h>
#include <string.h>

#include "driver/job.h"
#include "ops/ops.h"

struct TenonCompiler {
  Context *c; // owns the options and the latest error
  Options options;
  Listener listener;
  const char *error;
};

void job_say(const Job *job, const char *text) {
  const Listener *listener = job->listener;
  if (listener->on_text) listener->on_text(listener->text_user, text, strlen(text));
}

void job_progress(const Job *job, const char *stage, int done, int total) {
  const Listener *listener = job->listener;
  if (listener->on_progress) listener->on_progress(listener->progress_user, stage, done, total);
  if (atomic_load(&listener->interrupted)) fail(job->c, ERROR_INVALID, "interrupted");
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

static TenonStatus report(TenonCompiler *compiler, ErrorKind kind, const char *message) {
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

typedef struct Setting {
  Options *options;
  const char *option, *value;
} Setting;

static void apply(Context *c, void *data) {
  const Setting *setting = data;
  options_set(c, setting->options, setting->option, setting->value);
}

TenonStatus tenon_compiler_set(TenonCompiler *compiler, const char *option, const char *value) {
  if (!option || !value) return report(compiler, ERROR_INVALID, "an option or its value is NULL");
  if (attempt(compiler->c, apply, &(Setting){&compiler->options, option, value})) return TENON_OK;
  return report(compiler, compiler->c->error_kind, compiler->c->error);
}

typedef struct Request {
  const TenonCompiler *compiler;
  const char *model;
  const char *output; // NULL to inspect
  bool values;
} Request;

static void restore_locale(void *previous) { freelocale(uselocale(previous)); }

// Numbers are read and written with a point, whatever locale the host program has set.
static void use_plain_locale(Context *c) {
  locale_t plain = newlocale(LC_ALL_MASK, "C", NULL);
  if (!plain) fail(c, ERROR_UNSUPPORTED, "out of memory");
  context_defer(c, restore_locale, uselocale(plain));
}

static void work(Context *c, void *data) {
  const Request *request = data;
  const Options *options = &request->compiler->options;
  use_plain_locale(c);
  ops_install(c);
  Job job = {c, options, target_parse(c, options->target), &request->compiler->listener,
             request->model};
  if (request->output)
    job_compile(&job, request->output);
  else
    job_inspect(&job, request->values);
}

static TenonStatus serve(TenonCompiler *compiler, Request request) {
  if (!request.model) return report(compiler, ERROR_INVALID, "the model's path is NULL");
  Context *c = context_create();
  if (!c) return report(compiler, ERROR_UNSUPPORTED, "out of memory");
  TenonStatus status =
      attempt(c, work, &request) ? TENON_OK : report(compiler, c->error_kind, c->error);
  context_destroy(c);
  atomic_store(&compiler->listener.interrupted, false);
  return status;
}

TenonStatus tenon_compiler_compile(TenonCompiler *compiler, const char *model, const char *output) {
  if (!output) return report(compiler, ERROR_INVALID, "the output's path is NULL");
  return serve(compiler, (Request){compiler, model, .output = output});
}

TenonStatus tenon_compiler_inspect(TenonCompiler *compiler, const char *model, bool values) {
  return serve(compiler, (Request){compiler, model, .values = values});
}
