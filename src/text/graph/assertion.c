// `assert` in a graph function: a check on sizes. In printed text its condition and its message are
// exact IR; by hand they are as in a script.
#include <string.h>

#include "base/system.h"
#include "ir/spell.h"
#include "text/graph/reader.h"

// Whether the reader of exact IR can read it: it compares no lists, and calls nothing of the scope.
static bool is_exact(GraphReader *r, const Syntax *s) {
  Context *c = r->c;
  if (s->kind == SYNTAX_NAME) {
    const Term *bound = scope_find(r->scope, s->word);
    return bound ? bound->kind == TERM_NUMBER : !syntax_attribute(c, s);
  }
  DType type;
  if (s->kind == SYNTAX_CALL && !literal_is_number(s) &&
      (s->value->kind != SYNTAX_NAME || (expr_kind_spelled(s->value->word, -1) == EXPR_CONSTANT &&
                                         !dtype_parse(s->value->word, &type))))
    return false;
  if (s->kind == SYNTAX_LIST || s->kind == SYNTAX_TUPLE || s->kind == SYNTAX_SUBSCRIPT)
    return false;
  FOR_EACH (part, s->kind == SYNTAX_CALL ? s->items : syntax_parts(c, s))
    if (!is_exact(r, part)) return false;
  return true;
}

static const Expr *read_asserted(GraphReader *r, Names *names, const Syntax *s) {
  if (!r->module->names_lines && !s->source->is_library && is_exact(r, s))
    return read_typed(names, exact_syntax(r, names, s), DTYPE_BOOL, 1);
  Term condition = evaluate_condition(r, s);
  if (condition.kind != TERM_NUMBER)
    syntax_fail(r->c, s,
                "a graph function asserts what follows from sizes; a script can assert "
                "on elements");
  return condition.number;
}

// A name that holds a string fills its place in the text now.
static const Syntax *with_strings_filled(GraphReader *r, const Syntax *message) {
  Context *c = r->c;
  if (!syntax_is_call(message, "message") || !message->items.count ||
      message->items.items[0]->kind != SYNTAX_STRING)
    return message;
  Syntax filled = *message, *text = CLONE(c, message->items.items[0]);
  filled.items = LIST_OF(c, SyntaxList, text);
  const char *done = "", *rest = text->word;
  FOR_EACH (item, SLICE(message->items, 1, message->items.count)) {
    const Term *bound = item->kind == SYNTAX_NAME ? scope_find(r->scope, item->word) : NULL;
    const char *place = strstr(rest, "{}");
    bool fills = place && bound && bound->kind == TERM_STRING;
    if (!fills) PUSH(c, filled.items, item);
    if (!place) continue;
    done = format(c, "%s%.*s%s", done, (int)(place - rest), rest,
                  fills ? spell_literally(c, bound->string) : "{}");
    rest = place + 2;
  }
  text->word = name_format(c, "%s%s", done, rest);
  return CLONE(c, &filled);
}

void read_check(GraphReader *r, const Syntax *s) {
  Context *c = r->c;
  Names names = {.c = c};
  Binding draft = {BINDING_CHECK, .check.condition = read_asserted(r, &names, s->condition)};
  const char *quoted = spell_literally(c, syntax_text(c, s->condition));
  draft.check.message = (Message){.text = format(c, "`%s` does not hold", quoted)};
  if (s->value) {
    const Syntax *message = exact_syntax(r, &names, with_strings_filled(r, s->value));
    draft.check.message = read_message(&names, message);
    if (message->kind == SYNTAX_STRING && r->module->names_lines)
      draft.check.message.text = spell_literally(c, message->word);
    draft.site = read_site(&names, message);
  }
  // A branch that is never taken may assert what is false; a function that always fails is wrong.
  bool is_false = expr_is(draft.check.condition, false) && !r->module->is_printed && !r->in_region;
  if (is_false) syntax_reject(c, s->condition, spell_message(c, draft.check.message));
  if (r->module->names_lines)
    draft.check.message.text = format(
        c, "%s: %s", spell_literally(c, path_base(syntax_place(c, s))), draft.check.message.text);
  if (!expr_is(draft.check.condition, true)) add_binding(r, s, draft);
}
