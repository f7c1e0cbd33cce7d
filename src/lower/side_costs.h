// Rough times of a kernel on either side, at typical sizes. They need only tell a kernel that keeps
// a device busy from one that would crawl there on a thread or two.
#ifndef TENON_LOWER_SIDE_COSTS_H
#define TENON_LOWER_SIDE_COSTS_H

#include "ir/kernel.h"

// Whether its loops leave so few threads that the host is faster, copies in and out included.
bool kernel_is_too_serial(Context *c, const Kernel *kernel);
// Whether doing it on the host costs less than sending its operands away and its results back.
bool kernel_is_cheaper_than_copies(Context *c, const Kernel *kernel);

#endif
