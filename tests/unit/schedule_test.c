// What a user of schedules sees: traces that say everything, and a reference that runs.
#include <string.h>

#include "base/system.h"
#include "emit/emit.h"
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
  return RUN_TESTS(cmocka_unit_test(convolutions_replay_from_their_text),
                   cmocka_unit_test(attention_replays_from_its_text),
                   cmocka_unit_test(the_example_of_the_reference_runs));
}
