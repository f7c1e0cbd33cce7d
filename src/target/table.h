// The rows that `target_parse` chooses among.
#ifndef TENON_TARGET_TABLE_H
#define TENON_TARGET_TABLE_H

#include "target/target.h"

// NULL if no target has this name.
const Target *target_named(Context *c, const char *name);
StringList target_names(Context *c);
// `host` with that GPU as its device; NULL if no GPU has this name.
const Target *target_of_gpu(Context *c, const char *name, const Target *host);

#endif
