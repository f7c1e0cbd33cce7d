// The functions with lower-case names are a script's. On tensors, those that have an operator call
// it, since passes and rewrite rules know operators.
#include <string.h>

#include "text/graph/reader.h"

typedef struct Builtin {
  const char *name;
  int arguments; // how many
  // Gives None where the operator would not mean the same.
  Term (*apply)(GraphReader *r, const char *op, Call call);
  const char *op;
} Builtin;

static const Term no_operator = {.kind = TERM_NONE};

// Integers become floats first.
static Term apply_math(GraphReader *r, const char *op, Call call) {
  Term x = call.arguments.items[0];
  DType type = x.weak ? DTYPE_FLOAT32 : real_dtype(r->c, x.at, term_dtype(x));
  return APPLY(r, call.at, op, call.wish, operand_as(r, type, x));
}

static Term apply_rounding(GraphReader *r, const char *op, Call call) {
  Term x = call.arguments.items[0];
  return dtype_is_float(term_dtype(x)) ? apply_math(r, op, call) : x;
}

static Term apply_rsqrt(GraphReader *r, const char *op, Call call) {
  Term root = apply_math(r, op, (Call){.at = call.at, .arguments = call.arguments});
  return APPLY(r, call.at, "Reciprocal", call.wish, root);
}

static Term apply_abs(GraphReader *r, const char *op, Call call) {
  Term x = call.arguments.items[0];
  return term_dtype(x) == DTYPE_BOOL ? no_operator : APPLY(r, call.at, op, call.wish, x);
}

static Term apply_power(GraphReader *r, const char *op, Call call) {
  return apply_infix(r, call.at, op, call.arguments.items[0], call.arguments.items[1], call.wish);
}

static Term apply_extreme(GraphReader *r, const char *op, Call call) {
  Term a = call.arguments.items[0], b = call.arguments.items[1];
  if (!operators_compare(r->c, a, b)) return no_operator;
  DType type = common_dtype(r->c, a, b);
  if (type == DTYPE_BOOL) return no_operator;
  a = operand_as(r, type, a);
  b = operand_as(r, type, b);
  return APPLY(r, call.at, op, call.wish, a, b);
}

static Term apply_select(GraphReader *r, const char *op, Call call) {
  const Term *given = call.arguments.items;
  if (term_dtype(given[0]) != DTYPE_BOOL || !operators_compare(r->c, given[1], given[2]))
    return no_operator;
  DType type = common_dtype(r->c, given[1], given[2]);
  Term then = operand_as(r, type, given[1]);
  Term otherwise = operand_as(r, type, given[2]);
  return APPLY(r, call.at, op, call.wish, given[0], then, otherwise);
}

static const Builtin builtins[] = {
    {"sqrt", 1, apply_math, "Sqrt"},       {"rsqrt", 1, apply_rsqrt, "Sqrt"},
    {"exp", 1, apply_math, "Exp"},         {"log", 1, apply_math, "Log"},
    {"tanh", 1, apply_math, "Tanh"},       {"erf", 1, apply_math, "Erf"},
    {"sigmoid", 1, apply_math, "Sigmoid"}, {"gelu", 1, apply_math, "Gelu"},
    {"sin", 1, apply_math, "Sin"},         {"cos", 1, apply_math, "Cos"},
    {"atan", 1, apply_math, "Atan"},       {"floor", 1, apply_rounding, "Floor"},
    {"ceil", 1, apply_rounding, "Ceil"},   {"round", 1, apply_rounding, "Round"},
    {"abs", 1, apply_abs, "Abs"},          {"power", 2, apply_power, "**"},
    {"pow", 2, apply_power, "**"},         {"min", 2, apply_extreme, "Min"},
    {"max", 2, apply_extreme, "Max"},      {"select", 3, apply_select, "Where"},
};

static Term apply_builtin(GraphReader *r, const char *name, Call call) {
  bool has_tensor = false;
  FOR_EACH (t, call.arguments) {
    if (t.keyword || !operators_take(t) || !(term_is_tensor(t) || term_is_numeric(t)))
      return no_operator;
    has_tensor |= term_is_tensor(t);
  }
  FOR_RANGE (i, has_tensor ? COUNT_OF(builtins) : 0)
    if (string_equal(builtins[i].name, name) && builtins[i].arguments == call.arguments.count)
      return builtins[i].apply(r, builtins[i].op, call);
  return no_operator;
}

// `name(operands)`, where the call stands.
static Syntax call_step(Context *c, const char *name, Call call, TermList *operands) {
  const Syntax *at = call.at, *callee = at->kind == SYNTAX_CALL ? at->value : at;
  Syntax word = {SYNTAX_NAME, callee->source, callee->begin, callee->end, .word = name_of(c, name)};
  Syntax step = {SYNTAX_CALL, at->source, at->begin, at->end, .value = CLONE(c, &word)};
  FOR_EACH (t, call.arguments) {
    const Syntax *operand = operand_syntax(c, operands, t);
    Syntax named = {SYNTAX_KEYWORD, t.at->source,      t.at->begin,
                    t.at->end,      .word = t.keyword, .value = operand};
    PUSH(c, step.items, t.keyword ? CLONE(c, &named) : operand);
  }
  return step;
}

Term compute_call(GraphReader *r, const char *name, Call call) {
  TermList operands = {0};
  Syntax step = call_step(r->c, name, call, &operands);
  return compute_step(r, step, operands, call.wish);
}

// `words` has a space between each two.
static bool is_among(const char *name, const char *words) {
  size_t size = strlen(name);
  for (const char *p = words; (p = strstr(p, name)); p += size)
    if ((p == words || p[-1] == ' ') && (p[size] == ' ' || !p[size])) return true;
  return false;
}

static Term fold_call(GraphReader *r, const char *name, Call call) {
  TermList operands = {0};
  Syntax step = call_step(r->c, name, call, &operands);
  Term t = fold_step(r, step, operands);
  if (t.kind != TERM_LIST) return t;
  // A script has lists alone; here a tuple of numbers is several outputs, and a list is one.
  if (is_among(name, "tuple divmod")) t.kind = TERM_TUPLE;
  FOR_RANGE (i, is_among(name, "zip enumerate") ? t.items.count : 0)
    t.items.items[i].kind = TERM_TUPLE;
  return t;
}

// A value with the label that it has as an output.
static Term call_output(GraphReader *r, Call call) {
  TermList given =
      match_all_arguments(r, "output", LIST_OF(r->c, StringList, "name", "value"), call);
  Term label = given.items[0], value = given.items[1];
  if (label.kind != TERM_STRING) term_refuse(r->c, label, "the output's name, in quotes");
  value.label = label.string;
  return value;
}

// `int(Shape(x)[0])` is a number, as the element is known.
static Term call_conversion(GraphReader *r, const char *name, Call call) {
  Term *x = call.arguments.items;
  if (call.arguments.count != 1 || !term_is_tensor(*x)) return fold_call(r, name, call);
  const Type *type = x->value->type;
  if (type->known && type->elements.count == 1) {
    *x = term_number(x->at, type->elements.items[0]);
    return fold_call(r, name, call);
  }
  // A float64 is Python's float already, and a kernel would store that as a float32.
  bool is_exact =
      string_equal(name, "float") && term_dtype(*x) == DTYPE_FLOAT64 && !type->shape.count;
  Term converted = is_exact ? *x : compute_call(r, name, call);
  converted.weak = true;
  return converted;
}

static const Value *readable_value(GraphReader *r, Term t) {
  const Value *value = value_of_term(r, t, NULL, NO_WISH);
  if (r->constant) syntax_fail(r->c, t.at, "only a function can read sizes");
  return value;
}

static Term call_known(GraphReader *r, Call call) {
  Term t = match_all_arguments(r, "known", LIST_OF(r->c, StringList, "tensor"), call).items[0];
  if (t.kind != TERM_VALUE || t.value->type->known) return t;
  Site site = site_for(r, call.at, call.site);
  return term_value(call.at, builder_known(r->builder, readable_value(r, t), KNOWN_EXACTLY, site));
}

// The bare binding, as it is printed: `rows, columns = read_sizes(shape, "its label")`.
static Term call_read_sizes(GraphReader *r, Call call) {
  Context *c = r->c;
  TermList given =
      match_all_arguments(r, "read_sizes", LIST_OF(c, StringList, "tensor", "label"), call);
  if (given.items[1].kind != TERM_STRING) term_refuse(c, given.items[1], "a label, in quotes");
  const Value *value = readable_value(r, given.items[0]);
  NameList names = {0};
  FOR_EACH (draft, call.wish) PUSH(c, names, draft->name);
  if (!names.count ||
      (type_is_readable(c, value->type) && names.count != type_count(c, value->type)))
    syntax_fail(c, call.at, "this needs a name for each element of %s", type_spell(c, value->type));
  Binding read = builder_draft_read(r->builder, value, given.items[1].string, names);
  read.site = site_for(r, call.at, call.site);
  add_binding(r, call.at, read);
  Term sizes = term_indices(c, call.at, symbols_variables(c, read.read.symbols));
  return sizes.items.count == 1 ? sizes.items.items[0] : sizes;
}

StringList builtin_names(Context *c) {
  StringList names = LIST_OF(c, StringList, "output", "known", "read_sizes", "import_model");
  FOR_EACH (name, script_builtin_names(c))
    if (!is_among(name, "parallel vectorize unroll bind output_tensor allocate atomic_add"))
      PUSH(c, names, name);
  return names;
}

bool builtin_exists(Context *c, const char *name) {
  FOR_EACH (builtin, builtin_names(c))
    if (string_equal(builtin, name)) return true;
  return false;
}

Term call_builtin(GraphReader *r, const char *name, Call call) {
  if (string_equal(name, "output")) return call_output(r, call);
  if (string_equal(name, "known")) return call_known(r, call);
  if (string_equal(name, "read_sizes")) return call_read_sizes(r, call);
  if (string_equal(name, "import_model")) return import_function(r, call);
  if (is_among(name, "int float")) return call_conversion(r, name, call);
  // These move a list's tensors about, and look at no element.
  bool folds = is_among(name, "len list tuple zip enumerate reversed range const_range");
  if (folds || !term_holds_value((Term){TERM_LIST, call.at, .items = call.arguments}))
    return fold_call(r, name, call);
  Term applied = apply_builtin(r, name, call);
  return applied.kind == TERM_NONE ? compute_call(r, name, call) : applied;
}
