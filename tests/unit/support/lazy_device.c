#include "support/lazy_device.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

enum { MOST_STEPS = 64, MOST_ARGUMENTS = 4, DLPACK_EXTENSION = 12 };

typedef struct {
  char *data;
  int64_t bytes;
} Buffer;

typedef struct {
  LazyFunction *function;
  void *pointers[MOST_ARGUMENTS];
  int64_t scalars[MOST_ARGUMENTS];
} Step;

// A recording is one of these too.
typedef struct {
  Step steps[MOST_STEPS];
  int count;
  bool is_recording;
} Stream;

LazyDevice lazy;
static Stream default_stream;

void *lazy_memory(void *buffer) { return ((Buffer *)buffer)->data; }

static void *pointer_to(TenonAddress address, int64_t bytes) {
  const Buffer *buffer = address.buffer;
  assert_in_range(address.offset + bytes, 0, buffer->bytes);
  return buffer->data + address.offset;
}

// As in CUDA, the handles up to 2 are default streams.
static Stream *stream_of(void *stream) { return (uintptr_t)stream > 2 ? stream : &default_stream; }

static void enqueue(void *handle, Step step) {
  Stream *stream = stream_of(handle);
  assert_in_range(stream->count, 0, MOST_STEPS - 1);
  stream->steps[stream->count++] = step;
}

static int32_t synchronise(void *device, void *handle) {
  (void)device;
  Stream *stream = stream_of(handle);
  assert_false(stream->is_recording);
  for (int i = 0; i < stream->count; i++)
    stream->steps[i].function(stream->steps[i].pointers, stream->steps[i].scalars);
  stream->count = 0;
  return 0;
}

static int32_t count(void) { return 2; }

static void *open_device(int32_t id) {
  (void)id;
  lazy.openings++;
  return &lazy;
}

static void close_device(void *device) { ((LazyDevice *)device)->openings--; }

static void *allocate(void *device, int64_t bytes) {
  (void)device;
  if (bytes > lazy.largest_buffer) {
    tenon_error_set_kind(TENON_FAILURE_UNSUPPORTED, "the device is full");
    return NULL;
  }
  Buffer *buffer = malloc(sizeof *buffer);
  *buffer = (Buffer){memset(tenon_memory_allocate(bytes), 0x55, (size_t)bytes), bytes};
  lazy.buffers++;
  lazy.allocations++;
  return buffer;
}

static void free_buffer(void *device, void *buffer) {
  (void)device;
  lazy.buffers--;
  free(lazy_memory(buffer));
  free(buffer);
}

static void move(void *const *pointers, const int64_t *scalars) {
  memcpy(pointers[0], pointers[1], (size_t)scalars[0]);
}

static int32_t copy(void *device, void *stream, TenonDirection direction, TenonAddress to,
                    TenonAddress from, int64_t bytes) {
  lazy.copies[direction]++;
  void *target = direction == TENON_TO_HOST ? (char *)to.buffer + to.offset : pointer_to(to, bytes);
  void *source =
      direction == TENON_TO_DEVICE ? (char *)from.buffer + from.offset : pointer_to(from, bytes);
  enqueue(stream, (Step){move, {target, source}, {bytes}});
  return direction == TENON_WITHIN_DEVICE ? 0 : synchronise(device, stream);
}

static void *create_stream(void *device) {
  (void)device;
  lazy.streams++;
  return calloc(1, sizeof(Stream));
}

static void destroy_stream(void *device, void *stream) {
  (void)device;
  assert_int_equal(stream_of(stream)->count, 0);
  lazy.streams--;
  free(stream);
}

static void *load(void *device, const TenonProgram *program) {
  (void)device;
  lazy.programs++;
  return (void *)program->image;
}

static void unload(void *device, void *loaded) {
  (void)device, (void)loaded;
  lazy.programs--;
}

static int32_t launch(void *device, void *stream, void *loaded, const TenonLaunch *request) {
  (void)device;
  if (lazy.refuses_launches || (lazy.spoils_recordings && stream_of(stream)->is_recording))
    return tenon_error_set_kind(TENON_FAILURE_UNSUPPORTED, "no launch");
  Step step = {.function = ((LazyFunction **)loaded)[request->function]};
  for (int i = 0; i < request->address_count; i++) {
    step.pointers[i] = pointer_to(request->addresses[i], 0);
    assert_int_equal((uintptr_t)step.pointers[i] % 16, 0);
  }
  for (int i = 0; i < request->scalar_count; i++) step.scalars[i] = request->scalars[i];
  enqueue(stream, step);
  lazy.launches++;
  return 0;
}

static int32_t begin_recording(void *device, void *stream) {
  synchronise(device, stream); // what came before is no part of the recording
  stream_of(stream)->is_recording = true;
  return 0;
}

static void *end_recording(void *device, void *stream) {
  (void)device;
  Stream *recording = lazy.refuses_to_record ? NULL : malloc(sizeof *recording);
  if (recording) *recording = *stream_of(stream);
  lazy.recordings += recording != NULL;
  *stream_of(stream) = (Stream){0};
  return recording;
}

static int32_t replay(void *device, void *stream, void *handle) {
  (void)device;
  const Stream *recording = handle;
  for (int i = 0; i < recording->count; i++) enqueue(stream, recording->steps[i]);
  lazy.replays++;
  return 0;
}

static void discard(void *device, void *recording) {
  (void)device;
  lazy.recordings--;
  free(recording);
}

const TenonDeviceTable lazy_table = {.type = DLPACK_EXTENSION,
                                     .name = "lazy",
                                     .count = count,
                                     .open = open_device,
                                     .close = close_device,
                                     .allocate = allocate,
                                     .free = free_buffer,
                                     .copy = copy,
                                     .create_stream = create_stream,
                                     .destroy_stream = destroy_stream,
                                     .synchronise = synchronise,
                                     .load = load,
                                     .unload = unload,
                                     .launch = launch,
                                     .begin_recording = begin_recording,
                                     .end_recording = end_recording,
                                     .replay = replay,
                                     .discard = discard};
