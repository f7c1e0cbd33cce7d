// NVRTC, found and opened at run time, so that building needs no toolkit.
#ifndef TENON_DRIVER_NVRTC_LIBRARY_H
#define TENON_DRIVER_NVRTC_LIBRARY_H

#include "base/system.h"

// One thing that can be fetched from a compiled program.
typedef struct NvrtcOutput {
  int (*size)(void *program, size_t *bytes);
  int (*get)(void *program, char *bytes);
} NvrtcOutput;

// Each function returns 0 or an error's code.
typedef struct Nvrtc {
  const char *path;
  int major, minor;
  const char *(*error_string)(int code);
  int (*create)(void **program, const char *source, const char *name, int header_count,
                const char *const *headers, const char *const *header_names);
  int (*compile)(void *program, int option_count, const char *const *options);
  int (*destroy)(void **program);
  // The compiler gives up once `should_stop` returns 1. NULL before CUDA 12.8.
  int (*watch)(void *program, int (*should_stop)(void *data, void *unused), void *data);
  NvrtcOutput log, binary, ptx;
} Nvrtc;

// Fails if there is none, or if it does not compile for that capability: 80 for sm_80.
const Nvrtc *nvrtc_open(Context *c, int capability);

#endif
