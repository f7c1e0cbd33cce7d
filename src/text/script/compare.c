// Comparisons. Integers of any two types compare exactly; what is no number compares at compile
// time.
#include "text/script/reader.h"

static bool is_unsigned_64(Object number) { return number_type(number).type == DTYPE_UINT64; }

// A uint64 and an integer that may be negative, for which no type holds both.
static const Expr *compare_signs(ScriptReader *r, const Syntax *at, ExprKind kind, Object a,
                                 Object b) {
  Context *c = r->c;
  bool left_signed = is_unsigned_64(b);
  const Expr *sign = script_pin_scalar(r, as_index(r, at, left_signed ? a : b), "signed");
  const Expr *bits = expr_cast(c, DTYPE_UINT64, sign);
  const Expr *other = as_type(r, at, left_signed ? b : a, DTYPE_UINT64);
  const Expr *same = expr_binary(c, kind, left_signed ? bits : other, left_signed ? other : bits);
  if (kind != EXPR_EQ && left_signed) return quote(c, "_1 < 0 or _2", sign, same);
  return quote(c, "_1 >= 0 and _2", sign, same);
}

// `kind` is LT, LE or EQ.
static const Expr *compare_numbers(ScriptReader *r, const Syntax *at, ExprKind kind, Object a,
                                   Object b) {
  Context *c = r->c;
  if (a.kind == OBJECT_INTEGER && b.kind == OBJECT_INTEGER) {
    int order = (a.integer > b.integer) - (a.integer < b.integer);
    return expr_binary(c, kind, expr_index(c, order), expr_index(c, 0));
  }
  NumberType left = number_type(a), right = number_type(b), type, index = {DTYPE_INDEX, false};
  bool exact = number_join(a, b, &type);
  bool has_index = number_types_equal(left, index) || number_types_equal(right, index);
  if (!dtype_is_float(type.type) && (!exact || has_index)) {
    if (is_unsigned_64(a) || is_unsigned_64(b)) return compare_signs(r, at, kind, a, b);
    type = index;
  }
  if (type.type == DTYPE_BOOL && (kind == EXPR_LT || kind == EXPR_LE)) type = index;
  const Expr *first = as_type(r, at, a, type.type), *second = as_type(r, at, b, type.type);
  return expr_binary(c, kind, first, second);
}

static bool is_numeric(Object o) { return object_is_number(o) || o.kind == OBJECT_TENSOR; }

static bool holds_string(Object o) {
  if (o.kind == OBJECT_TENSOR) return o.view->buffer->type == DTYPE_STRING;
  return o.kind == OBJECT_SCALAR && o.scalar->type == DTYPE_STRING;
}

static const Expr *equality(ScriptReader *r, const Syntax *at, Object a, Object b) {
  Context *c = r->c;
  if (holds_string(a) || holds_string(b)) {
    const Expr *left = as_type(r, at, a, DTYPE_STRING);
    return expr_eq(c, left, as_type(r, at, b, DTYPE_STRING));
  }
  if (is_numeric(a) && is_numeric(b)) {
    a = as_number(r, at, a);
    return compare_numbers(r, at, EXPR_EQ, a, as_number(r, at, b));
  }
  if ((a.kind == OBJECT_DTYPE && b.kind == OBJECT_STRING) ||
      (a.kind == OBJECT_STRING && b.kind == OBJECT_DTYPE))
    return expr_bool(c, as_dtype(r, at, a) == as_dtype(r, at, b));
  if (a.kind != OBJECT_LIST || b.kind != OBJECT_LIST || a.items.count != b.items.count)
    return expr_bool(c, objects_same(a, b));
  const Expr *all = expr_bool(c, true);
  FOR_RANGE (i, a.items.count)
    all = expr_and(c, all, equality(r, at, a.items.items[i], b.items.items[i]));
  return all;
}

static const Expr *membership(ScriptReader *r, const Syntax *at, Object item, Object list) {
  const Expr *any = expr_bool(r->c, false);
  item = script_pin(r, item, "item");
  FOR_EACH (candidate, as_items(r, at->right, list))
    any = expr_or(r->c, any, equality(r, at, item, candidate));
  return any;
}

const Expr *script_compare(ScriptReader *r, const Syntax *at, Name word, Object a, Object b) {
  Context *c = r->c;
  if (*word == '<' || *word == '>') {
    a = as_number(r, at->left ? at->left : at, a);
    b = as_number(r, at->right ? at->right : at, b);
    ExprKind kind = word[1] ? EXPR_LE : EXPR_LT;
    return *word == '<' ? compare_numbers(r, at, kind, a, b) : compare_numbers(r, at, kind, b, a);
  }
  const Expr *holds;
  if (string_equal(word, "in") || string_equal(word, "not in")) {
    holds = membership(r, at, a, b);
  } else if (*word == 'i') {
    if (a.kind != OBJECT_NONE && b.kind != OBJECT_NONE)
      syntax_fail(c, at, "`is` compares with None; compare anything else with `==`");
    holds = expr_bool(c, a.kind == b.kind);
  } else {
    holds = equality(r, at, a, b);
  }
  bool negated = *word == '!' || *word == 'n' || string_equal(word, "is not");
  if (negated && holds->kind == EXPR_EQ) return expr_binary(c, EXPR_NE, holds->left, holds->right);
  return negated ? expr_unary(c, EXPR_NOT, holds) : holds;
}
