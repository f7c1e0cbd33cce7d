// Kernels as people write them, with `while`, `break`, scalars, atomics and checks, through the
// loop passes and the C compiler. Every stage must give what the interpreter makes of the original.
#include <stdlib.h>

#include "base/system.h"
#include "ir/races.h"
#include "support/lowering.h"
#include "support/native.h"

static const char *const all_sizes[] = {"n=3, m=37", "n=18, m=2"};

static const Kernel *program(Context *c, int number, const char *body) {
  return test_kernel(c, format(c,
                               "@size(n, low=1)\n@size(m, low=1)\n"
                               "@kernel\ndef f%d(x: int32[n, m], y: output(int32[n, m]), "
                               "h: output(int32[8])):\n"
                               " for r in range(n):\n  for s in range(m): y[r, s] = 0\n"
                               " for r in range(8): h[r] = 0\n%s",
                               number, body));
}

static void check_programs(Context *c, KernelList originals, const char *target) {
  KernelList compiled = {0};
  FOR_EACH (kernel, originals) {
    KernelList stages = lowering_stages(c, kernel, target, compiled.count % 4 ? 2 : 0);
    ArrayList expected = run_kernel(c, kernel, all_sizes[0], 1);
    const Kernel *previous = kernel;
    FOR_EACH (stage, stages) {
      if (kernel_equal(stage, previous)) continue;
      ArrayList actual = run_kernel(c, stage, all_sizes[0], 1);
      FOR_RANGE (k, expected.count)
        FOR_RANGE (i, array_count(expected.items[k]))
          if (array_element(actual.items[k], i) != array_element(expected.items[k], i))
            fail_msg("a pass turns\n%sinto\n%s", print_kernel(c, previous), print_kernel(c, stage));
      previous = stage;
    }
    assert_true(kernel_equal(test_kernel(c, print_kernel(c, previous)), previous));
    PUSH(c, compiled, previous);
  }
  const Native *native = native_load(c, target_parse(c, target), compiled);
  FOR_RANGE (i, originals.count)
    FOR_RANGE (k, COUNT_OF(all_sizes))
      assert_arrays_close(native_run(c, native, compiled.items[i], all_sizes[k], 1),
                          run_kernel(c, originals.items[i], all_sizes[k], 1), 0);
}

#define SCALAR(name) name " = allocate(int32[()], 'local'); " name "[()] = 0\n"

// Each of these must end up with vectors.
static const char *const vector_programs[] = {
    " for j in vectorize(m): y[0, j] = x[0, j] * 3",
    " for j in vectorize(min(m, 21)): y[0, j] = x[0, index(x[0, j]) % m]",
    " for j in vectorize(index(x[0, 0]) % m): y[0, m - 1 - j] = int32(uint8(x[0, j]) >> 1)",
    " for j in vectorize(3): h[j * 2] = int32(float16(x[0, 0]) * float16(j))",
    " for j in vectorize(48):\n  if likely(j < m): y[0, j] = popcount(x[0, j])",
    " for j in vectorize(m):\n  " SCALAR("t") "  if j < 21: t[()] = x[0, j]\n  y[0, j] = t[()]",
    " for j in vectorize(m): y[0, j] = x[0, checked(j < 99, j, 0)]",
    " for j in vectorize(m):\n  if x[0, j] < 0: y[0, j] = 1\n"
    "  elif x[0, j] < 50: y[0, j] = x[n - 1, j]\n  else: y[0, j] = 2",
    " for j in vectorize(m):\n  " SCALAR(
        "t") "  for i in range(n):\n"
             "   if t[()] < x[i, j]: t[()] = x[i, j]\n  y[0, j] = t[()]",
};

static const char *const thread_programs[] = {
    // Each element takes a place of its own, whichever that is.
    " " SCALAR(
        "t") " for i in parallel(m):\n  old = atomic_add(t[()], 1)\n  y[0, index(old)] = old\n"
             " h[0] = t[()]",
    " t = allocate(float32[2], 'local'); t[0] = 0; u = allocate(bfloat16[()]); u[()] = 0\n"
    " v = allocate(uint8[1]); v[0] = 0; w = allocate(float64[1]); w[0] = 0\n"
    " for i in parallel(m):\n  atomic_add(t[0], 0.5); atomic_add(u[()], 1)\n"
    "  atomic_add(v[0], 99); atomic_add(w[0], float64(x[0, i]))\n"
    " h[0] = int32(t[0]); h[1] = int32(u[()]); h[2] = int32(v[0]); h[3] = int32(w[0])",
    " for b in bind('blockIdx.x', n):\n  t = allocate(int32[m], 'shared')\n"
    "  for i in bind('threadIdx.x', m): t[i] = x[b, i]\n"
    "  for i in bind('threadIdx.x', m): y[b, i] = t[m - 1 - i]",
    " " SCALAR("t") " while t[()] < 3:\n  for i in parallel(n):\n"
                    "   big = allocate(int32[9000], 'local')\n   for j in parallel(m): big[j * "
                    "200] = t[()]\n"
                    "   for j in range(m): y[i, j] += big[j * 200]\n  t[()] += 1",
};

TEST(vectorized_loops_of_any_extent_get_vectors) {
  KernelList kernels = {0};
  FOR_RANGE (i, COUNT_OF(vector_programs)) {
    PUSH(c, kernels, program(c, i, vector_programs[i]));
    assert_contains(print_kernel(c, lowered(c, LAST(kernels), "x86-64-v3", 2)), "ramp(");
  }
  check_programs(c, kernels, "native");
  check_programs(c, kernels, "c");
}

TEST(threads_share_what_they_should) {
  KernelList kernels = {0};
  FOR_RANGE (i, COUNT_OF(thread_programs)) {
    PUSH(c, kernels, program(c, i, thread_programs[i]));
    assert_contains(print_kernel(c, lowered(c, LAST(kernels), "x86-64-v3", 2)), "parallel(");
  }
  check_programs(c, kernels, "native");
  check_programs(c, kernels, "c");
}

TEST(a_failed_check_ends_a_while) {
  const Kernel *kernel =
      program(c, 0,
              " " SCALAR("t") " while likely(t[()] != -1):\n  check(t[()] < 5, t[()], 2)\n"
                              "  t[()] = min(t[()] + 1, 9)");
  const Kernel *last = lowered(c, kernel, "native", 2);
  const Native *native = native_load(c, target_parse(c, "native"), LIST_OF(c, KernelList, last));
  assert_contains(native->source, "__builtin_expect(");
  assert_fails(c, "check 2 refuses the value 5", run_kernel(c, kernel, "", 1));
  assert_fails(c, "check 2 refuses the value 5", native_run(c, native, last, "", 1));
}

// What a random statement may use. It is passed by value, so names end with their suites.
typedef struct Writer {
  Context *c;
  Random *random;
  Text *text;
  int *names;
  int depth;
  StringList values;         // of int32
  StringList scalars, types; // what can be assigned
  StringList loops, extents;
  bool may_break, is_unordered;
} Writer;

static int pick(const Writer *w, int count) { return (int)random_between(w->random, 0, count - 1); }
static const char *any_of(const Writer *w, StringList list) {
  return list.items[pick(w, list.count)];
}

static const char *random_value(const Writer *w, int depth);

static const char *random_index(const Writer *w, const char *extent, int depth) {
  for (int i = w->loops.count; i-- > 0;)
    if (string_equal(w->extents.items[i], extent) && pick(w, 8)) return w->loops.items[i];
  if (depth > 0 && !pick(w, 3))
    return format(w->c, "index(%s) %% %s", random_value(w, depth - 1), extent);
  if (!w->loops.count || pick(w, 2)) return "0";
  const char *form = pick(w, 3) ? "($A + 1) % $B" : "checked($A < 99, $A, 0) % $B";
  return string_expand(w->c, form, "AB", LIST_OF(w->c, StringList, any_of(w, w->loops), extent));
}

static const char *random_element(const Writer *w, const char *buffer, int depth) {
  const char *row = random_index(w, "n", depth);
  return format(w->c, "%s[%s, %s]", buffer, row, random_index(w, "m", depth));
}

static const char *random_condition(const Writer *w) {
  if (w->loops.count && !pick(w, 3)) {
    const char *loop = any_of(w, w->loops);
    return format(w->c, pick(w, 2) ? "likely(%s < 2)" : "%s %% 2 == 1", loop);
  }
  const char *left = random_value(w, 1);
  return format(w->c, "%s < %s", left, random_value(w, 0));
}

static const char *random_value(const Writer *w, int depth) {
  static const char *const forms[] = {"($A + $B)",
                                      "($A * $B - $A)",
                                      "($A // $B)",
                                      "max($A, $B)",
                                      "($A ^ $B)",
                                      "($A if $A < $B else $C)",
                                      "int32(float64($A) * 0.5)",
                                      "int32(uint8($A) >> 1)",
                                      "int32($A < $B)"};
  if (depth > 0 && pick(w, 4)) {
    StringList parts = {0};
    FOR_RANGE (i, 3) PUSH(w->c, parts, random_value(w, depth - 1));
    return string_expand(w->c, random_item(w->random, forms), "ABC", parts);
  }
  return pick(w, 2) ? any_of(w, w->values) : random_element(w, pick(w, 5) ? "x" : "y", depth);
}

static void write_suite(Writer w);

#define LINE(w, pattern, ...)                                                                      \
  text_format((w)->c, (w)->text, "%*s" pattern "\n", (w)->depth, "", __VA_ARGS__)

static void write_loop(Writer w, const char *name) {
  static const char *const kinds[] = {"range",     "range",     "parallel",
                                      "vectorize", "vectorize", "unroll"};
  static const char *const extents[] = {"n", "m", "m", "m", "1", "5", "index(x[0, 0]) % 7 - 1"};
  int kind = pick(&w, COUNT_OF(kinds));
  const char *extent = kind == 5 ? "2" : random_item(w.random, extents);
  LINE(&w, "for %s in %s(%s):", name, kinds[kind], extent);
  PUSH(w.c, w.loops, name);
  PUSH(w.c, w.extents, extent);
  PUSH(w.c, w.values, format(w.c, "int32(%s)", name));
  w.may_break = kind < 2 || kind == 5;
  w.is_unordered |= !w.may_break;
  if (!w.may_break && pick(&w, 4)) w.scalars = w.types = (StringList){0};
  write_suite(w);
}

static void write_while(Writer w, const char *name) {
  LINE(&w, "%s = allocate(int32[()], 'local'); %s[()] = 0", name, name);
  PUSH(w.c, w.values, format(w.c, "%s[()]", name));
  LINE(&w, "while %s[()] < 3 and %s:", name, random_condition(&w));
  LINE(&w, " %s[()] += 1", name);
  w.may_break = true;
  write_suite(w);
}

// A scalar, or a small array of which two elements are used.
static void write_variable(Writer *w, const char *name, const char *value) {
  static const char *const types[] = {"int32", "int32",   "int8",   "bool",
                                      "index", "float32", "float16"};
  const char *type = random_item(w->random, types);
  bool is_array = !pick(w, 3);
  LINE(w, "%s = allocate(%s[%s], 'local')", name, type, is_array ? "2" : "()");
  FOR_RANGE (i, 1 + is_array) {
    PUSH(w->c, w->scalars, format(w->c, "%s[%s]", name, !is_array ? "()" : i ? "1" : "0"));
    PUSH(w->c, w->types, type);
    PUSH(w->c, w->values, format(w->c, "int32(%s)", LAST(w->scalars)));
    LINE(w, "%s = %s(%s)", LAST(w->scalars), type, value);
  }
}

static void write_statement(Writer *w) {
  Context *c = w->c;
  const char *name = format(c, "v%d", (*w->names)++), *value = random_value(w, 2);
  int choice = w->depth == 1 && pick(w, 2) ? 8 : pick(w, w->depth > 3 ? 8 : 13);
  if (choice == 0) {
    LINE(w, "%s = %s", name, value);
    PUSH(c, w->values, name);
  } else if (choice == 1) {
    write_variable(w, name, value);
  } else if (choice <= 3 && w->scalars.count) {
    int at = pick(w, w->scalars.count);
    LINE(w, "%s = %s(%s)", w->scalars.items[at], w->types.items[at], value);
  } else if (choice == 4 && w->may_break) {
    LINE(w, "if %s: break", random_condition(w));
  } else if (choice == 5 && pick(w, 2)) {
    LINE(w, "%s = atomic_add(h[%s], %s)", name, random_index(w, "8", 1), value);
    if (!w->is_unordered) PUSH(c, w->values, name);
  } else if (choice < 8) {
    LINE(w, "%s += %s", random_element(w, "y", 1), value);
  } else if (choice < 10) {
    write_loop(*w, name);
  } else if (choice == 10) {
    write_while(*w, name);
  } else {
    LINE(w, "if %s:", random_condition(w));
    write_suite(*w);
    if (choice == 11) return;
    LINE(w, "%s:", "else");
    write_suite(*w);
  }
}

static void write_suite(Writer w) {
  w.depth++;
  for (int count = 1 + pick(&w, 3); count > 0; count--) write_statement(&w);
}

static StmtList keep_order_if_racy(Context *c, const Facts *facts, const Stmt *s, void *unused) {
  (void)unused;
  if (s->kind != STMT_LOOP || s->loop.kind == LOOP_SERIAL || s->loop.kind == LOOP_UNROLLED)
    return stmt_list(c, s);
  Loop loop = s->loop;
  if (race_find(c, facts, &loop).first.element) loop.kind = LOOP_SERIAL;
  return stmt_list(c, stmt_loop(c, loop));
}

TEST(random_programs_keep_their_meaning) {
  const char *seed = system_variable("TENON_TEST_SEED");
  Random random = {seed ? strtoull(seed, NULL, 10) : 1};
  KernelList kernels = {0};
  FOR_RANGE (i, 60) {
    Text text = {0};
    write_suite(
        (Writer){c, &random, &text, &(int){0}, .values = LIST_OF(c, StringList, "int32(3)")});
    const Kernel *kernel = program(c, i, text_string(&text));
    const Facts *facts = symbols_facts(c, kernel->sizes);
    StmtList body = stmts_transform(c, facts, kernel->body, keep_order_if_racy, NULL);
    PUSH(c, kernels, kernel_with_body(c, kernel, body));
  }
  check_programs(c, kernels, "native");
}

int main(void) {
  return RUN_TESTS(cmocka_unit_test(vectorized_loops_of_any_extent_get_vectors),
                   cmocka_unit_test(threads_share_what_they_should),
                   cmocka_unit_test(a_failed_check_ends_a_while),
                   cmocka_unit_test(random_programs_keep_their_meaning));
}
