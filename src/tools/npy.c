// The .npy format: a magic string, a version, a header that is a Python dictionary, and the data.
//
//   \x93NUMPY 1 0 LENGTH {'descr': '<f4', 'fortran_order': False, 'shape': (2, 3), }
#include "tools/npy.h"

#include <assert.h>
#include <ctype.h>
#include <inttypes.h>
#include <string.h>

#include "tools/string_arrays.h"

static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "the tools read arrays as little-endian");

#define MAGIC "\x93NUMPY"
enum { MAGIC_SIZE = sizeof MAGIC - 1, VERSION_SIZE = 2, HEADER_ALIGNMENT = 64 };
enum { DLPACK_FLOAT8_E5M2 = 12 };

// NumPy saves the types of ml_dtypes as opaque bytes, of which only bfloat16 has two; but for
// float8_e5m2, under a name that it cannot read back.
static const struct {
  const char *spelling;
  DLDataType dtype;
} types[] = {
    {"b1", {DLPACK_BOOL, 8, 1}},
    {"i1", {kDLInt, 8, 1}},
    {"i2", {kDLInt, 16, 1}},
    {"i4", {kDLInt, 32, 1}},
    {"i8", {kDLInt, 64, 1}},
    {"u1", {kDLUInt, 8, 1}},
    {"u2", {kDLUInt, 16, 1}},
    {"u4", {kDLUInt, 32, 1}},
    {"u8", {kDLUInt, 64, 1}},
    {"f2", {kDLFloat, 16, 1}},
    {"f4", {kDLFloat, 32, 1}},
    {"f8", {kDLFloat, 64, 1}},
    {"V2", {kDLBfloat, 16, 1}},
    {"V1", {kDLOpaqueHandle, 8, 1}},
    {"f1", {DLPACK_FLOAT8_E5M2, 8, 1}},
};

typedef struct {
  Context *c;
  const char *what;
  const char *cursor;
} Parser;

typedef struct {
  const char *type;
  bool column_major, has_shape;
  IntegerList shape;
} Header;

static _Noreturn void damaged(const Parser *parser, const char *evidence) {
  fail(parser->c, ERROR_INVALID, "%s is truncated or damaged (%s); save it again", parser->what,
       evidence);
}

static _Noreturn void not_numbers(const Parser *parser, const char *type) {
  fail(parser->c, ERROR_UNSUPPORTED,
       "%s holds %s, not plain numbers; save an array of floats, integers, booleans or strings",
       parser->what, type);
}

static bool accept(Parser *parser, const char *token) {
  parser->cursor += strspn(parser->cursor, " \t\r\n");
  if (strncmp(parser->cursor, token, strlen(token))) return false;
  parser->cursor += strlen(token);
  return true;
}

static void expect(Parser *parser, const char *token) {
  if (!accept(parser, token)) damaged(parser, format(parser->c, "its header lacks a %s", token));
}

static const char *parse_string(Parser *parser) {
  const char *quote = accept(parser, "\"") ? "\"" : (expect(parser, "'"), "'");
  const char *start = parser->cursor;
  int length = (int)strcspn(start, quote);
  parser->cursor += length;
  expect(parser, quote);
  return format(parser->c, "%.*s", length, start);
}

static int64_t parse_extent(Parser *parser) {
  if (!isdigit((unsigned char)*parser->cursor)) damaged(parser, "its shape is not numbers");
  int64_t extent = 0;
  while (isdigit((unsigned char)*parser->cursor)) {
    if (extent >= INT64_MAX / 10) damaged(parser, "its shape is impossible");
    extent = extent * 10 + (*parser->cursor++ - '0');
  }
  accept(parser, "L"); // Python 2 wrote 3L
  return extent;
}

static IntegerList parse_shape(Parser *parser) {
  IntegerList shape = {0};
  for (expect(parser, "("); !accept(parser, ")"); accept(parser, ","))
    PUSH(parser->c, shape, parse_extent(parser));
  if (shape.count > TENON_MAX_RANK)
    fail(parser->c, ERROR_UNSUPPORTED, "%s has %d axes, and the limit is %d", parser->what,
         shape.count, TENON_MAX_RANK);
  return shape;
}

static Header parse_header(Parser *parser) {
  Header header = {0};
  for (expect(parser, "{"); !accept(parser, "}"); accept(parser, ",")) {
    const char *key = parse_string(parser);
    expect(parser, ":");
    if (string_equal(key, "descr")) {
      if (accept(parser, "[")) not_numbers(parser, "records");
      header.type = parse_string(parser);
    } else if (string_equal(key, "fortran_order")) {
      header.column_major = accept(parser, "True");
      if (!header.column_major) expect(parser, "False");
    } else if (string_equal(key, "shape")) {
      header.shape = parse_shape(parser);
      header.has_shape = true;
    } else {
      damaged(parser, "its header has an unknown key");
    }
  }
  if (!header.type || !header.has_shape) damaged(parser, "its header lacks the type or the shape");
  return header;
}

static DLDataType parse_type(const Parser *parser, const char *type) {
  const char *bare = type + strspn(type, "<>|=");
  FOR_RANGE (i, COUNT_OF(types))
    if (string_equal(bare, types[i].spelling)) return types[i].dtype;
  if (*bare == 'U' || *bare == 'S') return (DLDataType){kDLOpaqueHandle, 64, 1};
  if (*bare == 'O')
    fail(parser->c, ERROR_UNSUPPORTED,
         "%s holds Python objects, which are pickled; if they are strings, save it as "
         "ARRAY.astype(str)",
         parser->what);
  not_numbers(parser, *bare == 'c' ? "complex numbers" : format(parser->c, "the type '%s'", type));
}

// Steps through the source in its own order, in which the first axis is the fastest.
static void copy_from_column_major(const DLTensor *array, const unsigned char *source) {
  int64_t size = array->dtype.bits / 8, position[TENON_MAX_RANK] = {0};
  for (int64_t i = 0, count = array_count(array); i < count; i++) {
    int64_t index = 0;
    FOR_RANGE (axis, array->ndim) index = index * array->shape[axis] + position[axis];
    memcpy((char *)array->data + index * size, source + i * size, size);
    for (int axis = 0; axis < array->ndim && ++position[axis] == array->shape[axis]; axis++)
      position[axis] = 0;
  }
}

static void swap_byte_order(const DLTensor *array) {
  int size = array->dtype.bits / 8;
  unsigned char *element = array->data;
  for (int64_t left = array_count(array); left > 0; left--, element += size) {
    FOR_RANGE (i, size / 2) {
      unsigned char byte = element[i];
      element[i] = element[size - 1 - i];
      element[size - 1 - i] = byte;
    }
  }
}

bool npy_has_magic(Bytes file) {
  return file.size >= MAGIC_SIZE && !memcmp(file.data, MAGIC, MAGIC_SIZE);
}

// Points the parser at the header's text, and returns the data that follows it.
static Bytes split(Parser *parser, Bytes file) {
  if (!npy_has_magic(file) || file.size < MAGIC_SIZE + VERSION_SIZE + 4)
    damaged(parser, "it does not start as a .npy file does");
  int version = file.data[MAGIC_SIZE];
  if (version < 1 || version > 3)
    fail(parser->c, ERROR_UNSUPPORTED, "%s is in version %d of the .npy format; use 1, 2 or 3",
         parser->what, version);
  size_t length_size = version == 1 ? 2 : 4, start = MAGIC_SIZE + VERSION_SIZE + length_size;
  uint32_t length = 0;
  memcpy(&length, file.data + start - length_size, length_size);
  if (length > file.size - start || length > INT32_MAX) damaged(parser, "its header is cut short");
  parser->cursor = format(parser->c, "%.*s", (int)length, file.data + start);
  return (Bytes){file.data + start + length, file.size - start - length};
}

DLTensor npy_parse(Context *c, const char *what, Bytes file) {
  Parser parser = {c, what, ""};
  Bytes data = split(&parser, file);
  Header header = parse_header(&parser);
  DLTensor array =
      array_describe(c, parse_type(&parser, header.type), header.shape.count, header.shape.items);
  size_t size = tenon_tensor_bytes(&array);
  bool are_strings = array_holds_strings(&array) && size < SIZE_MAX;
  if (are_strings) data = strings_from_numpy(c, what, header.type, data, array_count(&array));
  if (size > data.size)
    damaged(&parser,
            format(c, "%zu bytes are too few for %s", data.size, array_type_text(c, &array)));
  array_allocate(c, &array);
  if (header.column_major)
    copy_from_column_major(&array, data.data);
  else
    memcpy(array.data, data.data, size);
  if (*header.type == '>' && !are_strings) swap_byte_order(&array);
  return array;
}

Bytes npy_header(Context *c, const DLTensor *array) {
  const char *type = NULL;
  FOR_RANGE (i, COUNT_OF(types))
    if (!memcmp(&types[i].dtype, &array->dtype, sizeof array->dtype)) type = types[i].spelling;
  if (dtype_is_tiny(array_element(array->dtype))) type = "V1";
  if (array_holds_strings(array)) type = strings_numpy_type(c, array);
  if (!type) fail(c, ERROR_UNSUPPORTED, "NumPy has no type for %s", array_type_text(c, array));

  enum { START = MAGIC_SIZE + VERSION_SIZE + 2 };
  Text text = {0};
  text_add_bytes(c, &text, MAGIC "\1\0\0\0", START);
  text_format(c, &text, "{'descr': '%c%s', 'fortran_order': False, 'shape': (",
              array->dtype.bits <= 8 ? '|' : '<', type);
  FOR_RANGE (axis, array->ndim) text_format(c, &text, "%" PRId64 ",", array->shape[axis]);
  text_add(c, &text, ")}");
  text_format(c, &text, "%*s", (int)(HEADER_ALIGNMENT - text.size % HEADER_ALIGNMENT), "\n");
  memcpy(text.bytes + START - 2, &(uint16_t){text.size - START}, 2);
  return (Bytes){(const unsigned char *)text.bytes, text.size};
}
