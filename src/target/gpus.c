// The table of GPUs.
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
     {LANGUAGE_CUDA, "sm_80", .processors = 108, .warp_size = 32, .max_threads = 1024,
      .max_lanes = 16, .max_buffers = 256, .max_argument_bytes = 4096,
      .shared_bytes = KILOBYTES(99), .has_float64 = true, .has_async_copy = true,
      .has_tensor_cores = true}},
    {"metal",
     {LANGUAGE_METAL, .processors = 16, .warp_size = 32, .max_threads = 512, .max_lanes = 4,
      .max_buffers = 30, .max_argument_bytes = 4096, .shared_bytes = KILOBYTES(32)}},
};

const Target *target_of_gpu(Context *c, const char *name, const Target *host) {
  FOR_RANGE (i, COUNT_OF(rows)) {
    if (!string_equal(rows[i].name, name)) continue;
    Target device = {.name = rows[i].name,
                     .vector_bytes = 16,
                     .vector_registers = 48,
                     .has_fma = true,
                     .cache_line_bytes = 128,
                     .level1_bytes = rows[i].gpu.shared_bytes,
                     .level2_bytes = KILOBYTES(4096),
                     .memory_bytes_per_cycle = 8,
                     .stack_bytes = KILOBYTES(16),
                     .max_num_threads = rows[i].gpu.max_threads,
                     .has_atomics = true,
                     .gpu = &rows[i].gpu};
    Target *target = CLONE(c, host);
    target->name = device.name;
    target->device = CLONE(c, &device);
    return target;
  }
  return NULL;
}
