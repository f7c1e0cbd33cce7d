// Prints lowered kernels and host functions as C.
#ifndef TENON_EMIT_EMIT_H
#define TENON_EMIT_EMIT_H

#include "ir/kernel.h"
#include "target/target.h"

// One C file that defines an entry's kernels from `begin` below `end`, and declares those that they
// call. It needs the text of runtime/embed/context.h before it. Each function is hidden, is named
// `emit_symbol`, and takes the context, a pointer for each parameter, and an int64_t for each size.
// A host function returns 0, or else has left a message in the context. Calls of compute kernels,
// and launches, are numbered in the order printed, through all of `kernels`.
// A file that defines or calls an external kernel also needs packed.h and external.h. With a device
// it needs device.h, and a buffer that lies there is a TenonAddress.
// The kernels have no blocks, and their scratch has addresses.
const char *emit_c_part(Context *c, const Target *target, const char *prefix, KernelList kernels,
                        int begin, int end);
static inline const char *emit_c(Context *c, const Target *target, const char *prefix,
                                 KernelList kernels) {
  return emit_c_part(c, target, prefix, kernels, 0, kernels.count);
}
// The functions that such a file has for one kernel, without the types and helpers that they use.
const char *emit_c_functions(Context *c, const Target *target, const char *prefix,
                             const Kernel *kernel);
// One kernel with its helpers, in which variables and callees are numbered and messages are empty.
// So what a model calls its nodes and values leaves no mark.
const char *emit_c_anonymous(Context *c, const Target *target, const Kernel *kernel);
const char *emit_symbol(Context *c, const char *prefix, const Kernel *kernel);
const char *emit_prototype(Context *c, const char *prefix, const Kernel *kernel);

// What an entry runs on the target's device: a function for each launch.
typedef struct DeviceSource {
  const char *text;     // one file: types and helpers, and then the functions in order
  const char *suffix;   // for that file: "cl", "cu" or "metal"
  StringList functions; // their names, by the numbers that the host launches them by
  Map listings;         // for the Name of each device kernel, the text of its functions
} DeviceSource;

// `kernels` are all of an entry's, callees first. The parameters of those that none of the others
// calls are aligned to 16 bytes.
DeviceSource emit_device(Context *c, const Target *target, const char *prefix, KernelList kernels);
// A host function that fails with the message for a fault record; or NULL if no device function
// has a check. Its parameter is three int64s: the call, the check and the offending value.
const Kernel *emit_fault_explainer(Context *c, Name name, KernelList kernels, SymbolList symbols);

// The C type that holds an element in memory, or NULL if there is none.
const char *emit_stored_type(DType type);
// The initialiser of a TenonElement, which is DLPack's DLDataType.
const char *emit_element(Context *c, DType type);
// Any text as a C string literal.
const char *emit_string(Context *c, const char *text);

#endif
