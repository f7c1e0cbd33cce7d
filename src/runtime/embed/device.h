// What generated code and an artifact's host know about a device. This file is plain C99, and is
// pasted after context.h where an artifact has a device.
#ifndef TENON_RUNTIME_EMBED_DEVICE_H
#define TENON_RUNTIME_EMBED_DEVICE_H

#include "runtime/embed/context.h"

// On some devices a buffer is a handle, to which nothing can be added. In the host's memory it is a
// pointer.
typedef struct {
  void *buffer;
  int64_t offset; // in bytes
} TenonAddress;

// A device function takes the addresses, and then the scalars. No extent of the grid is 0.
typedef struct {
  int32_t function; // its place in the program's table
  int64_t grid[3];  // in blocks
  int32_t block[3]; // in threads
  int32_t shared_bytes;
  int32_t address_count, scalar_count;
  const TenonAddress *addresses;
  const int64_t *scalars;
} TenonLaunch;

// The device functions of one entry.
typedef struct TenonProgram {
  const void *image; // what the driver loads: source text, or a binary
  int64_t image_bytes;
  int32_t function_count;
  const char *const *functions;
} TenonProgram;

typedef enum { TENON_TO_DEVICE, TENON_TO_HOST, TENON_WITHIN_DEVICE } TenonDirection;

typedef struct {
  char name[256];
  int64_t memory_bytes, shared_bytes;
  int32_t processors, max_threads, warp_size;
} TenonDeviceFacts;

// One kind of device. A function that fails gives NULL or non-zero, and sets the thread's error.
// A stream does its work in order, and NULL is the default one.
typedef struct TenonDeviceTable {
  int32_t type;              // DLPack's
  const char *name;          // "cuda"
  int32_t (*count)(void);    // 0, with an error that says why, if there is no driver or no device
  void *(*open)(int32_t id); // all who open one device share its memory
  void (*close)(void *device);
  int32_t (*describe)(void *device, TenonDeviceFacts *facts);

  void *(*allocate)(void *device, int64_t bytes);
  void (*free)(void *device, void *buffer);
  // The host's memory has been read, or written, when this returns.
  int32_t (*copy)(void *device, void *stream, TenonDirection direction, TenonAddress to,
                  TenonAddress from, int64_t bytes);

  void *(*create_stream)(void *device);
  void (*destroy_stream)(void *device, void *stream);
  int32_t (*synchronise)(void *device, void *stream);

  void *(*load)(void *device, const TenonProgram *program);
  void (*unload)(void *device, void *loaded);
  int32_t (*launch)(void *device, void *stream, void *loaded, const TenonLaunch *launch);

  // All four may be NULL. Launches and copies within the device that come between the first two are
  // not done, but recorded, to be replayed any number of times.
  int32_t (*begin_recording)(void *device, void *stream);
  void *(*end_recording)(void *device, void *stream);
  int32_t (*replay)(void *device, void *stream, void *recording);
  void (*discard)(void *device, void *recording);
} TenonDeviceTable;

// One call's share of a device. A context's `device` points to this.
typedef struct TenonDeviceCall {
  const TenonDeviceTable *table;
  void *device, *loaded;
  TenonAddress weights, workspace;
  // Four int64s, zero when the call starts, in which device functions record the first check that
  // fails: a flag, the kernel call's number, the check's number, and the offending value. Its
  // buffer is NULL in an entry that has no `explain`.
  TenonAddress fault;
  int32_t broken; // the driver has refused something, so the rest is skipped and the call fails
  // Memory that is sized by data, until it is dropped or the call ends. `hold` may give NULL.
  void *(*hold)(struct TenonDeviceCall *call, int64_t bytes);
  void (*drop)(struct TenonDeviceCall *call, void *buffer);
} TenonDeviceCall;

TENON_HELPER TenonAddress tenon_address_plus(TenonAddress address, int64_t bytes) {
  address.offset += bytes;
  return address;
}

TENON_HELPER void tenon_device_launch(TenonContext *context, const TenonLaunch *launch) {
  TenonDeviceCall *call = context->device;
  if (call->broken || launch->grid[0] < 1 || launch->grid[1] < 1 || launch->grid[2] < 1) return;
  if (context->observe) {
    int64_t threads = 1;
    for (int axis = 0; axis < 3; axis++) threads *= launch->grid[axis] * launch->block[axis];
    if (!context->tasks || threads < context->tasks) context->tasks = threads;
  }
  call->broken = call->table->launch(call->device, context->stream, call->loaded, launch);
}

TENON_HELPER void tenon_device_transfer(TenonContext *context, TenonDirection direction,
                                        TenonAddress to, TenonAddress from, int64_t bytes) {
  TenonDeviceCall *call = context->device;
  if (call->broken || bytes < 1) return;
  call->broken = call->table->copy(call->device, context->stream, direction, to, from, bytes);
}

// Waits for the device, and tells whether the driver or a check has failed. If so, the entry must
// not trust what it has copied from there, and returns 1; the host supplies the message.
TENON_HELPER int32_t tenon_device_has_failed(TenonContext *context) {
  const TenonDeviceCall *call = context->device;
  int64_t flag = 0;
  const TenonAddress to = {&flag, 0};
  if (call->fault.buffer)
    tenon_device_transfer(context, TENON_TO_HOST, to, call->fault, sizeof flag);
  return call->broken || flag;
}

#endif
