// A device table for the host's C of `--output-format source --target metal`. Where an application
// would call Metal, this runs the text on the shim. SHIM_TABLE is the name that the host wants.
#include <pthread.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

#include "runtime/embed/device.h"
#include "shim.h"

enum { SLOTS = 31, MAX_THREADS = 1024, MAX_INLINE_BYTES = 4096, MEMORY = 1 << 30 };

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

typedef struct {
  void *library;
  const TenonProgram *program;
} Loaded;

static void unlock(int *turn) { (void)turn, pthread_mutex_unlock(&lock); }
#define TAKE_TURN __attribute__((cleanup(unlock), unused)) int turn = pthread_mutex_lock(&lock)

static int32_t count(void) { return 1; }
static void *open_device(int32_t id) { return id ? NULL : &lock; }
static void close_device(void *device) {}

static int32_t describe(void *device, TenonDeviceFacts *facts) {
  *facts = (TenonDeviceFacts){"stand-in for Metal", MEMORY, 32 << 10, 16, MAX_THREADS, SHIM_WARP};
  return 0;
}

static void *allocate(void *device, int64_t bytes) {
  TAKE_TURN;
  if (bytes < 1) shim_fail("Metal has no empty buffers");
  return (void *)shim_allocate(bytes, 0);
}

static void free_buffer(void *device, void *buffer) {
  TAKE_TURN;
  shim_free((ShimWord)buffer, 0);
}

// A buffer is a handle, so only its offset may move.
static void *resolve(TenonAddress address, bool is_on_host, int64_t bytes) {
  if (is_on_host) return (char *)address.buffer + address.offset;
  if (address.offset < 0) shim_fail("a buffer is bound at a negative offset");
  return (char *)shim_resolve((ShimWord)address.buffer, address.offset + bytes, 0) + address.offset;
}

static int32_t copy(void *device, void *stream, TenonDirection direction, TenonAddress to,
                    TenonAddress from, int64_t bytes) {
  TAKE_TURN;
  memcpy(resolve(to, direction == TENON_TO_HOST, bytes),
         resolve(from, direction == TENON_TO_DEVICE, bytes), bytes);
  return 0;
}

static void *create_stream(void *device) { return device; }
static void destroy_stream(void *device, void *stream) {}
static int32_t synchronise(void *device, void *stream) { return 0; }

static void *load(void *device, const TenonProgram *program) {
  Loaded *loaded = malloc(sizeof *loaded);
  size_t bytes = strnlen(program->image, program->image_bytes);
  *loaded = (Loaded){shim_compile("metal", program->image, bytes), program};
  return loaded;
}

static void unload(void *device, void *loaded) { free(loaded); }

static int32_t launch(void *device, void *stream, void *program, const TenonLaunch *launch) {
  TAKE_TURN;
  const Loaded *loaded = program;
  const char *name = loaded->program->functions[launch->function];
  const ShimFunction *function = shim_function(loaded->library, name);
  const int buffers = launch->address_count, scalars = launch->scalar_count;
  const int32_t *block = launch->block;
  const int64_t *grid = launch->grid;
  if (!function) shim_fail("the text has no kernel %s", name);
  if (strspn(function->parameters, "p") != (size_t)buffers ||
      strlen(function->parameters) != (size_t)buffers + scalars)
    shim_fail("the host's arguments are not those that %s takes", name);
  if (scalars * sizeof(int64_t) > MAX_INLINE_BYTES) shim_fail("%s has too many scalars", name);
  if ((unsigned)(block[0] * block[1] * block[2]) > function->max_threads)
    shim_fail("%s is launched with more threads than it may have", name);

  ShimWord arguments[SLOTS + MAX_INLINE_BYTES / sizeof(int64_t)];
  for (int i = 0; i < buffers; i++)
    arguments[i] =
        launch->addresses[i].buffer ? (ShimWord)resolve(launch->addresses[i], false, 0) : 0;
  for (int i = 0; i < scalars; i++) arguments[buffers + i] = launch->scalars[i];
  shim_launch(function, (ShimIndex){grid[0], grid[1], grid[2]},
              (ShimIndex){block[0], block[1], block[2]}, 0, arguments);
  return 0;
}

const TenonDeviceTable SHIM_TABLE = {.type = 8, // kDLMetal
                                     .name = "metal",
                                     .count = count,
                                     .open = open_device,
                                     .close = close_device,
                                     .describe = describe,
                                     .allocate = allocate,
                                     .free = free_buffer,
                                     .copy = copy,
                                     .create_stream = create_stream,
                                     .destroy_stream = destroy_stream,
                                     .synchronise = synchronise,
                                     .load = load,
                                     .unload = unload,
                                     .launch = launch};
