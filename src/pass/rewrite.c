// The rewriter visits each call once, in order, and matches it against the new graph, in which its
// arguments are already rewritten. So one pass collapses a chain of any length.
#include <limits.h>

#include "ir/spell.h"
#include "pass/rewrite_engine.h"
#include "text/reader.h"

// How often rules are applied to one value, and to replacements within replacements. The
// compiler's own rules stop there; a user's, which may go further, are refused.
enum { MAX_STEPS = 16, MAX_DEPTH = 4, USERS_LIMIT = 200, MAX_ARITY = 5 };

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
  if (s->kind == SYNTAX_NAME && match_captured(m, s->word)) return *match_captured(m, s->word);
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
  if (rule_is_word(s, SYNTAX_UNARY, "not")) return !holds(m, s->value);
  if (rule_is_word(s, SYNTAX_BINARY, "and")) return holds(m, s->left) && holds(m, s->right);
  if (rule_is_word(s, SYNTAX_BINARY, "or")) return holds(m, s->left) || holds(m, s->right);
  Operand operands[MAX_ARITY];
  return prepare(m, s, true, operands)->holds(m->b, operands);
}

static bool can_replace(const Value *replacement, const Value *result) {
  return replacement && replacement->type->element == result->type->element &&
         LISTS_EQUAL(replacement->type->shape, result->type->shape);
}

static bool accepts(Match *m) {
  if (m->engine->for_users) return user_rule_accepts(m);
  const Syntax *condition = syntax_keyword(m->rule, "when"), *replacement = m->rule->items.items[1];
  return (!condition || holds(m, condition)) &&
         (replacement->kind == SYNTAX_CALL ||
          can_replace(evaluate(m, replacement).value, m->result));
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

const Operator *rule_operator(Context *c, const Syntax *call) {
  if (call->kind != SYNTAX_CALL || call->value->kind != SYNTAX_NAME) return NULL;
  const Syntax *opset = syntax_keyword(call, "opset");
  return operator_find(c, call->value->word,
                       opset ? (int)literal_integer(c, opset, 1, INT_MAX) : INT_MAX);
}

static const Value *build_inner(Match *m, const Syntax *call, const Binding *root) {
  Builder *b = m->b;
  Binding draft = build_call(m, call, root);
  draft.results = builder_draft(b, format(b->c, "%s_part", m->result->name), NULL, NULL);
  const Value *built = builder_add(b, draft)->results.items[0];
  const Value *better = apply_rules(b, m->engine, draft, built);
  return better ? better : built;
}

// Whether a user has written a number or a list where a tensor goes.
static bool is_literal(const Match *m, const Syntax *s) {
  if (!m->engine->for_users || rule_operator(m->b->c, s) || syntax_is_name(s, "None")) return false;
  const Operand *captured = s->kind == SYNTAX_NAME ? match_captured(m, s->word) : NULL;
  return !captured || captured->attribute;
}

static ValueList build_arguments(Match *m, const Syntax *call, const Binding *root,
                                 const Operator *op) {
  Context *c = m->b->c;
  SyntaxList items = syntax_positional(call);
  ValueList arguments = {0};
  TypeList types = {0};
  FOR_EACH (item, items) {
    const Value *value = NULL;
    if (rule_operator(c, item))
      value = build_inner(m, item, root);
    else if (!is_literal(m, item) && !syntax_is_name(item, "None"))
      value = evaluate(m, item).value;
    PUSH(c, arguments, value);
    PUSH(c, types, value ? value->type : NULL);
  }
  FOR_RANGE (i, items.count) {
    if (!is_literal(m, items.items[i])) continue;
    Argument literal = user_rule_evaluate(m, items.items[i]);
    const Type *type = argument_as_tensor(c, items.items[i], literal, op, types, i);
    Value draft = {name_format(c, "%s_literal", m->result->name), .type = type};
    arguments.items[i] = builder_add(m->b, draft_known(c, CLONE(c, &draft)))->results.items[0];
  }
  while (arguments.count && !LAST(arguments)) arguments.count--;
  return arguments;
}

// NULL if it is to be omitted.
static const Attribute *build_attribute(Match *m, const Syntax *keyword) {
  Context *c = m->b->c;
  const Syntax *s = keyword->value;
  const Operand *captured = s->kind == SYNTAX_NAME ? match_captured(m, s->word) : NULL;
  if (!m->engine->for_users || (captured && !captured->value)) return evaluate(m, s).attribute;
  if (captured)
    syntax_fail(c, s, "this is a tensor; its elements, as an attribute, are `value(%s)`", s->word);
  Argument argument = user_rule_evaluate(m, s);
  if (argument.kind == ARGUMENT_NONE) return NULL;
  return operand_of(c, argument_as_attribute(c, s, keyword->word, argument)).attribute;
}

static Binding build_call(Match *m, const Syntax *call, const Binding *root) {
  Context *c = m->b->c;
  bool like = syntax_keyword(call, "like") != NULL;
  Binding draft = {BINDING_OPERATOR, .results = SLICE(root->results, 0, 1)};
  draft.call.op = like ? root->call.op : rule_operator(c, call);
  if (!draft.call.op) syntax_fail(c, call->value, "there is no such operator");
  FOR_EACH (attribute, root->call.attributes)
    if (like && !syntax_keyword(call, attribute.name)) PUSH(c, draft.call.attributes, attribute);
  draft.arguments = build_arguments(m, call, root, draft.call.op);
  FOR_EACH (item, SLICE(call->items, syntax_positional(call).count, call->items.count)) {
    if (string_equal(item->word, "like") || string_equal(item->word, "opset")) continue;
    const Attribute *attribute = build_attribute(m, item);
    if (!attribute) continue;
    PUSH(c, draft.call.attributes, *attribute);
    LAST(draft.call.attributes).name = item->word;
  }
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

static bool find_rule(Match *m, const Binding *root) {
  FOR_EACH (rule, m->engine->rules) {
    m->rule = rule;
    if (match_rule(m, root, accepts)) return true;
  }
  return false;
}

// An operand that a rule has dropped may have been what broadcast the result. The compiler's own
// rules rely on being passed over then.
static bool keeps_type(const Match *m, const Type *type) {
  Context *c = m->b->c;
  const Type *wanted = m->result->type;
  bool alike = type->element == wanted->element && type->shape.count == wanted->shape.count;
  for (int i = 0; alike && i < type->shape.count; i++)
    alike = prove_equal(c, m->b->facts, type->shape.items[i], wanted->shape.items[i]);
  if (alike || !m->engine->for_users) return alike;
  syntax_fail(c, m->rule->items.items[1],
              "this is %s, but replaces '%s', which is %s; narrow the rule, as with "
              "`when=x.shape == result.shape`",
              spell_tensor(c, type->element, type->shape), value_label(m->result),
              spell_tensor(c, wanted->element, wanted->shape));
}

// One application of a rule that has matched `draft`.
typedef struct Step {
  Match *m;
  Binding draft;      // becomes the replacement, if that is a call,
  const Value *value; // or else this does
} Step;

static void take_step(Context *c, void *data) {
  Step *step = data;
  Match *m = step->m;
  const Syntax *replacement = m->rule->items.items[1];
  release_calls(m);
  rule_count_use(c, m->rule);
  if (replacement->kind != SYNTAX_CALL) {
    step->value = evaluate(m, replacement).value;
    if (!step->value) syntax_fail(c, replacement, "this is no tensor in the call that matched");
    keeps_type(m, step->value->type);
    return;
  }
  StringList origins = origins_of(m);
  m->engine->depth++;
  step->draft = build_call(m, replacement, &step->draft);
  m->engine->depth--;
  step->draft.site.origins = origins;
  if (m->engine->for_users) keeps_type(m, builder_instantiate(m->b, step->draft)->results.items[0]);
}

// Applies rules until none fits, and returns what replaces `result`; or NULL if none did.
static const Value *apply_rules(Builder *b, Engine *engine, Binding draft, const Value *result) {
  if (engine->depth == MAX_DEPTH && !engine->for_users) return NULL;
  Match m = {.b = b, .engine = engine, .result = result};
  Step step = {&m, draft, NULL};
  int steps = 0;
  for (; (steps < MAX_STEPS || engine->for_users) && find_rule(&m, &step.draft); steps++) {
    if (steps == USERS_LIMIT || engine->depth == USERS_LIMIT)
      syntax_fail(b->c, m.rule,
                  "the rules never stop: after %d steps, this one fits what they have made again; "
                  "narrow it with `when=`",
                  USERS_LIMIT);
    syntax_blame(b->c, m.rule->items.items[1], take_step, &step);
    if (step.value) return step.value;
  }
  if (!steps) return NULL;
  step.draft.call.instance = builder_instantiate(b, step.draft);
  if (!keeps_type(&m, step.draft.call.instance->results.items[0])) return NULL;
  return builder_add(b, step.draft)->results.items[0];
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
  for (const char *const *text = set.rules; *text; text++)
    PUSH(c, engine.rules, rule_parse(c, *text));
  return module_rewrite(c, module, (Rewriter){enter, visit, .data = &engine});
}

const Module *rewrite_by_users(Context *c, const Module *module) {
  static const RuleFunction none = {0};
  Engine engine = {.functions = &none, .for_users = true};
  FOR_EACH (rule, module->rules) user_rule_check(c, rule);
  APPEND(c, engine.rules, module->rules);
  Module *rewritten =
      CLONE(c, module_rewrite(c, module, (Rewriter){enter, visit, .data = &engine}));
  rewritten->rules = (RuleList){0};
  return rewritten;
}
