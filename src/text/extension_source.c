// Prints the lines of users' files that a module needs, and reads them back at their old places.
#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "ir/spell.h"
#include "text/extension.h"
#include "text/reader.h"

#define INDENT "    "
#define LINE_MARK "#line "

enum { MAX_LINE = 10 * 1000 * 1000 };

static const char *line_end(const char *line) { return line + strcspn(line, "\r\n"); }

static const char *next_line(const char *line) {
  const char *end = line_end(line);
  return end + (end[0] == '\r' && end[1] == '\n' ? 2 : *end != '\0');
}

static void mark_calls(Context *c, BindingList bindings, Map *needed) {
  FOR_EACH (binding, bindings) {
    const Operator *op = binding->kind == BINDING_OPERATOR ? binding->call.op : NULL;
    if (op && op->def) extension_mark(c, op->file, op->def, needed);
    FOR_EACH (region, binding_regions(binding)) mark_calls(c, region->bindings, needed);
  }
}

static void print_heading(Context *c, const Source *source, Text *text) {
  text_format(c, text, "\nwith source(%s):\n", spell_string(c, source->name));
  StringList imports = {0};
  FOR_EACH (import, source->imports)
    PUSH(c, imports, format(c, "%s as %s", import.module, import.alias));
  if (imports.count) text_format(c, text, INDENT "import %s\n", join(c, imports, ", "));
}

// Whole lines, so that an excerpt in a message shows what it did before.
static void print_file(Context *c, const Extension *file, const Map *needed, Text *text) {
  const char *source = file->source->text, *line = source, *printed = NULL;
  int number = 1;
  FOR_EACH (s, file->statements) {
    if (!map_get(needed, s)) continue;
    const char *begin = source + (s->decorators.count ? s->decorators.items[0] : s)->begin;
    for (; *line && next_line(line) <= begin; number++) line = next_line(line);
    if (!printed) print_heading(c, file->source, text);
    if (line != printed) text_format(c, text, INDENT LINE_MARK "%d\n", number);
    for (; line < source + s->end; line = next_line(line), number++) {
      int size = (int)(line_end(line) - line);
      text_format(c, text, "%s%.*s\n", size ? INDENT : "", size, line);
    }
    printed = line;
  }
}

void extension_print(Context *c, const Module *module, Text *text) {
  if (!extension_files(c).count) return;
  Map needed = {0};
  mark_calls(c, module->constants, &needed);
  FOR_EACH (graph, module->graphs) mark_calls(c, graph->bindings, &needed);
  FOR_EACH (file, extension_files(c))
    FOR_EACH (rule, file->rules)
      if (CONTAINS(module->rules, rule)) extension_mark(c, file, rule, &needed);
  FOR_EACH (file, extension_files(c)) print_file(c, file, &needed, text);
}

// How far the suite's statements stand in.
static size_t suite_indent(Context *c, const Syntax *with) {
  const Syntax *first = with->body.count ? with->body.items[0] : with;
  if (first->decorators.count) first = first->decorators.items[0];
  const char *source = with->source->text, *line = source + first->begin;
  while (line > source && line[-1] != '\n' && line[-1] != '\r') line--;
  if (line <= source + with->begin)
    syntax_fail(c, with, "expected the file's text on the lines below, indented");
  return strspn(line, " \t");
}

SyntaxList extension_parse_source(Context *c, const Syntax *with) {
  Name name = literal_string(c, call_arguments(c, with->value, "file")[0]);
  size_t indent = suite_indent(c, with);
  const char *source = with->source->text;
  Text text = {0};
  long number = 1;
  for (const char *line = next_line(source + with->value->end); line < source + with->end;
       line = next_line(line)) {
    size_t blank = strspn(line, " \t");
    line += blank < indent ? blank : indent;
    if (strncmp(line, LINE_MARK, strlen(LINE_MARK)) == 0) {
      long wanted = strtol(line + strlen(LINE_MARK), NULL, 10);
      for (; number < wanted && wanted <= MAX_LINE; number++) text_add(c, &text, "\n");
      continue;
    }
    text_format(c, &text, "%.*s\n", (int)(line_end(line) - line), line);
    number++;
  }
  return syntax_parse(c, name, text_string(&text));
}
