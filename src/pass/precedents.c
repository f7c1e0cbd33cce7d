// A constant is known by a sample of the largest piece of data that it is made from, so neither its
// name nor a scale that was folded into it matters.
#include "pass/precedents.h"

#include <inttypes.h>

#include "base/integer.h"

typedef struct Answer {
  int entry;
  int64_t value;
} Answer;

static Name key_of(Context *c, const char *question, const Value *constant) {
  enum { SAMPLE_BYTES = 4096 };
  const void *largest = NULL;
  int64_t size = 0;
  FOR_EACH (data, constant_sources(c, constant)) {
    int64_t bytes = type_count(c, data->type) * dtype_bytes(data->type->element);
    if (bytes > size) largest = data->definition->data.bytes, size = bytes;
  }
  if (!size) return NULL;
  uint64_t hash = hash_bytes(size, largest, integer_min(size, SAMPLE_BYTES));
  return name_format(c, "%s %" PRIx64, question, hash);
}

int64_t precedent_find(Context *c, const Precedents *precedents, const char *question,
                       ValueList constants) {
  FOR_RANGE (i, precedents ? constants.count : 0) {
    Name key = key_of(c, question, constants.items[i]);
    const Answer *answer = key ? map_get(&precedents->answers, key) : NULL;
    if (answer && answer->entry < precedents->entry) return answer->value;
  }
  return 0;
}

void precedent_set(Context *c, Precedents *precedents, const char *question, ValueList constants,
                   int64_t answer) {
  FOR_RANGE (i, precedents ? constants.count : 0) {
    Name key = key_of(c, question, constants.items[i]);
    Answer given = {precedents->entry, answer};
    if (key && !map_get(&precedents->answers, key))
      map_put(c, &precedents->answers, key, CLONE(c, &given));
  }
}
