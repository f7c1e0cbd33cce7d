// Users' rewrite rules: what they match, what they make, and how they are refused.
#include "graph/passes.h"
#include "support/test.h"
#include "text/argument.h"

// The calls that are left of `body`, with their attributes; a constant shows as its elements.
static const char *rewritten(Context *c, const char *rule, const char *body) {
  const char *text = format(c,
                            "%s\nLIMIT = 4\n"
                            "two: float32[()] = constant([2.0])\n"
                            "w: float32[4] = constant([1, 2, 3, 4])\n"
                            "last: int64[1] = constant([-1])\n"
                            "many: int64[1] = constant([99])\n"
                            "def main(x: float32[n, 4], k: int32[4]):\n  %s\n  return y\n",
                            rule, body);
  const Module *module = assert_round_trip(c, read_module(c, "a.tns", text));
  module = pass_run(&(PassContext){.c = c}, &pass_apply_rewrites, module);
  assert_int_equal(module->rules.count, 0);
  StringList calls = {0};
  FOR_EACH (call, LAST(assert_round_trip(c, module)->graphs)->bindings) {
    StringList items = {0};
    FOR_EACH (value, call->arguments)
      PUSH(c, items,
           !value               ? "None"
           : value->type->known ? spell_exprs(c, value->type->elements)
                                : value->name);
    FOR_EACH (attribute, call->call.attributes) PUSH(c, items, spell_attribute(c, attribute));
    PUSH(c, calls, format(c, "%s(%s)", call->call.op->name, join(c, items, ", ")));
  }
  return join(c, calls, " ");
}

#define NEG "y = Neg(x)"
#define NEG_IF(condition) "rewrite(Neg(a), Abs(a), when=" condition ")"

// A rule, a body, and what is left of it.
static const char *const outcomes[][3] = {
    {NEG_IF("rank(a) == 2 and a.dtype == float32 and a.shape[-1] % LIMIT == 0"), NEG, "Abs(x)"},
    {NEG_IF("a.shape == result.shape and not is_constant(a)"), NEG, "Abs(x)"},
    {NEG_IF("a.dtype == int32"), NEG, "Neg(x)"},
    {NEG_IF("rank(a) == 3 and a.shape[2] == 1"), NEG, "Neg(x)"},
    // What depends on a symbol, or on an element that is not known, is known neither way.
    {NEG_IF("a.shape[0] > 1"), NEG, "Neg(x)"},
    {NEG_IF("not a.shape[0] > 1"), NEG, "Neg(x)"},
    {NEG_IF("not only(a) > 1"), NEG, "Neg(x)"},
    {NEG_IF("is_constant(a)"), "e = Tile(w, many); y = Neg(e)",
     "Tile(float32(1), float32(2), float32(3), float32(4), int64(99)) Abs(e)"},
    {"rewrite(Div(a, s), Mul(a, 1 / only(s)), when=only(s) > 1)", "y = Div(x, two)",
     "Mul(x, float32(0.5))"},
    {"rewrite(Div(a, s), Mul(a, 1 / only(s)))", "y = Div(x, x)", "Div(x, x)"},
    {"rewrite(Relu(a), Clip(a, None, 6))", "y = Relu(k)", "Clip(k, None, int32(6))"},
    {"rewrite(Neg(a), Reshape(a, [a.shape[0], -1]))", NEG,
     "tensor(\"int64\", [2], [int64(n), int64(-1)]) Reshape(x, int64(n), int64(-1))"},
    {"rewrite(ReduceSum(a, [-1]), ReduceMax(a, [1]))", "y = ReduceSum(x, last)",
     "ReduceMax(x, int64(1))"},
    {"rewrite(ReduceSum(a, s), ReduceSum(a, axes=value(s), opset=11))", "y = ReduceSum(x, last)",
     "ReduceSum(x, [-1])"},
    {"rewrite(Transpose(Transpose(a, perm=[i, j]), perm=[i, j]), a, when=i > j)",
     "t = Transpose(x, perm=[1, 0]); u = Transpose(t, perm=[1, 0]); y = Abs(u)", "Abs(x)"},
    // An omitted attribute is its default, and one that is not shown must be.
    {"rewrite(Elu(a, alpha=s), LeakyRelu(a, alpha=s * 2), when=s >= 1)", "y = Elu(x)",
     "LeakyRelu(x, 2.0)"},
    {"rewrite(Elu(a), Abs(a))", "y = Elu(x, alpha=1.0)", "Abs(x)"},
    {"rewrite(Elu(a), Abs(a))", "y = Elu(x, alpha=2.0)", "Elu(x, 2.0)"},
    {"rewrite(Elu(a, alpha=_), Abs(a))", "y = Elu(x, alpha=2.0)", "Abs(x)"},
    {"rewrite(Elu(Neg(a)), Elu(a, like=result))", "m = Neg(x); y = Elu(m, alpha=2.0)",
     "Elu(x, 2.0)"},
    {"rewrite(Softmax(a), Abs(a))", "y = Softmax(x, opset=11)", "Softmax(x)"},
    {"rewrite(Softmax(a, opset=12), Abs(a))", "y = Softmax(x, opset=11)", "Abs(x)"},
    {"rewrite(Softmax(a, opset=_), Abs(a))", "y = Softmax(x, opset=11)", "Abs(x)"},
    {"@operator\ndef Silu(x): return x * sigmoid(x)\nrewrite(Mul(a, Sigmoid(a)), Silu(a))",
     "s = Sigmoid(x); y = Mul(s, x)", "Silu(x)"},
};

static void check_outcome(Context *c, void *data) {
  const char *const *texts = data;
  assert_same_text(rewritten(c, texts[0], texts[1]), texts[2]);
}

static void rules_do_what_they_say(void **state) {
  (void)state;
  FOR_RANGE (i, COUNT_OF(outcomes)) test_with_data(check_outcome, (void *)outcomes[i]);
}

// A rule for a graph of one Neg, the column of its mistake, and the message.
static const char *const mistakes[][3] = {
    {"rewrite(Neg(a), Neg(a))", "1", "never stop"},
    {"rewrite(Neg(a), Abs(Neg(a)))", "1", "never stop"},
    {"rewrite(Neg(a), Abs(a)); rewrite(Abs(a), Neg(a))", "1", "never stop"},
    {"rewrite(Neg(a), Cast(a, to=int8))", "17",
     "is int8[n, 4], but replaces 'y', which is float32"},
    {"rewrite(Neg(a), Transpose(a))", "17", "this is float32[4, n]"},
    {"rewrite(Neg(a), Softmax(a, axis=7))", "17", "names axis 7"},
    {"rewrite(Neg(a), Elu(a, alpha=a))", "30", "`value(a)`"},
    {"rewrite(Neg(a), a, when=a.shape)", "25", "expected a condition"},
    // These are found although nothing matches.
    {"rewrite(Abs(a))", "1", "expected rewrite("},
    {"rewrite(Sigmod(a), a)", "9", "did you mean Sigmoid?"},
    {"rewrite(Abs(a), Sigmod(a))", "17", "did you mean Sigmoid?"},
    {"rewrite(Abs(a + 1), a)", "13", "not a pattern"},
    {"rewrite(Abs(a, b), a)", "9", "Abs takes at most 1 input, not 2"},
    {"rewrite(Elu(a, alhpa=1), a)", "16", "did you mean alpha?"},
    {"rewrite(ReduceSum(a, axes=[1]), a)", "22", "it had at `opset=1`"},
    {"rewrite(Abs(value), valeu)", "21", "did you mean value?"},
    {"rewrite(Abs(a), 0)", "17", "a name of the pattern, or a call"},
    {"rewrite(Abs(a), Neg(result))", "21", "made of itself"},
    {"rewrite(Abs(a), Neg(a, like=result))", "29", "the pattern's own operator"},
    {"rewrite(Abs(a), a, when=is_const(a))", "25", "did you mean is_constant?"},
    {"rewrite(Abs(a), a, wen=True)", "20", "did you mean when?"},
};

static void check_mistake(Context *c, void *data) {
  const char *const *texts = data;
  assert_fails(c, texts[2], rewritten(c, texts[0], NEG));
  assert_contains(c->error, format(c, "a.tns:1:%s:", texts[1]));
  assert_int_equal(c->error_kind, ERROR_INVALID);
}

static void mistakes_are_pointed_at(void **state) {
  (void)state;
  FOR_RANGE (i, COUNT_OF(mistakes)) test_with_data(check_mistake, (void *)mistakes[i]);
}

int main(void) {
  return RUN_TESTS(cmocka_unit_test(rules_do_what_they_say),
                   cmocka_unit_test(mistakes_are_pointed_at));
}
