// Dictionaries as sorted tables, which `key_place` of dictionary.tns searches. Strings are in the
// order of their handles, so no search looks at their text.
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

#include "base/integer.h"
#include "ops/tables.h"

typedef struct Entry {
  int64_t order; // equal exactly where the keys are
  int place;
} Entry;

// A float's bits ascend with it if it is positive. Every NaN is one key, and comes last.
static int64_t order_of(DType type, Scalar key) {
  if (!dtype_is_float(type)) return key.integer;
  if (isnan(key.real)) return INT64_MAX;
  return signbit(key.real) ? -(key.integer & INT64_MAX) : key.integer;
}

static int compare_entries(const void *left, const void *right) {
  const Entry *a = left, *b = right;
  return a->order != b->order ? (a->order > b->order) - (a->order < b->order) : a->place - b->place;
}

void tables_add_dictionary(Tables *t, const char *name, Column keys, bool last_wins) {
  Context *c = t->c;
  Entry *entries = NEW_ARRAY(c, Entry, keys.count);
  FOR_RANGE (i, keys.count) entries[i] = (Entry){order_of(keys.type, keys.items[i]), i};
  qsort(entries, (size_t)keys.count, sizeof *entries, compare_entries);
  Column sorted = column_create(c, name, keys.type, keys.count);
  Column places = column_create(c, name, DTYPE_INT64, keys.count);
  int count = 0;
  FOR_RANGE (i, keys.count) {
    bool repeats = i && entries[i].order == entries[i - 1].order;
    if (repeats && !last_wins) continue;
    count += !repeats;
    sorted.items[count - 1] = keys.items[entries[i].place];
    places.items[count - 1].integer = entries[i].place;
  }
  sorted.count = places.count = count;
  tables_add(t, format(c, "%s_keys", name), sorted);
  tables_add(t, format(c, "%s_places", name), places);
}

// N-grams make a trie. Its root is state 0, and edge `e` leads to state `e + 1`. An edge's key is
// `state * tokens + token`, where a token is the first place in the pool that holds it.
typedef struct Trie {
  Context *c;
  Column pool, edges, ngrams; // the last has the n-gram that each edge ends, or -1
  Set tokens, keys;
} Trie;

static bool same_integer(const void *stored, const void *candidate) {
  return ((const Scalar *)stored)->integer == ((const Scalar *)candidate)->integer;
}

// The position of the first item in `column` that equals the one at `position`.
static int first_equal(Context *c, Set *seen, Column column, int position) {
  const Scalar *item = &column.items[position];
  uint64_t hash = hash_mix(0, (uint64_t)item->integer);
  const Scalar *found = set_find(seen, hash, same_integer, item);
  if (!found) set_add(c, seen, hash, found = item);
  return (int)(found - column.items);
}

static void add_ngram(Trie *trie, int begin, int length, int ngram) {
  int edge = -1;
  FOR_RANGE (i, length) {
    int token = first_equal(trie->c, &trie->tokens, trie->pool, begin + i);
    int fresh = trie->edges.count;
    trie->edges.items[fresh].integer = (edge + INT64_C(1)) * trie->pool.count + token;
    trie->ngrams.items[fresh].integer = -1;
    edge = first_equal(trie->c, &trie->keys, trie->edges, fresh);
    trie->edges.count += edge == fresh;
  }
  if (trie->ngrams.items[edge].integer >= 0)
    fail(trie->c, ERROR_INVALID, "'%s' repeats an n-gram, at item %d", trie->pool.name, begin);
  trie->ngrams.items[edge].integer = ngram;
}

static int64_t count_columns(Context *c, Column indexes) {
  int64_t count = 0;
  FOR_RANGE (i, indexes.count) {
    int64_t index = indexes.items[i].integer;
    if (index < 0 || index >= INT32_MAX)
      fail(c, ERROR_INVALID, "'ngram_indexes' holds %" PRId64 "; it must be from 0 to %d", index,
           INT32_MAX - 1);
    count = integer_max(count, index + 1);
  }
  return count;
}

void tables_of_ngrams(Tables *t) {
  Context *c = t->c;
  Column pool = tables_column(t, "pool_int64s pool_strings");
  Column starts = tables_column(t, "ngram_counts"), indexes = tables_column(t, "ngram_indexes");
  if (!pool.count) fail(c, ERROR_INVALID, "there is no 'pool_int64s' or 'pool_strings'");
  tables_add_integer(t, "width", count_columns(c, indexes));
  Trie trie = {c, pool, column_create(c, "edges", DTYPE_INT64, pool.count),
               .ngrams = column_create(c, "ngrams", DTYPE_INT64, pool.count)};
  trie.edges.count = 0;
  int ngrams = 0;
  for (int length = 1; length <= starts.count; length++) {
    int64_t begin = starts.items[length - 1].integer;
    int64_t end = length < starts.count ? starts.items[length].integer : pool.count;
    if (begin < 0 || end < begin || end > pool.count || (end - begin) % length)
      fail(c, ERROR_INVALID,
           "'ngram_counts' puts the %d-grams from %" PRId64 " to %" PRId64 " of a pool of %d; "
           "they must lie in it, and be whole",
           length, begin, end, pool.count);
    for (; begin < end; begin += length) {
      if (ngrams == indexes.count)
        fail(c, ERROR_INVALID, "'ngram_indexes' has %d items; it needs one for each n-gram",
             ngrams);
      add_ngram(&trie, (int)begin, length, ngrams++);
    }
  }
  trie.ngrams.count = trie.edges.count;
  tables_add_integer(t, "tokens", pool.count);
  tables_add_dictionary(t, "token", pool, false);
  tables_add_dictionary(t, "edge", trie.edges, false);
  tables_add(t, "ngrams", trie.ngrams);
  tables_of_lists(t);
}
