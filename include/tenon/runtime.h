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
// Any number of threads may run one model at once. All models share one pool of workers; a call
// that finds it busy runs on its own thread alone.
#ifndef TENON_RUNTIME_H
#define TENON_RUNTIME_H

#include <dlpack/dlpack.h>
#include <stddef.h>
#include <stdint.h>

#include "tenon/status.h"

#ifdef __cplusplus
extern "C" {
#endif

// No input or output of a loaded model has more axes.
#define TENON_MAX_RANK 32

typedef struct TenonModel TenonModel;

// An input or output. A dimension is a number, with a NULL name; or it is -1, and its name is a
// symbol ("batch"), an expression ("past + seq"), or "?" if it depends on data.
typedef struct {
  const char *name;
  DLDataType dtype;
  int32_t rank;
  int64_t shape[TENON_MAX_RANK];
  const char *dimension_names[TENON_MAX_RANK];
} TenonTensorInfo;

// A size that the inputs' shapes choose. The range is inclusive; INT64_MAX means no limit.
typedef struct {
  const char *name;
  int64_t min, max;
} TenonSymbolInfo;

typedef struct {
  const char *name;
  const char *target;       // the one of `targets` that runs on this CPU
  const char *cpu_features; // the least that a CPU must have
  int32_t input_count, output_count, symbol_count, call_count;
  const TenonTensorInfo *inputs, *outputs;
  const TenonSymbolInfo *symbols;
  int64_t weight_bytes;
  const char *targets; // all that the artifact has code for, the fastest first, joined by ", "
  // A zlib stream of four strings for each kernel, each ending with a NUL: its name, definition,
  // schedule trace and C.
  const void *listing;
  int64_t listing_bytes;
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

// The message of this thread's latest failure.
TENON_API const char *tenon_last_error(void);

// With `threads` at 0, the model uses TENON_NUM_THREADS, or else every CPU that the process may.
// Loading runs the file's code, as for any shared library.
TENON_API TenonStatus tenon_model_load(const char *path, int32_t threads, TenonModel **model);
// Ends the life of every pointer that the model gave out. Accepts NULL.
TENON_API void tenon_model_close(TenonModel *model);

TENON_API const TenonSignature *tenon_model_signature(const TenonModel *model);
TENON_API int32_t tenon_model_threads(const TenonModel *model);

// Sets every field of each output for these inputs, whose data is not read. An output's `shape`
// must point to room for its rank. Its `data` becomes NULL, and an extent that depends on data -1.
TENON_API TenonStatus tenon_model_describe_outputs(const TenonModel *model, const DLTensor *inputs,
                                                   int32_t input_count, DLTensor *outputs,
                                                   int32_t output_count);

// The memory that a run on these inputs needs besides the weights, inputs and outputs.
TENON_API TenonStatus tenon_model_workspace_bytes(const TenonModel *model, const DLTensor *inputs,
                                                  int32_t input_count, int64_t *bytes);

// Tensors come in the signature's order, on the CPU, dense and row-major. For an output that is
// sized by data, the run sets `data` and `shape`, and the caller gives `data` to tenon_model_free.
TENON_API TenonStatus tenon_model_run(TenonModel *model, const DLTensor *inputs,
                                      int32_t input_count, DLTensor *outputs, int32_t output_count);
TENON_API void tenon_model_free(const TenonModel *model, void *data);

// Fills in the names, and the cost of one run of each call. `calls` has room for the signature's
// `call_count`.
TENON_API TenonStatus tenon_model_describe_calls(const TenonModel *model, const DLTensor *inputs,
                                                 int32_t input_count, TenonCallProfile *calls);

// Runs the model, and fills `calls` with the runs, times and tasks too.
TENON_API TenonStatus tenon_model_profile(TenonModel *model, const DLTensor *inputs,
                                          int32_t input_count, DLTensor *outputs,
                                          int32_t output_count, TenonCallProfile *calls);

// Such as "float32" or "bool"; "unknown" for a type that no model can have.
TENON_API const char *tenon_dtype_name(DLDataType dtype);

// The size of a dense tensor, or SIZE_MAX if an extent is negative or the size does not fit.
TENON_API size_t tenon_tensor_bytes(const DLTensor *tensor);

#ifdef __cplusplus
}
#endif

#endif
