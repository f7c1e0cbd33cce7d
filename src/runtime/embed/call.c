// One call of an entry: gives it its threads, its workspace and the rest of its context.
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "runtime/embed/host.h"

// A context, and what the functions in it need to know. They get this as `host` or as `threads`.
typedef struct {
  TenonContext context;
  TenonInstance *instance;
  const TenonLoan *loan;
  int32_t granted; // the workers that the pool has given; 0 while it has not been asked
  bool lacks_memory;
  atomic_bool misled; // by the lent parallel-for
  char no_error[1];   // `error`, until a failure needs room
} Call;

static void context_grow_error(TenonContext *context, size_t capacity) {
  char *grown = malloc(capacity);
  if (!grown) return;
  memcpy(grown, context->error, strlen(context->error) + 1);
  if (context->error_capacity > 1) free(context->error);
  context->error = grown;
  context->error_capacity = capacity;
}

// Makes the generated code's message this thread's error.
static int32_t report_failure(const Call *call) {
  const TenonContext *context = &call->context;
  bool has_text = context->error_capacity > 1;
  int32_t kind = context->error_kind ? context->error_kind : TENON_FAILURE_INVALID;
  tenon_error_set_kind(call->lacks_memory || !has_text ? TENON_FAILURE_UNSUPPORTED : kind, "%s",
                       has_text ? context->error : "out of memory");
  if (has_text) free(context->error);
  return 1;
}

// The workspace is sized for all of the instance's threads, even for a call that gets fewer.
int32_t tenon_call_measure(const TenonCaller *caller, TenonFrame *frame) {
  const TenonEntry *entry = tenon_caller_entry(caller);
  if (tenon_signature_check_sizes(entry, frame->sizes)) return 1;
  Call call = {.context = {.workers = caller->instance->thread_count,
                           .error = call.no_error,
                           .error_capacity = sizeof call.no_error,
                           .grow_error = context_grow_error}};
  if (!entry->measure(&call.context, frame->sizes, frame->extents, frame->workspace_bytes))
    return 0;
  return report_failure(&call);
}

const TenonTensorView *tenon_frame_resident(const TenonEntry *entry, const TenonFrame *frame,
                                            int32_t port) {
  if (!frame->views || tenon_port_is_sized_by_data(tenon_entry_port(entry, port))) return NULL;
  const TenonTensorView *view = frame->views + port;
  for (int32_t i = 0; i < port - entry->input_count; i++)
    view -= tenon_port_is_sized_by_data(&entry->outputs[i]);
  return tenon_view_is_on_host(view) ? NULL : view;
}

// A handle is a space of its own. Its span starts at an aligned place that is not NULL.
static void place_on_device(TenonSpan *span, const TenonTensorView *view) {
  if (!view || !view->data) return;
  span->space = view->device_type == TENON_DLPACK_CUDA ? 1 : (uintptr_t)view->data;
  if (span->space != 1) span->begin = TENON_ALIGNMENT + view->byte_offset;
}

static uintptr_t element_bytes(const TenonPort *port) {
  return port->contents ? sizeof(void *) : (port->type.bits + 7U) / 8;
}

int32_t tenon_frame_spans(const TenonEntry *entry, const TenonFrame *frame, TenonSpan *spans) {
  int32_t count = 0;
  for (int32_t i = 0; i < entry->input_count; i++) {
    const TenonPort *port = &entry->inputs[i];
    uintptr_t size = element_bytes(port);
    for (int32_t axis = 0; axis < port->rank; axis++) {
      int32_t symbol = port->shape[axis].symbol;
      size *= (uintptr_t)(symbol < 0 ? port->shape[axis].extent : frame->sizes[symbol]);
    }
    spans[count++] = (TenonSpan){(uintptr_t)frame->inputs[i], size, 0};
  }
  const int64_t *extent = frame->extents;
  for (int32_t i = 0; i < entry->output_count; i++) {
    const TenonPort *port = &entry->outputs[i];
    uintptr_t size = tenon_element_is_string(port->type) ? 0 : element_bytes(port);
    for (int32_t axis = 0; axis < entry->outputs[i].rank; axis++, extent++)
      size *= *extent > 0 ? (uintptr_t)*extent : 0;
    spans[count++] = (TenonSpan){(uintptr_t)frame->outputs[i], size, 0};
  }
  for (int32_t i = 0; TENON_HAS_DEVICE && i < count; i++)
    place_on_device(&spans[i], tenon_frame_resident(entry, frame, i));
  return count;
}

static bool spans_overlap(TenonSpan a, TenonSpan b) {
  if (TENON_HAS_DEVICE && a.space != b.space) return false;
  return a.size && b.size && (a.begin - b.begin < b.size || b.begin - a.begin < a.size);
}

static int32_t add_port(const TenonEntry *entry, int32_t port, const char *after) {
  int32_t output = port - entry->input_count;
  return tenon_error_add("%s '%s'%s", output < 0 ? "input" : "output",
                         output < 0 ? entry->inputs[port].name : entry->outputs[output].name,
                         after);
}

// Only an empty tensor may have no address. Kernels count on an output overlapping nothing else.
static int32_t check_addresses(const TenonEntry *entry, const TenonFrame *frame) {
  TenonSpan spans[entry->input_count + entry->output_count + 1];
  int32_t count = tenon_frame_spans(entry, frame, spans);
  for (int32_t i = 0; i < count; i++) {
    if (spans[i].size && !spans[i].begin) {
      tenon_error_set("the data of ");
      return add_port(entry, i, " is NULL");
    }
    for (int32_t other = 0; i >= entry->input_count && other < i; other++) {
      if (!spans_overlap(spans[i], spans[other])) continue;
      tenon_error_set("output '%s' overlaps ", entry->outputs[i - entry->input_count].name);
      return add_port(entry, other, "; give it its own memory");
    }
  }
  return 0;
}

// The pool is taken at the first launch, so a model that has none never pays for it.
static void launch_on_pool(void *self, TenonTask *task, void *data, int64_t count) {
  Call *call = self;
  const TenonThreads *threads = &call->instance->threads;
  if (!call->granted) call->granted = threads->acquire(threads->self, call->context.workers);
  if (call->granted > 1)
    threads->parallel_for(threads->self, task, data, count);
  else
    task(data, 0, count, 0);
}

static void leave_pool(Call *call) {
  const TenonThreads *threads = &call->instance->threads;
  if (call->granted > 1) threads->release(threads->self);
  call->granted = 0;
}

typedef struct {
  Call *call;
  TenonTask *task;
  void *data;
  int64_t count;
} LentLaunch;

// A worker beyond the instance's count would have its scratch outside the workspace.
static void run_lent_task(void *self, int64_t begin, int64_t end, int32_t worker) {
  const LentLaunch *launch = self;
  if (worker < 0 || worker >= launch->call->context.workers || begin < 0 || end > launch->count)
    atomic_store(&launch->call->misled, true);
  else if (begin < end)
    launch->task(launch->data, begin, end, worker);
}

// Once it has gone wrong, the call must fail; but later kernels still get whole inputs.
static void launch_on_loan(void *self, TenonTask *task, void *data, int64_t count) {
  Call *call = self;
  LentLaunch launch = {call, task, data, count};
  if (!atomic_load(&call->misled))
    call->loan->parallel_for(call->loan->parallel_self, run_lent_task, &launch, count);
  if (atomic_load(&call->misled)) task(data, 0, count, 0);
}

static void *context_allocate(void *host, int64_t bytes) {
  void *block = tenon_memory_allocate(bytes);
  if (!block) ((Call *)host)->lacks_memory = true;
  return block;
}

static void context_release(void *host, void *block) {
  (void)host;
  free(block);
}

static void *context_borrow(void *host, int64_t bytes) {
  Call *call = host;
  void *block = tenon_workspace_take_best(&call->instance->blocks, bytes);
  if (!block) call->lacks_memory = true;
  return block;
}

static void context_give_back(void *host, void *block) {
  tenon_workspace_return(&((Call *)host)->instance->blocks, block);
}

// An external function may call another model, have threads of its own, or fork. So the pool is
// given back before each.
static void *context_lookup(void *host, const char *function) {
  leave_pool(host);
  TenonInstance *instance = ((Call *)host)->instance;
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

static int32_t run_entry(const TenonCaller *caller, const TenonFrame *frame,
                         TenonContext *context) {
#if TENON_HAS_DEVICE
  if (caller->instance->device) return tenon_device_run(caller, frame, context);
#endif
  return tenon_caller_entry(caller)->run(context, frame->sizes, frame->inputs, frame->outputs,
                                         frame->extents);
}

// Runs on the lent threads, or else on as many of the instance's as are free.
static int32_t run_on_threads(const TenonCaller *caller, const TenonLoan *loan,
                              const TenonFrame *frame, void *workspace) {
  TenonInstance *instance = caller->instance;
  Call call = {.instance = instance,
               .loan = loan,
               .context = {.weights = instance->weights,
                           .workspace = workspace,
                           .workers = instance->thread_count,
                           .parallel_for = loan->parallel_for ? launch_on_loan : launch_on_pool,
                           .threads = &call,
                           .allocate = context_allocate,
                           .release = context_release,
                           .lookup = context_lookup,
                           .draws = &instance->draws,
                           .borrow = context_borrow,
                           .give_back = context_give_back,
                           .host = &call,
                           .stream = loan->stream,
                           .observe = caller->observe,
                           .observer = caller->observer,
                           .error = call.no_error,
                           .error_capacity = sizeof call.no_error,
                           .grow_error = context_grow_error}};
  int32_t status = run_entry(caller, frame, &call.context);
  leave_pool(&call);
  while (call.context.held) tenon_drop(&call.context, (char *)call.context.held + TENON_ALIGNMENT);
  if (status) report_failure(&call);
  if (!atomic_load(&call.misled)) return status;
  return tenon_error_set("the parallel-for gave a task iterations that its loop lacks, or a worker "
                         "outside 0 to %" PRId32 "; load the model with as many threads as it has",
                         instance->thread_count - 1);
}

// An output that is a sequence or an optional is a pointer, which a failed run leaves NULL.
static void clear_objects(const TenonEntry *entry, const TenonFrame *frame, bool after_run) {
  for (int32_t i = 0; i < entry->output_count; i++) {
    if (!entry->outputs[i].contents) continue;
    if (after_run) free(*(void **)frame->outputs[i]);
    *(void **)frame->outputs[i] = NULL;
  }
}

int32_t tenon_call_run(const TenonCaller *caller, const TenonFrame *frame) {
  static const TenonLoan nothing;
  const TenonLoan *loan = caller->loan ? caller->loan : &nothing;
  const TenonEntry *entry = tenon_caller_entry(caller);
  TenonWorkspaces *cache = &caller->instance->workspaces;
  int64_t bytes = frame->workspace_bytes[0];
  if (check_addresses(entry, frame) || (loan->workspace && check_workspace(loan, bytes))) return 1;
  bool is_cached = !loan->workspace && bytes;
  void *workspace = is_cached ? tenon_workspace_take(cache, bytes) : loan->workspace;
  if (is_cached && !workspace)
    return tenon_error_set_kind(
        TENON_FAILURE_UNSUPPORTED,
        "out of memory for a workspace of %" PRId64 " bytes; use smaller inputs", bytes);

  static _Alignas(TENON_ALIGNMENT) char empty[1];
  clear_objects(entry, frame, false);
  int32_t status = run_on_threads(caller, loan, frame, workspace ? workspace : empty);
  if (is_cached) tenon_workspace_return(cache, workspace);
  if (status) clear_objects(entry, frame, true);
  for (int32_t i = 0; status && i < entry->output_count; i++)
    if (tenon_port_is_sized_by_data(&entry->outputs[i])) free(frame->outputs[i]);
  return status;
}
