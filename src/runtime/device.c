// Hands each request to the table of its device's kind.
#include "runtime/device.h"

static const TenonDeviceKind *const kinds[] = {&tenon_device_cpu};

static const TenonDeviceKind *kind_of(DLDevice device) {
  for (size_t i = 0; i < sizeof kinds / sizeof *kinds; i++)
    if (kinds[i]->type == device.device_type) return kinds[i];
  return NULL;
}

static bool exists(DLDevice device) {
  const TenonDeviceKind *kind = kind_of(device);
  return kind && device.device_id >= 0 && device.device_id < kind->count();
}

static const char *type_name(DLDeviceType type) {
  static const char *const names[] = {
      [kDLCPU] = "cpu",       [kDLCUDA] = "cuda",   [kDLOpenCL] = "opencl",
      [kDLVulkan] = "vulkan", [kDLMetal] = "metal", [kDLROCM] = "rocm"};
  return (size_t)type < sizeof names / sizeof *names && names[type] ? names[type] : "unknown";
}

static TenonStatus refuse_absent(DLDevice device) {
  const TenonDeviceKind *kind = kind_of(device);
  const char *name = type_name(device.device_type);
  if (kind)
    return tenon_set_error(TENON_ERROR_INVALID, "there is no device %s:%d; this machine has %d",
                           name, device.device_id, kind->count());
  return tenon_set_error(TENON_ERROR_UNSUPPORTED,
                         "this runtime cannot use the device %s:%d (DLPack device type %d); use "
                         "the cpu",
                         name, device.device_id, (int)device.device_type);
}

TenonStatus tenon_device_attribute(DLDevice device, TenonDeviceAttribute attribute,
                                   TenonValue *value) {
  REFUSE_NULL(value);
  *value = (TenonValue){0};
  if ((unsigned)attribute > TENON_DEVICE_SHARED_MEMORY_BYTES)
    return tenon_set_error(TENON_ERROR_INVALID, "%d is no TenonDeviceAttribute", (int)attribute);
  if (attribute == TENON_DEVICE_EXISTS) {
    *value = (TenonValue){.code = TENON_TYPE_BOOL, .as.integer = exists(device)};
    return TENON_OK;
  }
  if (!exists(device)) return refuse_absent(device);
  return kind_of(device)->attribute(device.device_id, attribute, value);
}

TenonStatus tenon_device_allocate(DLDevice device, size_t bytes, void **buffer) {
  CLEAR_RESULT(buffer);
  if (!exists(device)) return refuse_absent(device);
  return kind_of(device)->allocate(device.device_id, bytes, buffer);
}

void tenon_device_free(DLDevice device, void *buffer) {
  if (buffer && exists(device)) kind_of(device)->free(device.device_id, buffer);
}

TenonStatus tenon_device_create_stream(DLDevice device, void **stream) {
  CLEAR_RESULT(stream);
  if (!exists(device)) return refuse_absent(device);
  return kind_of(device)->create_stream(device.device_id, stream);
}

void tenon_device_destroy_stream(DLDevice device, void *stream) {
  if (stream && exists(device)) kind_of(device)->destroy_stream(device.device_id, stream);
}

TenonStatus tenon_device_synchronise(DLDevice device, void *stream) {
  if (!exists(device)) return refuse_absent(device);
  return kind_of(device)->synchronise(device.device_id, stream);
}

bool tenon_device_is_host(DLDevice device) {
  return device.device_type == kDLCPU || device.device_type == kDLCUDAHost;
}

TenonStatus tenon_device_copy(TenonPlace from, TenonPlace to, size_t bytes, void *stream) {
  const TenonDeviceKind *kind = &tenon_device_cpu;
  const DLDevice ends[] = {from.device, to.device};
  for (int i = 0; i < 2; i++) {
    if (tenon_device_is_host(ends[i])) continue;
    if (!exists(ends[i])) return refuse_absent(ends[i]);
    kind = kind_of(ends[i]);
  }
  return bytes ? kind->copy(from, to, bytes, stream) : TENON_OK;
}
