// How reports speak of what an entry with a device does elsewhere: on the host, and in copies.
#ifndef TENON_DRIVER_HOST_WORK_H
#define TENON_DRIVER_HOST_WORK_H

#include "base/table.h"
#include "lower/program.h"

// "on the host", "to the device" or "to the host"; "" for any other kernel.
const char *host_work_kind(const Kernel *kernel);
// Adds a call to a report's table, unless its kind is "". A copy has no `reason`, and its `nodes`
// are the value that it copies.
void host_work_row(Context *c, Table *table, const char *kind, const char *kernel,
                   const char *nodes, const char *reason, const char *bytes);
// One line about the calls on the host that handle more than a few numbers; or NULL.
const char *host_work_note(Context *c, const Program *program);

#endif
