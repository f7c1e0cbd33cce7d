// What is known of an object's contents, and what remains of that where two ways meet.
#include "ir/object.h"
#include "ir/spell.h"

const Type *type_object(Context *c, Contents contents) {
  Type *type = CLONE(c, type_tensor(c, DTYPE_OBJECT, (ExprList){0}));
  type->contents = CLONE(c, &contents);
  return type;
}

Contents contents_of_tensor(const Type *tensor) {
  return (Contents){.element = tensor->element, .ranked = true, .shape = tensor->shape};
}

const char *contents_spell(Context *c, const Contents *contents) {
  StringList extents = {0};
  FOR_EACH (extent, contents->shape) PUSH(c, extents, extent ? spell_expr(c, extent) : "None");
  const char *text = dtype_name(contents->element);
  if (contents->ranked)
    text = format(c, "%s[%s]", text, extents.count ? join(c, extents, ", ") : "()");
  if (contents->sequence) text = format(c, "sequence[%s]", text);
  if (contents->optional) return format(c, "optional[%s]", text);
  return contents->sequence ? text : format(c, "box[%s]", text);
}

const Contents *contents_join(Context *c, const Facts *facts, Contents a, Contents b) {
  if (a.sequence != b.sequence || a.element != b.element) return NULL;
  Contents joined = a.empty && (!b.empty || !a.ranked) ? b : a;
  joined.optional = a.optional || b.optional;
  joined.empty = a.empty && b.empty;
  joined.absent = a.absent && b.absent;
  if (a.empty || b.empty) return CLONE(c, &joined);
  joined.ranked = a.ranked && b.ranked && a.shape.count == b.shape.count;
  joined.shape = (ExprList){0};
  FOR_RANGE (axis, joined.ranked ? a.shape.count : 0) {
    const Expr *first = a.shape.items[axis], *second = b.shape.items[axis];
    PUSH(c, joined.shape, first && second && prove_equal(c, facts, first, second) ? first : NULL);
  }
  return CLONE(c, &joined);
}

bool contents_equal(const Contents *a, const Contents *b) {
  return a->optional == b->optional && a->sequence == b->sequence && a->element == b->element &&
         a->ranked == b->ranked && LISTS_EQUAL(a->shape, b->shape) && a->empty == b->empty &&
         a->absent == b->absent;
}

Contents contents_within(Context *c, Contents contents, SymbolList symbols) {
  ExprList variables = {0};
  FOR_EACH (symbol, symbols) PUSH(c, variables, symbol.variable);
  contents.shape = LIST_COPY(c, contents.shape);
  FOR_RANGE (axis, contents.shape.count) {
    const Expr **extent = &contents.shape.items[axis];
    FOR_EACH (variable, *extent ? expr_find(c, *extent, EXPR_VARIABLE) : (ExprList){0})
      if (!CONTAINS(variables, variable)) *extent = NULL;
  }
  return contents;
}

IntegerList contents_extents(Context *c, const Contents *contents) {
  IntegerList extents = {0};
  FOR_EACH (extent, contents->shape)
    PUSH(c, extents, extent && expr_is_constant(extent) ? extent->constant.integer : -1);
  return extents;
}
