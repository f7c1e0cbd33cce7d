// The operators on sequences and optionals. Each looks first at how its object was made. Where that
// tells which tensors it holds, they are used directly, and an object that nothing reads is
// dropped. Only the rest is left to the built-in functions.
#include <inttypes.h>
#include <limits.h>

#include "ir/builtin.h"
#include "ir/object.h"
#include "ops/definition.h"

// A sequence of more is kept at run time, since each tensor is an argument of its own.
enum { MOST_LISTED = 256 };

#define NO_ATTRIBUTES ((AttributeList){0})
#define OBJECT_CALL(at, name, type, ...)                                                           \
  object_call(at, name, type, LIST_OF((at).b->c, ValueList, __VA_ARGS__), NO_ATTRIBUTES)

// One call of one of these operators.
typedef struct Step {
  Context *c;
  Maker at;
  const Binding *call;
  const Value *x, *second, *third; // its arguments, or NULL
} Step;

static int64_t integer_of(const Step *s, const char *attribute) {
  return attribute_find(s->call->call.attributes, attribute)->integer;
}

// A tensor of one known element.
static const Value *element_of(Maker at, DType type, int rank, const Expr *element) {
  Context *c = at.b->c;
  const Type *one = type_tensor(c, type, exprs_repeat(c, expr_index(c, 1), rank));
  one = type_with_elements(c, one, LIST_OF(c, ExprList, expr_cast(c, type, element)));
  return builder_add(at.b, draft_known(c, builder_draft(at.b, at.name, NULL, one).items[0]))
      ->results.items[0];
}

static const Value *list_of(const Step *s, const Expr *element) {
  return element_of(maker_aside(s->at, "list"), DTYPE_INT64, 1, element);
}

static void insist(const Step *s, const Expr *condition, const char *text, ExprList values) {
  Message message = {text, values};
  if (prove(s->c, s->at.b->facts, expr_unary(s->c, EXPR_NOT, condition)) && !s->at.b->frame)
    fail(s->c, ERROR_INVALID, "%s", spell_message(s->c, message));
  builder_add(s->at.b,
              (Binding){BINDING_CHECK,
                        .check = {condition, builder_naming_node(s->at.b, s->call, message)}});
}

static int axis_of(const Step *s, int rank) {
  return (int)axes_normalise(&(Definition){.c = s->c}, "axis",
                             LIST_OF(s->c, IntegerList, integer_of(s, "axis")), rank)
      .items[0];
}

static Contents sequence_of(const Step *s) {
  if (!s->x->type->contents->sequence)
    fail(s->c, ERROR_INVALID, "'%s' is %s; it must be a sequence", value_label(s->x),
         type_spell(s->c, s->x->type));
  Contents contents = *s->x->type->contents;
  contents.optional = contents.absent = false;
  return contents;
}

static void require_integers(const Step *s, const char *what, const Value *value) {
  if (value && value->type->element != DTYPE_INT64 && value->type->element != DTYPE_INT32)
    fail(s->c, ERROR_INVALID, "'%s' is %s; it must be int32 or int64", what,
         dtype_name(value->type->element));
}

// The position as an index, if it is known; it must be one integer.
static const Expr *known_position(const Step *s, const Value *position) {
  require_integers(s, "position", position);
  const Expr *count = expr_product(s->c, position->type->shape);
  insist(s, expr_eq(s->c, count, expr_index(s->c, 1)),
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

// Splitting.

// How a tensor is cut, where the sizes tell.
typedef struct Cut {
  const Value *whole;
  int axis;
  bool keeps_axis;
  const Expr *count;
  const Expr *chunk; // the extent of all parts but the last; or else
  ExprList sizes;
} Cut;

static bool plan_cut(Builder *b, const Value *whole, const Value *split, Cut *cut) {
  Context *c = b->c;
  cut->whole = whole;
  if (split && !split->type->known) return false;
  FOR_EACH (element, split ? split->type->elements : (ExprList){0}) {
    if (expr_is_constant(element) && (uint64_t)element->constant.integer > LARGEST_SIZE)
      return false;
    PUSH(c, cut->sizes, expr_cast(c, DTYPE_INDEX, element));
  }
  cut->count = expr_index(c, cut->sizes.count);
  if (split && split->type->shape.count) return true;
  cut->chunk = split ? cut->sizes.items[0] : expr_index(c, 1);
  if (!prove(c, b->facts, expr_lt(c, expr_index(c, 0), cut->chunk))) return false;
  cut->count = expr_ceil_div(c, whole->type->shape.items[cut->axis], cut->chunk);
  return true;
}

static bool find_cut(Builder *b, const Value *sequence, Cut *cut) {
  const Binding *origin = object_origin(sequence);
  if (!binding_calls_builtin(origin, "tenon.objects.split")) return false;
  AttributeList how = origin->kernel->external->attributes;
  *cut = (Cut){.axis = (int)how.items[0].integer, .keeps_axis = how.items[1].integer};
  ValueList arguments = origin->arguments;
  return plan_cut(b, arguments.items[0], arguments.count > 1 ? arguments.items[1] : NULL, cut);
}

static const Value *cut_part(const Step *s, const Cut *cut, int64_t position) {
  Context *c = s->c;
  const Expr *begin = cut->chunk ? expr_scale(c, cut->chunk, position) : expr_index(c, 0);
  FOR_RANGE (i, cut->chunk ? 0 : position) begin = expr_add(c, begin, cut->sizes.items[i]);
  const Expr *end = expr_add(c, begin, cut->chunk ? cut->chunk : cut->sizes.items[position]);
  ValueList arguments = LIST_OF(c, ValueList, cut->whole);
  FOR_EACH (bound, LIST_OF(c, ExprList, begin, end, expr_index(c, cut->axis)))
    PUSH(c, arguments, list_of(s, bound));
  const Value *part = maker_apply(s->at, "Slice", arguments, NO_ATTRIBUTES);
  if (cut->keeps_axis) return part;
  return maker_apply(s->at, "Squeeze", LIST_OF(c, ValueList, part, LAST(arguments)), NO_ATTRIBUTES);
}

// The extent that all the parts have; or NULL.
static const Expr *check_cut(const Step *s, const Cut *cut) {
  Context *c = s->c;
  const Facts *facts = s->at.b->facts;
  const Expr *zero = expr_index(c, 0), *extent = cut->whole->type->shape.items[cut->axis];
  if (cut->chunk)
    return prove_equal(c, facts, expr_mul(c, cut->count, cut->chunk), extent) ? cut->chunk : NULL;
  const Expr *sum = zero, *common = cut->sizes.count ? cut->sizes.items[0] : NULL;
  FOR_EACH (size, cut->sizes) {
    insist(s, expr_le(c, zero, size), "'split' holds {}; it must not be negative",
           LIST_OF(c, ExprList, size));
    sum = expr_add(c, sum, size);
    if (size != common) common = NULL;
  }
  insist(s, expr_eq(c, sum, extent),
         "'split' sums to {}; it must sum to the extent of the axis, {}",
         LIST_OF(c, ExprList, sum, extent));
  return common;
}

static const Value *split_to_sequence(const Step *s) {
  Context *c = s->c;
  const Value *split = s->second;
  require_integers(s, "split", split);
  if (split && split->type->shape.count > 1)
    fail(c, ERROR_INVALID, "'split' has %d axes; it must have 0 or 1", split->type->shape.count);
  ExprList whole = s->x->type->shape;
  Cut cut = {.axis = axis_of(s, whole.count), .keeps_axis = split || integer_of(s, "keepdims")};
  const Expr *extent = plan_cut(s->at.b, s->x, split, &cut) ? check_cut(s, &cut) : NULL;
  Contents contents = {.sequence = true, .element = s->x->type->element, .ranked = true};
  FOR_RANGE (axis, whole.count)
    if (axis != cut.axis || cut.keeps_axis)
      PUSH(c, contents.shape, axis == cut.axis ? extent : whole.items[axis]);
  return object_call(s->at, "split", type_object(c, contents), LIST_OF(c, ValueList, s->x, split),
                     LIST_OF(c, AttributeList, attribute_integer("axis", cut.axis),
                             attribute_integer("keepdims", cut.keeps_axis)));
}

// Sequences whose tensors are known.

// NULL if only the run can tell.
static const Expr *known_length(Builder *b, const Value *sequence) {
  const Binding *origin = object_origin(sequence);
  const Contents *contents = sequence->type->contents;
  Cut cut;
  if (binding_calls_builtin(origin, "tenon.objects.pack"))
    return expr_index(b->c, origin->arguments.count);
  if (find_cut(b, sequence, &cut)) return cut.count;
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
  return find_cut(s->at.b, s->x, &cut) ? cut_part(s, &cut, position)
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
  if (length) return element_of(s->at, DTYPE_INT64, 0, length);
  return OBJECT_CALL(s->at, "length", type_tensor(s->c, DTYPE_INT64, (ExprList){0}), s->x);
}

static const Value *sequence_at(const Step *s) {
  sequence_of(s);
  known_position(s, s->second);
  int count = known_count(s);
  int64_t position = count < 0 ? -1 : constant_position(s, s->second, count, 0);
  if (position >= 0) return known_item(s, position);
  Cut cut;
  bool are_slices = find_cut(s->at.b, s->x, &cut) && cut.chunk && expr_is(cut.chunk, 1);
  if (!are_slices || s->second->type->shape.count || !count)
    return object_unpack(s->at, s->x, s->second);
  const Value *part =
      maker_apply(s->at, "Gather", LIST_OF(s->c, ValueList, cut.whole, s->second),
                  LIST_OF(s->c, AttributeList, attribute_integer("axis", cut.axis)));
  if (!cut.keeps_axis) return part;
  const Value *axes = list_of(s, expr_index(s->c, cut.axis));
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
  bool stack = integer_of(s, "new_axis");
  int count = known_count(s), axis = contents.ranked ? axis_of(s, contents.shape.count + stack) : 0;
  if (!count && !s->at.b->frame) fail(c, ERROR_INVALID, "the sequence is empty");
  if (count < 1 || count > MOST_LISTED || !contents.ranked)
    return object_join(s->at, s->x, axis, stack, false);
  ValueList parts = known_items(s, 0, count);
  const Value *axes = stack ? list_of(s, expr_index(c, axis)) : NULL;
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
    return element_of(s->at, DTYPE_BOOL, 0, expr_bool(c, has));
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
  const Value *given[3] = {0};
  FOR_RANGE (i, 3) given[i] = i < call->arguments.count ? call->arguments.items[i] : NULL;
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
  X("SplitToSequence", 11, "x, split: integer=None, *, axis=0, keepdims=1", split_to_sequence)     \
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
