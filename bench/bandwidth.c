// Prints the rate at which one core reads main memory, in GB/s: in one stream, then in four.
//
//   cc -O2 -march=native bandwidth.c -o bandwidth
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum { BYTES = 512 << 20, TRIALS = 5 }; // far more than any cache holds

typedef uint64_t Vector __attribute__((vector_size(32)));

static double now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return time.tv_sec + time.tv_nsec * 1e-9;
}

// Reads the four quarters of the data side by side, or else all of it from start to end.
static double trial_seconds(const Vector *data, int streams) {
  size_t quarter = BYTES / sizeof(Vector) / 4;
  size_t apart = streams == 4 ? quarter : 1, step = streams == 4 ? 1 : 4;
  Vector sum = {0};
  double start = now();
  for (size_t i = 0; i < quarter; i++, data += step)
    sum += (data[0] + data[apart]) + (data[2 * apart] + data[3 * apart]);
  volatile Vector kept = sum; // so that the C compiler cannot drop the loop
  (void)kept;
  return now() - start;
}

static double best_rate(const Vector *data, int streams) {
  double best = trial_seconds(data, streams);
  for (int trial = 1; trial < TRIALS; trial++) {
    double seconds = trial_seconds(data, streams);
    if (seconds < best) best = seconds;
  }
  return 1e-9 * BYTES / best;
}

int main(void) {
  Vector *data = aligned_alloc(4096, BYTES);
  if (!data) {
    perror("bandwidth");
    return 1;
  }
  memset(data, 1, BYTES);
  printf("%.1f\n", best_rate(data, 1));
  printf("%.1f\n", best_rate(data, 4));
  free(data);
}
