// The online softmax is a second definition of attention, so the interpreter must find the two
// equal.
#include "support/run.h"

// `s` is the scores, in which the entries of `x` above a bound are replaced by `extreme`.
static const Graph *graph_of(Context *c, const char *bound, const char *extreme, const char *rest) {
  const char *text = format(c,
                            "def main(x: float32[2, m, n], v: float32[1, n, 5]):\n"
                            "    s = Where(x > %s, %s, x * 30.0)\n"
                            "    %s\n"
                            "    return y\n",
                            bound, extreme, rest);
  return LAST(read_module(c, "test", text)->graphs);
}

static void assert_same_on_extremes(Context *c, const char *first, const char *second) {
  FOR_EACH (extreme, LIST_OF(c, StringList, "-inf", "-3.4028235e38", "inf", "nan"))
    FOR_EACH (bound, LIST_OF(c, StringList, "1.0", "0.8", "-0.7"))
      FOR_EACH (sizes, LIST_OF(c, StringList, "m=9, n=4", "m=2, n=37", "1", "n=0"))
        assert_graphs_agree(c, graph_of(c, bound, extreme, second),
                            graph_of(c, bound, extreme, first), sizes);
}

TEST(it_is_a_softmax_and_a_product) {
  assert_same_on_extremes(c, "y = MatMul(Softmax(s), v)", "y = online_softmax_product(s, v)");
}

TEST(it_can_give_zeros_for_rows_of_nan) {
  assert_same_on_extremes(c, "p = Softmax(s); y = MatMul(Where(IsNaN(p), 0.0, p), v)",
                          "y = online_softmax_product(s, v, nan_as_zero=1)");
}

static const Graph *attention_of(Context *c, const char *op, const char *settings) {
  const char *text =
      format(c,
             "def main(q: float32[2, 4, m, 3], k: float32[2, 2, n, 3], v: float32[2, 2, n, 5],\n"
             "         x: float32[m, n]):\n"
             "    y = %s(q, k, v%s)\n"
             "    return y\n",
             op, settings);
  return LAST(read_module(c, "test", text)->graphs);
}

TEST(attention_has_it_too) {
  FOR_EACH (settings, LIST_OF(c, StringList, "", ", x", ", x > 0.5", ", is_causal=1, softcap=2.0"))
    FOR_EACH (sizes, LIST_OF(c, StringList, "m=9, n=4", "m=2, n=37", "1", "n=0"))
      assert_graphs_agree(c, attention_of(c, "online_attention", settings),
                          attention_of(c, "Attention", settings), sizes);
}

int main(void) {
  return RUN_TESTS(cmocka_unit_test(it_is_a_softmax_and_a_product),
                   cmocka_unit_test(it_can_give_zeros_for_rows_of_nan),
                   cmocka_unit_test(attention_has_it_too));
}
