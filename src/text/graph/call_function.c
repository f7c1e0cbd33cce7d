// Calls of graph functions: a binding that calls one of the module, or a generic one's body read
// in place.
#include "ir/spell.h"
#include "text/graph/reader.h"

void fit_shape(Context *c, Fit *fit, ExprList written, const Type *actual) {
  FOR_RANGE (axis, written.count == actual->shape.count ? written.count : 0) {
    const Expr *size = written.items[axis];
    if (size->kind != EXPR_VARIABLE || CONTAINS(fit->sizes, size)) continue;
    PUSH(c, fit->sizes, size);
    PUSH(c, fit->values, actual->shape.items[axis]);
  }
}

static bool fit_type(Context *c, Fit *fit, const Type *written, const Type *actual) {
  if (written->kind != actual->kind || written->parts.count != actual->parts.count ||
      written->element != actual->element || written->shape.count != actual->shape.count)
    return false;
  fit_shape(c, fit, written->shape, actual);
  FOR_RANGE (i, written->parts.count)
    if (!fit_type(c, fit, written->parts.items[i], actual->parts.items[i])) return false;
  return true;
}

static void check_extents(GraphReader *r, const Fit *fit, const Value *parameter, Term argument) {
  Context *c = r->c;
  ExprList written = type_extents(c, parameter->type),
           actual = type_extents(c, argument.value->type);
  FOR_RANGE (axis, written.count) {
    const Expr *wanted = expr_substitute(c, written.items[axis], fit->sizes, fit->values);
    const char *text =
        format(c, "axis %d of the input '%s' of '%s' has size {}; it must be {}", axis,
               spell_literally(c, value_label(parameter)), spell_literally(c, fit->callee));
    add_check(r, argument.at, expr_eq(c, actual.items[axis], wanted),
              (Message){text, LIST_OF(c, ExprList, actual.items[axis], wanted)});
  }
}

static void check_range(GraphReader *r, const Fit *fit, const Syntax *at, Symbol symbol) {
  Context *c = r->c;
  if (!fit->values.count || !CONTAINS(fit->sizes, symbol.variable))
    syntax_fail(c, at, "`%s` must be a whole extent of some parameter of `%s`",
                symbol.variable->name, fit->callee);
  const Expr *value = fit->values.items[INDEX_OF(fit->sizes, symbol.variable)];
  const char *what =
      format(c, "the size '%s' of '%s' is {}; it must be at",
             spell_literally(c, symbol_label(symbol)), spell_literally(c, fit->callee));
  const Expr *low = expr_index(c, symbol.low), *high = expr_index(c, symbol.high);
  if (symbol.low > 0)
    add_check(r, at, expr_le(c, low, value),
              (Message){format(c, "%s least {}", what), LIST_OF(c, ExprList, value, low)});
  if (symbol.high < INT64_MAX)
    add_check(r, at, expr_le(c, value, high),
              (Message){format(c, "%s most {}", what), LIST_OF(c, ExprList, value, high)});
}

Fit fit_arguments(GraphReader *r, const char *callee, const Syntax *at, const Graph *signature,
                  TermList arguments) {
  Context *c = r->c;
  Fit fit = {.callee = callee};
  ValueList parameters = signature->parameters;
  EXPECT(c, arguments.count == parameters.count);
  FOR_RANGE (i, parameters.count) {
    const Type *type = parameters.items[i]->type;
    Term *argument = &arguments.items[i];
    *argument = term_value(argument->at, value_of_term(r, *argument, type, NO_WISH));
    if (!fit_type(c, &fit, type, argument->value->type))
      syntax_fail(c, argument->at, "the input `%s` of `%s` is %s, but this is %s",
                  value_label(parameters.items[i]), callee, type_spell(c, type),
                  type_spell(c, argument->value->type));
  }
  FOR_EACH (symbol, signature->symbols) check_range(r, &fit, at, symbol);
  FOR_RANGE (i, parameters.count) check_extents(r, &fit, parameters.items[i], arguments.items[i]);
  return fit;
}

static StringList parameter_names(Context *c, const Syntax *def) {
  StringList names = {0};
  FOR_EACH (parameter, def->items) {
    bool is_labelled = syntax_is_call(parameter->annotation, "tensor");
    const Syntax *label = is_labelled ? syntax_keyword(parameter->annotation, "label") : NULL;
    PUSH(c, names, label ? literal_string(c, label) : parameter->word);
  }
  return names;
}

static Term call_graph(GraphReader *r, const Function *function, Call call) {
  Context *c = r->c;
  const Graph *callee = function->graph;
  TermList given =
      match_all_arguments(r, function->def->word, parameter_names(c, function->def), call);
  Binding draft = {BINDING_CALL, .site = site_for(r, call.at, call.site), .callee = callee};
  FOR_RANGE (i, given.count)
    PUSH(c, draft.arguments,
         value_of_term(r, given.items[i], callee->parameters.items[i]->type, NO_WISH));
  draft.results = drafts_for(r, call.wish, callee->outputs.count, "result");
  return term_of_values(c, call.at, add_binding(r, call.at, draft));
}

// Binds the parameters in `inner`, and the sizes in their annotations.
static void bind_parameters(GraphReader *r, GraphReader *inner, const Syntax *def, Call call) {
  Context *c = r->c;
  Matching m = {call.at, def->word, parameter_names(c, def), .next = 0};
  TermList given = match_arguments(c, &m, call.arguments), typed = {0};
  Graph signature = read_signature(inner, def);
  FOR_RANGE (i, given.count) {
    const Syntax *parameter = def->items.items[i];
    Term t = given.items[i];
    if (t.kind == TERM_UNSET && !parameter->value) matching_fail_missing(c, &m, i);
    if (t.kind == TERM_UNSET) t = evaluate(inner, parameter->value);
    if (parameter_is_typed(parameter)) PUSH(c, typed, t);
    Name name = name_of(c, parameter->word + (*parameter->word == '*'));
    if (*name) scope_bind(c, inner->scope, name, t);
  }
  Fit fit = fit_arguments(r, def->word, call.at, &signature, typed);
  FOR_RANGE (i, fit.sizes.count)
    scope_bind(c, inner->scope, fit.sizes.items[i]->name, term_number(def, fit.values.items[i]));
  FOR_RANGE (i, typed.count)
    scope_bind(c, inner->scope, signature.parameters.items[i]->name, typed.items[i]);
}

static Term call_inlined(GraphReader *r, const Function *function, Call call) {
  // A call takes much more of the stack than a level of an expression.
  enum { DEPTH_OF_CALL = 8 };
  GraphReader inner = reader_for_function(function->home, r->depth + DEPTH_OF_CALL);
  inner.constant = r->constant;
  bind_parameters(r, &inner, function->def, call);
  return read_body(&inner, function->def);
}

Term call_function(GraphReader *r, const Function *function, Call call) {
  switch (function->kind) {
  case FUNCTION_KERNEL: return call_kernel(r, function, call);
  case FUNCTION_SCRIPT: return call_script(r, function, call);
  case FUNCTION_MODEL: return call_model(r, function, call);
  case FUNCTION_GRAPH:
  case FUNCTION_INLINED: break;
  }
  // Sizes from data are new symbols at each call.
  bool is_called =
      function->kind == FUNCTION_GRAPH && !r->constant && !graph_reads_sizes(r->c, function->graph);
  return is_called ? call_graph(r, function, call) : call_inlined(r, function, call);
}
