// What a user of schedules sees: the reason for each refusal, and traces that say everything.
#include <string.h>

#include "base/system.h"
#include "emit/emit.h"
#include "schedule/schedule.h"
#include "support/lowering.h"
#include "support/native.h"

typedef struct Refusal {
  const char *definition, *steps, *reason; // it is the last step that is refused
} Refusal;

static const Refusal refusals[] = {
    // Spelling.
    {"dense", "tile(y.i, 4)", "expected a schedule step: split, fuse, reorder"},
    {"dense", "split(y.i)", "expected split(loop, factor, tail=\"guard\")"},
    {"dense", "split(y.i, 4, tails=\"pad\")", "expected split(loop, factor"},
    {"dense", "reorder()", "expected reorder(*loops)"},
    {"dense", "split(4, y.i)", "expected a name"},
    {"dense", "split(y.i, 2.5)", "expected an integer, or choose("},
    {"dense", "split(y.i, 4, \"wrap\")", "one of \"guard\", \"peel\", \"pad\", \"shift\""},
    {"dense", "cache_write(y, \"shared\")", "one of \"global\", \"local\""},
    {"dense", "split(i, 4)", "no loop `i`; the loops are sum.i, sum.j, sum.k, y.i, y.j"},
    {"dense", "cache_write(z)", "no block `z`; the blocks are sum, y"},
    // Loops.
    {"dense", "split(y.i, 0)", "a factor is between 1 and"},
    {"dense", "unroll(y.j); split(y.j, 2)", "`y.j` is already marked unroll"},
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
    {"dense", "compute_at(sum, y.i); reorder(y.j, y.i)", "`y.i` holds more than the next loop"},
    {"dense", "split(y.j, 8); vectorize(y.j.i); reorder(y.j.i, y.i)", "must stay innermost"},
    {"argmax", "split(y.k, 2); reorder(y.k.i, y.k.o)", "depends on the order of its updates"},
    {"dense", "parallel(sum.k)", "see rfactor"},
    {"dense", "parallel(y.i, y.j)", "`y.i` is parallel already; see fuse"},
    {"dense", "split(y.i, 2); cache_write(y, \"local\", y.i.o); parallel(y.j)", "local to one"},
    {"dense", "unroll(y.i)", "must be a constant from 1 to 256"},
    {"dense", "vectorize(y.j)", "a power of two lanes up to 64, not 19"},
    {"dense", "split(y.i, 4); vectorize(y.i.i)", "not innermost around one block"},
    // Placement.
    {"dense", "compute_inline(sum)", "is a reduction; see compute_at"},
    {"dense", "compute_inline(y)", "no block reads the result of `y`"},
    {"dense", "split(sum.j, 4); compute_at(sum, y.i)", "in loops that no step has changed"},
    {"dense", "prefetch(y, sum, y.i, y.j); compute_at(sum, y.i)", "pinned by a prefetch"},
    {"dense", "split(y.j, 8); vectorize(y.j.i); compute_at(sum, y.j.i)", "is vectorized"},
    {"softmax", "compute_at(e, y.i)", "block `sum` is not inside loop `y.i`"},
    {"transpose", "compute_at(t, y.j)", "`t` is an output; see cache_write"},
    {"transpose", "compute_inline(t)", "does not visit each element once"},
    // Staging.
    {"dense", "cache_write(sum, at=sum.k)", "no reduction loop of `sum` is inside `sum.k`"},
    {"dense", "cache_write(y, \"local\")", "its size is known only at run time"},
    {"dense", "parallel(y.j); cache_write(y, \"local\", y.i)", "cannot span parallel loop `y.j`"},
    {"argmax", "cache_write(y)", "must store one element an instance"},
    {"dense", "cache_read(y, w)", "must read `w` in one place, not 0"},
    {"stencil", "cache_read(across, x)", "must read `x` in one place, not 3"},
    {"dense", "compute_at(sum, y.i); cache_read(y, sum)", "block `sum` writes `sum` further in"},
    {"dense", "rfactor(sum, sum.k)", "some of the reduction loops of `sum`, but not all"},
    {"dense", "reorder(sum.k, sum.j); rfactor(sum, sum.k)", "must be innermost"},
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
    assert_contains(c->error, LAST(steps));
  }
}

TEST(a_recurrence_keeps_its_order) {
  Schedule s = schedule_start(c, target_parse(c, "x86-64-v3"),
                              test_kernel(c, "def scan(x: float32[n], y: output(float32[n])):\n"
                                             "  for i in range(n):\n"
                                             "    y[i] = x[i] + (y[i - 1] if i > 0 else 0.0)\n"));
  assert_fails(c, "stores that belong to no block", schedule_step(&s, "parallel(i)"));
}

static const char convolutional[] =
    "def main(x: float32[n, 8, 9, 9], w: float32[20, 8, 3, 3], b: float32[20],\n"
    "         d: float32[20, 1, 3, 3], p: float32[8, 20, 1, 1]):\n"
    "  wide = Conv(x, w, b, pads=[1, 1, 1, 1])\n"
    "  active = Relu(wide)\n"
    "  mixed = Conv(active, d, group=20, pads=[1, 1, 1, 1])\n"
    "  narrow = Conv(mixed, p)\n"
    "  added = Add(narrow, x)\n"
    "  pooled = MaxPool(added, kernel_shape=[3, 3], strides=[2, 2])\n"
    "  y = GlobalAveragePool(pooled)\n"
    "  return y\n";

static const char attention[] =
    "def main(x: float32[batch, seq, 24], w: float32[24, 24], gain: float32[24]):\n"
    "  q = MatMul(x, w)\n"
    "  keys = Transpose(x, perm=[0, 2, 1])\n"
    "  scores = MatMul(q, keys)\n"
    "  shares = Softmax(scores)\n"
    "  mixed = MatMul(shares, x)\n"
    "  added = Add(mixed, x)\n"
    "  y = LayerNormalization(added, gain)\n"
    "  return y\n";

static const Module *run(Context *c, const Module *module, const char *first, const char *last) {
  PassContext context = {c, target_parse(c, "x86-64-v3"), .level = 3};
  return pipeline_run(&context, module, first, last);
}

static const char *finish(Context *c, const Module *traced) {
  const Module *module = run(c, traced, "apply-schedules", NULL);
  return emit_c(c, target_parse(c, "x86-64-v3"), "model", module->kernels, 0);
}

typedef struct Replay {
  const char *printed, *source;
} Replay;

static void check_replay(Context *c, void *data) {
  const Replay *replay = data;
  assert_same_text(finish(c, read_module(c, "traced.tns", replay->printed)), replay->source);
}

// A fresh context has nothing of the first but the text.
static void assert_replays(Context *c, const char *graph) {
  const Module *traced = run(c, read_module(c, "graph.tns", graph), NULL, "choose-schedules");
  Replay replay = {print_module(c, traced), finish(c, traced)};
  assert_contains(replay.printed, "compute_at(");
  assert_contains(replay.printed, "vectorize(");
  test_with_data(check_replay, &replay);
}

TEST(convolutions_replay_from_their_text) { assert_replays(c, convolutional); }
TEST(attention_replays_from_its_text) { assert_replays(c, attention); }

TEST(the_example_of_the_reference_runs) {
  const char *page = file_read_text(c, TEST_SOURCE_DIR "/../docs/schedules.md");
  const char *start = strchr(strstr(page, "```python"), '\n');
  const Kernel *definition =
      test_kernel(c, format(c, "%.*s", (int)(strstr(start, "```") - start), start));
  Schedule s = schedule_start(c, target_parse(c, "native"), definition);
  schedule_step(&s, "%s", definition->trace);
  const Kernel *kernel = lowered(c, s.kernel, "native", 3);
  const Native *native = native_load(c, s.target, LIST_OF(c, KernelList, kernel));
  FOR_EACH (size, string_split(c, "0 1 6 20", " "))
    assert_native_agrees(c, native, kernel, definition, size);
}

int main(void) {
  return RUN_TESTS(cmocka_unit_test(each_refusal_says_why),
                   cmocka_unit_test(a_recurrence_keeps_its_order),
                   cmocka_unit_test(convolutions_replay_from_their_text),
                   cmocka_unit_test(attention_replays_from_its_text),
                   cmocka_unit_test(the_example_of_the_reference_runs));
}
