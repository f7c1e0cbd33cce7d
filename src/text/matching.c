// Matches arguments to parameters, and says what does not fit.
#include "text/matching.h"

#include <string.h>

#include "ir/spell.h"
#include "text/reader.h"

static const char *list_parameters(Context *c, const Matching *m) {
  return m->parameters.count ? join(c, m->parameters, ", ") : "nothing";
}

// A model's name for an input may be any text; as a keyword it is spelled as an identifier.
static int find_parameter(Context *c, StringList parameters, Name keyword) {
  for (int i = parameters.count - 1; i >= 0; i--)
    if (string_equal(parameters.items[i], keyword)) return i;
  FOR_RANGE (i, parameters.count)
    if (*parameters.items[i] != '*' &&
        string_equal(spell_identifier(c, parameters.items[i]), keyword))
      return i;
  return -1;
}

static int take_named(Context *c, const Matching *m, Name keyword, const Syntax *at) {
  FOR_EACH (item, m->call->items)
    if (item->kind == SYNTAX_KEYWORD && item->word == keyword) at = item;
  int position = find_parameter(c, m->parameters, keyword);
  if (position < 0)
    syntax_fail(c, at, "`%s` has no parameter `%s`; it takes %s%s", m->callee, keyword,
                list_parameters(c, m), suggest(c, keyword, m->parameters));
  if (CONTAINS(m->taken, position)) syntax_fail(c, at, "`%s` is given twice", keyword);
  return position;
}

int matching_take(Context *c, Matching *m, Name keyword, const Syntax *argument) {
  int position = keyword ? take_named(c, m, keyword, argument) : m->next;
  bool is_past = !m->parameters.items || position == m->parameters.count;
  if (is_past || string_equal(m->parameters.items[position], "*"))
    syntax_fail(c, argument, "`%s` has no place for this argument; it takes %s", m->callee,
                list_parameters(c, m));
  if (*m->parameters.items[position] == '*') return position;
  m->next += !keyword;
  PUSH(c, m->taken, position);
  return position;
}

void matching_fail_missing(Context *c, const Matching *m, int position) {
  syntax_fail(c, m->call, "`%s` is missing; `%s` takes %s", m->parameters.items[position],
              m->callee, list_parameters(c, m));
}

const Syntax **call_arguments(Context *c, const Syntax *call, const char *signature) {
  Matching m = {call, syntax_text(c, call->value), .next = 0};
  IntegerList required = {0};
  int star = INT32_MAX;
  for (const char *p = signature; *p; p += strspn(p, "=, ")) {
    size_t size = strcspn(p, "=,");
    if (*p == '*') star = m.parameters.count;
    if (*p != '*' && p[size] != '=') PUSH(c, required, m.parameters.count);
    PUSH(c, m.parameters, name_of_bytes(c, p, size));
    p += size;
  }
  const Syntax **matched = NEW_ARRAY(c, const Syntax *, m.parameters.count);
  FOR_EACH (item, call->items) {
    bool named = item->kind == SYNTAX_KEYWORD;
    int position = matching_take(c, &m, named ? item->word : NULL, item);
    matched[position - (position > star)] = named ? item->value : item;
  }
  FOR_EACH (position, required)
    if (!CONTAINS(m.taken, position)) matching_fail_missing(c, &m, (int)position);
  return matched;
}
