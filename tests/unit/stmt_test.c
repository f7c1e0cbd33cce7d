// The traversals of statements, and the tables and comparisons under them.
#include "support/test.h"

static const Kernel *kernel_of(Context *c, const char *body) {
  return test_kernel(
      c,
      format(c,
             "@kernel\ndef f(x: float32[4], a: output(float32[4]), b: output(float32[4])):\n%s\n",
             body));
}

static void assert_body(Context *c, const Kernel *kernel, StmtList body, const char *expected) {
  assert_same_text(print_kernel(c, kernel_with_body(c, kernel, body)),
                   print_kernel(c, kernel_of(c, expected)));
}

static void assert_reshared(Context *c, const char *before, const char *after) {
  const Kernel *kernel = kernel_of(c, before);
  assert_body(c, kernel, stmts_share(c, stmts_expand_lets(c, kernel->body), &(Namer){0}, "t"),
              after);
}

TEST(a_store_still_reads_what_an_earlier_one_wrote) {
  assert_reshared(c, " a[0] = a[0] + x[0]; b[0] = a[0] * 2",
                  " t = a[0]; t_2 = t + x[0]; a[0] = t_2; b[0] = t_2 * 2");
}

TEST(a_guarded_read_still_sees_the_old_element) {
  assert_reshared(c, " old = a[0]; a[0] = x[0]; b[0] = old if x[1] < 0 else 0",
                  " t = a[0]; a[0] = x[0]; b[0] = t if x[1] < 0 else 0");
}

TEST(a_substitution_reaches_the_shape_of_an_allocation) {
  const Kernel *kernel =
      kernel_of(c, " for i in range(4):\n  t = allocate(float32[i + 1]); t[i] = x[i]");
  const Loop *loop = &kernel->body.items[0]->loop;
  StmtList body = stmts_substitute(c, loop->body, LIST_OF(c, ExprList, loop->variable),
                                   LIST_OF(c, ExprList, expr_index(c, 2)));
  assert_body(c, kernel, body, " t = allocate(float32[3]); t[2] = x[2]");
}

TEST(what_a_substitution_leaves_alone_is_shared) {
  const Kernel *kernel = kernel_of(c, " for i in range(4): a[i] = 1\n for j in range(4): b[j] = 2");
  StmtList body =
      stmts_substitute(c, kernel->body, LIST_OF(c, ExprList, expr_number(c, DTYPE_FLOAT32, 2)),
                       LIST_OF(c, ExprList, expr_number(c, DTYPE_FLOAT32, 3)));
  assert_ptr_equal(body.items[0], kernel->body.items[0]);
  assert_body(c, kernel, body, " for i in range(4): a[i] = 1\n for j in range(4): b[j] = 3");
}

TEST(kernels_differ_in_any_field) {
  const char *bodies[] = {
      " for i in range(4): a[0] = x[0]",
      " for j in range(4): a[0] = x[0]",
      " for i in range(3): a[0] = x[0]",
      " for i in unroll(4): a[0] = x[0]",
      " for i in range(4): a[0] = x[1]",
      " for i in range(4): a[0] = x[0]; a[0] = x[0]",
      " for i in range(4):\n  with block('a', spatial(r=i)): a[0] = x[0]",
      " for i in range(4):\n  with block('a', reduce(r=i)): a[0] = x[0]",
      " for i in range(4):\n  with block('b', reduce(r=i)): a[0] = x[0]",
      " if x[0] < 0: a[0] = x[0]",
      " if x[0] < 0: pass\n else: a[0] = x[0]",
  };
  FOR_RANGE (i, COUNT_OF(bodies))
    FOR_RANGE (j, COUNT_OF(bodies)) {
      const Kernel *a = kernel_of(c, bodies[i]), *b = kernel_of(c, bodies[j]);
      assert_int_equal(kernel_equal(a, b), i == j);
      if (i == j) assert_int_equal(kernel_hash(a), kernel_hash(b));
    }
}

TEST(a_table_in_reused_memory_starts_empty) {
  static const char keys[100] = {0};
  Map first = {0}, second = {0};
  FOR_RANGE (i, COUNT_OF(keys)) map_put_integer(c, &first, &keys[i], i + 1);
  map_clear(c, &first);
  FOR_RANGE (i, COUNT_OF(keys))
    if (i % 2) map_put_integer(c, &second, &keys[i], -i);
  FOR_RANGE (i, COUNT_OF(keys)) {
    assert_int_equal(map_get_integer(&first, &keys[i]), 0);
    assert_int_equal(map_get_integer(&second, &keys[i]), i % 2 ? -i : 0);
  }
}

int main(void) {
  return RUN_TESTS(cmocka_unit_test(a_store_still_reads_what_an_earlier_one_wrote),
                   cmocka_unit_test(a_guarded_read_still_sees_the_old_element),
                   cmocka_unit_test(a_substitution_reaches_the_shape_of_an_allocation),
                   cmocka_unit_test(what_a_substitution_leaves_alone_is_shared),
                   cmocka_unit_test(kernels_differ_in_any_field),
                   cmocka_unit_test(a_table_in_reused_memory_starts_empty));
}
