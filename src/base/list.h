// Typed lists in the arena. A list is a small value, and `{0}` is the empty one. Pushing onto a
// copy never disturbs the original, so immutable nodes share their lists freely.
#ifndef TENON_BASE_LIST_H
#define TENON_BASE_LIST_H

#include "base/context.h"

// What the copies of one list know about the array that they share.
typedef struct ListRoom {
  int used, capacity;
} ListRoom;

#define LIST(type)                                                                                 \
  struct {                                                                                         \
    type *items;                                                                                   \
    int count;                                                                                     \
    ListRoom *room;                                                                                \
  }

typedef LIST(int64_t) IntegerList;
typedef LIST(const char *) StringList;

// Returns the array to use for `count + 1` items.
void *list_grow(Context *c, void *items, int count, ListRoom **room, size_t item_size);

#define ITEM_TYPE(list) __typeof__(*(list).items)
#define ITEM_SIZE(list) sizeof(ITEM_TYPE(list))
#define LAST(list) ((list).items[(list).count - 1])

// `list` is an lvalue without side effects; the item is evaluated first, and once.
#define PUSH(c, list, ...)                                                                         \
  do {                                                                                             \
    ITEM_TYPE(list) pushed_ = (__VA_ARGS__);                                                       \
    (list).items = list_grow(c, (list).items, (list).count, &(list).room, ITEM_SIZE(list));        \
    (list).items[(list).count++] = pushed_;                                                        \
  } while (0)

// For a stack, of which no copy exists.
#define POP(list) ((list).room->used--, (list).items[--(list).count])

#define APPEND(c, list, more)                                                                      \
  do {                                                                                             \
    FOR_EACH (appended_, more) PUSH(c, list, appended_);                                           \
  } while (0)

// LIST_OF(c, ExprList, a, b)
#define LIST_OF(c, type, ...) LIST_FROM_(c, type, ((ITEM_TYPE((type){0})[]){__VA_ARGS__}))
#define LIST_FROM_(c, type, array)                                                                 \
  ((type){allocate_copy(c, array, sizeof(array)), sizeof(array) / ITEM_SIZE((type){0}), NULL})

// A copy whose items may be assigned.
#define LIST_COPY(c, list)                                                                         \
  ((__typeof__(list)){allocate_copy(c, (list).items, ITEM_SIZE(list) * (size_t)(list).count),      \
                      (list).count, NULL})

// The items from `begin` up to `end`, shared.
#define SLICE(list, begin, end)                                                                    \
  ((end) > (begin) ? (__typeof__(list)){(list).items + (begin), (end) - (begin), NULL}             \
                   : (__typeof__(list)){0})

// For lists of pointers or integers: the position of an item, or -1; and equality.
int list_find(const void *items, int count, const void *item, size_t item_size);
bool list_equal(const void *a, int a_count, const void *b, int b_count, size_t item_size);
#define INDEX_OF(list, item)                                                                       \
  list_find((list).items, (list).count, (ITEM_TYPE(list)[]){item}, ITEM_SIZE(list))
#define CONTAINS(list, item) (INDEX_OF(list, item) >= 0)
#define LISTS_EQUAL(a, b) list_equal((a).items, (a).count, (b).items, (b).count, ITEM_SIZE(a))

#define PUSH_UNIQUE(c, list, item)                                                                 \
  do {                                                                                             \
    ITEM_TYPE(list) unique_ = (item);                                                              \
    if (!CONTAINS(list, unique_)) PUSH(c, list, unique_);                                          \
  } while (0)

// Declares `item` and gives it a copy of each item in turn. `list` is evaluated once.
#define FOR_EACH(item, list)                                                                       \
  for (__typeof__(((void)0, (list))) item##_rest = (list), *item##_once = &item##_rest;            \
       item##_once; item##_once = NULL)                                                            \
    for (ITEM_TYPE(item##_rest) item;                                                              \
         item##_rest.count-- > 0 && ((item) = *item##_rest.items++, true);)

#define FOR_RANGE(i, count) for (int i = 0; i < (count); i++)

#endif
