// One call of an entry on a device: brings each tensor to where the entry wants it, runs or replays
// the entry, reads the fault record, and takes the outputs back.
#include <stdlib.h>
#include <string.h>

#include "runtime/embed/device_host.h"

enum { PORT_ALIGNMENT = 16, STAGING_ALIGNMENT = 256 };

// CUDA's cudaStreamPerThread, a handle that means another stream on each thread.
enum { PER_THREAD_STREAM = 2 };

typedef struct {
  int64_t failed, call, check, value;
} FaultRecord;

// Where the caller has a tensor, and where the entry gets it.
typedef struct {
  TenonAddress given, used;
  bool given_on_device, used_on_device, is_staged;
  int64_t bytes;
} Route;

typedef struct {
  TenonDeviceCall shared; // with the generated code
  TenonContext *context;
  TenonDevice *device;
  const TenonEntry *entry;
  const TenonCaller *caller;
  const TenonFrame *frame;
  TenonLane *lane;
  Route *routes; // of the inputs, and then of the outputs
  int32_t route_count;
  bool has_failed; // and the context has the reason
} DeviceRun;

// Only the first reason is kept, since what follows may be its consequence.
static int32_t run_fail(DeviceRun *run, const char *action, TenonFailure *failure) {
  TenonContext *context = run->context;
  if (!run->has_failed && failure) {
    size_t length = strlen(action), size = strlen(failure->text) + 1;
    tenon_reserve_error(context, length + size);
    if (context->error_capacity >= length + size)
      memcpy(mempcpy(context->error, action, length), failure->text, size);
    context->error_kind = failure->kind;
  }
  free(failure);
  run->has_failed = true;
  return 1;
}

static int32_t run_refused(DeviceRun *run, const char *action) {
  return run_fail(run, action, run->device->take_error());
}

static int32_t run_copy(DeviceRun *run, TenonDirection direction, TenonAddress to,
                        TenonAddress from, int64_t bytes) {
  const TenonDevice *device = run->device;
  if (!device->table->copy(device->handle, run->context->stream, direction, to, from, bytes))
    return 0;
  return run_refused(run, "");
}

static int32_t run_wait(DeviceRun *run, void *stream) {
  return run->device->table->synchronise(run->device->handle, stream) && run_refused(run, "");
}

// Routes

static Route route_of(const DeviceRun *run, int32_t number, TenonSpan span) {
  const TenonFrame *frame = run->frame;
  int32_t inputs = run->entry->input_count;
  const TenonTensorView *view = tenon_frame_resident(run->entry, frame, number);
  Route route = {
      .given = {number < inputs ? (void *)frame->inputs[number] : frame->outputs[number - inputs],
                0},
      .given_on_device = view,
      .used_on_device = tenon_entry_port(run->entry, number)->on_device,
      .bytes = (int64_t)span.size};
  if (view) route.given = (TenonAddress){view->data, (int64_t)view->byte_offset};
  bool is_misaligned = view && route.used_on_device && span.begin % PORT_ALIGNMENT;
  route.is_staged = route.bytes && (route.given_on_device != route.used_on_device || is_misaligned);
  if (route.given_on_device == route.used_on_device && !route.is_staged) route.used = route.given;
  return route;
}

// Returns the bytes that staging takes on the device.
static int64_t plan_routes(DeviceRun *run) {
  TenonSpan spans[run->route_count + 1];
  tenon_frame_spans(run->entry, run->frame, spans);
  int64_t bytes = 0;
  for (int32_t i = 0; i < run->route_count; i++) {
    Route *route = &run->routes[i];
    *route = route_of(run, i, spans[i]);
    if (!route->is_staged || !route->used_on_device) continue;
    route->used.offset = bytes;
    bytes += (route->bytes + STAGING_ALIGNMENT - 1) / STAGING_ALIGNMENT * STAGING_ALIGNMENT;
  }
  return bytes;
}

static int32_t bring_inputs(DeviceRun *run) {
  for (int32_t i = 0; i < run->route_count; i++) {
    Route *route = &run->routes[i];
    if (!route->is_staged) continue;
    route->used.buffer =
        route->used_on_device ? run->lane->staging.buffer : tenon_memory_allocate(route->bytes);
    if (!route->used.buffer) return run_fail(run, "", NULL);
    TenonDirection direction = tenon_direction(route->given_on_device, route->used_on_device);
    if (i < run->entry->input_count &&
        run_copy(run, direction, route->used, route->given, route->bytes))
      return 1;
  }
  return 0;
}

static int32_t return_outputs(DeviceRun *run) {
  for (int32_t i = run->entry->input_count; i < run->route_count; i++) {
    const Route *route = &run->routes[i];
    TenonDirection direction = tenon_direction(route->used_on_device, route->given_on_device);
    if (route->is_staged && run_copy(run, direction, route->given, route->used, route->bytes))
      return 1;
  }
  return 0;
}

// The entry

// A kernel's time is over only when the device says so.
static void observe_on_device(void *self, int32_t call, int64_t tasks) {
  DeviceRun *run = self;
  TenonDeviceCall *shared = &run->shared;
  if (!shared->broken)
    shared->broken = shared->table->synchronise(shared->device, run->context->stream);
  run->caller->observe(run->caller->observer, call, tasks);
}

// A block may have to grow, which frees it, so the stream must be the lane's to wait for. The entry
// says what lacked memory.
static void *hold_on_device(TenonDeviceCall *shared, int64_t bytes) {
  DeviceRun *run = (DeviceRun *)shared;
  run->lane->pending = run->context->stream;
  void *buffer = tenon_lane_hold(run->device, run->lane, bytes);
  if (buffer) return buffer;
  free(run->device->take_error());
  run->context->error_kind = TENON_FAILURE_UNSUPPORTED;
  return NULL;
}

static void drop_on_device(TenonDeviceCall *shared, void *buffer) {
  tenon_lane_drop(((DeviceRun *)shared)->lane, buffer);
}

static int32_t call_entry(DeviceRun *run) {
  const TenonEntry *entry = run->entry;
  const TenonFrame *frame = run->frame;
  void *ports[run->route_count + 1], **outputs = ports + entry->input_count;
  for (int32_t i = 0; i < run->route_count; i++) {
    Route *route = &run->routes[i];
    ports[i] = route->used_on_device ? &route->used : route->used.buffer;
  }
  int32_t status =
      entry->run(run->context, frame->sizes, (const void *const *)ports, outputs, frame->extents);
  for (int32_t i = 0; i < entry->output_count; i++)
    if (tenon_port_is_sized_by_data(&entry->outputs[i])) frame->outputs[i] = outputs[i];
  return status;
}

static int32_t enter(DeviceRun *run) {
  int32_t status = call_entry(run);
  return run->shared.broken ? run_refused(run, "") : status;
}

// All else that the entry's work depends on is the lane's or the instance's.
static TenonReplay *recall_call(const DeviceRun *run) {
  int64_t key[1 + run->entry->symbol_count + 2 * run->route_count], *end = key;
  *end++ = run->caller->entry;
  for (int32_t i = 0; i < run->entry->symbol_count; i++) *end++ = run->frame->sizes[i];
  for (int32_t i = 0; i < run->route_count; i++) {
    const Route *route = &run->routes[i];
    *end++ = route->used_on_device ? (int64_t)(uintptr_t)route->used.buffer : 0;
    *end++ = route->used.offset;
  }
  return tenon_lane_recall(run->device, run->lane, key, sizeof key);
}

// On the lane's own stream, since a lent one may be shared, or unable to record. Nothing is done
// yet, so a failure is left for a plain run to meet again: it may be the recording's alone, which
// CUDA spoils when any other thread waits for the whole device.
static void record_call(DeviceRun *run, TenonReplay *replay) {
  const TenonDevice *device = run->device;
  void *stream = run->context->stream;
  replay->is_tried = true;
  if (device->table->begin_recording(device->handle, run->lane->stream)) return;
  run->context->stream = run->lane->stream;
  bool has_failed = call_entry(run) || run->shared.broken;
  run->shared.broken = 0;
  run->context->stream = stream;
  void *recording = device->table->end_recording(device->handle, run->lane->stream);
  if (has_failed && recording) device->table->discard(device->handle, recording);
  if (!has_failed) replay->recording = recording;
}

// Recording costs more than a run, so it waits until a call comes for the second time.
static int32_t enter_or_replay(DeviceRun *run) {
  const TenonDevice *device = run->device;
  bool is_worth_it = run->entry->is_replayable && run->entry->call_count > 1 &&
                     device->table->replay && !run->caller->observe;
  TenonReplay *replay = is_worth_it ? recall_call(run) : NULL;
  if (replay && !replay->is_tried) record_call(run, replay);
  if (!replay || !replay->recording) return enter(run);
  return device->table->replay(device->handle, run->context->stream, replay->recording) &&
         run_refused(run, "");
}

// The fault record

static int32_t clear_fault(DeviceRun *run) {
  TenonLane *lane = run->lane;
  FaultRecord zeros = {0};
  if (tenon_lane_reserve(run->device, lane, &lane->fault, sizeof zeros))
    return run_refused(run, "");
  run->shared.fault.buffer = lane->fault.buffer;
  bool was_clear = lane->fault_is_clear;
  lane->fault_is_clear = false;
  return !was_clear &&
         run_copy(run, TENON_TO_DEVICE, run->shared.fault, (TenonAddress){&zeros, 0}, sizeof zeros);
}

// A check on the device came before any that the host has failed since, so its message wins.
static int32_t read_fault(DeviceRun *run) {
  FaultRecord record;
  if (run_copy(run, TENON_TO_HOST, (TenonAddress){&record, 0}, run->shared.fault, sizeof record))
    return 1;
  run->lane->fault_is_clear = !record.failed;
  if (!record.failed) return 0;
  run->context->error_kind = 0;
  run->entry->explain(run->context, run->frame->sizes, record.call, record.check, record.value);
  return 1;
}

// The call

static int32_t reserve_memory(DeviceRun *run, int64_t staging_bytes) {
  TenonLane *lane = run->lane;
  if (tenon_lane_reserve(run->device, lane, &lane->workspace, run->frame->workspace_bytes[1]))
    return run_refused(run, "no room for the workspace; use smaller inputs: ");
  if (tenon_lane_reserve(run->device, lane, &lane->staging, staging_bytes))
    return run_refused(run, "no room for the inputs and outputs; use smaller inputs: ");
  run->shared.workspace.buffer = lane->workspace.buffer;
  return 0;
}

// Without a lent stream, tensors on the device may still be awaited on the default one.
static int32_t await_tensors(DeviceRun *run) {
  for (int32_t i = 0; i < run->route_count; i++)
    if (run->routes[i].given_on_device) return run_wait(run, NULL);
  return 0;
}

static int32_t run_on_lane(DeviceRun *run, bool has_lent_stream) {
  if (reserve_memory(run, plan_routes(run)) || (!has_lent_stream && await_tensors(run)) ||
      (run->entry->explain && clear_fault(run)) || bring_inputs(run))
    return 1;
  int32_t status = enter_or_replay(run);
  if (run->entry->explain && !run->has_failed) status |= read_fault(run);
  return status || return_outputs(run);
}

// A call that has read the fault record or an output has waited already. A lane cannot stay with a
// handle that names several streams, since nothing would order their work on its memory.
static bool may_return_early(DeviceRun *run) {
  if ((uintptr_t)run->context->stream == PER_THREAD_STREAM) return false;
  for (int32_t i = run->entry->input_count; i < run->route_count; i++)
    if (run->routes[i].bytes && !run->routes[i].given_on_device) return false;
  return !run->entry->explain && tenon_lane_may_stay(run->device, run->lane);
}

static int32_t check_usable(DeviceRun *run) {
  const TenonDevice *device = run->device;
  if (device->handle && !tenon_device_check_process(device->table, device->process)) return 0;
  if (!device->handle) tenon_error_set("the model was opened without its device, and cannot run");
  return run_fail(run, "", tenon_error_take());
}

int32_t tenon_device_run(const TenonCaller *caller, const TenonFrame *frame,
                         TenonContext *context) {
  TenonDevice *device = caller->instance->device;
  const TenonEntry *entry = tenon_caller_entry(caller);
  Route routes[entry->input_count + entry->output_count + 1];
  DeviceRun run = {{device->table, device->handle, device->programs[caller->entry],
                    .weights = {device->weights, 0}, .hold = hold_on_device,
                    .drop = drop_on_device},
                   context,
                   device,
                   entry,
                   caller,
                   frame,
                   .routes = routes,
                   .route_count = entry->input_count + entry->output_count};
  if (check_usable(&run)) return 1;
  void *lent = context->stream;
  if (!(run.lane = tenon_lane_take(device, lent))) return run_refused(&run, "");
  context->device = &run.shared;
  if (!lent) context->stream = run.lane->stream;
  if (caller->observe) context->observe = observe_on_device, context->observer = &run;

  int32_t status = run_on_lane(&run, lent);
  bool stays = !status && lent && may_return_early(&run);
  run.has_failed |= status;
  if (!stays) status |= run_wait(&run, context->stream);
  run.lane->pending = stays ? lent : NULL;
  tenon_lane_drop(run.lane, NULL);
  tenon_lane_return(device, run.lane);
  for (int32_t i = 0; i < run.route_count; i++)
    if (routes[i].is_staged && !routes[i].used_on_device) free(routes[i].used.buffer);
  return status;
}
