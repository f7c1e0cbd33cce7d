// Text in aligned columns, and quantities in readable units.
#ifndef TENON_BASE_TABLE_H
#define TENON_BASE_TABLE_H

#include "base/text.h"

typedef struct Table {
  const char *alignment; // a letter for each column: l or r
  StringList cells;      // row by row
} Table;

#define TABLE_ROW(c, table, ...) APPEND(c, (table).cells, LIST_OF(c, StringList, __VA_ARGS__))

// Control characters in a cell are shown as ?, since names come from the model.
void table_print(Context *c, Text *out, const Table *table);

// 12300000 and "B" give "12.3 MB".
const char *table_quantity(Context *c, double amount, const char *unit);

#endif
