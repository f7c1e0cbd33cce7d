// The functions that a formula may call: the two tables below, casts, and those of the IR.
#include <string.h>

#include "ops/formula.h"

// Functions that are formulas themselves.
static const struct {
  const char *name, *formula;
} helpers[] = {
    {"square", "_1 * _1"},
    {"clamp", "min(max(_1, _2), _3)"},
    {"with_sign", "-_1 if _2 < 0 else _1"},
    {"cosh", "0.5 * exp(abs(_1) / 2) * exp(abs(_1) / 2) + 0.5 * exp(-abs(_1))"},
    {"where", "select(_1, _2, _3)"},
    {"rsqrt", "1 / sqrt(_1)"},
    {"sigmoid", "1 / (1 + exp(-_1))"},
    {"softplus", "max(_1, 0) + log1p(exp(-abs(_1)))"},
    {"swish", "_1 / (1 + exp(-_1 if _2 == 1 else -_2 * _1))"},
    // (1 + tanh(u)) / 2 is sigmoid(2 * u).
    {"tanh_gelu", "_1 / (1 + exp(_1 * fma(_1 * _1, -0.044715 * sqrt(8 / pi), -sqrt(8 / pi))))"},
    {"gelu_as", "tanh_gelu(_1) if _2 == 'tanh' else gelu(_1)"},
    {"average", "div(sum(_1, _2), count(_1, _2))"},
    {"variance", "average(square(_1 - _2), _3)"}, // about a mean
    // The greatest element's own 1 stays out of the sum, where it would drown the others.
    {"log_softmax", "top = amax(_1, _2); ties = sum(like(_1 - top == 0, _1), _2);"
                    "offset = log1p(sum(0 if _1 - top == 0 else exp(_1 - top), _2) + (ties - 1));"
                    "_1 - top - offset"},
};

static const char *label(Operand operand) { return operand.name ? operand.name : "the operand"; }

static IntegerList axes_of(Formula *f, const Operand *of) {
  const Argument *known = of[1].known;
  bool is_empty = known && known->kind == ARGUMENT_LIST && !known->items.count;
  if (f->d->op->def && !of[1].axes.count && !is_empty)
    invalid(f->d, "the axes must be an integer, or a list of integers");
  return axes_normalise(f->d, of[1].name ? of[1].name : "axis", of[1].axes, rank(of[0].tensor));
}

static Operand reduce(Formula *f, ExprKind combiner, const Operand *of) {
  return operand_typed(tensor_reduce(f->d, combiner, of[0].tensor, axes_of(f, of), !f->drops_axes));
}

static Operand sum(Formula *f, const Operand *of) { return reduce(f, EXPR_ADD, of); }
static Operand prod(Formula *f, const Operand *of) { return reduce(f, EXPR_MUL, of); }
static Operand amin(Formula *f, const Operand *of) { return reduce(f, EXPR_MIN, of); }
static Operand amax(Formula *f, const Operand *of) { return reduce(f, EXPR_MAX, of); }

static Operand count(Formula *f, const Operand *of) {
  ExprList sizes = {0};
  FOR_EACH (axis, axes_of(f, of)) PUSH(f->d->c, sizes, of[0].tensor.shape.items[axis]);
  return operand_scalar(expr_cast(f->d->c, operand_type(of[0]), expr_product(f->d->c, sizes)));
}

static Operand onward(Formula *f, const Operand *of) {
  IntegerList axes = axes_of(f, of);
  require_length(f->d, "axis", axes.count, 1);
  return (Operand){.axes = axes_between(f->d->c, (int)axes.items[0], rank(of[0].tensor))};
}

static Operand fit(Formula *f, const Operand *of) {
  return operand_typed(
      tensor_fit(f->d, label(of[0]), of[0].tensor, operand_numeric(f, of[1]).tensor.shape));
}

static Operand only(Formula *f, const Operand *of) {
  return operand_scalar(tensor_only(f->d, label(of[0]), of[0].tensor));
}

static Operand like(Formula *f, const Operand *of) {
  return operand_typed(tensor_cast(f->d, of[0].tensor, operand_type(operand_numeric(f, of[1]))));
}

static Operand real(Formula *f, const Operand *of) {
  return dtype_is_float(operand_type(of[0]))
             ? of[0]
             : operand_typed(tensor_cast(f->d, of[0].tensor, DTYPE_FLOAT64));
}

static Operand divisor(Formula *f, const Operand *of) {
  Context *c = f->d->c;
  Tensor t = of[0].tensor;
  if (dtype_is_float(t.value->type)) return of[0];
  t.value =
      require_each(f->d, quote(c, "_1 != 0", t.value), t.value, expr_integer(c, t.value->type, 1),
                   (Message){.text = "an integer is divided by {}; the divisor must not be zero"});
  return operand_typed(t);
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
    {"only", 1, only},       // a tensor's one element
    {"like", 2, like},       // (a, x): `a` in the type of `x`
    {"real", 1, real},       // a float as it is, and an integer as float64
    {"divisor", 1, divisor}, // checks that an integer is not zero
};

static int helper_arity(Context *c, const char *formula) {
  int arity = 0;
  while (strstr(formula, format(c, "_%d", arity + 1))) arity++;
  return arity;
}

static void require_arity(Formula *f, Name callee, int arity, OperandList operands) {
  if (operands.count != arity)
    invalid(f->d, "`%s` takes %d argument%s, not %d", callee, arity, arity == 1 ? "" : "s",
            operands.count);
  operand_numeric(f, operands.items[0]);
}

static bool is_elementwise(ExprKind kind) {
  return expr_info(kind)->flags & IS_ARITHMETIC && kind != EXPR_BITCAST && kind != EXPR_BROADCAST;
}

static _Noreturn void refuse_unknown(Formula *f, Name callee) {
  Context *c = f->d->c;
  StringList names = {0};
  FOR_RANGE (i, COUNT_OF(builtins)) PUSH(c, names, builtins[i].name);
  FOR_RANGE (i, COUNT_OF(helpers)) PUSH(c, names, helpers[i].name);
  FOR_RANGE (kind, expr_kind_count())
    if (is_elementwise((ExprKind)kind) && spell_is_name(expr_info((ExprKind)kind)->spelling))
      PUSH(c, names, expr_info((ExprKind)kind)->spelling);
  APPEND(c, names, operator_names(c));
  invalid(f->d, "`%s` is no function and no operator%s", callee, suggest(c, callee, names));
}

Operand formula_function(Formula *f, Name callee, OperandList operands) {
  FOR_RANGE (i, COUNT_OF(builtins)) {
    if (!string_equal(callee, builtins[i].name)) continue;
    require_arity(f, callee, builtins[i].arity, operands);
    return builtins[i].function(f, operands.items);
  }
  FOR_RANGE (i, COUNT_OF(helpers)) {
    if (!string_equal(callee, helpers[i].name)) continue;
    require_arity(f, callee, helper_arity(f->d->c, helpers[i].formula), operands);
    Formula inner = {.d = f->d, .drops_axes = f->drops_axes};
    return formula_with(inner, helpers[i].formula, operands);
  }
  DType type;
  if (dtype_parse(callee, &type)) {
    require_arity(f, callee, 1, operands);
    signature_check_type(f->d->c, "the cast", type);
    return operand_typed(tensor_cast(f->d, operands.items[0].tensor, type));
  }
  ExprKind kind = expr_kind_spelled(callee, -1);
  if (!is_elementwise(kind)) refuse_unknown(f, callee);
  require_arity(f, callee, expr_info(kind)->arity, operands);
  return formula_apply(f, kind, operands);
}
