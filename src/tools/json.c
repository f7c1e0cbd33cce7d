// Spells JSON values.
#include "tools/json.h"

#include <math.h>

// The length of the UTF-8 character at `text`, or 0 if there is no valid one.
static int character_length(const unsigned char *text) {
  static const uint32_t smallest[] = {0, 0, 0x80, 0x800, 0x10000};
  if (*text < 0x80) return 1;
  int length = *text >= 0xf8 ? 0 : *text >= 0xf0 ? 4 : *text >= 0xe0 ? 3 : *text >= 0xc0 ? 2 : 0;
  uint32_t code = *text & (0x7f >> length);
  for (int i = 1; i < length; i++) {
    if ((text[i] & 0xc0) != 0x80) return 0;
    code = code << 6 | (text[i] & 0x3f);
  }
  bool is_surrogate = code >= 0xd800 && code <= 0xdfff;
  return code >= smallest[length] && code <= 0x10ffff && !is_surrogate ? length : 0;
}

const char *json_string(Context *c, const char *string) {
  Text text = {0};
  for (const unsigned char *rest = (const unsigned char *)string; *rest;) {
    int length = character_length(rest);
    if (!length || *rest < ' ' || *rest == '<')
      text_format(c, &text, "\\u%04x", length ? *rest : 0xfffd);
    else
      text_format(c, &text, "%s%.*s", *rest == '"' || *rest == '\\' ? "\\" : "", length, rest);
    rest += length ? length : 1;
  }
  return format(c, "\"%s\"", text_string(&text));
}

const char *json_number(Context *c, double number) {
  return isfinite(number) ? format(c, "%.9g", number) : "null";
}

const char *json_array(Context *c, StringList items) {
  return format(c, "[%s]", join(c, items, ", "));
}

const char *json_object(Context *c, StringList parts) {
  StringList members = {0};
  for (int i = 0; i < parts.count; i += 2)
    PUSH(c, members, format(c, "\"%s\": %s", parts.items[i], parts.items[i + 1]));
  return format(c, "{%s}", join(c, members, ", "));
}
