// Which parameter each argument of a call is for, by Python's rules, whatever is called.
#ifndef TENON_TEXT_MATCHING_H
#define TENON_TEXT_MATCHING_H

#include "text/syntax.h"

typedef struct Matching {
  const Syntax *call;
  const char *callee;
  // `*` ends those that go by position, and `*rest` takes all such arguments that are left.
  StringList parameters;
  int next;
  IntegerList taken;
} Matching;

// The position of the parameter for the next argument, whose keyword may be NULL.
int matching_take(Context *c, Matching *m, Name keyword, const Syntax *argument);
_Noreturn void matching_fail_missing(Context *c, const Matching *m, int position);

#endif
