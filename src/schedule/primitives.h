// The primitives, and what they share. schedule/trace.c gives each its spelling.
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
void primitive_fuse(Schedule *s, NameList names, Name fused);
void primitive_reorder(Schedule *s, NameList names);
void primitive_mark(Schedule *s, Name name, LoopKind kind);
void primitive_compute_inline(Schedule *s, Name name);
void primitive_compute_at(Schedule *s, Name name, Name loop, Scope scope, bool box);
void primitive_cache_write(Schedule *s, Name name, Name loop, Scope scope);
void primitive_cache_read(Schedule *s, Name name, Name buffer, Name loop, Scope scope);
void primitive_rfactor(Schedule *s, Name name, NameList names);
void primitive_split_sum(Schedule *s, Name name, Name loop, int64_t count);
void primitive_prefetch_tile(Schedule *s, Name name, Name buffer, Name at);
void primitive_prefetch(Schedule *s, Name name, Name buffer, Name ahead, Name at);
void primitive_tensorize(Schedule *s, Name name, const char *instruction);

// tree.c: finding and replacing.

_Noreturn void refuse(Schedule *s, const char *pattern, ...) PRINTF_LIKE(2, 3);
// A loop, as a nest without a block: `loops` are those around it, and `facts` hold outside it.
Nest find_loop(Schedule *s, Name loop);
typedef LIST(Nest) NestList;
// Every block below a statement, or in the whole kernel for NULL.
NestList nests_below(Schedule *s, const Stmt *stmt);
// The nest's loops that are inside `loop`, which must be one of them.
StmtList loops_inside(Schedule *s, const Nest *nest, Name loop);
void replace_stmt(Schedule *s, const Stmt *old, StmtList replacement);
// Puts statements at the start of a loop's body.
void prepend_to(Schedule *s, Name loop, StmtList statements);
const Stmt *with_body(Context *c, const Stmt *loop, StmtList body);
const Stmt *wrap_in_loops(Context *c, StmtList loops, const Stmt *inner);
ExprList loop_variables(Context *c, StmtList loops);
ExprList loop_extents(Context *c, StmtList loops);
const Expr *fresh_variable(Schedule *s, const char *pattern, ...) PRINTF_LIKE(2, 3);

// dependence.c: who touches what, and what may therefore move.

// `e` in terms of loops, without lets or block variables.
const Expr *in_loop_terms(Context *c, const Nest *nest, const Expr *e);
ExprList nest_reads(Context *c, const Nest *nest, const Buffer *buffer);
bool nest_writes(Context *c, const Nest *nest, const Buffer *buffer);
bool is_shifted_loop(Context *c, const Block *block, const Expr *variable);
// Refuses unless only reductions pass anything from one iteration of the loop to another.
void require_independent(Schedule *s, const Stmt *loop, const char *action);
// Refuses unless the block's updates may happen in any order.
void require_commutative(Schedule *s, const Block *block);
// Refuses unless no iteration of the loop touches what another writes.
void require_disjoint(Schedule *s, const Stmt *loop, const char *action);

// For each block, the variable that follows the last block's `variable`: the part of its result
// that one value of that needs lies along it. NULL where all of the result may be needed.
ExprList follow_axis(Context *c, BlockList blocks, const Expr *variable);
// The one load by which the block reads a buffer.
const Expr *only_read(Schedule *s, const Nest *nest, Name buffer);
void require_allocated_outside(Schedule *s, const Buffer *buffer, const Stmt *stmt);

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
// A buffer for a tile, refusing a local one whose size is not constant.
const Buffer *tile_buffer(Schedule *s, Buffer draft);
// The block with one access replaced, wherever it is read or written.
const Stmt *with_access(Schedule *s, const Block *block, const Expr *from, const Expr *to);

#endif
