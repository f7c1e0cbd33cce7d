// Compiles lowered kernels with the C compiler ($CC, or cc; it may have flags), loads them and
// calls them. A warning from the compiler fails the test.
//
//   const Native *native = native_load(c, target_parse(c, "native"), kernels);
//   assert_native_agrees(c, native, lowered, original, "m=5, n=19");
#ifndef TENON_TESTS_SUPPORT_NATIVE_H
#define TENON_TESTS_SUPPORT_NATIVE_H

#include "support/run.h"
#include "target/target.h"

// Parallel loops run on this many threads. It is the value of the size `workers`, whatever a test
// passes.
enum { NATIVE_WORKERS = 2 };

typedef LIST(const Target *) TargetList;

// Every target whose code this CPU runs, the scalar one last.
TargetList native_targets(Context *c);

typedef struct Native {
  KernelList kernels;
  const char *source; // what the emitter printed
  void *library;
  Text *observed; // "+0-0+1-1": the starts and ends of calls that the profiling hook has seen
} Native;

// All the kernels go into one file, so one call for many of them is quickest. The library is
// unloaded with the context.
const Native *native_load(Context *c, const Target *target, KernelList kernels);

// As `interpret_kernel`: scratch may be left out, and a failed check or assertion fails.
void native_call(Context *c, const Native *native, const Kernel *kernel, MemoryList memory,
                 IntegerList sizes);
// As `run_kernel`.
ArrayList native_run(Context *c, const Native *native, const Kernel *kernel, const char *sizes,
                     uint64_t seed);
// Builds and runs a program that calls each kernel, of one input and one output and no sizes, and
// returns the outputs one after another. $TENON_TEST_EMULATOR starts it, if that is set.
const char *native_run_program(Context *c, const Target *target, KernelList kernels,
                               MemoryList inputs, size_t input_bytes, size_t output_bytes);
// The compiled `actual` gives what the interpreter makes of `expected`, up to reordered sums.
void assert_native_agrees(Context *c, const Native *native, const Kernel *actual,
                          const Kernel *expected, const char *sizes);

#endif
