// Runs passes for a job, under the instruments that it asks for: progress, --dump-code, the
// built-in ones and the user's. TENON_VERIFY=1 stands for --verify-each.
#include "base/system.h"
#include "driver/job.h"
#include "graph/passes.h"
#include "lower/passes.h"
#include "schedule/passes.h"
#include "text/text.h"

static void show_progress(const PassContext *context, const Pass *pass, const Module *module,
                          void *job) {
  (void)context, (void)module;
  job_progress(job, pass->name, 0, 0);
}

static void say(const void *job, const char *text) { job_say(job, text); }

static bool verifies_each(const Options *options) {
  const char *value = system_variable("TENON_VERIFY");
  return options->verifies_each || (value && !string_equal(value, "0"));
}

// Whoever keeps the weights apart may want to replace them.
static PassList required_passes(Context *c, const Options *options) {
  PassList required = options->required;
  if (options->separate_weights && !CONTAINS(options->disabled, &pass_isolate_weights))
    PUSH(c, required, &pass_isolate_weights);
  return required;
}

static PassContext context_of(const Job *job, Passage passage) {
  Context *c = job->c;
  const Options *options = job->options;
  InstrumentList instruments = LIST_COPY(c, options->instruments);
  PUSH(c, instruments, (Instrument){.before = show_progress, .data = (void *)job});
  if (verifies_each(options)) PUSH(c, instruments, instrument_verifying());
  Printing printing = options->printing;
  if (printing.only_changed && !printing.before.count && !printing.after.count)
    printing.after = options->pipeline.passes;
  PUSH(c, instruments, instrument_printing(c, (Speaker){say, job}, printing));
  if (options->times_passes) PUSH(c, instruments, instrument_timing(c, (Speaker){say, job}));
  return (PassContext){c,
                       job->target,
                       options->level,
                       required_passes(c, options),
                       options->disabled,
                       options->config,
                       .instruments = instruments,
                       .precedents = job->precedents,
                       .schedules = passage.schedules,
                       .pins = passage.pins,
                       .choices = choices_create(c, options->decisions),
                       .resumed = passage.resumed_after != NULL};
}

static bool has_attached_schedules(Passage passage) {
  return CONTAINS(passage.progress.done, &pass_attach_schedules);
}

typedef struct Start {
  const Job *job;
  const Module *module;
  Progress progress;
} Start;

static void find_progress(Context *c, void *data) {
  Start *start = data;
  start->progress = progress_start(c, &start->job->options->pipeline, start->module);
}

// Among several entries, a pin need match in only one.
static const Pins *match_pins(const Job *job, const Module **module) {
  Context *c = job->c;
  const Options *options = job->options;
  if (!options->pins.count) return NULL;
  const Pins *pins = pins_match(c, options->pins, job->target, module);
  FOR_EACH (pin, options->pins) {
    bool matches = map_get(&pins->matched, pin.text);
    if (matches && options->import.found) map_put(c, options->import.found, pin.text, pins);
    if (!matches && !options->import.found) pin_refuse_unmatched(c, pin);
  }
  return job->target->device ? pins : NULL;
}

Passage job_start(const Job *job, ModelSummary *summary) {
  Context *c = job->c;
  Start start = {job, .module = job_load(job, summary)};
  Passage passage = {0};
  const char *schedule = job->options->schedule;
  FOR_EACH (path, job->options->includes)
    PUSH(c, passage.includes, (TextFile){path, file_read_text(c, path)});
  if (schedule) {
    PassContext context = context_of(job, passage);
    passage.schedule_text = file_read_text(c, schedule);
    passage.schedules = schedule_file_read(&context, schedule, &start.module);
  }
  passage.pins = match_pins(job, &start.module);
  if (!attempt(c, find_progress, &start)) fail(c, c->error_kind, "%s: %s", job->model, c->error);
  passage.progress = start.progress;
  passage.resumed_after = start.module->after;
  if (passage.pins && CONTAINS(passage.progress.done, &pass_plan_devices))
    fail(c, ERROR_INVALID, "--pin comes too late: %s has passed plan-devices; use an earlier dump",
         job->model);
  if (passage.schedules && has_attached_schedules(passage))
    schedule_file_refuse_unused(c, passage.schedules, "the module has passed attach-schedules");
  return passage;
}

void job_blame_dump(const Job *job, Passage passage, void (*action)(Context *, void *),
                    void *data) {
  Context *c = job->c;
  if (attempt(c, action, data)) return;
  if (c->error_kind != ERROR_INTERNAL || !passage.resumed_after)
    fail(c, c->error_kind, "%s", c->error);
  fail(c, ERROR_INVALID,
       "%s is not as the pass '%s' leaves a module: %s\n"
       "Edit a dump from an earlier pass. If this one was not edited, that is a bug in Tenon.",
       job->model, passage.resumed_after, c->error);
}

typedef struct Running {
  const Job *job;
  Passage *passage;
  PassList passes;
} Running;

static void run_passes(Context *c, void *data) {
  const Running *r = data;
  PassContext context = context_of(r->job, *r->passage);
  r->passage->progress =
      manager_run_passes(&context, &r->job->options->pipeline, r->passage->progress, r->passes);
  APPEND(c, r->passage->decisions, context.choices->taken);
  StringList names = {0};
  FOR_EACH (pass, r->passes) PUSH(c, names, pass->name);
  if (names.count) PUSH(c, r->passage->runs, join(c, names, ","));
}

Passage job_run(const Job *job, Passage passage, PassList passes) {
  job_blame_dump(job, passage, run_passes, &(Running){job, &passage, passes});
  if (has_attached_schedules(passage)) passage.schedules = NULL;
  return passage;
}

// Each stage is shown as it stands before an essential pass.
static void dump_stage(const PassContext *context, const Pass *pass, const Module *module,
                       void *data) {
  const Job *job = data;
  if (pass == &pass_separate_outputs && job->options->dumps & DUMP_GRAPH)
    job_say(job, print_module(context->c, module));
  if (pass == &pass_apply_schedules && job->options->dumps & DUMP_TRACE)
    FOR_EACH (kernel, module_running_kernels(context->c, module))
      job_say(job, format(context->c, "%s\n", print_kernel(context->c, kernel)));
}

static void keep_definitions(const PassContext *context, const Pass *pass, const Module *module,
                             void *definitions) {
  if (pass != &pass_apply_schedules) return;
  FOR_EACH (kernel, module->kernels) map_put(context->c, definitions, kernel->name, kernel);
}

Lowered job_lower(const Job *job, Passage passage, Weights *weights) {
  Context *c = job->c;
  const Pipeline *pipeline = &job->options->pipeline;
  Lowered lowered = {0};
  PassContext context = context_of(job, passage);
  context.weights = weights;
  InstrumentList instruments =
      LIST_OF(c, InstrumentList, {.before = dump_stage, .data = (void *)job},
              {.before = keep_definitions, .data = &lowered.definitions});
  APPEND(c, instruments, context.instruments);
  context.instruments = instruments;

  Progress progress = manager_run_rows(&context, pipeline, passage.progress, pipeline->rows.count);
  lowered.module = progress.module;
  lowered.done = progress.done;
  lowered.decisions = passage.decisions;
  APPEND(c, lowered.decisions, context.choices->taken);
  if (job->options->dumps & DUMP_LOOP) job_say(job, print_module(c, lowered.module));
  return lowered;
}
