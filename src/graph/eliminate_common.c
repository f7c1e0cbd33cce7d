// Equal calls on equal arguments run once, and equal small constants are one constant.
//
//   a = Exp(x)
//   b = Exp(x)         becomes      a = Exp(x)
//   y = Add(a, b)                   y = Add(a, a)
#include <string.h>

#include "graph/passes.h"
#include "ir/external.h"
#include "ir/object.h"

// Larger data is not read here, which would bring every weight into memory.
enum { SMALL_BYTES = 512 };

// What makes two bindings equal, as a string of bytes: floats compare by their bits, and interned
// nodes by their addresses, which decide nothing but equality.
typedef struct Key {
  Text bytes;
  const Binding *binding;
} Key;

typedef struct Common {
  const Module *module;
  Set seen;
} Common;

#define ADD_FIELD(c, key, field) text_add_bytes(c, key, &(field), sizeof(__typeof__(field)))
#define ADD_LIST(c, key, list)                                                                     \
  (ADD_FIELD(c, key, (list).count),                                                                \
   text_add_bytes(c, key, (list).items, ITEM_SIZE(list) * (size_t)(list).count))

static void add_attribute(Context *c, Text *key, Attribute a) {
  ADD_FIELD(c, key, a.name);
  ADD_FIELD(c, key, a.kind);
  switch (a.kind) {
  case ATTRIBUTE_INTEGER: ADD_FIELD(c, key, a.integer); break;
  case ATTRIBUTE_REAL: ADD_FIELD(c, key, a.real); break;
  case ATTRIBUTE_STRING: text_add_bytes(c, key, a.string, strlen(a.string) + 1); break;
  case ATTRIBUTE_INTEGERS: ADD_LIST(c, key, a.integers); break;
  case ATTRIBUTE_REALS: ADD_LIST(c, key, a.reals); break;
  case ATTRIBUTE_STRINGS: ADD_LIST(c, key, a.strings); break;
  case ATTRIBUTE_EXPRESSIONS: ADD_LIST(c, key, a.expressions); break;
  }
}

// Returns false for a binding that must stay one of its kind.
static bool add_action(Context *c, Text *key, const Binding *binding) {
  switch (binding->kind) {
  case BINDING_OPERATOR:
    ADD_FIELD(c, key, binding->call.op);
    FOR_EACH (attribute, binding->call.attributes) add_attribute(c, key, attribute);
    return !kernel_draws(binding->call.instance->kernel);
  case BINDING_KERNEL: ADD_FIELD(c, key, binding->kernel); return !kernel_draws(binding->kernel);
  case BINDING_DATA: {
    const Type *type = binding->results.items[0]->type;
    int64_t size = type_count(c, type) * dtype_bytes(type->element);
    if (size > SMALL_BYTES || binding->data.trainable) return false;
    text_add_bytes(c, key, binding->data.bytes, (size_t)size);
    return true;
  }
  case BINDING_ITEM: ADD_FIELD(c, key, binding->item); return true;
  case BINDING_TUPLE: return true;
  case BINDING_CALL: // its function may draw; once that is inlined, the rest of it merges
  case BINDING_IF:
  case BINDING_LOOP:
  case BINDING_CHECK:
  case BINDING_READ:
  case BINDING_STORAGE:
  case BINDING_VIEW: break;
  }
  return false;
}

// One call makes an optional or a sequence of a tensor, or an empty sequence of any type.
static void add_contents(Context *c, Text *key, const Contents *contents) {
  text_format(c, key, "%s %d %d;", contents_spell(c, contents), contents->empty, contents->absent);
}

static bool make_key(Builder *b, Text *key, const Binding *old) {
  Context *c = b->c;
  ADD_FIELD(c, key, old->kind);
  ADD_FIELD(c, key, old->arguments.count);
  FOR_EACH (argument, old->arguments) {
    const Value *current = argument ? builder_current(b, argument) : NULL;
    ADD_FIELD(c, key, current);
  }
  ADD_FIELD(c, key, old->results.count);
  FOR_EACH (result, old->results) {
    if (result->type->layout.storage) return false;
    ADD_FIELD(c, key, result->type->element);
    ADD_LIST(c, key, result->type->shape);
    ADD_LIST(c, key, result->type->layout.strides);
    if (result->type->contents) add_contents(c, key, result->type->contents);
  }
  return add_action(c, key, old);
}

static bool keys_equal(const void *stored, const void *candidate) {
  const Text *a = &((const Key *)stored)->bytes, *b = &((const Key *)candidate)->bytes;
  return a->size == b->size && memcmp(a->bytes, b->bytes, a->size) == 0;
}

// Returns whether an earlier binding's results now stand for those of `old`.
static bool merge(Builder *b, Set *seen, const Binding *old) {
  Key key = {.binding = old};
  if (!make_key(b, &key.bytes, old)) return false;
  uint64_t hash = hash_bytes(0, key.bytes.bytes, key.bytes.size);
  const Key *earlier = set_find(seen, hash, keys_equal, &key);
  if (!earlier) {
    set_add(b->c, seen, hash, CLONE(b->c, &key));
    return false;
  }
  FOR_RANGE (i, old->results.count)
    builder_replace(b, old->results.items[i],
                    builder_current(b, earlier->binding->results.items[i]));
  return true;
}

static void enter(Builder *b, const Graph *graph, void *data) {
  (void)graph;
  Common *common = data;
  common->seen = (Set){0};
  FOR_EACH (constant, common->module->constants) merge(b, &common->seen, constant);
}

static void visit(Builder *b, const Binding *old, void *data) {
  if (!merge(b, &((Common *)data)->seen, old)) builder_keep(b, old);
}

static const Module *eliminate_common(const PassContext *context, const Module *module) {
  Common common = {.module = module};
  return module_rewrite(context->c, module, (Rewriter){enter, visit, .data = &common});
}

const Pass pass_eliminate_common = {
    .name = "eliminate-common",
    .summary = "Makes equal calls on equal arguments once",
    .level = 1,
    .until = "expand-operators",
    .on_module = eliminate_common,
};
