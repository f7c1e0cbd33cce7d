// The rows of the random operators, which random.tns defines, and of the key that they start from.
#include "ir/external.h"
#include "ops/definition.h"

// Two words for each of the four numbers that an element of float64 may need.
static void random_key(Definition *d) {
  call_yield_external(d, DTYPE_UINT32, LIST_OF(d->c, ExprList, expr_index(d->c, 8)));
}

#define SEED "seed: float=None"
#define SHAPED "*, shape: ints, dtype=1, " SEED
#define LIKE "x, *, dtype: int=None, " SEED
#define UNIFORM ", low=0.0, high=1.0"
#define NORMAL ", mean=0.0, scale=1.0"

// clang-format off
const Operator random_operators[] = {
  {"RandomUniform",     1,  SHAPED UNIFORM,                               .graph = "random_uniform"},
  {"RandomUniformLike", 1,  LIKE UNIFORM,                                 .graph = "random_uniform"},
  {"RandomNormal",      1,  SHAPED NORMAL,                                .graph = "random_normal"},
  {"RandomNormalLike",  1,  LIKE NORMAL,                                  .graph = "random_normal"},
  {"Bernoulli",         15, "x: real, *, dtype: int=None, " SEED,         .graph = "bernoulli"},
  {"Multinomial",       7,  "x: real, *, dtype=6, sample_size=1, " SEED,  .graph = "multinomial"},
  {"random_key",        1,  "*, " SEED,         .build = random_key, .external = DRAWING_FUNCTION},
  {0},
};
// clang-format on
