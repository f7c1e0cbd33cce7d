// A loaded artifact, as the files that call it see it.
#ifndef TENON_RUNTIME_MODULE_H
#define TENON_RUNTIME_MODULE_H

#include "runtime/embed/host.h"
#include "runtime/library.h"
#include "runtime/object.h"

// An entry, ready to be called.
typedef struct {
  TenonModule *module;
  const TenonEntry *entry;
  TenonCaller caller;
  int32_t sized_by_data; // how many of its outputs are
  bool has_objects;      // a port is a sequence or an optional
} TenonBinding;

// A function that the module's code calls by name.
typedef struct {
  TenonModule *module;
  const char *name;
} TenonExternal;

struct TenonModule {
  TenonObject object;
  TenonLibrary library;
  const TenonHost *host;
  TenonInstance *instance;
  DLDevice device;
  TenonBinding *bindings;   // one for each entry
  TenonExternal *externals; // one for each of the artifact's
  // Under the lock. An import is kept for as long as the module lives.
  TenonModule **imports;
  int32_t import_count;
};

static inline TenonArgument tenon_argument_of(const DLTensor *tensor) {
  return (TenonArgument){.code = TENON_VALUE_TENSOR, .as.pointer = (void *)tensor};
}

static inline DLDataType tenon_port_dtype(const TenonPort *port) {
  return (DLDataType){port->type.code, port->type.bits, port->type.lanes};
}

// module.c

// Makes the latest failure of the module's host this thread's error.
TENON_HIDDEN TenonStatus tenon_module_error(const TenonModule *module);
// An entry of one of the module's imports, or NULL. The caller holds the lock.
TENON_HIDDEN const TenonBinding *tenon_module_search_imports(const TenonModule *module,
                                                             const char *name);
// An entry of the module or else of its imports, where NULL names the only one.
TENON_HIDDEN TenonStatus tenon_module_require(const TenonModule *module, const char *name,
                                              const TenonBinding **binding);

// Outputs go on the CPU, unless an input is on the module's device. This takes one input more.
static inline DLDevice tenon_module_output_device(const TenonModule *module, DLDevice so_far,
                                                  const DLTensor *input) {
  return input->device.device_type == module->device.device_type ? module->device : so_far;
}

// entry.c

// The packed function of an entry, whose `self` is its TenonBinding.
TENON_HIDDEN TenonPacked tenon_entry_call;
// What that does for an entry of tensors alone; and, in cells.c, for any other.
TENON_HIDDEN TenonStatus tenon_entry_call_on_tensors(TenonBinding *binding,
                                                     const TenonValue *arguments, int32_t count,
                                                     TenonValue *result);
TENON_HIDDEN TenonStatus tenon_entry_call_on_objects(TenonBinding *binding,
                                                     const TenonValue *arguments, int32_t count,
                                                     TenonValue *result);
// Adds "'a', 'b'" to this thread's error.
TENON_HIDDEN void tenon_error_add_ports(const TenonPort *ports, int32_t count);

// external.c

// Gives each external function of a module that has just been opened its trampoline.
TENON_HIDDEN TenonStatus tenon_externals_provide(TenonModule *module);

#endif
