// Calls of operators on whole tensors: `p = Softmax(s, axis=-1)`. The operator's own kernel becomes
// a part of the script's, so its blocks are scheduled along with the others.
#include <limits.h>

#include "ir/spell.h"
#include "text/script/reader.h"

static Attribute list_attribute(ScriptReader *r, Actual actual) {
  Context *c = r->c;
  Attribute attribute = {.name = actual.keyword, .kind = ATTRIBUTE_INTEGERS, .integers = {0}};
  ExprList items = {0};
  FOR_EACH (item, actual.value.items) {
    item = as_number(r, actual.at, item);
    PUSH(c, items, as_type(r, actual.at, item, number_type(item).type));
    if (!script_is_of_sizes(r, LAST(items)))
      syntax_fail(c, actual.at, "an attribute must be known at compile time");
    if (item.weak && attribute.kind == ATTRIBUTE_INTEGERS) attribute.kind = ATTRIBUTE_REALS;
    bool plain = expr_is_constant(LAST(items)) && (item.weak || LAST(items)->type == DTYPE_INDEX);
    if (!plain) attribute.kind = ATTRIBUTE_EXPRESSIONS;
  }
  FOR_EACH (item, items) {
    if (attribute.kind == ATTRIBUTE_INTEGERS) PUSH(c, attribute.integers, item->constant.integer);
    if (attribute.kind == ATTRIBUTE_REALS)
      PUSH(c, attribute.reals, expr_cast(c, DTYPE_FLOAT64, item)->constant.real);
  }
  if (attribute.kind == ATTRIBUTE_EXPRESSIONS) attribute.expressions = items;
  return attribute;
}

static Attribute attribute_of(ScriptReader *r, Actual actual) {
  Object o = actual.value;
  if (o.kind == OBJECT_LIST) return list_attribute(r, actual);
  if (o.kind == OBJECT_STRING || o.kind == OBJECT_DTYPE)
    return (Attribute){actual.keyword, ATTRIBUTE_STRING,
                       .string = o.kind == OBJECT_STRING ? o.string : dtype_name(o.dtype)};
  o = as_number(r, actual.at, o);
  if (!dtype_is_float(number_type(o).type))
    return (Attribute){actual.keyword, ATTRIBUTE_INTEGER, .integer = as_constant(r, actual.at, o)};
  if (!expr_is_constant(o.scalar))
    syntax_fail(r->c, actual.at, "an attribute must be known at compile time");
  return (Attribute){actual.keyword, ATTRIBUTE_REAL, .real = o.scalar->constant.real};
}

// A number beside a tensor takes its element type, where that is of its kind.
static DType type_for(ScriptReader *r, const Formals *formals, ActualList arguments, int position) {
  Actual actual = arguments.items[position];
  ObjectList items = actual.value.kind == OBJECT_LIST ? actual.value.items
                                                      : LIST_OF(r->c, ObjectList, actual.value);
  DType own = DTYPE_INT64;
  bool weak = true;
  FOR_EACH (item, items) {
    item = as_number(r, actual.at, item);
    if (!dtype_is_float(own)) own = number_stored_type(item);
    weak &= item.weak || number_type(item).type == DTYPE_INDEX;
  }
  FormalList list = formals->arguments;
  FOR_RANGE (i, weak ? arguments.count : 0) {
    Object other = arguments.items[i].value;
    bool alike = formals->variadic || (i < list.count && position < list.count &&
                                       list.items[i].same_as == list.items[position].same_as);
    if (alike && other.kind == OBJECT_TENSOR &&
        (dtype_is_float(other.view->buffer->type) || !dtype_is_float(own)))
      return other.view->buffer->type;
  }
  return own;
}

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

Object script_apply_operator(ScriptReader *r, const Syntax *at, const char *name,
                             ActualList actuals, Wish wish) {
  Context *c = r->c;
  Invocation v = {r, {.kind = BINDING_OPERATOR}, wish.count ? wish.count : 1, NULL};
  ActualList arguments = {0};
  int64_t opset = INT_MAX;
  FOR_EACH (actual, actuals) {
    if (!actual.keyword)
      PUSH(c, arguments, actual);
    else if (string_equal(actual.keyword, "opset"))
      opset = as_constant(r, actual.at, actual.value);
    else if (actual.value.kind != OBJECT_NONE)
      PUSH(c, v.call.call.attributes, attribute_of(r, actual));
  }
  v.call.call.op = opset > 0 && opset <= INT_MAX ? operator_find(c, name, (int)opset) : NULL;
  if (!v.call.call.op) syntax_fail(c, at, "there is no operator `%s` at that opset", name);
  const Formals *formals = c->operators->signature(c, v.call.call.op);
  FOR_RANGE (i, arguments.count) {
    Actual actual = arguments.items[i];
    Value value = {.name = name_of(c, spell_identifier(c, syntax_text(c, actual.at)))};
    if (actual.value.kind != OBJECT_NONE)
      value.type =
          argument_type(r, actual,
                        actual.value.kind == OBJECT_TENSOR ? actual.value.view->buffer->type
                                                           : type_for(r, formals, arguments, i));
    PUSH(c, v.call.arguments, value.type ? CLONE(c, &value) : NULL);
  }
  syntax_blame(c, at, instantiate, &v);
  ObjectList results = splice(r, at, &v, arguments);
  EXPECT(c, results.count);
  return wish.count ? object_list(results) : results.items[0];
}
