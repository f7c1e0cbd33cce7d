// Conditions, and the expressions that choose by one: `a if c else b`, `and` and `or`.
#include "text/graph/reader.h"

Term condition_of(GraphReader *r, Term t) {
  Context *c = r->c;
  const Expr *known = t.kind == TERM_NUMBER ? t.number : NULL;
  if (t.kind == TERM_NONE || term_has_items(t)) known = expr_bool(c, t.items.count > 0);
  if (t.kind == TERM_STRING) known = expr_bool(c, *t.string != '\0');
  if (term_is_tensor(t)) {
    const Type *type = t.value->type;
    if (type_count(c, type) != 1)
      syntax_fail(c, t.at, "a condition has one element, but this is %s; Where picks elements",
                  term_describe(c, t));
    if (type->known) known = type->elements.items[0];
  } else if (!known) {
    term_refuse(c, t, "a condition");
  }
  if (known) {
    known = expr_cast(c, DTYPE_BOOL, known);
    if (prove(c, r->builder->facts, known)) known = expr_bool(c, true);
    if (prove(c, r->builder->facts, expr_unary(c, EXPR_NOT, known))) known = expr_bool(c, false);
    return term_number(t.at, known);
  }
  if (t.value->type->shape.count) t = APPLY(r, t.at, "Squeeze", NO_WISH, t);
  return apply_cast(r, DTYPE_BOOL, t, NO_WISH);
}

static Term read_value_arm(GraphReader *r, const void *s) { return evaluate(r, s); }
static Term read_truth_arm(GraphReader *r, const void *s) { return evaluate_condition(r, s); }

static Term give_term(GraphReader *r, const void *t) {
  (void)r;
  return *(const Term *)t;
}

// `a and b` or `a or b`, where `first` is `a`, and `second` reads `b` only if it is needed.
static Term short_circuit(GraphReader *r, const Syntax *at, bool is_and, Term first,
                          Choice second) {
  Term test = condition_of(r, first);
  bool is_bool =
      (first.kind == TERM_NUMBER || term_is_tensor(first)) && term_dtype(first) == DTYPE_BOOL;
  if (is_bool) first = term_number(at, expr_bool(r->c, !is_and));
  Choice settled = {give_term, &first};
  return choose_between(r, at, test, is_and ? second : settled, is_and ? settled : second);
}

Term evaluate_logic(GraphReader *r, const Syntax *s) {
  return short_circuit(r, s, *s->word == 'a', evaluate(r, s->left),
                       (Choice){read_value_arm, s->right});
}

Term condition_and(GraphReader *r, Term first, const Syntax *second) {
  return short_circuit(r, second, true, first, (Choice){read_truth_arm, second});
}

Term evaluate_condition(GraphReader *r, const Syntax *s) {
  if (!syntax_is_logic(s)) return condition_of(r, evaluate(r, s));
  reader_descend(r, s);
  Term first = evaluate_condition(r, s->left);
  Term both = short_circuit(r, s, *s->word == 'a', first, (Choice){read_truth_arm, s->right});
  r->depth--;
  return condition_of(r, both);
}

Term evaluate_choice(GraphReader *r, const Syntax *s) {
  return choose_between(r, s, evaluate_condition(r, s->condition),
                        (Choice){read_value_arm, s->left}, (Choice){read_value_arm, s->right});
}
