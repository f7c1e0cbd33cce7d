// External functions in the interpreter, and among the nodes of tenon/compiler.h.
#include "support/bench.h"
#include "support/run.h"

#define MAIN "def main(x: float32[n, 4]):\n  "
#define HALVES "@external('lib.halves')\ndef halves(x, y=None, *, by=0.5) -> (x, float32[()]):\n  "
#define REFERENCE "return x * by, sum(x)\n"
#define CALLS "a, total = halves(x); return halves(Relu(a), by=3) + total\n"

TEST(the_interpreter_runs_the_reference) {
  const Module *own = assert_round_trip(c, read_module(c, "a.tns", HALVES REFERENCE MAIN CALLS));
  const Module *plain = read_module(c, "b.tns", MAIN "return Relu(x * 0.5) * 3 + sum(x)\n");
  assert_modules_agree(c, own, plain, "n=5");
}

TEST(the_interpreter_needs_a_reference) {
  const Graph *graph = test_graph(c, HALVES "...\n" MAIN CALLS);
  assert_fails(c, "only compiled code can call the external function 'lib.halves'",
               run_graph(c, graph, "n=5", 1));
}

TEST(a_kernel_shows_its_function) {
  Bench *bench = open_bench(c);
  assert_null(at(c, tenon_ir_root(bench->ir), "kernels 0 external"));
  tenon_ir_free(bench->ir);
  assert_false(tenon_ir_parse(bench->compiler, "a.tns", HALVES "...\n" MAIN CALLS, &bench->ir));
  assert_false(tenon_ir_run(bench->ir, "expand-operators"));
  assert_string_equal(text_at(bench, "graphs 0 body 0 kernel external"), "\"lib.halves\"");
  assert_string_equal(text_at(bench, "graphs 0 body 0 kernel external omitted"), "1");
  assert_string_equal(text_at(bench, "graphs 0 body 2 kernel external attributes"), "by=3.0");
}

int main(void) {
  return RUN_TESTS(cmocka_unit_test(the_interpreter_runs_the_reference),
                   cmocka_unit_test(the_interpreter_needs_a_reference),
                   cmocka_unit_test(a_kernel_shows_its_function));
}
