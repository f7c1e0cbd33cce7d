// Lays out the weights. Two constants are equal if they have the same bytes in the model, or come
// from the same work on equal constants. Only where different work on equal constants gives results
// of one size, as when two entries or variants pack a weight, are they evaluated and compared.
// Trainable data equals only its like in another module: training would part two that are equal
// within one.
#include "lower/weights.h"

#include <string.h>

#include "base/integer.h"
#include "base/system.h"
#include "ir/interpret.h"
#include "lower/storage.h"

// A constant, described in terms of the first of each set of equal constants.
typedef struct Recipe {
  const Value *value;
  Bytes bytes;          // of data
  const Kernel *kernel; // of a call
  int result;
  ValueList sources;
  // Of trainable data: its rank, from 1, among the equal ones of its module. And its name, if it
  // is uniform: those bytes say nothing about which weight it is.
  int copy;
  Name label;
} Recipe;

static bool same_recipe(const void *stored, const void *candidate) {
  const Recipe *a = stored, *b = candidate;
  const Type *x = a->value->type, *y = b->value->type;
  if (a->value->definition->kind != b->value->definition->kind || x->element != y->element ||
      !LISTS_EQUAL(x->shape, y->shape) || !LISTS_EQUAL(x->layout.strides, y->layout.strides) ||
      x->layout.offset != y->layout.offset || !LISTS_EQUAL(a->sources, b->sources))
    return false;
  if (a->copy != b->copy || a->label != b->label) return false;
  if (a->kernel) return a->result == b->result && kernel_equal(a->kernel, b->kernel);
  return !a->bytes.size || !memcmp(a->bytes.data, b->bytes.data, a->bytes.size);
}

static uint64_t recipe_hash(const Recipe *recipe) {
  enum { SAMPLE_BYTES = 4096 }; // enough to tell most weights apart without reading the file
  uint64_t hash = hash_bytes(0, recipe->bytes.data, integer_min(recipe->bytes.size, SAMPLE_BYTES));
  hash = hash_pointer(hash_mix(hash, (uint64_t)recipe->copy), recipe->label);
  FOR_EACH (source, recipe->sources) hash = hash_pointer(hash, source);
  FOR_EACH (extent, recipe->value->type->shape) hash = hash_pointer(hash, extent);
  return hash_pointer(hash, recipe->value->type->layout.offset);
}

static int64_t constant_bytes(Context *c, const Value *constant) {
  const Expr *bytes = storage_size(c, NULL, constant->type);
  EXPECT(c, expr_is_constant(bytes));
  return bytes->constant.integer;
}

static const Value *original(const Weights *weights, const Value *constant) {
  const Value *first = map_get(&weights->originals, constant);
  return first ? first : constant;
}

// Returns false for a constant that equals no other.
static bool describe(Context *c, const Weights *weights, Recipe *recipe) {
  const Binding *binding = recipe->value->definition;
  ValueList sources = binding->arguments;
  switch (binding->kind) {
  case BINDING_DATA:
    recipe->bytes = (Bytes){binding->data.bytes, constant_bytes(c, recipe->value)};
    break;
  case BINDING_KERNEL: recipe->kernel = binding->kernel; break;
  case BINDING_OPERATOR:
    recipe->kernel = binding->call.instance->kernel;
    sources = (ValueList){0};
    FOR_EACH (i, binding->call.instance->arguments) PUSH(c, sources, binding->arguments.items[i]);
    break;
  case BINDING_VIEW: sources = LIST_OF(c, ValueList, value_storage(recipe->value)); break;
  case BINDING_CALL:
  case BINDING_TUPLE:
  case BINDING_ITEM:
  case BINDING_IF:
  case BINDING_LOOP:
  case BINDING_STORAGE:
  case BINDING_READ:
  case BINDING_CHECK: return false;
  }
  FOR_EACH (source, sources) PUSH(c, recipe->sources, original(weights, source));
  return true;
}

// `copies` has the first of each set of equal trainable data in the module, and `counts` their
// sizes.
static void tell_copies_apart(Context *c, Set *copies, Map *counts, Recipe *recipe) {
  const Value *value = recipe->value;
  if (value->definition->kind != BINDING_DATA || !value->definition->data.trainable) return;
  if (data_is_uniform(c, value)) recipe->label = name_of(c, value_label(value));
  uint64_t hash = recipe_hash(recipe);
  const Recipe *first = set_find(copies, hash, same_recipe, recipe);
  if (!first) set_add(c, copies, hash, first = CLONE(c, recipe));
  recipe->copy = (int)map_get_integer(counts, first) + 1;
  map_put_integer(c, counts, first, recipe->copy);
}

void weights_begin(Context *c, Weights *weights, const Module *module) {
  weights->parts = (WeightList){0};
  weights->listed = (Map){0};
  weights->inherited_bytes = weights->bytes;
  Set copies = {0};
  Map counts = {0};
  FOR_EACH (binding, module->constants) {
    FOR_RANGE (i, binding->results.count) {
      Recipe recipe = {.value = binding->results.items[i], .result = i};
      if (!describe(c, weights, &recipe)) continue;
      tell_copies_apart(c, &copies, &counts, &recipe);
      uint64_t hash = recipe_hash(&recipe);
      const Recipe *first = set_find(&weights->recipes, hash, same_recipe, &recipe);
      if (first)
        map_put(c, &weights->originals, recipe.value, first->value);
      else
        set_add(c, &weights->recipes, hash, CLONE(c, &recipe));
    }
  }
}

// Constants of one size that are made from the same data, by different work.
typedef struct Kin {
  int64_t bytes;
  ValueList sources, members;
} Kin;

static bool same_kin(const void *stored, const void *candidate) {
  const Kin *a = stored, *b = candidate;
  return a->bytes == b->bytes && LISTS_EQUAL(a->sources, b->sources);
}

static Kin *kin_of(Context *c, Weights *weights, const Value *constant) {
  Kin kin = {.bytes = constant_bytes(c, constant)};
  uint64_t hash = (uint64_t)kin.bytes;
  FOR_EACH (data, constant_sources(c, constant)) {
    PUSH(c, kin.sources, original(weights, data));
    hash = hash_pointer(hash, LAST(kin.sources));
  }
  Kin *found = (Kin *)set_find(&weights->kin, hash, same_kin, &kin);
  if (!found) set_add(c, &weights->kin, hash, found = CLONE(c, &kin));
  return found;
}

static bool same_bytes(Context *c, Weights *weights, const Value *a, const Value *b,
                       int64_t bytes) {
  if (weights->room_bytes < 2 * bytes) {
    weights->room_bytes = integer_max(2 * bytes, 2 * weights->room_bytes);
    weights->room = allocate(c, weights->room_bytes);
  }
  memset(weights->room, 0, 2 * bytes);
  constant_evaluate(c, a, weights->room);
  constant_evaluate(c, b, weights->room + bytes);
  return !memcmp(weights->room, weights->room + bytes, bytes);
}

// Whether both are the whole of one constant, rearranged, as by two variants of a kernel.
static bool repack_one(Context *c, const Value *a, const Value *b) {
  ValueList sources = a->definition->arguments;
  return sources.count == 1 && LISTS_EQUAL(sources, b->definition->arguments) &&
         type_count(c, a->type) >= type_count(c, sources.items[0]->type);
}

// A constant with the same bytes, of an earlier module or another packing; or else this one.
static const Value *twin(Context *c, Weights *weights, const Value *constant) {
  Kin *kin = kin_of(c, weights, constant);
  FOR_EACH (member, kin->members) {
    const Weight *part = map_get(&weights->offsets, member);
    if ((part->offset < weights->inherited_bytes || repack_one(c, member, constant)) &&
        same_bytes(c, weights, member, constant, kin->bytes))
      return member;
  }
  PUSH(c, kin->members, constant);
  return constant;
}

int64_t weights_place(Context *c, Weights *weights, const Value *constant) {
  const Value *first = original(weights, constant);
  if (!map_get(&weights->offsets, first)) {
    const Value *equal = twin(c, weights, first);
    if (equal != first) map_put(c, &weights->offsets, first, map_get(&weights->offsets, equal));
  }
  const Weight *part = map_get(&weights->offsets, first);
  if (!part) {
    Weight added = {first, weights->bytes, constant_bytes(c, first)};
    storage_limit(c, (double)added.offset + (double)added.bytes);
    weights->bytes += integer_round_up(added.bytes, STORAGE_ALIGNMENT);
    part = CLONE(c, &added);
    map_put(c, &weights->offsets, first, part);
  }
  // The original may be another module's.
  if (!map_get(&weights->listed, part)) {
    map_put(c, &weights->listed, part, part);
    PUSH(c, weights->parts, (Weight){constant, part->offset, part->bytes});
  }
  return part->offset;
}

const Value *weights_bind(Builder *b, const Weights *weights) {
  Context *c = b->c;
  Symbol count = {.variable = expr_index_variable(c, "count"), .high = INT64_MAX};
  const Kernel *copy =
      builder_kernel(b, storage_copy_kernel(c, DTYPE_UINT8, count.variable, SIDE_HOST, SIDE_HOST,
                                            LIST_OF(c, SymbolList, count)));
  const Type *type = storage_type(c, expr_index(c, weights->bytes));
  Parameter whole = storage_parameter(c, "whole", type, ROLE_OUTPUT, SIDE_HOST);
  Kernel gather = {.name = name_of(c, "gather_weights"), .kind = KERNEL_HOST};
  Binding call = {.kind = BINDING_KERNEL, .constant = true};
  FOR_EACH (part, weights->parts) {
    const char *name = format(c, "part%d", call.arguments.count);
    Parameter source = storage_parameter(c, name, part.constant->type, ROLE_CONSTANT, SIDE_HOST);
    ExprList arguments = LIST_OF(c, ExprList, expr_address(c, source.buffer, expr_index(c, 0)),
                                 expr_address(c, whole.buffer, expr_index(c, part.offset)),
                                 expr_index(c, part.bytes));
    PUSH(c, gather.parameters, source);
    PUSH(c, gather.body, stmt_call(c, copy, arguments, (Site){0}));
    PUSH(c, call.arguments, builder_current(b, part.constant));
  }
  PUSH(c, gather.parameters, whole);
  call.kernel = builder_kernel(b, CLONE(c, &gather));
  call.results = builder_draft(b, "weights", NULL, type);
  return builder_add(b, call)->results.items[0];
}

WeightList weights_parts(Context *c, const Value *whole) {
  const Binding *gather = whole->definition;
  WeightList parts = {0};
  FOR_RANGE (i, gather->arguments.count) {
    const Expr *const *arguments = gather->kernel->body.items[i]->call.arguments.items;
    PUSH(c, parts,
         (Weight){gather->arguments.items[i], arguments[1]->value->constant.integer,
                  arguments[2]->constant.integer});
  }
  return parts;
}
