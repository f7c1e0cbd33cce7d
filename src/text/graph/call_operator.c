// Calls of operators, each of which is one binding.
#include <limits.h>

#include "ir/spell.h"
#include "text/argument.h"
#include "text/graph/reader.h"

// Whether the attribute is a list of typed elements, which is exact IR.
static bool is_exact(FormalList attributes, const Syntax *keyword) {
  const Syntax *s = keyword->value;
  int position = formal_find(attributes, keyword->word);
  if (position < 0) return false;
  Formal formal = attributes.items[position];
  if (syntax_is_call(s, "reals") || syntax_is_call(s, "expressions") ||
      syntax_is_call(s, "strings"))
    return true;
  bool is_bare = true;
  FOR_EACH (item, s->items) is_bare &= literal_is_number(item);
  if (s->kind != SYNTAX_LIST || is_bare) return false;
  DType type;
  if (formal.any_kind)
    FOR_EACH (item, s->items)
      if (item->kind == SYNTAX_CALL && item->value->word && dtype_parse(item->value->word, &type))
        return true;
  return formal.kind == ATTRIBUTE_EXPRESSIONS;
}

// The operator may take values that no script does, such as sequences.
static void add_argument(GraphReader *r, OperatorCall *call, Term t, TermList *passed) {
  operator_call_add(r->c, call,
                    t.kind == TERM_VALUE ? value_argument(r->c, t, passed)
                                         : argument_of_term(r, t, passed));
}

static const Value *input_value(GraphReader *r, const OperatorCall *call, int position,
                                TermList passed) {
  Argument input = call->inputs.items[position];
  if (input.kind == ARGUMENT_NONE) return NULL;
  Term t = term_of_argument(r->c, input, passed);
  if (t.kind == TERM_VALUE) return t.value;
  return tensor_of_term(r, t, operator_input_type(r->c, call->op, call->inputs, position), NO_WISH);
}

static Term add_call(GraphReader *r, const OperatorCall *call, Call written, TermList passed) {
  Context *c = r->c;
  Binding draft = {BINDING_OPERATOR, .site = site_for(r, written.at, written.site),
                   .call = {call->op, call->attributes, NULL}};
  FOR_RANGE (i, call->inputs.count) PUSH(c, draft.arguments, input_value(r, call, i, passed));
  int count = operator_call_results(call, written.wish.count);
  draft.results =
      drafts_for(r, written.wish, count, spell_identifier(c, string_lower(c, call->op->name)));
  return term_of_values(c, written.at, add_binding(r, written.at, draft));
}

Term call_operator(GraphReader *r, const Operator *op, const Syntax *s, Call written) {
  Context *c = r->c;
  OperatorCall call = operator_call_begin(c, op, s);
  TermList passed = {0};
  FOR_EACH (item, s->items) {
    if (item->kind == SYNTAX_KEYWORD && string_equal(item->word, "opset")) continue;
    if (item->kind == SYNTAX_KEYWORD &&
        is_exact(c->operators->signature(c, op)->attributes, item)) {
      Names names = {.c = c};
      const Syntax *exact = exact_syntax(r, &names, item);
      PUSH(c, call.attributes, read_attribute(&names, exact));
      continue;
    }
    TermList terms = {0};
    evaluate_argument(r, item, &terms);
    FOR_EACH (t, terms) add_argument(r, &call, t, &passed);
  }
  return add_call(r, &call, written, passed);
}

Term apply_named(GraphReader *r, const char *name, Call written) {
  Context *c = r->c;
  const Operator *op = c->operators ? c->operators->find(name, INT_MAX) : NULL;
  if (!op) syntax_fail(c, written.at, "this needs the operator %s", name);
  OperatorCall call = operator_call_begin(c, op, written.at);
  TermList passed = {0};
  FOR_EACH (t, written.arguments) add_argument(r, &call, t, &passed);
  if (written.wish.count > 1) written.wish = NO_WISH;
  return add_call(r, &call, written, passed);
}
