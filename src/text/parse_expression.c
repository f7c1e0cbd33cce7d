// Parses expressions, with Python's precedences.
#include <string.h>

#include "ir/spell.h"
#include "text/parser.h"

bool parser_sees(const Parser *p, const char *symbol) {
  return p->lexer.token.kind == TOKEN_SYMBOL && string_equal(p->lexer.token.word, symbol);
}

bool parser_accept(Parser *p, const char *symbol) {
  if (!parser_sees(p, symbol)) return false;
  lexer_advance(&p->lexer);
  return true;
}

void parser_fail_expecting(const Parser *p, const char *wanted) {
  const Token *token = &p->lexer.token;
  const char *found = "a number";
  if (token->kind == TOKEN_END) found = "the end of the text";
  if (token->kind == TOKEN_NEWLINE) found = "the end of the line";
  if (token->word)
    found = token->kind == TOKEN_STRING ? "a string" : format(p->c, "`%s`", token->word);
  lexer_fail(&p->lexer, token->begin, format(p->c, "expected %s, found %s", wanted, found));
}

void parser_expect(Parser *p, const char *symbol) {
  if (!parser_accept(p, symbol)) parser_fail_expecting(p, format(p->c, "`%s`", symbol));
}

Name parser_expect_name(Parser *p) {
  if (p->lexer.token.kind != TOKEN_NAME) parser_fail_expecting(p, "a name");
  Name name = p->lexer.token.word;
  lexer_advance(&p->lexer);
  return name;
}

static void check_nesting(const Parser *p, int levels, int position) {
  if (levels <= MAX_NESTING) return;
  lexer_fail(&p->lexer, position,
             format(p->c, "this is nested over %d levels deep; give its parts names", MAX_NESTING));
}

void parser_descend(Parser *p) { check_nesting(p, ++p->depth, p->lexer.token.begin); }

static void stand_above(Syntax *s, const Syntax *part) {
  if (part && part->height >= s->height) s->height = part->height + 1;
}

const Syntax *parser_node(Parser *p, int begin, Syntax draft) {
  draft.source = p->lexer.source;
  draft.begin = begin;
  draft.end = p->lexer.previous_end;
  // A chain such as `a + b + c` grows without recursion here, but not in those who read it.
  const Syntax *parts[] = {draft.value, draft.left, draft.right, draft.condition};
  FOR_RANGE (i, COUNT_OF(parts)) stand_above(&draft, parts[i]);
  FOR_EACH (item, draft.items) stand_above(&draft, item);
  check_nesting(p, draft.height, begin);
  return CLONE(p->c, &draft);
}

static bool sees_expression(const Parser *p) {
  const Token *token = &p->lexer.token;
  if (token->kind != TOKEN_SYMBOL) return token->kind != TOKEN_END && token->kind != TOKEN_NEWLINE;
  return strstr("( [ - + ~", token->word) || parser_sees(p, "not") || parser_sees(p, "lambda");
}

static void close_list(Parser *p, const char *bracket) {
  if (!parser_accept(p, bracket)) parser_fail_expecting(p, format(p->c, "`,` or `%s`", bracket));
}

static SyntaxList parse_items(Parser *p, const char *bracket) {
  SyntaxList items = {0};
  while (!parser_sees(p, bracket)) {
    PUSH(p->c, items, parse_expression(p));
    if (!parser_accept(p, ",")) break;
  }
  close_list(p, bracket);
  return items;
}

static const Syntax *parse_argument(Parser *p) {
  int begin = p->lexer.token.begin;
  if (parser_accept(p, "*")) {
    const Syntax *value = parse_expression(p);
    return parser_node(p, begin,
                       (Syntax){.kind = SYNTAX_UNARY, .word = name_of(p->c, "*"), .value = value});
  }
  const Syntax *first = parse_expression(p);
  if (first->kind != SYNTAX_NAME || !parser_accept(p, "=")) return first;
  const Syntax *value = parse_expression(p);
  return parser_node(p, begin,
                     (Syntax){.kind = SYNTAX_KEYWORD, .word = first->word, .value = value});
}

static SyntaxList parse_arguments(Parser *p) {
  SyntaxList items = {0};
  Map given = {0};
  while (!parser_sees(p, ")")) {
    const Syntax *item = parse_argument(p);
    if (item->kind == SYNTAX_KEYWORD) {
      if (map_get(&given, item->word)) syntax_fail(p->c, item, "`%s` is given twice", item->word);
      map_put(p->c, &given, item->word, item);
    } else if (items.count && LAST(items)->kind == SYNTAX_KEYWORD) {
      syntax_fail(p->c, item, "an argument without a name cannot follow one with a name");
    }
    PUSH(p->c, items, item);
    if (!parser_accept(p, ",")) break;
  }
  close_list(p, ")");
  return items;
}

// Strings that follow each other are one.
static Name parse_strings(Parser *p) {
  Text text = {0};
  for (; p->lexer.token.kind == TOKEN_STRING; lexer_advance(&p->lexer))
    text_add(p->c, &text, p->lexer.token.word);
  return name_of(p->c, text_string(&text));
}

static const Syntax *parse_leaf(Parser *p) {
  Token token = p->lexer.token;
  Syntax leaf = {.word = token.word};
  switch (token.kind) {
  case TOKEN_END:
  case TOKEN_NEWLINE:
  case TOKEN_SYMBOL: parser_fail_expecting(p, "an expression");
  case TOKEN_STRING:
    leaf.kind = SYNTAX_STRING;
    leaf.word = parse_strings(p);
    return parser_node(p, token.begin, leaf);
  case TOKEN_NAME: leaf.kind = SYNTAX_NAME; break;
  case TOKEN_INTEGER:
    leaf.kind = SYNTAX_INTEGER;
    leaf.integer = (int64_t)token.integer;
    leaf.above_int64 = token.integer > INT64_MAX;
    break;
  case TOKEN_REAL:
    leaf.kind = SYNTAX_REAL;
    leaf.real = token.real;
    break;
  }
  lexer_advance(&p->lexer);
  return parser_node(p, token.begin, leaf);
}

static const Syntax *parse_atom(Parser *p) {
  int begin = p->lexer.token.begin;
  Syntax group = {.kind = SYNTAX_TUPLE};
  if (parser_accept(p, "[")) {
    group.kind = SYNTAX_LIST;
    group.items = parse_items(p, "]");
  } else if (!parser_accept(p, "(")) {
    return parse_leaf(p);
  } else if (!parser_accept(p, ")")) {
    const Syntax *first = parse_expression(p);
    if (!parser_accept(p, ",")) {
      close_list(p, ")");
      return first;
    }
    PUSH(p->c, group.items, first);
    APPEND(p->c, group.items, parse_items(p, ")"));
  }
  return parser_node(p, begin, group);
}

static const Syntax *parse_postfix(Parser *p) {
  int begin = p->lexer.token.begin;
  const Syntax *value = parse_atom(p);
  for (;;) {
    Syntax s = {.kind = SYNTAX_CALL, .value = value};
    if (parser_accept(p, "(")) {
      s.items = parse_arguments(p);
    } else if (parser_accept(p, "[")) {
      s.kind = SYNTAX_SUBSCRIPT;
      s.items = parse_items(p, "]");
      if (s.items.count == 1 && s.items.items[0]->kind == SYNTAX_TUPLE)
        s.items = s.items.items[0]->items;
    } else {
      return value;
    }
    value = parser_node(p, begin, s);
  }
}

static const Syntax *parse_binary(Parser *p, Precedence lowest);

static const Syntax *parse_unary(Parser *p, Precedence lowest) {
  Token token = p->lexer.token;
  bool inverts = lowest <= PRECEDENCE_NOT && parser_accept(p, "not");
  bool negates = !inverts && parser_accept(p, "-");
  if (!inverts && !negates && !parser_accept(p, "+") && !parser_accept(p, "~"))
    return parse_postfix(p);
  const Syntax *value = parse_binary(p, inverts ? PRECEDENCE_NOT : PRECEDENCE_SIGN);
  Syntax s = {.kind = SYNTAX_UNARY, .word = token.word, .value = value};
  if (negates && value->kind == SYNTAX_REAL)
    s = (Syntax){.kind = SYNTAX_REAL, .real = -value->real};
  if (negates && value->kind == SYNTAX_INTEGER) {
    if (value->above_int64 != (value->integer == INT64_MIN))
      lexer_fail(&p->lexer, token.begin, "this integer needs more than 64 bits");
    s = (Syntax){.kind = SYNTAX_INTEGER, .integer = (int64_t)(0 - (uint64_t)value->integer)};
  }
  return parser_node(p, token.begin, s);
}

static const Syntax *binary(Parser *p, int begin, const Syntax *left, Name word,
                            const Syntax *right) {
  return parser_node(p, begin,
                     (Syntax){.kind = SYNTAX_BINARY, .left = left, .word = word, .right = right});
}

static const Syntax *parse_binary(Parser *p, Precedence lowest) {
  parser_descend(p);
  int begin = p->lexer.token.begin;
  const Syntax *left = parse_unary(p, lowest);
  const Syntax *compared = NULL; // the right side of the comparison just made
  while (p->lexer.token.kind == TOKEN_SYMBOL) {
    Name word = p->lexer.token.word;
    Precedence level = spell_precedence(word);
    if (level < lowest) break;
    lexer_advance(&p->lexer);
    const Syntax *right = parse_binary(p, level == PRECEDENCE_POWER ? PRECEDENCE_SIGN : level + 1);
    if (compared && level == PRECEDENCE_COMPARISON) {
      const Syntax *next = binary(p, compared->begin, compared, word, right);
      left = binary(p, begin, left, name_of(p->c, "and"), next);
    } else {
      left = binary(p, begin, left, word, right);
    }
    compared = level == PRECEDENCE_COMPARISON ? right : NULL;
  }
  p->depth--;
  return left;
}

SyntaxList parse_parameters(Parser *p, bool annotated) {
  SyntaxList parameters = {0};
  while (p->lexer.token.kind == TOKEN_NAME || parser_sees(p, "*")) {
    int begin = p->lexer.token.begin;
    Syntax s = {.kind = SYNTAX_PARAMETER};
    if (parser_accept(p, "*"))
      s.word =
          name_format(p->c, "*%s", p->lexer.token.kind == TOKEN_NAME ? parser_expect_name(p) : "");
    else
      s.word = parser_expect_name(p);
    if (annotated && parser_accept(p, ":")) s.annotation = parse_expression(p);
    if (parser_accept(p, "=")) s.value = parse_expression(p);
    PUSH(p->c, parameters, parser_node(p, begin, s));
    if (!parser_accept(p, ",")) break;
  }
  return parameters;
}

const Syntax *parse_expression(Parser *p) {
  int begin = p->lexer.token.begin;
  Syntax s = {.kind = SYNTAX_LAMBDA};
  if (parser_accept(p, "lambda")) {
    parser_descend(p);
    s.items = parse_parameters(p, false);
    parser_expect(p, ":");
    s.value = parse_expression(p);
  } else {
    s.left = parse_binary(p, PRECEDENCE_OR);
    if (!parser_accept(p, "if")) return s.left;
    parser_descend(p);
    s.kind = SYNTAX_TERNARY;
    s.condition = parse_binary(p, PRECEDENCE_OR);
    parser_expect(p, "else");
    s.right = parse_expression(p);
  }
  p->depth--;
  return parser_node(p, begin, s);
}

const Syntax *parse_expressions(Parser *p) {
  int begin = p->lexer.token.begin;
  const Syntax *first = parse_expression(p);
  if (!parser_sees(p, ",")) return first;
  Syntax tuple = {.kind = SYNTAX_TUPLE};
  PUSH(p->c, tuple.items, first);
  while (parser_accept(p, ",") && sees_expression(p)) PUSH(p->c, tuple.items, parse_expression(p));
  return parser_node(p, begin, tuple);
}
