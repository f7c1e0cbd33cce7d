// Writes a zip archive. It always uses the zip64 records, so that one path serves every size.
#include "tools/zip.h"

#include <string.h>
#include <zlib.h>

#include "tools/zip_format.h"

enum { VERSION_64 = 45, FIRST_OF_JANUARY_1980 = 0x21 };

typedef struct {
  Context *c;
  PendingFile *file;
  uint64_t size;
  Text records; // not yet in the file
} Writer;

static void put(Writer *writer, const void *data, size_t size) {
  text_add_bytes(writer->c, &writer->records, data, size);
  writer->size += size;
}

// Writes the records so far, and then `body` without copying it.
static void flush(Writer *writer, Bytes body) {
  file_append(writer->c, writer->file, writer->records.bytes, writer->records.size);
  file_append(writer->c, writer->file, body.data, body.size);
  writer->records.size = 0;
  writer->size += body.size;
}

static void put_number(Writer *writer, uint64_t number, int size) {
  FOR_RANGE (i, size) put(writer, &(unsigned char){number >> 8 * i}, 1);
}

typedef struct {
  const ZipMember *member;
  uint32_t checksum;
  uint64_t offset;
} Placement;

// A local header and a directory entry differ only in a few fields.
static void put_header(Writer *writer, const Placement *placement, bool in_directory) {
  const ZipMember *member = placement->member;
  int wide_size = in_directory ? 24 : 16;
  put_number(writer, in_directory ? DIRECTORY_ENTRY : LOCAL_HEADER, 4);
  if (in_directory) put_number(writer, VERSION_64, 2);
  put_number(writer, VERSION_64, 2);
  put_number(writer, FLAG_UTF8, 2);
  put_number(writer, STORED, 2);
  put_number(writer, 0, 2); // midnight
  put_number(writer, FIRST_OF_JANUARY_1980, 2);
  put_number(writer, placement->checksum, 4);
  put_number(writer, UINT64_MAX, 8); // both sizes
  put_number(writer, strlen(member->name), 2);
  put_number(writer, 4 + wide_size, 2);
  if (in_directory) {
    put(writer, (char[10]){0}, 10);    // no comment, disk number or attributes
    put_number(writer, UINT32_MAX, 4); // the offset
  }
  put(writer, member->name, strlen(member->name));
  put_number(writer, EXTRA_FIELD_64, 2);
  put_number(writer, wide_size, 2);
  FOR_RANGE (i, 2) put_number(writer, member->head.size + member->body.size, 8);
  if (in_directory) put_number(writer, placement->offset, 8);
}

static void put_end(Writer *writer, uint64_t directory, int count) {
  uint64_t end = writer->size;
  put_number(writer, END_RECORD_64, 4);
  put_number(writer, 44, 8); // the size of the rest of this record
  FOR_RANGE (i, 2) put_number(writer, VERSION_64, 2);
  put_number(writer, 0, 8); // disk numbers
  FOR_RANGE (i, 2) put_number(writer, count, 8);
  put_number(writer, end - directory, 8);
  put_number(writer, directory, 8);

  put_number(writer, END_LOCATOR_64, 4);
  put_number(writer, 0, 4);
  put_number(writer, end, 8);
  put_number(writer, 1, 4); // disks

  put_number(writer, END_RECORD, 4);
  put_number(writer, 0, 4);
  FOR_RANGE (i, 3) put_number(writer, UINT32_MAX, 4); // counts, size and offset are above
  put_number(writer, 0, 2);                           // no comment
}

// Given NULL, zlib restarts the checksum.
static uLong add_to_checksum(uLong checksum, Bytes bytes) {
  return bytes.size ? crc32_z(checksum, bytes.data, bytes.size) : checksum;
}

void zip_write(Context *c, const char *path, const ZipMember *members, int count) {
  Writer writer = {.c = c, .file = file_begin(c, path)};
  Placement *placements = NEW_ARRAY(c, Placement, count);
  FOR_RANGE (i, count) {
    const ZipMember *member = &members[i];
    if (strlen(member->name) > UINT16_MAX)
      fail(c, ERROR_UNSUPPORTED, "the name '%.40s...' is too long for a zip file", member->name);
    uint32_t checksum = add_to_checksum(add_to_checksum(0, member->head), member->body);
    placements[i] = (Placement){member, checksum, writer.size};
    put_header(&writer, &placements[i], false);
    put(&writer, member->head.data, member->head.size);
    flush(&writer, member->body);
  }
  uint64_t directory = writer.size;
  FOR_RANGE (i, count) put_header(&writer, &placements[i], true);
  put_end(&writer, directory, count);
  flush(&writer, (Bytes){0});
  file_commit(c, writer.file);
}
