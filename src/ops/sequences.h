// What sequences.c shares with its parts: the call that is being composed, and sequences that are
// cut from one tensor.
#ifndef TENON_OPS_SEQUENCES_H
#define TENON_OPS_SEQUENCES_H

#include "ir/builtin.h"
#include "ir/object.h"
#include "ops/definition.h"

#define NO_ATTRIBUTES ((AttributeList){0})
#define OBJECT_CALL(at, name, type, ...)                                                           \
  object_call(at, name, type, LIST_OF((at).b->c, ValueList, __VA_ARGS__), NO_ATTRIBUTES)

// One call of one of these operators.
typedef struct Step {
  Context *c;
  Maker at;
  const Binding *call;
  const Value *x, *second, *third; // its arguments, or NULL
} Step;

// sequence_step.c
int64_t step_integer(const Step *s, const char *attribute);
int step_axis(const Step *s, int rank); // its attribute `axis`, from the front
// A tensor of one known element; and such a list of int64, for an operator's argument.
const Value *step_element(Maker at, DType type, int rank, const Expr *element);
const Value *step_list(const Step *s, const Expr *element);
// Fails now if the condition is false, unless only a region would; else leaves it to the run.
void step_require(const Step *s, const Expr *condition, const char *text, ExprList values);
void step_require_integers(const Step *s, const char *what, const Value *value); // or NULL

// sequence_cut.c

// How a tensor is cut, where the sizes tell.
typedef struct Cut {
  const Value *whole;
  int axis;
  bool keeps_axis;
  const Expr *count;
  const Expr *chunk; // the extent of all parts but the last; or else
  ExprList sizes;
} Cut;

const Value *cut_sequence(const Step *s); // SplitToSequence
// Whether a sequence was made so; and one of its tensors, straight from the whole.
bool cut_find(Builder *b, const Value *sequence, Cut *cut);
const Value *cut_part(const Step *s, const Cut *cut, int64_t position);

#endif
