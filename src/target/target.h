// A target is data: what the schedule rules, the loop passes and the printer need to know about a
// machine.
#ifndef TENON_TARGET_TARGET_H
#define TENON_TARGET_TARGET_H

#include "base/text.h"

// One instruction that the C compiler would not find by itself, as a C expression in which $0, $1
// and $2 stand for the operands. An operation without one gets the printer's portable spelling.
typedef struct Builtin {
  const char *operation; // as the IR spells it: "fma", "max"
  const char *type;      // with its lanes: "float32x8"
  const char *spelling;
} Builtin;

typedef LIST(Builtin) BuiltinList;

typedef struct Target {
  const char *name;
  int vector_bytes; // 0 on a scalar target
  int vector_registers;
  bool has_fma;
  int64_t cache_line_bytes, level1_bytes, level2_bytes; // data caches of one core
  int64_t stack_bytes;                                  // the most that one kernel may use
  BuiltinList builtins;
  StringList features;       // what the CPU must have, as `__builtin_cpu_supports` spells it
  StringList compiler_flags; // what makes the C compiler use them
} Target;

// Reads `native`, a target's name, or one of TVM's spellings. The error lists what is accepted.
const Target *target_parse(Context *c, const char *text);

// How many elements of `element_bytes` fill a vector; at least 1.
static inline int target_lanes(const Target *target, int element_bytes) {
  return target->vector_bytes > element_bytes ? target->vector_bytes / element_bytes : 1;
}

#endif
