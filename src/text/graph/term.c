// Questions about terms, and the scopes that name them.
#include "text/graph/term.h"

#include "ir/spell.h"
#include "ir/strings.h"

Term term_integer(Context *c, const Syntax *at, int64_t integer) {
  return (Term){TERM_NUMBER, at, .literal = true, .number = expr_index(c, integer)};
}

Term term_indices(Context *c, const Syntax *at, ExprList indices) {
  Term list = {TERM_LIST, at, .items = {0}};
  FOR_EACH (index, indices) PUSH(c, list.items, term_number(at, index));
  return list;
}

Term term_of_values(Context *c, const Syntax *at, ValueList values) {
  Term tuple = {TERM_TUPLE, at, .items = {0}};
  FOR_EACH (value, values) PUSH(c, tuple.items, term_value(at, value));
  return values.count == 1 ? tuple.items.items[0] : tuple;
}

bool term_is_numeric(Term t) {
  if (!term_has_items(t)) return t.kind == TERM_NUMBER;
  FOR_EACH (item, t.items)
    if (!term_is_numeric(item)) return false;
  return true;
}

DType term_dtype(Term t) {
  if (t.kind == TERM_VALUE) return t.value->type->element;
  if (t.kind == TERM_NUMBER && t.number->type != DTYPE_INDEX)
    return t.number->type == DTYPE_FLOAT64 ? DTYPE_FLOAT32 : t.number->type;
  if (!term_has_items(t) || !t.items.count) return DTYPE_INT64;
  DType widest = DTYPE_BOOL;
  FOR_EACH (item, t.items) {
    DType type = term_dtype(item);
    if (type > widest) widest = type;
  }
  return widest;
}

int64_t term_size(Term t) {
  int64_t size = 1;
  FOR_EACH (item, term_has_items(t) ? t.items : (TermList){0}) size += term_size(item);
  return size;
}

bool term_holds_value(Term t) {
  FOR_EACH (item, term_has_items(t) ? t.items : (TermList){0})
    if (term_holds_value(item)) return true;
  return t.kind == TERM_VALUE;
}

bool terms_same(Term a, Term b) {
  if (a.kind != b.kind) return false;
  switch (a.kind) {
  case TERM_NONE: return true;
  case TERM_NUMBER: return a.number == b.number;
  case TERM_STRING:
  case TERM_UNSET: return string_equal(a.string, b.string);
  case TERM_DTYPE: return a.dtype == b.dtype;
  case TERM_VALUE: return a.value == b.value;
  case TERM_FUNCTION: return a.function == b.function;
  case TERM_LIST:
  case TERM_TUPLE: break;
  }
  bool same = a.items.count == b.items.count;
  for (int i = 0; same && i < a.items.count; i++)
    same = terms_same(a.items.items[i], b.items.items[i]);
  return same;
}

const char *term_describe(Context *c, Term t) {
  switch (t.kind) {
  case TERM_NONE: return "None";
  case TERM_NUMBER: break;
  case TERM_STRING: return "a string";
  case TERM_DTYPE: return "an element type";
  case TERM_LIST: return format(c, "a list of %d", t.items.count);
  case TERM_TUPLE: return format(c, "a tuple of %d", t.items.count);
  case TERM_VALUE:
    return t.value->type->kind == TYPE_TUPLE ? "a value of a tuple type"
                                             : type_spell(c, t.value->type);
  case TERM_FUNCTION: return "a function";
  case TERM_UNSET: return "unset";
  }
  if (t.number->type == DTYPE_BOOL) return "a bool";
  return dtype_is_float(t.number->type) ? "a float" : "an integer";
}

void term_refuse(Context *c, Term t, const char *wanted) {
  syntax_fail(c, t.at, "expected %s, but this is %s", wanted, term_describe(c, t));
}

const Expr *term_index(Context *c, Term t) {
  if (t.kind != TERM_NUMBER || t.number->type != DTYPE_INDEX)
    term_refuse(c, t, "an integer that is constant or follows from shapes");
  return t.number;
}

int64_t term_constant(Context *c, Term t) {
  if (!expr_is_constant(term_index(c, t)))
    syntax_fail(c, t.at, "this must be a constant, but is %s", spell_expr(c, t.number));
  return t.number->constant.integer;
}

static const Expr *element_of(Context *c, Term t, DType type) {
  if (t.kind == TERM_STRING && type == DTYPE_STRING)
    return expr_constant(c, type, string_handle(c, t.string));
  if (t.kind != TERM_NUMBER) {
    if (term_is_tensor(t))
      syntax_fail(c, t.at, "a list that stands for a tensor holds numbers; Concat joins tensors");
    term_refuse(c, t, "a tensor or a number");
  }
  if (dtype_class(type) == CLASS_HANDLE)
    syntax_fail(c, t.at, "no number is a %s", dtype_name(type));
  const Expr *element = expr_cast(c, type, t.number);
  bool fits = dtype_is_float(type) || !dtype_is_float(t.number->type);
  if (expr_is_constant(t.number) && !dtype_is_float(type))
    fits = expr_cast(c, DTYPE_FLOAT64, element) == expr_cast(c, DTYPE_FLOAT64, t.number);
  if (!fits)
    syntax_fail(c, t.at, "%s cannot hold %s; cast one side", dtype_name(type),
                expr_is_constant(t.number) ? spell_scalar(c, t.number->type, t.number->constant)
                                           : "a float");
  return element;
}

static void collect_elements(Context *c, Term t, DType type, ExprList shape, ExprList *elements) {
  if (!shape.count) {
    PUSH(c, *elements, element_of(c, t, type));
    return;
  }
  if (!term_has_items(t) || !expr_is(shape.items[0], t.items.count))
    term_refuse(c, t, format(c, "a list of %s, like the first", spell_expr(c, shape.items[0])));
  FOR_EACH (item, t.items) collect_elements(c, item, type, SLICE(shape, 1, shape.count), elements);
}

ExprList term_elements(Context *c, Term t, DType type, ExprList *shape) {
  *shape = (ExprList){0};
  for (Term row = t; term_has_items(row); row = row.items.items[0]) {
    PUSH(c, *shape, expr_index(c, row.items.count));
    if (!row.items.count) break;
  }
  if (shape->count > MAX_RANK) syntax_fail(c, t.at, "the highest rank is %d", MAX_RANK);
  ExprList elements = {0};
  collect_elements(c, t, type, *shape, &elements);
  return elements;
}

NameScope *scope_inside(Context *c, const NameScope *outer) {
  return CLONE(c, &(NameScope){.outer = outer});
}

void scope_bind(Context *c, NameScope *scope, Name name, Term term) {
  if (!map_get(&scope->terms, name)) PUSH(c, scope->names, name);
  term.keyword = NULL;
  map_put(c, &scope->terms, name, CLONE(c, &term));
}

const Term *scope_find(const NameScope *scope, Name name) {
  while (scope && !map_get(&scope->terms, name)) scope = scope->outer;
  return scope ? map_get(&scope->terms, name) : NULL;
}

static bool is_callee(const Term *t) {
  return t && (t->kind == TERM_FUNCTION || t->kind == TERM_DTYPE);
}

const Term *scope_find_callee(const NameScope *scope, Name name) {
  while (scope && !is_callee(map_get(&scope->terms, name))) scope = scope->outer;
  return scope_find(scope, name);
}

StringList scope_names(Context *c, const NameScope *scope, bool callees) {
  StringList names = {0};
  for (; scope; scope = scope->outer)
    FOR_EACH (name, scope->names)
      if (is_callee(map_get(&scope->terms, name)) == callees) PUSH(c, names, name);
  return names;
}
