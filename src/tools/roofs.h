// The limits of this machine, against which a roofline plot sets each kernel. They are measured by
// a small program that goes through the compiler like any model.
#ifndef TENON_TOOLS_ROOFS_H
#define TENON_TOOLS_ROOFS_H

#include "tools/session.h"

typedef struct Roofs {
  double operations; // a second, in float32 multiply-adds that touch no memory; each counts as two
  double bytes;      // a second, read from an array much larger than the caches
} Roofs;

// The program's text, for a target's vectors and a number of threads.
const char *roofs_program(Context *c, const char *target, int threads);
// Runs it, once it is compiled and opened with that many threads.
Roofs roofs_measure(Context *c, Session *program);

#endif
