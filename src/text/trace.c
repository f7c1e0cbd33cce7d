// A kernel keeps its trace as text, which prints and compares as it is. The context remembers where
// each such text was read, so that a refused step points into the user's file.
#include <string.h>

#include "ir/spell.h"
#include "text/text.h"

static int indentation_of(const char *source, const char *start) {
  const char *line = start;
  while (line > source && (line[-1] == ' ' || line[-1] == '\t')) line--;
  return (int)(start - line);
}

// The lines that start between `line` and `end`, and the indented comments after them.
static const char *copy_lines(Context *c, SyntaxList steps, const char *source, const char *line,
                              const char *end) {
  int margin = steps.count ? indentation_of(source, source + steps.items[0]->begin) : INT32_MAX;
  Text trace = {0};
  for (;;) {
    const char *start = line + strspn(line, " \t\r\n");
    int depth = indentation_of(source, start);
    if (start >= end && !(*start == '#' && depth)) break;
    line = start + strcspn(start, "\r\n");
    Name text = name_of_bytes(c, start, (size_t)(line - start));
    if (line_mark_at(c, text).file) continue;
    int extra = depth > margin && trace.size ? depth - margin : 0;
    if (extra || !string_equal(text, "pass")) text_format(c, &trace, "%*s%s\n", extra, "", text);
  }
  const char *text = format(c, "%s", text_string(&trace));
  map_put(c, parsed_literals(c), text, CLONE(c, &steps));
  return text;
}

const char *trace_read(Context *c, const Syntax *with) {
  const char *source = with->source->text, *line = source + with->value->end;
  line += strcspn(line, "\r\n");
  if (with->body.count && source + with->body.items[0]->begin < line)
    line = source + with->body.items[0]->begin;
  return copy_lines(c, with->body, source, line, source + with->end);
}

const char *trace_read_steps(Context *c, SyntaxList steps) {
  if (!steps.count) return "";
  const char *source = steps.items[0]->source->text;
  return copy_lines(c, steps, source, source + steps.items[0]->begin, source + LAST(steps)->end);
}

const char *trace_with_sizes(Context *c, const char *trace, ExprList sizes, ExprList values) {
  SyntaxList steps = trace_steps(c, &(Kernel){"a kernel", .trace = trace});
  StringList left = {0}, right = {0};
  FOR_RANGE (i, sizes.count) {
    bool spoken_of = false;
    FOR_EACH (step, steps) spoken_of |= syntax_mentions(c, step, sizes.items[i]->name);
    if (!spoken_of || sizes.items[i] == values.items[i]) continue;
    PUSH(c, left, sizes.items[i]->name);
    PUSH(c, right, spell_expr(c, values.items[i]));
  }
  if (!left.count) return trace;
  const char *line = format(c, "%s = %s\n", join(c, left, ", "), join(c, right, ", "));
  SyntaxList all = syntax_parse(c, "the sizes of a schedule", line);
  APPEND(c, all, steps);
  const char *text = format(c, "%s%s", line, trace);
  map_put(c, parsed_literals(c), text, CLONE(c, &all));
  return text;
}

SyntaxList trace_steps(Context *c, const Kernel *kernel) {
  if (!kernel->trace) return (SyntaxList){0};
  const SyntaxList *written = map_get(parsed_literals(c), kernel->trace);
  if (written) return *written;
  return syntax_parse(c, format(c, "the schedule of %s", kernel->name), kernel->trace);
}
