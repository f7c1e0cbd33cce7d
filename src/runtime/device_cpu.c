// The CPU as a device. Its buffers are addresses, and its work is done when a call returns, so its
// only stream is the default one.
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "runtime/device.h"

static int32_t cpu_count(void) { return 1; }

static int32_t cpu_describe(void *device, TenonDeviceFacts *facts) {
  (void)device;
  *facts =
      (TenonDeviceFacts){.memory_bytes = (int64_t)sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE),
                         .processors = (int32_t)sysconf(_SC_NPROCESSORS_ONLN)};
  struct utsname system;
  if (!uname(&system)) snprintf(facts->name, sizeof facts->name, "%s", system.machine);
  return 0;
}

static void *cpu_allocate(void *device, int64_t bytes) {
  (void)device;
  void *buffer = tenon_memory_allocate(bytes);
  if (!buffer)
    tenon_error_set_kind(TENON_FAILURE_UNSUPPORTED,
                         "out of memory for %" PRId64 " bytes on the cpu", bytes);
  return buffer;
}

static void cpu_free(void *device, void *buffer) {
  (void)device;
  free(buffer);
}

static int32_t cpu_copy(void *device, void *stream, TenonDirection direction, TenonAddress to,
                        TenonAddress from, int64_t bytes) {
  (void)device, (void)stream, (void)direction;
  memmove((char *)to.buffer + to.offset, (char *)from.buffer + from.offset, (size_t)bytes);
  return 0;
}

static int32_t cpu_synchronise(void *device, void *stream) {
  (void)device, (void)stream;
  return 0;
}

const TenonDeviceTable tenon_device_cpu = {.type = kDLCPU,
                                           .name = "cpu",
                                           .count = cpu_count,
                                           .describe = cpu_describe,
                                           .allocate = cpu_allocate,
                                           .free = cpu_free,
                                           .copy = cpu_copy,
                                           .synchronise = cpu_synchronise};
