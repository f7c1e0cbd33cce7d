// Operators' attributes, the reader beside the printer.
#include <inttypes.h>

#include "ir/spell.h"
#include "text/argument.h"
#include "text/function.h"

static const char *print_real(Context *c, double real) {
  return spell_scalar(c, DTYPE_FLOAT64, (Scalar){.real = real});
}

const char *spell_attribute(Context *c, Attribute attribute) {
  StringList items = {0};
  bool has_typed = false;
  switch (attribute.kind) {
  case ATTRIBUTE_INTEGER: return format(c, "%" PRId64, attribute.integer);
  case ATTRIBUTE_REAL: return print_real(c, attribute.real);
  case ATTRIBUTE_STRING: return spell_string(c, attribute.string);
  case ATTRIBUTE_INTEGERS:
    FOR_EACH (integer, attribute.integers) PUSH(c, items, format(c, "%" PRId64, integer));
    break;
  case ATTRIBUTE_REALS:
    FOR_EACH (real, attribute.reals) PUSH(c, items, print_real(c, real));
    if (!items.count) return "reals()";
    break;
  case ATTRIBUTE_STRINGS:
    FOR_EACH (string, attribute.strings) PUSH(c, items, spell_string(c, string));
    if (!items.count) return "strings()";
    break;
  case ATTRIBUTE_EXPRESSIONS:
    FOR_EACH (e, attribute.expressions) {
      PUSH(c, items, spell_expr(c, e));
      has_typed |= !expr_is_constant(e) || e->type != DTYPE_INDEX;
    }
    if (!has_typed) return print_call(c, "expressions", items);
    break;
  }
  return format(c, "[%s]", join(c, items, ", "));
}

const char *print_attribute(Context *c, Attribute attribute) {
  return format(c, "%s=%s", spell_undotted(c, attribute.name), spell_attribute(c, attribute));
}

static AttributeKind attribute_kind(Context *c, const Syntax *s) {
  if (s->kind == SYNTAX_INTEGER || s->kind == SYNTAX_STRING)
    return s->kind == SYNTAX_INTEGER ? ATTRIBUTE_INTEGER : ATTRIBUTE_STRING;
  if (literal_is_number(s)) return ATTRIBUTE_REAL;
  if (syntax_is_name(s, "True") || syntax_is_name(s, "False")) return ATTRIBUTE_INTEGER;
  if (syntax_is_call(s, "reals")) return ATTRIBUTE_REALS;
  if (syntax_is_call(s, "strings")) return ATTRIBUTE_STRINGS;
  if (syntax_is_call(s, "expressions")) return ATTRIBUTE_EXPRESSIONS;
  if (s->kind != SYNTAX_LIST && s->kind != SYNTAX_TUPLE)
    syntax_fail(c, s, "an attribute is a number, a string or a list");
  AttributeKind kind = ATTRIBUTE_INTEGERS;
  FOR_EACH (item, s->items) {
    if (item->kind == SYNTAX_STRING) return ATTRIBUTE_STRINGS;
    if (!literal_is_number(item)) return ATTRIBUTE_EXPRESSIONS;
    if (item->kind != SYNTAX_INTEGER) kind = ATTRIBUTE_REALS;
  }
  return kind;
}

Attribute read_attribute(Names *names, const Syntax *keyword) {
  Context *c = names->c;
  const Syntax *s = keyword->value;
  Attribute attribute = {.name = keyword->word, .kind = attribute_kind(c, s), .integers = {0}};
  switch (attribute.kind) {
  case ATTRIBUTE_INTEGER:
    attribute.integer =
        s->kind == SYNTAX_NAME ? literal_bool(c, s) : literal_integer(c, s, INT64_MIN, INT64_MAX);
    break;
  case ATTRIBUTE_REAL: attribute.real = literal_number(c, s, DTYPE_FLOAT64, false).real; break;
  case ATTRIBUTE_STRING: attribute.string = s->word; break;
  case ATTRIBUTE_INTEGERS:
    FOR_EACH (item, s->items)
      PUSH(c, attribute.integers, literal_integer(c, item, INT64_MIN, INT64_MAX));
    break;
  case ATTRIBUTE_REALS:
    FOR_EACH (item, s->items)
      PUSH(c, attribute.reals, literal_number(c, item, DTYPE_FLOAT64, false).real);
    break;
  case ATTRIBUTE_STRINGS:
    FOR_EACH (item, s->items) PUSH(c, attribute.strings, literal_string(c, item));
    break;
  case ATTRIBUTE_EXPRESSIONS:
    FOR_EACH (item, s->items) PUSH(c, attribute.expressions, read_value(names, item));
    break;
  }
  return attribute;
}
