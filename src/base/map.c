// Open addressing with linear probing.
#include "base/map.h"

#include <string.h>

typedef struct Slot {
  uint64_t hash; // for a map, the key itself
  union {
    const void *item;
    int64_t integer;
  };
} Slot;

// A hash of zero marks an empty slot.
static uint64_t occupied(uint64_t hash) { return hash ? hash : 1; }

static size_t home(const Set *set, uint64_t hash) {
  return hash_mix(0, hash) & (set->capacity - 1);
}

static Slot *probe(const Set *set, uint64_t hash, Equality *equal, const void *candidate) {
  if (!set->count) return NULL;
  hash = occupied(hash);
  for (size_t i = home(set, hash); set->slots[i].hash; i = (i + 1) & (set->capacity - 1)) {
    Slot *slot = &set->slots[i];
    if (slot->hash == hash && (!equal || equal(slot->item, candidate))) return slot;
  }
  return NULL;
}

static Slot *claim(Set *set, uint64_t hash) {
  size_t i = home(set, hash);
  while (set->slots[i].hash) i = (i + 1) & (set->capacity - 1);
  set->slots[i].hash = hash;
  set->count++;
  return &set->slots[i];
}

// A spare array's first item is the next one of its size.
static Slot *take_slots(Context *c, size_t capacity) {
  Slot **spare = &c->spare_slots[__builtin_ctzll(capacity)], *slots = *spare;
  if (!slots) return NEW_ARRAY(c, Slot, capacity);
  *spare = (Slot *)slots->item;
  return memset(slots, 0, capacity * sizeof(Slot));
}

void set_clear(Context *c, Set *set) {
  if (!set->capacity) return;
  Slot **spare = &c->spare_slots[__builtin_ctzll(set->capacity)];
  set->slots->item = *spare;
  *spare = set->slots;
  *set = (Set){0};
}

static Slot *insert(Context *c, Set *set, uint64_t hash) {
  if (2 * set->count >= set->capacity) {
    Set larger = {.capacity = set->capacity ? 2 * set->capacity : 16};
    larger.slots = take_slots(c, larger.capacity);
    for (size_t i = 0; i < set->capacity; i++)
      if (set->slots[i].hash) *claim(&larger, set->slots[i].hash) = set->slots[i];
    set_clear(c, set);
    *set = larger;
  }
  return claim(set, occupied(hash));
}

const void *set_find(const Set *set, uint64_t hash, Equality *equal, const void *candidate) {
  const Slot *slot = probe(set, hash, equal, candidate);
  return slot ? slot->item : NULL;
}

void set_add(Context *c, Set *set, uint64_t hash, const void *item) {
  insert(c, set, hash)->item = item;
}

static Slot *lookup(const Map *map, const void *key) {
  return probe(&map->entries, (uintptr_t)key, NULL, NULL);
}

static Slot *entry(Context *c, Map *map, const void *key) {
  Slot *slot = lookup(map, key);
  return slot ? slot : insert(c, &map->entries, (uintptr_t)key);
}

void *map_get(const Map *map, const void *key) {
  const Slot *slot = lookup(map, key);
  return slot ? (void *)slot->item : NULL;
}

int64_t map_get_integer(const Map *map, const void *key) {
  const Slot *slot = lookup(map, key);
  return slot ? slot->integer : 0;
}

void map_put(Context *c, Map *map, const void *key, const void *value) {
  entry(c, map, key)->item = value;
}

void map_put_integer(Context *c, Map *map, const void *key, int64_t value) {
  entry(c, map, key)->integer = value;
}

Map map_copy(Context *c, const Map *map) {
  Set copy = map->entries;
  if (copy.capacity) copy.slots = allocate_copy(c, copy.slots, copy.capacity * sizeof(Slot));
  return (Map){copy};
}

uint64_t hash_bytes(uint64_t hash, const void *bytes, size_t size) {
  hash = hash_mix(hash, size);
  for (size_t done = 0; done < size; done += sizeof(uint64_t)) {
    uint64_t word = 0;
    if (size - done >= sizeof word)
      memcpy(&word, (const char *)bytes + done, sizeof word);
    else
      memcpy(&word, (const char *)bytes + done, size - done);
    hash = hash_mix(hash, word);
  }
  return hash;
}
