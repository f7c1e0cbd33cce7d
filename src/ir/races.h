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
} Race;

// `facts` are those that hold just before the loop. The body may hold blocks. A buffer that it
// allocates belongs to one iteration. An index that reads memory may have any value, unless the
// loop never writes that memory and reads the same element of it in every iteration. The old values
// of a counter that atomics only raise by constants are taken to differ, and not to be negative.
Race race_find(Context *c, const Facts *facts, const Loop *loop);

// "two iterations may both write `h[index(x[i])]`", or "one iteration may write `y[i]` while
// another reads `y[i + 1]`".
const char *race_describe(Context *c, Race race);

#endif
