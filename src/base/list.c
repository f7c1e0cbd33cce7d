// The untyped halves of the list macros.
#include "base/list.h"

#include <limits.h>
#include <string.h>

void *list_grow(Context *c, void *items, int count, ListRoom **room, size_t item_size) {
  // Only the longest copy of a list may extend the array that they share.
  if (*room && (*room)->used == count && count < (*room)->capacity) {
    (*room)->used++;
    return items;
  }
  if (count > INT_MAX / 2) fail(c, ERROR_UNSUPPORTED, "a list has over %d items", INT_MAX / 2);
  ListRoom larger = {count + 1, count < 2 ? 4 : 2 * count};
  void *moved = allocate(c, item_size * (size_t)larger.capacity);
  if (count) memcpy(moved, items, item_size * (size_t)count);
  *room = CLONE(c, &larger);
  return moved;
}

int list_find(const void *items, int count, const void *item, size_t item_size) {
  // A constant size makes one instruction of the comparison.
  bool is_word = item_size == sizeof(uint64_t);
  FOR_RANGE (i, count) {
    const char *other = (const char *)items + (size_t)i * item_size;
    if (is_word ? memcmp(other, item, sizeof(uint64_t)) == 0 : memcmp(other, item, item_size) == 0)
      return i;
  }
  return -1;
}

bool list_equal(const void *a, int a_count, const void *b, int b_count, size_t item_size) {
  return a_count == b_count && (!a_count || memcmp(a, b, item_size * (size_t)a_count) == 0);
}
