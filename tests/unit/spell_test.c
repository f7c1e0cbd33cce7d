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

// Builds random expressions of a wanted type, and declares their names as it goes.
typedef struct Generator {
  Context *c;
  Random random;
  Names names;
} Generator;

static const DType types[] = {DTYPE_BOOL,     DTYPE_INDEX,   DTYPE_INDEX,  DTYPE_INT8,
                              DTYPE_INT32,    DTYPE_INT64,   DTYPE_UINT64, DTYPE_FLOAT16,
                              DTYPE_BFLOAT16, DTYPE_FLOAT32, DTYPE_FLOAT64};

static const Expr *random_leaf(Generator *g, DType type, int lanes) {
  Context *c = g->c;
  int64_t choice = random_between(&g->random, 0, 4), small = random_between(&g->random, -3, 5);
  if (choice < 3) {
    Name name = name_format(c, "%s.%d", spell_dtype(c, type, lanes), (int)choice);
    map_put(c, &g->names.variables, name, expr_variable(c, name, type, lanes));
    return map_get(&g->names.variables, name);
  }
  if (choice == 3 || type == DTYPE_INDEX || type == DTYPE_BOOL)
    return expr_splat(c, expr_integer(c, type, small), lanes);
  static const DType by_size[] = {
      [1] = DTYPE_UINT8, [2] = DTYPE_UINT16, [4] = DTYPE_UINT32, [8] = DTYPE_UINT64};
  const Expr *bits = expr_integer(c, by_size[dtype_bytes(type)], (int64_t)random_bits(&g->random));
  return expr_splat(c, expr_bitcast(c, type, bits), lanes);
}

static const Expr *random_expr(Generator *g, DType type, int lanes, int depth);

static const Buffer *random_buffer(Generator *g, DType type) {
  Buffer draft = {.name = name_format(g->c, "%s_data", dtype_name(type)), .type = type};
  draft.shape = LIST_OF(g->c, ExprList, expr_index(g->c, 9));
  map_put(g->c, &g->names.buffers, draft.name, buffer_make(g->c, draft));
  return map_get(&g->names.buffers, draft.name);
}

static const Expr *random_load(Generator *g, DType type, int lanes, int depth) {
  const Expr *index = random_expr(g, DTYPE_INDEX, lanes, depth);
  return expr_load(g->c, random_buffer(g, type), LIST_OF(g->c, ExprList, index));
}

// NULL where the kind gives no value of this type.
static const Expr *random_arithmetic(Generator *g, ExprKind kind, DType type, int lanes,
                                     int depth) {
  const ExprInfo *info = expr_info(kind);
  bool logical = kind == EXPR_AND || kind == EXPR_OR || kind == EXPR_NOT ||
                 info->flags & (IS_HINT | IS_COMPARISON);
  bool bitwise = kind >= EXPR_BIT_AND && kind <= EXPR_POPCOUNT;
  if (logical != (type == DTYPE_BOOL) || (bitwise && !dtype_is_integer(type)) ||
      (info->flags & IS_MATH && !dtype_is_float(type)) ||
      (kind == EXPR_BROADCAST && type != DTYPE_INDEX))
    return NULL;
  if (info->flags & IS_COMPARISON) type = random_item(&g->random, types);
  const Expr *x[3] = {0};
  FOR_RANGE (i, info->arity) x[i] = random_expr(g, type, lanes, depth);
  if (info->arity == 3) return expr_ternary(g->c, kind, x[0], x[1], x[2]);
  return info->arity == 2 ? expr_binary(g->c, kind, x[0], x[1]) : expr_unary(g->c, kind, x[0]);
}

static const Expr *random_node(Generator *g, ExprKind kind, DType type, int lanes, int depth) {
  Context *c = g->c;
  DType other = random_item(&g->random, types);
  if (kind == EXPR_CONSTANT || kind == EXPR_VARIABLE || kind == EXPR_ADDRESS) return NULL;
  if (kind == EXPR_WORKER) return type == DTYPE_INDEX ? expr_worker(c) : NULL;
  if (kind == EXPR_LOAD) return random_load(g, type, lanes, depth);
  if (kind == EXPR_SPLAT) return random_expr(g, type, 1, depth);
  if (kind == EXPR_CAST) {
    const Expr *value = random_expr(g, other, lanes, depth);
    bool may_overflow = type == DTYPE_INDEX && !value->variables;
    return may_overflow ? NULL : expr_cast(c, type, value);
  }
  if (kind == EXPR_BITCAST) {
    bool fits = dtype_bits(other) == dtype_bits(type) && type != DTYPE_BOOL && type != DTYPE_INDEX;
    return fits ? expr_bitcast(c, type, random_expr(g, other, lanes, depth)) : NULL;
  }
  if (kind == EXPR_RAMP || kind == EXPR_PARTIAL) {
    const Expr *index = random_expr(g, DTYPE_INDEX, 1, depth);
    if (kind == EXPR_PARTIAL)
      return expr_binary(c, kind, random_load(g, type, lanes, depth), index);
    return type == DTYPE_INDEX ? expr_ramp(c, index, random_leaf(g, type, 1), lanes) : NULL;
  }
  if (kind >= EXPR_LANE_SUM && kind <= EXPR_LANE_MAX)
    return expr_unary(c, kind, random_expr(g, type, 4, depth));
  if (expr_info(kind)->flags & IS_SHUFFLE) {
    const Expr *left = random_expr(g, type, lanes, depth);
    return lanes > 1 ? expr_binary(c, kind, left, random_expr(g, type, lanes, depth)) : NULL;
  }
  if (kind != EXPR_SELECT && kind != EXPR_CONDITIONAL && kind != EXPR_CHECKED)
    return random_arithmetic(g, kind, type, lanes, depth);
  const Expr *condition = random_expr(g, DTYPE_BOOL, kind == EXPR_SELECT ? lanes : 1, depth);
  const Expr *then = random_expr(g, type, lanes, depth),
             *otherwise = random_expr(g, type, lanes, depth);
  if (kind == EXPR_CHECKED) return expr_checked(c, depth, condition, then, otherwise);
  return expr_ternary(c, kind, condition, then, otherwise);
}

static const Expr *random_expr(Generator *g, DType type, int lanes, int depth) {
  if (!depth || !random_between(&g->random, 0, 4)) return random_leaf(g, type, lanes);
  for (;;) {
    ExprKind kind = (ExprKind)random_between(&g->random, 0, expr_kind_count() - 1);
    const Expr *e = random_node(g, kind, type, lanes, depth - 1);
    if (e) return expr_splat(g->c, e, lanes);
  }
}

TEST(random_expressions_read_back_as_the_same_node) {
  Generator g = {.c = c, .random = {7}, .names = {.c = c}};
  int *seen = NEW_ARRAY(c, int, expr_kind_count());
  FOR_RANGE (trial, 20000) {
    DType type = random_item(&g.random, types);
    const Expr *e = random_expr(&g, type, trial % 3 ? 1 : 4, 1 + trial % 4);
    if (e->type == DTYPE_INDEX && e->lanes == 1 && trial % 50 == 0)
      e = expr_address(c, random_buffer(&g, type), e);
    const char *text = spell_expr(c, e);
    const Expr *again = read_value(&g.names, syntax_parse_expression(c, "spelled", text));
    if (again != e) fail_msg("%s\nreads as\n%s", text, spell_expr(c, again));
    seen[e->kind]++;
  }
  FOR_RANGE (kind, expr_kind_count())
    if (!seen[kind]) fail_msg("no expression of kind %d was tried", kind);
}

int main(void) {
  return RUN_TESTS(cmocka_unit_test(spellings_are_kept),
                   cmocka_unit_test(shorthands_mean_what_they_say),
                   cmocka_unit_test(mistakes_are_pointed_at),
                   cmocka_unit_test(a_formula_takes_the_types_of_its_arguments),
                   cmocka_unit_test(any_text_becomes_a_name_or_a_string),
                   cmocka_unit_test(random_expressions_read_back_as_the_same_node));
}
