// What the parsers of expressions and of statements do with tokens and nodes.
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
