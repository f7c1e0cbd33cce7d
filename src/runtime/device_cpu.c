// The CPU as a device. Its buffers are addresses, and its work is done when a call returns, so its
// only stream is the default one.
#include <stdlib.h>
#include <string.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "runtime/device.h"
#include "runtime/embed/host.h"
#include "runtime/value.h"

static int32_t cpu_count(void) { return 1; }

static TenonStatus give_integer(int64_t integer, TenonValue *value) {
  *value = (TenonValue){.code = TENON_TYPE_INT, .as.integer = integer};
  return TENON_OK;
}

static TenonStatus give_architecture(TenonValue *value) {
  struct utsname system;
  return uname(&system) ? TENON_OK : tenon_value_from_string(system.machine, value);
}

static TenonStatus cpu_attribute(int32_t id, TenonDeviceAttribute attribute, TenonValue *value) {
  (void)id;
  switch (attribute) {
  case TENON_DEVICE_NAME: return give_architecture(value);
  case TENON_DEVICE_MEMORY_BYTES:
    return give_integer((int64_t)sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE), value);
  case TENON_DEVICE_PROCESSORS: return give_integer(sysconf(_SC_NPROCESSORS_ONLN), value);
  case TENON_DEVICE_EXISTS:
  case TENON_DEVICE_MAX_THREADS_PER_BLOCK:
  case TENON_DEVICE_WARP_SIZE:
  case TENON_DEVICE_SHARED_MEMORY_BYTES: break;
  }
  return TENON_OK;
}

static TenonStatus cpu_allocate(int32_t id, size_t bytes, void **buffer) {
  (void)id;
  *buffer = tenon_memory_allocate((int64_t)bytes);
  if (*buffer) return TENON_OK;
  return tenon_set_error(TENON_ERROR_UNSUPPORTED, "out of memory for %zu bytes on the cpu", bytes);
}

static void cpu_free(int32_t id, void *buffer) {
  (void)id;
  free(buffer);
}

static TenonStatus cpu_copy(TenonPlace from, TenonPlace to, size_t bytes, void *stream) {
  (void)stream;
  memmove((char *)to.buffer + to.offset, (char *)from.buffer + from.offset, bytes);
  return TENON_OK;
}

static TenonStatus cpu_create_stream(int32_t id, void **stream) {
  (void)id;
  *stream = NULL;
  return TENON_OK;
}

static void cpu_destroy_stream(int32_t id, void *stream) { (void)id, (void)stream; }

static TenonStatus cpu_synchronise(int32_t id, void *stream) {
  (void)id, (void)stream;
  return TENON_OK;
}

const TenonDeviceKind tenon_device_cpu = {.type = kDLCPU,
                                          .count = cpu_count,
                                          .attribute = cpu_attribute,
                                          .allocate = cpu_allocate,
                                          .free = cpu_free,
                                          .copy = cpu_copy,
                                          .create_stream = cpu_create_stream,
                                          .destroy_stream = cpu_destroy_stream,
                                          .synchronise = cpu_synchronise};
