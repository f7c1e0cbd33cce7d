// Metal's library as declarations, to check a text without running it. This is C++ for OpenCL, in
// which Clang enforces much the same rules as Apple's compiler: there is no double, and a pointer
// cannot change its address space even by a cast. Only what Metal has is declared.
#pragma OPENCL EXTENSION cl_khr_fp16 : enable

#define device __global
#define threadgroup __local
#define thread __private
// Metal does not reserve these.
#define generic generic_
#define global global_
#define local local_
#define pipe pipe_

typedef unsigned char uchar;
typedef unsigned short ushort;
typedef unsigned uint;
typedef unsigned long ulong, size_t;

#define SHIM_VECTOR(T, lanes) typedef T T##lanes __attribute__((ext_vector_type(lanes)));
#define SHIM_VECTORS(T) SHIM_VECTOR(T, 2) SHIM_VECTOR(T, 3) SHIM_VECTOR(T, 4)
SHIM_VECTORS(char) SHIM_VECTORS(uchar) SHIM_VECTORS(short) SHIM_VECTORS(ushort) SHIM_VECTORS(int)
SHIM_VECTORS(uint) SHIM_VECTORS(long) SHIM_VECTORS(ulong) SHIM_VECTORS(half) SHIM_VECTORS(float)

template <class To, class From> To as_type(From) {
  static_assert(sizeof(To) == sizeof(From), "as_type cannot change a value's size");
  return To();
}

namespace metal {

enum class mem_flags { mem_none, mem_device, mem_threadgroup };
mem_flags operator|(mem_flags, mem_flags);
void threadgroup_barrier(mem_flags);

enum memory_order { memory_order_relaxed };
#define SHIM_ATOMICS(T, space)                                                                     \
  T atomic_load_explicit(const space atomic_##T *, memory_order);                                  \
  T atomic_exchange_explicit(space atomic_##T *, T, memory_order);                                 \
  T atomic_fetch_add_explicit(space atomic_##T *, T, memory_order);                                \
  bool atomic_compare_exchange_weak_explicit(space atomic_##T *, thread T *, T, memory_order,      \
                                             memory_order);
#define SHIM_INTEGER(T)                                                                            \
  SHIM_ATOMICS(T, device)                                                                          \
  SHIM_ATOMICS(T, threadgroup)                                                                     \
  T simd_shuffle_xor(T, ushort);                                                                   \
  T popcount(T);                                                                                   \
  T clz(T);
SHIM_INTEGER(int)
SHIM_INTEGER(uint)
float simd_shuffle_xor(float, ushort);

// The twins for half make a call with an integer ambiguous, as it is in Metal.
#define SHIM_UNARY(name)                                                                           \
  float name(float);                                                                               \
  half name(half);                                                                                 \
  namespace precise { float name(float); }
#define SHIM_BINARY(name)                                                                          \
  float name(float, float);                                                                        \
  half name(half, half);                                                                           \
  namespace precise { float name(float, float); }
#include "math_names.h"
float fma(float, float, float);
half fma(half, half, half);
bool isnan(float), isinf(float), signbit(float);

} // namespace metal
