// Opens an instance's device: loads the entries' programs, and uploads the weights.
#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>

#include "runtime/embed/device_host.h"

int32_t tenon_device_check_process(const TenonDeviceTable *table, pid_t process) {
  if (!process || process == getpid()) return 0;
  return tenon_error_set_kind(TENON_FAILURE_UNSUPPORTED,
                              "this process was forked after its parent had used %s, whose driver "
                              "does not survive a fork; start it afresh, as with exec or Python's "
                              "'spawn', or fork before the first use",
                              table->name);
}

// Makes the table's latest failure this thread's error.
static int32_t device_refused(const TenonDevice *device, const char *action) {
  TenonFailure *failure = device->take_error();
  tenon_error_set_kind(failure ? failure->kind : TENON_FAILURE_UNSUPPORTED, "%s%s", action,
                       failure ? failure->text : "out of memory");
  free(failure);
  return 1;
}

// Whoever lends a table watches for forks.
static int32_t device_connect(TenonDevice *device, bool is_lent) {
  static _Atomic pid_t first_user;
  const TenonDeviceTable *table = device->table;
  if (!is_lent && tenon_device_check_process(table, atomic_load(&first_user))) return 1;
  int32_t count = table->count();
  if (!count) return device_refused(device, "");
  if (!is_lent) atomic_store(&first_user, device->process);
  if (device->id < 0 || device->id >= count)
    return tenon_error_set("there is no device %s:%" PRId32 "; the last is %s:%" PRId32,
                           table->name, device->id, table->name, count - 1);
  device->handle = table->open(device->id);
  return device->handle ? 0 : device_refused(device, "");
}

static int32_t device_load_programs(TenonDevice *device, const TenonArtifact *artifact) {
  for (int32_t i = 0; i < artifact->entry_count; i++) {
    const TenonProgram *program = artifact->entries[i].program;
    if (program && !(device->programs[i] = device->table->load(device->handle, program)))
      return device_refused(device, "");
  }
  return 0;
}

static int32_t device_upload_weights(TenonDevice *device, const TenonInstance *instance) {
  const TenonDeviceTable *table = device->table;
  int64_t bytes = instance->artifact->weight_bytes;
  if (!bytes) return 0;
  device->weights = table->allocate(device->handle, bytes);
  TenonAddress to = {device->weights, 0}, from = {(void *)instance->weights, 0};
  if (!device->weights || table->copy(device->handle, NULL, TENON_TO_DEVICE, to, from, bytes) ||
      table->synchronise(device->handle, NULL))
    return device_refused(device, "cannot upload the weights: ");
  return 0;
}

int32_t tenon_device_attach(TenonInstance *instance, const TenonPlacement *placement) {
  const TenonArtifact *artifact = instance->artifact;
  TenonDevice *device = calloc(1, sizeof *device + (size_t)artifact->entry_count * sizeof(void *));
  if (!device) return tenon_error_set_kind(TENON_FAILURE_UNSUPPORTED, "out of memory");
  bool is_lent = placement && placement->table;
  device->table = is_lent ? placement->table : artifact->device;
  device->take_error = is_lent ? placement->take_error : tenon_error_take;
  device->id = placement ? placement->id : 0;
  device->process = getpid();
  pthread_mutex_init(&device->mutex, NULL);
  instance->device = device;
  if (placement && placement->is_dormant) return 0;
  return device_connect(device, is_lent) || device_load_programs(device, artifact) ||
         device_upload_weights(device, instance);
}

// In a forked child, what the driver holds is left to the parent.
void tenon_device_detach(TenonInstance *instance) {
  TenonDevice *device = instance->device;
  if (device->handle && device->process == getpid()) {
    for (TenonLane *lane = device->idle, *next; lane; lane = next) {
      next = lane->next;
      tenon_lane_destroy(device, lane);
    }
    if (device->weights) device->table->free(device->handle, device->weights);
    for (int32_t i = 0; i < instance->artifact->entry_count; i++)
      if (device->programs[i]) device->table->unload(device->handle, device->programs[i]);
    device->table->close(device->handle);
    pthread_mutex_destroy(&device->mutex);
  }
  free(device);
}

int32_t tenon_device_check_tensor(const TenonDevice *device, const char *role,
                                  const TenonPort *port, const TenonTensorView *tensor) {
  const TenonDeviceTable *table = device->table;
  if (tensor->device_type == table->type && tensor->device_id == device->id) return 0;
  tenon_error_set("%s '%s' is on ", role, port->name);
  if (tensor->device_type == table->type)
    tenon_error_add("%s:%" PRId32, table->name, tensor->device_id);
  else
    tenon_error_add("DLPack device type %" PRId32, tensor->device_type);
  return tenon_error_add(", and the model on %s:%" PRId32 "; copy it there or to the CPU",
                         table->name, device->id);
}
