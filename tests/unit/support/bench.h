// A compiler and a small module, for tests of tenon/compiler.h.
#ifndef TENON_TESTS_SUPPORT_BENCH_H
#define TENON_TESTS_SUPPORT_BENCH_H

#include "support/test.h"
#include "tenon/compiler.h"

typedef struct Bench {
  Context *c;
  TenonCompiler *compiler;
  TenonIr *ir;
  Text log;
  const char *path, *text; // for a callback
} Bench;

Bench *open_bench(Context *c); // which closes with the context
// These follow a path such as "graphs 0 body".
const TenonNode *at(Context *c, const TenonNode *node, const char *path);
const char *text_at(const Bench *bench, const char *path);

#define assert_refused(bench, status, words)                                                       \
  do {                                                                                             \
    assert_int_equal(status, TENON_ERROR_INVALID);                                                 \
    assert_contains(tenon_compiler_error((bench)->compiler), words);                               \
  } while (0)

#endif
