// The steps that turn a script's loops into blocks; blocks.c says how they follow one another.
#ifndef TENON_TEXT_SCRIPT_BLOCKS_H
#define TENON_TEXT_SCRIPT_BLOCKS_H

#include "ir/coverage.h"
#include "ir/kernel.h"

// What all steps share. Every loop, let and buffer of the kernel has a name of its own.
typedef struct Former {
  Context *c;
  const Kernel *kernel;
  const Facts *facts; // about the sizes
  Namer names;
} Former;

typedef LIST(Loop) LoopList;

// A perfect nest. Its stores all read before any of them writes.
typedef struct Nest {
  LoopList loops; // outermost first, without their bodies
  StmtList init, stores;
  Name name;          // a wish for its block, if that is not to be its buffer's name
  const Stmt *opaque; // stands for all of the above, in a statement that is no such nest
} Nest;

typedef LIST(Nest) NestList;

// blocks_nest.c
ExprList nest_variables(Context *c, const Nest *nest);
ExprList nest_extents(Context *c, const Nest *nest);
const Facts *nest_facts(const Former *f, const Nest *nest);
StmtList nest_statements(Context *c, const Nest *nest); // without the loops
const Expr *nest_target(const Nest *nest);              // of the last store
bool nest_coverage(const Former *f, const Nest *nest, const Expr *target, Coverage *coverage);
bool nest_reduces_over(Context *c, const Nest *nest, Loop loop);
bool nest_reduces(Context *c, const Nest *nest);
// Whether its iterations may run in any order, but for those that update one element.
bool nest_is_block(const Former *f, const Nest *nest);
// A nest without stores yet that runs over all of `buffer`, and the element that it is at.
Nest nest_over(Former *f, const Buffer *buffer, Name name, const Expr **element);
// The distinct loads of one buffer, read or written.
ExprList accesses_of(Context *c, StmtList list, const Buffer *buffer);
// Whether the statements write a buffer that `e` reads.
bool stmts_disturb(Context *c, StmtList list, const Expr *e);
// Whether the statement sets every element of the buffer, and reads none.
bool stmt_overwrites(const Former *f, const Stmt *s, const Buffer *buffer);

// blocks_scopes.c: moves allocations into the loops that they serve, and makes names unique.
StmtList tidy_scopes(Former *f, StmtList body);

// blocks_flatten.c: leaves nothing but loops of fixed extents, stores and allocations, or fails.
bool flatten_statements(Former *f, StmtList list, StmtList *flat);
// The same for one let: what stands for it goes to `flat`, and `rest` is returned without it.
StmtList flatten_let(Context *c, const Stmt *let, StmtList rest, StmtList *flat);

// blocks_distribute.c: makes perfect nests of flat statements, or fails. The buffers that were
// allocated inside loops go to `expanded`.
bool distribute_loops(Former *f, StmtList flat, NestList *nests, BufferList *expanded);

// blocks_terms.c: spells a nest as an operator would. Operands that it needs are computed by nests
// that come before it in the result, into buffers that go to `staged`.
NestList restate_nest(Former *f, Nest nest, BufferList *staged);

// blocks_operands.c

typedef struct Restater {
  Former *f;
  const Nest *nest;
  const Facts *facts;
  ExprList variables;
  const Expr *fill; // the term that changes nothing
  NestList result;
  BufferList *staged;
} Restater;

// A value that counts only where a condition holds.
typedef struct Guarded {
  const Expr *value, *condition;
} Guarded;

const Expr *uncast(const Expr *e);
// Adds a nest that computes the value, and returns the load that stands for it; or NULL.
const Expr *stage_operand(Restater *r, Guarded g);

#endif
