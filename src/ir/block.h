// What can be read off a block that has not been scheduled yet: how it indexes its operands, and
// which of the four kinds it is. Layout choice, fusion and the schedule rules know no more than
// this.
#ifndef TENON_IR_BLOCK_H
#define TENON_IR_BLOCK_H

#include "ir/kernel.h"

// The block inside serial loops that are one for each of its axes; NULL for any other statement.
const Block *block_of_loops(Context *c, const Stmt *nest);
// The block of a plain nest: such loops, around a block that stores whole buffers, each axis of a
// buffer at its own spatial variable. NULL for any other statement.
const Block *block_of_nest(Context *c, const Stmt *nest);
// The blocks of a kernel that has nothing but allocations and plain nests, and writes each buffer
// in one block, before any other reads it. The list is empty for any other kernel.
typedef LIST(const Block *) BlockList;
BlockList kernel_plain_blocks(Context *c, const Kernel *kernel);

// Whether any loop is marked as parallel, vectorized and so on.
bool stmts_have_marks(Context *c, StmtList list);
// The same, but for `parallel`, which promises independence and leaves the rest to the rules.
bool stmts_are_scheduled(Context *c, StmtList list);

ExprList block_variables(Context *c, const Block *block);
ExprList block_bindings(Context *c, const Block *block);
const Axis *block_axis(const Block *block, const Expr *variable); // or NULL
// What holds inside the block, given what holds outside of its nest.
const Facts *block_facts(Context *c, const Facts *facts, const Block *block);
bool block_reduces(const Block *block);
const Expr *block_target(const Block *block); // of its last store
// The distinct loads of buffers that it does not write, with lets substituted.
ExprList block_operands(Context *c, const Block *block);
// What it stores, with lets substituted; NULL if it reduces or has several stores.
const Expr *block_value(Context *c, const Block *block);
// Whether it only casts each element of its operand to a wider type, in the same layout.
bool block_widens(Context *c, const Block *block);
// For `y = y + term`, also with *, min or max: that kind, and the term. Else NULL.
const Expr *block_term(Context *c, const Block *block, ExprKind *combiner);

// Whether the load reads the element that the block stores, of a buffer of the same shape.
bool access_is_aligned(const Block *block, const Expr *load);
// Whether a conditional expression in the block decides if the load happens.
bool access_is_guarded(Context *c, const Block *block, const Expr *load);
// About how far apart neighbours along `variable` are, in elements; 0 if they are the same element.
int64_t access_stride(Context *c, const Expr *load, const Expr *variable);
bool access_is_contiguous(Context *c, const Expr *load, const Expr *variable);
// The axes of the block's result, outermost first, as `load` has them; as they are, for NULL.
IntegerList access_order(Context *c, const Block *block, const Expr *load);
// Whether some index mixes a spatial variable with a summed one, as a convolution's does.
bool index_slides(Context *c, const Block *block, const Expr *index);
bool block_slides(Context *c, const Block *block);
// The operand that follows the most axes of the block; NULL if it has none.
const Expr *block_main_operand(Context *c, const Kernel *kernel, const Block *block);

// A transform is a map with a formula for each position along some short axes, or along each run of
// an axis: `f if i == 0 else g`, or `f if i % 2 == 0 else g`. Unrolled, it has no tests.
typedef struct Switch {
  const Expr *variable;
  int64_t period;
} Switch;

typedef LIST(Switch) SwitchList;
SwitchList block_switches(Context *c, const Block *block); // none for any other block

typedef enum BlockKind {
  BLOCK_MAP,
  BLOCK_ROW,         // a reduction along the axis that is innermost in memory
  BLOCK_WINDOW,      // any other reduction: its vectors run across results
  BLOCK_CONTRACTION, // a sum of products in which `panel` has an axis that `scalar` lacks
} BlockKind;

typedef struct BlockShape {
  BlockKind kind;
  const Expr *inner; // the variable that vectors run along: a contraction's column; or NULL
  const Expr *scalar, *panel; // a contraction's operands, as loads
} BlockShape;

BlockShape block_shape(Context *c, const Kernel *kernel, const Block *block);

#endif
