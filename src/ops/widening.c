// Decides what a call widens and rounds.
#include "ops/widening.h"

#include "ops/signature.h"

bool widening_applies(Context *c, const Operator *op, ValueList arguments, int position) {
  const Value *argument = arguments.items[position];
  if (op->def || !argument || !dtype_is_narrow(argument->type->element)) return false;
  FormalList formals = signature_read(c, op)->arguments;
  Formal formal = formals.items[position < formals.count ? position : formals.count - 1];
  while (formal.name != formals.items[formal.same_as].name) formal = formals.items[formal.same_as];
  return !formal_takes_any(formal);
}

DType widening_result_type(const Operator *op, ValueList arguments, AttributeList attributes) {
  if (op->def) return DTYPE_FLOAT32;
  FOR_EACH (attribute, attributes)
    if (signature_names_type(attribute.name)) return DTYPE_FLOAT32;
  FOR_EACH (argument, arguments) {
    if (!argument || !dtype_is_float(argument->type->element)) continue;
    return dtype_is_narrow(argument->type->element) ? argument->type->element : DTYPE_FLOAT32;
  }
  return DTYPE_FLOAT32;
}

const Expr *expr_widen(Context *c, const Expr *value) {
  return dtype_is_narrow(value->type) ? expr_cast(c, DTYPE_FLOAT32, value) : value;
}

static bool is_choice(const Expr *e) {
  return e->kind == EXPR_CONDITIONAL || e->kind == EXPR_SELECT;
}

static bool widens(const Expr *e) {
  if (e->kind != EXPR_CAST || e->value->kind != EXPR_LOAD) return false;
  DType from = e->value->type;
  return (dtype_is_narrow(from) && e->type == DTYPE_FLOAT32) ||
         (dtype_is_integer(from) && dtype_bits(from) == 8 && e->type == DTYPE_INT32);
}

static const Expr *first_widened(const Expr *e) {
  if (!is_choice(e)) return widens(e) ? e->value : NULL;
  const Expr *found = first_widened(e->then);
  return found ? found : first_widened(e->otherwise);
}

static const Expr *unwiden_to(Context *c, const Expr *e, DType type) {
  if (expr_is_constant(e)) {
    const Expr *narrow = expr_cast(c, type, e);
    return expr_cast(c, e->type, narrow) == e ? narrow : NULL;
  }
  if (!is_choice(e)) return widens(e) && e->value->type == type ? e->value : NULL;
  const Expr *then = unwiden_to(c, e->then, type);
  const Expr *otherwise = then ? unwiden_to(c, e->otherwise, type) : NULL;
  return otherwise ? expr_ternary(c, e->kind, e->condition, then, otherwise) : NULL;
}

const Expr *expr_unwiden(Context *c, const Expr *value) {
  const Expr *element = first_widened(value);
  return element ? unwiden_to(c, value, element->type) : NULL;
}
