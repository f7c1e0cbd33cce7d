// One link of a chain of facts, for the files that reason with them.
#ifndef TENON_IR_FACT_H
#define TENON_IR_FACT_H

#include "ir/facts.h"

typedef enum FactKind {
  FACT_RANGE,       // the subject, a product of atoms, lies between `low` and `high`
  FACT_NONNEGATIVE, // the subject is a sum of several terms
  FACT_TRUE,        // the subject is any other condition
} FactKind;

struct Facts {
  const Facts *previous;
  FactKind kind;
  const Expr *subject;
  const Expr *low, *high;
  Interval interval; // of the range, as known when it was stated
  bool binds;        // the range is where its variable begins, not something learnt later
};

// Whether it is a choice between sizes that is too involved to be taken case by case, as an extent
// is that depends on axes of the run. The work would double with each choice inside it.
static inline bool choice_is_opaque(const Expr *e) {
  enum { LARGEST_CHOICE = 24 };
  return e->kind == EXPR_SELECT && e->type == DTYPE_INDEX && e->size > LARGEST_CHOICE &&
         expr_is_pure(e);
}

// Whether a few tries find a case that meets the facts and in which `index` is negative.
bool facts_allow_negative(const Facts *facts, const Expr *index);

#endif
