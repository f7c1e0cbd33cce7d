// Cuts a source into tokens, one at a time. Only the parser uses this.
#ifndef TENON_TEXT_LEXER_H
#define TENON_TEXT_LEXER_H

#include "text/syntax.h"

typedef enum TokenKind {
  TOKEN_END,
  TOKEN_NEWLINE, // ends a logical line: none comes between brackets, or from a blank line
  TOKEN_NAME,
  TOKEN_SYMBOL, // punctuation, or a keyword
  TOKEN_INTEGER,
  TOKEN_REAL,
  TOKEN_STRING,
} TokenKind;

typedef struct Token {
  TokenKind kind;
  int begin, end;
  int indent; // of its logical line
  Name word;
  uint64_t integer;
  double real;
} Token;

typedef struct Lexer {
  Context *c;
  Source *source;
  Token token;
  int previous_end; // of the last token that was not a newline
  int position;
  IntegerList brackets; // where the open ones are
} Lexer;

// A lexer at the first token of a copy of `text`.
Lexer lexer_open(Context *c, const char *name, const char *text);
void lexer_advance(Lexer *lexer);
_Noreturn void lexer_fail(const Lexer *lexer, int position, const char *message);

#endif
