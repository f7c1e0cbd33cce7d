// Whether two threads of a block may reach the same element.
#ifndef TENON_LOOP_GPU_ACCESSES_H
#define TENON_LOOP_GPU_ACCESSES_H

#include "ir/stmt.h"

typedef struct Access {
  const Stmt *stmt;
  const Buffer *buffer;
  bool writes;
  ExprList indices, guards; // no indices if they are unknown
  ExprList own; // the variables that may differ from one time that it happens to another
} Access;

typedef LIST(Access) AccessList;

// One thread's program, as the analysis needs it.
typedef struct ThreadProgram {
  ExprList threads, extents; // the variables that number the threads
  ExprList lets;
  BufferList changing; // the buffers that it writes, and any that may overlap those
} ThreadProgram;

ThreadProgram thread_program(Context *c, StmtList body, ExprList threads, ExprList extents);
// The accesses to changing buffers that a part of the program makes, but for those it allocates.
AccessList accesses_in(Context *c, const ThreadProgram *program, StmtList part);

// What a variable is called in the second of two accesses.
const Expr *variable_twin(Context *c, const Expr *variable);
// For accesses to one buffer, by threads that differ in one of `variables`, and where `premise`
// holds. What cannot be refuted is taken to happen.
bool threads_may_meet(Context *c, const Facts *facts, Access first, Access second,
                      ExprList variables, const Expr *premise);

#endif
