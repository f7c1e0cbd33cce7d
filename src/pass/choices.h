// Whatever a pass could have decided otherwise goes through a decider: a tile's size, an algorithm.
// A decision is known by the structure of its subject and by its own name, never by a place in a
// model or a trace. So it carries over to every model with such a kernel, and outlives changes to
// the rules. Decisions that are given override the defaults.
#ifndef TENON_PASS_CHOICES_H
#define TENON_PASS_CHOICES_H

#include "target/target.h"

typedef struct Decision {
  uint64_t subject; // the hash of its structure, and of the target's name
  const char *name; // "rows"; then "rows_2", if one subject has two
  int64_t value;
  IntegerList candidates; // of one that was taken
} Decision;

typedef LIST(Decision) DecisionList;

// Those of one run of passes.
typedef struct Choices {
  Map given;
  DecisionList taken;
} Choices;

// A given decision is unused if its subject never comes up, or its value is no candidate.
Choices *choices_create(Context *c, DecisionList given);
// Each once, so that giving them back changes nothing. That leaves out any in which equal subjects
// differ, as they do when one follows a precedent.
DecisionList decisions_settled(Context *c, DecisionList taken);

// Decides about one subject. `{c}` takes every default.
typedef struct Decider {
  Context *c;
  Choices *choices;
  uint64_t subject;
  Namer names;
  DecisionList taken;
  bool defaults_only;
  bool overrode; // some default
} Decider;

// `structure` is a text that is the same for equal subjects. `choices` may be NULL.
Decider decider_start(Context *c, Choices *choices, const Target *target, const char *structure);
// `preferred` is one of the candidates.
int64_t decider_pick(Decider *decider, const char *name, IntegerList candidates, int64_t preferred);
// Lists what it took in the choices. That is left out if the outcome is thrown away.
void decider_finish(const Decider *decider);

#endif
