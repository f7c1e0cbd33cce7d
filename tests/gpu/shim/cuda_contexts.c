// The stand-in driver's cards, contexts, handles and memory.
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "cuda_driver.h"

enum { MAX_DEVICES = 4, MAX_DEPTH = 8 };

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static bool initialised;
static struct CUctx_st contexts[MAX_DEVICES];
static _Thread_local CUcontext stack[MAX_DEPTH];
static _Thread_local int depth;
static Object *objects;

long long setting(const char *name, long long fallback) {
  return getenv(name) ? atoll(getenv(name)) : fallback;
}

int call_begin(const char *name) {
  pthread_mutex_lock(&lock);
  if (!initialised && strcmp(name, "cuInit")) shim_fail("%s comes before cuInit", name);
  FILE *log = getenv("SHIM_LOG") ? fopen(getenv("SHIM_LOG"), "a") : NULL;
  if (log) {
    fprintf(log, "%s\n", name);
    fclose(log);
  }
  return 0;
}

void call_end(int *turn) {
  (void)turn;
  pthread_mutex_unlock(&lock);
}

// Handles

void *object_new(Kind kind, size_t size, CUcontext context) {
  Object *object = calloc(1, size);
  *object = (Object){kind, context, objects};
  return objects = object;
}

void *object_next(void *handle, Kind kind) {
  Object *object = handle ? ((Object *)handle)->next : objects;
  while (object && object->kind != kind) object = object->next;
  return object;
}

void *object_check(const char *caller, void *handle, Kind kind, CUcontext context) {
  for (Object *object = NULL; (object = object_next(object, kind));)
    if (object == handle && object->context == context) return handle;
  shim_fail("%s has a handle that is dead, of the wrong kind, or of another context", caller);
}

void object_delete(void *handle) {
  Object **link = &objects;
  while (*link != handle) link = &(*link)->next;
  *link = (*link)->next;
  free(handle);
}

static void check_nothing_left(CUcontext context) {
  static const char *const kinds[] = {"stream", "module", "function", "graph", "graph"};
  if (shim_allocated_bytes(context->device))
    shim_fail("%llu bytes of device memory leak", shim_allocated_bytes(context->device));
  for (const Object *object = objects; object; object = object->next)
    if (object->context == context) shim_fail("a %s leaks", kinds[object->kind]);
}

__attribute__((destructor)) static void check_at_exit(void) {
  if (depth) shim_fail("a context was pushed and not popped");
  for (int i = 0; i < MAX_DEVICES && !setting("SHIM_LEAKS", 1); i++)
    if (contexts[i].retained) check_nothing_left(&contexts[i]);
}

// Errors

static CUresult describe_error(CUresult error, const char **text, int column) {
#define ERROR(name, meaning) [name] = { #name, meaning }
  static const char *const errors[][2] = {
      ERROR(CUDA_ERROR_OUT_OF_MEMORY, "out of memory"),
      ERROR(CUDA_ERROR_NO_DEVICE, "no CUDA-capable device is detected"),
      ERROR(CUDA_ERROR_INVALID_IMAGE, "device kernel image is invalid"),
      ERROR(CUDA_ERROR_NO_BINARY_FOR_GPU, "no kernel image is available for the device"),
      ERROR(CUDA_ERROR_UNSUPPORTED_PTX_VERSION, "the PTX is of an unsupported toolchain"),
      ERROR(CUDA_ERROR_NOT_FOUND, "named symbol not found")};
  *text = (size_t)error < sizeof errors / sizeof *errors ? errors[error][column] : NULL;
  return *text ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuGetErrorName(CUresult error, const char **text) {
  return describe_error(error, text, 0);
}

CUresult cuGetErrorString(CUresult error, const char **text) {
  return describe_error(error, text, 1);
}

// Cards

static int device_count(void) { return setting("SHIM_DEVICES", 1); }
static size_t memory_bytes(void) { return setting("SHIM_MEMORY", 2LL << 30); }
static bool exists(CUdevice device) { return 0 <= device && device < device_count(); }

int card_shared_bytes(void) {
  int capability = setting("SHIM_CAPABILITY", 90);
  return 1024 * (capability < 80                        ? 64
                 : capability == 80 || capability == 87 ? 163
                 : capability < 90 || capability >= 120 ? 99
                                                        : 227);
}

CUresult cuInit(unsigned flags) {
  CALL;
  REQUIRE(flags == 0 && device_count() <= MAX_DEVICES);
  initialised = device_count();
  return initialised ? CUDA_SUCCESS : CUDA_ERROR_NO_DEVICE;
}

CUresult cuDriverGetVersion(int *version) {
  *version = setting("SHIM_RELEASE", 99000);
  return CUDA_SUCCESS;
}

CUresult cuDeviceGetCount(int *count) {
  CALL;
  *count = device_count();
  return CUDA_SUCCESS;
}

CUresult cuDeviceGet(CUdevice *device, int ordinal) {
  CALL;
  REQUIRE(exists(ordinal));
  *device = ordinal;
  return CUDA_SUCCESS;
}

CUresult cuDeviceGetName(char *name, int size, CUdevice device) {
  CALL;
  REQUIRE(exists(device));
  snprintf(name, size, "stand-in card");
  return CUDA_SUCCESS;
}

CUresult cuDeviceTotalMem(size_t *bytes, CUdevice device) {
  CALL;
  REQUIRE(exists(device));
  *bytes = memory_bytes();
  return CUDA_SUCCESS;
}

static int attribute_value(CUdevice_attribute attribute) {
  switch (attribute) {
  case CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK: return 1024;
  case CU_DEVICE_ATTRIBUTE_WARP_SIZE: return SHIM_WARP;
  case CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT: return 132;
  case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR: return setting("SHIM_CAPABILITY", 90) / 10;
  case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR: return setting("SHIM_CAPABILITY", 90) % 10;
  case CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN: return card_shared_bytes();
  default: shim_fail("the stand-in does not know the device's attribute %d", attribute);
  }
}

CUresult cuDeviceGetAttribute(int *value, CUdevice_attribute attribute, CUdevice device) {
  CALL;
  REQUIRE(exists(device));
  *value = attribute_value(attribute);
  return CUDA_SUCCESS;
}

// Contexts

CUresult cuDevicePrimaryCtxRetain(CUcontext *context, CUdevice device) {
  CALL;
  REQUIRE(exists(device));
  *context = &contexts[device];
  contexts[device].device = device;
  contexts[device].retained++;
  return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxRelease(CUdevice device) {
  CALL;
  REQUIRE(exists(device) && contexts[device].retained);
  if (!--contexts[device].retained) check_nothing_left(&contexts[device]);
  return CUDA_SUCCESS;
}

CUresult cuCtxPushCurrent(CUcontext context) {
  CALL;
  REQUIRE(contexts <= context && context < contexts + MAX_DEVICES && context->retained);
  REQUIRE(depth < MAX_DEPTH);
  stack[depth++] = context;
  return CUDA_SUCCESS;
}

CUresult cuCtxPopCurrent(CUcontext *popped) {
  WORKING_CALL;
  depth--;
  if (popped) *popped = context;
  return CUDA_SUCCESS;
}

CUcontext context_current(const char *caller) {
  if (!depth || !stack[depth - 1]->retained) shim_fail("%s has no current context", caller);
  return stack[depth - 1];
}

// Memory

CUresult cuMemGetInfo(size_t *spare, size_t *total) {
  WORKING_CALL;
  *total = memory_bytes();
  *spare = *total - shim_allocated_bytes(context->device);
  return CUDA_SUCCESS;
}

CUresult cuMemAlloc(CUdeviceptr *address, size_t bytes) {
  WORKING_CALL;
  REQUIRE(bytes > 0);
  refuse_during_capture(__func__);
  if (bytes > memory_bytes() - shim_allocated_bytes(context->device))
    return CUDA_ERROR_OUT_OF_MEMORY;
  *address = shim_allocate(bytes, context->device);
  return CUDA_SUCCESS;
}

CUresult cuMemFree(CUdeviceptr address) {
  WORKING_CALL;
  streams_drain(__func__, context);
  shim_free(address, context->device);
  return CUDA_SUCCESS;
}
