// Between terms and the arguments in which the reader of scripts takes and gives values. Tensors
// and functions stay behind in a list, `passed`, and their arguments stand for them.
#include "text/graph/reader.h"

static Argument number_argument(Term t) {
  const Expr *e = t.number;
  if (t.literal && e->type == DTYPE_INDEX)
    return (Argument){ARGUMENT_INTEGER, .integer = e->constant.integer};
  if (expr_is_constant(e) && e->type == DTYPE_FLOAT64)
    return (Argument){ARGUMENT_REAL, .real = e->constant.real};
  return (Argument){ARGUMENT_SCALAR, .weak = t.literal || e->type == DTYPE_FLOAT64, .scalar = e};
}

Argument value_argument(Context *c, Term t, TermList *passed) {
  PUSH(c, *passed, t);
  return (Argument){ARGUMENT_TENSOR, t.keyword, t.at, passed->count - 1, .type = t.value->type};
}

Argument argument_of_term(GraphReader *r, Term t, TermList *passed) {
  Context *c = r->c;
  if (term_is_tensor(t)) return value_argument(c, t, passed);
  Argument argument = {.kind = ARGUMENT_NONE};
  if (t.kind == TERM_NUMBER) {
    argument = number_argument(t);
  } else if (t.kind == TERM_STRING) {
    argument = (Argument){ARGUMENT_STRING, .string = name_of(c, t.string)};
  } else if (t.kind == TERM_DTYPE) {
    argument = (Argument){ARGUMENT_DTYPE, .dtype = t.dtype};
  } else if (t.kind == TERM_FUNCTION) {
    argument = (Argument){ARGUMENT_FUNCTION, .def = t.function->def};
    PUSH(c, *passed, t);
  } else if (t.kind != TERM_NONE) {
    argument = (Argument){ARGUMENT_LIST, .items = {0}};
    FOR_EACH (item, items_of(r, t)) PUSH(c, argument.items, argument_of_term(r, item, passed));
  }
  argument.at = t.at;
  argument.keyword = t.keyword;
  return argument;
}

static Term passed_term(Context *c, Argument argument, TermList passed) {
  FOR_RANGE (i, argument.kind == ARGUMENT_FUNCTION ? passed.count : 0)
    if (passed.items[i].kind == TERM_FUNCTION && passed.items[i].function->def == argument.def)
      argument.position = i;
  EXPECT(c, argument.position >= 0 && argument.position < passed.count);
  Term t = passed.items[argument.position];
  t.keyword = NULL;
  return t;
}

Term term_of_argument(Context *c, Argument argument, TermList passed) {
  const Syntax *at = argument.at;
  switch (argument.kind) {
  case ARGUMENT_NONE: return (Term){.kind = TERM_NONE, .at = at};
  case ARGUMENT_INTEGER: return term_integer(c, at, argument.integer);
  case ARGUMENT_REAL:
    return term_number(at, expr_constant(c, DTYPE_FLOAT64, (Scalar){.real = argument.real}));
  case ARGUMENT_SCALAR:
    return (Term){TERM_NUMBER, at,
                  .literal = argument.weak && !dtype_is_float(argument.scalar->type),
                  .number = argument.scalar};
  case ARGUMENT_STRING: return (Term){TERM_STRING, at, .string = argument.string};
  case ARGUMENT_DTYPE: return (Term){TERM_DTYPE, at, .dtype = argument.dtype};
  case ARGUMENT_TENSOR:
  case ARGUMENT_FUNCTION: return passed_term(c, argument, passed);
  case ARGUMENT_LIST: break;
  }
  Term list = {TERM_LIST, at, .items = {0}};
  FOR_EACH (item, argument.items) PUSH(c, list.items, term_of_argument(c, item, passed));
  return list;
}
