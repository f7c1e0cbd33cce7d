// An artifact that copies each input to the output of the same name: an array [a, b, c] of every
// type, and a scalar. The tests of .npz files read back through it what the command has read.
#include "runtime/embed/artifact.h"

#include <string.h>

static const TenonSymbol symbols[] = {
    {"a", 0, INT64_MAX}, {"b", 0, INT64_MAX}, {"c", 0, INT64_MAX}};
static const TenonDimension shape[] = {{-1, 0, "a"}, {-1, 1, "b"}, {-1, 2, "c"}};

static const TenonPort ports[] = {
    {"bool", {6, 8, 1}, 3, shape, 0},      {"int8", {0, 8, 1}, 3, shape, 0},
    {"int16", {0, 16, 1}, 3, shape, 0},    {"int32", {0, 32, 1}, 3, shape, 0},
    {"int64", {0, 64, 1}, 3, shape, 0},    {"uint8", {1, 8, 1}, 3, shape, 0},
    {"uint16", {1, 16, 1}, 3, shape, 0},   {"uint32", {1, 32, 1}, 3, shape, 0},
    {"uint64", {1, 64, 1}, 3, shape, 0},   {"float16", {2, 16, 1}, 3, shape, 0},
    {"float32", {2, 32, 1}, 3, shape, 0},  {"float64", {2, 64, 1}, 3, shape, 0},
    {"bfloat16", {4, 16, 1}, 3, shape, 0}, {"/odd \"né\".npy:0", {2, 32, 1}, 0, NULL, 0},
};
enum { PORTS = sizeof ports / sizeof *ports };

static int32_t measure(TenonContext *context, const int64_t *sizes, int64_t *extents,
                       int64_t *workspace_bytes) {
  (void)context;
  for (int i = 0; i < PORTS; i++)
    for (int axis = 0; axis < ports[i].rank; axis++) *extents++ = sizes[axis];
  *workspace_bytes = 0;
  return 0;
}

static int32_t run(TenonContext *context, const int64_t *sizes, const void *const *inputs,
                   void **outputs, int64_t *extents) {
  (void)context, (void)extents;
  for (int i = 0; i < PORTS; i++)
    memcpy(outputs[i], inputs[i],
           ports[i].type.bits / 8 * (ports[i].rank ? sizes[0] * sizes[1] * sizes[2] : 1));
  return 0;
}

extern TENON_HIDDEN const TenonHost echo_host;

const TenonArtifact *tenon_artifact(void) {
  static const TenonEntry entry = {.name = "main",
                                   .symbol_count = 3,
                                   .input_count = PORTS,
                                   .output_count = PORTS,
                                   .symbols = symbols,
                                   .inputs = ports,
                                   .outputs = ports,
                                   .measure = measure,
                                   .run = run};
  static const TenonArtifact artifact = {.abi_version = TENON_ABI_VERSION,
                                         .name = "echo",
                                         .target = "c",
                                         .cpu_features = "",
                                         .entry_count = 1,
                                         .entries = &entry,
                                         .host = &echo_host};
  return &artifact;
}
