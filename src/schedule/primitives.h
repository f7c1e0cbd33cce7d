// The primitives, and what they share. schedule/steps.c gives each its spelling.
#ifndef TENON_SCHEDULE_PRIMITIVES_H
#define TENON_SCHEDULE_PRIMITIVES_H

#include "schedule/schedule.h"

// What becomes of the last tile when a split's factor does not divide the extent.
typedef enum Tail {
  TAIL_GUARD, // every element is tested
  TAIL_PEEL,  // whole tiles get a copy without the test
  TAIL_PAD,   // it is computed whole, into spare room, and only its stores are tested
  TAIL_SHIFT, // it moves inward, and overlaps the one before
} Tail;

// A loop given as NULL means the top of the kernel.
void primitive_split(Schedule *s, Name name, int64_t factor, Tail tail);
void primitive_split_into(Schedule *s, Name name, const Expr *parts, Tail tail);
void primitive_tile(Schedule *s, NameList names, IntegerList factors, Tail tail);
void primitive_fuse(Schedule *s, NameList names, Name fused);
void primitive_reorder(Schedule *s, NameList names);
void primitive_mark(Schedule *s, Name name, LoopKind kind);
void primitive_bind(Schedule *s, Name name, Name thread);
void primitive_compute_inline(Schedule *s, Name name);
void primitive_compute_at(Schedule *s, Name name, Name loop, Scope scope, bool box);
// A NULL `scope` keeps that of the buffer between the two blocks.
void primitive_reverse_compute_at(Schedule *s, Name name, Name loop, const Scope *scope);
void primitive_rolling_buffer(Schedule *s, Name name);
void primitive_cache_write(Schedule *s, Name name, Name loop, Scope scope);
void primitive_cache_read(Schedule *s, Name name, Name buffer, Name loop, Scope scope);
// A NULL `scope` is local for the lanes of a vector, and else global.
void primitive_cache_read_for_all(Schedule *s, NameList names, Name buffer, Name loop, Scope scope);
void primitive_rfactor(Schedule *s, Name name, NameList names, const Scope *scope);
void primitive_decompose_reduction(Schedule *s, Name name, Name loop);
// Element `variables` of the buffer moves to `indices`, and `filler` goes wherever none does.
void primitive_transform_layout(Schedule *s, Name name, ExprList variables, ExprList indices,
                                const Syntax *filler);
void primitive_storage_align(Schedule *s, Name name, int64_t axis, int64_t factor, int64_t offset);
// `filler` is a number, read at the type of each buffer that is padded; NULL is 0.
void primitive_pad_operand(Schedule *s, Name name, Name buffer, const Syntax *filler);
void primitive_pad_loops(Schedule *s, Name name, NameList loops, IntegerList multiples,
                         const Syntax *filler);
void primitive_drop_tails(Schedule *s, Name name);
void primitive_split_sum(Schedule *s, Name name, Name loop, int64_t count);
// With `narrow`, the weights are rounded to the half type of the terms that they multiply.
void primitive_split_online(Schedule *s, Name name, Name loop, int64_t length, bool narrow);
void primitive_prefetch_tile(Schedule *s, Name name, Name buffer, Name at);
void primitive_prefetch(Schedule *s, Name name, Name buffer, Name ahead, Name at);
void primitive_pipeline(Schedule *s, Name name, int64_t stages);
void primitive_tensorize(Schedule *s, Name name, const char *instruction);
// The schedule of the sizes that meet the condition; NULL if none does.
Schedule *primitive_specialize(Schedule *s, const Expr *condition);
void join_variants(Schedule *s);

// tree.c: finding and replacing.

_Noreturn void refuse(Schedule *s, const char *pattern, ...) PRINTF_LIKE(2, 3);
// Points at the name in the step, and suggests the nearest of those that exist.
_Noreturn void refuse_unknown(Schedule *s, const char *what, Name name, StringList known);
const Stmt *loop_named(Schedule *s, Name loop); // or NULL
static inline Name name_of_loop(const Stmt *loop) { return loop->loop.variable->name; }
// A loop, as a nest without a block: `loops` are those around it, and `facts` hold outside it.
Nest find_loop(Schedule *s, Name loop);
typedef LIST(Nest) NestList;
// Every block below a statement, or in the whole kernel for NULL.
NestList nests_below(Schedule *s, const Stmt *stmt);
// The nest's loops that are inside `loop`, which must be one of them.
StmtList loops_inside(Schedule *s, const Nest *nest, Name loop);
// The outermost statement around the block that holds nothing else, and whose loops bind its axes.
const Stmt *own_root(Context *c, const Nest *nest);
// The statement directly below the place that `inner` starts at.
const Stmt *top_of(const Nest *nest, StmtList inner);
StmtList statements_after(Schedule *s, const Stmt *stmt); // in its own list
const Buffer *find_buffer(Schedule *s, Name name);
const Stmt *find_allocation(Schedule *s, const Buffer *buffer); // NULL for a parameter
void replace_stmt(Schedule *s, const Stmt *old, StmtList replacement);
// Puts statements at the start of a loop's body.
void prepend_to(Schedule *s, Name loop, StmtList statements);
const Stmt *wrap_in_loops(Context *c, StmtList loops, const Stmt *inner);
ExprList loop_variables(Context *c, StmtList loops);
ExprList loop_extents(Context *c, StmtList loops);
const Expr *fresh_variable(Schedule *s, const char *pattern, ...) PRINTF_LIKE(2, 3);
// The extent as a count: 0 where it is negative.
const Expr *as_count(Schedule *s, const Facts *facts, const Expr *extent);

// copies.c: new blocks that fill or copy a buffer.

// A block without a body, whose axis d runs through `shape` along a loop `name.id`.
Block block_over(Schedule *s, Name name, ExprList shape);
// The block inside a loop for each of its axes, which are bound to variables. The last loop may be
// vectorized when the trace ends.
const Stmt *own_nest(Schedule *s, Block block);
// The terms that keep a load within its buffer, and that are not known to hold.
ExprList range_tests(Context *c, const Facts *facts, const Expr *load);
// The element, or `filler` where its indices are out of range.
const Expr *read_or(Context *c, const Facts *facts, const Expr *load, const Expr *filler);
const Expr *read_filler(Context *c, const Syntax *number, DType type);

// drop_tails.c

// Whether `e`, which is in terms of loops, is 0 for the reader; the maps that it loads are
// followed.
bool is_zero_where(Schedule *s, const Facts *facts, const Block *reader, const Expr *e);

// lanes.c

// The same test without `lane`, if all of `lanes` agree on it; or NULL.
const Expr *test_for_all_lanes(Context *c, const Facts *facts, const Expr *test, const Expr *lane,
                               const Expr *lanes);
// Spells in that way the tests of the blocks in a vectorized loop.
void test_vectors_once(Schedule *s, const Stmt *loop);

// inverse.c

// What `variables` are, given that `indices` of them equal `positions`; or an empty list, unless
// that is proved for every value below `extents`.
ExprList invert_indices(Context *c, const Facts *facts, ExprList variables, ExprList extents,
                        ExprList indices, ExprList positions);

enum { MOST_TRIED_ELEMENTS = 1 << 16 };
// Whether `indices` are distinct and not negative for all values below `extents`, which must be
// small constants; if so, `shape` becomes the least that holds them.
bool try_every_element(Context *c, ExprList variables, ExprList extents, ExprList indices,
                       ExprList *shape);

// distribute.c

// Gives what the loop holds before and after `kept` copies of the loop, to run before and after it.
void distribute_loop(Schedule *s, Name name, const Stmt *kept);
// Moves a test of indices that stands directly around `inner` into it, and says if there was one.
bool sink_test(Schedule *s, const Stmt *outer, const Stmt *inner);

// accesses.c: who touches what.

// `e` in terms of loops, without lets or block variables.
const Expr *in_loop_terms(Context *c, const Nest *nest, const Expr *e);
ExprList nest_reads(Context *c, const Nest *nest, const Buffer *buffer);
bool nest_writes(Context *c, const Nest *nest, const Buffer *buffer);
// For each block, the variable that follows the last block's `variable`: the part of its result
// that one value of that needs lies along it. NULL where all of the result may be needed.
ExprList follow_axis(Context *c, BlockList blocks, const Expr *variable);
// The loads by which the block reads a buffer, or else a copy of it; there must be some.
ExprList operand_reads(Schedule *s, const Nest *nest, Name buffer);
// The one load by which the block reads a buffer.
const Expr *only_read(Schedule *s, const Nest *nest, Name buffer);
// Whether the block's result depends on what its target held before.
bool starts_from_target(Context *c, const Block *block);
// Whether each axis of the buffer is indexed by a variable of its own, with that extent.
bool visits_whole(Context *c, const Block *block, const Expr *access);
BufferList buffers_read(Context *c, StmtList list);
BufferList buffers_written(Context *c, StmtList list);

// dependence.c: what may therefore move.

bool is_shifted_loop(Context *c, const Block *block, const Expr *variable);
// Whether the promises of its blocks show that only their reductions pass anything from one
// iteration of the loop to another.
bool is_independent(Schedule *s, const Stmt *loop);
// Why the iterations must keep their order, in words; or NULL.
const char *carried_dependence(Schedule *s, const Facts *facts, const Stmt *loop);
// Refuses a loop that a `break` leaves, or that changes its own extent.
void require_counted(Schedule *s, const Stmt *loop, const char *action);
// Refuses unless the block's updates may happen in any order.
void require_commutative(Schedule *s, const Block *block);
// Refuses unless no iteration of the loop touches what another writes.
void require_disjoint(Schedule *s, const Stmt *loop, const char *action);

void require_allocated_outside(Schedule *s, const Buffer *buffer, const Stmt *stmt);
// Refuses if anything in `stmt` but the block touches the buffer.
void require_sole_user(Schedule *s, const Nest *nest, const Stmt *stmt, const Buffer *buffer);
// Refuses a buffer that is reached by an address, or by whole vectors.
void require_elementwise(Schedule *s, const Buffer *buffer);
// Refuses if the block's init reads the buffer, and runs before `loop`.
void require_init_inside(Schedule *s, const Nest *nest, const Buffer *buffer, Name loop);
// Refuses if the loop writes something that the block's init reads, but for its own targets.
void require_steady_init(Schedule *s, const Block *block, const Stmt *loop);

// producer.c: blocks that can move.

// Whether the block's instances are all the points of its axes, whatever steps did to its loops.
bool is_whole_block(Schedule *s, const Block *block);
// The block in plain loops, which replace those that steps have changed.
Nest plain_nest(Schedule *s, Name name);

// A block in plain loops that alone stores a whole buffer, before anything reads it.
typedef struct Producer {
  Nest nest;
  const Stmt *root, *allocation; // the allocation is NULL for an output
  const Expr *target;
  NestList readers;
  ExprList siblings; // what else the block stores, at the same indices
} Producer;

Producer find_producer(Schedule *s, Name name);
// The same for a block that may store several buffers, if one block reads them all at one element.
Producer find_joint_producer(Schedule *s, Name name);
void remove_producer(Schedule *s, const Producer *p);
// What the producer's variables are for the element that `load` reads.
ExprList variables_at(Context *c, const Producer *p, const Expr *load);

// box.c: the part of a buffer that one iteration of a loop reads.

typedef struct Box {
  const Buffer *whole, *tile;
  ExprList start, size;
  const Facts *facts; // at the start of the iteration
} Box;

// Finds the box, and makes the readers read a buffer `name` of that size instead.
Box read_from_box(Schedule *s, const Buffer *whole, NestList readers, Name loop, Name name,
                  Scope scope);

// mirror.c: a second nest over some of a block's loops.
//
// A buffer that passes a tile between two blocks is indexed by the tile's loops, not by the axes
// that they stand for. That needs no inverse of any split or fuse, and it is the layout that the
// tile reads in order.
typedef struct Mirror {
  StmtList loops;    // the copies, without bodies
  ExprList from, to; // the variables of the loops and of their copies
  const Buffer *buffer;
} Mirror;

// Copies those of `loops` that `indices` use, for a block called `name`, and makes its buffer.
Mirror mirror_loops(Schedule *s, const Nest *nest, StmtList loops, ExprList indices, Name name,
                    DType type, Scope scope);
// The terms of the block's predicate that use none of `loops` but those that were copied.
const Expr *mirror_predicate(Context *c, const Mirror *mirror, const Block *block, StmtList loops);
// The mirror's buffer at `loops`, by the block's own variables where those are the same.
const Expr *mirror_access(Context *c, const Mirror *mirror, const Block *block, ExprList loops);
// The block's spatial axes, bound to the mirror's loops; and an axis for each of some loops.
AxisList spatial_axes(Context *c, const Block *block, const Mirror *mirror);
AxisList axes_for(Schedule *s, StmtList loops, bool reduces);
// Lets the copies take the marks that their originals have when the trace ends.
void follow_marks(Schedule *s, const Mirror *mirror);
// `y.h.i` is `h.i` to block `y`.
const char *without_block_name(Name loop, Name block);
// The one element that an instance of the block stores.
const Expr *only_target(Schedule *s, const Block *block);
// Whether the threads that run `loop` cannot all reach a buffer of this scope outside it.
bool is_out_of_reach(const Stmt *loop, Scope scope);
// Refuses a buffer of this scope around such a loop.
void require_unshared(Schedule *s, StmtList loops, Scope scope);
// Replaces the block, and surrounds the statement that holds it below `loop`.
void rebuild_around(Schedule *s, const Nest *nest, const Stmt *block, Name loop, StmtList before,
                    StmtList after);
// A buffer for a tile, refusing a local or shared one whose size is not constant.
const Buffer *tile_buffer(Schedule *s, Buffer draft);
// The block with one access replaced, wherever it is read or written.
const Stmt *with_access(Schedule *s, const Block *block, const Expr *from, const Expr *to);

#endif
