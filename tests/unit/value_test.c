// The runtime's errors, values, arrays, functions and registry.
#include <pthread.h>

#include "support/status.h"

static void count_up(void *counter) { ++*(int *)counter; }

static int echo(void *self, const TenonValue *arguments, int32_t count, TenonValue *result) {
  (void)self;
  if (count != 1) return tenon_set_error(TENON_ERROR_UNSUPPORTED, "echo got %d values", count);
  return tenon_value_copy(arguments, result);
}

static TenonFunction *make(TenonPacked *call, int *finalised) {
  TenonFunction *function;
  assert_ok(tenon_function_create(call, finalised, finalised ? count_up : NULL, &function));
  return function;
}

static void *fail_elsewhere(void *was_clear) {
  *(bool *)was_clear = !*tenon_last_error() && tenon_last_error_kind() == TENON_OK;
  tenon_set_error(TENON_ERROR_INVALID, "there");
  return NULL;
}

static void errors_are_whole_and_belong_to_a_thread(void **state) {
  (void)state;
  tenon_set_error(TENON_ERROR_INVALID, "%9000s", "end");
  assert_error(tenon_set_error(TENON_ERROR_INTERNAL, "%s!", tenon_last_error()), INTERNAL, "end!");
  pthread_t thread;
  bool was_clear = false;
  pthread_create(&thread, NULL, fail_elsewhere, &was_clear);
  pthread_join(thread, NULL);
  assert_true(was_clear);
  assert_int_equal(strlen(tenon_last_error()), 9001);
  assert_error(tenon_set_error(TENON_OK, "no success"), INVALID, "no success");
}

static void copies_own_their_strings_and_bytes(void **state) {
  (void)state;
  char text[] = "a\0b";
  TenonValue string = VALUE(STRING, string, text), bytes, again;
  assert_ok(tenon_value_copy(&string, &string));
  assert_ok(tenon_value_copy(&VALUE(BYTES, bytes, &(TenonBytes){text, 3}), &bytes));
  assert_ok(tenon_value_copy(&bytes, &again));
  tenon_value_release(&bytes);
  text[0] = 'z';
  assert_int_equal(bytes.code, TENON_TYPE_NONE);
  assert_string_equal(tenon_value_string(&string), "a");
  assert_int_equal(tenon_value_bytes(&again)->size, 3);
  assert_memory_equal(tenon_value_bytes(&again)->data, "a\0b", 4);
  assert_true(!tenon_value_string(&again) && !tenon_value_bytes(&string) &&
              !tenon_value_tensor(&string) && !tenon_value_tensor(NULL));
  assert_string_equal(tenon_type_name(string.code), "string");
  tenon_value_release(&string);
  tenon_value_release(&again);
}

static void broken_values_are_refused(void **state) {
  (void)state;
  TenonValue copy;
  assert_string_equal(tenon_type_name(-1), "unknown");
  assert_error(tenon_value_copy(&(TenonValue){.code = 20}, &copy), INVALID, "type code 20");
  assert_error(tenon_value_copy(&VALUE(ARRAY, array, NULL), &copy), INVALID, "array holds a NULL");
  assert_error(tenon_value_copy(&VALUE(BYTES, bytes, &(TenonBytes){NULL, 2}), &copy), INVALID,
               "NULL data");
  assert_error(tenon_value_copy(&VALUE(BYTES, bytes, &(TenonBytes){"", SIZE_MAX}), &copy),
               UNSUPPORTED, "out of memory");
  assert_error(tenon_value_copy(&copy, NULL), INVALID, "tenon_value_copy: `copy` is NULL");
}

static void arrays_keep_their_items(void **state) {
  (void)state;
  int finalised = 0;
  TenonValue items[] = {
      VALUE(FUNCTION, function, make(echo, &finalised)), VALUE(FLOAT, real, 2.5), {.code = 99}};
  TenonArray *array;
  assert_error(tenon_array_create(items, 3, &array), INVALID, "type code 99");
  assert_error(tenon_array_create(items, -1, &array), INVALID, "-1 items");
  assert_error(tenon_array_create(items, INT64_MAX, &array), UNSUPPORTED, "out of memory");
  assert_error(tenon_array_create(NULL, 1, &array), INVALID, "`items` is NULL");
  assert_ok(tenon_array_create(items, 2, &array));
  tenon_value_release(items);
  assert_int_equal(tenon_array_count(array), 2);
  assert_true(!finalised && tenon_array_items(array)[1].as.real == 2.5);

  for (TenonArray *outer; !tenon_array_create(&VALUE(ARRAY, array, array), 1, &outer);
       array = outer)
    tenon_release(array);
  assert_string_equal(tenon_last_error(), "arrays can be nested at most 256 deep");
  tenon_release(array);
  assert_int_equal(finalised, 1);
}

static void a_result_may_replace_an_argument_or_be_dropped(void **state) {
  (void)state;
  int finalised = 0;
  TenonFunction *function = make(echo, &finalised);
  TenonValue value = VALUE(INT, integer, 7);
  assert_ok(tenon_function_call(function, &value, 1, &value));
  assert_int_equal(value.as.integer, 7);
  assert_ok(tenon_function_call(function, &VALUE(FUNCTION, function, function), 1, NULL));
  tenon_release(function);
  assert_int_equal(finalised, 1);
}

// Leaves its argument as its result, and fails without recording an error.
static int fail_silently(void *self, const TenonValue *arguments, int32_t count,
                         TenonValue *result) {
  return echo(self, arguments, count, result) - 5;
}

static void failed_calls_say_why(void **state) {
  (void)state;
  TenonFunction *loud = make(echo, NULL), *silent = make(fail_silently, NULL);
  TenonValue result = VALUE(INT, integer, 1);
  assert_error(tenon_function_call(loud, NULL, 0, &result), UNSUPPORTED, "echo got 0 values");
  assert_int_equal(result.code, TENON_TYPE_NONE);
  assert_error(tenon_function_call(silent, &result, 1, NULL), INVALID, "returned -5 without");
  assert_error(tenon_function_call(silent, &VALUE(STRING, string, "left here"), 1, &result),
               INVALID, "left here");
  assert_int_equal(result.code, TENON_TYPE_NONE);
  assert_error(tenon_function_call(NULL, NULL, 0, NULL), INVALID, "`function` is NULL");
  assert_error(tenon_function_call(loud, NULL, 1, NULL), INVALID, "`arguments` is NULL");
  assert_error(tenon_function_call(loud, &result, -1, NULL), INVALID, "-1 arguments");
  tenon_release(loud);
  tenon_release(silent);
  assert_error(tenon_function_create(NULL, NULL, NULL, &loud), INVALID, "`call` is NULL");
  assert_null(loud);
}

static void assert_registered(const char *expected) {
  TenonArray *names;
  char joined[64] = "", *end = joined;
  assert_ok(tenon_registry_list(&names));
  for (int64_t i = 0; i < tenon_array_count(names); i++)
    end = stpcpy(end, tenon_value_string(&tenon_array_items(names)[i]));
  tenon_release(names);
  assert_string_equal(joined, expected);
}

static void the_registry_adds_replaces_and_removes(void **state) {
  (void)state;
  int finalised = 0;
  TenonFunction *first = make(echo, &finalised), *second = make(echo, &finalised), *found;
  for (const char *name = "b\0d\0a\0c\0"; *name; name += 2)
    assert_ok(tenon_registry_add(name, *name == 'c' ? first : second, false));
  tenon_release(first);
  assert_registered("abcd");
  assert_error(tenon_registry_add("c", second, false), INVALID, "already registered as 'c'");
  assert_ok(tenon_registry_get("c", &found));
  assert_ok(tenon_registry_add("c", second, true));
  assert_true(found == first && !finalised);
  tenon_release(found);
  assert_int_equal(finalised, 1);

  tenon_release(second);
  assert_ok(tenon_registry_remove("b"));
  assert_registered("acd");
  assert_error(tenon_registry_remove("b"), INVALID, "no function is registered as 'b'");
  assert_error(tenon_registry_get("b", &found), INVALID, "no function is registered as 'b'");
  assert_error(tenon_registry_get(NULL, &found), INVALID, "`name` is NULL");
  assert_ok(tenon_registry_remove("a") || tenon_registry_remove("d") || tenon_registry_remove("c"));
  assert_registered("");
  assert_int_equal(finalised, 2);
}

static void remove_name(void *name) { tenon_registry_remove(name); }

static void a_finaliser_may_use_the_registry(void **state) {
  (void)state;
  TenonFunction *plain = make(echo, NULL), *remover;
  assert_ok(tenon_function_create(echo, "other", remove_name, &remover));
  assert_ok(tenon_registry_add("one", remover, false) || tenon_registry_add("other", plain, false));
  tenon_release(remover);
  assert_ok(tenon_registry_add("one", plain, true));
  assert_registered("one");
  assert_ok(tenon_registry_remove("one"));
  tenon_release(plain);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(errors_are_whole_and_belong_to_a_thread),
      cmocka_unit_test(copies_own_their_strings_and_bytes),
      cmocka_unit_test(broken_values_are_refused),
      cmocka_unit_test(arrays_keep_their_items),
      cmocka_unit_test(a_result_may_replace_an_argument_or_be_dropped),
      cmocka_unit_test(failed_calls_say_why),
      cmocka_unit_test(the_registry_adds_replaces_and_removes),
      cmocka_unit_test(a_finaliser_may_use_the_registry),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
