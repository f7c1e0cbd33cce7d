// The types of graph values.
#include "ir/object.h"
#include "ir/spell.h"

const Type *type_tensor(Context *c, DType element, ExprList shape) {
  Type type = {TYPE_TENSOR, .element = element, .shape = shape};
  type.layout = (Layout){NULL, expr_index(c, 0), strides_row_major(c, shape)};
  return CLONE(c, &type);
}

const Type *type_of_buffer(Context *c, const Buffer *buffer) {
  Type type = {TYPE_TENSOR, .element = buffer->type, .shape = buffer->shape};
  type.layout = (Layout){NULL, expr_index(c, 0), buffer->strides};
  return CLONE(c, &type);
}

const Type *type_with_layout(Context *c, const Type *type, Layout layout) {
  Type *copy = CLONE(c, type);
  copy->layout = (Layout){layout.storage, layout.offset ? layout.offset : expr_index(c, 0),
                          strides_normalise(c, type->shape, layout.strides)};
  return copy;
}

const Type *type_with_elements(Context *c, const Type *type, ExprList elements) {
  Type *copy = CLONE(c, type);
  copy->known = true;
  copy->elements = elements;
  return copy;
}

bool type_is_row_major(Context *c, const Type *type) {
  ExprList dense = strides_row_major(c, type->shape);
  return LISTS_EQUAL(type->layout.strides, dense);
}

int64_t type_count(Context *c, const Type *type) {
  const Expr *count = expr_product(c, type->shape);
  return expr_is_constant(count) ? count->constant.integer : -1;
}

bool type_is_readable(Context *c, const Type *type) {
  if (type->kind != TYPE_TENSOR) return false;
  int64_t count = type_count(c, type);
  bool is_whole = dtype_is_integer(type->element) && dtype_bits(type->element) >= 8;
  return (is_whole || type->element == DTYPE_BOOL) && 0 <= count && count <= MAX_KNOWN_ELEMENTS;
}

ExprList type_extents(Context *c, const Type *type) {
  ExprList extents = type->shape;
  FOR_EACH (part, type->parts) APPEND(c, extents, type_extents(c, part));
  return extents;
}

const Type *type_tuple(Context *c, TypeList parts) {
  return CLONE(c, (&(Type){TYPE_TUPLE, .parts = parts}));
}

const Type *type_plain(Context *c, const Type *type) {
  if (type->contents) return type_object(c, *type->contents);
  if (type->kind == TYPE_TENSOR) return type_tensor(c, type->element, type->shape);
  Type plain = {.kind = type->kind};
  FOR_EACH (part, type->parts) PUSH(c, plain.parts, type_plain(c, part));
  return CLONE(c, &plain);
}

static const Contents *contents_substitute(Context *c, Contents contents, ExprList from,
                                           ExprList to) {
  ExprList shape = {0};
  FOR_EACH (extent, contents.shape)
    PUSH(c, shape, extent ? expr_substitute(c, extent, from, to) : NULL);
  contents.shape = shape;
  return CLONE(c, &contents);
}

const Type *type_substitute(Context *c, const Type *type, ExprList from, ExprList to) {
  Type *changed = CLONE(c, type);
  changed->parts = (TypeList){0};
  FOR_EACH (part, type->parts) PUSH(c, changed->parts, type_substitute(c, part, from, to));
  if (type->kind != TYPE_TENSOR) return changed;
  if (type->contents) changed->contents = contents_substitute(c, *type->contents, from, to);
  changed->shape = exprs_substitute(c, type->shape, from, to);
  changed->elements = exprs_substitute(c, type->elements, from, to);
  Layout layout = type->layout;
  layout.offset = expr_substitute(c, layout.offset, from, to);
  layout.strides = exprs_substitute(c, layout.strides, from, to);
  return type_with_layout(c, changed, layout);
}

bool types_alike(const Type *a, const Type *b) {
  if (a->kind != b->kind || a->parts.count != b->parts.count || a->element != b->element ||
      a->shape.count != b->shape.count)
    return false;
  if (a->contents && b->contents &&
      (a->contents->sequence != b->contents->sequence ||
       a->contents->element != b->contents->element))
    return false;
  FOR_RANGE (i, a->parts.count)
    if (!types_alike(a->parts.items[i], b->parts.items[i])) return false;
  return true;
}

bool types_agree(Context *c, const Facts *facts, const Type *a, const Type *b) {
  if (!types_alike(a, b)) return false;
  ExprList left = type_extents(c, a), right = type_extents(c, b);
  FOR_RANGE (i, left.count)
    if (!prove_equal(c, facts, left.items[i], right.items[i])) return false;
  return true;
}

const char *type_spell(Context *c, const Type *type) {
  if (type->contents) return contents_spell(c, type->contents);
  if (type->kind == TYPE_TENSOR) return spell_tensor(c, type->element, type->shape);
  StringList parts = {0};
  FOR_EACH (part, type->parts) PUSH(c, parts, type_spell(c, part));
  return format(c, "tuple[%s]", parts.count ? join(c, parts, ", ") : "()");
}
