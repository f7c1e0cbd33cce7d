// Strings in the arena: formatting, a builder, and interned names.
#ifndef TENON_BASE_TEXT_H
#define TENON_BASE_TEXT_H

#include <stdarg.h>

#include "base/list.h"
#include "base/map.h"

const char *format(Context *c, const char *pattern, ...) PRINTF_LIKE(2, 3);
const char *format_list(Context *c, const char *pattern, va_list arguments) PRINTF_LIKE(2, 0);
const char *join(Context *c, StringList parts, const char *separator);
// The words between any of `separators`; none is empty.
StringList string_split(Context *c, const char *text, const char *separators);
// Replaces each $K, for K among `keys`, by the text in the same place.
const char *string_expand(Context *c, const char *pattern, const char *keys, StringList texts);
bool string_equal(const char *a, const char *b);
const char *string_lower(Context *c, const char *name);
// "; did you mean X?" for the choice nearest to a mistyped word, or "" if none is near.
const char *suggest(Context *c, const char *word, StringList choices);

// `{0}` is an empty builder.
typedef struct Text {
  char *bytes;
  size_t size, capacity;
} Text;

void text_add_bytes(Context *c, Text *text, const void *bytes, size_t size);
void text_add(Context *c, Text *text, const char *string);
void text_format(Context *c, Text *text, const char *pattern, ...) PRINTF_LIKE(3, 4);
const char *text_string(const Text *text);

// An interned string: equal names are the same pointer.
typedef const char *Name;
typedef LIST(Name) NameList;

Name name_of(Context *c, const char *string);
Name name_of_bytes(Context *c, const char *bytes, size_t size);
Name name_format(Context *c, const char *pattern, ...) PRINTF_LIKE(2, 3);

// Hands out names that differ from each other: `x`, then `x_2`, `x_3`. `{0}` has taken none.
typedef struct Namer {
  Map taken;
} Namer;

Name namer_fresh(Context *c, Namer *namer, const char *wish);
void namer_reserve(Context *c, Namer *namer, Name name);
bool namer_has(const Namer *namer, Name name);

#endif
