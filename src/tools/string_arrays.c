// Converts arrays of strings. NumPy's U is UTF-32, and its S is bytes.
#include "tools/string_arrays.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/integer.h"
#include "ir/spell.h"
#include "ir/strings.h"

enum { ESCAPED_BYTES = 0xdc00, FIRST_SURROGATE = 0xd800, END_OF_SURROGATES = 0xe000 };
enum { END_OF_UNICODE = 0x110000, MAX_EMPTY_STRINGS = 1 << 28 };

// Returns false if it is no character.
static bool add_character(Context *c, Text *text, uint32_t code) {
  bool is_byte = code < 0x80 || (code >= ESCAPED_BYTES + 0x80 && code <= ESCAPED_BYTES + 0xff);
  int more = is_byte ? 0 : code < 0x800 ? 1 : code < 0x10000 ? 2 : 3;
  unsigned char bytes[4] = {(unsigned char)(more ? 0xff80 >> more | code >> 6 * more : code)};
  FOR_RANGE (i, more) bytes[more - i] = (unsigned char)(0x80 | (code >> 6 * i & 0x3f));
  text_add_bytes(c, text, bytes, (size_t)more + 1);
  return is_byte || code < FIRST_SURROGATE || (code >= END_OF_SURROGATES && code < END_OF_UNICODE);
}

static const char *read_string(Context *c, const char *what, const char *type,
                               const unsigned char *data, size_t size) {
  size_t unit = strchr(type, 'U') ? 4 : 1;
  while (size && !memcmp(data + size - unit, "\0\0\0", unit)) size -= unit;
  Text text = {0};
  if (unit == 1 && size) text_add_bytes(c, &text, data, size);
  for (size_t i = 0; unit > 1 && i < size; i += unit) {
    uint32_t code;
    memcpy(&code, data + i, sizeof code);
    if (*type == '>') code = __builtin_bswap32(code);
    if (!add_character(c, &text, code))
      fail(c, ERROR_INVALID, "%s holds U+%04" PRIX32 ", which is no character", what, code);
  }
  if (strlen(text_string(&text)) != text.size)
    fail(c, ERROR_UNSUPPORTED, "%s has a string that holds a NUL; remove that character", what);
  return text_string(&text);
}

Bytes strings_from_numpy(Context *c, const char *what, const char *type, Bytes data,
                         int64_t count) {
  const char *kind = strpbrk(type, "US");
  char *end;
  uint64_t width = strtoull(kind + 1, &end, 10), size = width * (*kind == 'U' ? 4 : 1);
  if (*end || width > INT32_MAX || (uint64_t)count > (size ? data.size / size : MAX_EMPTY_STRINGS))
    fail(c, ERROR_INVALID,
         "%s is truncated or damaged (%zu bytes are too few for its strings, '%s'); save it again",
         what, data.size, type);
  const char **strings = NEW_ARRAY(c, const char *, count);
  for (int64_t i = 0; i < count; i++)
    strings[i] = read_string(c, what, type, data.data + i * size, size);
  return (Bytes){(const unsigned char *)strings, (size_t)count * sizeof *strings};
}

// Writes the characters if there is a place for them, and counts them.
static int64_t decode(const char *string, uint32_t *codes) {
  int64_t count = 0;
  for (const unsigned char *p = (const unsigned char *)string; *p; count++) {
    bool is_control = *p == 0xc2 && (p[1] & 0xe0) == 0x80;
    int size = *p < 0x80 ? 1 : is_control ? 2 : spell_character_size(p);
    uint32_t code = (uint32_t)(size > 1 ? *p & 0x7f >> size : size ? *p : ESCAPED_BYTES + *p);
    for (p++; size > 1; size--) code = code << 6 | (*p++ & 0x3fU);
    if (codes) codes[count] = code;
  }
  return count;
}

static int64_t widest(const DLTensor *array) {
  int64_t width = 1;
  for (int64_t i = 0, count = array_count(array); i < count; i++)
    width = integer_max(width, decode(array_strings(array)[i], NULL));
  return width;
}

const char *strings_numpy_type(Context *c, const DLTensor *array) {
  return format(c, "U%" PRId64, widest(array));
}

Bytes strings_to_numpy(Context *c, const DLTensor *array) {
  int64_t width = widest(array), count = array_count(array);
  uint32_t *codes = NEW_ARRAY(c, uint32_t, count * width);
  for (int64_t i = 0; i < count; i++) decode(array_strings(array)[i], codes + i * width);
  return (Bytes){(const unsigned char *)codes, (size_t)(count * width) * sizeof *codes};
}

void *strings_to_handles(Context *c, const DLTensor *array) {
  int64_t count = array_count(array);
  Scalar *handles = NEW_ARRAY(c, Scalar, count);
  for (int64_t i = 0; i < count; i++) handles[i] = string_handle(c, array_strings(array)[i]);
  return handles;
}

void *strings_from_handles(Context *c, const DLTensor *array) {
  int64_t count = array_count(array);
  const char **strings = NEW_ARRAY(c, const char *, count);
  for (int64_t i = 0; i < count; i++) strings[i] = string_text(c, ((const Scalar *)array->data)[i]);
  return (void *)strings;
}
