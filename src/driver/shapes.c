// Parses --input-shapes and --dim. Names are a model's own, so they may hold colons and spaces.
#include "driver/shapes.h"

#include <ctype.h>
#include <string.h>

static bool accept(const char **cursor, const char *token) {
  *cursor += strspn(*cursor, " \t");
  if (strncmp(*cursor, token, strlen(token))) return false;
  *cursor += strlen(token);
  return true;
}

static bool accept_size(const char **cursor, int64_t *size) {
  *cursor += strspn(*cursor, " \t");
  if (!isdigit((unsigned char)**cursor)) return false;
  for (*size = 0; isdigit((unsigned char)**cursor); ++*cursor) {
    if (*size >= INT64_MAX / 10) return false;
    *size = *size * 10 + (**cursor - '0');
  }
  return true;
}

const char *shapes_accept_quoted(Context *c, const char **cursor) {
  const char *next = *cursor;
  if (!accept(&next, "\"")) return NULL;
  Text name = {0};
  for (; *next != '"'; next++) {
    next += *next == '\\';
    if (!*next) return NULL;
    text_add_bytes(c, &name, next, 1);
  }
  *cursor = next + 1;
  return name_of(c, text_string(&name));
}

// Reads from just after the opening bracket through the closing one.
static bool accept_extents(Context *c, const char **cursor, IntegerList *extents) {
  while (!accept(cursor, "]")) {
    int64_t extent = -1;
    if (extents->count && !accept(cursor, ",")) return false;
    if (!accept(cursor, "-1") && !accept(cursor, "?") && !accept_size(cursor, &extent))
      return false;
    PUSH(c, *extents, extent);
  }
  return true;
}

// A name without quotes runs up to the first colon that a bracket follows.
static bool accept_shape(Context *c, const char **cursor, InputShape *shape) {
  shape->name = shapes_accept_quoted(c, cursor);
  if (shape->name)
    return accept(cursor, ":") && accept(cursor, "[") && accept_extents(c, cursor, &shape->extents);
  const char *start = *cursor;
  for (const char *colon = strchr(start, ':'); colon; colon = strchr(colon + 1, ':')) {
    *cursor = colon + 1;
    if (!accept(cursor, "[")) continue;
    shape->name = format(c, "%.*s", (int)(colon - start), start);
    return colon > start && accept_extents(c, cursor, &shape->extents);
  }
  return false;
}

InputShapeList shapes_parse_inputs(Context *c, const char *text) {
  InputShapeList shapes = {0};
  for (const char *cursor = text; *(cursor += strspn(cursor, " \t\r\n,"));) {
    InputShape shape = {0};
    if (!accept_shape(c, &cursor, &shape))
      fail(c, ERROR_INVALID,
           "cannot read the input shapes '%s'; write them as \"x:[1,3,224,224] mask:[1,128]\"",
           text);
    FOR_EACH (earlier, shapes)
      if (string_equal(earlier.name, shape.name))
        fail(c, ERROR_INVALID, "the input shapes name '%s' twice; keep one", shape.name);
    PUSH(c, shapes, shape);
  }
  return shapes;
}

DimensionRange shapes_parse_dimension(Context *c, const char *text) {
  const char *equals = strrchr(text, '='), *cursor = equals ? equals + 1 : "";
  DimensionRange range = {0};
  bool read = equals != text && accept_size(&cursor, &range.low);
  range.high = range.low;
  if (read && accept(&cursor, "..")) read = accept_size(&cursor, &range.high);
  if (!read || *cursor || range.low > range.high)
    fail(c, ERROR_INVALID, "cannot read the dimension '%s'; write it as batch=1 or seq=1..512",
         text);
  cursor = text;
  range.name = shapes_accept_quoted(c, &cursor);
  if (cursor != equals) range.name = format(c, "%.*s", (int)(equals - text), text);
  return range;
}
