// The reduction of an online softmax. It sums terms with the weights exp(score - peak), where the
// peak is the greatest score so far; when that rises, the sums so far fade to match.
//
//   top = max(peak, score)
//   sum = sum * exp(peak - top) + exp(score - top) * term        for each sum
//   peak = top
//
// The peak starts at the lowest finite number, so a score of -inf has the weight 0 and makes no
// NaN.
#ifndef TENON_IR_ONLINE_H
#define TENON_IR_ONLINE_H

#include "ir/block.h"

typedef struct Online {
  const Expr *peak, *score;
  ExprList sums, terms; // a term of 1 adds up the weights themselves
} Online;

// The first peak, for float32 or float64.
const Expr *online_floor(Context *c, DType type);
// The block with such a reduction as its init and body.
Block block_with_online(Context *c, Block block, Online online);
// Whether the block is exactly that; if so, `online` gets its parts.
bool block_is_online(Context *c, const Block *block, Online *online);

#endif
