// What the files of the stand-in for libcuda.so.1 share. They are compiled against the real cuda.h,
// so each function has the prototype and the symbol that the driver's has.
//
// The environment describes the machine:
//
//   SHIM_DEVICES     how many cards there are (1)
//   SHIM_CAPABILITY  their generation (90)
//   SHIM_MEMORY      the bytes of each (2 GB)
//   SHIM_RELEASE     the newest CUDA that the driver knows (99000; 13.0 is 13000)
//   SHIM_LOG         a file that gets the name of each call
//   SHIM_LEAKS       if 0, nothing may be left when the process ends
#ifndef SHIM_CUDA_DRIVER_H
#define SHIM_CUDA_DRIVER_H

#include <cuda.h>
#include <stdbool.h>

#include "shim.h"

#define REQUIRE(condition)                                                                         \
  ((condition) ? (void)0 : shim_fail("%s requires %s", __func__, #condition))

// Starts each function: calls take turns. A WORKING one needs a current context, and gets it.
#define CALL __attribute__((cleanup(call_end), unused)) int turn = call_begin(__func__)
#define WORKING_CALL                                                                               \
  CALL;                                                                                            \
  __attribute__((unused)) CUcontext context = context_current(__func__)

int call_begin(const char *name);
void call_end(int *turn);
long long setting(const char *name, long long fallback);
int card_shared_bytes(void);

typedef enum { STREAM, MODULE, FUNCTION, GRAPH, EXECUTABLE } Kind;

// What every handle points to begins with this.
typedef struct Object {
  Kind kind;
  CUcontext context;
  struct Object *next;
} Object;

void *object_new(Kind kind, size_t size, CUcontext context);
// The handle, which must be live, of that kind, and of that context.
void *object_check(const char *caller, void *handle, Kind kind, CUcontext context);
void object_delete(void *handle);
void *object_next(void *handle, Kind kind); // after NULL comes the first

// A launch, or else a copy.
typedef struct {
  CUfunction function;
  ShimIndex grid, block;
  ShimWord bytes;
  ShimWord arguments[512]; // of a copy: where to, and from where
  bool to_host, from_host;
} Work;

typedef struct {
  Work *items;
  int count;
} WorkList;

struct CUstream_st {
  Object object;
  WorkList pending;
  CUgraph capture;
};

struct CUctx_st {
  int device, retained;
  struct CUstream_st legacy_stream;
};

struct CUfunc_st {
  Object object;
  CUmodule module;
  const ShimFunction *code;
  int max_shared_bytes;
};

CUcontext context_current(const char *caller);

void stream_add(const char *caller, CUcontext context, CUstream stream, const Work *work);
void refuse_during_capture(const char *caller);
// For a call that waits for the whole device.
void streams_drain(const char *caller, CUcontext context);

#endif
