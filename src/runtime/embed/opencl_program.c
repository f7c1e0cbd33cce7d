// Builds an entry's OpenCL source, or takes it from the cache; checks its needs against the device;
// and launches its functions.
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "runtime/embed/opencl.h"

typedef struct {
  const TenonProgram *source;
  ClProgram program;
  // A kernel holds its arguments until it is enqueued, so only one thread may be doing that.
  pthread_mutex_t mutex;
  ClKernel kernels[];
} OpenClProgram;

static int32_t opencl_refuse(const OpenClDevice *device) {
  return tenon_error_set_kind(TENON_FAILURE_UNSUPPORTED, "opencl:%" PRId32 " (%s) ", device->number,
                              device->facts.name);
}

static bool has_word(const char *text, const char *word, size_t length) {
  for (; *text; text += strspn(text, " ")) {
    size_t found = strcspn(text, " ");
    if (found == length && !memcmp(text, word, length)) return true;
    text += found;
  }
  return false;
}

// A compiler may only warn of an extension that it lacks, and then make `double` a float.
static int32_t opencl_check_extensions(const OpenClDevice *device, const char *source) {
  static const char pragma[] = "#pragma OPENCL EXTENSION ";
  char *present = tenon_opencl_text(device, OPENCL_DEVICE_EXTENSIONS);
  int32_t status = 0;
  for (const char *name = source; !status && (name = strstr(name, pragma));) {
    bool starts_line = name == source || name[-1] == '\n';
    name += sizeof pragma - 1;
    size_t length = strcspn(name, " :\n");
    if (!starts_line || (present && has_word(present, name, length))) continue;
    opencl_refuse(device);
    status = tenon_error_add("lacks %.*s, which the model needs; use another device%s", (int)length,
                             name, has_word("cl_khr_fp64", name, length) ? ", or no float64" : "");
  }
  free(present);
  return status;
}

// Division and square roots may be off by a few units otherwise.
static const char *opencl_options(const OpenClDevice *device) {
  uint64_t abilities = 0;
  device->api->GetDeviceInfo(device->id, OPENCL_DEVICE_SINGLE_FP_CONFIG, sizeof abilities,
                             &abilities, NULL);
  return abilities & OPENCL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT
             ? "-cl-std=CL1.2 -w -cl-fp32-correctly-rounded-divide-sqrt"
             : "-cl-std=CL1.2 -w";
}

static int32_t opencl_build(const OpenClDevice *device, ClProgram program) {
  return device->api->BuildProgram(program, 1, &device->id, opencl_options(device), NULL, NULL);
}

static void opencl_add_log(const OpenClDevice *device, ClProgram program) {
  const OpenClApi *api = device->api;
  size_t size = 0;
  api->GetProgramBuildInfo(program, device->id, OPENCL_PROGRAM_BUILD_LOG, 0, NULL, &size);
  char *log = calloc(size + 1, 1);
  if (log) api->GetProgramBuildInfo(program, device->id, OPENCL_PROGRAM_BUILD_LOG, size, log, NULL);
  if (log && *log) tenon_error_add("\n%s", log);
  free(log);
}

static ClProgram opencl_from_source(const OpenClDevice *device, const char *source) {
  int32_t code = 0;
  ClProgram program =
      device->api->CreateProgramWithSource(device->context, 1, &source, NULL, &code);
  if (tenon_opencl_check(device, "take the program", code)) return NULL;
  if (!tenon_opencl_check(device, "build the program", opencl_build(device, program)))
    return program;
  opencl_add_log(device, program);
  device->api->ReleaseProgram(program);
  return NULL;
}

static ClProgram opencl_from_cache(const OpenClDevice *device, const char *key) {
  size_t size = 0;
  unsigned char *binary = tenon_opencl_cache_find(key, &size);
  if (!binary) return NULL;
  const unsigned char *binaries[] = {binary};
  ClProgram program = device->api->CreateProgramWithBinary(device->context, 1, &device->id, &size,
                                                           binaries, NULL, NULL);
  free(binary);
  if (!program || !opencl_build(device, program)) return program;
  device->api->ReleaseProgram(program);
  return NULL;
}

// A driver may compile the program once more to give its binary.
static void opencl_to_cache(const OpenClDevice *device, ClProgram program, const char *key) {
  const OpenClApi *api = device->api;
  size_t size = 0;
  api->GetProgramInfo(program, OPENCL_PROGRAM_BINARY_SIZES, sizeof size, &size, NULL);
  unsigned char *binary = size ? malloc(size) : NULL;
  if (binary &&
      !api->GetProgramInfo(program, OPENCL_PROGRAM_BINARIES, sizeof binary, &binary, NULL))
    tenon_opencl_cache_store(key, binary, size);
  free(binary);
}

// All that the binary depends on; or NULL.
static char *opencl_cache_key(const OpenClDevice *device, const char *source) {
  char *version = tenon_opencl_text(device, OPENCL_DEVICE_VERSION), *key = NULL;
  char *driver = tenon_opencl_text(device, OPENCL_DRIVER_VERSION);
  if (version && driver &&
      asprintf(&key, "%s\n%s\n%s\n%s\n%s", device->facts.name, version, driver,
               opencl_options(device), source) < 0)
    key = NULL;
  free(version);
  free(driver);
  return key;
}

static ClProgram opencl_obtain(const OpenClDevice *device, const char *source) {
  if (opencl_check_extensions(device, source)) return NULL;
  char *key = opencl_cache_key(device, source);
  ClProgram program = key ? opencl_from_cache(device, key) : NULL;
  if (!program) {
    program = opencl_from_source(device, source);
    if (program && key && tenon_opencl_cache_prepare(key)) opencl_to_cache(device, program, key);
  }
  free(key);
  return program;
}

static int32_t opencl_check_limits(const OpenClDevice *device, ClKernel kernel, const char *name) {
  const OpenClApi *api = device->api;
  size_t block[3] = {0};
  uint64_t shared = 0;
  api->GetKernelWorkGroupInfo(kernel, device->id, OPENCL_KERNEL_COMPILE_WORK_GROUP_SIZE,
                              sizeof block, block, NULL);
  api->GetKernelWorkGroupInfo(kernel, device->id, OPENCL_KERNEL_LOCAL_MEM_SIZE, sizeof shared,
                              &shared, NULL);
  size_t threads = block[0] * block[1] * block[2];
  if (threads > (size_t)device->facts.max_threads) {
    opencl_refuse(device);
    return tenon_error_add("has at most %" PRId32
                           " threads in a block, and '%s' needs %zu; compile "
                           "with --target \"opencl -max-threads=%" PRId32 "\"",
                           device->facts.max_threads, name, threads, device->facts.max_threads);
  }
  if (shared <= (uint64_t)device->facts.shared_bytes) return 0;
  opencl_refuse(device);
  return tenon_error_add("has %" PRId64 " bytes of shared memory, and '%s' needs %" PRIu64
                         "; compile with --target \"opencl -shared-memory=%" PRId64 "\"",
                         device->facts.shared_bytes, name, shared, device->facts.shared_bytes);
}

static int32_t opencl_find_kernels(const OpenClDevice *device, OpenClProgram *loaded) {
  for (int32_t i = 0; i < loaded->source->function_count; i++) {
    const char *name = loaded->source->functions[i];
    int32_t code = 0;
    loaded->kernels[i] = device->api->CreateKernel(loaded->program, name, &code);
    if (tenon_opencl_check(device, "find a function", code))
      return tenon_error_add(", for '%s'", name);
    if (opencl_check_limits(device, loaded->kernels[i], name)) return 1;
  }
  return 0;
}

void *tenon_opencl_load(void *handle, const TenonProgram *program) {
  OpenClProgram *loaded =
      calloc(1, sizeof *loaded + (size_t)program->function_count * sizeof(ClKernel));
  char *source = strndup(program->image, (size_t)program->image_bytes);
  if (loaded) {
    loaded->source = program;
    pthread_mutex_init(&loaded->mutex, NULL);
  }
  if (loaded && source)
    loaded->program = opencl_obtain(handle, source);
  else
    tenon_error_set_kind(TENON_FAILURE_UNSUPPORTED, "out of memory");
  free(source);
  if (!loaded || (loaded->program && !opencl_find_kernels(handle, loaded))) return loaded;
  tenon_opencl_unload(handle, loaded);
  return NULL;
}

void tenon_opencl_unload(void *handle, void *program) {
  const OpenClApi *api = ((const OpenClDevice *)handle)->api;
  OpenClProgram *loaded = program;
  for (int32_t i = 0; i < loaded->source->function_count; i++)
    if (loaded->kernels[i]) api->ReleaseKernel(loaded->kernels[i]);
  if (loaded->program) api->ReleaseProgram(loaded->program);
  pthread_mutex_destroy(&loaded->mutex);
  free(loaded);
}

// An address is two arguments: its buffer and its offset.
static int32_t opencl_set_arguments(const OpenClApi *api, ClKernel kernel,
                                    const TenonLaunch *launch) {
  uint32_t place = 0;
  int32_t code = 0;
  for (int32_t i = 0; !code && i < launch->address_count; i++) {
    const TenonAddress *address = &launch->addresses[i];
    code = api->SetKernelArg(kernel, place++, sizeof(ClBuffer), &address->buffer);
    if (!code) code = api->SetKernelArg(kernel, place++, sizeof(int64_t), &address->offset);
  }
  for (int32_t i = 0; !code && i < launch->scalar_count; i++)
    code = api->SetKernelArg(kernel, place++, sizeof(int64_t), &launch->scalars[i]);
  return code;
}

int32_t tenon_opencl_launch(void *handle, void *stream, void *program, const TenonLaunch *launch) {
  const OpenClDevice *device = handle;
  OpenClProgram *loaded = program;
  ClKernel kernel = loaded->kernels[launch->function];
  size_t block[3], all[3], most = 0;
  for (int axis = 0; axis < 3; axis++) {
    block[axis] = (size_t)launch->block[axis];
    all[axis] = block[axis] * (size_t)launch->grid[axis];
  }
  pthread_mutex_lock(&loaded->mutex);
  int32_t code = opencl_set_arguments(device->api, kernel, launch);
  if (!code)
    code = device->api->EnqueueNDRangeKernel(stream ? stream : device->queue, kernel, 3, NULL, all,
                                             block, 0, NULL, NULL);
  pthread_mutex_unlock(&loaded->mutex);
  if (!tenon_opencl_check(device, "launch a function", code)) return 0;
  device->api->GetKernelWorkGroupInfo(kernel, device->id, OPENCL_KERNEL_WORK_GROUP_SIZE,
                                      sizeof most, &most, NULL);
  return tenon_error_add(", for '%s', with %zu threads in a block where it may have %zu",
                         loaded->source->functions[launch->function],
                         block[0] * block[1] * block[2], most);
}
