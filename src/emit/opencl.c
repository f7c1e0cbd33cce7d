// OpenCL C 1.2. The host cannot add to a buffer, so each comes with an offset in bytes.
#include "emit/device_dialect.h"

static const char *math(Printer *p, const char *name, DType type) {
  return (void)p, (void)type, name;
}

static const char *head(Printer *p, Head *head) {
  Context *c = p->c;
  StringList parameters = {0};
  FOR_RANGE (i, head->buffers.count) {
    Pointer buffer = head->buffers.items[i];
    PUSH(c, parameters,
         format(c, "%s%stenon_buffer%d, long tenon_offset%d", buffer.type,
                buffer.is_alone ? "restrict " : "", i, i));
    printer_line(p, "%sconst %s = (%s)((__global char *)tenon_buffer%d + tenon_offset%d);",
                 buffer.type, buffer.name, buffer.type, i, i);
  }
  FOR_EACH (scalar, head->scalars) PUSH(c, parameters, format(c, "long %s", scalar));
  const int64_t *block = head->launch->block;
  return format(c, "__kernel __attribute__((reqd_work_group_size(%d, %d, %d)))\nvoid %s(\n    %s)",
                (int)block[0], (int)block[1], (int)block[2], head->name,
                join(c, parameters, ",\n    "));
}

const DeviceLanguage language_opencl = {
    .suffix = "cl",
    .prologue =
        "// OpenCL C 1.2. Build it with -cl-fp32-correctly-rounded-divide-sqrt if possible.\n"
        "#pragma OPENCL FP_CONTRACT OFF\n",
    .reserved = " barrier complex constant generic global imaginary kernel kernel_exec local pipe"
                " printf read_only read_write uniform vec_step write_only ",
    .types = {[DTYPE_INT8] = "char",
              [DTYPE_INT16] = "short",
              [DTYPE_INT32] = "int",
              [DTYPE_INT64] = "long",
              [DTYPE_UINT8] = "uchar",
              [DTYPE_UINT16] = "ushort",
              [DTYPE_UINT32] = "uint",
              [DTYPE_UINT64] = "ulong",
              [DTYPE_FLOAT32] = "float",
              [DTYPE_FLOAT64] = "double"},
    .spaces = {"__global ", "__local ", ""},
    .native_lanes = 16,
    .helper = "static inline ",
    .block_index = "get_group_id($A)",
    .thread_index = "get_local_id($A)",
    .barrier = "barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE)",
    .closes_loops = true,
    .alignment = "__attribute__((aligned($S))) ",
    .float64 = "#pragma OPENCL EXTENSION cl_khr_fp64 : enable\n",
    .atomics64 = "#pragma OPENCL EXTENSION cl_khr_int64_base_atomics : enable\n",
    .faults = "\nstatic inline void tenon_check_failed(__global long *fault, long call, int check,"
              " long value) {\n"
              "  if (atomic_xchg((__global int *)fault, 1)) return;\n"
              "  fault[1] = call, fault[2] = check, fault[3] = value;\n"
              "}\n"
              "\nstatic inline int tenon_has_failed(__global long *fault) {\n"
              "  return *(volatile __global int *)fault;\n"
              "}\n",
    .math = math,
    .head = head,
    .shared = device_shared_array,
};
