// What a user's formula has besides the compiler's own: values that are known at compile time.
// They have the meaning that they have in scripts, whose reader evaluates them.
#include <string.h>

#include "ops/formula.h"
#include "text/extension.h"

static bool is_axis(Argument argument, IntegerList *axes, Context *c) {
  const Expr *e = argument.kind == ARGUMENT_SCALAR ? argument.scalar : NULL;
  if (argument.kind == ARGUMENT_INTEGER)
    PUSH(c, *axes, argument.integer);
  else if (e && e->type == DTYPE_INDEX && expr_is_constant(e))
    PUSH(c, *axes, e->constant.integer);
  else
    return false;
  return true;
}

Operand operand_known(Context *c, Argument argument) {
  Operand operand = {0};
  if (argument.kind == ARGUMENT_INTEGER) operand = operand_number(c, (double)argument.integer);
  if (argument.kind == ARGUMENT_REAL) operand = operand_number(c, argument.real);
  if (argument.kind == ARGUMENT_STRING) operand.string = argument.string;
  if (argument.kind == ARGUMENT_SCALAR) {
    bool is_size = argument.scalar->type == DTYPE_INDEX;
    operand =
        operand_scalar(is_size ? expr_cast(c, DTYPE_FLOAT64, argument.scalar) : argument.scalar);
    operand.untyped = operand_type(operand) == DTYPE_FLOAT64;
  }
  bool are_axes = true;
  FOR_EACH (item,
            argument.kind == ARGUMENT_LIST ? argument.items : LIST_OF(c, ArgumentList, argument))
    are_axes = are_axes && is_axis(item, &operand.axes, c);
  if (!are_axes) operand.axes = (IntegerList){0};
  operand.known = CLONE(c, &argument);
  return operand;
}

Argument user_argument(Formula *f, Operand operand, OperandList *tensors) {
  Context *c = f->d->c;
  const Expr *value = operand.tensor.value;
  if (operand.known) return *operand.known;
  if (operand.untyped && expr_is_constant(value) && !rank(operand.tensor))
    return (Argument){ARGUMENT_REAL, .real = value->constant.real};
  if (value) {
    PUSH(c, *tensors, operand);
    return (Argument){ARGUMENT_TENSOR, .position = tensors->count - 1,
                      .type = type_tensor(c, value->type, operand.tensor.shape)};
  }
  Argument list = {ARGUMENT_LIST, .items = {0}};
  FOR_EACH (axis, operand.axes) PUSH(c, list.items, (Argument){ARGUMENT_INTEGER, .integer = axis});
  FOR_EACH (part, operand.parts) PUSH(c, list.items, user_argument(f, part, tensors));
  return list;
}

ScriptCall user_scope(Formula *f, const Syntax *at, OperandList *tensors) {
  Definition *d = f->d;
  ScriptCall call = {at, f->file->statements, d->symbols, .facts = d->facts};
  FOR_RANGE (i, f->names.count) {
    if (formula_local(f, f->names.items[i]) != &f->locals.items[i]) continue;
    Argument argument = user_argument(f, f->locals.items[i], tensors);
    argument.keyword = name_of(d->c, f->names.items[i]);
    PUSH(d->c, call.arguments, argument);
  }
  return call;
}

Argument user_evaluate_known(Formula *f, const Syntax *s) {
  return script_evaluate(f->d->c, s, user_scope(f, NULL, &(OperandList){0}));
}

static bool is_plain_call(const Syntax *s) {
  static const char *const names[] = {"int", "float", "min", "max", "abs", "ceil_div", "range"};
  FOR_RANGE (i, COUNT_OF(names))
    if (syntax_is_call(s, names[i])) return true;
  return false;
}

// Whether an expression needs no element of a tensor, and no function that only formulas have.
static bool is_plain(const Formula *f, const Syntax *s) {
  if (s->kind == SYNTAX_NAME) {
    const Operand *local = formula_local(f, s->word);
    return local ? local->known != NULL : !syntax_is_name(s, "pi");
  }
  bool asks_identity = s->kind == SYNTAX_BINARY && strncmp(s->word, "is", 2) == 0;
  if (asks_identity || s->kind == SYNTAX_ATTRIBUTE || syntax_is_call(s, "len")) return true;
  if (s->kind == SYNTAX_CALL && !is_plain_call(s)) return false;
  FOR_EACH (part, syntax_parts(f->d->c, s))
    if (!is_plain(f, part)) return false;
  return true;
}

int user_decide(Formula *f, Operand condition) {
  Context *c = f->d->c;
  const Expr *value = condition.tensor.value;
  const Argument *known = condition.known;
  if (known && known->kind == ARGUMENT_STRING) return *known->string != '\0';
  if (!value) return known && known->kind == ARGUMENT_LIST ? known->items.count > 0 : !known;
  if (rank(condition.tensor)) return -1;
  if (value->type != DTYPE_BOOL) value = quote(c, "_1 != 0", value);
  value = simplify(c, f->d->facts, value);
  return expr_is_constant(value) ? expr_is(value, true) : -1;
}

static Operand evaluate_item(Formula *f, const Syntax *s) {
  Context *c = f->d->c;
  OperandList parts = formula_evaluate(f, s->value).parts;
  if (!parts.count || s->items.count != 1)
    syntax_fail(c, s, "a formula takes tensors whole; use `Slice`, `Gather` or `compute`");
  Argument index = user_evaluate_known(f, s->items.items[0]);
  if (index.kind != ARGUMENT_INTEGER || index.integer < -parts.count ||
      index.integer >= parts.count)
    syntax_fail(c, s->items.items[0], "expected a position among %d tensors", parts.count);
  return parts.items[(index.integer + parts.count) % parts.count];
}

bool user_evaluate(Formula *f, const Syntax *s, Operand *result) {
  Context *c = f->d->c;
  if (s->kind == SYNTAX_NAME && formula_local(f, s->word)) return false;
  if (is_plain(f, s)) {
    *result = operand_known(c, user_evaluate_known(f, s));
  } else if (s->kind == SYNTAX_TUPLE || s->kind == SYNTAX_LIST) {
    *result = (Operand){0};
    FOR_EACH (item, s->items) PUSH(c, result->parts, formula_evaluate(f, item));
  } else if (s->kind == SYNTAX_SUBSCRIPT) {
    *result = evaluate_item(f, s);
  } else if (s->kind == SYNTAX_TERNARY && is_plain(f, s->condition)) {
    int truth = user_decide(f, formula_evaluate(f, s->condition));
    if (truth < 0) return false;
    *result = formula_evaluate(f, truth ? s->left : s->right);
  } else {
    return user_call(f, s, 1, result);
  }
  return true;
}
