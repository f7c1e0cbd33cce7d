// Sizes, tensor types, messages and sites: what kernels and graphs write alike. Each reader stands
// beside its printer.
#include "text/function.h"

#include <inttypes.h>
#include <string.h>

#include "ir/spell.h"

enum { LINE_WIDTH = 100 };

void print_line(Printer *p, const char *pattern, ...) {
  va_list arguments;
  va_start(arguments, pattern);
  const char *line = format_list(p->c, pattern, arguments);
  va_end(arguments);
  text_format(p->c, &p->text, "%*s", 4 * p->depth, "");
  text_add(p->c, &p->text, line);
  text_add(p->c, &p->text, "\n");
}

const char *print_call(Context *c, const char *callee, StringList arguments) {
  return format(c, "%s(%s)", callee, join(c, arguments, ", "));
}

static const char *print_tuple(Context *c, ExprList list) {
  return format(c, "(%s%s)", spell_exprs(c, list), list.count == 1 ? "," : "");
}

void print_def(Printer *p, Name name, StringList parameters) {
  const char *head = print_call(p->c, spell_undotted(p->c, name), parameters);
  if (strlen(head) + strlen("def :") <= LINE_WIDTH) {
    print_line(p, "def %s:", head);
    return;
  }
  print_line(p, "def %s(", spell_undotted(p->c, name));
  FOR_EACH (parameter, parameters) print_line(p, "    %s,", parameter);
  print_line(p, "):");
}

Symbol size_default(Context *c, const Expr *variable) {
  Symbol workers = symbol_workers(c);
  return variable == workers.variable ? workers : (Symbol){variable, 0, INT64_MAX, NULL};
}

SymbolList sizes_complete(Context *c, SymbolList declared, ExprList extents) {
  ExprList variables = {0};
  FOR_EACH (size, declared) PUSH(c, variables, size.variable);
  FOR_EACH (extent, extents) expr_collect(c, extent, EXPR_VARIABLE, &variables);
  while (declared.count < variables.count)
    PUSH(c, declared, size_default(c, variables.items[declared.count]));
  return declared;
}

ExprList parameter_extents(Context *c, ParameterList parameters) {
  ExprList extents = {0};
  FOR_EACH (parameter, parameters) {
    APPEND(c, extents, parameter.buffer->shape);
    APPEND(c, extents, parameter.buffer->strides);
  }
  return extents;
}

ExprList value_extents(Context *c, ValueList values) {
  ExprList extents = {0};
  FOR_EACH (value, values) APPEND(c, extents, type_extents(c, value->type));
  return extents;
}

static bool sizes_equal(SymbolList a, SymbolList b) {
  if (a.count != b.count) return false;
  FOR_RANGE (i, a.count) {
    Symbol x = a.items[i], y = b.items[i];
    if (x.variable != y.variable || x.low != y.low || x.high != y.high || x.label != y.label)
      return false;
  }
  return true;
}

void print_sizes(Printer *p, SymbolList sizes, ExprList extents) {
  Context *c = p->c;
  FOR_RANGE (i, sizes.count) {
    if (sizes_equal(sizes, sizes_complete(c, SLICE(sizes, 0, i), extents))) return;
    Symbol size = sizes.items[i], plain = size_default(c, size.variable);
    StringList arguments = LIST_OF(c, StringList, spell_expr(c, size.variable));
    if (size.low != plain.low) PUSH(c, arguments, format(c, "low=%" PRId64, size.low));
    if (size.high != plain.high) PUSH(c, arguments, format(c, "high=%" PRId64, size.high));
    if (size.label) PUSH(c, arguments, format(c, "label=%s", spell_string(c, size.label)));
    print_line(p, "@%s", print_call(c, "size", arguments));
  }
}

void names_check_new(const Names *names, const Syntax *name) {
  if (!spell_is_name(name->word))
    syntax_fail(names->c, name, "`%s` is a word of the language; choose another name", name->word);
  if (map_get(&names->variables, name->word) || map_get(&names->buffers, name->word))
    syntax_fail(names->c, name, "`%s` is defined already; choose another name", name->word);
}

SymbolList read_sizes(Names *names, const Syntax *def, const Syntax *also) {
  Context *c = names->c;
  SymbolList sizes = {0};
  FOR_EACH (decorator, def->decorators) {
    if (decorator == also) continue;
    if (!syntax_is_call(decorator, "size"))
      syntax_fail(c, decorator,
                  "expected `@size(...)`, or one `@kernel`, `@host`, `@operator` or `@external`");
    const Syntax **given = call_arguments(c, decorator, "name, low=, high=, label=");
    Symbol size = size_default(c, expr_index_variable(c, literal_name(c, given[0])));
    if (given[1]) size.low = literal_integer(c, given[1], INT64_MIN, INT64_MAX);
    if (given[2]) size.high = literal_integer(c, given[2], size.low, INT64_MAX);
    if (given[3]) size.label = literal_string(c, given[3]);
    names_check_new(names, given[0]);
    map_put(c, &names->variables, size.variable->name, size.variable);
    PUSH(c, sizes, size);
  }
  return sizes;
}

static ExprList read_shape(Names *names, const Syntax *at, SyntaxList extents) {
  if (extents.count > MAX_RANK) syntax_fail(names->c, at, "the highest rank is %d", MAX_RANK);
  ExprList shape = read_indices(names, extents);
  FOR_RANGE (i, shape.count)
    if (expr_is_constant(shape.items[i]) && shape.items[i]->constant.integer < 0)
      syntax_fail(names->c, extents.items[i], "an extent cannot be negative; name an unknown one");
  return shape;
}

Buffer read_tensor(Names *names, const Syntax *s) {
  const Syntax *element = s->kind == SYNTAX_SUBSCRIPT ? s->value : s;
  Buffer draft = {0};
  if (element->kind != SYNTAX_NAME ||
      !literal_dtype(names->c, element->word, &draft.type, &draft.lanes))
    syntax_fail(names->c, s, "expected a type, such as `float32[n, 64]`");
  draft.shape = read_shape(names, s, s->items);
  return draft;
}

ExprList read_strides(Names *names, const Syntax *s, ExprList shape) {
  Context *c = names->c;
  if (!s) return strides_row_major(c, shape);
  ExprList strides = read_indices(names, literal_items(c, s));
  if (strides.count != shape.count)
    syntax_fail(c, s, "expected a stride for each of %d axes, not %d", shape.count, strides.count);
  return strides_normalise(c, shape, strides);
}

void print_strides(Context *c, StringList *arguments, ExprList shape, ExprList strides) {
  ExprList plain = strides_row_major(c, shape);
  if (!LISTS_EQUAL(strides, plain))
    PUSH(c, *arguments, format(c, "strides=%s", print_tuple(c, strides)));
}

Message read_message(Names *names, const Syntax *s) {
  Context *c = names->c;
  if (s->kind == SYNTAX_STRING) return (Message){.text = s->word};
  SyntaxList given = call_without_site(c, s)->items;
  if (!syntax_is_call(s, "message") || !given.count)
    syntax_fail(c, s, "expected a string, or `message(\"text {}\", value)`");
  Message message = {.text = literal_string(c, given.items[0])};
  for (int i = 1; i < given.count; i++) PUSH(c, message.values, read_value(names, given.items[i]));
  return message;
}

const char *print_message_text(Context *c, Message message, Site site) {
  StringList arguments = LIST_OF(c, StringList, spell_string(c, message.text));
  FOR_EACH (value, message.values) PUSH(c, arguments, spell_expr(c, value));
  print_site(c, &arguments, site);
  return arguments.count == 1 ? arguments.items[0] : print_call(c, "message", arguments);
}

Site read_site(Names *names, const Syntax *call) {
  Context *c = names->c;
  const Syntax *origins = syntax_keyword(call, "origins"), *faults = syntax_keyword(call, "faults");
  Site site = {0};
  if (origins)
    FOR_EACH (origin, literal_items(c, origins)) PUSH(c, site.origins, literal_string(c, origin));
  if (faults)
    FOR_EACH (fault, literal_items(c, faults)) PUSH(c, site.faults, read_message(names, fault));
  return site;
}

const Syntax *call_without_site(Context *c, const Syntax *call) {
  const Syntax *origins = syntax_keyword(call, "origins"), *faults = syntax_keyword(call, "faults");
  Syntax rest = *call;
  rest.items = (SyntaxList){0};
  FOR_EACH (item, call->items)
    if (item->kind != SYNTAX_KEYWORD || (item->value != origins && item->value != faults))
      PUSH(c, rest.items, item);
  return CLONE(c, &rest);
}

void print_site(Context *c, StringList *arguments, Site site) {
  StringList origins = {0}, faults = {0};
  FOR_EACH (origin, site.origins) PUSH(c, origins, spell_string(c, origin));
  FOR_EACH (fault, site.faults) PUSH(c, faults, print_message_text(c, fault, (Site){0}));
  if (origins.count) PUSH(c, *arguments, format(c, "origins=[%s]", join(c, origins, ", ")));
  if (faults.count) PUSH(c, *arguments, format(c, "faults=[%s]", join(c, faults, ", ")));
}
