// Packs and unpacks the text of kernels.
#include "driver/listing.h"

#include <string.h>

#include "runtime/listing.h"

enum { SHORTEST_MATCH = 6, HASH_BITS = 16, CANDIDATES = 32 };

// Earlier places in the text, chained by a hash of their first bytes. Each is stored plus one.
typedef struct {
  const char *text;
  size_t size, indexed;
  uint32_t *latest, *earlier;
} Index;

typedef struct {
  size_t length, distance;
} Match;

static uint32_t *chain_of(const Index *index, size_t at) {
  uint64_t word = 0;
  FOR_RANGE (i, SHORTEST_MATCH) word = word << 8 | (unsigned char)index->text[at + i];
  return &index->latest[word * 0x9e3779b97f4a7c15 >> (64 - HASH_BITS)];
}

static Match longest_match(Index *index, size_t at) {
  Match best = {0};
  if (index->size - at < SHORTEST_MATCH) return best;
  for (; index->indexed < at; index->indexed++) {
    uint32_t *chain = chain_of(index, index->indexed);
    index->earlier[index->indexed] = *chain;
    *chain = (uint32_t)index->indexed + 1;
  }
  uint32_t place = *chain_of(index, at);
  for (int tried = 0; place && tried < CANDIDATES; tried++, place = index->earlier[place - 1]) {
    const char *old = index->text + place - 1, *new = index->text + at;
    size_t length = 0;
    while (at + length < index->size && old[length] == new[length]) length++;
    if (length > best.length) best = (Match){length, (size_t)(new - old)};
  }
  return best;
}

static void add_number(Context *c, Text *packed, size_t number) {
  do {
    unsigned char byte = (number & 127) | (number > 127 ? 128 : 0);
    text_add_bytes(c, packed, &byte, 1);
  } while (number >>= 7);
}

static Bytes pack_text(Context *c, const char *text, size_t size) {
  Index index = {text, size, 0, NEW_ARRAY(c, uint32_t, 1 << HASH_BITS),
                 NEW_ARRAY(c, uint32_t, size + 1)};
  Text packed = {0};
  add_number(c, &packed, size);
  for (size_t done = 0, at = 0; done < size; at++) {
    Match match = longest_match(&index, at);
    if (match.length < SHORTEST_MATCH && at < size) continue;
    add_number(c, &packed, at - done);
    text_add_bytes(c, &packed, text + done, at - done);
    add_number(c, &packed, match.length);
    add_number(c, &packed, match.distance);
    done = at + match.length;
    at = done - 1;
  }
  return (Bytes){(const unsigned char *)text_string(&packed), packed.size};
}

Bytes listing_pack(Context *c, Listing listing) {
  Text text = {0};
  FOR_EACH (kernel, listing)
    FOR_EACH (part,
              LIST_OF(c, StringList, kernel.name, kernel.definition, kernel.trace, kernel.source))
      text_add_bytes(c, &text, part, strlen(part) + 1);
  return pack_text(c, text_string(&text), text.size);
}

Listing listing_unpack(Context *c, Bytes packed) {
  if (!packed.size) return (Listing){0};
  TenonListingReader reader = {packed.data, packed.data + packed.size};
  size_t size = tenon_listing_number(&reader);
  char *all = size == SIZE_MAX ? NULL : allocate(c, size + 1);
  if (!all || !tenon_listing_expand(&reader, all, size))
    fail(c, ERROR_INVALID, "the artifact's text of its kernels is damaged; compile it again");
  StringList parts = {0};
  for (size_t at = 0; at < size; at += strlen(all + at) + 1) PUSH(c, parts, all + at);
  Listing listing = {0};
  for (const char **part = parts.items; parts.count >= 4; part += 4, parts.count -= 4)
    PUSH(c, listing, (KernelText){part[0], part[1], part[2], part[3]});
  return listing;
}
