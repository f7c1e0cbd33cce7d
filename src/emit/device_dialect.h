// The dialect of the GPU languages, which differ in little more than their words. Scalars are
// spelled by the C dialect, so they have the same meaning; a vector is that many scalars.
#ifndef TENON_EMIT_DEVICE_DIALECT_H
#define TENON_EMIT_DEVICE_DIALECT_H

#include "emit/c_dialect.h"
#include "emit/launch.h"

// A device function's parameter for a buffer.
typedef struct Pointer {
  const char *type, *name;
  bool is_alone; // nothing else reaches its memory while the function runs
} Pointer;

typedef LIST(Pointer) PointerList;

typedef struct Head {
  const char *name;
  const Launch *launch;
  PointerList buffers;
  StringList scalars; // names; on return, what gives their values
} Head;

// In the patterns, $T is a type, $N a name, $S a size, and $A and $X an axis as a digit and a
// letter.
typedef struct DeviceLanguage {
  const char *suffix, *prologue;
  const char *reserved;                 // as a Dialect's, beyond what they all reserve
  const char *types[DTYPE_FLOAT64 + 1]; // of the integers and the two full floats
  const char *spaces[SCOPE_LOCAL + 1];  // what a pointer's type starts with
  int native_lanes;                     // it has `float4` and its like, up to this many lanes
  const char *helper;                   // what a helper's definition starts with
  const char *block_index, *thread_index, *barrier;
  // Whether a loop that holds a barrier is followed by one. Without it, PoCL 3.1 joins a branch at
  // the end of the loop to a branch after it, and then aborts or skips threads.
  bool closes_loops;
  const char *alignment;           // of a struct or an array, to $S bytes
  const char *float64, *atomics64; // what must precede any use of those
  // Functions for the fault record: tenon_check_failed and tenon_has_failed.
  const char *faults;
  // The name of one of libm's functions; NULL if there is none.
  const char *(*math)(Printer *p, const char *name, DType type);
  // Gives the text before the body, and prints any lines that the buffers need.
  const char *(*head)(Printer *p, Head *head);
  // Prints the declaration of `bytes` of shared memory, which follow `offset` others.
  void (*shared)(Printer *p, const char *type, const char *name, int64_t count, int64_t offset);
} DeviceLanguage;

extern const DeviceLanguage language_opencl, language_cuda, language_metal;

// The `shared` of the languages that declare arrays.
void device_shared_array(Printer *p, const char *type, const char *name, int64_t count,
                         int64_t offset);
// Adds the text to the file's start, once.
void device_require(Printer *p, const char *text);

// Prints whatever must follow the statement, if it is a loop.
void device_close_loop(Printer *p, const Stmt *s);

const char *device_type(Printer *p, Form form);
bool device_reserves(Printer *p, const char *name);
Code device_lane(Printer *p, Code vector, int lane);
// Whether a vector's type is aligned to its size, or to WIDEST_ACCESS if that is less.
bool device_is_aligned(Form form);
// The body of a helper that gives these lanes.
const char *device_vector_body(Printer *p, Form form, CodeList lanes);
Code device_literal(Printer *p, const Expr *constant);
Code device_operate(Printer *p, ExprKind kind, Form form, CodeList operands);

Code device_load(Printer *p, Access access);
Code device_store(Printer *p, Access access, Code value);
Code device_atomic_add(Printer *p, Access access, Code value);

// Fails for a target that lacks the instruction, as all but NVIDIA's do.
void cuda_instruction(Printer *p, const Stmt *s);

#endif
