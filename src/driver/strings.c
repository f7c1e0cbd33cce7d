// What the wrapper of an artifact with strings has: the text of its constants, and for each entry a
// function that converts between the caller's strings and handles.
#include "ir/strings.h"

#include <inttypes.h>

#include "driver/sources.h"
#include "runtime/embed/strings.h"

static bool has_string_port(ArgumentList ports) {
  FOR_EACH (port, ports)
    if (port.type->element == DTYPE_STRING) return true;
  return false;
}

bool variant_needs_text(const Variant *v) {
  FOR_EACH (library, v->program.libraries)
    if (string_equal(library, "strings")) return true;
  return has_string_port(v->signature->inputs) || has_string_port(v->signature->outputs);
}

static int compare_handles(const void *left, const void *right) {
  uint64_t a = ((const TenonStringSlot *)left)->handle,
           b = ((const TenonStringSlot *)right)->handle;
  return (a > b) - (a < b);
}

// No built-in function runs at compile time, so the context has met all of them by now.
const char *sources_string_constants(Context *c) {
  const TenonStrings *strings = strings_table(c);
  LIST(TenonStringSlot) sorted = {0};
  for (size_t i = 0; i < strings->capacity; i++)
    if (strings->slots[i].handle) PUSH(c, sorted, strings->slots[i]);
  if (!sorted.count)
    return "static const TenonStringConstants constant_strings = {NULL, 0, NULL};\n";
  qsort(sorted.items, (size_t)sorted.count, sizeof *sorted.items, compare_handles);
  Text rows = {0}, text = {0};
  size_t start = 0;
  FOR_EACH (string, sorted) {
    text_format(c, &rows, "\n    {0x%016" PRIx64 "u, %zu},", string.handle, start);
    text_format(c, &text, "\n    %s \"\\0\"", emit_string(c, string.text));
    start += strlen(string.text) + 1;
  }
  return format(
      c,
      "static const uint64_t constant_string_rows[][2] = {%s\n};\n"
      "static const TenonStringConstants constant_strings = {constant_string_rows, %d,%s\n};\n",
      text_string(&rows), sorted.count, text_string(&text));
}

const char *sources_run_with_strings(const Sources *s, const Variant *v) {
  Context *c = s->c;
  int number = INDEX_OF(s->variants, v), count = s->entries.count;
  return format(
      c,
      "static const TenonEntry entries%2$d[%3$d];\n"
      "static int32_t run_with_strings%1$s(TenonContext *context, const int64_t *sizes,\n"
      "    const void *const *inputs, void **outputs, int64_t *extents) {\n"
      "  TenonStringEntry inner = {&entries%2$d[%4$d], run%1$s, &constant_strings};\n"
      "  return TENON_TABLE(strings_call)(inner, context, sizes, inputs, outputs, extents);\n"
      "}\n\n",
      v->suffix, number / count, count, number % count);
}
