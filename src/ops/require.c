// What a definition demands of its call: refused now where it is false, and otherwise left to the
// generated code, as a requirement on sizes or as a check on each element.
#include "ir/walk.h"
#include "ops/definition.h"

void require_that(Definition *d, const Expr *condition, Message message) {
  Context *c = d->c;
  if (expr_is(condition, true)) return;
  condition = simplify(c, d->facts, condition);
  if (prove(c, d->facts, condition)) return;
  if (prove(c, d->facts, expr_unary(c, EXPR_NOT, condition)))
    invalid(d, "%s", spell_message(c, message));
  PUSH(c, d->requirements, (Requirement){condition, message});
  d->facts = facts_assume(c, d->facts, condition);
}

// `a == min(a, limit)` is better known as `a <= limit`, which narrows a range.
static const Expr *equality(Context *c, const Expr *a, const Expr *b) {
  if (b->kind != EXPR_MIN || (b->left != a && b->right != a)) return expr_eq(c, a, b);
  return expr_le(c, a, b->left == a ? b->right : b->left);
}

const Expr *require_equal(Definition *d, const Expr *a, const Expr *b, Message message) {
  if (a == b) return a;
  bool swap = !expr_is_constant(a) && (expr_is_constant(b) || b->size < a->size);
  const Expr *simpler = swap ? b : a, *other = swap ? a : b;
  require_that(d, equality(d->c, simpler, other), message);
  return simpler;
}

const Expr *require_extent(Definition *d, const char *what, Tensor t, int axis, const Expr *size) {
  const Expr *actual = extent(t, axis);
  if (actual == size) return size;
  const char *text = format(d->c, "axis %d of '%s' has size {}; it must be {}", axis, what);
  return require_equal(d, size, actual, (Message){text, LIST_OF(d->c, ExprList, actual, size)});
}

void require_rank(Definition *d, const char *what, Tensor t, int least, int most) {
  if (rank(t) >= least && rank(t) <= most) return;
  const char *bound = least == most ? "" : rank(t) < least ? "at least " : "at most ";
  invalid(d, "'%s' has the shape [%s]; its rank must be %s%d", what, spell_exprs(d->c, t.shape),
          bound, rank(t) < least ? least : most);
}

void require_shape(Definition *d, const char *what, Tensor t, ExprList shape) {
  require_rank(d, what, t, shape.count, shape.count);
  FOR_RANGE (axis, shape.count) require_extent(d, what, t, axis, shape.items[axis]);
}

void require_length(Definition *d, const char *what, int length, int expected) {
  if (length != expected)
    invalid(d, "'%s' has %d value%s; it must have %d", what, length, length == 1 ? "" : "s",
            expected);
}

bool size_is_from_data(Definition *d, const Expr *size) {
  FOR_EACH (symbol, d->symbols)
    if (symbol.low < 0 && expr_uses(d->c, size, symbol.variable)) return true;
  return expr_find(d->c, size, EXPR_BITCAST).count;
}

// The product is taken in floats, since as an index it could overflow. Strides skip a size of 0.
void require_countable(Definition *d, ExprList sizes) {
  Context *c = d->c;
  const Expr *count = expr_number(c, DTYPE_FLOAT64, 1);
  bool from_data = false;
  FOR_EACH (size, sizes) {
    from_data |= size_is_from_data(d, size);
    if (!expr_is(size, 1)) count = quote(c, "_1 * max(float64(_2), 1)", count, size);
  }
  if (from_data)
    require_that(d, expr_le(c, count, expr_number(c, DTYPE_FLOAT64, (double)LARGEST_SIZE)),
                 (Message){.text = "the result is too large; a tensor has at most 2^48 elements"});
}

Message fault_message(Context *c, Message fault, const Expr *value) {
  ExprList first = LIST_OF(c, ExprList, expr_cast(c, DTYPE_INDEX, value));
  return (Message){fault.text, exprs_join(c, first, fault.values)};
}

const Expr *require_each(Definition *d, const Expr *condition, const Expr *value, const Expr *safe,
                         Message fault) {
  Context *c = d->c;
  if (!expr_uses_any(c, condition, d->places) && !(condition->holds & HOLDS_LOAD)) {
    require_that(d, condition, fault_message(c, fault, value));
    return value;
  }
  PUSH(c, d->faults, fault);
  return expr_checked(c, d->faults.count - 1, condition, value, safe);
}
