// Compiled objects, kept between runs in TENON_CACHE_DIR or else the user's cache folder. The cache
// only ever saves time: nothing here fails, whatever state the folder is in.
#ifndef TENON_DRIVER_CACHE_H
#define TENON_DRIVER_CACHE_H

#include "base/system.h"

// `key` is all that the content depends on. Returns no data if there is no such entry.
Bytes cache_find(Context *c, const char *key);
void cache_store(Context *c, const char *key, Bytes content);

#endif
