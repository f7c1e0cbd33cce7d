// Reads and writes as much of the zip format as .npz files use, zip64 included.
#ifndef TENON_TOOLS_ZIP_H
#define TENON_TOOLS_ZIP_H

#include "base/system.h"
#include "base/text.h"

typedef struct ZipEntry {
  const char *name;
  Bytes stored;
  uint64_t size; // once extracted
  uint32_t checksum;
  int method, flags;
} ZipEntry;

typedef LIST(ZipEntry) ZipEntryList;

// `path` names the file in messages.
ZipEntryList zip_entries(Context *c, const char *path, Bytes file);
// The entry's contents, with their checksum verified.
Bytes zip_extract(Context *c, const char *path, const ZipEntry *entry);

// A file to store, in two parts so that the larger need not be copied behind the smaller.
typedef struct ZipMember {
  const char *name;
  Bytes head, body;
} ZipMember;

// Stores the members uncompressed. The file appears whole or not at all.
void zip_write(Context *c, const char *path, const ZipMember *members, int count);

#endif
