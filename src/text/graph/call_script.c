// What the reader of scripts does for a graph function. It reads a script, or `compute`, at the
// types and values of the arguments. It also takes every step that is no call of an operator: those
// on numbers and lists, and the functions that no operator stands for. So these mean the same in
// both.
#include "ir/spell.h"
#include "text/graph/reader.h"

ArgumentList script_constants(GraphReader *r, const ModuleReader *home, TermList *passed) {
  ArgumentList constants = {0};
  FOR_EACH (s, home->statements)
    FOR_EACH (name, s->kind == SYNTAX_ASSIGN ? literal_items(r->c, s->left) : (SyntaxList){0}) {
      const Term *t = name->kind == SYNTAX_NAME ? scope_find(home->scope, name->word) : NULL;
      if (t && term_is_tensor(*t))
        PUSH(r->c, constants, value_argument(r->c, with_keyword(r->c, name->word, *t), passed));
    }
  return constants;
}

// A script finds a function's names in its own file, which is `home`'s; or it is NULL.
static ScriptCall script_call_of(GraphReader *r, const ModuleReader *home, Call call,
                                 TermList *passed) {
  ScriptCall script = {.at = call.at, .depth = r->depth - SPARE_DEPTH};
  FOR_EACH (t, call.arguments) PUSH(r->c, script.arguments, argument_of_term(r, t, passed));
  if (!r->constant) {
    script.symbols = r->builder->graph.symbols;
    script.facts = r->builder->facts;
  }
  if (!home) return script;
  FOR_EACH (t, *passed)
    if (t.kind == TERM_FUNCTION && (t.function->kind == FUNCTION_MODEL || t.function->home != home))
      syntax_fail(r->c, t.at, "a script calls only the functions of its own file");
  script.globals = home->statements;
  script.constants = script_constants(r, home, passed);
  return script;
}

static void add_requirements(GraphReader *r, const Syntax *at, RequirementList requirements) {
  FOR_EACH (needed, requirements) add_check(r, at, needed.condition, needed.message);
}

static Term add_instance(GraphReader *r, const Instance *instance, Call call, TermList passed) {
  Context *c = r->c;
  add_requirements(r, call.at, instance->requirements);
  Binding draft = {BINDING_KERNEL, .site = {call.site.origins, instance->faults},
                   .kernel = instance->kernel};
  FOR_EACH (position, instance->arguments) {
    EXPECT(c, position >= 0 && position < passed.count);
    PUSH(c, draft.arguments, passed.items[position].value);
  }
  return add_kernel_call(r, call, draft);
}

Term call_script(GraphReader *r, const Function *function, Call call) {
  TermList passed = {0};
  ScriptCall script = script_call_of(r, function->home, call, &passed);
  script.trace = function->trace;
  return add_instance(r, script_instantiate(r->c, function->def, script), call, passed);
}

// The keywords of the call's arguments are the names in `s`.
static Term add_expression(GraphReader *r, const Syntax *s, const ModuleReader *home, Call call) {
  Context *c = r->c;
  TermList passed = {0};
  ScriptCall script = script_call_of(r, home, call, &passed);
  FOR_RANGE (i, call.arguments.count)
    script.arguments.items[i].weak |= call.arguments.items[i].weak;
  Name name = call.wish.count
                  ? name_format(c, "compute_%s", spell_identifier(c, call.wish.items[0]->name))
                  : name_of(c, "computed");
  return add_instance(r, script_instantiate_expression(c, name, s, script), call, passed);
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
  if (!bound || bound->kind == TERM_UNSET) return;
  if (bound->kind == TERM_FUNCTION && bound->function->def->word == s->word) return; // a global
  FOR_EACH (earlier, *captured)
    if (earlier.keyword == s->word) return;
  PUSH(c, *captured, with_keyword(c, s->word, evaluate(r, s)));
}

Term call_compute(GraphReader *r, const Syntax *s, Call call) {
  capture_names(r, s, (NameList){0}, &call.arguments);
  return add_expression(r, s, r->module, call);
}

const Syntax *operand_syntax(Context *c, TermList *operands, Term t) {
  Name name = name_format(c, "operand %d", operands->count); // no text can spell it
  PUSH(c, *operands, with_keyword(c, name, t));
  return CLONE(c, (&(Syntax){SYNTAX_NAME, t.at->source, t.at->begin, t.at->end, .word = name}));
}

// Python's numbers are bool, index and float64; any other is a tensor of rank 0.
static Term as_python_number(GraphReader *r, Term t) {
  DType type = t.kind == TERM_NUMBER ? t.number->type : DTYPE_INDEX;
  if (t.literal || type == DTYPE_INDEX || type == DTYPE_BOOL || type == DTYPE_FLOAT64) return t;
  return term_value(t.at, tensor_of_term(r, t, type, NO_WISH));
}

Term fold_step(GraphReader *r, Syntax step, TermList operands) {
  Context *c = r->c;
  const Syntax *s = CLONE(c, &step);
  TermList passed = {0};
  RequirementList requirements;
  ScriptCall script = script_call_of(r, NULL, (Call){s, operands, .wish = NO_WISH}, &passed);
  Term t = term_of_argument(c, script_fold(c, s, script, &requirements), passed);
  add_requirements(r, s, requirements);
  reader_count_steps(r, s, term_size(t) + term_size((Term){TERM_LIST, s, .items = operands}));
  return as_python_number(r, t);
}

Term fold_expression(GraphReader *r, const Syntax *s) {
  TermList operands = {0};
  capture_names(r, s, (NameList){0}, &operands);
  return fold_step(r, *s, operands);
}

Term compute_step(GraphReader *r, Syntax step, TermList operands, ValueList wish) {
  const Syntax *s = CLONE(r->c, &step);
  return add_expression(r, s, NULL, (Call){s, operands, .wish = wish});
}
