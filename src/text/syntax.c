// Questions about syntax trees, and errors that point into their source.
#include "text/syntax.h"

#include <string.h>

// How much of a long line is shown on each side of the caret.
enum { EXCERPT_REACH = 70 };

bool syntax_is_name(const Syntax *s, const char *word) {
  return s && s->kind == SYNTAX_NAME && string_equal(s->word, word);
}

bool syntax_is_call(const Syntax *s, const char *callee) {
  return s && s->kind == SYNTAX_CALL && syntax_is_name(s->value, callee);
}

bool syntax_is_logic(const Syntax *s) {
  return s->kind == SYNTAX_BINARY && (string_equal(s->word, "and") || string_equal(s->word, "or"));
}

const Syntax *syntax_keyword(const Syntax *call, const char *word) {
  FOR_EACH (item, call->items)
    if (item->kind == SYNTAX_KEYWORD && string_equal(item->word, word)) return item->value;
  return NULL;
}

SyntaxList syntax_positional(const Syntax *call) {
  int count = 0;
  while (count < call->items.count && call->items.items[count]->kind != SYNTAX_KEYWORD) count++;
  return SLICE(call->items, 0, count);
}

const char *syntax_text(Context *c, const Syntax *s) {
  return format(c, "%.*s", s->end - s->begin, s->source->text + s->begin);
}

const Syntax *syntax_attribute(Context *c, const Syntax *s) {
  if (s->kind == SYNTAX_ATTRIBUTE) return s;
  const char *dot = s->kind == SYNTAX_NAME && *s->word != '.' ? strrchr(s->word, '.') : NULL;
  if (!dot) return NULL;
  Syntax owner = *s, attribute = *s;
  owner.word = name_of_bytes(c, s->word, (size_t)(dot - s->word));
  owner.end -= (int)strlen(dot);
  attribute.kind = SYNTAX_ATTRIBUTE;
  attribute.word = name_of(c, dot + 1);
  attribute.value = CLONE(c, &owner);
  return CLONE(c, &attribute);
}

SyntaxList syntax_parts(Context *c, const Syntax *s) {
  const Syntax *singles[] = {s->condition, s->value, s->left, s->annotation, s->right};
  SyntaxList parts = {0};
  FOR_RANGE (i, COUNT_OF(singles))
    if (singles[i]) PUSH(c, parts, singles[i]);
  APPEND(c, parts, s->items);
  APPEND(c, parts, s->body);
  APPEND(c, parts, s->otherwise);
  return parts;
}

static bool continues_character(char byte) { return (byte & 0xc0) == 0x80; }

// The line that starts at `line`, and under it a caret at `at`.
static const char *excerpt(Context *c, const char *line, const char *at) {
  const char *line_end = at + strcspn(at, "\r\n");
  const char *begin = at - line > EXCERPT_REACH ? at - EXCERPT_REACH : line;
  const char *end = line_end - at > EXCERPT_REACH ? at + EXCERPT_REACH : line_end;
  while (begin < at && continues_character(*begin)) begin++;
  while (continues_character(*end)) end++;
  Text text = {0};
  text_format(c, &text, "  %s%.*s%s\n  %s", begin > line ? "..." : "", (int)(end - begin), begin,
              end < line_end ? "..." : "", begin > line ? "   " : "");
  for (const char *p = begin; p < at; p++)
    if (!continues_character(*p)) text_add(c, &text, *p == '\t' ? "\t" : " ");
  text_add(c, &text, "^");
  return text_string(&text);
}

// Counted from 0.
static int line_of(const Syntax *s) {
  IntegerList lines = s->source->lines;
  int low = 0, high = lines.count;
  while (high - low > 1) {
    int middle = (low + high) / 2;
    if (lines.items[middle] <= s->begin)
      low = middle;
    else
      high = middle;
  }
  return low;
}

// The last one above the line; or else one that stands for the start of the source.
static LineMark mark_of(const Source *source, int line) {
  int low = 0, high = source->marks.count;
  while (low < high) {
    int middle = (low + high) / 2;
    if (source->marks.items[middle].line <= line)
      low = middle + 1;
    else
      high = middle;
  }
  return low ? source->marks.items[low - 1] : (LineMark){.number = 1, .file = source->name};
}

const char *syntax_place(Context *c, const Syntax *s) {
  int line = line_of(s), column = 1;
  for (int64_t i = s->source->lines.items[line]; i < s->begin; i++)
    column += !continues_character(s->source->text[i]);
  LineMark mark = mark_of(s->source, line);
  if (mark.column) return format(c, "%s:%d:%d", mark.file, mark.number, mark.column);
  return format(c, "%s:%d:%d", mark.file, mark.number + line - mark.line, column);
}

static _Noreturn void fail_at(Context *c, ErrorKind kind, const Syntax *at, const char *message) {
  if (at->source->is_library)
    fail(c, kind, "%s (in its definition, at %s)", message, syntax_place(c, at));
  const char *text = at->source->text, *line = text + at->source->lines.items[line_of(at)];
  fail(c, kind, "%s: %s\n%s", syntax_place(c, at), message, excerpt(c, line, text + at->begin));
}

void syntax_fail(Context *c, const Syntax *at, const char *pattern, ...) {
  va_list arguments;
  va_start(arguments, pattern);
  const char *message = format_list(c, pattern, arguments);
  va_end(arguments);
  fail_at(c, ERROR_INVALID, at, message);
}

void syntax_reject(Context *c, const Syntax *at, const char *message) {
  if (at->source->is_library) fail(c, ERROR_INVALID, "%s", message);
  fail_at(c, ERROR_INVALID, at, message);
}

void syntax_blame(Context *c, const Syntax *at, void (*action)(Context *, void *), void *data) {
  if (attempt(c, action, data)) return;
  if (at->source->is_library) fail(c, c->error_kind, "%s", c->error);
  const char *error = c->error, *place = format(c, "\n%s:", mark_of(at->source, line_of(at)).file);
  if (strstr(format(c, "\n%s", error), place)) fail(c, c->error_kind, "%s", error);
  if (*error && error[strlen(error) - 1] == '^') // it points into another file
    fail(c, c->error_kind, "%s\n%s: reached from here", error, syntax_place(c, at));
  fail_at(c, c->error_kind, at, c->error);
}

bool syntax_mentions(Context *c, const Syntax *s, Name name) {
  FOR_EACH (part, syntax_parts(c, s))
    if (syntax_mentions(c, part, name)) return true;
  return s->kind == SYNTAX_NAME && s->word == name;
}
