// The table of targets. Builtins are the compilers' own, because including <immintrin.h> would
// take longer than compiling a kernel does.
#include "target/table.h"

// One builtin, and one that GCC and Clang spell differently.
#define BOTH(operation, type, spelling)                                                            \
  { operation, type, spelling, NULL }
#define EACH(operation, type, gcc, clang)                                                          \
  { operation, type, gcc, clang }

// The immediates of x86's rounding: a direction, plus 8 to raise no exception.
#define X86_ROUNDING(type, function, rest)                                                         \
  BOTH("round", type, function "($0, 8" rest ")"),                                                 \
      BOTH("floor", type, function "($0, 9" rest ")"),                                             \
      BOTH("ceil", type, function "($0, 10" rest ")")

#define X86_FLOATS(type, suffix)                                                                   \
  BOTH("larger", type, "__builtin_ia32_max" suffix "($0, $1)"),                                    \
      BOTH("smaller", type, "__builtin_ia32_min" suffix "($0, $1)"),                               \
      BOTH("sqrt", type, "__builtin_ia32_sqrt" suffix "($0)"),                                     \
      X86_ROUNDING(type, "__builtin_ia32_round" suffix, "")

// -1 selects every lane, and 4 the current rounding mode.
#define X86_FLOATS_512(type, suffix)                                                               \
  EACH("larger", type, "__builtin_ia32_max" suffix "512_mask($0, $1, $0, -1, 4)",                  \
       "__builtin_ia32_max" suffix "512($0, $1, 4)"),                                              \
      EACH("smaller", type, "__builtin_ia32_min" suffix "512_mask($0, $1, $0, -1, 4)",             \
           "__builtin_ia32_min" suffix "512($0, $1, 4)"),                                          \
      EACH("sqrt", type, "__builtin_ia32_sqrt" suffix "512_mask($0, $0, -1, 4)",                   \
           "__builtin_ia32_sqrt" suffix "512($0, 4)"),                                             \
      BOTH("fma", type, "__builtin_ia32_vfmadd" suffix "512_mask($0, $1, $2, -1, 4)"),             \
      X86_ROUNDING(type, "__builtin_ia32_rndscale" suffix "_mask", ", $0, -1, 4")

#define AVX_PARTIALS(type, suffix)                                                                 \
  BOTH("load_partial", type, "__builtin_ia32_maskload" suffix "((const void *)$0, $2)"),           \
      BOTH("store_partial", type, "__builtin_ia32_maskstore" suffix "((void *)$0, $2, $3)")

#define AVX512_PARTIALS(type, suffix)                                                              \
  BOTH("load_partial", type,                                                                       \
       "__builtin_ia32_loadu" suffix "_mask((const void *)$0, (" type "){0}, (1u << $1) - 1)"),    \
      BOTH("store_partial", type,                                                                  \
           "__builtin_ia32_storeu" suffix "_mask((void *)$0, $3, (1u << $1) - 1)")

// Against a constant, GCC makes a comparison and a blend of the portable spelling, or a branch.
#define X86_SCALAR(operation, comparison, instruction, first)                                      \
  EACH(operation, "float32",                                                                       \
       "({ float r; __asm__(\"" instruction "\" : \"=x\"(r) : \"" first                            \
       "\"($0), \"x\"($1)); r; })",                                                                \
       "$0 " comparison " $1 ? $0 : $1")

#define SCALAR_FMA                                                                                 \
  BOTH("fma", "float32", "__builtin_fmaf($0, $1, $2)"),                                            \
      BOTH("fma", "float64", "__builtin_fma($0, $1, $2)")

// The instruction multiplies and adds pairs; the sum is unsigned, so that it wraps.
#define X86_PAIRS(type, bytes, products)                                                           \
  "({ typedef short halves __attribute__((vector_size(" bytes ")));"                               \
  " typedef unsigned sums __attribute__((vector_size(" bytes ")));"                                \
  " (" type ")((sums)$2 + (sums)" products "); })"
#define X86_DOT_INT16(type, bytes, bits)                                                           \
  BOTH("dot_int16", type,                                                                          \
       X86_PAIRS(type, bytes, "__builtin_ia32_pmaddwd" bits "((halves)$0, (halves)$1)"))

#define VNNI_DOT(operation, mnemonic, type, gcc, bits)                                             \
  EACH(operation, type, "__builtin_ia32_" mnemonic gcc "($2, $0, $1)",                             \
       "__builtin_ia32_" mnemonic bits "($2, $0, $1)")
#define VNNI_DOTS(...)                                                                             \
  VNNI_DOT("dot_uint8_int8", "vpdpbusd", __VA_ARGS__),                                             \
      VNNI_DOT("dot_int16", "vpdpwssd", __VA_ARGS__)

// The compilers' builtins for these differ, and come and go. A narrow operand passes as a
// `carrier`.
#define X86_HALVES(lanes, carrier, registers)                                                      \
  BOTH("cast_float16_to", "float32" lanes,                                                         \
       "({ union { float16" lanes " bits; " carrier " held; } u = {$0}; float32" lanes " r;"       \
       " __asm__(\"vcvtph2ps %1, %0\" : \"=" registers "\"(r) : \"" registers                      \
       "\"(u.held)); r; })"),                                                                      \
      BOTH("cast_float32_to", "float16" lanes,                                                     \
           "({ union { " carrier " held; float16" lanes " bits; } u;"                              \
           " __asm__(\"vcvtps2ph %2, %1, %0\" : \"=" registers "\"(u.held) : \"" registers         \
           "\"($0), \"i\"(0)); u.bits; })")

static const Builtin sse_builtins[] = {
    X86_DOT_INT16("int32x4", "16", "128"),
    X86_FLOATS("float32x4", "ps"),
    X86_FLOATS("float64x2", "pd"),
    X86_SCALAR("larger", ">", "maxss %2, %0", "0"),
    X86_SCALAR("smaller", "<", "minss %2, %0", "0"),
};

static const Builtin avx_builtins[] = {
    X86_DOT_INT16("int32x8", "32", "256"),
    X86_FLOATS("float32x8", "ps256"),
    X86_FLOATS("float64x4", "pd256"),
    X86_SCALAR("larger", ">", "vmaxss %2, %1, %0", "x"),
    X86_SCALAR("smaller", "<", "vminss %2, %1, %0", "x"),
    SCALAR_FMA,
    BOTH("fma", "float32x4", "__builtin_ia32_vfmaddps($0, $1, $2)"),
    BOTH("fma", "float32x8", "__builtin_ia32_vfmaddps256($0, $1, $2)"),
    BOTH("fma", "float64x2", "__builtin_ia32_vfmaddpd($0, $1, $2)"),
    BOTH("fma", "float64x4", "__builtin_ia32_vfmaddpd256($0, $1, $2)"),
    AVX_PARTIALS("float32x4", "ps"),
    AVX_PARTIALS("float32x8", "ps256"),
    BOTH("cast_float16_to", "float32",
         "({ float r; __asm__(\"vcvtph2ps %1, %0\" : \"=x\"(r) : \"x\"((int)$0)); r; })"),
    X86_HALVES("x4", "double", "x"),
    X86_HALVES("x8", "float16x8", "x"),
};

static const Builtin avx512_builtins[] = {
    X86_FLOATS_512("float32x16", "ps"),
    X86_FLOATS_512("float64x8", "pd"),
    X86_HALVES("x16", "float16x16", "v"),
    AVX512_PARTIALS("float32x4", "ps128"),
    AVX512_PARTIALS("float32x8", "ps256"),
    AVX512_PARTIALS("float32x16", "ps512"),
    EACH("dot_int16", "int32x16",
         X86_PAIRS("int32x16", "64",
                   "__builtin_ia32_pmaddwd512_mask((halves)$0, (halves)$1, $2, -1)"),
         X86_PAIRS("int32x16", "64", "__builtin_ia32_pmaddwd512((halves)$0, (halves)$1)")),
};

static const Builtin vnni_builtins[] = {
    VNNI_DOTS("int32x4", "_v4si", "128"),
    VNNI_DOTS("int32x8", "_v8si", "256"),
    VNNI_DOTS("int32x16", "_v16si", "512"),
};

// NEON's builtins differ between compilers and between their versions; its mnemonics do not.
#define NEON_UNARY(operation, mnemonic)                                                            \
  BOTH(operation, "float32x4",                                                                     \
       "({ float32x4 r; __asm__(\"" mnemonic " %0.4s, %1.4s\" : \"=w\"(r) : \"w\"($0)); r; })")
#define NEON_BINARY(operation, mnemonic)                                                           \
  BOTH(operation, "float32x4",                                                                     \
       "({ float32x4 r; __asm__(\"" mnemonic " %0.4s, %1.4s, %2.4s\""                              \
       " : \"=w\"(r) : \"w\"($0), \"w\"($1)); r; })")

static const Builtin neon_builtins[] = {
    SCALAR_FMA,
    EACH("fma", "float32x4", "__builtin_aarch64_fmav4sf($0, $1, $2)",
         "__builtin_neon_vfmaq_v($2, $0, $1, 41)"),
    NEON_BINARY("max", "fmax"),
    NEON_BINARY("min", "fmin"),
    NEON_UNARY("sqrt", "fsqrt"),
    NEON_UNARY("round", "frintn"),
    NEON_UNARY("floor", "frintm"),
    NEON_UNARY("ceil", "frintp"),
    BOTH("cast_float16_to", "float32x4",
         "({ float32x4 r; __asm__(\"fcvtl %0.4s, %1.4h\" : \"=w\"(r) : \"w\"($0)); r; })"),
    BOTH("cast_float32_to", "float16x4",
         "({ float16x4 r; __asm__(\"fcvtn %0.4h, %1.4s\" : \"=w\"(r) : \"w\"($0)); r; })"),
};

#define NEON_DOT(operation, mnemonic)                                                              \
  BOTH(operation, "int32x4",                                                                       \
       "({ int32x4 r = $2; __asm__(\"" mnemonic " %0.4s, %1.16b, %2.16b\""                         \
       " : \"+w\"(r) : \"w\"($0), \"w\"($1)); r; })")

static const Builtin dotprod_builtins[] = {
    NEON_DOT("dot_int8", "sdot"),
    NEON_DOT("dot_uint8", "udot"),
};

typedef struct Row {
  const char *name;
  const char *extends; // a row whose features, flags and builtins this one has too
  const char *architecture, *baseline_flag;
  int vector_bytes, vector_registers;
  bool has_fma;
  int level1_kilobytes, level2_kilobytes;
  const char *features[8], *flags[8];
  const Builtin *builtins;
  int builtin_count;
} Row;

#define BUILTINS(array) .builtins = (array), .builtin_count = COUNT_OF(array)

static const Row rows[] = {
    {.name = "x86-64-v2",
     .extends = "c",
     .architecture = "x86_64",
     .baseline_flag = "-march=x86-64",
     .vector_bytes = 16,
     .vector_registers = 16,
     .level1_kilobytes = 32,
     .level2_kilobytes = 256,
     .features = {"ssse3", "sse4.1", "sse4.2", "popcnt"},
     .flags = {"-msse4.2", "-mpopcnt", "-Wno-psabi"},
     BUILTINS(sse_builtins)},
    {.name = "x86-64-v3",
     .extends = "x86-64-v2",
     .vector_bytes = 32,
     .vector_registers = 16,
     .has_fma = true,
     .level1_kilobytes = 32,
     .level2_kilobytes = 256,
     .features = {"avx", "avx2", "fma", "f16c", "bmi", "bmi2"},
     .flags = {"-mavx2", "-mfma", "-mf16c", "-mbmi", "-mbmi2", "-mtune=skylake"},
     BUILTINS(avx_builtins)},
    {.name = "x86-64-v4",
     .extends = "x86-64-v3",
     .vector_bytes = 64,
     .vector_registers = 32,
     .has_fma = true,
     .level1_kilobytes = 32,
     .level2_kilobytes = 1024,
     .features = {"avx512f", "avx512vl", "avx512bw", "avx512dq"},
     .flags = {"-mavx512f", "-mavx512vl", "-mavx512bw", "-mavx512dq", "-mtune=skylake-avx512",
               "-mprefer-vector-width=512"},
     BUILTINS(avx512_builtins)},
    {.name = "x86-64-v4-vnni",
     .extends = "x86-64-v4",
     .features = {"avx512vnni"},
     .flags = {"-mavx512vnni"},
     BUILTINS(vnni_builtins)},
    {.name = "aarch64",
     .extends = "c",
     .architecture = "aarch64",
     .baseline_flag = "-march=armv8-a",
     .vector_bytes = 16,
     .vector_registers = 32,
     .has_fma = true,
     .level1_kilobytes = 32,
     .level2_kilobytes = 512,
     .features = {"neon"},
     // When GCC schedules before it allocates registers, it hoists loads until a tile spills.
     .flags = {"-fno-schedule-insns", "-Wno-psabi"},
     BUILTINS(neon_builtins)},
    {.name = "aarch64-dotprod",
     .extends = "aarch64",
     .features = {"dotprod"},
     .flags = {"-march=armv8.2-a+dotprod"},
     BUILTINS(dotprod_builtins)},
    // Only the IR fuses a multiply with an add; nobody reads errno; and one stretch of workspace
    // holds values of different types in turn.
    {.name = "c",
     .vector_registers = 16,
     .level1_kilobytes = 32,
     .level2_kilobytes = 256,
     .flags = {"-ffp-contract=off", "-fno-math-errno", "-fno-strict-aliasing"}},
};

static const Row *row_named(const char *name) {
  FOR_RANGE (i, COUNT_OF(rows))
    if (string_equal(rows[i].name, name)) return &rows[i];
  return NULL;
}

// A row's own flags and builtins come last, where they override those that it inherits.
static void add_lists(Context *c, Target *target, const Row *row) {
  if (row->extends) add_lists(c, target, row_named(row->extends));
  if (row->architecture) target->architecture = row->architecture;
  if (row->baseline_flag) PUSH(c, target->baseline_flags, row->baseline_flag);
  for (const char *const *word = row->features; *word; word++) PUSH(c, target->features, *word);
  for (const char *const *word = row->flags; *word; word++) PUSH(c, target->compiler_flags, *word);
  FOR_RANGE (i, row->builtin_count) PUSH(c, target->builtins, row->builtins[i]);
}

const Target *target_named(Context *c, const char *name) {
  const Row *row = row_named(name);
  if (!row) return NULL;
  // A row that only adds instructions has the machine of the one that it extends.
  const Row *machine = row->vector_registers ? row : row_named(row->extends);
  Target target = {.name = row->name,
                   .vector_bytes = machine->vector_bytes,
                   .vector_registers = machine->vector_registers,
                   .has_fma = machine->has_fma,
                   .max_num_threads = 256,
                   .has_atomics = machine->vector_bytes > 0,
                   .cache_line_bytes = 64,
                   .memory_bytes_per_cycle = 4,
                   .level1_bytes = machine->level1_kilobytes * 1024,
                   .level2_bytes = machine->level2_kilobytes * 1024,
                   .stack_bytes = 16 * 1024};
  add_lists(c, &target, row);
  return CLONE(c, &target);
}

StringList target_names(Context *c) {
  StringList names = {0};
  FOR_RANGE (i, COUNT_OF(rows)) PUSH(c, names, rows[i].name);
  return names;
}

const Builtin *target_builtin(const Target *target, const char *operation, const char *type) {
  for (int i = target->builtins.count; i-- > 0;) {
    const Builtin *builtin = &target->builtins.items[i];
    if (string_equal(builtin->operation, operation) && string_equal(builtin->type, type))
      return builtin;
  }
  return NULL;
}
