// The interpreter's kernels, against values worked out by hand or by a plain loop.
#include <math.h>

#include "support/run.h"

#define FLOATS(...) ((float[]){__VA_ARGS__})
#define INTS(...) ((int32_t[]){__VA_ARGS__})
#define MEMORY(...) LIST_OF(c, MemoryList, __VA_ARGS__)
#define SIZES(...) LIST_OF(c, IntegerList, __VA_ARGS__)
#define assert_holds(actual, expected) assert_memory_equal(actual, expected, sizeof(expected))

static const IntegerList no_sizes;

static void run(Context *c, const char *text, MemoryList memory, IntegerList sizes) {
  interpret_kernel(c, test_kernel(c, text), memory, sizes, NULL);
}

static int32_t *counting(Context *c, int count) {
  int32_t *numbers = NEW_ARRAY(c, int32_t, count);
  FOR_RANGE (i, count) numbers[i] = i;
  return numbers;
}

static const char product[] =
    "@kernel\ndef f(x: int32[m, n], w: int32[n, p], y: output(int32[m, p])):\n"
    "  for i in range(m):\n"
    "    for j in range(p):\n"
    "      for k in range(n):\n"
    "        with block('y', spatial(r=i, s=j), reduce(t=k)):\n"
    "          with init(): y[r, s] = 100\n"
    "          y[r, s] = y[r, s] + x[r, t] * w[t, s]\n";

TEST(multiplies_matrices_with_any_loop_as_the_row) {
  const int shapes[][3] = {{2, 3, 2}, {300, 2, 3}, {2, 300, 3}, {3, 2, 300}, {2, 0, 3}, {1, 1, 1}};
  FOR_RANGE (shape, COUNT_OF(shapes)) {
    int m = shapes[shape][0], n = shapes[shape][1], p = shapes[shape][2];
    int32_t *x = counting(c, m * n), *w = counting(c, n * p), *y = counting(c, m * p);
    run(c, product, MEMORY(x, w, y), SIZES(m, n, p));
    FOR_RANGE (i, m * p) {
      int32_t sum = 100;
      FOR_RANGE (k, n) sum += x[i / p * n + k] * w[k * p + i % p];
      assert_int_equal(y[i], sum);
    }
  }
}

TEST(products_of_floats_round_as_a_plain_loop_does) {
  const char *text =
      "@kernel\ndef f(x: float32[m, n], w: float32[n, p], y: output(float32[m, p])):\n"
      "  for i in range(m):\n    for j in range(p):\n      for k in range(n):\n"
      "        with block('y', spatial(r=i, s=j), reduce(t=k)):\n"
      "          with init(): y[r, s] = 1\n"
      "          y[r, s] = y[r, s] + x[r, t] * w[n - 1 - t, s]\n";
  const int shapes[][3] = {{2, 3, 2}, {37, 5, 1}, {2, 37, 3}, {3, 29, 37}, {2, 0, 9}};
  FOR_RANGE (shape, COUNT_OF(shapes)) {
    int m = shapes[shape][0], n = shapes[shape][1], p = shapes[shape][2];
    float x[256], w[2048], y[128];
    FOR_RANGE (i, COUNT_OF(x)) x[i] = sinf((float)i);
    FOR_RANGE (i, COUNT_OF(w)) w[i] = tanf((float)i);
    run(c, text, MEMORY(x, w, y), SIZES(m, n, p));
    FOR_RANGE (i, m * p) {
      float sum = 1;
      FOR_RANGE (k, n) sum += x[i / p * n + k] * w[(n - 1 - k) * p + i % p];
      assert_true(y[i] == sum);
    }
  }
}

TEST(sums_floats_in_the_order_of_the_loops) {
  float x[40][2], y = NAN, expected = 0;
  FOR_RANGE (i, 80) expected += x[i / 2][i % 2] = i == 1 ? 0x1p24f : 1;
  run(c,
      "@kernel\ndef f(x: float32[40, 2], y: output(float32[()])):\n"
      "  for i in range(40):\n"
      "    for j in range(2):\n"
      "      with block('y', reduce(r=i, s=j)):\n"
      "        with init(): y[()] = 0.0\n"
      "        y[()] = y[()] + x[r, s]\n",
      MEMORY(x, &y), no_sizes);
  assert_true(y == expected && y == 0x1p24f);
}

TEST(init_precedes_the_first_reduction_loop_and_heeds_spatial_guards_only) {
  const char *text =
      "@kernel\ndef f(x: int32[n], y: output(int32[4])):\n"
      "  for k.o in range((n + 1) // 2):\n"
      "    for i in range(4):\n"
      "      for k.i in range(2):\n"
      "        with block('y', spatial(r=(i, 3)), reduce(s=(k.o * 2 + k.i, n)),\n"
      "                   where=i < 3 and 0 < k.o * 2 + k.i and k.o * 2 + k.i < n):\n"
      "          with init(): y[r] = int32(r)\n"
      "          y[r] = y[r] + x[s]\n";
  int32_t y[4] = {-1, -1, -1, -1};
  run(c, text, MEMORY(INTS(1000, 10, 20), y), SIZES(3));
  assert_holds(y, INTS(30, 31, 32, -1));
  run(c, text, MEMORY(INTS(0), y), SIZES(0));
  assert_holds(y, INTS(0, 1, 2, -1));
}

TEST(a_reduction_carries_several_values) {
  float best[2];
  int32_t at[2];
  run(c,
      "@kernel\ndef f(x: float32[2, 4], best: output(float32[2]), at: output(int32[2])):\n"
      "  for i in range(2):\n"
      "    for k in range(4):\n"
      "      with block('y', spatial(r=i), reduce(s=k)):\n"
      "        with init(): best[r] = -inf; at[r] = -1\n"
      "        wins = best[r] < x[r, s]\n"
      "        best[r] = select(wins, x[r, s], best[r])\n"
      "        at[r] = select(wins, int32(s), at[r])\n",
      MEMORY(FLOATS(1, 9, 9, 2, 5, 3, 4, 6), best, at), no_sizes);
  assert_holds(best, FLOATS(9, 6));
  assert_holds(at, INTS(1, 3));
}

// Runs `body` in a loop over i below 6, with x = 3 1 3 0 1 3 and y = 1 2 3 4 5 6 7.
static int32_t *run_body(Context *c, const char *body) {
  int32_t *y = counting(c, 8) + 1;
  run(c,
      format(c,
             "@kernel\ndef f(x: int32[6], y: output(int32[7])):\n"
             "  z = allocate(int32[6], at=address(y, 1))\n"
             "  for i in range(6):\n"
             "    %s\n",
             body),
      MEMORY(INTS(3, 1, 3, 0, 1, 3), y), no_sizes);
  return y;
}

TEST(iterations_that_depend_on_each_other_run_in_turn) {
  assert_holds(run_body(c, "y[i + 1] = y[i] + x[i]"), INTS(1, 4, 5, 8, 8, 9, 12));
  assert_holds(run_body(c, "z[i] = y[i] + x[i]"), INTS(1, 4, 5, 8, 8, 9, 12));
  assert_holds(run_body(c, "y[0] = y[0] * 2 - x[i]"), INTS(-77, 2, 3, 4, 5, 6, 7));
  assert_holds(run_body(c, "y[i // 2] = y[i // 2] * 2 - 1"), INTS(1, 5, 9, 4, 5, 6, 7));
  assert_holds(run_body(c, "y[index(x[i])] += 10"), INTS(11, 22, 3, 34, 5, 6, 7));
  assert_holds(run_body(c, "y[index(x[i])] = int32(i)"), INTS(3, 4, 3, 5, 5, 6, 7));
  assert_holds(run_body(c, "y[i] = 0; y[i + 1] = 9"), INTS(0, 0, 0, 0, 0, 0, 9));
  assert_holds(run_body(c, "t = y[i]; y[i] = x[i]; y[i] += t"), INTS(4, 3, 6, 4, 6, 9, 7));
  assert_holds(run_body(c, "if y[6] < 12: y[6] += x[i]"), INTS(1, 2, 3, 4, 5, 6, 14));
}

TEST(guards_hold_for_each_iteration) {
  assert_holds(run_body(c, "y[i] = x[i - 2] if 2 <= i else x[i + 4]"), INTS(1, 3, 3, 1, 3, 0, 7));
  assert_holds(run_body(c, "if x[i] != 3: y[index(x[i]) + 5] = 0"), INTS(1, 2, 3, 4, 5, 0, 0));
  assert_holds(run_body(c, "if i % 2 == 1: y[i] = x[i - 1] if i < 4 else 8\n    else: y[i] = 0"),
               INTS(0, 3, 0, 3, 0, 8, 7));
}

TEST(an_access_out_of_range_is_our_bug) {
  assert_fails(c, "index 6 is out of range on axis 0 of x", run_body(c, "y[i] = x[i + 1]"));
  assert_int_equal(c->error_kind, ERROR_INTERNAL);
  assert_fails(c, "index -1 ", run_body(c, "y[i] = select(0 < i, x[i - 1], 0)"));
  assert_fails(c, "index -1 ", run_body(c, "y[index(x[i]) - 1] = 0"));
  assert_fails(c, "t takes bytes 8 to 32 of y",
               run_body(c, "t = allocate(int32[6], at=address(y, 2))"));
}

TEST(fresh_memory_is_poisoned_each_time) {
  float y[2];
  run(c,
      "@kernel\ndef f(y: output(float32[2])):\n"
      "  for i in range(2):\n"
      "    t = allocate(float32[1], 'local')\n"
      "    if i == 0: t[0] = 5.0\n"
      "    y[i] = t[0]\n",
      MEMORY(y), no_sizes);
  assert_true(y[0] == 5 && isnan(y[1]));
}

TEST(vectors_have_lanes_strides_and_tails) {
  int32_t y[10] = {0};
  run(c,
      "@kernel\ndef f(x: int32[n], y: output(int32[10]), space: scratch(uint8[workers * 16])):\n"
      "  total = allocate(int32x4[()], 'local')\n"
      "  total[()] = int32x4(0)\n"
      "  for k in range(3):\n"
      "    prefetch(x[k + 100])\n"
      "    total[()] = total[()] + partial(x[ramp(k * 4, 1, 4)], n - k * 4)\n"
      "  t = allocate(int32[4], at=address(space, worker() * 16))\n"
      "  t[ramp(3, -1, 4)] = total[()]\n"
      "  y[ramp(0, 2, 4)] = t[ramp(0, 1, 4)]\n"
      "  y[7] = lane_sum(total[()])\n"
      "  store(partial(y[ramp(8, 1, 4)], 2), x[ramp(0, 1, 4) * ramp(1, 1, 4) % 6])\n",
      MEMORY(INTS(1, 2, 3, 4, 50, 60), y), SIZES(6, 1));
  assert_holds(y, INTS(4, 0, 3, 0, 62, 0, 51, 120, 1, 3));
}

static const char gather[] =
    "@kernel\ndef take(x: int32[n], at: int32[2], y: output(int32[2])):\n"
    "  for i in range(2):\n"
    "    k = index(at[i])\n"
    "    y[i] = x[checked(0 <= k and k < n, k, 0, 0)]\n"
    "@host\n"
    "def main(x: int32[n], at: int32[4], y: output(int32[2])):\n"
    "  assert 2 <= n, message('{{n}} is {}', n)\n"
    "  take(x, address(at, 2), y, n, faults=[message('{} is not below {}', n)])\n";

TEST(host_functions_word_their_failures) {
  int32_t x[] = {7, 8, 9}, y[2];
  run(c, gather, MEMORY(x, INTS(5, 5, 2, 0), y), SIZES(3));
  assert_holds(y, INTS(9, 7));
  assert_fails(c, "-4 is not below 3", run(c, gather, MEMORY(x, INTS(0, 0, -4, 5), y), SIZES(3)));
  assert_int_equal(c->error_kind, ERROR_INVALID);
  assert_fails(c, "{n} is 1", run(c, gather, MEMORY(x, INTS(0, 0, 0, 0), y), SIZES(1)));
}

TEST(a_site_words_the_faults_of_a_kernel) {
  const Kernel *take = read_module(c, "test", gather)->kernels.items[0];
  Message fault = {"no row {} among {}", LIST_OF(c, ExprList, test_expr(c, "n * 2", "n"))};
  Site site = {.faults = LIST_OF(c, MessageList, fault)};
  MemoryList memory = MEMORY(INTS(7), INTS(0, 1), INTS(0, 0));
  assert_fails(c, "no row 1 among 2", interpret_kernel(c, take, memory, SIZES(1), &site));
  assert_fails(c, "refuses the value 1", interpret_kernel(c, take, memory, SIZES(1), NULL));
}

// A copy, and the same loops without their block, which makes the interpreter take them in rows.
static void check_copy(Context *c, const char *value, const char *predicate) {
  const char *head =
      "@kernel\ndef f(x: float32[n, 9], z: float32[n], y: output(float32[3, 9, 16])):\n"
      "  for h in range(432): y[h // 144, h // 16 % 9, h % 16] = 7.0\n"
      "  for a in range(3):\n"
      "    for k in range(9):\n"
      "      for v in range(16):\n";
  const char *block = format(c,
                             "%s        with block('y', spatial(r=a, s=k, t=v), where=%s):\n"
                             "          y[r, s, t] = %s\n",
                             head, predicate, value);
  const char *loops = format(c, "%s        if %s: y[a, k, v] = %s\n", head, predicate, value);
  assert_arrays_close(run_kernel(c, test_kernel(c, block), "n=41", 1),
                      run_kernel(c, test_kernel(c, loops), "n=41", 1), 0);
}

TEST(copies_are_cut_where_their_conditions_change) {
  check_copy(c, "x[a * 16 + v, k] if a * 16 + v < n else 0.0", "True");
  check_copy(c, "x[n - 1 - a * 16 - v, 8 - k]", "a * 16 + v < n");
  check_copy(c, "x[v - 2, k - 1] if 2 <= v and 1 <= k and v + k < 20 else -1.0", "True");
  check_copy(c, "z[v] if v < k or 14 < v else x[a, k] if a < 2 else 3.0", "k != 4");
  check_copy(c, "z[v] if v < k or 14 < v else x[a, k] if a < 2 else 3.0", "k < 7");
  check_copy(c, "z[a * v]", "True");
  assert_fails(c, "index 47 is out of range", check_copy(c, "x[a * 16 + v, k]", "True"));
}

TEST(the_arena_does_not_grow_with_the_work) {
  const Kernel *kernel = test_kernel(c, product);
  MemoryList memory = MEMORY(counting(c, 3600), counting(c, 3600), counting(c, 3600));
  IntegerList small = SIZES(1, 1, 1), large = SIZES(60, 60, 60);
  interpret_kernel(c, kernel, memory, small, NULL);
  size_t before = c->free_size;
  interpret_kernel(c, kernel, memory, small, NULL);
  size_t between = c->free_size;
  interpret_kernel(c, kernel, memory, large, NULL);
  assert_int_equal(before - between, between - c->free_size);
}

int main(void) {
  return RUN_TESTS(
      cmocka_unit_test(multiplies_matrices_with_any_loop_as_the_row),
      cmocka_unit_test(products_of_floats_round_as_a_plain_loop_does),
      cmocka_unit_test(sums_floats_in_the_order_of_the_loops),
      cmocka_unit_test(init_precedes_the_first_reduction_loop_and_heeds_spatial_guards_only),
      cmocka_unit_test(a_reduction_carries_several_values),
      cmocka_unit_test(iterations_that_depend_on_each_other_run_in_turn),
      cmocka_unit_test(guards_hold_for_each_iteration),
      cmocka_unit_test(an_access_out_of_range_is_our_bug),
      cmocka_unit_test(fresh_memory_is_poisoned_each_time),
      cmocka_unit_test(vectors_have_lanes_strides_and_tails),
      cmocka_unit_test(host_functions_word_their_failures),
      cmocka_unit_test(a_site_words_the_faults_of_a_kernel),
      cmocka_unit_test(copies_are_cut_where_their_conditions_change),
      cmocka_unit_test(the_arena_does_not_grow_with_the_work));
}
