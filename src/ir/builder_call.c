// Typing tuples, their items, and calls of graph functions. A callee's symbols take their values
// from the extents of the arguments.
#include "ir/builder_parts.h"
#include "ir/object.h"
#include "ir/spell.h"

// What a value keeps when it passes through a tuple or out of a call. A loop does not widen
// the items of a tuple, so nothing may rely on an object there staying empty.
static const Type *without_layout(Context *c, const Type *type) {
  if (type->kind != TYPE_TENSOR) return type;
  if (type->contents) {
    Contents contents = *type->contents;
    contents.empty = contents.absent = false;
    return type_object(c, contents);
  }
  return type_with_layout(c, type, (Layout){.strides = strides_row_major(c, type->shape)});
}

TypeList builder_type_tuple(Builder *b, const Binding *tuple) {
  Context *c = b->c;
  TypeList parts = {0};
  FOR_EACH (item, tuple->arguments) PUSH(c, parts, without_layout(c, item->type));
  return LIST_OF(c, TypeList, type_tuple(c, parts));
}

TypeList builder_type_item(Builder *b, const Binding *item) {
  Context *c = b->c;
  EXPECT(c, item->arguments.count == 1);
  const Value *tuple = item->arguments.items[0];
  TypeList parts = tuple->type->parts;
  if (tuple->type->kind != TYPE_TUPLE)
    fail(c, ERROR_INVALID, "`%s` is %s, and only a tuple has items", tuple->name,
         type_spell(c, tuple->type));
  if (item->item < 0 || item->item >= parts.count)
    fail(c, ERROR_INVALID, "`%s` has %d items, so it has no item %d", tuple->name, parts.count,
         item->item);
  return LIST_OF(c, TypeList, without_layout(c, parts.items[item->item]));
}

static _Noreturn void refuse_argument(Context *c, const Binding *call, int position) {
  const Value *formal = call->callee->parameters.items[position];
  const Value *actual = call->arguments.items[position];
  fail(c, ERROR_INVALID, "`%s` is %s, but `%s` of `%s` is %s", actual->name,
       type_spell(c, actual->type), value_label(formal), call->callee->name,
       type_spell(c, formal->type));
}

Sizes callee_sizes(Context *c, const Binding *call) {
  const Graph *callee = call->callee;
  if (call->arguments.count != callee->parameters.count)
    fail(c, ERROR_INVALID, "`%s` takes %d values, not %d", callee->name, callee->parameters.count,
         call->arguments.count);
  ExprList formals = {0}, actuals = {0};
  FOR_RANGE (i, call->arguments.count) {
    const Type *formal = callee->parameters.items[i]->type,
               *actual = call->arguments.items[i]->type;
    if (!types_alike(formal, actual)) refuse_argument(c, call, i);
    APPEND(c, formals, type_extents(c, formal));
    APPEND(c, actuals, type_extents(c, actual));
  }
  Sizes sizes = {0};
  FOR_EACH (symbol, callee->symbols) {
    int position = INDEX_OF(formals, symbol.variable);
    if (position < 0)
      fail(c, ERROR_INVALID, "`%s` must be a whole extent of some parameter of `%s`",
           symbol.variable->name, callee->name);
    EXPECT(c, position < actuals.count);
    PUSH(c, sizes.symbols, symbol.variable);
    PUSH(c, sizes.values, actuals.items[position]);
  }
  return sizes;
}

// Returns false if the condition cannot hold.
static bool require(Builder *b, const Binding *call, const Expr *condition, Message message) {
  if (prove(b->c, b->facts, condition)) return true;
  if (prove(b->c, b->facts, expr_unary(b->c, EXPR_NOT, condition))) return false;
  builder_add(b, (Binding){BINDING_CHECK, .site = {.origins = call->site.origins},
                           .check = {condition, message}});
  return true;
}

static void require_argument(Builder *b, const Binding *call, Sizes sizes, int position) {
  Context *c = b->c;
  const Value *formal = call->callee->parameters.items[position];
  ExprList needed = exprs_substitute(c, type_extents(c, formal->type), sizes.symbols, sizes.values);
  ExprList given = type_extents(c, call->arguments.items[position]->type);
  const char *text = format(c, "`%s` of `%s` is given the extent {} where it needs {}",
                            spell_literally(c, value_label(formal)), call->callee->name);
  FOR_RANGE (i, needed.count) {
    Message message = {text, LIST_OF(c, ExprList, given.items[i], needed.items[i])};
    if (!require(b, call, expr_eq(c, given.items[i], needed.items[i]), message))
      refuse_argument(c, call, position);
  }
}

static void require_range(Builder *b, const Binding *call, Symbol symbol, const Expr *value) {
  Context *c = b->c;
  if (!symbol.low && symbol.high == INT64_MAX) return;
  const char *range = symbol_range_words(c, symbol), *callee = call->callee->name;
  Message message = {format(c, "dimension '%s' of `%s` is {}, and must be %s",
                            spell_literally(c, symbol_label(symbol)), callee, range),
                     LIST_OF(c, ExprList, value)};
  if (!require(b, call, symbol_admits(c, symbol, value), message))
    fail(c, ERROR_INVALID, "dimension '%s' of `%s` is %s, and must be %s", symbol_label(symbol),
         callee, spell_expr(c, value), range);
}

Binding check_substitute(Context *c, const Binding *check, Sizes sizes) {
  Binding draft = *check;
  draft.check.condition = expr_substitute(c, check->check.condition, sizes.symbols, sizes.values);
  draft.check.message.values =
      exprs_substitute(c, check->check.message.values, sizes.symbols, sizes.values);
  return draft;
}

TypeList builder_type_call(Builder *b, const Binding *call) {
  Context *c = b->c;
  const Graph *callee = call->callee;
  if (graph_reads_sizes(c, callee))
    fail(c, ERROR_UNSUPPORTED, "`%s` reads sizes from data, so its body must stand in for a call",
         callee->name);
  Sizes sizes = callee_sizes(c, call);
  FOR_RANGE (i, call->arguments.count) require_argument(b, call, sizes, i);
  FOR_RANGE (i, callee->symbols.count)
    require_range(b, call, callee->symbols.items[i], sizes.values.items[i]);
  // The callee would make these checks anyway, and the shapes of its outputs rely on them.
  FOR_EACH (binding, callee->bindings)
    if (binding->kind == BINDING_CHECK) builder_add(b, check_substitute(c, binding, sizes));
  TypeList types = {0};
  FOR_EACH (output, callee->outputs) {
    const Type *type = type_substitute(c, output.value->type, sizes.symbols, sizes.values);
    PUSH(c, types, without_layout(c, type));
  }
  return types;
}
