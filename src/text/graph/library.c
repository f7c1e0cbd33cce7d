// Reads the graph function that composes an operator, in place of a call of that operator. The
// function names what it needs among the row's arguments and attributes, `opset` and `outputs`.
#include "text/library.h"

#include "text/argument.h"
#include "text/graph/reader.h"

Library *library_open(Context *c, SyntaxList statements) {
  Library *library = module_reader(builder_create(c), "the operators", NULL);
  library->statements = statements;
  read_statements(library);
  EXPECT(c, !library->builder->module.constants.count);
  return library;
}

static const Function *function_named(const Library *library, const char *name) {
  Context *c = library->c;
  const Term *found = scope_find(library->scope, name_of(c, name));
  if (!found || found->kind != TERM_FUNCTION)
    fail(c, ERROR_INTERNAL, "no file of src/ops defines `%s`", name);
  return found->function;
}

const Syntax *library_find(const Library *library, const char *function) {
  return function_named(library, function)->def;
}

static Term placed(Term t, const Syntax *at) {
  t.at = at;
  FOR_RANGE (i, term_has_items(t) ? t.items.count : 0)
    t.items.items[i] = placed(t.items.items[i], at);
  return t;
}

static Term term_for(Context *c, const Syntax *parameter, const Binding *call, const Map *tables) {
  const Value *table = map_get(tables, parameter->word);
  if (table) return term_value(parameter, table);
  const Formals *formals = c->operators->signature(c, call->call.op);
  Name name = parameter->word;
  Term none = {.kind = TERM_NONE, .at = parameter};
  int position = formal_find(formals->arguments, name);
  if (position >= 0 && formals->variadic) {
    Term all = {TERM_LIST, parameter, .items = {0}};
    FOR_EACH (argument, call->arguments) PUSH(c, all.items, term_value(parameter, argument));
    return all;
  }
  if (position >= 0) {
    const Value *given = position < call->arguments.count ? call->arguments.items[position] : NULL;
    return given ? term_value(parameter, given) : none;
  }
  const Attribute *attribute = attribute_find(call->call.attributes, name);
  if (attribute)
    return placed(term_of_argument(c, argument_of_attribute(c, *attribute), (TermList){0}),
                  parameter);
  if (string_equal(name, "opset")) return term_integer(c, parameter, call->call.op->since);
  if (string_equal(name, "outputs")) return term_integer(c, parameter, call->results.count);
  return none;
}

ValueList library_compose(Library *library, Builder *b, const char *name, const Binding *call,
                          const Map *tables) {
  Context *c = b->c;
  const Function *function = function_named(library, name);
  library->builder = b;
  library->steps = 0;
  GraphReader r = reader_for_function(library, 0);
  r.constant = call->constant;
  Call inner = {.at = function->def};
  FOR_EACH (parameter, function->def->items)
    PUSH(c, inner.arguments, term_for(c, parameter, call, tables));
  Term returned = call_function(&r, function, inner);

  TermList items = returned.kind == TERM_TUPLE ? returned.items : LIST_OF(c, TermList, returned);
  ValueList results = {0};
  FOR_EACH (item, items)
    if (results.count < call->results.count)
      PUSH(c, results, value_of_term(&r, item, NULL, NO_WISH));
  return results;
}

Term call_refuse(GraphReader *r, Call call) {
  Context *c = r->c;
  StringList words = {0};
  FOR_EACH (part, call.arguments)
    PUSH(c, words,
         part.kind == TERM_STRING  ? part.string
         : part.kind == TERM_DTYPE ? dtype_name(part.dtype)
                                   : format(c, "%lld", (long long)term_constant(c, part)));
  fail(c, ERROR_UNSUPPORTED, "%s", join(c, words, ""));
}

Term call_is_constant(GraphReader *r, Call call) {
  EXPECT(r->c, call.arguments.count == 1);
  return term_number(call.at, expr_bool(r->c, term_is_constant(call.arguments.items[0])));
}
