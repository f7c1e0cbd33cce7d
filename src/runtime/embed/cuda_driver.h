// The part of NVIDIA's driver interface that we use, so that building needs no toolkit. The tests'
// stand-in for the driver holds both lists to cuda.h.
#ifndef TENON_RUNTIME_EMBED_CUDA_DRIVER_H
#define TENON_RUNTIME_EMBED_CUDA_DRIVER_H

#include <stddef.h>
#include <stdint.h>

// Each call's name, the suffix of its symbol, and its parameters. All return 0 or an error's code.
// A handle is a pointer, a device an int, and an address on it a uint64_t.
#define TENON_CUDA_CALLS(X)                                                                        \
  X(cuInit, , unsigned)                                                                            \
  X(cuDriverGetVersion, , int *)                                                                   \
  X(cuGetErrorName, , int, const char **)                                                          \
  X(cuGetErrorString, , int, const char **)                                                        \
  X(cuDeviceGetCount, , int *)                                                                     \
  X(cuDeviceGet, , int *, int)                                                                     \
  X(cuDeviceGetName, , char *, int, int)                                                           \
  X(cuDeviceGetAttribute, , int *, int, int)                                                       \
  X(cuDeviceTotalMem, _v2, size_t *, int)                                                          \
  X(cuDevicePrimaryCtxRetain, , void **, int)                                                      \
  X(cuDevicePrimaryCtxRelease, _v2, int)                                                           \
  X(cuCtxPushCurrent, _v2, void *)                                                                 \
  X(cuCtxPopCurrent, _v2, void **)                                                                 \
  X(cuMemGetInfo, _v2, size_t *, size_t *)                                                         \
  X(cuMemAlloc, _v2, uint64_t *, size_t)                                                           \
  X(cuMemFree, _v2, uint64_t)                                                                      \
  X(cuMemcpyHtoDAsync, _v2, uint64_t, const void *, size_t, void *)                                \
  X(cuMemcpyDtoHAsync, _v2, void *, uint64_t, size_t, void *)                                      \
  X(cuMemcpyDtoDAsync, _v2, uint64_t, uint64_t, size_t, void *)                                    \
  X(cuStreamCreate, , void **, unsigned)                                                           \
  X(cuStreamDestroy, _v2, void *)                                                                  \
  X(cuStreamSynchronize, , void *)                                                                 \
  X(cuStreamBeginCapture, _v2, void *, int)                                                        \
  X(cuStreamEndCapture, , void *, void **)                                                         \
  X(cuGraphInstantiateWithFlags, , void **, void *, unsigned long long)                            \
  X(cuGraphLaunch, , void *, void *)                                                               \
  X(cuGraphDestroy, , void *)                                                                      \
  X(cuGraphExecDestroy, , void *)                                                                  \
  X(cuModuleLoadData, , void **, const void *)                                                     \
  X(cuModuleUnload, , void *)                                                                      \
  X(cuModuleGetFunction, , void **, void *, const char *)                                          \
  X(cuFuncGetAttribute, , int *, int, void *)                                                      \
  X(cuFuncSetAttribute, , void *, int, int)                                                        \
  X(cuLaunchKernel, , void *, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned,          \
    unsigned, void *, void **, void **)

#define TENON_CUDA_NUMBERS(X)                                                                      \
  X(CUDA_ERROR_OUT_OF_MEMORY, 2)                                                                   \
  X(CUDA_ERROR_NO_DEVICE, 100)                                                                     \
  X(CUDA_ERROR_INVALID_IMAGE, 200)                                                                 \
  X(CUDA_ERROR_INVALID_CONTEXT, 201)                                                               \
  X(CUDA_ERROR_NO_BINARY_FOR_GPU, 209)                                                             \
  X(CUDA_ERROR_UNSUPPORTED_PTX_VERSION, 222)                                                       \
  X(CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK, 1)                                                  \
  X(CU_DEVICE_ATTRIBUTE_WARP_SIZE, 10)                                                             \
  X(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, 16)                                                  \
  X(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, 75)                                              \
  X(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, 76)                                              \
  X(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN, 97)                                     \
  X(CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES, 1)                                                        \
  X(CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, 8)                                            \
  X(CU_STREAM_NON_BLOCKING, 1)                                                                     \
  X(CU_STREAM_CAPTURE_MODE_THREAD_LOCAL, 1)

// A program's image is this header, and then its modules. An image that starts otherwise goes to
// the driver as it is, so what nvcc makes of our source will also do. Nothing here is aligned.
#define TENON_CUDA_MAGIC "TenonCu"

typedef struct {
  char magic[8];
  int32_t capability; // 80 for sm_80
  int32_t is_exact;   // for sm_90a, which no other generation runs
  int32_t release;    // of the CUDA that compiled it, as the driver counts: 13000 is 13.0
  int32_t module_count;
} TenonCudaImage;

// Followed by its machine code and its PTX, which ends with a NUL. It has the next functions of the
// program's table.
typedef struct {
  int32_t function_count, binary_bytes, ptx_bytes;
} TenonCudaModule;

#endif
