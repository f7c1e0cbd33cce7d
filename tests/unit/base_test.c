// The containers, the names and the failures that everything else stands on.
#include "base/integer.h"
#include "support/test.h"

static const char *spell(Context *c, IntegerList list) {
  StringList parts = {0};
  FOR_EACH (item, list) PUSH(c, parts, format(c, "%d", (int)item));
  return join(c, parts, " ");
}

TEST(copies_of_a_list_do_not_disturb_each_other) {
  IntegerList first = {0};
  PUSH(c, first, 1);
  PUSH(c, first, 2);
  IntegerList second = first, head = SLICE(first, 0, 1), own = LIST_COPY(c, first);
  PUSH(c, second, 3);
  PUSH(c, first, 4);
  PUSH(c, head, 5);
  own.items[0] = 6;
  assert_string_equal(spell(c, first), "1 2 4");
  assert_string_equal(spell(c, second), "1 2 3");
  assert_string_equal(spell(c, head), "1 5");
  assert_string_equal(spell(c, own), "6 2");
}

TEST(a_tree_of_lists_keeps_every_version) {
  enum { VERSIONS = 500 };
  Random random = {1};
  IntegerList lists[VERSIONS] = {{0}};
  const char *spelled[VERSIONS] = {""};
  for (int i = 1; i < VERSIONS; i++) {
    lists[i] = lists[random_between(&random, integer_max(i - 3, 0), i - 1)];
    PUSH(c, lists[i], i);
    spelled[i] = spell(c, lists[i]);
  }
  FOR_RANGE (i, VERSIONS) assert_string_equal(spell(c, lists[i]), spelled[i]);
}

TEST(lists_append_search_and_pop) {
  IntegerList list = LIST_OF(c, IntegerList, 7, 8);
  APPEND(c, list, list);
  PUSH_UNIQUE(c, list, 8);
  PUSH_UNIQUE(c, list, 9);
  assert_string_equal(spell(c, list), "7 8 7 8 9");
  assert_int_equal(INDEX_OF(list, 8), 1);
  assert_false(CONTAINS(list, 1));
  assert_true(LISTS_EQUAL(SLICE(list, 0, 2), SLICE(list, 2, 4)));
  assert_false(LISTS_EQUAL(SLICE(list, 0, 2), SLICE(list, 0, 3)));
  int64_t popped = POP(list);
  PUSH(c, list, popped + 1);
  assert_string_equal(spell(c, list), "7 8 7 8 10");
}

TEST(a_map_grows_and_overwrites) {
  enum { KEYS = 3000 };
  static const char keys[KEYS + 1];
  Map map = {0};
  assert_null(map_get(&map, keys));
  FOR_RANGE (i, KEYS) map_put_integer(c, &map, keys + i, i);
  FOR_RANGE (i, KEYS / 2) map_put_integer(c, &map, keys + i, -i);
  FOR_RANGE (i, KEYS) assert_int_equal(map_get_integer(&map, keys + i), i < KEYS / 2 ? -i : i);
  assert_int_equal(map_get_integer(&map, keys + KEYS), 0);
  map_put(c, &map, keys + KEYS, keys);
  assert_ptr_equal(map_get(&map, keys + KEYS), keys);
}

static bool same_string(const void *a, const void *b) { return string_equal(a, b); }

TEST(a_set_tells_apart_items_of_one_hash) {
  Set set = {0};
  FOR_RANGE (i, 40) set_add(c, &set, 0, format(c, "%d", i));
  assert_string_equal(set_find(&set, 0, same_string, "37"), "37");
  assert_null(set_find(&set, 0, same_string, "40"));
}

TEST(equal_names_are_one_pointer) {
  assert_ptr_equal(name_of(c, "conv.h"), name_of_bytes(c, "conv.h.o", 6));
  assert_ptr_equal(name_of(c, "t_2"), name_format(c, "t_%d", 2));
  assert_ptr_not_equal(name_of(c, "t"), name_of(c, "t_2"));
}

TEST(a_namer_never_repeats_itself) {
  Namer namer = {0};
  namer_reserve(c, &namer, name_of(c, "x_3"));
  StringList names = {0};
  FOR_EACH (wish, string_split(c, "x x x x_2 x_3 y x", " "))
    PUSH(c, names, namer_fresh(c, &namer, wish));
  assert_string_equal(join(c, names, " "), "x x_2 x_4 x_2_2 x_3_2 y x_5");
  assert_true(namer_has(&namer, name_of(c, "x_4")));
  assert_false(namer_has(&namer, name_of(c, "x_6")));
}

static void division_rounds_down_for_any_signs(void **state) {
  (void)state;
  for (int64_t a = -9; a <= 9; a++)
    for (int64_t b = -4; b <= 4; b++) {
      if (!b) continue;
      int64_t rest = integer_floor_mod(a, b);
      assert_int_equal(integer_floor_div(a, b) * b + rest, a);
      assert_true(b > 0 ? 0 <= rest && rest < b : b < rest && rest <= 0);
      assert_int_equal(integer_ceil_div(a, b), -integer_floor_div(-a, b));
    }
}

static void give_up(Context *c, void *what) { fail(c, ERROR_UNSUPPORTED, "no %s", (char *)what); }

static void give_up_twice(Context *c, void *what) {
  assert_false(attempt(c, give_up, what));
  fail(c, ERROR_INVALID, "%s, again", c->error);
}

TEST(a_failure_reaches_the_innermost_attempt) {
  assert_false(attempt(c, give_up_twice, "way"));
  assert_int_equal(c->error_kind, ERROR_INVALID);
  assert_string_equal(c->error, "no way, again");
}

int main(void) {
  return RUN_TESTS(
      cmocka_unit_test(copies_of_a_list_do_not_disturb_each_other),
      cmocka_unit_test(a_tree_of_lists_keeps_every_version),
      cmocka_unit_test(lists_append_search_and_pop), cmocka_unit_test(a_map_grows_and_overwrites),
      cmocka_unit_test(a_set_tells_apart_items_of_one_hash),
      cmocka_unit_test(equal_names_are_one_pointer), cmocka_unit_test(a_namer_never_repeats_itself),
      cmocka_unit_test(division_rounds_down_for_any_signs),
      cmocka_unit_test(a_failure_reaches_the_innermost_attempt));
}
