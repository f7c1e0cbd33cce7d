// A target is data: what the schedule rules, the loop passes and the printer need to know about a
// machine.
#ifndef TENON_TARGET_TARGET_H
#define TENON_TARGET_TARGET_H

#include "base/text.h"

// One instruction that the C compiler would not find by itself, as a C expression in which $0, $1
// and $2 stand for the operands. An operation without one gets the printer's portable spelling.
//
// Besides the IR's operations there are `larger`, which is `$0 > $1 ? $0 : $1` in each lane, its
// twin `smaller`, and `load_partial` and `store_partial`. In the last two, $0 is the address, $1
// the number of active lanes (none to all), $2 those lanes as a vector mask, and $3 what is stored.
typedef struct Builtin {
  const char *operation; // as the IR spells it: "fma", "max"
  const char *type;      // with its lanes: "float32x8"
  const char *spelling;
  const char *clang_spelling; // NULL where Clang and GCC agree
} Builtin;

typedef LIST(Builtin) BuiltinList;

typedef enum Language { LANGUAGE_OPENCL, LANGUAGE_CUDA, LANGUAGE_METAL } Language;

// What a GPU has and lacks, beyond what any target says.
typedef struct Gpu {
  Language language;
  const char *architecture; // "sm_80"; NULL where the driver compiles for whatever it finds
  int processors;           // how many blocks keep it busy, one each
  int warp_size;            // threads that run in step and can exchange values; 0 if none is sure
  int max_threads;          // in a block
  int max_lanes;            // of a vector
  int max_buffers;          // among the arguments of a launch
  int64_t max_argument_bytes, shared_bytes; // of a launch, and of a block
  bool has_float64;
  bool has_async_copy; // from global to shared memory
  bool has_tensor_cores;
} Gpu;

// A target that has a `device` is the CPU that launches its kernels.
typedef struct Target {
  const char *name;
  int vector_bytes; // 0 on a scalar target
  int vector_registers;
  bool has_fma;
  int64_t cache_line_bytes, level1_bytes, level2_bytes; // data caches of one core
  int64_t memory_bytes_per_cycle;                       // what one core fetches from beyond them
  int64_t stack_bytes;                                  // the most that one kernel may use
  // The most threads that one `bind` loop should have: a script's `max_num_threads`. It never
  // depends on how many threads a run has.
  int max_num_threads;
  bool has_atomics; // if not, a parallel loop that holds one runs on one thread
  BuiltinList builtins;
  StringList features;       // what the CPU must have, as GCC's -m options spell it
  StringList compiler_flags; // what makes the C compiler use them

  const char *architecture;  // as a C compiler's -dumpmachine starts; NULL if any will do
  StringList baseline_flags; // for code that every CPU of the architecture must be able to run
  // What the same artifact holds for a CPU that lacks these features; or NULL.
  const struct Target *fallback;

  const struct Target *device; // what its kernels that are `on_device` are compiled for; or NULL
  const char *cpu_name;        // with a device, whose `name` it takes: what it is called without
  const Gpu *gpu;              // of such a device; NULL for a CPU
} Target;

// Reads `native`, `portable`, a target's name, or one of TVM's spellings. The error lists what is
// accepted.
const Target *target_parse(Context *c, const char *text);
// NULL if the target has none.
const Builtin *target_builtin(const Target *target, const char *operation, const char *type);

// How many elements of `element_bytes` fill a vector; at least 1.
static inline int target_lanes(const Target *target, int element_bytes) {
  return target->vector_bytes > element_bytes ? target->vector_bytes / element_bytes : 1;
}

#endif
