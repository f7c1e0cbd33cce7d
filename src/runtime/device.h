// What the runtime needs from each kind of device. Memory is a buffer and an offset, because on
// some devices a buffer is a handle, to which nothing can be added.
#ifndef TENON_RUNTIME_DEVICE_H
#define TENON_RUNTIME_DEVICE_H

#include "runtime/error.h"

typedef struct {
  DLDevice device;
  void *buffer;
  uint64_t offset;
} TenonPlace;

// Each `id` is below what `count` gives.
typedef struct {
  DLDeviceType type;
  int32_t (*count)(void);
  // Leaves `value` none where the attribute does not apply.
  TenonStatus (*attribute)(int32_t id, TenonDeviceAttribute attribute, TenonValue *value);
  TenonStatus (*allocate)(int32_t id, size_t bytes, void **buffer);
  void (*free)(int32_t id, void *buffer);
  // One of the places is on this kind of device, and the other is too or is on the CPU.
  TenonStatus (*copy)(TenonPlace from, TenonPlace to, size_t bytes, void *stream);
  TenonStatus (*create_stream)(int32_t id, void **stream);
  void (*destroy_stream)(int32_t id, void *stream);
  TenonStatus (*synchronise)(int32_t id, void *stream);
} TenonDeviceKind;

extern TENON_HIDDEN const TenonDeviceKind tenon_device_cpu;

// Whether the CPU can address the device's buffers.
TENON_HIDDEN bool tenon_device_is_host(DLDevice device);
TENON_HIDDEN TenonStatus tenon_device_copy(TenonPlace from, TenonPlace to, size_t bytes,
                                           void *stream);

#endif
