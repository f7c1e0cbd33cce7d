// Parses statements and their indented suites.
#include <string.h>

#include "text/parser.h"

static SyntaxList parse_lines(Parser *p, int outer_indent);

// Comparisons end in `=` too, but the expression before has taken those.
static bool sees_assignment(const Parser *p) {
  const Token *token = &p->lexer.token;
  return token->kind == TOKEN_SYMBOL && token->word[strlen(token->word) - 1] == '=';
}

static bool sees_statement_end(const Parser *p) {
  return p->lexer.token.kind == TOKEN_NEWLINE || parser_sees(p, ";");
}

static void expect_line_end(Parser *p) {
  if (p->lexer.token.kind != TOKEN_NEWLINE) parser_fail_expecting(p, "the end of the line");
  lexer_advance(&p->lexer);
}

static void refuse_other_statements(const Parser *p) {
  static const struct {
    const char *word, *advice;
  } lacking[] = {
      {"class", "write functions"},
      {"try", "a failed check ends the run"},
      {"raise", "write `assert condition, \"message\"`"},
      {"global", "pass the value as an argument"},
      {"nonlocal", "pass the value as an argument"},
      {"del", "memory is freed when it is no longer needed"},
      {"async", "write `def`"},
      {"await", "call the function"},
  };
  const Token *token = &p->lexer.token;
  FOR_RANGE (i, COUNT_OF(lacking))
    if (token->kind == TOKEN_NAME && string_equal(token->word, lacking[i].word))
      lexer_fail(&p->lexer, token->begin,
                 format(p->c, "the language has no `%s`; %s", token->word, lacking[i].advice));
}

static const Syntax *parse_simple(Parser *p) {
  int begin = p->lexer.token.begin;
  Syntax s = {.kind = SYNTAX_ASSIGN};
  refuse_other_statements(p);
  bool returns = parser_accept(p, "return");
  if (returns || parser_accept(p, "yield")) {
    s.kind = returns ? SYNTAX_RETURN : SYNTAX_YIELD;
    if (!sees_statement_end(p)) s.value = parse_expressions(p);
  } else if (parser_accept(p, "break")) {
    s.kind = SYNTAX_BREAK;
  } else if (parser_accept(p, "continue")) {
    s.kind = SYNTAX_CONTINUE;
  } else if (parser_accept(p, "assert")) {
    s.kind = SYNTAX_ASSERT;
    s.condition = parse_expression(p);
    if (s.condition->kind == SYNTAX_TUPLE)
      syntax_fail(p->c, s.condition, "a tuple is always true; remove these brackets");
    if (parser_accept(p, ",")) s.value = parse_expression(p);
  } else {
    s.left = parse_expressions(p);
    if (parser_accept(p, ":")) s.annotation = parse_expression(p);
    if (!s.annotation && !sees_assignment(p)) return s.left;
    s.word = name_of(p->c, "=");
    if (sees_assignment(p)) {
      s.word = p->lexer.token.word;
      lexer_advance(&p->lexer);
      s.right = parse_expressions(p);
    }
  }
  return parser_node(p, begin, s);
}

static bool is_literal(const Syntax *s) {
  return s->kind == SYNTAX_INTEGER || s->kind == SYNTAX_REAL || syntax_is_name(s, "True") ||
         syntax_is_name(s, "False");
}

// `a = b = 0` is `a = 0; b = 0`, which holds only for a literal.
static void parse_chain(Parser *p, SyntaxList *list) {
  const Syntax *first = parse_simple(p);
  if (first->kind != SYNTAX_ASSIGN || !parser_sees(p, "=")) {
    PUSH(p->c, *list, first);
    return;
  }
  int position = p->lexer.token.begin;
  SyntaxList targets = LIST_OF(p->c, SyntaxList, first->left, first->right);
  while (parser_accept(p, "=")) PUSH(p->c, targets, parse_expressions(p));
  Syntax each = {.kind = SYNTAX_ASSIGN, .word = first->word, .right = POP(targets)};
  if (*first->word != '=' || first->annotation || !is_literal(each.right))
    lexer_fail(&p->lexer, position, "assign to each of these on a line of its own");
  FOR_EACH (target, targets) {
    each.left = target;
    PUSH(p->c, *list, parser_node(p, target->begin, each));
  }
}

// a; b; c
static void parse_simple_line(Parser *p, SyntaxList *list) {
  do {
    if (!parser_accept(p, "pass") && !parse_import(p)) parse_chain(p, list);
  } while (parser_accept(p, ";") && p->lexer.token.kind != TOKEN_NEWLINE);
  expect_line_end(p);
}

static SyntaxList parse_suite(Parser *p) {
  int indent = p->lexer.token.indent;
  parser_expect(p, ":");
  SyntaxList list = {0};
  if (p->lexer.token.kind != TOKEN_NEWLINE) {
    parse_simple_line(p, &list);
    return list;
  }
  lexer_advance(&p->lexer);
  if (p->lexer.token.kind == TOKEN_END || p->lexer.token.indent <= indent)
    parser_fail_expecting(p, "an indented line");
  return parse_lines(p, indent);
}

// What follows `if` or `elif`.
static const Syntax *parse_if(Parser *p, int begin) {
  parser_descend(p);
  int indent = p->lexer.token.indent;
  Syntax s = {.kind = SYNTAX_IF, .condition = parse_expression(p)};
  if (syntax_is_name(s.condition->left, "__name__"))
    syntax_fail(
        p->c, s.condition,
        "only Python can run this part; remove it, and `tenon run` calls the last function");
  s.body = parse_suite(p);
  Token next = p->lexer.token;
  if (next.indent == indent && parser_accept(p, "elif"))
    PUSH(p->c, s.otherwise, parse_if(p, next.begin));
  else if (next.indent == indent && parser_accept(p, "else"))
    s.otherwise = parse_suite(p);
  p->depth--;
  return parser_node(p, begin, s);
}

static void parse_def_header(Parser *p, Syntax *s) {
  s->word = parser_expect_name(p);
  parser_expect(p, "(");
  s->items = parse_parameters(p, true);
  if (!parser_accept(p, ")")) parser_fail_expecting(p, "a parameter, `,` or `)`");
  if (parser_accept(p, "->")) s->annotation = parse_expression(p);
}

// A statement with a suite, or NULL if none starts here.
static const Syntax *parse_compound(Parser *p) {
  Syntax s = {0};
  while (parser_accept(p, "@")) {
    PUSH(p->c, s.decorators, parse_expression(p));
    expect_line_end(p);
  }
  if (s.decorators.count && !parser_sees(p, "def")) parser_fail_expecting(p, "`def`");
  int begin = p->lexer.token.begin;
  if (parser_accept(p, "if")) return parse_if(p, begin);
  if (parser_accept(p, "def")) {
    s.kind = SYNTAX_DEF;
    parse_def_header(p, &s);
  } else if (parser_accept(p, "for")) {
    s.kind = SYNTAX_FOR;
    s.left = parse_targets(p);
    parser_expect(p, "in");
    s.right = parse_expression(p);
  } else if (parser_accept(p, "while")) {
    s.kind = SYNTAX_WHILE;
    s.condition = parse_expression(p);
  } else if (parser_accept(p, "with")) {
    s.kind = SYNTAX_WITH;
    s.value = parse_expression(p);
  } else {
    return NULL;
  }
  int indent = p->lexer.token.indent;
  s.body = parse_suite(p);
  if (parser_sees(p, "else") && p->lexer.token.indent == indent)
    lexer_fail(&p->lexer, p->lexer.token.begin,
               "only an `if` has an `else`; after a loop, test a flag");
  return parser_node(p, begin, s);
}

static SyntaxList parse_lines(Parser *p, int outer_indent) {
  parser_descend(p);
  const Token *token = &p->lexer.token;
  int indent = token->indent;
  SyntaxList list = {0};
  while (token->kind != TOKEN_END && token->indent > outer_indent) {
    if (token->indent != indent)
      lexer_fail(&p->lexer, token->begin, "this line's indentation matches no line above it");
    const Syntax *compound = parse_compound(p);
    if (compound)
      PUSH(p->c, list, compound);
    else
      parse_simple_line(p, &list);
  }
  p->depth--;
  return list;
}

static void expect_text_end(Parser *p) {
  if (p->lexer.token.kind == TOKEN_NEWLINE) lexer_advance(&p->lexer);
  if (p->lexer.token.kind != TOKEN_END) parser_fail_expecting(p, "the end of the text");
}

SyntaxList syntax_parse(Context *c, const char *name, const char *text) {
  Parser p = {.c = c, .lexer = lexer_open(c, name, text)};
  return parse_lines(&p, -1);
}

SyntaxList syntax_parse_library(Context *c, const char *name, const char *text) {
  Parser p = {.c = c, .lexer = lexer_open(c, name, text)};
  p.lexer.source->is_library = true;
  return parse_lines(&p, -1);
}

const Syntax *syntax_parse_expression(Context *c, const char *name, const char *text) {
  Parser p = {.c = c, .lexer = lexer_open(c, name, text)};
  const Syntax *s = parse_expressions(&p);
  expect_text_end(&p);
  return s;
}

SyntaxList syntax_parse_parameters(Context *c, const char *name, const char *text) {
  Parser p = {.c = c, .lexer = lexer_open(c, name, text)};
  SyntaxList parameters = parse_parameters(&p, true);
  expect_text_end(&p);
  return parameters;
}
