// A tensor core's tile: the 32 threads of a warp add the product of 16 by 16 and 16 by 8 halves to
// 16 by 8 sums in float32. Each thread holds four of the sums, so its share is this plain nest:
//
//   for sum in range(4):
//       for term in range(16):
//           row, column = lane // 4 + sum // 2 * 8, lane % 4 * 2 + sum % 2
//           y[sum] += float32(a[row, term]) * float32(b[term, column])
//
// That nest is the instruction's meaning until it is lowered, on every target.
#ifndef TENON_IR_MMA_H
#define TENON_IR_MMA_H

#include "ir/instruction.h"

enum { MMA_ROWS = 16, MMA_COLUMNS = 8, MMA_TERMS = 16, MMA_SUMS = 4, MMA_THREADS = 32 };

const Instruction *mma_named(const char *name); // NULL unless it is such an instruction

// The nest, in terms of its loops' variables and of the thread's number along x.
typedef struct MmaNest {
  const Instruction *op;
  const Facts *facts;
  const Expr *thread, *sum, *term;
  int64_t threads;
  const Stmt *store;
} MmaNest;

// How a warp loads an operand: by which instruction, and the ADDRESS that each thread gives it.
typedef struct Fragment {
  const Instruction *load;
  const Expr *address;
} Fragment;

typedef struct Mma {
  Fragment a, b;
  const Buffer *sums;
  const Expr *first; // the offset of the thread's first sum
} Mma;

// Says in words why the instruction cannot stand for the nest; or fills in `mma`, and gives NULL.
// It does not ask where the operands lie.
const char *mma_match(Context *c, const MmaNest *nest, Mma *mma);
// Whether all threads of a warp agree on an index or a condition.
bool is_same_in_warp(Context *c, const MmaNest *nest, const Expr *e);

#endif
