// Makes tensors: `output_tensor` and `allocate`, which hold zeros, and `compute`, which holds what
// a function gives for each position.
#include "ir/spell.h"
#include "text/script/reader.h"

static const Expr *extent_of(ScriptReader *r, const Syntax *at, Object o) {
  Context *c = r->c;
  const Expr *extent = expr_substitute(c, as_index(r, at, o), r->size_lets, r->size_values);
  if (!script_is_of_sizes(r, extent))
    syntax_fail(c, at,
                "an extent follows from sizes and constants, but `%s` depends on more; use an "
                "upper bound, or the extent of an input",
                spell_expr(c, extent));
  script_require(r, at, expr_le(c, expr_index(c, 0), extent),
                 "an extent cannot be negative, but this one is {}", LIST_OF(c, ExprList, extent));
  // Its memory is set aside even where the branch or the loop around it does not run.
  bool holds_always = !r->place.guards || prove_nonnegative(c, r->call->facts, extent);
  return holds_always ? extent : expr_max(c, extent, expr_index(c, 0));
}

ExprList script_shape(ScriptReader *r, const Syntax *at, Object extents) {
  ObjectList items =
      extents.kind == OBJECT_LIST ? extents.items : LIST_OF(r->c, ObjectList, extents);
  if (items.count > MAX_RANK) syntax_fail(r->c, at, "the highest rank is %d", MAX_RANK);
  bool spelled_out = at->kind != SYNTAX_CALL && at->items.count == items.count;
  ExprList shape = {0};
  FOR_RANGE (i, items.count)
    PUSH(r->c, shape, extent_of(r, spelled_out ? at->items.items[i] : at, items.items[i]));
  return shape;
}

void script_check_sized(ScriptReader *r, const Syntax *at, ExprList shape) {
  FOR_EACH (extent, shape)
    if (!script_is_of_sizes(r, extent))
      syntax_fail(r->c, at,
                  "this makes a tensor of a slice whose length varies at run time; loop over "
                  "the slice instead, or return the whole tensor and a count");
}

static Object tensor_of(ScriptReader *r, const Buffer *buffer) {
  return object_tensor(r->c, (View){buffer, buffer->name, true, .guards = r->place.guards});
}

typedef struct Filling {
  const Syntax *at;
  Buffer draft;
  bool infers_type;
  StringList counters; // the names of the loops, as far as they have any
  Formula *formula;
  void *data;
  ObjectList indices;
  const Buffer **made;
} Filling;

static void fill_axis(ScriptReader *r, Object index, void *data);

static void fill_rest(ScriptReader *r, Filling *f) {
  Context *c = r->c;
  int axis = f->indices.count;
  if (axis < f->draft.shape.count) {
    Sequence sequence = sequence_below(c, f->draft.shape.items[axis]);
    script_loop(r, f->at, &sequence, axis < f->counters.count ? f->counters.items[axis] : "place",
                fill_axis, f);
    return;
  }
  Object value = as_number(r, f->at, f->formula(r, f->indices, f->data));
  if (f->infers_type) f->draft.type = number_stored_type(value);
  *f->made = buffer_make(c, f->draft);
  View element = {.buffer = *f->made};
  FOR_EACH (index, f->indices) PUSH(c, element.indices, index.scalar);
  view_store(r, f->at, &element, value);
}

static void fill_axis(ScriptReader *r, Object index, void *data) {
  Filling inner = *(const Filling *)data;
  PUSH(r->c, inner.indices, index);
  fill_rest(r, &inner);
}

static Object fill(ScriptReader *r, const char *wish, Filling f) {
  const Buffer *made;
  script_check_sized(r, f.at, f.draft.shape);
  Syntax place = {.source = f.at->source, .begin = f.at->begin, .end = f.at->end};
  f.at = &place; // the loops assign to no variable, whatever statement they come from
  f.made = &made;
  f.draft.name = script_fresh(r, wish);
  int mark = r->body.count;
  fill_rest(r, &f);
  script_insert(r, mark, stmt_list(r->c, stmt_allocate(r->c, made, NULL)));
  return tensor_of(r, made);
}

Object script_fill(ScriptReader *r, const Syntax *at, const char *wish, ExprList shape,
                   Formula *formula, void *data) {
  return fill(r, wish, (Filling){at, {.shape = shape}, true, .formula = formula, .data = data});
}

static Object zero(ScriptReader *r, ObjectList indices, void *data) {
  (void)r, (void)indices, (void)data;
  return object_integer(0);
}

Object script_zeros(ScriptReader *r, const Syntax *at, const char *wish, Buffer draft) {
  if (r->place.guards) return fill(r, wish, (Filling){at, draft, .formula = zero});
  // At the top level the zeros are written along with the blocks, which often need none.
  draft.name = script_fresh(r, wish);
  PUSH(r->c, r->zeroed, buffer_make(r->c, draft));
  script_emit(r, stmt_allocate(r->c, LAST(r->zeroed), NULL));
  return tensor_of(r, LAST(r->zeroed));
}

static Scope read_scope(ScriptReader *r, const Syntax *s) {
  static const char *const words[] = SCOPE_WORDS;
  Name word = as_string(r, s, script_read(r, s));
  FOR_RANGE (scope, SCOPE_DEVICE)
    if (string_equal(word, words[scope])) return (Scope)scope;
  syntax_fail(r->c, s, "a scope is \"global\", \"shared\" or \"local\"");
}

static bool spells_type(const Syntax *s) {
  DType type;
  return s->kind == SYNTAX_SUBSCRIPT && s->value->kind == SYNTAX_NAME &&
         dtype_parse(s->value->word, &type);
}

Object script_read_allocation(ScriptReader *r, const Syntax *call, Wish wish) {
  Context *c = r->c;
  bool is_output = syntax_is_call(call, "output_tensor");
  bool typed = call->items.count && spells_type(call->items.items[0]); // float32[4, 8]
  const char *signature = typed ? (is_output ? "type" : "type, scope=")
                                : (is_output ? "shape, dtype=" : "shape, dtype=, scope=");
  const Syntax **given = call_arguments(c, call, signature);
  const Syntax *type = typed ? given[0]->value : given[1];
  const Syntax *scope = is_output ? NULL : given[typed ? 1 : 2];
  Object extents =
      typed ? object_list(script_read_all(r, given[0]->items)) : script_read(r, given[0]);
  Buffer draft = {.shape = script_shape(r, given[0], extents)};
  draft.type = type ? as_dtype(r, type, script_read(r, type)) : DTYPE_FLOAT32;
  draft.scope = scope ? read_scope(r, scope) : SCOPE_GLOBAL;
  FOR_EACH (extent, draft.shape)
    if (draft.scope == SCOPE_LOCAL && !expr_is_constant(extent))
      syntax_fail(c, given[0],
                  "a \"local\" tensor has constant extents, not `%s`; make it \"global\"",
                  spell_expr(c, extent));
  return script_zeros(r, call, wish.name ? wish.name : "made", draft);
}

typedef struct Application {
  const Syntax *at;
  Object operand;
} Application;

static Object apply(ScriptReader *r, ObjectList indices, void *data) {
  const Application *a = data;
  ActualList actuals = {0};
  FOR_EACH (index, indices) PUSH(r->c, actuals, (Actual){NULL, a->at, index});
  return script_inline(r, a->at, a->operand.function, actuals);
}

Object script_read_compute(ScriptReader *r, const Syntax *call, Wish wish) {
  Context *c = r->c;
  const Syntax **given = call_arguments(c, call, "shape, function, dtype=, *, name=");
  Filling f = {call, .infers_type = !given[2], .formula = apply};
  f.draft.shape = script_shape(r, given[0], script_read(r, given[0]));
  Application application = {given[1], script_read(r, given[1])};
  if (application.operand.kind != OBJECT_FUNCTION)
    syntax_fail(c, given[1], "expected a function of the indices, such as `lambda i, j: x[j, i]`");
  FOR_EACH (parameter, application.operand.function.syntax->items)
    PUSH(c, f.counters, parameter->word);
  if (given[2]) f.draft.type = as_dtype(r, given[2], script_read(r, given[2]));
  if (given[3]) wish.name = as_string(r, given[3], script_read(r, given[3]));
  f.data = &application;
  return fill(r, wish.name ? wish.name : "computed", f);
}

static Object pick(ScriptReader *r, ObjectList indices, void *data) {
  const Application *a = data;
  Object o = a->operand;
  FOR_EACH (index, indices) o = script_subscript(r, a->at, o, index);
  return o;
}

Object script_copy(ScriptReader *r, const Syntax *at, Object o, DType type) {
  Filling f = {at, .draft.type = type, .formula = pick, .data = &(Application){at, o}};
  if (o.kind == OBJECT_TENSOR) f.draft.shape = view_shape(o.view);
  if (o.kind == OBJECT_LIST) PUSH(r->c, f.draft.shape, expr_index(r->c, o.items.count));
  return fill(r, "copy", f);
}
