// Metal's library as plain C++, to run a text that has passed metal_rules.hpp.
#include "shim.h"
#include "values.hpp"

typedef unsigned char uchar;
typedef unsigned short ushort;
typedef unsigned uint;
typedef unsigned long ulong, size_t;

SHIM_VECTORS(char, char) SHIM_VECTORS(uchar, uchar) SHIM_VECTORS(short, short)
SHIM_VECTORS(ushort, ushort) SHIM_VECTORS(int, int) SHIM_VECTORS(uint, uint)
SHIM_VECTORS(long, long) SHIM_VECTORS(ulong, ulong) SHIM_VECTORS(float, float)
typedef ShimIndex uint3;

struct half {
  ushort bits;
  half() = default;
  half(float value) : bits(shim_narrow(value, 0)) {}
  operator float() const { return shim_widen(bits, 0); }
};

#define as_type shim_cast
#define threadgroup_barrier(flags) shim_barrier(__LINE__)
#define simd_shuffle_xor(value, mask) shim_shuffle_xor(__LINE__, value, mask)

namespace metal {

// Fibers never interrupt each other, so any update is atomic.
enum memory_order { memory_order_relaxed };
#define SHIM_ATOMICS(T)                                                                            \
  typedef T atomic_##T;                                                                            \
  inline T atomic_load_explicit(const T *at, memory_order) { return *(const volatile T *)at; }     \
  inline T atomic_exchange_explicit(T *at, T value, memory_order) {                                \
    return __atomic_exchange_n(at, value, __ATOMIC_RELAXED);                                       \
  }                                                                                                \
  inline T atomic_fetch_add_explicit(T *at, T value, memory_order) {                               \
    return __atomic_fetch_add(at, value, __ATOMIC_RELAXED);                                        \
  }                                                                                                \
  inline bool atomic_compare_exchange_weak_explicit(T *at, T *seen, T value, memory_order,         \
                                                    memory_order) {                                \
    return __atomic_compare_exchange_n(at, seen, value, true, __ATOMIC_RELAXED, __ATOMIC_RELAXED); \
  }
SHIM_ATOMICS(int)
SHIM_ATOMICS(uint)

inline uint popcount(uint x) { return __builtin_popcount(x); }
inline uint clz(uint x) { return x ? __builtin_clz(x) : 32; }

inline namespace precise {
#define SHIM_UNARY(name)                                                                           \
  inline float name(float x) { return __builtin_##name##f(x); }
#define SHIM_BINARY(name)                                                                          \
  inline float name(float x, float y) { return __builtin_##name##f(x, y); }
#include "math_names.h"
inline float fma(float x, float y, float z) { return __builtin_fmaf(x, y, z); }
} // namespace precise

} // namespace metal

inline ShimIndex shim_thread_position_in_threadgroup() { return shim_place.thread; }
inline ShimIndex shim_threadgroup_position_in_grid() { return shim_place.block; }

#define constant const
#define device
#define kernel
#define thread
#define threadgroup
