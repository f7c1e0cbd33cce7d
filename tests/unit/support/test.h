// What every test of the compiler needs: cmocka, a context, expected failures and random numbers.
//
//   TEST(refuses_an_unknown_name) {
//     assert_fails(c, "not defined", test_expr(c, "x + 1", ""));
//   }
//
//   int main(void) { return RUN_TESTS(cmocka_unit_test(refuses_an_unknown_name)); }
#ifndef TENON_TESTS_SUPPORT_TEST_H
#define TENON_TESTS_SUPPORT_TEST_H

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

// The compiler has a `fail` of its own.
#undef fail
#undef fail_msg
#define fail_msg(...) test_abandon(__FILE__, __LINE__, __VA_ARGS__)

#include "ir/spell.h"
#include "text/text.h"

_Noreturn void test_abandon(const char *file, int line, const char *pattern, ...) PRINTF_LIKE(3, 4);

// Runs `body` in a fresh context that has the operators. If the compiler fails, so does the test.
void test_in_context(void (*body)(Context *c));
void test_with_data(void (*body)(Context *c, void *data), void *data);

// Defines a cmocka test whose body has such a context, `c`.
#define TEST(name)                                                                                 \
  static void name##_body(Context *c);                                                             \
  static void name(void **state) {                                                                 \
    (void)state;                                                                                   \
    test_in_context(name##_body);                                                                  \
  }                                                                                                \
  static void name##_body(Context *c)

#define RUN_TESTS(...) test_run_all(((const struct CMUnitTest[]){__VA_ARGS__}))
#define test_run_all(tests) _cmocka_run_group_tests(__FILE__, tests, COUNT_OF(tests), NULL, NULL)

// The statement must fail with a message that contains `text`; `c->error` keeps the rest.
#define assert_fails(c, text, ...)                                                                 \
  do {                                                                                             \
    jmp_buf landing_, *volatile outer_ = (c)->handler;                                             \
    (c)->error = NULL;                                                                             \
    (c)->handler = &landing_;                                                                      \
    if (!setjmp(landing_)) {                                                                       \
      __VA_ARGS__;                                                                                 \
      (c)->error = NULL;                                                                           \
    }                                                                                              \
    (c)->handler = outer_;                                                                         \
    test_check_contains((c)->error, text, __FILE__, __LINE__);                                     \
  } while (0)

#define assert_contains(text, part) test_check_contains(text, part, __FILE__, __LINE__)
void test_check_contains(const char *text, const char *part, const char *file, int line);

// Shows the first line that differs.
void assert_same_text(const char *actual, const char *expected);
// The module's text must read back and print as the same bytes. Returns what was read.
const Module *assert_round_trip(Context *c, const Module *module);

// An expression over variables such as "i, x: float32, v: float32x8"; one without a type is an
// index.
const Expr *test_expr(Context *c, const char *text, const char *variables);
// The last kernel, or the last graph, of a module's text.
const Kernel *test_kernel(Context *c, const char *text);
const Graph *test_graph(Context *c, const char *text);

// The same numbers on every machine. Any seed will do: `Random random = {42};`
typedef struct Random {
  uint64_t state;
} Random;

uint64_t random_bits(Random *random);
int64_t random_between(Random *random, int64_t low, int64_t high); // inclusive
double random_real(Random *random);                                // from -1 up to 1
#define random_item(random, array) ((array)[random_between(random, 0, COUNT_OF(array) - 1)])

#endif
