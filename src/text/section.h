// The data section holds a text's large constants, each of which says only `constant(offset=N)`.
// It is the last statement, and has the bytes or names the file that has them:
//
//   data(hex="0000803f...")
//   data(file="tenon-5f0c2a91d3e47b86.data", size=102400, checksum=0x5f0c2a91d3e47b86)
#ifndef TENON_TEXT_SECTION_H
#define TENON_TEXT_SECTION_H

#include "base/system.h"
#include "text/syntax.h"

// A section that is being printed. `{0}` is an empty one that stays in the text.
typedef struct Section {
  const char *folder; // for its file; or NULL
  LIST(Bytes) pieces;
  Set placed;
  int64_t size;
} Section;

// Returns the offset of these bytes. Equal ones are stored once.
int64_t section_add(Context *c, Section *section, Bytes bytes);
// Adds the statement to `text`, and writes the file; nothing for an empty section.
void section_print(Context *c, const Section *section, Text *text);

// Bytes that constants point into.
typedef struct Store {
  Bytes bytes;
  const char *path; // NULL if they are in the text
} Store;

// `stores` remembers what one text has opened. This reads the section into it, and returns the
// other statements.
SyntaxList section_take(Context *c, Map *stores, SyntaxList statements);
const Store *store_of_section(Context *c, const Map *stores, const Syntax *user);
// `path` is a string; a relative one starts at the folder of the text that it stands in.
const Store *store_of_file(Context *c, Map *stores, const Syntax *path);

// A string of hexadecimal digits, in which blank space means nothing.
const char *print_hex(Context *c, const Bytes *pieces, int count);
Bytes read_hex(Context *c, const Syntax *s);

#endif
