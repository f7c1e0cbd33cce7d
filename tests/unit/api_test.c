// Modules, nodes, passes and instruments, through tenon/compiler.h.
#include <string.h>

#include "base/system.h"
#include "support/run.h"
#include "tenon/compiler.h"

static const char program[] = "@kernel\n"
                              "def twice(x: float32[n], y: output(float32[n])):\n"
                              "    for i in range(n):\n"
                              "        t = x[i] * 2.0\n"
                              "        y[i] = t + x[i] * 2.0\n"
                              "\n"
                              "def main(x: float32[n]):\n"
                              "    a = twice(x)\n"
                              "    b = LeakyRelu(a, alpha=0.25)\n"
                              "    return b\n";

typedef struct Bench {
  Context *c;
  TenonCompiler *compiler;
  TenonIr *ir;
  Text log;
  const char *path, *text; // what `replace` replaces, and by what
} Bench;

static void close_bench(void *data) {
  const Bench *bench = data;
  tenon_ir_free(bench->ir);
  tenon_compiler_free(bench->compiler);
}

static Bench *open_bench(Context *c) {
  Bench *bench = CLONE(c, (&(Bench){c, .compiler = tenon_compiler_new()}));
  context_defer(c, close_bench, bench);
  assert_false(tenon_ir_parse(bench->compiler, "program", program, &bench->ir));
  return bench;
}

#define assert_refused(bench, status, words)                                                       \
  do {                                                                                             \
    assert_int_equal(status, TENON_ERROR_INVALID);                                                 \
    assert_contains(tenon_compiler_error((bench)->compiler), words);                               \
  } while (0)

// Follows a path such as "graphs 0 body".
static const TenonNode *at(Context *c, const TenonNode *node, const char *path) {
  FOR_EACH (step, string_split(c, path, " "))
    node = *step <= '9' ? tenon_node_child(node, *step - '0') : tenon_node_field(node, step);
  return node;
}

static const char *text_at(const Bench *bench, const char *path) {
  return tenon_node_text(at(bench->c, tenon_ir_root(bench->ir), path));
}

TEST(shows_nodes) {
  const TenonNode *root = tenon_ir_root(open_bench(c)->ir), *call = at(c, root, "graphs 0 body 1");
  assert_string_equal(tenon_node_kind(call), "operator");
  assert_string_equal(tenon_node_field_name(call, 0), "name");
  assert_null(tenon_node_field_name(call, tenon_node_field_count(call)));
  assert_string_equal(tenon_node_string(at(c, call, "name")), "LeakyRelu");
  assert_true(tenon_node_real(at(c, call, "attributes 0 value")) == 0.25);
  assert_string_equal(tenon_node_text(at(c, call, "results 0 type")), "float32[n]");
  assert_ptr_equal(at(c, call, "arguments 0 definition kernel"), at(c, root, "kernels 0"));
  assert_ptr_equal(tenon_node_parent(call), at(c, root, "graphs 0 body"));

  const TenonNode *loop = at(c, root, "kernels 0 body 0");
  assert_string_equal(tenon_node_string(at(c, loop, "over")), "range");
  assert_string_equal(tenon_node_kind(at(c, loop, "body 0 value")), "mul");
  assert_int_equal(tenon_node_integer(at(c, loop, "body 0 value lanes")), 1);
  assert_string_equal(tenon_node_text(at(c, loop, "body 0")), "t = x[i] * 2.0\n");
  assert_null(at(c, loop, "bound_to"));
  assert_string_equal(tenon_node_kind(at(c, loop, "body 7 absent")), "none");
}

static int count_nodes(const TenonNode *node) {
  int count = 1;
  assert_non_null(tenon_node_text(node));
  FOR_RANGE (i, tenon_node_field_count(node))
    assert_non_null(tenon_node_kind(tenon_node_field(node, tenon_node_field_name(node, i))));
  FOR_RANGE (i, tenon_node_child_count(node)) count += count_nodes(tenon_node_child(node, i));
  return count;
}

static TenonStatus walk(void *user, TenonPassContext *context) {
  *(int *)user += count_nodes(tenon_pass_module(context)) > 50;
  return TENON_OK;
}

TEST(every_node_has_text_after_every_pass) {
  Bench *bench = open_bench(c);
  int walks = 0;
  tenon_compiler_add_instrument(bench->compiler, &(TenonInstrument){.after = walk, .user = &walks});
  assert_false(tenon_ir_run(
      bench->ir, "simplify-graph,form-kernels,schedule-kernels,lower-kernels,lower-host"));
  assert_true(walks > 40);
}

static TenonStatus replace(void *user, TenonPassContext *context, const TenonNode *module) {
  const Bench *bench = user;
  FOR_EACH (path, string_split(bench->c, bench->path, ";"))
    tenon_pass_replace(context, at(bench->c, module, path), bench->text);
  return TENON_OK;
}

static TenonStatus run_replace(Bench *bench, const char *path, const char *text) {
  bench->path = path;
  bench->text = text;
  tenon_compiler_add_pass(bench->compiler, &(TenonPass){"edit", .run = replace, .user = bench});
  return tenon_ir_run(bench->ir, "edit");
}

TEST(replaces_nodes_by_text) {
  static const char *const cases[][4] = {
      // Of two equal expressions, only the one at this place.
      {"kernels 0 body 0 body 0 value", "x[i] + 1", "kernels 0 body 0 body",
       "t = x[i] + 1.0\ny[i] = t + x[i] * 2.0\n"},
      {"kernels 0 body 0 body 0 value; kernels 0 body 0 body 1 value right", "x[n - 1 - i] - 1",
       "kernels 0 body 0 body 1 value", "t + (x[n - i - 1] - 1.0)"},
      {"kernels 0 body 0 body 1", "if t > 0:\r\n    y[i] = t\r\nelse:\r\n    y[i] = 0",
       "kernels 0 body 0 body 1 then", "y[i] = t\n"},
      {"kernels 0 body 0 body 0 value; kernels 0 body 0", "", "kernels 0 body", ""},
      {"kernels 0", "@kernel\ndef twice(x: float32[n], y: output(float32[n])):\n    y[0] = 1",
       "kernels 0 body", "y[0] = float32(1)\n"},
      {"graphs 0 body 1", "e = Exp(a)\nb = Neg(e)", "graphs 0 body 2 name", "Neg"},
      {"graphs 0 body 1 arguments 0", "x", "graphs 0 body 1 arguments", "x"},
      {"graphs 0 outputs 0 value", "a", "graphs 0 outputs", "a"},
      {"graphs 0", "def main(x: float32[n]):\n    y = Abs(x)\n    return y", "graphs 0 body 0 name",
       "Abs"},
  };
  FOR_RANGE (i, COUNT_OF(cases)) {
    Bench *bench = open_bench(c);
    if (run_replace(bench, cases[i][0], cases[i][1]))
      fail_msg("%s", tenon_compiler_error(bench->compiler));
    assert_string_equal(text_at(bench, cases[i][2]), cases[i][3]);
  }
}

TEST(refuses_bad_changes_and_keeps_the_module) {
  static const char *const cases[][3] = {
      {"kernels 0 body 0 body 0 value", "z[i]", "t = (z[i])"},
      {"kernels 0 body 0 body 0", "", "the pass 'edit' made a change that is refused"},
      {"kernels 0 body 0 variable", "j", "this `variable` cannot be replaced alone"},
      {"kernels 0 parameters 0 buffer shape 0", "4", "cannot be replaced alone"},
      {"graphs 0 body 1 attributes 0", "alpha=1.0", "this `attribute` cannot be replaced alone"},
      {"graphs 0 body 1; graphs 0 body 1", "b = Neg(a)", "replaced twice"},
      {"graphs 0 body 1", "b = Cast(a, to=6)", "the entry must stay"},
      {"graphs 7", "", "there is no node"},
      {" ", "", "no graph left"},
  };
  Bench *bench = open_bench(c);
  const char *before = text_at(bench, "");
  FOR_RANGE (i, COUNT_OF(cases)) {
    assert_refused(bench, run_replace(bench, cases[i][0], cases[i][1]), cases[i][2]);
    assert_string_equal(text_at(bench, ""), before);
  }
  assert_false(tenon_ir_run(bench->ir, "expand-operators"));
  assert_refused(bench, run_replace(bench, "graphs 0 body 1", "b = Neg(a)"), "holds a call of Neg");
}

static TenonStatus rewrite(void *user, TenonPassContext *context, const TenonNode *module) {
  (void)module;
  return tenon_pass_rewrite(context, ((const Bench *)user)->text);
}

TEST(applies_rules) {
  Bench *bench = open_bench(c);
  assert_false(tenon_compiler_add_pass(bench->compiler,
                                       &(TenonPass){"rules", .run = rewrite, .user = bench}));
  bench->text = "rewrite(LeakyRelu(x, alpha=a), Rleu(x))";
  assert_refused(bench, tenon_ir_run(bench->ir, "rules"), "the rules:1:");
  bench->text = "rewirte(Neg(x), x)";
  assert_refused(bench, tenon_ir_run(bench->ir, "rules"), "expected `rewrite(");
  bench->text = "rewrite(LeakyRelu(x, alpha=a), Elu(x, alpha=a))";
  assert_false(tenon_ir_run(bench->ir, "rules"));
  assert_contains(text_at(bench, "graphs 0 body 1"), "Elu(a, alpha=0.25");
}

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
                  "expand-operators separate-blocks fuse separate-outputs ");
}

int main(void) {
  return RUN_TESTS(
      cmocka_unit_test(shows_nodes), cmocka_unit_test(every_node_has_text_after_every_pass),
      cmocka_unit_test(replaces_nodes_by_text),
      cmocka_unit_test(refuses_bad_changes_and_keeps_the_module), cmocka_unit_test(applies_rules),
      cmocka_unit_test(runs_prerequisites_once), cmocka_unit_test(places_passes_in_the_pipeline),
      cmocka_unit_test(refuses_bad_additions), cmocka_unit_test(reads_keys),
      cmocka_unit_test(leaves_every_instrument_that_was_entered),
      cmocka_unit_test(a_veto_spares_what_is_essential_or_required));
}
