// Sums products a line at a time, along the loop that is kindest to the cache.
#include "ir/products.h"

#include <stdlib.h>
#include <string.h>

#include "base/integer.h"
#include "base/list.h"

enum { RUN = 8, CACHE_LINE = 16, WAIT_FOR_SUM = 4 };

static float element(const char *first, int64_t i) {
  float value;
  memcpy(&value, first + i * (int64_t)sizeof value, sizeof value);
  return value;
}

static void add_line(const Strand *y, const Strand *a, const Strand *b, int loop, int64_t extent) {
  int64_t i = 0, to = y->strides[loop], left = a->strides[loop], right = b->strides[loop];
  char *sums = y->first;
  const char *as = a->first, *bs = b->first;
  for (; to == 1 && left == 0 && right == 1 && i + RUN <= extent; i += RUN) {
    float run[RUN]; // the C compiler makes vectors of this
    FOR_RANGE (j, RUN) run[j] = element(sums, i + j) + element(as, 0) * element(bs, i + j);
    memcpy(sums + i * (int64_t)sizeof *run, run, sizeof run);
  }
  for (; i < extent; i++) {
    float sum = element(sums, i * to) + element(as, i * left) * element(bs, i * right);
    memcpy(sums + i * to * (int64_t)sizeof sum, &sum, sizeof sum);
  }
}

// Of the summing loops only the last may run innermost.
static int choose_line(Strand *const strands[3], const int64_t *extents, int loops) {
  int best = loops - 1;
  int64_t least = INT64_MAX;
  FOR_RANGE (i, loops) {
    bool sums = !strands[0]->strides[i];
    if (extents[i] < RUN || (sums && i < loops - 1)) continue;
    int64_t cost = sums ? WAIT_FOR_SUM : 0;
    FOR_RANGE (k, 3) cost += integer_min(llabs(strands[k]->strides[i]), CACHE_LINE);
    if (cost <= least) best = i, least = cost;
  }
  return best;
}

void products_add(Strand y, Strand a, Strand b, const int64_t *extents, int loops) {
  Strand *const strands[] = {&y, &a, &b};
  int line = choose_line(strands, extents, loops), loop;
  bool swapped = !b.strides[line];
  int64_t at[MAX_COPY_AXES] = {0};
  do {
    add_line(&y, swapped ? &b : &a, swapped ? &a : &b, line, extents[line]);
    for (loop = loops - 1; loop >= 0; loop--) {
      if (loop == line) continue;
      int64_t step = at[loop] + 1 < extents[loop] ? 1 : -at[loop];
      at[loop] += step;
      FOR_RANGE (k, 3)
        strands[k]->first += step * strands[k]->strides[loop] * (int64_t)sizeof(float);
      if (step > 0) break;
    }
  } while (loop >= 0);
}
