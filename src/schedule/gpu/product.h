// What the parts of a GPU's rule for contractions share; contraction.c shows the loops they make.
#ifndef TENON_SCHEDULE_GPU_PRODUCT_H
#define TENON_SCHEDULE_GPU_PRODUCT_H

#include "schedule/gpu/rules.h"

// The rows or the columns of a product, and the operand that follows them.
typedef struct Factor {
  const Expr *operand; // as the anchor's definition loads it
  const Expr *count;
  bool is_packed;      // at compile time
  bool runs_along_sum; // in memory, and so in its tile; or else along this side
  bool is_staged;      // or else the threads read it where it lies
  Name loop;           // the anchor's, through one tile
} Factor;

typedef struct ProductTile {
  int64_t rows, columns, depth; // a block's tile, and the terms of the sum in one step
  int64_t down, across, parts;  // its threads: along the rows, the columns and the sum
  int64_t stages;               // the steps whose operands are in shared memory at once
} ProductTile;

typedef LIST(ProductTile) ProductTileList;

typedef struct ProductExtents {
  int64_t batch, rows, columns, depth;
} ProductExtents;

typedef struct Product {
  Schedule *s;
  const Stage *stage;
  Factor rows, columns;
  const Expr *batch, *depth; // how many products there are, and the length of each sum
  const char *instruction;   // of the tensor cores that multiply; or NULL
  ProductTile tile;
  int64_t most_threads, most_bytes; // that a block may use for this product

  Name at;          // the loop over the tiles
  Name step, terms; // the anchor's loops over the steps of the sum, and through one step
  Name sums;        // the block that multiplies: the anchor, or its parts
} Product;

static inline int64_t product_threads(ProductTile tile) {
  return tile.down * tile.across * tile.parts;
}

// product_sizes.c

// The terms of the sum that a thread reads at once, and the columns that it keeps side by side.
int64_t product_lanes(const Product *p);
// The best tile by a model of the device, with the rows, columns and depth of `fixed` that are not
// 0; all zeros if none fits.
ProductTile product_best_tile(const Product *p, ProductTile fixed);
// The one length that is `fixed`; or else `all`, up to the first that covers the size.
IntegerList product_lengths(Context *c, IntegerList all, int64_t fixed, int64_t size);
bool product_tile_fits(const Product *p, ProductTile tile);
// Packed weights that one thread reads for a few rows gain nothing from shared memory.
bool product_stages_panel(const Product *p, ProductTile tile);

// product_registers.c: the inner tile, by multiply-adds.

// Schedules the loops `rows.loop`, `columns.loop` and `terms` around the anchor.
void product_multiply_in_registers(Product *p);
// Gives each part of a step a sum of its own in shared memory, and returns the loop over the parts.
// `terms` becomes the loop over a part's slices, each `length` terms long, and `run` goes through
// one slice.
Name product_split_step(Product *p, int64_t length, Name *run);

// product_cores.c: the inner tile, on tensor cores.

const char *product_instruction(const Product *p); // the one that suits it, or NULL
// The tiles to choose from, and the time that one takes.
ProductTileList product_core_tiles(Context *c, ProductTile fixed, ProductExtents n);
double product_core_cycles(const Product *p, ProductTile t, ProductExtents n, int64_t shared_bytes);
void product_multiply_on_cores(Product *p); // as `product_multiply_in_registers`

// cooperation.c: work that a block's threads do together.

// Shares the block's loops inside `at`, which are in order, between the threads. Each takes a
// vector at a time, if the accesses allow. The rounds are unrolled if there are few enough.
void gpu_share_block(Schedule *s, Name block, Name at, int64_t threads, int64_t most_unrolled);
// Copies an operand, with its axes in the order of the block's loops, and returns the copy.
const Buffer *gpu_cache_operand(Schedule *s, Name block, Name operand, const char *scope, Name at);

// contraction.c

// Schedules a product whose result has a constant tile of rows and columns inside `at`, a loop that
// a whole block runs. A scalar operand that the kernel computes is read where it lies, but
// for tensor cores.
void gpu_contraction_inside(Schedule *s, const Stage *stage, Name at, int64_t threads,
                            int64_t shared_bytes);

#endif
