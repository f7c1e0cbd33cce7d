// What the headers of both languages are made from.
#pragma once
#include "shim.h"

template <class To, class From> inline To shim_cast(From from) {
  To to{};
  __builtin_memcpy(&to, &from, sizeof to < sizeof from ? sizeof to : sizeof from);
  return to;
}

// A kernel's argument, which becomes whatever its parameter is.
struct ShimArgument {
  ShimWord word;
  template <class T> operator T() const {
    static_assert(sizeof(T) == sizeof word, "the host passes every argument as 8 bytes");
    return shim_cast<T>(word);
  }
};

#define SHIM_VECTORS(name, T)                                                                      \
  struct alignas(2 * sizeof(T)) name##2 { T x, y; };                                               \
  struct alignas(4 * sizeof(T)) name##4 { T x, y, z, w; };                                         \
  inline name##2 make_##name##2(T x, T y) { return {x, y}; }                                       \
  inline name##4 make_##name##4(T x, T y, T z, T w) { return {x, y, z, w}; }

template <class T> T shim_shuffle_xor(int site, T value, unsigned mask) {
  unsigned lane = shim_thread_number() % SHIM_WARP;
  return shim_cast<T>(shim_shuffle(site, shim_cast<ShimWord>(value), lane ^ mask));
}

template <class T> bool isnan(T x) { return x != x; }
template <class T> bool isinf(T x) { return __builtin_isinf(x); }
template <class T> bool signbit(T x) { return __builtin_signbit(x); }
