// The steps by which `lower-threads` turns a device kernel into launches, one a file, in order.
#ifndef TENON_LOOP_GPU_TEAM_H
#define TENON_LOOP_GPU_TEAM_H

#include "ir/kernel.h"
#include "target/target.h"

enum { AXES = 3 }; // x, y and z

// The axis of the grid, or of the block, that a statement's loop is bound to; or -1.
int grid_axis(const Stmt *s);
int thread_axis(const Stmt *s);
// `group` is "blockIdx" or "threadIdx".
const Stmt *bound_loop(Context *c, const char *group, int axis, const Expr *variable,
                       const Expr *extent, StmtList body);

// The threads of one block.
typedef struct Team {
  Context *c;
  const Target *target;
  Namer *namer;
  const Facts *facts; // what holds in each of them
  const Expr *variables[AXES];
  int64_t extents[AXES];
  BufferList own; // those that each thread has for itself, whatever it does with them
  Map verbatim;   // statements that all threads run as they stand, under no guard
} Team;

// Sets of axes are bit masks. This is the set of those with more than one thread.
int team_axes(const Team *team);
ExprList team_variables(const Team *team, int axes);
int64_t team_size(const Team *team);
// Whether it holds a loop that is bound to threads, or a barrier.
bool needs_team(Context *c, const Stmt *s);
// A new local variable.
const Expr *team_scalar(const Team *team, const char *wish, DType type, Scope scope);

// launches.c: the kernel's body as host code around launches.
StmtList form_launches(Context *c, const Target *target, const Kernel *kernel);

// sizes.c: decides the team's extents. Afterwards each bound loop has the team's variable and a
// constant extent, and all threads agree on how often any loop around one runs.
StmtList size_team(Team *team, StmtList body);
// reductions.c: gives each thread of a bound reduction loop a result, and combines those after it.
StmtList reduce_across_threads(Team *team, StmtList body);
// storage.c: lets a buffer that is allocated inside a bound loop exist once for each iteration.
StmtList spread_allocations(Team *team, StmtList body);

// What is believed of a buffer that is allocated for the whole block. Belief starts at the top, and
// moves down when the program that follows from it disproves it.
typedef enum Home {
  HOME_REPLICATED, // in registers; threads that its writes do not tell apart each compute a copy
  HOME_PRIVATE,    // in registers; each element is one thread's
  HOME_MEMORY,
} Home;

typedef struct Homes {
  BufferList candidates; // any other buffer lies in memory
  Map home, writers;     // of each; the second is 1 + the axes that are bound at its writes
  bool has_changed;
} Homes;

Home home_of(const Homes *homes, const Buffer *buffer);
void demote(Context *c, Homes *homes, const Buffer *buffer, Home home);

// merge.c: the program of one thread, with a barrier before each phase.
StmtList merge_nests(const Team *team, Homes *homes, StmtList body);
// storage.c: that program, once every buffer has a home that it does not disprove.
StmtList house_buffers(const Team *team, StmtList body);

#endif
