// The rows that `target_parse` chooses among.
#ifndef TENON_TARGET_TABLE_H
#define TENON_TARGET_TABLE_H

#include "target/target.h"

// NULL if no target has this name.
const Target *target_named(Context *c, const char *name);
StringList target_names(Context *c);

// One option of a target, without its dashes: `-arch=sm_90`.
typedef struct Setting {
  const char *key, *value;
} Setting;

typedef LIST(Setting) SettingList;

bool gpu_has_option(const char *key);
bool gpu_exists(const char *name);
StringList gpu_names(Context *c);
BuiltinList gpu_builtins(Context *c, const Gpu *gpu);
// `host` with the GPU of that name as its device.
const Target *target_of_gpu(Context *c, const char *name, SettingList settings, const Target *host);

#endif
