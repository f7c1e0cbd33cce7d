// Each step that would change the result, or is misspelt, is refused with its place and reason.
#include "schedule/passes.h"
#include "schedule/schedule.h"
#include "support/lowering.h"
#include "support/test.h"

typedef struct Refusal {
  const char *definition, *steps, *reason; // it is the last step that is refused
} Refusal;

static const Refusal refusals[] = {
    // Spelling.
    {"dense", "vectorise(y.i)", "; did you mean vectorize?"},
    {"dense", "y.i", "expected a schedule step: split, tile, fuse"},
    {"dense", "split(\"y.k\", 4)", "there is no loop `y.k`"},
    {"dense", "split(y.i, 4); unroll(y.i)", "`y.i` has been split into `y.i.o` and `y.i.i`"},
    {"dense", "cache_write(summ)", "; did you mean sum?"},
    {"dense", "cache_read(sum, ww)", "no buffer `ww`"},
    {"dense", "bind(y.i, \"threadidx.x\")", "; did you mean threadIdx.x?"},
    {"dense", "tile(y.i, y.j, 4)", "a factor for each loop, but has 1 for 2"},
    {"dense", "split(y.i)", "expected split(loop, factor) or split(loop, parts=count)"},
    {"dense", "split(y.i, 4, tails=\"pad\")", "parts=None); did you mean tail?"},
    {"dense", "reorder()", "expected reorder(*loops)"},
    {"dense", "split(4, y.i)", "expected a name"},
    {"dense", "split(y.i, 2.5)", "index cannot hold 2.5"},
    {"dense", "split(y.i, 4, \"wrap\")", "one of \"guard\", \"peel\", \"pad\", \"shift\""},
    {"dense", "cache_write(y, \"locale\")", "\"shared\", \"local\"; did you mean local?"},
    {"dense", "split(i, 4)", "no loop `i`; the loops are sum.i, sum.j, sum.k, y.i, y.j"},
    {"dense", "cache_write(z)", "no block `z`; the blocks are sum, y"},
    // Loops.
    {"dense", "split(y.i, 0)", "a factor is between 1 and"},
    {"dense", "unroll(y.j); parallel(y.j)", "`y.j` is already marked unroll"},
    {"dense", "parallel(y.i); unroll(y.j); fuse(y.i, y.j)", "marked parallel and unroll"},
    {"dense", "parallel(y.j); split(y.j, 8, \"shift\")", "two threads would write the same"},
    {"dense", "decompose_reduction(sum); reorder(sum.k, sum.j); split(sum.j, 8, \"shift\")",
     "repeat updates"},
    {"dense", "split(y.i, 4, \"shift\")", "may be shorter than one tile"},
    {"dense", "split(sum.k, 2, \"shift\")", "update the same elements of `sum`"},
    {"dense", "reorder(sum.k, sum.j); split(sum.j, 8, \"shift\")", "repeat updates inside of"},
    {"dense", "split(sum.j, 8, \"shift\"); reorder(sum.k, sum.j.o)", "has a shifted tail"},
    {"dense", "split(y.j, 8, \"shift\"); parallel(y.j.o)", "writes some elements of `y` twice"},
    {"dense", "fuse(y.j, y.i)", "named from the outermost in"},
    {"dense", "fuse(sum.j, sum.k)", "reduces along only one of"},
    {"dense", "fuse(y.i, y.j, into=x)", "the name `x` is taken"},
    {"pool", "split(y.s, 4); rfactor(y, y.s.i); fuse(y.r, y.s.o)", "`y.s.o` has one iteration"},
    {"dense", "reorder(y.i, y.i)", "`y.i` is named twice"},
    {"dense", "reorder(y.i, sum.j)", "are not nested"},
    {"stencil", "compute_inline(down); compute_at(across, y.j); rolling_buffer(y)",
     "must compute a box"},
    {"dense", "split(y.j, 8); vectorize(y.j.i); reorder(y.j.i, y.i)", "must stay innermost"},
    {"argmax", "split(y.k, 2); reorder(y.k.i, y.k.o)", "depends on the order of its updates"},
    {"dense", "parallel(sum.k)", "rfactor(sum, sum.k) gives each its own"},
    {"dense", "bind(sum.k, \"blockIdx.x\")", "cannot bind `sum.k`: its iterations update"},
    {"dense", "bind(y.i, \"blockIdx.x\"); bind(y.j, \"blockIdx.x\")",
     "`y.i` is bound to blockIdx.x"},
    {"dense", "cache_write(y, \"shared\", y.i); bind(y.j, \"blockIdx.x\")", "one group of threads"},
    {"dense", "parallel(y.i, y.j)", "`y.i` is parallel already; see fuse"},
    {"dense", "split(y.i, 2); cache_write(y, \"local\", y.i.o); parallel(y.j)", "local to one"},
    {"dense", "unroll(y.i)", "must be a constant from 1 to 256"},
    {"dense", "compute_at(sum, y.i); vectorize(y.i)", "and `y.j` side by side"},
    {"dense", "split(sum.k, 2, \"pad\"); drop_tails(sum)", "`sum` must store a tile"},
    // Placement.
    {"dense", "compute_inline(sum)", "is a reduction; see compute_at"},
    {"dense", "compute_inline(y)", "no block reads the result of `y`"},
    {"dense", "compute_at(sum, y.i); compute_inline(sum)", "must store a whole buffer"},
    {"dense", "reverse_compute_at(y, sum.k)", "`sum` is not finished until loop `sum.k` ends"},
    {"dense", "reverse_compute_at(sum, y.i)", "reads nothing that loop `y.i` writes"},
    {"stencil", "reverse_compute_at(down, across.i)", "not one element for each instance"},
    {"dense", "compute_at(sum, y.i, shape=\"box\"); rolling_buffer(sum)",
     "boxes of `sum` must overlap"},
    {"border", "parallel(y.h); compute_at(padded, y.h); rolling_buffer(padded)",
     "from the one before"},
    {"border", "compute_at(padded, y.h); rolling_buffer(padded); parallel(y.h)",
     "may both write `padded["},
    {"dense", "prefetch(y, sum, y.i, y.j); compute_at(sum, y.i)", "pinned by a prefetch"},
    {"dense", "split(y.j, 8); vectorize(y.j.i); compute_at(sum, y.j.i)", "is vectorized"},
    {"dense", "compute_at(y, sum.i)", "no block reads the result of `y`"},
    {"stencil", "compute_at(down, across.i)", "no block inside loop `across.i` reads `down`"},
    {"transpose", "compute_inline(t)", "does not visit each element once"},
    // Staging.
    {"dense", "cache_write(sum, at=sum.k)", "no reduction loop of `sum` is inside `sum.k`"},
    {"dense", "cache_write(y, \"local\")", "its size is known only at run time"},
    {"dense", "parallel(y.j); cache_write(y, \"local\", y.i)", "cannot span parallel loop `y.j`"},
    {"argmax", "split_online(y, y.k, 4)", "must be an online softmax"},
    {"online", "split_online(sum, sum.j, 4)", "must reduce along `sum.j` alone"},
    {"online", "split_online(sum, sum.k, 0)", "a length is between 1 and"},
    {"online", "compute_at(sum, y.i, shape=\"box\")", "must be read element by element"},
    {"online", "cache_read([sum, y], x)", "needs `at`"},
    {"online", "compute_at(sum, y.i); cache_read([sum, y], x, at=y.i)", "`y` must read `x`"},
    {"argmax", "cache_write(y)", "must store one element an instance"},
    {"dense", "cache_read(y, w)", "`w` is no operand of block `y`, which reads"},
    {"stencil", "prefetch(across, x, across.i, across.j)", "must read `x` in one place, not 3"},
    {"dense", "compute_at(sum, y.i); cache_read(y, sum)", "`sum` is written further in"},
    // Reductions.
    {"dense", "rfactor(sum, sum.j)", "`sum.j` is no reduction loop of `sum`"},
    {"dense", "rfactor(y, y.j)", "block `y` has no reduction loop"},
    {"argmax", "rfactor(y, y.k)", "depends on the order of its updates"},
    {"dense", "decompose_reduction(y)", "block `y` has no init"},
    {"dense", "reorder(sum.k, sum.j); decompose_reduction(sum, sum.j)",
     "before its reduction loop `sum.k`"},
    {"dense", "split(sum.j, 8, \"shift\"); decompose_reduction(sum, sum.i)", "more than once"},
    // Layouts.
    {"dense", "transform_layout(w, lambda k, j: (k + j,))", "the map is not one-to-one"},
    {"dense", "transform_layout(w, lambda k, j: (k, j // 2))", "may land at (k, j // 2)"},
    {"dense", "transform_layout(w, lambda k, j: (k * 18 + j,))", "the map is not one-to-one"},
    {"dense", "transform_layout(w, lambda k, j: (k, j - 1))", "`j - 1` may be negative"},
    {"dense", "transform_layout(w, lambda k: (k,))", "`w` has 2 axes, but the map takes 1"},
    {"dense", "transform_layout(w, [1, 0])", "expected a map of indices"},
    {"dense", "storage_align(w, 0, 8)", "`w` is a parameter"},
    {"dense", "storage_align(sum, 2, 8)", "has 2 axes, and no axis 2"},
    {"dense", "storage_align(sum, 0, 8, 8)", "the offset is below it"},
    {"dense", "pad(sum, w)", "would replace no test in block `sum`"},
    {"border", "pad(padded, wide)", "a border of float32(0) around `wide` would replace no test"},
    {"dense", "pad(sum, sum.j)", "expected a multiple"},
    {"dense", "pad(sum, y.j, 8)", "`y.j` is no loop of block `sum`"},
    {"dense", "pad(sum, sum.k, 4, value=1)", "more iterations of `sum.k` would change the result"},
    {"dense", "split(sum.i, 2); pad(sum, sum.j, 8)", "in loops that no step has changed"},
    // Prefetches.
    {"dense", "prefetch(sum, w, sum.k, sum.j)", "`sum.j` is not inside `sum.k`"},
    {"dense", "prefetch(sum, w, sum.i, sum.k)", "its own contiguous part of `w`"},
};

TEST(each_refusal_says_why) {
  FOR_RANGE (i, COUNT_OF(refusals)) {
    const char *name = format(c, "definitions/%s", refusals[i].definition);
    Schedule s = schedule_start(c, target_parse(c, "x86-64-v3"),
                                kernel_from_template(c, name, "M=m; K=5; N=19"));
    StringList steps = string_split(c, refusals[i].steps, ";");
    FOR_RANGE (j, steps.count) steps.items[j] += steps.items[j][0] == ' ';
    FOR_EACH (step, SLICE(steps, 0, steps.count - 1)) schedule_step(&s, "%s", step);
    assert_fails(c, refusals[i].reason, schedule_step(&s, "%s", LAST(steps)));
    assert_int_equal(c->error_kind, ERROR_INVALID);
    assert_contains(c->error, format(c, "%.30s", LAST(steps)));
  }
}

static Schedule schedule_of(Context *c, const char *script) {
  return schedule_start(c, target_parse(c, "x86-64-v3"), test_kernel(c, script));
}

TEST(a_recurrence_keeps_its_order) {
  Schedule s =
      schedule_of(c, "@kernel\ndef wave(x: float32[m, n], y: output(float32[m, n])):\n"
                     "  for i in range(m):\n"
                     "    for j in range(n):\n"
                     "      y[i, j] = y[i - 1, j + 1] if i > 0 and j + 1 < n else x[i, j]\n");
  assert_fails(c, "may write `y[i, j]` while another reads `y[i - 1, j + 1]`",
               schedule_step(&s, "parallel(i)"));
  assert_fails(c, "cannot move `j` outside of `i`", schedule_step(&s, "reorder(j, i)"));
  assert_contains(c->error, "`y[i - 1, j + 1]`");
  schedule_step(&s, "split(j, 4); vectorize(j.i)");
}

TEST(a_histogram_is_told_of_atomic_add) {
  Schedule s = schedule_of(c, "def count(x: uint8[n]):\n"
                              "  h = output_tensor((256,), \"int32\")\n"
                              "  for i in range(n):\n"
                              "    h[index(x[i])] += 1\n"
                              "  return h\n");
  assert_fails(c, "atomic_add", schedule_step(&s, "parallel(i)"));
  assert_fails(c, "atomic_add", schedule_step(&s, "bind(i, \"threadIdx.x\")"));
  schedule_step(&s, "split(i, 4); unroll(i.i)");
}

TEST(a_refusal_points_into_the_file) {
  const Module *module = read_module(c, "copy.tns",
                                     "@kernel\ndef copy(x: float32[n], y: output(float32[n])):\r\n"
                                     "\tfor row in range(n):\r\n"
                                     "\t\ty[row] = x[row]\r\n"
                                     "with schedule(copy):\r\n"
                                     "\t# Four at a time.\r\n"
                                     "\tsplit(row, 4); unroll(rows.i)");
  PassContext context = {c, .target = target_parse(c, "x86-64-v3")};
  assert_fails(c, "copy.tns:7:24: there is no loop `rows.i`",
               pass_apply_schedules.on_kernel(&context, module->kernels.items[0]));
  assert_contains(c->error, "did you mean row.i?");
  assert_round_trip(c, module);
}

int main(void) {
  return RUN_TESTS(cmocka_unit_test(each_refusal_says_why),
                   cmocka_unit_test(a_recurrence_keeps_its_order),
                   cmocka_unit_test(a_histogram_is_told_of_atomic_add),
                   cmocka_unit_test(a_refusal_points_into_the_file));
}
