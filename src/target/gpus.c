// The table of GPUs, and the options that describe one more closely.
#include <inttypes.h>
#include <stdlib.h>

#include "target/table.h"

#define KILOBYTES(count) (INT64_C(1024) * (count))

typedef struct Row {
  const char *name;
  Gpu gpu;
} Row;

static const Row rows[] = {
    {"opencl",
     {LANGUAGE_OPENCL, .processors = 32, .max_threads = 256, .max_lanes = 16, .max_buffers = 48,
      .max_argument_bytes = 1024, .shared_bytes = KILOBYTES(32), .has_float64 = true}},
    {"cuda",
     {LANGUAGE_CUDA, "sm_80", .warp_size = 32, .max_threads = 1024, .max_lanes = 16,
      .max_buffers = 256, .max_argument_bytes = 4096, .has_float64 = true}},
    {"metal",
     {LANGUAGE_METAL, .processors = 16, .warp_size = 32, .max_threads = 512, .max_lanes = 4,
      .max_buffers = 30, .max_argument_bytes = 4096, .shared_bytes = KILOBYTES(32)}},
};

// NVIDIA's, each with the processors of a typical card, and the most shared memory of a block. An
// A100 has 163 KB, but code for sm_80 is what runs on every later card, and some of those have 99.
static const struct Architecture {
  const char *name;
  int processors, shared_kilobytes;
  bool is_modern; // it has cp.async and mma.m16n8k16
} architectures[] = {
    {"sm_70", 80, 64, false},   {"sm_72", 8, 64, false},    {"sm_75", 40, 64, false},
    {"sm_80", 108, 99, true},   {"sm_86", 82, 99, true},    {"sm_87", 16, 163, true},
    {"sm_89", 128, 99, true},   {"sm_90", 132, 227, true},  {"sm_90a", 132, 227, true},
    {"sm_100", 148, 227, true}, {"sm_103", 148, 227, true}, {"sm_110", 20, 227, true},
    {"sm_120", 170, 99, true},
};

// TVM's tags for some cards.
static const Setting tags[] = {
    {"nvidia/nvidia-v100", "sm_70"},      {"nvidia/nvidia-t4", "sm_75"},
    {"nvidia/nvidia-a100", "sm_80"},      {"nvidia/geforce-rtx-3090", "sm_86"},
    {"nvidia/geforce-rtx-4090", "sm_89"}, {"nvidia/nvidia-h100", "sm_90"},
};

// Our name for each option, and TVM's.
static const Setting options[] = {
    {"arch", "arch"},
    {"processors", "processors"},
    {"max-threads", "max-num-threads"},
    {"max-threads", "max-threads-per-block"},
    {"shared-memory", "max-shared-memory-per-block"},
    {"warp-size", "thread-warp-size"},
    {"float64", "supports-float64"},
    {"async-copy", "async-copy"},
    {"tensor-cores", "tensor-cores"},
};

static const char *option_named(const char *key) {
  FOR_RANGE (i, COUNT_OF(options))
    if (string_equal(options[i].key, key) || string_equal(options[i].value, key))
      return options[i].key;
  return NULL;
}

bool gpu_has_option(const char *key) { return option_named(key); }

StringList gpu_names(Context *c) {
  StringList names = {0};
  FOR_RANGE (i, COUNT_OF(rows)) PUSH(c, names, rows[i].name);
  return names;
}

static const char *architecture_of_tag(const char *tag) {
  FOR_RANGE (i, COUNT_OF(tags))
    if (string_equal(tags[i].key, tag)) return tags[i].value;
  return NULL;
}

static const Row *row_named(const char *name) {
  FOR_RANGE (i, COUNT_OF(rows))
    if (string_equal(rows[i].name, architecture_of_tag(name) ? "cuda" : name)) return &rows[i];
  return NULL;
}

bool gpu_exists(const char *name) { return row_named(name); }

static void set_architecture(Context *c, Gpu *gpu, const char *name) {
  if (gpu->language != LANGUAGE_CUDA)
    fail(c, ERROR_INVALID, "only cuda takes -arch; other drivers compile for the device they find");
  StringList names = {0};
  FOR_RANGE (i, COUNT_OF(architectures)) {
    const struct Architecture *row = &architectures[i];
    PUSH(c, names, row->name);
    if (!string_equal(row->name, name)) continue;
    gpu->architecture = row->name;
    gpu->processors = row->processors;
    gpu->shared_bytes = KILOBYTES(row->shared_kilobytes);
    gpu->has_async_copy = gpu->has_tensor_cores = row->is_modern;
    return;
  }
  fail(c, ERROR_INVALID, "the target's -arch is '%s'; give one of %s", name, join(c, names, ", "));
}

static int read_number(Context *c, Setting setting, int64_t least, int64_t most) {
  char *unit;
  int64_t number = strtoll(setting.value, &unit, 10), scale = string_equal(unit, "K") ? 1024 : 1;
  if (unit == setting.value || (*unit && scale == 1) || number < 0 || number > most / scale ||
      number * scale < least)
    fail(c, ERROR_INVALID, "the target's -%s is '%s'; give a number from %" PRId64 " to %" PRId64,
         setting.key, setting.value, least, most);
  return (int)(number * scale);
}

// An option can take a feature away, but not give one.
static void read_feature(Context *c, Setting setting, const char *device, bool *feature) {
  bool wanted = string_equal(setting.value, "true") ||
                (!string_equal(setting.value, "false") && read_number(c, setting, 0, 1));
  if (wanted && !*feature)
    fail(c, ERROR_INVALID, "the target asks for -%s, which %s lacks", setting.key, device);
  *feature = wanted;
}

static void apply(Context *c, const Row *row, Gpu *gpu, Setting setting) {
  const char *key = option_named(setting.key);
  const char *device = gpu->architecture ? gpu->architecture : row->name;
  if (string_equal(key, "processors")) gpu->processors = read_number(c, setting, 1, 4096);
  if (string_equal(key, "max-threads")) gpu->max_threads = read_number(c, setting, 1, 1024);
  if (string_equal(key, "shared-memory"))
    gpu->shared_bytes = read_number(c, setting, KILOBYTES(1),
                                    gpu->architecture ? gpu->shared_bytes : KILOBYTES(1024));
  // OpenCL has no exchanges to use a warp for, and the others' warps are fixed.
  if (string_equal(key, "warp-size"))
    read_number(c, setting, gpu->warp_size, gpu->warp_size ? gpu->warp_size : 1024);
  if (string_equal(key, "float64")) read_feature(c, setting, device, &gpu->has_float64);
  if (string_equal(key, "async-copy")) read_feature(c, setting, device, &gpu->has_async_copy);
  if (string_equal(key, "tensor-cores")) read_feature(c, setting, device, &gpu->has_tensor_cores);
}

static const Gpu *describe(Context *c, const char *name, SettingList settings) {
  const Row *row = row_named(name);
  Gpu *gpu = CLONE(c, &row->gpu);
  const char *architecture = architecture_of_tag(name);
  FOR_EACH (setting, settings)
    if (string_equal(setting.key, "arch")) architecture = setting.value ? setting.value : "";
  if (architecture || gpu->architecture)
    set_architecture(c, gpu, architecture ? architecture : gpu->architecture);
  FOR_EACH (setting, settings)
    apply(c, row, gpu, (Setting){setting.key, setting.value ? setting.value : ""});
  return gpu;
}

const Target *target_of_gpu(Context *c, const char *name, SettingList settings,
                            const Target *host) {
  const Gpu *gpu = describe(c, name, settings);
  Target device = {.name = row_named(name)->name,
                   .vector_bytes = 16,
                   .vector_registers = 48,
                   .has_fma = true,
                   .cache_line_bytes = 128,
                   .level1_bytes = gpu->shared_bytes,
                   .level2_bytes = KILOBYTES(4096),
                   .memory_bytes_per_cycle = 8,
                   .stack_bytes = KILOBYTES(16),
                   .max_num_threads = gpu->max_threads,
                   .has_atomics = true,
                   .builtins = gpu_builtins(c, gpu),
                   .gpu = gpu};
  Target *target = CLONE(c, host);
  target->cpu_name = host->name;
  target->name = device.name;
  target->device = CLONE(c, &device);
  return target;
}
