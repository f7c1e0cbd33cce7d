// The zip format. An archive ends with a directory of its entries, each pointing at a local header
// that precedes the data. A size or offset of 0xffffffff is found in a zip64 record instead.
#ifndef TENON_TOOLS_ZIP_FORMAT_H
#define TENON_TOOLS_ZIP_FORMAT_H

enum {
  LOCAL_HEADER = 0x04034b50,
  DIRECTORY_ENTRY = 0x02014b50,
  END_RECORD = 0x06054b50,
  END_RECORD_64 = 0x06064b50,
  END_LOCATOR_64 = 0x07064b50,
};
enum { END_RECORD_SIZE = 22, END_LOCATOR_SIZE = 20, EXTRA_FIELD_64 = 1 };
enum { STORED = 0, DEFLATED = 8 };
enum { FLAG_ENCRYPTED = 1, FLAG_UTF8 = 1 << 11 };

#endif
