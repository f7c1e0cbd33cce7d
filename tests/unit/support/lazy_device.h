// A device for tests of the layer above the table. Its streams do nothing until they are waited
// for, so a missing wait gives a wrong result, and it counts what it is asked to do. It serves one
// thread.
#ifndef TENON_TESTS_LAZY_DEVICE_H
#define TENON_TESTS_LAZY_DEVICE_H

#include "runtime/embed/device_host.h"

// A program's image is an array of these. Each gets the launch's addresses as pointers.
typedef void LazyFunction(void *const *pointers, const int64_t *scalars);

typedef struct LazyDevice {
  int buffers, streams, programs, recordings, openings; // that are alive
  int allocations, copies[3], launches, replays;
  int64_t largest_buffer;
  bool refuses_launches, refuses_to_record, spoils_recordings;
} LazyDevice;

extern LazyDevice lazy;
extern const TenonDeviceTable lazy_table;

// Where the data behind a handle lies.
void *lazy_memory(void *buffer);

#endif
