// Evaluates formulas: Python's expressions over tensors, which broadcast as in NumPy.
//
//   "e = exp(x - amax(x, axis)); share = 1 / sum(e, axis); e * share"
//
// A name is an argument, an attribute or an earlier assignment. Each assignment and each reduction
// is a block. The last statement is the result, or a tuple of results. A bare number or attribute
// takes the type of its neighbour, and `a if condition else b` builds only one side when the
// condition is known. The functions are in formula_functions.c.
#include "ops/formula.h"

#include <math.h>

Operand operand_scalar(const Expr *value) { return operand_typed(tensor_of((ExprList){0}, value)); }

Operand operand_number(Context *c, double value) {
  Operand operand = operand_scalar(expr_number(c, DTYPE_FLOAT64, value));
  operand.untyped = true;
  return operand;
}

Operand operand_numeric(const Formula *f, Operand operand) {
  if (operand.tensor.value) return operand;
  if (operand.name && operand.known && operand.known->kind == ARGUMENT_NONE)
    invalid(f->d, "`%s` is left out of this call; test `%s is None` first", operand.name,
            operand.name);
  invalid(f->d, "expected a tensor or a number%s",
          operand.name ? format(f->d->c, ", which `%s` is not", operand.name) : "");
}

void formula_define(Formula *f, const char *name, Operand operand) {
  PUSH(f->d->c, f->names, name);
  PUSH(f->d->c, f->locals, operand);
}

void formula_assign(Formula *f, const char *name, Operand operand) {
  const Expr *value = operand.tensor.value;
  if (value && value->kind != EXPR_LOAD && value->holds & HOLDS_LOAD && !operand.untyped)
    operand.tensor = tensor_store(f->d, name, operand.tensor);
  formula_define(f, name, operand);
}

const Operand *formula_local(const Formula *f, const char *name) {
  for (int i = f->names.count - 1; i >= 0; i--)
    if (string_equal(f->names.items[i], name)) return &f->locals.items[i];
  return NULL;
}

static Operand look_up(Formula *f, const char *name) {
  Definition *d = f->d;
  if (formula_local(f, name)) return *formula_local(f, name);
  if (string_equal(name, "inf")) return operand_number(d->c, INFINITY);
  if (string_equal(name, "pi")) return operand_number(d->c, M_PI);
  const Attribute *attribute = call_attribute(d, name);
  Operand operand = {0};
  if (!attribute)
    operand.tensor = call_tensor(d, name);
  else if (attribute->kind == ATTRIBUTE_REAL)
    operand = operand_number(d->c, attribute->real);
  else if (attribute->kind == ATTRIBUTE_INTEGER)
    operand = operand_number(d->c, (double)attribute->integer);
  else if (attribute->kind == ATTRIBUTE_STRING)
    operand.string = attribute->string;
  EXPECT(d->c, call_has(d, name));
  if (attribute && attribute->kind == ATTRIBUTE_INTEGER) operand.axes = call_integers(d, name);
  if (attribute && attribute->kind == ATTRIBUTE_INTEGERS) operand.axes = attribute->integers;
  operand.name = name;
  return operand;
}

// ONNX lets some attributes lose their fraction beside integers; a user's number must not.
static const Expr *number_as(Formula *f, DType type, Operand number, const Expr *value) {
  Context *c = f->d->c;
  if (number.known && number.known->kind == ARGUMENT_INTEGER)
    value = expr_integer(c, DTYPE_INT64, number.known->integer);
  const Expr *cast = expr_cast(c, type, value);
  if (f->d->op->def && !dtype_is_float(type) && expr_is_constant(value) &&
      expr_cast(c, value->type, cast) != value)
    invalid(f->d, "%s cannot hold %s; cast the tensor, as in `float32(x)`", dtype_name(type),
            spell_scalar(c, value->type, value->constant));
  return cast;
}

Operand formula_apply(Formula *f, ExprKind kind, OperandList operands) {
  Definition *d = f->d;
  Context *c = d->c;
  if (kind == EXPR_CONSTANT) invalid(d, "a formula has no such operation on tensors");
  EXPECT(c, operands.count == expr_info(kind)->arity);
  const Operand *neighbour = NULL;
  ExprList shape = {0}, values = {0};
  FOR_RANGE (i, operands.count) {
    const Operand *operand = &operands.items[i];
    shape = shape_broadcast(d, shape, operand_numeric(f, *operand).tensor.shape);
    if (operand->untyped || (kind == EXPR_SELECT && i == 0)) continue;
    if (neighbour && operand_type(*neighbour) != operand_type(*operand))
      invalid(d, "the operands are %s and %s; cast one, as in `like(a, b)`",
              dtype_name(operand_type(*neighbour)), dtype_name(operand_type(*operand)));
    neighbour = operand;
  }
  FOR_EACH (operand, operands) {
    const Expr *value = tensor_stretch(d, operand.tensor, shape).value;
    if (operand.untyped && neighbour)
      value = number_as(f, operand_type(*neighbour), operand, value);
    PUSH(c, values, value);
  }
  const Expr **v = values.items;
  const Expr *value = values.count == 1   ? expr_unary(c, kind, v[0])
                      : values.count == 2 ? expr_binary(c, kind, v[0], v[1])
                                          : expr_ternary(c, kind, v[0], v[1], v[2]);
  return (Operand){.tensor = tensor_of(shape, value),
                   .untyped = !neighbour && value->type != DTYPE_BOOL};
}

static Operand evaluate_binary(Formula *f, const Syntax *s) {
  Context *c = f->d->c;
  Operand left = formula_evaluate(f, s->left);
  Operand right = formula_evaluate(f, s->right);
  if (left.string && right.string)
    return operand_scalar(expr_bool(c, string_equal(left.string, right.string)));
  if (string_equal(s->word, ">"))
    return formula_apply(f, EXPR_LT, LIST_OF(c, OperandList, right, left));
  if (string_equal(s->word, ">="))
    return formula_apply(f, EXPR_LE, LIST_OF(c, OperandList, right, left));
  ExprKind kind = string_equal(s->word, "**") ? EXPR_POWER : expr_kind_spelled(s->word, 2);
  Operand result = formula_apply(f, kind, LIST_OF(c, OperandList, left, right));
  if (string_equal(s->word, "/") && !dtype_is_float(operand_type(result)))
    invalid(f->d, "`/` divides floats, not %s; use `//`, or `div(a, b)` to truncate",
            dtype_name(operand_type(result)));
  return result;
}

static Operand evaluate_ternary(Formula *f, const Syntax *s) {
  Operand condition = operand_numeric(f, formula_evaluate(f, s->condition));
  const Expr *known = condition.tensor.value;
  if (expr_is_constant(known) && !rank(condition.tensor)) {
    // The other side may still give the type: `1 if x > 0 else x`.
    Operand taken = formula_evaluate(f, expr_is(known, 0) ? s->right : s->left);
    if (!taken.untyped) return taken;
  }
  Operand then = formula_evaluate(f, s->left);
  Operand otherwise = formula_evaluate(f, s->right);
  return formula_apply(f, EXPR_SELECT, LIST_OF(f->d->c, OperandList, condition, then, otherwise));
}

// Evaluates the assignments, and returns the last statement.
static const Syntax *run_assignments(Formula *f, const char *formula) {
  SyntaxList statements = formula_syntax(f->d->c, formula);
  FOR_EACH (statement, SLICE(statements, 0, statements.count - 1))
    formula_assign(f, statement->left->word, formula_evaluate(f, statement->right));
  return LAST(statements);
}

Operand formula_with(Formula inner, const char *formula, OperandList operands) {
  FOR_RANGE (i, operands.count)
    formula_define(&inner, format(inner.d->c, "_%d", i + 1), operands.items[i]);
  const Syntax *result = run_assignments(&inner, formula);
  return formula_evaluate(&inner, result);
}

static Operand evaluate_call(Formula *f, const Syntax *s) {
  Context *c = f->d->c;
  if (syntax_is_call(s, "given") && s->items.count == 1 && s->items.items[0]->kind == SYNTAX_NAME)
    return operand_scalar(expr_bool(c, call_has(f->d, s->items.items[0]->word)));
  if (s->value->kind != SYNTAX_NAME) syntax_fail(c, s->value, "expected a function's name");
  OperandList operands = {0};
  FOR_EACH (item, s->items) {
    if (item->kind == SYNTAX_KEYWORD)
      syntax_fail(c, item, "`%s` is no operator, so it takes no keywords%s", s->value->word,
                  suggest(c, s->value->word, operator_names(c)));
    PUSH(c, operands, formula_evaluate(f, item));
  }
  return formula_function(f, s->value->word, operands);
}

static Operand evaluate(Formula *f, const Syntax *s) {
  Context *c = f->d->c;
  Operand operand;
  if (f->file && user_evaluate(f, s, &operand)) return operand;
  if (s->kind == SYNTAX_NAME) return look_up(f, s->word);
  if (s->kind == SYNTAX_REAL) return operand_number(c, s->real);
  if (s->kind == SYNTAX_STRING) return (Operand){.string = s->word};
  if (s->kind == SYNTAX_BINARY) return evaluate_binary(f, s);
  if (s->kind == SYNTAX_TERNARY) return evaluate_ternary(f, s);
  if (s->kind == SYNTAX_CALL) return evaluate_call(f, s);
  if (s->kind == SYNTAX_UNARY)
    return formula_apply(f, expr_kind_spelled(s->word, 1),
                         LIST_OF(c, OperandList, formula_evaluate(f, s->value)));
  if (s->kind != SYNTAX_INTEGER) syntax_fail(c, s, "a formula cannot hold this");
  operand = operand_number(c, (double)s->integer);
  operand.axes = LIST_OF(c, IntegerList, s->integer);
  return operand;
}

typedef struct Evaluation {
  Formula *f;
  const Syntax *s;
  Operand result;
} Evaluation;

static void run_evaluation(Context *c, void *data) {
  (void)c;
  Evaluation *evaluation = data;
  evaluation->result = evaluate(evaluation->f, evaluation->s);
}

Operand formula_evaluate(Formula *f, const Syntax *s) {
  if (!f->file) return evaluate(f, s);
  Evaluation evaluation = {f, .s = s};
  syntax_blame(f->d->c, s, run_evaluation, &evaluation);
  return evaluation.result;
}

Tensor formula_compute(Definition *d, const char *formula, TensorList tensors) {
  OperandList operands = {0};
  FOR_EACH (t, tensors) PUSH(d->c, operands, operand_typed(t));
  return formula_with((Formula){.d = d}, formula, operands).tensor;
}

Tensor formula_reduce(Definition *d, IntegerList axes, bool keep) {
  Formula f = {.d = d, .drops_axes = !keep};
  formula_define(&f, "axes", (Operand){.axes = axes});
  return formula_with(f, d->op->as, (OperandList){0}).tensor;
}

void formula_yield(Definition *d) {
  Formula f = {.d = d};
  const Syntax *last = run_assignments(&f, d->op->as);
  SyntaxList results = last->kind == SYNTAX_TUPLE ? last->items : LIST_OF(d->c, SyntaxList, last);
  FOR_EACH (result, results) // one that says `float32(...)` is that, whatever the arguments are
    (syntax_is_call(result, "float32") ? call_yield_exactly
                                       : call_yield)(d, formula_evaluate(&f, result).tensor);
}
