// Reads and checks the values of configuration keys.
#include "pass/config.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

ConfigValue config_get(Context *c, Config config, const ConfigKey *key) {
  for (int i = config.count; i-- > 0;)
    if (config.items[i].key == key) return config.items[i];
  return config_parse(c, key, key->preset);
}

const ConfigKey *config_find(Context *c, ConfigKeyList keys, const char *name) {
  StringList names = {0};
  const char *hint = "";
  FOR_EACH (key, keys) {
    if (string_equal(key->name, name)) return key;
    PUSH(c, names, key->name);
    const char *dot = strrchr(key->name, '.');
    if (dot && string_equal(dot + 1, name)) hint = format(c, "; did you mean %s?", key->name);
  }
  if (!*hint) hint = suggest(c, name, names);
  fail(c, ERROR_INVALID, "there is no configuration key '%s'%s", name,
       *hint ? hint : format(c, "; the keys are %s", join(c, names, ", ")));
}

const char *config_range(Context *c, const ConfigKey *key) {
  switch (key->type) {
  case CONFIG_BOOL: return "true or false";
  case CONFIG_INTEGER: return format(c, "an integer from %.0f to %.0f", key->low, key->high);
  case CONFIG_REAL: return format(c, "a number from %g to %g", key->low, key->high);
  case CONFIG_CHOICE: break;
  }
  return format(c, "one of %s", join(c, string_split(c, key->choices, ", "), ", "));
}

static bool read_value(Context *c, const char *text, ConfigValue *value) {
  const ConfigKey *key = value->key;
  char *end = NULL;
  double number = 0;
  errno = 0;
  switch (key->type) {
  case CONFIG_BOOL:
    value->boolean = !strcasecmp(text, "true") || string_equal(text, "1");
    return value->boolean || !strcasecmp(text, "false") || string_equal(text, "0");
  case CONFIG_CHOICE:
    value->choice = name_of(c, text);
    FOR_EACH (choice, string_split(c, key->choices, ", "))
      if (string_equal(choice, text)) return true;
    return false;
  case CONFIG_INTEGER: number = (double)(value->integer = strtoll(text, &end, 10)); break;
  case CONFIG_REAL: number = value->real = strtod(text, &end); break;
  }
  return *text && end && !*end && !errno && key->low <= number && number <= key->high;
}

ConfigValue config_parse(Context *c, const ConfigKey *key, const char *text) {
  ConfigValue value = {.key = key};
  if (!read_value(c, text, &value))
    fail(c, ERROR_INVALID, "%s takes %s, not '%s'", key->name, config_range(c, key), text);
  return value;
}
