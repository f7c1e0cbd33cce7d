// CUDA text to the image that the CUDA table loads, through NVIDIA's run-time compiler.
#ifndef TENON_DRIVER_NVRTC_H
#define TENON_DRIVER_NVRTC_H

#include "base/system.h"
#include "driver/job.h"

// What ptxas reports of one function, for each of its threads.
typedef struct CudaUsage {
  const char *function;
  int registers;
  int stack_bytes; // arrays that could not stay in registers, and spills
  int spill_bytes; // of stores and loads together
} CudaUsage;

typedef struct CudaProgram {
  Bytes image;
  LIST(CudaUsage) usage;
} CudaProgram;

// Compiles for the job's device. `text` is helpers, and then the functions of the program's table,
// each starting a line with `extern "C" __global__`.
CudaProgram nvrtc_compile(const Job *job, const char *text);

#endif
