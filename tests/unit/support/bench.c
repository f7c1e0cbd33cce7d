// The module of the tests of tenon/compiler.h, and paths into it.
#include "support/bench.h"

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

static void close_bench(void *data) {
  const Bench *bench = data;
  tenon_ir_free(bench->ir);
  tenon_compiler_free(bench->compiler);
}

Bench *open_bench(Context *c) {
  Bench *bench = CLONE(c, (&(Bench){c, .compiler = tenon_compiler_new()}));
  context_defer(c, close_bench, bench);
  assert_false(tenon_ir_parse(bench->compiler, "program", program, &bench->ir));
  return bench;
}

const TenonNode *at(Context *c, const TenonNode *node, const char *path) {
  FOR_EACH (step, string_split(c, path, " "))
    node = *step <= '9' ? tenon_node_child(node, *step - '0') : tenon_node_field(node, step);
  return node;
}

const char *text_at(const Bench *bench, const char *path) {
  return tenon_node_text(at(bench->c, tenon_ir_root(bench->ir), path));
}
