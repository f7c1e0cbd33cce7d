// The default rules for CPUs. They know four kinds of block and no operator, and they work only by
// taking steps, so that a trace says everything that they did.
#ifndef TENON_SCHEDULE_RULES_H
#define TENON_SCHEDULE_RULES_H

#include "schedule/primitives.h"

// `anchor` is a contraction or a window, and `result` the one map that reads it.
void rule_contraction(Schedule *s, const Block *anchor, const Block *result, BlockShape shape);
void rule_window(Schedule *s, const Block *anchor, const Block *result, BlockShape shape);
// Maps and row reductions, of which the last stores the result.
void rule_rows(Schedule *s, BlockList blocks);

// A number that a rule could have taken otherwise, and its spelling in a step.
typedef struct Choice {
  int64_t value;
  const char *text;
} Choice;

Choice choose(Schedule *s, const char *name, IntegerList candidates, int64_t preferred);
#define CHOOSE(s, name, preferred, ...)                                                            \
  choose(s, name, LIST_OF((s)->c, IntegerList, __VA_ARGS__), preferred)
// A yes or no, recorded as a step of its own.
bool choose_whether(Schedule *s, const char *name, bool preferred);

// tiles.c: steps that the rules share.

typedef struct Halves {
  Name outer, inner;
} Halves;

Halves split_loop(Schedule *s, Name loop, const char *factor, const char *tail);
void reorder_loops(Schedule *s, NameList loops);
// The one loop that stands for all of `loops`, or NULL if there is none.
Name fuse_loops(Schedule *s, NameList loops, const char *wish);
// Shares these outermost loops between threads, if the kernel has enough to do.
void share_loops(Schedule *s, NameList loops, int64_t work);
// Unrolls a register tile's loops, and vectorizes the last.
void mark_tile(Schedule *s, NameList loops);
NameList loop_names(Context *c, StmtList loops);
NameList innermost_loops(Schedule *s, Name block, int count);

// The lanes to use along an axis of this extent, in a block that handles these types.
int64_t lanes_for(Schedule *s, const Block *block, const Expr *extent);
// The extent if it is a constant, and else 0.
int64_t known_extent(const Expr *extent);
// Roughly how many instructions a scalar machine would spend on one instance of the block.
int64_t block_cost(Context *c, const Block *block);
// The same, for all instances of all blocks.
int64_t kernel_cost(Schedule *s);

// The loops of `result` for the anchor's axes, outermost first as `lead` has them in memory.
typedef struct TiledAxis {
  const Axis *axis; // the anchor's
  Name loop;
} TiledAxis;

typedef LIST(TiledAxis) TiledAxisList;
TiledAxisList tiled_axes(Schedule *s, const Block *anchor, const Block *result, const Expr *lead);

// Computes the anchor for each tile of `result` inside `at`, in registers: its reduction loops go
// outside the tile's, in the order of `lead`, if there is one. Returns those loops.
NameList compute_tile(Schedule *s, const Block *anchor, Name at, const Expr *lead);
// Marks both blocks' tiles. `tile` has the loops of `result`, and vectors run along `inner`.
void finish_tile(Schedule *s, const Block *anchor, const Block *result, Name at, NameList tile,
                 Name inner);

#endif
