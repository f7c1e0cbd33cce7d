// Configuration keys. A key is declared beside the pass that reads it, and listed in its `keys`:
//
//   static const ConfigKey chains = {"fuse.chains", CONFIG_BOOL, "true", "joins groups in chains"};
//   if (config_get(c, context->config, &chains).boolean) ...
#ifndef TENON_PASS_CONFIG_H
#define TENON_PASS_CONFIG_H

#include "base/text.h"

typedef enum ConfigType { CONFIG_BOOL, CONFIG_INTEGER, CONFIG_REAL, CONFIG_CHOICE } ConfigType;

typedef struct ConfigKey {
  const char *name;
  ConfigType type;
  const char *preset; // its default, as a user would spell it
  const char *summary;
  double low, high;    // of a number, inclusive
  const char *choices; // as "a,b"
} ConfigKey;

typedef LIST(const ConfigKey *) ConfigKeyList;

typedef struct ConfigValue {
  const ConfigKey *key;
  union {
    bool boolean;
    int64_t integer;
    double real;
    const char *choice;
  };
} ConfigValue;

// Of several values for one key, the last counts.
typedef LIST(ConfigValue) Config;

ConfigValue config_get(Context *c, Config config, const ConfigKey *key);
// These two fail as invalid input, with what would be accepted.
const ConfigKey *config_find(Context *c, ConfigKeyList keys, const char *name);
ConfigValue config_parse(Context *c, const ConfigKey *key, const char *text);
// Such as "true or false".
const char *config_range(Context *c, const ConfigKey *key);

#endif
