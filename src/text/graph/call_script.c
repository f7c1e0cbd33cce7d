// Calls of scripts, and `compute`: each is read at the types and values of its arguments.
#include "ir/spell.h"
#include "text/graph/reader.h"
#include "text/script/script.h"

static Argument number_argument(const Expr *number) {
  if (expr_is_constant(number) && number->type == DTYPE_INDEX)
    return (Argument){ARGUMENT_INTEGER, .integer = number->constant.integer};
  if (expr_is_constant(number) && number->type == DTYPE_FLOAT64)
    return (Argument){ARGUMENT_REAL, .real = number->constant.real};
  return (Argument){ARGUMENT_SCALAR, .scalar = number};
}

// Tensors are numbered by their place in `tensors`.
static Argument script_argument(GraphReader *r, Term t, ValueList *tensors) {
  Context *c = r->c;
  Argument argument = {.kind = ARGUMENT_NONE};
  if (t.kind == TERM_NUMBER) {
    argument = number_argument(t.number);
    if (argument.kind == ARGUMENT_SCALAR && t.number->type == DTYPE_FLOAT64)
      argument.scalar = expr_cast(c, DTYPE_FLOAT32, t.number);
  } else if (t.kind == TERM_STRING) {
    argument = (Argument){ARGUMENT_STRING, .string = name_of(c, t.string)};
  } else if (t.kind == TERM_DTYPE) {
    argument = (Argument){ARGUMENT_DTYPE, .dtype = t.dtype};
  } else if (term_is_tensor(t)) {
    argument = (Argument){ARGUMENT_TENSOR, .position = tensors->count, .type = t.value->type};
    PUSH(c, *tensors, t.value);
  } else if (t.kind == TERM_FUNCTION) {
    term_refuse(c, t, "a tensor, a number, a string, a type or a list");
  } else if (t.kind != TERM_NONE) {
    argument = (Argument){ARGUMENT_LIST, .items = {0}};
    FOR_EACH (item, items_of(r, t)) PUSH(c, argument.items, script_argument(r, item, tensors));
  }
  argument.at = t.at;
  argument.keyword = t.keyword;
  return argument;
}

ArgumentList script_constants(GraphReader *r, const ModuleReader *home, ValueList *tensors) {
  ArgumentList constants = {0};
  FOR_EACH (s, home->statements)
    FOR_EACH (name, s->kind == SYNTAX_ASSIGN ? literal_items(r->c, s->left) : (SyntaxList){0}) {
      const Term *t = name->kind == SYNTAX_NAME ? scope_find(home->scope, name->word) : NULL;
      if (t && term_is_tensor(*t))
        PUSH(r->c, constants, script_argument(r, with_keyword(r->c, name->word, *t), tensors));
    }
  return constants;
}

static ScriptCall script_call_of(GraphReader *r, const ModuleReader *home, Call call,
                                 ValueList *tensors) {
  ScriptCall script = {.at = call.at, .globals = home->statements};
  FOR_EACH (t, call.arguments) PUSH(r->c, script.arguments, script_argument(r, t, tensors));
  script.constants = script_constants(r, home, tensors);
  if (r->constant) return script;
  script.symbols = r->builder->graph.symbols;
  script.facts = r->builder->facts;
  return script;
}

static Term add_instance(GraphReader *r, const Instance *instance, Call call, ValueList tensors) {
  Context *c = r->c;
  FOR_EACH (needed, instance->requirements) add_check(r, call.at, needed.condition, needed.message);
  Binding draft = {BINDING_KERNEL, .site = {call.site.origins, instance->faults},
                   .kernel = instance->kernel};
  FOR_EACH (position, instance->arguments) {
    EXPECT(c, position >= 0 && position < tensors.count);
    PUSH(c, draft.arguments, tensors.items[position]);
  }
  return add_kernel_call(r, call, draft);
}

Term call_script(GraphReader *r, const Function *function, Call call) {
  ValueList tensors = {0};
  ScriptCall script = script_call_of(r, function->home, call, &tensors);
  script.trace = function->trace;
  return add_instance(r, script_instantiate(r->c, function->def, script), call, tensors);
}

// Adds an argument for each name in `s` that the scope has, but for the lambdas' own.
static void capture_names(GraphReader *r, const Syntax *s, NameList hidden, TermList *captured) {
  Context *c = r->c;
  if (s->kind == SYNTAX_LAMBDA)
    FOR_EACH (parameter, s->items) PUSH(c, hidden, parameter->word);
  FOR_EACH (part, syntax_parts(c, s)) capture_names(r, part, hidden, captured);
  if (s->kind != SYNTAX_NAME || CONTAINS(hidden, s->word)) return;
  const Term *bound = scope_find(r->scope, s->word);
  const Syntax *attribute = bound ? NULL : syntax_attribute(c, s);
  if (attribute) capture_names(r, attribute->value, hidden, captured);
  if (!bound || bound->kind == TERM_FUNCTION || bound->kind == TERM_UNSET) return;
  FOR_EACH (earlier, *captured)
    if (earlier.keyword == s->word) return;
  PUSH(c, *captured, with_keyword(c, s->word, evaluate(r, s)));
}

Term call_compute(GraphReader *r, const Syntax *s, Call call) {
  Context *c = r->c;
  capture_names(r, s, (NameList){0}, &call.arguments);
  ValueList tensors = {0};
  ScriptCall script = script_call_of(r, r->module, call, &tensors);
  Name name = name_format(c, "compute%s%s", call.wish.count ? "_" : "",
                          call.wish.count ? spell_identifier(c, call.wish.items[0]->name) : "");
  return add_instance(r, script_instantiate_expression(c, name, s, script), call, tensors);
}
