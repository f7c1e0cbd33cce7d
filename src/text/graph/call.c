// Finds what a call calls, and matches its arguments to parameters.
#include <limits.h>

#include "text/graph/reader.h"

Term with_keyword(Context *c, const char *keyword, Term t) {
  t.keyword = name_of(c, keyword);
  return t;
}

void evaluate_argument(GraphReader *r, const Syntax *s, TermList *arguments) {
  if (s->kind == SYNTAX_UNARY && *s->word == '*') {
    APPEND(r->c, *arguments, items_of(r, evaluate(r, s->value)));
    return;
  }
  Term t = evaluate(r, s->kind == SYNTAX_KEYWORD ? s->value : s);
  t.keyword = s->kind == SYNTAX_KEYWORD ? s->word : NULL;
  PUSH(r->c, *arguments, t);
}

TermList match_arguments(Context *c, Matching *m, TermList arguments) {
  TermList matched = {0};
  FOR_EACH (parameter, m->parameters)
    PUSH(c, matched, (Term){*parameter == '*' ? TERM_TUPLE : TERM_UNSET, m->call, .items = {0}});
  FOR_EACH (given, arguments) {
    int position = matching_take(c, m, given.keyword, given.at);
    EXPECT(c, position >= 0 && position < matched.count);
    given.keyword = NULL;
    if (*m->parameters.items[position] == '*')
      PUSH(c, matched.items[position].items, given);
    else
      matched.items[position] = given;
  }
  return matched;
}

TermList match_all_arguments(GraphReader *r, const char *callee, StringList parameters, Call call) {
  Matching m = {call.at, callee, parameters, .next = 0};
  TermList matched = match_arguments(r->c, &m, call.arguments);
  FOR_RANGE (i, matched.count)
    if (matched.items[i].kind == TERM_UNSET) matching_fail_missing(r->c, &m, i);
  return matched;
}

static Call with_arguments(GraphReader *r, const Syntax *s, Call call) {
  FOR_EACH (item, s->items) evaluate_argument(r, item, &call.arguments);
  return call;
}

// `constant`, `storage` and `view`, whose result is what its annotation says.
static Term call_for_memory(GraphReader *r, const Syntax *s, BindingKind kind, Call call) {
  Context *c = r->c;
  if (call.wish.count != 1 || !call.wish.items[0]->type)
    syntax_fail(c, s, "this gives one value, and needs its type: `x: float32[4] = ...`");
  Binding draft = {kind, .results = call.wish, .site = call.site};
  if (kind == BINDING_DATA)
    read_data(r->module, s, call.wish.items[0]->type, &draft);
  else
    FOR_EACH (t, with_arguments(r, s, call).arguments)
      PUSH(c, draft.arguments, value_of_term(r, t, NULL, NO_WISH));
  return term_of_values(c, s, add_binding(r, s, draft));
}

static Term call_cast(GraphReader *r, DType type, Call call) {
  if (call.arguments.count != 1 || call.arguments.items[0].keyword)
    syntax_fail(r->c, call.at, "a cast takes one argument, without a name");
  return apply_cast(r, type, call.arguments.items[0], call.wish);
}

static Term call_term(GraphReader *r, Term callee, Call call) {
  if (callee.kind == TERM_DTYPE) return call_cast(r, callee.dtype, call);
  if (callee.kind != TERM_FUNCTION) term_refuse(r->c, callee, "a function");
  return call_function(r, callee.function, call);
}

static Term call_evaluated(GraphReader *r, const Syntax *s, Call call) {
  Context *c = r->c;
  const Syntax *method = syntax_attribute(c, s->value);
  if (method && string_equal(method->word, "astype")) {
    Term x = evaluate(r, method->value);
    Term type = evaluate(r, call_arguments(c, s, "dtype")[0]);
    if (type.kind != TERM_DTYPE &&
        (type.kind != TERM_STRING || !dtype_parse(type.string, &type.dtype)))
      term_refuse(c, type, "an element type, such as \"float32\"");
    return apply_cast(r, type.dtype, x, call.wish);
  }
  Term callee = evaluate(r, s->value);
  return call_term(r, callee, with_arguments(r, s, call));
}

static _Noreturn void refuse_callee(GraphReader *r, const Syntax *name) {
  Context *c = r->c;
  FOR_EACH (s, r->module->statements)
    if (s->kind == SYNTAX_DEF && s->word == name->word)
      syntax_fail(c, name, "`%s` is not defined yet; a function calls only those above it",
                  name->word);
  StringList known = scope_names(c, r->scope, true);
  APPEND(c, known, operator_names(c));
  APPEND(c, known, builtin_names(c));
  PUSH(c, known, "constant");
  syntax_fail(c, name, "`%s` is no operator, and no function defined above%s", name->word,
              suggest(c, name->word, known));
}

static Term call_by_name(GraphReader *r, const Syntax *s, Call call) {
  Context *c = r->c;
  Name name = s->value->word;
  const Syntax *opset = syntax_keyword(s, "opset");
  const Term *defined = opset ? NULL : scope_find_callee(r->scope, name);
  if (defined) return call_term(r, *defined, with_arguments(r, s, call));
  if (s->source->is_library && syntax_is_call(s, "refuse"))
    return call_refuse(r, with_arguments(r, s, call));
  if (s->source->is_library && syntax_is_call(s, "is_constant"))
    return call_is_constant(r, with_arguments(r, s, call));
  if (syntax_is_call(s, "constant")) return call_for_memory(r, s, BINDING_DATA, call);
  if (syntax_is_call(s, "storage")) return call_for_memory(r, s, BINDING_STORAGE, call);
  if (syntax_is_call(s, "view")) return call_for_memory(r, s, BINDING_VIEW, call);

  int version = opset ? (int)literal_integer(c, opset, 1, INT_MAX) : INT_MAX;
  const Operator *op = operator_find(c, name, version);
  if (op) return call_operator(r, op, s, call);
  if (opset) syntax_fail(c, s, "there is no operator `%s` at opset %d", name, version);
  if (syntax_is_call(s, "compute")) return call_compute(r, s, call);
  DType type;
  if (dtype_parse(name, &type)) return call_cast(r, type, with_arguments(r, s, call));
  if (builtin_exists(c, name)) return call_builtin(r, name, with_arguments(r, s, call));
  if (!scope_find(r->scope, name) && !syntax_attribute(c, s->value)) refuse_callee(r, s->value);
  return call_evaluated(r, s, call);
}

Site read_call_site(GraphReader *r, const Syntax *s) {
  if (!syntax_keyword(s, "origins") && !syntax_keyword(s, "faults")) return (Site){0};
  Names names = {.c = r->c};
  Syntax site = *s;
  site.items = (SyntaxList){0};
  FOR_EACH (item, s->items)
    if (item->kind == SYNTAX_KEYWORD)
      PUSH(r->c, site.items,
           string_equal(item->word, "faults") ? exact_syntax(r, &names, item) : item);
  return read_site(&names, &site);
}

Term evaluate_call(GraphReader *r, const Syntax *whole, ValueList wish) {
  const Syntax *s = call_without_site(r->c, whole);
  Call call = {.at = whole, .site = read_call_site(r, whole), .wish = wish};
  return s->value->kind == SYNTAX_NAME ? call_by_name(r, s, call) : call_evaluated(r, s, call);
}
