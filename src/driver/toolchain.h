// The system's C compiler. Files compile in the background, one for each CPU at a time.
#ifndef TENON_DRIVER_TOOLCHAIN_H
#define TENON_DRIVER_TOOLCHAIN_H

#include "base/system.h"
#include "driver/job.h"

typedef struct Toolchain Toolchain;

typedef struct Unit {
  const char *name; // of the file, without its extension
  const char *source;
  StringList flags;    // beyond those that every file gets
  bool includes_files; // then the source does not determine the object, which is not cached
  bool generated;      // from the model; the first unit is not, and shows that the compiler works
} Unit;

// The compiler is --cross-compiler, or else CC, or else `cc`. Fails if it cannot be run, or builds
// for another architecture than the target's.
Toolchain *toolchain_open(const Job *job);
const char *toolchain_folder(const Toolchain *toolchain); // a temporary one

void toolchain_add(Toolchain *toolchain, Unit unit);
// Keeps the compilers busy; it does not wait.
void toolchain_tend(Toolchain *toolchain);
// Waits for every file, and links them as a shared library that loads on glibc 2.28 and later.
void toolchain_link(Toolchain *toolchain, const char *output);
// The same, as a static archive.
void toolchain_archive(Toolchain *toolchain, PendingFile *output);

#endif
