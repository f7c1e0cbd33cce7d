// Reads lists out of a call, and makes constants of them.
#include "ops/tables.h"

#include "ir/arithmetic.h"
#include "ir/interpret.h"
#include "ir/strings.h"

Column column_create(Context *c, const char *name, DType type, int count) {
  return (Column){name, type, NEW_ARRAY(c, Scalar, count), count};
}

// One element, as a list.
static Attribute listed(Context *c, Attribute a) {
  if (a.kind == ATTRIBUTE_INTEGER)
    return (Attribute){a.name, ATTRIBUTE_INTEGERS, .integers = LIST_OF(c, IntegerList, a.integer)};
  if (a.kind == ATTRIBUTE_REAL)
    return (Attribute){a.name, ATTRIBUTE_REALS, .reals = LIST_OF(c, RealList, a.real)};
  if (a.kind == ATTRIBUTE_STRING)
    return (Attribute){a.name, ATTRIBUTE_STRINGS, .strings = LIST_OF(c, NameList, a.string)};
  return a;
}

Column column_of_attribute(Context *c, const Attribute *attribute) {
  Attribute list = listed(c, *attribute);
  Column column = {.name = list.name};
  if (list.kind == ATTRIBUTE_INTEGERS) {
    column = column_create(c, list.name, DTYPE_INT64, list.integers.count);
    FOR_RANGE (i, column.count) column.items[i].integer = list.integers.items[i];
  } else if (list.kind == ATTRIBUTE_REALS) {
    column = column_create(c, list.name, DTYPE_FLOAT32, list.reals.count);
    FOR_RANGE (i, column.count) column.items[i].real = (float)list.reals.items[i];
  } else if (list.kind == ATTRIBUTE_STRINGS) {
    column = column_create(c, list.name, DTYPE_STRING, list.strings.count);
    FOR_RANGE (i, column.count) column.items[i] = string_handle(c, list.strings.items[i]);
  }
  return column;
}

static Column column_of_value(Context *c, const char *name, const Value *value) {
  const Type *type = value->type;
  int64_t count = type_count(c, type);
  if (!value_is_constant(value) || count > INT32_MAX)
    fail(c, ERROR_UNSUPPORTED, "'%s' must be a constant", name);
  Column column = column_create(c, name, type->element, (int)count);
  void *bytes = allocate(c, (size_t)count * (size_t)dtype_bytes(type->element));
  constant_evaluate(c, value, bytes);
  arithmetic_load(type->element, bytes, 1, column.items, count);
  return column;
}

static Column column_named(const Tables *t, const char *name) {
  Context *c = t->c;
  const Attribute *attribute = attribute_find(t->attributes, name);
  if (attribute) return column_of_attribute(c, attribute);
  ValueList arguments = t->call->arguments;
  int position =
      formal_find(c->operators->signature(c, t->call->call.op)->arguments, name_of(c, name));
  if (position < 0 || position >= arguments.count || !arguments.items[position])
    return (Column){.name = name};
  return column_of_value(c, name, arguments.items[position]);
}

Column tables_column(const Tables *t, const char *names) {
  StringList choices = string_split(t->c, names, " ");
  Column found = {.name = choices.items[0], .type = DTYPE_INT64};
  FOR_EACH (name, choices) {
    Column column = column_named(t, name);
    if (column.count && found.count)
      fail(t->c, ERROR_INVALID, "both '%s' and '%s' are given; keep one", found.name, name);
    if (column.count) found = column;
  }
  return found;
}

void column_check_length(Context *c, Column column, Column model) {
  if (column.count != model.count)
    fail(c, ERROR_INVALID, "'%s' has %d items and '%s' has %d; they must be equally long",
         column.name, column.count, model.name, model.count);
}

double column_real(Column column, int position) {
  Scalar item = column.items[position];
  return dtype_is_float(column.type) ? item.real : (double)item.integer;
}

int64_t tables_integer(const Tables *t, const char *name) {
  const Attribute *attribute = attribute_find(t->attributes, name);
  return attribute ? attribute->integer : 0;
}

void tables_add_integer(Tables *t, const char *name, int64_t integer) {
  PUSH(t->c, t->attributes,
       (Attribute){name_of(t->c, name), ATTRIBUTE_INTEGER, .integer = integer});
}

static void add_constant(Tables *t, const char *name, Column column, ExprList shape) {
  Context *c = t->c;
  void *bytes = allocate(c, (size_t)column.count * (size_t)dtype_bytes(column.type));
  arithmetic_store(column.type, bytes, 1, column.items, column.count);
  map_put(c, &t->constants, name_of(c, name), builder_data(t->b, name, column.type, shape, bytes));
}

void tables_add(Tables *t, const char *name, Column column) {
  add_constant(t, name, column, LIST_OF(t->c, ExprList, expr_index(t->c, column.count)));
}

void tables_add_rows(Tables *t, const char *name, Column column, int width) {
  Context *c = t->c;
  add_constant(t, name, column,
               LIST_OF(c, ExprList, expr_index(c, column.count / width), expr_index(c, width)));
}

void tables_of_lists(Tables *t) {
  AttributeList others = {0};
  FOR_EACH (attribute, t->attributes) {
    if (attribute.kind < ATTRIBUTE_INTEGERS) {
      PUSH(t->c, others, attribute);
      continue;
    }
    Column column = column_of_attribute(t->c, &attribute);
    if (column.count) tables_add(t, attribute.name, column);
  }
  t->attributes = others;
}
