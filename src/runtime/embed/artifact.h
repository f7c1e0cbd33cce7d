// How an artifact describes itself. These structs are the ABI between an artifact and the loader:
// a change to them, to context.h, device.h or packed.h raises TENON_ABI_VERSION.
//
// An artifact is linked from three kinds of C file, in which `#include "..."` lines are dropped:
//
//   kernels   context.h, then generated code. Only these are built with the target's instructions.
//   host      `#define TENON_HOST NAME_host`, `#define _GNU_SOURCE`, the headers of this folder,
//             then its .c files in any order. It depends on NAME alone. With a device, it starts
//             with `#define TENON_DEVICE NAME_device` too, and defines that table if it has one.
//   wrapper   context.h, packed.h, this file, NAME.h, the tables below, and one line for each
//             function of NAME.h. tests/data/handmade_artifact.c is a complete example.
#ifndef TENON_RUNTIME_EMBED_ARTIFACT_H
#define TENON_RUNTIME_EMBED_ARTIFACT_H

#include "runtime/embed/context.h"
#include "runtime/embed/packed.h"

#define TENON_ABI_VERSION 6

#define TENON_EXPORT __attribute__((visibility("default")))
#define TENON_HIDDEN __attribute__((visibility("hidden")))

// A size that the caller chooses. Wherever `sizes` appear, they are in the order of this table.
typedef struct {
  const char *name;
  int64_t min, max; // inclusive; INT64_MAX for no limit
} TenonSymbol;

// A number {224, -1, NULL}, a symbol {-1, 0, "batch"}, or, in outputs only, an expression
// {-1, -1, "past + seq"} or an extent that depends on data {-1, -1, NULL}.
typedef struct {
  int64_t extent;
  int32_t symbol;
  const char *text;
} TenonDimension;

// What a sequence or an optional holds. A rank or an extent of -1 allows any.
typedef struct {
  int32_t sequence, optional;
  TenonElement type;
  int32_t rank;
  const int64_t *shape;
} TenonContents;

// An input or an output, dense and in row-major order.
typedef struct {
  const char *name;
  TenonElement type;
  int32_t rank;
  const TenonDimension *shape;
  // If set, the entry gets a pointer to a TenonAddress, which is aligned to 16 bytes, in place of
  // a pointer to the data. An output sized by data is never on the device.
  int32_t on_device;
  // If set, the port is a uint64 of rank 0 that holds a pointer: to a TenonSequenceView, to the
  // TenonItemView of an optional tensor, or NULL. An output's is one block from the allocator.
  const TenonContents *contents;
} TenonPort;

typedef struct {
  double operations; // a multiply-add is two
  double bytes;      // of the operands and results, each counted once
} TenonCost;

// A kernel call. Its place in the table is the number that tenon_observe gets.
typedef struct {
  const char *kernel;
  const char *nodes;                       // the model's nodes that it computes, joined by ", "
  TenonCost (*cost)(const int64_t *sizes); // calls of equal cost can share one
} TenonCall;

// Both generated functions return 0, or the result of tenon_fail. `extents` holds the shapes of
// all the outputs, end to end, with -1 for an extent that depends on data.
//
// Of the context, this one uses only `workers` and the error buffer. Each size is in its range.
// An entry with a program writes the size of the device's workspace after that of the host's.
typedef int32_t TenonMeasure(TenonContext *context, const int64_t *sizes, int64_t *extents,
                             int64_t *workspace_bytes);
// The core entry. `extents` is as TenonMeasure left it. An output sized by data comes from the
// context's allocator: the entry stores its address in `outputs` and completes `extents`.
typedef int32_t TenonRun(TenonContext *context, const int64_t *sizes, const void *const *inputs,
                         void **outputs, int64_t *extents);
// Turns a device's fault record into the context's error, with tenon_fail.
typedef int32_t TenonExplain(TenonContext *context, const int64_t *sizes, int64_t call,
                             int64_t check, int64_t value);

// One model of an artifact.
typedef struct {
  const char *name;
  int32_t symbol_count, input_count, output_count, call_count;
  const TenonSymbol *symbols; // each is a dimension of some input
  const TenonPort *inputs, *outputs;
  const TenonCall *calls;

  TenonMeasure *measure;
  TenonRun *run;

  const void *listing; // the kernels as text, for reports; runtime/listing.h gives the format
  int64_t listing_bytes;

  const struct TenonProgram *program; // NULL if it launches nothing on a device
  TenonExplain *explain;              // NULL if no device function has a check
  // `run` reads and writes no data on the host: it only launches and copies within the device, in
  // a way that the sizes and the addresses decide. So its work may be recorded and replayed.
  int32_t is_replayable;
} TenonEntry;

// A library with code for several instruction sets has one of these for each. They share the
// names, the signatures, the weights and the host.
typedef struct TenonArtifact {
  int32_t abi_version; // first in every version
  const char *name;
  const char *target;
  const char *cpu_features; // separated by spaces, as in GCC's -m options: "avx2 fma"

  int32_t entry_count, external_count;
  const TenonEntry *entries;
  const char *const *externals; // the functions that the entries look up

  const unsigned char *weights; // NULL if they lie in a file beside the library
  int64_t weight_bytes;
  uint64_t fingerprint; // of the generated code and the weights' layout

  const struct TenonHost *host;
  const struct TenonArtifact *fallback;  // for a CPU that lacks these features; or NULL
  const struct TenonDeviceTable *device; // NULL for the CPU alone
} TenonArtifact;

#define TENON_WEIGHTS_MAGIC "TENONWTS"
#define TENON_WEIGHTS_VERSION 1

// A file of weights is this, the artifact's `weight_bytes`, and the magic again. That last shows
// that a copy is complete, even one that got its full size first.
typedef struct {
  char magic[8];
  uint32_t version, zero;
  uint64_t fingerprint;
  uint64_t spare[5];
} TenonWeightsHeader;

// What the loader looks for. It is weak so that several artifacts link into one program.
TENON_EXPORT __attribute__((weak)) const TenonArtifact *tenon_artifact(void);

// The rest is the interface of the host: the hand-written part of an artifact.

// Threads that a call borrows. `acquire` returns how many workers the call gets, at most `wanted`;
// if that is more than one, `release` follows.
typedef struct {
  int32_t (*acquire)(void *self, int32_t wanted);
  TenonParallelFor *parallel_for;
  void (*release)(void *self);
  void *self;
} TenonThreads;

// What the program lends to one call; each may be NULL. Has the layout of tenon/runtime.h's
// TenonResources. The workers of `parallel_for` are numbered below the instance's thread count.
typedef struct {
  void *workspace;
  int64_t workspace_bytes;
  TenonParallelFor *parallel_for;
  void *parallel_self;
  void *stream;
} TenonLoan;

// Which device an artifact is opened on. The loader lends its own table for the artifact's kind,
// so that all that it opens share the device's memory.
typedef struct {
  int32_t id;
  const struct TenonDeviceTable *table;     // NULL for the artifact's own
  struct TenonFailure *(*take_error)(void); // gives the failures of a lent table
  int32_t is_dormant; // no device is opened, so the instance can be measured but not run
} TenonPlacement;

// An opened artifact. Its weights, threads and workspaces serve all the entries.
typedef struct TenonInstance TenonInstance;

// Who calls what. A packed function gets one as `self`.
typedef struct {
  TenonInstance *instance;
  int32_t entry;
  const TenonLoan *loan; // optional
  TenonObserve *observe; // optional
  void *observer;
} TenonCaller;

// The values of tenon/status.h.
enum { TENON_FAILURE_INVALID = 1, TENON_FAILURE_UNSUPPORTED = 2 };

typedef struct TenonFailure {
  int32_t kind; // one of those, or what an external function returned
  char text[];
} TenonFailure;

// A function that fails returns NULL or non-zero, and leaves a message for `error`.
typedef struct TenonHost {
  // `threads` is 0 for the default. Without `shared`, the instance has a pool of its own.
  // It runs the artifact, or the first of its fallbacks that suits the CPU. `weights` is the
  // path of a file to use in place of its own; or NULL. Without a `placement`, an artifact that
  // has a device gets the first of its kind.
  TenonInstance *(*open)(const TenonArtifact *artifact, int32_t threads, const TenonThreads *shared,
                         const char *weights, const TenonPlacement *placement);
  void (*close)(TenonInstance *instance);
  int32_t (*threads)(const TenonInstance *instance);
  // Supplies one of the artifact's `externals`. No call of the instance may be under way.
  int32_t (*provide)(TenonInstance *instance, const char *name, TenonCallee callee);
  // Starts its random draws anew. No call of the instance may be under way.
  void (*seed)(TenonInstance *instance, uint64_t seed);

  // Reads the sizes from the inputs' shapes, after checking those and their types.
  int32_t (*bind)(const TenonCaller *caller, const TenonTensorView *inputs, int64_t *sizes);
  // `shapes` has an array for each output. It, any of its arrays, or `workspace_bytes` may be NULL.
  int32_t (*measure)(const TenonCaller *caller, const int64_t *sizes, int64_t *const *shapes,
                     int64_t *workspace_bytes);

  // For an output sized by data, `outputs` has the address of a pointer and `shapes` an array, both
  // to be filled. `shapes` may be NULL in a model that has no such output.
  int32_t (*run)(const TenonCaller *caller, const int64_t *sizes, const void *const *inputs,
                 void *const *outputs, int64_t *const *shapes);
  // The packed function. Takes the inputs, then the outputs of known size. If there are others,
  // `result` points to an array of their views; the caller frees it and the data of each.
  int (*packed)(void *caller, const TenonArgument *arguments, int32_t count, TenonArgument *result);

  void (*free)(void *block);  // the C library's, which may be called after an unload
  const char *(*error)(void); // of this thread's latest failure
  // Hands that failure over, to be freed, so that an unload leaves none behind; or gives NULL.
  TenonFailure *(*take_error)(void);
} TenonHost;

#endif
