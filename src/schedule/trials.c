// Lets a rule ask the primitives whether steps are legal.
#include "schedule/rules.h"

typedef struct Trial {
  Schedule *s;
  void (*take)(Schedule *s, const void *data);
  const void *data;
} Trial;

static void run_trial(Context *c, void *data) {
  (void)c;
  Trial *trial = data;
  trial->take(trial->s, trial->data);
}

// A schedule whose steps leave `s` as it is. Its trace has only those steps.
static Schedule branch_of(const Schedule *s) {
  Schedule branch = *s;
  branch.trace = (Text){0};
  branch.is_trial = true;
  branch.names.taken = map_copy(s->c, &s->names.taken);
  branch.decider.names.taken = map_copy(s->c, &s->decider.names.taken);
  return branch;
}

bool schedule_try(Schedule *s, void (*take)(Schedule *s, const void *data), const void *data) {
  Context *c = s->c;
  Schedule branch = branch_of(s);
  if (!attempt(c, run_trial, &(Trial){&branch, take, data})) {
    if (c->error_kind != ERROR_INVALID) fail(c, c->error_kind, "%s", c->error);
    return false;
  }
  text_add(c, &s->trace, text_string(&branch.trace));
  branch.trace = s->trace;
  branch.is_trial = s->is_trial;
  *s = branch;
  return true;
}

static void take_text(Schedule *s, const void *steps) {
  schedule_step(s, "%s", (const char *)steps);
}

bool steps_are_legal(Schedule *s, const char *steps) {
  Schedule branch = branch_of(s);
  return attempt(s->c, run_trial, &(Trial){&branch, take_text, steps});
}
