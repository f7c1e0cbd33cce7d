// Metal Shading Language 2.3. Each buffer is bound at its offset, and the scalars follow in one
// struct. Its compiler's default is fast math, which would change results.
#include <string.h>

#include "emit/device_dialect.h"

static const char *math(Printer *p, const char *name, DType type) {
  (void)type;
  const char *word = format(p->c, " %s ", name);
  if (strstr(" erf erfc expm1 log1p ", word)) return NULL;
  return strstr(" ceil fabs floor rint ", word) ? name : format(p->c, "precise::%s", name);
}

static const char *head(Printer *p, Head *head) {
  Context *c = p->c;
  StringList parameters = {0};
  FOR_EACH (buffer, head->buffers)
    PUSH(c, parameters,
         format(c, "%s%s [[buffer(%d)]]", buffer.type, buffer.name, parameters.count));
  const char *sizes = "";
  if (head->scalars.count) {
    sizes = format(c, "struct %s_sizes {\n  long %s;\n};\n\n", head->name,
                   join(c, head->scalars, ";\n  long "));
    PUSH(c, parameters,
         format(c, "constant %s_sizes &tenon_sizes [[buffer(%d)]]", head->name, parameters.count));
    FOR_RANGE (i, head->scalars.count)
      head->scalars.items[i] = format(c, "tenon_sizes.%s", head->scalars.items[i]);
  }
  PUSH(c, parameters, "uint3 tenon_block [[threadgroup_position_in_grid]]");
  PUSH(c, parameters, "uint3 tenon_thread [[thread_position_in_threadgroup]]");
  // Without the promise, a function that needs many registers may get fewer threads than it has.
  const int64_t *block = head->launch->block;
  return format(c, "%s[[max_total_threads_per_threadgroup(%d)]]\nkernel void %s(\n    %s)", sizes,
                (int)(block[0] * block[1] * block[2]), head->name, join(c, parameters, ",\n    "));
}

const DeviceLanguage language_metal = {
    .suffix = "metal",
    .prologue = "// Metal Shading Language 2.3.\n"
                "#include <metal_stdlib>\n"
                "#ifdef __FAST_MATH__\n"
                "#error \"compile this with -fno-fast-math, or with fastMathEnabled = NO\"\n"
                "#endif\n"
                "#pragma STDC FP_CONTRACT OFF\n"
                "#pragma METAL fp contract(off) // what later compilers heed\n"
                "using namespace metal;\n",
    .reserved =
        " constant device fragment kernel mem_flags metal object_data precise ray_data thread"
        " threadgroup threadgroup_barrier threadgroup_imageblock vertex visible ",
    .types = {[DTYPE_INT8] = "char",
              [DTYPE_INT16] = "short",
              [DTYPE_INT32] = "int",
              [DTYPE_INT64] = "long",
              [DTYPE_UINT8] = "uchar",
              [DTYPE_UINT16] = "ushort",
              [DTYPE_UINT32] = "uint",
              [DTYPE_UINT64] = "ulong",
              [DTYPE_FLOAT32] = "float"},
    .spaces = {"device ", "threadgroup ", "thread "},
    .native_lanes = 4,
    .helper = "static inline ",
    .block_index = "tenon_block.$X",
    .thread_index = "tenon_thread.$X",
    .barrier = "threadgroup_barrier(mem_flags::mem_threadgroup | mem_flags::mem_device)",
    .alignment = "alignas($S) ",
    .faults =
        "\nstatic inline void tenon_check_failed(device long *fault, long call, int check,"
        " long value) {\n"
        "  if (atomic_exchange_explicit((device atomic_uint *)fault, 1u, memory_order_relaxed))"
        " return;\n"
        "  fault[1] = call, fault[2] = check, fault[3] = value;\n"
        "}\n"
        "\nstatic inline bool tenon_has_failed(device long *fault) {\n"
        "  return atomic_load_explicit((device atomic_uint *)fault, memory_order_relaxed);\n"
        "}\n",
    .math = math,
    .head = head,
    .shared = device_shared_array,
};
