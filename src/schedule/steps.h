// The table of schedule steps: how each is spelled, and the primitive that it calls.
#ifndef TENON_SCHEDULE_STEPS_H
#define TENON_SCHEDULE_STEPS_H

#include "schedule/schedule.h"

// A step's arguments, in the order of its signature; NULL where one is left out, or is `None`.
typedef struct Arguments {
  const Syntax *at[4];
  SyntaxList rest; // for `*loops`; a list among them gives its items
} Arguments;

typedef struct Step {
  const char *name, *signature;
  void (*take)(Schedule *s, Arguments arguments);
} Step;

const Step *step_named(Name name); // or NULL

#endif
