// Reads rules. The compiler's own are parsed once; a user's is checked whole before any is applied,
// so that a mistake shows even where the rule would not have matched.
#include <limits.h>
#include <string.h>

#include "pass/rewrite_engine.h"
#include "text/extension.h"
#include "text/reader.h"

// Each doubles the ways in which a pattern is tried.
enum { MAX_COMMUTATIVE = 12 };

typedef struct Rulebook {
  Map by_text, positions; // from 1
  RuleUseList uses;
} Rulebook;

static Rulebook *rulebook(Context *c) {
  static const char key = 0;
  Rulebook *book = map_get(parsed_literals(c), &key);
  if (!book) map_put(c, parsed_literals(c), &key, book = NEW(c, Rulebook));
  return book;
}

static void check_form(Context *c, const Syntax *rule) {
  if (!syntax_is_call(rule, "rewrite") || syntax_positional(rule).count != 2 ||
      rule->items.items[0]->kind != SYNTAX_CALL || syntax_is_call(rule->items.items[0], "near"))
    syntax_fail(c, rule, "expected rewrite(CALL, REPLACEMENT) or the same with when=CONDITION");
}

const Syntax *rule_parse(Context *c, const char *text) {
  Rulebook *book = rulebook(c);
  const Syntax *rule = map_get(&book->by_text, name_of(c, text));
  if (rule) return rule;
  rule = syntax_parse_expression(c, "rule", text);
  check_form(c, rule);
  PUSH(c, book->uses, (RuleUse){rule, 0});
  map_put(c, &book->by_text, name_of(c, text), rule);
  map_put_integer(c, &book->positions, rule, book->uses.count);
  return rule;
}

void rule_count_use(Context *c, const Syntax *rule) {
  int64_t position = map_get_integer(&rulebook(c)->positions, rule);
  if (position) rulebook(c)->uses.items[position - 1].count++;
}

RuleUseList rewrite_uses(Context *c) { return rulebook(c)->uses; }

typedef struct Checker {
  Context *c;
  const Syntax *rule;
  StringList names; // that the pattern binds
  int commutative_count;
} Checker;

// Every row that the callee may mean. A pattern's opset may be `_`.
static void collect_rows(Context *c, const Syntax *callee, const Syntax *opset,
                         OperatorList *rows) {
  if (rule_is_word(callee, SYNTAX_BINARY, "|")) {
    collect_rows(c, callee->left, opset, rows);
    collect_rows(c, callee->right, opset, rows);
    return;
  }
  Name name = literal_name(c, callee);
  const Operator *op = operator_find(c, name, INT_MAX);
  if (!op)
    syntax_fail(c, callee, "there is no operator `%s`%s", name,
                suggest(c, name, operator_names(c)));
  if (opset && !syntax_is_name(opset, "_")) {
    op = operator_find(c, name, (int)literal_integer(c, opset, 1, INT_MAX));
    if (!op) syntax_fail(c, opset, "there is no operator `%s` at this opset", name);
  }
  PUSH(c, *rows, op);
  while (syntax_is_name(opset, "_") && (op = operator_find(c, name, op->since - 1)))
    PUSH(c, *rows, op);
}

static void check_keyword(Context *c, const Syntax *keyword, OperatorList rows) {
  StringList names = {0};
  FOR_EACH (op, rows)
    FOR_EACH (formal, c->operators->signature(c, op)->attributes)
      PUSH_UNIQUE(c, names, formal.name);
  if (CONTAINS(names, keyword->word)) return;
  const char *advice = suggest(c, keyword->word, names);
  for (const Operator *op = rows.items[0]; (op = operator_find(c, op->name, op->since - 1));)
    if (formal_find(c->operators->signature(c, op)->attributes, keyword->word) >= 0) {
      advice = format(c, "; it had at `opset=%d`", op->since);
      break;
    }
  syntax_fail(c, keyword, "%s has no attribute `%s`%s", rows.items[0]->name, keyword->word, advice);
}

// Holds a call, of a pattern or of a replacement, to the signatures of its rows.
static OperatorList check_call(Context *c, const Syntax *call) {
  OperatorList rows = {0};
  collect_rows(c, call->value, syntax_keyword(call, "opset"), &rows);
  int most = 0, least = INT_MAX, count = syntax_positional(call).count;
  FOR_EACH (op, rows) {
    const Formals *formals = c->operators->signature(c, op);
    int required = 0, limit = formals->variadic ? INT_MAX : formals->arguments.count;
    FOR_EACH (formal, formals->arguments) required += formal.required;
    if (limit > most) most = limit;
    if (required < least) least = required;
  }
  if (count < least || count > most)
    syntax_fail(c, call, "%s takes at %s %d input%s, not %d", rows.items[0]->name,
                count < least ? "least" : "most", count < least ? least : most,
                (count < least ? least : most) == 1 ? "" : "s", count);
  FOR_EACH (item, SLICE(call->items, count, call->items.count))
    if (!string_equal(item->word, "opset") && !string_equal(item->word, "like"))
      check_keyword(c, item, rows);
  return rows;
}

static bool is_constant_word(const Syntax *s) {
  return syntax_is_name(s, "None") || syntax_is_name(s, "True") || syntax_is_name(s, "False");
}

static void check_pattern(Checker *k, const Syntax *s) {
  Context *c = k->c;
  if (literal_is_number(s) || is_constant_word(s) || syntax_is_name(s, "_")) return;
  if (rule_is_word(s, SYNTAX_BINARY, "|") || s->kind == SYNTAX_LIST) {
    FOR_EACH (part, syntax_parts(c, s)) check_pattern(k, part);
  } else if (syntax_is_call(s, "near")) {
    if (syntax_positional(s).count != 1) syntax_fail(c, s, "expected `near(NUMBER)`");
    literal_number(c, call_arguments(c, s, "number")[0], DTYPE_FLOAT64, true);
  } else if (s->kind == SYNTAX_CALL) {
    bool commutes = false;
    FOR_EACH (op, check_call(c, s)) commutes |= op->commutes;
    if (commutes && ++k->commutative_count > MAX_COMMUTATIVE)
      syntax_fail(c, s, "a pattern has at most %d commutative calls; split the rule",
                  MAX_COMMUTATIVE);
    if (syntax_keyword(s, "like")) syntax_fail(c, s, "`like=` belongs in a replacement");
    FOR_EACH (item, s->items) check_pattern(k, item->kind == SYNTAX_KEYWORD ? item->value : item);
  } else if (s->kind == SYNTAX_NAME) {
    if (syntax_is_name(s, "result") || syntax_is_name(s, "when") || strchr(s->word, '.'))
      syntax_fail(c, s, "`%s` cannot name a part of a pattern", s->word);
    if (CONTAINS(k->names, s->word)) return;
    PUSH(c, k->names, s->word);
    const Syntax *spelled = syntax_keyword(k->rule, s->word);
    if (spelled && (spelled->kind != SYNTAX_CALL || syntax_is_call(spelled, "near")))
      syntax_fail(c, spelled, "expected the call that `%s` stands for", s->word);
    if (spelled) check_pattern(k, spelled);
  } else if (s->kind != SYNTAX_STRING) {
    syntax_fail(c, s, "this is not a pattern; write operators as calls, such as `Add(a, b)`");
  }
}

static void check_name(const Checker *k, const Syntax *s, StringList others) {
  Context *c = k->c;
  Name name = name_of_bytes(c, s->word, strcspn(s->word, "."));
  DType type;
  if (CONTAINS(k->names, name) || CONTAINS(others, name) || is_constant_word(s) ||
      literal_is_number(s) || dtype_parse(name, &type))
    return;
  syntax_fail(c, s, "the pattern has no `%s`%s", name, suggest(c, name, k->names));
}

static void check_expression(const Checker *k, const Syntax *s, StringList globals) {
  Context *c = k->c;
  if (s->kind == SYNTAX_NAME) check_name(k, s, globals);
  if (s->kind == SYNTAX_CALL && !CONTAINS(user_rule_functions(c), literal_name(c, s->value))) {
    Name callee = s->value->word;
    StringList choices = user_rule_functions(c);
    APPEND(c, choices, operator_names(c));
    if (operator_find(c, callee, INT_MAX))
      syntax_fail(c, s, "an operator stands only where a tensor goes");
    syntax_fail(c, s->value, "`%s` is no operator, and no function of rules%s", callee,
                suggest(c, callee, choices));
  }
  FOR_EACH (part, s->kind == SYNTAX_CALL ? s->items : syntax_parts(c, s))
    check_expression(k, part, globals);
}

static void check_replacement(const Checker *k, const Syntax *s, StringList globals) {
  Context *c = k->c;
  bool calls_operator = s->kind == SYNTAX_CALL && s->value->kind == SYNTAX_NAME &&
                        operator_find(c, s->value->word, INT_MAX);
  if (syntax_is_name(s, "result")) syntax_fail(c, s, "a value cannot be made of itself");
  if (!calls_operator) {
    check_expression(k, s, globals);
    return;
  }
  const Syntax *like = syntax_keyword(s, "like"), *pattern = k->rule->items.items[0];
  if (like && (s != k->rule->items.items[1] || !syntax_is_name(like, "result") ||
               !syntax_is_name(pattern->value, s->value->word)))
    syntax_fail(c, like, "`like=result` goes in the outermost call, of the pattern's own operator");
  check_call(c, s);
  rule_operator(c, s);
  FOR_EACH (item, s->items) {
    if (item->kind != SYNTAX_KEYWORD)
      check_replacement(k, item, globals);
    else
      check_expression(k, item->value, globals);
  }
}

void user_rule_check(Context *c, const Syntax *rule) {
  check_form(c, rule);
  Checker k = {c, rule, .names = {0}};
  check_pattern(&k, rule->items.items[0]);
  StringList globals = LIST_OF(c, StringList, name_of(c, "result"));
  FOR_EACH (s, extension_of_rule(c, rule)->statements)
    if (s->kind == SYNTAX_ASSIGN && s->left->kind == SYNTAX_NAME) PUSH(c, globals, s->left->word);
  const Syntax *replacement = rule->items.items[1];
  check_replacement(&k, replacement, globals);
  if (!rule_operator(c, replacement) &&
      (replacement->kind != SYNTAX_NAME || !CONTAINS(k.names, replacement->word)))
    syntax_fail(c, replacement, "a replacement is a name of the pattern, or a call of an operator");
  FOR_EACH (keyword, SLICE(rule->items, 2, rule->items.count)) {
    if (string_equal(keyword->word, "when"))
      check_expression(&k, keyword->value, globals);
    else if (!CONTAINS(k.names, keyword->word))
      syntax_fail(c, keyword, "`%s` is neither `when` nor a name of the pattern%s", keyword->word,
                  suggest(c, keyword->word, LIST_OF(c, StringList, "when")));
  }
}
