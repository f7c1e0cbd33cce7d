// What a user's formula calls besides functions: operators, tensor expressions, and the scripts and
// formulas of its file. All but the last give a kernel, whose blocks become part of the caller's.
#include <limits.h>

#include "ops/formula.h"
#include "text/extension.h"
#include "text/reader.h"

enum { MAX_CALL_DEPTH = 64 };

// A buffer that holds exactly this tensor.
static const Buffer *buffer_of(Definition *d, Tensor t) {
  if (t.value->kind == EXPR_LOAD) {
    Tensor whole = tensor_load(d, t.value->buffer);
    if (whole.value == t.value && LISTS_EQUAL(whole.shape, t.shape)) return t.value->buffer;
  }
  return tensor_store(d, "operand", t).value->buffer;
}

// `inputs` has a buffer for each input of the instance's kernel.
static Operand inline_instance(Definition *d, const Instance *instance, BufferList inputs) {
  Context *c = d->c;
  FOR_EACH (requirement, instance->requirements)
    require_that(d, requirement.condition, requirement.message);
  const Kernel *kernel = kernel_inline(c, instance->kernel, inputs, &d->names, d->faults.count);
  APPEND(c, d->faults, instance->faults);
  Block wrapper = {name_format(c, "call %d", d->blocks.count), .body = kernel->body,
                   .opaque = true};
  PUSH(c, d->blocks, wrapper);
  map_put(c, &d->inlined, wrapper.name, kernel);
  Operand result = {0};
  FOR_EACH (output, kernel_outputs(c, kernel)) {
    map_put_integer(c, &d->writers, output, d->blocks.count);
    map_put(c, &d->types, output, instance->results.items[result.parts.count]);
    PUSH(c, result.parts, operand_typed(tensor_load(d, output)));
  }
  return result.parts.count == 1 ? result.parts.items[0] : result;
}

static Operand inline_script(Definition *d, const Instance *instance, OperandList tensors) {
  BufferList inputs = {0};
  FOR_EACH (position, instance->arguments) {
    EXPECT(d->c, tensors.items);
    PUSH(d->c, inputs, buffer_of(d, tensors.items[position].tensor));
  }
  return inline_instance(d, instance, inputs);
}

Operand user_call_script(Formula *f, const Syntax *def, ScriptCall call, OperandList tensors) {
  return inline_script(f->d, script_instantiate(f->d->c, def, call), tensors);
}

// The tensor as an operator sees its arguments: with its elements, where those are known.
static const Value *value_of(Definition *d, const Buffer *buffer) {
  int position = INDEX_OF(d->inputs, buffer);
  if (position >= 0) return d->arguments.items[position];
  const Type *type = type_tensor(d->c, buffer->type, buffer->shape);
  ExprList elements = {0};
  if (known_elements(d, buffer, &elements)) type = type_with_elements(d->c, type, elements);
  return CLONE(d->c, (&(Value){buffer->name, .type = type}));
}

static bool is_literal(Operand operand) { return operand.known || operand.untyped; }

// Gives each operand a buffer, or NULL for None. Numbers and lists take their types from the rest.
static BufferList read_arguments(Formula *f, const Syntax *call, const Operator *op) {
  Definition *d = f->d;
  Context *c = d->c;
  OperandList operands = {0};
  SyntaxList places = {0};
  FOR_EACH (item, syntax_positional(call)) {
    Operand operand = formula_evaluate(f, item);
    APPEND(c, operands, operand.parts.count ? operand.parts : LIST_OF(c, OperandList, operand));
    while (places.count < operands.count) PUSH(c, places, item);
  }
  TypeList types = {0};
  FOR_EACH (operand, operands) {
    Tensor t = operand.tensor;
    PUSH(c, types, t.value && !is_literal(operand) ? type_tensor(c, t.value->type, t.shape) : NULL);
  }
  BufferList buffers = {0};
  FOR_RANGE (i, operands.count) {
    Tensor t = operands.items[i].tensor;
    Argument argument = user_argument(f, operands.items[i], &(OperandList){0});
    if (operands.items[i].untyped && !rank(t) && !operands.items[i].known)
      argument = (Argument){ARGUMENT_SCALAR, .scalar = t.value};
    if (argument.kind != ARGUMENT_NONE && argument.kind != ARGUMENT_TENSOR) {
      const Type *type = argument_as_tensor(c, places.items[i], argument, op, types, i);
      t = type->shape.count ? tensor_list(d, type->element, type->elements)
                            : tensor_of(type->shape, type->elements.items[0]);
    }
    PUSH(c, buffers, t.value ? buffer_of(d, t) : NULL);
  }
  return buffers;
}

static Operand call_operator(Formula *f, const Syntax *call, const Operator *op, int count) {
  Definition *d = f->d;
  Context *c = d->c;
  operator_check_inlined(c, call, op);
  Binding draft = {BINDING_OPERATOR, .call.op = op};
  BufferList buffers = read_arguments(f, call, op), inputs = {0};
  FOR_EACH (buffer, buffers) PUSH(c, draft.arguments, buffer ? value_of(d, buffer) : NULL);
  FOR_EACH (item, call->items) {
    if (item->kind != SYNTAX_KEYWORD || string_equal(item->word, "opset")) continue;
    Argument argument = user_argument(f, formula_evaluate(f, item->value), &(OperandList){0});
    if (argument.kind != ARGUMENT_NONE)
      PUSH(c, draft.call.attributes, argument_as_attribute(c, item->value, item->word, argument));
  }
  const Instance *instance = definition_instantiate(c, d->symbols, d->facts, &draft, count);
  EXPECT(c, buffers.items || !instance->arguments.count);
  FOR_EACH (position, instance->arguments) PUSH(c, inputs, buffers.items[position]);
  return inline_instance(d, instance, inputs);
}

static Operand call_script(Formula *f, const Syntax *call, const Syntax *def) {
  Definition *d = f->d;
  OperandList tensors = {0};
  ArgumentList arguments = {0};
  FOR_EACH (item, call->items) {
    bool named = item->kind == SYNTAX_KEYWORD;
    Argument argument = user_argument(f, formula_evaluate(f, named ? item->value : item), &tensors);
    argument.keyword = named ? item->word : NULL;
    argument.at = item;
    PUSH(d->c, arguments, argument);
  }
  ScriptCall script = {call, f->file->statements, d->symbols, .facts = d->facts,
                       .arguments = arguments};
  return user_call_script(f, def, script, tensors);
}

static Operand call_formula(Formula *f, const Syntax *call, const Syntax *def) {
  Context *c = f->d->c;
  if (def->decorators.count)
    syntax_fail(c, call, "an operator calls formulas and scripts, which have no decorator");
  if (f->depth == MAX_CALL_DEPTH)
    syntax_fail(c, call, "calls nest more than %d deep; does `%s` call itself?", f->depth,
                def->word);
  Formula inner = {.d = f->d, .file = f->file, .depth = f->depth + 1}, outermost = inner;
  StringList words = {0};
  FOR_EACH (parameter, def->items)
    PUSH(c, words, format(c, "%s%s", parameter->word, parameter->value ? "=" : ""));
  const Syntax **given = call_arguments(c, call, join(c, words, ", "));
  FOR_EACH (parameter, def->items) {
    if (parameter->word[0] == '*') continue;
    const Syntax *s = *given++;
    formula_assign(&inner, parameter->word,
                   s ? formula_evaluate(f, s) : formula_evaluate(&outermost, parameter->value));
  }
  return user_run(&inner, def);
}

static Operand call_expression(Formula *f, const Syntax *call) {
  Context *c = f->d->c;
  OperandList tensors = {0};
  ScriptCall scope = user_scope(f, call, &tensors);
  Name name = name_of(c, "computed");
  return inline_script(f->d, script_instantiate_expression(c, name, call, scope), tensors);
}

// A user's reductions are NumPy's, as in a graph function. The compiler's own keep their axes.
static const char *reduction_named(Name callee) {
  static const char *const names[][2] = {
      {"sum", "sum"}, {"prod", "prod"}, {"amax", "amax"}, {"amin", "amin"}, {"mean", "average"}};
  FOR_RANGE (i, COUNT_OF(names))
    if (string_equal(callee, names[i][0])) return names[i][1];
  return NULL;
}

static Operand call_reduction(Formula *f, const Syntax *call, const char *function) {
  Definition *d = f->d;
  Context *c = d->c;
  const Syntax **given = call_arguments(c, call, "x, axis=, *, keepdims=");
  Operand x = operand_numeric(f, formula_evaluate(f, given[0]));
  Operand axes = {0};
  if (given[1]) axes = formula_evaluate(f, given[1]);
  if (!given[1] || (axes.known && axes.known->kind == ARGUMENT_NONE)) {
    axes = operand_known(c, (Argument){ARGUMENT_LIST, .items = {0}});
    axes.axes = axes_between(c, 0, rank(x.tensor));
  }
  int keep = given[2] ? user_decide(f, formula_evaluate(f, given[2])) : 0;
  if (keep < 0) syntax_fail(c, given[2], "this must be known at compile time");
  Operand result = formula_function(f, function, LIST_OF(c, OperandList, x, axes));
  if (keep) return result;
  IntegerList dropped = axes_normalise(d, "axis", axes.axes, rank(x.tensor));
  return operand_typed(tensor_drop_axes(d, result.tensor, dropped));
}

bool user_call(Formula *f, const Syntax *call, int count, Operand *result) {
  Context *c = f->d->c;
  if (call->kind == SYNTAX_BINARY && string_equal(call->word, "@")) {
    Syntax product = {SYNTAX_CALL, .items = LIST_OF(c, SyntaxList, call->left, call->right)};
    *result = call_operator(f, &product, operator_find(c, "MatMul", INT_MAX), 1);
    return true;
  }
  if (call->kind != SYNTAX_CALL || call->value->kind != SYNTAX_NAME) return false;
  Name callee = call->value->word;
  const Syntax *opset = syntax_keyword(call, "opset"), *def = extension_helper(f->file, callee);
  int version = opset ? (int)literal_integer(c, opset, 1, INT_MAX) : INT_MAX;
  const Operator *op = operator_find(c, callee, version);
  if (opset && !op) syntax_fail(c, call, "there is no operator `%s` at opset %d", callee, version);
  if (def)
    *result = syntax_defines_script(def) ? call_script(f, call, def) : call_formula(f, call, def);
  else if (op)
    *result = call_operator(f, call, op, count);
  else if (reduction_named(callee))
    *result = call_reduction(f, call, reduction_named(callee));
  else if (syntax_is_call(call, "compute"))
    *result = call_expression(f, call);
  else
    return false;
  return true;
}
