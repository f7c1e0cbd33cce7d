// Contexts, failures and random numbers for tests.
#include "support/test.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "ops/ops.h"
#include "text/reader.h"

void test_abandon(const char *file, int line, const char *pattern, ...) {
  va_list arguments;
  va_start(arguments, pattern);
  vfprintf(stderr, pattern, arguments); // cmocka's own printing cuts long messages short
  va_end(arguments);
  fputc('\n', stderr);
  _fail(file, line);
  abort();
}

static void install_operators(Context *c, void *data) {
  (void)data;
  ops_install(c);
}

void test_with_data(void (*body)(Context *c, void *data), void *data) {
  Context *c = context_create();
  assert_non_null(c);
  if (!attempt(c, install_operators, NULL) || !attempt(c, body, data)) fail_msg("%s", c->error);
  context_destroy(c);
}

static void run_body(Context *c, void *body) { (*(void (**)(Context *))body)(c); }

void test_in_context(void (*body)(Context *c)) { test_with_data(run_body, (void *)&body); }

void assert_same_text(const char *actual, const char *expected) {
  size_t same = 0, line = 0;
  for (; actual[same] && actual[same] == expected[same]; same++)
    if (actual[same] == '\n') line = same + 1;
  if (actual[same] == expected[same]) return;
  fail_msg("%s\nexpected: %.*s\n but got: %.*s", actual, (int)strcspn(expected + line, "\n"),
           expected + line, (int)strcspn(actual + line, "\n"), actual + line);
}

const Module *assert_round_trip(Context *c, const Module *module) {
  const char *printed = print_module(c, module);
  const Module *again = read_module(c, "printed.tns", printed);
  assert_same_text(print_module(c, again), printed);
  return again;
}

void test_check_contains(const char *text, const char *part, const char *file, int line) {
  if (!text) test_abandon(file, line, "expected a message with \"%s\", but there was none", part);
  if (!strstr(text, part)) test_abandon(file, line, "expected \"%s\" in:\n%s", part, text);
}

const Expr *test_expr(Context *c, const char *text, const char *variables) {
  ExprList declared = {0};
  FOR_EACH (variable, syntax_parse_parameters(c, "variables", variables)) {
    DType type = DTYPE_INDEX;
    int lanes = 0;
    if (variable->annotation)
      assert_true(literal_dtype(c, literal_name(c, variable->annotation), &type, &lanes));
    PUSH(c, declared, expr_variable(c, variable->word, type, lanes ? lanes : 1));
  }
  return read_expr(c, syntax_parse_expression(c, "test", text), declared);
}

const Kernel *test_kernel(Context *c, const char *text) {
  KernelList kernels = read_module(c, "test.tns", text)->kernels;
  if (!kernels.count) fail_msg("there is no kernel in:\n%s", text);
  return LAST(kernels);
}

const Graph *test_graph(Context *c, const char *text) {
  GraphList graphs = read_module(c, "test.tns", text)->graphs;
  if (!graphs.count) fail_msg("there is no graph in:\n%s", text);
  return LAST(graphs);
}

uint64_t random_bits(Random *random) {
  uint64_t step = ++random->state;
  return random->state = hash_mix(hash_mix(hash_mix(0, step), step), step);
}

int64_t random_between(Random *random, int64_t low, int64_t high) {
  return low + (int64_t)(random_bits(random) % (uint64_t)(high - low + 1));
}

double random_real(Random *random) { return (double)(random_bits(random) >> 11) * 0x1p-52 - 1; }
