// The process's devices. Each is opened at its first use and stays open, so that tensors and models
// share its memory.
#ifndef TENON_RUNTIME_DEVICE_H
#define TENON_RUNTIME_DEVICE_H

#include "runtime/embed/device_host.h"
#include "runtime/error.h"

typedef struct {
  DLDevice device;
  TenonAddress address;
} TenonPlace;

// It runs no programs.
extern TENON_HIDDEN const TenonDeviceTable tenon_device_cpu;

// Whether the CPU can address the device's buffers.
TENON_HIDDEN bool tenon_device_is_host(DLDevice device);
TENON_HIDDEN TenonStatus tenon_device_copy(TenonPlace from, TenonPlace to, size_t bytes,
                                           void *stream);
// Opens the device, and lends its table. A kind that the runtime lacks is left to the artifact.
TENON_HIDDEN TenonStatus tenon_device_lend(DLDevice device, TenonPlacement *placement);

#endif
