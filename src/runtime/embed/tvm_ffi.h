// Calls an entry as Apache tvm-ffi does. Only an artifact built with `--abi tvm-ffi` has this file.
// Its values are ours already, but for tensors that are objects; what differs is that it has no
// instance, and takes errors through functions of its own. Those are looked up when needed, so the
// artifact loads without them.
#ifndef TENON_RUNTIME_EMBED_TVM_FFI_H
#define TENON_RUNTIME_EMBED_TVM_FFI_H

#include <dlfcn.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "runtime/embed/host.h"

enum { FFI_FIRST_OBJECT = 64, FFI_TENSOR = 70, FFI_OBJECT_HEADER_BYTES = 24, FFI_FAILED = -1 };

typedef struct {
  const char *data;
  size_t size;
} FfiBytes;

typedef void FfiErrorSetRaisedFromCStr(const char *kind, const char *message);
typedef int FfiFunctionGetGlobal(const FfiBytes *name, void **function);
typedef int FfiFunctionCall(void *function, const TenonArgument *arguments, int32_t count,
                            TenonArgument *result);
typedef int FfiTensorFromDLPack(void *managed, int32_t alignment, int32_t is_dense, void **tensor);
typedef int FfiObjectDecRef(void *object);
typedef void *FfiEnvGetStream(int32_t device_type, int32_t device_id);

// An instance that the first call opens. All zeros is one that no call has.
typedef struct {
  _Atomic(TenonInstance *) instance;
  atomic_int calls; // that are under way
} TenonLazyInstance;

#define FFI(name) ((Ffi##name *)dlsym(RTLD_DEFAULT, "TVMFFI" #name))

// Without tvm-ffi in the process, the message is still there for NAME_error.
static int ffi_raise(const char *kind) {
  FfiErrorSetRaisedFromCStr *set = FFI(ErrorSetRaisedFromCStr);
  if (set) set(kind, tenon_error_get());
  return FFI_FAILED;
}

// An external function is the one of its name in tvm-ffi's registry. If it fails, its error has
// been raised, and reaches the caller as it is.
static int ffi_call_global(void *self, const TenonArgument *arguments, int32_t count,
                           TenonArgument *result) {
  (void)result;
  const char *name = self;
  FfiFunctionGetGlobal *get = FFI(FunctionGetGlobal);
  void *function = NULL;
  if (get && get(&(FfiBytes){name, strlen(name)}, &function)) return FFI_FAILED;
  if (!function) {
    tenon_error_set("the model calls '%s'; register it with tvm_ffi.register_global_func", name);
    return ffi_raise("RuntimeError");
  }
  TenonArgument returned = {0};
  int status = FFI(FunctionCall)(function, arguments, count, &returned);
  FFI(ObjectDecRef)(function);
  if (status || returned.code == TENON_VALUE_NONE) return status;
  if (returned.code >= FFI_FIRST_OBJECT) FFI(ObjectDecRef)(returned.as.pointer);
  tenon_error_set("'%s' returned a value; it must write its outputs in place", name);
  return ffi_raise("RuntimeError");
}

static const TenonTensorView *ffi_view(TenonArgument argument) {
  if (argument.code == FFI_TENSOR && argument.as.pointer)
    return (const TenonTensorView *)((char *)argument.as.pointer + FFI_OBJECT_HEADER_BYTES);
  return argument.code == TENON_VALUE_TENSOR ? argument.as.pointer : NULL;
}

// The first tensor that is on a device says which one the call is for; or this gives NULL.
static const TenonTensorView *ffi_resident(const TenonArgument *arguments, int32_t count) {
  for (int32_t i = 0; TENON_HAS_DEVICE && i < count; i++) {
    const TenonTensorView *view = ffi_view(arguments[i]);
    if (view && !tenon_view_is_on_host(view)) return view;
  }
  return NULL;
}

// The caller's framework has its current stream in tvm-ffi's keeping.
static void *ffi_stream(const TenonTensorView *resident) {
  FfiEnvGetStream *get = resident ? FFI(EnvGetStream) : NULL;
  return get ? get(resident->device_type, resident->device_id) : NULL;
}

// At exit this is set before the library's destructors run, and in dlclose after them.
static atomic_bool ffi_is_exiting;
static void ffi_note_exit(void) { ffi_is_exiting = true; }

// Threads that race each open one, and all but the first close theirs. That needs no lock, which a
// fork could catch held.
static TenonInstance *ffi_instance(TenonLazyInstance *lazy, const TenonArtifact *artifact,
                                   const TenonTensorView *resident) {
  TenonInstance *first = atomic_load(&lazy->instance);
  if (first) return first;
  TenonPlacement placement = {.id = resident ? resident->device_id : 0};
  TenonInstance *instance = TENON_HOST.open(artifact, 0, NULL, NULL, &placement);
  if (!instance) return NULL;
  if (TENON_HAS_DEVICE) atexit(ffi_note_exit);
  for (int32_t i = 0; i < artifact->external_count; i++)
    instance->callees[i] = (TenonCallee){ffi_call_global, (void *)artifact->externals[i]};
  if (atomic_compare_exchange_strong(&lazy->instance, &first, instance)) return instance;
  TENON_HOST.close(instance);
  return first;
}

// A process may exit while another of its threads is inside a call, and by then a device's driver
// may have been torn down.
static void tenon_tvm_ffi_close(TenonLazyInstance *lazy) {
  TenonInstance *instance = atomic_exchange(&lazy->instance, NULL);
  if (TENON_HAS_DEVICE && instance && ffi_is_exiting) instance->device = NULL;
  if (!atomic_load(&lazy->calls)) TENON_HOST.close(instance);
}

// The number of arguments, their kinds and their elements make a TypeError, as they do in NumPy.
static bool ffi_is_mistyped(const TenonEntry *entry, const TenonArgument *tensors, int32_t count) {
  for (int32_t i = 0, next = 0; i < count; i++) {
    const TenonPort *port = tenon_entry_port(entry, next++);
    while (tenon_port_is_sized_by_data(port)) port = tenon_entry_port(entry, next++);
    const TenonTensorView *view = tensors[i].as.pointer;
    if (tensors[i].code != TENON_VALUE_TENSOR || !view ||
        memcmp(&view->type, &port->type, sizeof port->type) != 0)
      return true;
  }
  return false;
}

// DLPack's managed tensor. Its shape and a copy of its data follow it, so that the C library can
// delete it even after the artifact has been unloaded.
typedef struct {
  TenonTensorView view;
  void *manager;
  void (*deleter)(void *self);
} FfiManagedTensor;

static int ffi_make_tensor(TenonTensorView view, TenonArgument *tensor) {
  FfiTensorFromDLPack *wrap = FFI(TensorFromDLPack);
  size_t shape_bytes = (size_t)view.rank * sizeof *view.shape, bytes = (view.type.bits + 7U) / 8;
  for (int32_t axis = 0; axis < view.rank; axis++) bytes *= (size_t)view.shape[axis];
  size_t head = (sizeof(FfiManagedTensor) + shape_bytes) / TENON_ALIGNMENT * TENON_ALIGNMENT +
                TENON_ALIGNMENT;
  FfiManagedTensor *managed = wrap ? tenon_memory_allocate((int64_t)(head + bytes)) : NULL;
  if (!managed) {
    tenon_error_set("%s", wrap ? "out of memory" : "an output that is sized by data needs tvm-ffi");
    return ffi_raise("RuntimeError");
  }
  view.shape = memcpy(managed + 1, view.shape, shape_bytes);
  view.data = memcpy((char *)managed + head, view.data, bytes);
  *managed = (FfiManagedTensor){view, NULL, free};
  *tensor = (TenonArgument){.code = FFI_TENSOR};
  if (!wrap(managed, 0, 0, &tensor->as.pointer)) return 0;
  free(managed);
  return FFI_FAILED;
}

// Turns the packed function's views into one tensor, or an array of several.
static int ffi_return(int32_t count, TenonArgument *result) {
  TenonTensorView *views = result->as.pointer;
  TenonArgument tensors[count];
  int32_t made = 0;
  while (made < count && !ffi_make_tensor(views[made], &tensors[made])) made++;
  for (int32_t i = 0; i < count; i++) free(views[i].data);
  free(views);
  *result = made == 1 && count == 1 ? tensors[0] : (TenonArgument){0};
  if (count == 1) return made ? 0 : FFI_FAILED;
  void *array = NULL;
  int status = FFI_FAILED;
  if (made == count &&
      !FFI(FunctionGetGlobal)(&(FfiBytes){"ffi.Array", strlen("ffi.Array")}, &array)) {
    status = FFI(FunctionCall)(array, tensors, count, result);
    FFI(ObjectDecRef)(array);
  }
  while (made) FFI(ObjectDecRef)(tensors[--made].as.pointer);
  return status;
}

static int ffi_run(TenonCaller caller, const TenonArgument *arguments, int32_t count,
                   TenonArgument *result) {
  const TenonEntry *entry = tenon_caller_entry(&caller);
  int32_t returned = 0;
  for (int32_t i = 0; i < entry->output_count; i++)
    returned += tenon_port_is_sized_by_data(&entry->outputs[i]);
  int32_t expected = entry->input_count + entry->output_count - returned;
  if (count != expected) {
    tenon_error_set("'%s' takes %" PRId32 " tensors, inputs and then outputs, but got %" PRId32,
                    entry->name, expected, count);
    return ffi_raise("TypeError");
  }
  TenonArgument tensors[count + 1];
  for (int32_t i = 0; i < count; i++) {
    const TenonTensorView *view = ffi_view(arguments[i]);
    tensors[i] =
        view ? (TenonArgument){TENON_VALUE_TENSOR, .as.pointer = (void *)view} : arguments[i];
  }
  if (!tenon_packed_call(&caller, tensors, count, result))
    return returned ? ffi_return(returned, result) : 0;
  if (ffi_is_mistyped(entry, tensors, count)) return ffi_raise("TypeError");
  const TenonInstance *instance = caller.instance;
  int32_t kind = tenon_error_kind();
  if (kind < 0 && instance->callees[0].call == ffi_call_global) return kind; // an external's own
  return ffi_raise(kind == TENON_FAILURE_INVALID ? "ValueError" : "RuntimeError");
}

// A caller that has no instance gets the lazy one.
static int tenon_tvm_ffi_call(TenonLazyInstance *lazy, const TenonArtifact *artifact,
                              TenonCaller caller, const TenonArgument *arguments, int32_t count,
                              TenonArgument *result) {
  atomic_fetch_add(&lazy->calls, 1);
  const TenonTensorView *resident = ffi_resident(arguments, count);
  TenonLoan loan = {.stream = ffi_stream(resident)};
  if (loan.stream) caller.loan = &loan;
  if (!caller.instance) caller.instance = ffi_instance(lazy, artifact, resident);
  int status =
      caller.instance ? ffi_run(caller, arguments, count, result) : ffi_raise("RuntimeError");
  atomic_fetch_sub(&lazy->calls, 1);
  return status;
}

#endif
