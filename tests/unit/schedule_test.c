// What a user of schedules sees: traces that say everything, and a reference that runs.
#include <string.h>

#include "base/system.h"
#include "emit/emit.h"
#include "schedule/passes.h"
#include "schedule/schedule.h"
#include "support/lowering.h"
#include "support/native.h"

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
  return emit_c(c, target_parse(c, "x86-64-v3"), "model", module->kernels);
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

static const char *reference(Context *c) {
  return file_read_text(c, TEST_SOURCE_DIR "/../docs/schedules.md");
}

TEST(the_examples_of_the_reference_run) {
  PassContext context = {c, .target = target_parse(c, "native")};
  KernelList definitions = {0}, kernels = {0};
  for (const char *start = reference(c); (start = strstr(start, "```python"));) {
    start = strchr(start, '\n');
    PUSH(c, definitions,
         test_kernel(c, format(c, "%.*s", (int)(strstr(start, "```") - start), start)));
    assert_non_null(LAST(definitions)->trace);
    PUSH(c, kernels,
         lowered(c, pass_apply_schedules.on_kernel(&context, LAST(definitions)), "native", 3));
  }
  assert_true(kernels.count > 1);
  const Native *native = native_load(c, context.target, kernels);
  FOR_RANGE (i, kernels.count)
    FOR_EACH (size, string_split(c, "0 1 6 37", " "))
      assert_native_agrees(c, native, kernels.items[i], definitions.items[i], size);
}

TEST(the_reference_has_a_row_for_each_step) {
  FOR_EACH (step, schedule_step_names(c))
    assert_contains(reference(c), format(c, "\n| `%s(", step));
}

// Marks on the halves of a loop that was split later reach the copy too, unless it has its own.
TEST(a_copy_takes_the_marks_of_its_tile) {
  static const char *const cases[][2] = {
      {"unroll(sum.i.i); split(sum.j.i, 8); unroll(sum.j.i.o); vectorize(sum.j.i.i)",
       "for sum.cached.j.i.i in vectorize(8)"},
      {"unroll(sum.i.i, sum.cached.j.i); vectorize(sum.j.i)", "for sum.cached.i.i in range(4)"},
  };
  FOR_RANGE (i, COUNT_OF(cases)) {
    Schedule s = schedule_start(c, target_parse(c, "x86-64-v3"),
                                kernel_from_template(c, "definitions/dense", "M=m; K=5; N=19"));
    schedule_step(&s,
                  "tile(sum.i, sum.j, 4, 16); reorder(sum.k, sum.i.i, sum.j.i)\n"
                  "cache_write(sum, \"local\", at=sum.j.o)\n%s",
                  cases[i][0]);
    schedule_finish(&s);
    assert_contains(print_kernel(c, s.kernel), cases[i][1]);
  }
}

TEST(a_parallel_loop_of_a_script_reaches_its_copies) {
  Schedule s = schedule_start(c, target_parse(c, "x86-64-v3"),
                              test_kernel(c, "def centre(x: float32[m, n]):\n"
                                             "  y = output_tensor((m, n), \"float32\")\n"
                                             "  for i in range(m):\n"
                                             "    total = 0.0\n"
                                             "    for k in range(n):\n"
                                             "      total += x[i, k]\n"
                                             "    for j in range(n):\n"
                                             "      y[i, j] = x[i, j] - total / n\n"
                                             "  return y\n"));
  schedule_step(&s, "split(i, 4); parallel(i.o); vectorize(j)");
  schedule_finish(&s);
  assert_contains(print_kernel(c, s.kernel), "for y.i in parallel(m)");
}

int main(void) {
  return RUN_TESTS(cmocka_unit_test(convolutions_replay_from_their_text),
                   cmocka_unit_test(attention_replays_from_its_text),
                   cmocka_unit_test(the_examples_of_the_reference_run),
                   cmocka_unit_test(the_reference_has_a_row_for_each_step),
                   cmocka_unit_test(a_parallel_loop_of_a_script_reaches_its_copies),
                   cmocka_unit_test(a_copy_takes_the_marks_of_its_tile));
}
