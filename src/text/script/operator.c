// Calls of operators on whole tensors: `p = Softmax(s, axis=-1)`. The operator's own kernel becomes
// a part of the script's, so its blocks are scheduled along with the others.
#include <limits.h>

#include "ir/spell.h"
#include "text/argument.h"
#include "text/script/reader.h"

// The type that the operator sees. Numbers that follow from sizes are its known elements.
static const Type *argument_type(ScriptReader *r, Actual actual, DType element) {
  Context *c = r->c;
  Object o = actual.value;
  if (o.kind == OBJECT_TENSOR)
    return o.view->type ? o.view->type : type_tensor(c, element, view_shape(o.view));
  ObjectList items = o.kind == OBJECT_LIST ? o.items : LIST_OF(c, ObjectList, o);
  ExprList shape = {0}, elements = {0};
  if (o.kind == OBJECT_LIST) PUSH(c, shape, expr_index(c, items.count));
  const Type *type = type_tensor(c, element, shape);
  FOR_EACH (item, items) {
    PUSH(c, elements, as_type(r, actual.at, item, element));
    if (!script_is_of_sizes(r, LAST(elements))) return type;
  }
  return elements.count <= MAX_KNOWN_ELEMENTS ? type_with_elements(c, type, elements) : type;
}

static const Value *input_value(ScriptReader *r, const OperatorCall *call, int position,
                                Actual actual) {
  Context *c = r->c;
  if (!actual.at) return NULL;
  DType element = operator_input_type(c, call->op, call->inputs, position);
  operator_check_input(c, actual.at, call->op, call->inputs.items[position], element);
  Name name = name_of(c, spell_identifier(c, syntax_text(c, actual.at)));
  return CLONE(c, (&(Value){name, .type = argument_type(r, actual, element)}));
}

static const Buffer *buffer_for(ScriptReader *r, Actual actual, DType element) {
  Object o = actual.value;
  if (o.kind != OBJECT_TENSOR || o.view->indices.count) o = script_copy(r, actual.at, o, element);
  return o.view->buffer;
}

typedef struct Invocation {
  ScriptReader *r;
  Binding call;
  int result_count;
  const Instance *instance;
} Invocation;

static void instantiate(Context *c, void *data) {
  Invocation *v = data;
  v->instance = c->operators->instantiate(c, v->r->call->symbols, v->r->place.facts, &v->call,
                                          v->result_count);
}

static ObjectList splice(ScriptReader *r, const Syntax *at, const Invocation *v,
                         ActualList arguments) {
  Context *c = r->c;
  const Instance *instance = v->instance;
  const char *name = v->call.call.op->name;
  FOR_EACH (requirement, instance->requirements)
    script_require(r, at, requirement.condition,
                   format(c, "%s: %s", name, requirement.message.text), requirement.message.values);
  BufferList inputs = {0};
  FOR_EACH (position, instance->arguments) {
    EXPECT(c, position >= 0 && position < arguments.count && arguments.items);
    DType element = v->call.arguments.items[position]->type->element;
    PUSH(c, inputs, buffer_for(r, arguments.items[position], element));
  }
  const Kernel *kernel = kernel_inline(c, instance->kernel, inputs, &r->names, r->faults.count);
  FOR_EACH (fault, instance->faults)
    PUSH(c, r->faults, script_message(r, at, format(c, "%s: %s", name, fault.text), fault.values));
  ObjectList results = {0};
  FOR_EACH (output, kernel_outputs(c, kernel)) {
    script_emit(r, stmt_allocate(c, output, NULL));
    PUSH(c, results,
         object_tensor(c, (View){output, output->name, true, .guards = r->place.guards}));
  }
  APPEND(c, r->body, kernel->body);
  return results;
}

// Its position is where `given` holds it, and so are those of a list's items.
static Argument argument_for(ScriptReader *r, Actual actual, ActualList *given) {
  Argument argument = script_argument_of(r, actual.at, actual.value);
  argument.keyword = actual.keyword;
  argument.position = given->count;
  if (argument.kind == ARGUMENT_LIST)
    actual.value = object_list(as_items(r, actual.at, actual.value));
  PUSH(r->c, *given, actual);
  FOR_RANGE (i, argument.kind == ARGUMENT_LIST ? argument.items.count : 0) {
    argument.items.items[i].position = given->count;
    PUSH(r->c, *given, (Actual){NULL, actual.at, actual.value.items.items[i]});
  }
  return argument;
}

static bool is_opset(Actual actual) {
  return actual.keyword && string_equal(actual.keyword, "opset");
}

static const Operator *find_operator(ScriptReader *r, const Syntax *at, const char *name,
                                     ActualList actuals) {
  int64_t opset = INT_MAX;
  FOR_EACH (actual, actuals)
    if (is_opset(actual)) opset = as_constant(r, actual.at, actual.value);
  const Operator *op = opset > 0 && opset <= INT_MAX ? operator_find(r->c, name, (int)opset) : NULL;
  if (!op) syntax_fail(r->c, at, "there is no operator `%s` at that opset", name);
  operator_check_inlined(r->c, at, op);
  return op;
}

Object script_apply_operator(ScriptReader *r, const Syntax *at, const char *name,
                             ActualList actuals, Wish wish) {
  Context *c = r->c;
  OperatorCall call = operator_call_begin(c, find_operator(r, at, name, actuals), at);
  ActualList given = {0}, inputs = {0};
  FOR_EACH (actual, actuals) {
    if (is_opset(actual)) continue;
    int attributes = call.attributes.count;
    Argument argument = argument_for(r, actual, &given);
    operator_call_add(c, &call, argument);
    if (call.attributes.count > attributes) script_check_known(r, argument, false);
  }
  int count = operator_call_results(&call, wish.count);
  Invocation v = {r, {BINDING_OPERATOR, .call = {call.op, call.attributes, NULL}}, count, NULL};
  FOR_RANGE (i, call.inputs.count) {
    Argument input = call.inputs.items[i];
    EXPECT(c, given.items);
    PUSH(c, inputs, input.kind == ARGUMENT_NONE ? (Actual){0} : given.items[input.position]);
    PUSH(c, v.call.arguments, input_value(r, &call, i, LAST(inputs)));
  }
  syntax_blame(c, at, instantiate, &v);
  ObjectList results = splice(r, at, &v, inputs);
  EXPECT(c, results.count);
  return count > 1 || wish.count ? object_list(results) : results.items[0];
}
