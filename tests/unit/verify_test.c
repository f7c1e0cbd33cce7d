// What the verifier refuses: faults that can be written as text, and those that only a pass can
// make.
#include "ir/verify.h"

#include "support/test.h"

static const char copy[] = "@kernel\ndef copy(x: float32[n], y: output(float32[n])):\n"
                           "  for i in range(n): y[i] = x[i]\n";

TEST(kernels_that_break_a_rule_are_refused) {
  static const char *const cases[][2] = {
      {"x[0] = 1", "`x` is an input"},
      {"t = allocate(float32[1], at=x); t[0] = 1", "`t` is an input"},
      {"break", "a `break` needs a loop around it"},
      {"while True:\n    with block('b', opaque=True): break", "within the same block"},
      {"for i in parallel(n): break", "cannot leave the `parallel` loop `i`"},
      {"for i in vectorize(n): break", "cannot leave the `vectorize` loop `i`"},
      {"for i in bind('thread.x', n): pass", "threadIdx.x"},
      {"atomic_add(x[0], 1)", "`x` is an input"},
      {"t = allocate(bool[1]); atomic_add(t[0], True)", "adds to one number"},
      {"for i in unroll(n): pass", "`unroll` needs a constant extent"},
      {"t = allocate(float32[n], 'local')", "must be constant"},
      {"t = allocate(float32[index(x[0])])", "depends on memory"},
      {"t = allocate(float32x8[2], 'local')", "local and of rank 0"},
      {"prefetch(n)", "not one element"},
      {"assert n < 3, 'n is {}'", "1 `{}` for 0 values"},
      {"assert n < 3, 'a {'", "lone brace"},
      {"copy(x, y, n)", "only a host function"},
      {"with block('b'): pass\n  with block('b'): pass", "two loops or blocks are named `b`"},
      {"for i in range(2): pass\n  for i in range(2):\n    with block('b'): pass", "named `i`"},
      {"with block('b'):\n    for i in range(2): pass", "or be opaque"},
      {"with block('b'): y[0] = 1; t = 2", "lets and then stores"},
      {"for k in range(n):\n    with block('b', reduce(r=k)): y[r] = 0", "cannot index its store"},
      {"for k in parallel(n):\n    with block('b', reduce(r=k)): y[0] += 1",
       "the parallel loop `k`"},
      {"for k in range(n):\n    with block('b', spatial(v=k), reduce(r=k)): pass", "drives both"},
      {"for k in range(n):\n   with block('b', reduce(r=k)):\n    with init(): y[0] = x[r]",
       "the init of block `b` uses `r`"},
  };
  FOR_RANGE (i, COUNT_OF(cases)) {
    const char *text = format(c, "%s@kernel\ndef f(x: float32[n], y: output(float32[n])):\n  %s",
                              copy, cases[i][0]);
    assert_fails(c, cases[i][1], test_kernel(c, text));
    assert_contains(c->error, "test.tns:5:1: in kernel `f`: ");
  }
}

TEST(modules_that_break_a_rule_are_refused) {
  static const char *const cases[][2] = {
      {"@kernel\ndef f(y: output(int8[1]), x: int8[1]): pass", "`x` is out of place"},
      {"@kernel\ndef f(a: scratch(uint8[1]), b: scratch(uint8[1])): pass", "`b` is out of place"},
      {"@host\ndef f(x: float32[n]): copy(x, x, n)", "`x` is an input"},
      {"@host\ndef f():\n  with block('b'): pass", "a host function cannot hold"},
      {"def f(x: float32[n + 1]): return x", "`n` must be a whole extent"},
      {"def f(x: int8[n]): y = copy(x); return y",
       "`x` is int8[n], but `x` of `copy` is float32[n]"},
      {"def f(x: float32[n]): y: float32[4] = copy(x); return y", "`y` is float32[4]"},
      {"def f(x: tensor(float32[n], strides=[2])): y = copy(x); return y", "has strides (2)"},
      {"def f(x: float32[n]): v: float32[n, 1] = view(x); return v", "must name its `storage`"},
      {"def f(x: int8[n], z: int8[n]): v: tensor(int8[n], storage=z) = view(x); return v",
       "but `x` does not"},
      {"@kernel\ndef g(w: constant(int8[1]), y: output(int8[1])): pass\n"
       "def f(x: int8[1]): y = g(x); return y",
       "`x` is no constant"},
      {"@size(n, high=4)\n@kernel\ndef g(x: int8[n], y: output(int8[n])): pass\n"
       "def f(x: int8[n]): y = g(x); return y",
       "`n` may lie outside the range"},
      {"@size(k)\n@kernel\ndef g(y: output(int8[1])): pass\ndef f(): y = g(); return y",
       "`k`, which is no symbol"},
  };
  FOR_RANGE (i, COUNT_OF(cases))
    assert_fails(c, cases[i][1], read_module(c, "test.tns", format(c, "%s%s", copy, cases[i][0])));
}

static void verify_body(Context *c, const Kernel *kernel, StmtList body) {
  verify_kernel(c, kernel_with_body(c, kernel, body), ERROR_INTERNAL);
}

TEST(a_pass_cannot_lose_or_hide_a_name) {
  const Kernel *kernel = test_kernel(c, copy);
  const Stmt *loop = kernel->body.items[0], *store = loop->loop.body.items[0];
  const Expr *i = loop->loop.variable, *zero = expr_index(c, 0);
  verify_body(c, kernel, LIST_OF(c, StmtList, loop, loop));
  assert_fails(c, "`i` is used where it is not defined",
               verify_body(c, kernel, LIST_OF(c, StmtList, loop, store)));
  assert_int_equal(c->error_kind, ERROR_INTERNAL);
  assert_fails(c, "`i` hides another",
               verify_body(c, kernel, LIST_OF(c, StmtList, stmt_let(c, i, zero), loop)));
  assert_fails(c, "`i` is index, but is given bool",
               verify_body(c, kernel, stmt_list(c, stmt_let(c, i, expr_bool(c, true)))));
  assert_fails(
      c, "\"in\" cannot be a name",
      verify_body(c, kernel, stmt_list(c, stmt_let(c, expr_index_variable(c, "in"), zero))));
  assert_fails(c, "must be bool, but is index",
               verify_body(c, kernel, stmt_list(c, stmt_if(c, zero, kernel->body, kernel->body))));

  const Buffer *y = store->store.target->buffer;
  const Buffer *other = buffer_make(
      c, (Buffer){.name = y->name, .type = y->type, .shape = LIST_OF(c, ExprList, zero)});
  assert_fails(c, "another type or layout",
               verify_body(c, kernel, stmts_replace_buffer(c, kernel->body, y, other)));
  const Expr *first = expr_load(c, y, LIST_OF(c, ExprList, zero));
  assert_fails(c, "`y[0]` is float32, but is given index",
               verify_body(c, kernel, stmt_list(c, stmt_store(c, first, zero))));
}

TEST(a_pass_cannot_disorder_a_module) {
  const Module *good =
      read_module(c, "test.tns",
                  format(c,
                         "%sw: float32[1] = constant([1])\nv = Neg(w)\n"
                         "def f(x: float32[n]): a = copy(x); b = Add(a, v); return b",
                         copy));
  const Graph *graph = good->graphs.items[0];
  const Binding *first = graph->bindings.items[0], *second = graph->bindings.items[1];
  Graph edited = *graph;
  Module module = *good;
  module.graphs = LIST_OF(c, GraphList, &edited);
  verify_module(c, &module, ERROR_INTERNAL);

  edited.bindings = LIST_OF(c, BindingList, second, first);
  assert_fails(c, "in graph `f`: `a` is used before", verify_module(c, &module, ERROR_INTERNAL));
  edited.bindings = LIST_OF(c, BindingList, first, first);
  assert_fails(c, "are named `a`", verify_module(c, &module, ERROR_INTERNAL));
  edited.bindings = LIST_OF(c, BindingList, first);
  assert_fails(c, "`b` is used before", verify_module(c, &module, ERROR_INTERNAL));
  edited.bindings = LIST_OF(c, BindingList, CLONE(c, first));
  assert_fails(c, "points to another definition", verify_module(c, &module, ERROR_INTERNAL));

  module = *good;
  module.kernels = (KernelList){0};
  assert_fails(c, "no earlier kernel", verify_module(c, &module, ERROR_INTERNAL));
  module = *good;
  Binding *reads_a_parameter = CLONE(c, LAST(good->constants));
  reads_a_parameter->arguments = graph->parameters;
  module.constants = LIST_OF(c, BindingList, reads_a_parameter);
  assert_fails(c, "in the constants: `x` is used before",
               verify_module(c, &module, ERROR_INTERNAL));
}

int main(void) {
  return RUN_TESTS(cmocka_unit_test(kernels_that_break_a_rule_are_refused),
                   cmocka_unit_test(modules_that_break_a_rule_are_refused),
                   cmocka_unit_test(a_pass_cannot_lose_or_hide_a_name),
                   cmocka_unit_test(a_pass_cannot_disorder_a_module));
}
