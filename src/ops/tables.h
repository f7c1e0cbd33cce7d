// Some operators carry a whole model in their attributes. A row's `tables` function checks those
// once, and turns them into constants, which its composition gets by name in place of lists.
#ifndef TENON_OPS_TABLES_H
#define TENON_OPS_TABLES_H

#include "ir/builder.h"

typedef struct Tables {
  Context *c;
  Builder *b;
  const Binding *call;
  AttributeList attributes; // the call's, and the numbers that are added
  Map constants;            // by name
} Tables;

// The elements of a list, or of a constant tensor. One that is absent has none.
typedef struct Column {
  const char *name;
  DType type; // a list's is int64, float32 or string
  Scalar *items;
  int count;
} Column;

Column column_create(Context *c, const char *name, DType type, int count);
Column column_of_attribute(Context *c, const Attribute *attribute); // a list, or one element
// The one that has elements among `names`, which are separated by spaces. Two are an error.
Column tables_column(const Tables *t, const char *names);
// Fails unless they are equally long.
void column_check_length(Context *c, Column column, Column model);
double column_real(Column column, int position);

int64_t tables_integer(const Tables *t, const char *name); // 0 if it is absent
void tables_add_integer(Tables *t, const char *name, int64_t integer);
// A vector; or, with a `width`, a matrix.
void tables_add(Tables *t, const char *name, Column column);
void tables_add_rows(Tables *t, const char *name, Column column, int width);

// Makes each list a constant of the same name. One that is empty counts as absent.
void tables_of_lists(Tables *t);

// dictionary.c. Adds NAME_keys, the distinct keys in the order that `key_place` searches, and
// NAME_places, where each stood in `keys`. Of equal keys the last counts, or the first.
void tables_add_dictionary(Tables *t, const char *name, Column keys, bool last_wins);
// Those of the TfIdfVectorizer.
void tables_of_ngrams(Tables *t);

#endif
