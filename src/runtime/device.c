// Hands each request to the table of its device's kind. Artifacts carry the same tables.
#include "runtime/device.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "runtime/value.h"

enum { MOST_DEVICES = 64 };

static const TenonDeviceTable *const tables[] = {&tenon_device_cpu, &tenon_opencl, &tenon_cuda};
enum { KINDS = sizeof tables / sizeof *tables };

static struct {
  _Atomic pid_t process; // that started the driver
  _Atomic(void *) handles[MOST_DEVICES];
} drivers[KINDS];

static const char *const type_names[] = {
    [kDLCPU] = "cpu",       [kDLCUDA] = "cuda",   [kDLOpenCL] = "opencl",
    [kDLVulkan] = "vulkan", [kDLMetal] = "metal", [kDLROCM] = "rocm"};
enum { TYPE_NAMES = sizeof type_names / sizeof *type_names };

typedef struct {
  const TenonDeviceTable *table;
  void *handle;
} Opened;

const char *tenon_device_type_name(DLDeviceType type) {
  return (size_t)type < TYPE_NAMES && type_names[type] ? type_names[type] : "unknown";
}

TenonStatus tenon_device_parse(const char *name, DLDevice *device) {
  REFUSE_NULL(name);
  REFUSE_NULL(device);
  size_t length = strcspn(name, ":");
  const char *number = name[length] ? name + length + 1 : "0";
  size_t digits = strspn(number, "0123456789");
  for (int type = 0; digits && digits < 10 && !number[digits] && type < TYPE_NAMES; type++) {
    const char *known = type_names[type];
    if (!known || strlen(known) != length || memcmp(known, name, length)) continue;
    *device = (DLDevice){(DLDeviceType)type, 0};
    while (*number) device->device_id = 10 * device->device_id + *number++ - '0';
    return TENON_OK;
  }
  return tenon_set_error(TENON_ERROR_INVALID,
                         "'%s' is no device; use cpu, opencl or cuda, with an optional :N", name);
}

// A table records its failure as an artifact does, which the runtime has yet to count.
static TenonStatus refused(void) {
  if (!tenon_error_kind()) return tenon_out_of_memory();
  return tenon_set_error((TenonStatus)tenon_error_kind(), "%s", tenon_error_get());
}

static int kind_of(DLDevice device) {
  int kind = 0;
  while (kind < KINDS && tables[kind]->type != (int32_t)device.device_type) kind++;
  return kind;
}

static TenonStatus require(DLDevice device) {
  int kind = kind_of(device);
  const char *name = tenon_device_type_name(device.device_type);
  if (kind == KINDS)
    return tenon_set_error(TENON_ERROR_UNSUPPORTED,
                           "this runtime cannot use the device %s:%d (DLPack device type %d); use "
                           "cpu, opencl or cuda",
                           name, device.device_id, (int)device.device_type);
  const TenonDeviceTable *table = tables[kind];
  pid_t process = atomic_load(&drivers[kind].process);
  int32_t count = tenon_device_check_process(table, process) ? 0 : table->count();
  if (!count) return refused();
  if (table->open && !process) atomic_store(&drivers[kind].process, getpid());
  if (device.device_id >= 0 && device.device_id < count && device.device_id < MOST_DEVICES)
    return TENON_OK;
  return tenon_set_error(TENON_ERROR_INVALID, "there is no device %s:%d; this machine has %d", name,
                         device.device_id, count);
}

// After a failure there is no table. Threads that race each open the device, and all but the first
// close theirs.
static Opened open_device(DLDevice device) {
  int kind = kind_of(device);
  if (require(device) || kind == KINDS) return (Opened){0};
  const TenonDeviceTable *table = tables[kind];
  _Atomic(void *) *kept = &drivers[kind].handles[device.device_id];
  void *first = atomic_load(kept);
  if (first || !table->open) return (Opened){table, first};
  void *handle = table->open(device.device_id);
  if (!handle) {
    refused();
    return (Opened){0};
  }
  if (atomic_compare_exchange_strong(kept, &first, handle)) return (Opened){table, handle};
  table->close(handle);
  return (Opened){table, first};
}

TenonStatus tenon_device_lend(DLDevice device, TenonPlacement *placement) {
  *placement = (TenonPlacement){.id = device.device_id, .take_error = tenon_error_take};
  if (kind_of(device) == KINDS) return TENON_OK;
  placement->table = open_device(device).table;
  return placement->table ? TENON_OK : tenon_last_error_kind();
}

// A fact that is 0 does not apply.
static TenonStatus give_fact(const TenonDeviceFacts *facts, TenonDeviceAttribute attribute,
                             TenonValue *value) {
  if (attribute == TENON_DEVICE_NAME) return tenon_value_from_string(facts->name, value);
  const int64_t numbers[] = {[TENON_DEVICE_MEMORY_BYTES] = facts->memory_bytes,
                             [TENON_DEVICE_PROCESSORS] = facts->processors,
                             [TENON_DEVICE_MAX_THREADS_PER_BLOCK] = facts->max_threads,
                             [TENON_DEVICE_WARP_SIZE] = facts->warp_size,
                             [TENON_DEVICE_SHARED_MEMORY_BYTES] = facts->shared_bytes};
  if (numbers[attribute])
    *value = (TenonValue){.code = TENON_TYPE_INT, .as.integer = numbers[attribute]};
  return TENON_OK;
}

TenonStatus tenon_device_attribute(DLDevice device, TenonDeviceAttribute attribute,
                                   TenonValue *value) {
  REFUSE_NULL(value);
  *value = (TenonValue){0};
  if ((unsigned)attribute > TENON_DEVICE_SHARED_MEMORY_BYTES)
    return tenon_set_error(TENON_ERROR_INVALID, "%d is no TenonDeviceAttribute", (int)attribute);
  if (attribute == TENON_DEVICE_EXISTS) {
    *value = (TenonValue){.code = TENON_TYPE_BOOL, .as.integer = !require(device)};
    return TENON_OK;
  }
  Opened opened = open_device(device);
  if (!opened.table) return tenon_last_error_kind();
  TenonDeviceFacts facts;
  return opened.table->describe(opened.handle, &facts) ? refused()
                                                       : give_fact(&facts, attribute, value);
}

TenonStatus tenon_device_allocate(DLDevice device, size_t bytes, void **buffer) {
  CLEAR_RESULT(buffer);
  Opened opened = open_device(device);
  if (!opened.table) return tenon_last_error_kind();
  if (bytes > INT64_MAX)
    return tenon_set_error(TENON_ERROR_UNSUPPORTED, "out of memory for %zu bytes", bytes);
  *buffer = opened.table->allocate(opened.handle, (int64_t)bytes);
  return *buffer ? TENON_OK : refused();
}

void tenon_device_free(DLDevice device, void *buffer) {
  if (!buffer) return;
  Opened opened = open_device(device);
  if (opened.table) opened.table->free(opened.handle, buffer);
}

TenonStatus tenon_device_create_stream(DLDevice device, void **stream) {
  CLEAR_RESULT(stream);
  Opened opened = open_device(device);
  if (!opened.table) return tenon_last_error_kind();
  if (!opened.table->create_stream) return TENON_OK;
  *stream = opened.table->create_stream(opened.handle);
  return *stream ? TENON_OK : refused();
}

void tenon_device_destroy_stream(DLDevice device, void *stream) {
  if (!stream) return;
  Opened opened = open_device(device);
  if (opened.table && opened.table->destroy_stream)
    opened.table->destroy_stream(opened.handle, stream);
}

TenonStatus tenon_device_synchronise(DLDevice device, void *stream) {
  Opened opened = open_device(device);
  if (!opened.table) return tenon_last_error_kind();
  return opened.table->synchronise(opened.handle, stream) ? refused() : TENON_OK;
}

bool tenon_device_is_host(DLDevice device) {
  return device.device_type == kDLCPU || device.device_type == kDLCUDAHost;
}

// The stream is the source's.
static TenonStatus copy_through_host(TenonPlace from, TenonPlace to, size_t bytes, void *stream) {
  TenonPlace host = {{kDLCPU, 0}, {0}};
  TenonStatus status = tenon_device_allocate(host.device, bytes, &host.address.buffer);
  if (!status) status = tenon_device_copy(from, host, bytes, stream);
  if (!status) status = tenon_device_copy(host, to, bytes, NULL);
  free(host.address.buffer);
  return status;
}

TenonStatus tenon_device_copy(TenonPlace from, TenonPlace to, size_t bytes, void *stream) {
  bool from_host = tenon_device_is_host(from.device), to_host = tenon_device_is_host(to.device);
  if (!from_host && !to_host && memcmp(&from.device, &to.device, sizeof to.device))
    return copy_through_host(from, to, bytes, stream);
  Opened opened = {&tenon_device_cpu, NULL};
  if (!from_host || !to_host) opened = open_device(to_host ? from.device : to.device);
  if (!opened.table) return tenon_last_error_kind();
  if (!bytes) return TENON_OK;
  TenonDirection direction = tenon_direction(!from_host, !to_host);
  if (opened.table->copy(opened.handle, stream, direction, to.address, from.address,
                         (int64_t)bytes) ||
      (!stream && opened.table->synchronise(opened.handle, NULL)))
    return refused();
  return TENON_OK;
}
