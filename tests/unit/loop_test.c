// Lowers scheduled kernels at uneven and symbolic extents. After every pass the kernel must verify
// and compute the same, and so must its C; and the tiles must come out clean.
#include <string.h>

#include "support/lowering.h"
#include "support/native.h"
#include "support/run.h"

static int count_loops(Context *c, const Kernel *kernel, LoopKind kind) {
  int count = 0;
  FOR_EACH (s, stmts_find(c, kernel->body, STMT_LOOP)) count += s->loop.kind == kind;
  return count;
}

static void assert_printable(Context *c, const Kernel *kernel) {
  assert_int_equal(stmts_find(c, kernel->body, STMT_BLOCK).count, 0);
  assert_int_equal(stmts_find_exprs(c, kernel->body, EXPR_PEEL).count, 0);
  assert_int_equal(stmts_find_exprs(c, kernel->body, EXPR_PAD).count, 0);
  assert_int_equal(count_loops(c, kernel, LOOP_VECTORIZED), 0);
  assert_int_equal(count_loops(c, kernel, LOOP_UNROLLED), 0);
  assert_true(kernel_equal(test_kernel(c, print_kernel(c, kernel)), kernel));
}

// Checks every stage at each of `sizes`, and returns the last.
static const Kernel *check_stages(Context *c, const Kernel *kernel, int level, StringList sizes) {
  KernelList stages = lowering_stages(c, kernel, "native", level);
  FOR_EACH (size, sizes) {
    ArrayList expected = run_kernel(c, kernel, size, 1);
    FOR_EACH (stage, stages) assert_arrays_close(run_kernel(c, stage, size, 1), expected, 1e-5);
  }
  assert_printable(c, LAST(stages));
  return LAST(stages);
}

static const Kernel *check_compiled(Context *c, const Kernel *kernel, int level, StringList sizes) {
  const Kernel *last = check_stages(c, kernel, level, sizes);
  const Native *native = native_load(c, target_parse(c, "native"), LIST_OF(c, KernelList, last));
  FOR_EACH (size, sizes) assert_native_agrees(c, native, last, kernel, size);
  return last;
}

#define SIZES(...) LIST_OF(c, StringList, __VA_ARGS__)

// The innermost loops that multiply and add.
static StmtList sum_loops(Context *c, const Kernel *kernel) {
  StmtList loops = {0};
  FOR_EACH (s, stmts_find(c, kernel->body, STMT_LOOP))
    if (!stmts_find(c, s->loop.body, STMT_LOOP).count &&
        stmts_find_exprs(c, s->loop.body, EXPR_FMA).count)
      PUSH(c, loops, s);
  return loops;
}

// Each store updates a variable, nothing is tested or divided, and each load happens once.
static void assert_clean_sum(Context *c, const Stmt *loop, int updates, int loads) {
  StmtList body = loop->loop.body;
  assert_int_equal(stmts_find(c, body, STMT_IF).count, 0);
  assert_int_equal(stmts_find(c, body, STMT_STORE).count, updates);
  FOR_EACH (target, stmts_writes(c, body)) assert_int_equal(target->indices.count, 0);
  int found = 0;
  FOR_EACH (s, body) {
    FOR_EACH (e, stmt_expressions(c, s)) assert_false(e->holds & HOLDS_DIVISION);
    FOR_EACH (load, stmts_reads(c, stmt_list(c, s))) found += load->indices.count > 0;
  }
  assert_int_equal(found, loads);
}

TEST(a_convolution_has_one_clean_inner_loop) {
  const Kernel *kernel =
      kernel_from_template(c, "convolution", "C=10; M=70; H=5; W=7; R=6; U=4; V=16");
  check_compiled(c, kernel, 2, SIZES(""));
  StmtList loops = sum_loops(c, lowered(c, kernel, "x86-64-v4", 2));
  assert_int_equal(loops.count, 1);
  assert_clean_sum(c, loops.items[0], 4 * 6 * 4, 4 * (6 + 4));
}

TEST(a_convolution_of_any_size_has_one_too) {
  const Kernel *kernel =
      kernel_from_template(c, "convolution", "C=deep; M=many; H=high; W=wide; R=6; U=2; V=8");
  check_compiled(c, kernel, 2,
                 SIZES("deep=9, many=21, high=4, wide=5", "1", "deep=0", "high=0", "wide=0",
                       "many=0", "deep=4, many=16, high=2, wide=6"));
  StmtList loops = sum_loops(c, lowered(c, kernel, "x86-64-v3", 2));
  assert_int_equal(loops.count, 1);
  assert_clean_sum(c, loops.items[0], 4 * 6 * 2, 4 * (6 + 2));
}

TEST(a_peeled_tail_of_constant_size_is_clean) {
  FOR_EACH (outer, SIZES("range", "parallel")) {
    const char *values = "M=14; K=9; N=32; R=6; U=2; V=8; A=peel; B=pad; C=peel; I=unroll; E=total";
    const Kernel *kernel = kernel_from_template(c, "product", format(c, "%s; O=%s", values, outer));
    check_stages(c, kernel, 2, SIZES(""));
    StmtList loops = sum_loops(c, lowered(c, kernel, "x86-64-v3", 2));
    assert_int_equal(loops.count, 2);
    assert_clean_sum(c, loops.items[0], 3 * 6 * 2, 3 * (6 + 2));
    assert_clean_sum(c, loops.items[1], 3 * 2 * 2, 3 * (2 + 2));
  }
}

TEST(a_tile_has_at_most_four_copies) {
  const Kernel *kernel = kernel_from_template(
      c, "product",
      "M=high; K=deep; N=wide; R=3; U=2; V=4; A=peel; B=peel; C=peel; I=unroll; O=parallel; "
      "E=total");
  check_compiled(c, kernel, 2, SIZES("high=7, deep=8, wide=21", "24", "0", "1"));
  assert_int_equal(sum_loops(c, lowered(c, kernel, "x86-64-v3", 2)).count, 4);
}

TEST(accumulators_stay_variables_before_a_serial_epilogue) {
  const Kernel *kernel = kernel_from_template(
      c, "product",
      "M=4; K=9; N=16; R=2; U=2; V=4; A=pad; B=pad; C=peel; I=unroll; O=range; "
      "E=total + (b[0, j - 1] if j >= 1 else 0)");
  check_compiled(c, kernel, 2, SIZES(""));
  StmtList loops = sum_loops(c, lowered(c, kernel, "x86-64-v3", 2));
  assert_int_equal(loops.count, 1);
  FOR_EACH (loop, loops) assert_clean_sum(c, loop, 3 * 2 * 2, 3 * (2 + 2));
}

TEST(random_products_agree) {
  const char *tails[] = {"pad", "peel", "bool"}, *inner[] = {"range", "unroll"};
  const char *outer[] = {"range", "parallel"};
  const char *epilogues[] = {"total", "tanh(total) + (acc[r, u, 0] if j > 2 else 1)",
                             "select(j <= i, total, -1)", "total * float32(j // 3)"};
  Random random = {7};
  FOR_RANGE (round, 60) {
    Text values = {0};
    const char *symbols[] = {"M=high", "K=deep", "N=wide"};
    FOR_RANGE (i, 3) {
      int extent = (int)random_between(&random, -6, 19);
      text_format(c, &values, "%s; ",
                  extent < 1 ? symbols[i] : format(c, "%c=%d", *symbols[i], extent));
      text_format(c, &values, "%c=%s; ", 'A' + i, random_item(&random, tails));
    }
    text_format(c, &values, "R=%d; ", (int)random_between(&random, 1, 4));
    text_format(c, &values, "U=%d; ", (int)random_between(&random, 1, 2));
    text_format(c, &values, "V=%d; ", 1 << random_between(&random, 0, 3));
    text_format(c, &values, "I=%s; ", random_item(&random, inner));
    text_format(c, &values, "O=%s; ", random_item(&random, outer));
    text_format(c, &values, "E=%s", random_item(&random, epilogues));
    const Kernel *kernel = kernel_from_template(c, "product", text_string(&values));
    (round % 12 ? check_stages : check_compiled)(
        c, kernel, round % 5 ? 2 : 0, SIZES("high=7, deep=5, wide=19", "1", "deep=0", "wide=0"));
  }
}

TEST(row_kernels_agree) {
  check_compiled(c, kernel_from_template(c, "rows", "M=m; N=n; U=4; V=16"), 2,
                 SIZES("n=150", "n=64", "n=1", "n=0", "m=0"));
  check_compiled(c, kernel_from_template(c, "rows", "M=3; N=37; U=2; V=8"), 2, SIZES(""));
}

typedef struct MapCase {
  const char *value;
  bool is_all_vectors; // no serial copy of the vectorized loop is left
} MapCase;

TEST(maps_agree_and_vectorize_where_they_can) {
  static const MapCase cases[] = {
      {"erf(x[i, j]) * log(abs(x[0, j]) + 1)", true},
      {"x[i, j // 2] + x[i, n - 1 - j]", true},
      {"x[i, j] if x[i, j] > 0 else exp(x[i, j]) - 1", true},
      {"select(j == i + 3, 1, select(2*j > 9, x[i, j], float32(j)))", true},
      {"exp(x[i - 1, j]) if i >= 1 else 0", true},
      {"float32(counts[j] // 7)", true},
      {"float32(int32(100) // counts[j])", false},
      {"x[i, j - 2] if 2 <= j < n - 1 else 0", false},
      {"(x[i, j - 1] if j >= 1 else 0) + (x[i, j + 9] if j + 9 < n else 0)", false},
      {"x[0, j] if j < 5 else x[1, j - 5] if j < 24 else x[2, j - 24] if j < 32 else -1", false},
      {"x[checked(0 <= index(picks[j]) < 3, index(picks[j]), 0), j]", false},
      {"x[checked(0 <= index(picks[0]) < 3, index(picks[0]), 0), j]", true},
  };
  FOR_RANGE (i, COUNT_OF(cases)) {
    const char *values = format(c, "N=n; V=8; A=%s; E=%s", i % 2 ? "pad" : "peel", cases[i].value);
    const Kernel *kernel =
        check_compiled(c, kernel_from_template(c, "map", values), 2, SIZES("45", "16", "3", "0"));
    assert_true(stmts_find_exprs(c, kernel->body, EXPR_RAMP).count || !cases[i].is_all_vectors);
    assert_int_equal(!strstr(print_kernel(c, kernel), "for j.v"), cases[i].is_all_vectors);
  }
}

TEST(a_chain_of_conditions_gives_a_version_for_each_link) {
  Text chain = {0};
  FOR_RANGE (i, 12)
    text_format(c, &chain, "x[%d, j - %d] if j < %d else ", i % 3, 20 * i, 20 * i + 20);
  const char *values = format(c, "N=256; V=8; A=pad; E=%s0", text_string(&chain));
  const Kernel *kernel = check_stages(c, kernel_from_template(c, "map", values), 2, SIZES(""));
  assert_int_equal(stmts_find(c, kernel->body, STMT_STORE).count, 12 + 1 + 1);
}

TEST(iterations_that_depend_on_each_other_stay_serial) {
  const Kernel *kernel = test_kernel(c, "@kernel\n"
                                        "def scan(x: float32[8], y: output(float32[9])):\n"
                                        "    y[0] = 0\n"
                                        "    for v in vectorize(8):\n"
                                        "        y[v + 1] = y[v] + x[v]\n"
                                        "    for v in vectorize(8):\n"
                                        "        y[v // 2] = y[v // 2] + x[v]\n"
                                        "    for v in vectorize(8):\n"
                                        "        y[8] = y[8] + y[8] * x[v]\n");
  assert_int_equal(count_loops(c, check_compiled(c, kernel, 2, SIZES("")), LOOP_SERIAL), 3);
}

static int64_t scratch_bytes(Context *c, const Kernel *kernel, int n, int workers) {
  ExprList sizes = LIST_OF(c, ExprList, expr_index_variable(c, "n"), symbol_workers(c).variable);
  ExprList values = LIST_OF(c, ExprList, expr_index(c, n), expr_index(c, workers));
  assert_int_equal(LAST(kernel->parameters).role, ROLE_SCRATCH);
  const Expr *extent = LAST(kernel->parameters).buffer->shape.items[0];
  return expr_substitute(c, extent, sizes, values)->constant.integer;
}

TEST(scratch_is_bounded_over_loops_and_takes_what_the_stack_cannot) {
  const Kernel *small = kernel_from_template(c, "scratch", "L=100");
  const Kernel *large = kernel_from_template(c, "scratch", "L=4096");
  assert_int_equal(scratch_bytes(c, check_compiled(c, small, 2, SIZES("40", "0")), 32, 3),
                   128 + 3 * 192);
  assert_int_equal(scratch_bytes(c, check_compiled(c, large, 0, SIZES("40")), 32, 3),
                   128 + 3 * (16384 + 192));
}

TEST(a_script_lowers_without_a_schedule) {
  const Kernel *kernel = test_kernel(c, "def dense(x: float32[m, n], w: float32[n, 5]):\n"
                                        "    y = output_tensor((m, 5), \"float32\")\n"
                                        "    for i in range(m):\n"
                                        "        for j in range(5):\n"
                                        "            for k in range(n):\n"
                                        "                y[i, j] += x[i, k] * w[k, j]\n"
                                        "    return y\n");
  check_compiled(c, kernel, 0, SIZES("m=3, n=7", "n=0", "m=0"));
}

int main(void) {
  return RUN_TESTS(cmocka_unit_test(a_convolution_has_one_clean_inner_loop),
                   cmocka_unit_test(a_convolution_of_any_size_has_one_too),
                   cmocka_unit_test(a_peeled_tail_of_constant_size_is_clean),
                   cmocka_unit_test(a_tile_has_at_most_four_copies),
                   cmocka_unit_test(accumulators_stay_variables_before_a_serial_epilogue),
                   cmocka_unit_test(random_products_agree), cmocka_unit_test(row_kernels_agree),
                   cmocka_unit_test(maps_agree_and_vectorize_where_they_can),
                   cmocka_unit_test(a_chain_of_conditions_gives_a_version_for_each_link),
                   cmocka_unit_test(iterations_that_depend_on_each_other_stay_serial),
                   cmocka_unit_test(scratch_is_bounded_over_loops_and_takes_what_the_stack_cannot),
                   cmocka_unit_test(a_script_lowers_without_a_schedule));
}
