// Prints one core's float32 multiply-add peak, in GFLOP/s: the ceiling for every kernel.
//
//   cc -O2 -march=native -ffp-contract=fast fma_peak.c -o fma_peak
#include <stdio.h>
#include <time.h>

// Enough independent chains to hide the latency, and few enough to stay in registers.
#if defined(__AVX512F__)
enum { LANES = 16, CHAINS = 24 };
#elif defined(__AVX__)
enum { LANES = 8, CHAINS = 12 };
#elif defined(__aarch64__)
enum { LANES = 4, CHAINS = 24 };
#else
enum { LANES = 4, CHAINS = 12 };
#endif
enum { STEPS = 200000, TRIALS = 500 };

typedef float Vector __attribute__((vector_size(LANES * sizeof(float))));

static double now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return time.tv_sec + time.tv_nsec * 1e-9;
}

static double trial_seconds(void) {
  volatile float opaque = 0.5f; // so that the C compiler can neither fold nor merge the chains
  Vector factor = opaque + (Vector){0}, chains[CHAINS];
  double start = now();
#pragma GCC unroll 32
  for (int i = 0; i < CHAINS; i++) chains[i] = opaque + (Vector){0};
  for (int step = 0; step < STEPS; step++) {
#pragma GCC unroll 32
    for (int i = 0; i < CHAINS; i++) chains[i] = chains[i] * factor + factor;
  }
#pragma GCC unroll 32
  for (int i = 0; i < CHAINS; i++) factor += chains[i];
  for (int lane = 0; lane < LANES; lane++) opaque = factor[lane];
  return now() - start;
}

int main(void) {
  double best = trial_seconds();
  for (int trial = 1; trial < TRIALS; trial++) {
    double seconds = trial_seconds();
    if (seconds < best) best = seconds;
  }
  printf("%.1f\n", 2e-9 * LANES * CHAINS * STEPS / best);
}
