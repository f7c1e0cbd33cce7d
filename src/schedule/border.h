// What the two forms of `pad` share: copies of an operand that reach as far as a block reads.
#ifndef TENON_SCHEDULE_BORDER_H
#define TENON_SCHEDULE_BORDER_H

#include "schedule/primitives.h"

typedef struct Border {
  const Buffer *whole, *padded;
  const Expr *filler;
  ExprList low;       // the index in `whole` at which each axis of `padded` starts
  const Facts *facts; // in the block
} Border;

// Adds the padded copy to `before`, and makes `block`, the nest's draft, read it.
void add_border(Schedule *s, const Nest *nest, Block *block, Border border, StmtList *before);
// Drops what changes nothing. As in a padded convolution, 0 times an element counts as 0.
const Expr *without_identities(Context *c, const Expr *e);
// What the nest's loops and axes say, without its predicate.
const Facts *facts_in(Schedule *s, const Nest *nest);

#endif
