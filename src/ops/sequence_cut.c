// SplitToSequence. It always adds the built-in call, which stays only if something needs the
// sequence itself: where the sizes are known, each tensor is a slice of the whole.
#include "ops/sequences.h"

static bool plan_cut(Builder *b, const Value *whole, const Value *split, Cut *cut) {
  Context *c = b->c;
  cut->whole = whole;
  if (split && !split->type->known) return false;
  FOR_EACH (element, split ? split->type->elements : (ExprList){0}) {
    if (expr_is_constant(element) && (uint64_t)element->constant.integer > LARGEST_SIZE)
      return false;
    PUSH(c, cut->sizes, expr_cast(c, DTYPE_INDEX, element));
  }
  cut->count = expr_index(c, cut->sizes.count);
  if (split && split->type->shape.count) return true;
  cut->chunk = cut->sizes.count ? cut->sizes.items[0] : expr_index(c, 1);
  if (!prove(c, b->facts, expr_lt(c, expr_index(c, 0), cut->chunk))) return false;
  cut->count = expr_ceil_div(c, whole->type->shape.items[cut->axis], cut->chunk);
  return true;
}

bool cut_find(Builder *b, const Value *sequence, Cut *cut) {
  const Binding *origin = object_origin(sequence);
  if (!binding_calls_builtin(origin, "tenon.objects.split")) return false;
  AttributeList how = origin->kernel->external->attributes;
  *cut = (Cut){.axis = (int)how.items[0].integer, .keeps_axis = how.items[1].integer};
  ValueList arguments = origin->arguments;
  return plan_cut(b, arguments.items[0], arguments.count > 1 ? arguments.items[1] : NULL, cut);
}

const Value *cut_part(const Step *s, const Cut *cut, int64_t position) {
  Context *c = s->c;
  const Expr *begin = cut->chunk ? expr_scale(c, cut->chunk, position) : expr_index(c, 0);
  FOR_RANGE (i, cut->chunk ? 0 : position) begin = expr_add(c, begin, cut->sizes.items[i]);
  const Expr *end = expr_add(c, begin, cut->chunk ? cut->chunk : cut->sizes.items[position]);
  ValueList arguments = LIST_OF(c, ValueList, cut->whole);
  FOR_EACH (bound, LIST_OF(c, ExprList, begin, end, expr_index(c, cut->axis)))
    PUSH(c, arguments, step_list(s, bound));
  const Value *part = maker_apply(s->at, "Slice", arguments, NO_ATTRIBUTES);
  if (cut->keeps_axis) return part;
  return maker_apply(s->at, "Squeeze", LIST_OF(c, ValueList, part, LAST(arguments)), NO_ATTRIBUTES);
}

// The extent that all the parts have; or NULL.
static const Expr *check_cut(const Step *s, const Cut *cut) {
  Context *c = s->c;
  const Facts *facts = s->at.b->facts;
  const Expr *zero = expr_index(c, 0), *extent = cut->whole->type->shape.items[cut->axis];
  if (cut->chunk)
    return prove_equal(c, facts, expr_mul(c, cut->count, cut->chunk), extent) ? cut->chunk : NULL;
  const Expr *sum = zero, *common = cut->sizes.count ? cut->sizes.items[0] : NULL;
  FOR_EACH (size, cut->sizes) {
    step_require(s, expr_le(c, zero, size), "'split' holds {}; it must not be negative",
                 LIST_OF(c, ExprList, size));
    sum = expr_add(c, sum, size);
    if (size != common) common = NULL;
  }
  step_require(s, expr_eq(c, sum, extent),
               "'split' sums to {}; it must sum to the extent of the axis, {}",
               LIST_OF(c, ExprList, sum, extent));
  return common;
}

const Value *cut_sequence(const Step *s) {
  Context *c = s->c;
  const Value *split = s->second;
  step_require_integers(s, "split", split);
  if (split && split->type->shape.count > 1)
    fail(c, ERROR_INVALID, "'split' has %d axes; it must have 0 or 1", split->type->shape.count);
  ExprList whole = s->x->type->shape;
  Cut cut = {.axis = step_axis(s, whole.count), .keeps_axis = split || step_integer(s, "keepdims")};
  const Expr *extent = plan_cut(s->at.b, s->x, split, &cut) ? check_cut(s, &cut) : NULL;
  Contents contents = {.sequence = true, .element = s->x->type->element, .ranked = true};
  FOR_RANGE (axis, whole.count)
    if (axis != cut.axis || cut.keeps_axis)
      PUSH(c, contents.shape, axis == cut.axis ? extent : whole.items[axis]);
  return object_call(s->at, "split", type_object(c, contents), LIST_OF(c, ValueList, s->x, split),
                     LIST_OF(c, AttributeList, attribute_integer("axis", cut.axis),
                             attribute_integer("keepdims", cut.keeps_axis)));
}
