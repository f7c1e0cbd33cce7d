// Where a text keeps its large constants: a section at its end, or a file beside it.
#include <stdio.h>
#include <string.h>

#include "ir/builder.h"
#include "support/test.h"
#include "text/section.h"

enum { SIZE = 1001 }; // not a whole number of words

static const unsigned char *random_data(Context *c, uint64_t seed) {
  Random random = {seed};
  unsigned char *bytes = allocate(c, SIZE);
  FOR_RANGE (i, SIZE) bytes[i] = (unsigned char)random_bits(&random);
  return bytes;
}

static const uint64_t seeds[] = {1, 2, 1};

static const Module *three_constants(Context *c) {
  Builder *b = builder_create(c);
  FOR_RANGE (i, COUNT_OF(seeds))
    builder_data(b, "w", DTYPE_UINT8, LIST_OF(c, ExprList, expr_index(c, SIZE)),
                 random_data(c, seeds[i]));
  return builder_finish(b);
}

static void assert_three_constants(Context *c, const Module *module) {
  assert_int_equal(module->constants.count, COUNT_OF(seeds));
  FOR_RANGE (i, COUNT_OF(seeds))
    assert_memory_equal(module->constants.items[i]->data.bytes, random_data(c, seeds[i]), SIZE);
}

static const char *data_file(Context *c, const char *folder, const char *text) {
  const char *name = strstr(text, "tenon-");
  return format(c, "%s/%.*s", folder, (int)strcspn(name, "\""), name);
}

TEST(large_constants_follow_the_readable_part) {
  const char *text = print_module(c, three_constants(c));
  assert_contains(text, "w: uint8[1001] = constant(offset=0)\n"
                        "w_2: uint8[1001] = constant(offset=1008)\n"
                        "w_3: uint8[1001] = constant(offset=0)\n\ndata(hex=");
  assert_three_constants(c, assert_round_trip(c, three_constants(c)));
  const char *cut = format(c, "%.*s", (int)(strstr(text, "data(") - text), text);
  assert_fails(c, "it may be cut short", read_module(c, "a.tns", cut));
}

TEST(a_text_and_its_file_move_together) {
  const char *first = folder_temporary(c), *second = folder_temporary(c);
  const char *text = print_module_into(c, three_constants(c), first);
  assert_int_equal(file_map(c, data_file(c, first, text)).size, 2 * 1008);
  assert_int_equal(rename(data_file(c, first, text), data_file(c, second, text)), 0);
  assert_fails(c, "No such file", read_module(c, format(c, "%s/a.tns", first), text));
  const Module *moved = read_module(c, format(c, "%s/a.tns", second), text);
  assert_three_constants(c, moved);
  assert_same_text(print_module_into(c, moved, first), text);
  assert_three_constants(c, read_module(c, "elsewhere.tns", print_module(c, moved)));
}

TEST(a_wrong_or_short_file_is_refused) {
  const char *folder = folder_temporary(c), *name = format(c, "%s/a.tns", folder);
  const char *text = print_module_into(c, three_constants(c), folder);
  const char *path = data_file(c, folder, text);
  Bytes right = file_map(c, path);
  unsigned char *wrong = allocate_copy(c, right.data, right.size);
  wrong[1500] ^= 1;
  file_write(c, path, wrong, right.size);
  assert_fails(c, "has other bytes than were written", read_module(c, name, text));
  file_write(c, path, right.data, right.size - 1);
  assert_fails(c, "has 2015 bytes; it is cut short", read_module(c, name, text));
}

TEST(mapped_data_stays_a_reference) {
  const char *folder = folder_temporary(c), *name = format(c, "%s/a.tns", folder);
  const char *path = format(c, "%s/w\xc3\xa9 \"1\".bin", folder);
  const char *line = "w: uint8[999] = constant(file=\"w\xc3\xa9 \\\"1\\\".bin\", offset=2)\n";
  file_write(c, path, random_data(c, 1), SIZE);
  const Module *module = assert_round_trip(c, read_module(c, name, line));
  assert_memory_equal(module->constants.items[0]->data.bytes, random_data(c, 1) + 2, 999);
  assert_contains(print_module(c, module), format(c, "file=%s, offset=2", spell_string(c, path)));
  file_write(c, path, "..abc", 5);
  assert_fails(c, "the file has 5 bytes", read_module(c, name, line));
  assert_fails(c, "a.tns:1:29:", read_module(c, name, "w: uint8[4] = constant(file=\"none\")"));
}

TEST(a_malformed_section_is_refused) {
  static const char *const cases[][2] = {
      {"data(hex=\"0g\")", "after 1 hexadecimal digits"},
      {"data(hex=\"000\")", "two hexadecimal digits"},
      {"data()", "either `hex=` or `file=`"},
      {"data(hex=\"\")\ndata(hex=\"\")", "one data section"},
      {"w: int8[2] = constant(offset=1)\ndata(hex=\"0000\")", "the data section has 2 bytes"},
  };
  FOR_RANGE (i, COUNT_OF(cases)) assert_fails(c, cases[i][1], read_module(c, "a.tns", cases[i][0]));
}

int main(void) {
  return RUN_TESTS(cmocka_unit_test(large_constants_follow_the_readable_part),
                   cmocka_unit_test(a_text_and_its_file_move_together),
                   cmocka_unit_test(a_wrong_or_short_file_is_refused),
                   cmocka_unit_test(mapped_data_stays_a_reference),
                   cmocka_unit_test(a_malformed_section_is_refused));
}
