// The operators on sequences and optionals. Each looks first at how its object was made. Where that
// tells which tensors it holds, they are used directly, and an object that nothing reads is
// dropped. Only the rest is left to the built-in functions.
#include "ops/sequences.h"

#include <inttypes.h>
#include <limits.h>

// A sequence of more is kept at run time, since each tensor is an argument of its own.
enum { MOST_LISTED = 256 };

static Contents sequence_of(const Step *s) {
  if (!s->x->type->contents->sequence)
    fail(s->c, ERROR_INVALID, "'%s' is %s; it must be a sequence", value_label(s->x),
         type_spell(s->c, s->x->type));
  Contents contents = *s->x->type->contents;
  contents.optional = contents.absent = false;
  return contents;
}

// The position as an index, if it is known; it must be one integer.
static const Expr *known_position(const Step *s, const Value *position) {
  step_require_integers(s, "position", position);
  const Expr *count = expr_product(s->c, position->type->shape);
  step_require(s, expr_eq(s->c, count, expr_index(s->c, 1)),
               "'position' has {} elements; it must have one", LIST_OF(s->c, ExprList, count));
  if (!position->type->known || position->type->elements.count != 1) return NULL;
  const Expr *element = position->type->elements.items[0];
  if (expr_is_constant(element) &&
      (element->constant.integer > LARGEST_SIZE || element->constant.integer < -LARGEST_SIZE))
    return NULL;
  return expr_cast(s->c, DTYPE_INDEX, element);
}

// A constant position from the front; or -1. `beyond` is 1 if it may be the end.
static int64_t constant_position(const Step *s, const Value *position, int count, int beyond) {
  Context *c = s->c;
  int last = count - 1 + beyond;
  const Expr *at = position ? known_position(s, position) : expr_index(c, last);
  if (!at || !expr_is_constant(at)) return -1;
  int64_t i = at->constant.integer;
  if (i >= -count && i <= last) return i < 0 ? i + count : i;
  if (s->at.b->frame) return -1; // only a run that comes here fails
  if (last < 0) fail(c, ERROR_INVALID, "the sequence is empty");
  fail(c, ERROR_INVALID, "the position is %" PRId64 "; it must be from %d to %d", i, -count, last);
}

// Sequences whose tensors are known.

// NULL if only the run can tell.
static const Expr *known_length(Builder *b, const Value *sequence) {
  const Binding *origin = object_origin(sequence);
  const Contents *contents = sequence->type->contents;
  Cut cut;
  if (binding_calls_builtin(origin, "tenon.objects.pack"))
    return expr_index(b->c, origin->arguments.count);
  if (cut_find(b, sequence, &cut)) return cut.count;
  return contents->empty && !contents->optional ? expr_index(b->c, 0) : NULL;
}

// How many there are, if each can be had without the object; or -1.
static int known_count(const Step *s) {
  const Expr *length = known_length(s->at.b, s->x);
  bool few = length && expr_is_constant(length) && length->constant.integer <= INT_MAX;
  return few ? (int)length->constant.integer : -1;
}

static const Value *known_item(const Step *s, int64_t position) {
  Cut cut;
  return cut_find(s->at.b, s->x, &cut) ? cut_part(s, &cut, position)
                                       : object_origin(s->x)->arguments.items[position];
}

static ValueList known_items(const Step *s, int64_t begin, int64_t end) {
  ValueList items = {0};
  for (int64_t i = begin; i < end; i++) PUSH(s->c, items, known_item(s, i));
  return items;
}

static Contents with_tensor(const Step *s, Contents contents, const Value *tensor) {
  Contents one = contents_of_tensor(tensor->type);
  one.sequence = true;
  const Contents *joined = contents_join(s->c, s->at.b->facts, contents, one);
  if (!joined)
    fail(s->c, ERROR_INVALID, "the tensor is %s, but the sequence holds %s",
         dtype_name(one.element), dtype_name(contents.element));
  return *joined;
}

static const Value *listing(const Step *s, DType element, ValueList tensors) {
  Contents contents = {.sequence = true, .element = element, .empty = true};
  FOR_EACH (tensor, tensors) contents = with_tensor(s, contents, tensor);
  return object_pack(s->at, contents, tensors);
}

// The operators.

// One that holds no tensor takes its shape from the result's annotation, if that has one.
static Contents empty_contents(const Step *s) {
  const Type *declared = s->call->results.items[0]->type;
  Contents contents = declared && declared->contents ? *declared->contents : (Contents){0};
  if (attribute_find(s->call->call.attributes, "dtype"))
    contents.element =
        call_dtype(&(Definition){.c = s->c, .attributes = s->call->call.attributes}, "dtype");
  else if (!declared || !declared->contents)
    contents.element = DTYPE_FLOAT32;
  contents.empty = true;
  return contents;
}

static const Value *sequence_empty(const Step *s) {
  Contents contents = empty_contents(s);
  contents.sequence = true;
  return object_pack(s->at, contents, (ValueList){0});
}

static const Value *sequence_construct(const Step *s) {
  return listing(s, s->x->type->element, s->call->arguments);
}

static const Value *sequence_length(const Step *s) {
  sequence_of(s);
  const Expr *length = known_length(s->at.b, s->x);
  if (length) return step_element(s->at, DTYPE_INT64, 0, length);
  return OBJECT_CALL(s->at, "length", type_tensor(s->c, DTYPE_INT64, (ExprList){0}), s->x);
}

static const Value *sequence_at(const Step *s) {
  sequence_of(s);
  known_position(s, s->second);
  int count = known_count(s);
  int64_t position = count < 0 ? -1 : constant_position(s, s->second, count, 0);
  if (position >= 0) return known_item(s, position);
  Cut cut;
  bool are_slices = cut_find(s->at.b, s->x, &cut) && cut.chunk && expr_is(cut.chunk, 1);
  if (!are_slices || s->second->type->shape.count || !count)
    return object_unpack(s->at, s->x, s->second);
  const Value *part =
      maker_apply(s->at, "Gather", LIST_OF(s->c, ValueList, cut.whole, s->second),
                  LIST_OF(s->c, AttributeList, attribute_integer("axis", cut.axis)));
  if (!cut.keeps_axis) return part;
  const Value *axes = step_list(s, expr_index(s->c, cut.axis));
  return maker_apply(s->at, "Unsqueeze", LIST_OF(s->c, ValueList, part, axes), NO_ATTRIBUTES);
}

// The known tensors, with `added` in the place of `removed` of them. NULL if they are not known.
static const Value *edited(const Step *s, const Value *position, const Value *added, int removed) {
  if (position) known_position(s, position);
  int count = known_count(s);
  int64_t at =
      count < 0 || count > MOST_LISTED ? -1 : constant_position(s, position, count, !removed);
  if (at < 0) return NULL;
  ValueList tensors = known_items(s, 0, at);
  if (added) PUSH(s->c, tensors, added);
  APPEND(s->c, tensors, known_items(s, at + removed, count));
  return listing(s, s->x->type->contents->element, tensors);
}

static const Value *sequence_insert(const Step *s) {
  const Type *type = type_object(s->c, with_tensor(s, sequence_of(s), s->second));
  const Value *known = edited(s, s->third, s->second, 0);
  return known ? known : OBJECT_CALL(s->at, "insert", type, s->x, s->second, s->third);
}

static const Value *sequence_erase(const Step *s) {
  const Type *type = type_object(s->c, sequence_of(s));
  const Value *known = edited(s, s->second, NULL, 1);
  return known ? known : OBJECT_CALL(s->at, "erase", type, s->x, s->second);
}

static const Value *concat_from_sequence(const Step *s) {
  Context *c = s->c;
  Contents contents = sequence_of(s);
  bool stack = step_integer(s, "new_axis");
  int count = known_count(s),
      axis = contents.ranked ? step_axis(s, contents.shape.count + stack) : 0;
  if (!count && !s->at.b->frame) fail(c, ERROR_INVALID, "the sequence is empty");
  if (count < 1 || count > MOST_LISTED || !contents.ranked)
    return object_join(s->at, s->x, axis, stack, false);
  ValueList parts = known_items(s, 0, count);
  const Value *axes = stack ? step_list(s, expr_index(c, axis)) : NULL;
  FOR_RANGE (i, stack ? count : 0)
    parts.items[i] = maker_apply(maker_aside(s->at, "part"), "Unsqueeze",
                                 LIST_OF(c, ValueList, parts.items[i], axes), NO_ATTRIBUTES);
  return maker_apply(s->at, "Concat", parts,
                     LIST_OF(c, AttributeList, attribute_integer("axis", axis)));
}

static const Value *optional(const Step *s) {
  Context *c = s->c;
  Contents contents = !s->x                  ? empty_contents(s)
                      : s->x->type->contents ? *s->x->type->contents
                                             : contents_of_tensor(s->x->type);
  contents.optional = true;
  contents.absent |= !s->x;
  if (!s->x)
    return object_call(s->at, "none", type_object(c, contents), (ValueList){0}, NO_ATTRIBUTES);
  return OBJECT_CALL(s->at, s->x->type->contents ? "share" : "pack", type_object(c, contents),
                     s->x);
}

// What an optional was made from, if that was no optional itself; or NULL.
static const Value *known_element(const Value *value) {
  const Contents *contents = value->type->contents;
  if (!contents || !contents->optional) return value;
  const Binding *made = value->definition;
  if (binding_calls_builtin(made, "tenon.objects.share"))
    return known_element(made->arguments.items[0]);
  return binding_calls_builtin(made, "tenon.objects.pack") && !contents->sequence
             ? made->arguments.items[0]
             : NULL;
}

static const Value *optional_has_element(const Step *s) {
  Context *c = s->c;
  bool has = s->x && known_element(s->x);
  if (has || !s->x || s->x->type->contents->absent)
    return step_element(s->at, DTYPE_BOOL, 0, expr_bool(c, has));
  return OBJECT_CALL(s->at, "present", type_tensor(c, DTYPE_BOOL, (ExprList){0}), s->x);
}

static const Value *optional_get_element(const Step *s) {
  if (known_element(s->x)) return known_element(s->x);
  if (!s->x->type->contents->sequence) return object_unpack(s->at, s->x, NULL);
  return OBJECT_CALL(s->at, "unwrap", type_object(s->c, sequence_of(s)), s->x);
}

static ValueList take_step(Builder *b, const Binding *call, const Value *(*add)(const Step *)) {
  Context *c = b->c;
  if (call->results.count < 1)
    fail(c, ERROR_INVALID, "%s is asked for no output", call->call.op->name);
  ValueList padded = call->arguments; // its signature has seen to those that are required
  APPEND(c, padded, LIST_OF(c, ValueList, NULL, NULL, NULL));
  const Value **given = padded.items;
  Step s = {c,        {b, call->site.origins, call->results.items[0]->name, NULL},
            call,     given[0],
            given[1], given[2]};
  return LIST_OF(c, ValueList, add(&s));
}

// X(name, since, signature, function)
#define ROWS(X)                                                                                    \
  X("SequenceEmpty", 11, "*, dtype: int=None", sequence_empty)                                     \
  X("SequenceConstruct", 11, "*tensors", sequence_construct)                                       \
  X("SequenceLength", 11, "xs: sequence", sequence_length)                                         \
  X("SequenceAt", 11, "xs: sequence, position: integer", sequence_at)                              \
  X("SequenceInsert", 11, "xs: sequence, x: any, position: integer=None", sequence_insert)         \
  X("SequenceErase", 11, "xs: sequence, position: integer=None", sequence_erase)                   \
  X("SplitToSequence", 11, "x, split: integer=None, *, axis=0, keepdims=1", cut_sequence)          \
  X("ConcatFromSequence", 11, "xs: sequence, *, axis: int, new_axis=0", concat_from_sequence)      \
  X("Optional", 15, "x: value=None, *, dtype: int=None", optional)                                 \
  X("OptionalHasElement", 15, "x: value=None", optional_has_element)                               \
  X("OptionalGetElement", 15, "x: value", optional_get_element)

#define X(name, since, signature, function)                                                        \
  static ValueList compose_##function(Builder *b, const Binding *call) {                           \
    return take_step(b, call, function);                                                           \
  }
ROWS(X)
#undef X

const Operator sequences_operators[] = {
#define X(name, since, signature, function) {name, since, signature, .compose = compose_##function},
    ROWS(X)
#undef X
        {0},
};
