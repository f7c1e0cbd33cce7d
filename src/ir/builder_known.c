// Sizes from data: makes a small tensor's elements known, as symbols that a binding reads.
#include <limits.h>

#include "ir/arithmetic.h"
#include "ir/builder_parts.h"
#include "ir/interpret.h"
#include "ir/spell.h"

// Chains of shape arithmetic are short.
enum { DEEPEST_TRACE = 8 };

static const void *element_bytes(Context *c, const Type *type) {
  Scalar *row = NEW_ARRAY(c, Scalar, type->elements.count);
  FOR_RANGE (i, type->elements.count) {
    if (!expr_is_constant(type->elements.items[i])) return NULL;
    row[i] = type->elements.items[i]->constant;
  }
  void *bytes = allocate(c, (size_t)type->elements.count * (size_t)dtype_bytes(type->element));
  arithmetic_store(type->element, bytes, 1, row, type->elements.count);
  return bytes;
}

Binding draft_known(Context *c, const Value *value) {
  const Type *type = value->type;
  Binding draft = {.kind = BINDING_DATA, .results = LIST_OF(c, ValueList, value)};
  draft.data.bytes = element_bytes(c, type);
  if (draft.data.bytes) return draft;
  IntegerList shape = {0};
  FOR_EACH (extent, type->shape) PUSH(c, shape, extent->constant.integer);
  draft.kind = BINDING_OPERATOR;
  draft.call.op = c->operators->find("tensor", INT_MAX);
  draft.call.attributes =
      LIST_OF(c, AttributeList,
              {name_of(c, "dtype"), ATTRIBUTE_STRING, .string = dtype_name(type->element)},
              {name_of(c, "shape"), ATTRIBUTE_INTEGERS, .integers = shape},
              {name_of(c, "elements"), ATTRIBUTE_EXPRESSIONS, .expressions = type->elements});
  if (value->definition) draft.site.origins = value->definition->site.origins;
  return draft;
}

const Value *builder_sizes(Builder *b, const char *name, ExprList items, Site site) {
  Context *c = b->c;
  ExprList elements = {0}, shape = LIST_OF(c, ExprList, expr_index(c, items.count));
  FOR_EACH (item, items) PUSH(c, elements, expr_cast(c, DTYPE_INT64, item));
  const Type *type = type_with_elements(c, type_tensor(c, DTYPE_INT64, shape), elements);
  Binding draft = draft_known(c, builder_draft(b, name, NULL, type).items[0]);
  if (draft.kind == BINDING_OPERATOR) draft.site = site;
  return builder_add(b, draft)->results.items[0];
}

bool builder_has_sizes(const Builder *b, const Type *type) {
  ExprList own = symbols_variables(b->c, b->graph.symbols);
  FOR_EACH (extent, type_extents(b->c, type))
    FOR_EACH (variable, expr_find(b->c, extent, EXPR_VARIABLE))
      if (!CONTAINS(own, variable)) return false;
  return true;
}

static void require_readable(Context *c, const Value *value) {
  if (!type_is_readable(c, value->type))
    fail(c, ERROR_UNSUPPORTED,
         "'%s' is %s; sizes are read from a fixed number of integers or bools, at most %d",
         value_label(value), type_spell(c, value->type), MAX_KNOWN_ELEMENTS);
}

Binding builder_draft_read(Builder *b, const Value *value, const char *label, NameList names) {
  Context *c = b->c;
  const Type *type = value->type;
  require_readable(c, value);
  Binding read = {BINDING_READ, .arguments = LIST_OF(c, ValueList, value), .read.label = label};
  int64_t count = type_count(c, type);
  FOR_RANGE (i, count) {
    const char *wish = names.count ? names.items[i] : format(c, "%s_at%d", value->name, i);
    Symbol symbol =
        symbol_of_element(c, type->element, namer_fresh(c, &b->names, spell_identifier(c, wish)));
    symbol.label = count == 1 ? label : format(c, "%s[%d]", label, i);
    PUSH(c, read.read.symbols, symbol);
  }
  return read;
}

void builder_bind_symbols(Builder *b, const Binding *read) {
  FOR_EACH (symbol, read->read.symbols) {
    builder_symbol(b, symbol);
    map_put(b->c, &b->reads, symbol.variable, read);
  }
  map_put(b->c, &b->reads, read->arguments.items[0]->name, read);
}

// A kernel knows nothing of a size but its range, and divides more cheaply if that is not negative.
void builder_narrow_symbol(Builder *b, const Expr *condition) {
  Context *c = b->c;
  ExprList variables = expr_find(c, condition, EXPR_VARIABLE);
  if (variables.count != 1 || !map_get(&b->reads, variables.items[0])) return;
  int position = INDEX_OF(symbols_variables(c, b->graph.symbols), variables.items[0]);
  if (position < 0 || b->graph.symbols.items[position].low >= 0) return;
  if (facts_interval(c, facts_assume(c, NULL, condition), variables.items[0]).low < 0) return;
  b->graph.symbols = LIST_COPY(c, b->graph.symbols);
  b->graph.symbols.items[position].low = 0;
}

const Binding *builder_earlier_read(const Builder *b, const Value *value) {
  const Binding *read = map_get(&b->reads, value->name);
  if (!read) return NULL;
  FOR_EACH (symbol, b->graph.symbols)
    if (symbol.variable == read->read.symbols.items[0].variable) return read;
  return NULL;
}

static const Type *with_symbols(Context *c, const Type *type, SymbolList symbols) {
  ExprList elements = {0};
  FOR_EACH (symbol, symbols)
    PUSH(c, elements,
         type->element == DTYPE_BOOL ? expr_lt(c, expr_index(c, 0), symbol.variable)
                                     : expr_cast(c, type->element, symbol.variable));
  return type_with_elements(c, type_plain(c, type), elements);
}

// Looking through operators. An exporter builds a shape from constants and a few numbers that only
// the run knows. Reading just those keeps the constants, and gives two shapes the same symbol.

// A try, in which stand-ins take the place of the symbols that would have to be read.
typedef struct Trace {
  Builder *b;
  SymbolList symbols;
  const Facts *facts;
  ValueList sources; // what the stand-ins are read from
  ExprList stand_ins;
  Map types;
} Trace;

static const Type *trace_value(Trace *t, const Value *value, int depth);

// Whether it is a variable, cast only to types that hold all of its range.
static bool is_moved(Context *c, const Facts *facts, const Expr *element) {
  if (element->kind == EXPR_VARIABLE) return true;
  if (element->kind != EXPR_CAST || !dtype_is_integer(element->type)) return false;
  const Expr *variable = element;
  while (variable->kind == EXPR_CAST) variable = variable->value;
  if (!is_moved(c, facts, element->value)) return false;
  Symbol room = symbol_of_element(c, element->type, variable->name);
  return prove(c, facts, symbol_admits(c, room, variable));
}

static bool only_moves(Context *c, const Trace *t, const Type *type) {
  FOR_EACH (element, type->elements)
    if (expr_uses_any(c, element, t->stand_ins) && !is_moved(c, t->facts, element)) return false;
  return true;
}

typedef struct Retyping {
  Trace *t;
  Binding call;
  const Instance *instance;
} Retyping;

static void retype(Context *c, void *data) {
  Retyping *r = data;
  int count = r->call.results.count;
  r->call.results = (ValueList){0};
  r->instance = c->operators->instantiate(c, r->t->symbols, r->t->facts, &r->call, count);
}

// NULL unless the elements are those of the arguments, moved about.
static const Type *trace_operator(Trace *t, const Value *value, int depth) {
  Context *c = t->b->c;
  Retyping r = {t, *value->definition, NULL};
  r.call.arguments = LIST_COPY(c, r.call.arguments);
  FOR_RANGE (i, r.call.arguments.count) {
    const Value *argument = r.call.arguments.items[i];
    if (!argument || argument->type->known) continue;
    if (!type_is_readable(c, argument->type) || value_is_constant(argument)) return NULL;
    Value typed = *argument;
    typed.type = trace_value(t, argument, depth + 1);
    r.call.arguments.items[i] = CLONE(c, &typed);
  }
  if (!attempt(c, retype, &r) || r.instance->requirements.count) return NULL;
  const Type *type = r.instance->results.items[INDEX_OF(value->definition->results, value)];
  return type->known && only_moves(c, t, type) ? type : NULL;
}

static const Type *trace_source(Trace *t, const Value *value) {
  Context *c = t->b->c;
  SymbolList symbols = {0};
  FOR_RANGE (i, type_count(c, value->type)) {
    Name name = name_format(c, "stand_in_at%d", t->stand_ins.count);
    PUSH(c, symbols, symbol_of_element(c, value->type->element, name));
    PUSH(c, t->stand_ins, LAST(symbols).variable);
  }
  PUSH(c, t->sources, value);
  APPEND(c, t->symbols, symbols);
  t->facts = facts_of_symbols(c, t->facts, symbols);
  return with_symbols(c, value->type, symbols);
}

static const Type *trace_value(Trace *t, const Value *value, int depth) {
  Context *c = t->b->c;
  const Type *type = map_get(&t->types, value);
  if (type) return type;
  if (value->definition && value->definition->kind == BINDING_OPERATOR && depth < DEEPEST_TRACE &&
      !builder_earlier_read(t->b, value)) {
    Trace further = *t;
    further.types = (Map){0};
    type = trace_operator(&further, value, depth);
    further.types = t->types;
    if (type) *t = further;
  }
  if (!type) type = trace_source(t, value);
  map_put(c, &t->types, value, type);
  return type;
}

static void require_exact(Builder *b, SymbolList symbols, ExprList elements, Site site) {
  Context *c = b->c;
  const char *node =
      site.origins.count ? format(c, "node '%s': ", spell_literally(c, site.origins.items[0])) : "";
  FOR_EACH (symbol, symbols) {
    const Expr *size = symbol.variable;
    if (!exprs_use(c, elements, size)) continue;
    const Expr *fits = expr_and(c, expr_lt(c, expr_index(c, -LARGEST_SIZE), size),
                                expr_lt(c, size, expr_index(c, LARGEST_SIZE)));
    const char *text =
        format(c, "%s'%s' is too large for a size; it must lie between -2^48 and 2^48", node,
               spell_literally(c, symbol_label(symbol)));
    builder_add(b, (Binding){BINDING_CHECK, .site = site, .check = {fits, {.text = text}}});
  }
}

static SymbolList read_symbols(Builder *b, const Value *value, Site site) {
  if (!type_count(b->c, value->type)) return (SymbolList){0};
  const Binding *read = builder_earlier_read(b, value);
  if (!read) {
    Binding draft = builder_draft_read(b, value, value_label(value), (NameList){0});
    draft.site = site;
    read = builder_add(b, draft);
  }
  return read->read.symbols;
}

const Value *builder_known(Builder *b, const Value *value, Exactness exactness, Site site) {
  Context *c = b->c;
  if (value->type->known) return value;
  require_readable(c, value);
  site = (Site){.origins = b->composing ? b->composing->site.origins : site.origins};
  Value known = {name_format(c, "%s_known", value->name), value->label, NULL, NULL};
  ExprList constants;
  if (constant_elements(c, value, &constants)) {
    known.type = type_with_elements(c, type_plain(c, value->type), constants);
  } else {
    Trace t = {b, b->graph.symbols, b->facts, .sources = {0}};
    const Type *traced = trace_value(&t, value, 0);
    SymbolList read = {0};
    FOR_EACH (source, t.sources) APPEND(c, read, read_symbols(b, source, site));
    known.type = type_substitute(c, traced, t.stand_ins, symbols_variables(c, read));
    if (exactness == KNOWN_EXACTLY) require_exact(b, read, known.type->elements, site);
  }
  Binding draft = draft_known(c, CLONE(c, &known));
  if (draft.kind == BINDING_OPERATOR) draft.site = site;
  return builder_add(b, draft)->results.items[0];
}
