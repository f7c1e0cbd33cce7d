// What one iteration of a loop does to the memory that the loop writes.
#ifndef TENON_IR_RACES_SURVEY_H
#define TENON_IR_RACES_SURVEY_H

#include "ir/races.h"

typedef struct Visit {
  Touch touch;
  const Buffer *memory;     // where the element lies
  ExprList indices, guards; // in terms of loop variables and of unknowns
} Visit;

// The old value of a counter that only ever goes up. Nobody else draws a number from there on for
// `amount`, as long as the counter stays from 0 up.
typedef struct Ticket {
  const Expr *old, *amount;
  const Buffer *counters;
  ExprList indices;
} Ticket;

typedef LIST(Visit) VisitList;
typedef LIST(Ticket) TicketList;

typedef struct Survey {
  Context *c;
  Map values;      // of lets and axes
  Map owners;      // of each buffer that lies in another
  Map fresh;       // buffers that each iteration allocates for itself
  Map written;     // buffers, by their owners
  ExprList own;    // the variables of which each iteration has its own; the loop's comes first
  ExprList others; // their twins in another iteration
  Map irregular;   // buffers that change otherwise than by drawing tickets
  VisitList visits;
  TicketList tickets;
  int64_t work; // the steps that remain; once it is negative, the survey may be incomplete
} Survey;

void survey_iteration(Survey *s, const Loop *loop);

#endif
