// Putting tensors into objects, and taking them out with sizes that are read at run time.
#include "ir/object.h"

#include <limits.h>

#include "ir/builtin.h"

Attribute attribute_integer(const char *name, int64_t value) {
  return (Attribute){name, ATTRIBUTE_INTEGER, .integer = value};
}

Maker maker_aside(Maker at, const char *suffix) {
  return (Maker){at.b, at.origins, format(at.b->c, "%s_%s", at.name, suffix), NULL};
}

const Value *maker_apply(Maker at, const char *op, ValueList arguments, AttributeList attributes) {
  Context *c = at.b->c;
  Binding draft = {BINDING_OPERATOR, .arguments = arguments,
                   .results = builder_draft(at.b, at.name, at.label, NULL),
                   .site.origins = at.origins, .call.op = c->operators->find(op, INT_MAX)};
  FOR_EACH (attribute, attributes) {
    attribute.name = name_of(c, attribute.name);
    PUSH(c, draft.call.attributes, attribute);
  }
  return builder_add(at.b, draft)->results.items[0];
}

const Value *object_call(Maker at, const char *name, const Type *result, ValueList arguments,
                         AttributeList attributes) {
  Binding draft = {BINDING_KERNEL, .arguments = arguments, .site.origins = at.origins};
  if (result) draft.results = builder_draft(at.b, at.name, at.label, result);
  const char *function = format(at.b->c, "tenon.objects.%s", name);
  const Binding *call = builder_builtin(at.b, function, draft, attributes);
  return result ? call->results.items[0] : NULL;
}

const Value *object_pack(Maker at, Contents contents, ValueList tensors) {
  return object_call(at, "pack", type_object(at.b->c, contents), tensors, (AttributeList){0});
}

const Binding *object_origin(const Value *object) {
  while (binding_calls_builtin(object->definition, "tenon.objects.share"))
    object = object->definition->arguments.items[0];
  return object->definition;
}

// Fills in the open extents of `shape` with new symbols, from the function that measures them.
static ExprList close_shape(Maker at, ExprList shape, const char *function, ValueList arguments,
                            AttributeList attributes) {
  Context *c = at.b->c;
  Attribute axes = {"axes", ATTRIBUTE_INTEGERS, .integers = {0}};
  NameList names = {0};
  FOR_RANGE (axis, shape.count) {
    if (shape.items[axis]) continue;
    PUSH(c, axes.integers, axis);
    PUSH(c, names, name_format(c, "%s_dim%d", at.name, axis));
  }
  if (!names.count) return shape;
  APPEND(c, attributes, LIST_OF(c, AttributeList, attribute_integer("rank", shape.count), axes));
  const Type *type = type_tensor(c, DTYPE_UINT64, LIST_OF(c, ExprList, expr_index(c, names.count)));
  const Value *extents =
      object_call(maker_aside(at, "extents"), function, type, arguments, attributes);
  Binding read = builder_draft_read(at.b, extents, extents->name, names);
  read.site.origins = at.origins;
  shape = LIST_COPY(c, shape);
  FOR_RANGE (i, names.count)
    shape.items[axes.integers.items[i]] = read.read.symbols.items[i].variable;
  builder_add(at.b, read);
  return shape;
}

static const Contents *ranked_contents(Context *c, const Value *object) {
  const Contents *contents = object->type->contents;
  if (contents->ranked) return contents;
  fail(c, ERROR_UNSUPPORTED, "a tensor of unknown rank from '%s', which is %s; %s",
       value_label(object), contents_spell(c, contents),
       contents->empty ? "declare the shape of what will be put in"
                       : "hold tensors of one rank, and give an input's with --input-shapes");
}

const Value *object_unpack(Maker at, const Value *object, const Value *position) {
  Context *c = at.b->c;
  const Contents *contents = ranked_contents(c, object);
  ValueList arguments = LIST_OF(c, ValueList, object, position);
  ExprList shape = close_shape(at, contents->shape, "extents", arguments, (AttributeList){0});
  return object_call(at, "unpack", type_tensor(c, contents->element, shape), arguments,
                     (AttributeList){0});
}

const Value *object_join(Maker at, const Value *sequence, int axis, bool stack, bool may_be_empty) {
  Context *c = at.b->c;
  const Contents *contents = ranked_contents(c, sequence);
  ExprList parts = contents->shape, shape = SLICE(parts, 0, axis);
  if (parts.count + stack > MAX_RANK)
    fail(c, ERROR_UNSUPPORTED, "a result of more than %d axes", MAX_RANK);
  PUSH(c, shape, NULL);
  APPEND(c, shape, SLICE(parts, axis + !stack, parts.count));
  ValueList arguments = LIST_OF(c, ValueList, sequence);
  AttributeList how =
      LIST_OF(c, AttributeList, attribute_integer("axis", axis), attribute_integer("stack", stack),
              attribute_integer("may_be_empty", may_be_empty));
  shape = close_shape(at, shape, "joined_extents", arguments, how);
  return object_call(at, "join", type_tensor(c, contents->element, shape), arguments, how);
}
