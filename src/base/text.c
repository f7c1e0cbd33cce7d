// Strings in the arena.
#include "base/text.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>

static void reserve(Context *c, Text *text, size_t more) {
  if (text->size + more < text->capacity) return;
  text->capacity = 2 * text->size + more + 1;
  char *larger = allocate(c, text->capacity);
  if (text->size) memcpy(larger, text->bytes, text->size);
  text->bytes = larger;
}

void text_add_bytes(Context *c, Text *text, const void *bytes, size_t size) {
  if (!size) return;
  reserve(c, text, size);
  memcpy(text->bytes + text->size, bytes, size);
  text->size += size;
  text->bytes[text->size] = '\0';
}

void text_add(Context *c, Text *text, const char *string) {
  text_add_bytes(c, text, string, strlen(string));
}

PRINTF_LIKE(3, 0)
static void text_format_list(Context *c, Text *text, const char *pattern, va_list arguments) {
  va_list again;
  va_copy(again, arguments);
  int size = vsnprintf(NULL, 0, pattern, again);
  va_end(again);
  if (size <= 0) return;
  reserve(c, text, (size_t)size);
  text->size += (size_t)vsnprintf(text->bytes + text->size, (size_t)size + 1, pattern, arguments);
}

void text_format(Context *c, Text *text, const char *pattern, ...) {
  va_list arguments;
  va_start(arguments, pattern);
  text_format_list(c, text, pattern, arguments);
  va_end(arguments);
}

const char *text_string(const Text *text) { return text->size ? text->bytes : ""; }

const char *format_list(Context *c, const char *pattern, va_list arguments) {
  Text text = {0};
  text_format_list(c, &text, pattern, arguments);
  return text_string(&text);
}

const char *format(Context *c, const char *pattern, ...) {
  va_list arguments;
  va_start(arguments, pattern);
  const char *string = format_list(c, pattern, arguments);
  va_end(arguments);
  return string;
}

const char *join(Context *c, StringList parts, const char *separator) {
  Text text = {0};
  FOR_RANGE (i, parts.count) {
    if (i) text_add(c, &text, separator);
    text_add(c, &text, parts.items[i]);
  }
  return text_string(&text);
}

StringList string_split(Context *c, const char *text, const char *separators) {
  StringList words = {0};
  while (*(text += strspn(text, separators))) {
    size_t length = strcspn(text, separators);
    PUSH(c, words, name_of_bytes(c, text, length));
    text += length;
  }
  return words;
}

const char *string_expand(Context *c, const char *pattern, const char *keys, StringList texts) {
  Text text = {0};
  for (; *pattern; pattern++) {
    const char *key = pattern[0] == '$' && pattern[1] ? strchr(keys, pattern[1]) : NULL;
    if (key) {
      EXPECT(c, key - keys < texts.count);
      text_add(c, &text, texts.items[key - keys]);
      pattern++;
    } else {
      text_add_bytes(c, &text, pattern, 1);
    }
  }
  return text_string(&text);
}

bool string_equal(const char *a, const char *b) { return strcmp(a, b) == 0; }

typedef struct Spelling {
  const char *bytes;
  size_t size;
} Spelling;

static bool spelled_as(const void *stored, const void *candidate) {
  const Spelling *spelling = candidate;
  return strlen(stored) == spelling->size && memcmp(stored, spelling->bytes, spelling->size) == 0;
}

Name name_of_bytes(Context *c, const char *bytes, size_t size) {
  if (!size) bytes = "";
  if (!c->names) c->names = NEW(c, Set);
  uint64_t hash = hash_bytes(0, bytes, size);
  Name name = set_find(c->names, hash, spelled_as, &(Spelling){bytes, size});
  if (name) return name;
  name = memcpy(allocate(c, size + 1), bytes, size);
  set_add(c, c->names, hash, name);
  return name;
}

Name name_of(Context *c, const char *string) { return name_of_bytes(c, string, strlen(string)); }

Name name_format(Context *c, const char *pattern, ...) {
  va_list arguments;
  va_start(arguments, pattern);
  const char *string = format_list(c, pattern, arguments);
  va_end(arguments);
  return name_of(c, string);
}

// `taken` maps a name to the last suffix tried for it, so a popular wish costs no search.
Name namer_fresh(Context *c, Namer *namer, const char *wish) {
  Name base = name_of(c, wish), name = base;
  int64_t suffix = map_get_integer(&namer->taken, base);
  while (map_get_integer(&namer->taken, name))
    name = name_format(c, "%s_%lld", base, (long long)++suffix);
  map_put_integer(c, &namer->taken, base, suffix);
  namer_reserve(c, namer, name);
  return name;
}

void namer_reserve(Context *c, Namer *namer, Name name) {
  if (!map_get_integer(&namer->taken, name)) map_put_integer(c, &namer->taken, name, 1);
}

bool namer_has(const Namer *namer, Name name) { return map_get_integer(&namer->taken, name); }

const char *string_lower(Context *c, const char *name) {
  Text text = {0};
  for (; *name; name++) text_add_bytes(c, &text, &(char){(char)tolower(*name)}, 1);
  return text_string(&text);
}
