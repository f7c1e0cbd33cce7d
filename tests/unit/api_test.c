// Passes, keys and instruments that are added through tenon/compiler.h.
#include "base/system.h"
#include "support/bench.h"

static TenonStatus note(void *user, TenonPassContext *context, const TenonNode *node) {
  Bench *bench = user;
  text_format(bench->c, &bench->log, "%s(%s) ", tenon_pass_name(context), tenon_node_kind(node));
  return TENON_OK;
}

static TenonStatus add_noting(Bench *bench, TenonPass pass) {
  pass.run = note;
  pass.user = bench;
  return tenon_compiler_add_pass(bench->compiler, &pass);
}

TEST(runs_prerequisites_once) {
  Bench *bench = open_bench(c);
  assert_false(add_noting(bench, (TenonPass){"a", .kind = TENON_PASS_GRAPH, .level = 9}));
  assert_false(add_noting(bench, (TenonPass){"b", .kind = TENON_PASS_KERNEL, .needs = "a"}));
  assert_false(add_noting(bench, (TenonPass){"c", .needs = "fuse,b,choose-layouts,a"}));
  assert_false(tenon_compiler_add_sequence(bench->compiler, "ab", "a,b"));
  assert_false(tenon_ir_run(bench->ir, "b,b") || tenon_ir_run(bench->ir, "ab,c"));
  assert_string_equal(text_string(&bench->log),
                      "a(graph) b(kernel) b(kernel) b(kernel) c(module) ");
  assert_string_equal(text_at(bench, "after"), "\"fuse\"");

  assert_false(add_noting(bench, (TenonPass){"d", .needs = "choose-algorithms"}));
  assert_refused(bench, tenon_ir_run(bench->ir, "d"), "'choose-algorithms' cannot run now");
  assert_false(add_noting(bench, (TenonPass){"e", .needs = "merge-axes"}));
  assert_false(tenon_compiler_set(bench->compiler, "disabled-pass", "merge-axes"));
  assert_refused(bench, tenon_ir_run(bench->ir, "e"), "needs 'merge-axes', which is disabled");
}

TEST(places_passes_in_the_pipeline) {
  Bench *bench = open_bench(c);
  assert_false(add_noting(bench, (TenonPass){"high", .level = 3, .after = "simplify-graph"}));
  assert_false(add_noting(bench, (TenonPass){"needed", .level = 3, .after = "fuse"}));
  assert_false(add_noting(bench, (TenonPass){"last", .needs = "needed", .after = "lower-host"}));
  assert_false(add_noting(bench, (TenonPass){"first", .after = ""}));
  assert_false(tenon_compiler_set(bench->compiler, "opt-level", "1"));
  assert_false(tenon_compiler_set(bench->compiler, "output-format", "source"));
  const char *folder = folder_temporary(c);
  assert_false(tenon_ir_compile(bench->ir, folder));
  assert_string_equal(text_string(&bench->log), "first(module) needed(module) last(module) ");
  assert_true(file_exists(format(c, "%s/kernels.c", folder)));
  assert_null(text_at(bench, "after"));
}

TEST(refuses_bad_additions) {
  Bench *bench = open_bench(c);
  assert_refused(bench, add_noting(bench, (TenonPass){.name = "fuse"}), "'fuse' already");
  assert_refused(bench, add_noting(bench, (TenonPass){.name = "a,b"}), "cannot be the name");
  assert_refused(bench, add_noting(bench, (TenonPass){"a", .needs = "a"}), "no pass 'a'");
  assert_refused(bench, add_noting(bench, (TenonPass){"a", .after = "fuze"}), "mean fuse?");
  assert_refused(bench, add_noting(bench, (TenonPass){"a", .needs = "fuse", .after = ""}),
                 "must be after");
  assert_refused(bench, tenon_compiler_add_pass(bench->compiler, &(TenonPass){.name = "a"}),
                 "a function");
  assert_false(add_noting(bench, (TenonPass){.name = "a"}));
  TenonKey key = {"a.size", .type = TENON_KEY_INTEGER, .preset = "9", .high = 8};
  assert_refused(bench, tenon_compiler_add_key(bench->compiler, &key), "from 0 to 8, not '9'");
}

static TenonStatus note_keys(void *user, TenonPassContext *context, const TenonNode *module) {
  Bench *bench = user;
  (void)module;
  FOR_EACH (key, string_split(bench->c, bench->text, " "))
    text_format(bench->c, &bench->log, "%s ", tenon_node_text(tenon_pass_config(context, key)));
  return TENON_OK;
}

TEST(reads_keys) {
  Bench *bench = open_bench(c);
  TenonKey key = {"a.mode", .type = TENON_KEY_CHOICE, .preset = "slow", .choices = "slow,fast"};
  assert_false(tenon_compiler_add_key(bench->compiler, &key));
  assert_false(
      tenon_compiler_add_pass(bench->compiler, &(TenonPass){"a", .run = note_keys, .user = bench}));
  bench->text = "a.mode fuse.chains";
  assert_false(tenon_ir_run(bench->ir, "a"));
  assert_false(
      tenon_compiler_set(bench->compiler, "pass-config", "a.mode=fast, fuse.chains=false"));
  assert_false(tenon_ir_run(bench->ir, "a"));
  assert_string_equal(text_string(&bench->log), "\"slow\" 1 \"fast\" 0 ");
}

typedef struct Watcher {
  Bench *bench;
  const char *name, *fails_at;
} Watcher;

static TenonStatus log_event(const Watcher *watcher, TenonPassContext *context, const char *event) {
  text_format(watcher->bench->c, &watcher->bench->log, "%s.%s ", watcher->name, event);
  if (!string_equal(event, watcher->fails_at)) return TENON_OK;
  return tenon_pass_fail(context, format(watcher->bench->c, "no %s", event));
}

static TenonStatus on_enter(void *user, TenonPassContext *p) { return log_event(user, p, "enter"); }
static TenonStatus on_leave(void *user, TenonPassContext *p) { return log_event(user, p, "exit"); }
static TenonStatus on_before(void *user, TenonPassContext *p) {
  return log_event(user, p, "before");
}
static TenonStatus on_after(void *user, TenonPassContext *p) { return log_event(user, p, "after"); }

TEST(leaves_every_instrument_that_was_entered) {
  static const char *const cases[][4] = {
      {"", "", "", "a.enter b.enter a.before b.before b.after a.after b.exit a.exit "},
      {"", "enter", "no enter", "a.enter b.enter a.exit "},
      {"before", "exit", "no before", "a.enter b.enter a.before b.exit a.exit "},
      {"", "exit", "no exit", "a.enter b.enter a.before b.before b.after a.after b.exit a.exit "},
  };
  FOR_RANGE (i, COUNT_OF(cases)) {
    Bench *bench = open_bench(c);
    assert_false(tenon_ir_run(bench->ir, "eliminate-dead")); // and its prerequisites
    Watcher watchers[] = {{bench, "a", cases[i][0]}, {bench, "b", cases[i][1]}};
    FOR_RANGE (k, 2)
      tenon_compiler_add_instrument(
          bench->compiler,
          &(TenonInstrument){on_enter, on_leave, NULL, on_before, on_after, &watchers[k]});
    assert_int_equal(tenon_ir_run(bench->ir, "eliminate-dead") != TENON_OK, i > 0);
    assert_contains(tenon_compiler_error(bench->compiler), cases[i][2]);
    assert_string_equal(text_string(&bench->log), cases[i][3]);
  }
}

static bool veto(void *user, TenonPassContext *context) {
  (void)user, (void)context;
  return false;
}

static TenonStatus note_pass(void *user, TenonPassContext *context) {
  Bench *bench = user;
  text_format(bench->c, &bench->log, "%s ", tenon_pass_name(context));
  assert_refused(bench, tenon_ir_run(bench->ir, "fuse"), "is running a pass");
  return TENON_OK;
}

TEST(a_veto_spares_what_is_essential_or_required) {
  Bench *bench = open_bench(c);
  TenonInstrument instrument = {.should_run = veto, .before = note_pass, .user = bench};
  assert_false(tenon_compiler_add_instrument(bench->compiler, &instrument));
  assert_false(tenon_compiler_set(bench->compiler, "required-pass", "fuse"));
  assert_false(tenon_ir_run(bench->ir, "form-kernels"));
  assert_contains(text_string(&bench->log),
                  "expand-operators separate-blocks fuse plan-devices separate-outputs ");
}

TEST(takes_a_module_onward_from_memory) {
  Bench *bench = open_bench(c);
  TenonCompiler *first = bench->compiler, *second = tenon_compiler_new();
  const char *text = "w: float32[99] = constant(file='w.bin')\n"
                     "def main(x: float32[99]):\n  return Add(x, w)\n";
  const float weights[99] = {1};
  TenonIr *ir = NULL, *onward = NULL;
  assert_false(tenon_compiler_add_text(first, "nowhere/text", text));
  assert_refused(bench, tenon_ir_load(first, "nowhere/text", &ir), "cannot read 'nowhere/w.bin'");
  assert_refused(bench, tenon_compiler_add_file(first, "a", NULL, 1), "are NULL");
  assert_false(tenon_compiler_add_file(first, "nowhere/w.bin", weights, sizeof weights));
  assert_false(tenon_ir_load(first, "nowhere/text", &ir) || tenon_ir_run(ir, "fold-shapes"));
  assert_false(tenon_compiler_add_ir(second, "held", ir) || tenon_ir_load(second, "held", &onward));
  const char *printed = tenon_node_text(tenon_ir_root(onward));
  assert_contains(printed, "0000803f00000000");
  assert_string_equal(printed, tenon_node_text(tenon_ir_root(ir)));
  tenon_ir_free(onward);
  tenon_compiler_free(second);
  tenon_ir_free(ir);
}

TEST(reads_names_in_quotes) {
  Bench *bench = open_bench(c);
  TenonCompiler *compiler = bench->compiler;
  assert_false(tenon_compiler_set(compiler, "input-names", "a, \"b,\\\"\" ,c"));
  assert_refused(bench, tenon_compiler_set(compiler, "input-names", "\"b,\\\"\""), "'b,\"' twice");
  assert_refused(bench, tenon_compiler_set(compiler, "input-names", "\"d\"e"), "a comma after");
  assert_refused(bench, tenon_compiler_set(compiler, "input-shapes", "\"x\\"), "cannot read");
}

int main(void) {
  return RUN_TESTS(
      cmocka_unit_test(runs_prerequisites_once), cmocka_unit_test(places_passes_in_the_pipeline),
      cmocka_unit_test(refuses_bad_additions), cmocka_unit_test(reads_keys),
      cmocka_unit_test(takes_a_module_onward_from_memory), cmocka_unit_test(reads_names_in_quotes),
      cmocka_unit_test(leaves_every_instrument_that_was_entered),
      cmocka_unit_test(a_veto_spares_what_is_essential_or_required));
}
