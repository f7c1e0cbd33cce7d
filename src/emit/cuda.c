// CUDA C++, as NVRTC takes it without any header. Shared memory is dynamic, since only that can
// exceed 48 KB.
#include "emit/device_dialect.h"

static const char *math(Printer *p, const char *name, DType type) {
  return type == DTYPE_FLOAT32 ? format(p->c, "%sf", name) : name;
}

static const char *head(Printer *p, Head *head) {
  Context *c = p->c;
  StringList parameters = {0};
  FOR_EACH (buffer, head->buffers)
    PUSH(c, parameters,
         format(c, "%s%s%s", buffer.type, buffer.is_alone ? "__restrict__ " : "", buffer.name));
  FOR_EACH (scalar, head->scalars) PUSH(c, parameters, format(c, "long long %s", scalar));
  const int64_t *block = head->launch->block;
  // Left to itself, ptxas spills a register or two to fit one more block; a pipeline needs none.
  bool is_pipelined = stmts_find(c, head->launch->nest->loop.body, STMT_INSTRUCTION).count;
  return format(c, "extern \"C\" __global__ void __launch_bounds__(%d%s) %s(\n    %s)",
                (int)(block[0] * block[1] * block[2]), is_pipelined ? ", 1" : "", head->name,
                join(c, parameters, ",\n    "));
}

static void shared(Printer *p, const char *type, const char *name, int64_t count, int64_t offset) {
  (void)count;
  if (!offset) printer_line(p, "extern __shared__ __align__(16) unsigned char tenon_shared[];");
  printer_line(p, "%s *const %s = (%s *)(tenon_shared + %d);", type, name, type, (int)offset);
}

const DeviceLanguage language_cuda = {
    .suffix = "cu",
    .prologue = "// Compile this with --fmad=false, which leaves each product and sum as it is.\n",
    .reserved = " blockDim blockIdx gridDim threadIdx warpSize ",
    .types = {[DTYPE_INT8] = "signed char",
              [DTYPE_INT16] = "short",
              [DTYPE_INT32] = "int",
              [DTYPE_INT64] = "long long",
              [DTYPE_UINT8] = "unsigned char",
              [DTYPE_UINT16] = "unsigned short",
              [DTYPE_UINT32] = "unsigned",
              [DTYPE_UINT64] = "unsigned long long",
              [DTYPE_FLOAT32] = "float",
              [DTYPE_FLOAT64] = "double"},
    .spaces = {"", "", ""},
    .helper = "__device__ __forceinline__ ",
    .block_index = "blockIdx.$X",
    .thread_index = "threadIdx.$X",
    .barrier = "__syncthreads()",
    .alignment = "__align__($S) ",
    .faults =
        "\n__device__ __forceinline__ void tenon_check_failed(long long *fault, long long call,"
        " int check, long long value) {\n"
        "  if (atomicCAS((unsigned *)fault, 0u, 1u)) return;\n"
        "  fault[1] = call, fault[2] = check, fault[3] = value;\n"
        "}\n"
        "\n__device__ __forceinline__ int tenon_has_failed(long long *fault) {\n"
        "  return *(volatile int *)fault;\n"
        "}\n",
    .math = math,
    .head = head,
    .shared = shared,
};
