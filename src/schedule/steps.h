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

// What `choose(name, candidates, taken)` takes; any other syntax as it is.
const Syntax *step_choice(const Syntax *syntax);
// A formula over `variables`, the kernel's sizes and shapes, the trace's own numbers,
// `target.lanes` and `target.registers`.
const Expr *step_formula(Schedule *s, const Syntax *syntax, DType type, ExprList variables);

#endif
