// Scripts: which nests become which blocks, and that they compute what the plain loops do.
#include "support/run.h"

// Compares a script with its own loops, run as they are over an output of zeros. Gives its text.
static const char *checked_script(Context *c, const char *loops) {
  const char *inputs = "x: float32[n, n], at: int64[n]";
  const Module *script = read_module(
      c, "script.tns",
      format(c, "def f(%s):\n y = output_tensor((n, n), 'float32')\n%s\n return y", inputs, loops));
  const Kernel *plain =
      test_kernel(c, format(c,
                            "@kernel\ndef f(%s, y: output(float32[n, n])):\n"
                            " for a in range(n):\n  for b in range(n): y[a, b] = 0\n%s",
                            inputs, loops));
  assert_kernels_agree(c, assert_round_trip(c, script)->kernels.items[0], plain, "n=5");
  return print_module(c, script);
}

static const char *in_nest(Context *c, const char *statement) {
  return checked_script(c,
                        format(c, " for i in range(n):\n  for j in range(n):\n   %s", statement));
}

static int count_blocks(Context *c, const char *text) {
  return stmts_find(c, test_kernel(c, text)->body, STMT_BLOCK).count;
}

TEST(a_nest_that_fills_its_output_is_one_block) {
  const char *map = in_nest(c, "t = x[i, j]; y[j, i] += t * t");
  assert_contains(map, "block(\"y\", spatial(vj=j, vi=i))");
  assert_int_equal(count_blocks(c, map), 1);
  assert_int_equal(count_blocks(c, in_nest(c, "if i < j: y[i, j] = 1")), 1);
  const char *product = in_nest(c, "for k in range(n): y[i, j] += x[i, k] * x[k, j]");
  assert_contains(product, "block(\"y\", spatial(vi=i, vj=j), reduce(vk=k))");
  assert_contains(product, "y[vi, vj] = float32(0)");
  assert_int_equal(count_blocks(c, product), 2); // and a second name for `x`
}

TEST(an_output_that_is_not_filled_is_zeroed_first) {
  const char *diagonal = in_nest(c, "y[i, i] += x[i, j]");
  assert_contains(diagonal, "block(\"y\", spatial(vi=i), reduce(vj=j))");
  assert_contains(diagonal, "block(\"y_zero\"");
  assert_contains(checked_script(c, " for i in range(n - 1): y[i + 1, 0] = 1"), "spatial(vi=i)");
  assert_contains(checked_script(c, " pass"), "block(\"y_zero\"");
}

TEST(other_nests_are_opaque) {
  static const char *const statements[] = {
      "y[index(at[i]), j] += x[i, j]",         // scatters
      "y[i, j] = y[j, i] + x[i, j]",           // reads another iteration's element
      "y[i, 0] = x[i, j]",                     // the last iteration wins
      "y[(i + j) // 2, 0] += x[i, j]",         // iterations collide
      "t = i // 2; y[t, j] += x[i, j]",        // and here behind a name
      "for k in range(j): y[i, j] += x[i, k]", // a triangle
  };
  FOR_RANGE (i, COUNT_OF(statements))
    assert_contains(in_nest(c, statements[i]), "block(\"y\", opaque=True)");
}

TEST(later_nests_get_names_of_their_own) {
  const char *text =
      in_nest(c, "y[i, j] = 1\n for i in range(n):\n  for k in range(n): y[i, 0] += x[i, k]");
  assert_contains(text, "block(\"y_2\", spatial(vi_2=i_2), reduce(vk=k))");
  assert_int_equal(count_blocks(c, text), 2);
}

TEST(a_call_gives_a_script_its_sizes) {
  const char *script = "def twice(x: float32[m]):\n"
                       "  t = output_tensor(m); y = output_tensor(m)\n"
                       "  for i in range(m): t[i] = x[i]\n"
                       "  for i in range(m): y[i] = t[i] + x[i]\n"
                       "  return y\n";
  const char *head = "def main(a: float32[batch], b: float32[4]):";
  const Module *module = read_module(
      c, "a.tns", format(c, "%s%s p = twice(a); q = twice(b); return p, q", script, head));
  assert_int_equal(module->kernels.count, 2);
  const Graph *sums =
      test_graph(c, format(c, "%s p = Add(a, a); q = Add(b, b); return p, q", head));
  assert_graphs_agree(c, LAST(assert_round_trip(c, module)->graphs), sums, "batch=7");
  assert_fails(
      c, "`m` of `twice` is 4; it must be at most 3",
      test_graph(c, format(c, "@size(m, high=3)\n%s%s q = twice(b); return q", script, head)));
}

int main(void) {
  return RUN_TESTS(cmocka_unit_test(a_nest_that_fills_its_output_is_one_block),
                   cmocka_unit_test(an_output_that_is_not_filled_is_zeroed_first),
                   cmocka_unit_test(other_nests_are_opaque),
                   cmocka_unit_test(later_nests_get_names_of_their_own),
                   cmocka_unit_test(a_call_gives_a_script_its_sizes));
}
