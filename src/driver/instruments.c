// Runs the pipeline for a job, and watches it: progress, --dump-code, and these variables.
//
//   TENON_VERIFY=1          after every pass, the module must verify, and read back as printed
//   TENON_DUMP_AFTER=PASS   prints the module after that pass, or after `all`
//   TENON_TIME_PASSES=1     prints how long each pass takes, and the peak of memory so far
#include <string.h>

#include "base/system.h"
#include "driver/job.h"
#include "driver/pipeline.h"
#include "ir/verify.h"
#include "text/text.h"

typedef struct Watch {
  const Job *job;
  const char *dump_after;
  double started;
  Map definitions;
} Watch;

static void show_progress(const PassContext *context, const Pass *pass, const Module *module,
                          void *data) {
  (void)context, (void)module;
  job_progress(((const Watch *)data)->job, pass->name, 0, 0);
}

static const Kernel *dump_kernel(Context *c, const Kernel *kernel, void *data) {
  job_say(((const Watch *)data)->job, format(c, "%s\n", print_kernel(c, kernel)));
  return kernel;
}

// Each stage is shown as it stands before a pass that runs at every level.
static void dump_stage(const PassContext *context, const Pass *pass, const Module *module,
                       void *data) {
  const Job *job = ((const Watch *)data)->job;
  if (string_equal(pass->name, "separate-outputs") && job->options->dumps & DUMP_GRAPH)
    job_say(job, print_module(context->c, module));
  if (string_equal(pass->name, "apply-schedules") && job->options->dumps & DUMP_TRACE)
    module_change_kernels(context->c, module, dump_kernel, data);
}

static void keep_definitions(const PassContext *context, const Pass *pass, const Module *module,
                             void *data) {
  if (!string_equal(pass->name, "apply-schedules")) return;
  FOR_EACH (kernel, module->kernels)
    map_put(context->c, &((Watch *)data)->definitions, kernel->name, kernel);
}

static void dump_after(const PassContext *context, const Pass *pass, const Module *module,
                       void *data) {
  const Watch *watch = data;
  if (!string_equal(watch->dump_after, "all") && !string_equal(watch->dump_after, pass->name))
    return;
  job_say(watch->job, format(context->c, "# after %s\n", pass->name));
  Module dump = *module;
  dump.after = context->row;
  job_say(watch->job, print_module(context->c, &dump));
}

static void start_clock(const PassContext *context, const Pass *pass, const Module *module,
                        void *data) {
  (void)context, (void)pass, (void)module;
  ((Watch *)data)->started = system_seconds();
}

static void stop_clock(const PassContext *context, const Pass *pass, const Module *module,
                       void *data) {
  const Watch *watch = data;
  double milliseconds = 1e3 * (system_seconds() - watch->started);
  job_say(watch->job,
          format(context->c, "# %-22s %9.1f ms  %6.0f MB  %5d kernels\n", pass->name, milliseconds,
                 (double)system_peak_bytes() / 1e6, module->kernels.count));
}

static const char *line_around(Context *c, const char *text, size_t offset) {
  while (offset && text[offset - 1] != '\n') offset--;
  return name_of_bytes(c, text + offset, strcspn(text + offset, "\n"));
}

static void check_module(Context *c, void *module) {
  verify_module(c, module, ERROR_INTERNAL);
  const char *printed = print_module(c, module);
  const char *again = print_module(c, read_module(c, "printed", printed));
  size_t same = 0;
  while (printed[same] && printed[same] == again[same]) same++;
  if (printed[same] != again[same])
    fail(c, ERROR_INTERNAL, "the line\n%s\nreads back as\n%s", line_around(c, printed, same),
         line_around(c, again, same));
}

static void check_after(Context *c, const char *stage, const Module *module) {
  if (!attempt(c, check_module, (void *)module))
    fail(c, ERROR_INTERNAL, "after %s: %s", stage, c->error);
}

static void verify_after(const PassContext *context, const Pass *pass, const Module *module,
                         void *data) {
  (void)data;
  check_after(context->c, pass->name, module);
}

static bool is_switched_on(const char *variable) {
  const char *value = system_variable(variable);
  return value && !string_equal(value, "0");
}

Lowered job_lower(const Job *job, const Module *module, Weights *weights) {
  Context *c = job->c;
  Watch watch = {.job = job, .dump_after = system_variable("TENON_DUMP_AFTER")};
  PassContext context = {
      .c = c, .target = job->target, .level = job->options->level, .weights = weights};
  PUSH(c, context.instruments, (Instrument){.before = show_progress, .data = &watch});
  PUSH(c, context.instruments, (Instrument){.before = dump_stage, .data = &watch});
  PUSH(c, context.instruments, (Instrument){.before = keep_definitions, .data = &watch});
  if (is_switched_on("TENON_TIME_PASSES"))
    PUSH(c, context.instruments, (Instrument){start_clock, stop_clock, &watch});
  if (watch.dump_after) {
    if (!string_equal(watch.dump_after, "all") && !pipeline_find(watch.dump_after))
      fail(c, ERROR_INVALID, "TENON_DUMP_AFTER is '%s'; it may be all, %s", watch.dump_after,
           join(c, pipeline_names(c), ", "));
    PUSH(c, context.instruments, (Instrument){.after = dump_after, .data = &watch});
  }
  if (is_switched_on("TENON_VERIFY")) {
    check_after(c, "reading", module);
    PUSH(c, context.instruments, (Instrument){.after = verify_after});
  }

  module = pipeline_run(&context, module, NULL, NULL);
  if (job->options->dumps & DUMP_LOOP) job_say(job, print_module(c, module));
  return (Lowered){module, watch.definitions};
}
