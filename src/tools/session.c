// Runs a loaded artifact for the tools, and turns the runtime's statuses into failures.
#include "tools/session.h"

#include <math.h>
#include <stdlib.h>

#include "base/system.h"
#include "tools/string_arrays.h"

static void check(Context *c, TenonStatus status) {
  if (status)
    fail(c, status == TENON_ERROR_INVALID ? ERROR_INVALID : ERROR_UNSUPPORTED, "%s",
         tenon_last_error());
}

static void free_outputs(Session *session) {
  FOR_RANGE (i, session->outputs ? session->signature->output_count : 0) {
    void **object =
        tenon_port_is_object(&session->signature->outputs[i]) ? session->outputs[i].data : NULL;
    if (object) tenon_model_free(session->model, *object);
    if (object) *object = NULL;
    if (!session->sized_by_data[i]) continue;
    tenon_model_free(session->model, session->outputs[i].data);
    session->outputs[i].data = NULL;
  }
}

static void close_session(void *session) {
  free_outputs(session);
  tenon_model_close(((Session *)session)->model);
  tenon_release(((Session *)session)->module);
}

// An artifact may bring its own table for a kind of device that the runtime cannot ask about.
static void name_device(Context *c, Session *session) {
  DLDevice device = session->signature->device;
  session->device =
      format(c, "%s:%d", tenon_device_type_name(device.device_type), device.device_id);
  TenonValue name;
  tenon_device_attribute(device, TENON_DEVICE_NAME, &name);
  session->device_name = format(c, "%s", name.code ? tenon_value_string(&name) : "unknown");
  tenon_value_release(&name);
}

Session *session_open(Context *c, const char *path, Opening opening) {
  Session *session = NEW(c, Session);
  context_defer(c, close_session, session);
  double start = system_seconds();
  TenonLoadOptions options = {opening.threads, opening.weights, .device = opening.device};
  check(c, tenon_module_load_with(path, &options, &session->module));
  TenonStatus status = tenon_module_model(session->module, opening.entry, &session->model);
  if (status && !opening.entry && tenon_module_entry_count(session->module) > 1)
    fail(c, ERROR_INVALID, "%s with --entry", tenon_last_error());
  check(c, status);
  session->load_seconds = system_seconds() - start;
  session->signature = tenon_model_signature(session->model);
  session->sized_by_data = NEW_ARRAY(c, bool, session->signature->output_count);
  name_device(c, session);
  return session;
}

void session_bind(Context *c, Session *session, DLTensor *inputs) {
  const TenonSignature *signature = session->signature;
  free_outputs(session);
  session->inputs = inputs;
  session->outputs = NEW_ARRAY(c, DLTensor, signature->output_count);
  FOR_RANGE (i, signature->output_count)
    session->outputs[i].shape = NEW_ARRAY(c, int64_t, TENON_MAX_RANK);
  check(c, tenon_model_describe_outputs(session->model, inputs, signature->input_count,
                                        session->outputs, signature->output_count));
  FOR_RANGE (i, signature->output_count) {
    DLTensor *output = &session->outputs[i];
    session->sized_by_data[i] |= array_holds_strings(output);
    FOR_RANGE (axis, output->ndim) session->sized_by_data[i] |= output->shape[axis] < 0;
    if (!session->sized_by_data[i]) array_allocate(c, output);
  }
}

// Runs once, with a profile if there is room for one, and returns the time taken.
static double run_once(Context *c, Session *session, TenonCallProfile *calls) {
  int inputs = session->signature->input_count, outputs = session->signature->output_count;
  free_outputs(session);
  double start = system_seconds();
  check(c, calls ? tenon_model_profile(session->model, session->inputs, inputs, session->outputs,
                                       outputs, calls)
                 : tenon_model_run(session->model, session->inputs, inputs, session->outputs,
                                   outputs));
  return system_seconds() - start;
}

NamedArrays session_outputs(Context *c, const Session *session) {
  const TenonSignature *signature = session->signature;
  return objects_spread(c, signature->outputs, session->outputs, signature->output_count);
}

void session_run(Context *c, Session *session) { run_once(c, session, NULL); }

const TenonCallProfile *session_profile_once(Context *c, Session *session) {
  TenonCallProfile *calls = NEW_ARRAY(c, TenonCallProfile, session->signature->call_count);
  run_once(c, session, calls);
  return calls;
}

// The first runs fault in the weights and the workspace, and start the threads. Returns a timing
// with the number of runs to measure.
static Timing warm_up(Context *c, Session *session, int repeat) {
  enum { MOST_WARM_UPS = 10, FEWEST_RUNS = 3, MOST_RUNS = 1000 };
  const double warm_up_seconds = 0.2, measured_seconds = 1;
  double first = run_once(c, session, NULL), latest = first, spent = first;
  for (int i = 1; i < MOST_WARM_UPS && spent < warm_up_seconds; i++)
    spent += latest = run_once(c, session, NULL);
  int affordable = (int)fmin(fmax(measured_seconds / latest, FEWEST_RUNS), MOST_RUNS);
  return (Timing){.runs = repeat ? repeat : affordable, .first = first};
}

static int compare_seconds(const void *a, const void *b) {
  return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static double sort_for_median(double *seconds, int count) {
  qsort(seconds, count, sizeof *seconds, compare_seconds);
  return (seconds[(count - 1) / 2] + seconds[count / 2]) / 2;
}

Timing session_time(Context *c, Session *session, int repeat) {
  Timing timing = warm_up(c, session, repeat);
  double *seconds = NEW_ARRAY(c, double, timing.runs);
  FOR_RANGE (run, timing.runs) seconds[run] = run_once(c, session, NULL);
  timing.median = sort_for_median(seconds, timing.runs);
  timing.min = seconds[0];
  timing.max = seconds[timing.runs - 1];
  return timing;
}

Profile session_profile(Context *c, Session *session, int repeat) {
  int runs = warm_up(c, session, repeat).runs, count = session->signature->call_count;
  TenonCallProfile **all = NEW_ARRAY(c, TenonCallProfile *, runs);
  double *totals = NEW_ARRAY(c, double, runs);
  FOR_RANGE (run, runs) all[run] = NEW_ARRAY(c, TenonCallProfile, count);
  FOR_RANGE (run, runs) totals[run] = run_once(c, session, all[run]);

  double *seconds = allocate_copy(c, totals, runs * sizeof *totals);
  sort_for_median(seconds, runs);
  int typical = 0;
  while (totals[typical] != seconds[runs / 2]) typical++;

  TenonCallProfile *calls = allocate_copy(c, all[typical], count * sizeof *calls);
  FOR_RANGE (i, count) {
    FOR_RANGE (run, runs) seconds[run] = all[run][i].seconds;
    calls[i].seconds = sort_for_median(seconds, runs);
  }
  return (Profile){runs, calls, all[typical]};
}
