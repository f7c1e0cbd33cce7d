// Races between the iterations of a loop: what people write, and random loops against brute force.
#include "ir/races.h"
#include "ir/spell.h"
#include "support/test.h"

// `body` follows the header of the loop over i.
static const Kernel *loop_kernel(Context *c, const char *extent, const char *body) {
  return test_kernel(c, format(c,
                               "@kernel\ndef f(x: int32[n, m, w], y: output(int32[n]), "
                               "z: output(int32[n, m])):\n for i in range(%s):\n  %s\n",
                               extent, body));
}

static Race first_race(Context *c, const Kernel *kernel) {
  return race_find(c, symbols_facts(c, kernel->sizes), &kernel->body.items[0]->loop);
}

TEST(iterations_that_stay_apart_are_accepted) {
  static const char *const loops[][2] = {
      {"n", "y[i] = y[i] + 1"},
      {"n", "for j in range(4): y[i*4 + j] += 1"},
      {"n", "for j in range(m): y[i*m + j] += 1"},
      {"n", "for j in range(m): y[j*n + i] += 1"},
      {"n", "for j in range(m):\n   for k in range(w): y[(j*n + i)*w + k] += 1"},
      {"n", "for j in range(m): y[2*i*m + j] = y[(2*i + 1)*m + j]"},
      {"n", "y[2*i] = 0; y[2*i + 1] = 1"},
      {"n", "for j in range(2): y[4*i + j] = y[4*i + j + 2]"},
      {"n", "y[n - 1 - i] = 0"},
      {"n // 2", "t = y[i]; y[i] = y[n - 1 - i]; y[n - 1 - i] = t"},
      {"n", "y[i + n] = y[i]"},
      {"n", "y[i*(m + 1)] = 0"},
      {"n*w", "z[i // w, i % w] = 0"},
      {"n", "z[i % 7, i // 7] += 1"},
      {"n", "z[i >> 3, i & 7] += 1"},
      {"n*w", "y[i % w * n + i // w] = 0"},
      {"n", "y[(i + 1) % n] = 0"},
      {"n", "y[select(i < 1, i - 1 + n, i - 1)] = 0"},
      {"n", "for t in range(64):\n   at = i*64 + t\n   if at < m: y[at] = 0"},
      {"w", "for k in range(m): y[k*w + i] = 0"},
      {"n", "for k in range(max(min(i*w + w, m) - i*w, 0)): y[i*w + k] = 0"},
      {"n", "for j in range(i): z[i, j] = 0; z[j, i] = 0"},
      {"n", "for j in range(i): z[i, j] = z[j, i]"},
      {"n", "if i == 0: y[0] = 1"},
      {"n", "if i % 2 == 0: y[i] = y[i + 1]"},
      {"n", "if i % 2 == 0: y[i // 2] = 0"},
      {"n", "y[checked(i + 1 < m, i + 1, 0)] = 0"},
      {"n", "y[index(x[0, 0, 0]) + i] = 0"},
      {"n", "z[i, index(x[i, 0, 0])] += 1"},
      {"n", "t = allocate(int32[4]); t[0] = 1; y[i] = t[0]"},
      {"n", "atomic_add(y[index(x[i, 0, 0])], 1)"},
      {"n", "old = atomic_add(y[0], 1); z[i, 0] = old"},
      {"n", "while z[i, 0] < 9: z[i, 0] += 1"},
      {"99", "y[index(int32(i) * 256 + int32(uint8(x[i, 0, 0])))] += 1"},
      {"n", "y[index(min(max(x[i, 0, 0], 0), 3)) + 4*i] += 1"},
      {"n", "v = x[i, 0, 0]\n  if 0 <= v and v < 9: y[i*9 + index(v)] += 1"},
      {"n", "a = i // w * 2 * w + i % w; y[a] = y[a + w]; y[a + w] = 0"},
      {"n", "y[i ^ 5] = 0"},
      {"n", "if i < (i ^ m): t = y[i]; y[i] = y[i ^ m]; y[i ^ m] = t"},
      {"1", "y[0] += 1"},
  };
  FOR_RANGE (i, COUNT_OF(loops)) {
    Race race = first_race(c, loop_kernel(c, loops[i][0], loops[i][1]));
    if (race.first.element) fail_msg("%s: %s", loops[i][1], race_describe(c, race));
  }
}

static Race prevent(Context *c, const Kernel *kernel, Safeguards *needed) {
  ExprList sizes = {0};
  FOR_EACH (size, kernel->sizes) PUSH(c, sizes, size.variable);
  const Loop *loop = &kernel->body.items[0]->loop;
  return race_prevent(c, symbols_facts(c, kernel->sizes), loop, sizes, needed);
}

TEST(some_loops_are_free_of_races_only_with_safeguards) {
  static const char *const loops[][2] = {
      {"old = atomic_add(y[0], 2); z[index(old), 0] = z[index(old) + 1, 0]", "y"},
      {"k = index(x[i, 0, 0]); old = atomic_add(y[k], 1); z[k, index(old)] = 1", "y"},
      {"at = atomic_add(y[0], 1); k = index(at)\n"
       "  if -n <= k: z[select(k < 0, k + n, k), 0] = 1",
       "y"},
      {"y[index(int32(i) * 256 + int32(uint8(x[i, 0, 0])))] += 1", "n < 8388607"},
      {"v = x[i, 0, 0]; at = int32(i*9) + v\n  if 0 <= v and v < 9: y[index(at)] += 1",
       "n < 2386092"},
      {"v = int64(x[i, 0, 0])\n  if 0 <= v and index(v) < m: y[index(int64(i*m) + v)] += 1",
       "m * n"},
      {"old = atomic_add(y[0], 1)\n  if int32(i) * 40503 < old: z[index(int32(i)), 0] = old",
       "n < 2147483647"},
  };
  FOR_RANGE (i, COUNT_OF(loops)) {
    assert_non_null(first_race(c, loop_kernel(c, "n", loops[i][0])).first.element);
    Safeguards needed;
    if (prevent(c, loop_kernel(c, "n", loops[i][0]), &needed).first.element)
      fail_msg("%s is refused", loops[i][0]);
    StringList words = {0};
    FOR_EACH (premise, needed.premises) PUSH(c, words, spell_expr(c, premise));
    FOR_EACH (counter, needed.counters) PUSH(c, words, counter->name);
    assert_contains(join(c, words, "; "), loops[i][1]);
    assert_true(!needed.premises.count || !needed.counters.count);
  }
}

TEST(the_search_has_a_limit) {
  StringList lines = LIST_OF(c, StringList, "a0 = i");
  FOR_RANGE (k, 60) PUSH(c, lines, format(c, "a%d = a%d ^ (a%d >> 3)", k + 1, k, k));
  const char *hashed = format(c, "%s; z[i, a60] = 1; y[a60] = 1", join(c, lines, "; "));
  assert_contains(race_describe(c, first_race(c, loop_kernel(c, "n", hashed))), "both write `y[");

  lines = (StringList){0};
  FOR_RANGE (k, 2000) PUSH(c, lines, format(c, "z[i, %d] = 1", k));
  Race race = first_race(c, loop_kernel(c, "n", join(c, lines, "; ")));
  assert_contains(race_describe(c, race), "too many accesses");
}

TEST(a_race_names_its_accesses) {
  static const char *const loops[][2] = {
      {"y[0] += 1", "two iterations may both write `y[0]`"},
      {"y[index(x[i, 0, 0])] += 1", "both write `y[index(x[i, 0, 0])]`"},
      {"y[index(x[i, 0, 0]) + i] = 1", "both write"},
      {"y[i] = y[i + 1]", "one iteration may write `y[i]` while another reads `y[i + 1]`"},
      {"y[i] = 0; y[i + 1] = 1", "while another writes `y[i + 1]`"},
      {"atomic_add(y[0], 1); z[i, 0] = y[0]", "write `y[0]` while another reads `y[0]`"},
      {"old = atomic_add(y[i], 1); z[index(old), 0] = 1", "both write `z[index(old), 0]`"},
      {"old = atomic_add(y[0], 1); z[index(old), 0] = 1; atomic_add(y[0], -1)", "both write `z"},
      {"old = atomic_add(y[0], 1); z[index(old), 0] = z[index(old) + 1, 0]", "another reads"},
      {"y[index(uint8(i))] = 0", "both write"},
      {"y[index(int32(i) * 0x40000000)] = 0", "both write"},
      {"y[index(int32(i) * 65536 * 65536)] = 0", "both write"},
      {"y[index(int64(i) << 62) & 1] = 0", "both write"},
      {"if int32(i) * 40503 * 40503 < 0: y[0] += 1", "both write"},
      {"v = x[i, 0, 0]\n  if v + 1 < v: y[0] += 1", "both write"},
      {"y[i] = y[i ^ 1]", "another reads"},
      {"y[i // 2] = 0", "both write"},
      {"y[i * m] = 0", "both write"},
      {"for j in range(5): y[i*4 + j] = 0", "both write"},
      {"for j in range(w): y[i*m + j] = 0", "both write"},
      {"y[i] = y[n - 1 - i]", "another reads"},
      {"z[i, 0] = 1; y[index(z[i, 0]) + i] = 0", "both write `y["},
      {"t = allocate(int32[4], at=y); t[i] = y[0]", "`t[i]`"},
      {"y[ramp(i*4, 1, 8)] = 0", "both write"},
  };
  FOR_RANGE (i, COUNT_OF(loops)) {
    Race race = prevent(c, loop_kernel(c, "n", loops[i][0]), &(Safeguards){0});
    if (!race.first.element) fail_msg("no race is found in %s", loops[i][0]);
    assert_contains(race_describe(c, race), loops[i][1]);
  }
}

static const char *random_index(Context *c, Random *random, int depth) {
  static const char *const leaves[] = {"i", "i", "i", "j", "j", "n", "m", "1", "2", "3"};
  static const char *const forms[] = {"($A + $B)",
                                      "($A - $B)",
                                      "($A * 2 + $B)",
                                      "($A * 3 + $B)",
                                      "($A * m + $B)",
                                      "($A // 2)",
                                      "($A % 3)",
                                      "($A // m)",
                                      "($A % m)",
                                      "($A * n - $B)",
                                      "min($A, $B)",
                                      "max($A, $B)",
                                      "($A & 1)",
                                      "($A ^ $B)",
                                      "($A >> 1)",
                                      "($A & $B)",
                                      "($A | $B)",
                                      "(1 << $A % 3)",
                                      "($A % ($B * $B + 1))",
                                      "index(int32($A) * 2 - int32($B))",
                                      "select($A < 2, $A, $B)"};
  if (!depth || !random_between(random, 0, 3)) return random_item(random, leaves);
  StringList parts = {0};
  FOR_RANGE (i, 2) PUSH(c, parts, random_index(c, random, depth - 1));
  return string_expand(c, random_item(random, forms), "AB", parts);
}

typedef struct Occasion {
  int64_t iteration, row, column;
  bool writes;
} Occasion;

// Runs `for j in range(m): if condition: z[...] = z[...]` at these sizes.
static bool races_at(Context *c, const Loop *outer, int64_t n, int64_t m) {
  const Loop *inner = &outer->body.items[0]->loop;
  const Stmt *branch = inner->body.items[0], *store = branch->branch.then.items[0];
  ExprList variables =
      LIST_OF(c, ExprList, outer->variable, inner->variable, outer->extent, inner->extent);
  ExprList parts = LIST_OF(c, ExprList, branch->branch.condition);
  APPEND(c, parts, store->store.target->indices);
  APPEND(c, parts, store->store.value->indices);
  LIST(Occasion) earlier = {0};
  FOR_RANGE (step, n * m) {
    ExprList numbers = {0};
    FOR_EACH (number, LIST_OF(c, IntegerList, step / m, step % m, n, m))
      PUSH(c, numbers, expr_index(c, number));
    const Expr **at = exprs_substitute(c, parts, variables, numbers).items;
    for (int k = 1; k <= 3 && expr_is(at[0], true); k += 2) {
      Occasion now = {step / m, at[k]->constant.integer, at[k + 1]->constant.integer, k == 1};
      FOR_EACH (then, earlier)
        if (then.iteration != now.iteration && then.row == now.row && then.column == now.column &&
            (then.writes || now.writes))
          return true;
      PUSH(c, earlier, now);
    }
  }
  return false;
}

TEST(random_loops_agree_with_brute_force) {
  static const char *const conditions[] = {"True", "True", "$E < $F", "$E == $F", "$E != $F"};
  Random random = {7};
  int safe = 0, accepted = 0;
  FOR_RANGE (trial, 250) {
    StringList indices = {0};
    FOR_RANGE (i, 6) PUSH(c, indices, random_index(c, &random, 2 - i % 2));
    const char *condition = random_item(&random, conditions);
    const char *body = format(c, "for j in range(m):\n   if %s: z[$A, $B] = z[%s]", condition,
                              trial % 3 ? "$A, $B" : "$C, $D");
    const Kernel *kernel = loop_kernel(c, "n", string_expand(c, body, "ABCDEF", indices));
    bool found = prevent(c, kernel, &(Safeguards){0}).first.element, races = false;
    FOR_RANGE (sizes, 7 * 5)
      races = races || races_at(c, &kernel->body.items[0]->loop, sizes / 5 + 2, sizes % 5 + 1);
    if (races && !found) fail_msg("a race is missed in\n%s", print_kernel(c, kernel));
    safe += !races;
    accepted += !found;
  }
  assert_in_range(safe, 50, 200);
  assert_in_range(accepted, safe * 3 / 4, safe); // some are safe only at such small sizes
}

int main(void) {
  return RUN_TESTS(cmocka_unit_test(iterations_that_stay_apart_are_accepted),
                   cmocka_unit_test(some_loops_are_free_of_races_only_with_safeguards),
                   cmocka_unit_test(the_search_has_a_limit),
                   cmocka_unit_test(a_race_names_its_accesses),
                   cmocka_unit_test(random_loops_agree_with_brute_force));
}
