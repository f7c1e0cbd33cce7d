// Winograd's method is a second definition of Conv, so the interpreter must find the two equal.
#include "support/run.h"

static const Graph *graph_of(Context *c, const char *shape, const char *call) {
  const char *text = format(c,
                            "def main(x: float32[%s], w: float32[5, 3, 3, 3], b: float32[5]):\n"
                            "    y = %s\n"
                            "    return y\n",
                            shape, call);
  return LAST(read_module(c, "test", text)->graphs);
}

static void assert_is_conv(Context *c, const char *shape, const char *rest, const char *sizes) {
  const Graph *direct = graph_of(c, shape, format(c, "Conv(x, w%s)", rest));
  ArrayList expected = run_graph(c, direct, sizes, 1);
  for (int tile = 2; tile <= 4; tile += 2) {
    const Graph *second = graph_of(c, shape, format(c, "winograd(x, w%s, tile=%d)", rest, tile));
    assert_arrays_close(run_graph(c, second, sizes, 1), expected, 1e-5);
  }
}

static StringList paddings(Context *c) {
  return LIST_OF(c, StringList, "", ", b, pads=[1, 1, 1, 1]", ", pads=[0, 2, 1, 0]",
                 ", b, pads=[3, 0, 0, 4]", ", b, auto_pad=\"SAME_LOWER\"", ", auto_pad=\"VALID\"");
}

TEST(every_tail_of_a_tile_with_every_padding) {
  FOR_EACH (shape, LIST_OF(c, StringList, "1, 3, 3, 3", "2, 3, 4, 9", "1, 3, 6, 8", "1, 3, 13, 7"))
    FOR_EACH (padding, paddings(c)) assert_is_conv(c, shape, padding, "");
  assert_is_conv(c, "1, 3, 1, 2", ", pads=[1, 1, 1, 1]", "");
}

TEST(symbolic_sizes) {
  FOR_EACH (sizes, LIST_OF(c, StringList, "n=1, r=3, s=10", "n=2, r=8, s=5", "n=0"))
    FOR_EACH (padding, paddings(c)) assert_is_conv(c, "n, 3, r, s", padding, sizes);
}

TEST(other_windows_are_refused) {
  const char *shape = "1, 3, 9, 9";
  assert_fails(c, "must be 2 or 4", graph_of(c, shape, "winograd(x, w, tile=3)"));
  assert_fails(c, "'strides' must be 1", graph_of(c, shape, "winograd(x, w, strides=[1, 2])"));
  assert_fails(c, "dilations", graph_of(c, shape, "winograd(x, w, dilations=[2, 2])"));
}

int main(void) {
  return RUN_TESTS(cmocka_unit_test(every_tail_of_a_tile_with_every_padding),
                   cmocka_unit_test(symbolic_sizes), cmocka_unit_test(other_windows_are_refused));
}
