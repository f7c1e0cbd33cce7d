// What the files of this folder share. In an artifact they are one translation unit whose only
// external name is TENON_HOST; in Tenon's own library they are compiled one by one.
#ifndef TENON_RUNTIME_EMBED_HOST_H
#define TENON_RUNTIME_EMBED_HOST_H

#include <limits.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <sys/types.h>

#include "runtime/embed/artifact.h"

// An artifact has at most one kind of device, and Tenon's own library has them all.
#if defined(TENON_DEVICE)
#define TENON_HAS_DEVICE 1
#define TENON_OPENCL TENON_DEVICE
#define TENON_CUDA TENON_DEVICE
#elif defined(TENON_HOST)
#define TENON_HAS_DEVICE 0
#else
#define TENON_HAS_DEVICE 1
#define TENON_OPENCL tenon_opencl
#define TENON_CUDA tenon_cuda
#endif

#ifdef TENON_HOST
#define TENON_PRIVATE static
#else
#define TENON_PRIVATE TENON_HIDDEN
#define TENON_HOST tenon_host
#endif

extern TENON_HIDDEN const TenonHost TENON_HOST;

// errors.c

#define TENON_PRINTF(format, first) __attribute__((__format__(printf, format, first)))

// Makes `start` and then the formatted text this thread's error. Either may be the previous one.
TENON_PRIVATE TENON_PRINTF(3, 0) void tenon_error_write(int32_t kind, const char *start,
                                                        const char *format, va_list arguments);
// These three return 1. The first records invalid input, and the last adds to the latest message.
TENON_PRIVATE TENON_PRINTF(1, 2) int32_t tenon_error_set(const char *format, ...);
TENON_PRIVATE TENON_PRINTF(2, 3) int32_t
    tenon_error_set_kind(int32_t kind, const char *format, ...);
TENON_PRIVATE TENON_PRINTF(1, 2) int32_t tenon_error_add(const char *format, ...);
// The message lasts until this thread's next failure.
TENON_PRIVATE const char *tenon_error_get(void);
TENON_PRIVATE int32_t tenon_error_kind(void);
TENON_PRIVATE TenonFailure *tenon_error_take(void);

// A piece of a message, for text that holds no name from a model. What does not fit is dropped.
typedef struct {
  char text[256];
} TenonPhrase;

TENON_PRIVATE TENON_PRINTF(2, 3) void tenon_phrase_add(TenonPhrase *phrase, const char *format,
                                                       ...);

// cpu.c

// The first of an artifact and its fallbacks that this CPU can run. Returns NULL on failure.
TENON_PRIVATE const TenonArtifact *tenon_cpu_pick(const TenonArtifact *artifact);
// The targets of an artifact and its fallbacks, joined by ", ".
TENON_PRIVATE TenonPhrase tenon_cpu_targets(const TenonArtifact *artifact);
// The CPUs that the quotas of a process allow, rounded up, or INT32_MAX. `membership` is its
// /proc/PID/cgroup, and `root` is where the groups are mounted.
TENON_PRIVATE int32_t tenon_cpu_quota(const char *membership, const char *root);
// How many threads to use when `requested` are asked for. Returns 0 on failure.
TENON_PRIVATE int32_t tenon_cpu_threads(int32_t requested);

// pool.c

#define TENON_MAX_THREADS 256
#define TENON_OWN_LINE _Alignas(128) // keeps what different threads write in different cache lines

typedef struct {
  TENON_OWN_LINE _Atomic int64_t next; // what is left of its share is [next, end)
  int64_t end;
  atomic_bool asleep;
  sem_t alarm;
  pthread_t thread;
  struct TenonPool *pool;
} TenonWorker;

// All zeros is a pool that has not started. Worker 0 is the thread that holds the pool.
typedef struct TenonPool {
  TENON_OWN_LINE _Atomic uint64_t launch; // a serial number above the count of invited workers
  TenonTask *task;
  void *data;
  int64_t grain;
  atomic_bool stopping;
  _Atomic pid_t holder; // the process in which a call holds the pool, or 0

  TENON_OWN_LINE atomic_int inside; // workers that may be reading the launch

  TENON_OWN_LINE pid_t process; // where the threads live
  int32_t granted, started;
  uint64_t serial;
  TenonWorker workers[TENON_MAX_THREADS];
} TenonPool;

TENON_PRIVATE TenonThreads tenon_pool_threads(TenonPool *pool);
// Joins the threads, unless a call holds the pool. A later launch starts them again.
TENON_PRIVATE void tenon_pool_stop(TenonPool *pool);

// memory.c

// Workspaces that no call is using. All zeros is an empty cache.
typedef struct {
  _Atomic(void *) spare[64];
} TenonWorkspaces;

TENON_PRIVATE void *tenon_memory_allocate(int64_t bytes);
TENON_PRIVATE void *tenon_workspace_take(TenonWorkspaces *cache, int64_t bytes);
// Whether a block of `size` suits better than an `other`: it is the least that is large enough, or
// else has least to grow.
static inline bool tenon_block_suits_better(int64_t size, int64_t other, int64_t wanted) {
  return other < wanted ? size > other : wanted <= size && size < other;
}
// For a cache of blocks of many sizes, several of which a call holds at once.
TENON_PRIVATE void *tenon_workspace_take_best(TenonWorkspaces *cache, int64_t bytes);
TENON_PRIVATE void tenon_workspace_return(TenonWorkspaces *cache, void *workspace);
TENON_PRIVATE void tenon_workspace_clear(TenonWorkspaces *cache);

// signature.c

TENON_PRIVATE const char *tenon_element_name(TenonElement type);
TENON_PRIVATE bool tenon_port_is_sized_by_data(const TenonPort *port);
// The ranks of all the outputs, summed.
TENON_PRIVATE int32_t tenon_signature_extent_count(const TenonEntry *entry);
TENON_PRIVATE int32_t tenon_signature_bind(const TenonEntry *entry, const TenonTensorView *inputs,
                                           int64_t *sizes);
TENON_PRIVATE int32_t tenon_signature_check_sizes(const TenonEntry *entry, const int64_t *sizes);
// Checks that an argument has the type and the shape that its port has in this call.
TENON_PRIVATE int32_t tenon_signature_check_output(const TenonPort *port, const int64_t *extents,
                                                   const TenonTensorView *output);
TENON_PRIVATE bool tenon_view_is_dense(const TenonTensorView *tensor);
// Checks that a tensor is on the CPU or the instance's device, dense and aligned.
TENON_PRIVATE int32_t tenon_signature_check_memory(const TenonInstance *instance, const char *role,
                                                   const TenonPort *port,
                                                   const TenonTensorView *tensor);

// DLPack's types of device. CUDA's buffers are addresses, and any other device's are handles.
enum { TENON_DLPACK_CPU = 1, TENON_DLPACK_CUDA = 2, TENON_DLPACK_PINNED_BY_CUDA = 3 };

static inline bool tenon_view_is_on_host(const TenonTensorView *view) {
  return view->device_type == TENON_DLPACK_CPU || view->device_type == TENON_DLPACK_PINNED_BY_CUDA;
}

// Ports are numbered through the inputs and then the outputs.
static inline const TenonPort *tenon_entry_port(const TenonEntry *entry, int32_t port) {
  return port < entry->input_count ? &entry->inputs[port]
                                   : &entry->outputs[port - entry->input_count];
}

// weights.c

#define TENON_WEIGHTS_PATH_CAPACITY (PATH_MAX + sizeof ".weights")

TENON_PRIVATE bool tenon_weights_are_separate(const TenonArtifact *artifact);
// Where the separate weights of a library lie. Returns `path`.
TENON_PRIVATE const char *tenon_weights_beside(const char *library,
                                               char path[TENON_WEIGHTS_PATH_CAPACITY]);
TENON_PRIVATE int32_t tenon_weights_open(const TenonArtifact *artifact, const char *path,
                                         const unsigned char **weights);
TENON_PRIVATE void tenon_weights_close(const TenonArtifact *artifact, const unsigned char *weights);

// instance.c

struct TenonInstance {
  const TenonArtifact *artifact;
  const unsigned char *weights;
  int32_t thread_count;
  TenonThreads threads;
  TenonPool *own_pool;
  TenonWorkspaces workspaces, blocks;
  TenonDraws draws;
  struct TenonDevice *device; // NULL on the CPU
  TenonCallee callees[];      // one for each of the artifact's externals
};

// call.c

static inline const TenonEntry *tenon_caller_entry(const TenonCaller *caller) {
  return &caller->instance->artifact->entries[caller->entry];
}

// One call of the core entry, with the arguments that it takes.
typedef struct {
  const int64_t *sizes;
  const void *const *inputs;
  void **outputs;
  int64_t *extents;
  int64_t workspace_bytes[2];   // the host's and the device's
  const TenonTensorView *views; // a packed call's arguments, which alone may be on a device
} TenonFrame;

// The bytes of an input or an output. One that the entry will allocate has none yet.
typedef struct {
  uintptr_t begin, size;
  uintptr_t space; // 0 on the host; spans can overlap only within one
} TenonSpan;

// Fills in one for each port, and returns how many.
TENON_PRIVATE int32_t tenon_frame_spans(const TenonEntry *entry, const TenonFrame *frame,
                                        TenonSpan *spans);
// A port's argument, if that is on the device; or else NULL.
TENON_PRIVATE const TenonTensorView *tenon_frame_resident(const TenonEntry *entry,
                                                          const TenonFrame *frame, int32_t port);

// Checks the frame's sizes, and fills in its extents and the size of its workspace.
TENON_PRIVATE int32_t tenon_call_measure(const TenonCaller *caller, TenonFrame *frame);
// Runs a frame that has been measured.
TENON_PRIVATE int32_t tenon_call_run(const TenonCaller *caller, const TenonFrame *frame);

// device_open.c and device_call.c

#if TENON_HAS_DEVICE
// Whether it fails or not, the instance's `device` must be detached if it has one.
TENON_PRIVATE int32_t tenon_device_attach(TenonInstance *instance, const TenonPlacement *placement);
TENON_PRIVATE void tenon_device_detach(TenonInstance *instance);
// Checks that a tensor that is not on the host is on this device.
TENON_PRIVATE int32_t tenon_device_check_tensor(const struct TenonDevice *device, const char *role,
                                                const TenonPort *port,
                                                const TenonTensorView *tensor);
// Stands in for the entry's `run`, and like that leaves its message in the context.
TENON_PRIVATE int32_t tenon_device_run(const TenonCaller *caller, const TenonFrame *frame,
                                       TenonContext *context);
#endif

// packed.c

TENON_PRIVATE int tenon_packed_call(void *caller, const TenonArgument *arguments, int32_t count,
                                    TenonArgument *result);

#endif
