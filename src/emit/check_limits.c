// Refuses a launch that the device cannot run, while the graph still says which nodes it serves.
#include "emit/launch.h"
#include "emit/passes.h"
#include "ir/spell.h"

enum { MOST_THREADS_IN_Z = 64, MOST_NODES_NAMED = 4 };

typedef struct Subject {
  Context *c;
  const Module *module;
  const Target *target;
  const Kernel *kernel;
} Subject;

static const char *describe(const Subject *s) {
  Context *c = s->c;
  StringList nodes = {0};
  FOR_EACH (outer, s->module->graphs)
    FOR_EACH (graph, graph_with_regions(c, outer))
      FOR_EACH (binding, graph->bindings)
        if (binding->kind == BINDING_KERNEL && binding->kernel == s->kernel && !nodes.count)
          nodes = binding->site.origins;
  const char *kernel = format(c, "the kernel `%s`", s->kernel->name);
  if (!nodes.count) return kernel;
  bool is_long = nodes.count > MOST_NODES_NAMED;
  return format(c, "%s (node%s '%s'%s)", kernel, nodes.count > 1 ? "s" : "",
                join(c, is_long ? SLICE(nodes, 0, MOST_NODES_NAMED) : nodes, "', '"),
                is_long ? ", ..." : "");
}

static _Noreturn void refuse(const Subject *s, const char *need, const char *limit,
                             const char *way_out) {
  fail(s->c, ERROR_UNSUPPORTED, "%s %s, and the target '%s' %s; %s", describe(s), need,
       s->target->name, limit, way_out);
}

static void check_threads(const Subject *s, const Launch *launch) {
  Context *c = s->c;
  const char *way_out = "split the loop that is bound to them, and bind only the inner part";
  int64_t threads = launch->block[0] * launch->block[1] * launch->block[2];
  if (threads > s->target->gpu->max_threads)
    refuse(s, format(c, "has blocks of %lld threads", (long long)threads),
           format(c, "allows %d", s->target->gpu->max_threads), way_out);
  if (launch->block[2] > MOST_THREADS_IN_Z)
    refuse(s, format(c, "has %lld threads along threadIdx.z", (long long)launch->block[2]),
           format(c, "allows %d", MOST_THREADS_IN_Z), way_out);
}

static void check_shared_memory(const Subject *s, const Launch *launch) {
  Context *c = s->c;
  int64_t bytes = 0;
  FOR_EACH (buffer, launch->shared) bytes += launch_shared_bytes(c, buffer);
  if (bytes <= s->target->gpu->shared_bytes) return;
  StringList names = {0};
  FOR_EACH (allocation, stmts_find(c, launch->nest->loop.body, STMT_ALLOCATE)) {
    const Buffer *buffer = allocation->allocate.buffer;
    if (buffer->scope == SCOPE_SHARED && allocation->allocate.address)
      PUSH_UNIQUE(c, names, buffer->name);
  }
  refuse(s,
         format(c, "needs %lld bytes of shared memory for `%s`", (long long)bytes,
                join(c, names, "`, `")),
         format(c, "has %lld", (long long)s->target->gpu->shared_bytes),
         "use smaller tiles, or the scope \"global\"");
}

// OpenCL passes an offset with each buffer.
static void check_arguments(const Subject *s, const Launch *launch) {
  Context *c = s->c;
  const Gpu *gpu = s->target->gpu;
  int buffers = launch->buffers.count + launch->has_checks;
  int words = (gpu->language == LANGUAGE_OPENCL ? 2 : 1) * buffers + launch->scalars.count +
              launch->has_checks;
  const char *way_out = "divide it into kernels that take fewer tensors";
  if (buffers > gpu->max_buffers)
    refuse(s, format(c, "passes %d buffers to one launch", buffers),
           format(c, "allows %d", gpu->max_buffers), way_out);
  if (INT64_C(8) * words > gpu->max_argument_bytes)
    refuse(s, format(c, "passes %d bytes of arguments to one launch", 8 * words),
           format(c, "allows %lld", (long long)gpu->max_argument_bytes), way_out);
}

static const Expr *check_node(Context *c, const Expr *e, void *data) {
  const Subject *s = data;
  const Gpu *gpu = s->target->gpu;
  if (e->type == DTYPE_FLOAT64 && !gpu->has_float64)
    refuse(s, "computes with float64", "has none",
           "compute in float32 instead with --demote-float64");
  if (e->lanes > gpu->max_lanes)
    refuse(s, format(c, "has a vector of %d lanes, `%s`", e->lanes, spell_expr(c, e)),
           format(c, "allows %d", gpu->max_lanes), "write it as a loop over `vectorize`");
  return e;
}

static void check_shuffles(const Subject *s, const Launch *launch) {
  int warp = s->target->gpu->warp_size;
  int64_t threads = launch->block[0] * launch->block[1] * launch->block[2];
  FOR_EACH (shuffle, stmts_find(s->c, launch->nest->loop.body, STMT_SHUFFLE))
    if (shuffle->shuffle.mask->constant.integer >= warp || threads % warp)
      refuse(s, "has a shuffle_xor that is not within a whole warp",
             warp ? format(s->c, "has warps of %d threads", warp) : "promises no warps",
             "pass the values through shared memory");
}

static const Module *check_limits(const PassContext *context, const Module *module) {
  Context *c = context->c;
  if (!context->target->device) return module;
  FOR_EACH (kernel, module_running_kernels(c, module)) {
    Subject s = {c, module, context->target->device, kernel};
    FOR_EACH (launch, launches_of(c, kernel)) {
      check_threads(&s, &launch);
      check_shared_memory(&s, &launch);
      check_arguments(&s, &launch);
      check_shuffles(&s, &launch);
      stmts_transform_exprs(c, launch.nest->loop.body, check_node, &s);
    }
  }
  return module;
}

const Pass pass_check_limits = {
    .name = "check-limits",
    .summary = "Refuses a launch that exceeds what the device has",
    .essential = true,
    .on_module = check_limits,
};
