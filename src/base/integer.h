// Integer helpers that C lacks.
#ifndef TENON_BASE_INTEGER_H
#define TENON_BASE_INTEGER_H

#include <stdint.h>

static inline int64_t integer_min(int64_t a, int64_t b) { return a < b ? a : b; }
static inline int64_t integer_max(int64_t a, int64_t b) { return a > b ? a : b; }

static inline int64_t integer_floor_div(int64_t a, int64_t b) {
  return a / b - (a % b != 0 && (a < 0) != (b < 0));
}
static inline int64_t integer_floor_mod(int64_t a, int64_t b) {
  return a % b + (a % b != 0 && (a < 0) != (b < 0) ? b : 0);
}
static inline int64_t integer_ceil_div(int64_t a, int64_t b) {
  return integer_floor_div(a, b) + (a % b != 0);
}
static inline int64_t integer_round_up(int64_t a, int64_t b) { return integer_ceil_div(a, b) * b; }

static inline int64_t integer_gcd(int64_t a, int64_t b) {
  while (b) {
    int64_t rest = a % b;
    a = b;
    b = rest;
  }
  return a < 0 ? -a : a;
}

#endif
