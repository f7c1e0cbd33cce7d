// Calls of operators, wherever they are written. The row's signature says which arguments are
// inputs, and what type a number or a list has there.
#include "ir/spell.h"
#include "text/argument.h"

static void collect_leaves(Context *c, Argument argument, ArgumentList *leaves) {
  if (argument.kind != ARGUMENT_LIST)
    PUSH(c, *leaves, argument);
  else
    FOR_EACH (item, argument.items) collect_leaves(c, item, leaves);
}

static ArgumentList leaves_of(Context *c, Argument argument) {
  ArgumentList leaves = {0};
  collect_leaves(c, argument, &leaves);
  return leaves;
}

// Whether it is a tensor or a number that has a type of its own, as Python's numbers do not.
static bool is_data(Argument argument, DType *type) {
  bool is_scalar = argument.kind == ARGUMENT_SCALAR;
  if (!is_scalar && argument.kind != ARGUMENT_TENSOR) return false;
  *type = is_scalar ? argument.scalar->type : argument.type->element;
  return !is_scalar || !(argument.weak || *type == DTYPE_INDEX || *type == DTYPE_BOOL);
}

// What holds Python's numbers where nothing else decides: bool, int64 or float32.
static DType plain_type(ArgumentList numbers) {
  DType widest = numbers.count ? DTYPE_BOOL : DTYPE_INT64;
  FOR_EACH (number, numbers) {
    DType type = number.kind == ARGUMENT_SCALAR ? number.scalar->type : DTYPE_INDEX;
    if (number.kind == ARGUMENT_REAL || dtype_is_float(type)) return DTYPE_FLOAT32;
    if (type != DTYPE_BOOL) widest = DTYPE_INT64;
  }
  return widest;
}

// The position of the input whose type this one must have.
static int type_group(const Formals *formals, int position) {
  if (formals->variadic || position >= formals->arguments.count) return 0;
  return formals->arguments.items[position].same_as;
}

DType operator_input_type(Context *c, const Operator *op, ArgumentList inputs, int position) {
  const Formals *formals = c->operators->signature(c, op);
  int group = type_group(formals, position);
  EXPECT(c, position >= 0 && position < inputs.count);
  DType type;
  if (is_data(inputs.items[position], &type)) return type;
  ArgumentList numbers = {0};
  const Type *first = NULL;
  FOR_RANGE (i, inputs.count) {
    Argument input = inputs.items[i];
    if (!first && input.kind == ARGUMENT_TENSOR) first = input.type;
    if (input.kind != ARGUMENT_NONE && type_group(formals, i) == group)
      collect_leaves(c, input, &numbers);
  }
  FOR_EACH (number, numbers)
    if (is_data(number, &type)) return type;
  DType own = plain_type(numbers);
  // Built-in operators take sizes and indices in arguments of a type of their own.
  bool follows_first = own == DTYPE_FLOAT32 ? first && dtype_is_float(first->element)
                                            : first && op->def && own != DTYPE_BOOL &&
                                                  inputs.items[position].kind != ARGUMENT_LIST;
  if (follows_first) return first->element;
  const Family *family =
      group < formals->arguments.count ? formals->arguments.items[group].family : NULL;
  const DType choices[] = {own, DTYPE_INT64, DTYPE_FLOAT32, DTYPE_BOOL};
  FOR_RANGE (i, family ? COUNT_OF(choices) : 0)
    if (family->classes >> dtype_class(choices[i]) & 1) return choices[i];
  return own;
}

void operator_check_input(Context *c, const Syntax *at, const Operator *op, Argument input,
                          DType type) {
  if (input.kind == ARGUMENT_TENSOR || dtype_is_float(type)) return;
  FOR_EACH (leaf, leaves_of(c, input)) {
    const Expr *number = argument_number(c, at, leaf);
    bool is_constant = expr_is_constant(number);
    if (is_constant ? expr_cast(c, number->type, expr_cast(c, type, number)) != number
                    : dtype_is_float(number->type))
      syntax_fail(c, at, "this argument of %s is %s, which cannot hold %s", op->name,
                  dtype_name(type),
                  is_constant ? spell_scalar(c, number->type, number->constant) : "a float");
  }
}

void operator_check_inlined(Context *c, const Syntax *at, const Operator *op) {
  if (op->graph || op->compose)
    syntax_fail(c, at,
                "`%s` is several kernels, so it cannot be a part of a script or an operator; call "
                "it from a graph function",
                op->name);
  if (op->external)
    syntax_fail(c, at,
                "`%s` is external, so it cannot be a part of a script or an operator; call it "
                "from a graph function, or in the replacement of a `rewrite`",
                op->name);
}

OperatorCall operator_call_begin(Context *c, const Operator *op, const Syntax *at) {
  const Formals *formals = c->operators->signature(c, op);
  OperatorCall call = {op, {at, op->name, .next = 0}, .inputs = {0}};
  StringList *parameters = &call.matching.parameters;
  FOR_EACH (formal, formals->arguments)
    PUSH(c, *parameters, formals->variadic ? format(c, "*%s", formal.name) : formal.name);
  if (!formals->variadic && formals->attributes.count) PUSH(c, *parameters, "*");
  FOR_EACH (formal, formals->attributes) PUSH(c, *parameters, formal.name);
  return call;
}

static Attribute attribute_for(Context *c, Formal formal, Argument argument) {
  if (argument.kind == ARGUMENT_DTYPE && formal.kind == ATTRIBUTE_STRING)
    return (Attribute){formal.name, formal.kind, .string = dtype_name(argument.dtype)};
  if (formal.kind != ATTRIBUTE_EXPRESSIONS)
    return argument_as_attribute(c, argument.at, formal.name, argument);
  Attribute elements = {formal.name, formal.kind, .expressions = {0}};
  ArgumentList numbers = leaves_of(c, argument);
  DType common = plain_type(numbers), type;
  FOR_EACH (number, numbers)
    PUSH(c, elements.expressions,
         expr_cast(c, is_data(number, &type) ? type : common,
                   argument_number(c, argument.at, number)));
  return elements;
}

static bool holds_tensor(Argument list) {
  FOR_EACH (item, list.kind == ARGUMENT_LIST ? list.items : (ArgumentList){0})
    if (item.kind == ARGUMENT_TENSOR) return true;
  return false;
}

void operator_call_add(Context *c, OperatorCall *call, Argument argument) {
  const Formals *formals = c->operators->signature(c, call->op);
  int position = matching_take(c, &call->matching, argument.keyword, argument.at);
  int attribute = position - (call->matching.parameters.count - formals->attributes.count);
  if (attribute >= 0) {
    if (argument.kind == ARGUMENT_NONE) return;
    PUSH(c, call->attributes, attribute_for(c, formals->attributes.items[attribute], argument));
  } else if (formals->variadic && holds_tensor(argument)) {
    APPEND(c, call->inputs, argument.items);
  } else {
    if (formals->variadic) position = call->inputs.count;
    while (call->inputs.count <= position) PUSH(c, call->inputs, (Argument){0});
    call->inputs.items[position] = argument;
  }
}

int operator_call_results(const OperatorCall *call, int names) {
  const Attribute *stated = attribute_find(call->attributes, "num_outputs");
  if (names > 1) return names;
  bool counts = stated && stated->kind == ATTRIBUTE_INTEGER && stated->integer <= UINT16_MAX;
  return counts && stated->integer > 0 ? (int)stated->integer : 1;
}

const Type *argument_as_tensor(Context *c, const Syntax *at, Argument argument, const Operator *op,
                               TypeList types, int position) {
  bool is_list = argument.kind == ARGUMENT_LIST;
  ExprList numbers = {0}, elements = {0};
  FOR_EACH (item, is_list ? argument.items : LIST_OF(c, ArgumentList, argument))
    PUSH(c, numbers, argument_number(c, at, item));
  if (numbers.count > MAX_KNOWN_ELEMENTS)
    syntax_fail(c, at, "a list that stands for a tensor has at most %d items", MAX_KNOWN_ELEMENTS);
  ArgumentList inputs = {0};
  FOR_RANGE (i, types.count) {
    Argument other = {types.items[i] ? ARGUMENT_TENSOR : ARGUMENT_NONE, .type = types.items[i]};
    PUSH(c, inputs, i == position ? argument : other);
  }
  DType type = operator_input_type(c, op, inputs, position);
  operator_check_input(c, at, op, argument, type);
  FOR_EACH (number, numbers) PUSH(c, elements, expr_cast(c, type, number));
  ExprList shape = is_list ? LIST_OF(c, ExprList, expr_index(c, numbers.count)) : (ExprList){0};
  return type_with_elements(c, type_tensor(c, type, shape), elements);
}
