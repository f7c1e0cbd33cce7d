// The rewriter visits each call once, in order, and matches it against the new graph, in which its
// arguments are already rewritten. So one pass collapses a chain of any length.
#include "pass/rewrite.h"

#include <float.h>
#include <limits.h>
#include <math.h>

#include "text/syntax.h"

enum { MAX_STEPS = 16, MAX_DEPTH = 4, MAX_ARITY = 4, NEAR_EPSILONS = 8 };

typedef struct Engine {
  SyntaxList rules;
  const RuleFunction *functions;
  Uses uses;   // of the old graph
  Map readers; // how often each new value is read or returned, by calls built and still to come
  int depth;   // of the replacements that are being built
} Engine;

typedef struct Capture {
  Name name;
  Operand operand;
} Capture;

typedef struct Match {
  Builder *b;
  Engine *engine;
  const Syntax *rule;
  const Value *result; // gives the type and the shape
  LIST(Capture) captures;
  BindingList calls; // inner ones first
  unsigned swaps;    // a bit for each commutative call, in the order met
  int commutative_count;
} Match;

static bool is_word(const Syntax *s, SyntaxKind kind, const char *word) {
  return s->kind == kind && string_equal(s->word, word);
}

static const Operand *captured(const Match *m, Name name) {
  FOR_RANGE (i, m->captures.count)
    if (m->captures.items[i].name == name) return &m->captures.items[i].operand;
  return NULL;
}

static bool holds_only(Context *c, Operand operand, double number) {
  if (operand.value) {
    const Type *type = operand.value->type;
    if (!type->known || (!dtype_is_float(type->element) && number != trunc(number))) return false;
    FOR_EACH (element, type->elements)
      if (element != expr_number(c, type->element, number)) return false;
    return true;
  }
  const Attribute *a = operand.attribute;
  if (a && a->kind == ATTRIBUTE_INTEGER) return (double)a->integer == number;
  if (a && a->kind == ATTRIBUTE_REAL)
    return a->real == number && !signbit(a->real) == !signbit(number);
  if (!a || a->kind != ATTRIBUTE_INTEGERS) return false;
  FOR_EACH (integer, a->integers)
    if ((double)integer != number) return false;
  return true;
}

// Allows for a few roundings, and for a constant that was typed with six or seven digits.
static bool is_near(Operand operand, double number) {
  const Attribute *a = operand.attribute;
  if (a)
    return a->kind == ATTRIBUTE_REAL && fabs(a->real / number - 1) <= NEAR_EPSILONS * FLT_EPSILON;
  const Type *type = operand.value ? operand.value->type : NULL;
  if (!type || !type->known || !dtype_is_float(type->element)) return false;
  double slack = NEAR_EPSILONS * (type->element == DTYPE_FLOAT64 ? DBL_EPSILON : FLT_EPSILON);
  FOR_EACH (element, type->elements)
    if (!expr_is_constant(element) || !(fabs(element->constant.real / number - 1) <= slack))
      return false;
  return true;
}

static bool match(Match *m, const Syntax *pattern, Operand operand);
static bool match_call(Match *m, const Syntax *pattern, const Binding *call);

static bool match_definition(Match *m, const Syntax *pattern, const Value *value) {
  return value && value->definition && !value_is_constant(value) &&
         value->definition->results.count == 1 && match_call(m, pattern, value->definition);
}

static bool match_either(Match *m, const Syntax *pattern, Operand operand) {
  Match before = *m;
  if (match(m, pattern->left, operand)) return true;
  m->captures = before.captures, m->calls = before.calls;
  return match(m, pattern->right, operand);
}

static bool match(Match *m, const Syntax *pattern, Operand operand) {
  Context *c = m->b->c;
  const Value *value = operand.value;
  const Attribute *attribute = operand.attribute;
  if (is_word(pattern, SYNTAX_BINARY, "|")) return match_either(m, pattern, operand);
  if (syntax_is_call(pattern, "near")) return is_near(operand, pattern->items.items[0]->real);
  if (pattern->kind == SYNTAX_INTEGER) return holds_only(c, operand, (double)pattern->integer);
  if (pattern->kind == SYNTAX_REAL) return holds_only(c, operand, pattern->real);
  if (pattern->kind == SYNTAX_STRING)
    return attribute && attribute->kind == ATTRIBUTE_STRING &&
           string_equal(attribute->string, pattern->word);
  if (pattern->kind == SYNTAX_CALL)
    return value && map_get_integer(&m->engine->readers, value) == 1 &&
           match_definition(m, pattern, value);
  if (pattern->kind != SYNTAX_NAME) syntax_fail(c, pattern, "this is not a pattern");
  if (syntax_is_name(pattern, "_")) return true;
  if (syntax_is_name(pattern, "None")) return !value && !attribute;
  const Operand *earlier = captured(m, pattern->word);
  if (earlier) return earlier->value == value && earlier->attribute == attribute;
  PUSH(c, m->captures, (Capture){pattern->word, operand});
  const Syntax *spelled = syntax_keyword(m->rule, pattern->word);
  return !spelled || match_definition(m, spelled, value);
}

static bool names_operator(const Syntax *callee, const Operator *op) {
  if (is_word(callee, SYNTAX_BINARY, "|"))
    return names_operator(callee->left, op) || names_operator(callee->right, op);
  return syntax_is_name(callee, op->name);
}

static bool match_call(Match *m, const Syntax *pattern, const Binding *call) {
  if (call->kind != BINDING_OPERATOR || !names_operator(pattern->value, call->call.op))
    return false;
  ValueList arguments = call->arguments;
  bool commutes = call->call.op->commutes && arguments.count == 2;
  bool swapped = commutes && (m->swaps >> m->commutative_count++ & 1);
  int position = 0;
  FOR_EACH (item, pattern->items) {
    bool keyword = item->kind == SYNTAX_KEYWORD;
    Operand operand = {0};
    if (keyword) operand.attribute = attribute_find(call->call.attributes, item->word);
    if (!keyword && position < arguments.count)
      operand.value = arguments.items[position++ ^ swapped];
    if (!match(m, keyword ? item->value : item, operand)) return false;
  }
  while (position < arguments.count)
    if (arguments.items[position++]) return false;
  PUSH(m->b->c, m->calls, call);
  return true;
}

static Operand evaluate(Match *m, const Syntax *s);

// Finds the function that `call` names, and evaluates its operands.
static const RuleFunction *prepare(Match *m, const Syntax *call, bool predicate,
                                   Operand operands[MAX_ARITY]) {
  for (const RuleFunction *f = m->engine->functions; f->name; f++) {
    if (!syntax_is_call(call, f->name) || call->items.count != f->arity) continue;
    if (predicate != (f->holds != NULL)) continue;
    EXPECT(m->b->c, f->arity <= MAX_ARITY);
    FOR_RANGE (i, f->arity) operands[i] = evaluate(m, call->items.items[i]);
    return f;
  }
  syntax_fail(m->b->c, call, "this is no %s that the rules know",
              predicate ? "condition" : "name or function");
}

static Operand evaluate(Match *m, const Syntax *s) {
  Context *c = m->b->c;
  if (s->kind == SYNTAX_NAME && captured(m, s->word)) return *captured(m, s->word);
  if (s->kind == SYNTAX_INTEGER)
    return operand_of(c, (Attribute){.kind = ATTRIBUTE_INTEGER, .integer = s->integer});
  if (s->kind == SYNTAX_REAL)
    return operand_of(c, (Attribute){.kind = ATTRIBUTE_REAL, .real = s->real});
  if (s->kind == SYNTAX_STRING)
    return operand_of(c, (Attribute){.kind = ATTRIBUTE_STRING, .string = s->word});
  Operand operands[MAX_ARITY];
  return prepare(m, s, false, operands)->compute(m->b, operands);
}

static bool holds(Match *m, const Syntax *s) {
  if (is_word(s, SYNTAX_UNARY, "not")) return !holds(m, s->value);
  if (is_word(s, SYNTAX_BINARY, "and")) return holds(m, s->left) && holds(m, s->right);
  if (is_word(s, SYNTAX_BINARY, "or")) return holds(m, s->left) || holds(m, s->right);
  Operand operands[MAX_ARITY];
  return prepare(m, s, true, operands)->holds(m->b, operands);
}

static bool can_replace(const Value *replacement, const Value *result) {
  return replacement && replacement->type->element == result->type->element &&
         LISTS_EQUAL(replacement->type->shape, result->type->shape);
}

// Tries each way of swapping the operands of the commutative calls.
static bool match_rule(Match *m, const Syntax *rule, const Binding *root) {
  const Syntax *pattern = rule->items.items[0], *replacement = rule->items.items[1];
  if (!names_operator(pattern->value, root->call.op)) return false;
  const Syntax *condition = syntax_keyword(rule, "when");
  const Value *result = m->result;
  int depth = 0;
  for (unsigned swaps = 0; swaps < 1u << depth; swaps++) {
    *m = (Match){m->b, m->engine, rule, result, .swaps = swaps};
    PUSH(m->b->c, m->captures, (Capture){name_of(m->b->c, "result"), {.value = result}});
    if (match_call(m, pattern, root) && (!condition || holds(m, condition)) &&
        (replacement->kind == SYNTAX_CALL || can_replace(evaluate(m, replacement).value, result)))
      return true;
    if (m->commutative_count > depth) depth = m->commutative_count;
  }
  return false;
}

static void count_readers(Context *c, Engine *engine, const Value *value, int64_t change) {
  if (value)
    map_put_integer(c, &engine->readers, value, map_get_integer(&engine->readers, value) + change);
}

static void count_reads(Context *c, Engine *engine, const Binding *call, int64_t change) {
  FOR_EACH (argument, call->arguments) count_readers(c, engine, argument, change);
}

// The matched calls read nothing any more, but for those that something else still needs.
static void release_calls(const Match *m) {
  for (int i = m->calls.count - 1; i >= 0; i--) {
    const Binding *call = m->calls.items[i];
    if (call == LAST(m->calls) || !map_get_integer(&m->engine->readers, call->results.items[0]))
      count_reads(m->b->c, m->engine, call, -1);
  }
}

static const Value *apply_rules(Builder *b, Engine *engine, Binding draft, const Value *result);
static Binding build_call(Match *m, const Syntax *call, const Binding *root);

static Operand build_operand(Match *m, const Syntax *s, const Binding *root) {
  Builder *b = m->b;
  if (s->kind != SYNTAX_CALL || !b->c->operators->find(syntax_text(b->c, s->value), INT_MAX))
    return evaluate(m, s);
  Binding draft = build_call(m, s, root);
  draft.results = builder_draft(b, format(b->c, "%s_part", m->result->name), NULL, NULL);
  const Value *built = builder_add(b, draft)->results.items[0];
  const Value *better = apply_rules(b, m->engine, draft, built);
  return (Operand){.value = better ? better : built};
}

static Binding build_call(Match *m, const Syntax *call, const Binding *root) {
  Context *c = m->b->c;
  bool like = syntax_keyword(call, "like") != NULL;
  Binding draft = {BINDING_OPERATOR, .results = SLICE(root->results, 0, 1)};
  draft.call.op = like ? root->call.op : c->operators->find(syntax_text(c, call->value), INT_MAX);
  if (!draft.call.op) syntax_fail(c, call->value, "there is no such operator");
  FOR_EACH (attribute, root->call.attributes)
    if (like && !syntax_keyword(call, attribute.name)) PUSH(c, draft.call.attributes, attribute);
  FOR_EACH (item, call->items) {
    if (is_word(item, SYNTAX_KEYWORD, "like")) continue;
    Operand operand = build_operand(m, item->kind == SYNTAX_KEYWORD ? item->value : item, root);
    if (item->kind != SYNTAX_KEYWORD) PUSH(c, draft.arguments, operand.value);
    if (item->kind != SYNTAX_KEYWORD || !operand.attribute) continue;
    PUSH(c, draft.call.attributes, *operand.attribute);
    LAST(draft.call.attributes).name = item->word;
  }
  while (draft.arguments.count && !LAST(draft.arguments)) draft.arguments.count--;
  count_reads(c, m->engine, &draft, 1);
  return draft;
}

// Starting from the innermost call's own list keeps a long chain from copying it each time.
static StringList origins_of(const Match *m) {
  StringList origins = m->calls.items[0]->site.origins;
  for (int i = 1; i < m->calls.count; i++)
    APPEND(m->b->c, origins, m->calls.items[i]->site.origins);
  return origins;
}

static int old_readers(const Engine *engine, const Value *old) {
  return uses_readers(&engine->uses, old).count + uses_is_output(&engine->uses, old);
}

static const Syntax *find_rule(Match *m, const Binding *root) {
  FOR_EACH (rule, m->engine->rules)
    if (match_rule(m, rule, root)) return rule;
  return NULL;
}

// An operand that a rule has dropped may have been what broadcast the result.
static const Value *add_if_alike(Builder *b, Binding draft, const Type *wanted) {
  draft.call.instance = builder_instantiate(b, draft);
  const Type *type = draft.call.instance->results.items[0];
  if (type->element != wanted->element || type->shape.count != wanted->shape.count) return NULL;
  FOR_RANGE (i, type->shape.count)
    if (!prove_equal(b->c, b->facts, type->shape.items[i], wanted->shape.items[i])) return NULL;
  return builder_add(b, draft)->results.items[0];
}

// Applies rules until none fits, and returns what replaces `result`; or NULL if none did.
static const Value *apply_rules(Builder *b, Engine *engine, Binding draft, const Value *result) {
  if (engine->depth == MAX_DEPTH) return NULL;
  Match m = {.b = b, .engine = engine, .result = result};
  int steps = 0;
  for (const Syntax *rule; steps < MAX_STEPS && (rule = find_rule(&m, &draft)); steps++) {
    release_calls(&m);
    const Syntax *replacement = rule->items.items[1];
    if (replacement->kind != SYNTAX_CALL) return evaluate(&m, replacement).value;
    StringList origins = origins_of(&m);
    engine->depth++;
    draft = build_call(&m, replacement, &draft);
    engine->depth--;
    draft.site.origins = origins;
  }
  return steps ? add_if_alike(b, draft, result->type) : NULL;
}

// A rule replaces a call's first result, so any others must be unread.
static bool is_candidate(const Engine *engine, const Binding *old) {
  if (old->kind != BINDING_OPERATOR) return false;
  for (int i = 1; i < old->results.count; i++)
    if (old_readers(engine, old->results.items[i])) return false;
  return true;
}

static void visit(Builder *b, const Binding *old, void *data) {
  Engine *engine = data;
  const Value *replacement =
      is_candidate(engine, old)
          ? apply_rules(b, engine, builder_redraft(b, old), old->results.items[0])
          : NULL;
  if (replacement)
    builder_replace(b, old->results.items[0], replacement);
  else
    builder_keep(b, old);
  FOR_EACH (result, old->results)
    count_readers(b->c, engine, builder_current(b, result), old_readers(engine, result));
}

static void enter(Builder *b, const Graph *graph, void *data) {
  ((Engine *)data)->uses = graph_uses(b->c, graph);
}

const Module *rewrite_module(Context *c, const Module *module, RuleSet set) {
  Engine engine = {.functions = set.functions};
  for (const char *const *text = set.rules; *text; text++) {
    const Syntax *rule = syntax_parse_expression(c, "rule", *text);
    if (!syntax_is_call(rule, "rewrite") || syntax_positional(rule).count != 2 ||
        rule->items.items[0]->kind != SYNTAX_CALL)
      syntax_fail(c, rule, "expected rewrite(CALL, REPLACEMENT) or the same with when=CONDITION");
    PUSH(c, engine.rules, rule);
  }
  return module_rewrite(c, module, (Rewriter){enter, visit, .data = &engine});
}
