// The functions with lower-case names. On numbers they fold, and on tensors they call an operator.
#include "text/graph/reader.h"

enum { MAX_RANGE = 1 << 16 };

typedef struct Builtin {
  const char *name;
  int least, most; // arguments
  Term (*apply)(GraphReader *r, const struct Builtin *builtin, Call call);
  const char *op;
} Builtin;

static Term real_operand(GraphReader *r, Term t) {
  return operand_as(
      r, term_is_tensor(t) && !t.weak ? real_dtype(r->c, t.at, term_dtype(t)) : DTYPE_FLOAT32, t);
}

// Integers become floats first.
static Term apply_math(GraphReader *r, const Builtin *builtin, Call call) {
  Context *c = r->c;
  Term x = call.arguments.items[0];
  ExprKind kind = expr_kind_spelled(builtin->name, 1);
  if (x.kind == TERM_NUMBER && kind != EXPR_CONSTANT)
    return term_number(call.at, expr_unary(c, kind, expr_cast(c, DTYPE_FLOAT64, x.number)));
  return APPLY(r, call.at, builtin->op, call.wish, real_operand(r, x));
}

// As in Python, these make an integer of a number.
static Term apply_rounding(GraphReader *r, const Builtin *builtin, Call call) {
  Term x = call.arguments.items[0];
  bool is_operand = x.kind == TERM_NUMBER || term_is_tensor(x);
  if (is_operand && !dtype_is_float(term_dtype(x))) return x;
  Term rounded = apply_math(r, builtin, call);
  return x.kind == TERM_NUMBER ? apply_cast(r, DTYPE_INDEX, rounded, NO_WISH) : rounded;
}

static Term apply_rsqrt(GraphReader *r, const Builtin *builtin, Call call) {
  Term root = apply_math(r, &(Builtin){.name = "sqrt", .op = builtin->op},
                         (Call){.at = call.at, .arguments = call.arguments});
  if (root.kind != TERM_NUMBER) return APPLY(r, call.at, "Reciprocal", call.wish, root);
  return apply_infix(r, call.at, "/", term_integer(r->c, call.at, 1), root, NO_WISH);
}

static Term apply_abs(GraphReader *r, const Builtin *builtin, Call call) {
  Term x = call.arguments.items[0];
  if (x.kind != TERM_NUMBER) return APPLY(r, call.at, builtin->op, call.wish, x);
  if (x.number->type == DTYPE_BOOL) return x;
  return term_number(call.at, expr_unary(r->c, EXPR_ABS, x.number));
}

static Term apply_pair(GraphReader *r, const Builtin *builtin, const Syntax *at, Term a, Term b,
                       ValueList wish) {
  Context *c = r->c;
  DType type = common_dtype(c, a, b);
  if (a.kind == TERM_NUMBER && b.kind == TERM_NUMBER) {
    type = dtype_is_float(type) ? DTYPE_FLOAT64 : DTYPE_INDEX;
    return term_number(at, expr_binary(c, expr_kind_spelled(builtin->name, 2),
                                       expr_cast(c, type, a.number), expr_cast(c, type, b.number)));
  }
  a = operand_as(r, type, a);
  b = operand_as(r, type, b);
  return APPLY(r, at, builtin->op, wish, a, b);
}

static Term apply_extreme(GraphReader *r, const Builtin *builtin, Call call) {
  TermList items = call.arguments;
  if (items.count == 1 && term_is_tensor(items.items[0]))
    syntax_fail(r->c, call.at, "`%s` compares its arguments; Reduce%s looks within a tensor",
                builtin->name, builtin->op);
  if (items.count == 1) items = items_of(r, items.items[0]);
  if (!items.count) syntax_fail(r->c, call.at, "an empty list has no %s", builtin->name);
  Term best = items.items[0];
  for (int i = 1; i < items.count; i++)
    best = apply_pair(r, builtin, call.at, best, items.items[i],
                      i == items.count - 1 ? call.wish : NO_WISH);
  return best;
}

static Term apply_sum(GraphReader *r, const Builtin *builtin, Call call) {
  Term list = call.arguments.items[0];
  if (term_is_tensor(list))
    syntax_fail(r->c, call.at, "`sum` adds a list's items; ReduceSum adds within a tensor");
  TermList items = items_of(r, list);
  Term total = items.count ? items.items[0] : term_integer(r->c, call.at, 0);
  FOR_EACH (item, SLICE(items, 1, items.count))
    total = apply_infix(r, call.at, builtin->op, total, item, NO_WISH);
  return total;
}

static Term apply_spelled(GraphReader *r, const Builtin *builtin, Call call) {
  return apply_infix(r, call.at, builtin->op, call.arguments.items[0], call.arguments.items[1],
                     call.wish);
}

static Term apply_ceil_div(GraphReader *r, const Builtin *builtin, Call call) {
  Term a = call.arguments.items[0], b = call.arguments.items[1];
  Term floored = apply_infix(r, call.at, builtin->op, a, b, NO_WISH);
  if (floored.kind == TERM_NUMBER && floored.number->type == DTYPE_INDEX &&
      prove_nonnegative(r->c, r->builder->facts, term_index(r->c, b)))
    return term_number(call.at, expr_ceil_div(r->c, term_index(r->c, a), b.number));
  Term rest = apply_infix(r, call.at, "%", a, b, NO_WISH);
  Term inexact = apply_infix(r, call.at, "!=", rest, term_integer(r->c, call.at, 0), NO_WISH);
  return apply_infix(r, call.at, "+", floored, inexact, call.wish);
}

static Term apply_div(GraphReader *r, const Builtin *builtin, Call call) {
  Term divisor = call.arguments.items[1];
  if (divisor.kind == TERM_NUMBER && !dtype_is_float(divisor.number->type))
    add_check(r, call.at, expr_cast(r->c, DTYPE_BOOL, divisor.number),
              (Message){.text = "this divides by zero"});
  return apply_pair(r, builtin, call.at, call.arguments.items[0], call.arguments.items[1],
                    call.wish);
}

static Term apply_select(GraphReader *r, const Builtin *builtin, Call call) {
  const Term *given = call.arguments.items;
  DType type = common_dtype(r->c, given[1], given[2]);
  Term then = operand_as(r, type, given[1]);
  Term otherwise = operand_as(r, type, given[2]);
  return APPLY(r, call.at, builtin->op, call.wish, given[0], then, otherwise);
}

// Python's `int` and `float`.
static Term apply_conversion(GraphReader *r, const Builtin *builtin, Call call) {
  Term x = call.arguments.items[0];
  if (term_is_tensor(x) && x.value->type->known && x.value->type->elements.count == 1)
    x = term_number(x.at, x.value->type->elements.items[0]);
  if (x.kind != TERM_NUMBER)
    syntax_fail(r->c, x.at, "`%s` takes a number; a tensor is cast as in `%s32(x)`", builtin->name,
                builtin->name);
  if (*builtin->name == 'i') return apply_cast(r, DTYPE_INDEX, x, NO_WISH);
  return term_number(call.at, expr_cast(r->c, DTYPE_FLOAT64, x.number));
}

static Term apply_len(GraphReader *r, const Builtin *builtin, Call call) {
  (void)builtin;
  Term x = call.arguments.items[0];
  if (term_has_items(x)) return term_integer(r->c, call.at, x.items.count);
  if (x.kind == TERM_VALUE && x.value->type->kind == TYPE_TUPLE)
    return term_integer(r->c, call.at, x.value->type->parts.count);
  if (!term_is_tensor(x) || !x.value->type->shape.count)
    term_refuse(r->c, x, "a list, a tuple or a tensor with an axis");
  return term_number(call.at, x.value->type->shape.items[0]);
}

static Term apply_range(GraphReader *r, const Builtin *builtin, Call call) {
  Context *c = r->c;
  int64_t bounds[] = {0, 0, 1};
  FOR_RANGE (i, call.arguments.count) {
    int64_t bound = term_constant(c, call.arguments.items[i]);
    if (bound > INT32_MAX || bound < -INT32_MAX) syntax_fail(c, call.at, "this range is too wide");
    bounds[i + (call.arguments.count == 1)] = bound;
  }
  if (!bounds[2]) syntax_fail(c, LAST(call.arguments).at, "a step is positive or negative");
  ExprList indices = {0};
  for (int64_t i = bounds[0]; bounds[2] > 0 ? i < bounds[1] : i > bounds[1]; i += bounds[2]) {
    if (indices.count == MAX_RANGE)
      syntax_fail(c, call.at, "`%s` lists at most %d numbers", builtin->name, MAX_RANGE);
    PUSH(c, indices, expr_index(c, i));
  }
  return term_indices(c, call.at, indices);
}

static Term apply_zip(GraphReader *r, const Builtin *builtin, Call call) {
  (void)builtin;
  Term rows = {TERM_LIST, call.at, .items = {0}};
  FOR_RANGE (i, call.arguments.count) {
    TermList column = items_of(r, call.arguments.items[i]);
    if (!i)
      FOR_RANGE (j, column.count) PUSH(r->c, rows.items, (Term){TERM_TUPLE, call.at, .items = {0}});
    if (column.count < rows.items.count) rows.items.count = column.count;
    FOR_RANGE (j, rows.items.count) PUSH(r->c, rows.items.items[j].items, column.items[j]);
  }
  return rows;
}

static Term apply_enumerate(GraphReader *r, const Builtin *builtin, Call call) {
  Term list = {TERM_LIST, call.at, .items = items_of(r, call.arguments.items[0])};
  ExprList positions = {0};
  FOR_RANGE (i, list.items.count) PUSH(r->c, positions, expr_index(r->c, i));
  call.arguments = LIST_OF(r->c, TermList, term_indices(r->c, call.at, positions), list);
  return apply_zip(r, builtin, call);
}

static Term apply_group(GraphReader *r, const Builtin *builtin, Call call) {
  TermKind kind = *builtin->name == 'l' ? TERM_LIST : TERM_TUPLE;
  return (Term){kind, call.at, .items = items_of(r, call.arguments.items[0])};
}

// A value with the label that it has as an output.
static Term apply_output(GraphReader *r, const Builtin *builtin, Call call) {
  (void)builtin;
  Term label = call.arguments.items[0], value = call.arguments.items[1];
  if (label.kind != TERM_STRING) term_refuse(r->c, label, "the output's name, in quotes");
  value.label = label.string;
  return value;
}

static Term apply_import(GraphReader *r, const Builtin *builtin, Call call) {
  (void)builtin;
  return import_function(r, call);
}

static const Builtin builtins[] = {
    {"sqrt", 1, 1, apply_math, "Sqrt"},
    {"rsqrt", 1, 1, apply_rsqrt, "Sqrt"},
    {"exp", 1, 1, apply_math, "Exp"},
    {"log", 1, 1, apply_math, "Log"},
    {"tanh", 1, 1, apply_math, "Tanh"},
    {"erf", 1, 1, apply_math, "Erf"},
    {"sigmoid", 1, 1, apply_math, "Sigmoid"},
    {"gelu", 1, 1, apply_math, "Gelu"},
    {"sin", 1, 1, apply_math, "Sin"},
    {"cos", 1, 1, apply_math, "Cos"},
    {"atan", 1, 1, apply_math, "Atan"},
    {"floor", 1, 1, apply_rounding, "Floor"},
    {"ceil", 1, 1, apply_rounding, "Ceil"},
    {"round", 1, 1, apply_rounding, "Round"},
    {"abs", 1, 1, apply_abs, "Abs"},
    {"power", 2, 2, apply_spelled, "**"},
    {"min", 1, INT32_MAX, apply_extreme, "Min"},
    {"max", 1, INT32_MAX, apply_extreme, "Max"},
    {"div", 2, 2, apply_div, "Div"},
    {"ceil_div", 2, 2, apply_ceil_div, "//"},
    {"select", 3, 3, apply_select, "Where"},
    {"sum", 1, 1, apply_sum, "+"},
    {"int", 1, 1, apply_conversion, NULL},
    {"float", 1, 1, apply_conversion, NULL},
    {"len", 1, 1, apply_len, NULL},
    {"range", 1, 3, apply_range, NULL},
    {"const_range", 1, 3, apply_range, NULL},
    {"zip", 1, INT32_MAX, apply_zip, NULL},
    {"enumerate", 1, 1, apply_enumerate, NULL},
    {"list", 1, 1, apply_group, NULL},
    {"tuple", 1, 1, apply_group, NULL},
    {"output", 2, 2, apply_output, NULL},
    {"import_model", 1, 1, apply_import, NULL},
};

const Builtin *builtin_find(Name name) {
  FOR_RANGE (i, COUNT_OF(builtins))
    if (string_equal(builtins[i].name, name)) return &builtins[i];
  return NULL;
}

StringList builtin_names(Context *c) {
  StringList names = {0};
  FOR_RANGE (i, COUNT_OF(builtins)) PUSH(c, names, builtins[i].name);
  return names;
}

Term call_builtin(GraphReader *r, const Builtin *builtin, Call call) {
  FOR_EACH (argument, call.arguments)
    if (argument.keyword)
      syntax_fail(r->c, argument.at, "`%s` takes its arguments without names", builtin->name);
  int count = call.arguments.count, bound = count < builtin->least ? builtin->least : builtin->most;
  if (count < builtin->least || count > builtin->most)
    syntax_fail(r->c, call.at, "`%s` takes %s%d argument%s, not %d", builtin->name,
                builtin->least == builtin->most ? ""
                : count < bound                 ? "at least "
                                                : "at most ",
                bound, bound == 1 ? "" : "s", count);
  return builtin->apply(r, builtin, call);
}
