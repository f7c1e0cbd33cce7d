// What the files of the device layer share. An artifact has them only if it has a device.
#ifndef TENON_RUNTIME_EMBED_DEVICE_HOST_H
#define TENON_RUNTIME_EMBED_DEVICE_HOST_H

#include "runtime/embed/device.h"
#include "runtime/embed/host.h"

// In an artifact, both stand for its own table, TENON_DEVICE.
extern TENON_HIDDEN const TenonDeviceTable TENON_OPENCL, TENON_CUDA;

// Device memory that is kept from call to call.
typedef struct {
  void *buffer;
  int64_t bytes;
} TenonDeviceBlock;

// One for sizes that depend on data. The stream puts its uses in order.
typedef struct TenonSpareBlock {
  struct TenonSpareBlock *next;
  TenonDeviceBlock block;
  bool is_held;
} TenonSpareBlock;

// A call that has been seen before.
typedef struct {
  int64_t *key; // its entry, sizes and addresses; NULL in a free place
  size_t key_bytes;
  uint64_t last_use;
  void *recording;
  bool is_tried; // a driver that would not record it is not asked again
} TenonReplay;

// All that one call at a time needs on the device.
typedef struct TenonLane {
  struct TenonLane *next;
  void *stream;
  void *pending; // a lent stream that may still be at work on this lane's memory; or NULL
  TenonDeviceBlock workspace, staging, fault;
  TenonSpareBlock *spares;
  bool fault_is_clear;
  uint64_t uses;
  TenonReplay replays[16];
} TenonLane;

// An instance's share of a device.
typedef struct TenonDevice {
  const TenonDeviceTable *table;
  TenonFailure *(*take_error)(void); // of the table
  int32_t id;
  pid_t process;
  void *handle, *weights;
  pthread_mutex_t mutex; // guards `idle`
  TenonLane *idle;
  void *programs[]; // one for each entry
} TenonDevice;

static inline TenonDirection tenon_direction(bool from_device, bool to_device) {
  if (!from_device) return TENON_TO_DEVICE;
  return to_device ? TENON_WITHIN_DEVICE : TENON_TO_HOST;
}

// device_open.c

// Fails in a child of the process that started the driver, where a call of it could hang.
TENON_PRIVATE int32_t tenon_device_check_process(const TenonDeviceTable *table, pid_t process);

// device_lanes.c. A failure is the table's, to be taken from it; with none, memory ran out.

// A lane that is free for work on `lent`, or on its own stream if that is NULL.
TENON_PRIVATE TenonLane *tenon_lane_take(TenonDevice *device, void *lent);
// Whether a call may leave its work unfinished on a lent stream, which ties its lane to that
// stream.
TENON_PRIVATE bool tenon_lane_may_stay(TenonDevice *device, const TenonLane *lane);
TENON_PRIVATE void tenon_lane_return(TenonDevice *device, TenonLane *lane);
TENON_PRIVATE void tenon_lane_destroy(const TenonDevice *device, TenonLane *lane);
// Makes one of the lane's blocks at least this large.
TENON_PRIVATE int32_t tenon_lane_reserve(const TenonDevice *device, TenonLane *lane,
                                         TenonDeviceBlock *block, int64_t bytes);
// A buffer of at least this size that the call holds until it drops that one, or all with NULL.
TENON_PRIVATE void *tenon_lane_hold(const TenonDevice *device, TenonLane *lane, int64_t bytes);
TENON_PRIVATE void tenon_lane_drop(TenonLane *lane, const void *buffer);
// What is known of an earlier call with this key; or else NULL, and the key is remembered.
TENON_PRIVATE TenonReplay *tenon_lane_recall(const TenonDevice *device, TenonLane *lane,
                                             const int64_t *key, size_t key_bytes);

#endif
