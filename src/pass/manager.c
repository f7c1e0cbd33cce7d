// Decides which passes run, and runs them between the instruments.
#include "pass/manager.h"

// Why a pass runs, from the weakest reason to the strongest.
typedef enum Reason { REASON_NONE, REASON_ASKED, REASON_NEEDED } Reason;

typedef struct Run {
  const PassContext *context;
  const Pipeline *pipeline;
  Progress progress;
  int next;    // the first row that the module has not passed
  int entered; // how many instruments
  // What to run: passes by name, and then the rows before `end`.
  PassList passes;
  int end;
} Run;

static int first_row_ahead(Context *c, const Pipeline *pipeline, const Module *module) {
  return module->after ? pipeline_row(c, pipeline, module->after) + 1 : 0;
}

void progress_check(Context *c, const Pipeline *pipeline, const Module *module) {
  FOR_EACH (row, SLICE(pipeline->rows, 0, first_row_ahead(c, pipeline, module))) {
    const char *work = row.pass->find_work ? row.pass->find_work(c, module) : NULL;
    if (work)
      fail(c, ERROR_INVALID,
           "the module comes after '%s', but holds %s, which only the earlier pass '%s' takes; "
           "make that change before that pass",
           module->after, work, row.pass->name);
  }
}

Progress progress_start(Context *c, const Pipeline *pipeline, const Module *module) {
  progress_check(c, pipeline, module);
  Progress progress = {.module = module};
  FOR_EACH (row, SLICE(pipeline->rows, 0, first_row_ahead(c, pipeline, module)))
    PUSH_UNIQUE(c, progress.done, row.pass);
  return progress;
}

static void move_to(Run *r, const Module *module, int next) {
  Context *c = r->context->c;
  Module *moved = CLONE(c, module);
  moved->after = next ? pipeline_row_name(c, r->pipeline, next - 1) : NULL;
  r->progress.module = moved;
  r->next = next;
}

// Every instrument is asked, even after one has said no.
static bool instruments_agree(const Run *r, const Pass *pass) {
  bool agree = true;
  FOR_EACH (instrument, r->context->instruments)
    if (instrument.should_run)
      agree &= instrument.should_run(r->context, pass, r->progress.module, instrument.data);
  return agree;
}

// Afterwards the module stands before the row `next`.
static void run_one(Run *r, const Pass *pass, Reason reason, int next) {
  const PassContext *context = r->context;
  if (pass->essential || CONTAINS(context->required, pass)) reason = REASON_NEEDED;
  if (reason == REASON_ASKED && !instruments_agree(r, pass)) {
    move_to(r, r->progress.module, next);
    return;
  }
  FOR_EACH (instrument, context->instruments)
    if (instrument.before) instrument.before(context, pass, r->progress.module, instrument.data);
  move_to(r, pass_run(context, pass, r->progress.module), next);
  PUSH_UNIQUE(context->c, r->progress.done, pass);
  for (int i = context->instruments.count; i-- > 0;) {
    Instrument instrument = context->instruments.items[i];
    if (instrument.after) instrument.after(context, pass, r->progress.module, instrument.data);
  }
}

// The prerequisites that have not run, in the pipeline's order.
static PassList missing_needs(const Run *r, const Pass *pass) {
  Context *c = r->context->c;
  PassList needs = {0}, missing = {0};
  FOR_EACH (need, pipeline_passes(c, r->pipeline, pass->needs))
    FOR_EACH (leaf, pass_leaves(c, need))
      if (leaf == need || pass_is_enabled(r->context, leaf)) PUSH(c, needs, leaf);
  FOR_EACH (need, r->pipeline->passes) {
    if (!CONTAINS(needs, need) || CONTAINS(r->progress.done, need)) continue;
    if (CONTAINS(r->context->disabled, need))
      fail(c, ERROR_INVALID, "'%s' needs '%s', which is disabled; disable both, or neither",
           pass->name, need->name);
    PUSH(c, missing, need);
  }
  return missing;
}

static void request(Run *r, const Pass *pass, Reason reason);

static void request_needs(Run *r, const Pass *pass) {
  FOR_EACH (need, missing_needs(r, pass))
    if (!CONTAINS(r->progress.done, need)) request(r, need, REASON_NEEDED);
}

static _Noreturn void refuse_too_late(const Run *r, const Pass *pass) {
  Context *c = r->context->c;
  bool again = !pass->until && CONTAINS(r->progress.done, pass);
  fail(c, ERROR_INVALID, "'%s' cannot run%s: its place is %s, and the module comes after '%s'",
       pass->name, again ? " again" : " now",
       pass->until ? format(c, "before '%s'", pass->until) : "earlier in the pipeline",
       r->progress.module->after);
}

static Reason *no_reasons(const Run *r) {
  return NEW_ARRAY(r->context->c, Reason, r->pipeline->rows.count);
}

// Runs the rows before `end` that have a reason to, or are essential, or that those need; and those
// that a later row will need when the module is compiled onward, since it cannot come back.
static void run_rows(Run *r, Reason *reasons, int end) {
  const PassRow *rows = r->pipeline->rows.items;
  for (int row = r->pipeline->rows.count - 1; row >= r->next && end > r->next; row--) {
    if (rows[row].pass->essential) reasons[row] = REASON_NEEDED;
    if (!reasons[row] && !(row >= end && pass_is_enabled(r->context, rows[row].pass))) continue;
    FOR_EACH (need, missing_needs(r, rows[row].pass)) {
      int place = pipeline_next_row(r->pipeline, need, r->next);
      if (0 <= place && place < row) reasons[place] = REASON_NEEDED;
    }
  }
  for (int row = r->next; row < end; row++) {
    if (!reasons[row]) continue;
    request_needs(r, rows[row].pass);
    if (r->next > row) refuse_too_late(r, rows[row].pass);
    run_one(r, rows[row].pass, reasons[row], row + 1);
  }
}

static void run_enabled_rows(Run *r, int begin, int end) {
  Reason *reasons = no_reasons(r);
  for (int row = begin; row < end; row++)
    if (pass_is_enabled(r->context, r->pipeline->rows.items[row].pass)) reasons[row] = REASON_ASKED;
  run_rows(r, reasons, end);
  if (end > r->next) move_to(r, r->progress.module, end);
}

static void request_sequence(Run *r, const Pass *sequence) {
  int first = pipeline_next_row(r->pipeline, sequence, 0);
  if (first >= 0) {
    int end = pipeline_row(r->context->c, r->pipeline, sequence->name) + 1;
    if (end <= r->next) refuse_too_late(r, sequence);
    run_enabled_rows(r, first, end);
    return;
  }
  for (const Pass *const *step = sequence->steps; *step; step++)
    if (pass_is_enabled(r->context, *step)) request(r, *step, REASON_ASKED);
}

// The module stays where it is, unless this pass's row is the very next. So the rows in between
// still run when it is compiled onward.
static void request_movable(Run *r, const Pass *pass, Reason reason) {
  const Pipeline *pipeline = r->pipeline;
  request_needs(r, pass);
  run_rows(r, no_reasons(r), pipeline_next_row(pipeline, pass, 0));
  if (pass->until && r->next > pipeline_row(r->context->c, pipeline, pass->until))
    refuse_too_late(r, pass);
  run_one(r, pass, reason, r->next + (pipeline_next_row(pipeline, pass, r->next) == r->next));
}

static void request(Run *r, const Pass *pass, Reason reason) {
  if (CONTAINS(r->context->disabled, pass))
    fail(r->context->c, ERROR_INVALID, "'%s' is both asked for and disabled", pass->name);
  int row = pipeline_next_row(r->pipeline, pass, r->next);
  if (pass->steps) {
    request_sequence(r, pass);
  } else if (pass->until || pipeline_next_row(r->pipeline, pass, 0) < 0) {
    request_movable(r, pass, reason);
  } else {
    if (row < 0) refuse_too_late(r, pass);
    Reason *reasons = no_reasons(r);
    reasons[row] = reason;
    run_rows(r, reasons, row + 1);
  }
}

static void enter_and_run(Context *c, void *data) {
  Run *r = data;
  r->next = first_row_ahead(c, r->pipeline, r->progress.module);
  FOR_EACH (instrument, r->context->instruments) {
    if (instrument.enter) instrument.enter(r->context, r->progress.module, instrument.data);
    r->entered++;
  }
  FOR_EACH (pass, r->passes) request(r, pass, REASON_ASKED);
  run_enabled_rows(r, 0, r->end);
}

static void leave_last(Context *c, void *data) {
  Run *r = data;
  (void)c;
  Instrument instrument = r->context->instruments.items[--r->entered];
  if (instrument.exit) instrument.exit(r->context, instrument.data);
}

// Of several failures, the first is the one that is reported.
static Progress manage(Run r) {
  Context *c = r.context->c;
  ErrorKind kind = attempt(c, enter_and_run, &r) ? ERROR_NONE : c->error_kind;
  const char *error = c->error;
  while (r.entered) {
    if (attempt(c, leave_last, &r) || kind) continue;
    kind = c->error_kind;
    error = c->error;
  }
  if (kind) fail(c, kind, "%s", error);
  return r.progress;
}

Progress manager_run_rows(const PassContext *context, const Pipeline *pipeline, Progress progress,
                          int end) {
  return manage((Run){context, pipeline, progress, .end = end});
}

Progress manager_run_passes(const PassContext *context, const Pipeline *pipeline, Progress progress,
                            PassList passes) {
  return manage((Run){context, pipeline, progress, .passes = passes});
}
