// Expressions as text: how they are spelled, and that each reads back as the same node.
#include <string.h>

#include "support/test.h"
#include "text/reader.h"

static const char variables[] =
    "i, j, n, x: float32, y: float32, k: int8, u: uint64, p: bool, v: float32x8";

static const char *respelled(Context *c, const char *text) {
  return spell_expr(c, test_expr(c, text, variables));
}

TEST(spellings_are_kept) {
  static const char *const cases[] = {
      "x - (y - 0.1) * -x",
      "x + (y + 1.0)",
      "-(x * y)",
      "n - i * 4 - 1",
      "(i // 4) * 8",
      "-(i % 3)",
      "float32(0)",
      "float32(-0.0)",
      "float16(0.1)",
      "float64(1e+300)",
      "float32x8(-inf)",
      "v * 0.5",
      "int32x8(v)",
      "splat(x, 8)",
      "ramp(i, 2, 4)",
      "u + 18446744073709551615",
      "(x < y) == p",
      "not (p and x < nan)",
      "(x if p else y) + 1.0",
      "x if p else 0.0",
      "select(p, int8(1), int8(0))",
      "float32(select(p, 1, 0))",
      "bitcast(int32, x)",
      "checked(i < n, i, 0, 2)",
      "fma(x, 2.0, -nan)",
      "float64(nan(0x7ff8000000000123))",
  };
  FOR_RANGE (i, COUNT_OF(cases)) assert_string_equal(respelled(c, cases[i]), cases[i]);
}

TEST(shorthands_mean_what_they_say) {
  static const char *const cases[][2] = {
      {"x > y", "y < x"},
      {"1 >= x", "x <= 1.0"},
      {"x ** 2", "power(x, 2.0)"},
      {"~k", "k ^ -1"},
      {"x * (1 / 4)", "x * 0.25"},
      {"x + (1 if p else 2)", "x + (float32(1) if p else float32(2))"},
      {"float32(1 / 4)", "float32(0.25)"},
      {"sqrt(4)", "float32(2)"},
      {"int8(200)", "int8(-56)"},
      {"v + x", "v + splat(x, 8)"},
  };
  FOR_RANGE (i, COUNT_OF(cases)) assert_string_equal(respelled(c, cases[i][0]), cases[i][1]);
}

TEST(mistakes_are_pointed_at) {
  static const char *const cases[][2] = {
      {"x + z", "1:5: `z` is not defined"},
      {"1 + (x + i)", "1:6: this mixes float32 and index"},
      {"k < 200", "1:5: int8 cannot hold 200"},
      {"u + -1", "uint64 cannot hold -1"},
      {"i * 0.5", "index cannot hold 0.5"},
      {"x + exp(i)", "1:5: expected a float"},
      {"min(x)", "`min` takes 2 arguments"},
      {"sigmoid(x)", "no function or element type `sigmoid`"},
      {"int32x4(v)", "8 lanes, not 4"},
      {"x if i else y", "expected bool"},
      {"ramp(i, 1, 0)", "at least 1"},
      {"nan(3)", "bits of a float64 that is NaN"},
  };
  FOR_RANGE (i, COUNT_OF(cases)) {
    assert_fails(c, cases[i][1], respelled(c, cases[i][0]));
    assert_int_equal(c->error_kind, ERROR_INVALID);
  }
}

TEST(a_formula_takes_the_types_of_its_arguments) {
  const Expr *i = test_expr(c, "i", variables), *n = test_expr(c, "n", variables);
  assert_ptr_equal(quote(c, "_1 + _2 if _1 < 0 else _1", i, n),
                   test_expr(c, "i + n if i < 0 else i", variables));
  static const char *const arguments[][2] = {{"v", "v * 2.0"}, {"k", "k * 2"}};
  FOR_RANGE (row, COUNT_OF(arguments)) {
    const Expr *e = quote(c, "_1 * 2", test_expr(c, arguments[row][0], variables));
    assert_string_equal(spell_expr(c, e), arguments[row][1]);
  }
  assert_fails(c, "`_2` is not defined", quote(c, "_1 + _2", i));
  assert_fails(c, "cannot hold 0.5", quote(c, "_1 * 0.5", i));
}

TEST(any_text_becomes_a_name_or_a_string) {
  static const char *const cases[][2] = {{"/fc/Gemm_output_0", "fc_Gemm_output_0"},
                                         {"input.1", "input_1"},
                                         {"123", "v123"},
                                         {"", "v"},
                                         {"\xc3\xa9", "v"},
                                         {"lambda", "lambda_"},
                                         {"nan", "nan_"},
                                         {"workers", "workers_"},
                                         {"x", "x"}};
  FOR_RANGE (i, COUNT_OF(cases)) assert_string_equal(spell_identifier(c, cases[i][0]), cases[i][1]);
  assert_string_equal(spell_name(c, "conv.h.o"), "conv.h.o");
  assert_string_equal(spell_name(c, "y.in"), "y" RAISED_DOT "in");
  assert_false(spell_is_name("a.") || spell_is_name("a..b") || spell_is_name("if"));
  assert_string_equal(spell_literally(c, "{a}"), "{{a}}");
  assert_string_equal(spell_string(c, "\xc3\xa9\xc3\"\n"), "\"\xc3\xa9\\xc3\\\"\\n\"");

  Random random = {1};
  FOR_RANGE (trial, 2000) {
    char text[8] = {0};
    FOR_RANGE (i, 7) text[i] = (char)random_between(&random, 0, 255);
    assert_string_equal(syntax_parse_expression(c, "s", spell_string(c, text))->word, text);
    assert_true(spell_is_name(spell_identifier(c, text)));
  }
}

int main(void) {
  return RUN_TESTS(cmocka_unit_test(spellings_are_kept),
                   cmocka_unit_test(shorthands_mean_what_they_say),
                   cmocka_unit_test(mistakes_are_pointed_at),
                   cmocka_unit_test(a_formula_takes_the_types_of_its_arguments),
                   cmocka_unit_test(any_text_becomes_a_name_or_a_string));
}
