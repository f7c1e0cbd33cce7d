// Hash tables in the arena; `{0}` is an empty one. Neither can be iterated, so no output can come
// to depend on an address. A table may be moved but not shared: once a copy has been changed, the
// original is void, since the memory that a table outgrows goes to other tables.
#ifndef TENON_BASE_MAP_H
#define TENON_BASE_MAP_H

#include "base/context.h"

// Finds the one stored item that equals a candidate.
typedef struct Set {
  struct Slot *slots;
  size_t count, capacity;
} Set;

typedef bool Equality(const void *stored, const void *candidate);

const void *set_find(const Set *set, uint64_t hash, Equality *equal, const void *candidate);
void set_add(Context *c, Set *set, uint64_t hash, const void *item);
// Empties the table, and lets later ones have its memory.
void set_clear(Context *c, Set *set);

// From pointers (nodes, names) to pointers or integers. An absent key reads as NULL or 0.
typedef struct Map {
  Set entries;
} Map;

void *map_get(const Map *map, const void *key);
void map_put(Context *c, Map *map, const void *key, const void *value);
int64_t map_get_integer(const Map *map, const void *key);
void map_put_integer(Context *c, Map *map, const void *key, int64_t value);
Map map_copy(Context *c, const Map *map);
static inline void map_clear(Context *c, Map *map) { set_clear(c, &map->entries); }

static inline uint64_t hash_mix(uint64_t hash, uint64_t value) {
  hash = (hash ^ value) * 0x9e3779b97f4a7c15u;
  return hash ^ (hash >> 29);
}
static inline uint64_t hash_pointer(uint64_t hash, const void *pointer) {
  return hash_mix(hash, (uintptr_t)pointer);
}
uint64_t hash_bytes(uint64_t hash, const void *bytes, size_t size);

#endif
