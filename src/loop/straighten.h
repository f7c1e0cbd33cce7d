// Lets lanes that would take different branches run together.
#ifndef TENON_LOOP_STRAIGHTEN_H
#define TENON_LOOP_STRAIGHTEN_H

#include "ir/stmt.h"

// The body of a vectorized loop, with conditional expressions in place of as many `if`s as can go.
// An inequality of indices stays, since whole vectors mostly agree on it.
StmtList straighten_branches(Context *c, Namer *namer, StmtList body);

#endif
