// The dot-product instructions. Each takes two int32 words that hold a group of narrow integers,
// and adds the group's products to a third, in each lane. The sums are exact until they wrap.
#ifndef TENON_IR_DOT_H
#define TENON_IR_DOT_H

#include "ir/stmt.h"

typedef struct Dot {
  ExprKind kind;
  DType left, right; // of the elements in the two words
} Dot;

const Dot *dot_of_kind(ExprKind kind); // or NULL
const Dot *dot_named(const char *name);
StringList dot_names(Context *c);

// How many elements a word holds.
static inline int dot_group(const Dot *dot) { return 32 / dtype_bits(dot->left); }

// Whether a store is `y = y + int32(a) * int32(b)` for loads of the instruction's types, in either
// order. If so, `loads` gets its left and its right operand.
bool dot_matches(const Dot *dot, const Stmt *store, const Expr *loads[2]);

#endif
