// Reads the text of an artifact's kernels, which driver/listing.c packs.
//
// The text is each kernel's name, definition, trace and C, with a NUL after each. Kernels repeat
// each other so much that plain LZ77 packs them about as well as zlib, which the runtime can
// therefore do without. Numbers are unsigned LEB128:
//
//   the size of the text
//   then, over and over:  a count, and that many bytes of text
//                         a length, and how far back that many bytes are to be copied from
#ifndef TENON_RUNTIME_LISTING_H
#define TENON_RUNTIME_LISTING_H

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

typedef struct {
  const unsigned char *next, *end;
} TenonListingReader;

// Gives SIZE_MAX for a number that is cut short, or above 32 bits.
static inline size_t tenon_listing_number(TenonListingReader *reader) {
  uint64_t number = 0;
  for (int shift = 0; shift < 32 && reader->next < reader->end; shift += 7) {
    number |= (uint64_t)(*reader->next & 127) << shift;
    if (*reader->next++ < 128) return number < UINT32_MAX ? (size_t)number : SIZE_MAX;
  }
  return SIZE_MAX;
}

// Fills `text`, whose `size` is the number that the reader gave first. False if it is damaged.
static inline bool tenon_listing_expand(TenonListingReader *reader, char *text, size_t size) {
  size_t done = 0;
  while (done < size) {
    size_t count = tenon_listing_number(reader);
    if (count > size - done || count > (size_t)(reader->end - reader->next)) return false;
    memcpy(text + done, reader->next, count);
    reader->next += count;
    done += count;
    size_t length = tenon_listing_number(reader), distance = tenon_listing_number(reader);
    if (length > size - done || distance > done || (length && !distance)) return false;
    for (; length; length--, done++) text[done] = text[done - distance];
  }
  return reader->next == reader->end && (!size || !text[size - 1]);
}

#endif
