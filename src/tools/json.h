// JSON values as text. Each function takes, and gives, values that are spelled already.
#ifndef TENON_TOOLS_JSON_H
#define TENON_TOOLS_JSON_H

#include "base/text.h"

// Any bytes. Those that are not UTF-8 become U+FFFD, and `<` is escaped, so that the value can
// stand inside a page's <script>.
const char *json_string(Context *c, const char *string);
const char *json_number(Context *c, double number); // null for NaN and infinity
const char *json_array(Context *c, StringList items);

// Keys and values in turn: JSON_OBJECT(c, "name", json_string(c, name), "size", "3").
#define JSON_OBJECT(c, ...) json_object(c, LIST_OF(c, StringList, __VA_ARGS__))
const char *json_object(Context *c, StringList parts);

#endif
