// Parses expressions, with Python's precedences.
#include <string.h>

#include "ir/spell.h"
#include "text/parser.h"

// Keeps a function's nodes out of the frames that every level of nesting puts on the stack.
#define OUT_OF_LINE __attribute__((noinline))

static bool sees_expression(const Parser *p) {
  const Token *token = &p->lexer.token;
  if (token->kind != TOKEN_SYMBOL) return token->kind != TOKEN_END && token->kind != TOKEN_NEWLINE;
  return strstr("( [ - + ~", token->word) || parser_sees(p, "not") || parser_sees(p, "lambda");
}

static void close_list(Parser *p, const char *bracket) {
  if (!parser_accept(p, bracket)) parser_fail_expecting(p, format(p->c, "`,` or `%s`", bracket));
}

static const Syntax *parse_binary(Parser *p, Precedence lowest);

// `first`, and whatever follows it after commas, as one tuple.
static const Syntax *parse_tuple(Parser *p, int begin, const Syntax *first,
                                 const Syntax *(*parse_item)(Parser *)) {
  if (!parser_sees(p, ",")) return first;
  Syntax tuple = {.kind = SYNTAX_TUPLE};
  PUSH(p->c, tuple.items, first);
  while (parser_accept(p, ",") && sees_expression(p)) PUSH(p->c, tuple.items, parse_item(p));
  return parser_node(p, begin, tuple);
}

// Stops before `in`.
static const Syntax *parse_target(Parser *p) { return parse_binary(p, PRECEDENCE_BIT_OR); }

const Syntax *parse_targets(Parser *p) {
  int begin = p->lexer.token.begin;
  return parse_tuple(p, begin, parse_target(p), parse_target);
}

// An expression in brackets, which `for` turns into a generator.
static const Syntax *parse_element(Parser *p) {
  int begin = p->lexer.token.begin;
  Syntax generator = {.kind = SYNTAX_GENERATOR, .value = parse_expression(p)};
  for (int at = p->lexer.token.begin; parser_accept(p, "for"); at = p->lexer.token.begin) {
    Syntax clause = {.kind = SYNTAX_FOR, .left = parse_targets(p)};
    parser_expect(p, "in");
    clause.right = parse_binary(p, PRECEDENCE_OR);
    if (parser_accept(p, "if")) clause.condition = parse_binary(p, PRECEDENCE_OR);
    PUSH(p->c, generator.items, parser_node(p, at, clause));
  }
  return generator.items.count ? parser_node(p, begin, generator) : generator.value;
}

// An expression, or a slice.
static const Syntax *parse_subscript(Parser *p) {
  int begin = p->lexer.token.begin;
  Syntax slice = {.kind = SYNTAX_SLICE};
  if (!parser_sees(p, ":")) slice.left = parse_expression(p);
  if (!parser_accept(p, ":")) return slice.left;
  if (sees_expression(p)) slice.right = parse_expression(p);
  if (parser_accept(p, ":") && sees_expression(p)) slice.value = parse_expression(p);
  return parser_node(p, begin, slice);
}

// After `first`, which may be NULL, up to the closing bracket.
static SyntaxList parse_items(Parser *p, const Syntax *first, const char *bracket,
                              const Syntax *(*parse_item)(Parser *)) {
  SyntaxList items = {0};
  if (first) PUSH(p->c, items, first);
  while ((!items.count || parser_accept(p, ",")) && !parser_sees(p, bracket))
    PUSH(p->c, items, parse_item(p));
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
  const Syntax *first = parse_element(p);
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

OUT_OF_LINE static const Syntax *parse_leaf(Parser *p) {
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
  case TOKEN_NAME:
    leaf.kind = SYNTAX_NAME;
    leaf.word = parser_unqualified(p, token);
    break;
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
  bool square = parser_accept(p, "[");
  if (!square && !parser_accept(p, "(")) return parse_leaf(p);
  const char *bracket = square ? "]" : ")";
  const Syntax *first = parser_sees(p, bracket) ? NULL : parse_element(p);
  if (first && (square ? first->kind == SYNTAX_GENERATOR : !parser_sees(p, ","))) {
    close_list(p, bracket);
    return first;
  }
  Syntax group = {.kind = square ? SYNTAX_LIST : SYNTAX_TUPLE};
  group.items = parse_items(p, first, bracket, parse_expression);
  return parser_node(p, begin, group);
}

// The lexer takes `.shape.x` for a dot and one name.
OUT_OF_LINE static const Syntax *parse_attributes(Parser *p, int begin, const Syntax *value) {
  FOR_EACH (word, string_split(p->c, parser_expect_name(p), ".")) {
    Syntax s = {.kind = SYNTAX_ATTRIBUTE, .value = value, .word = name_of(p->c, word)};
    value = parser_node(p, begin, s);
  }
  return value;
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
      s.items = parse_items(p, NULL, "]", parse_subscript);
      if (s.items.count == 1 && s.items.items[0]->kind == SYNTAX_TUPLE)
        s.items = s.items.items[0]->items;
    } else if (parser_accept(p, ".")) {
      value = parse_attributes(p, begin, value);
      continue;
    } else {
      return value;
    }
    value = parser_node(p, begin, s);
  }
}

OUT_OF_LINE static const Syntax *unary(Parser *p, Token token, const Syntax *value) {
  bool negates = string_equal(token.word, "-");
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

static const Syntax *parse_unary(Parser *p, Precedence lowest) {
  Token token = p->lexer.token;
  bool inverts = lowest <= PRECEDENCE_NOT && parser_accept(p, "not");
  if (!inverts && !parser_accept(p, "-") && !parser_accept(p, "+") && !parser_accept(p, "~"))
    return parse_postfix(p);
  const Syntax *value = parse_binary(p, inverts ? PRECEDENCE_NOT : PRECEDENCE_SIGN);
  return unary(p, token, value);
}

OUT_OF_LINE static const Syntax *binary(Parser *p, int begin, const Syntax *left, Name word,
                                        const Syntax *right) {
  return parser_node(p, begin,
                     (Syntax){.kind = SYNTAX_BINARY, .left = left, .word = word, .right = right});
}

static Name parse_operator(Parser *p) {
  Name word = p->lexer.token.word;
  lexer_advance(&p->lexer);
  if (string_equal(word, "is") && parser_accept(p, "not")) return name_of(p->c, "is not");
  if (!string_equal(word, "not")) return word;
  parser_expect(p, "in");
  return name_of(p->c, "not in");
}

enum { MOST_SHARED_CHAINS = 32 };

static const Syntax *parse_binary(Parser *p, Precedence lowest) {
  parser_descend(p);
  int begin = p->lexer.token.begin;
  const Syntax *left = parse_unary(p, lowest);
  const Syntax *compared = NULL; // the right side of the comparison just made
  int held = 0;                  // the chains in it
  while (p->lexer.token.kind == TOKEN_SYMBOL) {
    bool tests = parser_sees(p, "in") || parser_sees(p, "is") || parser_sees(p, "not");
    Precedence level = tests ? PRECEDENCE_COMPARISON : spell_precedence(p->lexer.token.word);
    if (level < lowest) break;
    Name word = parse_operator(p);
    int chains = p->chains;
    const Syntax *right = parse_binary(p, level == PRECEDENCE_POWER ? PRECEDENCE_SIGN : level + 1);
    chains = p->chains - chains;
    if (compared && level == PRECEDENCE_COMPARISON) {
      // Two comparisons share it, so each nesting doubles the work of whoever walks the tree.
      if (held > MOST_SHARED_CHAINS)
        syntax_fail(p->c, compared,
                    "this is in the middle of a chain of comparisons, and holds over %d more; give "
                    "it a name",
                    MOST_SHARED_CHAINS);
      p->chains += held + 1;
      const Syntax *next = binary(p, compared->begin, compared, word, right);
      left = binary(p, begin, left, name_of(p->c, "and"), next);
    } else {
      left = binary(p, begin, left, word, right);
    }
    held = chains;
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
  return parse_tuple(p, begin, parse_expression(p), parse_expression);
}
