// Questions about a call of an external function.
#include "ir/external.h"

#include <string.h>

static bool same_reals(const double *a, const double *b, int count) {
  return !count || !memcmp((const void *)a, (const void *)b, (size_t)count * sizeof *a);
}

static bool same_attribute(const Attribute *a, const Attribute *b) {
  if (!string_equal(a->name, b->name) || a->kind != b->kind) return false;
  switch (a->kind) {
  case ATTRIBUTE_INTEGER: return a->integer == b->integer;
  case ATTRIBUTE_REAL: return same_reals(&a->real, &b->real, 1);
  case ATTRIBUTE_STRING: return string_equal(a->string, b->string);
  case ATTRIBUTE_INTEGERS: return LISTS_EQUAL(a->integers, b->integers);
  case ATTRIBUTE_EXPRESSIONS: return LISTS_EQUAL(a->expressions, b->expressions);
  case ATTRIBUTE_STRINGS: return LISTS_EQUAL(a->strings, b->strings);
  case ATTRIBUTE_REALS: break;
  }
  return a->reals.count == b->reals.count &&
         same_reals(a->reals.items, b->reals.items, a->reals.count);
}

bool external_is_builtin(const char *function) {
  return !strncmp(function, BUILTIN_PREFIX, strlen(BUILTIN_PREFIX));
}

bool external_equal(const External *a, const External *b) {
  if (!a || !b) return a == b;
  if (!string_equal(a->function, b->function) || !LISTS_EQUAL(a->omitted, b->omitted) ||
      a->attributes.count != b->attributes.count)
    return false;
  FOR_RANGE (i, a->attributes.count)
    if (!same_attribute(&a->attributes.items[i], &b->attributes.items[i])) return false;
  return true;
}

bool external_takes_elements(DType type) {
  return dtype_bits(type) >= 8 && type != DTYPE_INDEX && dtype_class(type) != CLASS_HANDLE;
}

bool external_takes_attribute(AttributeKind kind) {
  return kind != ATTRIBUTE_EXPRESSIONS && kind != ATTRIBUTE_STRINGS;
}
