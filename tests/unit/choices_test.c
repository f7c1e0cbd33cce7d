// Decisions that are given override the defaults, and never change what a graph computes.
#include <string.h>

#include "ir/interpret.h"
#include "support/lowering.h"
#include "support/run.h"

enum { TRIALS = 6 };

// $N is the name of a value, and $R the rows of the last product.
static const char network[] =
    "taps: float32[3, 3] = constant([0.5, -0.25, 1.0, 0.75, -1.5, 0.25, -0.5, 1.25, -1.0])\n"
    "extents: int64[4] = constant([16, 16, 3, 3])\n"
    "filters = Expand(taps, extents)\n"
    "def main(x: float32[1, 16, 6, 7], d: float32[16, 1, 3, 3], t: float32[$R, 24],\n"
    "         w: float32[24, 44]):\n"
    "  $N = Conv(x, filters, pads=[1, 1, 1, 1])\n"
    "  mixed = Conv($N, d, group=16, strides=[2, 2])\n"
    "  scores = MatMul(t, w)\n"
    "  shares = Softmax(scores)\n"
    "  return mixed, shares\n";

typedef struct Outcome {
  const Module *source, *traced, *lowered;
  DecisionList taken;
} Outcome;

static Outcome compile(Context *c, const char *name, const char *rows, DecisionList given) {
  PassContext context = {c, target_parse(c, "x86-64-v3"), .level = 3,
                         .choices = choices_create(c, given)};
  const char *text = string_expand(c, network, "NR", LIST_OF(c, StringList, name, rows));
  Outcome outcome = {.source = read_module(c, "network.tns", text)};
  outcome.traced = pipeline_run(&context, outcome.source, NULL, "choose-schedules");
  outcome.lowered = pipeline_run(&context, outcome.traced, "apply-schedules", "plan-memory");
  outcome.taken = decisions_settled(c, context.choices->taken);
  return outcome;
}

static Outcome compile_with(Context *c, DecisionList given) { return compile(c, "h", "13", given); }

static Decision find(DecisionList decisions, const char *name) {
  Decision last = {0};
  FOR_EACH (decision, decisions)
    if (string_equal(decision.name, name)) last = decision;
  assert_non_null(last.name);
  return last;
}

TEST(a_decision_follows_its_kernel_into_other_models) {
  Decision rows = find(compile_with(c, (DecisionList){0}).taken, "rows");
  rows.value = rows.value == 2 ? 3 : 2;
  DecisionList given = LIST_OF(c, DecisionList, rows);
  Outcome renamed = compile(c, "other", "13", given);
  assert_int_equal(find(renamed.taken, "rows").value, rows.value);
  assert_contains(print_module(c, renamed.traced), format(c, "8], %d)", (int)rows.value));
  assert_int_not_equal(find(compile(c, "h", "24", given).taken, "rows").value, rows.value);
}

TEST(the_algorithm_is_a_decision) {
  Decision tile = find(compile_with(c, (DecisionList){0}).taken, "winograd tile");
  assert_int_equal(tile.candidates.count, 3);
  FOR_EACH (candidate, tile.candidates) {
    tile.value = candidate;
    const Module *traced = compile_with(c, LIST_OF(c, DecisionList, tile)).traced;
    assert_int_equal(strstr(print_module(c, traced), "winograd") != NULL, candidate > 1);
  }
}

TEST(a_value_that_is_no_candidate_is_unused) {
  Outcome plain = compile_with(c, (DecisionList){0});
  DecisionList given = LIST_COPY(c, plain.taken);
  FOR_RANGE (i, given.count) given.items[i].value = 1001;
  assert_same_text(print_module(c, compile_with(c, given).traced), print_module(c, plain.traced));
}

TEST(equal_subjects_that_differ_settle_nothing) {
  DecisionList taken = LIST_OF(c, DecisionList, {1, "rows", .value = 6}, {1, "tile", .value = 2},
                               {1, "rows", .value = 6}, {1, "tile", .value = 4});
  DecisionList settled = decisions_settled(c, taken);
  assert_int_equal(settled.count, 1);
  assert_same_text(settled.items[0].name, "rows");
}

// Each trial starts from the one before, so it reaches what only other decisions bring up.
TEST(any_candidates_give_the_same_results) {
  Outcome outcome = compile_with(c, (DecisionList){0});
  ArrayList expected = run_graph(c, LAST(outcome.source->graphs), "", 1);
  FOR_RANGE (trial, TRIALS) {
    DecisionList given = LIST_COPY(c, outcome.taken);
    FOR_RANGE (i, given.count) {
      IntegerList candidates = given.items[i].candidates;
      uint64_t draw = hash_mix(hash_mix(1, (uint64_t)trial), (uint64_t)i) >> 32;
      given.items[i].value = candidates.items[draw % (uint64_t)candidates.count];
    }
    const char *before = print_module(c, outcome.traced);
    outcome = compile_with(c, given);
    assert_string_not_equal(print_module(c, outcome.traced), before);
    assert_arrays_close(run_graph(c, LAST(outcome.lowered->graphs), "", 1), expected, 1e-4);
  }
}

int main(void) {
  return RUN_TESTS(cmocka_unit_test(a_decision_follows_its_kernel_into_other_models),
                   cmocka_unit_test(the_algorithm_is_a_decision),
                   cmocka_unit_test(a_value_that_is_no_candidate_is_unused),
                   cmocka_unit_test(equal_subjects_that_differ_settle_nothing),
                   cmocka_unit_test(any_candidates_give_the_same_results));
}
