// Whether the iterations of a loop may run at the same time. The answer is sound: where two
// accesses cannot be shown to stay apart, they race.
#ifndef TENON_IR_RACES_H
#define TENON_IR_RACES_H

#include "ir/stmt.h"

// An access as the program has it: a LOAD, in the statement that reads or writes it.
typedef struct Touch {
  const Stmt *stmt;
  const Expr *element;
  const Block *block; // the innermost one around it inside the loop, or NULL
  bool writes;
} Touch;

// Two accesses, perhaps the same one, that may reach one element in different iterations. `first`
// writes, and they are not both atomic. Without a race, `first.element` is NULL.
typedef struct Race {
  Touch first, second;
  bool undecided; // the search took too long, and `first` is any write
} Race;

// `facts` are those that hold just before the loop. The body may hold blocks. A buffer that it
// allocates belongs to one iteration. An index that reads memory may have any value, unless the
// loop never writes that memory and reads the same element of it in every iteration.
Race race_find(Context *c, const Facts *facts, const Loop *loop);

// What has to be checked at run time for a loop to be free of races.
typedef struct Safeguards {
  ExprList premises; // conditions on sizes, under which int32 and int64 arithmetic does not wrap
  // Those that atomics only raise by constants. Their old values all differ if none is negative,
  // taken as a signed number.
  BufferList counters;
} Safeguards;

// The same search, for a caller that can add checks. `sizes` are what a premise may speak of.
Race race_prevent(Context *c, const Facts *facts, const Loop *loop, ExprList sizes,
                  Safeguards *safeguards);

// "two iterations may both write `h[index(x[i])]`", or "one iteration may write `y[i]` while
// another reads `y[i + 1]`".
const char *race_describe(Context *c, Race race);

#endif
