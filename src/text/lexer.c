// Python's tokens, except that a name takes in its dots. Tokens know only their offsets; lines are
// counted when there is an error to report.
#include "text/lexer.h"

#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "ir/spell.h"

enum { TAB_STOP = 8 };

static const char *const keywords[] = {
    "and", "assert", "break", "continue", "def",  "elif",   "else",  "for",  "if",   "in",
    "is",  "lambda", "not",   "or",       "pass", "return", "while", "with", "yield"};

// Longest first.
static const char *const long_symbols[] = {"...", "//=", "**=", "<<=", ">>=", "//", "**", "<<",
                                           ">>",  "<=",  ">=",  "==",  "!=",  "->", "+=", "-=",
                                           "*=",  "/=",  "%=",  "&=",  "|=",  "^="};

void lexer_fail(const Lexer *lexer, int position, const char *message) {
  Syntax at = {.source = lexer->source, .begin = position, .end = position};
  syntax_fail(lexer->c, &at, "%s", message);
}

static const char *here(const Lexer *lexer) { return lexer->source->text + lexer->position; }
static bool is_digit(char letter) { return letter >= '0' && letter <= '9'; }
static bool is_line_end(char letter) { return letter == '\n' || letter == '\r'; }

static bool is_letter(char letter) {
  return (letter >= 'a' && letter <= 'z') || (letter >= 'A' && letter <= 'Z') || letter == '_';
}

static bool skip(Lexer *lexer, const char *text) {
  if (*here(lexer) != *text || strncmp(here(lexer), text, strlen(text)) != 0) return false;
  lexer->position += (int)strlen(text);
  return true;
}

static bool skip_continuation(Lexer *lexer) {
  return skip(lexer, "\\\n") || skip(lexer, "\\\r\n") || skip(lexer, "\\\r");
}

// Returns the width of the blank space before the next token on its line.
static int skip_space(Lexer *lexer, bool lines_too) {
  for (int width = 0;; lexer->position++) {
    while (skip_continuation(lexer)) width = 0;
    if (*here(lexer) == '#') lexer->position += (int)strcspn(here(lexer), "\r\n");
    char letter = *here(lexer);
    if (letter == ' ')
      width++;
    else if (letter == '\t')
      width = (width % (INT_MAX / 2) / TAB_STOP + 1) * TAB_STOP;
    else if (letter == '\f' || (lines_too && is_line_end(letter)))
      width = 0;
    else
      return width;
  }
}

static void refuse_string_prefix(const Lexer *lexer, const Token *token) {
  const char *word = lexer->source->text + token->begin;
  if (word + strspn(word, "fFrRbB") != here(lexer)) return;
  lexer_fail(lexer, token->begin,
             "the language has no f-strings, raw strings or bytes; write a plain string, or "
             "`message(\"text {}\", value)`");
}

static void scan_name(Lexer *lexer, Token *token) {
  Context *c = lexer->c;
  Text earlier = {0}; // the parts up to the last raised dot
  const char *part = here(lexer);
  for (;;) {
    const char *p = here(lexer);
    bool joins = *p == '.' && (is_letter(p[1]) || is_digit(p[1]));
    if (is_letter(*p) || is_digit(*p) || joins) {
      lexer->position++;
    } else if (skip(lexer, RAISED_DOT)) {
      text_format(c, &earlier, "%.*s.", (int)(p - part), part);
      part = here(lexer);
    } else {
      break;
    }
  }
  if (*here(lexer) == '"' || *here(lexer) == '\'') refuse_string_prefix(lexer, token);
  token->kind = TOKEN_NAME;
  token->word = name_of_bytes(c, part, (size_t)(here(lexer) - part));
  if (earlier.size) token->word = name_format(c, "%s%s", earlier.bytes, token->word);
  FOR_RANGE (i, COUNT_OF(keywords))
    if (*token->word == *keywords[i] && string_equal(token->word, keywords[i]))
      token->kind = TOKEN_SYMBOL;
}

static void scan_number(Lexer *lexer, Token *token) {
  int base = skip(lexer, "0x") || skip(lexer, "0X")   ? 16
             : skip(lexer, "0o") || skip(lexer, "0O") ? 8
             : skip(lexer, "0b") || skip(lexer, "0B") ? 2
                                                      : 10;
  char digits[128], *end;
  size_t size = 0;
  for (const char *p = here(lexer);; p++, lexer->position++) {
    bool sign = (*p == '+' || *p == '-') && base == 10 && (p[-1] == 'e' || p[-1] == 'E');
    if (!is_digit(*p) && !is_letter(*p) && *p != '.' && !sign) break;
    if (size + 1 == sizeof digits) lexer_fail(lexer, token->begin, "this number is too long");
    if (*p != '_') digits[size++] = *p;
  }
  digits[size] = '\0';
  if (base == 10 && strpbrk(digits, ".eE")) {
    token->kind = TOKEN_REAL;
    token->real = strtod(digits, &end);
  } else {
    errno = 0;
    token->kind = TOKEN_INTEGER;
    token->integer = strtoull(digits, &end, base);
    if (errno == ERANGE) lexer_fail(lexer, token->begin, "this integer needs more than 64 bits");
  }
  if (*end || !size) lexer_fail(lexer, token->begin, "this is not a number");
}

static unsigned scan_code(Lexer *lexer, int count) {
  char digits[9] = {0};
  if (strspn(here(lexer), "0123456789abcdefABCDEF") < (size_t)count)
    lexer_fail(lexer, lexer->position, format(lexer->c, "expected %d hexadecimal digits", count));
  memcpy(digits, here(lexer), (size_t)count);
  unsigned long code = strtoul(digits, NULL, 16);
  if (!code || code > 0x10ffff)
    lexer_fail(lexer, lexer->position, "a string cannot hold this character");
  lexer->position += count;
  return (unsigned)code;
}

static void add_utf8(Context *c, Text *text, unsigned code) {
  static const unsigned char leads[] = {0, 0xc0, 0xe0, 0xf0};
  int more = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);
  text_format(c, text, "%c", (int)(leads[more] | code >> 6 * more));
  while (more--) text_format(c, text, "%c", (int)(0x80 | (code >> 6 * more & 0x3f)));
}

// `\x` gives one byte, so that a name which is not UTF-8 survives.
static void scan_escape(Lexer *lexer, Text *text) {
  static const char written[] = "ntr\\'\"", meant[] = "\n\t\r\\'\"";
  Context *c = lexer->c;
  const char *found = here(lexer)[1] ? strchr(written, here(lexer)[1]) : NULL;
  if (found) {
    text_add_bytes(c, text, &meant[found - written], 1);
    lexer->position += 2;
  } else if (skip(lexer, "\\x")) {
    text_format(c, text, "%c", (int)scan_code(lexer, 2));
  } else if (skip(lexer, "\\u")) {
    add_utf8(c, text, scan_code(lexer, 4));
  } else if (skip(lexer, "\\U")) {
    add_utf8(c, text, scan_code(lexer, 8));
  } else if (!skip_continuation(lexer)) {
    lexer_fail(lexer, lexer->position, "unknown escape; a backslash is written `\\\\`");
  }
}

static void scan_string(Lexer *lexer, Token *token) {
  const char *three = *here(lexer) == '"' ? "\"\"\"" : "'''";
  bool spans_lines = skip(lexer, three);
  const char *quote = spans_lines ? three : three + 2;
  if (!spans_lines) lexer->position++;
  Text text = {0};
  while (!skip(lexer, quote)) {
    const char *p = here(lexer);
    if (!*p || (is_line_end(*p) && !spans_lines))
      lexer_fail(lexer, token->begin, "this string is never closed");
    if (*p == '\\') {
      scan_escape(lexer, &text);
    } else if (skip(lexer, "\r\n") || skip(lexer, "\r") || skip(lexer, "\n")) {
      text_add(lexer->c, &text, "\n");
    } else {
      size_t plain = 1 + strcspn(p + 1, "\\'\"\r\n");
      text_add_bytes(lexer->c, &text, p, plain);
      lexer->position += (int)plain;
    }
  }
  token->kind = TOKEN_STRING;
  token->word = name_of(lexer->c, text_string(&text));
}

static void scan_symbol(Lexer *lexer, Token *token) {
  const char *begin = here(lexer);
  bool found = false;
  FOR_RANGE (i, COUNT_OF(long_symbols)) found = found || skip(lexer, long_symbols[i]);
  if (*begin == '{')
    lexer_fail(lexer, token->begin, "the language has no dictionaries or sets; use a list");
  if (!found && !strchr("()[],.:;=+-*/%<>&|^~@", *begin))
    lexer_fail(lexer, token->begin, "this character belongs only in a string or a comment");
  if (!found) lexer->position++;
  if (strchr("([", *begin)) PUSH(lexer->c, lexer->brackets, token->begin);
  if (strchr(")]", *begin) && lexer->brackets.count) (void)POP(lexer->brackets);
  token->word = name_of_bytes(lexer->c, begin, (size_t)(here(lexer) - begin));
  token->kind = string_equal(token->word, "...") ? TOKEN_NAME : TOKEN_SYMBOL;
}

void lexer_advance(Lexer *lexer) {
  Token *token = &lexer->token;
  bool starts_line = token->kind == TOKEN_NEWLINE || token->kind == TOKEN_END;
  if (!starts_line) lexer->previous_end = token->end;
  int width = skip_space(lexer, starts_line || lexer->brackets.count);
  *token = (Token){.begin = lexer->position, .indent = starts_line ? width : token->indent};
  const char *p = here(lexer);
  if (!*p && lexer->brackets.count)
    lexer_fail(lexer, (int)LAST(lexer->brackets), "this bracket is never closed");
  if (!*p || is_line_end(*p))
    token->kind = starts_line ? TOKEN_END : TOKEN_NEWLINE;
  else if (is_letter(*p))
    scan_name(lexer, token);
  else if (is_digit(*p) || (*p == '.' && is_digit(p[1])))
    scan_number(lexer, token);
  else if (*p == '"' || *p == '\'')
    scan_string(lexer, token);
  else
    scan_symbol(lexer, token);
  token->end = lexer->position;
}

static IntegerList find_lines(Context *c, const char *text) {
  IntegerList lines = {0};
  PUSH(c, lines, 0);
  for (const char *p = text; (p = strpbrk(p, "\r\n")); p++)
    if (*p == '\n' || p[1] != '\n') PUSH(c, lines, p + 1 - text);
  return lines;
}

LineMark line_mark_at(Context *c, const char *text) {
  static const char word[] = "#line ";
  if (strncmp(text, word, strlen(word)) != 0) return (LineMark){0};
  char *rest;
  long number = strtol(text + strlen(word), &rest, 10);
  long column = *rest == ':' ? strtol(rest + 1, &rest, 10) : 0;
  size_t size = strcspn(rest, "\r\n");
  bool fits = number > 0 && number < INT_MAX / 2 && column >= 0 && column < INT_MAX;
  if (!fits || size < 4 || rest[0] != ' ' || rest[1] != '"' || rest[size - 1] != '"')
    return (LineMark){0};
  return (LineMark){0, (int)number, (int)column, name_of_bytes(c, rest + 2, size - 3)};
}

Lexer lexer_open(Context *c, const char *name, const char *text) {
  static const char byte_order_mark[] = "\xef\xbb\xbf";
  if (strncmp(text, byte_order_mark, strlen(byte_order_mark)) == 0) text += strlen(byte_order_mark);
  size_t size = strlen(text);
  if (size >= INT_MAX / 2) fail(c, ERROR_UNSUPPORTED, "%s: the text is larger than 1 GiB", name);
  Source source = {
      .name = name_of(c, name), .text = allocate_copy(c, text, size + 1), find_lines(c, text)};
  FOR_RANGE (i, source.lines.count) {
    LineMark mark = line_mark_at(c, text + source.lines.items[i]);
    mark.line = i + 1;
    if (mark.file) PUSH(c, source.marks, mark);
  }
  Lexer lexer = {.c = c, .source = CLONE(c, &source)};
  lexer_advance(&lexer);
  return lexer;
}
