// Packs and unpacks the text of kernels.
#include "driver/listing.h"

#include <string.h>

#define ZLIB_CONST
#include <zlib.h>

Bytes listing_pack(Context *c, Listing listing) {
  Text text = {0};
  FOR_EACH (kernel, listing)
    FOR_EACH (part,
              LIST_OF(c, StringList, kernel.name, kernel.definition, kernel.trace, kernel.source))
      text_add_bytes(c, &text, part, strlen(part) + 1);
  uLongf size = compressBound(text.size);
  unsigned char *packed = allocate(c, size);
  if (compress(packed, &size, (const Bytef *)text_string(&text), text.size) != Z_OK)
    fail(c, ERROR_UNSUPPORTED, "out of memory");
  return (Bytes){packed, size};
}

static void end_stream(void *stream) { inflateEnd(stream); }

static Text inflate_all(Context *c, Bytes packed) {
  z_stream *stream = CLONE(c, (&(z_stream){.next_in = packed.data, .avail_in = packed.size}));
  context_defer(c, end_stream, stream);
  Text text = {0};
  int status = inflateInit(stream);
  while (status == Z_OK) {
    unsigned char piece[4096];
    stream->next_out = piece;
    stream->avail_out = sizeof piece;
    status = inflate(stream, Z_NO_FLUSH);
    text_add_bytes(c, &text, piece, sizeof piece - stream->avail_out);
  }
  if (status != Z_STREAM_END)
    fail(c, ERROR_INVALID, "the artifact's text of its kernels is damaged; compile it again");
  return text;
}

Listing listing_unpack(Context *c, Bytes packed) {
  Text text = packed.size ? inflate_all(c, packed) : (Text){0};
  const char *all = text_string(&text);
  StringList parts = {0};
  for (size_t at = 0; at < text.size; at += strlen(all + at) + 1) PUSH(c, parts, all + at);
  Listing listing = {0};
  for (const char **part = parts.items; parts.count >= 4; part += 4, parts.count -= 4)
    PUSH(c, listing, (KernelText){part[0], part[1], part[2], part[3]});
  return listing;
}
