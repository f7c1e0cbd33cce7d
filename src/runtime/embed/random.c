// The one step of a random draw that is not in the IR: it takes the next place in the instance's
// series, and makes the key from which ops/random.tns works out the elements.
#include "runtime/embed/builtin.h"

// Steele, Lea and Flood's SplitMix64: the number at a position of the sequence that `seed` starts.
static uint64_t split_mix(uint64_t seed, uint64_t position) {
  uint64_t z = seed + (position + 1) * 0x9E3779B97F4A7C15u;
  z = (z ^ z >> 30) * 0xBF58476D1CE4E5B9u;
  z = (z ^ z >> 27) * 0x94D049BB133111EBu;
  return z ^ z >> 31;
}

static size_t next_place(TenonDraws *draws) {
#ifdef __ATOMIC_RELAXED
  return __atomic_fetch_add(&draws->count, 1, __ATOMIC_RELAXED);
#else
  return draws->count++;
#endif
}

// Fills a vector of uint32. A node's own seed, if it has one, stands for the instance's.
static int32_t key(TenonContext *context, const TenonArgument *arguments, int32_t count) {
  (void)count;
  const TenonTensorView *words = tenon_argument_view(arguments[0]);
  uint64_t seed = context->draws->seed;
  if (arguments[1].code == TENON_VALUE_FLOAT) memcpy(&seed, &arguments[1].as.real, sizeof seed);
  seed = split_mix(split_mix(seed, 0), next_place(context->draws));
  for (int64_t i = 0; i < words->shape[0]; i++)
    ((uint32_t *)words->data)[i] = (uint32_t)split_mix(seed, (uint64_t)i);
  return 0;
}

TENON_LIBRARY(random, {"key", key});
