// An `if` or a loop whose values need not keep their shapes. A region's results have one static
// type, so a tensor that does not fit one crosses the border in a box (ir/object.h), and the other
// side reads its extents anew. Everything else is built exactly as with ir/builder.h.
#ifndef TENON_IR_GROWING_H
#define TENON_IR_GROWING_H

#include "ir/builder.h"

// A region that is set aside without outputs, and what it is to give.
typedef struct OpenBranch {
  OpenRegion region;
  ValueList values;
} OpenBranch;

// Whether one value can be either: they differ at most in their extents, or in being optional.
bool types_can_meet(const Type *a, const Type *b);
// Ends both regions, and adds the `if`. `draft` has the decider, and results without types.
ValueList branches_add(Builder *b, Binding draft, const OpenBranch branches[2]);

// A loop's body is built for the types that its values start with, and again with wider ones for as
// long as it gives something else:
//
//   OpenLoop *loop = loop_open(b, draft);
//   do {
//     ValueList inputs = loop_begin(loop, names);
//     ...
//   } while (!loop_end(loop, next, rows));
//   ValueList results = loop_add(loop);
typedef struct OpenLoop OpenLoop;

// `draft` has the decider, the first values and what is scanned. Its results have no types: they
// are the carried values, and then the outputs that stack a row from each iteration.
OpenLoop *loop_open(Builder *b, Binding draft);
// Makes each of those outputs a sequence of its rows, which may then differ in shape.
void loop_keep_sequences(OpenLoop *loop);
// Gives the iteration's number, the carried values, and the rows of what is scanned. `drafts` names
// them.
ValueList loop_begin(OpenLoop *loop, ValueList drafts);
// Returns false, having dropped the body, if it must be built again.
bool loop_end(OpenLoop *loop, ValueList next, ValueList rows);
ValueList loop_add(OpenLoop *loop);

#endif
