// The little of OpenCL 1.2 that Tenon uses, declared here so that building needs none of its
// headers, and what the files of the OpenCL table share. A test compares this with CL/cl.h.
#ifndef TENON_RUNTIME_EMBED_OPENCL_H
#define TENON_RUNTIME_EMBED_OPENCL_H

#include "runtime/embed/device_host.h"

// NOLINTBEGIN(bugprone-reserved-identifier): the tags are Khronos's
typedef struct _cl_platform_id *ClPlatform;
typedef struct _cl_device_id *ClDevice;
typedef struct _cl_context *ClContext;
typedef struct _cl_command_queue *ClQueue;
typedef struct _cl_mem *ClBuffer;
typedef struct _cl_program *ClProgram;
typedef struct _cl_kernel *ClKernel;
typedef struct _cl_event *ClEvent;
// NOLINTEND(bugprone-reserved-identifier)

// clang-format off
#define OPENCL_CONSTANTS(X)                                                                        \
  X(DEVICE_TYPE_GPU, 4) X(MEM_READ_WRITE, 1) X(FP_CORRECTLY_ROUNDED_DIVIDE_SQRT, 128)              \
  X(DEVICE_TYPE, 0x1000) X(DEVICE_MAX_COMPUTE_UNITS, 0x1002) X(DEVICE_MAX_WORK_GROUP_SIZE, 0x1004) \
  X(DEVICE_MAX_MEM_ALLOC_SIZE, 0x1010) X(DEVICE_SINGLE_FP_CONFIG, 0x101B)                          \
  X(DEVICE_GLOBAL_MEM_SIZE, 0x101F) X(DEVICE_LOCAL_MEM_SIZE, 0x1023) X(DEVICE_NAME, 0x102B)        \
  X(DRIVER_VERSION, 0x102D) X(DEVICE_VERSION, 0x102F) X(DEVICE_EXTENSIONS, 0x1030)                 \
  X(DEVICE_PLATFORM, 0x1031) X(CONTEXT_PLATFORM, 0x1084) X(PROGRAM_BINARY_SIZES, 0x1165)           \
  X(PROGRAM_BINARIES, 0x1166) X(PROGRAM_BUILD_LOG, 0x1183) X(KERNEL_WORK_GROUP_SIZE, 0x11B0)       \
  X(KERNEL_COMPILE_WORK_GROUP_SIZE, 0x11B1) X(KERNEL_LOCAL_MEM_SIZE, 0x11B2)

#define OPENCL_ERRORS(X)                                                                           \
  X(DEVICE_NOT_AVAILABLE, -2) X(COMPILER_NOT_AVAILABLE, -3) X(MEM_OBJECT_ALLOCATION_FAILURE, -4)   \
  X(OUT_OF_RESOURCES, -5) X(OUT_OF_HOST_MEMORY, -6) X(BUILD_PROGRAM_FAILURE, -11)                  \
  X(INVALID_VALUE, -30) X(INVALID_CONTEXT, -34) X(INVALID_COMMAND_QUEUE, -36)                      \
  X(INVALID_MEM_OBJECT, -38) X(INVALID_WORK_GROUP_SIZE, -54) X(INVALID_WORK_ITEM_SIZE, -55)        \
  X(INVALID_BUFFER_SIZE, -61) X(INVALID_GLOBAL_WORK_SIZE, -63)

#define OPENCL_EVENTS uint32_t, const ClEvent *, ClEvent *
#define OPENCL_INFO uint32_t, size_t, void *, size_t *
#define OPENCL_FUNCTIONS(X)                                                                        \
  X(int32_t, GetPlatformIDs, uint32_t, ClPlatform *, uint32_t *)                                   \
  X(int32_t, GetDeviceIDs, ClPlatform, uint64_t, uint32_t, ClDevice *, uint32_t *)                 \
  X(int32_t, GetDeviceInfo, ClDevice, OPENCL_INFO)                                                 \
  X(ClContext, CreateContext, const intptr_t *, uint32_t, const ClDevice *,                        \
    void (*)(const char *, const void *, size_t, void *), void *, int32_t *)                       \
  X(int32_t, ReleaseContext, ClContext)                                                            \
  X(ClQueue, CreateCommandQueue, ClContext, ClDevice, uint64_t, int32_t *)                         \
  X(int32_t, ReleaseCommandQueue, ClQueue)                                                         \
  X(int32_t, Finish, ClQueue)                                                                      \
  X(ClBuffer, CreateBuffer, ClContext, uint64_t, size_t, void *, int32_t *)                        \
  X(int32_t, ReleaseMemObject, ClBuffer)                                                           \
  X(int32_t, EnqueueReadBuffer, ClQueue, ClBuffer, uint32_t, size_t, size_t, void *,               \
    OPENCL_EVENTS)                                                                                 \
  X(int32_t, EnqueueWriteBuffer, ClQueue, ClBuffer, uint32_t, size_t, size_t, const void *,        \
    OPENCL_EVENTS)                                                                                 \
  X(int32_t, EnqueueCopyBuffer, ClQueue, ClBuffer, ClBuffer, size_t, size_t, size_t,               \
    OPENCL_EVENTS)                                                                                 \
  X(ClProgram, CreateProgramWithSource, ClContext, uint32_t, const char **, const size_t *,        \
    int32_t *)                                                                                     \
  X(ClProgram, CreateProgramWithBinary, ClContext, uint32_t, const ClDevice *, const size_t *,     \
    const unsigned char **, int32_t *, int32_t *)                                                  \
  X(int32_t, BuildProgram, ClProgram, uint32_t, const ClDevice *, const char *,                    \
    void (*)(ClProgram, void *), void *)                                                           \
  X(int32_t, GetProgramInfo, ClProgram, OPENCL_INFO)                                               \
  X(int32_t, GetProgramBuildInfo, ClProgram, ClDevice, OPENCL_INFO)                                \
  X(int32_t, ReleaseProgram, ClProgram)                                                            \
  X(ClKernel, CreateKernel, ClProgram, const char *, int32_t *)                                    \
  X(int32_t, GetKernelWorkGroupInfo, ClKernel, ClDevice, OPENCL_INFO)                              \
  X(int32_t, SetKernelArg, ClKernel, uint32_t, size_t, const void *)                               \
  X(int32_t, EnqueueNDRangeKernel, ClQueue, ClKernel, uint32_t, const size_t *, const size_t *,    \
    const size_t *, OPENCL_EVENTS)                                                                 \
  X(int32_t, ReleaseKernel, ClKernel)
// clang-format on

#define OPENCL_DEVICE_TYPE_ALL 0xFFFFFFFFU
#define OPENCL_ENUMERATOR(name, value) OPENCL_##name = (value),
enum { OPENCL_CONSTANTS(OPENCL_ENUMERATOR) OPENCL_ERRORS(OPENCL_ENUMERATOR) };

#define OPENCL_POINTER(result, name, ...) result (*name)(__VA_ARGS__); // NOLINT(bugprone-macro-*)
typedef struct {
  OPENCL_FUNCTIONS(OPENCL_POINTER)
} OpenClApi;

// All who open a device get the same one of these.
typedef struct {
  const OpenClApi *api;
  ClDevice id;
  int32_t number, users;
  ClContext context;
  ClQueue queue; // the default stream
  TenonDeviceFacts facts;
  uint64_t most_buffer_bytes;
} OpenClDevice;

// opencl.c

// Sets the thread's error unless `code` is 0, and returns whether it did.
TENON_PRIVATE int32_t tenon_opencl_check(const OpenClDevice *device, const char *action,
                                         int32_t code);
// A property that is text, to be freed; or NULL.
TENON_PRIVATE char *tenon_opencl_text(const OpenClDevice *device, uint32_t property);

// opencl_program.c

TENON_PRIVATE void *tenon_opencl_load(void *handle, const TenonProgram *program);
TENON_PRIVATE void tenon_opencl_unload(void *handle, void *program);
TENON_PRIVATE int32_t tenon_opencl_launch(void *handle, void *stream, void *program,
                                          const TenonLaunch *launch);

// opencl_cache.c. None of these reports a failure.

// False if TENON_CACHE_PROGRAMS is 0, or the cache has no folder that may be written.
TENON_PRIVATE bool tenon_opencl_cache_prepare(const char *key);
// What was stored under this key, to be freed; or NULL.
TENON_PRIVATE unsigned char *tenon_opencl_cache_find(const char *key, size_t *bytes);
TENON_PRIVATE void tenon_opencl_cache_store(const char *key, const unsigned char *binary,
                                            size_t bytes);

#endif
