// The stand-in driver's streams, copies and graphs.
//
// Work is put off until something must wait for it, and all host memory counts as pinned. So a host
// that fails to wait, or to order two streams, gets wrong results.
#include <stdlib.h>
#include <string.h>

#include "cuda_driver.h"

struct CUgraph_st {
  Object object;
  WorkList work;
};

struct CUgraphExec_st {
  Object object;
  WorkList work;
};

static _Thread_local CUstream capturing;

static void append(WorkList *list, const Work *work) {
  if (!(list->count & (list->count - 1))) // the room doubles at each power of two
    list->items = realloc(list->items, (2 * list->count + 1) * sizeof *work);
  list->items[list->count++] = *work;
}

static void perform(CUcontext context, const Work *work) {
  const ShimWord *given = work->arguments;
  if (!work->function) {
    void *to =
        work->to_host ? (void *)given[0] : shim_resolve(given[0], work->bytes, context->device);
    void *from =
        work->from_host ? (void *)given[1] : shim_resolve(given[1], work->bytes, context->device);
    if ((char *)to < (char *)from + work->bytes && (char *)from < (char *)to + work->bytes)
      shim_fail("a copy overlaps itself");
    memcpy(to, from, work->bytes);
    return;
  }
  object_check("a launch", work->function, FUNCTION, context);
  const ShimFunction *code = work->function->code;
  ShimWord arguments[sizeof work->arguments / sizeof *given];
  for (int i = 0; code->parameters[i]; i++)
    arguments[i] = code->parameters[i] == 'p'
                       ? (ShimWord)shim_resolve_argument(given[i], context->device)
                       : given[i];
  shim_launch(code, work->grid, work->block, work->bytes, arguments);
}

static void drain(CUcontext context, CUstream stream) {
  for (int i = 0; i < stream->pending.count; i++) perform(context, &stream->pending.items[i]);
  free(stream->pending.items);
  stream->pending = (WorkList){0};
}

static CUstream stream_of(const char *caller, CUcontext context, CUstream stream) {
  if (!stream || stream == CU_STREAM_LEGACY || stream == CU_STREAM_PER_THREAD)
    return &context->legacy_stream;
  return object_check(caller, stream, STREAM, context);
}

void refuse_during_capture(const char *caller) {
  if (capturing) shim_fail("%s is forbidden while this thread captures a stream", caller);
}

void streams_drain(const char *caller, CUcontext context) {
  refuse_during_capture(caller);
  for (CUstream stream = NULL; (stream = object_next(stream, STREAM));)
    if (stream->object.context == context) drain(context, stream);
  drain(context, &context->legacy_stream);
}

void stream_add(const char *caller, CUcontext context, CUstream handle, const Work *work) {
  CUstream stream = stream_of(caller, context, handle);
  if (stream->capture && stream != capturing)
    shim_fail("%s joins another thread's capture", caller);
  if (stream->capture && (work->to_host || work->from_host))
    shim_fail("%s would leave a host's address in a graph", caller);
  append(stream->capture ? &stream->capture->work : &stream->pending, work);
}

// Streams

CUresult cuStreamCreate(CUstream *stream, unsigned flags) {
  WORKING_CALL;
  REQUIRE(flags == CU_STREAM_NON_BLOCKING); // any other's capture would break the default stream
  *stream = object_new(STREAM, sizeof **stream, context);
  return CUDA_SUCCESS;
}

CUresult cuStreamDestroy(CUstream stream) {
  WORKING_CALL;
  object_check(__func__, stream, STREAM, context);
  REQUIRE(!stream->capture);
  drain(context, stream);
  object_delete(stream);
  return CUDA_SUCCESS;
}

CUresult cuStreamSynchronize(CUstream handle) {
  WORKING_CALL;
  refuse_during_capture(__func__);
  CUstream stream = stream_of(__func__, context, handle);
  REQUIRE(!stream->capture);
  drain(context, stream);
  return CUDA_SUCCESS;
}

// Copies

CUresult cuMemcpyHtoDAsync(CUdeviceptr to, const void *from, size_t bytes, CUstream stream) {
  WORKING_CALL;
  shim_resolve(to, bytes, context->device);
  stream_add(__func__, context, stream,
             &(Work){.bytes = bytes, .arguments = {to, (ShimWord)from}, .from_host = true});
  return CUDA_SUCCESS;
}

CUresult cuMemcpyDtoHAsync(void *to, CUdeviceptr from, size_t bytes, CUstream stream) {
  WORKING_CALL;
  shim_resolve(from, bytes, context->device);
  stream_add(__func__, context, stream,
             &(Work){.bytes = bytes, .arguments = {(ShimWord)to, from}, .to_host = true});
  return CUDA_SUCCESS;
}

CUresult cuMemcpyDtoDAsync(CUdeviceptr to, CUdeviceptr from, size_t bytes, CUstream stream) {
  WORKING_CALL;
  shim_resolve(to, bytes, context->device);
  shim_resolve(from, bytes, context->device);
  stream_add(__func__, context, stream, &(Work){.bytes = bytes, .arguments = {to, from}});
  return CUDA_SUCCESS;
}

// Graphs

CUresult cuStreamBeginCapture(CUstream stream, CUstreamCaptureMode mode) {
  WORKING_CALL;
  object_check(__func__, stream, STREAM, context); // the default stream cannot be captured
  REQUIRE(!stream->capture && !capturing);
  REQUIRE(mode == CU_STREAM_CAPTURE_MODE_THREAD_LOCAL); // a global one would break other threads
  stream->capture = object_new(GRAPH, sizeof *stream->capture, context);
  capturing = stream;
  return CUDA_SUCCESS;
}

CUresult cuStreamEndCapture(CUstream stream, CUgraph *graph) {
  WORKING_CALL;
  REQUIRE(stream && stream == capturing);
  *graph = stream->capture;
  stream->capture = NULL;
  capturing = NULL;
  return CUDA_SUCCESS;
}

CUresult cuGraphInstantiate(CUgraphExec *executable, CUgraph graph, unsigned long long flags) {
  WORKING_CALL;
  object_check(__func__, graph, GRAPH, context);
  REQUIRE(flags == 0);
  *executable = object_new(EXECUTABLE, sizeof **executable, context);
  for (int i = 0; i < graph->work.count; i++) append(&(*executable)->work, &graph->work.items[i]);
  return CUDA_SUCCESS;
}

CUresult cuGraphLaunch(CUgraphExec executable, CUstream stream) {
  WORKING_CALL;
  object_check(__func__, executable, EXECUTABLE, context);
  REQUIRE(!stream_of(__func__, context, stream)->capture);
  for (int i = 0; i < executable->work.count; i++)
    stream_add(__func__, context, stream, &executable->work.items[i]);
  return CUDA_SUCCESS;
}

CUresult cuGraphDestroy(CUgraph graph) {
  WORKING_CALL;
  object_check(__func__, graph, GRAPH, context);
  free(graph->work.items);
  object_delete(graph);
  return CUDA_SUCCESS;
}

CUresult cuGraphExecDestroy(CUgraphExec executable) {
  WORKING_CALL;
  object_check(__func__, executable, EXECUTABLE, context);
  free(executable->work.items);
  object_delete(executable);
  return CUDA_SUCCESS;
}
