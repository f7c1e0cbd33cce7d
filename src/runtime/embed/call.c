// One call of an entry: gives it its threads, its workspace and the rest of its context.
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "runtime/embed/host.h"

// The workspace is sized for all of the instance's threads, even for a call that gets fewer.
int32_t tenon_call_measure(const TenonCaller *caller, TenonFrame *frame) {
  const TenonEntry *entry = tenon_caller_entry(caller);
  if (tenon_signature_check_sizes(entry, frame->sizes)) return 1;
  char error[TENON_ERROR_CAPACITY];
  TenonContext context = {
      .workers = caller->instance->thread_count, .error = error, .error_capacity = sizeof error};
  if (!entry->measure(&context, frame->sizes, frame->extents, &frame->workspace_bytes)) return 0;
  return tenon_error_set("%s", error);
}

// Only an empty tensor may have no address.
static int32_t check_addresses(const TenonEntry *entry, const TenonFrame *frame) {
  const int64_t *sizes = frame->sizes, *extents = frame->extents;
  for (int32_t i = 0; i < entry->input_count; i++) {
    const TenonPort *port = &entry->inputs[i];
    bool excused = frame->inputs[i] != NULL;
    for (int32_t axis = 0; axis < port->rank; axis++) {
      const TenonDimension *dimension = &port->shape[axis];
      excused |= (dimension->symbol < 0 ? dimension->extent : sizes[dimension->symbol]) == 0;
    }
    if (!excused) return tenon_error_set("the data of input '%s' is NULL", port->name);
  }
  for (int32_t i = 0; i < entry->output_count; i++) {
    const TenonPort *port = &entry->outputs[i];
    bool excused = frame->outputs[i] != NULL;
    for (int32_t axis = 0; axis < port->rank; axis++) excused |= *extents++ <= 0;
    if (!excused) return tenon_error_set("the data of output '%s' is NULL", port->name);
  }
  return 0;
}

static void *context_allocate(void *host, int64_t bytes) {
  (void)host;
  return tenon_memory_allocate(bytes);
}

static void context_release(void *host, void *block) {
  (void)host;
  free(block);
}

static void *context_lookup(void *host, const char *function) {
  TenonInstance *instance = host;
  for (int32_t i = 0; i < instance->artifact->external_count; i++)
    if (instance->callees[i].call && !strcmp(instance->artifact->externals[i], function))
      return &instance->callees[i];
  return NULL;
}

static int32_t check_workspace(const TenonLoan *loan, int64_t bytes) {
  if ((uintptr_t)loan->workspace % TENON_ALIGNMENT)
    return tenon_error_set("the workspace must start at a multiple of %d bytes", TENON_ALIGNMENT);
  if (loan->workspace_bytes >= bytes) return 0;
  return tenon_error_set("the workspace has %" PRId64 " bytes, but this run needs %" PRId64,
                         loan->workspace_bytes, bytes);
}

// Runs on the lent threads, or else on as many of the instance's as are free.
static int32_t run_on_threads(const TenonCaller *caller, const TenonLoan *loan,
                              const TenonFrame *frame, void *workspace) {
  TenonInstance *instance = caller->instance;
  const TenonThreads *own = loan->parallel_for ? NULL : &instance->threads;
  char error[TENON_ERROR_CAPACITY];
  TenonContext context = {.weights = instance->weights,
                          .workspace = workspace,
                          .workers = own ? own->acquire(own->self, instance->thread_count)
                                         : instance->thread_count,
                          .parallel_for = own ? own->parallel_for : loan->parallel_for,
                          .threads = own ? own->self : loan->parallel_self,
                          .allocate = context_allocate,
                          .release = context_release,
                          .lookup = context_lookup,
                          .host = instance,
                          .stream = loan->stream,
                          .observe = caller->observe,
                          .observer = caller->observer,
                          .error = error,
                          .error_capacity = sizeof error};
  int32_t status = tenon_caller_entry(caller)->run(&context, frame->sizes, frame->inputs,
                                                   frame->outputs, frame->extents);
  if (own && context.workers > 1) own->release(own->self);
  return status ? tenon_error_set("%s", error) : 0;
}

int32_t tenon_call_run(const TenonCaller *caller, const TenonFrame *frame) {
  static const TenonLoan nothing;
  const TenonLoan *loan = caller->loan ? caller->loan : &nothing;
  const TenonEntry *entry = tenon_caller_entry(caller);
  TenonWorkspaces *cache = &caller->instance->workspaces;
  int64_t bytes = frame->workspace_bytes;
  if (check_addresses(entry, frame) || (loan->workspace && check_workspace(loan, bytes))) return 1;
  void *workspace = loan->workspace ? loan->workspace : tenon_workspace_take(cache, bytes);
  if (!workspace)
    return tenon_error_set("out of memory for a workspace of %" PRId64 " bytes; use smaller inputs",
                           bytes);

  int32_t status = run_on_threads(caller, loan, frame, workspace);
  if (!loan->workspace) tenon_workspace_return(cache, workspace);
  for (int32_t i = 0; status && i < entry->output_count; i++)
    if (tenon_port_is_sized_by_data(&entry->outputs[i])) free(frame->outputs[i]);
  return status;
}
