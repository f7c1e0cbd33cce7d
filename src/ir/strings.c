// The context's table of strings.
#include "ir/strings.h"

#include "runtime/embed/strings.h"

TenonStrings *strings_table(Context *c) {
  if (!c->strings) c->strings = NEW(c, TenonStrings);
  return c->strings;
}

Scalar string_handle(Context *c, const char *text) {
  uint64_t handle = tenon_strings_add(strings_table(c), text, strlen(text));
  if (c->strings->lacks_memory) fail(c, ERROR_UNSUPPORTED, "out of memory for strings");
  return (Scalar){.integer = (int64_t)handle};
}

const char *string_text(Context *c, Scalar handle) {
  return tenon_strings_text(strings_table(c), (uint64_t)handle.integer);
}
