// What the two halves of the parser share: expressions, and the statements around them.
#ifndef TENON_TEXT_PARSER_H
#define TENON_TEXT_PARSER_H

#include "text/lexer.h"

typedef struct Parser {
  Context *c;
  Lexer lexer;
  int depth;  // of the parser's own recursion
  int chains; // how many `a < b < c` it has read
} Parser;

bool parser_sees(const Parser *p, const char *symbol);
bool parser_accept(Parser *p, const char *symbol);
void parser_expect(Parser *p, const char *symbol);
Name parser_expect_name(Parser *p);
_Noreturn void parser_fail_expecting(const Parser *p, const char *wanted);

// Counts one more level of recursion, which the caller takes off `depth` again.
void parser_descend(Parser *p);
// The node that runs from `begin` to the last token taken.
const Syntax *parser_node(Parser *p, int begin, Syntax draft);

bool parse_import(Parser *p);                          // if one starts here
Name parser_unqualified(const Parser *p, Token token); // a name without its imported module

const Syntax *parse_expression(Parser *p);
// `a`, or `a, b` as a tuple.
const Syntax *parse_targets(Parser *p); // of a `for`
const Syntax *parse_expressions(Parser *p);
SyntaxList parse_parameters(Parser *p, bool annotated);

#endif
