// Finds what a mistyped word was meant to be.
#include <string.h>

#include "base/integer.h"
#include "base/text.h"

static int edit_distance(Context *c, const char *a, const char *b) {
  int length = (int)strlen(b), *row = NEW_ARRAY(c, int, length + 1);
  FOR_RANGE (j, length + 1) row[j] = j;
  for (; *a; a++) {
    int diagonal = row[0]++;
    FOR_RANGE (j, length) {
      int replaced = diagonal + (*a != b[j]);
      diagonal = row[j + 1];
      row[j + 1] = (int)integer_min(replaced, integer_min(row[j], row[j + 1]) + 1);
    }
  }
  return row[length];
}

const char *suggest(Context *c, const char *word, StringList choices) {
  const char *nearest = NULL, *letters = word + strspn(word, "-");
  int least = strlen(letters) < 4 ? 2 : 3;
  FOR_EACH (choice, choices) {
    int distance = edit_distance(c, word, choice);
    if (strlen(letters) > 2 && strstr(choice, letters)) distance = (int)integer_min(distance, 2);
    if (distance < least || (distance == least && !nearest && strstr(choice, letters)))
      nearest = choice, least = distance;
  }
  return nearest ? format(c, "; did you mean %s?", nearest) : "";
}
