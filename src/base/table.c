// Text in aligned columns.
#include "base/table.h"

#include <string.h>

#include "base/integer.h"

// Counts characters, by leaving out the bytes that continue one in UTF-8.
static int cell_width(const char *cell) {
  int width = 0;
  for (; *cell; cell++) width += (*cell & 0xc0) != 0x80;
  return width;
}

static void print_cell(Context *c, Text *out, const char *cell) {
  for (; *cell; cell++)
    text_add_bytes(c, out, (unsigned char)*cell < ' ' || *cell == 0x7f ? "?" : cell, 1);
}

void table_print(Context *c, Text *out, const Table *table) {
  int columns = (int)strlen(table->alignment);
  int *widths = NEW_ARRAY(c, int, columns);
  FOR_RANGE (i, table->cells.count)
    widths[i % columns] = (int)integer_max(widths[i % columns], cell_width(table->cells.items[i]));

  int owed = 0; // spaces, which are printed only if something follows them
  FOR_RANGE (i, table->cells.count) {
    const char *cell = table->cells.items[i];
    int column = i % columns, padding = widths[column] - cell_width(cell);
    int before = table->alignment[column] == 'r' ? padding : 0;
    owed += before;
    if (*cell) {
      text_format(c, out, "%*s", owed, "");
      print_cell(c, out, cell);
      owed = 0;
    }
    owed += padding - before + 2;
    if (column == columns - 1) {
      text_add(c, out, "\n");
      owed = 0;
    }
  }
}

const char *table_quantity(Context *c, double amount, const char *unit) {
  static const char *const prefixes[] = {"", "k", "M", "G", "T", "P"};
  int power = 0;
  for (; amount >= 999.5 && power < COUNT_OF(prefixes) - 1; power++) amount /= 1000;
  return format(c, "%.3g %s%s", amount, prefixes[power], unit);
}
