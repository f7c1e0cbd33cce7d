// Makes a library that is linked on a new glibc load on an old one.
//
// The linker binds each call to the newest version of its function, and records which library had
// it: pthread_create becomes libc's of 2.34, although libpthread has had it all along. So an
// artifact is linked against stand-ins, which define these functions as the old glibc did. New
// ones still provide them so. The objects themselves name no version, and suit any C library.
#ifndef TENON_DRIVER_GLIBC_H
#define TENON_DRIVER_GLIBC_H

#include "base/text.h"

typedef struct StandIn {
  const char *soname;
  const char *source, *version_script;
} StandIn;

typedef LIST(StandIn) StandInList;

// C that, when preprocessed, tells which C library and processor a compiler builds for.
extern const char glibc_probe[];
// `probed` is what came of that. There are none for another C library, or a glibc that is old.
StandInList glibc_stand_ins(Context *c, const char *probed);

// The oldest glibc that has all these symbol versions, as "2.27"; or NULL if none is glibc's.
const char *glibc_needed(Context *c, StringList versions);

#endif
