// What each GPU language has a word or an instruction for. A spelling that has a `return` is a
// whole function body. Besides the IR's operations there are:
//
//   bitcast        from the unsigned integer of a float's width, and back
//   cast_T_to      between float32 and a half, which is held as its bits
//   shuffle_xor    the $0 of the thread whose lane is this one's ^ $1
//   atomic_add     of $1 at the address $0 in the space $2; gives the old value
//   compare_swap   stores $4 at $0 if that holds $1, and says so; leaves what it found in $3
#include "target/table.h"

// clang-format off
static const Builtin opencl[] = {
  {"fma", "float32", "fma($0, $1, $2)", NULL},
  {"fma", "float64", "fma($0, $1, $2)", NULL},
  {"popcount", "uint32", "popcount($0)", NULL},
  {"bitcast", "float32", "as_float($0)", NULL},
  {"bitcast", "float64", "as_double($0)", NULL},
  {"bitcast", "uint32", "as_uint($0)", NULL},
  {"bitcast", "uint64", "as_ulong($0)", NULL},
  // These two need no extension, unlike any value of type `half`.
  {"cast_float16_to", "float32", "vload_half(0, (const half *)&$0)", NULL},
  {"cast_float32_to", "float16",
   "ushort bits;\nvstore_half_rte($0, 0, (half *)&bits);\nreturn bits;", NULL},
  {"atomic_add", "int32", "atomic_add($0, $1)", NULL},
  {"atomic_add", "uint32", "atomic_add($0, $1)", NULL},
  {"atomic_add", "int64", "atom_add($0, $1)", NULL},
  {"atomic_add", "uint64", "atom_add($0, $1)", NULL},
  {"compare_swap", "uint32", "($3 = atomic_cmpxchg($0, $1, $4)) == $1", NULL},
  {"compare_swap", "uint64", "($3 = atom_cmpxchg($0, $1, $4)) == $1", NULL},
};

static const Builtin cuda[] = {
  {"fma", "float32", "fmaf($0, $1, $2)", NULL},
  {"fma", "float64", "fma($0, $1, $2)", NULL},
  {"popcount", "uint32", "__popc($0)", NULL},
  {"dot_int8", "int32", "__dp4a($0, $1, $2)", NULL},
  {"dot_uint8", "int32", "(int)__dp4a((unsigned)$0, (unsigned)$1, (unsigned)$2)", NULL},
  {"bitcast", "float32", "__uint_as_float($0)", NULL},
  {"bitcast", "float64", "__longlong_as_double((long long)$0)", NULL},
  {"bitcast", "uint32", "__float_as_uint($0)", NULL},
  {"bitcast", "uint64", "(unsigned long long)__double_as_longlong($0)", NULL},
  {"cast_float16_to", "float32",
   "float wide;\nasm(\"cvt.f32.f16 %0, %1;\" : \"=f\"(wide) : \"h\"($0));\nreturn wide;", NULL},
  {"cast_float32_to", "float16",
   "unsigned short bits;\nasm(\"cvt.rn.f16.f32 %0, %1;\" : \"=h\"(bits) : \"f\"($0));\n"
   "return bits;", NULL},
  {"shuffle_xor", "int32", "__shfl_xor_sync(0xffffffffu, $0, $1)", NULL},
  {"shuffle_xor", "uint32", "__shfl_xor_sync(0xffffffffu, $0, $1)", NULL},
  {"shuffle_xor", "float32", "__shfl_xor_sync(0xffffffffu, $0, $1)", NULL},
  {"atomic_add", "int32", "atomicAdd($0, $1)", NULL},
  {"atomic_add", "uint32", "atomicAdd($0, $1)", NULL},
  {"atomic_add", "int64",
   "(long long)atomicAdd((unsigned long long *)$0, (unsigned long long)$1)", NULL},
  {"atomic_add", "uint64", "atomicAdd($0, $1)", NULL},
  {"atomic_add", "float32", "atomicAdd($0, $1)", NULL},
  {"atomic_add", "float64", "atomicAdd($0, $1)", NULL},
  {"compare_swap", "uint32", "($3 = atomicCAS($0, $1, $4)) == $1", NULL},
  // The last came with sm_80.
  {"cast_float32_to", "bfloat16",
   "unsigned short bits;\nasm(\"cvt.rn.bf16.f32 %0, %1;\" : \"=h\"(bits) : \"f\"($0));\n"
   "return bits;", NULL},
};

static const Builtin metal[] = {
  {"fma", "float32", "fma($0, $1, $2)", NULL},
  {"popcount", "uint32", "popcount($0)", NULL},
  {"bitcast", "float32", "as_type<float>($0)", NULL},
  {"bitcast", "uint32", "as_type<uint>($0)", NULL},
  {"cast_float16_to", "float32", "(float)as_type<half>($0)", NULL},
  {"cast_float32_to", "float16", "as_type<ushort>((half)$0)", NULL},
  // Metal has neither of these. Each divides out the error of rounding the argument of the other.
  {"expm1", "float32",
   "const float power = precise::exp($0);\nif (power == 1) return $0;\n"
   "if (!(fabs($0) < 1)) return power - 1;\n"
   "return (power - 1) * ($0 / precise::log(power));", NULL},
  {"log1p", "float32",
   "const float sum = 1 + $0;\nif (sum == 1) return $0;\n"
   "if (!(fabs($0) < 1)) return precise::log(sum);\n"
   "return precise::log(sum) * ($0 / (sum - 1));", NULL},
  {"shuffle_xor", "int32", "simd_shuffle_xor($0, $1)", NULL},
  {"shuffle_xor", "uint32", "simd_shuffle_xor($0, $1)", NULL},
  {"shuffle_xor", "float32", "simd_shuffle_xor($0, $1)", NULL},
  {"atomic_add", "int32",
   "atomic_fetch_add_explicit(($2atomic_int *)$0, $1, memory_order_relaxed)", NULL},
  {"atomic_add", "uint32",
   "atomic_fetch_add_explicit(($2atomic_uint *)$0, $1, memory_order_relaxed)", NULL},
  {"compare_swap", "uint32",
   "atomic_compare_exchange_weak_explicit(($2atomic_uint *)$0, &$3, $4, memory_order_relaxed, "
   "memory_order_relaxed)", NULL},
};
// clang-format on

BuiltinList gpu_builtins(Context *c, const Gpu *gpu) {
  const Builtin *const rows[] = {opencl, cuda, metal};
  bool is_before_sm_80 = gpu->architecture && gpu->architecture[3] == '7';
  const int counts[] = {COUNT_OF(opencl), COUNT_OF(cuda) - is_before_sm_80, COUNT_OF(metal)};
  BuiltinList builtins = {0};
  FOR_RANGE (i, counts[gpu->language]) PUSH(c, builtins, rows[gpu->language][i]);
  return builtins;
}
