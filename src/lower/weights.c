// Lays out the weights. No constant is evaluated here: two are equal if they have the same bytes in
// the model, or come from the same work on equal constants.
#include "lower/weights.h"

#include <string.h>

#include "base/integer.h"
#include "base/system.h"
#include "lower/storage.h"

// A constant, described in terms of the first of each set of equal constants.
typedef struct Recipe {
  const Value *value;
  Bytes bytes;          // of data
  const Kernel *kernel; // of a call
  int result;
  ValueList sources;
} Recipe;

static bool same_recipe(const void *stored, const void *candidate) {
  const Recipe *a = stored, *b = candidate;
  const Type *x = a->value->type, *y = b->value->type;
  if (a->value->definition->kind != b->value->definition->kind || x->element != y->element ||
      !LISTS_EQUAL(x->shape, y->shape) || !LISTS_EQUAL(x->layout.strides, y->layout.strides) ||
      x->layout.offset != y->layout.offset || !LISTS_EQUAL(a->sources, b->sources))
    return false;
  if (a->kernel) return a->result == b->result && kernel_equal(a->kernel, b->kernel);
  return !a->bytes.size || !memcmp(a->bytes.data, b->bytes.data, a->bytes.size);
}

static uint64_t recipe_hash(const Recipe *recipe) {
  enum { SAMPLE_BYTES = 4096 }; // enough to tell most weights apart without reading the file
  uint64_t hash = hash_bytes(0, recipe->bytes.data, integer_min(recipe->bytes.size, SAMPLE_BYTES));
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
  case BINDING_CHECK: return false;
  }
  FOR_EACH (source, sources) PUSH(c, recipe->sources, original(weights, source));
  return true;
}

void weights_begin(Context *c, Weights *weights, const Module *module) {
  weights->parts = (WeightList){0};
  weights->listed = (Map){0};
  FOR_EACH (binding, module->constants) {
    FOR_RANGE (i, binding->results.count) {
      Recipe recipe = {.value = binding->results.items[i], .result = i};
      if (!describe(c, weights, &recipe)) continue;
      uint64_t hash = recipe_hash(&recipe);
      const Recipe *first = set_find(&weights->recipes, hash, same_recipe, &recipe);
      if (first)
        map_put(c, &weights->originals, recipe.value, first->value);
      else
        set_add(c, &weights->recipes, hash, CLONE(c, &recipe));
    }
  }
}

int64_t weights_place(Context *c, Weights *weights, const Value *constant) {
  const Value *first = original(weights, constant);
  const Weight *part = map_get(&weights->offsets, first);
  if (!part) {
    Weight added = {first, weights->bytes, constant_bytes(c, first)};
    storage_limit(c, (double)added.offset + (double)added.bytes);
    weights->bytes += integer_round_up(added.bytes, STORAGE_ALIGNMENT);
    part = CLONE(c, &added);
    map_put(c, &weights->offsets, first, part);
  }
  // The original may be another module's.
  if (!map_get(&weights->listed, first)) {
    map_put(c, &weights->listed, first, first);
    PUSH(c, weights->parts, (Weight){constant, part->offset, part->bytes});
  }
  return part->offset;
}

const Value *weights_bind(Builder *b, const Weights *weights) {
  Context *c = b->c;
  Symbol count = {.variable = expr_index_variable(c, "count"), .high = INT64_MAX};
  const Kernel *copy =
      builder_kernel(b, storage_copy_kernel(c, count.variable, LIST_OF(c, SymbolList, count)));
  const Type *type = storage_type(c, expr_index(c, weights->bytes));
  Parameter whole = storage_parameter(c, "whole", type, ROLE_OUTPUT);
  Kernel gather = {.name = name_of(c, "gather_weights"), .kind = KERNEL_HOST};
  Binding call = {.kind = BINDING_KERNEL, .constant = true};
  FOR_EACH (part, weights->parts) {
    const char *name = format(c, "part%d", call.arguments.count);
    Parameter source = storage_parameter(c, name, part.constant->type, ROLE_CONSTANT);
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
