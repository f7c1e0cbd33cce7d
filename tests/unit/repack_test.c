// Repacking through tenon/compiler.h: what a record cannot hold, the caller's compiler supplies.
#include "base/system.h"
#include "support/bench.h"

static const char model[] = "w: float32[3] = constant([$W])\n"
                            "def main(x: float32[n, 3]):\n"
                            "    y = Mul(x, w)\n"
                            "    return y\n";

static TenonStatus negate(void *user, TenonPassContext *context, const TenonNode *module) {
  (void)user, (void)module;
  return tenon_pass_rewrite(context, "rewrite(Mul(x, w), Div(x, Neg(w)))");
}

static Bench *bench_with(Context *c, const char *pass) {
  Bench *bench = open_bench(c);
  FOR_EACH (weights, LIST_OF(c, StringList, "1.0, 1.0, 1.0", "2.0, 3.0, 4.0"))
    assert_false(
        tenon_compiler_add_text(bench->compiler, format(c, "%c.tns", weights[0]),
                                string_expand(c, model, "W", LIST_OF(c, StringList, weights))));
  TenonPass added = {pass, .after = "isolate-weights", .run = negate};
  if (pass) assert_false(tenon_compiler_add_pass(bench->compiler, &added));
  return bench;
}

static const char *compile(Context *c, const Bench *bench, const char *passes) {
  const char *library = format(c, "%s/model.so", folder_temporary(c));
  TenonIr *ir = NULL;
  assert_false(tenon_compiler_set(bench->compiler, "weights", "separate") ||
               tenon_ir_load(bench->compiler, "1.tns", &ir));
  assert_false(tenon_ir_run(ir, passes) || tenon_ir_compile(ir, library));
  tenon_ir_free(ir);
  return library;
}

static TenonStatus repack(Context *c, const Bench *bench, const char *library) {
  return tenon_compiler_repack(bench->compiler, library, &(TenonEntrySource){.model = "2.tns"}, 1,
                               path_with_extension(c, library, ".weights"));
}

static void assert_holds(Context *c, const char *library, const float expected[3]) {
  enum { HEADER_BYTES = 64 };
  Bytes file = file_map(c, path_with_extension(c, library, ".weights"));
  assert_memory_equal(file.data + HEADER_BYTES, expected, 3 * sizeof(float));
}

TEST(the_users_passes_must_be_the_same) {
  const char *library = compile(c, bench_with(c, "negate"), "");
  Bench *without = bench_with(c, NULL), *more = bench_with(c, "negate");
  assert_refused(without, repack(c, without, library), "compiled with the pass 'negate'");
  TenonPass extra = {"extra", .after = "", .run = negate};
  assert_false(tenon_compiler_add_pass(more->compiler, &extra));
  assert_refused(more, repack(c, more, library), "compiled without the pass 'extra'");
  assert_holds(c, library, (float[]){-1, -1, -1});

  Bench *same = bench_with(c, "negate");
  assert_false(tenon_compiler_set(same->compiler, "opt-level", "0")); // the library's counts
  assert_false(repack(c, same, library));
  assert_holds(c, library, (float[]){-2, -3, -4});
}

// Going straight to a later pass skips fold-constants, so the negation stays in the code.
TEST(passes_that_were_run_by_name_run_again) {
  Bench *bench = bench_with(c, "negate");
  const char *library = compile(c, bench, "isolate-weights,negate,merge-axes");
  assert_false(repack(c, bench, library));
  assert_holds(c, library, (float[]){2, 3, 4});

  TenonCompiler *compiler = bench->compiler;
  const char *output = format(c, "%s.other", library);
  assert_refused(bench, tenon_compiler_repack(compiler, NULL, NULL, 0, output), "is NULL");
  assert_refused(bench, tenon_compiler_repack(compiler, library, NULL, 1, output), "no model");
}

int main(void) {
  return RUN_TESTS(cmocka_unit_test(the_users_passes_must_be_the_same),
                   cmocka_unit_test(passes_that_were_run_by_name_run_again));
}
