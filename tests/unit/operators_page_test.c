// The list at the end of docs/operators.md is made from the operator table. With
// TENON_UPDATE_TESTS=1 it is written instead of compared.
#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "base/system.h"
#include "ops/signature.h"
#include "support/test.h"

static const char marker[] = "<!-- The rest is generated from the operator table. -->\n";

// The compiler's own rows start in lower case.
static bool is_onnx(const Operator *op) {
  const char *dot = strrchr(op->name, '.');
  return isupper((unsigned char)(dot ? dot[1] : op->name[0]));
}

static const char *formal_names(Context *c, FormalList formals, const char *optional) {
  StringList names = {0};
  FOR_EACH (formal, formals)
    if (!string_equal(formal.name, "named")) // the compiler's own; see ops/naming.h
      PUSH(c, names, format(c, "%s%s", formal.name, formal.required ? "" : optional));
  return join(c, names, ", ");
}

static int by_name(const void *a, const void *b) {
  return strcmp(*(const char *const *)a, *(const char *const *)b);
}

// A line for each operator, with the opsets of its rows and the parameters of the newest.
static StringList subject_lines(Context *c, Subject subject) {
  StringList lines = {0}, opsets = {0};
  for (const Operator *op = subject.rows; op->name; op++) {
    if (!is_onnx(op)) continue;
    PUSH(c, opsets, format(c, "%d", op->since));
    if (op[1].name && string_equal(op[1].name, op->name)) continue;
    const Formals *formals = signature_read(c, op);
    PUSH(c, lines,
         format(c, "| %s | %s | %s%s | %s |\n", op->name, join(c, opsets, ", "),
                formal_names(c, formals->arguments, "?"), formals->variadic ? ", ..." : "",
                formal_names(c, formals->attributes, "")));
    opsets = (StringList){0};
  }
  if (lines.count) qsort((void *)lines.items, (size_t)lines.count, sizeof *lines.items, by_name);
  return lines;
}

TEST(the_page_lists_the_table) {
  const char *path = TEST_SOURCE_DIR "/../docs/operators.md", *page = file_read_text(c, path);
  const char *end = strstr(page, marker);
  EXPECT(c, end);
  Text text = {0};
  text_format(c, &text, "%.*s%s", (int)(end - page), page, marker);
  FOR_EACH (subject, ops_subjects(c)) {
    StringList lines = subject_lines(c, subject);
    if (!lines.count) continue;
    text_format(c, &text, "\n### %s\n\n| Operator | Opsets | Inputs | Attributes |\n%s%s",
                subject.title, "|---|---|---|---|\n", join(c, lines, ""));
  }
  if (system_variable("TENON_UPDATE_TESTS"))
    file_write(c, path, text.bytes, text.size);
  else
    assert_same_text(page, text_string(&text));
}

int main(void) { return RUN_TESTS(cmocka_unit_test(the_page_lists_the_table)); }
