// The default rules for CPUs. They know four kinds of block and no operator, and they work only by
// taking steps, so that a trace says everything that they did.
#ifndef TENON_SCHEDULE_RULES_H
#define TENON_SCHEDULE_RULES_H

#include "schedule/primitives.h"

// The blocks that one rule schedules together. Most kernels are one stage.
typedef struct Stage {
  const Block *anchor; // a contraction or a window, of which `result` is the epilogue; or NULL
  BlockShape shape;    // the anchor's
  BlockList blocks;    // as they were defined; the last stores the stage's result
  Name result;
  int64_t width; // in a contraction's variant for one row: that of the general one's panels
} Stage;

typedef LIST(Stage) StageList;

// The stages of a kernel of plain nests, the last first. An anchor without an epilogue gets a copy.
StageList stages_with_epilogues(Schedule *s);

// Each rule schedules the loops of the stage's result that are inside `at`, or all of them for
// NULL, and brings the stage's other blocks there. It returns the outer loops that threads could
// share.
NameList rule_contraction(Schedule *s, const Stage *stage, Name at);
NameList rule_window(Schedule *s, const Stage *stage, Name at);
NameList rule_rows(Schedule *s, const Stage *stage, Name at); // maps and row reductions
// Schedules the stage by itself, whole.
void rule_alone(Schedule *s, const Stage *stage);
// Cuts the kernel into tasks, in each of which the stages follow one another.
void rule_stages(Schedule *s, StageList stages);
// Schedules what it can of a kernel that has other statements than plain nests.
void rule_opaque(Schedule *s);

// Less scalar work than this is done before a second thread could have started on it.
enum { WORTH_SHARING = 1 << 16 };
// A kernel of so many cycles, some two thirds of a millisecond, offers enough tasks for a large
// CPU.
enum { LONG_KERNEL = 1700000, ENOUGH_TASKS = 16 };

// The width of the panels that a contraction with so many rows would use.
int64_t contraction_width(Schedule *s, const Stage *stage, int64_t rows);
// Gives a layer whose rows are a lone symbol a variant for one row, over the same packed weights.
// Such a size is a batch, which is often 1, and a padded tile would do several times the work.
void contraction_specialize(Schedule *s, const Stage *stage);
// Splits the sum of a long contraction that has too few panels for the threads, and says if it did.
bool contraction_split_sum(Schedule *s, const Stage *stage);
// Orders and vectorizes one block's loops inside `at`, and returns loops that threads could share.
NameList rule_block(Schedule *s, Name block, Name at);
// Packs the constants that follow a block's variable, in the order in which they are read.
void pack_constants(Schedule *s, const Block *defined, const Expr *variable);

// A number that a rule could have taken otherwise, and its spelling in a step.
typedef struct Choice {
  int64_t value;
  const char *text;
} Choice;

// Takes `preferred`, unless the pass was given another of the candidates; see pass/choices.h.
Choice choose(Schedule *s, const char *name, IntegerList candidates, int64_t preferred);
#define CHOOSE(s, name, preferred, ...)                                                            \
  choose(s, name, LIST_OF((s)->c, IntegerList, __VA_ARGS__), preferred)
// A yes or no, recorded as a step of its own.
bool choose_whether(Schedule *s, const char *name, bool preferred);

// Gives the sizes that meet the condition a variant, which has the steps that `take` does.
void schedule_variant(Schedule *s, const Expr *condition,
                      void (*take)(Schedule *s, const void *data), const void *data);

// trials.c: the primitives are the judge of what is legal.

// Takes the steps that `take` does and says so; or none, if one of them is refused.
bool schedule_try(Schedule *s, void (*take)(Schedule *s, const void *data), const void *data);
bool steps_are_legal(Schedule *s, const char *steps); // takes none

// estimates.c: sizes and costs.

// The extent if it is a constant, and else 0.
int64_t known_extent(const Expr *extent);
const Expr *loop_extent(Schedule *s, Name loop);
// The lanes to use along an axis of this extent, in a block that handles these types.
int64_t lanes_for(Schedule *s, const Block *block, const Expr *extent);
// Roughly how many instructions a scalar machine would spend on one instance of the block.
int64_t block_cost(Context *c, const Block *block);
// The same, for all instances of the blocks inside a loop.
int64_t loop_cost(Schedule *s, Name loop);
const Expr *loop_cost_formula(Schedule *s, Name loop); // in terms of the sizes
// Roughly what the whole kernel takes on one core, with vectors; symbolic sizes count as 1.
double kernel_cycles(Schedule *s);
int64_t buffer_bytes(Context *c, const Buffer *buffer); // at typical sizes
bool is_constant(Schedule *s, const Buffer *buffer);

// tiles.c: steps that the rules share.

typedef struct Halves {
  Name outer, inner;
} Halves;

Halves split_loop(Schedule *s, Name loop, const char *factor, const char *tail);
Halves split_evenly(Schedule *s, Name loop, int64_t factor);
void reorder_loops(Schedule *s, NameList loops);
// The one loop that stands for all of `loops`, or NULL if there is none.
Name fuse_loops(Schedule *s, NameList loops, const char *wish);
// Shares these outermost loops between threads, if they have enough to do.
void share_loops(Schedule *s, NameList loops);
// Unrolls a register tile's loops, and vectorizes the last.
void mark_tile(Schedule *s, NameList loops);
NameList loop_names(Context *c, StmtList loops);
NameList names_joined(Context *c, NameList first, NameList second);
NameList loops_of(Schedule *s, Name block, Name at); // those inside `at`
NameList innermost_loops(Schedule *s, Name block, int count);
// The one loop inside `at` that a block's variable is bound to, or NULL.
Name loop_for(Schedule *s, Name block, Name at, const Expr *variable);

// The loops of the stage's result for the anchor's axes, outermost first as `lead` has them.
typedef struct TiledAxis {
  const Expr *variable; // the anchor's
  Name loop;
} TiledAxis;

typedef LIST(TiledAxis) TiledAxisList;
TiledAxisList tiled_axes(Schedule *s, const Stage *stage, Name at, const Expr *lead);
// The anchor's reduction loops, outermost first as `lead` has them, or as they are for NULL.
NameList summed_loops(Context *c, const Block *anchor, const Expr *lead);

// Computes the anchor in registers for each tile of the result inside `at`, with `sums` outside.
void compute_tile(Schedule *s, const Stage *stage, Name at, NameList sums);
// Marks the tiles of both blocks; `tile` has the loops of the result's.
void finish_tile(Schedule *s, const Stage *stage, Name at, NameList tile);
// Vectorizes the result's tile, when the sums come to it through memory.
void finish_stored_tile(Schedule *s, const Stage *stage, NameList tile);

#endif
