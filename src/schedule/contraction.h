// What the parts of the contraction rule share; rule_contraction.c shows the loops that they make.
#ifndef TENON_SCHEDULE_CONTRACTION_H
#define TENON_SCHEDULE_CONTRACTION_H

#include "schedule/rules.h"

typedef struct Tile {
  int64_t rows, vectors;
} Tile;

typedef struct Contraction {
  Schedule *s;
  const Stage *stage;
  Name at;
  NameList batch, rows;
  Name column;
  const Expr *row_count, *column_count;
  int64_t lanes, depth; // the depth is the length of the sum
  bool constant;        // the panel operand, so that it is packed at compile time
  bool known_depth;
  Tile tile;
  int64_t panel_bytes;
} Contraction;

// contraction_sizes.c
Contraction contraction_describe(Schedule *s, const Stage *stage, Name at);
// The constants that the kernel's calls pass as the panel operand, if precedents matter.
ValueList contraction_weights(const Schedule *s, const Stage *stage);
// Whether the rows that fill no tile of this height had better have a tile of their own.
bool contraction_peels(int64_t rows, int64_t height);
bool contraction_wants_slices(const Contraction *p);
// Tiles in a block of rows, or 0 if all rows are one block.
int64_t contraction_block_length(const Contraction *p, bool sliced);

// contraction_panels.c; `step` is the loop of the sum in which to prefetch.

// Packs inside `at`, or for NULL all at once. Returns the packed operand as the anchor reads it.
const Expr *contraction_pack(const Contraction *p, Name at);
void contraction_prefetch_panels(const Contraction *p, const Expr *packed, Name step);
void contraction_prefetch_epilogue(const Contraction *p, Name step);

#endif
