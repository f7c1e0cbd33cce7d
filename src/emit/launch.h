// What the host's C and a device's source must agree on: the launches of a kernel, and the
// arguments of each.
#ifndef TENON_EMIT_LAUNCH_H
#define TENON_EMIT_LAUNCH_H

#include "ir/kernel.h"

typedef struct Launch {
  const Stmt *nest;    // its outermost bound loop
  StmtList around;     // the lets and allocations of the host that hold there
  const Facts *facts;  // what holds there
  const Expr *grid[3]; // in blocks
  int64_t block[3];    // in threads
  BufferList shared;   // those that lie in no other buffer

  // Its arguments, in order. If it has checks, the fault record follows the buffers, and the
  // number of the kernel's call follows the scalars.
  BufferList buffers;
  ExprList scalars;
  bool has_checks;
} Launch;

typedef LIST(Launch) LaunchList;

// In the order of the kernel's text; none unless it is on a device.
LaunchList launches_of(Context *c, const Kernel *kernel);
// 0 for "threadIdx.x", and so on; and whether the loop counts blocks rather than threads.
int launch_axis(const Loop *loop);
bool launch_counts_blocks(const Loop *loop);
// A shared buffer's bytes, rounded up so that the next is aligned.
int64_t launch_shared_bytes(Context *c, const Buffer *buffer);

// Whether a kernel has checks that its launches make; and whether it has any that the host makes.
bool kernel_checks_on_device(Context *c, const Kernel *kernel);
bool kernel_checks_on_host(Context *c, const Kernel *kernel);

#endif
