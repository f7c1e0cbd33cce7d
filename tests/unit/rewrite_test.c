// The rewriting engine, on rules of the test's own.
#include "pass/rewrite.h"

#include <string.h>

#include "graph/passes.h"
#include "support/test.h"

static bool is_parameter(Builder *b, const Operand *operands) {
  return CONTAINS(b->graph.parameters, operands[0].value);
}

// The operators that are left of `body`, a graph over x and y, with their arguments.
static const char *rewritten(Context *c, const char *rule, const char *body) {
  static const RuleFunction functions[] = {{"is_parameter", 1, .holds = is_parameter}, {0}};
  const Module *module =
      read_module(c, "test", format(c, "def main(x: float32[3], y: float32[3]):\n  %s\n", body));
  module = rewrite_module(c, module, (RuleSet){(const char *[]){rule, NULL}, functions});
  module = pass_eliminate_dead.on_module(&(PassContext){.c = c}, module);
  StringList calls = {0};
  FOR_EACH (call, LAST(module->graphs)->bindings) {
    StringList arguments = {0};
    FOR_EACH (argument, call->arguments) PUSH(c, arguments, argument->name);
    PUSH(c, calls, format(c, "%s(%s)", call->call.op->name, join(c, arguments, ", ")));
  }
  return join(c, calls, " ");
}

TEST(tries_every_order_of_nested_commutative_calls) {
  const char *rule = "rewrite(Add(Mul(a, b), b), Div(a, b))";
  FOR_RANGE (order, 4) {
    const char *body = format(c, "p = Mul(%s)\n  s = Add(%s)\n  return s",
                              order & 1 ? "x, y" : "y, x", order & 2 ? "p, y" : "y, p");
    assert_string_equal(rewritten(c, rule, body), "Div(x, y)");
  }
  assert_string_equal(
      rewritten(c, "rewrite(Sub(a, Neg(b)), Add(a, b))", "n = Neg(x)\n  s = Sub(n, y)\n  return s"),
      "Neg(x) Sub(n, y)");
}

TEST(a_repeated_name_is_one_value) {
  const char *rule = "rewrite(Max(a, a), Abs(a))";
  assert_string_equal(rewritten(c, rule, "m = Max(x, x)\n  return m"), "Abs(x)");
  assert_string_equal(rewritten(c, rule, "m = Max(x, y)\n  return m"), "Max(x, y)");
  assert_string_equal(rewritten(c, rule, "m = Max(x, x, y)\n  return m"), "Max(x, x, y)");
}

TEST(leaves_an_inner_call_that_is_read_elsewhere) {
  const char *rule = "rewrite(Abs(Neg(a)), Abs(a))";
  assert_string_equal(rewritten(c, rule, "n = Neg(x)\n  a = Abs(n)\n  return a"), "Abs(x)");
  assert_string_equal(rewritten(c, rule, "n = Neg(x)\n  a = Abs(n)\n  return a, n"),
                      "Neg(x) Abs(n)");
  assert_string_equal(rewritten(c, rule, "n = Neg(x)\n  a = Abs(n)\n  e = Exp(n)\n  return a, e"),
                      "Neg(x) Abs(n) Exp(n)");
}

TEST(a_condition_chooses_among_the_orders) {
  const char *rule = "rewrite(Add(a, b), Sub(a, b), when=is_parameter(a) and not is_parameter(b))";
  assert_string_equal(rewritten(c, rule, "n = Neg(x)\n  s = Add(n, y)\n  return s"),
                      "Neg(x) Sub(y, n)");
  assert_string_equal(rewritten(c, rule, "s = Add(x, y)\n  return s"), "Add(x, y)");
}

TEST(keeps_an_operand_that_broadcasts_the_result) {
  const char *rule = "rewrite(Pow(a, _), Mul(a, a))";
  assert_string_equal(rewritten(c, rule, "m = ReduceMax(y)\n  p = Pow(x, m)\n  return p"),
                      "Mul(x, x)");
  assert_string_equal(rewritten(c, rule, "m = ReduceMax(y)\n  p = Pow(m, x)\n  return p"),
                      "ReduceMax(y) Pow(m, x)");
}

TEST(a_named_call_may_have_other_readers) {
  const char *rule = "rewrite(Mul(r, r), Abs(a), r=Sqrt(a))";
  assert_string_equal(rewritten(c, rule, "r = Sqrt(x)\n  m = Mul(r, r)\n  return m"), "Abs(x)");
  assert_string_equal(rewritten(c, rule, "r = Sqrt(x)\n  m = Mul(r, r)\n  return m, r"),
                      "Sqrt(x) Abs(x)");
  assert_string_equal(rewritten(c, rule, "r = Exp(x)\n  m = Mul(r, r)\n  return m"),
                      "Exp(x) Mul(r, r)");
}

TEST(an_alternative_that_fails_captures_nothing) {
  assert_string_equal(rewritten(c, "rewrite(Abs(Sub(a, a) | Sub(_, a)), Neg(a))",
                                "s = Sub(x, y)\n  m = Abs(s)\n  return m"),
                      "Neg(y)");
}

TEST(rewrites_the_inner_calls_of_a_replacement) {
  assert_string_equal(rewritten(c, "rewrite(Neg(Abs(a)), Abs(Neg(a)))",
                                "a = Abs(x)\n  b = Abs(a)\n  n = Neg(b)\n  return n"),
                      "Neg(x) Abs(n_part_part) Abs(n_part_2)");
}

TEST(stops_a_rule_that_always_fits) {
  assert_string_equal(rewritten(c, "rewrite(Abs(a), Abs(a))", "a = Abs(x)\n  return a"), "Abs(x)");
  assert_non_null(strstr(rewritten(c, "rewrite(Abs(a), Neg(Abs(a)))", "a = Abs(x)\n  return a"),
                         "Abs(x) Neg("));
}

TEST(refuses_a_bad_rule) {
  const char *body = "a = Abs(x)\n  return a";
  assert_fails(c, "expected rewrite(", rewritten(c, "rewrite(Abs(a))", body));
  assert_fails(c, "not a pattern", rewritten(c, "rewrite(Abs(a + 1), a)", body));
  assert_fails(c, "no name or function", rewritten(c, "rewrite(Abs(a), b)", body));
  assert_fails(c, "no such operator", rewritten(c, "rewrite(Abs(a), Absolute(a))", body));
  assert_fails(c, "no condition", rewritten(c, "rewrite(Abs(a), a, when=is_positive(a))", body));
}

int main(void) {
  return RUN_TESTS(cmocka_unit_test(tries_every_order_of_nested_commutative_calls),
                   cmocka_unit_test(a_repeated_name_is_one_value),
                   cmocka_unit_test(leaves_an_inner_call_that_is_read_elsewhere),
                   cmocka_unit_test(a_condition_chooses_among_the_orders),
                   cmocka_unit_test(keeps_an_operand_that_broadcasts_the_result),
                   cmocka_unit_test(a_named_call_may_have_other_readers),
                   cmocka_unit_test(an_alternative_that_fails_captures_nothing),
                   cmocka_unit_test(rewrites_the_inner_calls_of_a_replacement),
                   cmocka_unit_test(stops_a_rule_that_always_fits),
                   cmocka_unit_test(refuses_a_bad_rule));
}
