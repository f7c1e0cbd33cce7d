// For the passes that see a graph of blocks: reading a call's block, and making kernels of blocks.
#ifndef TENON_GRAPH_BLOCKS_H
#define TENON_GRAPH_BLOCKS_H

#include "ir/block.h"
#include "ir/builder.h"

// The block of a call whose kernel is one plain nest with one store and no trace; or NULL. `known`
// remembers the answer for each kernel.
const Block *call_block(Context *c, Map *known, const Binding *call);
// The same, or the block of an online softmax, which has several results.
const Block *call_fusable_block(Context *c, Map *known, const Binding *call);
// The argument or result that one of the kernel's parameters stands for.
const Value *call_value(const Binding *call, const Buffer *buffer);

// Whether a call's kernel is external or a transfer, or was written or scheduled by hand for the
// strides that it declares.
bool call_keeps_strides(Context *c, const Binding *call);
// The draft of a call, with its kernel's buffers given the strides of its arguments and of those
// results that have a type.
Binding call_with_strides(Builder *b, Binding draft);

// Adds a call that copies a value into memory of its own, with these strides.
const Value *add_copy(Builder *b, const Value *value, ExprList strides, Site site);
const Value *add_copy_on(Builder *b, Side side, const Value *value, ExprList strides, Site site);
// Likewise, to another type, with the axes in the same order. That of a constant is a constant.
const Value *add_conversion(Builder *b, const Value *value, DType element, Site site);

// The block with each access to a buffer of `from` moved to its partner in `to`, all at once.
Block block_with_buffers(Context *c, Block block, BufferList from, BufferList to);
// The block with each of its checks renumbered as `numbers[old]`.
Block block_with_checks(Context *c, Block block, IntegerList numbers);
// The block's predicate over its own variables, and a plain nest of a block with such a predicate.
const Expr *block_condition(Context *c, const Block *block);
const Stmt *block_nest_where(Context *c, Block block, const Expr *condition);

#endif
