// Evaluates formulas: Python's expressions over tensors, which broadcast as in NumPy.
//
//   "e = exp(x - amax(x, axis)); share = 1 / sum(e, axis); e * share"
//
// A name is an argument, an attribute or an earlier assignment. Each assignment and each reduction
// is a block. The last statement is the result, or a tuple of results. A bare number or attribute
// takes the type of its neighbour, and `a if condition else b` builds only one side when the
// condition is known. The functions are those of the IR, casts, and the two tables below.
#include <math.h>

#include "ops/definition.h"

// Functions that are formulas themselves.
static const struct {
  const char *name, *formula;
} helpers[] = {
    {"square", "_1 * _1"},
    {"clamp", "min(max(_1, _2), _3)"},
    {"with_sign", "-_1 if _2 < 0 else _1"},
    {"cosh", "0.5 * exp(abs(_1) / 2) * exp(abs(_1) / 2) + 0.5 * exp(-abs(_1))"},
    {"sigmoid", "1 / (1 + exp(-_1))"},
    {"softplus", "max(_1, 0) + log1p(exp(-abs(_1)))"},
    {"swish", "_1 / (1 + exp(-_1 if _2 == 1 else -_2 * _1))"},
    // (1 + tanh(u)) / 2 is sigmoid(2 * u).
    {"tanh_gelu", "_1 / (1 + exp(_1 * fma(_1 * _1, -0.044715 * sqrt(8 / pi), -sqrt(8 / pi))))"},
    {"gelu_as", "tanh_gelu(_1) if _2 == 'tanh' else gelu(_1)"},
    {"average", "div(sum(_1, _2), count(_1, _2))"},
    {"variance", "average(square(_1 - _2), _3)"}, // about a mean
};

typedef struct Operand {
  Tensor tensor;
  bool untyped;       // a bare number, held as a float64
  const char *name;   // of the argument or attribute, for messages
  const char *string; // instead of a tensor, or
  IntegerList axes;
} Operand;

typedef LIST(Operand) OperandList;

typedef struct Formula {
  Definition *d;
  StringList names; // of the locals
  OperandList locals;
  bool drops_axes; // from the buffers of reductions
} Formula;

static Operand evaluate(Formula *f, const Syntax *s);

static Operand typed(Tensor t) { return (Operand){.tensor = t}; }
static Operand scalar(const Expr *value) { return typed(tensor_of((ExprList){0}, value)); }
static DType type_of(Operand operand) { return operand.tensor.value->type; }

static Operand number(Context *c, double value) {
  Operand operand = scalar(expr_number(c, DTYPE_FLOAT64, value));
  operand.untyped = true;
  return operand;
}

static void define(Formula *f, const char *name, Operand operand) {
  PUSH(f->d->c, f->names, name);
  PUSH(f->d->c, f->locals, operand);
}

static Operand look_up(Formula *f, const char *name) {
  Definition *d = f->d;
  FOR_RANGE (i, f->names.count)
    if (string_equal(f->names.items[i], name)) return f->locals.items[i];
  if (string_equal(name, "inf")) return number(d->c, INFINITY);
  if (string_equal(name, "pi")) return number(d->c, M_PI);
  const Attribute *attribute = call_attribute(d, name);
  Operand operand = {0};
  if (!attribute)
    operand.tensor = call_tensor(d, name);
  else if (attribute->kind == ATTRIBUTE_REAL)
    operand = number(d->c, attribute->real);
  else if (attribute->kind == ATTRIBUTE_INTEGER)
    operand = number(d->c, (double)attribute->integer);
  else if (attribute->kind == ATTRIBUTE_STRING)
    operand.string = attribute->string;
  EXPECT(d->c, call_has(d, name));
  if (attribute && attribute->kind == ATTRIBUTE_INTEGER) operand.axes = call_integers(d, name);
  if (attribute && attribute->kind == ATTRIBUTE_INTEGERS) operand.axes = attribute->integers;
  operand.name = name;
  return operand;
}

// One operation of the IR, element by element.
static Operand apply(Formula *f, ExprKind kind, OperandList operands) {
  Definition *d = f->d;
  Context *c = d->c;
  EXPECT(c, operands.count == expr_info(kind)->arity);
  const Operand *neighbour = NULL;
  ExprList shape = {0}, values = {0};
  FOR_RANGE (i, operands.count) {
    shape = shape_broadcast(d, shape, operands.items[i].tensor.shape);
    if (!operands.items[i].untyped) neighbour = &operands.items[i];
  }
  FOR_EACH (operand, operands) {
    const Expr *value = tensor_stretch(d, operand.tensor, shape).value;
    PUSH(c, values,
         operand.untyped && neighbour ? expr_cast(c, type_of(*neighbour), value) : value);
  }
  const Expr **v = values.items;
  const Expr *value = values.count == 1   ? expr_unary(c, kind, v[0])
                      : values.count == 2 ? expr_binary(c, kind, v[0], v[1])
                                          : expr_ternary(c, kind, v[0], v[1], v[2]);
  return (Operand){.tensor = tensor_of(shape, value),
                   .untyped = !neighbour && value->type != DTYPE_BOOL};
}

// The kind with this spelling and arity, or CONSTANT.
static Operand evaluate_binary(Formula *f, const Syntax *s) {
  Context *c = f->d->c;
  Operand left = evaluate(f, s->left);
  Operand right = evaluate(f, s->right);
  if (left.string) return scalar(expr_bool(c, string_equal(left.string, right.string)));
  if (string_equal(s->word, ">")) return apply(f, EXPR_LT, LIST_OF(c, OperandList, right, left));
  if (string_equal(s->word, ">=")) return apply(f, EXPR_LE, LIST_OF(c, OperandList, right, left));
  Operand result = apply(f, expr_kind_spelled(s->word, 2), LIST_OF(c, OperandList, left, right));
  if (string_equal(s->word, "/") && !dtype_is_float(type_of(result)))
    invalid(f->d, "`/` divides floats, not %s; use `//`, or `div(a, b)` to truncate",
            dtype_name(type_of(result)));
  return result;
}

static Operand evaluate_ternary(Formula *f, const Syntax *s) {
  Operand condition = evaluate(f, s->condition);
  const Expr *known = condition.tensor.value;
  if (expr_is_constant(known) && !rank(condition.tensor)) {
    // The other side may still give the type: `1 if x > 0 else x`.
    Operand taken = evaluate(f, expr_is(known, 0) ? s->right : s->left);
    if (!taken.untyped) return taken;
  }
  Operand then = evaluate(f, s->left);
  Operand otherwise = evaluate(f, s->right);
  return apply(f, EXPR_SELECT, LIST_OF(f->d->c, OperandList, condition, then, otherwise));
}

static IntegerList axes_of(Formula *f, const Operand *of) {
  return axes_normalise(f->d, of[1].name ? of[1].name : "axis", of[1].axes, rank(of[0].tensor));
}

static Operand reduce(Formula *f, ExprKind combiner, const Operand *of) {
  return typed(tensor_reduce(f->d, combiner, of[0].tensor, axes_of(f, of), !f->drops_axes));
}

static Operand sum(Formula *f, const Operand *of) { return reduce(f, EXPR_ADD, of); }
static Operand prod(Formula *f, const Operand *of) { return reduce(f, EXPR_MUL, of); }
static Operand amin(Formula *f, const Operand *of) { return reduce(f, EXPR_MIN, of); }
static Operand amax(Formula *f, const Operand *of) { return reduce(f, EXPR_MAX, of); }

static Operand count(Formula *f, const Operand *of) {
  ExprList sizes = {0};
  FOR_EACH (axis, axes_of(f, of)) PUSH(f->d->c, sizes, of[0].tensor.shape.items[axis]);
  return scalar(expr_cast(f->d->c, type_of(of[0]), expr_product(f->d->c, sizes)));
}

static Operand onward(Formula *f, const Operand *of) {
  return (Operand){.axes = axes_between(f->d->c, (int)axes_of(f, of).items[0], rank(of[0].tensor))};
}

static Operand fit(Formula *f, const Operand *of) {
  return typed(tensor_fit(f->d, of[0].name, of[0].tensor, of[1].tensor.shape));
}

static Operand only(Formula *f, const Operand *of) {
  return scalar(call_scalar(f->d, of[0].name, type_of(of[0])));
}

static Operand like(Formula *f, const Operand *of) {
  return typed(tensor_cast(f->d, of[0].tensor, type_of(of[1])));
}

static Operand real(Formula *f, const Operand *of) {
  return dtype_is_float(type_of(of[0])) ? of[0]
                                        : typed(tensor_cast(f->d, of[0].tensor, DTYPE_FLOAT64));
}

static Operand divisor(Formula *f, const Operand *of) {
  Context *c = f->d->c;
  Tensor t = of[0].tensor;
  if (dtype_is_float(t.value->type)) return of[0];
  t.value =
      require_each(f->d, quote(c, "_1 != 0", t.value), t.value, expr_integer(c, t.value->type, 1),
                   (Message){.text = "an integer is divided by {}; the divisor must not be zero"});
  return typed(t);
}

static const struct {
  const char *name;
  int arity;
  Operand (*function)(Formula *f, const Operand *of);
} builtins[] = {
    {"sum", 2, sum}, // (x, axes); the axes remain, with extent 1
    {"prod", 2, prod},       {"amin", 2, amin}, {"amax", 2, amax},
    {"count", 2, count},     // (x, axes): how many elements such a reduction combines
    {"onward", 2, onward},   // (x, axis): that axis and those after it
    {"fit", 2, fit},         // (a, x): `a`, which must broadcast to the shape of `x`
    {"only", 1, only},       // an argument's one element
    {"like", 2, like},       // (a, x): `a` in the type of `x`
    {"real", 1, real},       // a float as it is, and an integer as float64
    {"divisor", 1, divisor}, // checks that an integer is not zero
};

// Evaluates the assignments, and returns the last statement.
static const Syntax *run_assignments(Formula *f, const char *formula) {
  SyntaxList statements = formula_syntax(f->d->c, formula);
  FOR_EACH (statement, SLICE(statements, 0, statements.count - 1)) {
    Operand operand = evaluate(f, statement->right);
    const Expr *value = operand.tensor.value;
    if (value && value->kind != EXPR_LOAD && value->holds & HOLDS_LOAD)
      operand.tensor = tensor_store(f->d, statement->left->word, operand.tensor);
    define(f, statement->left->word, operand);
  }
  return LAST(statements);
}

static Operand run(Formula inner, const char *formula, OperandList operands) {
  FOR_RANGE (i, operands.count) define(&inner, format(inner.d->c, "_%d", i + 1), operands.items[i]);
  const Syntax *result = run_assignments(&inner, formula);
  return evaluate(&inner, result);
}

static Operand evaluate_call(Formula *f, const Syntax *s) {
  Context *c = f->d->c;
  Name callee = s->value->word;
  if (string_equal(callee, "given"))
    return scalar(expr_bool(c, call_has(f->d, s->items.items[0]->word)));
  OperandList operands = {0};
  FOR_EACH (item, s->items) PUSH(c, operands, evaluate(f, item));
  FOR_RANGE (i, COUNT_OF(builtins))
    if (operands.count == builtins[i].arity && string_equal(callee, builtins[i].name))
      return builtins[i].function(f, operands.items);
  FOR_RANGE (i, COUNT_OF(helpers))
    if (string_equal(callee, helpers[i].name))
      return run((Formula){.d = f->d, .drops_axes = f->drops_axes}, helpers[i].formula, operands);
  DType type;
  if (operands.count == 1 && dtype_parse(callee, &type))
    return typed(tensor_cast(f->d, operands.items[0].tensor, type));
  return apply(f, expr_kind_spelled(callee, operands.count), operands);
}

static Operand evaluate(Formula *f, const Syntax *s) {
  Context *c = f->d->c;
  if (s->kind == SYNTAX_NAME) return look_up(f, s->word);
  if (s->kind == SYNTAX_REAL) return number(c, s->real);
  if (s->kind == SYNTAX_STRING) return (Operand){.string = s->word};
  if (s->kind == SYNTAX_BINARY) return evaluate_binary(f, s);
  if (s->kind == SYNTAX_TERNARY) return evaluate_ternary(f, s);
  if (s->kind == SYNTAX_CALL) return evaluate_call(f, s);
  if (s->kind == SYNTAX_UNARY)
    return apply(f, expr_kind_spelled(s->word, 1), LIST_OF(c, OperandList, evaluate(f, s->value)));
  EXPECT(c, s->kind == SYNTAX_INTEGER);
  Operand operand = number(c, (double)s->integer);
  operand.axes = LIST_OF(c, IntegerList, s->integer);
  return operand;
}

Tensor formula_compute(Definition *d, const char *formula, TensorList tensors) {
  OperandList operands = {0};
  FOR_EACH (t, tensors) PUSH(d->c, operands, typed(t));
  return run((Formula){.d = d}, formula, operands).tensor;
}

Tensor formula_reduce(Definition *d, IntegerList axes, bool keep) {
  Formula f = {.d = d, .drops_axes = !keep};
  define(&f, "axes", (Operand){.axes = axes});
  return run(f, d->op->as, (OperandList){0}).tensor;
}

void formula_yield(Definition *d) {
  Formula f = {.d = d};
  const Syntax *last = run_assignments(&f, d->op->as);
  SyntaxList results = last->kind == SYNTAX_TUPLE ? last->items : LIST_OF(d->c, SyntaxList, last);
  FOR_EACH (result, results) call_yield(d, evaluate(&f, result).tensor);
}
