// What the earlier entries of an artifact decided about how a weight is stored. A later entry that
// has the same weight decides alike, even where its own sizes would suit another form, and so the
// weight is stored once. This steers choices only: lower/weights.h proves what is equal.
#ifndef TENON_PASS_PRECEDENTS_H
#define TENON_PASS_PRECEDENTS_H

#include "ir/graph.h"

typedef struct Precedents {
  int entry; // the one that is being compiled
  Map answers;
} Precedents;

// The answer that an earlier entry gave for any of these constants, or else 0. A lone model has
// NULL for `precedents`.
int64_t precedent_find(Context *c, const Precedents *precedents, const char *question,
                       ValueList constants);
// `answer` is positive. The first one for each constant stands.
void precedent_set(Context *c, Precedents *precedents, const char *question, ValueList constants,
                   int64_t answer);

#endif
