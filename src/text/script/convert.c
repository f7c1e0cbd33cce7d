// Takes an object as the kind of thing that its place in the script calls for.
#include "ir/spell.h"
#include "ir/strings.h"
#include "text/script/reader.h"

static _Noreturn void fail_expecting(ScriptReader *r, const Syntax *at, const char *wanted,
                                     Object o) {
  syntax_fail(r->c, at, "expected %s, but this is %s", wanted, object_describe(r->c, o));
}

Object as_number(ScriptReader *r, const Syntax *at, Object o) {
  if (object_is_number(o)) return o;
  if (o.kind != OBJECT_TENSOR) fail_expecting(r, at, "a number", o);
  int rank = view_shape(o.view).count;
  if (rank)
    syntax_fail(r->c, at, "expected a number, but this is %s; an element of it takes %d %s",
                object_describe(r->c, o), rank, rank == 1 ? "index" : "indices");
  return object_scalar(view_load(r, o.view));
}

static const Expr *as_handle(ScriptReader *r, const Syntax *at, Object o) {
  if (o.kind == OBJECT_STRING)
    return expr_constant(r->c, DTYPE_STRING, string_handle(r->c, o.string));
  o = as_number(r, at, o);
  if (number_type(o).type != DTYPE_STRING) fail_expecting(r, at, "a string", o);
  return o.scalar;
}

const Expr *as_cast(ScriptReader *r, const Syntax *at, Object o, DType type) {
  Context *c = r->c;
  if (type == DTYPE_STRING) return as_handle(r, at, o);
  o = as_number(r, at, o);
  if (o.kind == OBJECT_INTEGER) {
    if (type == DTYPE_BOOL) return expr_bool(c, o.integer != 0);
    if (dtype_is_float(type)) return expr_number(c, type, (double)o.integer);
    return expr_integer(c, type, (int64_t)(uint64_t)o.integer);
  }
  const Expr *e = o.scalar;
  if (type == DTYPE_INDEX && e->type != type && expr_is_pure(e)) // it may be a size
    e = expr_substitute(c, e, r->size_lets, r->size_values);
  // The IR takes an int64 that was an index for a size, whose arithmetic does not wrap.
  if (type == DTYPE_INT64 && e->type == DTYPE_INDEX && !overflow_is_like_size(r, e))
    e = expr_cast(c, DTYPE_UINT64, e);
  return expr_cast(c, type, e);
}

const Expr *as_type(ScriptReader *r, const Syntax *at, Object o, DType type) {
  Context *c = r->c;
  if (type == DTYPE_STRING) return as_handle(r, at, o);
  o = as_number(r, at, o);
  if (type == DTYPE_BOOL || number_fits(o, type)) return as_cast(r, at, o, type);
  if (type == DTYPE_INDEX)
    syntax_fail(c, at, "%s needs more than 64 bits", wide_spell(c, o.integer));
  syntax_fail(c, at, "%s cannot hold %s; cast to a wider type first, or wrap it with `%s(...)`",
              dtype_name(type), wide_spell(c, o.integer), dtype_name(type));
}

const Expr *as_index(ScriptReader *r, const Syntax *at, Object o) {
  Context *c = r->c;
  if (o.kind != OBJECT_TENSOR && !object_is_number(o)) fail_expecting(r, at, "an integer", o);
  o = as_number(r, at, o);
  DType type = number_type(o).type;
  if (dtype_is_float(type))
    syntax_fail(c, at, "expected an integer, but this is %s; divide with `//`, or use `int(...)`",
                object_describe(c, o));
  if (o.kind == OBJECT_SCALAR && type == DTYPE_UINT64) // a huge one must not pass for a negative
    o.scalar = expr_min(c, o.scalar, expr_integer(c, type, INT64_MAX));
  return as_type(r, at, o, DTYPE_INDEX);
}

const Expr *as_truth(ScriptReader *r, const Syntax *at, Object o) {
  Context *c = r->c;
  if (o.kind == OBJECT_NONE) return expr_bool(c, false);
  if (o.kind == OBJECT_LIST) return expr_bool(c, o.items.count > 0);
  if (o.kind == OBJECT_STRING) return expr_bool(c, *o.string != '\0');
  o = as_number(r, at, o);
  if (o.kind == OBJECT_INTEGER) return expr_bool(c, o.integer != 0);
  if (o.scalar->type == DTYPE_BOOL) return o.scalar;
  return expr_binary(c, EXPR_NE, o.scalar, expr_integer(c, o.scalar->type, 0));
}

int64_t as_constant(ScriptReader *r, const Syntax *at, Object o) {
  const Expr *e = as_index(r, at, o);
  if (script_is_of_sizes(r, e)) e = simplify(r->c, r->place.facts, e);
  if (!expr_is_constant(e))
    syntax_fail(r->c, at, "this must be known at compile time, but it is `%s`",
                spell_expr(r->c, e));
  return e->constant.integer;
}

DType as_dtype(ScriptReader *r, const Syntax *at, Object o) {
  if (o.kind == OBJECT_DTYPE) return o.dtype;
  if (o.kind != OBJECT_STRING) fail_expecting(r, at, "an element type, such as \"float32\"", o);
  StringList choices = {0};
  for (DType type = DTYPE_BOOL; type <= DTYPE_STRING; type++) {
    if (string_equal(o.string, dtype_name(type))) return type;
    PUSH(r->c, choices, dtype_name(type));
  }
  syntax_fail(r->c, at, "expected an element type, such as \"float32\"%s",
              suggest(r->c, o.string, choices));
}

Name as_string(ScriptReader *r, const Syntax *at, Object o) {
  if (o.kind != OBJECT_STRING) fail_expecting(r, at, "a string", o);
  return o.string;
}

ObjectList as_items(ScriptReader *r, const Syntax *at, Object o) {
  if (o.kind == OBJECT_LIST) return o.items;
  Sequence sequence = script_sequence(r, at, o);
  int64_t count = as_constant(r, at, object_scalar(sequence.count));
  if (count > MAX_EXPANSION) syntax_fail(r->c, at, "a list holds at most %d items", MAX_EXPANSION);
  ObjectList items = {0};
  FOR_RANGE (i, count) PUSH(r->c, items, sequence_item(r, at, &sequence, object_integer(i)));
  return items;
}

DType number_stored_type(Object number) {
  NumberType type = number_type(number);
  if (type.type == DTYPE_INDEX) return DTYPE_INT64;
  return type.weak ? DTYPE_FLOAT32 : type.type;
}
