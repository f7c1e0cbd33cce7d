// A schedule is a kernel on its way from a definition to a fast loop nest, and the trace of the
// steps so far. A step is a line of text, so the default rules, a tuner and a user all do the same
// thing. An illegal step fails as invalid input, and says what forbids it.
#ifndef TENON_SCHEDULE_SCHEDULE_H
#define TENON_SCHEDULE_SCHEDULE_H

#include "ir/block.h"
#include "pass/choices.h"
#include "pass/precedents.h"
#include "text/syntax.h"

// Loops that a step has copied for another block, and that take their originals' marks in the end.
typedef struct Followers {
  ExprList originals, copies;
} Followers;

typedef struct SplitRecord {
  Name loop, outer, inner;
  const Expr *factor;
} SplitRecord;

typedef struct FuseRecord {
  NameList loops;
  Name fused;
} FuseRecord;

// What later steps need to know, and the kernel no longer shows.
typedef struct History {
  const Kernel *definition;
  LIST(Followers) followers;
  LIST(SplitRecord) splits;
  LIST(FuseRecord) fusions;
  NameList boxes;       // the buffers that hold a box of what their block defines
  NameList copies;      // the innermost loop of each copy that a step has added
  bool chooses_threads; // the trace says for each nest whether it is parallel
} History;

typedef LIST(struct Schedule *) VariantList;

typedef struct Schedule {
  Context *c;
  const Target *target;
  const Kernel *kernel;
  Namer names;
  Text trace;
  History history;
  Decider decider;    // of the default rules
  const Syntax *step; // the one being taken, for errors
  const Facts *facts; // about the sizes
  Map numbers;        // the indices that the trace has given names

  Precedents *precedents; // for the default rules; or NULL
  BindingList calls;      // of the kernel, if there are precedents
  bool is_trial;          // a rule is ready for a refusal, even between steps

  VariantList variants;  // what `specialize` has forked off, in the order in which they are tried
  int *variant_count;    // in the whole kernel
  const Expr *condition; // of a variant
  bool settled;          // it had steps of its own, and takes no more
  bool replaced;         // its last variant serves every size that is left
} Schedule;

Schedule schedule_start(Context *c, const Target *target, const Kernel *definition);
// Takes the steps that the text spells, a line each.
void schedule_step(Schedule *s, const char *pattern, ...) PRINTF_LIKE(2, 3);
// After the last step: copies take the marks that the trace implies, unless a step has changed
// them, and the variants become one kernel.
void schedule_finish(Schedule *s);
StringList schedule_step_names(Context *c);

// A block, and the loops around it from the outermost in.
typedef struct Nest {
  const Stmt *stmt;
  const Block *block;
  StmtList loops;
  const Facts *facts; // inside all of the loops
  int enclosed;       // how many of `loops` lie outside of a branch, block or let that it is under
} Nest;

Nest schedule_nest(Schedule *s, Name block);

#endif
