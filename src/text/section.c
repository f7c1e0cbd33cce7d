// Writes and reads the data section. Each piece is padded with zeros to whole words, so the
// checksum of the file follows from the pieces without joining them.
#include "text/section.h"

#include <ctype.h>
#include <inttypes.h>
#include <string.h>

#include "base/integer.h"
#include "text/reader.h"

enum { WORD = sizeof(uint64_t), BYTES_PER_LINE = 48, HASHED_PREFIX = 4096, CHECKSUM_SEED = 1 };

static const unsigned char zeros[WORD];
static const char section_key[] = "the data section"; // among the stores, which go by their paths

static Bytes padding_after(Bytes piece) {
  return (Bytes){zeros, (WORD - piece.size % WORD) % WORD};
}

static uint64_t checksum_add(uint64_t checksum, Bytes bytes) {
  size_t whole = bytes.size / WORD * WORD;
  uint64_t word;
  for (size_t i = 0; i < whole; i += WORD) {
    memcpy(&word, bytes.data + i, WORD);
    checksum = hash_mix(checksum, word);
  }
  if (whole == bytes.size) return checksum;
  word = 0;
  memcpy(&word, bytes.data + whole, bytes.size - whole);
  return hash_mix(checksum, word);
}

const char *print_hex(Context *c, const Bytes *pieces, int count) {
  static const char digits[] = "0123456789abcdef";
  size_t size = 0, column = 0;
  FOR_RANGE (i, count) size += pieces[i].size;
  char *text = allocate(c, 2 * size + size / BYTES_PER_LINE + 1), *end = text;
  FOR_RANGE (i, count)
    for (size_t k = 0; k < pieces[i].size; k++, column++) {
      if (column && column % BYTES_PER_LINE == 0) *end++ = '\n';
      *end++ = digits[pieces[i].data[k] >> 4];
      *end++ = digits[pieces[i].data[k] & 15];
    }
  Text quoted = {0};
  text_add(c, &quoted, size > BYTES_PER_LINE ? "\"\"\"\n" : "\"");
  text_add(c, &quoted, text);
  text_add(c, &quoted, size > BYTES_PER_LINE ? "\n\"\"\"" : "\"");
  return text_string(&quoted);
}

Bytes read_hex(Context *c, const Syntax *s) {
  const char *text = literal_string(c, s);
  unsigned char *bytes = allocate(c, strlen(text) / 2 + 1);
  size_t count = 0;
  for (const unsigned char *p = (const unsigned char *)text; *p; p++) {
    if (isspace(*p)) continue;
    if (!isxdigit(*p))
      syntax_fail(c, s, "after %zu hexadecimal digits comes something else", count);
    int digit = *p <= '9' ? *p - '0' : (*p | 0x20) - 'a' + 10;
    bytes[count / 2] = (unsigned char)(bytes[count / 2] << 4 | digit);
    count++;
  }
  if (count % 2) syntax_fail(c, s, "a byte is two hexadecimal digits, but here are %zu", count);
  return (Bytes){bytes, count / 2};
}

typedef struct Placed {
  Bytes bytes;
  int64_t offset;
} Placed;

static bool same_bytes(const void *stored, const void *candidate) {
  Bytes a = ((const Placed *)stored)->bytes, b = ((const Placed *)candidate)->bytes;
  return a.size == b.size && memcmp(a.data, b.data, a.size) == 0;
}

int64_t section_add(Context *c, Section *section, Bytes bytes) {
  Placed piece = {bytes, section->size};
  size_t prefix = (size_t)integer_min((int64_t)bytes.size, HASHED_PREFIX);
  uint64_t hash = hash_bytes(bytes.size, bytes.data, prefix);
  const Placed *earlier = set_find(&section->placed, hash, same_bytes, &piece);
  if (earlier) return earlier->offset;
  set_add(c, &section->placed, hash, CLONE(c, &piece));
  PUSH(c, section->pieces, bytes);
  section->size += (int64_t)(bytes.size + padding_after(bytes).size);
  return piece.offset;
}

static void print_in_text(Context *c, const Section *section, Text *text) {
  LIST(Bytes) padded = {0};
  FOR_EACH (piece, section->pieces) {
    PUSH(c, padded, piece);
    PUSH(c, padded, padding_after(piece));
  }
  text_add(c, text, "\ndata(hex=");
  text_add(c, text, print_hex(c, padded.items, padded.count));
  text_add(c, text, ")\n");
}

static void print_in_file(Context *c, const Section *section, Text *text) {
  uint64_t checksum = CHECKSUM_SEED;
  FOR_EACH (piece, section->pieces) checksum = checksum_add(checksum, piece);
  const char *name = format(c, "tenon-%016" PRIx64 ".data", checksum);
  PendingFile *file = file_begin(c, format(c, "%s/%s", section->folder, name));
  FOR_EACH (piece, section->pieces) {
    file_append(c, file, piece.data, piece.size);
    file_append(c, file, zeros, padding_after(piece).size);
  }
  file_commit(c, file);
  text_format(c, text, "\ndata(file=\"%s\", size=%" PRId64 ", checksum=0x%016" PRIx64 ")\n", name,
              section->size, checksum);
}

void section_print(Context *c, const Section *section, Text *text) {
  if (section->pieces.count) (section->folder ? print_in_file : print_in_text)(c, section, text);
}

static void map_store(Context *c, void *data) {
  Store *store = data;
  store->bytes = file_map(c, store->path);
}

const Store *store_of_file(Context *c, Map *stores, const Syntax *path) {
  Name full = name_of(c, path_beside(c, path->source->name, literal_string(c, path)));
  Store *store = map_get(stores, full);
  if (store) return store;
  store = CLONE(c, &(Store){.path = full});
  syntax_blame(c, path, map_store, store);
  map_put(c, stores, full, store);
  return store;
}

const Store *store_of_section(Context *c, const Map *stores, const Syntax *user) {
  const Store *store = map_get(stores, section_key);
  if (!store)
    syntax_fail(c, user,
                "the text has no `data(...)` at its end; it may be cut short. For bytes in "
                "another file, add `file=`");
  return store;
}

static const Store *read_section(Context *c, Map *stores, const Syntax *call) {
  const Syntax **given = call_arguments(c, call, "*, hex=, file=, size=, checksum=");
  const Syntax *hex = given[0], *file = given[1], *size = given[2], *checksum = given[3];
  if (!hex == !file) syntax_fail(c, call, "the data section has either `hex=` or `file=`");
  const Store *store =
      file ? store_of_file(c, stores, file) : CLONE(c, &(Store){.bytes = read_hex(c, hex)});
  const char *what = file ? format(c, "'%s'", store->path) : "the section";
  if (size && literal_integer(c, size, 0, INT64_MAX) != (int64_t)store->bytes.size)
    syntax_fail(c, size, "%s has %zu bytes; it is cut short, or belongs to another text", what,
                store->bytes.size);
  if (checksum && (uint64_t)literal_number(c, checksum, DTYPE_UINT64, false).integer !=
                      checksum_add(CHECKSUM_SEED, store->bytes))
    syntax_fail(c, checksum,
                "%s has other bytes than were written with this text; if you changed them on "
                "purpose, remove `checksum=`",
                what);
  return store;
}

SyntaxList section_take(Context *c, Map *stores, SyntaxList statements) {
  SyntaxList others = {0};
  FOR_EACH (s, statements) {
    if (!syntax_is_call(s, "data"))
      PUSH(c, others, s);
    else if (map_get(stores, section_key))
      syntax_fail(c, s, "a text has one data section");
    else
      map_put(c, stores, section_key, read_section(c, stores, s));
  }
  return others;
}
