// The memory plan and the host function, on random graphs of tensors of several sizes.
#include "base/integer.h"
#include "ir/verify.h"
#include "lower/program.h"
#include "support/lowering.h"
#include "support/run.h"

static const char *const fixed_sizes[] = {"3", "16", "100", "400", "1000"};
static const char *const symbolic_sizes[] = {"7", "n + 1", "n * 16 + 16", "n * n + 1", "m + 2"};

enum { SIZE_COUNT = 5, REACH = 6 };

// Each value is made from the one before it and from another recent one.
static const Module *random_module(Context *c, Random *random, const char *const *sizes,
                                   int length) {
  Text text = {0};
  FOR_RANGE (i, SIZE_COUNT)
    text_format(c, &text,
                "@kernel\n"
                "def mix%d(a: float32[p], b: float32[q], y: output(float32[%s])):\n"
                "    for i in range(%s):\n"
                "        y[i] = a[i %% p] * 0.5 - b[(i + 1) %% q]\n",
                i, sizes[i], sizes[i]);
  text_add(c, &text, "def main(v0: float32[5], u: float32[n, m]):\n");
  for (int i = 1; i <= length; i++) {
    int size = (int)random_between(random, 0, SIZE_COUNT - 1);
    int other = (int)random_between(random, integer_max(0, i - REACH), i - 1);
    text_format(c, &text, "    v%d = mix%d(v%d, v%d)\n", i, size, i - 1, other);
  }
  text_format(c, &text, "    return v%d\n", length);
  return read_module(c, "random", text_string(&text));
}

static const Module *lower(Context *c, const Module *module, const char *last) {
  PassContext context = {.c = c, .target = target_parse(c, "c")};
  module = pipeline_run(&context, module, "plan-memory", last);
  verify_module(c, module, ERROR_INTERNAL);
  return module;
}

TEST(no_value_is_overwritten_while_it_lives) {
  FOR_RANGE (seed, 30) {
    const Module *module =
        random_module(c, &(Random){seed}, seed % 2 ? fixed_sizes : symbolic_sizes, 25);
    FOR_EACH (sizes, LIST_OF(c, StringList, "0", "n=9, m=70")) {
      assert_modules_agree(c, lower(c, module, "plan-memory"), module, sizes);
      assert_modules_agree(c, lower(c, module, "lower-graphs"), module, sizes);
    }
  }
}

// No plan can need less than the most that is alive at once.
static int64_t peak_bytes(Context *c, const Graph *graph) {
  Uses uses = graph_uses(c, graph);
  int64_t alive = 0, peak = 0;
  FOR_EACH (call, SLICE(graph->bindings, 0, graph->bindings.count - 1)) {
    alive += integer_round_up(4 * type_count(c, call->results.items[0]->type), 64);
    peak = integer_max(peak, alive);
    ValueList dying = {0};
    FOR_EACH (value, call->arguments)
      if (value->definition && LAST(uses_readers(&uses, value)) == call)
        PUSH_UNIQUE(c, dying, value);
    FOR_EACH (value, dying) alive -= integer_round_up(4 * type_count(c, value->type), 64);
  }
  return peak;
}

TEST(fixed_sizes_pack_near_their_peak) {
  int64_t planned = 0, least = 0;
  FOR_RANGE (seed, 20) {
    const Module *module = random_module(c, &(Random){seed}, fixed_sizes, 60);
    planned += program_of(c, lower(c, module, NULL)).workspace_bytes->constant.integer;
    least += peak_bytes(c, LAST(module->graphs));
  }
  assert_in_range(planned, least, least * 4 / 3);
}

TEST(a_long_graph_is_outlined) {
  const Module *module = random_module(c, &(Random){1}, fixed_sizes, 450);
  const Module *lowered = lower(c, module, NULL);
  int calls = 0;
  FOR_EACH (kernel, program_of(c, lowered).kernels) {
    assert_in_range(program_calls(c, kernel).count, 0, 200);
    calls += program_calls(c, kernel).count;
  }
  assert_int_equal(calls, 450);
  assert_modules_agree(c, lowered, module, "1");
}

int main(void) {
  return RUN_TESTS(cmocka_unit_test(no_value_is_overwritten_while_it_lives),
                   cmocka_unit_test(fixed_sizes_pack_near_their_peak),
                   cmocka_unit_test(a_long_graph_is_outlined));
}
