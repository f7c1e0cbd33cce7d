// The cost and the time of each kernel call of a model.
#include <time.h>

#include "runtime/model.h"

typedef struct {
  TenonCallProfile *calls;
  struct timespec origin;
  double began; // the call that is running
} Stopwatch;

static void time_call(void *observer, int32_t number, int64_t tasks) {
  Stopwatch *watch = observer;
  TenonCallProfile *call = &watch->calls[number];
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  double seconds = (double)(now.tv_sec - watch->origin.tv_sec) +
                   1e-9 * (double)(now.tv_nsec - watch->origin.tv_nsec);
  if (tasks) {
    call->seconds += seconds - watch->began;
    if (!call->runs++) call->start = watch->began;
  }
  watch->began = seconds;
  if (tasks > call->tasks) call->tasks = tasks;
}

TenonStatus tenon_model_describe_calls(const TenonModel *model, const DLTensor *inputs,
                                       int32_t input_count, TenonCallProfile *calls) {
  REFUSE_NULL(model);
  const TenonBinding *binding = &model->binding;
  if (binding->entry->call_count) REFUSE_NULL(calls);
  int64_t sizes[binding->entry->symbol_count + 1];
  TenonStatus status = tenon_model_bind(model, inputs, input_count, sizes);
  if (status) return status;
  // The cost functions may count on the sizes being in range.
  if (binding->module->host->measure(&binding->caller, sizes, NULL, NULL))
    return tenon_module_error(binding->module);
  for (int32_t i = 0; i < binding->entry->call_count; i++) {
    const TenonCall *call = &binding->entry->calls[i];
    TenonCost cost = call->cost(sizes);
    calls[i] = (TenonCallProfile){.kernel = call->kernel,
                                  .nodes = call->nodes,
                                  .operations = cost.operations,
                                  .bytes = cost.bytes};
  }
  return TENON_OK;
}

TenonStatus tenon_model_profile(TenonModel *model, const DLTensor *inputs, int32_t input_count,
                                DLTensor *outputs, int32_t output_count, TenonCallProfile *calls) {
  REFUSE_NULL(model);
  TenonStatus status = tenon_model_describe_calls(model, inputs, input_count, calls);
  if (status) return status;
  Stopwatch watch = {.calls = calls};
  TenonCaller caller = model->binding.caller;
  caller.observe = time_call;
  caller.observer = &watch;
  clock_gettime(CLOCK_MONOTONIC, &watch.origin);
  status = tenon_model_call(model, &caller, inputs, input_count, outputs, output_count);
  for (int32_t i = 0; i < model->signature.call_count; i++) {
    calls[i].operations *= (double)calls[i].runs;
    calls[i].bytes *= (double)calls[i].runs;
  }
  return status;
}
