// Graphs in the interpreter, the evaluation of constants, and the strided copy under both.
#include "ir/copy.h"
#include "support/run.h"

#define FLOATS(...) ((float[]){__VA_ARGS__})
#define assert_holds(actual, expected) assert_memory_equal(actual, expected, sizeof(expected))

static Array vector(Context *c, int64_t count, float *data) {
  return (Array){DTYPE_FLOAT32, LIST_OF(c, IntegerList, count), data};
}

static Array first_output(Context *c, const char *text, Array a, Array b) {
  return interpret_graph(c, test_graph(c, text), LIST_OF(c, ArrayList, a, b)).items[0];
}

static const char sum[] = "one: float32[1] = constant([1.0])\n"
                          "less = Neg(one)\n"
                          "@size(n, low=1)\n"
                          "def main(a: float32[n], b: float32[n]):\n"
                          "  assert n < 3, message('{} is too many', n)\n"
                          "  h = Mul(a, b)\n"
                          "  y = Add(h, less)\n"
                          "  return y\n";

TEST(operators_run_through_their_definitions) {
  Array y = first_output(c, sum, vector(c, 2, FLOATS(2, 3)), vector(c, 2, FLOATS(5, 7)));
  assert_int_equal(y.shape.items[0], 2);
  assert_holds(y.data, FLOATS(9, 20));
}

TEST(inputs_and_checks_are_enforced) {
  float *x = FLOATS(1, 2, 3);
  assert_fails(c, "3 is too many", first_output(c, sum, vector(c, 3, x), vector(c, 3, x)));
  assert_fails(c, "'n' is 0", first_output(c, sum, vector(c, 0, x), vector(c, 0, x)));
  assert_fails(c, "'b' is float32[1], and must be float32[n]",
               first_output(c, sum, vector(c, 2, x), vector(c, 1, x)));
  assert_int_equal(c->error_kind, ERROR_INVALID);
}

TEST(values_lie_where_their_layouts_say) {
  const char *text = "@kernel\ndef copy(x: float32[n], y: output(float32[n], strides=(2,))):\n"
                     "  for i in range(n): y[i] = x[i]\n"
                     "def main(a: float32[n], b: float32[n]):\n"
                     "  both: float32[n, 2] = storage()\n"
                     "  even: tensor(float32[n], storage=both, strides=(2,)) = copy(a)\n"
                     "  odd: tensor(float32[n], storage=both, offset=1, strides=(2,)) = copy(b)\n"
                     "  y: tensor(float32[n * 2], storage=both, offset=n * 2 - 1, strides=(-1,)) = "
                     "view(even, odd)\n"
                     "  return y\n";
  Array y = first_output(c, text, vector(c, 2, FLOATS(1, 2)), vector(c, 2, FLOATS(3, 4)));
  assert_holds(y.data, FLOATS(4, 2, 3, 1));
}

static const Value *last_constant(Context *c, const char *text) {
  return LAST(read_module(c, "test", text)->constants)->results.items[0];
}

TEST(a_constant_is_written_in_its_own_layout) {
  const char *text =
      "@kernel\ndef twice(x: float32[2, 3], y: output(float32[2, 3], strides=(1, 2))):\n"
      "  for i in range(2):\n"
      "    for j in range(3): y[i, j] = x[i, j] * 2.0\n"
      "w: float32[2, 3] = constant([1, 2, 3, 4, 5, 6])\n";
  const char *doubled = "d: tensor(float32[2, 3], strides=(1, 2)) = twice(w)\n";
  const char *viewed = "v: tensor(float32[2], storage=d, offset=2) = view(d)\n";
  float out[6];
  constant_evaluate(c, last_constant(c, text), out);
  assert_holds(out, FLOATS(1, 2, 3, 4, 5, 6));
  constant_evaluate(c, last_constant(c, format(c, "%s%s", text, doubled)), out);
  assert_holds(out, FLOATS(2, 8, 4, 10, 6, 12));
  constant_evaluate(c, last_constant(c, format(c, "%s%s%s", text, doubled, viewed)), out);
  assert_holds(out, FLOATS(4, 10, 4, 10, 6, 12));
}

TEST(a_chain_of_constants_may_be_as_long_as_a_model) {
  Text text = {0};
  text_add(c, &text,
           "@kernel\ndef add(a: float32[100], b: float32[100], y: output(float32[100])):\n"
           "  for i in range(100): y[i] = (a[i] + b[i]) / 2.0 + 1.0\n"
           "@kernel\ndef count(y: output(float32[100])):\n"
           "  for i in range(100): y[i] = float32(i)\n"
           "c0 = count()\n");
  FOR_RANGE (i, 20000) text_format(c, &text, "c%d = add(c%d, c%d)\n", i + 1, i, i);
  float out[100];
  constant_evaluate(c, last_constant(c, text_string(&text)), out);
  assert_true(out[0] == 20000 && out[99] == 20099);
}

// The sanitizers' build would report the memory that this leaves behind.
TEST(a_failure_among_constants_is_an_error) {
  const Value *value =
      last_constant(c, "@kernel\ndef count(y: output(float32[100])):\n"
                       "  for i in range(100): y[i] = float32(i)\n"
                       "@kernel\ndef pick(x: float32[100], y: output(float32[1])):\n"
                       "  y[0] = checked(x[7] < 5.0, x[7], 0.0, 0)\n"
                       "w = count()\n"
                       "y = pick(w, faults=['{} is too large'])\n");
  float out;
  assert_fails(c, "7 is too large", constant_evaluate(c, value, &out));
  assert_int_equal(c->error_kind, ERROR_INVALID);
}

// Permutes and reverses the axes of a box that is often larger than one tile.
static void check_random_copy(Context *c, Random *random) {
  enum { RANK = 4 };
  int size = 1 << random_between(random, 0, 3), start = (int)random_between(random, 0, RANK - 1);
  CopyAxis axes[RANK];
  int64_t count = 1, stride = 1, origin = 0;
  FOR_RANGE (i, RANK) {
    axes[i] = (CopyAxis){random_between(random, 1, 19), count, 0};
    count *= axes[i].extent;
  }
  FOR_RANGE (i, RANK) {
    CopyAxis *axis = &axes[(start + i) % RANK];
    axis->source_stride = stride * random_item(random, ((int[]){1, 1, 1, -1, 0}));
    if (axis->source_stride < 0) origin += (axis->extent - 1) * stride;
    stride *= axis->extent;
  }
  char *source = allocate(c, (size_t)(count * size)), *copy = allocate(c, (size_t)(count * size));
  FOR_RANGE (i, count * size) source[i] = (char)random_bits(random);
  copy_strided(copy, source + origin * size, size, axes, RANK);
  FOR_RANGE (i, count) {
    int64_t from = origin;
    FOR_RANGE (k, RANK)
      from += i / axes[k].destination_stride % axes[k].extent * axes[k].source_stride;
    assert_memory_equal(copy + i * size, source + from * size, (size_t)size);
  }
}

TEST(strided_copies_move_every_element) {
  Random random = {7};
  FOR_RANGE (i, 60) check_random_copy(c, &random);
}

int main(void) {
  return RUN_TESTS(cmocka_unit_test(operators_run_through_their_definitions),
                   cmocka_unit_test(inputs_and_checks_are_enforced),
                   cmocka_unit_test(values_lie_where_their_layouts_say),
                   cmocka_unit_test(a_constant_is_written_in_its_own_layout),
                   cmocka_unit_test(a_chain_of_constants_may_be_as_long_as_a_model),
                   cmocka_unit_test(a_failure_among_constants_is_an_error),
                   cmocka_unit_test(strided_copies_move_every_element));
}
