// An artifact written by hand in the compiler's form, so that the host and the loader can be tested
// on their own. With a table of 3 x 4 weights, it computes
//
//   y: float32[batch, 4] = 2 * (x + table[rows])
//   positive: float32[?] = y[y > 0]
//
// Tests define ABI_VERSION or CPU_FEATURES to make an artifact that must be refused.
#include "runtime/embed/artifact.h"

#pragma GCC visibility push(default)
#include "handmade_artifact.h"
#pragma GCC visibility pop

#ifndef ABI_VERSION
#define ABI_VERSION TENON_ABI_VERSION
#endif
#ifndef CPU_FEATURES
#define CPU_FEATURES ""
#endif

static _Alignas(TENON_ALIGNMENT) const float table[] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11};

typedef struct {
  TenonContext *context;
  const float *x;
  const int64_t *rows;
  float *sum;
} GatherAdd;

static void gather_add(void *data, int64_t begin, int64_t end, int32_t worker) {
  const GatherAdd *task = data;
  const float *weights = (const float *)task->context->weights;
  (void)worker;
  for (int64_t i = begin; i < end; i++) {
    int64_t row = task->rows[i];
    if (row < 0 || row >= 3) {
      tenon_check_failed(task->context, 0, row);
      row = 0;
    }
    for (int j = 0; j < 4; j++) task->sum[i * 4 + j] = task->x[i * 4 + j] + weights[row * 4 + j];
  }
}

static int32_t measure(TenonContext *context, const int64_t *sizes, int64_t *extents,
                       int64_t *workspace_bytes) {
  (void)context;
  extents[0] = sizes[0], extents[1] = 4, extents[2] = -1;
  *workspace_bytes = sizes[0] * 16;
  return 0;
}

static int32_t run(TenonContext *context, const int64_t *sizes, const void *const *inputs,
                   void **outputs, int64_t *extents) {
  GatherAdd task = {context, inputs[0], inputs[1], (float *)context->workspace};
  tenon_observe(context, 0, 0);
  tenon_launch(context, gather_add, &task, sizes[0]);
  tenon_observe(context, 0, 1);
  if (context->failed)
    return tenon_fail(context, "node 'pick': index {} is not in {{0, 1, 2}}",
                      &context->failed_value);

  float *y = outputs[0];
  float *positive = outputs[1] = context->allocate(context->host, sizes[0] * 16);
  if (!positive) return tenon_fail(context, "node 'keep': out of memory", NULL);
  tenon_observe(context, 1, 0);
  extents[2] = 0;
  for (int64_t i = 0; i < sizes[0] * 4; i++) {
    y[i] = 2 * task.sum[i];
    if (y[i] > 0) positive[extents[2]++] = y[i];
  }
  tenon_observe(context, 1, 1);
  return 0;
}

// The wrapper starts here.

static TenonCost cost(const int64_t *sizes) {
  return (TenonCost){4.0 * (double)sizes[0], 32.0 * (double)sizes[0]};
}

static const TenonSymbol symbols[] = {{"batch", 1, 100000}};
static const TenonPort inputs[] = {
    {"x", {2, 32, 1}, 2, (const TenonDimension[]){{-1, 0, "batch"}, {4, -1, NULL}}, 0, NULL},
    {"rows", {0, 64, 1}, 1, (const TenonDimension[]){{-1, 0, "batch"}}, 0, NULL},
};
static const TenonPort outputs[] = {
    {"y", {2, 32, 1}, 2, (const TenonDimension[]){{-1, 0, "batch"}, {4, -1, NULL}}, 0, NULL},
    {"positive", {2, 32, 1}, 1, (const TenonDimension[]){{-1, -1, NULL}}, 0, NULL},
};
static const TenonCall calls[] = {{"gather_add", "pick, shift", cost},
                                  {"scale", "double, \"keep\"", cost}};

static const TenonEntry entry = {
    .name = "main",
    .symbol_count = 1,
    .input_count = 2,
    .output_count = 2,
    .call_count = 2,
    .symbols = symbols,
    .inputs = inputs,
    .outputs = outputs,
    .calls = calls,
    .measure = measure,
    .run = run,
};

extern TENON_HIDDEN const TenonHost scores_host;

static const TenonArtifact artifact = {
    .abi_version = ABI_VERSION,
    .name = "scores",
    .target = "c",
    .cpu_features = CPU_FEATURES,
    .entry_count = 1,
    .entries = &entry,
    .weights = (const unsigned char *)table,
    .weight_bytes = sizeof table,
    .host = &scores_host,
};

const TenonArtifact *tenon_artifact(void) { return &artifact; }

scores_instance *scores_open(int threads) {
  return (scores_instance *)scores_host.open(&artifact, threads, NULL, NULL, NULL);
}

int scores_output_shapes(const scores_instance *instance, int64_t batch, int64_t y_shape[2],
                         int64_t positive_shape[1]) {
  return scores_host.measure(&(TenonCaller){.instance = (TenonInstance *)instance},
                             (int64_t[]){batch}, (int64_t *[]){y_shape, positive_shape}, NULL);
}

int scores_run(scores_instance *instance, int64_t batch, const float *x, const int64_t *rows,
               float *y, float **positive, int64_t positive_shape[1]) {
  return scores_host.run(&(TenonCaller){.instance = (TenonInstance *)instance}, (int64_t[]){batch},
                         (const void *[]){x, rows}, (void *[]){y, positive},
                         (int64_t *[]){NULL, positive_shape});
}

void scores_free(void *data) { scores_host.free(data); }
const char *scores_error(void) { return scores_host.error(); }
void scores_close(scores_instance *instance) { scores_host.close((TenonInstance *)instance); }
