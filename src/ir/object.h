// Sequences and optionals. Either is an *object*: a tensor of rank 0 whose one element, of the type
// `object`, is a handle to counted memory. So passes and planners see one more scalar. The value's
// type also says what the object may hold, from which the tensors that are taken out get theirs.
//
// Only the built-in functions of runtime/embed/objects.c look inside. They check each tensor that
// they give out against its type, so a wrong claim is an error, never a wild read.
#ifndef TENON_IR_OBJECT_H
#define TENON_IR_OBJECT_H

#include "ir/builder.h"

typedef struct Contents {
  bool optional; // there may be nothing
  bool sequence; // what there is, is any number of tensors, and not exactly one
  DType element;
  bool ranked;    // all the tensors have one rank,
  ExprList shape; // and these extents, but where an item is NULL

  // What is certain beyond that, which text does not keep. Where there is no tensor, the shape is
  // only a hint, and gives way to the first that is put in.
  bool empty, absent;
} Contents;

// Types.

const Type *type_object(Context *c, Contents contents);
Contents contents_of_tensor(const Type *tensor);                  // exactly that one
const char *contents_spell(Context *c, const Contents *contents); // "sequence[float32[None, 3]]"
// The least that allows both; NULL if they differ in element type, or if only one is a sequence.
const Contents *contents_join(Context *c, const Facts *facts, Contents a, Contents b);
bool contents_equal(const Contents *a, const Contents *b);
IntegerList contents_extents(Context *c, const Contents *contents); // -1 for any but a number
// With each extent open that mentions any symbol but these.
Contents contents_within(Context *c, Contents contents, SymbolList symbols);

// Bindings.

// Where calls are added, for which nodes, and what their result is called.
typedef struct Maker {
  Builder *b;
  StringList origins;
  const char *name, *label;
} Maker;

static inline Maker maker_for(Builder *b, const Binding *binding, const Value *result) {
  return (Maker){b, binding->site.origins, result->name, result->label};
}
// For a value on the way to that result.
Maker maker_aside(Maker at, const char *suffix);

// Calls the newest row of an operator for one result.
const Value *maker_apply(Maker at, const char *op, ValueList arguments, AttributeList attributes);

// The object of these tensors. `contents` must allow them.
const Value *object_pack(Maker at, Contents contents, ValueList tensors);
// The tensor at a position, which is one integer; or the only one, if that is NULL. Its open
// extents become new symbols.
const Value *object_unpack(Maker at, const Value *object, const Value *position);
// All of a sequence's tensors, joined along an axis of theirs, or stacked along a new one. An empty
// sequence is an error, unless `may_be_empty`.
const Value *object_join(Maker at, const Value *sequence, int axis, bool stack, bool may_be_empty);
// Calls "tenon.objects.NAME" for one result, or for none if that is NULL.
const Value *object_call(Maker at, const char *name, const Type *result, ValueList arguments,
                         AttributeList attributes);
// The call that made an object, whatever type it has been given since; or NULL.
const Binding *object_origin(const Value *object);

Attribute attribute_integer(const char *name, int64_t value);

#endif
