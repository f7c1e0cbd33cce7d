// The device table for CUDA. It needs only NVIDIA's driver, which it opens on first use.
//
// It works in a card's primary context, as the CUDA runtime and so PyTorch do, which makes their
// memory and streams ours too. Each function pushes that context and pops it again, so it may be
// called on any thread, and leaves that thread as it was.
#include <dlfcn.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "runtime/embed/cuda_driver.h"
#include "runtime/embed/device.h"
#include "runtime/embed/host.h"

#define CUDA_NUMBER(name, value) name = (value),
enum { TENON_CUDA_NUMBERS(CUDA_NUMBER) };
enum { CUDA_MAX_ARGUMENTS = 512, CUDA_MAX_GRID_YZ = 65535 };

#define CUDA_FIELD(name, suffix, ...) int (*(name))(__VA_ARGS__);
static struct {
  TENON_CUDA_CALLS(CUDA_FIELD)
  int release, count;
  TenonPhrase complaint; // why there is no device
} cuda;

typedef struct {
  int handle, capability;
  void *context;
  TenonDeviceFacts facts;
} CudaDevice;

typedef struct {
  int32_t module_count;
  void **modules, **functions;
  const char *const *names;
} CudaLoaded;

// The driver

static TenonPhrase cuda_explain(int code) {
  const char *name = NULL, *meaning = NULL;
  TenonPhrase phrase = {0};
  if (cuda.cuGetErrorName(code, &name) || cuda.cuGetErrorString(code, &meaning))
    tenon_phrase_add(&phrase, "error %d", code);
  else
    tenon_phrase_add(&phrase, "%s (%s)", meaning, name);
  return phrase;
}

static int32_t cuda_check(int code, const char *action) {
  if (!code) return 0;
  return tenon_error_set_kind(TENON_FAILURE_UNSUPPORTED, "CUDA could not %s: %s", action,
                              cuda_explain(code).text);
}

static bool cuda_bind(void *library, const char *symbol, void *field) {
  void *address = dlsym(library, symbol);
  memcpy(field, (const void *)&address, sizeof address);
  if (!address)
    tenon_phrase_add(&cuda.complaint,
                     "NVIDIA's driver is too old: it lacks %s; install one for CUDA 11.4 or later",
                     symbol);
  return address;
}

static void cuda_start(void) {
  void *library = dlopen("libcuda.so.1", RTLD_NOW | RTLD_LOCAL); // it cannot be unloaded safely
  if (!library) {
    tenon_phrase_add(&cuda.complaint, "CUDA needs NVIDIA's driver, which cannot be loaded: %s",
                     dlerror());
    return;
  }
#define CUDA_BIND(name, suffix, ...) cuda_bind(library, #name #suffix, (void *)&cuda.name) &&
  if (!(TENON_CUDA_CALLS(CUDA_BIND) true)) return;
  int code = cuda.cuInit(0);
  if (!code) code = cuda.cuDriverGetVersion(&cuda.release);
  if (!code) code = cuda.cuDeviceGetCount(&cuda.count);
  if (code && code != CUDA_ERROR_NO_DEVICE)
    tenon_phrase_add(&cuda.complaint, "NVIDIA's driver cannot start: %s", cuda_explain(code).text);
  else if (!cuda.count)
    tenon_phrase_add(&cuda.complaint,
                     "NVIDIA's driver finds no card; see nvidia-smi and CUDA_VISIBLE_DEVICES");
}

static int32_t cuda_count(void) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, cuda_start);
  if (!cuda.count) tenon_error_set_kind(TENON_FAILURE_UNSUPPORTED, "%s", cuda.complaint.text);
  return cuda.count;
}

// Devices

static bool cuda_enter(const void *device) {
  return !cuda.cuCtxPushCurrent(((const CudaDevice *)device)->context);
}

static int cuda_leave(int code) {
  void *context;
  cuda.cuCtxPopCurrent(&context);
  return code;
}

// The code of `call`, made in the device's context.
#define CUDA_INSIDE(device, call)                                                                  \
  (cuda_enter(device) ? cuda_leave(call) : CUDA_ERROR_INVALID_CONTEXT)

static int cuda_read_facts(CudaDevice *device) {
  int major = 0, minor = 0, shared_bytes = 0;
  size_t memory_bytes = 0;
  TenonDeviceFacts *facts = &device->facts;
  const struct {
    int *value, attribute;
  } wanted[] = {{&major, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR},
                {&minor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR},
                {&shared_bytes, CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN},
                {&facts->processors, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT},
                {&facts->max_threads, CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK},
                {&facts->warp_size, CU_DEVICE_ATTRIBUTE_WARP_SIZE}};
  int code = cuda.cuDeviceGetName(facts->name, sizeof facts->name, device->handle);
  if (!code) code = cuda.cuDeviceTotalMem(&memory_bytes, device->handle);
  for (size_t i = 0; !code && i < sizeof wanted / sizeof *wanted; i++)
    code = cuda.cuDeviceGetAttribute(wanted[i].value, wanted[i].attribute, device->handle);
  device->capability = 10 * major + minor;
  facts->shared_bytes = shared_bytes;
  facts->memory_bytes = (int64_t)memory_bytes;
  return code;
}

static void *cuda_open(int32_t id) {
  int32_t count = cuda_count();
  if (!count) return NULL;
  if (id < 0 || id >= count) {
    tenon_error_set("there is no device cuda:%d; the last is cuda:%d", id, count - 1);
    return NULL;
  }
  CudaDevice *device = calloc(1, sizeof *device);
  int code = device ? cuda.cuDeviceGet(&device->handle, id) : CUDA_ERROR_OUT_OF_MEMORY;
  if (!code) code = cuda_read_facts(device);
  if (!code) code = cuda.cuDevicePrimaryCtxRetain(&device->context, device->handle);
  if (!cuda_check(code, "open the device")) return device;
  free(device);
  return NULL;
}

static void cuda_close(void *device) {
  cuda.cuDevicePrimaryCtxRelease(((CudaDevice *)device)->handle);
  free(device);
}

static int32_t cuda_describe(void *device, TenonDeviceFacts *facts) {
  *facts = ((CudaDevice *)device)->facts;
  return 0;
}

// Memory and streams

static uint64_t cuda_address(TenonAddress address) {
  return (uintptr_t)address.buffer + (uint64_t)address.offset;
}

static void *cuda_allocate(void *device, int64_t bytes) {
  uint64_t address = 0;
  size_t spare, total;
  int code = CUDA_INSIDE(device, cuda.cuMemAlloc(&address, bytes ? (size_t)bytes : 1));
  if (code == CUDA_ERROR_OUT_OF_MEMORY && !CUDA_INSIDE(device, cuda.cuMemGetInfo(&spare, &total)))
    tenon_error_set_kind(TENON_FAILURE_UNSUPPORTED,
                         "the %s is out of memory: %" PRId64
                         " bytes are needed, and %zu of its %zu are free",
                         ((CudaDevice *)device)->facts.name, bytes, spare, total);
  else
    cuda_check(code, "allocate memory");
  return code ? NULL : (void *)(uintptr_t)address; // NOLINT(performance-no-int-to-ptr)
}

static void cuda_free(void *device, void *buffer) {
  if (buffer) (void)CUDA_INSIDE(device, cuda.cuMemFree((uintptr_t)buffer));
}

static int cuda_transfer(void *stream, TenonDirection direction, TenonAddress to, TenonAddress from,
                         size_t bytes) {
  if (direction == TENON_WITHIN_DEVICE)
    return cuda.cuMemcpyDtoDAsync(cuda_address(to), cuda_address(from), bytes, stream);
  int code = direction == TENON_TO_DEVICE
                 ? cuda.cuMemcpyHtoDAsync(cuda_address(to), (char *)from.buffer + from.offset,
                                          bytes, stream)
                 : cuda.cuMemcpyDtoHAsync((char *)to.buffer + to.offset, cuda_address(from), bytes,
                                          stream);
  // Even an upload must be waited for, since the card reads pinned memory after the call returns.
  return code ? code : cuda.cuStreamSynchronize(stream);
}

static int32_t cuda_copy(void *device, void *stream, TenonDirection direction, TenonAddress to,
                         TenonAddress from, int64_t bytes) {
  if (!bytes) return 0;
  return cuda_check(CUDA_INSIDE(device, cuda_transfer(stream, direction, to, from, (size_t)bytes)),
                    "copy memory, or finish the work before that");
}

static void *cuda_create_stream(void *device) {
  void *stream = NULL;
  int code = CUDA_INSIDE(device, cuda.cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING));
  return cuda_check(code, "create a stream") ? NULL : stream;
}

static void cuda_destroy_stream(void *device, void *stream) {
  (void)CUDA_INSIDE(device, cuda.cuStreamDestroy(stream));
}

static int32_t cuda_synchronise(void *device, void *stream) {
  return cuda_check(CUDA_INSIDE(device, cuda.cuStreamSynchronize(stream)), "finish its work");
}

// Programs

// The driver wants an image aligned, and PTX to end with a NUL.
static int cuda_load_bytes(void **module, const char *bytes, int64_t size) {
  char *copy = calloc((size_t)size + 1, 1);
  if (!copy) return CUDA_ERROR_OUT_OF_MEMORY;
  int code = cuda.cuModuleLoadData(module, memcpy(copy, bytes, (size_t)size));
  free(copy);
  return code;
}

// Machine code serves the later cards of its own generation. For others the driver compiles PTX.
static int cuda_load_module(void **module, bool is_same_generation, TenonCudaModule sizes,
                            const char *bytes) {
  int code = is_same_generation ? cuda_load_bytes(module, bytes, sizes.binary_bytes)
                                : CUDA_ERROR_NO_BINARY_FOR_GPU;
  if (code != CUDA_ERROR_NO_BINARY_FOR_GPU) return code;
  return cuda_load_bytes(module, bytes + sizes.binary_bytes, sizes.ptx_bytes);
}

// More than 48 KB of shared memory must be asked for. This is only a limit: a launch gets, and
// keeps others from, no more than it names.
static int cuda_find_function(const CudaDevice *device, void *module, const char *name,
                              void **function) {
  int fixed = 0, code = cuda.cuModuleGetFunction(function, module, name);
  if (!code) code = cuda.cuFuncGetAttribute(&fixed, CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES, *function);
  return code ? code
              : cuda.cuFuncSetAttribute(*function, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
                                        (int)device->facts.shared_bytes - fixed);
}

static int cuda_load_modules(const CudaDevice *device, const TenonProgram *program,
                             TenonCudaImage image, CudaLoaded *loaded) {
  const char *next = (const char *)program->image + (image.capability ? sizeof image : 0);
  int code = 0;
  for (int32_t found = 0; !code && loaded->module_count < image.module_count;) {
    void **module = &loaded->modules[loaded->module_count];
    TenonCudaModule sizes = {.function_count = program->function_count};
    if (image.capability) {
      memcpy(&sizes, next, sizeof sizes);
      code = cuda_load_module(module, image.capability / 10 == device->capability / 10, sizes,
                              next + sizeof sizes);
      next += sizeof sizes + sizes.binary_bytes + sizes.ptx_bytes;
    } else {
      code = cuda_load_bytes(module, next, program->image_bytes);
    }
    loaded->module_count += !code;
    for (int32_t i = 0; !code && i < sizes.function_count; i++, found++)
      code = cuda_find_function(device, *module, loaded->names[found], &loaded->functions[found]);
  }
  return code;
}

static void cuda_unload(void *device, void *program) {
  CudaLoaded *loaded = program;
  for (int32_t i = 0; i < loaded->module_count; i++)
    (void)CUDA_INSIDE(device, cuda.cuModuleUnload(loaded->modules[i]));
  free(loaded);
}

static void cuda_refuse_image(const CudaDevice *device, TenonCudaImage image, int code) {
  bool is_refused = code == CUDA_ERROR_UNSUPPORTED_PTX_VERSION || code == CUDA_ERROR_INVALID_IMAGE;
  if (!is_refused || image.release <= cuda.release) {
    cuda_check(code, "load the model's kernels");
    return;
  }
  tenon_error_set_kind(TENON_FAILURE_UNSUPPORTED,
                       "NVIDIA's driver, for CUDA %d.%d, is too old for kernels that CUDA %d.%d "
                       "compiled for sm_%d; update it, or compile with the NVRTC of CUDA %d and "
                       "--target \"cuda -arch=sm_%d\"",
                       cuda.release / 1000, cuda.release % 1000 / 10, image.release / 1000,
                       image.release % 1000 / 10, image.capability, cuda.release / 1000,
                       device->capability);
}

static void *cuda_load(void *handle, const TenonProgram *program) {
  const CudaDevice *device = handle;
  TenonCudaImage image = {.module_count = 1};
  if (program->image_bytes >= (int64_t)sizeof image &&
      !memcmp(program->image, TENON_CUDA_MAGIC, sizeof image.magic))
    memcpy(&image, program->image, sizeof image);
  if (image.is_exact ? device->capability != image.capability
                     : device->capability < image.capability) {
    tenon_error_set_kind(TENON_FAILURE_UNSUPPORTED,
                         "the model was compiled for sm_%d%s, and the %s is sm_%d; compile it with "
                         "--target \"cuda -arch=sm_%d\"",
                         image.capability, image.is_exact ? "a" : "", device->facts.name,
                         device->capability, device->capability);
    return NULL;
  }
  size_t handles = (size_t)image.module_count + (size_t)program->function_count;
  CudaLoaded *loaded = calloc(1, sizeof *loaded + handles * sizeof(void *));
  int code = CUDA_ERROR_OUT_OF_MEMORY;
  if (loaded) {
    void **room = (void **)(loaded + 1);
    *loaded = (CudaLoaded){0, room, room + image.module_count, program->functions};
    code = CUDA_INSIDE(device, cuda_load_modules(device, program, image, loaded));
  }
  if (!code) return loaded;
  if (loaded) cuda_unload(handle, loaded);
  cuda_refuse_image(device, image, code);
  return NULL;
}

static int32_t cuda_check_launch(const CudaDevice *device, const char *name,
                                 const TenonLaunch *launch) {
  const int64_t *grid = launch->grid;
  if (launch->shared_bytes > device->facts.shared_bytes)
    return tenon_error_set_kind(TENON_FAILURE_UNSUPPORTED,
                                "the kernel %s needs %d bytes of shared memory, and the %s has "
                                "%" PRId64 "; compile with --target \"cuda -arch=sm_%d\"",
                                name, launch->shared_bytes, device->facts.name,
                                device->facts.shared_bytes, device->capability);
  if (grid[0] > INT32_MAX || grid[1] > CUDA_MAX_GRID_YZ || grid[2] > CUDA_MAX_GRID_YZ)
    return tenon_error_set_kind(TENON_FAILURE_UNSUPPORTED,
                                "the kernel %s needs %" PRId64 " x %" PRId64 " x %" PRId64
                                " blocks, and CUDA allows %d x %d x %d",
                                name, grid[0], grid[1], grid[2], INT32_MAX, CUDA_MAX_GRID_YZ,
                                CUDA_MAX_GRID_YZ);
  if (launch->address_count + launch->scalar_count > CUDA_MAX_ARGUMENTS)
    return tenon_error_set_kind(TENON_FAILURE_UNSUPPORTED,
                                "the kernel %s has more than %d arguments", name,
                                CUDA_MAX_ARGUMENTS);
  return 0;
}

static int32_t cuda_launch(void *device, void *stream, void *program, const TenonLaunch *launch) {
  const CudaLoaded *loaded = program;
  const char *name = loaded->names[launch->function];
  if (cuda_check_launch(device, name, launch)) return 1;
  uint64_t values[CUDA_MAX_ARGUMENTS];
  void *arguments[CUDA_MAX_ARGUMENTS];
  for (int32_t i = 0, addresses = launch->address_count; i < addresses + launch->scalar_count;
       i++) {
    values[i] = i < addresses ? cuda_address(launch->addresses[i])
                              : (uint64_t)launch->scalars[i - addresses];
    arguments[i] = &values[i];
  }
  const int64_t *grid = launch->grid;
  const int32_t *block = launch->block;
  int code =
      CUDA_INSIDE(device, cuda.cuLaunchKernel(loaded->functions[launch->function], grid[0], grid[1],
                                              grid[2], block[0], block[1], block[2],
                                              launch->shared_bytes, stream, arguments, NULL));
  return cuda_check(code, "launch a kernel") && tenon_error_add("; it was %s", name);
}

// Graphs. The capture is local to the thread, so that others may go on allocating.

static int32_t cuda_begin_recording(void *device, void *stream) {
  return cuda_check(
      CUDA_INSIDE(device, cuda.cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_THREAD_LOCAL)),
      "start to record a graph");
}

static int cuda_instantiate(void *stream, void **recording) {
  void *graph = NULL;
  int code = cuda.cuStreamEndCapture(stream, &graph);
  if (code) return code;
  code = cuda.cuGraphInstantiateWithFlags(recording, graph, 0);
  cuda.cuGraphDestroy(graph);
  return code;
}

static void *cuda_end_recording(void *device, void *stream) {
  void *recording = NULL;
  int code = CUDA_INSIDE(device, cuda_instantiate(stream, &recording));
  return cuda_check(code, "record a graph") ? NULL : recording;
}

static int32_t cuda_replay(void *device, void *stream, void *recording) {
  return cuda_check(CUDA_INSIDE(device, cuda.cuGraphLaunch(recording, stream)), "launch a graph");
}

static void cuda_discard(void *device, void *recording) {
  (void)CUDA_INSIDE(device, cuda.cuGraphExecDestroy(recording));
}

TENON_HIDDEN const TenonDeviceTable TENON_CUDA = {.type = 2, // kDLCUDA
                                                  .name = "cuda",
                                                  .count = cuda_count,
                                                  .open = cuda_open,
                                                  .close = cuda_close,
                                                  .describe = cuda_describe,
                                                  .allocate = cuda_allocate,
                                                  .free = cuda_free,
                                                  .copy = cuda_copy,
                                                  .create_stream = cuda_create_stream,
                                                  .destroy_stream = cuda_destroy_stream,
                                                  .synchronise = cuda_synchronise,
                                                  .load = cuda_load,
                                                  .unload = cuda_unload,
                                                  .launch = cuda_launch,
                                                  .begin_recording = cuda_begin_recording,
                                                  .end_recording = cuda_end_recording,
                                                  .replay = cuda_replay,
                                                  .discard = cuda_discard};
