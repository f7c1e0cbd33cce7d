// The lexer and the parser: the shape of trees, files as people save them, and errors.
#include <string.h>

#include "support/test.h"

// A tree with a bracket around every node.
static const char *shape(Context *c, const Syntax *s) {
  if (s->kind == SYNTAX_NAME) return s->word;
  if (s->kind == SYNTAX_STRING) return spell_string(c, s->word);
  if (s->kind == SYNTAX_INTEGER) return format(c, "%lld", (long long)s->integer);
  if (s->kind == SYNTAX_REAL) return format(c, "%gf", s->real);
  StringList parts = {0};
  if (s->word) PUSH(c, parts, s->word);
  const Syntax *single[] = {s->condition, s->left, s->annotation, s->right, s->value};
  FOR_RANGE (i, COUNT_OF(single))
    if (single[i]) PUSH(c, parts, shape(c, single[i]));
  SyntaxList lists[] = {s->decorators, s->items, s->body, s->otherwise};
  FOR_RANGE (i, COUNT_OF(lists))
    FOR_EACH (item, lists[i]) PUSH(c, parts, shape(c, item));
  return format(c, "(%s)", join(c, parts, " "));
}

static const char *parsed(Context *c, const char *text) {
  StringList parts = {0};
  FOR_EACH (s, syntax_parse(c, "a.tns", text)) PUSH(c, parts, shape(c, s));
  return join(c, parts, " ");
}

static const char *repeated(Context *c, const char *piece, int count) {
  Text text = {0};
  FOR_RANGE (i, count) text_add(c, &text, piece);
  return text_string(&text);
}

TEST(expressions_group_as_in_python) {
  static const char *const cases[][2] = {
      {"a - b - c * d", "(- (- a b) (* c d))"},
      {"-a ** -b ** c", "(- (** a (- (** b c))))"},
      {"-2 ** 2, -2, -.5e1", "((- (** 2 2)) -2 -5f)"},
      {"a | b ^ c & d << 1 + e", "(| a (^ b (& c (<< d (+ 1 e)))))"},
      {"not a == b and c or d", "(or (and (not (== a b)) c) d)"},
      {"0 <= i < n", "(and (<= 0 i) (< i n))"},
      {"(a < b) < c", "(< (< a b) c)"},
      {"a if p else b if q else c", "(p a (q b c))"},
      {"f(x, k=1,)[i.o, ()]", "((f x (k 1)) i.o ())"},
      {"x[()], (x), (x,)", "((x) x (x))"},
      {"lambda s, t: (t, s)", "((t s) (s) (t))"},
      {"0x1e-1_000", "(- 30 1000)"},
      {"-9223372036854775808", "-9223372036854775808"},
      {"'a\\n' \"\\x41\\u00e9\"", "\"a\\nA\xc3\xa9\""},
      {"w" RAISED_DOT "packed.0", "w.packed.0"},
  };
  FOR_RANGE (i, COUNT_OF(cases)) assert_string_equal(parsed(c, cases[i][0]), cases[i][1]);
}

TEST(statements_nest_by_indentation) {
  assert_string_equal(parsed(c, "a = 1; b += 2;\nt: u"), "(= a 1) (+= b 2) (= t u)");
  assert_string_equal(parsed(c, "for i in r:\n if p: a\n elif q: pass\n else:\n  b; d\ne"),
                      "(i r (p a (q b d))) e");
  assert_string_equal(parsed(c, "@k\ndef f(x: t, *, n=1) -> u:\n  '''a\n  b'''\n  return x, n"),
                      "(f u k (x t) (*) (n 1) \"a\\n  b\" ((x n)))");
  assert_string_equal(parsed(c, "with s(\n  a,\n# c\n):\n assert a, \\\nb"), "((s a) (a b))");
  assert_string_equal(parsed(c, "\n  # nothing"), "");
  SyntaxList parameters = syntax_parse_parameters(c, "signature", "x, *rest, axis=-1");
  assert_string_equal(parameters.items[1]->word, "*rest");
  assert_int_equal(parameters.items[2]->value->integer, -1);
}

TEST(a_file_reads_the_same_however_it_was_saved) {
  const char *clean = parsed(c, "for i in r:\n    a\n    b\nd\n");
  assert_string_equal(parsed(c, "\xef\xbb\xbf"
                                "for i in r:\r\n    a\r\n\r\n    b\r\nd\r\n"),
                      clean);
  assert_string_equal(parsed(c, "for i in r:\r\ta\r        b\rd"), clean);
  assert_string_equal(parsed(c, "for i in r: # \xe2\x88\x91\n    a  \n# \xc3\xa9\n    b\nd"),
                      clean);
}

TEST(an_error_has_a_place_and_a_caret) {
  assert_fails(c, "", syntax_parse(c, "a.tns", "if p:\r\n\tx = f('\xc3\xa9' 1)\r\n"));
  assert_int_equal(c->error_kind, ERROR_INVALID);
  assert_string_equal(c->error, "a.tns:2:12: expected `,` or `)`, found a number\n"
                                "  \tx = f('\xc3\xa9' 1)\n"
                                "  \t          ^");
  const char *sum = repeated(c, "a + ", 500);
  assert_fails(c, "1:2001:", syntax_parse(c, "a.tns", format(c, "%s$ + %s", sum, sum)));
  assert_true(c->error && strlen(c->error) < 400);
}

TEST(mistakes_are_named) {
  static const char *const cases[][2] = {
      {"x = f(a,\ny = 1\n", "1:6: this bracket is never closed"},
      {"x = 'abc\n'", "1:5: this string is never closed"},
      {"x = '\\", "unknown escape"},
      {"x = '\\x00'", "cannot hold this character"},
      {"x = 1.2.3", "this is not a number"},
      {"x = 18446744073709551616", "more than 64 bits"},
      {"x = -9223372036854775809", "more than 64 bits"},
      {"if a:\nb", "2:1: expected an indented line"},
      {"if a:\n    b\n  d", "3:3: this line's indentation"},
      {"for i in r\n  a", "expected `:`, found the end of the line"},
      {"f(a=1, 2)", "cannot follow one with a name"},
      {"f(a=1, a=2)", "`a` is given twice"},
      {"class a: b", "the language has no `class`"},
      {"x = f'{a}'", "no f-strings"},
      {"a = b = f()", "a line of its own"},
      {"@k\nx = 1", "expected `def`"},
      {"x = \xc3\xa9", "belongs only in a string or a comment"},
  };
  FOR_RANGE (i, COUNT_OF(cases)) assert_fails(c, cases[i][1], parsed(c, cases[i][0]));
}

TEST(nesting_has_a_limit) {
  static const char *const pieces[] = {"(", "-", "not ", "a + ", "a if p else ", "lambda: "};
  FOR_RANGE (i, COUNT_OF(pieces))
    assert_fails(c, "levels deep", parsed(c, format(c, "%sa", repeated(c, pieces[i], 100000))));
  assert_fails(c, "levels deep",
               parsed(c, format(c, "if p: a\n%s", repeated(c, "elif p: a\n", 100000))));
  const char *deep = format(c, "%sa%s", repeated(c, "(", 1000), repeated(c, ")", 1000));
  assert_string_equal(parsed(c, deep), "a");
}

int main(void) {
  return RUN_TESTS(cmocka_unit_test(expressions_group_as_in_python),
                   cmocka_unit_test(statements_nest_by_indentation),
                   cmocka_unit_test(a_file_reads_the_same_however_it_was_saved),
                   cmocka_unit_test(an_error_has_a_place_and_a_caret),
                   cmocka_unit_test(mistakes_are_named), cmocka_unit_test(nesting_has_a_limit));
}
