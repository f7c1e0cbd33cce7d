// Loads any artifact by its path, and runs it on DLPack tensors.
//
//   TenonModel *model;
//   if (tenon_model_load("classifier.so", 0, &model)) die(tenon_last_error());
//
//   DLDevice cpu = {kDLCPU, 0};
//   DLDataType float32 = {kDLFloat, 32, 1};
//   int64_t image_shape[] = {1, 3, 224, 224}, logits_shape[TENON_MAX_RANK];
//   DLTensor image = {pixels, cpu, 4, float32, image_shape};
//   DLTensor logits = {.shape = logits_shape};
//   if (tenon_model_describe_outputs(model, &image, 1, &logits, 1)) die(tenon_last_error());
//   logits.data = malloc(tenon_tensor_bytes(&logits));
//   if (tenon_model_run(model, &image, 1, &logits, 1)) die(tenon_last_error());
//
//   tenon_model_close(model);
//
// Beneath that lie packed functions, which all have one C type and take tagged values. A model's
// entries are such functions, a host can register its own, and generated code can call those.
// docs/runtime.md describes them.
//
// Every function may be called from any thread. All models share one pool of workers; a call that
// finds it busy runs on its own thread alone.
#ifndef TENON_RUNTIME_H
#define TENON_RUNTIME_H

#include <dlpack/dlpack.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "tenon/status.h"

#ifdef __cplusplus
extern "C" {
#endif

// Errors. A function that fails returns a status other than TENON_OK, and records it with a message
// for the calling thread. The message lasts until that thread's next failure.

TENON_API const char *tenon_last_error(void);
TENON_API TenonStatus tenon_last_error_kind(void);
// For callbacks: records an error, and returns `kind`.
TENON_API TenonStatus tenon_set_error(TenonStatus kind, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

// Objects. Each has a count of references. One that comes from a `**` parameter or in a call's
// result is the caller's to release; one that is passed in stays the caller's.

typedef struct TenonString TenonString; // any bytes, followed by a NUL
typedef struct TenonTensor TenonTensor;
typedef struct TenonArray TenonArray;
typedef struct TenonFunction TenonFunction;
typedef struct TenonModule TenonModule;

// Both take any of those, or NULL.
TENON_API void tenon_retain(void *object);
TENON_API void tenon_release(void *object);

typedef void TenonFinaliser(void *self);

// Values. The layout and the codes up to 9 are those of Apache tvm-ffi.

typedef enum {
  TENON_TYPE_NONE = 0,
  TENON_TYPE_INT = 1,
  TENON_TYPE_BOOL = 2, // 0 or 1 in `integer`
  TENON_TYPE_FLOAT = 3,
  TENON_TYPE_POINTER = 4,
  TENON_TYPE_DTYPE = 5,
  TENON_TYPE_DEVICE = 6,
  // These three point to memory that someone else owns.
  TENON_TYPE_DLTENSOR = 7,
  TENON_TYPE_STRING = 8,
  TENON_TYPE_BYTES = 9,
  // The rest are objects.
  TENON_TYPE_OWNED_STRING = 32,
  TENON_TYPE_OWNED_BYTES = 33,
  TENON_TYPE_TENSOR = 34,
  TENON_TYPE_ARRAY = 35,
  TENON_TYPE_FUNCTION = 36,
  TENON_TYPE_MODULE = 37
} TenonType;

typedef struct {
  const char *data;
  size_t size;
} TenonBytes;

typedef struct {
  int32_t code; // a TenonType
  uint32_t zero;
  union {
    int64_t integer;
    double real;
    void *pointer;
    DLDataType dtype;
    DLDevice device;
    const DLTensor *dltensor;
    const char *string;
    const TenonBytes *bytes;
    TenonString *owned; // a string or bytes
    TenonTensor *tensor;
    TenonArray *array;
    TenonFunction *function;
    TenonModule *module;
  } as;
} TenonValue;

// Such as "int" or "tensor"; "unknown" for any other code.
TENON_API const char *tenon_type_name(int32_t code);
// Makes a value that may be kept or returned: retains an object, and copies a borrowed string or
// bytes into an owned one. A DLTensor stays borrowed.
TENON_API TenonStatus tenon_value_copy(const TenonValue *value, TenonValue *copy);
// Releases the value's object, if it has one, and makes it none.
TENON_API void tenon_value_release(TenonValue *value);
// What a value holds, borrowed or owned alike; NULL if it is of another type.
TENON_API const DLTensor *tenon_value_tensor(const TenonValue *value);
TENON_API const char *tenon_value_string(const TenonValue *value);
TENON_API const TenonBytes *tenon_value_bytes(const TenonValue *value);

// Arrays never change. Each item is kept as by tenon_value_copy.
TENON_API TenonStatus tenon_array_create(const TenonValue *items, int64_t count,
                                         TenonArray **array);
TENON_API int64_t tenon_array_count(const TenonArray *array);
TENON_API const TenonValue *tenon_array_items(const TenonArray *array);

// Tensors.

struct DLManagedTensorVersioned; // DLPack has it from 1.0

// Dense, row-major, aligned to 64 bytes and not initialised.
TENON_API TenonStatus tenon_tensor_create(const int64_t *shape, int32_t rank, DLDataType dtype,
                                          DLDevice device, TenonTensor **tensor);
TENON_API const DLTensor *tenon_tensor_view(const TenonTensor *tensor);
TENON_API bool tenon_tensor_is_read_only(const TenonTensor *tensor);
// No data is copied. On success the tensor owns `managed`, and calls its deleter in the end.
TENON_API TenonStatus tenon_tensor_from_dlpack(DLManagedTensor *managed, TenonTensor **tensor);
TENON_API TenonStatus tenon_tensor_from_dlpack_versioned(struct DLManagedTensorVersioned *managed,
                                                         TenonTensor **tensor);
// The result holds a reference until its deleter is called.
TENON_API TenonStatus tenon_tensor_to_dlpack(TenonTensor *tensor, DLManagedTensor **managed);
TENON_API TenonStatus tenon_tensor_to_dlpack_versioned(TenonTensor *tensor,
                                                       struct DLManagedTensorVersioned **managed);
// Copies between tensors of one shape and type, on any devices. On the CPU they may have strides.
// The CPU's memory has been read or written on return. With a stream, the device's part may end
// later.
TENON_API TenonStatus tenon_tensor_copy(const DLTensor *from, const DLTensor *to, void *stream);

// The size of a dense tensor, or SIZE_MAX if an extent is negative or the size does not fit. An
// element of fewer than 8 bits takes a byte, here and wherever the runtime is given a DLTensor.
TENON_API size_t tenon_tensor_bytes(const DLTensor *tensor);
// Such as "float32" or "bool"; "unknown" for a type that no model can have.
TENON_API const char *tenon_dtype_name(DLDataType dtype);

// Packed functions.

// Returns 0, or the result of tenon_set_error. `*result` starts as none, and an object that is
// left there becomes the caller's.
typedef int TenonPacked(void *self, const TenonValue *arguments, int32_t count, TenonValue *result);

// `finalise` may be NULL. It gets `self` when the last reference goes.
TENON_API TenonStatus tenon_function_create(TenonPacked *call, void *self, TenonFinaliser *finalise,
                                            TenonFunction **function);
// `result` may be NULL. Otherwise give it to tenon_value_release; after a failure it is none.
TENON_API TenonStatus tenon_function_call(TenonFunction *function, const TenonValue *arguments,
                                          int32_t count, TenonValue *result);

// The process's registry. A name that is taken is an error, unless `replace` is set. A call that
// is under way keeps its function, whatever happens to the name.
TENON_API TenonStatus tenon_registry_add(const char *name, TenonFunction *function, bool replace);
TENON_API TenonStatus tenon_registry_get(const char *name, TenonFunction **function);
TENON_API TenonStatus tenon_registry_remove(const char *name);
TENON_API TenonStatus tenon_registry_list(TenonArray **names); // strings, sorted

// Devices. A stream is a CUstream or a cl_command_queue, and NULL is the device's default one.

// Reads "cpu", "opencl" or "cuda", with an optional ":N".
TENON_API TenonStatus tenon_device_parse(const char *name, DLDevice *device);
// Such as "cuda"; or "unknown".
TENON_API const char *tenon_device_type_name(DLDeviceType type);

typedef enum {
  TENON_DEVICE_EXISTS,       // bool; if it is false, tenon_last_error says why
  TENON_DEVICE_NAME,         // string
  TENON_DEVICE_MEMORY_BYTES, // int, as are the rest
  TENON_DEVICE_PROCESSORS,
  TENON_DEVICE_MAX_THREADS_PER_BLOCK,
  TENON_DEVICE_WARP_SIZE,
  TENON_DEVICE_SHARED_MEMORY_BYTES
} TenonDeviceAttribute;

// The value is none where the attribute does not apply. Release it.
TENON_API TenonStatus tenon_device_attribute(DLDevice device, TenonDeviceAttribute attribute,
                                             TenonValue *value);
// On OpenCL a buffer is a cl_mem, and a place in it is reached by a tensor's `byte_offset`.
TENON_API TenonStatus tenon_device_allocate(DLDevice device, size_t bytes, void **buffer);
TENON_API void tenon_device_free(DLDevice device, void *buffer);
TENON_API TenonStatus tenon_device_create_stream(DLDevice device, void **stream);
TENON_API void tenon_device_destroy_stream(DLDevice device, void *stream);
// Waits for all that the stream has been given.
TENON_API TenonStatus tenon_device_synchronise(DLDevice device, void *stream);

// Modules: an artifact with its weights and threads, whose functions are its entries.

// With `threads` at 0, the module uses TENON_NUM_THREADS, or else every CPU that the process may.
// Loading runs the file's code, as for any shared library.
TENON_API TenonStatus tenon_module_load(const char *path, int32_t threads, TenonModule **module);
// `weights` is a file from `tenon repack`, to use in place of the artifact's own; or NULL.
TENON_API TenonStatus tenon_module_load_with_weights(const char *path, const char *weights,
                                                     int32_t threads, TenonModule **module);

// All zeros has the defaults.
typedef struct {
  int32_t threads;
  const char *weights;
  DLDevice device; // of the artifact's kind; by default the first of those
  // Opens no device, so that the module can be examined where there is none. It cannot run.
  bool without_device;
} TenonLoadOptions;

TENON_API TenonStatus tenon_module_load_with(const char *path, const TenonLoadOptions *options,
                                             TenonModule **module);

TENON_API int32_t tenon_module_entry_count(const TenonModule *module);
TENON_API const char *tenon_module_entry_name(const TenonModule *module, int32_t entry);
// The functions that its generated code calls by name. Both kinds of name are NULL out of range.
TENON_API int32_t tenon_module_external_count(const TenonModule *module);
TENON_API const char *tenon_module_external_name(const TenonModule *module, int32_t external);
// Finds an entry of the module or else of its imports; NULL names a module's only entry. The
// function keeps its module alive. It takes the inputs, then the outputs of known size; any others
// are its result, as a tensor or an array of them. Given only the inputs, it allocates and returns
// every output, on the device if an input is there. An entry with a sequence or an optional takes
// only its inputs: a sequence is an array of tensors, and an absent optional is none.
TENON_API TenonStatus tenon_module_function(TenonModule *module, const char *name,
                                            TenonFunction **function);
// The module's generated code looks for a function in its imports, and then in the registry.
TENON_API TenonStatus tenon_module_import(TenonModule *module, TenonModule *imported);
// The kernels' text, as an owned string. `format` is "c", "definition" or "trace".
TENON_API TenonStatus tenon_module_source(const TenonModule *module, const char *format,
                                          TenonValue *source);

// Models: one entry of a module, with its signature, called on plain DLTensors.

// No input or output of a loaded model has more axes.
#define TENON_MAX_RANK 32

typedef struct TenonModel TenonModel;

// What a sequence or an optional holds. Both flags are false for a port that is a tensor.
typedef struct {
  bool is_sequence, is_optional;
  DLDataType dtype;
  int32_t rank;                  // -1 if the tensors may have any
  int64_t shape[TENON_MAX_RANK]; // -1 where they may differ
} TenonContentsInfo;

// Such a port is itself a uint64 of rank 0 on the CPU, whose `data` is the address of a pointer: to
// a TenonSequence, to the TenonItem of an optional tensor, or NULL for an optional that is absent.
// A run sets an output's pointer to one block, which the caller gives to tenon_model_free.
typedef struct {
  const void *data; // dense and row-major
  int32_t rank;
  const int64_t *shape;
} TenonItem;

typedef struct {
  int64_t count;
  const TenonItem *tensors;
} TenonSequence;

// An input or output. A dimension is a number, with a NULL name; or it is -1, and its name is a
// symbol ("batch"), an expression ("past + seq"), or "?" if it depends on data.
//
// Strings have the type {kDLOpaqueHandle, 64, 1}: each points to UTF-8 that ends with a NUL. The
// model allocates such an output, as one block that holds the text too.
typedef struct {
  const char *name;
  DLDataType dtype;
  int32_t rank;
  int64_t shape[TENON_MAX_RANK];
  const char *dimension_names[TENON_MAX_RANK];
  bool on_device; // where the model uses it; a tensor from the other side is copied
  TenonContentsInfo contents;
} TenonTensorInfo;

static inline bool tenon_port_is_object(const TenonTensorInfo *port) {
  return port->contents.is_sequence || port->contents.is_optional;
}

// A size that the inputs' shapes choose. The range is inclusive; INT64_MAX means no limit.
typedef struct {
  const char *name;
  int64_t min, max;
} TenonSymbolInfo;

typedef struct {
  const char *name, *entry;
  const char *target;       // the one of `targets` that runs on this CPU
  const char *cpu_features; // the least that a CPU must have
  int32_t input_count, output_count, symbol_count, call_count;
  const TenonTensorInfo *inputs, *outputs;
  const TenonSymbolInfo *symbols;
  int64_t weight_bytes;
  const char *targets; // all that the artifact has code for, the fastest first, joined by ", "
  // The kernels' text, in a form that may change; tenon_module_source reads it.
  const void *listing;
  int64_t listing_bytes;
  bool weights_are_separate; // from the library, which then looks for them beside itself
  DLDevice device;           // that it was loaded on
} TenonSignature;

// One kernel call of a profiled run.
typedef struct {
  const char *kernel;
  const char *nodes; // the nodes of the source model that it computes
  int64_t runs;      // how often it ran: a loop repeats a call, and an `if` may skip it
  double seconds, operations, bytes; // of all those runs
  double start;                      // of the first, in seconds after the run began
  int64_t tasks; // the most that one of its parallel loops offered, on any number of threads; or 1
} TenonCallProfile;

// Does iterations [begin, end) of a parallel loop.
typedef void TenonTask(void *data, int64_t begin, int64_t end, int32_t worker);
// Covers [0, count) with calls of `task`, and returns when all of them have. Tasks that run at the
// same time must get different `worker`s, each below tenon_model_threads. None waits for another.
typedef void TenonParallelFor(void *self, TenonTask *task, void *data, int64_t count);

// What a host lends to one run. Whatever is NULL, the model supplies.
typedef struct {
  void *workspace; // aligned to 64 bytes
  int64_t workspace_bytes;
  TenonParallelFor *parallel_for;
  void *parallel_self;
  void *stream; // of the model's device; the run may then return before that is done
} TenonResources;

// `entry` is as for tenon_module_function. The model keeps its module alive.
TENON_API TenonStatus tenon_module_model(TenonModule *module, const char *entry,
                                         TenonModel **model);
// Loads a module, and gives its only entry.
TENON_API TenonStatus tenon_model_load(const char *path, int32_t threads, TenonModel **model);
// Ends the life of every pointer that the model gave out. Accepts NULL.
TENON_API void tenon_model_close(TenonModel *model);

TENON_API const TenonSignature *tenon_model_signature(const TenonModel *model);
TENON_API int32_t tenon_model_threads(const TenonModel *model);
// Starts the random draws of the model's module anew; nodes that have a seed keep their own. No run
// may be under way.
TENON_API void tenon_model_seed(TenonModel *model, uint64_t seed);

// Sets every field of each output for these inputs, whose data is not read. An output's `shape`
// must point to room for its rank. Its `data` becomes NULL, and an extent that depends on data -1.
// One of known size is put on the model's device if an input is there.
TENON_API TenonStatus tenon_model_describe_outputs(const TenonModel *model, const DLTensor *inputs,
                                                   int32_t input_count, DLTensor *outputs,
                                                   int32_t output_count);

// The memory that a run on these inputs needs besides the weights, inputs and outputs.
TENON_API TenonStatus tenon_model_workspace_bytes(const TenonModel *model, const DLTensor *inputs,
                                                  int32_t input_count, int64_t *bytes);

// Tensors come in the signature's order, dense and row-major, each on the CPU or the model's
// device. For an output that is sized by data, the run sets `data`, on the CPU, and `shape`, and
// the caller gives `data` to tenon_model_free.
TENON_API TenonStatus tenon_model_run(TenonModel *model, const DLTensor *inputs,
                                      int32_t input_count, DLTensor *outputs, int32_t output_count);
TENON_API TenonStatus tenon_model_run_with(TenonModel *model, const TenonResources *resources,
                                           const DLTensor *inputs, int32_t input_count,
                                           DLTensor *outputs, int32_t output_count);
TENON_API void tenon_model_free(const TenonModel *model, void *data);

// Fills in the names, and the cost of one run of each call. `calls` has room for the signature's
// `call_count`.
TENON_API TenonStatus tenon_model_describe_calls(const TenonModel *model, const DLTensor *inputs,
                                                 int32_t input_count, TenonCallProfile *calls);

// Runs the model, and fills `calls` with the runs, times and tasks too.
TENON_API TenonStatus tenon_model_profile(TenonModel *model, const DLTensor *inputs,
                                          int32_t input_count, DLTensor *outputs,
                                          int32_t output_count, TenonCallProfile *calls);

#ifdef __cplusplus
}
#endif

#endif
