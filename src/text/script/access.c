// Subscripts: items of lists, and elements of tensors, which are touched only where their indices
// are in range.
#include "ir/spell.h"
#include "text/script/reader.h"

// A longer list that is indexed at run time becomes a table.
enum { MAX_SEARCHED_CONSTANTS = 4 };

static const Expr *all_pass(Context *c, ExprList checks) {
  const Expr *all = expr_bool(c, true);
  FOR_EACH (check, checks) all = expr_and(c, all, check->condition);
  return all;
}

// `value` if the checks pass; otherwise they are reported, and any number will do.
static const Expr *guarded(Context *c, ExprList checks, const Expr *value) {
  if (!checks.count) return value;
  const Expr *reports = expr_index(c, 0);
  FOR_EACH (check, checks) reports = expr_add(c, reports, check);
  return expr_ternary(c, EXPR_CONDITIONAL, all_pass(c, checks), value,
                      value->type == DTYPE_STRING
                          ? expr_bitcast(c, DTYPE_STRING, expr_cast(c, DTYPE_INT64, reports))
                          : expr_cast(c, value->type, reports));
}

static void emit_guarded(ScriptReader *r, ExprList checks, StmtList action) {
  Context *c = r->c;
  StmtList reports = {0};
  FOR_EACH (check, checks)
    PUSH(c, reports, stmt_check(c, check->check, check->condition, check->then));
  if (checks.count) action = stmt_list(c, stmt_if(c, all_pass(c, checks), action, reports));
  APPEND(c, r->body, action);
}

static const Expr *element_of(Context *c, const View *view) {
  return expr_load(c, view->buffer, view->indices);
}

const Expr *view_load(ScriptReader *r, const View *view) {
  return guarded(r->c, view->checks, element_of(r->c, view));
}

static void check_axis(ScriptReader *r, const Syntax *at, const View *view, int axis) {
  if (axis < view_shape(view).count) return;
  syntax_fail(r->c, at, "`%s` has rank %d, so it takes no more indices than that", view->name,
              view->buffer->shape.count);
}

// Fixes the position along one of the view's axes.
static Object narrow(ScriptReader *r, const Syntax *at, const View *whole, int axis, Object index) {
  Context *c = r->c;
  check_axis(r, at, whole, axis);
  View view = axis ? view_spelled_out(c, *whole) : *whole;
  if (object_is_whole_tensor(index))
    syntax_fail(c, at, "an index is one number; loop over this tensor, or use `Gather` or `where`");
  if (index.kind == OBJECT_SCALAR && index.scalar->type == DTYPE_BOOL)
    syntax_fail(c, at, "a bool is no index; convert it with `int(...)`");
  const char *what = view.axes.count ? format(c, "a slice of `%s`", view.name)
                     : view.buffer->shape.count == 1
                         ? format(c, "`%s`", view.name)
                         : format(c, "axis %d of `%s`", view.indices.count, view.name);
  const Expr *position = script_pin_scalar(r, as_index(r, at, index), "position");
  position = script_check_index(r, at, position, view_shape(&view).items[axis], what, &view.checks);
  view.type = NULL;
  if (!view.axes.count) {
    PUSH(c, view.indices, position);
    return object_tensor(c, view);
  }
  view_advance(c, &view, axis, position);
  ViewAxisList later = SLICE(view.axes, axis + 1, view.axes.count);
  ExprList extents = SLICE(view.shape, axis + 1, view.shape.count);
  view.axes = SLICE(view.axes, 0, axis);
  view.shape = SLICE(view.shape, 0, axis);
  APPEND(c, view.axes, later);
  APPEND(c, view.shape, extents);
  return object_tensor(c, view);
}

// The value at `index`, which counts from `first`.
static const Expr *search(Context *c, ExprList values, const Expr *index, int first) {
  if (values.count == 1) return values.items[0];
  int half = values.count / 2;
  const Expr *low = search(c, SLICE(values, 0, half), index, first);
  const Expr *high = search(c, SLICE(values, half, values.count), index, first + half);
  return expr_ternary(c, EXPR_SELECT, expr_lt(c, index, expr_index(c, first + half)), low, high);
}

// A tensor of these constants, which is filled once, by a loop that needs no input.
static const Buffer *table_of(ScriptReader *r, ExprList values) {
  Context *c = r->c;
  DType type = values.items[0]->type;
  Name key = name_format(c, "%s[%s]", dtype_name(type), spell_exprs(c, values));
  const View *known = map_get(&r->kept, key);
  if (known) return known->buffer;
  const Expr *count = expr_index(c, values.count);
  Buffer draft = {script_fresh(r, "table"), type == DTYPE_INDEX ? DTYPE_INT64 : type,
                  .shape = LIST_OF(c, ExprList, count)};
  const Expr *entry = expr_index_variable(c, script_fresh(r, "entry"));
  View view = {buffer_make(c, draft), .indices = LIST_OF(c, ExprList, entry)};
  const Stmt *store =
      stmt_store(c, element_of(c, &view), expr_cast(c, draft.type, search(c, values, entry, 0)));
  PUSH(c, r->tables, stmt_allocate(c, view.buffer, NULL));
  PUSH(c, r->tables, stmt_loop(c, (Loop){entry, count, .body = stmt_list(c, store)}));
  map_put(c, &r->kept, key, CLONE(c, &view));
  return view.buffer;
}

static Object pick(ScriptReader *r, const Syntax *at, ObjectList items, const Expr *index);

static bool are_rows(ObjectList items) {
  FOR_EACH (item, items)
    if (item.kind != OBJECT_LIST || item.items.count != items.items[0].items.count) return false;
  return true;
}

// Each item of the row is picked from its column.
static Object pick_row(ScriptReader *r, const Syntax *at, ObjectList rows, const Expr *index) {
  ObjectList picked = {0};
  FOR_RANGE (i, rows.items[0].items.count) {
    ObjectList column = {0};
    FOR_EACH (row, rows) PUSH(r->c, column, row.items.items[i]);
    PUSH(r->c, picked, pick(r, at, column, index));
  }
  return object_list(picked);
}

// An item of a list of numbers, or of equally long lists, by an index that is known only at run
// time.
static Object pick(ScriptReader *r, const Syntax *at, ObjectList items, const Expr *index) {
  Context *c = r->c;
  if (!items.count) syntax_fail(c, at, "this list is empty, so no index is in range");
  index = script_pin_scalar(r, index, "position");
  if (are_rows(items)) return pick_row(r, at, items, index);
  NumberType type = {DTYPE_BOOL, false};
  for (int round = 0; round < 2; round++) // the second makes room for the earlier literals
    FOR_EACH (item, items)
      if (!object_is_number(item) || !number_widen(type, item, &type))
        syntax_fail(c, at,
                    "this list holds %s, so its index must be known at compile time; "
                    "loop over `const_range`",
                    object_describe(c, item));
  ExprList checks = {0};
  index = script_check_index(r, at, index, expr_index(c, items.count), "the list", &checks);
  ExprList values = {0};
  bool constant = true;
  FOR_EACH (item, items) {
    PUSH(c, values, as_type(r, at, item, type.type));
    constant &= expr_is_constant(LAST(values));
  }
  const Expr *value = constant && values.count > MAX_SEARCHED_CONSTANTS && !r->has_no_kernel
                          ? expr_load(c, table_of(r, values), LIST_OF(c, ExprList, index))
                          : search(c, values, index, 0);
  value = expr_cast(c, type.type, value);
  return number_of(guarded(c, checks, value), type);
}

static Object item_of(ScriptReader *r, const Syntax *at, ObjectList items, Object index) {
  const Expr *e = as_index(r, at, index);
  if (!expr_is_constant(e)) return pick(r, at, items, e);
  int64_t position = e->constant.integer;
  if (position < -items.count || position >= items.count)
    syntax_fail(r->c, at, "index %s is out of range for a list of %d", spell_expr(r->c, e),
                items.count);
  return items.items[position < 0 ? position + items.count : position];
}

Object script_subscript(ScriptReader *r, const Syntax *at, Object owner, Object index) {
  if (owner.kind == OBJECT_LIST) return item_of(r, at, owner.items, index);
  if (owner.kind != OBJECT_TENSOR)
    syntax_fail(r->c, at, "only a tensor or a list takes an index, but this one is for %s",
                object_describe(r->c, owner));
  if (index.kind != OBJECT_LIST) return narrow(r, at, owner.view, 0, index);
  FOR_EACH (item, index.items) owner = narrow(r, at, owner.view, 0, item);
  return owner;
}

// One end of a slice, within `least` and `most`.
static int64_t read_end(ScriptReader *r, const Syntax *s, int count, int64_t least, int64_t most) {
  int64_t end = as_constant(r, s, script_read(r, s));
  if (end < 0) end += count;
  return end < least ? least : end > most ? most : end;
}

static Object read_slice(ScriptReader *r, const Syntax *s, ObjectList items) {
  int64_t step = s->value ? as_constant(r, s->value, script_read(r, s->value)) : 1;
  if (!step) syntax_fail(r->c, s->value, "the step of a slice cannot be 0");
  int64_t least = step > 0 ? 0 : -1, most = least + items.count;
  int64_t at = s->left ? read_end(r, s->left, items.count, least, most) : step > 0 ? least : most;
  int64_t end = s->right   ? read_end(r, s->right, items.count, least, most)
                : step > 0 ? most
                           : least;
  ObjectList slice = {0};
  for (Wide i = at; step > 0 ? i < end : i > end; i += step) PUSH(r->c, slice, items.items[i]);
  return object_list(slice);
}

Object script_read_subscript(ScriptReader *r, const Syntax *s) {
  Object owner = s->value->kind == SYNTAX_SUBSCRIPT ? script_read_subscript(r, s->value)
                                                    : script_read(r, s->value);
  if (owner.kind == OBJECT_LIST && s->items.count == 1 && s->items.items[0]->kind == SYNTAX_SLICE)
    return read_slice(r, s->items.items[0], owner.items);
  if (owner.kind == OBJECT_TENSOR && s->value->kind == SYNTAX_NAME) {
    View named = *owner.view;
    if (!named.indices.count) named.name = s->value->word;
    owner = object_tensor(r->c, named);
  }
  int axis = 0; // those before it have been sliced
  FOR_RANGE (i, s->items.count) {
    const Syntax *item = s->items.items[i];
    if (owner.kind == OBJECT_TENSOR && syntax_is_name(item, "...")) {
      int next = view_shape(owner.view).count - (s->items.count - i - 1);
      if (next > axis) axis = next;
    } else if (owner.kind == OBJECT_TENSOR && item->kind == SYNTAX_SLICE) {
      check_axis(r, item, owner.view, axis);
      owner = view_sliced(r, item, owner.view, axis++);
    } else if (owner.kind == OBJECT_TENSOR && item->kind == SYNTAX_LIST) {
      syntax_fail(r->c, item, "a list picks no rows here; loop over it, or call `Gather`");
    } else if (axis) {
      owner = narrow(r, item, owner.view, axis, script_read(r, item));
    } else {
      owner = script_subscript(r, item, owner, script_read(r, item));
    }
  }
  return owner;
}

const View *script_read_target(ScriptReader *r, const Syntax *s) {
  Context *c = r->c;
  Object o = s->kind == SYNTAX_SUBSCRIPT ? script_read_subscript(r, s) : script_read(r, s);
  if (o.kind != OBJECT_TENSOR)
    syntax_fail(c, s, "only an element of a tensor can be stored to; make one with `allocate`");
  if (!o.view->writable)
    syntax_fail(c, s, "`%s` is an input, and cannot be written; store to an `output_tensor`",
                o.view->name);
  return o.view;
}

void view_store(ScriptReader *r, const Syntax *at, const View *view, Object value) {
  Context *c = r->c;
  const Expr *element = element_of(c, view), *e = as_type(r, at, value, element->type);
  if (view->checks.count) e = expr_replace(c, e, view_load(r, view), element);
  emit_guarded(r, view->checks, stmt_list(c, stmt_store(c, element, e)));
}

Object script_read_atomic(ScriptReader *r, const Syntax *call, Wish wish) {
  Context *c = r->c;
  if (call->items.count == 3)
    syntax_fail(c, call, "`atomic_add` takes the element itself, as in `atomic_add(h[i], 1)`");
  const Syntax **given = call_arguments(c, call, "element, value");
  const View *view = script_read_target(r, given[0]);
  if (view_shape(view).count)
    syntax_fail(c, given[0], "`%s` has rank %d, so an element of it takes that many indices",
                view->name, view->buffer->shape.count);
  const Expr *element = element_of(c, view);
  if (element->type == DTYPE_BOOL) syntax_fail(c, given[0], "`atomic_add` adds numbers, not bools");
  const Expr *value = as_type(r, given[1], script_read(r, given[1]), element->type);
  const char *name = wish.name ? wish.name : "old";
  const Expr *kept = view->checks.count ? cell_allocate(r, &r->body, name, element->type) : NULL;
  const Expr *old = expr_variable(c, script_fresh(r, name), element->type, 1);
  StmtList action = stmt_list(c, stmt_atomic(c, element, value, old));
  if (kept) { // the guard ends the scope of `old`
    script_emit(r, stmt_store(c, kept, expr_integer(c, kept->type, 0)));
    PUSH(c, action, stmt_store(c, kept, old));
  }
  emit_guarded(r, view->checks, action);
  return object_scalar(kept ? kept : old);
}
