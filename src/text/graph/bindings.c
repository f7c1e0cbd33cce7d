// Adds bindings on behalf of a place in the text, and makes values of numbers and tuples.
#include <string.h>

#include "base/system.h"
#include "ir/arithmetic.h"
#include "ir/spell.h"
#include "text/graph/reader.h"

GraphReader reader_for_function(ModuleReader *module, int depth) {
  Context *c = module->c;
  return (GraphReader){c, module->builder, module, scope_inside(c, module->scope), .depth = depth};
}

GraphReader reader_for_region(const GraphReader *outer) {
  GraphReader inner = *outer;
  inner.scope = scope_inside(outer->c, outer->scope);
  inner.annotations = (Map){0};
  inner.depth++;
  return inner;
}

ValueList drafts_for(GraphReader *r, ValueList wish, int count, const char *name) {
  if (wish.count == count) return wish;
  ValueList drafts = {NEW_ARRAY(r->c, const Value *, count), count, NULL};
  FOR_RANGE (i, count) drafts.items[i] = CLONE(r->c, &(Value){.name = name});
  return drafts;
}

Site site_for(const GraphReader *r, const Syntax *at, Site written) {
  Context *c = r->c;
  if (written.origins.count || !r->module->names_lines || r->constant) return written;
  const char *place = path_base(syntax_place(c, at));
  PUSH(c, written.origins, name_of_bytes(c, place, (size_t)(strrchr(place, ':') - place)));
  return written;
}

typedef struct Addition {
  Builder *builder;
  Binding draft;
  const Binding *added;
} Addition;

static void add_draft(Context *c, void *data) {
  (void)c;
  Addition *addition = data;
  addition->added = builder_add(addition->builder, addition->draft);
}

// In a composition, the messages that the text has written are about the model's node.
static void name_node(const Builder *b, Binding *draft) {
  if (draft->kind == BINDING_CHECK)
    draft->check.message = builder_naming_node(b, draft, draft->check.message);
  MessageList faults = {0};
  FOR_EACH (fault, draft->site.faults) PUSH(b->c, faults, builder_naming_node(b, draft, fault));
  draft->site.faults = faults;
}

ValueList add_binding(GraphReader *r, const Syntax *at, Binding draft) {
  if (r->builder->composing) name_node(r->builder, &draft);
  if (r->constant && draft.kind == BINDING_CHECK)
    syntax_fail(r->c, at, "only a function can check this");
  reader_count_steps(r, at, STEPS_OF_BINDING);
  draft.constant |= r->constant;
  Addition addition = {r->builder, draft, NULL};
  syntax_blame(r->c, at, add_draft, &addition);
  const Binding *added = addition.added ? addition.added : &draft; // a check may be dropped
  Map *places = r->module->places;
  FOR_EACH (result, added->results) map_put(r->c, places, result->name, at);
  if (added->kind == BINDING_KERNEL && !map_get(places, added->kernel->name))
    map_put(r->c, places, added->kernel->name, at);
  return added->results;
}

void add_check(GraphReader *r, const Syntax *at, const Expr *condition, Message message) {
  Context *c = r->c;
  const Facts *facts = r->builder->facts;
  if (prove(c, facts, condition)) return;
  if (prove(c, facts, expr_unary(c, EXPR_NOT, condition)))
    syntax_reject(c, at, spell_message(c, message));
  add_binding(r, at, (Binding){BINDING_CHECK, .check = {condition, message}});
}

static const Value *add_value(GraphReader *r, const Syntax *at, Binding draft) {
  ValueList results = add_binding(r, at, draft);
  EXPECT(r->c, results.count == 1 && results.items);
  return results.items[0];
}

static const void *constant_bytes(Context *c, DType type, ExprList elements) {
  Scalar *row = NEW_ARRAY(c, Scalar, elements.count);
  FOR_RANGE (i, elements.count) {
    if (!expr_is_constant(elements.items[i])) return NULL;
    row[i] = elements.items[i]->constant;
  }
  void *bytes = allocate(c, (size_t)elements.count * (size_t)dtype_bytes(type));
  arithmetic_store(type, bytes, 1, row, elements.count);
  return bytes;
}

// Elements over the symbols are left to the operator `tensor`.
static Binding draft_tensor(Context *c, DType type, ExprList shape, ExprList elements) {
  IntegerList extents = {0};
  FOR_EACH (extent, shape) PUSH(c, extents, extent->constant.integer);
  Binding draft = {BINDING_OPERATOR, .call.op = c->operators->find("tensor", INT32_MAX)};
  draft.call.attributes =
      LIST_OF(c, AttributeList, {name_of(c, "dtype"), ATTRIBUTE_STRING, .string = dtype_name(type)},
              {name_of(c, "shape"), ATTRIBUTE_INTEGERS, .integers = extents},
              {name_of(c, "elements"), ATTRIBUTE_EXPRESSIONS, .expressions = elements});
  return draft;
}

const Value *tensor_of_term(GraphReader *r, Term t, DType type, ValueList wish) {
  Context *c = r->c;
  if (term_is_tensor(t)) return t.value;
  ExprList shape, elements = term_elements(c, t, type, &shape);
  const void *bytes = constant_bytes(c, type, elements);
  Binding draft = bytes ? (Binding){BINDING_DATA, .data = {.bytes = bytes}}
                        : draft_tensor(c, type, shape, elements);
  const Value *named = drafts_for(r, wish, 1, shape.count ? "numbers" : "number").items[0];
  draft.results = builder_draft(r->builder, named->name, named->label, type_tensor(c, type, shape));
  return add_value(r, t.at, draft);
}

const Value *value_of_term(GraphReader *r, Term t, const Type *type, ValueList wish) {
  if (t.kind == TERM_VALUE) return t.value;
  bool is_tuple = type ? type->kind == TYPE_TUPLE : t.kind == TERM_TUPLE || !term_is_numeric(t);
  if (!is_tuple || !term_has_items(t))
    return tensor_of_term(r, t, type && !is_tuple ? type->element : term_dtype(t), wish);
  Binding draft = {BINDING_TUPLE, .results = drafts_for(r, wish, 1, "parts")};
  FOR_RANGE (i, t.items.count) {
    const Type *part = type && i < type->parts.count ? type->parts.items[i] : NULL;
    PUSH(r->c, draft.arguments, value_of_term(r, t.items.items[i], part, NO_WISH));
  }
  return add_value(r, t.at, draft);
}
