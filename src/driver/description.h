// What an artifact says about itself to a reader that does not load it. Whatever depends on the
// sizes is a formula: an expression as IR text, over the entry's variables and `workers`.
#ifndef TENON_DRIVER_DESCRIPTION_H
#define TENON_DRIVER_DESCRIPTION_H

#include "base/elf.h"
#include "driver/sources.h"
#include "tenon/runtime.h"

typedef struct DescribedSymbol {
  TenonSymbolInfo info;
  const char *variable; // its name in formulas
} DescribedSymbol;

typedef LIST(TenonTensorInfo) DescribedPorts;

// A condition that the sizes must meet, and the message if they do not.
typedef struct DescribedGuard {
  const char *condition, *message;
  StringList values;
} DescribedGuard;

typedef struct DescribedKernel {
  const char *name, *operations, *bytes;
  const char *kind, *reason; // as in driver/host_work.h
} DescribedKernel;

typedef struct DescribedCall {
  int64_t kernel;
  const char *nodes;
} DescribedCall;

typedef struct DescribedEntry {
  const char *name;
  LIST(DescribedSymbol) symbols;
  DescribedPorts inputs, outputs;
  LIST(DescribedGuard) guards;
  const char *workspace, *device_workspace, *device_ports;
  LIST(DescribedKernel) kernels;
  LIST(DescribedCall) calls;
  LIST(CudaUsage) usage; // of its device functions, if they are compiled
} DescribedEntry;

typedef struct DescribedTarget {
  const char *name;
  const char *device; // with its architecture, if it has one; or ""
  StringList features;
  LIST(DescribedEntry) entries; // the same signatures for each target
} DescribedTarget;

typedef struct Description {
  const char *name;
  int64_t abi_version, has_tvm_ffi;
  int64_t weight_bytes, has_separate_weights;
  StringList externals;
  LIST(DescribedTarget) targets; // the fastest first; at least one
} Description;

// C that puts the description in a section of its own.
const char *description_source(const Sources *s);
// Fails if the file has none, or a damaged one.
Description description_read(Context *c, const ElfFile *file);

#endif
