// An opened artifact: gives the core entry its threads, its workspace and the rest of its context.
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "runtime/embed/host.h"

static TenonInstance *instance_open(const TenonArtifact *artifact, int32_t threads,
                                    const TenonThreads *shared) {
  artifact = tenon_cpu_pick(artifact);
  if (!artifact) return NULL;
  int32_t thread_count = tenon_cpu_threads(threads);
  const unsigned char *weights = NULL;
  if (!thread_count || tenon_weights_open(artifact, &weights)) return NULL;

  TenonInstance *instance = calloc(1, sizeof *instance);
  TenonPool *pool = shared ? NULL : aligned_alloc(_Alignof(TenonPool), sizeof *pool);
  if (!instance || (!shared && !pool)) {
    free(instance);
    free(pool);
    tenon_weights_close(artifact, weights);
    tenon_error_set("out of memory");
    return NULL;
  }
  if (pool) memset(pool, 0, sizeof *pool);
  instance->artifact = artifact;
  instance->weights = weights;
  instance->thread_count = thread_count;
  instance->threads = shared ? *shared : tenon_pool_threads(pool);
  instance->own_pool = pool;
  return instance;
}

static void instance_close(TenonInstance *instance) {
  if (!instance) return;
  if (instance->own_pool) tenon_pool_stop(instance->own_pool);
  tenon_workspace_clear(&instance->workspaces);
  tenon_weights_close(instance->artifact, instance->weights);
  free(instance->own_pool);
  free(instance);
}

static int32_t instance_threads(const TenonInstance *instance) { return instance->thread_count; }

static int32_t instance_bind(const TenonInstance *instance, const TenonTensorView *inputs,
                             int64_t *sizes) {
  return tenon_signature_bind(instance->artifact, inputs, sizes);
}

// The workspace is sized for all of the instance's threads, even for a call that gets fewer.
int32_t tenon_instance_measure(const TenonInstance *instance, const int64_t *sizes,
                               int64_t *extents, int64_t *workspace_bytes) {
  if (tenon_signature_check_sizes(instance->artifact, sizes)) return 1;
  char error[TENON_ERROR_CAPACITY];
  TenonContext context = {
      .workers = instance->thread_count, .error = error, .error_capacity = sizeof error};
  if (!instance->artifact->measure(&context, sizes, extents, workspace_bytes)) return 0;
  return tenon_error_set("%s", error);
}

static int32_t check_open(const TenonInstance *instance) {
  return instance ? 0 : tenon_error_set("the instance is NULL: check the result of opening it");
}

static void copy_shapes(const TenonArtifact *artifact, const int64_t *extents,
                        int64_t *const *shapes) {
  for (int32_t i = 0; shapes && i < artifact->output_count; i++) {
    int32_t rank = artifact->outputs[i].rank;
    if (shapes[i]) memcpy(shapes[i], extents, (size_t)rank * sizeof *extents);
    extents += rank;
  }
}

static int32_t instance_shapes(const TenonInstance *instance, const int64_t *sizes,
                               int64_t *const *shapes, int64_t *workspace_bytes) {
  if (check_open(instance)) return 1;
  int64_t extents[tenon_signature_extent_count(instance->artifact) + 1], bytes = 0;
  if (tenon_instance_measure(instance, sizes, extents, &bytes)) return 1;
  copy_shapes(instance->artifact, extents, shapes);
  if (workspace_bytes) *workspace_bytes = bytes;
  return 0;
}

// Only an empty tensor may have no address.
static int32_t check_addresses(const TenonArtifact *artifact, const int64_t *sizes,
                               const void *const *inputs, void *const *outputs,
                               const int64_t *extents) {
  for (int32_t i = 0; i < artifact->input_count; i++) {
    const TenonPort *port = &artifact->inputs[i];
    bool excused = inputs[i] != NULL;
    for (int32_t axis = 0; axis < port->rank; axis++) {
      const TenonDimension *dimension = &port->shape[axis];
      excused |= (dimension->symbol < 0 ? dimension->extent : sizes[dimension->symbol]) == 0;
    }
    if (!excused) return tenon_error_set("the data of input '%s' is NULL", port->name);
  }
  for (int32_t i = 0; i < artifact->output_count; i++) {
    const TenonPort *port = &artifact->outputs[i];
    bool excused = outputs[i] != NULL;
    for (int32_t axis = 0; axis < port->rank; axis++) excused |= *extents++ <= 0;
    if (!excused) return tenon_error_set("the data of output '%s' is NULL", port->name);
  }
  return 0;
}

static void *context_allocate(void *host, int64_t bytes) {
  (void)host;
  return tenon_memory_allocate(bytes);
}

static void context_release(void *host, void *block) {
  (void)host;
  free(block);
}

int32_t tenon_instance_call(const TenonCaller *caller, const int64_t *sizes,
                            const void *const *inputs, void **outputs, int64_t *extents) {
  TenonInstance *instance = caller->instance;
  const TenonArtifact *artifact = instance->artifact;
  int64_t bytes = 0;
  if (tenon_instance_measure(instance, sizes, extents, &bytes) ||
      check_addresses(artifact, sizes, inputs, outputs, extents))
    return 1;
  void *workspace = tenon_workspace_take(&instance->workspaces, bytes);
  if (!workspace)
    return tenon_error_set("out of memory for a workspace of %" PRId64 " bytes; use smaller inputs",
                           bytes);

  const TenonThreads *threads = &instance->threads;
  int32_t workers = threads->acquire(threads->self, instance->thread_count);
  char error[TENON_ERROR_CAPACITY];
  TenonContext context = {.weights = instance->weights,
                          .workspace = workspace,
                          .workers = workers,
                          .parallel_for = threads->parallel_for,
                          .threads = threads->self,
                          .allocate = context_allocate,
                          .release = context_release,
                          .observe = caller->observe,
                          .observer = caller->observer,
                          .error = error,
                          .error_capacity = sizeof error};
  int32_t status = artifact->entry(&context, sizes, inputs, outputs, extents);
  if (workers > 1) threads->release(threads->self);
  tenon_workspace_return(&instance->workspaces, workspace);
  if (!status) return 0;

  for (int32_t i = 0; i < artifact->output_count; i++)
    if (tenon_port_is_sized_by_data(&artifact->outputs[i])) free(outputs[i]);
  return tenon_error_set("%s", error);
}

static int32_t instance_run(TenonInstance *instance, const int64_t *sizes,
                            const void *const *inputs, void *const *outputs,
                            int64_t *const *shapes) {
  if (check_open(instance)) return 1;
  const TenonArtifact *artifact = instance->artifact;
  void *data[artifact->output_count + 1];
  memset(data, 0, sizeof data);
  for (int32_t i = 0; i < artifact->output_count; i++) {
    bool allocated = tenon_port_is_sized_by_data(&artifact->outputs[i]);
    if (allocated && !outputs[i])
      return tenon_error_set("output '%s' is sized by data; pass the address of a pointer for it",
                             artifact->outputs[i].name);
    if (!allocated) data[i] = outputs[i];
  }
  int64_t extents[tenon_signature_extent_count(artifact) + 1];
  if (tenon_instance_call(&(TenonCaller){.instance = instance}, sizes, inputs, data, extents))
    return 1;
  for (int32_t i = 0; i < artifact->output_count; i++)
    if (tenon_port_is_sized_by_data(&artifact->outputs[i]))
      memcpy(outputs[i], &data[i], sizeof data[i]); // the caller's pointer has its own type
  copy_shapes(artifact, extents, shapes);
  return 0;
}

const TenonHost TENON_HOST = {.open = instance_open,
                              .close = instance_close,
                              .threads = instance_threads,
                              .bind = instance_bind,
                              .measure = instance_shapes,
                              .run = instance_run,
                              .packed = tenon_packed_call,
                              .free = free,
                              .error = tenon_error_get};
