// The OpenCL table: finds the devices through the ICD loader, which is opened at run time. A buffer
// is a cl_mem, and a stream is a cl_command_queue that works in order.
#include "runtime/embed/opencl.h"

#include <dlfcn.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { OPENCL_MOST_PLATFORMS = 16, OPENCL_MOST_DEVICES = 32, DLPACK_OPENCL = 4 };

// The driver is never unloaded: its threads may outlive every call.
static struct {
  pthread_once_t once;
  pthread_mutex_t mutex; // guards opening and closing
  OpenClApi api;
  TenonPhrase missing; // why there is no driver
  int32_t count;
  OpenClDevice devices[OPENCL_MOST_DEVICES];
} opencl = {.once = PTHREAD_ONCE_INIT, .mutex = PTHREAD_MUTEX_INITIALIZER};

int32_t tenon_opencl_check(const OpenClDevice *device, const char *action, int32_t code) {
  if (!code) return 0;
  const char *name = "an error";
#define OPENCL_NAME(error, value)                                                                  \
  if (code == (value)) name = "CL_" #error;
  OPENCL_ERRORS(OPENCL_NAME)
  bool lacks_memory = code == OPENCL_MEM_OBJECT_ALLOCATION_FAILURE;
  bool is_misuse = code == OPENCL_INVALID_MEM_OBJECT || code == OPENCL_INVALID_COMMAND_QUEUE ||
                   code == OPENCL_INVALID_CONTEXT || code == OPENCL_INVALID_VALUE;
  return tenon_error_set_kind(is_misuse ? TENON_FAILURE_INVALID : TENON_FAILURE_UNSUPPORTED,
                              "opencl:%" PRId32 " (%s) cannot %s: %s%s (%" PRId32 ")",
                              device->number, device->facts.name, action,
                              lacks_memory ? "out of memory, " : "", name, code);
}

char *tenon_opencl_text(const OpenClDevice *device, uint32_t property) {
  size_t size = 0;
  if (opencl.api.GetDeviceInfo(device->id, property, 0, NULL, &size)) return NULL;
  char *text = calloc(size + 1, 1);
  if (text) opencl.api.GetDeviceInfo(device->id, property, size, text, NULL);
  return text;
}

// Finding the devices

static bool opencl_find_functions(void) {
  void *library = dlopen("libOpenCL.so.1", RTLD_NOW | RTLD_LOCAL);
  if (!library) {
    tenon_phrase_add(&opencl.missing, "%s", dlerror());
    return false;
  }
  static const char names[] = {
#define OPENCL_SPELLING(result, name, ...) "cl" #name "\0"
      OPENCL_FUNCTIONS(OPENCL_SPELLING)};
  char *place = (char *)&opencl.api;
  for (const char *name = names; *name; name += strlen(name) + 1) {
    void *function = dlsym(library, name);
    if (!function) {
      tenon_phrase_add(&opencl.missing, "libOpenCL.so.1 lacks %s", name);
      return false;
    }
    place = mempcpy(place, &function, sizeof function);
  }
  return true;
}

// Adds those of a platform's devices that are GPUs, or those that are not.
static void opencl_add_devices(ClPlatform platform, bool gpus) {
  ClDevice ids[OPENCL_MOST_DEVICES];
  uint32_t count = 0;
  if (opencl.api.GetDeviceIDs(platform, OPENCL_DEVICE_TYPE_ALL, OPENCL_MOST_DEVICES, ids, &count))
    return;
  for (uint32_t i = 0; i < count && i < OPENCL_MOST_DEVICES; i++) {
    uint64_t type = 0;
    opencl.api.GetDeviceInfo(ids[i], OPENCL_DEVICE_TYPE, sizeof type, &type, NULL);
    if ((bool)(type & OPENCL_DEVICE_TYPE_GPU) != gpus || opencl.count == OPENCL_MOST_DEVICES)
      continue;
    opencl.devices[opencl.count] = (OpenClDevice){&opencl.api, ids[i], .number = opencl.count};
    opencl.count++;
  }
}

static void opencl_start(void) {
  ClPlatform platforms[OPENCL_MOST_PLATFORMS];
  uint32_t count = 0;
  if (!opencl_find_functions() ||
      opencl.api.GetPlatformIDs(OPENCL_MOST_PLATFORMS, platforms, &count))
    return;
  for (int round = 0; round < 2; round++)
    for (uint32_t i = 0; i < count && i < OPENCL_MOST_PLATFORMS; i++)
      opencl_add_devices(platforms[i], round == 0);
}

static int32_t opencl_count(void) {
  pthread_once(&opencl.once, opencl_start);
  if (*opencl.missing.text)
    tenon_error_set_kind(TENON_FAILURE_UNSUPPORTED,
                         "there is no OpenCL driver (%s); install an ICD loader, such as "
                         "ocl-icd-libopencl1, and your device's driver",
                         opencl.missing.text);
  else if (!opencl.count)
    tenon_error_set_kind(TENON_FAILURE_UNSUPPORTED,
                         "there is no OpenCL device; install your device's driver, or "
                         "pocl-opencl-icd to use the CPU as one");
  return opencl.count;
}

// Opening one

static void opencl_read_facts(OpenClDevice *device) {
  uint64_t memory = 0, shared = 0;
  uint32_t processors = 0;
  size_t threads = 0;
#define OPENCL_READ(property, value)                                                               \
  opencl.api.GetDeviceInfo(device->id, OPENCL_##property, sizeof(value), &(value), NULL)
  OPENCL_READ(DEVICE_GLOBAL_MEM_SIZE, memory);
  OPENCL_READ(DEVICE_LOCAL_MEM_SIZE, shared);
  OPENCL_READ(DEVICE_MAX_COMPUTE_UNITS, processors);
  OPENCL_READ(DEVICE_MAX_WORK_GROUP_SIZE, threads);
  OPENCL_READ(DEVICE_MAX_MEM_ALLOC_SIZE, device->most_buffer_bytes);
  device->facts = (TenonDeviceFacts){.memory_bytes = (int64_t)memory,
                                     .shared_bytes = (int64_t)shared,
                                     .processors = (int32_t)processors,
                                     .max_threads = (int32_t)threads};
  char *name = tenon_opencl_text(device, OPENCL_DEVICE_NAME);
  snprintf(device->facts.name, sizeof device->facts.name, "%s", name ? name : "");
  free(name);
}

static void *opencl_create_stream(void *handle) {
  const OpenClDevice *device = handle;
  int32_t code = 0;
  ClQueue queue = opencl.api.CreateCommandQueue(device->context, device->id, 0, &code);
  return tenon_opencl_check(device, "make a queue", code) ? NULL : queue;
}

static int32_t opencl_connect(OpenClDevice *device) {
  opencl_read_facts(device);
  intptr_t properties[] = {OPENCL_CONTEXT_PLATFORM, 0, 0};
  OPENCL_READ(DEVICE_PLATFORM, properties[1]);
  int32_t code = 0;
  device->context = opencl.api.CreateContext(properties, 1, &device->id, NULL, NULL, &code);
  if (tenon_opencl_check(device, "be opened", code)) return 1;
  if ((device->queue = opencl_create_stream(device))) return 0;
  opencl.api.ReleaseContext(device->context);
  return 1;
}

static void *opencl_open(int32_t id) {
  OpenClDevice *device = &opencl.devices[id];
  pthread_mutex_lock(&opencl.mutex);
  bool is_open = device->users || !opencl_connect(device);
  device->users += is_open;
  pthread_mutex_unlock(&opencl.mutex);
  return is_open ? device : NULL;
}

static void opencl_close(void *handle) {
  OpenClDevice *device = handle;
  pthread_mutex_lock(&opencl.mutex);
  if (!--device->users) {
    opencl.api.ReleaseCommandQueue(device->queue);
    opencl.api.ReleaseContext(device->context);
  }
  pthread_mutex_unlock(&opencl.mutex);
}

static int32_t opencl_describe(void *handle, TenonDeviceFacts *facts) {
  *facts = ((const OpenClDevice *)handle)->facts;
  return 0;
}

// Memory and streams

static void *opencl_allocate(void *handle, int64_t bytes) {
  const OpenClDevice *device = handle;
  if ((uint64_t)bytes > device->most_buffer_bytes) {
    tenon_error_set_kind(TENON_FAILURE_UNSUPPORTED,
                         "out of memory for %" PRId64 " bytes on opencl:%" PRId32 " (%s), whose "
                         "largest buffer has %" PRIu64,
                         bytes, device->number, device->facts.name, device->most_buffer_bytes);
    return NULL;
  }
  int32_t code = 0;
  ClBuffer buffer = opencl.api.CreateBuffer(device->context, OPENCL_MEM_READ_WRITE,
                                            bytes ? (size_t)bytes : 1, NULL, &code);
  return tenon_opencl_check(device, "allocate a buffer", code) ? NULL : buffer;
}

static void opencl_free(void *handle, void *buffer) {
  (void)handle;
  opencl.api.ReleaseMemObject(buffer);
}

static int32_t opencl_copy(void *handle, void *stream, TenonDirection direction, TenonAddress to,
                           TenonAddress from, int64_t bytes) {
  const OpenClDevice *device = handle;
  ClQueue queue = stream ? stream : device->queue;
  size_t size = (size_t)bytes, at = (size_t)to.offset, source = (size_t)from.offset;
  int32_t code = 0;
  switch (direction) {
  case TENON_TO_DEVICE:
    code = opencl.api.EnqueueWriteBuffer(queue, to.buffer, true, at, size,
                                         (char *)from.buffer + source, 0, NULL, NULL);
    break;
  case TENON_TO_HOST:
    code = opencl.api.EnqueueReadBuffer(queue, from.buffer, true, source, size,
                                        (char *)to.buffer + at, 0, NULL, NULL);
    break;
  case TENON_WITHIN_DEVICE:
    code = opencl.api.EnqueueCopyBuffer(queue, from.buffer, to.buffer, source, at, size, 0, NULL,
                                        NULL);
    break;
  }
  return tenon_opencl_check(device, "copy", code);
}

static void opencl_destroy_stream(void *handle, void *stream) {
  (void)handle;
  opencl.api.ReleaseCommandQueue(stream);
}

static int32_t opencl_synchronise(void *handle, void *stream) {
  const OpenClDevice *device = handle;
  return tenon_opencl_check(device, "finish its work",
                            opencl.api.Finish(stream ? stream : device->queue));
}

const TenonDeviceTable TENON_OPENCL = {.type = DLPACK_OPENCL,
                                       .name = "opencl",
                                       .count = opencl_count,
                                       .open = opencl_open,
                                       .close = opencl_close,
                                       .describe = opencl_describe,
                                       .allocate = opencl_allocate,
                                       .free = opencl_free,
                                       .copy = opencl_copy,
                                       .create_stream = opencl_create_stream,
                                       .destroy_stream = opencl_destroy_stream,
                                       .synchronise = opencl_synchronise,
                                       .load = tenon_opencl_load,
                                       .unload = tenon_opencl_unload,
                                       .launch = tenon_opencl_launch};
