// Evaluates the condition of a user's rule, and the numbers and lists of its replacement. They are
// expressions as in scripts, over the names of the pattern. The functions that only rules have are
// worked out first, and each call of one becomes one more name.
#include "ir/external.h"
#include "pass/rewrite_engine.h"
#include "text/extension.h"
#include "text/reader.h"

// How many calls is_constant looks through.
enum { MAX_FOLDED = 8 };

// A rule runs before constants are folded.
static bool will_be_constant(const Value *value, int depth) {
  if (!value || value_is_constant(value)) return true;
  const Binding *call = value->definition;
  if (!call || call->kind != BINDING_OPERATOR || depth == MAX_FOLDED) return false;
  FOR_EACH (argument, call->arguments)
    if (!will_be_constant(argument, depth + 1)) return false;
  const Kernel *kernel = call->call.instance->kernel;
  return !kernel->sizes.count && !kernel_needs_function(kernel);
}

static Argument truth(Context *c, bool value) {
  return (Argument){ARGUMENT_SCALAR, .scalar = expr_bool(c, value)};
}

// Each gives ARGUMENT_NONE where it has no answer. Only `is_constant` is shown an omitted tensor.
static Argument is_constant(Context *c, const Value *x) {
  return truth(c, x && will_be_constant(x, 0));
}

static Argument number_of(Context *c, const Expr *e) {
  if (!expr_is_constant(e))
    return (Argument){ARGUMENT_SCALAR,
                      .scalar = dtype_is_float(e->type) ? e : expr_cast(c, DTYPE_INDEX, e)};
  if (dtype_is_float(e->type)) return (Argument){ARGUMENT_REAL, .real = e->constant.real};
  if (e->type == DTYPE_UINT64 && e->constant.integer < 0)
    return (Argument){ARGUMENT_SCALAR, .scalar = e};
  return (Argument){ARGUMENT_INTEGER, .integer = e->constant.integer};
}

static Argument list_of(Context *c, ExprList list) {
  Argument numbers = {ARGUMENT_LIST, .items = {0}};
  FOR_EACH (e, list) PUSH(c, numbers.items, number_of(c, e));
  return numbers;
}

static Argument value(Context *c, const Value *x) {
  if (!x->type->known || x->type->shape.count > 1) return (Argument){.kind = ARGUMENT_NONE};
  return x->type->shape.count ? list_of(c, x->type->elements)
                              : number_of(c, x->type->elements.items[0]);
}

static Argument only(Context *c, const Value *x) {
  if (!x->type->known || x->type->elements.count != 1) return (Argument){.kind = ARGUMENT_NONE};
  return number_of(c, x->type->elements.items[0]);
}

static Argument rank(Context *c, const Value *x) {
  return number_of(c, expr_index(c, x->type->shape.count));
}

static const struct {
  const char *name;
  Argument (*compute)(Context *c, const Value *x);
} functions[] = {{"is_constant", is_constant}, {"value", value}, {"only", only}, {"rank", rank}};

StringList user_rule_functions(Context *c) {
  StringList names = string_split(c, "len min max abs int float", " ");
  FOR_RANGE (i, COUNT_OF(functions)) PUSH(c, names, name_of(c, functions[i].name));
  return names;
}

typedef struct Evaluation {
  const Match *m;
  ScriptCall names;
  bool unknown; // a function has had no answer
} Evaluation;

static Evaluation begin(const Match *m) {
  Context *c = m->b->c;
  Evaluation e = {m, .names = {.globals = extension_of_rule(c, m->rule)->statements,
                               .symbols = m->b->graph.symbols,
                               .facts = m->b->facts}};
  FOR_EACH (capture, m->captures) {
    Operand operand = capture.operand;
    Argument argument = {.kind = ARGUMENT_NONE};
    if (operand.value) argument = (Argument){ARGUMENT_TENSOR, .type = operand.value->type};
    if (operand.attribute) argument = argument_of_attribute(c, *operand.attribute);
    argument.keyword = capture.name;
    argument.position = e.names.arguments.count;
    PUSH(c, e.names.arguments, argument);
  }
  return e;
}

static const Syntax *name_call(Evaluation *e, const Syntax *call, int function) {
  Context *c = e->m->b->c;
  const Syntax *name = call_arguments(c, call, "x")[0];
  const Operand *operand = name->kind == SYNTAX_NAME ? match_captured(e->m, name->word) : NULL;
  if (!operand || operand->attribute)
    syntax_fail(c, name, "expected the name of a tensor that has matched");
  Argument answer = {.kind = ARGUMENT_NONE};
  if (operand->value || functions[function].compute == is_constant)
    answer = functions[function].compute(c, operand->value);
  e->unknown |= answer.kind == ARGUMENT_NONE;
  answer.keyword =
      name_format(c, "%s of %s %d", call->value->word, name->word, e->names.arguments.count);
  PUSH(c, e->names.arguments, answer);
  return CLONE(
      c, (&(Syntax){SYNTAX_NAME, call->source, call->begin, call->end, .word = answer.keyword}));
}

static const Syntax *name_calls(Evaluation *e, const Syntax *s) {
  Context *c = e->m->b->c;
  if (!s) return NULL;
  FOR_RANGE (i, COUNT_OF(functions))
    if (syntax_is_call(s, functions[i].name)) return name_call(e, s, i);
  Syntax *named = CLONE(c, s);
  named->left = name_calls(e, s->left);
  named->right = name_calls(e, s->right);
  named->value = name_calls(e, s->value);
  named->condition = name_calls(e, s->condition);
  named->items = LIST_COPY(c, s->items);
  FOR_RANGE (i, s->items.count) named->items.items[i] = name_calls(e, s->items.items[i]);
  return named;
}

Argument user_rule_evaluate(Match *m, const Syntax *s) {
  Evaluation e = begin(m);
  s = name_calls(&e, s);
  return script_evaluate(m->b->c, s, e.names);
}

// Whether the condition is known to come out as `wanted`. One on a size that is known only at run
// time, or on an element that is not known, may be known neither way.
static bool comes_out(const Match *m, const Syntax *s, bool wanted) {
  Context *c = m->b->c;
  if (rule_is_word(s, SYNTAX_UNARY, "not")) return comes_out(m, s->value, !wanted);
  bool is_and = rule_is_word(s, SYNTAX_BINARY, "and");
  if (is_and || rule_is_word(s, SYNTAX_BINARY, "or"))
    return is_and == wanted ? comes_out(m, s->left, wanted) && comes_out(m, s->right, wanted)
                            : comes_out(m, s->left, wanted) || comes_out(m, s->right, wanted);
  Evaluation e = begin(m);
  const Syntax *named = name_calls(&e, s);
  if (e.unknown) return false;
  Argument answer = script_evaluate(c, named, e.names);
  if (answer.kind == ARGUMENT_INTEGER) return (answer.integer != 0) == wanted;
  if (answer.kind != ARGUMENT_SCALAR || answer.scalar->type != DTYPE_BOOL)
    syntax_fail(c, s, "expected a condition, such as `rank(x) == 2`");
  return prove(c, m->b->facts, wanted ? answer.scalar : expr_unary(c, EXPR_NOT, answer.scalar));
}

bool user_rule_accepts(Match *m) {
  const Syntax *condition = syntax_keyword(m->rule, "when");
  if (condition && !comes_out(m, condition, true)) return false;
  Evaluation e = begin(m);
  name_calls(&e, m->rule->items.items[1]);
  return !e.unknown;
}
