// Reading and changing a module through the nodes of tenon/compiler.h.
#include "support/bench.h"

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

static TenonStatus negate_exp(void *user, TenonPassContext *context, const TenonNode *graph) {
  Context *c = ((const Bench *)user)->c;
  const TenonNode *call = at(c, graph, "body 0");
  count_nodes(graph);
  if (!string_equal(tenon_node_string(at(c, call, "name")), "Exp")) return TENON_OK;
  const TenonNode *x = at(c, call, "arguments 0");
  return tenon_pass_replace(context, x, format(c, "Neg(%s)", tenon_node_text(x)));
}

TEST(a_graph_pass_sees_functions_and_regions) {
  Bench *bench = open_bench(c);
  tenon_ir_free(bench->ir);
  assert_false(tenon_ir_parse(bench->compiler, "regions",
                              "def grow(x: float32[n]):\n"
                              "    return Exp(x)\n"
                              "def main(x: float32[n], go: bool[()], times: int64[()]):\n"
                              "    for i in range(times):\n"
                              "        if go:\n"
                              "            x = Exp(x)\n"
                              "        else:\n"
                              "            x = grow(x)\n"
                              "    return x\n",
                              &bench->ir));
  TenonPass pass = {"negate", .kind = TENON_PASS_GRAPH, .run = negate_exp, .user = bench};
  assert_false(tenon_compiler_add_pass(bench->compiler, &pass));
  if (tenon_ir_run(bench->ir, "negate")) fail_msg("%s", tenon_compiler_error(bench->compiler));
  assert_string_equal(text_at(bench, "graphs 0 body 0 name"), "Neg");
  const char *branches = "graphs 1 body 0 regions 0 body 0 regions";
  assert_string_equal(text_at(bench, format(c, "%s 0 body 0 name", branches)), "Neg");
  assert_string_equal(text_at(bench, format(c, "%s 1 body 0 graph name", branches)), "\"grow\"");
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

int main(void) {
  return RUN_TESTS(
      cmocka_unit_test(shows_nodes), cmocka_unit_test(every_node_has_text_after_every_pass),
      cmocka_unit_test(replaces_nodes_by_text),
      cmocka_unit_test(refuses_bad_changes_and_keeps_the_module),
      cmocka_unit_test(a_graph_pass_sees_functions_and_regions), cmocka_unit_test(applies_rules));
}
