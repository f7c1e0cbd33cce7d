// Reads a zip archive, checking every offset and size against the file.
#include "tools/zip.h"

#include <limits.h>
#include <string.h>

#define ZLIB_CONST
#include <zlib.h>

#include "tools/zip_format.h"

typedef struct {
  Context *c;
  const char *path;
  Bytes rest;
} Reader;

static _Noreturn void damaged(Context *c, const char *path, const char *evidence) {
  fail(c, ERROR_INVALID, "'%s' is truncated or damaged (%s); save or copy it again", path,
       evidence);
}

static Bytes take(Reader *reader, uint64_t size) {
  if (size > reader->rest.size) damaged(reader->c, reader->path, "a record is cut short");
  Bytes taken = {reader->rest.data, size};
  reader->rest = (Bytes){taken.data + size, reader->rest.size - size};
  return taken;
}

static uint64_t take_number(Reader *reader, int size) {
  Bytes bytes = take(reader, size);
  uint64_t number = 0;
  FOR_RANGE (i, size) number |= (uint64_t)bytes.data[i] << 8 * i;
  return number;
}

static void take_signature(Reader *reader, uint32_t signature) {
  if (take_number(reader, 4) != signature)
    damaged(reader->c, reader->path, "a record is not where the directory says");
}

static Reader seek(Reader file, uint64_t offset) {
  take(&file, offset);
  return file;
}

static bool has_signature(Reader file, uint64_t offset, uint32_t signature) {
  Reader reader = seek(file, offset);
  return take_number(&reader, 4) == signature;
}

// Only a comment, of at most 65535 bytes, may follow the end record.
static uint64_t find_end_record(Reader file) {
  for (uint64_t back = END_RECORD_SIZE;
       back <= file.rest.size && back <= END_RECORD_SIZE + UINT16_MAX; back++)
    if (has_signature(file, file.rest.size - back, END_RECORD)) return file.rest.size - back;
  damaged(file.c, file.path, "it has no zip directory");
}

static Reader find_directory(Reader file, uint64_t *count) {
  uint64_t end = find_end_record(file);
  Reader record = seek(file, end + 10);
  bool wide =
      end >= END_LOCATOR_SIZE && has_signature(file, end - END_LOCATOR_SIZE, END_LOCATOR_64);
  if (wide) {
    Reader locator = seek(file, end - END_LOCATOR_SIZE + 8);
    record = seek(file, take_number(&locator, 8));
    take_signature(&record, END_RECORD_64);
    take(&record, 28); // its size, versions and disk numbers
  }
  *count = take_number(&record, wide ? 8 : 2);
  take(&record, wide ? 8 : 4); // the directory's size
  return seek(file, take_number(&record, wide ? 8 : 4));
}

// The zip64 field holds, in order, just those of the numbers that did not fit.
static void widen(Reader extra, uint64_t *const numbers[3]) {
  while (extra.rest.size >= 4) {
    uint64_t kind = take_number(&extra, 2);
    Reader field = {extra.c, extra.path, take(&extra, take_number(&extra, 2))};
    FOR_RANGE (i, 3)
      if (kind == EXTRA_FIELD_64 && *numbers[i] == UINT32_MAX) *numbers[i] = take_number(&field, 8);
  }
}

static Bytes stored_data(Reader file, uint64_t offset, uint64_t size) {
  Reader local = seek(file, offset);
  take_signature(&local, LOCAL_HEADER);
  take(&local, 22); // what the directory repeats
  uint64_t name_size = take_number(&local, 2), extra_size = take_number(&local, 2);
  take(&local, name_size + extra_size);
  return take(&local, size);
}

static ZipEntry take_entry(Reader file, Reader *directory) {
  ZipEntry entry;
  take_signature(directory, DIRECTORY_ENTRY);
  take(directory, 4); // versions
  entry.flags = (int)take_number(directory, 2);
  entry.method = (int)take_number(directory, 2);
  take(directory, 4); // time and date
  entry.checksum = (uint32_t)take_number(directory, 4);
  uint64_t stored_size = take_number(directory, 4);
  entry.size = take_number(directory, 4);
  uint64_t name_size = take_number(directory, 2), extra_size = take_number(directory, 2);
  uint64_t comment_size = take_number(directory, 2);
  take(directory, 8); // disk number and attributes
  uint64_t offset = take_number(directory, 4);
  entry.name = format(file.c, "%.*s", (int)name_size, take(directory, name_size).data);
  widen((Reader){file.c, file.path, take(directory, extra_size)},
        (uint64_t *[]){&entry.size, &stored_size, &offset});
  take(directory, comment_size);
  entry.stored = stored_data(file, offset, stored_size);
  return entry;
}

ZipEntryList zip_entries(Context *c, const char *path, Bytes file) {
  Reader reader = {c, path, file};
  uint64_t count;
  Reader directory = find_directory(reader, &count);
  ZipEntryList entries = {0};
  for (uint64_t i = 0; i < count; i++) PUSH(c, entries, take_entry(reader, &directory));
  return entries;
}

// zlib counts in 32 bits, so a large entry takes several rounds.
static uInt at_most_a_round(size_t size) { return size < UINT_MAX ? (uInt)size : UINT_MAX; }

static Bytes inflate_entry(Context *c, const char *path, const ZipEntry *entry) {
  enum { GREATEST_RATIO = 1032 }; // of deflate; so a wrong size cannot ask for absurd memory
  if (entry->size / GREATEST_RATIO > entry->stored.size) damaged(c, path, "a size is impossible");
  unsigned char *data = allocate(c, entry->size);
  z_stream stream = {.next_in = entry->stored.data, .next_out = data};
  int status = inflateInit2(&stream, -MAX_WBITS);
  while (status == Z_OK) {
    stream.avail_in = at_most_a_round(entry->stored.size - stream.total_in);
    stream.avail_out = at_most_a_round(entry->size - stream.total_out);
    status = inflate(&stream, Z_NO_FLUSH);
  }
  inflateEnd(&stream);
  if (status == Z_MEM_ERROR) fail(c, ERROR_UNSUPPORTED, "out of memory");
  if (status != Z_STREAM_END) damaged(c, path, format(c, "%s does not decompress", entry->name));
  return (Bytes){data, stream.total_out};
}

Bytes zip_extract(Context *c, const char *path, const ZipEntry *entry) {
  if (entry->flags & FLAG_ENCRYPTED || (entry->method != STORED && entry->method != DEFLATED))
    fail(c, ERROR_UNSUPPORTED,
         "%s in '%s' is encrypted, or compressed with something other than deflate; save it with "
         "numpy.savez or numpy.savez_compressed",
         entry->name, path);
  Bytes contents = entry->method == STORED ? entry->stored : inflate_entry(c, path, entry);
  if (contents.size != entry->size || crc32_z(0, contents.data, contents.size) != entry->checksum)
    damaged(c, path, format(c, "%s has the wrong checksum", entry->name));
  return contents;
}
