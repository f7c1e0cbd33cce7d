// What NVRTC declares without being asked, as far as our kernels use it.
#include "values.hpp"

#define __CUDACC__ 1
#define __global__
#define __device__
#define __forceinline__ inline
#define __noinline__
#define __launch_bounds__(...)
#define __align__(bytes) __attribute__((aligned(bytes)))
#define __builtin_assume(fact) ((fact) ? (void)0 : shim_fail("line %d assumes falsely", __LINE__))

#define threadIdx shim_place.thread
#define blockIdx shim_place.block
#define blockDim shim_place.block_size
#define gridDim shim_place.grid_size

SHIM_VECTORS(char, signed char)
SHIM_VECTORS(uchar, unsigned char)
SHIM_VECTORS(short, short)
SHIM_VECTORS(ushort, unsigned short)
SHIM_VECTORS(int, int)
SHIM_VECTORS(uint, unsigned)
SHIM_VECTORS(float, float)

// Threads. Fibers never interrupt each other, so any update is atomic.

#define __syncthreads() shim_barrier(__LINE__)
#define __shfl_xor_sync(members, value, mask)                                                      \
  ((members) == 0xffffffff ? shim_shuffle_xor(__LINE__, value, mask)                               \
                           : (shim_fail("line %d leaves out lanes of a warp", __LINE__), value))

inline void __threadfence() {}
template <class T> T __ldg(const T *address) { return *address; }

#define SHIM_ATOMIC(name, result)                                                                  \
  template <class T> T name(T *address, decltype(+*address) value) {                               \
    T old = *address;                                                                              \
    *address = (result);                                                                           \
    return old;                                                                                    \
  }
SHIM_ATOMIC(atomicAdd, old + value)
SHIM_ATOMIC(atomicMin, value < old ? value : old)
SHIM_ATOMIC(atomicMax, value > old ? value : old)
SHIM_ATOMIC(atomicExch, value)

template <class T>
T atomicCAS(T *address, decltype(+*address) expected, decltype(+*address) value) {
  return atomicExch(address, *address == expected ? value : *address);
}

inline unsigned long __cvta_generic_to_shared(const void *address) {
  unsigned long offset = (const unsigned char *)address - shim_place.shared;
  if (offset > shim_place.shared_bytes) shim_fail("an address does not lie in shared memory");
  return offset;
}

// Arithmetic

#define SHIM_CAST(name, To, From)                                                                  \
  inline To name(From value) { return shim_cast<To>(value); }
SHIM_CAST(__float_as_uint, unsigned, float)
SHIM_CAST(__float_as_int, int, float)
SHIM_CAST(__uint_as_float, float, unsigned)
SHIM_CAST(__int_as_float, float, int)
SHIM_CAST(__double_as_longlong, long long, double)
SHIM_CAST(__longlong_as_double, double, long long)

#define SHIM_UNARY(name)                                                                           \
  extern "C" float name##f(float);                                                                 \
  extern "C" double name(double);
#define SHIM_BINARY(name)                                                                          \
  extern "C" float name##f(float, float);                                                          \
  extern "C" double name(double, double);
#include "math_names.h"
SHIM_UNARY(erf)
SHIM_UNARY(erfc)
SHIM_UNARY(expm1)
SHIM_UNARY(log1p)
SHIM_UNARY(nearbyint)
extern "C" float fmaf(float, float, float);
extern "C" double fma(double, double, double);

template <class T> T min(T a, T b) { return b < a || a != a ? b : a; }
template <class T> T max(T a, T b) { return b > a || a != a ? b : a; }
inline int __popc(unsigned x) { return __builtin_popcount(x); }
inline int __popcll(unsigned long long x) { return __builtin_popcountll(x); }
inline int __clz(int x) { return x ? __builtin_clz(x) : 32; }
inline int __clzll(long long x) { return x ? __builtin_clzll(x) : 64; }

inline int __dp4a(int a, int b, int sum) {
  for (int i = 0; i < 32; i += 8) sum += (signed char)(a >> i) * (signed char)(b >> i);
  return sum;
}

inline unsigned __dp4a(unsigned a, unsigned b, unsigned sum) {
  for (int i = 0; i < 32; i += 8) sum += (a >> i & 255) * (b >> i & 255);
  return sum;
}
