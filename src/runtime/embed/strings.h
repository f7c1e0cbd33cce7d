// An element of a string tensor is a handle: a hash of its text, or the next free number after that
// if another text has it. So equal strings are equal numbers, a constant is the same bytes in every
// process, and only operators that need the text look it up. The empty string is 0.
//
// A call has a table of the strings that it has met, on top of its artifact's constant ones. The
// compiler keeps those constants in such a table too.
#ifndef TENON_RUNTIME_EMBED_STRINGS_H
#define TENON_RUNTIME_EMBED_STRINGS_H

#include <stdlib.h>
#include <string.h>

#include "runtime/embed/context.h"

typedef struct {
  const uint64_t (*rows)[2]; // by ascending handle: the handle, and where its string starts
  size_t count;
  const char *text;
} TenonStringConstants;

typedef struct {
  uint64_t handle; // 0 in a free slot
  const char *text;
} TenonStringSlot;

// Copies of strings lie in a chain of these.
typedef struct TenonStringChunk {
  struct TenonStringChunk *earlier;
  size_t used, capacity;
  char text[];
} TenonStringChunk;

// All zeros is an empty table.
typedef struct TenonStrings {
  TenonStringConstants constants;
  TenonStringSlot *slots;
  size_t count, capacity; // a power of two
  TenonStringChunk *chunk;
  int lacks_memory; // and so has given 0 for some string
} TenonStrings;

TENON_HELPER void tenon_strings_clear(TenonStrings *strings) {
  for (TenonStringChunk *chunk; (chunk = strings->chunk); free(chunk))
    strings->chunk = chunk->earlier;
  free(strings->slots);
}

// The slot that has a handle, or the free one where it belongs.
TENON_HELPER TenonStringSlot *tenon_strings_slot(const TenonStrings *strings, uint64_t handle) {
  size_t at = (size_t)handle & (strings->capacity - 1);
  while (strings->slots[at].handle && strings->slots[at].handle != handle)
    at = (at + 1) & (strings->capacity - 1);
  return &strings->slots[at];
}

// NULL if no string has that handle.
TENON_HELPER const char *tenon_strings_find(const TenonStrings *strings, uint64_t handle) {
  if (!handle) return "";
  const TenonStringSlot *slot = strings->count ? tenon_strings_slot(strings, handle) : NULL;
  if (slot && slot->handle) return slot->text;
  const TenonStringConstants *constants = &strings->constants;
  for (size_t low = 0, high = constants->count; low < high;) {
    size_t middle = low + (high - low) / 2;
    if (constants->rows[middle][0] == handle) return constants->text + constants->rows[middle][1];
    if (constants->rows[middle][0] < handle)
      low = middle + 1;
    else
      high = middle;
  }
  return NULL;
}

// A kernel that has failed a check may leave any number behind, which reads as empty.
TENON_HELPER const char *tenon_strings_text(const TenonStrings *strings, uint64_t handle) {
  const char *text = tenon_strings_find(strings, handle);
  return text ? text : "";
}

// FNV-1a, whose high bits are folded into the low ones that pick a slot.
TENON_HELPER uint64_t tenon_strings_hash(const char *bytes, size_t size) {
  uint64_t hash = UINT64_C(0xcbf29ce484222325);
  for (size_t i = 0; i < size; i++)
    hash = (hash ^ (unsigned char)bytes[i]) * UINT64_C(0x100000001b3);
  return size ? hash ^ hash >> 32 : 0;
}

// Keeps half of the slots free. Returns 0 if there is no memory.
TENON_HELPER int tenon_strings_make_room(TenonStrings *strings) {
  if (2 * (strings->count + 1) <= strings->capacity) return 1;
  TenonStrings grown = *strings;
  grown.capacity = strings->capacity ? 2 * strings->capacity : 32;
  if (!(grown.slots = calloc(grown.capacity, sizeof *grown.slots))) return 0;
  for (size_t i = 0; i < strings->capacity; i++)
    if (strings->slots[i].handle)
      *tenon_strings_slot(&grown, strings->slots[i].handle) = strings->slots[i];
  free(strings->slots);
  strings->slots = grown.slots;
  strings->capacity = grown.capacity;
  return 1;
}

// Room for a string of `size` bytes and its NUL; or NULL. It is the caller's until the next string
// is added, which may be that very one.
TENON_HELPER char *tenon_strings_draft(TenonStrings *strings, size_t size) {
  TenonStringChunk *chunk = strings->chunk;
  if (!chunk || chunk->capacity - chunk->used <= size) {
    size_t capacity = size + (chunk ? chunk->used * 2 : 0) + 1024;
    chunk = size < SIZE_MAX / 4 ? malloc(sizeof *chunk + capacity) : NULL;
    strings->lacks_memory |= !chunk;
    if (!chunk) return NULL;
    *chunk = (TenonStringChunk){strings->chunk, 0, capacity};
    strings->chunk = chunk;
  }
  return chunk->text + chunk->used;
}

// The handle of `size` bytes, none of which is NUL.
TENON_HELPER uint64_t tenon_strings_add(TenonStrings *strings, const char *bytes, size_t size) {
  uint64_t handle = tenon_strings_hash(bytes, size);
  for (const char *known; (known = tenon_strings_find(strings, handle)); handle++)
    if (!strncmp(known, bytes, size) && !known[size]) return handle;
  strings->lacks_memory |= !tenon_strings_make_room(strings);
  char *copy = tenon_strings_draft(strings, size);
  if (!copy || strings->lacks_memory) return 0;
  memmove(copy, bytes, size);
  copy[size] = '\0';
  strings->chunk->used += size + 1;
  strings->count++;
  *tenon_strings_slot(strings, handle) = (TenonStringSlot){handle, copy};
  return handle;
}

#endif
