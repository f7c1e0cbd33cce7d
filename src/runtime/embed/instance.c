// An opened artifact: what it owns, and the functions behind its header.
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "runtime/embed/host.h"

static void instance_close(TenonInstance *instance) {
  if (!instance) return;
#if TENON_HAS_DEVICE
  if (instance->device) tenon_device_detach(instance);
#endif
  if (instance->own_pool) tenon_pool_stop(instance->own_pool);
  tenon_workspace_clear(&instance->workspaces);
  tenon_workspace_clear(&instance->blocks);
  tenon_weights_close(instance->artifact, instance->weights);
  free(instance->own_pool);
  free(instance);
}

static void instance_seed(TenonInstance *instance, uint64_t seed) {
  if (instance) instance->draws = (TenonDraws){.seed = seed};
}

// Differs between instances, and between the runs of a program.
static uint64_t chance_seed(const TenonInstance *instance) {
  struct timespec now = {0};
  clock_gettime(CLOCK_REALTIME, &now);
  return ((uint64_t)now.tv_sec << 30 | (uint64_t)now.tv_nsec) ^ (uint64_t)(uintptr_t)instance << 16;
}

static TenonInstance *instance_open(const TenonArtifact *artifact, int32_t threads,
                                    const TenonThreads *shared, const char *path,
                                    const TenonPlacement *placement) {
  artifact = tenon_cpu_pick(artifact);
  if (!artifact) return NULL;
  int32_t thread_count = tenon_cpu_threads(threads);
  const unsigned char *weights = NULL;
  if (!thread_count || tenon_weights_open(artifact, path, &weights)) return NULL;

  TenonInstance *instance =
      calloc(1, sizeof *instance + (size_t)artifact->external_count * sizeof(TenonCallee));
  TenonPool *pool = shared ? NULL : aligned_alloc(_Alignof(TenonPool), sizeof *pool);
  if (!instance || (!shared && !pool)) {
    free(instance);
    free(pool);
    tenon_weights_close(artifact, weights);
    tenon_error_set_kind(TENON_FAILURE_UNSUPPORTED, "out of memory");
    return NULL;
  }
  if (pool) memset(pool, 0, sizeof *pool);
  instance->artifact = artifact;
  instance->weights = weights;
  instance->thread_count = thread_count;
  instance->threads = shared ? *shared : tenon_pool_threads(pool);
  instance->own_pool = pool;
  instance_seed(instance, chance_seed(instance));
#if TENON_HAS_DEVICE
  if (artifact->device && tenon_device_attach(instance, placement)) {
    instance_close(instance);
    return NULL;
  }
#endif
  (void)placement;
  return instance;
}

static int32_t instance_threads(const TenonInstance *instance) { return instance->thread_count; }

static int32_t check_open(const TenonInstance *instance) {
  return instance ? 0 : tenon_error_set("the instance is NULL: check the result of opening it");
}

static int32_t instance_provide(TenonInstance *instance, const char *name, TenonCallee callee) {
  if (check_open(instance)) return 1;
  const TenonArtifact *artifact = instance->artifact;
  for (int32_t i = 0; i < artifact->external_count; i++) {
    if (!name || strcmp(artifact->externals[i], name)) continue;
    instance->callees[i] = callee;
    return 0;
  }
  tenon_error_set("the model calls no function '%s'; it calls %s", name ? name : "",
                  artifact->external_count ? "" : "none");
  for (int32_t i = 0; i < artifact->external_count; i++)
    tenon_error_add("%s'%s'", i ? ", " : "", artifact->externals[i]);
  return 1;
}

static int32_t instance_bind(const TenonCaller *caller, const TenonTensorView *inputs,
                             int64_t *sizes) {
  return tenon_signature_bind(tenon_caller_entry(caller), inputs, sizes);
}

static void copy_shapes(const TenonEntry *entry, const int64_t *extents, int64_t *const *shapes) {
  for (int32_t i = 0; shapes && i < entry->output_count; i++) {
    int32_t rank = entry->outputs[i].rank;
    if (shapes[i]) memcpy(shapes[i], extents, (size_t)rank * sizeof *extents);
    extents += rank;
  }
}

static int32_t instance_shapes(const TenonCaller *caller, const int64_t *sizes,
                               int64_t *const *shapes, int64_t *workspace_bytes) {
  if (check_open(caller->instance)) return 1;
  const TenonEntry *entry = tenon_caller_entry(caller);
  int64_t extents[tenon_signature_extent_count(entry) + 1];
  TenonFrame frame = {sizes, .extents = extents};
  if (tenon_call_measure(caller, &frame)) return 1;
  copy_shapes(entry, extents, shapes);
  if (workspace_bytes) *workspace_bytes = frame.workspace_bytes[0];
  return 0;
}

static int32_t instance_run(const TenonCaller *caller, const int64_t *sizes,
                            const void *const *inputs, void *const *outputs,
                            int64_t *const *shapes) {
  if (check_open(caller->instance)) return 1;
  const TenonEntry *entry = tenon_caller_entry(caller);
  void *data[entry->output_count + 1];
  memset(data, 0, sizeof data);
  for (int32_t i = 0; i < entry->output_count; i++) {
    bool allocated = tenon_port_is_sized_by_data(&entry->outputs[i]);
    if (allocated && !outputs[i])
      return tenon_error_set("output '%s' is sized by data; pass the address of a pointer for it",
                             entry->outputs[i].name);
    if (!allocated) data[i] = outputs[i];
  }
  int64_t extents[tenon_signature_extent_count(entry) + 1];
  TenonFrame frame = {sizes, inputs, data, .extents = extents};
  if (tenon_call_measure(caller, &frame) || tenon_call_run(caller, &frame)) return 1;
  for (int32_t i = 0; i < entry->output_count; i++)
    if (tenon_port_is_sized_by_data(&entry->outputs[i]))
      memcpy(outputs[i], &data[i], sizeof data[i]); // the caller's pointer has its own type
  copy_shapes(entry, extents, shapes);
  return 0;
}

const TenonHost TENON_HOST = {.open = instance_open,
                              .close = instance_close,
                              .threads = instance_threads,
                              .provide = instance_provide,
                              .seed = instance_seed,
                              .bind = instance_bind,
                              .measure = instance_shapes,
                              .run = instance_run,
                              .packed = tenon_packed_call,
                              .free = free,
                              .error = tenon_error_get,
                              .take_error = tenon_error_take};
